"""Rerunning the same script is all that resuming takes."""

import pickle
import shutil
import sqlite3
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.preprocessing import StandardScaler
from support import (
    answer_all,
    assert_coherent,
    assert_same_run,
    blobs,
    notes,
    only_known,
    only_sampler,
    only_splitting,
)

from skactive import AgnosticSelectiveSampler, SplittingIndexLearner, StopLabeling
from skactive.hypotheses import IntervalClassifier
from skactive.model_selection import label_cost_scorer
from skactive.oracles import LabelStore
from skactive.pipeline import make_pipeline

X, y = blobs(700, gap=2)
IDS = np.arange(600)


class Person:
    """Answers by id, and quits after `patience` answers."""

    def __init__(self, patience=np.inf, truth=y):
        self.patience, self.truth, self.asked = patience, truth, []

    def __call__(self, rows, sample_id):
        for each in sample_id.tolist():
            if len(self.asked) >= self.patience:
                raise StopLabeling
            self.asked.append(each)
            yield self.truth[each]


@pytest.fixture
def store(tmp_path):
    return LabelStore(tmp_path / "labels.db")


@pytest.fixture
def sit(learner, store):
    """One run of the script. Returns the model and the ids that the person was asked for."""

    def sit(patience=np.inf, ids=IDS, rows=X, truth=y, known=None, **parameters):
        person = Person(patience, truth)
        model = learner(oracle=LabelStore(store.path, person), **{"random_state": 0, **parameters})
        return model.fit(rows[ids], known, sample_id=ids), person.asked

    return sit


@pytest.fixture
def sit_quickly(sit):
    """`sit` without the smoothing, for tests of which answers are asked for, kept and refused."""
    return partial(sit, use_shape=False)


def assert_uses_the_store(model, store, ids=IDS):
    stored = store.get_y(ids)
    rows = np.flatnonzero(pd.notna(stored))
    assert set(model.label_source_[rows]) <= {"known", "queried"}
    assert model.transduction_[rows].tolist() == stored[rows].tolist()


CHANGES = {
    "nothing": {},
    "appended": {"ids": np.arange(700)},
    "removed": {"ids": IDS[50:]},
    "reversed": {"ids": IDS[::-1]},
    "seed": {"random_state": 1},
    "class": {"classes": [0, 1, 2]},
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
@pytest.mark.parametrize("is_corrected", [False, True])
def test_every_answer_is_learnt_before_the_first_question(sit_quickly, store, change, is_corrected):
    _, asked = sit_quickly(45)
    if is_corrected:
        store.update({asked[2]: 1 - y[asked[2]]})
    model, _ = sit_quickly(0, **change)
    ids = change.get("ids", IDS)
    assert_uses_the_store(model, store, ids)
    assert sorted(ids[model.queried_indices_]) == sorted(set(asked) & set(ids))
    assert_coherent(model, X[ids])


@pytest.mark.parametrize(
    "given", [{"random_state": 0}, {"random_state": None, "use_shape": False}], ids=["seed", "none"]
)
def test_many_sittings_end_as_one_does(learner, sit, store, tmp_path, given):
    whole = LabelStore(shutil.copy(store.path, tmp_path / "whole.db"), Person())
    unbroken = learner(oracle=whole, **given).fit(X[IDS], sample_id=IDS)
    asked = [each for n in (7, 20, 13) for each in sit(n, **given)[1]]
    model, last = sit(**given)
    assert asked + last == whole.oracle.asked
    assert_same_run(model, unbroken)
    assert sit(**given)[1] == []


def test_a_crash_after_a_change_changes_nothing_either(learner, sit, store, tmp_path):
    sit(30, ids=IDS[:400])
    whole = LabelStore(shutil.copy(store.path, tmp_path / "whole.db"), Person())
    unbroken = learner(oracle=whole, random_state=0).fit(X[IDS], sample_id=IDS)
    sit(12)
    assert_same_run(sit()[0], unbroken)
    again, asked = sit()
    assert asked == []
    assert_same_run(again, unbroken)


@pytest.mark.parametrize("change", ["nothing", "reversed", "seed"])
def test_a_finished_job_stays_finished_after_a_correction(sit_quickly, store, change):
    first, asked = sit_quickly()
    store.update({asked[2]: 1 - y[asked[2]]})
    model, again = sit_quickly(**CHANGES[change])
    assert again == []
    assert model.termination_condition_ == first.termination_condition_
    assert_uses_the_store(model, store, CHANGES[change].get("ids", IDS))
    assert np.sum(model.label_source_ == "inferred") > np.sum(first.label_source_ == "inferred") / 2


def test_a_removed_answer_is_asked_for_again(sit_quickly, store):
    _, asked = sit_quickly()
    store.remove(asked[2])
    assert sit_quickly()[1] == [asked[2]]
    assert sit_quickly()[1] == []


def test_new_rows_or_settings_reopen_a_finished_job(sit_quickly):
    sit_quickly(ids=IDS[:100])
    assert sit_quickly()[1]


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
@only_sampler
def test_the_budget_is_for_all_sittings(sit_quickly, store, change):
    sit_quickly(25, max_queries=40)
    model, _ = sit_quickly(max_queries=40, **change)
    assert len(store.to_dict()) == 40
    assert model.termination_condition_ == "max_queries"
    assert sit_quickly(max_queries=40, **change)[1] == []


def test_another_pool_has_a_budget_of_its_own(sit_quickly):
    sit_quickly(ids=IDS[:300], max_queries=20)
    assert len(sit_quickly(ids=IDS[300:], max_queries=20)[1]) == 20


def test_imported_labels_are_known_and_free(sit, store):
    store.update({each: y[each] for each in range(30)})
    model, asked = sit(max_queries=40)
    assert len(asked) >= 30
    assert_uses_the_store(model, store)


def test_a_job_of_format_1_resumes_within_its_budget(learner, tmp_path):
    rows, truth = blobs(300)
    person = Person(truth=np.array(["ham", "spam"])[truth])
    old = shutil.copy(Path(__file__).parents[1] / "data" / "label_store_v1.db", tmp_path)
    store, ids = LabelStore(old, person), np.arange(300)
    store.remove("1")
    model = learner(oracle=store, max_queries=42).fit(rows, sample_id=ids)
    assert len(person.asked) == 42 - 39
    assert_uses_the_store(model, store, ids)


def test_answers_that_a_score_asked_for_are_kept_and_not_learnt(sit, store):
    first, _ = sit()
    first.score(X[:80], sample_id=IDS[:80])
    model, asked = sit()
    assert asked == []
    assert_uses_the_store(model, store)
    assert_array_equal(model.estimator_.coef_, first.estimator_.coef_)
    assert_array_equal(model._unaudited()[0], first.transduction_)
    assert_array_equal(model._unaudited()[1], first.label_source_)


def test_the_store_overrules_y_with_a_warning(sit, store):
    store.update({3: 1 - y[3], 4: None})
    with pytest.warns(UserWarning, match="differ on 1 rows.* id 3"):
        model, _ = sit(0, known=only_known(y[IDS], range(20)))
    assert model.transduction_[[3, 4]].tolist() == [1 - y[3], y[4]]


def test_a_correction_during_the_fit_reaches_its_model(learner, store):
    def oracle(rows, sample_id):
        for first in list(store.to_dict())[:1]:
            store.update({first: 1 - y[first]})
        return y[sample_id]

    model = learner(oracle=LabelStore(store.path, oracle), max_queries=40, random_state=0)
    assert_uses_the_store(model.fit(X[IDS], sample_id=IDS), store)


def test_rows_that_share_an_id_all_get_its_answer(sit_quickly, store):
    ids = IDS % 200
    sit_quickly(20, ids=ids)
    assert_uses_the_store(sit_quickly(5, ids=ids)[0], store, ids)
    assert len(store.to_dict()) == 25


def test_an_exact_class_resumes_after_a_correction(sit, store):
    rows = np.random.default_rng(0).uniform(size=(700, 1))
    truth = ((rows > 0.3) & (rows < 0.6)).ravel().astype(int)
    given = {"rows": rows, "truth": truth, "estimator": IntervalClassifier()}
    _, asked = sit(**given)
    store.update({asked[1]: None})
    model, _ = sit(**given)
    assert sit(**given)[1] == []
    assert_uses_the_store(model, store)
    assert np.mean(model.transduction_ == truth[IDS]) > 0.95


def test_a_proven_stop_has_to_be_earned_again_after_a_correction(learner):
    rows = np.random.default_rng(0).uniform(size=(500, 1))
    truth = ((rows > 0.3) & (rows < 0.6)).ravel().astype(int)
    run = learner(IntervalClassifier(), random_state=0).start(rows)
    first = answer_all(run, truth).queried_indices_[:1]
    run.correct(first, [None])
    assert run.termination is None
    assert run.finish().termination_condition_ == "stopped"
    assert answer_all(run, truth).termination_condition_ != "stopped"


def test_a_stream_resumes(store):
    def stream(patience):
        person = Person(patience)
        model = AgnosticSelectiveSampler(oracle=LabelStore(store.path, person))
        for chunk in np.array_split(IDS, 4):
            assert_uses_the_store(model.partial_fit(X[chunk], sample_id=chunk), store, chunk)
        return person.asked

    asked = stream(np.inf)
    assert stream(np.inf) == []
    store.update({asked[2]: 1 - y[asked[2]]})
    assert not {*stream(np.inf)} & {*asked}


def test_a_pipeline_and_a_clone_resume(learner, sit, store):
    sit(30)
    pipeline = make_pipeline(StandardScaler(), learner(oracle=LabelStore(store.path, Person(0))))
    fitted = clone(pipeline).fit(X, sample_id=np.arange(700))
    assert fitted[-1].n_queries_ == 30


def test_without_resuming_the_store_is_only_a_cache(learner, sit):
    sit(30, random_state=5)
    model, _ = sit(resume=False, max_queries=40)
    assert_same_run(model, learner(max_queries=40, random_state=0).fit(X[IDS], y[IDS]))


@only_splitting
def test_candidates_do_not_depend_on_their_order_and_the_refit_uses_all(learner, tmp_path):
    def search(budgets, name):
        store = LabelStore(tmp_path / name, Person())
        model = learner(oracle=store, random_state=0, use_shape=False)
        scorer = label_cost_scorer(1e-3, n_samples=20)
        grid = GridSearchCV(model, {"max_queries": budgets}, scoring=scorer, cv=KFold(2))
        with sklearn.config_context(enable_metadata_routing=True):
            grid.fit(X[IDS], sample_id=IDS)
        assert_uses_the_store(grid.best_estimator_, store)
        assert 0 < grid.best_estimator_.n_queries_ <= grid.best_params_["max_queries"]
        return grid.cv_results_["mean_test_score"].tolist(), store.oracle.asked

    scores, _ = search([15, 30], "a.db")
    assert search([30, 15], "b.db")[0] == scores[::-1]
    assert search([15, 30], "a.db") == (scores, [])


@pytest.mark.parametrize("scoring", [None, label_cost_scorer(0), {"a": label_cost_scorer(0)}])
def test_a_search_whose_scorer_will_lack_ids_fails_before_asking(learner, store, scoring):
    model = learner(oracle=LabelStore(store.path, person := Person()))
    model = sklearn.pipeline.Pipeline([("scale", StandardScaler()), ("learn", model)])
    search = GridSearchCV(model, {}, scoring=scoring, cv=2, refit=False)
    with pytest.raises(ValueError, match="enable_metadata_routing"):  # warnings are errors here
        search.fit(X[IDS], learn__sample_id=IDS)
    assert person.asked == []


@pytest.mark.parametrize("bad", [None, np.nan, 1.5])
def test_one_bad_id_is_refused_before_any_question(learner, store, bad):
    model = learner(oracle=LabelStore(store.path, person := Person()))
    with pytest.raises(ValueError, match="at position 599"):
        model.fit(X[IDS], sample_id=[*range(599), bad])
    assert person.asked == []


NAMES = np.array(["ham", "spam"], dtype=object)


@pytest.mark.parametrize("is_declared", [False, True])
@pytest.mark.parametrize(
    ("names", "slip", "advice"),
    [
        (NAMES, " ham", "means 'ham'"),
        (NAMES, "Ham", "means 'ham'"),
        (NAMES, "", "answer None"),
        (NAMES, "nan", "answer None"),
        (np.array([0, 1], dtype=object), "1", "means 1"),
    ],
)
@only_splitting
def test_one_slip_is_named_and_blocks_nothing(
    learner, sit_quickly, store, names, slip, advice, is_declared
):
    given = {"classes": list(names) if is_declared else None, "max_queries": 25}
    first = learner(use_shape=False, random_state=0, **given).start(X[IDS]).ask().tolist()
    truth = names[y]
    truth[first[3]] = slip
    with pytest.raises(
        ValueError, match=rf"id {first[3]} .*{advice}.*store.update\(\{{{first[3]}:"
    ):
        sit_quickly(truth=truth, **given)
    assert set(store.to_dict()) == set(first) - {first[3]}
    assert slip in [entry["label"] for entry in store.history()]
    model, asked = sit_quickly(truth=names[y], **given)
    assert asked[0] == first[3]
    assert model.classes_.tolist() == list(names)
    assert len(store.to_dict()) == 25


def test_a_slip_that_came_first_is_named_too(learner, sit_quickly, store):
    first = learner(random_state=0, batch_size=1).start(X[IDS]).ask()[0]
    truth = NAMES[y]
    truth[first] = truth[first].title()
    with pytest.raises(ValueError, match=f"Only id {first} has that one"):
        sit_quickly(truth=truth, batch_size=1)
    store.update({first: truth[first].lower()})
    assert sit_quickly(0)[0].n_queries_ == len(store.history()) - 1


def test_a_slip_without_a_store_keeps_the_other_answers(learner):
    model = learner(oracle=lambda rows: ["Ham"] + ["ham"] * (len(rows) - 1), batch_size=5)
    with pytest.raises(ValueError, match=r"row \d+ is 'Ham'.*means 'ham'"):
        model.fit(X)
    assert list(model.interrupted_run_.labels.values()) == ["ham"] * 4


def test_a_slip_in_the_store_is_named_before_any_question(sit, store):
    store.update({1: "ham", 2: "ham", 3: "Ham "})
    with pytest.raises(ValueError, match=r"store.update\(\{3: 'ham'\}\)"):
        sit(truth=NAMES[y])
    assert len(store.history()) == 3


def test_an_undeclared_class_stays_stored_until_it_is_declared(sit, store):
    with pytest.raises(ValueError, match="outside classes"):
        sit(classes=[0, 2])
    stored = store.to_dict()
    assert 1 in stored.values()
    assert sit(0, classes=[0, 1])[0].n_queries_ == len(stored)


def test_letters_of_either_case_are_classes(sit):
    assert sit(20, truth=np.array(["a", "A"])[y])[0].classes_.tolist() == ["A", "a"]


@pytest.mark.parametrize("shift", [-1, 1])
def test_a_miscounted_batch_is_not_used_by_the_next_run(learner, sit_quickly, store, shift):
    def oracle(rows, sample_id):
        yield from y[sample_id][1:] if shift < 0 else [0, *y[sample_id]]

    with pytest.raises(ValueError, match="one label per row"):
        learner(oracle=LabelStore(store.path, oracle), random_state=0).fit(X[IDS], sample_id=IDS)
    model, _ = sit_quickly(30)
    assert_array_equal(model.transduction_[model.queried_indices_], y[model.queried_indices_])


def test_a_full_disk_is_named_and_the_answers_are_in_the_run(learner, store, monkeypatch):
    def connect(*args, connect=sqlite3.connect, **options):
        db = connect(*args, **options)
        if asked:
            db.execute("PRAGMA max_page_count = 1")  # it cannot grow any more
        return db

    def oracle(rows, sample_id):
        asked.extend(sample_id.tolist())
        return y[sample_id]

    asked, model = [], learner(oracle=LabelStore(store.path, oracle, labeler="x" * 5000))
    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", connect)
        with pytest.raises(sqlite3.OperationalError, match=r"labels\.db.*full") as caught:
            model.fit(X[IDS], sample_id=IDS)
    assert "interrupted_run_" in notes(caught)
    run = model.interrupted_run_
    assert list(run.labels) == asked != list(store.to_dict())
    rows = run.ask()
    run.tell(rows, y[rows])
    assert store.to_dict() == run.labels


def test_a_run_resumes_from_the_store_and_saves_to_it(learner, sit, store):
    _, asked = sit(25)
    run = learner(oracle=store, random_state=0).start(X[IDS], sample_id=IDS)
    assert list(run.labels) == asked
    run = pickle.loads(pickle.dumps(run))
    a, b, c = rows = run.ask(3)
    run.tell([a], [y[a]], labeler="ann")
    store.update({b: y[b]})
    run.correct([asked[0]], [None], labeler="bo")
    run.withdraw([asked[1]])
    assert run.ask().tolist()[:2] == [asked[1], c]
    assert run.labels == store.to_dict()
    last = [(entry["event"], entry["labeler"]) for entry in store.history()[-4:]]
    assert last == [("answer", "ann"), ("answer", None), ("correction", "bo"), ("removal", None)]
    assert not set(rows) & set(asked)


def test_a_pickled_run_outlives_its_store(learner, sit, store):
    sit(25)
    saved = pickle.dumps(learner(oracle=store, random_state=0).start(X[IDS], sample_id=IDS))
    store.path.unlink()
    with pytest.warns(UserWarning, match="is gone"):
        assert pickle.loads(saved).finish().n_queries_ == 25


def test_a_stop_is_not_restored_without_the_known_labels_of_its_sample(tmp_path):
    X, ids = np.random.default_rng(0).normal(size=(1000, 3)), np.arange(1000)
    y = (X[:, 0] > 0).astype(int)
    store = LabelStore(tmp_path / "labels.db", lambda rows: (rows[:, 0] > 0).astype(int))
    model = SplittingIndexLearner(oracle=store, random_state=0)
    model.fit(X, only_known(y, ids[:400]), sample_id=ids)
    others = np.setdiff1d(ids[400:], model.queried_indices_)[:400]
    model.fit(X, only_known(y, others), sample_id=ids)
    assert set(model.label_source_[model.random_check_.indices]) <= {"known", "queried"}
