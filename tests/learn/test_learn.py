"""LEARN(S, T) over ordinary classifiers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from support import blobs, sentences

from skactive._learn.fit import learn, learn_consistent, predict
from skactive._utils.pool import Examples
from skactive.hypotheses import FiniteClassifier, ThresholdClassifier

T = Examples(*blobs(100))
NOTHING = Examples(T.X[:0], T.y[:0])
# Well inside class 0, which lies to the right.
CONTRARY = Examples(np.array([[1.0, 0.5]]), np.array([1]))
FLEXIBLE = [KNeighborsClassifier(), RandomForestClassifier(20, random_state=0), SVC()]
BASES = [
    *FLEXIBLE,
    LogisticRegression(),
    LinearDiscriminantAnalysis(),
    make_pipeline(StandardScaler(), LogisticRegression()),
    make_pipeline(StandardScaler(), KNeighborsClassifier()),
]


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("base", BASES)
def test_a_label_is_forced_against_the_data(base, routing):
    assert learn_consistent(base, NOTHING, T).predict(CONTRARY.X) == 0
    with config_context(enable_metadata_routing=routing):
        assert learn_consistent(base, CONTRARY, T).predict(CONTRARY.X) == 1


@pytest.mark.parametrize("base", FLEXIBLE)
def test_forcing_does_not_wreck_the_other_rows(base):
    assert learn_consistent(base, CONTRARY, T).score(*blobs(1000, seed=1)) > 0.8


def test_rows_that_the_fit_gets_right_do_not_move_it():
    easy = Examples(np.array([[3.0, 0], [-3, 0]]), np.array([0, 1]))
    forced = learn_consistent(LogisticRegression(), easy, T)
    assert_array_equal(forced.coef_, LogisticRegression().fit(*T).coef_)


def test_weights_reach_the_last_step_alone():
    model = learn_consistent(make_pipeline(StandardScaler(), LogisticRegression()), CONTRARY, T)
    assert len(T.y) < model[0].n_samples_seen_ <= len(T.y) + 4


def test_text_and_a_class_that_only_s_has():
    forced = Examples(["lunch meeting today"], np.array(["urgent"]))
    base = make_pipeline(TfidfVectorizer(), LogisticRegression())
    assert learn_consistent(base, forced, Examples(*sentences())).predict(forced.X) == "urgent"


def test_without_t_it_fits_s():
    assert learn_consistent(LogisticRegression(), CONTRARY, NOTHING).predict(T.X).all()


@pytest.mark.parametrize("base", [LogisticRegression(), ThresholdClassifier(feature=0)])
def test_what_the_class_cannot_do_gives_none(base):
    zigzag = Examples(np.array([[-1.0, 0], [0, 0], [1, 0]]), np.array([0, 1, 0]))
    assert learn_consistent(base, zigzag, T) is None


def test_an_exact_class_keeps_to_s_against_any_number_of_rows():
    many = Examples(np.ones((5000, 1)), np.zeros(5000, dtype=int))
    one = Examples(np.ones((1, 1)), np.array([1]))
    assert learn_consistent(ThresholdClassifier(), one, many).predict(one.X) == 1


def test_one_class_does_not_take_a_finite_class_outside_itself():
    zeros = FiniteClassifier([lambda X: np.zeros(len(X), dtype=int)])
    assert learn_consistent(zeros, CONTRARY, NOTHING) is None


def test_few_labels_of_many_classes_are_not_taken_for_a_regression():
    X, y = blobs(40, n_classes=30)
    assert (
        len(learn_consistent(LogisticRegression(max_iter=1000), NOTHING, Examples(X, y)).classes_)
        == 30
    )


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_shortcut_for_logistic_regression_predicts_and_refuses_as_it_does(dtype, n_classes):
    X, y = blobs(500, n_classes)
    X = np.column_stack([X, np.zeros(500)]).astype(dtype)
    model = LogisticRegression().fit(X, y.astype(str))
    assert_array_equal(predict(model, X), model.predict(X), strict=True)
    with pytest.raises(ValueError, match="2 features"):
        predict(model, X[:, :2].copy())
    for value in (np.nan, np.inf):
        X[7, 2] = value  # where the coefficient is zero
        with pytest.raises(ValueError, match=r"NaN|infinity"):
            predict(model, X)


@pytest.mark.parametrize("is_warm", [False, True])
def test_a_fit_to_the_sparse_columns_in_use_is_the_fit_to_all(is_warm):
    X = sparse.random(60, 2_000, density=0.005, format="csr", random_state=0)
    y, base = np.arange(60) % 3, LogisticRegression(tol=1e-8)
    start = learn(base, Examples(X[:30], y[:30])) if is_warm else None
    model = learn(base, Examples(X, y), start=start)
    assert_allclose(model.predict_proba(X), clone(base).fit(X, y).predict_proba(X), atol=1e-5)
    assert model.n_features_in_ == 2_000
    assert not is_warm or start.coef_.shape == (3, 2_000)
