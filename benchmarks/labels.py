"""Labels asked and accuracy lost at the stop. Run: python -m benchmarks.labels"""

import numpy as np
import pandas as pd
from sklearn.metrics import accuracy_score, f1_score

from benchmarks import harness
from benchmarks.data import TUNING_SETS, Split
from skactive import AgnosticSelectiveSampler, SplittingIndexLearner

LEARNERS = {"sampler": AgnosticSelectiveSampler, "splitting": SplittingIndexLearner}
_BOTH = ("all labels", "sampler", "splitting")
PLAN = [
    *[("binary", base, _BOTH) for base in ("logistic", "SVC", "forest of 50")],
    *[(suite, "logistic", _BOTH) for suite in ("multiclass", "noisy", "rare", "tables")],
]


def _quality(task: harness.Task, split: Split, model) -> float:
    predicted = model.predict(split.X_test)
    if task.suite == "rare":
        return f1_score(split.y_test, predicted, average="macro")
    return accuracy_score(split.y_test, predicted)


def stop(task: harness.Task, split: Split) -> dict:
    if task.method == "all labels":
        return {"quality": _quality(task, split, harness.fit_on(task, split, slice(None)))}
    model = LEARNERS[task.method](task.estimator(), random_state=task.seed)
    model.fit(split.X_pool, split.y_pool)
    at_random = np.random.default_rng(task.seed).permutation(len(split.y_pool))[: model.n_queries_]
    return {
        "share": model.n_queries_ / len(split.y_pool),
        "quality": _quality(task, split, model),
        "random": _quality(task, split, harness.fit_on(task, split, at_random)),
    }


def by_set(runs: pd.DataFrame) -> pd.DataFrame:
    keys = ["suite", "base", "name"]
    groups = runs.drop(columns="seed").groupby([*keys, "method"], sort=False)
    means = groups.mean().assign(seeds=groups.size()).reset_index()
    is_baseline = means["method"] == "all labels"
    baseline = means[is_baseline][[*keys, "quality"]].rename(columns={"quality": "all labels"})
    sets = means[~is_baseline].merge(baseline, on=keys)
    sets["loss"] = sets["all labels"] - sets.pop("quality")
    sets["random's loss"] = sets["all labels"] - sets.pop("random")
    return sets


def _summary(sets: pd.DataFrame) -> dict:
    held_out = sets[~sets["name"].isin(TUNING_SETS)]
    worst = sets.loc[sets["loss"].idxmax()]
    random_loss, loss = sets["random's loss"], held_out["loss"]
    apart = f"{held_out['share'].median():.1%}, {loss.median():.3f}, {loss.max():.3f}"
    return {
        "splits": sets["seeds"].min(),
        "labels": f"{sets['share'].median():.1%}",
        "loss": f"{sets['loss'].median():.4f}",
        "worst loss": f"{worst['loss']:.4f} ({worst['name']})",
        "random: loss, worst": f"{random_loss.median():.3f}, {random_loss.max():.3f}",
        "held out: labels, loss, worst": apart if len(held_out) else "",
    }


def main() -> None:
    args = harness.options(__doc__)
    todo = [task for entry in PLAN for task in harness.tasks(*entry, args)]
    sets = by_set(harness.run(stop, todo, args))
    harness.save(sets.round(4), "labels_by_set", show=False)
    for learner in LEARNERS:
        groups = sets[sets["method"] == learner].groupby(["suite", "base"], sort=False)
        rows = [{"suite": suite, "base": base, **_summary(each)} for (suite, base), each in groups]
        harness.save(pd.DataFrame(rows), f"labels_{learner}")


if __name__ == "__main__":
    main()
