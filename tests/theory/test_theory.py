"""Each tool against a case whose answer is known."""

import itertools
import math

import numpy as np
import pytest
from pytest import approx

from skactive import AgnosticSelectiveSampler, SplittingIndexLearner, theory
from skactive._splitting.split import n_candidates
from skactive.datasets import make_arcs, make_halfspace, make_threshold
from skactive.hypotheses import IntervalClassifier, ThresholdClassifier

LINE = np.arange(200)
THRESHOLDS = [lambda x, w=w: x >= w for w in range(201)]


def tables(rows):
    return [lambda X, row=row: row for row in rows]


def test_distance_and_diameter():
    assert theory.disagreement_distance(THRESHOLDS[20], THRESHOLDS[70], LINE) == 0.25
    assert theory.diameter(THRESHOLDS[40:101], LINE) == 0.3
    assert theory.diameter(THRESHOLDS[:1], LINE) == 0
    assert theory.diameter(tables([["a", "b", "c"], ["a", "c", "b"]]), [1, 2, 3]) == approx(2 / 3)


def test_a_fitted_model_is_a_hypothesis():
    model = ThresholdClassifier().fit([[49], [50]], [0, 1])
    assert theory.disagreement_distance(model, lambda X: X[:, 0] >= 0, LINE[:, None]) == 0.25


@pytest.mark.parametrize("reach", [1, 5, 20])
def test_covers_of_thresholds(reach):
    # An open ball of this radius holds 2 * reach - 1 thresholds.
    smallest = math.ceil(201 / (2 * reach - 1))
    assert theory.covering_number(THRESHOLDS, LINE, reach / 200) == smallest
    cover = theory.epsilon_cover(THRESHOLDS, LINE, reach / 200)
    assert np.abs(np.arange(201)[:, None] - cover).min(axis=1).max() < reach
    assert smallest <= len(cover) <= smallest + 1


def test_the_covering_number_is_exact_where_greed_is_not():
    # The Hamming code: 16 words are within one bit of all 128, and no fewer can be.
    words = np.random.default_rng(0).permutation(list(itertools.product([0, 1], repeat=7)))
    assert theory.covering_number(tables(words), np.arange(7), 0.2) == 16
    assert len(theory.epsilon_cover(tables(words), np.arange(7), 0.2)) > 16


def test_disagreement_coefficient_of_thresholds():
    assert theory.disagreement_coefficient(THRESHOLDS, LINE, THRESHOLDS[100], 0.01) == approx(2)
    assert theory.disagreement_coefficient(THRESHOLDS, LINE, THRESHOLDS[0], 0.01) == approx(1)
    noisy = theory.disagreement_coefficient(THRESHOLDS, LINE, THRESHOLDS[100], 0.4, noise=0.4)
    assert noisy == approx(1 / 0.8)


def test_disagreement_coefficient_of_arcs_is_the_most_possible():
    X, _, arcs = make_arcs(n_arcs=20, random_state=0)
    assert theory.disagreement_coefficient(arcs, X, arcs[0], 0.06) == approx(1 / 0.06)


@pytest.mark.parametrize("d", [4, 16, 64])
def test_disagreement_coefficient_of_halfspaces_grows_as_the_root_of_the_dimension(d):
    X, _ = make_halfspace(6000, n_features=d, random_state=0)
    radius = 0.04 / math.sqrt(d) * 2
    # Tilting towards each row near the boundary reaches all that any halfspace so near can.
    near = X[np.abs(X[:, 0]) < math.sin(math.pi * radius)]
    normals = np.sign(-near[:, :1]) * near
    normals[:, 0] = 0
    normals *= math.tan(math.pi * radius) / np.linalg.norm(normals, axis=1, keepdims=True)
    normals[:, 0] = 1
    halfspaces = [lambda X, w=w: X @ w >= 0 for w in normals]
    theta = theory.disagreement_coefficient(halfspaces, X, lambda X: X[:, 0] >= 0, radius)
    assert theta / math.sqrt(d) == approx(math.sqrt(2 * math.pi), rel=0.25)


@pytest.mark.parametrize("epsilon", [0.02, 0.1])
def test_splitting_index_of_thresholds_is_a_half(epsilon):
    assert 0.5 <= theory.splitting_index(THRESHOLDS, LINE, epsilon, tau=epsilon) < 0.51


@pytest.mark.parametrize("n_arcs", [10, 50])
def test_splitting_index_of_arcs_is_about_epsilon(n_arcs):
    X, _, arcs = make_arcs(n_arcs=n_arcs, random_state=0)
    assert theory.splitting_index(arcs, X, 0.7 / n_arcs, tau=0.1) == approx(1 / n_arcs)


@pytest.mark.parametrize("seed", range(5))
def test_the_splitting_index_errs_high(seed):
    rows = np.random.default_rng(seed).integers(2, size=(5, 10))
    pairs = [(a, b) for a, b in itertools.combinations(rows, 2) if (a != b).mean() > 0.2]
    kept = np.array([[(a == label) & (b == label) for label in (0, 1)] for a, b in pairs])
    true = min(
        np.sort(1 - kept[list(subset)].mean(axis=0).max(axis=0))[-3]
        for size in range(1, len(pairs) + 1)
        for subset in itertools.combinations(range(len(pairs)), size)
    )
    estimate = theory.splitting_index(tables(rows), np.arange(10), 0.2, tau=0.3)
    assert true - 1e-9 <= estimate < 1


def test_beta_and_the_gap():
    assert theory.beta(10, ThresholdClassifier()) ** 2 == approx(0.4 * math.log(17600 * 21**2))
    # Intervals meet Sauer's bound.
    assert theory.beta(1000, 2) == approx(theory.beta(1000, IntervalClassifier()))
    assert theory.beta(1, 5, delta=0.5) ** 2 == approx(4 * math.log(32 * 4**2))
    assert theory.beta(50, 3, delta=1 / math.e, bound="calibrated") == approx(0.2)
    assert theory.beta(50, 3, bound="realizable") == 0
    assert theory.error_gap(0.1, 0.04, 0.09) == approx(0.06)


@pytest.mark.parametrize("noise", [0, 0.1])
def test_the_stream_length_is_the_least_that_meets_the_error_bound(noise):
    n = theory.stream_length(0.05, 2, noise=noise)
    assert theory.error_bound(n, 2, noise=noise) <= noise + 0.05
    assert theory.error_bound(n - 1, 2, noise=noise) > noise + 0.05
    # 1 / epsilon without noise, and 1 / epsilon^2 with it, up to a logarithm.
    growth = theory.stream_length(1e-5, 2, noise=noise) / theory.stream_length(1e-4, 2, noise=noise)
    assert growth == approx(100 if noise else 10, rel=0.2)


def test_error_bound_is_the_proofs_and_holds_in_a_run():
    scale = theory.beta(8000, 1)
    bound = theory.error_bound(8000, 1, noise=0.04)
    assert bound == approx(0.04 + 3 * scale**2 + 0.4 * scale)
    data = make_threshold(8000, noise=0.04, random_state=0)
    model = AgnosticSelectiveSampler(ThresholdClassifier(), bound="vc", random_state=0).fit(*data)
    assert 0.04 + 0.92 * abs(model.estimator_.threshold_ - 0.5) < bound < 0.2


def test_sampler_label_bound_in_both_cases():
    common = {"theta": 2, "c1": 3, "delta": 1 / math.e}
    logs = 2 * math.log(100) ** 2 + math.log(100)
    assert theory.sampler_label_bound(100, 2, c2=4, noise=0.1, **common) == approx(1 + 24 * logs)
    noisy = theory.sampler_label_bound(100, 2, noise=0.1, **common)
    assert noisy == approx(1 + 6 * (10 + logs))
    likely = theory.sampler_label_bound(100, 2, noise=0.1, tail=math.exp(-3), **common)
    assert likely == approx(noisy + 3 * math.sqrt(noisy))


def test_splitting_bounds():
    # 5 rounds of ceil(2 ln(32^4)) = 28 labels, each from ceil(16 ln(140 / 0.05)) = 127 rows.
    assert theory.splitting_upper_bound(1 / 16, 1, rho=0.5, tau=1 / 16, c=1) == (140, 140 * 127)
    assert theory.splitting_lower_bound(0.02, 0.1) == (50, 10)
    X, y = make_threshold(random_state=0)
    model = SplittingIndexLearner(ThresholdClassifier(), epsilon=1 / 16, random_state=0).fit(X, y)
    assert theory.splitting_lower_bound(0.51, 1 / 16).labels < model.n_queries_ < 140


def test_lemma_1s_candidates():
    assert n_candidates(0.5, 0.01, math.exp(10), 0.05) == math.ceil(100 * math.log(400))
    assert n_candidates(1, 1, 1, 0.9) == 1


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda: theory.diameter([], LINE), "empty"),
        (lambda: theory.diameter(THRESHOLDS, []), "X is empty"),
        (lambda: theory.diameter([lambda x: [1]], LINE), "1 labels for 200 rows"),
        (lambda: theory.covering_number(THRESHOLDS * 3, LINE, 0.1), "at most 500"),
        (lambda: theory.splitting_index(THRESHOLDS * 3, LINE, 0.1, 0.1), "at most 500"),
        (lambda: theory.epsilon_cover(THRESHOLDS, LINE, np.nan), "epsilon"),
        (lambda: theory.beta(0, 1), "n must"),
        (lambda: theory.beta(5, "boxes"), "hypothesis_class"),
        (lambda: theory.error_bound(5, 1, noise=np.nan), "noise"),
        (lambda: theory.stream_length(1e-12, 1, noise=0.2), "takes more than"),
        (lambda: theory.sampler_label_bound(5, 1, theta=2, c1=1, c2=0.5), "c2"),
        (lambda: theory.splitting_lower_bound(0.1, 0.5), "tau below"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
