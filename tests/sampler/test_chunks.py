"""One chunk of a stream: single rows, errors, stops and limits."""

import pickle
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from support import Expert, blobs
from threadpoolctl import threadpool_info, threadpool_limits

from skactive import AgnosticSelectiveSampler, StopLabeling


def feed(model, X, size, y=None):
    """Return the rows that were asked for, and the label that each row got."""
    asked, labels = [], []
    for start in range(0, len(X), size):
        rows = np.arange(start, min(start + size, len(X)))
        model.partial_fit(X[rows], None if y is None else y[rows], sample_id=rows)
        asked += rows[model.queried_indices_].tolist()
        labels += model.transduction_.tolist()
    return asked, labels


@pytest.mark.parametrize("size", [1, 40])
def test_an_oracle_is_asked_for_the_rows_that_a_simulation_reveals(size):
    X, y = blobs(250 * min(size, 6), gap=2)
    sampler, expert = AgnosticSelectiveSampler(random_state=0), Expert(y)
    asked, labels = feed(clone(sampler), X, size, y)
    assert feed(clone(sampler).set_params(oracle=expert), X, size) == (asked, labels)
    assert expert.asked == asked


def test_single_rows_need_few_fits_although_the_model_is_used_after_each():
    X, y = blobs(800, gap=2)
    model, fit = AgnosticSelectiveSampler(random_state=0), LogisticRegression.fit
    with mock.patch.object(LogisticRegression, "fit", autospec=True, side_effect=fit) as fits:
        for row in range(len(X)):
            predicted = model.partial_fit(X[row : row + 1], y[row : row + 1]).predict(X[[row]])
            assert model.label_source_[0] == "queried" or predicted == model.transduction_
    assert fits.call_count < 15 < model.n_queries_ / 5
    assert model.history_["n_learnt"][-1] > 0.7 * model.n_queries_


def test_looking_at_the_model_changes_nothing():
    X, y = blobs(150, gap=2)
    watched, alone = (AgnosticSelectiveSampler(random_state=0) for _ in range(2))
    asked = []
    for row in range(len(X)):
        watched.partial_fit(X[row : row + 1], y[row : row + 1]).predict_proba(X[:1])
        asked += [row] * len(watched.queried_indices_)
    assert feed(alone, X, 1, y)[0] == asked
    assert_array_equal(alone.predict_proba(X), watched.predict_proba(X))


@pytest.fixture
def midway(pickled_midway):
    model, *chunk = pickled_midway
    return pickle.loads(model), *chunk


@pytest.fixture(scope="module")
def pickled_midway():
    """A stream between two fits, and a chunk with several rows in doubt."""
    X, y = blobs(3_100, gap=2)
    model = AgnosticSelectiveSampler(random_state=0).partial_fit(X[:3_000], y[:3_000])
    before, chunk, labels = pickle.dumps(model), X[3_000:], y[3_000:]
    doubtful = model.partial_fit(chunk, labels).queried_indices_.tolist()
    assert len(doubtful) > 2 and len(model.history_["n_seen"]) == 1
    return before, chunk, labels, doubtful


@pytest.mark.parametrize("error", [ConnectionError, KeyboardInterrupt])
def test_answers_before_an_error_are_kept_and_not_asked_for_again(midway, error):
    model, X, y, doubtful = midway
    n_before, ids = model.n_queries_, np.arange(len(X))

    def failing(rows, sample_id):
        yield from y[sample_id[:2]]
        raise error

    with pytest.raises(error):
        model.set_params(oracle=failing).partial_fit(X, sample_id=ids)
    expert = Expert(y)
    model.set_params(oracle=expert).partial_fit(X, sample_id=ids)
    assert model.queried_indices_.tolist() == doubtful[:2] + expert.asked
    assert len(set(model.queried_indices_)) == model.n_queries_ - n_before >= len(doubtful)


def test_the_oracle_can_stop(midway):
    model, X, y, doubtful = midway

    def stopping(rows, sample_id):
        raise StopLabeling(labels=y[sample_id[:1]])

    model.set_params(oracle=stopping).partial_fit(X, sample_id=np.arange(len(X)))
    assert model.termination_condition_ == "stopped"
    assert model.queried_indices_.tolist() == doubtful[:1]


@pytest.mark.parametrize(("answer", "source"), [(None, "predicted"), (7, "queried")])
def test_a_skip_or_a_new_class_is_asked_for_once(midway, answer, source):
    model, X, y, doubtful = midway
    answers = y.astype(object)
    answers[doubtful[0]] = answer
    expert = Expert(answers)
    model.set_params(oracle=expert).partial_fit(X, sample_id=np.arange(len(X)))
    assert len(set(expert.asked)) == len(expert.asked) == len(model.queried_indices_)
    assert model.label_source_[doubtful[0]] == source
    assert (7 in model.estimator_.classes_) == (answer == 7)


def test_a_bad_answer_is_refused_and_the_others_are_kept(midway):
    model, X, y, doubtful = midway
    answers = y.astype(object)
    answers[doubtful[0]] = "one"
    with pytest.raises(ValueError, match="cannot be mixed"):
        model.set_params(oracle=Expert(answers)).partial_fit(X, sample_id=np.arange(len(X)))
    model.set_params(oracle=(expert := Expert(y))).partial_fit(X, sample_id=np.arange(len(X)))
    assert expert.asked == doubtful[:1]


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_bad_row_or_parameter_is_refused_before_asking(midway, bad):
    model, X, y, _ = midway
    expert = Expert(y)
    model.set_params(oracle=expert)
    with pytest.raises(ValueError, match=r"NaN|infinity"):
        model.partial_fit(np.array([[0, bad]]), sample_id=[0])
    with pytest.raises(ValueError, match="batch_size"):
        model.set_params(batch_size=0).partial_fit(X, sample_id=np.arange(len(X)))
    assert not expert.asked


@pytest.mark.parametrize("size", [1, 10])
def test_answers_after_an_interrupted_chunk_stay_in_the_stream(midway, size):
    model, X, y, _ = midway

    def failing(rows, sample_id):
        yield y[sample_id[0]]
        raise ConnectionError

    n_before = model.n_queries_
    with pytest.raises(ConnectionError):
        model.set_params(oracle=failing).partial_fit(X, sample_id=np.arange(len(X)))
    later, truth = blobs(60, gap=2, seed=1)
    (slopes,), intercept = model.estimator_.coef_, model.estimator_.intercept_
    later[::10] = 1e-3 * later[::10] - intercept * slopes / (slopes @ slopes)  # on the boundary
    expert = Expert(truth)
    feed(model.set_params(oracle=expert), later, size)
    assert model.n_queries_ == n_before + 1 + len(expert.asked) > n_before + 3


def test_answers_are_kept_if_the_fit_after_them_is_interrupted(midway):
    model, X, y, doubtful = midway
    n_before, expert = model.n_queries_, Expert(y)
    model.set_params(oracle=expert).predict(X)
    interrupt = mock.patch.object(LogisticRegression, "fit", side_effect=KeyboardInterrupt)
    with interrupt, pytest.raises(KeyboardInterrupt):
        model.partial_fit(X, sample_id=expert.ids)
    model.partial_fit(X, sample_id=expert.ids)
    assert expert.asked == doubtful == model.queried_indices_.tolist()
    assert model.n_queries_ == n_before + len(doubtful)


def test_a_stopped_chunk_has_its_history_and_its_inferred_rows(midway):
    model, X, _, doubtful = midway

    def stopping(rows):
        raise StopLabeling

    model.set_params(oracle=stopping).partial_fit(X)
    assert model.history_["n_seen"].tolist() == [len(X)]
    assert np.flatnonzero(model.label_source_ != "inferred").tolist() == doubtful


@pytest.mark.parametrize("size", [1, 100])
def test_a_simulation_lists_a_class_that_it_never_asked_for(midway, size):
    model, X, y, doubtful = midway
    unasked = np.setdiff1d(np.arange(len(X)), doubtful)
    row = unasked[np.abs(X[unasked, 0]).argmax()]
    model.predict_proba(X)
    y = np.where(np.arange(len(y)) == row, 7, y)
    rows = np.arange(len(X)) if size > 1 else [row]
    model.partial_fit(X[rows], y[rows])
    assert model.classes_.tolist() == [0, 1, 7]
    assert model.estimator_.classes_.tolist() == [0, 1]
    assert model.predict_proba(X).shape == (len(X), 3)


@pytest.mark.parametrize("wrap", [list, lambda rows: pd.DataFrame(rows, copy=False)])
def test_a_reader_may_reuse_its_buffer(wrap):
    X, y = blobs(50, gap=2)
    model, buffer, asked = AgnosticSelectiveSampler(random_state=0), np.empty((1, 2)), []
    for row in range(len(X)):
        buffer[:] = X[row]
        model.partial_fit(wrap(buffer), y[row : row + 1])
        asked += [row] * len(model.queried_indices_)
    kept = model._stream.memory.parts
    assert_array_equal(np.vstack([np.asarray(part.X) for part in kept]), X[asked])


def test_an_interrupted_chunk_keeps_its_ids_when_their_buffer_is_reused(midway):
    model, X, y, doubtful = midway
    ids, expert = np.arange(len(X)), Expert(y)

    def failing(rows, sample_id):
        yield y[sample_id[0]]
        raise ConnectionError

    with pytest.raises(ConnectionError):
        model.set_params(oracle=failing).partial_fit(X, sample_id=ids)
    ids += len(X)
    model.set_params(oracle=expert).partial_fit(X, sample_id=expert.ids)
    assert expert.asked == doubtful[1:]


def test_a_mark_for_gaps_that_cannot_be_compared_is_refused_before_asking():
    X, y = blobs(50)
    expert = Expert(y)
    with pytest.raises(ValueError, match="Leave missing_label at None"):
        AgnosticSelectiveSampler(oracle=expert, missing_label=pd.NA).fit(X, sample_id=expert.ids)
    assert not expert.asked


@pytest.mark.parametrize("budget", [12, 35])
def test_an_interrupted_chunk_goes_on_within_the_new_limits(budget):
    X, y = blobs(200, gap=1)
    expert = Expert(y)

    def failing(rows, sample_id):
        if len(expert.asked) >= 10:
            raise ConnectionError
        return expert(rows, sample_id)

    model = AgnosticSelectiveSampler(oracle=failing, max_queries=30, batch_size=5, random_state=0)
    with pytest.raises(ConnectionError):
        model.partial_fit(X, sample_id=expert.ids)
    model.set_params(oracle=expert, max_queries=budget).partial_fit(X, sample_id=expert.ids)
    assert len(set(expert.asked)) == len(expert.asked) == model.n_queries_ == budget
    assert model.termination_condition_ == "max_queries"


def test_classes_that_are_listed_late_must_include_those_met(midway):
    model, X, y, _ = midway
    with pytest.raises(ValueError, match=r"earlier chunk holds 1.*outside classes=\[0, 5\]"):
        model.partial_fit(X[y == 0], y[y == 0], classes=[0, 5])
    assert model.partial_fit(X, y, classes=[0, 1, 5]).classes_.tolist() == [0, 1, 5]


def test_a_stream_uses_one_blas_thread_and_gives_the_others_back():
    def n_threads():
        return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

    class Watched(LogisticRegression):
        def fit(self, X, y):
            seen.update(n_threads())
            return super().fit(X, y)

    X, y = blobs(300, gap=3)
    model, seen = AgnosticSelectiveSampler(Watched(), random_state=0), set()
    with threadpool_limits(2, user_api="blas"):
        before = n_threads()
        feed(model, X, 100, y)
        model.predict_proba(X)
        assert (seen, n_threads()) == ({1}, before)
