"""The random rows before a stop: their number, their order, and what a surprise does."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.stats import chisquare, hypergeom
from sklearn.datasets import make_classification
from sklearn.dummy import DummyClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from support import answer_all, assert_same_run, blobs, label_with_expert

from skactive import AgnosticSelectiveSampler, SplittingIndexLearner
from skactive._stages.stop import first_rows, sample_size, share_met
from skactive.datasets import make_margin_trap, make_threshold
from skactive.hypotheses import ThresholdClassifier
from skactive.oracles import LabelStore

X, y = blobs(1_000, gap=5)
IDS = np.array([f"row {row}" for row in range(len(X))])


def with_a_corner(seed, n_rows=2_000):
    """Two classes, and a third of 5% far from their boundary."""
    X = np.random.default_rng(seed).normal(size=(n_rows, 6))
    y = (X[:, 0] > 0).astype(int)
    y[np.argsort(-X[:, :2].min(axis=1))[: n_rows // 20]] = 2
    return X, y


def stored(learner, path, asked, **parameters):
    truth = dict(zip(IDS, y, strict=True))

    def oracle(rows, sample_id):
        asked.extend(sample_id)
        return [truth[each] for each in sample_id]

    return learner(oracle=LabelStore(path, oracle), random_state=0, **parameters)


@pytest.mark.parametrize("n_rows", [1, 7, 20, 100, 333, 4_000, 10**6])
@pytest.mark.parametrize("delta", [0.5, 0.05, 1e-6])
def test_the_sample_is_the_smallest_that_meets_the_share(n_rows, delta):
    def chance_of_missing(size, region):
        return hypergeom.pmf(0, n_rows, region, size) if size and region else 1

    region, size = -(-n_rows // 20), sample_size(n_rows, 0.05, delta)
    assert chance_of_missing(size, region) <= delta + 1e-12
    assert chance_of_missing(size - 1, region) > delta - 1e-12
    met = round(share_met(n_rows, size, delta) * n_rows)
    assert met <= region
    assert chance_of_missing(size, met) <= delta + 1e-12
    assert chance_of_missing(size, met - 1) > delta - 1e-12


@pytest.mark.parametrize("ids", [None, IDS[:40], np.arange(40) // 2])
def test_every_row_is_as_likely_to_be_drawn_and_runs_of_rows_are_missed_as_often_as_proven(ids):
    samples = np.array([first_rows(40, ids, seed, 8) for seed in range(1_500)])
    assert chisquare(np.bincount(samples.ravel())).pvalue > 0.001
    missed = np.mean((samples >= 6).all(axis=1))
    assert missed == pytest.approx(hypergeom.pmf(0, 40, 6, 8), abs=0.035)


def test_the_order_outlasts_reordering_and_added_rows():
    for ids in (IDS, np.arange(1_000)):
        first = ids[first_rows(1_000, ids, 0, 50)]
        assert_array_equal(ids[::-1][first_rows(1_000, ids[::-1], 0, 50)], first)
        kept = first[np.isin(first, ids[:700])]
        assert_array_equal(ids[first_rows(700, ids[:700], 0, len(kept))], kept)
    large = first_rows(200_000, None, 0, 200_000)
    assert_array_equal(first_rows(200_000, None, 0, 50), large[:50])


@pytest.mark.filterwarnings("ignore:The class .* has only")
@pytest.mark.parametrize("base", [None, DummyClassifier()])
def test_no_stop_before_the_start_of_the_order_is_answered(learner, base):
    model = learner(base, random_state=0).fit(X[:400], y[:400])
    check = model.random_check_
    assert len(check.indices) >= sample_size(400, 0.05, 0.05)
    assert np.isin(check.indices, model.queried_indices_).all()
    assert check.share <= 0.05 == check.delta
    assert (check.n_wrong < 0.1 * check.n_tested) == (base is None)


def test_a_smaller_delta_or_epsilon_draws_more_of_the_same_order():
    X, y = blobs(3_000, gap=8)
    usual, wary, fine = (
        SplittingIndexLearner(random_state=0, **options).fit(X, y).random_check_
        for options in ({}, {"delta": 0.005}, {"epsilon": 0.01})
    )
    assert (len(usual.indices), len(wary.indices), len(fine.indices)) == (58, 102, 117)
    assert fine.share <= 0.025 < usual.share
    assert_array_equal(fine.indices[:58], usual.indices)


def test_a_budget_a_stop_from_outside_and_a_stream_claim_nothing(learner):
    n_queries = learner(random_state=0).fit(X, y).n_queries_
    short = learner(max_queries=n_queries - 10, random_state=0).fit(X, y)
    assert (short.termination_condition_, short.random_check_) == ("max_queries", None)
    run = learner(random_state=0).start(X)
    run.tell(run.ask(), y[run.ask()])
    assert run.random_check is run.finish().random_check_ is None
    assert AgnosticSelectiveSampler(random_state=0).partial_fit(X, y).random_check_ is None


def test_a_class_in_a_corner_is_met_and_looked_into(learner):
    X, y = with_a_corner(0)
    model = learner(random_state=0).fit(X, y)
    assert np.sum(y[model.queried_indices_] == 2) >= 10
    assert np.mean(model.transduction_[y == 2] == 2) > 0.3


def test_a_new_class_is_a_surprise_and_fresh_rows_are_drawn(learner):
    before = learner(random_state=0).fit(X, y)
    drawn = before.random_check_.indices
    answers = y.copy()
    answers[np.intersect1d(drawn, before.queried_indices_[-10:])[0]] = 2
    with pytest.warns(UserWarning, match="The class 2 has only"):
        check = learner(random_state=0).fit(X, answers).random_check_
    assert (before.random_check_.n_surprises, check.n_surprises) == (0, 1)
    assert len(check.indices) == 2 * len(drawn) == 2 * check.n_tested


def share_of_an_island_learnt(learner, seed):
    X, y = blobs(2_000, gap=6)
    before = learner(SVC(), random_state=seed).fit(X, y)
    # Rows that the run would not ask for, but for three of its random ones, become an island.
    unasked = np.setdiff1d(np.flatnonzero(y == 0), before.queried_indices_)
    drawn = before.random_check_.indices
    island = np.append(unasked[:120], drawn[y[drawn] == 0][-3:])
    X[island] = 1.6 * X[y == 0].mean(axis=0) + 0.2 * np.random.default_rng(0).normal(size=(123, 2))
    y[island] = 1
    model = learner(SVC(), random_state=seed).fit(X, y)
    return np.mean(model.predict(X[island]) == 1)


def test_a_region_that_contradicts_the_model_is_a_surprise_and_is_learnt(learner):
    assert np.mean([share_of_an_island_learnt(learner, seed) for seed in range(3)]) > 0.9


@pytest.mark.parametrize("seed", [0, 1, 2, 23])  # with 1 and 23, both classes contradict the model
def test_logistic_regression_escapes_the_margin_trap(seed):
    X, y = make_margin_trap(random_state=seed)
    assert AgnosticSelectiveSampler(random_state=seed).fit(X, y).score(X, y) > 0.97


def test_noise_is_no_surprise_and_its_answers_stand(learner):
    noisy = np.where(np.random.default_rng(0).random(len(y)) < 0.1, 1 - y, y)
    model = learner(random_state=0).fit(X, noisy)
    assert model.random_check_.n_surprises == 0 < model.random_check_.n_wrong
    assert_array_equal(model.transduction_[model.queried_indices_], noisy[model.queried_indices_])
    assert model.score(X, y) > 0.97


@pytest.mark.slow
def test_a_rival_that_wins_by_luck_sets_no_answer_aside():
    rng = np.random.default_rng(0)
    direction, rows = rng.standard_normal(20), rng.standard_normal((1_050_000, 20))
    scores = rows @ (4 * direction / np.linalg.norm(direction))
    truth = (scores + rng.logistic(size=len(rows)) > 0).astype(int)
    model = AgnosticSelectiveSampler(random_state=0).fit(rows[:-50_000], truth[:-50_000])
    assert model.score(rows[-50_000:], truth[-50_000:]) > 0.87


def test_an_unstable_base_is_not_surprised_until_the_pool_is_spent():
    X, y = make_classification(1_000, 12, n_informative=8, n_classes=4, random_state=0)
    model = SplittingIndexLearner(DecisionTreeClassifier(), epsilon=0.2, random_state=0).fit(X, y)
    assert model.termination_condition_ == "converged"
    assert model.random_check_.n_surprises <= 3


def test_skipping_random_rows_makes_the_stop_dearer(learner):
    honest = learner(random_state=0).fit(X, y)
    answers = y.astype(object)
    answers[honest.random_check_.indices[::2]] = None
    model, expert = label_with_expert(learner, X, answers)
    assert len(model.random_check_.indices) > len(honest.random_check_.indices) + 10
    assert np.isin(model.random_check_.indices, expert.asked).all()


def test_random_rows_are_asked_for_although_they_are_like_skipped_ones(learner):
    is_junk = np.random.default_rng(0).random(len(X)) < 0.3
    rows = np.where(is_junk[:, None], [0, 9] + X / 10, X)
    model, expert = label_with_expert(learner, rows, np.where(is_junk, None, y))
    assert is_junk[model.random_check_.indices].sum() > 10
    assert np.isin(model.random_check_.indices, expert.asked).all()


def test_it_waits_for_a_random_row_that_is_put_off_or_withdrawn(learner):
    model = learner(random_state=0).fit(X, y)
    late = model.random_check_.indices[
        np.isin(model.random_check_.indices, model.queried_indices_[-30:])
    ][0]
    run, was_put_off = learner(random_state=0).start(X), False
    while len(rows := run.ask()):
        assert run.random_check is None
        if late in rows and not was_put_off:
            run.postpone([late])
            rows, was_put_off = rows[rows != late], True
        run.tell(rows, y[rows])
        run = pickle.loads(pickle.dumps(run))
    assert_same_run(run.finish(), answer_all(run, y))
    assert_array_equal(run.random_check.indices, model.random_check_.indices)
    run.withdraw([late])
    assert run.random_check is run.finish().random_check_ is None
    run.postpone(run.ask())
    assert run.finish().termination_condition_ == "stopped"
    run.tell([late], [None])
    assert late in answer_all(run, y).random_check_.indices


def test_random_rows_with_known_labels_are_free(learner):
    drawn = learner(random_state=0).fit(X, y).random_check_.indices
    known = np.where(np.isin(np.arange(len(y)), drawn), y, None)
    model, expert = label_with_expert(learner, X, y, known=known)
    assert_array_equal(model.random_check_.indices, drawn)
    assert not np.isin(drawn, expert.asked).any()


def test_the_check_outlasts_a_restart_a_correction_and_reordering(learner, tmp_path):
    asked = []
    model = stored(learner, tmp_path / "job.db", asked).fit(X, sample_id=IDS)
    drawn, n_asked = IDS[model.random_check_.indices], len(asked)
    record = model.oracle._record
    noted = [each for it in record.entries if it.event == "draw" for each in it.details["ids"]]
    assert noted == drawn.tolist()
    model.oracle.update({asked[0]: 1 - y[asked[0] == IDS].item()})
    again = stored(learner, tmp_path / "job.db", asked).fit(X[::-1], sample_id=IDS[::-1])
    assert len(asked) == n_asked
    assert_array_equal(IDS[::-1][again.random_check_.indices], drawn)
    assert again.random_check_[1:] == model.random_check_[1:]


def test_added_rows_join_the_sample_and_the_earlier_ones_are_not_paid_twice(learner, tmp_path):
    asked = []
    before = stored(learner, tmp_path / "job.db", asked).fit(X[:700], sample_id=IDS[:700])
    after = stored(learner, tmp_path / "job.db", asked).fit(X, sample_id=IDS)
    drawn = after.random_check_.indices
    assert np.isin(drawn[drawn < 700], before.random_check_.indices).all()
    assert 5 < np.sum(drawn >= 700) < 35
    assert np.isin(IDS[drawn], asked).all()
    assert len(asked) == len(set(asked))


def test_removing_a_drawn_row_draws_a_new_sample(learner, tmp_path):
    before = stored(learner, tmp_path / "job.db", []).fit(X, sample_id=IDS)
    kept = np.delete(np.arange(len(X)), before.random_check_.indices[0])
    after = stored(learner, tmp_path / "job.db", []).fit(X[kept], sample_id=IDS[kept])
    assert np.isin(kept[after.random_check_.indices], before.random_check_.indices).mean() < 0.3


@pytest.mark.filterwarnings("ignore:The class .* has only")
@pytest.mark.parametrize("seed", range(3))
def test_passing_over_most_of_the_pool_does_not_spare_the_sample(learner, seed):
    X, y = blobs(400, gap=5)
    X[60:] = [0, 9] + X[60:] / 10
    answers = np.where(np.arange(400) < 60, y, None)
    model, expert = label_with_expert(learner, X, answers, random_state=seed)
    assert np.isin(model.random_check_.indices, expert.asked).all()


def test_skipping_every_row_in_doubt_does_not_spare_an_exact_class_the_sample():
    X, y = make_threshold(1_000, random_state=0)
    answers = np.where(np.abs(X[:, 0] - 0.5) < 0.02, None, y)
    model, expert = label_with_expert(SplittingIndexLearner, X, answers, ThresholdClassifier())
    assert model.termination_condition_ == "exhausted"
    assert np.isin(model.random_check_.indices, expert.asked).all()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The class .* has only")
def test_a_class_that_no_feature_betrays_is_met_as_often_as_proven(learner):
    """At a delta so large that other questions are too few to hide a fault in the sample."""
    X, y = blobs(400, gap=8)
    y[:20] = 2
    met = [
        2
        in y[learner(delta=0.3, use_shape=False, random_state=seed).fit(X, y).random_check_.indices]
        for seed in range(150)
    ]
    assert np.mean(met) > 0.62
