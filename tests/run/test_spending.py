"""What may be spent: a store's ceiling, scores, rows that are out, and an oracle of one class."""

import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import pytest
import sklearn.pipeline
from sklearn.inspection import permutation_importance
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.preprocessing import StandardScaler
from support import Expert, answer_all, blobs, by_sign, never, notes, only_known

from skactive import SplittingIndexLearner, StopLabeling
from skactive._search.search import Folder
from skactive.audit import certify_labels, evaluate
from skactive.model_selection import label_cost_scorer
from skactive.oracles import LabelStore

X, y = blobs(600, gap=1)
IDS = np.arange(len(X))
CEILING = "reached its max_queries"


def quick(oracle, **parameters):
    settings = {"use_shape": False, "random_state": 0} | parameters
    return SplittingIndexLearner(oracle=oracle, **settings)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "labels.db"


def test_a_ceiling_holds_over_fits_scores_audits_and_direct_calls(learner, path):
    expert = Expert(y)
    store = LabelStore(path, expert, max_queries=30)
    store.update({0: y[0]})
    model = learner(oracle=store, random_state=0).fit(X, sample_id=IDS)
    assert (model.termination_condition_, len(expert.asked)) == ("max_queries", 30)
    store.max_queries = 45
    model.score(X, sample_id=IDS)
    store.remove(expert.asked[0])  # it was paid for all the same
    for spend in (
        evaluate,
        partial(certify_labels, max_error=0.1),
        lambda _, X, sample_id: store(X, sample_id),
    ):
        with pytest.raises(StopLabeling, match=CEILING):
            spend(model, X, sample_id=IDS)
    assert len(expert.asked) == 45


def test_a_ceiling_holds_over_threads(path):
    expert = Expert(y)

    def spend(seed):
        store = LabelStore(path, expert, max_queries=70)
        model = quick(store, random_state=seed, resume=False, max_queries=15)
        try:
            evaluate(model.fit(X, sample_id=IDS), X, sample_id=IDS, random_state=seed)
        except (StopLabeling, ValueError) as error:
            return str(error)

    with ThreadPoolExecutor(4) as threads:
        assert all("max_queries" in error for error in threads.map(spend, range(4)))
    assert len(expert.asked) == len(set(expert.asked)) <= 70


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::sklearn.exceptions.FitFailedWarning")
def test_a_ceiling_holds_over_the_processes_of_a_search(path):
    store = LabelStore(path, by_sign, max_queries=90)
    search = GridSearchCV(quick(store, max_queries=30), {"delta": [0.05, 0.2]}, cv=3, n_jobs=2)
    with pytest.raises((RuntimeError, StopLabeling), match=CEILING):
        search.fit(X)
    assert 60 < len(store.history()) <= 90


def test_a_killed_fit_holds_nothing_of_the_ceiling(path, tmp_path):
    def killed(rows):
        shutil.copy(path, tmp_path / "as_killed.db")
        raise ConnectionError

    with pytest.raises(ConnectionError):
        quick(LabelStore(path, killed, max_queries=20), max_queries=20).fit(X, sample_id=IDS)
    store = LabelStore(tmp_path / "as_killed.db", by_sign, max_queries=20)
    assert len(store(X[:20], IDS[:20] + 1000)) == 20


@pytest.mark.parametrize("ceiling", [20, 8])
def test_a_fit_spends_the_ceiling_on_the_rows_that_an_abandoned_run_has_booked(path, ceiling):
    booked = quick(LabelStore(path, max_queries=20)).start(X, sample_id=IDS).ask()
    store = LabelStore(path, expert := Expert(y), max_queries=min(ceiling, len(booked)))
    model = quick(store, random_state=1).fit(X, sample_id=IDS)
    assert set(expert.asked) <= set(booked)
    assert (model.termination_condition_, len(expert.asked)) == ("max_queries", store.max_queries)


def test_a_subclass_of_the_store_keeps_to_a_budget_that_another_run_has_booked(path):
    class Own(LabelStore):
        def __call__(self, X, sample_id):
            return super().__call__(X, sample_id)

    run = quick(LabelStore(path), max_queries=30).start(X, sample_id=IDS)
    booked, expert = run.ask(), Expert(y)
    quick(Own(path, expert), max_queries=30, random_state=1).fit(X, sample_id=IDS)
    assert len({*booked, *expert.asked}) == len(expert.asked) == 30


def test_answers_that_a_full_disk_kept_out_of_the_file_count_towards_the_ceiling(path, monkeypatch):
    def fail(db, entries):
        raise sqlite3.OperationalError("database or disk is full")

    def oracle(rows):
        monkeypatch.setattr("skactive._record.store_file.write_entries", fail)
        return by_sign(rows)

    store = LabelStore(path, oracle, max_queries=10)
    with pytest.raises(sqlite3.OperationalError):
        store(X[:8], IDS[:8])
    monkeypatch.undo()
    store.oracle = by_sign
    with pytest.raises(StopLabeling, match=CEILING):
        store(X[8:16], IDS[8:16])
    assert len(LabelStore(path).to_dict()) == 10


def test_a_score_asks_for_no_row_that_is_handed_out(path):
    model = quick(None, max_queries=20).fit(X, y).set_params(oracle=LabelStore(path, never))
    model.start(X[:50], sample_id=IDS[:50]).ask(5)
    with pytest.raises(ValueError, match="handed out and have no answer"):
        model.score(X[:50], sample_id=IDS[:50])


@pytest.mark.parametrize("n", [None, 7])
def test_a_ceiling_holds_for_a_run_that_the_user_drives(path, n):
    run = quick(LabelStore(path, max_queries=24)).start(X, sample_id=IDS)
    while len(rows := run.ask(n)):
        run.tell(rows, y[rows])
    assert (len(run.labels), run.termination) == (24, "max_queries")


def test_two_runs_hand_out_different_rows_and_a_fit_asks_for_none_of_them(learner, path):
    rows, truth = blobs(600, gap=5)
    expert = Expert(truth)
    model = learner(oracle=LabelStore(path, expert), random_state=0)
    first, second = (model.start(rows, sample_id=IDS) for _ in range(2))
    sent = [*first.ask(10), *second.ask(10), *model.start(rows, sample_id=IDS).ask(10)]
    assert len(set(sent)) == 30
    with pytest.warns(UserWarning, match="without 30 rows that are handed out"):
        model.fit(rows, sample_id=IDS)
    model.oracle.update(dict(zip(sent[1:], truth[sent[1:]], strict=True)))
    assert not set(sent) & set(expert.asked)
    model.oracle.remove(sent[0])
    assert model.fit(rows, sample_id=IDS).termination_condition_ != "stopped"
    assert set(sent[1:]) <= set(model.queried_indices_) - set(expert.asked)


@pytest.mark.filterwarnings("ignore:The fit ended without")
@pytest.mark.parametrize("n", [5, 40])
def test_a_run_hands_out_no_row_that_a_fit_is_asking_for_just_then(path, n):
    asked, sent = [], []

    def oracle(rows, sample_id):
        if asked:
            raise StopLabeling
        asked.extend(sample_id)
        sent.extend(run.ask(n))
        return y[sample_id]

    run = quick(LabelStore(path)).start(X[:40], sample_id=IDS[:40])
    quick(LabelStore(path, oracle)).fit(X[:40], sample_id=IDS[:40])
    assert sent and asked and not set(sent) & set(asked)


def test_a_run_that_starts_again_offers_the_rows_that_are_out_until_they_are_answered(path):
    model = quick(LabelStore(path), max_queries=30)
    sent = model.start(X, sample_id=IDS).ask(10)
    assert set(sent) < set(answer_all(model.start(X, sample_id=IDS), y).queried_indices_)


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_permutation_importance_asks_for_one_sample_of_the_real_rows(n_jobs):
    expert = []
    model = quick(lambda rows: expert.extend(map(bytes, rows)) or by_sign(rows), max_queries=25)
    found = permutation_importance(model.fit(X), X, None, n_repeats=2, n_jobs=n_jobs)
    assert found.importances_mean[0] > 0.3 > abs(found.importances_mean[1])
    assert len(expert) == len(set(expert)) <= 125
    assert set(expert) <= set(map(bytes, X))


@pytest.mark.parametrize(("classes", "share"), [(None, "1.0%"), ([0, 1], "0.2%")])
def test_an_oracle_of_one_class_is_given_up_after_a_stated_sample(learner, classes, share):
    rows, expert = blobs(5000)[0], Expert(np.zeros(5000, dtype=int))
    model = learner(oracle=expert, classes=classes, use_shape=False, random_state=0)
    with pytest.warns(UserWarning, match=rf"random rows.*{share} of the pool.*skactive.pipeline"):
        model.fit(rows, sample_id=expert.ids)
    assert model.termination_condition_ == "one_class"
    assert len(expert.asked) < (450 if classes is None else 1450)
    assert model.predict_proba(rows[:1])[0, 0] == 1


def test_the_sample_for_a_second_class_is_asked_for_even_among_skipped_rows():
    rows, _ = blobs(3000, gap=8)
    run = quick(None).start(rows)
    with pytest.warns(UserWarning, match="random rows"):
        answer_all(run, np.where(by_sign(rows), None, 0))
    assert len(run._rounds.pool.drawn) > 280
    assert set(run._rounds.pool.drawn) <= set(run.labels)


def test_a_second_class_ends_the_search_for_one():
    rows, truth = blobs(3000, gap=6)
    run = quick(None).start(rows)
    while len(asked := run.ask()):
        run.tell(asked, [0] * len(asked))
    assert run.termination == "one_class"
    run.correct(list(run.labels), truth[list(run.labels)])
    assert answer_all(run, truth).termination_condition_ == "converged"


def test_an_oracle_that_gets_transformed_rows_is_told_how_to_get_the_users():
    model = sklearn.pipeline.make_pipeline(StandardScaler(), quick(lambda rows: rows["amount"] > 0))
    with pytest.raises(IndexError) as caught:
        model.fit(pd.DataFrame(X, columns=["amount", "age"]))
    assert "given rows as ndarray" in notes(caught)
    assert "skactive.pipeline" in notes(caught)


@pytest.mark.parametrize("scoring", ["f1_macro", {"f1": "f1_macro"}], ids=str)
def test_a_search_whose_scorer_needs_a_y_is_refused_before_a_question(scoring):
    with pytest.raises(ValueError, match=r"label_cost_scorer\(0, scoring='f1_macro'\)"):
        GridSearchCV(quick(never), {}, scoring=scoring, refit=False).fit(X)


@pytest.mark.parametrize("has_y", [False, True])
def test_the_manuals_recipe_for_another_score_and_for_gaps_in_y(has_y):
    def oracle(rows):
        return np.array(["ham", "spam"])[by_sign(rows)]

    known = only_known(oracle(X), IDS[::10]) if has_y else None
    scorer, cv = label_cost_scorer(0, scoring="f1_macro"), KFold(2, shuffle=True, random_state=0)
    search = GridSearchCV(quick(oracle, max_queries=25), {}, scoring=scorer, cv=cv)
    assert search.fit(X, known).best_score_ > 0.85


def test_sample_weight_is_refused_with_its_reason(learner):
    with pytest.raises(TypeError, match="chooses and weighs its rows itself"):
        learner(oracle=never).fit(X, sample_weight=np.ones(len(X)))


def test_a_search_clears_what_a_killed_one_has_left(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    # A kill leaves the folder with its files, and unlocked, as this copy is.
    folder = Folder()
    shutil.copytree(folder._path, f"{folder._path}-killed")
    del folder
    (left,) = tmp_path.iterdir()
    searches = [GridSearchCV(quick(by_sign, max_queries=5), {}, cv=2).fit(X) for _ in range(2)]
    assert not left.exists()
    assert len(list(tmp_path.iterdir())) == len(searches)
