"""Calibrated probabilities."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from support import blobs

from skactive import AgnosticSelectiveSampler, SplittingIndexLearner
from skactive._learn.calibration import Calibration, fit_calibration


def calibration_error(model, X, y):
    confidence, is_right = model.predict_proba(X).max(axis=1), model.predict(X) == y
    bins = np.minimum(10 * confidence, 9).astype(int)
    return np.abs(np.bincount(bins, confidence - is_right)).sum() / len(y)


def overlapping(n_rows, n_classes):
    return make_classification(
        n_rows, 12, n_informative=8, n_classes=n_classes, n_clusters_per_class=1, random_state=0
    )


@pytest.mark.parametrize("power", [0.3, 1, 4])
def test_the_true_temperature_is_recovered(power):
    rng = np.random.default_rng(0)
    true = softmax(2 * rng.normal(size=(4_000, 5)), axis=1)
    is_right = rng.random(4_000) < true.max(axis=1)
    found = fit_calibration(softmax(np.log(true) / power, axis=1), is_right, np.ones(4_000))
    assert found.power == pytest.approx(power, rel=0.15)
    assert found.even_share <= 0.04


@pytest.mark.parametrize(
    "calibration", [Calibration(12, 0), Calibration(12, 0.3), Calibration(0.1)]
)
def test_rows_and_classes_keep_their_order(calibration):
    second = np.geomspace(1e-9, 0.49, 200)
    before = np.column_stack(
        [np.append(1 - second, second[::-1]), np.append(second, 1 - second[::-1])]
    )
    after = calibration(before)
    assert (np.diff(after[:, 1]) > 0).all()
    assert_array_equal(after.argmax(axis=1), before.argmax(axis=1))
    assert_allclose(after.sum(axis=1), 1)


@pytest.mark.parametrize("max_queries", [200, None])
@pytest.mark.parametrize("use_shape", [True, False])
@pytest.mark.parametrize("base", [LogisticRegression(C=0.003), DecisionTreeClassifier()])
@pytest.mark.slow
def test_an_unsure_and_a_cocksure_base_are_calibrated(base, use_shape, max_queries):
    X, y = overlapping(3_000, 4)
    model = SplittingIndexLearner(
        base, max_queries=max_queries, epsilon=0.1 if max_queries is None else 1e-9
    )
    X_test, y_test, errors = X[1_200:], y[1_200:], []
    for seed in range(3):  # the level rests on a few random rows, so one run says little
        model.set_params(use_shape=use_shape, random_state=seed).fit(X[:1_200], y[:1_200])
        errors.append(calibration_error(model, X_test, y_test))
        assert errors[-1] < calibration_error(model.estimator_, X_test, y_test)
        assert_array_equal(model.predict(X_test), model.estimator_.predict(X_test))
        assert_array_equal(model.predict_proba(X_test).argmax(axis=1), model.predict(X_test))
    assert np.mean(errors) < 0.06


def test_a_stream_is_calibrated_with_few_fits():
    X, y = overlapping(4_000, 3)
    model, powers = AgnosticSelectiveSampler(LogisticRegression(C=0.003), random_state=0), set()
    for chunk in np.split(np.arange(3_000), 20):
        powers.add(model.partial_fit(X[chunk], y[chunk]).calibrated_estimator_.power)
    X, y = X[3_000:], y[3_000:]
    assert calibration_error(model, X, y) < 0.1 < calibration_error(model.estimator_, X, y)
    assert 1 < len(powers) <= 4


def test_with_every_label_known_the_probabilities_are_the_bases(learner):
    X, y = overlapping(200, 3)
    model = learner(LogisticRegression(C=0.003)).start(X, y).finish()
    assert_array_equal(
        model.predict_proba(X), LogisticRegression(C=0.003).fit(X, y).predict_proba(X)
    )


def test_the_calibrated_estimator_predicts_as_the_learner_without_its_rows(learner):
    X, y = blobs(5_000, gap=2)
    model = learner(classes=[-1, 0, 1], max_queries=60, random_state=0).fit(X, y)
    saved = pickle.dumps(model.calibrated_estimator_)
    loaded = clone(pickle.loads(saved)).fit(X[:2], y[:2])
    assert len(saved) < 2_000
    assert_array_equal(loaded.classes_, model.classes_)
    assert_array_equal(loaded.predict(X), model.predict(X))
    assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    assert not model.predict_proba(X)[:, 0].any()


def test_a_base_without_probabilities_gets_none(learner):
    model = learner(SVC(), max_queries=30, random_state=0).fit(*blobs())
    assert not hasattr(model, "predict_proba")
    assert not hasattr(model.calibrated_estimator_, "predict_proba")
