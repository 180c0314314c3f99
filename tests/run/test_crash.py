"""A run that is killed or fails loses no stored answer, and ends as an unbroken one does."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import make_classification

from skactive import AgnosticSelectiveSampler, SplittingIndexLearner
from skactive.oracles import LabelStore

X, Y = make_classification(500, n_features=6, flip_y=0.2, random_state=0)


def fit(oracle, learner=AgnosticSelectiveSampler, max_queries=70):
    model = learner(oracle=oracle, max_queries=max_queries, batch_size=1, random_state=0)
    model.fit(X, sample_id=np.arange(len(X)))
    return [model.queried_indices_.tolist(), model.estimator_.coef_.tolist()]


def truth(rows, sample_id):
    return Y[sample_id]


@pytest.mark.parametrize("learner", [AgnosticSelectiveSampler, SplittingIndexLearner])
def test_an_oracle_that_raises(tmp_path, learner):
    answered, path = [], tmp_path / "labels.db"

    def oracle(rows, sample_id):
        if len(answered) >= fails_at:
            raise ConnectionError
        answered.extend(sample_id.tolist())
        return Y[sample_id]

    unbroken = fit(truth, learner, 50)
    for fails_at in (0, 5, len(unbroken[0]) // 2):  # noqa: B007 (the oracle reads it)
        with pytest.raises(ConnectionError):
            fit(LabelStore(path, oracle), learner, 50)
        assert list(LabelStore(path).to_dict()) == answered
    fails_at = np.inf
    assert fit(LabelStore(path, oracle), learner, 50) == unbroken
    assert answered == unbroken[0]


def run_until_killed(path, delay, report):
    """Fit, and die `delay` seconds after the first new question, or at the third at the latest."""
    calls = []

    def die():
        os.kill(os.getpid(), signal.SIGKILL)

    def oracle(rows, sample_id):
        os.write(report, json.dumps(sample_id.tolist()).encode() + b"\n")
        calls.append(sample_id)
        if len(calls) == 1:
            threading.Timer(delay, die).start()
        if len(calls) == 3:
            die()
        time.sleep(0.001)
        return Y[sample_id]

    fit(LabelStore(path, oracle))


def kill_repeatedly(path, n_kills):
    """Runs in an interpreter of its own, which has no other threads and so can fork safely."""
    rounds = []
    for delay in np.random.default_rng(0).uniform(0, 0.02, n_kills):
        reader, writer = os.pipe()
        if not (child := os.fork()):
            run_until_killed(path, delay, writer)
            os._exit(0)
        os.close(writer)
        with open(reader) as lines:
            asked = [json.loads(line)[0] for line in lines]
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        rounds.append([status, asked, list(LabelStore(path).to_dict())])
    print(json.dumps(rounds))


@pytest.mark.skipif(sys.platform != "linux", reason="needs SIGKILL and a safe fork")
@pytest.mark.parametrize("n_kills", [5, pytest.param(20, marks=pytest.mark.slow)])
def test_sigkill_at_random_moments(tmp_path, n_kills):
    path = tmp_path / "labels.db"
    settings = {"PYTHONPATH": str(Path(__file__).parents[2]), "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, __file__, path, str(n_kills)]
    output = subprocess.check_output(command, env=os.environ | settings)
    before = []
    for status, asked, stored in json.loads(output):
        assert status == -signal.SIGKILL
        assert not set(asked) & set(before)
        # Only the question that was open at the moment of death may lack its answer.
        assert stored in (before + asked, before + asked[:-1])
        before = stored

    asked = []

    def oracle(rows, sample_id):
        asked.extend(sample_id.tolist())
        return Y[sample_id]

    unbroken = fit(truth)
    assert fit(LabelStore(path, oracle)) == unbroken
    assert before + asked == unbroken[0]
    assert list(tmp_path.iterdir()) == [path]


if __name__ == "__main__":
    kill_repeatedly(sys.argv[1], int(sys.argv[2]))
