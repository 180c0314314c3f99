"""Clones share their answers, so a search with a bare function asks for no row twice."""

import copy
import gc
import pickle
import tempfile

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, TimeSeriesSplit, cross_validate
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from support import Expert, assert_same_run, blobs, by_sign, sentences

from skactive import SplittingIndexLearner, StopLabeling
from skactive.model_selection import label_cost_scorer
from skactive.oracles import LabelStore

X, Y = make_classification(600, n_features=6, class_sep=1.5, random_state=0)
FRAME, IDS = pd.DataFrame(X), np.arange(len(X))
GRID = {"delta": [0.05, 0.2]}


class Logged:
    """Knows a row by its id, its index or its values, and logs it from any process."""

    def __init__(self, folder, truth=Y, rows=X):
        self.path, self.truth = folder / "asked.txt", truth
        self.by_value = {bytes(row): position for position, row in enumerate(rows)}
        self.path.write_text("")

    def __call__(self, rows, sample_id=None):
        if sample_id is None:
            is_frame = isinstance(rows, pd.DataFrame)
            sample_id = rows.index if is_frame else [self.by_value[bytes(row)] for row in rows]
        with self.path.open("a") as file:
            file.write("".join(f"{each}\n" for each in sample_id))
        return self.truth[sample_id]

    @property
    def asked(self):
        return list(map(int, self.path.read_text().split()))

    def assert_no_repeat(self):
        assert 0 < len(self.asked) == len(set(self.asked))


@pytest.fixture
def oracle(tmp_path):
    return Logged(tmp_path)


def small(oracle, **parameters):
    """A quick learner. The shape of the pool would take most of its time."""
    settings = {"max_queries": 30, "use_shape": False, "random_state": 0}
    return SplittingIndexLearner(oracle=oracle, **settings, **parameters)


def behind(step, model):
    return Pipeline([("step", step), ("learn", model)])


def scaler():
    return StandardScaler().set_output(transform="pandas")


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_a_plain_search_asks_for_no_row_twice_and_its_refit_uses_all(learner, oracle, n_jobs):
    model = learner(oracle=oracle, max_queries=40, use_shape=False)
    search = GridSearchCV(model, GRID, cv=3, n_jobs=n_jobs).fit(X)
    oracle.assert_no_repeat()
    assert search.best_score_ > 0.8
    is_given = np.isin(search.best_estimator_.label_source_, ["known", "queried"])
    assert set(np.flatnonzero(is_given)) == set(oracle.asked)


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_cross_validation_asks_for_no_row_twice(oracle, n_jobs):
    assert cross_validate(small(oracle), X, cv=3, n_jobs=n_jobs)["test_score"].min() > 0.8
    oracle.assert_no_repeat()


@pytest.mark.slow
def test_a_search_costs_at_most_three_fits_and_the_sample(learner, tmp_path):
    rows, truth = make_classification(3000, n_informative=6, random_state=1)
    oracle = Logged(tmp_path, truth, rows)
    model = learner(oracle=oracle, random_state=0)
    one_fit = model.fit(rows).n_queries_
    GridSearchCV(model, {"delta": [0.01, 0.05, 0.2]}, cv=3).fit(rows)
    assert len(oracle.asked) - one_fit <= 3 * one_fit + 3 * 100


@pytest.mark.parametrize(("n_rows", "n_scored"), [(400, 100), (60, 60)])
@pytest.mark.parametrize("make", [clone, copy.copy])
def test_a_score_asks_for_one_sample_clone_or_not(oracle, make, n_rows, n_scored):
    model = make(small(oracle)).fit(X[:200])
    for _ in range(2):
        assert model.score(X[200 : 200 + n_rows]) > 0.7
    assert len(oracle.asked) == 30 + n_scored


def test_candidates_that_are_alike_fare_alike_wherever_they_come(learner, oracle):
    grid = {"verbose": [0, False, 0]}
    scores = (
        GridSearchCV(learner(oracle=oracle, max_queries=25), grid, cv=2, refit=False)
        .fit(X)
        .cv_results_
    )
    assert all(len(set(scores[f"split{fold}_test_score"])) == 1 for fold in range(2))


def test_clones_give_the_result_of_the_learner_itself(learner, oracle):
    model = learner(oracle=oracle, max_queries=40, random_state=0)
    first, second = clone(model).fit(X), clone(model).fit(X)
    assert_same_run(first, model.fit(X))
    assert_same_run(second, model)


def test_another_oracle_gets_none_of_the_first_ones_answers(oracle, tmp_path_factory):
    model = small(oracle)
    best = GridSearchCV(model, GRID, cv=2).fit(X).best_estimator_
    contrary = Logged(tmp_path_factory.mktemp("other"), 1 - Y)
    model.oracle = contrary
    for each in (best.set_params(oracle=contrary), clone(best), clone(model), model):
        assert np.mean(each.fit(X).transduction_ == Y) < 0.2


@pytest.mark.parametrize("search", ["grid", "cross_validate"])
@pytest.mark.parametrize("through", ["index", "routing"])
def test_behind_a_scaler_the_ids_or_the_index_tell_rows_apart(oracle, through, search):
    model = behind(scaler() if through == "index" else StandardScaler(), small(oracle))
    rows, named = (FRAME, {}) if through == "index" else (X, {"sample_id": IDS})
    # Before 1.8, scikit-learn's default scorer routes nothing into a Pipeline.
    is_unrouted = named and sklearn.__version__.startswith(("1.6.", "1.7."))
    options = {"cv": 3, "scoring": label_cost_scorer(0) if is_unrouted else None}
    with sklearn.config_context(enable_metadata_routing=through == "routing"):
        if search == "grid":
            GridSearchCV(model, {"learn__delta": [0.05, 0.2]}, **options).fit(rows, **named)
        else:
            cross_validate(model, rows, params=named, **options)
    oracle.assert_no_repeat()


def test_a_search_may_tune_the_steps_before_the_learner(oracle):
    model = behind(PCA().set_output(transform="pandas"), small(oracle))
    GridSearchCV(model, {"step__n_components": [2, 5]}, cv=2).fit(FRAME)
    oracle.assert_no_repeat()


def test_ids_that_are_the_index_reach_the_scorer_without_routing():
    expert = Expert(Y)
    GridSearchCV(small(expert), GRID, cv=2).fit(FRAME, sample_id=FRAME.index)
    assert len(expert.asked) == len(set(expert.asked))


def test_ids_that_reach_only_the_fit_cost_nothing(oracle):
    GridSearchCV(small(oracle), GRID, cv=3).fit(X, sample_id=IDS)
    oracle.assert_no_repeat()


@pytest.mark.parametrize("step", [scaler(), "passthrough"], ids=["scaled", "plain"])
@pytest.mark.parametrize("n_rows", [600, 50])
def test_another_frame_with_the_same_index_gets_its_own_answers(oracle, step, n_rows):
    model = behind(step, small(oracle))
    search = GridSearchCV(model, {"learn__delta": [0.05]}, cv=2).fit(FRAME)
    rows, oracle.truth = make_classification(n_rows, n_features=6, random_state=1)
    for each in (clone(model), search.best_estimator_):
        fitted = each.fit(pd.DataFrame(rows))[-1]
        is_given = np.isin(fitted.label_source_, ["known", "queried"])
        assert (fitted.transduction_ == oracle.truth)[is_given].all()


def test_an_index_that_only_counts_the_rows_of_a_fold_names_none():
    rows, _ = blobs(600, gap=8)
    model = behind(scaler(), small(lambda rows: (rows.iloc[:, 0] < 0).astype(int)))
    with pytest.warns(UserWarning, match="cannot be recognised"):
        search = GridSearchCV(model, {"learn__delta": [0.05]}, cv=10).fit(rows)
    assert search.best_score_ > 0.99
    assert (search.best_estimator_[-1].transduction_ == (rows[:, 0] < 0)).all()


@pytest.mark.parametrize("step", [StandardScaler(), PCA(), TfidfVectorizer()])
def test_rows_that_cannot_be_told_apart_get_advice_first_and_a_bounded_cost(step):
    rows = X
    if isinstance(step, TfidfVectorizer):
        rows = [f"{text} word{number}" for number, text in enumerate(sentences(600)[0])]
    sizes = []

    def oracle(rows):
        assert "skactive.pipeline" in str(caught[0].message)
        sizes.append(rows.shape[0])
        return np.arange(rows.shape[0]) % 2

    with pytest.warns(UserWarning, match="each fold will pay") as caught:
        GridSearchCV(behind(step, small(oracle)), {"learn__delta": [0.05, 0.2]}, cv=3).fit(rows)
    assert len(caught) == 1
    assert sum(sizes) <= 3 * (30 + 100) + 30


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::sklearn.exceptions.FitFailedWarning")
@pytest.mark.parametrize("grid", [GRID, {"random_state": [0, 1]}], ids=str)
@pytest.mark.parametrize(
    ("error", "after"), [(ConnectionError, 40), (ConnectionError, 75), (StopLabeling, 40)]
)
def test_a_failing_oracle_ends_the_search_and_a_rerun_goes_on(oracle, error, after, grid):
    """A fold asks for 30 rows and scores on 40, so it fails in a score or in the second fit."""
    failures = [error("the line dropped")]

    def flaky(rows):
        for row in rows:
            if len(oracle.asked) == after and failures:
                raise failures.pop()
            yield oracle([row])[0]

    search = GridSearchCV(small(flaky), grid, cv=3)
    with pytest.raises(RuntimeError, match="the line dropped"):
        search.fit(X[:240])
    assert len(oracle.asked) == after
    assert not np.isnan(search.fit(X[:240]).cv_results_["mean_test_score"]).any()
    oracle.assert_no_repeat()


def test_the_growing_folds_of_a_time_series_are_no_refit(oracle):
    scoring = {"given": lambda model, *_: np.sum(model.label_source_ == "known")}
    search = GridSearchCV(small(oracle), GRID, cv=TimeSeriesSplit(3), scoring=scoring, refit=False)
    assert not search.fit(X).cv_results_["mean_test_given"].any()


def test_the_folds_of_a_cross_validation_take_nothing_from_the_jobs_budget(oracle, tmp_path):
    model = small(LabelStore(tmp_path / "labels.db", oracle))
    with sklearn.config_context(enable_metadata_routing=True):
        cross_validate(model, X, cv=2, params={"sample_id": IDS})
    n_before = len(oracle.asked)
    run = model.start(X, sample_id=IDS)
    assert 0 <= len(run.labels) < 30
    assert len(oracle.asked) == n_before


def test_a_saved_model_carries_no_answers_and_the_shared_file_goes_with_the_learner(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    search = GridSearchCV(small(lambda rows: rows[:, 0] > 0), GRID, cv=2).fit(X)
    model = search.best_estimator_
    assert list(tmp_path.iterdir())
    saved = pickle.dumps(model.set_params(oracle=None))
    del search
    gc.collect()
    assert not list(tmp_path.iterdir())
    assert pickle.loads(saved).score(X, X[:, 0] > 0) > 0.9


def test_a_worker_that_lacks_the_shared_file_asks_for_itself():
    saved = []

    def keep(model, *_):
        saved.append(pickle.dumps(model))
        return 0

    cross_validate(small(by_sign), X, cv=2, scoring=keep)
    gc.collect()
    assert pickle.loads(saved[0]).fit(X).n_queries_ == 30


def test_one_against_the_rest_is_refused_with_a_store_and_works_without(learner, tmp_path):
    rows, truth = blobs(n_classes=3)
    store, ids = LabelStore(tmp_path / "labels.db", Expert(truth)), np.arange(300)
    store(rows[:30], sample_id=ids[:30])
    with sklearn.config_context(enable_metadata_routing=True):
        with pytest.raises(ValueError, match="OneVsRestClassifier"):
            OneVsRestClassifier(learner(oracle=store)).fit(rows, truth, sample_id=ids)
        model = OneVsRestClassifier(learner(oracle=store.oracle, max_queries=30)).fit(
            rows, truth, sample_id=ids
        )
    assert model.score(rows, truth) > 0.85


def assert_given_labels_are(truth, model):
    is_given = np.isin(model.label_source_, ["known", "queried"])
    assert (model.transduction_ == truth)[is_given].all()


def test_ids_are_not_taken_for_the_index():
    texts, truth = sentences(240)
    base, by_text = (
        make_pipeline(TfidfVectorizer(), LogisticRegression()),
        dict(zip(texts, truth, strict=True)),
    )
    model = small(lambda rows: [by_text[text] for text in rows], estimator=base)
    search = GridSearchCV(model, {"delta": [0.05]}, cv=KFold(3, shuffle=True, random_state=0))
    assert_given_labels_are(
        truth, search.fit(pd.Series(texts), sample_id=IDS[1:241]).best_estimator_
    )


@pytest.mark.parametrize("change", ["the rows", "the oracle's mind", "a copied oracle"])
@pytest.mark.parametrize("way", ["search", "clone"])
def test_answers_end_with_their_search(way, change):
    class Above:
        level = 0

        def __call__(self, rows):
            return rows[0] > self.level

    def fit(model, rows):
        if way == "clone":
            return clone(model).fit(rows)
        return GridSearchCV(model, {"delta": [0.05]}, cv=2).fit(rows).best_estimator_

    model = small(Above())
    fit(model, FRAME)
    rows = FRAME + 1 if change == "the rows" else FRAME
    if change == "a copied oracle":
        model = copy.deepcopy(model).set_params(delta=0.1)
    model.oracle.level = int(change != "the rows")
    assert_given_labels_are(model.oracle(rows), fit(model, rows))


def test_a_search_inside_a_cross_validation_asks_for_no_row_twice(oracle):
    cross_validate(GridSearchCV(small(oracle), GRID, cv=2), X, cv=2)
    oracle.assert_no_repeat()


def test_integers_that_floats_cannot_tell_apart_are_different_rows():
    rows = (2**60 + IDS)[:, None]
    assert_given_labels_are(IDS % 2, clone(small(lambda rows: rows[:, 0] % 2)).fit(rows))


def test_a_clones_job_keeps_its_budget_after_a_cross_validation_and_a_lost_row(oracle, tmp_path):
    store = LabelStore(tmp_path / "labels.db", oracle)
    model = small(store)
    clone(model).fit(X[:400], sample_id=IDS[:400])
    kept = np.delete(IDS, oracle.asked[0])
    clone(model).fit(X[kept], sample_id=kept)
    assert len(oracle.asked) == 30
    with sklearn.config_context(enable_metadata_routing=True):
        cross_validate(model, X, cv=2, params={"sample_id": IDS})
    model.fit(X, sample_id=IDS)
    assert sum(entry["purpose"] == "fit" for entry in store.history()) == 30


def test_a_subclass_of_the_store_is_called(oracle, tmp_path):
    class Counting(LabelStore):
        def __call__(self, X, sample_id):
            self.n_rows = getattr(self, "n_rows", 0) + len(X)
            return super().__call__(X, sample_id)

    store = Counting(tmp_path / "labels.db", oracle)
    for seed in range(2):
        small(store).set_params(random_state=seed).fit(X, sample_id=IDS)
    assert store.n_rows == len(oracle.asked) == 30
