"""Data, oracles and checks that the tests of both learners share."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skactive import AgnosticSelectiveSampler, SplittingIndexLearner

# For tests of code that the learners share, in place of the fixture that gives both.
only_sampler = pytest.mark.parametrize("learner", [AgnosticSelectiveSampler], ids=["sampler"])
only_splitting = pytest.mark.parametrize("learner", [SplittingIndexLearner], ids=["splitting"])


def blobs(n=300, n_classes=2, gap=3.0, seed=0):
    """Round clusters in the plane, with `gap` standard deviations between neighbours."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(n) % n_classes)
    angle = 2 * np.pi * y / n_classes
    radius = gap / (2 * np.sin(np.pi / n_classes))
    return radius * np.column_stack([np.cos(angle), np.sin(angle)]) + rng.normal(size=(n, 2)), y


def sentences(n=200, seed=0):
    """Short texts, and whether each is ham or spam."""
    rng = np.random.default_rng(seed)
    topics = {
        "ham": ["lunch", "meeting", "report", "mum"],
        "spam": ["win", "prize", "cash", "pill"],
    }
    common = ["the", "today", "you", "for", "now", "please"]
    y = rng.choice(list(topics), size=n)
    texts = [" ".join([*rng.choice(topics[label], 3), *rng.choice(common, 3)]) for label in y]
    return texts, y


def only_known(y, positions):
    """`y` with None everywhere but at `positions`."""
    partial = np.full(len(y), None)
    partial[positions] = np.asarray(y)[positions]
    return partial.tolist()


class Expert:
    """An oracle that looks labels up by id, and remembers what it was shown."""

    def __init__(self, y):
        self.y = np.asarray(y)
        self.ids = np.arange(len(y))
        self.batches = []
        self.rows = []

    def __call__(self, rows, sample_id):
        self.rows.append(rows)
        self.batches.append(sample_id.tolist())
        return self.y[sample_id]

    @property
    def asked(self):
        return [each for batch in self.batches for each in batch]


def label_with_expert(learner, X, truth, base=None, known=None, **parameters):
    """Fit with an oracle that answers from `truth`. Returns the model and the oracle."""
    expert = Expert(truth)
    model = learner(base, oracle=expert, **{"random_state": 0, **parameters})
    return model.fit(X, known, sample_id=expert.ids), expert


def by_sign(rows):
    """An oracle for two blobs that needs no ids."""
    return (np.asarray(rows)[:, 0] < 0).astype(int)


def never(rows):
    raise AssertionError("The oracle was asked.")


def answer_all(run, y):
    while len(positions := run.ask()):
        run.tell(positions, y[positions])
    return run.finish()


def notes(caught):
    """The notes on the exception that `pytest.raises` caught."""
    return "\n".join(getattr(caught.value, "__notes__", []))


def assert_same_run(first, second):
    for name in ("queried_indices_", "transduction_", "label_source_", "classes_"):
        assert_array_equal(getattr(first, name), getattr(second, name), err_msg=name)
    assert first.termination_condition_ == second.termination_condition_
    assert first.history_.keys() == second.history_.keys()
    for name, column in first.history_.items():  # a sum's last bit depends on the memory's layout
        assert_allclose(column, second.history_[name], rtol=1e-12, err_msg=name)


def assert_coherent(model, X):
    """What holds between the fitted attributes after any run."""
    asked, source = model.queried_indices_, model.label_source_
    assert model.n_queries_ == len(asked) == len(set(asked.tolist()))
    assert set(source) <= {"known", "queried", "inferred", "predicted"}
    assert set(np.flatnonzero(source == "queried")) <= set(asked)
    assert set(source[asked]) <= {"queried", "predicted"}
    assert np.isin(model.transduction_, model.classes_).all()
    unlabelled = np.isin(source, ["inferred", "predicted"])
    assert_array_equal(model.predict(X)[unlabelled], model.transduction_[unlabelled])
    assert model.termination_condition_ in {"converged", "exhausted", "max_queries", "stopped"}
    assert len({len(column) for column in model.history_.values()}) == 1
    assert model.history_["n_queries"][-1] == model.n_queries_


class Oracle:
    """Answers by position from `truth`, which a test may change between calls."""

    def __init__(self, truth):
        self.truth, self.asked = np.array(truth, dtype=object), []

    def __call__(self, rows, sample_id):
        self.asked += sample_id.tolist()
        return self.truth[sample_id]
