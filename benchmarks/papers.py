"""Reproduce both papers' experiments: ``python -m benchmarks.papers [part ...]``.

Tables go to benchmarks/results/papers_*.csv and figures to doc/images/.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.linear_model import LogisticRegression

from benchmarks import papers_figures as figures
from skactive import AgnosticSelectiveSampler, SplittingIndexLearner
from skactive.datasets import make_arcs, make_box, make_interval, make_margin_trap, make_threshold
from skactive.hypotheses import (
    BoxClassifier,
    FiniteClassifier,
    IntervalClassifier,
    ThresholdClassifier,
)

RESULTS = Path(__file__).parent / "results"
N_SEEDS = 20
N_RISK_RUNS = 200


class Problem(NamedTuple):
    panel: str
    name: str
    base: type
    make: Callable
    paper: int | None = None

    @property
    def is_noisy(self):
        return self.make.keywords["noise"] > 0


def _thresholds(noise, model):
    name = f"thresholds, {model} noise {noise}" if noise else "thresholds, no noise"
    make = partial(make_threshold, noise=noise, noise_model=model)
    return Problem("a", name, ThresholdClassifier, make)


def _intervals(width, noise, paper=None):
    make = partial(make_interval, low=0.5 - width / 2, high=0.5 + width / 2, noise=noise)
    return Problem("b", f"intervals, width {width}, noise {noise}", IntervalClassifier, make, paper)


INTERVALS = _intervals(0.2, 0.1, paper=2141)
BOXES = Problem("d", "boxes, noise 0.01", BoxClassifier, partial(make_box, noise=0.01), 509)
PROBLEMS = [
    *(_thresholds(noise, "random") for noise in (0, 0.1, 0.2)),
    *(_thresholds(noise, "boundary") for noise in (0.1, 0.2)),
    _intervals(0.2, 0),
    _intervals(0.1, 0),
    INTERVALS,
    _intervals(0.1, 0.1),
    BOXES,
]


class Stream(NamedTuple):
    """One run: where in the stream it asked, the rows there, and whether it inferred wrongly."""

    asked: np.ndarray
    rows: np.ndarray
    n_rows: int
    is_wrong: bool


def stream(problem, bound, seed, **size):
    X, y = problem.make(random_state=seed, **size)
    _, best = problem.make(random_state=seed, noise=0, **size)
    model = AgnosticSelectiveSampler(problem.base(), bound=bound, shuffle=False).fit(X, y)
    # After a whole stream, every row that was not asked for is in S.
    unasked = model.label_source_ != "queried"
    is_wrong = bool((model.transduction_ != best)[unasked].any())
    return Stream(model.queried_indices_, X[model.queried_indices_], len(X), is_wrong)


def figure2(parallel):
    """Label counts, and the share of runs that infer a label which the best hypothesis denies."""
    runs, table = {}, []
    for problem in PROBLEMS:
        for bound in ("vc", "calibrated"):
            n_runs = N_RISK_RUNS if bound == "calibrated" and problem.is_noisy else N_SEEDS
            every = parallel(delayed(stream)(problem, bound, seed) for seed in range(n_runs))
            runs[problem, bound] = every[:N_SEEDS]
            labels = [len(run.asked) for run in every[:N_SEEDS]]
            table.append(
                {
                    "problem": problem.name,
                    "bound": bound,
                    "rows": every[0].n_rows,
                    "paper": problem.paper,
                    "labels_mean": np.mean(labels),
                    "labels_min": min(labels),
                    "labels_max": max(labels),
                    "runs": n_runs,
                    "runs_with_wrong_inference": sum(run.is_wrong for run in every),
                }
            )
            print(*table[-1].values(), sep="  ", flush=True)
    figures.label_rates(runs)
    figures.locations(runs, INTERVALS, BOXES)
    return pd.DataFrame(table).astype({"paper": "Int64"})


def growth(parallel):
    """The slope of log labels on log rows: it falls towards 0 if growth is polylogarithmic."""
    marks, table, curves = 10 ** np.arange(2, 7), [], {}
    for problem in (_thresholds(0.1, "random"), _thresholds(0.1, "boundary")):
        runs = parallel(
            delayed(stream)(problem, "calibrated", seed, n_samples=marks[-1]) for seed in range(3)
        )
        curves[problem.name] = runs
        labels = figures.mean_labels(runs, marks)
        slopes = np.append(np.nan, np.diff(np.log10(labels)))
        table += [
            {"problem": problem.name, "rows": rows, "labels": count, "slope_last_decade": slope}
            for rows, count, slope in zip(marks, labels, slopes, strict=True)
        ]
    figures.growth(curves)
    return pd.DataFrame(table)


def _n_splits(model):
    """The paper's questions, without the random rows that close a run."""
    return model.history_["n_queries"][model.history_["n_edges"] > 0].max()


def _split_threshold(epsilon, seed):
    where = np.random.default_rng(seed).random()
    X, y = make_threshold(threshold=where, random_state=seed)
    model = SplittingIndexLearner(ThresholdClassifier(), epsilon=epsilon, random_state=seed)
    return _n_splits(model.fit(X, y)), 1 - model.score(X, y)


def _split_arcs(epsilon, seed):
    # Arcs of mass epsilon, to be told apart: the lower bound is for an error of epsilon / 2.
    X, y, arcs = make_arcs(n_arcs=round(1 / epsilon), random_state=seed)
    model = SplittingIndexLearner(FiniteClassifier(arcs), epsilon=epsilon / 2, random_state=seed)
    return _n_splits(model.fit(X, y)), 1 - model.score(X, y)


def splitting(parallel):
    settings = [
        ("thresholds", _split_threshold, epsilon, np.log2(1 / epsilon) + 3)
        for epsilon in (0.1, 0.03, 0.01, 0.003, 0.001)
    ] + [("arcs", _split_arcs, epsilon, 1 / epsilon) for epsilon in (0.1, 0.05, 0.02, 0.01)]
    table = []
    for name, run, epsilon, reference in settings:
        labels, errors = np.transpose(parallel(delayed(run)(epsilon, s) for s in range(N_SEEDS)))
        table.append(
            {
                "problem": name,
                "epsilon": epsilon,
                "reference": reference,
                "labels_mean": labels.mean(),
                "labels_max": labels.max(),
                "error_max": errors.max(),
            }
        )
    figures.splitting(frame := pd.DataFrame(table))
    return frame


def _margin_sampling(X, y, base, budget, seed):
    """Ten random rows, more until both classes show, then those nearest the fitted boundary."""
    order = np.random.default_rng(seed).permutation(len(y))
    is_asked = np.zeros(len(y), dtype=bool)
    is_asked[order[: max(10, np.argmax(y[order] != y[order[0]]) + 1)]] = True
    while True:
        model = base().fit(X[is_asked], y[is_asked])
        if not (size := min(max(10, is_asked.sum() // 10), budget - is_asked.sum())) > 0:
            return model
        is_exact = base is ThresholdClassifier
        margin = np.abs(X[:, 0] - model.threshold_ if is_exact else model.decision_function(X))
        is_asked[np.argpartition(np.where(is_asked, np.inf, margin), size)[:size]] = True


def _trap(seed):
    X, y = make_margin_trap(random_state=seed)
    exact = AgnosticSelectiveSampler(ThresholdClassifier(), bound="calibrated", random_state=seed)
    exact.fit(X, y)
    logistic = AgnosticSelectiveSampler(random_state=seed).fit(X, y)
    budget = exact.n_queries_
    models = {
        "sampler, thresholds": (exact, budget),
        "margin, thresholds": (_margin_sampling(X, y, ThresholdClassifier, budget, seed), budget),
        "margin, logistic": (_margin_sampling(X, y, LogisticRegression, budget, seed), budget),
        "sampler, logistic": (logistic, logistic.n_queries_),
        "all labels, logistic": (LogisticRegression().fit(X, y), len(y)),
    }
    return [(name, labels, 1 - model.score(X, y)) for name, (model, labels) in models.items()]


def trap(parallel):
    rows = [row for run in parallel(delayed(_trap)(seed) for seed in range(N_SEEDS)) for row in run]
    runs = pd.DataFrame(rows, columns=["method", "labels", "error"]).groupby("method", sort=False)
    return runs.agg(
        labels_mean=("labels", "mean"),
        error_mean=("error", "mean"),
        error_max=("error", "max"),
        runs_under_3_percent=("error", lambda errors: (errors < 0.03).sum()),
    ).reset_index()


def speed(parallel):
    """CPU seconds of one run of 10,000 rows in each version space, in this process."""
    X, y = INTERVALS.make(random_state=0)
    table, asked = {"problem": INTERVALS.name}, []
    for space in ("exact", "refit"):
        model = AgnosticSelectiveSampler(
            IntervalClassifier(), version_space=space, bound="calibrated", random_state=0
        )
        start = time.process_time()
        asked.append(model.fit(X, y).queried_indices_)
        table[f"{space}_seconds"] = time.process_time() - start
    table["ratio"] = table["exact_seconds"] / table["refit_seconds"]
    return pd.DataFrame([{**table, "same_queries": np.array_equal(*asked)}])


def main(prefix, description, *functions):
    """Run the parts that the command line names, and write a table for each."""
    parts = {part.__name__: part for part in functions}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; default: all")
    parser.add_argument("--jobs", type=int, default=-1, help="processes; default: one per core")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"unknown part: {', '.join(sorted(unknown))}")
    RESULTS.mkdir(exist_ok=True)
    for name in arguments.parts or parts:
        start = time.perf_counter()
        table = parts[name](Parallel(n_jobs=arguments.jobs)).round(4)
        table.to_csv(RESULTS / f"{prefix}_{name}.csv", index=False)
        print(f"\n{name} ({time.perf_counter() - start:.0f} s)\n{table.to_string(index=False)}\n")


if __name__ == "__main__":
    main("papers", __doc__, figure2, growth, splitting, trap, speed)
