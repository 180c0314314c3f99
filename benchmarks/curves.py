"""Accuracy at fixed budgets, beside scikit-activeml. Run: python -m benchmarks.curves"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from benchmarks import harness, peers
from benchmarks.data import TUNING_SETS, Split
from skactive import SplittingIndexLearner

BUDGETS = (40, 60, 120, 250, 500)
_CORE = ("random", "margin", "splitting")
# With these, what the start, the splits and S each contribute can be told apart.
_PARTS = (*_CORE, "margin, our start")
PLAN = [
    *[(suite, "logistic", (*_PARTS, "FALCUN")) for suite in ("binary", "noisy", "tables")],
    *[(suite, "logistic", (*_PARTS, "FALCUN")) for suite in ("multiclass", "rare")],
    *[(suite, "SVC", _PARTS) for suite in ("binary", "tables")],
    *[(suite, "forest of 50", _CORE) for suite in ("binary", "tables")],
]


def answered(estimator, split: Split, budgets: tuple, seed: int) -> Iterator:
    """One run of the splitting learner, each time that it has had one of `budgets` answers."""
    # An epsilon that is never reached, so that the whole budget is spent.
    run = SplittingIndexLearner(estimator, epsilon=1e-9, random_state=seed).start(split.X_pool)
    for budget in budgets:
        while (left := budget - len(run.labels)) and len(rows := run.ask()[:left]):
            run.tell(rows, split.y_pool[rows])
        yield run


def our_start(estimator, split: Split, seed: int) -> np.ndarray:
    """The rows that the splitting learner asks for before it consults a model."""
    run = SplittingIndexLearner(estimator, use_shape=False, random_state=seed).start(split.X_pool)
    while len(rows := run.ask()) and run.history["diameter"][-1] == 1:
        run.tell(rows, split.y_pool[rows])
    return np.array(list(run.labels))


def asked_by_peer(method: str, estimator, split: Split, budget: int, seed: int) -> np.ndarray:
    order = np.random.default_rng(seed).permutation(len(split.y_pool))
    if method == "random":
        return order
    first = our_start(estimator, split, seed) if method == "margin, our start" else order[:10]
    return peers.ask(method, estimator, split.X_pool, split.y_pool, first, budget, seed)


def curve(task: harness.Task, split: Split, budgets: tuple = BUDGETS) -> dict:
    """Test accuracy at each budget. "T alone" is the base fitted to the asked rows only."""

    def alone(rows) -> float:
        return harness.fit_on(task, split, rows).score(split.X_test, split.y_test)

    if task.method != "splitting":
        asked = asked_by_peer(task.method, task.estimator(), split, budgets[-1], task.seed)
        return {str(n): alone(asked[:n]) for n in budgets}
    scores = {}
    for n, run in zip(budgets, answered(task.estimator(), split, budgets, task.seed), strict=True):
        scores[str(n)] = run.finish().score(split.X_test, split.y_test)
        scores[f"{n}, T alone"] = alone(list(run.labels))
    return scores


def gains(runs: pd.DataFrame, budgets: tuple = BUDGETS) -> pd.DataFrame:
    """Points of accuracy over random, averaged over budgets: a row a split, a column a method."""
    runs = runs.set_index(["suite", "base", "name", "seed", "method"])
    scores = runs[[str(n) for n in budgets]].mean(axis=1).unstack(sort=False)
    alone = runs[[f"{n}, T alone" for n in budgets]].mean(axis=1)
    scores["T alone"] = alone.xs("splitting", level="method")
    return 100 * scores.sub(scores.pop("random"), axis=0)


def _versus_margin(gain: pd.DataFrame) -> dict:
    ratio = gain["splitting"].mean() / gain["margin"].mean()
    # The delta method, on the paired runs.
    ratio_error = (gain["splitting"] - ratio * gain["margin"]).sem() / abs(gain["margin"].mean())
    is_clear = gain["margin"].mean() > 2 * gain["margin"].sem()
    by_set = gain["splitting"].groupby("name").mean()
    methods = [method for method in ("splitting", "margin", "FALCUN") if gain[method].notna().all()]
    return {
        **{method: f"{gain[method].mean():.2f}" for method in methods},
        "lead over margin": harness.with_error(gain["splitting"] - gain["margin"]),
        "ratio": f"{ratio:.2f} ± {ratio_error:.2f}" if is_clear else "margin gains too little",
        "worst set": f"{by_set.min():+.1f} ({by_set.idxmin()})",
    }


def summarise(gain: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for (suite, base), group in gain.groupby(["suite", "base"], sort=False):
        tuning = group.index.get_level_values("name").isin(TUNING_SETS)
        parts = {"tuning": group[tuning], "held out": group[~tuning]}
        if suite not in ("binary", "tables"):
            parts = {"all": group}
        for sets, part in parts.items():
            rows.append({"suite": suite, "base": base, "sets": sets, **_versus_margin(part)})
    return pd.DataFrame(rows).fillna("not run")


def contributions(gain: pd.DataFrame) -> pd.DataFrame:
    """What each part adds to margin sampling, in points, when added after the one before it."""
    steps = gain[["margin", "margin, our start", "T alone", "splitting"]].dropna().diff(axis=1)
    steps = steps.iloc[:, 1:].set_axis(["the start", "the splits", "S"], axis=1)
    return steps.groupby(["suite", "base"], sort=False).agg(harness.with_error).reset_index()


def main() -> None:
    args = harness.options(__doc__)
    todo = [task for entry in PLAN for task in harness.tasks(*entry, args)]
    runs = harness.run(curve, todo, args)
    gain = gains(runs)
    by_set = gain.groupby(["suite", "base", "name"], sort=False).mean().round(2).reset_index()
    harness.save(by_set, "curves_by_set", show=False)
    harness.save(summarise(gain), "curves")
    harness.save(contributions(gain), "contributions")


if __name__ == "__main__":
    main()
