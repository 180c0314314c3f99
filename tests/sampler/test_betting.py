"""bound="betting" does what doc/appendix/betting_proof.rst proves, one step of the proof a test."""

import pickle

import numpy as np
import pytest
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier
from support import (
    answer_all,
    assert_coherent,
    assert_same_run,
    label_with_expert,
    never,
    only_known,
)
from test_algorithm1 import all_labelings, lookup, streams

from skactive import AgnosticSelectiveSampler
from skactive._utils.pool import Pool, Source
from skactive.datasets import make_interval, make_threshold
from skactive.hypotheses import FiniteClassifier, IntervalClassifier, ThresholdClassifier
from skactive.hypotheses._bets import STAKES, log_goal, log_wealth


def betting(base, **parameters):
    return AgnosticSelectiveSampler(base, **{"bound": "betting", "random_state": 0, **parameters})


def wealth(wins, losses):
    return (1 + STAKES) ** wins[..., None] * (1 - STAKES) ** losses[..., None]


def chance_of_reaching(goal, n_wins, n_losses):
    """For each stake, summed over all orders of an urn."""
    total, reached = n_wins + n_losses, np.zeros(len(STAKES))
    wins = np.arange(n_wins + 1)
    chance = np.outer(wins == 0, np.ones(len(STAKES)))
    for drawn in range(total):
        winning = chance * (n_wins - wins[:, None]) / (total - drawn)
        chance += np.roll(winning, 1, axis=0) - winning
        is_there = log_wealth(wins, drawn + 1 - wins) >= goal
        reached += (chance * is_there).sum(axis=0)
        chance[is_there] = 0
    return reached


@pytest.mark.parametrize("delta", [0.99, 0.3, 0.01])
def test_the_lemma_holds_and_is_nearly_tight(delta):
    urns = [(4, 4), (10, 11), (30, 30), (30, 40), (200, 201), (600, 600)]
    most = max(chance_of_reaching(log_goal(1, delta), *urn).max() for urn in urns)
    assert 0.5 < most / (delta / len(STAKES)) <= 1


def test_the_leader_drops_the_beaten_and_no_others(for_all):
    @for_all(150, streams(longest=150))
    def check(stream):
        base, X, y, parameters = stream
        rows, is_waiting = np.arange(len(X)), np.equal(y, None)
        pool, space = Pool(X, np.array(parameters["classes"])), base._version_space()
        pool.record(rows[~is_waiting], y[~is_waiting].astype(int), Source.QUERIED)
        space.begin(pool)
        space.drop_beaten(pool, rows, rows, log_goal(1, 0.5))
        settled, says = space.settled(pool, rows), np.unique(all_labelings(base, X), axis=0)
        is_right, goal = says == y, len(STAKES) / 0.5

        def explains(leader):
            differs = says != says[leader]
            against = wealth(
                (differs & is_right[leader]).sum(axis=1),
                (differs & (is_right | is_waiting)).sum(axis=1),
            )
            is_dropped = ((says != settled) & (settled >= 0)).any(axis=1)
            is_clear = [(against[column] > 1.02 * goal).all(axis=0).any() for column in differs.T]
            are_beaten = (against[is_dropped].max(axis=1) >= goal).all()
            return are_beaten and (settled[is_clear] >= 0).all()

        n_right = is_right.sum(axis=1)
        assert any(map(explains, np.flatnonzero(n_right == n_right.max())))


def test_only_an_unlucky_order_contradicts_a_hypothesis(for_all):
    @for_all(60, streams(longest=600), st.sampled_from([0, 0.3]))
    def check(stream, share_known):
        base, X, y, parameters = stream
        is_known = np.random.default_rng(0).random(len(X)) < share_known
        parameters = {**parameters, "bound": "betting", "known": np.where(is_known, y, None)}
        model, _ = label_with_expert(AgnosticSelectiveSampler, X, y, base, **parameters)
        says = np.unique(all_labelings(base, X), axis=0)
        errs = (says != y) & np.not_equal(y, None)
        inferred = np.flatnonzero(model.label_source_ == "inferred")
        goal = len(STAKES) * base.shatter_coefficient(len(X)) / parameters["delta"]
        denied = says[:, inferred] != model.transduction_[inferred]
        contradicted = np.flatnonzero(denied.any(axis=1))
        for h in contradicted[errs[contradicted].sum(axis=1).argsort()[:3]]:
            before = slice(inferred[denied[h].argmax()])
            wins, losses = (errs[h] & ~errs)[:, before], (errs & ~errs[h])[:, before]
            assert wealth(wins.cumsum(axis=1), losses.cumsum(axis=1)).max() >= goal
        assert ((model.predict(X) != y) & np.not_equal(y, None)).sum() == errs.sum(axis=1).min()


def test_known_labels_that_flatter_a_worse_model_do_not_mislead_it():
    X, y = np.zeros((1000, 1)), (np.arange(1000) < 300).astype(int)
    base = FiniteClassifier([lookup([0]), lookup([1])])
    options = {"known": only_known(y, np.arange(100))}
    misled, model = (
        label_with_expert(AgnosticSelectiveSampler, X, y, base, bound=bound, **options)[0]
        for bound in ("calibrated", "auto")
    )
    assert (misled.estimator_.best_index_, model.estimator_.best_index_) == (1, 0)
    assert model.n_queries_ < 300


def test_a_model_fitted_to_an_earlier_run_with_the_same_seed_does_not_mislead_it():
    X, y = make_threshold(2000, noise=0.3, random_state=1)
    best = ThresholdClassifier().fit(X, y)
    rules = FiniteClassifier([best, lambda X: X[:, 0].round(1).astype(int)])
    for base in (ThresholdClassifier(), rules):
        rows = betting(base, max_queries=200).fit(X, y).queried_indices_
        tree = DecisionTreeClassifier(random_state=0).fit(X[rows], y[rows])
        assert tree.score(X, y) < best.score(X, y)
        assert betting(FiniteClassifier([tree, best])).fit(X, y).estimator_.best_index_ == 1


def test_late_and_postponed_answers_end_in_a_best_hypothesis():
    X, y = make_threshold(1000, noise=0.1, random_state=0)
    run, rng = betting(ThresholdClassifier()).start(X), np.random.default_rng(0)
    while len(run.ask(20)) or len(run.outstanding):
        rows, fate = run.outstanding, rng.random(len(run.outstanding))
        run.tell(rows[fate < 0.6], y[rows[fate < 0.6]])
        run.postpone(rows[fate > 0.98])
    model = run.finish()
    assert model.score(X, y) == ThresholdClassifier().fit(X, y).score(X, y)
    assert (model.label_source_ == "inferred").sum() == len(X) - model.n_queries_ > 400


def test_corrections_undo_the_bets_of_a_run_that_has_ended():
    X, y = np.zeros((1000, 1)), (np.arange(1000) < 600).astype(int)
    run = betting(FiniteClassifier([lookup([0]), lookup([1])])).start(X)
    assert answer_all(run, np.zeros_like(y)).estimator_.best_index_ == 0
    run.correct(rows := list(run.labels), y[rows])
    assert run.finish().termination_condition_ == "stopped"
    model = answer_all(run, y)
    assert (model.termination_condition_, model.estimator_.best_index_) == ("exhausted", 1)


def test_it_needs_fewer_labels_than_the_paper_to_find_the_best_interval():
    X, y = make_interval(noise=0.1, random_state=0)
    model = betting(IntervalClassifier()).fit(X, y)
    assert model.n_queries_ < 1400
    assert model.score(X, y) == IntervalClassifier().fit(X, y).score(X, y)
    assert (model.label_source_ == "inferred").sum() + model.n_queries_ == len(X)


def test_batches_budgets_and_pickling_change_no_decision():
    X, y = make_threshold(600, noise=0.05, random_state=0)
    whole = betting(ThresholdClassifier()).fit(X, y)
    run = betting(ThresholdClassifier(), batch_size=7).start(X)
    while len(rows := run.ask()):
        run.tell(rows, y[rows])
        assert_coherent(run.finish(), X)
        run = pickle.loads(pickle.dumps(run))
    assert_same_run(run.finish(), whole)
    cut = betting(ThresholdClassifier(), max_queries=100).fit(X, y)
    assert_array_equal(cut.queried_indices_, whole.queried_indices_[:100])
    assert cut.termination_condition_ == "max_queries"


def test_hypotheses_that_never_differ_take_one_label():
    X, base = np.arange(6)[:, None], FiniteClassifier([lookup([0, 0, 0, 1, 1, 1])] * 2)
    assert betting(base).fit(X, [0, 0, 0, 1, 1, 1]).n_queries_ == 1


@pytest.mark.parametrize(
    "base, options, method, message",
    [
        (LogisticRegression(), {}, "fit", "skactive.hypotheses"),
        (IntervalClassifier(), {"version_space": "refit"}, "fit", "'auto' or 'exact'"),
        (IntervalClassifier(), {"vc_dim": 2}, "fit", "no effect"),
        (IntervalClassifier(), {}, "partial_fit", "one pool"),
    ],
)
def test_what_the_proof_does_not_cover_is_refused(base, options, method, message):
    with pytest.raises(ValueError, match=message):
        getattr(betting(base, oracle=never, **options), method)(make_interval(50)[0])


def test_the_default_bound_of_an_exact_class_is_a_proven_one():
    X, y = make_threshold(400, noise=0.1, random_state=0)

    def asked(method, **options):
        model = AgnosticSelectiveSampler(ThresholdClassifier(), random_state=0, **options)
        return getattr(model, method)(X, y).queried_indices_.tolist()

    assert asked("fit") == asked("fit", bound="betting") != asked("fit", bound="calibrated")
    assert asked("partial_fit") == asked("partial_fit", bound="vc")
    model = AgnosticSelectiveSampler(ThresholdClassifier(), random_state=0).fit(X, y)
    assert model.n_queries_ < model.partial_fit(X, y).n_queries_


def test_a_stream_cannot_go_on_from_a_fit():
    X, y = make_threshold(50, random_state=0)
    model = betting(ThresholdClassifier()).fit(X, y).set_params(bound="vc")
    with pytest.raises(ValueError, match="one pool"):
        model.partial_fit(X, y)
