import copy
from functools import cache

import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.dummy import DummyClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from support import Oracle

from skactive import AgnosticSelectiveSampler, SplittingIndexLearner, StopLabeling
from skactive._input.oracle import user_call
from skactive.audit import certify_recall
from skactive.audit._ranking import Ranking
from skactive.oracles import LabelStore

X, Y = make_blobs([1800, 200], centers=[(0, 0), (5, 5)], random_state=0)
IDS = np.arange(len(Y))


def fitted(truth, **parameters):
    """A learner that was given the first 40 labels."""
    model = AgnosticSelectiveSampler(GaussianNB(), oracle=Oracle(truth), **parameters)
    return model.start(X, [*truth[:40], *[None] * (len(truth) - 40)]).finish()


@cache
def fitted_once():
    return fitted(Y)


def usual():
    """`fitted(Y)`, without the cost of fitting it for each test."""
    return copy.deepcopy(fitted_once()).set_params(oracle=Oracle(Y))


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


@pytest.mark.slow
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
    result = certify(usual(), min_recall=1)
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
    model = usual()
    with pytest.raises(ValueError, match=message):
        certify(model, **options)
    assert model.oracle.asked == []


class Tiring(Oracle):
    """An oracle that stops after so many answers."""

    def __init__(self, truth, most):
        super().__init__(truth)
        self.most = most

    def __call__(self, rows, sample_id):
        labels = super().__call__(rows, sample_id[: self.most - len(self.asked)])
        if len(labels) < len(sample_id):
            raise StopLabeling(labels=labels)
        return labels


def test_a_run_that_is_stopped_returns_what_is_certain_and_goes_on_from_there():
    model = usual()
    whole = certify(model, min_recall=0.98)
    bounds = []
    for share in (0, 0.1, 0.6, 0.8):
        most = int(share * whole.n_queries)
        stopped = certify(model.set_params(oracle=Tiring(Y, most)), min_recall=0.98)
        assert (stopped.is_complete, stopped.n_queries, stopped.n_read) == (False, most, most + 40)
        assert stopped.n_positives == stopped.labels.sum()
        bounds.append(stopped.recall_bound)
    # Counting every unread row as a missed positive would give under 0.2.
    assert bounds[0] < bounds[1] < 0.1 < 0.8 < bounds[2] < bounds[3] < 0.98
    rest = certify(model.set_params(oracle=Oracle(Y)), stopped.known_labels, min_recall=0.98)
    assert rest.is_complete
    assert [*stopped.queried_indices, *rest.queried_indices] == whole.queried_indices.tolist()


def test_the_progress_is_told_and_a_store_keeps_the_best_bound(tmp_path):
    told = []

    class Watching:
        most, n_read = 450, 40

        def __call__(self, rows, sample_id):
            told.append(user_call.progress)
            if self.n_read >= self.most:
                raise StopLabeling
            self.n_read += len(rows)
            return Y[sample_id]

    oracle = Watching()
    model = usual().set_params(oracle=LabelStore(tmp_path / "labels.db", oracle))
    stopped = certify(model, min_recall=0.98)
    assert told[0]["recall_bound"] == Y[:40].sum() / (Y[:40].sum() + len(Y) - 40)
    assert (np.diff([each["recall_bound"] for each in told]) >= 0).all()
    assert told[-1]["recall_bound"] == stopped.recall_bound > 0.5
    # A new seed is a new attempt, which has shown nothing yet.
    assert certify(model, min_recall=0.98, random_state=1).recall_bound == stopped.recall_bound
    oracle.most = len(Y)
    assert certify(model, min_recall=0.98).is_complete
    assert certify(model, random_state=2).n_queries == 0
    model.oracle.update({int(stopped.queried_indices[0]): 0})
    oracle.most = 0
    assert certify(model, random_state=2).recall_bound < 0.9


def test_a_misleading_start_fades_and_a_good_one_finds_the_first_positive():
    truth = np.where(IDS % 10 == 0, Y, 0)
    X_apart = X + 5 * truth[:, None]

    def n_read_until_half_are_found(guesses):
        ranking = Ranking(GaussianNB(), X_apart, 1, guesses, None, seed=0)
        read = IDS[:0]
        while truth[read].sum() < truth.sum() / 2:
            best = ranking.best_first(read, truth[read], np.setdiff1d(IDS, read))
            read = np.append(read, best[:10])
        return len(read)

    assert n_read_until_half_are_found(X_apart[:, 0]) <= 20
    assert n_read_until_half_are_found(-X_apart[:, 0]) < 0.3 * len(Y)


def test_a_group_of_positives_that_the_base_cannot_see_is_found_by_the_search():
    rows, group = make_blobs([1800, 160, 40], centers=[(0, 0), (6, 0), (-7, 0)], random_state=0)
    known = np.where((IDS < 60) & (group < 2), group, None)
    model = AgnosticSelectiveSampler(random_state=0).start(rows, known).finish()
    truth = np.minimum(group, 1)
    result = certify_recall(model, rows, truth, pos_label=1, random_state=0)
    assert truth[result.queried_indices[:400]].sum() + truth[known == 1].sum() >= 190


@pytest.mark.parametrize("base", [LogisticRegression(C=20), MultinomialNB(), DummyClassifier()])
def test_texts_from_one_example(base):
    texts = [f"{'refund' if y else 'hello'} word{row % 5}" for row, y in enumerate(Y)]
    model = AgnosticSelectiveSampler(make_pipeline(TfidfVectorizer(), base), random_state=0)
    model.start(texts, np.where(Y.argmax() == IDS, 1, None)).finish()
    result = certify_recall(model, texts, Y, pos_label=1, min_recall=0.9, random_state=0)
    assert result.n_positives >= 180
    assert result.n_queries < 0.3 * len(Y) or isinstance(base, DummyClassifier)
    assert getattr(model.estimator[-1], "C", 20) == 20


@pytest.mark.parametrize("other", ["ok", "clean"])
def test_a_base_whose_settings_name_the_classes(other):
    truth = np.where(Y, "fraud", other)
    base = FixedThresholdClassifier(
        LogisticRegression(class_weight={"fraud": 3, other: 1}), threshold=0.3, pos_label="fraud"
    )
    model = AgnosticSelectiveSampler(base, random_state=0)
    model.start(X, np.where(IDS < 40, truth, None)).finish()
    result = certify_recall(model, X, truth, pos_label="fraud", min_recall=0.9, random_state=0)
    assert (truth[result.queried_indices[:200]] == "fraud").sum() > 170


def test_other_orders_and_spellings_of_a_class_are_further_attempts_at_one_claim(tmp_path):
    store = LabelStore(tmp_path / "labels.db", Tiring(Y, most=0))
    model = fitted(np.zeros_like(Y)).set_params(oracle=store)
    same_rows = np.zeros_like(X)
    model.start(same_rows, np.where(IDS == 0, 0, None)).finish()
    for pos_label, order in [(1, IDS), (1, IDS), (1.0, IDS), (1, IDS[::-1])]:
        certify_recall(model, same_rows, pos_label=pos_label, sample_id=order, random_state=0)
    attempts = [each.details for each in store._record.entries if each.event == "attempt"]
    assert (len(attempts), len({each["job"] for each in attempts})) == (3, 1)


@pytest.mark.parametrize("learner", [AgnosticSelectiveSampler, SplittingIndexLearner])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_search_from_a_prior_alone(learner, sign):
    scores = sign * X[:, 0]
    prior = np.column_stack([np.full(len(Y), scores.mean()), scores])
    model = learner(oracle=Oracle(Y), classes=[0, 1], max_queries=0, random_state=0)
    result = certify(model.fit(X, prior=prior, sample_id=IDS))
    assert Y[result.queried_indices[:5]].sum() == 5 * (sign > 0)
    assert result.n_positives >= 180
    assert result.n_read == result.n_queries < 0.35 * len(Y)


def test_a_store_keeps_the_bound_that_was_reached_when_skips_end_the_search(tmp_path):
    truth = np.where((Y == 0) & (IDS % 12 == 0), None, Y)
    store = LabelStore(tmp_path / "labels.db", Oracle(truth))
    model = usual().set_params(oracle=store)
    with pytest.raises(ValueError, match="No certificate is possible"):
        certify(model, min_recall=0.95)
    (kept,) = (entry.details["values"]["recall_bound"] for entry in store._record.statements)
    assert kept > 0 and certify(model, min_recall=kept).n_queries == 0
