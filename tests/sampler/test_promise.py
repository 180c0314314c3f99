"""`max_error` and `error_bound_`. benchmarks/promise.py tries them on far more streams."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from support import Expert, blobs

from skactive import PENDING, AgnosticSelectiveSampler, StopLabeling
from skactive._sampler.drift import Question
from skactive._sampler.promise import _LAMBDAS, Promise, _charges
from skactive.hypotheses import ThresholdClassifier
from skactive.oracles import LabelStore


@pytest.mark.parametrize("chance", [0.008, 0.1, 0.5, 1.0])
def test_the_charge_makes_a_fair_bet(chance):
    if_missed = (1 - chance) * np.exp(_LAMBDAS)
    mean = if_missed + chance * np.exp(-_charges(np.array([chance])))
    assert if_missed[-1] < 1 and mean[if_missed < 1] == pytest.approx(1)


def test_the_bound_fails_at_times_but_less_often_than_delta():
    rng, n_broken, chances = np.random.default_rng(0), 0, np.tile([0.05, 0.3], 50)
    for _ in range(150):
        promise, n_wrong = Promise(0.1, 0.5), 0
        for is_drawn in rng.random((20, 100)) < chances:  # every guess is wrong
            promise.count(chances, is_drawn)
            questions = [Question(0, "guess", chance, 0) for chance in chances[is_drawn]]
            promise.confirm(questions, ["truth"] * len(questions))
            n_wrong += np.sum(~is_drawn)
            if n_wrong > promise.most_wrong:
                n_broken += 1
                break
    assert 5 < n_broken < 75


def served(model, X, y, size=100):
    """Yield the true share of wrong labels after each chunk."""
    n_wrong = 0
    for rows in np.split(np.arange(len(y)), len(y) // size):
        n_wrong += np.sum(model.partial_fit(X[rows], sample_id=rows).transduction_ != y[rows])
        yield n_wrong / (rows[-1] + 1)


def flipping(n_rows=4_000):
    X, y = blobs(n_rows, gap=5)
    return X, np.where(np.arange(n_rows) < n_rows // 2, y, 1 - y)


@pytest.mark.parametrize(("n_rows", "size"), [(4_000, 100), (600, 1)])
def test_it_holds_through_a_drift_without_asking_for_everything(n_rows, size):
    X, y = flipping(n_rows)
    model = AgnosticSelectiveSampler(oracle=Expert(y), max_error=0.1, random_state=0)
    for wrong in served(model, X, y, size):
        assert wrong <= model.error_bound_ <= 0.1
    assert model.n_queries_ < (0.35 if size > 1 else 0.8) * n_rows


@pytest.mark.parametrize("limit", [{"max_queries": 300}, {"max_query_rate": 0.02}])
def test_a_budget_wins_and_the_bound_tells_the_truth(limit):
    X, y = flipping()
    model = AgnosticSelectiveSampler(oracle=Expert(y), max_error=0.02, random_state=0, **limit)
    for wrong in served(model, X, y):
        assert wrong <= model.error_bound_
    assert model.n_queries_ <= 300 and wrong > 0.02


@pytest.mark.parametrize("silence", [None, PENDING])
def test_an_oracle_cannot_hide_mistakes_by_not_answering(silence, tmp_path):
    X, y = flipping(2_000)
    said = np.where(np.arange(len(y)) < 1_000, y, silence)
    store = LabelStore(tmp_path / "labels.db", lambda rows, sample_id: said[sample_id])
    model = AgnosticSelectiveSampler(oracle=store, max_error=0.1, random_state=0)
    for wrong in served(model, X, y):
        assert wrong <= model.error_bound_
    assert wrong > 0.4


def test_late_answers_that_confirm_the_guesses_lower_the_bound(tmp_path):
    X, y = blobs(1_001, gap=8)
    said = np.where(np.arange(len(y)) < 500, y, PENDING)
    store = LabelStore(tmp_path / "labels.db", lambda rows, sample_id: said[sample_id])
    model = AgnosticSelectiveSampler(oracle=store, max_error=0.1, random_state=0)
    list(served(model, X[:1_000], y[:1_000]))
    before = model.error_bound_
    store.update(dict(enumerate(y.tolist())))
    assert model.partial_fit(X[1_000:], sample_id=[1_000]).error_bound_ <= 0.1 < before


def test_a_restart_is_no_second_try(tmp_path):
    X, y = flipping(1_000)
    expert, path = Expert(y), tmp_path / "labels.db"
    model = AgnosticSelectiveSampler(oracle=LabelStore(path, expert), max_error=0.1)
    saved, bounds = pickle.dumps(model), []
    for each in (model, pickle.loads(saved).set_params(oracle=LabelStore(path, expert))):
        bounds.append([(wrong, each.error_bound_) for wrong in served(each, X, y)])
    assert bounds[0] == bounds[1]
    assert len(expert.asked) == model.n_queries_


def test_a_pool_gets_the_promise_and_a_rerun_asks_nothing(tmp_path):
    X, y = blobs(3_000, gap=3)
    expert = Expert(y)
    model = AgnosticSelectiveSampler(
        oracle=LabelStore(tmp_path / "labels.db", expert), max_error=0.04
    )
    first = model.set_params(random_state=0).fit(X, sample_id=expert.ids).transduction_
    bound = model.error_bound_
    assert np.mean(first != y) <= bound <= 0.04
    assert sorted(model.queried_indices_) == sorted(expert.asked) and model.n_queries_ < 1_800
    assert_array_equal(model.fit(X, sample_id=expert.ids).transduction_, first)
    assert (model.error_bound_, model.n_queries_) == (bound, len(expert.asked))


@pytest.mark.parametrize("n_answers", [30, 400])
@pytest.mark.parametrize("is_pending", [False, True])
@pytest.mark.filterwarnings("ignore:The fit ended without")
def test_a_pools_checks_end_when_the_oracle_does(n_answers, is_pending):
    X, y = blobs(1_500, gap=2)
    expert, unanswered = Expert(y), []

    def tiring(rows, sample_id):
        if len(expert.asked) < n_answers:
            return expert(rows, sample_id)
        unanswered.extend(sample_id)
        if is_pending:
            return [PENDING] * len(rows)
        raise StopLabeling

    model = AgnosticSelectiveSampler(oracle=tiring, max_error=0.02, batch_size=10, random_state=0)
    assert model.fit(X, sample_id=expert.ids).termination_condition_ == "stopped"
    assert len(unanswered) <= len(expert.asked) * is_pending + 10
    assert 0.02 < np.mean(model.transduction_ != y) <= model.error_bound_


@pytest.mark.parametrize("comes_again", [False, True])
def test_a_late_typo_in_the_middle_of_a_chunk_loses_no_row(comes_again, tmp_path):
    X, y = blobs(600, gap=6)
    path, y = tmp_path / "labels.db", y + 1

    def oracle(rows, sample_id):
        if sample_id[0] >= 300 and 0 not in store.to_dict():
            store.update({0: 7})
        return [y[each] if each else PENDING for each in sample_id]

    store = LabelStore(path, oracle)
    model = AgnosticSelectiveSampler(oracle=store, classes=[1, 2], max_error=0.1, random_state=0)
    model.partial_fit(X[:300], sample_id=np.arange(300))
    with pytest.raises(ValueError, match="id 0 is 7"):
        model.partial_fit(X[300:500], sample_id=np.arange(300, 500))
    store.update({0: y[0]})
    rows = np.arange(300, 500) if comes_again else np.arange(500, 600)
    assert np.mean(model.partial_fit(X[rows], sample_id=rows).transduction_ == y[rows]) > 0.97
    assert model._stream.promise.n_rows == 300 + len(rows)


def test_a_pool_whose_budget_is_spent_keeps_its_model():
    X, y = blobs(1_000, 3)
    plain = AgnosticSelectiveSampler(max_queries=40, random_state=0).fit(X, y)
    promised = clone(plain).set_params(max_error=0.05).fit(X, y)
    assert_array_equal(promised.predict_proba(X), plain.predict_proba(X))
    assert_array_equal(promised.transduction_, plain.transduction_)
    assert promised.error_bound_ == 0.96


@pytest.mark.parametrize("max_queries", [0, 2, None])
def test_a_pool_with_a_prior_gets_a_true_bound(max_queries):
    X, y = blobs(600, 3, gap=5)
    model = AgnosticSelectiveSampler(max_error=0.1, max_queries=max_queries, random_state=0)
    model.fit(X, y, prior=y)
    assert np.mean(model.transduction_ != y) <= model.error_bound_
    assert (model.error_bound_ <= 0.1) == (max_queries is None)


def test_where_there_can_be_no_promise_it_is_refused():
    X, y = blobs(50)
    with pytest.raises(ValueError, match="max_error must be"):
        AgnosticSelectiveSampler(max_error=5).partial_fit(X, y)
    with pytest.raises(ValueError, match="needs fit or partial_fit"):
        AgnosticSelectiveSampler(max_error=0.1).start(X)
    model = AgnosticSelectiveSampler(ThresholdClassifier(feature=0), max_error=0.1)
    with pytest.raises(ValueError, match="version_space='bootstrap'"):
        model.partial_fit(X, y)
    assert model.set_params(version_space="bootstrap").partial_fit(X, y).error_bound_ <= 0.1


def test_answers_to_questions_from_before_the_promise_do_not_lower_the_bound(tmp_path):
    X, y = blobs(1_600, 2, gap=5)
    ids, late = np.arange(len(y)), []

    def oracle(rows, sample_id):
        if sample_id[0] < 300:
            return y[sample_id].tolist()
        late.extend(map(int, sample_id))
        return [PENDING] * len(rows)

    store = LabelStore(tmp_path / "labels.db", oracle)
    model = AgnosticSelectiveSampler(oracle=store, random_state=0)
    for part in (slice(300), slice(300, 1_500)):
        model.partial_fit(X[part], sample_id=ids[part])
    earlier = {key: int(y[key]) for key in late}
    model.set_params(max_error=0.05).partial_fit(X[1_500:1_590], sample_id=ids[1_500:1_590])
    store.update(earlier)
    # No label under the promise has been checked, so all of them may be wrong.
    assert earlier and model.partial_fit(X[1_590:], sample_id=ids[1_590:]).error_bound_ == 1


def test_equal_texts_with_their_own_ids_do_not_confirm_each_other():
    rng = np.random.default_rng(0)
    texts, y = [f"word{it} thing" for it in rng.integers(10, size=400)], rng.integers(2, size=400)
    base = make_pipeline(HashingVectorizer(n_features=32), LogisticRegression())
    model = AgnosticSelectiveSampler(
        base, oracle=lambda rows, sample_id: y[sample_id], max_error=0.05, random_state=0
    ).partial_fit(texts, sample_id=np.arange(400))
    assert np.mean(model.transduction_ != y) <= model.error_bound_ <= 0.05
