"""Time and memory, as ratios within one run. Run on an idle machine: python -m benchmarks.speed"""

import argparse
import time
import tracemalloc
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from skactiveml.classifier import SklearnClassifier
from skactiveml.pool import UncertaintySampling
from sklearn.base import clone
from threadpoolctl import threadpool_limits

from benchmarks import stream_peers
from benchmarks.data import synthetic
from benchmarks.harness import BASES, save
from skactive import AgnosticSelectiveSampler, SplittingIndexLearner

MILLION = 1_000_000
LEARNERS = {"sampler": AgnosticSelectiveSampler, "splitting": SplittingIndexLearner}
Row = tuple[str, str, str, str]


def seconds(work: Callable, repeats: int = 3) -> float:
    """The shortest of a few runs, which is the one least disturbed."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def peak_bytes(work: Callable) -> int:
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def _row(work: str, ours: float, other: float, unit: str, target: str) -> Row:
    return work, f"{ours:.3g} / {other:.3g} {unit}", f"{ours / other:.2f}", target


def _cost(learner: type, X: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    def fit():
        learner(random_state=0).fit(X, y)

    return seconds(fit), peak_bytes(fit) / 1e6


def huge() -> Iterator[Row]:
    X, y = synthetic(10 * MILLION)
    supervised = seconds(lambda: BASES["logistic"](0).fit(X, y))
    for name, learner in LEARNERS.items():
        small, large = _cost(learner, X[:MILLION], y[:MILLION]), _cost(learner, X, y)
        if name == "sampler":
            yield _row("sampler, 10M rows / a fit on all labels", large[0], supervised, "s", "≤ 1")
            yield _row("sampler, 10M rows: memory / X", large[1], X.nbytes / 1e6, "MB", "≤ 0.5")
        yield _row(f"{name}, 10M / 1M rows: time", large[0], small[0], "s", "≤ 11")
        yield _row(f"{name}, 10M / 1M rows: memory", large[1], small[1], "MB", "≤ 11")


def _margin_sampling(base, X: np.ndarray, y: np.ndarray) -> None:
    known = np.where(np.arange(len(y)) < 10, y, np.nan)
    strategy = UncertaintySampling("margin_sampling", random_state=0)
    model = SklearnClassifier(base, classes=[0, 1])
    for _ in range(49):
        batch = strategy.query(X, known, model, batch_size=10)
        known[batch] = y[batch]
    model.fit(X, known)


def _against_margin(base: str, n_rows: int, repeats: int) -> tuple[float, float]:
    X, y = synthetic(n_rows)
    ours = SplittingIndexLearner(
        BASES[base](0), epsilon=1e-9, max_queries=500, batch_size=10, random_state=0
    )
    times = (
        seconds(lambda: ours.fit(X, y), repeats),
        seconds(lambda: _margin_sampling(BASES[base](0), X, y), repeats),
    )
    assert ours.n_queries_ == 500
    return times


def pools() -> Iterator[Row]:
    for base, repeats in (("logistic", 3), ("forest", 1)):
        work = f"splitting / margin sampling, 500 labels of 6,000, {base}"
        yield _row(work, *_against_margin(base, 6_000, repeats), "s", "≤ 2")
    work = "margin sampling / splitting, 500 labels of 1M"
    yield _row(work, *reversed(_against_margin("logistic", MILLION, 1)), "s", "≥ 5")


def _waits(learner: type, X: np.ndarray, y: np.ndarray) -> tuple[list[float], np.ndarray]:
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


def waits() -> Iterator[Row]:
    X, y = synthetic(100_000)
    base = BASES["logistic"](0)
    for name, learner in LEARNERS.items():
        runs = [_waits(learner, X, y) for _ in range(3)]
        ours = np.min([times for times, _ in runs], axis=0)
        plain = np.array(
            [seconds(lambda r=rows: clone(base).fit(X[r], y[r]).predict(X)) for rows in runs[0][1]]
        )
        worst = np.argmax(ours / plain)
        work = f"{name}, worst wait / a fit and a prediction, 100,000 rows"
        yield _row(work, 1e3 * ours[worst], 1e3 * plain[worst], "ms", "≤ 5")


def _one_and_two_jobs(base: str) -> tuple[float, float]:
    X, y = synthetic(10_000)
    model = AgnosticSelectiveSampler(BASES[base](0), random_state=0)
    clone(model).set_params(n_jobs=2, max_queries=60).fit(X, y)  # starts the workers
    return tuple(seconds(lambda n=n: model.set_params(n_jobs=n).fit(X, y), 1) for n in (1, 2))


def jobs() -> Iterator[Row]:
    work = "sampler, 10,000 rows, {}: n_jobs=1 / n_jobs=2".format
    for base in ("SVC", "boosting"):
        yield _row(work(base), *_one_and_two_jobs(base), "s", "≥ 1.5")
    with threadpool_limits(1):  # left alone, one process of boosting uses every core
        yield _row(work("boosting on one thread"), *_one_and_two_jobs("boosting"), "s", "≥ 1.5")


PARTS = {part.__name__: part for part in (huge, pools, waits, jobs)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=[*PARTS, "streams"], help="print one part, save nothing")
    only = parser.parse_args().only
    if only:
        print(*(PARTS[only]() if only in PARTS else stream_peers.compare(MILLION)), sep="\n")
        return
    rows = [row for part in PARTS.values() for row in part()]
    save(pd.DataFrame(rows, columns=["work", "measured", "ratio", "target"]), "speed")
    save(pd.DataFrame(stream_peers.compare(MILLION)), "speed_streams")


if __name__ == "__main__":
    main()
