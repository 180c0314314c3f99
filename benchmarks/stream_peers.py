"""The sampler beside other packages' stream learners, all with a linear model."""

import re
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import vowpalwabbit
from river import active, linear_model
from skactiveml.classifier import SklearnClassifier
from skactiveml.stream import Split, VariableUncertainty
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from benchmarks.data import synthetic
from skactive import AgnosticSelectiveSampler

_TEST_ROWS = 50_000
_VW_INTERCEPT = 116_060  # where Vowpal Wabbit hashes its constant feature
# Each returns the seconds it took, the labels it asked for, and a function that predicts.
Outcome = tuple[float, int, Callable]


def _fit(X, y) -> Outcome:
    start = time.perf_counter()
    model = AgnosticSelectiveSampler(random_state=0).fit(X, y)
    return time.perf_counter() - start, model.n_queries_, model.predict


def _fit_on_one_thread(X, y) -> Outcome:
    with threadpool_limits(1):
        return _fit(X, y)


def _partial_fit(X, y) -> Outcome:
    start, model = time.perf_counter(), AgnosticSelectiveSampler(random_state=0)
    for first in range(0, len(y), 1_000):
        model.partial_fit(X[first : first + 1_000], y[first : first + 1_000])
    return time.perf_counter() - start, model.n_queries_, model.predict


def _river(X, y) -> Outcome:
    rows = [dict(enumerate(row)) for row in X.tolist()]
    start, n_asked = time.perf_counter(), 0
    model = active.EntropySampler(linear_model.LogisticRegression(), seed=0)
    for row, label in zip(rows, y.astype(bool).tolist(), strict=True):
        if model.predict_one(row)[1]:
            n_asked += 1
            model.learn_one(row, label)

    def predict(X_test):
        return [model.classifier.predict_one(dict(enumerate(row))) for row in X_test.tolist()]

    return time.perf_counter() - start, n_asked, predict


def _skactiveml(strategy_class, X, y) -> Outcome:
    start, asked = time.perf_counter(), list(range(10))
    strategy = strategy_class(random_state=0)
    model = SklearnClassifier(LogisticRegression(), classes=[0, 1]).fit(X[asked], y[asked])
    for row in range(10, len(y)):
        chosen = strategy.query(X[row : row + 1], model)
        strategy.update(X[row : row + 1], chosen)
        if len(chosen):  # refitted only after a new label, which is its fastest use
            asked.append(row)
            model.fit(X[asked], y[asked])
    return time.perf_counter() - start, len(asked), model.predict


def _vowpal_wabbit(X, y, extra=()) -> Outcome:
    line = "%d | " + " ".join(f"{column}:%.5f" for column in range(X.shape[1]))
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder, "rows.vw")
        np.savetxt(data, np.column_stack([2 * y - 1, X]), fmt=line)
        start = time.perf_counter()
        options = ["--active", "--simulation", "--no_daemon", "-d", str(data), *extra]
        learner = vowpalwabbit.Workspace(arg_list=options, enable_logging=True)
        elapsed = time.perf_counter() - start
        weights = np.array([learner.get_weight(column) for column in range(X.shape[1])])
        intercept = learner.get_weight(_VW_INTERCEPT)
        learner.finish()
    n_asked = re.search(r"total queries = (\d+)", "".join(learner.get_driver_output()))[1]
    return elapsed, int(n_asked), lambda rows: rows @ weights + intercept > 0


def compare(n_rows: int) -> list[dict]:
    """Slow peers run on a prefix, and so does the sampler, so that labels can be compared."""
    X, y = synthetic(n_rows + _TEST_ROWS)
    # At its default it asks for every label; at this, for about as many as the sampler.
    mellow = partial(_vowpal_wabbit, extra=["--mellowness", "0.0001"])
    entries = [
        ("skactive, fit", _fit, n_rows),
        ("skactive, fit, one BLAS thread", _fit_on_one_thread, n_rows),
        ("skactive, partial_fit on 1,000 rows", _partial_fit, n_rows),
        ("Vowpal Wabbit, from a text file", _vowpal_wabbit, n_rows),
        ("the same, mellowness 0.0001", mellow, n_rows),
        ("skactive, fit", _fit, n_rows // 10),
        ("river EntropySampler", _river, n_rows // 10),
        ("skactive, fit", _fit, 3_000),
        ("scikit-activeml VariableUncertainty", partial(_skactiveml, VariableUncertainty), 3_000),
        ("scikit-activeml Split", partial(_skactiveml, Split), 3_000),
    ]
    table, fastest = [], None
    for name, learn, n in entries:
        runs = [learn(X[:n], y[:n]) for _ in range(3)]
        elapsed, n_asked, predict = min(runs, key=lambda outcome: outcome[0])
        fastest = fastest or n / elapsed
        table.append(
            {
                "learner": name,
                "rows": f"{n:,}",
                "rows a second": f"{n / elapsed:,.0f}",
                "first row's speed over this": f"{fastest * elapsed / n:,.1f}",
                "labels": f"{n_asked:,}",
                "accuracy": f"{np.mean(predict(X[n_rows:]) == y[n_rows:]):.4f}",
            }
        )
    return table
