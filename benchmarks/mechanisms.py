"""What is lost without each mechanism.

Run: python -m benchmarks.mechanisms --banking77 FOLDER --hwu64 FOLDER
"""

import warnings
from functools import cache, partial
from unittest import mock

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

from benchmarks import curves, data, harness
from benchmarks.intents import SUITES
from skactive import AgnosticSelectiveSampler, SplittingIndexLearner
from skactive._splitting.sampled import nearness_to_boundary
from skactive._stages.chooser import pick
from skactive._utils.rows import NO_ROWS
from skactive.datasets import make_margin_trap

_SEEDS = range(100, 104)


def on_a_budget(suite, names, base, budget, args):
    for name in names:
        for seed in _SEEDS:
            split = data.split(suite, name, seed)
            (run,) = curves.answered(harness.BASES[base](seed), split, (budget,), seed)
            yield run.finish().score(split.X_test, split.y_test), budget


def intents(name, features, budget, args):
    split = data.split_intents(name, getattr(args, name), features, harness.CACHE)
    for seed in _SEEDS[:2]:
        (run,) = curves.answered(harness.BASES[SUITES[features]](seed), split, (budget,), seed)
        yield run.finish().score(split.X_test, split.y_test), budget


def to_the_stop(learner, base, suite, names, args, n_rows=None):
    for name in names:
        for seed in _SEEDS:
            split = data.split(suite, name, seed)
            model = learner(base, random_state=seed)
            model.fit(split.X_pool[:n_rows], split.y_pool[:n_rows])
            yield model.score(split.X_test, split.y_test), model.n_queries_


def intents_to_the_stop(name, features, args):
    split = data.split_intents(name, getattr(args, name), features, harness.CACHE)
    for seed in _SEEDS[:2]:
        model = SplittingIndexLearner(harness.BASES[SUITES[features]](seed), random_state=seed)
        model.fit(split.X_pool, split.y_pool)
        yield model.score(split.X_test, split.y_test), model.n_queries_


def island(args):
    """Two clusters, and 6% of the rows beyond the first that have the class of the second."""
    for seed in range(100, 108):
        rng, y = np.random.default_rng(seed), np.arange(2_000) % 2
        X = rng.standard_normal((2_000, 2)) + np.outer(2 * y - 1, [3, 0])
        X[:120], y[:120] = [-4.8, 0] + 0.2 * rng.standard_normal((120, 2)), 1
        model = SplittingIndexLearner(SVC(), random_state=seed).fit(X, y)
        yield model.score(X, y), model.n_queries_


def corner(args):
    for seed in range(100, 112):
        X, y, *_ = data.corner(seed)
        model = SplittingIndexLearner(random_state=seed).fit(X, y)
        yield np.mean(model.transduction_[y == 2] == 2), model.n_queries_


def trap(args):
    for seed in range(100, 106):
        X, y = make_margin_trap(random_state=seed)
        model = AgnosticSelectiveSampler(random_state=seed).fit(X, y)
        yield model.score(X, y), model.n_queries_


_MANY, _TWO = ("optdigits", "satimage", "texture"), ("optdigits", "spambase", "texture")
CASES = {
    "HWU64 vectors": partial(intents, "hwu64", "vectors", 100),
    "HWU64 vectors, later": partial(intents, "hwu64", "vectors", 500),
    "BANKING77 vectors, to the stop": partial(intents_to_the_stop, "banking77", "vectors"),
    "an island, SVC": island,
    "small pools": partial(to_the_stop, SplittingIndexLearner, None, "binary", _TWO, n_rows=400),
    "HWU64 TF-IDF": partial(intents, "hwu64", "TF-IDF", 800),
    "BANKING77 TF-IDF": partial(intents, "banking77", "TF-IDF", 1_500),
    "multiclass tables": partial(on_a_budget, "multiclass", _MANY, "logistic", 60),
    "noisy tables": partial(on_a_budget, "noisy", _TWO, "logistic", 120),
    "noisy tables, naive Bayes": partial(on_a_budget, "noisy", _TWO, "naive Bayes", 120),
    "rare class": partial(on_a_budget, "rare", _MANY, "logistic", 40),
    "rare class, to the stop": partial(to_the_stop, SplittingIndexLearner, None, "rare", _MANY),
    "binary tables, sampler": partial(to_the_stop, AgnosticSelectiveSampler, None, "binary", _TWO),
    "rare class, sampler": partial(
        to_the_stop, AgnosticSelectiveSampler, LogisticRegression(C=0.03), "rare", _MANY[:2]
    ),
    "share of a corner class found": corner,
    "margin trap, sampler": trap,
}


def _random_rows(strategy, pool, size):
    return pool.sample_open(size, strategy._rng(1, pool.n_closed))


def _most_doubtful(shape, pool, candidates, doubt, size, changes=None):
    return np.argsort(-doubt, kind="stable")[:size]


def _without_members(shape, pool, candidates, doubt, size, changes=None):
    return pick(shape, pool, candidates, doubt, size)


def _without_linear_teacher(plausible, shape, pool, size):
    with mock.patch.object(shape, "graph", None):
        return nearness_to_boundary(plausible, shape, pool, size)


def _returning(value):
    return lambda *args, **kwargs: value


# Each is the name of a mechanism, the case that it is for, and what replaces a name in the package.
MECHANISMS = [
    (
        "Typical rows at the start",
        "HWU64 vectors",
        "_run.strategy.FittedStrategy._typical_rows",
        _random_rows,
    ),
    ("Moving rows towards their neighbours", "HWU64 vectors", "_stages.shape.N_MOVES", 0),
    (
        "Spreading a batch over the doubt",
        "multiclass tables",
        "_stages.chooser.pick",
        _most_doubtful,
    ),
    ("The members' part in a cut", "noisy tables", "_stages.chooser.pick", _without_members),
    ("Doubt from the members' votes", "rare class", "_splitting.sampled.CUT_POWER", 0),
    ("Smoothing the model's boundary", "an island, SVC", "_splitting.sampled.SMOOTHING", 0),
    (
        "Candidates near the linear teacher's boundary",
        "HWU64 vectors, later",
        "_splitting.sampled.nearness_to_boundary",
        _without_linear_teacher,
    ),
    ("The smoothed base as a teacher", "noisy tables", "_stages.final_fit.SMOOTHING", (0, 0)),
    ("The linear teacher", "HWU64 vectors", "_stages.final_fit._best_teacher", _returning(1)),
    ("The base's say in it", "BANKING77 TF-IDF", "_stages.final_fit.LABELS_FOR_A_SAY", (1e8, 1e9)),
    ("The base's say in it", "HWU64 TF-IDF", "_stages.final_fit.LABELS_FOR_A_SAY", (1e8, 1e9)),
    ("Evening out its classes", "HWU64 vectors", "_stages.final_fit.EVENING", 0),
    (
        "Keeping the plain fit if it errs less on S",
        "noisy tables, naive Bayes",
        "_stages.final_fit._nearer_to",
        lambda inferred, fit, plain: fit,
    ),
    (
        "Drift as part of the diameter",
        "BANKING77 vectors, to the stop",
        "_splitting.sampled.LINEAR_DRIFT_CERTAINTY",
        np.inf,
    ),
    (
        "The fewest labels for a stop",
        "rare class, to the stop",
        "_splitting.sampled.fewest_labels",
        _returning(0),
    ),
    ("Counting answered rows in the diameter", "small pools", "_splitting.sampled._SMALL_POOL", 0),
    ("Testing S again", "binary tables, sampler", "_sampler.blocks.RETESTS", 0),
    (
        "Asking for the least certain rows",
        "rare class, sampler",
        "_sampler.blocks.SPOT_CHECK_RATE",
        0,
    ),
    (
        "The search for a thin class",
        "share of a corner class found",
        "_stages.surprise.ThinClassSearch.questions",
        _returning(NO_ROWS),
    ),
    ("The rival", "margin trap, sampler", "_stages.surprise.SurpriseTest._rival", _returning(None)),
]


def main() -> None:
    args = harness.options(__doc__)
    warnings.filterwarnings("ignore", "The class .* has only")

    def measure(case: str) -> pd.DataFrame:
        return pd.DataFrame(CASES[case](args), columns=["score", "labels"])

    rows, with_all = [], cache(measure)
    for mechanism, case, name, replacement in MECHANISMS:
        usual = with_all(case)
        with mock.patch(f"skactive.{name}", replacement):
            without = measure(case)
        rows.append(
            {
                "mechanism": mechanism,
                "case": case,
                "runs": len(usual),
                "score": f"{usual['score'].mean():.3f}",
                "points without it": harness.with_error(100 * (without - usual)["score"]),
                "labels": round(usual["labels"].mean()),
                "labels without it": round(without["labels"].mean()),
            }
        )
    harness.save(pd.DataFrame(rows), "mechanisms")


if __name__ == "__main__":
    main()
