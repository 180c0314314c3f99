"""Time and memory, with peers in the same run. Use an idle machine.

Run: python -m benchmarks.speed --banking77 FOLDER --hwu64 FOLDER
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from skactiveml.classifier import SklearnClassifier
from skactiveml.pool import UncertaintySampling
from sklearn.base import clone
from sklearn.feature_extraction.text import HashingVectorizer
from threadpoolctl import threadpool_limits

from benchmarks import growth, stream_peers
from benchmarks.data import split_intents, synthetic
from benchmarks.growth import LEARNERS
from benchmarks.harness import BASES, CACHE, save
from benchmarks.timing import Outcome, compared, fitting, timed
from skactive import SplittingIndexLearner

_TEST_ROWS = 50_000
# As many as the splitting learner looks at in a round.
_SAMPLE_ROWS = 8_192


def _split(n_rows: int) -> tuple[tuple, tuple]:
    X, y = synthetic(n_rows + _TEST_ROWS)
    return (X[:n_rows], y[:n_rows]), (X[n_rows:], y[n_rows:])


@threadpool_limits.wrap(1)
def _against_all_labels() -> list[dict]:
    pool, test = _split(5_000_000)
    outcomes = {"one fit on all labels": fitting(BASES["logistic"](0), *pool, repeats=2)}
    for name, learner in LEARNERS.items():
        outcomes[name] = fitting(learner(random_state=0), *pool, repeats=2)
    return compared("5,000,000 rows, one thread", outcomes, *test)


def _margin_sampling(base, X: np.ndarray, y: np.ndarray, n_scored: int, repeats: int) -> Outcome:
    """scikit-activeml's, on a fresh sample of `n_scored` rows a round. It ends by labeling X."""

    def work():
        rng, asked = np.random.default_rng(0), np.arange(10)
        strategy = UncertaintySampling("margin_sampling", random_state=0)
        model = SklearnClassifier(base, classes=[0, 1])
        for _ in range(49):
            rows = np.arange(len(y))
            if n_scored < len(y):
                rows = np.union1d(asked, rng.choice(len(y), n_scored, replace=False))
            known = np.where(np.isin(rows, asked), y[rows], np.nan)
            batch = strategy.query(
                X if len(rows) == len(y) else X[rows], known, model, batch_size=10
            )
            asked = np.append(asked, rows[batch])
        fitted = clone(base).fit(X[asked], y[asked])
        fitted.predict(X)
        return fitted

    seconds, model = timed(work, repeats)
    return Outcome(seconds, 500, model.predict)


def _against_margin(base: str, n_rows: int, repeats: int) -> list[dict]:
    pool, test = _split(n_rows)
    ours = _on_a_budget(BASES[base](0), 500).set_params(batch_size=10)
    n_scored = min(n_rows, _SAMPLE_ROWS)
    outcomes = {
        f"margin sampling, {n_scored:,} rows a round": _margin_sampling(
            BASES[base](0), *pool, n_scored, repeats
        ),
        "splitting": fitting(ours, *pool, repeats),
    }
    return compared(f"{n_rows:,} rows, {base}, batches of 10", outcomes, *test)


def _plain_margin_loop(base, X, y: np.ndarray, budget: int) -> Outcome:
    """The plainest margin sampling, in batches of our sizes. It ends by labeling X."""

    def work():
        asked = np.random.default_rng(0).permutation(len(y))[:10]
        while True:
            model = clone(base).fit(X[asked], y[asked])
            chances = np.sort(model.predict_proba(X))
            if len(asked) == budget:
                return model
            margin = chances[:, -1] - chances[:, -2]
            margin[asked] = np.inf
            size = min(max(10, len(asked) // 5), budget - len(asked))
            asked = np.append(asked, np.argsort(margin)[:size])

    seconds, model = timed(work, 2)
    return Outcome(seconds, budget, model.predict)


def _on_a_budget(base, budget: int) -> SplittingIndexLearner:
    return SplittingIndexLearner(base, epsilon=1e-9, max_queries=budget, random_state=0)


@threadpool_limits.wrap(1)
def _many_classes(folder: Path) -> list[dict]:
    split, base = split_intents("banking77", folder, "vectors", CACHE), BASES["logistic, C=30"](0)
    outcomes = {
        "a plain margin loop": _plain_margin_loop(base, *split[:2], 1_500),
        "splitting": fitting(_on_a_budget(base, 1_500), *split[:2], repeats=2),
    }
    return compared("BANKING77's vectors, 77 classes", outcomes, *split[2:])


@threadpool_limits.wrap(1)
def _many_columns(folder: Path) -> list[dict]:
    pool, test = (pd.read_csv(folder / f"{part}.csv") for part in ("train", "test"))
    hashing = HashingVectorizer(n_features=50_000, ngram_range=(1, 2), alternate_sign=False)
    X, y = hashing.transform(pool["text"]), pool["category"].to_numpy()
    base, some = BASES["logistic, C=20"](0), np.random.default_rng(0).permutation(len(y))[:200]
    outcomes = {
        "one fit on 200 random rows": fitting(clone(base), X[some], y[some]),
        "splitting": fitting(_on_a_budget(base, 200), X, y),
    }
    task = "HWU64 in 50,000 sparse columns"
    return compared(task, outcomes, hashing.transform(test["text"]), test["category"].to_numpy())


def pools(args: argparse.Namespace) -> list[dict]:
    return [
        *_against_all_labels(),
        *_against_margin("logistic", 1_000_000, repeats=2),
        *_against_margin("logistic", 6_000, repeats=3),
        *_against_margin("forest", 6_000, repeats=1),
        *(_many_classes(args.banking77) if args.banking77 else ()),
        *(_many_columns(args.hwu64) if args.hwu64 else ()),
    ]


def _waits(learner: type, X: np.ndarray, y: np.ndarray) -> tuple[list[float], list[list[int]]]:
    """The wait after each batch, and the labelled rows at that moment."""
    run, waits, labelled = learner(random_state=0).start(X), [], []
    batch = run.ask()
    while len(batch):
        start = time.perf_counter()
        run.tell(batch, y[batch])
        batch = run.ask()
        waits.append(time.perf_counter() - start)
        labelled.append(list(run.labels))
    return waits, labelled


def waits() -> list[dict]:
    X, y = synthetic(100_000)
    base, table = BASES["logistic"](0), []
    for name, learner in LEARNERS.items():
        runs = [_waits(learner, X, y) for _ in range(3)]
        shortest = np.min([times for times, _ in runs], axis=0)
        rows = runs[0][1][shortest.argmax()]
        plain, _ = timed(lambda rows=rows: clone(base).fit(X[rows], y[rows]).predict(X), 3)
        table.append(
            {
                "learner": name,
                "median wait, ms": f"{1e3 * np.median(shortest):.0f}",
                "longest wait, ms": f"{1e3 * shortest.max():.0f}",
                "labels by then": f"{len(rows):,}",
                "a fit to those and a prediction of the pool, ms": f"{1e3 * plain:.0f}",
            }
        )
    return table


def main() -> None:
    parts = {
        "streams": stream_peers.compare,
        "pools": lambda: pools(args),
        "waits": waits,
        "growth": growth.table,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--banking77", type=Path, help="folder with train.csv and test.csv")
    parser.add_argument("--hwu64", type=Path, help="the same for HWU64")
    args = parser.parse_args()
    for name in args.only:
        save(pd.DataFrame(parts[name]()), f"speed_{name}")


if __name__ == "__main__":
    main()
