"""A run that goes on after it has stopped by itself."""

import numpy as np
import pytest
from support import blobs
from tag_support import tagger

from skactive import SplittingIndexLearner


@pytest.mark.parametrize("has_tags", [False, True])
def test_it_is_exhausted_once_it_has_used_up_the_pool(has_tags):
    X, y = blobs(150, gap=10)
    answers = [["up"] if label else [] for label in y] if has_tags else y.tolist()
    learner = (
        tagger(epsilon=0.2) if has_tags else SplittingIndexLearner(epsilon=0.2, random_state=0)
    )
    run = learner.start(X)

    def answer_all():
        while len(rows := run.ask()):
            run.tell(rows, [answers[row] for row in rows])

    answer_all()
    assert run.termination == "converged"
    run.extend(1)
    answer_all()
    assert run.termination == "converged"
    rest = np.setdiff1d(np.arange(len(X)), list(run.labels))[1:]
    run.correct(rest, [answers[row] for row in rest])
    run.extend(5)
    answer_all()
    assert len(run.labels) == len(X)
    assert run.termination == run.finish().termination_condition_ == "exhausted"
