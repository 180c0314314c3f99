"""Accuracy at fixed budgets, beside scikit-activeml. Run: python -m benchmarks.curves"""

import numpy as np
import pandas as pd

from benchmarks import harness, peers
from benchmarks.data import TUNING_SETS, Split
from skactive import SplittingIndexLearner

BUDGETS = (40, 60, 120, 250, 500)
_CORE = ("random", "margin", "splitting")
_PEERS = (*_CORE, "committee", "FALCUN")
# Margin sampling from our first twenty rows shows how much of a lead is due to the start alone.
_ALL = (*_PEERS, "margin, our start")
PLAN = [
    *[(suite, "logistic", _ALL) for suite in ("binary", "multiclass", "rare", "noisy", "top10")],
    ("binary", "SVC", _ALL),
    ("binary", "forest", _PEERS),
    ("rare", "SVC", _CORE),
    *[(suite, "forest", _CORE) for suite in ("rare", "multiclass")],
]


def _ours(task: harness.Task, split: Split, budget: int) -> np.ndarray:
    # An epsilon that is never reached, so that the whole budget is spent.
    model = SplittingIndexLearner(
        task.estimator(), epsilon=1e-9, max_queries=budget, random_state=task.seed
    )
    return model.fit(split.X_pool, split.y_pool).queried_indices_


def _asked(task: harness.Task, split: Split) -> np.ndarray:
    if task.method == "splitting":
        return _ours(task, split, BUDGETS[-1])
    order = np.random.default_rng(task.seed).permutation(len(split.y_pool))
    if task.method == "random":
        return order
    first = _ours(task, split, 20) if task.method == "margin, our start" else order[:10]
    X, y = split.X_pool, split.y_pool
    return peers.ask(task.method, task.estimator(), X, y, first, BUDGETS[-1], task.seed)


def curve(task: harness.Task, split: Split) -> dict:
    asked = _asked(task, split)
    return {
        str(n): harness.fit_on(task, split, asked[:n]).score(split.X_test, split.y_test)
        for n in BUDGETS
    }


def _compare(scores: pd.DataFrame) -> dict:
    """Gains over random, in points of accuracy, from one row per split and column per method."""
    gain = 100 * scores.sub(scores["random"], axis=0).drop(columns="random")
    lead = gain["splitting"] - gain["margin"]
    ratio = gain["splitting"].mean() / gain["margin"].mean()
    # The delta method, on the paired runs.
    ratio_error = (gain["splitting"] - ratio * gain["margin"]).sem() / abs(gain["margin"].mean())
    shown = f"{ratio:.2f} ± {ratio_error:.2f}" if gain["margin"].mean() > 0 else "margin < random"
    return {
        **{method: f"{gain[method].mean():.2f}" for method in gain.dropna(axis=1)},
        "lead over margin": f"{lead.mean():+.2f} ± {lead.sem():.2f}",
        "ratio": shown,
    }


def summarise(runs: pd.DataFrame) -> pd.DataFrame:
    runs = runs.assign(score=runs[[str(n) for n in BUDGETS]].mean(axis=1))
    rows = []
    for (suite, base), group in runs.groupby(["suite", "base"], sort=False):
        scores = group.pivot(index=["name", "seed"], columns="method", values="score")
        tuning = scores.index.get_level_values("name").isin(TUNING_SETS)
        parts = {"all": scores, "tuning": scores[tuning], "held out": scores[~tuning]}
        for sets in parts if suite == "binary" else ["all"]:
            rows.append({"suite": suite, "base": base, "sets": sets, **_compare(parts[sets])})
    columns = [
        "suite",
        "base",
        "sets",
        "splitting",
        "margin",
        *_ALL[3:],
        "lead over margin",
        "ratio",
    ]
    return pd.DataFrame(rows).reindex(columns=columns).fillna("not run")


def main() -> None:
    args = harness.options(__doc__)
    todo = [task for entry in PLAN for task in harness.tasks(*entry, args)]
    runs = harness.run(curve, todo, args)
    by_set = runs.drop(columns="seed").groupby(["suite", "base", "name", "method"], sort=False)
    harness.save(by_set.mean().round(4).reset_index(), "curves_by_set", show=False)
    harness.save(summarise(runs), "curves")


if __name__ == "__main__":
    main()
