"""The sampler beside other packages' stream learners, on the same rows, all with a linear model.

Times are CPU time, which leaves out a store's waits for the disk.
"""

import re
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import vowpalwabbit
from river import active, linear_model
from skactiveml.classifier import SklearnClassifier
from skactiveml.stream import Split, VariableUncertainty
from sklearn.linear_model import LogisticRegression

from benchmarks.data import synthetic
from benchmarks.timing import Outcome, compared, timed
from skactive import AgnosticSelectiveSampler
from skactive.oracles import LabelStore

_TEST_ROWS = 50_000
_VW_INTERCEPT = 116_060  # where Vowpal Wabbit hashes its constant feature


def _partial_fit(
    X, y, size: int, repeats: int, *, asks=False, predicts=False, store=None, wrap=np.asarray
) -> Outcome:
    """Labels come from y or, with `asks`, from a function. `wrap` makes a chunk's container."""
    spans = [slice(first, first + size) for first in range(0, len(y), size)]
    ids = np.arange(len(y))
    chunks = [(wrap(X[rows]), y[rows], ids[rows]) for rows in spans]

    def stream():
        oracle = (lambda rows, sample_id: y[sample_id]) if asks else None
        oracle = LabelStore(store, oracle) if store else oracle
        model = AgnosticSelectiveSampler(oracle=oracle, random_state=0)
        for rows, labels, sample_id in chunks:
            if asks:
                model.partial_fit(rows, sample_id=sample_id)
            else:
                model.partial_fit(rows, labels)
            if predicts:
                model.predict(rows)
        return model

    seconds, model = timed(stream, repeats, time.process_time)
    return Outcome(seconds, model.n_queries_, lambda rows: model.predict(wrap(rows)))


def _frame(X) -> pd.DataFrame:
    return pd.DataFrame(X).add_prefix("column ")


def _with_store(X, y, size: int) -> Outcome:
    with tempfile.TemporaryDirectory() as folder:
        return _partial_fit(X, y, size, 1, asks=True, store=Path(folder, "labels.db"))


def _river(X, y) -> Outcome:
    """The time leaves out turning rows into dicts."""
    model = active.EntropySampler(linear_model.LogisticRegression(), seed=0)
    seconds = n_asked = 0
    for first in range(0, len(y), 10_000):
        rows = [dict(enumerate(row)) for row in X[first : first + 10_000].tolist()]
        labels = y[first : first + 10_000].astype(bool).tolist()
        start = time.process_time()
        for row, label in zip(rows, labels, strict=True):
            if model.query_one(row)[1]:
                n_asked += 1
                model.learn_one(row, label)
        seconds += time.process_time() - start

    def predict(X_test):
        return [model.classifier.predict_one(dict(enumerate(row))) for row in X_test.tolist()]

    return Outcome(seconds, n_asked, predict)


def _skactiveml(strategy_class, X, y) -> Outcome:
    start, asked = time.process_time(), list(range(10))
    strategy = strategy_class(random_state=0)
    model = SklearnClassifier(LogisticRegression(), classes=[0, 1]).fit(X[asked], y[asked])
    for row in range(10, len(y)):
        chosen = strategy.query(X[row : row + 1], model)
        strategy.update(X[row : row + 1], chosen)
        if len(chosen):  # refitted only after a new label, which is its fastest use
            asked.append(row)
            model.fit(X[asked], y[asked])
    return Outcome(time.process_time() - start, len(asked), model.predict)


def _vowpal_wabbit(X, y, n_labels: int) -> Outcome:
    """At the mellowness that asks for about `n_labels`. At its default it asks for every row."""
    line = "%d | " + " ".join(f"{column}:%.5f" for column in range(X.shape[1]))
    mellowness, runs = 1e-4, []
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder, "rows.vw")
        np.savetxt(data, np.column_stack([2 * y - 1, X]), fmt=line)
        for _ in range(5):
            runs.append(_run_vowpal_wabbit(data, X.shape[1], mellowness))
            mellowness *= (n_labels / runs[-1].n_labels) ** 1.5
    return min(runs[2:], key=lambda run: run.seconds)


def _run_vowpal_wabbit(data: Path, n_features: int, mellowness: float) -> Outcome:
    options = ["--active", "--simulation", "--no_daemon", "--mellowness", f"{mellowness:.12f}"]
    seconds, learner = timed(
        lambda: vowpalwabbit.Workspace(arg_list=[*options, "-d", str(data)], enable_logging=True),
        clock=time.process_time,
    )
    weights = np.array([learner.get_weight(column) for column in range(n_features)])
    intercept = learner.get_weight(_VW_INTERCEPT)
    learner.finish()
    n_asked = re.search(r"total queries = (\d+)", "".join(learner.get_driver_output()))[1]
    return Outcome(seconds, int(n_asked), lambda rows: rows @ weights + intercept > 0)


def compare(n_rows: int = 1_000_000, n_single_rows: int = 3_000) -> list[dict]:
    X, y = synthetic(n_rows + _TEST_ROWS)
    test, long, short = ((X[part], y[part]) for part in np.s_[n_rows:, :n_rows, :n_single_rows])
    sampler = AgnosticSelectiveSampler(random_state=0)
    seconds, _ = timed(lambda: sampler.fit(*long), 3, time.process_time)
    fit = Outcome(seconds, sampler.n_queries_, sampler.predict)
    at_once = {"Vowpal Wabbit": _vowpal_wabbit(*long, fit.n_labels), "fit": fit}
    in_chunks = {
        "river EntropySampler, a row a call": _river(*long),
        "partial_fit, 1,000 rows a call": _partial_fit(*long, size=1_000, repeats=3),
        "the same, with an oracle": _partial_fit(*long, size=1_000, repeats=3, asks=True),
        "with an oracle and data frames": _partial_fit(*long, 1_000, 3, asks=True, wrap=_frame),
        "with an oracle and a label store": _with_store(*long, size=1_000),
    }
    singly = {
        "river EntropySampler": min((_river(*short) for _ in range(3)), key=lambda it: it.seconds),
        "partial_fit": _partial_fit(*short, size=1, repeats=3),
        "the same, with an oracle": _partial_fit(*short, size=1, repeats=3, asks=True),
        "and predict after each row": _partial_fit(*short, 1, 3, asks=True, predicts=True),
        "scikit-activeml VariableUncertainty": _skactiveml(VariableUncertainty, *short),
        "scikit-activeml Split": _skactiveml(Split, *short),
    }
    return [
        *compared(f"{n_rows:,} rows at once", at_once, *test),
        *compared(f"{n_rows:,} rows as a stream", in_chunks, *test),
        *compared(f"{n_single_rows:,} rows, one a call", singly, *test),
    ]
