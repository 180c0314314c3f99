import pickle
from typing import ClassVar

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMClassifier
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import CategoricalNB, GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder
from support import (
    Expert,
    blobs,
    by_sign,
    never,
    only_known,
    sentences,
)
from xgboost import XGBClassifier

from skactive import AgnosticSelectiveSampler
from skactive._learn.fit import last_step
from skactive._utils.rows import concat
from skactive.hypotheses import ThresholdClassifier


def stream(model, X, y, size):
    for start in range(0, len(y), size):
        model.partial_fit(X[start : start + size], y[start : start + size])
    return model


@pytest.mark.parametrize("n_classes", [2, pytest.param(4, marks=pytest.mark.slow)])
def test_chunks_of_a_thousand_do_as_well_as_fit(n_classes):
    X, y = blobs(30_000, n_classes)
    X_test, y_test = blobs(20_000, n_classes, seed=1)
    whole = AgnosticSelectiveSampler(random_state=0).fit(X, y)
    chunked = stream(AgnosticSelectiveSampler(random_state=0), X, y, 1_000)
    assert chunked.score(X_test, y_test) >= whole.score(X_test, y_test) - 0.005
    assert chunked.n_queries_ <= 1.3 * whole.n_queries_ + len(y) / 100  # the checks for drift


def test_one_row_at_a_time():
    X, y = blobs(600)
    model = stream(AgnosticSelectiveSampler(random_state=0), X, y, 1)
    assert 20 <= model.n_queries_ < 200
    assert model.score(*blobs(2_000, seed=1)) > 0.9


def test_per_row_attributes_describe_the_last_chunk():
    X, y = blobs(900)
    expert = Expert(y)
    model = AgnosticSelectiveSampler(oracle=expert, random_state=0)
    model.partial_fit(X[:500], sample_id=expert.ids[:500])
    before = len(expert.asked)
    model.partial_fit(X[500:], sample_id=expert.ids[500:])
    assert model.transduction_.shape == model.label_source_.shape == (400,)
    assert (500 + model.queried_indices_).tolist() == expert.asked[before:]
    assert model.n_queries_ == len(expert.asked) == len(set(expert.asked))
    inferred = model.label_source_ == "inferred"
    assert_array_equal(model.predict(X[500:])[inferred], model.transduction_[inferred])


def test_memory_follows_the_labels_and_not_the_rows():
    X, y = blobs(60_000, gap=8)
    model = stream(AgnosticSelectiveSampler(random_state=0), X, y, 1_000)
    size, n_queries = len(pickle.dumps(model)), model.n_queries_
    stream(model, X, y, 1_000)
    # The spot checks remember a bounded number of rows, 131 kB at most.
    growth = len(pickle.dumps(model)) - size
    assert growth <= 200 * (model.n_queries_ - n_queries) + 140_000 < X.nbytes / 3


def test_the_budget_is_for_the_whole_stream():
    model = stream(AgnosticSelectiveSampler(max_queries=50, random_state=0), *blobs(3_000), 100)
    assert (model.n_queries_, model.termination_condition_) == (50, "max_queries")


def test_it_goes_on_from_fit_and_fit_starts_over():
    X, y = blobs(2_000)
    model = AgnosticSelectiveSampler(random_state=0).fit(X[:1_500], y[:1_500])
    first = model.n_queries_
    model.partial_fit(X[1_500:], y[1_500:])
    assert model.n_queries_ == first + len(model.queried_indices_) < 1.5 * first
    assert model.fit(X[:1_500], y[:1_500]).n_queries_ == first


def test_a_pickled_stream_goes_on_the_same():
    X, y = blobs(1_200)
    model = stream(AgnosticSelectiveSampler(random_state=0), X[:600], y[:600], 200)
    twin = pickle.loads(pickle.dumps(model))
    for each in (model, twin):
        stream(each, X[600:], y[600:], 200)
    assert_array_equal(model.estimator_.coef_, twin.estimator_.coef_)


def test_a_class_that_turns_up_late():
    X, y = blobs(3_000, 3, gap=5)
    late = np.argsort((y == 0) | (np.arange(len(y)) > 1_000), kind="stable")
    model = stream(AgnosticSelectiveSampler(random_state=0), X[late], y[late], 300)
    assert model.classes_.tolist() == [0, 1, 2]
    assert model.score(X, y) > 0.95


@pytest.mark.parametrize("wrap", [pd.DataFrame, sparse.csr_matrix, np.ndarray.tolist])
def test_containers_give_the_same_stream(wrap):
    X, y = blobs(600)
    forest = RandomForestClassifier(5)
    plain = stream(AgnosticSelectiveSampler(forest, random_state=0), X, y, 200)
    wrapped = stream(AgnosticSelectiveSampler(forest, random_state=0), wrap(X), y, 200)
    assert wrapped.n_queries_ == plain.n_queries_
    assert_array_equal(wrapped.transduction_, plain.transduction_)


def test_text():
    texts, y = sentences(600)
    base = make_pipeline(TfidfVectorizer(), LogisticRegression())
    model = stream(AgnosticSelectiveSampler(base, random_state=0), texts, y, 100)
    assert model.n_queries_ < 200
    assert model.score(texts, y) > 0.98


def test_a_reused_buffer_does_not_change_the_kept_rows():
    X, y = blobs(900)
    model, buffer = AgnosticSelectiveSampler(random_state=0), np.empty((300, 2))
    for start in range(0, 900, 300):
        buffer[:] = X[start : start + 300]
        model.partial_fit(buffer, y[start : start + 300])
    expected = stream(AgnosticSelectiveSampler(random_state=0), X, y, 300)
    assert_array_equal(model.estimator_.coef_, expected.estimator_.coef_)


def test_skipping_the_first_rows_is_no_error():
    X, _ = blobs()
    model = AgnosticSelectiveSampler(oracle=lambda rows: [None] * len(rows), random_state=0)
    model.partial_fit(X[:2])
    with pytest.raises(NotFittedError):
        model.predict(X)
    model.set_params(oracle=by_sign).partial_fit(X[2:])
    assert model.n_queries_ == 2 + len(model.queried_indices_)


def interrupted(X, expert, base=None):
    """A stream whose oracle failed in the third batch, and goes on failing."""

    def tiring(rows, sample_id):
        if len(expert.batches) == 2:
            raise ConnectionError
        return expert(rows, sample_id)

    model = AgnosticSelectiveSampler(base, oracle=tiring, batch_size=5, random_state=0)
    with pytest.raises(ConnectionError):
        model.partial_fit(X, sample_id=expert.ids[: len(X)])
    return model


def test_answers_before_an_exception_stay_in_the_stream():
    X, y = blobs(600)
    expert, buffer = Expert(y), X[:300].copy()
    model = interrupted(buffer, expert).set_params(oracle=expert)
    buffer[:] = X[300:]
    model.partial_fit(buffer, sample_id=expert.ids[300:])
    assert model.n_queries_ == len(expert.asked) == 10 + len(model.queried_indices_)
    assert_array_equal(model._stream.memory.parts[0].X[:10], X[expert.asked[:10]])


@pytest.mark.parametrize("wrap", [np.array, pd.DataFrame])
def test_the_interrupted_chunk_can_be_sent_again(wrap):
    X, y = blobs()
    expert = Expert(y)
    model = interrupted(wrap(X), expert).set_params(oracle=expert)
    model.partial_fit(wrap(X), sample_id=expert.ids)
    unbroken = AgnosticSelectiveSampler(random_state=0).partial_fit(X, y)
    assert expert.asked == model.queried_indices_.tolist() == unbroken.queried_indices_.tolist()


def test_an_interrupted_chunk_of_an_exact_class_goes_on_as_if_unbroken():
    X, y = blobs(300)
    expert, base = Expert(1 - y), ThresholdClassifier(feature=0)
    model = interrupted(X, expert, base).set_params(oracle=expert)
    model.partial_fit(X, sample_id=expert.ids)
    unbroken = AgnosticSelectiveSampler(base, random_state=0).partial_fit(X, expert.y)
    assert expert.asked == unbroken.queried_indices_.tolist()
    assert_array_equal(model.transduction_, unbroken.transduction_)


def test_a_budget_too_small_for_the_base_is_refused_before_asking():
    model = AgnosticSelectiveSampler(KNeighborsClassifier(50), oracle=never, max_queries=30)
    with pytest.raises(ValueError, match="n_neighbors"):
        model.partial_fit(blobs()[0])


def test_lists_of_tokens_may_differ_in_length():
    texts, y = sentences(200)
    tokens = [text.split()[: 3 + row // 100] for row, text in enumerate(texts)]
    base = make_pipeline(TfidfVectorizer(analyzer=list), LogisticRegression())
    model = stream(AgnosticSelectiveSampler(base, random_state=0), tokens, y, 100)
    assert model.score(tokens, y) > 0.98


def test_known_labels_spare_most_of_the_random_first_questions():
    X, y = blobs(3_000)
    model = AgnosticSelectiveSampler(oracle=by_sign, max_queries=20, random_state=0)
    asked = model.partial_fit(X, only_known(y, range(500))).queried_indices_
    assert np.sum(np.abs(X[asked, 0]) < 1) >= 11  # some are checks; of 20 checks, 6 would


@pytest.mark.parametrize(
    ("chunk", "options", "error", "cause"),
    [
        (np.ones((5, 3)), {}, ValueError, "3 features"),
        (np.full((5, 2), np.nan), {}, ValueError, "NaN"),
        (sparse.csr_matrix(np.ones((5, 2))), {}, TypeError, "same kind of container"),
        (np.ones((2, 2)), {"y": ["a", None]}, ValueError, "cannot be mixed"),
        (np.ones((2, 2)), {"y": [7, None]}, ValueError, "outside classes"),
        (np.ones((2, 2)), {"classes": [0, 1, 2]}, ValueError, "not the same"),
    ],
)
@pytest.mark.parametrize("n_first", [1, 300])
def test_a_bad_chunk_is_refused_before_asking(n_first, chunk, options, error, cause):
    model = AgnosticSelectiveSampler(oracle=by_sign, random_state=0)
    model.partial_fit(blobs()[0][:n_first], classes=[0, 1])
    with pytest.raises(error, match=cause):
        model.set_params(oracle=never).partial_fit(chunk, **options)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_frame_is_checked_as_its_estimator_would_check_it(frame):
    X, y = blobs(300)
    good = {"a": X[:, 0], "b": X[:, 1]}
    if not hasattr(LogisticRegression().fit(frame(good), y), "feature_names_in_"):
        pytest.skip("This scikit-learn cannot read the column names of this polars.")
    model = stream(AgnosticSelectiveSampler(random_state=0), frame(good), y, 100)
    assert_array_equal(model.predict(frame(good)), model.estimator_.predict(frame(good)))
    model.set_params(oracle=never)
    for columns, cause in [
        ({"b": X[:, 1], "a": X[:, 0]}, "same order"),
        ({"a": X[:, 0], "c": X[:, 1]}, "unseen at fit time"),
        ({"a": [0.5, None], "b": [1.0, 2.0]}, "NaN"),
    ]:
        for method in (model.partial_fit, model.predict):
            with pytest.raises(ValueError, match=cause):
                method(frame(columns))


@pytest.mark.parametrize("version_space", ["exact", "refit"])
def test_algorithm_1_decides_the_same_in_chunks(version_space):
    X = np.random.default_rng(0).random((150, 1))
    y = (X[:, 0] > 0.4).astype(int)
    options = {"version_space": version_space, "bound": "calibrated", "shuffle": False}
    whole = AgnosticSelectiveSampler(ThresholdClassifier(), **options).fit(X, y)
    chunked = stream(AgnosticSelectiveSampler(ThresholdClassifier(), **options), X, y, 7)
    assert chunked.n_queries_ == whole.n_queries_ < 100
    assert_array_equal(chunked.predict(X), whole.predict(X))


class Counting(GaussianNB):
    sizes: ClassVar = []

    def fit(self, X, y, sample_weight=None):
        self.sizes.append(len(y))
        self.n_rows_ = len(y)
        return super().fit(X, y, sample_weight)


def test_all_fits_of_a_long_stream_cost_a_few_of_the_last():
    X, y = blobs(10_000)
    model = AgnosticSelectiveSampler(Counting(), oracle=never, random_state=0)
    model.partial_fit(X[:1_000], y[:1_000])
    Counting.sizes.clear()
    for end in range(1_050, 10_001, 50):
        model.partial_fit(X[end - 50 : end], y[end - 50 : end])
        assert end / 1.3 <= model.estimator_.n_rows_ <= end
        assert_array_equal(model.transduction_, y[end - 50 : end])
    assert sum(Counting.sizes) < 7 * len(y)


def test_a_model_that_lags_still_agrees_with_the_chunk_and_catches_up_at_the_budget():
    X, y = blobs(60_000, gap=1)
    model = AgnosticSelectiveSampler(oracle=Expert(y), max_queries=1_300, random_state=0)
    n_lagging, start = 0, 0
    while getattr(model, "n_queries_", 0) < 1_300:
        before, rows = getattr(model, "estimator_", None), np.arange(start, start := start + 200)
        model.partial_fit(X[rows], sample_id=rows)
        n_lagging += model.estimator_ is before and len(model.queried_indices_) > 0
        unasked = model.label_source_ != "queried"
        assert_array_equal(model.transduction_, np.where(unasked, model.predict(X[rows]), y[rows]))
    assert n_lagging > 3
    assert len(model._stream.memory.fit.examples.y) == 1_300


def test_a_new_class_is_fitted_at_once():
    X, y = blobs(3_000, 3, gap=6)
    model = AgnosticSelectiveSampler(oracle=never).partial_fit(X[y < 2], y[y < 2])
    assert model.partial_fit(X[y == 2][:9], [2] * 9).estimator_.classes_.tolist() == [0, 1, 2]


def by_dtype(encoder):
    return make_column_transformer((encoder, make_column_selector(dtype_include="category")))


@pytest.mark.parametrize(
    "base",
    [
        make_pipeline(by_dtype(OneHotEncoder()), LogisticRegression()),
        make_pipeline(OrdinalEncoder(), CategoricalNB()),
        LGBMClassifier(
            n_estimators=5, min_child_samples=2, min_data_per_group=1, n_jobs=1, verbose=-1
        ),
        XGBClassifier(n_estimators=5, min_child_weight=0, enable_categorical=True, n_jobs=1),
    ],
    ids=lambda base: type(last_step(base)).__name__,
)
@pytest.mark.filterwarnings("ignore:The estimator cannot work with")
def test_categories_that_differ_by_chunk(base):
    model = AgnosticSelectiveSampler(base, random_state=0)
    for towns in (["Bath", "York"], ["York", "Ayr"], ["Bath", "Ayr", "Wells"], ["York"]):
        chunk = pd.DataFrame({"town": pd.Categorical(towns * 20)})
        y = np.where(chunk["town"].isin(["Bath", "Wells"]), "south", "north")
        known = only_known(y, range(15))
        model.set_params(oracle=Expert(y)).partial_fit(chunk, known, sample_id=np.arange(len(y)))
        assert_array_equal(model.transduction_, y)
    kept = model._stream.memory.parts[0].X["town"]
    assert set(kept.cat.categories) == {"Ayr", "Bath", "Wells", "York"}


def test_categories_that_the_user_fixed_stay_fixed():
    base = make_pipeline(OneHotEncoder(categories=[["a", "b"]]), LogisticRegression())
    model = AgnosticSelectiveSampler(base, oracle=never).partial_fit([["a"], ["b"]] * 9, [0, 1] * 9)
    with pytest.raises(ValueError, match="unknown categories"):
        model.partial_fit([["c"]])


@pytest.mark.parametrize("column", [slice(None), "town"], ids=["frame", "series"])
def test_polars_enums_that_differ_are_stacked(column):
    frames = [pl.DataFrame({"town": pl.Series(v, dtype=pl.Enum(v))}) for v in (["b"], ["a", "b"])]
    stacked = pl.DataFrame(concat([frame[column] for frame in frames]))
    assert stacked["town"].dtype == pl.Enum(["b", "a"])
    assert stacked["town"].to_list() == ["b", "a", "b"]
