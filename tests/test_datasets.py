import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx

from skactive import datasets
from skactive.hypotheses import ThresholdClassifier

N = 200_000


@pytest.mark.parametrize("name", datasets.__all__)
def test_a_seed_decides_the_data(name):
    first, again, other = (getattr(datasets, name)(50, random_state=s) for s in (0, 0, 1))
    assert_array_equal(first[0], again[0])
    assert_array_equal(first[1], again[1])
    assert len(first[0]) == len(first[1]) == 50
    assert not np.array_equal(first[0], other[0])


@pytest.mark.parametrize(
    "make, positive",
    [
        (datasets.make_threshold, 0.5),
        (datasets.make_interval, 0.2),
        (datasets.make_box, 0.49),
        (datasets.make_halfspace, 0.5),
    ],
)
def test_random_noise_flips_its_share(make, positive):
    (X, clean), (same_X, noisy) = (make(N, noise=noise, random_state=0) for noise in (0, 0.1))
    assert_array_equal(X, same_X)
    assert clean.mean() == approx(positive, abs=0.005)
    assert (clean != noisy).mean() == approx(0.1, abs=0.003)


@pytest.mark.parametrize("threshold", [0.5, 0.1, 0])
@pytest.mark.parametrize("noise", [0.01, 0.2, 0.45])
def test_boundary_noise_has_the_stated_best_error(threshold, noise):
    X, y = datasets.make_threshold(
        N, threshold=threshold, noise=noise, noise_model="boundary", random_state=0
    )
    assert (y != (X[:, 0] >= threshold)).mean() == approx(noise, abs=0.004)


def test_boundary_noise_is_linear_around_the_threshold():
    X, y = datasets.make_threshold(N, noise=0.1, noise_model="boundary", random_state=0)
    for x in (0.2, 0.4, 0.5, 0.65):
        chance = np.clip(0.5 + (x - 0.5) / 0.4, 0, 1)
        assert y[np.abs(X[:, 0] - x) < 0.02].mean() == approx(chance, abs=0.02)


def test_arcs_are_disjoint_and_fill_the_circle():
    X, y, arcs = pickle.loads(pickle.dumps(datasets.make_arcs(n_arcs=8, target=3, random_state=0)))
    negative = np.array([arc(X) == 0 for arc in arcs])
    assert_allclose(np.linalg.norm(X, axis=1), 1)
    assert_array_equal(negative.sum(axis=0), 1)
    assert_allclose(negative.mean(axis=1), [0] + [1 / 8] * 8, atol=0.015)
    assert_array_equal(y == 0, negative[3])


def test_the_margin_trap():
    X, y = datasets.make_margin_trap(random_state=0)
    best = ThresholdClassifier().fit(X, y)
    assert best.threshold_ == approx(0.15, abs=0.001)
    assert 1 - best.score(X, y) == approx(0.025, abs=0.002)
    assert (y != (X[:, 0] >= 0.5)).mean() == approx(0.05, abs=0.002)


@pytest.mark.parametrize(
    "make, options, message",
    [
        (datasets.make_threshold, {"noise": 0.5}, "noise must"),
        (datasets.make_threshold, {"noise_model": "other"}, "noise_model"),
        (datasets.make_threshold, {"threshold": np.nan}, "threshold"),
        (datasets.make_interval, {"low": 0.7}, "low and high"),
        (datasets.make_box, {"n_samples": 0}, "n_samples"),
        (datasets.make_arcs, {"target": 51}, "target"),
        (datasets.make_halfspace, {"n_features": 1}, "n_features"),
    ],
)
def test_bad_input(make, options, message):
    with pytest.raises(ValueError, match=message):
        make(**options)
