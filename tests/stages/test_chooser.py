"""The shape of the pool, and the chooser that works on it."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from support import blobs

from skactive._stages import chooser
from skactive._stages.chooser import choose, pick
from skactive._stages.settings import Settings
from skactive._stages.shape import Shape
from skactive._utils.pool import Pool, Source

SETTINGS = Settings(LogisticRegression(), "auto", 0.05, 0, None, True)


def shape_of(pool):
    return Shape(SETTINGS, pool, np.random.default_rng(0))


def chosen(pool, doubt, size):
    return choose(shape_of(pool), pool, doubt, size, np.random.default_rng(0))


def test_typical_rows_cover_the_clusters_and_leave_outliers():
    X, y = blobs(300, 5, gap=10)
    X[0] = 40
    rows = chosen(Pool(X), None, 5)
    assert sorted(y[rows]) == list(range(5))
    assert 0 not in rows


def test_a_batch_covers_the_doubt_that_no_asked_row_is_near():
    X, y = blobs(600, 6, gap=10)
    pool = Pool(X)
    pool.record(np.flatnonzero(y == 0)[:3], np.zeros(3, int), Source.QUERIED)
    pool.skip(np.flatnonzero(y == 1)[:3])
    assert sorted(y[chosen(pool, np.where(y < 5, 1, 1e-3), 3)]) == [2, 3, 4]


@pytest.mark.parametrize("seed", range(3))
def test_each_pick_leaves_the_least_variance_at_the_doubtful_rows(seed):
    rng, pool = np.random.default_rng(seed), Pool(blobs(200)[0])
    shape, candidates, doubt = shape_of(pool), np.arange(25), rng.random(25)
    changes = rng.normal(size=(25, 4))
    covariance = chooser._covariance(shape, pool, candidates, changes).astype(float)

    def variance_left(asked):
        among = covariance[np.ix_(asked, asked)] + chooser._label_noise(pool) * np.eye(len(asked))
        explained = covariance[:, asked] @ np.linalg.solve(among, covariance[asked])
        return doubt @ np.diag(covariance - explained)

    picked = pick(shape, pool, candidates, doubt, 5, changes).tolist()
    for turn, row in enumerate(picked):
        others = np.setdiff1d(candidates, picked[:turn])
        assert row == others[np.argmin([variance_left([*picked[:turn], it]) for it in others])]


def test_the_members_steer_among_rows_that_the_features_leave_equal():
    pool, changes = Pool(np.eye(9) + 1), np.eye(9)
    changes[5:] = changes[5]  # the members part alike on the last four rows
    assert pick(shape_of(pool), pool, np.arange(9), np.ones(9), 1, changes)[0] >= 5


def test_rows_that_are_paid_for_are_preferred():
    pool = Pool(blobs(2_000)[0])
    pool.preferred = np.arange(100)
    assert np.mean(chosen(pool, np.ones(2_000), 20) < 100) > 0.9


@pytest.mark.parametrize("X", [np.ones((50, 3)), ["a text"] * 50, np.eye(50)], ids=type)
def test_every_open_row_is_chosen_once_whatever_the_distances(X):
    pool = Pool(X)
    pool.hold(np.arange(10))
    assert len(set(chosen(pool, None, 15)) - set(range(10))) == 15
    assert sorted(chosen(pool, None, 100)) == list(range(10, 50))


def test_the_sample_of_a_large_pool_is_renewed_when_it_lacks_the_labels():
    X, y = blobs(40_000)
    pool = Pool(X)
    shape = shape_of(pool)
    pool.record(shape.rows[:200], y[shape.rows[:200]], Source.QUERIED)
    assert not shape.is_outdated(pool)
    others = np.setdiff1d(np.arange(1_000, 1_300), shape.rows)
    pool.record(others, y[others], Source.QUERIED)
    assert shape.is_outdated(pool)
    assert np.isin(pool.labelled, shape_of(pool).rows).all()


@pytest.mark.parametrize("spread", [1e-4, 1e-22])
def test_rows_are_chosen_when_most_lie_far_nearer_to_the_centre_than_the_others(spread):
    rng = np.random.default_rng(0)
    far = 1 + 1e-6 * rng.normal(size=(64, 2))
    X = np.vstack(
        [np.stack([far, -far], axis=1).reshape(-1, 2), spread * rng.normal(size=(200, 2))]
    )
    pool = Pool(X)
    pool.hold(np.arange(120))
    assert len(set(chosen(pool, None, 15)) - set(range(120))) == 15
