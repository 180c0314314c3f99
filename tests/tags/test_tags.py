"""The learner for rows with several tags."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import estimator_checks_generator
from tag_support import TAGS, Expert, named, tagged, tagger

from skactive import (
    AgnosticSelectiveSampler,
    MultiLabelLearner,
    SplittingIndexLearner,
    StopLabeling,
)
from skactive.oracles import ConsoleOracle, LabelStore


@pytest.mark.parametrize(
    ("estimator", "check"),
    [
        pytest.param(estimator, check, id=check.func.__name__)
        for estimator, check in estimator_checks_generator(tagger(max_queries=15))
    ],
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", [SplittingIndexLearner, AgnosticSelectiveSampler])
def test_stops_by_itself_after_a_random_check(kind):
    (X, Y), (X_test, Y_test) = tagged(2000), tagged(1000, seed=1)
    expert = Expert(Y)
    model = MultiLabelLearner(kind(oracle=expert, classes=TAGS, random_state=0))
    model.fit(X, sample_id=np.arange(len(X)))
    assert model.termination_condition_ == "converged"
    assert expert.asked == model.queried_indices_.tolist()
    assert len(set(expert.asked)) == model.n_queries_ < 500
    assert set(model.random_check_.indices) <= set(expert.asked)
    assert model.random_check_.share <= 0.05
    assert f1_score(Y_test, model.predict(X_test), average="micro") > 0.96
    assert_array_equal(model.transduction_[expert.asked], Y[expert.asked])
    assert_array_equal(model.predict(X), model.predict_proba(X) > model.threshold_)


def test_every_form_of_y_gives_the_same_run():
    X, Y = tagged(200)
    forms = [Y, Y.astype(bool), Y.tolist(), sparse.csr_array(Y), pd.DataFrame(Y), named(Y)]
    forms += [pd.DataFrame(Y, columns=TAGS), pd.Series(named(Y))]
    models = [tagger(max_queries=30, classes=TAGS).fit(X, form) for form in forms]
    for model in models:
        assert model.classes_.tolist() == TAGS
        assert_allclose(model.predict_proba(X), models[0].predict_proba(X))
    assert tagger(max_queries=30).fit(X, forms[-2]).classes_.tolist() == TAGS


def test_a_hidden_tag_does_not_reach_the_learner():
    X, Y = tagged(300)
    first = tagger(max_queries=40).fit(X, Y)
    other = 1 - Y
    other[first.queried_indices_] = Y[first.queried_indices_]
    assert_array_equal(tagger(max_queries=40).fit(X, other).transduction_, first.transduction_)


def test_no_tag_a_skip_and_no_answer_stay_apart(tmp_path):
    X, Y = tagged(100)
    store, Y = LabelStore(tmp_path / "tags.db"), np.where(np.arange(100)[:, None] < 10, Y, np.nan)
    Y[0] = 0
    run = tagger(oracle=store, classes=TAGS).start(X, Y, np.arange(100))
    rows = run.ask()[:3].tolist()
    assert min(rows) >= 10
    run.tell(rows, [[], None, {"up", "east"}])
    assert LabelStore(store.path).to_dict() == dict(
        zip(rows, [(), None, ("east", "up")], strict=True)
    )
    model = run.finish()
    assert model.label_source_[[0, *rows]].tolist() == ["known", "queried", "predicted", "queried"]
    assert not model.transduction_[[0, rows[0]]].any()
    again = tagger(classes=TAGS, max_queries=0).fit(X, store.get_y(range(100)))
    assert np.flatnonzero(again.label_source_ == "known").tolist() == sorted(rows[::2])


def test_an_interrupted_job_resumes_as_if_it_had_not_been(tmp_path):
    (X, Y), ids = tagged(400), np.arange(400)
    whole = tagger(oracle=Expert(Y), max_queries=60).fit(X, sample_id=ids)
    expert = Expert(Y)

    def tiring(rows, sample_id):
        for row, each in zip(rows, sample_id, strict=True):
            if len(expert.asked) == 35:
                raise StopLabeling
            yield expert([row], [each])[0]

    for oracle in (tiring, expert, expert):
        store = LabelStore(tmp_path / "tags.db", oracle)
        model = tagger(oracle=store, max_queries=60).fit(X, sample_id=ids)
    assert expert.asked == whole.queried_indices_.tolist()
    assert_allclose(model.predict_proba(X), whole.predict_proba(X))


def test_a_stop_stands_and_can_be_extended(tmp_path):
    (X, Y), ids = tagged(600), np.arange(600)
    expert = Expert(Y)
    model = tagger(oracle=LabelStore(tmp_path / "tags.db", expert), epsilon=0.1)
    n_asked = model.fit(X, sample_id=ids).n_queries_
    run = pickle.loads(pickle.dumps(model.start(X, sample_id=ids)))
    assert not len(run.ask())
    assert_array_equal(run.random_check.indices, model.random_check_.indices)
    run.extend(5)
    assert len(set(run.ask()) - set(expert.asked)) == 5
    assert len(expert.asked) == n_asked


@pytest.mark.parametrize("is_restarted", [False, True])
def test_earlier_rows_are_unknown_for_an_added_tag(tmp_path, is_restarted):
    (X, Y), ids, store = tagged(400), np.arange(400), LabelStore(tmp_path / "tags.db")
    run = tagger(oracle=store, classes=TAGS[1:]).start(X, sample_id=ids)
    run.correct(ids[:200], [set(tags) - {"up"} for tags in named(Y[:200])])
    if is_restarted:
        run = tagger(oracle=store, classes=[*TAGS[1:], "up"]).start(X, sample_id=ids)
    else:
        run.add_class("up")
    run.correct(ids[200:240], named(Y[200:240]))
    model = run.finish()
    assert_array_equal(model.unconfirmed_["up"], ids[:200])
    # Taken as negative, the 200 would outvote the 40.
    assert np.mean(model.transduction_[:200, -1] == Y[:200, 0]) > 0.85
    run.correct(ids[:50], named(Y[:50]))
    store.update({50: named(Y)[50]})
    assert list(run.unconfirmed) == ["up"]
    assert_array_equal(run.unconfirmed["up"], ids[51:200])
    store.rename("up", "high")
    renamed = tagger(oracle=store).start(X, sample_id=ids)
    assert_array_equal(renamed.unconfirmed["high"], ids[51:200])


def test_y_may_leave_a_tag_open():
    X, Y = tagged(100)
    frame = pd.DataFrame(Y, columns=TAGS, dtype=float).drop(columns="rare")
    frame.loc[:59, "up"] = np.nan
    model = tagger(classes=TAGS, max_queries=0).fit(X, frame)
    assert {tag: len(rows) for tag, rows in model.unconfirmed_.items()} == {"up": 60, "rare": 100}
    assert np.mean(model.transduction_[:60, 0] == Y[:60, 0]) > 0.85


def test_rare_tags_get_their_share_and_one_without_examples_breaks_nothing():
    X, Y = tagged(2000)
    model = tagger(oracle=Expert(Y), classes=[*TAGS, "never"])
    with pytest.warns(UserWarning, match="without an example of the tags \\['never'\\]"):
        model.fit(X, sample_id=np.arange(len(X)))
    assert Y[model.queried_indices_, -1].mean() > 2 * Y[:, -1].mean()
    assert not model.predict_proba(X)[:, -1].any()


def test_rows_without_any_tag_give_a_model_without_columns():
    X, _ = tagged(50)
    model = tagger(oracle=lambda rows: [[] for _ in rows], max_queries=30).fit(X)
    assert model.predict(X).shape == (50, 0)


def test_a_good_prior_helps_and_a_random_one_is_dropped():
    rng = np.random.default_rng(0)
    X, directions = rng.normal(size=(1200, 30)), rng.normal(size=(30, 6))
    scores = X @ directions / np.sqrt(30)
    Y = (scores > 1.2).astype(int)

    def f1(prior):
        model = tagger(max_queries=40).fit(X[:600], Y[:600], prior=prior)
        return f1_score(Y[600:], model.predict(X[600:]), average="micro")

    plain = f1(None)
    assert f1(scores[:600] + 0.3 * rng.normal(size=(600, 6))) > plain + 0.1
    assert f1([np.flatnonzero(row).tolist() for row in scores[:600] > 1]) > plain + 0.1
    assert f1(rng.normal(size=(600, 6))) > plain - 0.05


@pytest.mark.parametrize("base", [LinearSVC(), RandomForestClassifier(10)])
def test_other_bases(base):
    X, Y = tagged(300)
    model = tagger(base, max_queries=50).fit(X, Y)
    assert f1_score(Y, model.predict(X), average="micro") > 0.8


def test_text_is_encoded_once_for_all_tags():
    _, Y = tagged(200)
    texts = [f"about {' '.join(tags)} n{row % 50}" for row, tags in enumerate(named(Y))]
    base = make_pipeline(TfidfVectorizer(), LogisticRegression(C=100))
    model = tagger(base, max_queries=50, classes=TAGS).fit(texts, Y)
    assert model.predict(["east and up"]).tolist() == [[1, 1, 0, 0]]
    assert isinstance(model.estimator_.estimators[0], LogisticRegression)


def test_a_search_scores_by_micro_f1():
    X, Y = tagged(120)
    model, grid = tagger(LogisticRegression(), max_queries=20), {"learner__estimator__C": [1]}
    search = GridSearchCV(model, grid, scoring="f1_micro", cv=2, error_score="raise")
    assert search.fit(X, pd.DataFrame(Y[:, :2], columns=TAGS[:2])).best_score_ > 0.7


def test_a_search_over_a_pipeline_asks_for_no_row_twice():
    X, Y = tagged(200)
    asked = []

    def oracle(rows):
        asked.extend(rows.index)
        return named(Y[rows.index])

    model = tagger(LogisticRegression(), oracle=oracle, classes=TAGS, max_queries=30)
    pipeline = make_pipeline(StandardScaler().set_output(transform="pandas"), model)
    grid = {"multilabellearner__learner__estimator__C": [1, 10]}
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(pd.DataFrame(X))
    assert search.best_score_ > 0.6
    assert len(asked) == len(set(asked))
    assert clone(model).oracle is oracle


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ("east", "no collection of tags"),
        ({"east": False}, "no collection of tags"),
        ([0, 1, 0, 0], "marks tags but names none"),
        (["east", 1], "all strings or all integers"),
        (["East"], "probably means 'east'"),
        (["west"], "outside classes"),
    ],
)
def test_a_bad_answer_is_named_and_the_others_are_kept(answer, message):
    X, _ = tagged(100)
    model = tagger(oracle=lambda rows: [answer] + [["up"]] * (len(rows) - 1), classes=TAGS)
    with pytest.raises(ValueError, match=message):
        model.fit(X)
    assert list(model.interrupted_run_.labels.values()) == [("up",)] * 9


def test_bad_input_is_refused_before_any_question(tmp_path):
    X, Y = tagged(100)
    expert, ids = Expert(Y), np.arange(100)
    model = tagger(oracle=expert, classes=TAGS)
    for y, prior, message in [
        (Y[:, :3], None, "3 columns"),
        (Y * 2, None, "indicator matrix"),
        (Y[:50], None, "inconsistent numbers"),
        (["east|up"] * 100, None, "no collection of tags"),
        ([["west"]] * 100, None, "outside classes"),
        (None, np.zeros((100, 3)), "3 columns"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.fit(X, y, ids, prior=prior)
    with pytest.raises(TypeError, match="SplittingIndexLearner\\(classifier\\)"):
        MultiLabelLearner(LogisticRegression()).fit(X, Y)
    with pytest.raises(TypeError, match="cannot give tags"):
        tagger(oracle=LabelStore(tmp_path / "console.db", ConsoleOracle(TAGS))).fit(X, None, ids)
    with pytest.warns(UserWarning, match="fill them with NaN"):
        model.fit(X, np.where(ids[:, None] < 20, Y, 0), ids)
    assert not expert.asked


def test_a_store_holds_tags_or_classes_and_never_both(tmp_path):
    (X, _), ids = tagged(100), np.arange(100)
    classes, tags = LabelStore(tmp_path / "classes.db"), LabelStore(tmp_path / "tags.db")
    classes.update({0: "east"})
    tags.update({0: ["east"]})
    with pytest.raises(ValueError, match="no collection of tags"):
        tagger(oracle=classes, classes=TAGS).start(X, sample_id=ids)
    with pytest.raises(ValueError, match="use MultiLabelLearner"):
        SplittingIndexLearner(oracle=tags).start(X, sample_id=ids)
    with pytest.raises(ValueError, match="no collection of tags"):
        tags.update({1: "east"})


def test_a_tag_added_during_the_random_sample_is_looked_for():
    X, Y = tagged(1000)
    run = tagger(classes=TAGS[1:3]).start(X)
    while not run._rounds.strategy._stop.is_under_way or len(
        run._rounds.pool.askable(run._rounds.pool.drawn)
    ):
        rows = run.ask()
        run.tell(rows, named(Y[rows] * [0, 1, 1, 0]))
    run.add_class("up")
    assert len(run.ask())
