"""An answer belongs to the content of one row. Where an id's content changes, the user decides."""

import tempfile
from contextlib import nullcontext
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn.pipeline
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.preprocessing import StandardScaler
from support import blobs, by_sign, never

from skactive import AgnosticSelectiveSampler, SplittingIndexLearner
from skactive.audit import certify_labels, evaluate, verify_labels
from skactive.model_selection import label_cost_scorer
from skactive.oracles import LabelStore
from skactive.pipeline import make_pipeline

X, OTHER = blobs(200)[0], blobs(200, seed=1)[0]
IDS = np.arange(len(X))
CHANGED = "ids have other content now"


def quick(oracle, **parameters):
    settings = {"max_queries": 25, "use_shape": False, "random_state": 0} | parameters
    return SplittingIndexLearner(oracle=oracle, **settings)


def assert_given_labels_are_true(model, truth):
    is_given = np.isin(model.label_source_, ["known", "queried"])
    assert is_given.any()
    assert (model.transduction_ == np.asarray(truth))[is_given].all()


@pytest.fixture
def store(tmp_path):
    return LabelStore(tmp_path / "labels.db", by_sign)


@pytest.mark.parametrize("depth", [1, 2])
def test_clones_that_the_user_makes_are_independent(depth):
    def oracle(rows, sample_id):
        return truth[sample_id]

    template = sklearn.pipeline.make_pipeline(StandardScaler(), quick(oracle))
    template = template if depth == 1 else clone(template)
    for rows in (X, OTHER):
        rows = np.column_stack([IDS, rows])  # a sorted column makes the two tables look alike
        truth = by_sign(rows[:, 1:])
        model = clone(template).fit(rows, splittingindexlearner__sample_id=IDS)
        assert_given_labels_are_true(model[-1], truth)


def test_a_model_from_a_cross_validation_scores_another_table_on_its_own_answers():
    model = sklearn.pipeline.make_pipeline(StandardScaler(), quick(by_sign))
    model[0].set_output(transform="pandas")
    fitted = cross_validate(model, pd.DataFrame(X), cv=2, return_estimator=True)["estimator"]
    assert fitted[0].score(pd.DataFrame(-X)) > 0.85


@pytest.mark.parametrize("scale", [False, True], ids=["bare", "behind a scaler"])
def test_a_search_over_two_tables_with_the_same_index_keeps_them_apart(scale):
    table = pd.concat([pd.DataFrame(X), pd.DataFrame(-X)]).set_axis([*IDS + 1] * 2)
    model = sklearn.pipeline.make_pipeline(StandardScaler(), quick(by_sign))
    model = model.set_output(transform="pandas") if scale else model[-1]
    with pytest.warns(UserWarning, match="its own labels") if scale else nullcontext():
        search = GridSearchCV(model, {}, cv=2).fit(table)
    assert search.best_score_ > 0.85


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::sklearn.exceptions.FitFailedWarning")
def test_a_search_stops_if_only_some_candidates_keep_the_index():
    renumber = sklearn.preprocessing.FunctionTransformer(lambda X: X.reset_index(drop=True) * 2)
    model = sklearn.pipeline.Pipeline([("step", "passthrough"), ("learn", quick(by_sign))])
    with pytest.raises(RuntimeError, match="others renumber the rows"):
        GridSearchCV(model, {"step": ["passthrough", renumber]}, cv=3).fit(pd.DataFrame(X))


@pytest.mark.parametrize(
    "use",
    [
        lambda model: evaluate(model, OTHER, sample_id=IDS),
        lambda model: model.score(OTHER, sample_id=IDS),
        lambda model: model.fit(OTHER, sample_id=IDS),
        lambda model: model.fit(np.delete(X, 0, axis=0), sample_id=IDS[:-1]),
        lambda model: model.start(pd.DataFrame(X[::-1]), sample_id=IDS),
        lambda model: model.oracle(OTHER.tolist(), IDS),
        lambda model: verify_labels(by_sign(X), X=OTHER, oracle=model.oracle, sample_id=IDS),
        lambda model: AgnosticSelectiveSampler(oracle=model.oracle).partial_fit(
            OTHER, sample_id=IDS
        ),
    ],
)
def test_other_rows_under_answered_ids_are_refused_before_a_question(store, use):
    model = quick(store).fit(X, sample_id=IDS)
    before, store.oracle = store.history(), never
    with pytest.raises(ValueError, match=rf"{CHANGED}.*:\n  id \d+, answered ., is now \["):
        use(model)
    assert store.history() == before


def test_behind_a_scaler_a_deleted_row_is_refused(store):
    model = sklearn.pipeline.make_pipeline(StandardScaler(), quick(store))
    model.fit(X, splittingindexlearner__sample_id=IDS)
    with pytest.raises(ValueError, match=CHANGED):
        model.fit(X[1:], splittingindexlearner__sample_id=IDS[:-1])


@pytest.mark.parametrize("choice", ["keep", "ask"])
@pytest.mark.parametrize("n_edited", [1, 25])
def test_the_user_says_what_becomes_of_an_edited_rows_answer(store, choice, n_edited):
    edited = quick(store).fit(X, sample_id=IDS).queried_indices_[:n_edited]
    rows = X.copy()
    rows[edited] *= -1
    with pytest.raises(ValueError, match=f"{CHANGED}, in {n_edited} of"):
        quick(store).fit(rows, sample_id=IDS)
    quick(LabelStore(store.path, by_sign, on_changed_row=choice)).fit(rows, sample_id=IDS)
    answered_for = X if choice == "keep" else rows
    assert store.get_y(edited).tolist() == by_sign(answered_for)[edited].tolist()
    quick(LabelStore(store.path, never)).fit(rows, sample_id=IDS)  # it is settled for good


@pytest.mark.parametrize(
    "edit", [lambda rows: rows[7].fill(9), lambda rows: rows.__imul__([1, 100])]
)
def test_an_audit_refuses_rows_that_were_edited_since_the_fit(edit):
    model, rows = quick(by_sign).fit(X), X.copy()
    edit(rows)
    with pytest.raises(ValueError, match="other rows than the learner"):
        certify_labels(model.set_params(oracle=never), rows, max_error=0.05)


def test_an_audit_knows_the_pool_behind_a_step_that_rounds_differently(store):
    rows = np.random.default_rng(0).normal(size=(200, 30))
    model = sklearn.pipeline.make_pipeline(PCA(5, svd_solver="full"), quick(store))
    model.fit(rows, splittingindexlearner__sample_id=IDS)
    assert evaluate(model, rows, sample_id=IDS).n_queries == 175


@pytest.mark.parametrize("ids", [(None, None), (IDS, None), (None, IDS)], ids=str)
def test_a_store_knows_rows_by_their_content_where_there_are_no_ids(store, ids):
    first, second = ids
    model = quick(store).fit(X, sample_id=first)
    store.oracle = never
    model.fit(X[::-1], sample_id=None if second is None else second[::-1])
    assert model.n_queries_ == 25
    assert_given_labels_are_true(model, by_sign(X[::-1]))


def test_checks_by_id_alone_and_fits_to_the_rows_share_a_store(tmp_path):
    store = LabelStore(tmp_path / "labels.db", lambda rows, sample_id: by_sign(X)[sample_id])
    for _ in range(2):
        verify_labels(by_sign(X), oracle=store, sample_id=IDS, max_error=0.2)
        assert_given_labels_are_true(quick(store).fit(X, sample_id=IDS), by_sign(X))


def test_a_search_behind_a_scaler_keeps_its_answers_in_a_store(store):
    model = sklearn.pipeline.make_pipeline(StandardScaler(), quick(store))
    search = GridSearchCV(model, {}, cv=2, scoring=label_cost_scorer(0, 20))
    with sklearn.config_context(enable_metadata_routing=True):
        n_asked = len(search.fit(X, sample_id=IDS).estimator[-1].oracle.history())
        evaluate(search.fit(X, sample_id=IDS), X, sample_id=IDS, n_samples=1)
        assert len(store.history()) <= n_asked + 1
        with pytest.raises(ValueError, match=CHANGED):
            search.fit(OTHER, sample_id=IDS)


def test_ids_that_a_spreadsheet_has_retyped_are_refused(store):
    ids = [f"{each:05}" for each in IDS]
    sent = quick(store).start(X, sample_id=ids).ask(5)
    with pytest.raises(ValueError, match=f"looks like its id '{sent[0]:05}'"):
        store.update(dict.fromkeys(sent.tolist(), 1))
    store.update({ids[row]: 1 for row in sent})
    with pytest.raises(ValueError, match="looks like its id"):
        quick(store).fit(X, sample_id=IDS)
    assert len(store.history()) == 5


def test_a_large_column_hides_no_edit_of_a_small_one():
    rows = np.column_stack([X, 1.7e12 + IDS])
    model = quick(by_sign, estimator=make_pipeline(StandardScaler(), LogisticRegression())).fit(
        rows
    )
    rows[model.queried_indices_[0], 0] += 1e-3
    with pytest.raises(ValueError, match="other rows than the learner"):
        certify_labels(model, rows, max_error=0.1)


def test_a_run_refuses_answers_that_were_saved_for_other_rows_after_it_began(store):
    run = quick(store).start(X, sample_id=IDS)
    quick(store).fit(OTHER, sample_id=IDS)
    with pytest.raises(ValueError, match=CHANGED):
        run.ask()


@pytest.mark.parametrize("step", [None, StandardScaler()], ids=["bare", "scaled"])
def test_equal_rows_with_ids_of_their_own_are_different_things_in_a_search(step):
    rows, truth = np.sign(X), IDS % 3 == 0
    model = quick(lambda rows, sample_id: truth[sample_id], max_queries=10)
    model = model if step is None else sklearn.pipeline.make_pipeline(step, model)
    with sklearn.config_context(enable_metadata_routing=True):
        search = GridSearchCV(model, {}, cv=2, scoring=label_cost_scorer(0, 20))
        best = search.fit(rows, sample_id=IDS).best_estimator_
    assert_given_labels_are_true(best if step is None else best[-1], truth)


def test_without_ids_a_store_goes_by_the_users_own_rows_and_their_columns_names(store):
    store.oracle = lambda rows: rows["a"] > 0
    for columns in (["a", "b"], ["b", "a"]):
        table = pd.DataFrame(X, columns=columns)
        assert_given_labels_are_true(quick(store).fit(table), table["a"] > 0)
    with pytest.raises(ValueError, match="cannot know them by their content"):
        sklearn.pipeline.make_pipeline(StandardScaler(), quick(store)).fit(table)


def test_a_search_stores_its_scorers_answers_under_their_ids_without_routing(tmp_path):
    store = LabelStore(tmp_path / "labels.db", lambda rows, sample_id: by_sign(X)[sample_id])
    GridSearchCV(make_pipeline(StandardScaler(), quick(store)), {}, cv=2).fit(X, sample_id=IDS)
    assert store.get_y(IDS).tolist() == by_sign(X).tolist()


def test_a_search_that_fails_before_its_refit_loses_no_answer():
    asked = []
    model = quick(lambda rows: asked.extend(map(bytes, rows)) or by_sign(rows))
    with pytest.raises(ZeroDivisionError):
        GridSearchCV(model, {}, cv=2, refit=lambda results: 1 // 0).fit(X)
    GridSearchCV(model, {}, cv=2).fit(X)
    assert len(asked) == len(set(asked))


def test_cloning_leaves_the_original_as_it_was():
    model = quick(by_sign)
    before = joblib.hash(model)
    GridSearchCV(model, {}, cv=2).fit(X)
    assert joblib.hash(model) == before


STEPS = ["fit", "clone", "pipeline", "search", "audit", "score", "restart", "fail"]
STEPS += ["edit", "reorder", "renumber", "drop", "other table"]


def test_no_answer_is_ever_used_for_a_row_of_other_content(for_all):
    """The label is a hash of the row, so any answer that lands on another row soon shows."""

    def truth(rows):
        return (np.asarray(rows)[:, 1] * 1e6).astype(int) % 3

    def oracle(rows):
        if failures:
            yield from truth(rows)[:3]
            raise failures.pop()
        asked.extend(map(bytes, rows))
        yield from truth(rows)

    asked, failures = [], []
    ways = st.sampled_from(["raise", "ask", "no ids", "no store"])

    @for_all(120, st.lists(st.sampled_from(STEPS), min_size=4, max_size=8), ways)
    def check(steps, way):
        def restart():
            choice = "ask" if way == "ask" else "raise"
            store = LabelStore(Path(folder, "labels.db"), oracle, on_changed_row=choice)
            return quick(oracle if way == "no store" else store, max_queries=12)

        def use(step, named):
            if step in ("fit", "fail", "clone"):
                fitted = (clone(model) if step == "clone" else model).fit(rows, **named)
            elif step == "pipeline":
                fitted = make_pipeline(StandardScaler(), clone(model)).fit(rows, **named)[-1]
            elif step == "search":
                fitted = GridSearchCV(model, {}, cv=2, error_score="raise").fit(rows, **named)
                fitted = fitted.best_estimator_
            elif step == "score":
                expected = np.mean(model.predict(rows) == truth(rows))
                return np.testing.assert_allclose(model.score(rows, **named), expected)
            else:
                known = evaluate(model, rows, n_samples=10, **named).known_labels
                return np.testing.assert_equal(known[pd.notna(known)], truth(rows)[pd.notna(known)])
            assert_given_labels_are_true(fitted, truth(rows))

        rng, rows, ids = np.random.default_rng(0), X[:40].copy(), IDS[:40]
        asked.clear()
        with tempfile.TemporaryDirectory() as folder:
            model = restart().fit(rows, **({} if way == "no ids" else {"sample_id": ids}))
            for step in steps:
                order = rng.permutation(len(rows))
                if step == "edit":
                    rows[order[:5]] = rng.normal(size=(5, 2))
                elif step == "other table":
                    rows = rng.normal(size=rows.shape)
                elif step in ("reorder", "drop"):
                    rows, ids = (each[order[step == "drop" :]] for each in (rows, ids))
                elif step == "renumber":
                    ids = ids[order]
                elif step == "restart":
                    model = restart()
                elif step not in ("audit", "score") or hasattr(model, "classes_"):
                    failures[:] = [ConnectionError()] * (step == "fail")
                    try:
                        use(step, {} if way == "no ids" else {"sample_id": ids})
                    except ConnectionError:
                        assert step == "fail"
                    except ValueError as error:
                        is_due = way == "raise" and CHANGED in str(error)
                        assert is_due or "in other places" in str(error)
                    failures.clear()
        if way == "no ids":
            assert len(asked) == len(set(asked))
