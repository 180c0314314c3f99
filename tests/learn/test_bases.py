"""Any classifier as the base."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from lightgbm import LGBMClassifier
from numpy.testing import assert_array_equal
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectFpr
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import CategoricalNB, GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from support import (
    assert_coherent,
    assert_same_run,
    blobs,
    label_with_expert,
    never,
    notes,
    only_known,
    only_sampler,
    only_splitting,
    sentences,
)

may_need_more_labels = pytest.mark.filterwarnings("ignore:The estimator cannot work with")


@pytest.mark.parametrize("n_classes", [2, 3])
def test_lightgbm(learner, n_classes):
    X, y = blobs(150, n_classes, gap=5)
    frame, names = pd.DataFrame(X, columns=["a", "b"]), np.array(["x", "y", "z"])[y]
    base = LGBMClassifier(n_estimators=5, n_jobs=1, verbose=-1)
    model, _ = label_with_expert(learner, frame, names, base)
    assert model.score(frame, names) > 0.9
    with pytest.raises(ValueError, match="feature names should match"):
        model.predict(frame[["b", "a"]])


@only_splitting
def test_lightgbm_set_up_for_several_classes(learner):
    X, y = blobs(150, n_classes=3, gap=6)
    base = LGBMClassifier(objective="multiclass", n_estimators=15, n_jobs=1, verbose=-1)
    frame = pd.DataFrame(X, columns=["a", "b"])
    assert label_with_expert(learner, frame, y, base)[0].score(frame, y) > 0.9


class NearestMean(ClassifierMixin, BaseEstimator):
    """The least that a classifier can be: no weights, no scores and no checks."""

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        self.means_ = np.array([X[y == label].mean(axis=0) for label in self.classes_])
        return self

    def predict(self, X):
        return self.classes_[np.linalg.norm(X[:, None] - self.means_, axis=2).argmin(axis=1)]


@pytest.mark.parametrize(
    "base",
    [
        NearestMean(),
        SVC(decision_function_shape="ovo"),
        make_pipeline(StandardScaler(), SVC()),
        make_pipeline(StandardScaler(), KNeighborsClassifier()),
        Pipeline([("skip", "passthrough"), ("inner", make_pipeline(StandardScaler(), SVC()))]),
        GridSearchCV(GaussianNB(), {"var_smoothing": [1e-9]}, cv=2),
    ],
    ids=["minimal", "pairwise scores", "pipeline", "without weights", "nested", "search"],
)
@pytest.mark.filterwarnings("ignore:The least populated class")
def test_composite_bases_whether_or_not_metadata_is_routed(learner, base):
    X, y = blobs(100, n_classes=4, gap=6)
    model = learner(base, max_queries=25, random_state=0).fit(X, y)
    assert model.score(X, y) > 0.9
    with sklearn.config_context(enable_metadata_routing=True):
        assert_same_run(model, clone(model).fit(X, y))


def test_a_method_that_the_base_gains_by_fitting(learner):
    X, y = blobs(40)
    base = StackingClassifier([("bayes", GaussianNB())], cv=2)
    model, _ = label_with_expert(learner, X, y, base, known=y)
    assert_array_equal(model.decision_function(X), clone(base).fit(X, y).decision_function(X))


def test_a_scaler_that_works_in_place_does_not_alter_the_pool(learner):
    X, y = blobs()
    X = 100 + 10 * X
    before = X.copy()

    def fit(copy):
        base = make_pipeline(StandardScaler(copy=copy), LogisticRegression())
        return learner(base, random_state=0).fit(X, y)

    assert_same_run(fit(copy=True), fit(copy=False))
    assert_array_equal(X, before)


@pytest.mark.parametrize(
    "encoder",
    [
        OneHotEncoder(),
        OneHotEncoder(drop="first"),
        OrdinalEncoder(),
        make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder()),
        make_union(OrdinalEncoder(), OneHotEncoder()),
    ],
    ids=["one-hot", "drop", "ordinal", "imputed", "union"],
)
@only_splitting
def test_a_category_that_no_labelled_row_has(learner, encoder):
    X, y = blobs(150, gap=5)
    towns = [f"town {i}" if i % 7 == 0 else "capital" for i in range(len(X))]
    frame = pd.DataFrame({"a": X[:, 0], "town": towns})
    columns = make_column_transformer((encoder, ["town"]), (encoder, []), remainder="passthrough")
    base = make_pipeline(columns, LogisticRegression(max_iter=1000))
    model, _ = label_with_expert(learner, frame, y, base, max_queries=25)
    assert model.score(frame, y) > 0.9
    with pytest.raises(ValueError, match="unknown categor"):
        model.predict(frame.assign(town="nowhere"))


@only_sampler
def test_a_strict_encoder_inside_another_estimator(learner):
    y = np.arange(300) % 2
    X = np.column_stack([y, np.arange(300) // 3])
    base = VotingClassifier([("only", make_pipeline(OneHotEncoder(), LogisticRegression()))])
    assert label_with_expert(learner, X, y, base, max_queries=20)[0].score(X, y) > 0.9


def test_a_category_code_that_no_labelled_row_has(learner):
    y = np.arange(600) % 2
    X = np.column_stack([y, np.zeros_like(y)])
    X[1, 1] = 9
    assert label_with_expert(learner, X, y, CategoricalNB(), max_queries=30)[0].score(X, y) == 1


@may_need_more_labels
@pytest.mark.parametrize(
    ("n", "options"), [(300, {"min_df": 5}), (300, {"min_df": 25}), (12, {"max_df": 4})], ids=str
)
def test_a_vectoriser_that_prunes_by_count(learner, n, options):
    texts, y = sentences(n)
    base = make_pipeline(TfidfVectorizer(**options), LogisticRegression())
    model, _ = label_with_expert(learner, texts, y, base)
    assert model.score(texts, y) > clone(base).fit(texts, y).score(texts, y) - 0.1


@may_need_more_labels
@pytest.mark.filterwarnings("ignore:No features were selected")
@pytest.mark.parametrize(
    "base",
    [
        make_pipeline(SelectFpr(alpha=1e-4), LogisticRegression()),
        make_pipeline(LinearDiscriminantAnalysis(n_components=2), LogisticRegression()),
        LogisticRegression(class_weight={2: 1, 4: 2, 9: 1}),
        GaussianNB(priors=[0.3, 0.3, 0.4]),
    ],
    ids=["selector", "projection", "class_weight", "priors"],
)
def test_bases_that_depend_on_the_labels_work_from_a_cold_start(learner, base):
    X, codes = blobs(200, n_classes=3, gap=6)
    y = np.array([2, 4, 9])[codes]
    assert label_with_expert(learner, X, y, base, max_queries=50)[0].score(X, y) > 0.9


def test_a_base_that_needs_many_rows_works_once_they_are_known(learner):
    X, y = blobs(600, gap=5)
    base = KNeighborsClassifier(250)
    with pytest.raises(ValueError, match="n_neighbors") as caught:
        learner(base, oracle=never).fit(X)
    assert "No label was asked for" in notes(caught)
    model, _ = label_with_expert(learner, X, y, base, known=only_known(y, range(500)))
    assert model.score(X, y) > 0.9


def test_a_base_that_needs_more_rows_than_the_pool_has_costs_no_label(learner):
    with pytest.raises(ValueError, match="n_neighbors"):
        learner(KNeighborsClassifier(50), oracle=never).fit(blobs(30)[0])


@pytest.mark.parametrize(
    "base", [KNeighborsClassifier(30), make_pipeline(PCA(35), SVC())], ids=["neighbours", "PCA"]
)
def test_a_budget_too_small_for_the_base_costs_no_label(learner, base):
    X = np.random.default_rng(0).normal(size=(100, 40))
    with pytest.raises(ValueError, match=r"n_neighbors|n_components") as caught:
        learner(base, oracle=never, max_queries=12).fit(X)
    assert "max_queries allows 12 labels" in notes(caught)


@pytest.mark.parametrize("n", [1, 2, 3, 6])
@pytest.mark.parametrize(
    "base", [None, SVC(), KNeighborsClassifier(), DecisionTreeClassifier()], ids=repr
)
def test_tiny_pools(learner, base, n):
    X, y = blobs(6)
    model, _ = label_with_expert(learner, X[:n], y[:n], base)
    assert_array_equal(model.transduction_, y[:n])
    assert_coherent(model, X[:n])


def test_fewer_labels_than_neighbours(learner):
    X, y = blobs(gap=8)
    known = only_known(y, [np.argmin(y), np.argmax(y)])
    model, _ = label_with_expert(learner, X, y, KNeighborsClassifier(), known, max_queries=1)
    assert model.score(X, y) > 0.9
