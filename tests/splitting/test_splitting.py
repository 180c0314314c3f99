"""The splitting learner with ordinary classifiers."""

import warnings

import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC
from support import blobs

from skactive import SplittingIndexLearner
from skactive._splitting import constants, edges
from skactive._splitting.candidates import Candidates
from skactive._splitting.edges import n_candidates
from skactive._utils.nearness import as_points, most_typical, similarities


def candidates_at(points, n_labelled, doubt=None):
    n = len(points) - n_labelled
    doubt = np.ones(n) if doubt is None else doubt
    return Candidates(np.arange(n), doubt, similarities(points.astype(np.float32), n))


@pytest.mark.parametrize("seed", range(5))
def test_each_query_is_the_row_whose_answer_leaves_the_shortest_edges(seed):
    rng = np.random.default_rng(seed)
    candidates = candidates_at(rng.normal(size=(26, 3)), 6, rng.uniform(0.1, 1, 20))
    kernel, noise = candidates.kernel.astype(float), np.append(1 / candidates.doubt, np.ones(6))

    def length_left(asked):
        given = [*asked, *range(20, 26)]
        among = kernel[np.ix_(given, given)] + np.diag(constants.LABEL_NOISE * noise[given])
        left = kernel - kernel[:, given] @ np.linalg.solve(among, kernel[given])
        return left.diagonal()[:20] @ np.sqrt(candidates.doubt)

    chosen = edges.split(candidates, 5, 20, rng)
    for turn, row in enumerate(chosen):
        others = np.setdiff1d(np.arange(20), chosen[:turn])
        assert row == others[np.argmin([length_left([*chosen[:turn], each]) for each in others])]


def test_a_batch_covers_the_disagreement_that_no_label_is_near():
    places = np.repeat(10 * np.eye(4), [20, 20, 20, 30], axis=0)  # the last has ten labels
    rng = np.random.default_rng(0)
    chosen = edges.split(candidates_at(places + rng.normal(size=(90, 4)), 10), 3, 80, rng)
    assert sorted(chosen // 20) == [0, 1, 2]


def test_typical_rows_cover_the_clusters_and_leave_outliers():
    X, y = blobs(300, 5, gap=10)
    X[0] = 40
    chosen = most_typical(as_points(X), len(X), 5)
    assert sorted(y[chosen]) == list(range(5))
    assert 0 not in chosen


def test_the_start_grows_with_the_classes_and_meets_them_all():
    def start(n_classes):
        X, y = make_blobs(1_500, 10, centers=n_classes, random_state=0)
        model = SplittingIndexLearner(max_queries=150, random_state=0).fit(X, y)
        size = model.history_["n_queries"][model.history_["diameter"] == 1].max()
        assert len(set(y[model.queried_indices_[:size]])) == n_classes
        return size

    assert start(2) == 20 < 40 < start(40)


def test_a_declared_class_is_looked_for(learner):
    rng = np.random.default_rng(0)
    X, y = blobs(3_000, gap=8)
    y[:24], X[:24] = 2, 1.8 * X[y == 0].mean(axis=0) + rng.normal(0, 0.2, (24, 2))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The class .* has only")
        model = learner(classes=[0, 1, 2], random_state=0).fit(X, y)
    assert 2 in y[model.queried_indices_]


def test_the_start_does_not_depend_on_units():
    X, y = blobs()
    first, second = (
        SplittingIndexLearner(max_queries=10, random_state=0).fit(each, y).queried_indices_
        for each in (X, X * [1024, 1 / 4])
    )
    assert first.tolist() == second.tolist()


def test_history_shows_the_diameter_falling_to_epsilon():
    model = SplittingIndexLearner(random_state=0).fit(*blobs(3_000, 3))
    history = model.history_
    assert model.termination_condition_ == "converged"
    assert history["diameter"][-1] == model.diameter_ <= 0.02 < history["diameter"][0]
    splitting = history["n_edges"] > 0
    assert splitting[2:10].all()
    assert ((history["share_cut"][splitting] > 0.5) & (history["share_cut"][splitting] <= 1)).all()


def test_a_smaller_epsilon_asks_for_more():
    X, y = blobs(4_000)
    loose, tight = (
        SplittingIndexLearner(epsilon=epsilon, random_state=0).fit(X, y) for epsilon in (0.1, 0.005)
    )
    assert 2 * loose.n_queries_ < tight.n_queries_ < len(y)


def test_pure_noise_ends():
    rng = np.random.default_rng(0)
    model = SplittingIndexLearner(random_state=0)
    model.fit(rng.normal(size=(400, 5)), rng.integers(2, size=400))
    assert model.termination_condition_ in ("converged", "exhausted")
    assert len(set(model.queried_indices_)) == model.n_queries_ > 40


def test_noise_among_the_labelled_rows_does_not_buy_the_whole_pool():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2_300, 30))
    y = (X[:, 0] + rng.normal(size=len(X)) > 0).astype(int)
    model = SplittingIndexLearner(random_state=0).fit(X[:300], y[:300])
    on_all = LogisticRegression().fit(X[:300], y[:300])
    assert model.termination_condition_ == "converged"
    assert model.n_queries_ < 250
    assert model.score(X[300:], y[300:]) > on_all.score(X[300:], y[300:]) - model.epsilon


def test_a_rare_class_is_found_before_it_stops():
    rng = np.random.default_rng(0)
    y = (rng.random(2_000) < 0.04).astype(int)
    X = rng.normal(size=(2_000, 6)) + 2.5 * y[:, None]
    model = SplittingIndexLearner(SVC(), random_state=0).fit(X, y)
    assert model.predict(X[y == 1]).mean() > 0.9


@pytest.mark.parametrize("tau", [0.5, 0.01])
def test_rho_and_tau_set_the_candidates_by_lemma_1(monkeypatch, tau):
    calls = []

    def counting(candidates, size, n_drawn, rng):
        calls.append((n_drawn, len(candidates.rows)))
        return split(candidates, size, n_drawn, rng)

    split = edges.split
    monkeypatch.setattr(edges, "split", counting)
    SplittingIndexLearner(rho=0.25, tau=tau, max_queries=30, random_state=0).fit(*blobs(60, gap=1))
    assert calls
    for n_drawn, n_edges in calls:
        assert n_drawn == n_candidates(0.25, tau, n_edges, 0.05)
