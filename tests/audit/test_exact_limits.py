"""The lemmas behind `evaluate`, checked over every possible sample where that is feasible."""

from itertools import combinations, product

import numpy as np
import pytest
from scipy.stats import hypergeom

from skactive.audit import _bounds
from skactive.audit._bounds import Count, Sample, count_limits, figure_limits, most_hits
from skactive.audit._evaluation import lowest_threshold
from skactive.audit._figures import f1_sum_bound


def count(total, drawn, found):
    return Count(total, 0, 0, total, drawn, found, 0, found, total - (drawn - found))


@pytest.mark.parametrize("hits", range(11))
def test_one_count_is_covered_over_all_samples(hits):
    found = [sum(row < hits for row in sample) for sample in combinations(range(10), 4)]
    low, high = np.transpose([count_limits(count(10, 4, k), 0.4) for k in range(5)])
    assert np.mean(high[found] < hits) <= 0.2
    assert np.mean(low[found] > hits) <= 0.2
    assert (high[0], low[4]) == (2, 8)


@pytest.mark.parametrize("total, drawn, found", [(10**6, 200, 0), (5000, 4000, 3100), (64, 1, 0)])
def test_the_limit_is_the_last_number_that_scipy_does_not_rule_out(total, drawn, found):
    limit = most_hits(total, drawn, found, 0.025)
    at_limit, beyond = hypergeom.cdf(found, total, [limit, limit + 1], drawn)
    assert at_limit > 0.025 >= beyond


FIGURES = {
    "share": lambda tp, fn: (tp + fn) / 130,
    "recall": lambda tp, tn: tp / np.maximum(tp + (90 - tn), 1),
    "f1": lambda tp, tn: 2 * tp / (40 + tp + (90 - tn)),
}


@pytest.mark.parametrize("figure", FIGURES.values(), ids=FIGURES)
@pytest.mark.parametrize("n_drawn, n_cells", [((5, 12), 128), ((5, 12), 4), ((0, 9), 128)])
def test_two_counts_are_covered_for_every_population(figure, n_drawn, n_cells, monkeypatch):
    monkeypatch.setattr(_bounds, "_N_CELLS", n_cells)
    first, second = (np.arange(n + 1) for n in n_drawn)
    limits = [
        figure_limits(figure, count(40, n_drawn[0], x), count(90, n_drawn[1], y), 0.2)
        for x, y in product(first, second)
    ]
    low, high = np.transpose(limits).reshape(2, len(first), len(second))
    a, b = np.arange(41)[:, None], np.arange(91)[:, None]
    chances = hypergeom.pmf(first, 40, a, n_drawn[0]), hypergeom.pmf(second, 90, b, n_drawn[1])
    truth = figure(a, b.T)[:, :, None, None]
    for is_missed in (truth < low - 1e-12, truth > high + 1e-12):
        worst = np.einsum("ax,by,abxy->ab", *chances, is_missed).max()
        assert worst <= 0.1
        if n_cells > 4 and all(n_drawn):
            assert worst > 0.09  # it uses its risk, and so is not needlessly wide


def test_the_sum_of_f1_scores_lies_within_its_bounds():
    rng, gains = np.random.default_rng(0), []
    for _ in range(60):
        n_classes = rng.integers(3, 8)
        table = rng.poisson(rng.pareto(1, (n_classes + 1, n_classes)))  # one is never predicted
        table[:-1] += np.diag(rng.choice([0, 5, 200], n_classes))
        table[-1] += table.sum(axis=0) == 0
        hits, n_predicted, size = table.diagonal(), table.sum(axis=0), table.sum(axis=1)[:-1]
        f1 = 2 * hits / (n_predicted + size)
        low, high = f1 * rng.random(n_classes), f1 + (1 - f1) * rng.random(n_classes)
        least = f1_sum_bound(n_predicted, low, high, (n_predicted - hits).sum(), side=-1)
        most = f1_sum_bound(n_predicted, low, high, (size - hits).sum(), side=1)
        assert low.sum() - 1e-9 <= least <= f1.sum() + 1e-9
        assert f1.sum() - 1e-9 <= most <= high.sum() + 1e-9
        gains.append((least - low.sum(), high.sum() - most))
    assert (np.mean(gains, axis=0) > 0.05).all()


def thresholds(is_wrong, n_runs, delta):
    n, rng = len(is_wrong), np.random.default_rng(0)
    for _ in range(n_runs):
        is_drawn, none = rng.permutation(n) < 300, np.zeros(n, dtype=bool)
        sample = Sample(none, is_drawn, is_drawn, none)
        yield lowest_threshold(sample, is_wrong, -np.arange(n), 0.1, delta)


def test_a_threshold_is_rarely_found_where_every_cutoff_has_just_too_many_errors():
    found = [each.share > 0 for each in thresholds(np.arange(3000) % 9 == 0, 150, 0.2)]
    assert 0 < np.mean(found) <= 0.2


def test_an_early_error_does_not_end_the_search_for_a_threshold():
    is_wrong = (np.arange(3000) % 50 == 0) | (np.arange(3000) >= 2400)
    shares = [each.share for each in thresholds(is_wrong, 20, 0.05)]
    assert 0.8 <= min(shares) <= max(shares) <= 0.88
