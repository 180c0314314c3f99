"""Kinds of base that need more than being fitted to the labels as they come."""

import pickle

import numpy as np
import pandas as pd
import pytest
from imblearn import pipeline as imbalanced
from imblearn.over_sampling import RandomOverSampler
from imblearn.under_sampling import RandomUnderSampler
from lightgbm import LGBMClassifier
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier, VotingClassifier
from sklearn.feature_selection import RFE, SelectKBest, chi2
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    KFold,
    ShuffleSplit,
    TunedThresholdClassifierCV,
)
from sklearn.naive_bayes import CategoricalNB, GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler, TargetEncoder
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from support import (
    Expert,
    assert_coherent,
    assert_same_run,
    blobs,
    label_with_expert,
    never,
    only_sampler,
    only_splitting,
)
from xgboost import XGBClassifier

from skactive._learn.fit import learn, learn_consistent
from skactive._learn.scores import class_scores
from skactive._stages.plausible import Plausible
from skactive._stages.settings import Settings
from skactive._utils.pool import Examples

TREES = np.array(["ash", "elm", "oak", "yew"])
XGB = XGBClassifier(n_estimators=3, n_jobs=1)
LGBM = LGBMClassifier(n_estimators=10, n_jobs=1, verbose=-1)

pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")


def with_params(base, **parameters):
    return clone(base).set_params(**parameters)


@pytest.mark.parametrize(
    ("base", "classes"),
    [
        (XGB, [1, 2, 6]),
        (make_pipeline(StandardScaler(), XGB), TREES[:2]),
        (GridSearchCV(XGB, {"max_depth": [2]}, cv=2), TREES[:2]),
        (FixedThresholdClassifier(XGB, threshold=0.4, pos_label="ash"), TREES[:2]),
    ],
    ids=["numbers", "pipeline", "search", "threshold"],
)
@pytest.mark.filterwarnings("ignore:The least populated class")
@only_sampler
def test_a_base_that_takes_only_codes(learner, base, classes):
    X, codes = blobs(150, len(classes), gap=6)
    y = np.asarray(classes)[codes]
    model, _ = label_with_expert(learner, X, y, base, max_queries=25)
    fitted = pickle.loads(pickle.dumps(model.estimator_))
    assert fitted.score(X, y) > 0.9
    assert fitted.n_features_in_ == 2
    assert_array_equal(fitted.classes_, classes)
    assert np.mean(model.classes_[model.predict_proba(X).argmax(axis=1)] == y) > 0.9
    assert_coherent(model, X)


def test_labels_that_are_codes_leave_the_base_as_it_is():
    assert type(learn(XGB, Examples(*blobs(60, 3)))) is XGBClassifier


@pytest.mark.parametrize("met", [[0, 2], [1, 2, 3]], ids=str)
@pytest.mark.parametrize(
    "base",
    [
        XGB,
        with_params(XGB, objective="multi:softprob", num_class=4),
        with_params(LGBM, objective="multiclass", num_class=4),
        with_params(LGBM, class_weight={0: 2, 1: 10, 3: 1}),
        LogisticRegression(class_weight={0: 2, 1: 10}),
        make_pipeline(StandardScaler(), SVC(class_weight={0: 2, 1: 10})),
        RandomForestClassifier(5, class_weight={0: 2, 1: 10}),
        GaussianNB(priors=[0.1, 0.2, 0.3, 0.4]),
        LinearDiscriminantAnalysis(priors=[0.1, 0.2, 0.3, 0.4]),
        imbalanced.make_pipeline(RandomUnderSampler(sampling_strategy={0: 20, 1: 20}), SVC()),
    ],
    ids=lambda base: type(base).__name__,
)
def test_a_base_set_up_for_classes_that_are_not_met_yet(base, met):
    X, y = blobs(400, 4, gap=6)
    X, y = X[np.isin(y, met)], y[np.isin(y, met)]
    model = learn(base, Examples(X, y))
    assert np.mean(model.predict(X) == y) > 0.9
    assert class_scores(model, X, np.array(met)).shape == (len(y), len(met))


def test_the_weights_of_the_classes_that_are_met_still_count():
    X, y = blobs(gap=1)
    model = learn(LogisticRegression(class_weight={1: 9, 5: 2}), Examples(X, y))
    assert_array_equal(model.coef_, LogisticRegression(class_weight={1: 9}).fit(X, y).coef_)


@pytest.mark.parametrize(
    "base",
    [LogisticRegression(class_weight={"oak": 10}), MultinomialNB(class_prior=[0.3, 0.3, 0.4])],
    ids=["class_weight", "priors"],
)
def test_a_class_that_the_base_expects_and_that_never_comes(learner, base):
    X, codes = blobs(gap=6)
    X, y = X - X.min(), TREES[codes]
    with pytest.raises(ValueError, match=r"other classes than \['ash', 'elm'\]"):
        learner(base, oracle=never, classes=TREES[:2]).fit(X)
    with pytest.warns(UserWarning, match="fitted without that setting"):
        assert label_with_expert(learner, X, y, base, max_queries=40)[0].score(X, y) > 0.9


def test_weights_by_number_for_classes_that_are_words_are_not_dropped():
    X, codes = blobs()
    for base in (LogisticRegression(), LGBM):
        with pytest.raises((ValueError, KeyError)):
            learn(with_params(base, class_weight={0: 1, 1: 9}), Examples(X, TREES[codes]))


class Wary(LogisticRegression):
    """A threshold that no parameter or attribute gives away."""

    def predict(self, X):
        return self.classes_[(self.predict_proba(X)[:, 1] > 0.15).astype(int)]


THRESHOLDED = {
    "fixed": FixedThresholdClassifier(LogisticRegression(), threshold=0.15),
    "first class": FixedThresholdClassifier(LogisticRegression(), threshold=0.15, pos_label="ash"),
    "decision": FixedThresholdClassifier(
        LogisticRegression(), threshold=-1.5, response_method="decision_function"
    ),
    "pipeline": make_pipeline(
        StandardScaler(), FixedThresholdClassifier(GaussianNB(), threshold=0.15)
    ),
    "subclass": Wary(),
}
TUNED = TunedThresholdClassifierCV(
    LogisticRegression(class_weight={"elm": 8}), scoring=make_scorer(f1_score, pos_label="ash")
)


@pytest.mark.parametrize("base", [*THRESHOLDED.values(), TUNED], ids=[*THRESHOLDED, "tuned"])
def test_scores_tie_at_the_boundary_that_predict_uses(base):
    X, codes = blobs(2_000, gap=2)
    model = clone(base).fit(X, TREES[codes])
    assert np.mean(model.predict(X) != TREES[model.predict_proba(X).argmax(axis=1)]) > 0.1
    for rows in (X, *X[:20, None]):
        assert_array_equal(
            TREES[class_scores(model, rows, TREES[:2]).argmax(axis=1)], model.predict(rows)
        )


@pytest.mark.parametrize("name", ["fixed", "subclass"])
@pytest.mark.slow
def test_questions_gather_at_a_moved_threshold(learner, name):
    X, codes = blobs(3_000, gap=2)

    def middle(base):
        runs = [learner(base, max_queries=100, random_state=s).fit(X, codes) for s in range(3)]
        return np.median([X[run.queried_indices_[40:], 0] for run in runs])

    # The true log-odds fall by 2 for each unit, so the boundary moves by 0.87.
    assert 0.5 < middle(THRESHOLDED[name]) - middle(LogisticRegression()) < 1.25


def spread_of(base, X, y):
    return Plausible(Settings(base, "auto", 0.05, 0, None, True), Examples(X, y))


@pytest.mark.parametrize("classifier", [LogisticRegression(), KNeighborsClassifier()], ids=repr)
def test_plausible_models_do_not_see_labels_leak_through_an_encoder(classifier):
    X, y = blobs(300, gap=4)
    frame = pd.DataFrame({"size": X[:, 0], "customer": np.arange(300).astype(str)})
    encoding = make_column_transformer((TargetEncoder(), ["customer"]), remainder="passthrough")
    spread = spread_of(make_pipeline(encoding, classifier), frame[:150], y[:150])
    assert all(isinstance(member, Pipeline) for member in spread.space.members_)
    assert min(member.score(frame[150:], y[150:]) for member in spread.space.members_) > 0.9


def test_plausible_models_are_resampled_as_the_base_is():
    rng = np.random.default_rng(0)
    y = (np.arange(400) % 10 == 0).astype(int)
    X = 50 + 10 * (rng.normal(size=(400, 2)) + 0.5 * y[:, None])
    base = imbalanced.make_pipeline(StandardScaler(), RandomOverSampler(), LogisticRegression())
    spread = spread_of(base, X, y)
    scaled = spread.model[0].transform(X)
    assert min(member.predict(scaled).mean() for member in spread.space.members_) > 0.2
    assert_array_equal(spread.margins(X).best, spread.model.predict(X))


@pytest.mark.parametrize(
    "steps",
    [
        [OrdinalEncoder(), CategoricalNB()],
        [OrdinalEncoder(), SelectKBest(chi2, k=2), CategoricalNB()],
        [SelectKBest(k=2), OneHotEncoder(), LogisticRegression()],
        [SelectKBest(k=2), OrdinalEncoder(), DecisionTreeClassifier()],
        [VotingClassifier([("bayes", CategoricalNB())])],
    ],
    ids=lambda steps: ", ".join(type(step).__name__ for step in steps),
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore:Features .* are constant")
@only_splitting
def test_rare_categories_behind_other_steps(learner, steps):
    rng = np.random.default_rng(0)
    y = np.arange(600) % 2
    X = rng.integers(3, size=(600, 4)) + 10 * np.arange(4)
    X[:, 2] = y + 2 * rng.integers(2, size=600)
    X[1:5] += 50 * np.eye(4, dtype=int)
    model, _ = label_with_expert(learner, X, y, make_pipeline(*steps), max_queries=50)
    assert model.score(X, y) > 0.95


QUADRATIC = pytest.param(
    QuadraticDiscriminantAnalysis(),
    marks=pytest.mark.skipif(
        not hasattr(QuadraticDiscriminantAnalysis(), "solver"),
        reason="before scikit-learn 1.8 it warns of a singular covariance, and does not fail",
    ),
)


@pytest.mark.parametrize("counts", [(1, 1), (1, 1, 1), (1, 30)], ids=str)
@pytest.mark.parametrize("base", [LinearDiscriminantAnalysis(), QUADRATIC])
@pytest.mark.parametrize("wrap", [np.asarray, pd.DataFrame])
@pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore:The covariance matrix of class")
def test_a_base_that_needs_a_spread_within_each_class(wrap, base, counts):
    X, y = blobs(90, len(counts), gap=9)
    rows = np.concatenate([np.flatnonzero(y == code)[:n] for code, n in enumerate(counts)])
    labelled = Examples(wrap(X[rows]), y[rows])
    assert_array_equal(learn(base, labelled).predict(labelled.X), labelled.y)


PAIRWISE = SVC(kernel="linear", decision_function_shape="ovo")


@pytest.mark.parametrize("n_classes", [3, 4])
@pytest.mark.parametrize(
    "base",
    [PAIRWISE, GridSearchCV(PAIRWISE, {"C": [1]}, cv=2), RFE(PAIRWISE, n_features_to_select=2)],
    ids=["alone", "search", "other wrapper"],
)
@pytest.mark.filterwarnings("ignore:.*(declared|classes=)")
@only_sampler
def test_scores_of_pairs_are_not_read_as_scores_of_classes(learner, base, n_classes):
    X, y = blobs(80, n_classes, gap=8)
    model, _ = label_with_expert(learner, X, y, base, known=y, classes=range(-1, n_classes))
    assert_array_equal(model.classes_[model.decision_function(X).argmax(axis=1)], y)
    assert_array_equal(class_scores(model.estimator_, X, np.arange(n_classes)).argmax(axis=1), y)


@pytest.mark.parametrize(
    "base",
    [with_params(LGBM, n_estimators=30), DecisionTreeClassifier(min_samples_leaf=20)],
    ids=["LightGBM", "tree"],
)
def test_a_label_is_forced_on_a_base_whose_leaves_count_rows(base):
    contrary = Examples(np.array([[3.0, 0.0]]), np.array([1]))
    forced = learn_consistent(base, contrary, Examples(*blobs(100)))
    assert forced.predict(contrary.X) == 1
    assert forced.score(*blobs(1_000, seed=1)) > 0.8


def test_weights_are_repeated_rows_to_a_base_whose_leaves_count_rows():
    (X, y), weight = blobs(30), np.arange(30) % 5 + 1
    repeated = clone(LGBM).fit(X.repeat(weight, axis=0), y.repeat(weight))
    assert_allclose(learn(LGBM, Examples(X, y), weight).predict_proba(X), repeated.predict_proba(X))


def test_a_frozen_classifier_is_refused_and_a_frozen_encoder_is_not(learner):
    X, y = blobs(gap=5)
    frozen = FrozenEstimator(LogisticRegression().fit(X, y))
    for base in (frozen, make_pipeline(StandardScaler(), frozen), FixedThresholdClassifier(frozen)):
        with pytest.raises(TypeError, match=r"cannot learn.*Freeze only the encoder"):
            learner(base, oracle=never).fit(X)
    scaler = StandardScaler().fit(X[:9])
    base = make_pipeline(FrozenEstimator(scaler), LogisticRegression())
    model, _ = label_with_expert(learner, X, y, base, max_queries=30)
    assert model.estimator_[0].n_samples_seen_ == 9
    assert model.score(X, y) > 0.9


@pytest.mark.parametrize("cv", [KFold(2, shuffle=True), ShuffleSplit(1, test_size=0.5)], ids=repr)
@only_splitting
def test_splitters_and_candidates_repeat_under_the_outer_seed(learner, cv):
    X, y = blobs(100, gap=1)
    grid = {"step": [DecisionTreeClassifier(splitter="random"), GaussianNB()]}
    base = GridSearchCV(Pipeline([("step", GaussianNB())]), grid, cv=cv)
    first, second = (learner(base, max_queries=25, random_state=0).fit(X, y) for _ in range(2))
    assert_same_run(first, second)
    scores = [each.estimator_.cv_results_["mean_test_score"] for each in (first, second)]
    assert_array_equal(*scores)
    assert cv.random_state is grid["step"][0].random_state is None


@pytest.mark.filterwarnings("ignore:The least populated class")
@only_splitting
def test_an_encoder_that_shuffles_repeats_under_the_outer_seed(learner):
    X, y = blobs(200, gap=2)
    base = make_pipeline(TargetEncoder(), LogisticRegression())
    first, second = (
        learner(base, max_queries=30, random_state=0).fit(X.round(), y) for _ in range(2)
    )
    assert_array_equal(first.estimator_[-1].coef_, second.estimator_[-1].coef_)


class Brittle(ClassifierMixin, BaseEstimator):
    """Passes the trial, which has made-up labels, and fails on thirty or more real ones."""

    def fit(self, X, y):
        if y.dtype.kind == "U" and len(y) >= 30:
            raise MemoryError("no room")
        self.model_ = GaussianNB().fit(X, y)
        self.classes_ = self.model_.classes_
        return self

    def predict(self, X):
        return self.model_.predict(X)


def test_the_answers_outlive_a_base_that_fails_midway(learner):
    X, codes = blobs(600, gap=1)
    expert = Expert(TREES[codes])
    model = learner(Brittle(), oracle=expert, random_state=0)
    with pytest.raises(MemoryError, match="no room"):
        model.fit(X, sample_id=expert.ids)
    assert len(expert.asked) >= 20
    assert model.interrupted_run_.labels == {row: expert.y[row] for row in expert.asked}
