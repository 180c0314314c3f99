import itertools

import numpy as np
import pandas as pd
import pytest
import sklearn
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import check_estimator
from support import blobs

from skactive.hypotheses import (
    BoxClassifier,
    FiniteClassifier,
    IntervalClassifier,
    ThresholdClassifier,
)


def labelings(base, X):
    """Every way in which the class can label X."""
    if isinstance(base, ThresholdClassifier):
        return np.array([X[:, 0] >= w for w in [*np.unique(X), np.inf]])
    inside = np.ones((1, len(X)), dtype=bool)
    for x in X.T:
        ends = itertools.combinations_with_replacement(np.unique(x), 2)
        spans = np.array([(low <= x) & (x <= high) for low, high in ends])
        inside = (inside[:, None] & spans).reshape(-1, len(X))
    return np.vstack([inside, np.zeros(len(X), dtype=bool)])


@pytest.mark.parametrize(
    "base, width",
    [(ThresholdClassifier, 1), (IntervalClassifier, 1), (BoxClassifier, 1), (BoxClassifier, 2)],
)
def test_fit_has_the_least_weighted_error(for_all, base, width):
    @for_all(100, seed=st.integers(0, 2**32), n=st.integers(1, 40), side=st.integers(1, 12))
    def check(seed, n, side):
        rng = np.random.default_rng(seed)
        X, y = rng.integers(side, size=(n, width)), rng.random(n) < rng.random()
        weight = rng.choice([0, 0.3, 1, 1, 7], size=n)
        weight[0] = 1
        model = base(pos_label=True).fit(X, y, sample_weight=weight)
        least = ((labelings(model, X) != y) @ weight).min()
        assert (model.predict(X) != y) @ weight == pytest.approx(least)


@pytest.mark.parametrize(
    "base",
    [ThresholdClassifier(feature=0), IntervalClassifier(feature=0), BoxClassifier(features=[0])],
)
def test_estimator_checks(base):
    excused = {}
    if sklearn.__version__.startswith("1.6"):
        excused["check_sample_weight_equivalence_on_dense_data"] = (
            "For a binary classifier, the check itself gives its two fits different labels."
        )
    check_estimator(base, expected_failed_checks=excused, on_skip=None)


@pytest.mark.parametrize("base", [ThresholdClassifier(), IntervalClassifier()])
def test_shatter_coefficient_and_vc_dimension_on_the_line(base):
    counts = [len(np.unique(labelings(base, np.arange(n)[:, None]), axis=0)) for n in range(1, 8)]
    assert counts == [base.shatter_coefficient(n) for n in range(1, 8)]
    assert base.vc_dim() == max(n for n, count in enumerate(counts, 1) if count == 2**n)


def test_shatter_coefficient_and_vc_dimension_of_boxes():
    box, diamond = BoxClassifier(), np.array([[0, 1], [1, 0], [2, 1], [1, 2]])
    assert len(np.unique(labelings(box, diamond), axis=0)) == box.shatter_coefficient(4) == 16
    X = np.random.default_rng(0).random((14, 2))
    assert len(np.unique(labelings(box, X), axis=0)) < box.shatter_coefficient(14) < 2**14
    assert box.vc_dim() == 4
    assert BoxClassifier(features=[3]).vc_dim() == box.fit([[0]], [1]).vc_dim() == 2


@pytest.mark.parametrize("x", [1.0, 0.0, -1e308, 1e308])
def test_neighbouring_floats_are_told_apart(x):
    X = np.array([[np.nextafter(x, -np.inf)], [x], [np.nextafter(x, np.inf)]])
    assert IntervalClassifier().fit(X, [0, 1, 0]).predict(X).tolist() == [0, 1, 0]


def test_pos_label_and_columns():
    frame = pd.DataFrame({"a": [9, 9, 9], "b": [1, 2, 4], "c": [0, 0, 0]})
    y = ["low", "low", "high"]
    assert ThresholdClassifier(feature=1, pos_label="high").fit(frame, y).threshold_ == 3
    assert ThresholdClassifier(feature=1).fit(frame, y).score(frame, y) < 1
    assert BoxClassifier(features=[2, 1]).fit(frame, y).high_.tolist() == [np.inf, 3]


def test_finite_minimises_weighted_error_over_any_classes():
    rules = [lambda X, label=label: [label] * len(X) for label in ("a", "bb", "c")]
    model = FiniteClassifier(rules).fit(["x", "y", "z"], ["a", "a", "bb"], sample_weight=[1, 1, 6])
    assert model.best_hypothesis_ is rules[1]
    assert model.errors_.tolist() == [0.75, 0.25, 1]
    assert model.classes_.tolist() == ["a", "bb", "c"]
    assert model.predict(["w"]).tolist() == ["bb"]
    assert (model.vc_dim(), model.shatter_coefficient(5)) == (1, 3)


def test_finite_keeps_its_models_fitted_through_clone():
    X, y = blobs()
    models = [LogisticRegression().fit(X, 1 - y), LogisticRegression().fit(X, y)]
    twin = clone(FiniteClassifier(models).fit(X, 1 - y))
    assert not hasattr(twin, "best_index_")
    assert_array_equal(twin.fit(X, y).predict(X), models[1].predict(X))
    assert cross_val_score(twin, X, y).mean() > 0.9


@pytest.mark.parametrize(
    "base, weight, message",
    [
        (BoxClassifier(), None, "at most 2 features"),
        (BoxClassifier(features=[0, 1, 2]), None, "at most 2 features"),
        (BoxClassifier(features=0), None, "features must list"),
        (IntervalClassifier(), None, "feature="),
        (IntervalClassifier(feature=3), None, "has 3 feature"),
        (ThresholdClassifier(feature=0), [1, -1, 1], "not negative"),
        (FiniteClassifier([]), None, "empty"),
        (FiniteClassifier([3]), None, r"hypotheses\[0\] must be"),
        (FiniteClassifier(LogisticRegression()), None, "must be a list"),
        (FiniteClassifier([LogisticRegression()]), None, "not fitted"),
        (FiniteClassifier([lambda X: X[:, 0] / 2]), None, "continuous"),
    ],
)
def test_bad_input(base, weight, message):
    with pytest.raises((TypeError, ValueError), match=message):
        base.fit(np.eye(3), [0, 1, 1], sample_weight=weight)
