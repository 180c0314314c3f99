"""The shortcuts between true fits end where the slow ways do."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import kneighbors_graph
from support import blobs

from skactive import AgnosticSelectiveSampler, SplittingIndexLearner
from skactive._learn.fit import learn
from skactive._sampler import blocks
from skactive._utils.nearness import neighbour_graph
from skactive._utils.pool import Examples


def test_a_fit_from_an_earlier_one_is_the_same_fit():
    X, y = blobs(600, 3)
    base, weight = LogisticRegression(tol=1e-8, max_iter=1000), 1 + np.arange(600) % 3
    earlier = clone(base).fit(X[:60], y[:60])
    before = earlier.coef_.copy()
    warm, cold = (learn(base, Examples(X, y), weight, start=start) for start in (earlier, None))
    assert_allclose(warm.predict_proba(X), cold.predict_proba(X), atol=1e-3)
    assert warm.get_params() == base.get_params()
    assert_array_equal(earlier.coef_, before)


@pytest.mark.parametrize("learner", [AgnosticSelectiveSampler, SplittingIndexLearner])
@pytest.mark.parametrize("n_columns", [5, 450])
def test_finishing_midway_does_not_change_the_questions(learner, n_columns):
    X = np.random.default_rng(0).standard_normal((300, n_columns))
    y = (X[:, 0] > 0).astype(int)
    model = learner(max_queries=70, random_state=0)
    run = clone(model).start(X)
    while len(rows := run.ask()):
        run.tell(rows, y[rows])
        run.finish()
    assert list(run.labels) == model.fit(X, y).queried_indices_.tolist()


@pytest.mark.parametrize("n_columns", [3, 40])
def test_the_graph_joins_the_nearest_points(n_columns):
    points = np.random.default_rng(0).standard_normal((300, n_columns)).astype(np.float32)
    expected = kneighbors_graph(points, 5)
    assert ((neighbour_graph(points, 5) > 0) != (expected + expected.T > 0)).nnz == 0


def test_a_huge_pool_that_is_sorted_by_class_is_learnt_as_well(monkeypatch):
    X, y = blobs(40_000, gap=2)
    X, y = X[np.argsort(y)], np.sort(y)

    def labels_and_accuracy():
        models = [AgnosticSelectiveSampler(random_state=seed).fit(X, y) for seed in range(2)]
        return np.mean([(model.n_queries_, model.score(X, y)) for model in models], axis=0)

    thorough = labels_and_accuracy()
    monkeypatch.setattr(blocks, "_HUGE", 1_000)
    monkeypatch.setattr(blocks, "_LONGEST_BLOCK", 8_192)
    monkeypatch.setattr(blocks, "LABELS_TO_SKIP_RETEST", 200)
    quick = labels_and_accuracy()
    assert quick[0] < 1.1 * thorough[0]
    assert quick[1] > thorough[1] - 0.003
