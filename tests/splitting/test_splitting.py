"""The splitting learner with ordinary classifiers."""

import warnings

import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC
from support import blobs

from skactive import SplittingIndexLearner
from skactive._splitting.split import n_candidates
from skactive._stages import chooser


@pytest.mark.parametrize("base", [LogisticRegression(), SVC()])
def test_refit_asks_for_the_row_that_best_splits_the_forced_models(base):
    X, y = blobs(300, 3)
    run = SplittingIndexLearner(base, version_space="refit", random_state=0).start(X)
    while len(rows := run.ask()) > 1:
        run.tell(rows, y[rows])
    judged, labels = run._rounds.strategy._table
    assert (labels[:, 1:] != labels[:, :1]).any(axis=0).all()
    distance = (labels[:, :, None] != labels[:, None, :]).mean(axis=0)
    far = np.argwhere(np.triu(distance > 2 ** np.ceil(np.log2(distance.max()) - 1)))
    ends = labels[:, far]
    left = np.max([(ends == answer).all(axis=2).sum(axis=1) for answer in range(3)], axis=0)
    assert left[judged == rows[0]] == left[~np.isin(judged, list(run.labels))].min() < len(far)
    assert run.history["n_edges"][-1] == len(far)
    assert run.history["share_cut"][-1] == pytest.approx(1 - left[judged == rows[0]][0] / len(far))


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
    assert history["n_edges"][2] > history["n_edges"][9]
    cut = history["share_cut"][history["n_edges"] > 0]
    assert ((cut > 0) & (cut <= 1)).all() and cut.mean() > 0.3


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

    def counting(shape, pool, doubt, size, rng, n_drawn):
        calls.append(n_drawn / size)
        return draw(shape, pool, doubt, size, rng, n_drawn)

    draw = chooser.draw_candidates
    monkeypatch.setattr(chooser, "draw_candidates", counting)
    model = SplittingIndexLearner(rho=0.25, tau=tau, max_queries=30, random_state=0)
    history = model.fit(*blobs(60, gap=1)).history_
    assert history["n_edges"][2] > 1
    assert calls[2] == n_candidates(0.25, tau, history["n_edges"][2], 0.05)


@pytest.mark.parametrize("batch_size", ["auto", 1])
@pytest.mark.parametrize("seed", range(3))
def test_the_start_meets_a_large_class_that_has_no_typical_rows(seed, batch_size):
    y = np.arange(1000) % 2
    X = np.random.default_rng(seed).standard_normal((1000, 20)) * (1 + y[:, None])
    model = SplittingIndexLearner(batch_size=batch_size, use_shape=False, random_state=seed)
    run = model.start(X)
    while len(run.labels) < 30:
        rows = run.ask()
        run.tell(rows, y[rows])
    assert 1 in run.labels.values()


def test_rounds_of_one_row_stay_so_while_a_declared_class_is_sought():
    model = SplittingIndexLearner(batch_size=1, max_queries=28, classes=[0, 1, 2], random_state=0)
    model.set_params(epsilon=1e-9).fit(*blobs(150))  # the sample before a stop is one round
    assert np.diff(model.history_["n_queries"]).max() == 1
