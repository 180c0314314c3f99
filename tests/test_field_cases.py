"""Inputs that users of other active-learning packages have reported as breaking them."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier
from support import (
    assert_coherent,
    assert_same_run,
    blobs,
    label_with_expert,
    never,
    only_known,
    sentences,
)

FOREST = RandomForestClassifier(n_estimators=6)


def first_of(y, counts):
    """Positions of the first `counts[k]` rows of each class k."""
    return np.concatenate([np.flatnonzero(y == k)[:count] for k, count in enumerate(counts)])


@pytest.mark.parametrize("base", [SVC(), LogisticRegression(), GaussianNB(), FOREST], ids=repr)
@pytest.mark.parametrize("counts", [(9, 1), (1, 29), (20, 1, 1)], ids=str)
def test_a_class_with_one_known_row(learner, base, counts):
    X, y = blobs(80, len(counts), gap=5)
    model, _ = label_with_expert(
        learner, X, y, base, only_known(y, first_of(y, counts)), max_queries=30
    )
    assert model.score(X, y) > 0.9
    assert_coherent(model, X)


@pytest.mark.parametrize(
    ("base", "n_known"),
    [(GaussianNB(), 1), (LogisticRegression(), 5), (LogisticRegression(), 25), (FOREST, 5)],
    ids=repr,
)
def test_known_labels_of_one_class(learner, base, n_known):
    X, y = blobs(50, gap=5)
    model, _ = label_with_expert(learner, X, y, base, only_known(y, first_of(y, [n_known])))
    assert_array_equal(model.classes_, [0, 1])
    assert np.isfinite(model.predict_proba(X)).all()
    assert model.score(X, y) > 0.9


@pytest.mark.parametrize("base", [LogisticRegression(), GaussianNB(), FOREST], ids=repr)
@pytest.mark.parametrize("counts", [(5, 5, 0), (0, 5, 5), (30, 0, 30)], ids=str)
def test_the_oracle_names_a_new_class(learner, base, counts):
    X, y = blobs(240, n_classes=3, gap=7)
    names = np.array(["ant", "bee", "caterpillar"])[y]
    model, _ = label_with_expert(learner, X, names, base, only_known(names, first_of(y, counts)))
    assert model.classes_.tolist() == ["ant", "bee", "caterpillar"]
    assert np.mean(model.predict_proba(X).argmax(axis=1) == y) > 0.95
    assert np.mean(model.transduction_ == names) > 0.95


@pytest.mark.filterwarnings("ignore:The run ended without an example")
@pytest.mark.parametrize("seen", [[1], [0, 2], [0, 1, 3]], ids=str)
def test_a_declared_class_that_never_turns_up_has_a_column(learner, seen):
    X, y = blobs(90, n_classes=3, gap=6)
    model, _ = label_with_expert(learner, X, np.resize(seen, 3)[y], classes=[3, 2, 1, 0])
    probabilities = model.predict_proba(X)
    assert_array_equal(model.classes_, range(4))
    assert_array_equal(np.flatnonzero(probabilities.any(axis=0)), seen)
    assert_allclose(probabilities.sum(axis=1), 1)
    assert_array_equal(probabilities.argmax(axis=1), model.predict(X))
    assert_array_equal(model.decision_function(X).argmax(axis=1), model.predict(X))


@pytest.mark.parametrize("label", [0, 1])
def test_one_of_two_declared_classes_gives_a_signed_decision(learner, label):
    X, _ = blobs(20)
    model, _ = label_with_expert(learner, X, [label] * 20, classes=[0, 1])
    assert_array_equal(model.decision_function(X) > 0, np.full(20, bool(label)))


@pytest.mark.parametrize(
    "index",
    [
        np.random.default_rng(0).integers(15, size=40),
        np.arange(40)[::-1],
        [f"row {i % 7}" for i in range(40)],
        pd.MultiIndex.from_product([range(4), range(10)]),
    ],
    ids=["repeats", "reversed", "text", "two levels"],
)
def test_a_frames_index_is_kept_and_never_used(learner, index):
    X, y = blobs(40)
    frame = pd.DataFrame(X, index=index, columns=["a", "b"])
    known = only_known(y, range(4))
    model, expert = label_with_expert(learner, frame, y, known=pd.Series(known, index=index))
    assert_same_run(model, label_with_expert(learner, X, y, known=known)[0])
    pd.testing.assert_frame_equal(pd.concat(expert.rows), frame.iloc[model.queried_indices_])


# On so few sparse rows, six trees miss a whole class for one seed in fifty, whichever the rows are.
@pytest.mark.parametrize(
    "base", [LogisticRegression(tol=0.05), MultinomialNB(), RandomForestClassifier(15)], ids=repr
)
def test_a_wide_sparse_matrix_is_never_made_dense(learner, base):
    rng = np.random.default_rng(0)
    y = np.arange(200) % 3
    columns = np.column_stack([y, y + 3, rng.integers(6, 20_000, size=(200, 3))])
    entries = np.repeat(np.arange(200), 5).astype(np.int32), columns.ravel().astype(np.int32)
    X = sparse.csr_matrix((np.ones(1000), entries), shape=(200, 20_000))
    tracemalloc.start()
    try:
        accuracy = learner(base, max_queries=21, random_state=0).fit(X, y).score(X, y)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert accuracy > 0.8
    assert peak < 200 * 20_000 * 8


def test_a_frame_of_text_and_numbers(learner):
    texts, y = sentences()
    frame = pd.DataFrame({"sentence": texts, "price": np.arange(len(y)) % 17})
    columns = make_column_transformer(
        (TfidfVectorizer(), "sentence"), (StandardScaler(), ["price"])
    )
    model, expert = label_with_expert(
        learner, frame, y, make_pipeline(columns, LogisticRegression())
    )
    pd.testing.assert_frame_equal(pd.concat(expert.rows), frame.iloc[model.queried_indices_])
    assert model.score(frame, y) > 0.95
    assert_array_equal(model.predict(frame[["price", "sentence"]]), model.predict(frame))


def test_a_list_of_strings(learner):
    texts, y = sentences()
    base = make_pipeline(TfidfVectorizer(), LogisticRegression())
    model, expert = label_with_expert(learner, texts, y, base)
    assert expert.rows == [[texts[i] for i in batch] for batch in expert.batches]
    assert model.predict(["win a cash prize", "lunch meeting"]).tolist() == ["spam", "ham"]


@pytest.mark.parametrize(
    "base",
    [
        FOREST,
        DecisionTreeClassifier(),
        BaggingClassifier(n_estimators=5),
        make_pipeline(SimpleImputer(), LogisticRegression()),
    ],
    ids=["forest", "tree", "bagging", "imputer"],
)
def test_missing_values_with_a_base_that_accepts_them(learner, base):
    X, y = blobs(200, gap=5)
    X[::10, 1] = np.nan
    assert label_with_expert(learner, X, y, base)[0].score(X, y) > 0.9


@pytest.mark.parametrize("rows", [slice(None, None, 10), 1, -2], ids=str)
@pytest.mark.parametrize(("value", "message"), [(np.nan, "NaN"), (np.inf, "infinity")])
def test_values_that_the_base_refuses_cost_no_label(learner, rows, value, message):
    X, _ = blobs(3000)
    X[rows, 1] = value
    with pytest.raises(ValueError, match=f"Input X contains {message}"):
        learner(oracle=never).fit(X)


@pytest.mark.filterwarnings("ignore:overflow encountered")
@pytest.mark.parametrize("value", [np.inf, -1e39])
def test_a_number_too_large_for_a_forest_costs_no_label(learner, value):
    X, _ = blobs(3000)
    X[1, 1] = value
    with pytest.raises(ValueError, match="too large"):
        learner(RandomForestClassifier(5), oracle=never).fit(X)


def test_one_negative_count_costs_no_label(learner):
    X = np.abs(blobs(3000)[0])
    X[1, 1] = -1
    with pytest.raises(ValueError, match="Negative values"):
        learner(MultinomialNB(), oracle=never).fit(X)


@pytest.mark.parametrize(
    "base", [LinearSVC(), SVC(), RidgeClassifier(), KNeighborsClassifier()], ids=repr
)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_methods_exist_only_where_the_base_has_them(learner, base, n_classes):
    X, y = blobs(150, n_classes, gap=5)
    unfitted, model = (
        learner(base),
        learner(base, max_queries=22, use_shape=False, random_state=0).fit(X, y),
    )
    for method in ("predict_proba", "decision_function"):
        assert hasattr(unfitted, method) == hasattr(model, method) == hasattr(base, method)
    assert model.score(X, y) > 0.9


@pytest.mark.parametrize(
    "base",
    [FOREST, make_pipeline(StandardScaler(), FOREST), RandomForestClassifier(6, random_state=3)],
    ids=["unseeded", "unseeded in a pipeline", "seeded"],
)
def test_a_forest_repeats_under_the_outer_seed(learner, base):
    X, y = blobs(200)
    state = np.random.get_state()  # noqa: NPY002
    first, second = (learner(base, max_queries=45, random_state=7).fit(X, y) for _ in range(2))
    np.testing.assert_equal(np.random.get_state(), state)  # noqa: NPY002
    assert_same_run(first, second)


@pytest.mark.parametrize("space", ["ensemble", "bootstrap"])
def test_plausible_models_of_a_seeded_forest_still_differ(learner, space):
    X, _ = blobs(100)
    noise = np.random.default_rng(0).integers(2, size=100)
    base = RandomForestClassifier(n_estimators=5, random_state=3)
    model = learner(base, version_space=space, max_queries=60, random_state=7, use_shape=False).fit(
        X, noise
    )
    # Identical models would agree everywhere, and stop as soon as they were first consulted.
    assert model.termination_condition_ == "max_queries"
    assert model.estimator_.random_state == 3


@pytest.mark.parametrize("n_unknown", [0, 1, 5])
def test_few_rows_left_to_ask_for(learner, n_unknown):
    X, y = blobs(30)
    known = only_known(y, range(n_unknown, 30))
    model, expert = label_with_expert(learner, X, y, known=known, max_queries=20)
    assert set(expert.asked) <= set(range(n_unknown))
    assert model.termination_condition_ in {"converged", "exhausted"}
    assert_coherent(model, X)


@pytest.mark.parametrize(
    "classes",
    [["ham", "spam"], [2, 4, 9], [-1, 1], [False, True], [1.0, 3.0], ["", "nan", "None"]],
    ids=str,
)
def test_predictions_come_in_the_users_values(learner, classes):
    X, codes = blobs(120, len(classes), gap=6)
    y = np.array(classes)[codes]
    model, _ = label_with_expert(learner, X, y, known=only_known(y, range(6)))
    assert model.classes_.tolist() == sorted(classes)
    for labels in (model.predict(X), model.transduction_):
        assert labels.dtype.kind == y.dtype.kind
        assert np.mean(labels == y) > 0.95


@pytest.mark.parametrize(
    ("base", "message"),
    [
        (LogisticRegression(C=-1), "'C' parameter"),
        (SVC(kernel="round"), "'kernel' parameter"),
        (LinearSVC(penalty="l1", loss="hinge"), "Unsupported set of arguments"),
        (make_pipeline(StandardScaler(with_mean="yes"), SVC()), "'with_mean' parameter"),
        (make_pipeline(make_column_transformer(("passthrough", [7])), SVC()), "features must be"),
    ],
    ids=["C", "kernel", "combination", "transformer", "column"],
)
@pytest.mark.parametrize("n_known", [0, 1, 250])
def test_an_invalid_base_costs_no_label(learner, base, message, n_known):
    X, y = blobs()
    with pytest.raises(ValueError, match=message):
        learner(base, oracle=never).fit(X, only_known(y, range(n_known)))
