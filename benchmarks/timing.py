"""What the speed benchmarks share: the clock, and a table in which every time has its labels."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np


class Outcome(NamedTuple):
    seconds: float
    n_labels: int
    predict: Callable


def timed(
    work: Callable, repeats: int = 1, clock: Callable = time.perf_counter
) -> tuple[float, Any]:
    """The shortest of a few runs, which is the one least disturbed, and what `work` returned."""
    times = []
    for _ in range(repeats):
        start = clock()
        result = work()
        times.append(clock() - start)
    return min(times), result


def fitting(learner: Any, X: Any, y: np.ndarray, repeats: int = 1) -> Outcome:
    seconds, model = timed(lambda: learner.fit(X, y), repeats)
    return Outcome(seconds, getattr(model, "n_queries_", len(y)), model.predict)


def compared(task: str, outcomes: dict[str, Outcome], X_test: Any, y_test: Any) -> list[dict]:
    """Rows of a table for methods that had the same data. The first is the measure of the rest."""
    first = next(iter(outcomes.values())).seconds
    return [
        {
            "task": "" if position else task,
            "method": method,
            "seconds": f"{seconds:.3g}",
            "times the first": f"{seconds / first:,.2f}",
            "labels": f"{n_labels:,}",
            "accuracy": f"{np.mean(predict(X_test) == y_test):.4f}",
        }
        for position, (method, (seconds, n_labels, predict)) in enumerate(outcomes.items())
    ]
