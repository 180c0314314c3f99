import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.naive_bayes import GaussianNB

from skactive import AgnosticSelectiveSampler
from skactive.audit import certify_recall

X, Y = make_blobs([1800, 200], centers=[(0, 0), (5, 5)], random_state=0)
IDS = np.arange(len(Y))


class Oracle:
    def __init__(self, truth):
        self.truth, self.asked = np.array(truth, dtype=object), []

    def __call__(self, rows, sample_id):
        self.asked += sample_id.tolist()
        return self.truth[sample_id]


def fitted(truth, **parameters):
    """A learner that was given the first 40 labels."""
    model = AgnosticSelectiveSampler(GaussianNB(), oracle=Oracle(truth), **parameters)
    return model.start(X, [*truth[:40], *[None] * (len(truth) - 40)]).finish()


def certify(model, y=None, **options):
    defaults = {"pos_label": 1, "min_recall": 0.9, "sample_id": IDS, "random_state": 0}
    return certify_recall(model, X, y, **defaults | options)


def test_positives_are_found_cheaply_and_only_confirmed_ones_are_labelled_so():
    truth = np.where(Y, "fraud", np.where(X[:, 0] > 0, "refund", "sale"))
    model = fitted(truth)
    result = certify(model, pos_label="fraud")
    found = np.flatnonzero(result.labels == "fraud")
    assert 0.9 <= result.recall_bound <= len(found) / 200
    assert len(found) == result.n_positives
    assert (result.known_labels[found] == "fraud").all()
    assert np.mean(result.labels == truth) > 0.8
    assert (
        result.n_queries == len(set(model.oracle.asked)) == len(model.oracle.asked) < 0.3 * len(Y)
    )


def test_the_promise_holds_when_just_too_many_positives_look_like_negatives():
    truth = Y.copy()
    truth[40 + np.random.default_rng(0).permutation(np.flatnonzero(Y[40:] == 0))[:55]] = 1
    model = fitted(truth)
    results = [certify(model, min_recall=0.8, delta=0.2, random_state=seed) for seed in range(20)]
    assert np.mean([each.n_positives / 255 < each.recall_bound for each in results]) <= 0.3


def test_a_class_that_the_learner_never_met_is_looked_for():
    truth = np.where(IDS < 40, 0, Y)
    result = certify(fitted(truth))
    assert result.n_positives >= 0.9 * truth.sum()
    assert result.n_queries < 0.4 * len(Y)


def test_no_positives_at_all():
    result = certify(fitted(np.zeros_like(Y)))
    assert (result.n_positives, result.recall_bound) == (0, 1)
    assert result.n_queries > 0.9 * len(Y)
    assert not result.labels.any()


def test_full_recall_asks_for_every_row():
    result = certify(fitted(Y), min_recall=1)
    assert (result.n_queries, result.recall_bound) == (len(Y) - 40, 1)


def test_skipped_rows_count_as_missed_positives():
    truth = Y.astype(object)
    truth[np.flatnonzero(Y)[-10:]] = None
    assert 0.9 <= certify(fitted(truth)).recall_bound <= 190 / 200


def test_too_many_skips_end_the_audit_early_and_their_labels_let_it_go_on():
    truth = np.where((IDS % 10 == 0) & (IDS > 40), None, Y)
    model = fitted(truth)
    with pytest.raises(ValueError, match="No certificate is possible") as caught:
        certify(model)
    assert len(model.oracle.asked) < len(Y) / 2
    known = np.where(truth == Y, caught.value.known_labels, Y)
    assert certify(model, known, random_state=1).recall_bound >= 0.9
    assert len(set(model.oracle.asked)) == len(model.oracle.asked)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pos_label": 2}, r"set_params\(classes"),
        ({"pos_label": "1"}, "cannot be mixed"),
        ({"pos_label": None}, "one class"),
        ({"pos_label": [0, 1]}, "one class"),
        ({"min_recall": 95}, "min_recall"),
        ({"min_recall": 0}, "min_recall"),
        ({"delta": 0}, "delta"),
        ({"random_state": -1}, "random_state"),
        ({"sample_id": None}, "needs sample_id"),
    ],
)
def test_bad_arguments_are_refused_before_asking(options, message):
    model = fitted(Y)
    with pytest.raises(ValueError, match=message):
        certify(model, **options)
    assert model.oracle.asked == []
