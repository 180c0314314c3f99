"""The splitting learner with an exact class is the notes' Algorithms 1 and 2."""

import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from support import assert_coherent, assert_same_run, label_with_expert, never, only_known

from skactive import SplittingIndexLearner
from skactive._utils.pool import Pool, Source
from skactive.datasets import make_arcs, make_box, make_interval, make_threshold
from skactive.hypotheses import (
    BoxClassifier,
    FiniteClassifier,
    IntervalClassifier,
    ThresholdClassifier,
)


def all_labelings(base, X):
    if isinstance(base, FiniteClassifier):
        return np.array([hypothesis(X) for hypothesis in base.hypotheses])
    if isinstance(base, ThresholdClassifier):
        return np.array([X[:, 0] >= w for w in [*np.unique(X), np.inf]], dtype=int)
    inside = np.ones((1, len(X)), dtype=bool)
    for x in X.T:
        ends = itertools.combinations_with_replacement(np.unique(x), 2)
        spans = np.array([(low <= x) & (x <= high) for low, high in ends])
        inside = (inside[:, None] & spans).reshape(-1, len(X))
    return np.unique(np.vstack([inside, np.zeros(len(X))]), axis=0).astype(int)


def n_splitting_queries(model):
    """The questions before the random rows that close the run."""
    assert len(model.random_check_.indices) <= 59
    history = model.history_
    return history["n_queries"][history["n_edges"] > 0].max()


def distances(first, second):
    return (first[:, None] != second).mean(axis=2)


def test_any_target_is_found_to_within_epsilon(for_all):
    @for_all(
        60,
        seed=st.integers(0, 2**32),
        kind=st.integers(0, 3),
        epsilon=st.sampled_from([0.01, 0.1, 0.3]),
        index=st.sampled_from([{}, {"rho": 0.5, "tau": 0.5}]),
    )
    def check(seed, kind, epsilon, index):
        rng = np.random.default_rng(seed)
        X = rng.integers(6, size=(60, 2)) if kind == 2 else rng.integers(30, size=(60, 1))
        tables = np.where(rng.random((30, 30)) < 0.15, rng.integers(3, size=(30, 30)), 0)
        finite = FiniteClassifier([lambda X, table=table: table[X[:, 0]] for table in tables])
        base = [ThresholdClassifier(), IntervalClassifier(), BoxClassifier(), finite][kind]
        every = all_labelings(base, X)
        y = rng.choice(every)
        model = SplittingIndexLearner(base, epsilon=epsilon, random_state=0, **index).fit(X, y)
        assert model.termination_condition_ == "converged"
        assert (model.predict(X) != y).mean() <= epsilon
        inferred, asked = model.label_source_ == "inferred", model.queried_indices_
        assert_array_equal(model.transduction_[inferred], y[inferred])
        left = every[(every[:, asked] == y[asked]).all(axis=1)]
        assert distances(left, left).max() <= model.diameter_ <= epsilon


@pytest.mark.parametrize(
    "base, make, known, epsilon",
    [
        (ThresholdClassifier(), make_threshold, 0, 0.2),
        (IntervalClassifier(), make_interval, 25, 0.3),
    ],
)
def test_the_cover_is_within_half_epsilon_of_all_that_is_consistent(base, make, known, epsilon):
    X, y = make(120, random_state=0)
    pool = Pool(X, np.array([0, 1]))
    pool.record(np.arange(known), y[:known], Source.KNOWN)
    space = base._version_space()
    space.begin(pool)
    space.trust_labels(pool)
    cover = space.cover(pool, epsilon, np.random.default_rng(0))
    members = space.votes(pool, cover.members, np.arange(len(X))).T
    every = all_labelings(base, X)
    consistent = every[(every[:, :known] == y[:known]).all(axis=1)]
    assert (members[:, :known] == y[:known]).all()
    assert 0 < distances(consistent, members).min(axis=1).max() <= epsilon / 2
    assert_array_equal(cover.distance, distances(members, members))


@pytest.mark.parametrize("epsilon", [0.1, 1 / 64, 0.001])
@pytest.mark.parametrize("threshold", [0.0004, 0.37, 0.5, 0.98])
def test_thresholds_take_a_binary_search(epsilon, threshold):
    X, y = make_threshold(threshold=threshold, random_state=0)
    model = SplittingIndexLearner(ThresholdClassifier(), epsilon=epsilon, random_state=0).fit(X, y)
    assert model.n_queries_ - 59 <= n_splitting_queries(model) <= np.log2(1 / epsilon) + 3
    assert 1 - model.score(X, y) <= epsilon
    cut = model.history_["share_cut"][model.history_["n_edges"] > 0]
    assert (cut >= 0.5).all()


@pytest.mark.parametrize(
    "base, make", [(IntervalClassifier, make_interval), (BoxClassifier, make_box)]
)
def test_the_guarantee_holds_where_the_cover_is_only_sampled(base, make):
    X, y = make(3000, low=0.2, high=0.6, random_state=0)
    model = SplittingIndexLearner(base(), epsilon=0.005, random_state=0).fit(X, y)
    assert 1 - model.score(X, y) <= model.diameter_ <= 0.005
    assert n_splitting_queries(model) < 77


@pytest.mark.parametrize("n_arcs", [10, 40])
def test_arcs_take_a_label_each(n_arcs):
    X, y, arcs = make_arcs(2000, n_arcs=n_arcs, random_state=0)
    model = SplittingIndexLearner(FiniteClassifier(arcs), epsilon=0.5 / n_arcs, random_state=0)
    assert n_splitting_queries(model.fit(X, y)) == n_arcs
    assert model.estimator_.best_index_ == 0


def test_the_first_query_leaves_the_fewest_edges():
    rng = np.random.default_rng(0)
    tables = rng.integers(2, size=(12, 40))
    base = FiniteClassifier([lambda X, table=table: table[X[:, 0]] for table in tables])
    edges = [(a, b) for a, b in itertools.combinations(tables, 2) if (a != b).mean() > 0.5]
    left = np.max([sum((a == y) & (b == y) for a, b in edges) for y in (0, 1)], axis=0)
    model = SplittingIndexLearner(base, random_state=0).fit(np.arange(40)[:, None], tables[0])
    assert left[model.queried_indices_[0]] == left.min() < left.max()
    assert model.history_["n_edges"][0] == len(edges)
    assert model.history_["share_cut"][0] == 1 - left.min() / len(edges)


def test_rho_and_tau_limit_the_candidates():
    X, _ = make_threshold(2000, random_state=0)

    def miss(**index):
        """How far first queries fall from the best one."""
        learners = (SplittingIndexLearner(ThresholdClassifier(), random_state=s) for s in range(8))
        firsts = [each.set_params(**index).start(X).ask()[0] for each in learners]
        return np.abs(X[firsts] - 0.5).mean()

    assert miss(rho=1, tau=1) > 2 * miss(rho=0.5, tau=0.02)


def test_a_smaller_delta_checks_more_rows():
    X, y = make_threshold(2000, random_state=0)
    model = SplittingIndexLearner(ThresholdClassifier(), random_state=0)
    assert len(model.fit(X, y).random_check_.indices) == 58
    check = model.set_params(delta=1e-4).fit(X, y).random_check_
    assert (len(check.indices), check.n_tested) == (172, 172)
    assert check.n_wrong <= 3


@pytest.mark.parametrize("n_known", [60, 0])
def test_data_that_is_not_realizable(n_known):
    X, y = make_threshold(500, noise=0.25, random_state=0)
    known, base = only_known(y, np.arange(n_known)), ThresholdClassifier()
    with pytest.warns(UserWarning, match="not realizable"):
        model, _ = label_with_expert(SplittingIndexLearner, X, y, base, known)
    given = np.isin(model.label_source_, ["known", "queried"])
    fewest = (all_labelings(base, X) != y)[:, given].sum(axis=1).min()
    assert (model.predict(X) != y)[given].sum() == fewest > 0
    assert "inferred" not in model.label_source_


def test_a_finite_class_warns_of_a_label_that_none_predicts():
    X, y, arcs = make_arcs(300, n_arcs=5, random_state=0)
    with pytest.warns(UserWarning, match="not realizable"):
        model, _ = label_with_expert(SplittingIndexLearner, X, y - 2, FiniteClassifier(arcs))
    assert_coherent(model, X)


@pytest.mark.parametrize("positive", [None, "in"])
@pytest.mark.parametrize("low, high", [(0.1, 0.3), (0.05, 0.9), (0, 1), (0, 0)])
def test_text_labels_whichever_is_seen_first(positive, low, high):
    X, y = make_interval(100, low=low, high=high, random_state=0)
    frame, words = pd.DataFrame(X, columns=["x"]), np.array(["out" if positive else "a", "in"])[y]
    base = IntervalClassifier(pos_label=positive)
    model, _ = label_with_expert(SplittingIndexLearner, frame, words, base, epsilon=0.1)
    assert model.score(frame, words) >= 0.9
    assert_coherent(model, frame)


def test_skipped_rows_can_keep_it_from_converging():
    X, y = make_threshold(300, random_state=0)
    is_hard = np.abs(X[:, 0] - 0.5) < 0.05
    answers = np.where(is_hard, None, y)
    model, _ = label_with_expert(SplittingIndexLearner, X, answers, ThresholdClassifier())
    assert model.termination_condition_ == "exhausted"
    assert model.diameter_ == pytest.approx(is_hard.mean())
    assert_coherent(model, X)


@pytest.mark.parametrize("budget", [1, None])
def test_a_lone_class_is_not_taken_for_the_outside(budget):
    X, y = make_threshold(100, threshold=0.3, random_state=0)
    answers, base = np.where(y == 0, None, y), ThresholdClassifier()
    model, _ = label_with_expert(SplittingIndexLearner, X, answers, base, max_queries=budget)
    assert model.termination_condition_ != "converged"
    assert 1 - model.score(X, y) <= model.diameter_
    assert y[model.label_source_ == "inferred"].all()


def test_a_budget_leaves_a_true_diameter():
    X, y = make_threshold(1000, threshold=0.3, random_state=0)
    model = SplittingIndexLearner(ThresholdClassifier(), max_queries=4, random_state=0).fit(X, y)
    assert model.termination_condition_ == "max_queries"
    assert model.diameter_ == (model.label_source_ == "predicted").mean() > 0.1


def test_a_run_survives_pickling_and_early_finishes():
    X, y = make_box(200, random_state=0)
    model = SplittingIndexLearner(BoxClassifier(), epsilon=0.1, random_state=0)
    run = model.start(X)
    while len(rows := run.ask()):
        run.tell(rows, y[rows])
        assert_coherent(run.finish(), X)
        run = pickle.loads(pickle.dumps(run))
    assert_same_run(run.finish(), model.fit(X, y))


def test_too_many_hypotheses_are_refused():
    X, _, arcs = make_arcs(20, n_arcs=2000, random_state=0)
    with pytest.raises(ValueError, match="at most 2000 hypotheses"):
        SplittingIndexLearner(FiniteClassifier(arcs), oracle=never).fit(X)
