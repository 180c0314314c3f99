"""What a stop and a confidence are worth. Run: python -m benchmarks.stops"""

import numpy as np
import pandas as pd

from benchmarks import harness
from benchmarks.data import Split
from benchmarks.labels import LEARNERS
from skactive import SplittingIndexLearner

_HIDDEN_RUNS = {"logistic": 200, "SVC": 200, "forest of 50": 200}
_BUDGETS = ("100", "300", "own stop")


def hidden_class(task: harness.Task, split: Split) -> dict:
    """Whether the class in the corner is met. The run is left as soon as it is."""
    run = LEARNERS[task.method](task.estimator(), random_state=task.seed).start(split.X_pool)
    while len(rows := run.ask()):
        if 2 in split.y_pool[rows]:
            return {"met": True}
        run.tell(rows, split.y_pool[rows])
    return {"met": False}


def calibration_error(model, X, y) -> float:
    """The expected calibration error of the highest probability, over ten equal bins."""
    confidence, is_right = model.predict_proba(X).max(axis=1), model.predict(X) == y
    bins = np.minimum(10 * confidence, 9).astype(int)
    return float(np.abs(np.bincount(bins, confidence - is_right)).sum() / len(y))


def confidence(task: harness.Task, split: Split) -> dict:
    budget = int(task.method) if task.method.isdigit() else None
    model = SplittingIndexLearner(task.estimator(), max_queries=budget, random_state=task.seed)
    model.fit(split.X_pool, split.y_pool)
    return {
        "labels": model.n_queries_,
        "accuracy": model.score(split.X_test, split.y_test),
        "error before": calibration_error(model.estimator_, split.X_test, split.y_test),
        "error after": calibration_error(model, split.X_test, split.y_test),
    }


def main() -> None:
    args = harness.options(__doc__)
    todo = [
        harness.Task("corner", base, "corner", seed, learner)
        for base in _HIDDEN_RUNS
        if base in args.bases
        for seed in range(args.seeds or _HIDDEN_RUNS[base])
        for learner in LEARNERS
    ]
    if todo:
        runs = harness.run(hidden_class, todo, args).groupby(["base", "method"], sort=False)
        harness.save(runs["met"].agg(runs="size", met="sum").reset_index(), "stops_hidden")
    todo = [
        harness.Task("vectors", "logistic, C=30", name, seed, budget)
        for name in ("banking77", "hwu64")
        if getattr(args, name) and "logistic, C=30" in args.bases
        for budget in _BUDGETS
        for seed in range(args.seeds or harness.N_SEEDS)
    ]
    if todo:
        harness.save(_summary(harness.run(confidence, todo, args)), "stops_confidence")


def _summary(runs: pd.DataFrame) -> pd.DataFrame:
    groups = runs.rename(columns={"method": "budget"}).groupby(["name", "budget"], sort=False)
    table = groups[["labels", "accuracy", "error before", "error after"]].mean()
    table["worst after"], table["seeds"] = groups["error after"].max(), groups.size()
    return table.round(3).round({"labels": 0}).reset_index()


if __name__ == "__main__":
    main()
