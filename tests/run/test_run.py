"""Ask and tell, budgets, batches and the progress bar."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC
from support import (
    answer_all,
    assert_coherent,
    assert_same_run,
    blobs,
    label_with_expert,
    never,
    only_known,
)

X, y = blobs()


@pytest.fixture
def run(learner):
    return learner(oracle=never, random_state=0).start(X)


@pytest.fixture(scope="module")
def reference(learner):
    return learner(random_state=0).fit(X, y)


def test_rows_are_offered_until_they_are_answered(run):
    first = run.ask().tolist()
    run.ask()[:] = -1
    assert run.ask().tolist() == first
    run.tell(first[1:], y[first[1:]])
    assert run.ask().tolist() == first[:1]


def test_the_order_of_the_answers_does_not_matter(run, reference):
    while len(positions := run.ask()):
        for position in positions[::-1]:
            run.tell([position], [y[position]])
    model = run.finish()
    assert sorted(model.queried_indices_) == sorted(reference.queried_indices_)
    assert_array_equal(model.predict_proba(X), reference.predict_proba(X))


def test_a_run_that_is_done_stays_done(run, reference):
    answer_all(run, y)
    assert len(run.ask()) == len(run.ask()) == 0
    assert_same_run(run.finish(), reference)


def test_finishing_early_gives_a_model_and_the_run_goes_on(run, reference):
    while len(positions := run.ask()):
        run.tell(positions[:7], y[positions[:7]])
        model = run.finish()
        assert model.termination_condition_ == "stopped"
        assert model.queried_indices_.tolist() == list(run.labels)
        assert_coherent(model, X)
    assert_same_run(run.finish(), reference)


def test_labels_lists_the_answers_in_order(run):
    a, b, c = run.ask()[:3].tolist()
    run.tell([c, a], ["spam", None])
    run.tell([b], iter(["ham"]))
    assert list(run.labels.items()) == [(c, "spam"), (a, None), (b, "ham")]


def test_start_takes_known_labels_and_ids(learner):
    known = only_known(y, range(10))
    run = learner(random_state=0).start(X, known, sample_id=range(1000, 1300))
    assert_array_equal(run.sample_id[run.ask()], run.ask() + 1000)
    fitted = learner(oracle=lambda rows, sample_id: y[sample_id - 1000], random_state=0)
    assert_same_run(answer_all(run, y), fitted.fit(X, known, sample_id=range(1000, 1300)))


@pytest.mark.parametrize("base", [None, SVC(), RandomForestClassifier(n_estimators=4)], ids=repr)
def test_a_run_pickles_at_any_point(learner, base):
    def reloaded(run):
        return pickle.loads(pickle.dumps(run))

    model = learner(base, oracle=lambda rows: never(rows), max_queries=55, random_state=0)
    run = reloaded(model.start(X))
    while len(positions := run.ask()):
        for half in np.array_split(positions, 2):
            run = reloaded(run)
            run.tell(half, y[half])
        run = reloaded(run)
    assert model.oracle is not None
    assert_same_run(reloaded(run).finish(), model.set_params(oracle=None).fit(X, y))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda rows: ([rows[0], 10_000], [0, 1]), "10000 was not asked for"),
        (lambda rows: ([rows[0], rows[0]], [0, 1]), "more than once"),
        (lambda rows: (rows + 0.0, y[rows]), "list of integers"),
        (lambda rows: (rows[0], y[rows[0]]), "list of integers"),
        (lambda rows: (rows, y[rows][1:]), "one label per row"),
        (lambda rows: (rows[:2], [1, 0.5]), "continuous"),
    ],
)
def test_a_refused_tell_records_nothing(run, reference, spoil, message):
    with pytest.raises(ValueError, match=message):
        run.tell(*spoil(run.ask()))
    assert run.labels == {}
    assert_same_run(answer_all(run, y), reference)


def test_a_row_cannot_be_answered_twice(run):
    position = run.ask()[0]
    run.tell([position], [0])
    with pytest.raises(ValueError, match="answered already"):
        run.tell([position], [1])
    assert run.labels == {position: 0}


def test_finishing_with_no_label(run):
    with pytest.raises(ValueError, match="no label to learn from"):
        run.finish()


@pytest.mark.parametrize("budget", [1, 2, 7, 33])
@pytest.mark.parametrize("batch_size", ["auto", 5])
def test_the_budget_is_spent_and_never_passed(learner, budget, batch_size):
    X, y = blobs(gap=1)
    answers = np.where(np.arange(len(y)) % 50 == 49, None, y)
    model, expert = label_with_expert(
        learner,
        X,
        answers,
        known=only_known(y, [0]),
        max_queries=budget,
        batch_size=batch_size,
        use_shape=False,
    )
    assert len(expert.asked) == model.n_queries_ == budget
    assert model.termination_condition_ == "max_queries"
    assert_coherent(model, X)


def test_a_budget_of_zero_learns_from_the_known_labels(learner):
    model = learner(oracle=never, max_queries=0).fit(X, only_known(y, range(12)))
    assert (model.n_queries_, model.termination_condition_) == (0, "max_queries")
    assert_allclose(model.estimator_.coef_, LogisticRegression().fit(X[:12], y[:12]).coef_)


def test_a_budget_that_is_not_reached_is_not_blamed(learner, reference):
    model = learner(max_queries=len(X), random_state=0).fit(X, y)
    assert model.termination_condition_ == reference.termination_condition_ != "max_queries"
    whole = learner(max_queries=6, random_state=0).fit(X[:6], y[:6])
    assert whole.termination_condition_ == "exhausted"


@pytest.mark.parametrize("batch_size", [1, 3, np.int64(8)])
def test_batch_size_is_the_most_rows_in_one_call(learner, batch_size):
    _, expert = label_with_expert(
        learner, X, y, batch_size=batch_size, max_queries=40, use_shape=False
    )
    sizes = [len(batch) for batch in expert.batches]
    assert min(sizes) >= 1
    assert max(sizes) == batch_size


def test_the_progress_bar_shows_rows_seen_and_labels_asked(learner, reference, capsys):
    assert capsys.readouterr() == ("", "")
    model = learner(verbose=1, random_state=0).fit(X, y)
    out, err = capsys.readouterr()
    last = err.strip().split("\r")[-1]
    assert not out
    assert "rows seen" in last
    assert "300/300" in last
    assert f"labels asked={model.n_queries_}]" in last
    assert_same_run(model, reference)


def test_ask_gives_as_many_new_rows_as_wanted(run):
    first, second = run.ask(70), run.ask(50)
    assert len({*first, *second}) == 120
    run.tell(first, y[first])
    assert_array_equal(run.outstanding, second)
    third = run.ask(5)
    assert not set(third) & {*first, *second}
    assert_coherent(answer_all(run, y), X)
    assert run.termination in ("converged", "exhausted")


def test_outstanding_rows_count_towards_the_budget(learner):
    run = learner(max_queries=30, random_state=0).start(X)
    assert [len(run.ask(20)) for _ in range(3)] == [20, 10, 0]
    assert run.termination is None
    assert answer_all(run, y).n_queries_ == 30
    assert run.termination == "max_queries"


def test_a_row_that_is_never_answered_holds_nothing_up(run):
    run.ask(1)
    while len(rows := run.ask(10)):
        run.tell(rows, y[rows])
    assert len(run.outstanding) == 1
    assert run.finish().score(X, y) > 0.9


def test_a_correction_reaches_the_next_model_and_not_the_last(run):
    rows = run.ask(30)
    run.tell(rows, y[rows])
    first = run.finish()
    before = first.predict(X)
    run.correct(rows, 1 - y[rows])
    assert np.mean(run.finish().predict(X) != before) > 0.9
    assert_array_equal(first.predict(X), before)
    assert_array_equal(first.transduction_[rows], y[rows])


def test_a_class_goes_with_its_last_label(run):
    rows = run.ask(30)
    run.tell(rows, [-5, *y[rows[1:]]])
    run.ask()
    run.correct(rows[:1], y[rows[:1]])
    model = answer_all(run, y)
    assert model.classes_.tolist() == [0, 1]
    assert model.score(X, y) > 0.9


def test_a_withdrawn_row_comes_next_and_a_postponed_one_last(run):
    a, b, *others = run.ask()
    run.postpone([a])
    run.tell([b, *others], y[[b, *others]])
    run.withdraw([b])
    assert b not in run.labels
    assert run.ask(1).tolist() == [b]
    order = answer_all(run, y).queried_indices_.tolist()
    assert order.index(a) >= len(order) - 20 > order.index(b)
    with pytest.raises(ValueError, match="has no answer"):
        run.withdraw([min(set(range(300)) - set(order))])


def test_a_class_can_be_added_midway(learner):
    run = learner(classes=[0, 1], random_state=0).start(X)
    rows = run.ask()[:3]
    with pytest.raises(ValueError, match="outside classes"):
        run.tell(rows, [0, 1, 2])
    run.add_class(2)
    run.tell(rows, [0, 1, 2])
    assert run.finish().classes_.tolist() == [0, 1, 2]
    with pytest.raises(ValueError, match="cannot be mixed"):
        run.add_class("3")


@pytest.mark.parametrize("budget", [None, 25])
def test_a_run_goes_on_after_a_stop(learner, budget):
    run = learner(max_queries=budget, random_state=0).start(X)
    n_before = answer_all(run, y).n_queries_
    run.extend(25)
    assert run.termination is None
    model = answer_all(run, y)
    assert model.n_queries_ == n_before + 25
    assert_coherent(model, X)


def test_known_labels_need_no_oracle_when_nothing_is_to_be_asked(learner):
    model = learner(max_queries=0).fit(X, only_known(y, range(12)))
    assert_allclose(model.estimator_.coef_, LogisticRegression().fit(X[:12], y[:12]).coef_)
