"""Seeded runs of the papers' algorithms ask for the recorded rows. Run this file to record anew."""

import json
from pathlib import Path

import numpy as np
import pytest

from skactive import AgnosticSelectiveSampler, SplittingIndexLearner
from skactive.datasets import make_box, make_interval, make_threshold
from skactive.hypotheses import (
    BoxClassifier,
    FiniteClassifier,
    IntervalClassifier,
    ThresholdClassifier,
)

RECORD = Path(__file__).parent / "data" / "recorded_queries.json"
CUTS = [lambda X, cut=cut: (X[:, 0] > cut).astype(int) for cut in np.linspace(0, 1, 41)]
CASES = {
    "threshold": (ThresholdClassifier(), "exact", make_threshold(600, random_state=0)),
    "interval": (IntervalClassifier(), "exact", make_interval(600, random_state=0)),
    "box": (BoxClassifier(), "exact", make_box(400, random_state=0)),
    "finite": (FiniteClassifier(CUTS), "exact", make_threshold(600, random_state=0)),
    "exact refit": (ThresholdClassifier(), "refit", make_threshold(60, random_state=0)),
}
LEARNERS = {"sampler": AgnosticSelectiveSampler, "splitting": SplittingIndexLearner}
RUNS = [f"{case}, {name}, {seed}" for case in CASES for name in LEARNERS for seed in range(2)]


def queries(run):
    case, name, seed = run.split(", ")
    base, space, data = CASES[case]
    model = LEARNERS[name](base, version_space=space, random_state=int(seed))
    if name == "sampler":
        model.set_params(bound="calibrated")
    return model.fit(*data).queried_indices_.tolist()


@pytest.mark.parametrize("run", RUNS)
def test_the_queries_are_those_recorded(run):
    assert queries(run) == json.loads(RECORD.read_text())[run]


if __name__ == "__main__":
    lines = (f"{json.dumps(run)}: {json.dumps(queries(run))}" for run in RUNS)
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")
