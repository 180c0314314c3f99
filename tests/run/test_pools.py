"""Pools with blanks, repeats, gaps, rare classes and costly rows."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from support import Expert, assert_coherent, blobs, label_with_expert, never, only_known, sentences

from skactive.model_selection import label_cost_scorer
from skactive.oracles import ConsoleOracle, LabelStore

TEXT = make_pipeline(TfidfVectorizer(), LogisticRegression(C=10))
rng = np.random.default_rng


def n_skips(expert):
    return sum(label is None for label in expert.y[expert.asked])


@pytest.mark.parametrize("is_encoded", [False, True])
def test_only_a_handful_of_blanks_are_asked_for(learner, is_encoded):
    texts, y = sentences(600)
    is_blank = rng(0).random(600) < 0.3
    X = np.where(is_blank, rng(1).choice(["", " ", "\n"], 600), texts).tolist()
    X, base = (TfidfVectorizer().fit_transform(X), TEXT[-1]) if is_encoded else (X, TEXT)
    model, expert = label_with_expert(learner, X, np.where(is_blank, None, y), base)
    assert n_skips(expert) <= 8
    assert np.mean((model.transduction_ == y)[~is_blank]) > 0.98
    assert model.n_queries_ < 200
    assert_coherent(model, X)


def test_rows_like_the_skipped_ones_are_passed_over(learner):
    X, y = blobs(1500)
    is_junk = rng(0).random(1500) < 0.3
    X[is_junk] = rng(1).normal([0, 9], 0.5, size=(is_junk.sum(), 2))  # on the boundary's line
    model, expert = label_with_expert(learner, X, np.where(is_junk, None, y))
    assert n_skips(expert) - is_junk[model.random_check_.indices].sum() <= 25
    assert np.mean((model.transduction_ == y)[~is_junk]) > 0.9


def test_skips_at_random_teach_nothing(learner):
    X, y = blobs(600, gap=1)
    run = learner(max_queries=150, random_state=0).start(X)
    answers = np.where(rng(0).random(600) < 0.4, None, y)
    while len(rows := run.ask()):
        run.tell(rows, answers[rows])
    skipped = run._rounds.pool.n_closed - run._rounds.pool.n_labels
    assert skipped == list(run.labels.values()).count(None) > 20


@pytest.mark.parametrize("wrap", [list, np.array, pd.Series])
def test_no_text_is_asked_for_twice(learner, wrap):
    texts, y = sentences(35)
    rows = rng(0).integers(35, size=400)
    X = wrap([texts[row] for row in rows])
    model, expert = label_with_expert(learner, X, y[rows], TEXT)
    assert len(set(rows[expert.asked])) == len(expert.asked)
    assert np.mean(model.transduction_ == y[rows]) > 0.97
    assert_coherent(model, X)


def test_equal_rows_of_a_clean_table_are_checked_and_then_covered(learner):
    X, y = blobs(20, gap=1)
    rows = rng(0).integers(20, size=2000)
    _, expert = label_with_expert(learner, X[rows], y[rows])
    assert len(expert.asked) <= 20 + 25


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (1, 2))]
)
def test_equal_rows_of_a_noisy_table_are_asked_for_again(learner, seed):
    rows = rng(seed).integers(6, size=1500)
    X, usual = np.eye(6)[rows], rows % 2
    y = np.where(rng(seed + 10).random(1500) < 0.2, 1 - usual, usual)
    model, _ = label_with_expert(learner, X, y, max_queries=150, random_state=seed)
    assert model.predict(np.eye(6)).tolist() == [0, 1, 0, 1, 0, 1]
    assert model.n_queries_ > 30


def test_texts_that_were_seen_to_differ_cover_nothing(learner):
    X, y = ["ok then", "win cash"] * 100, ["ham", "spam"] * 100
    y[2] = "spam"
    model, _ = label_with_expert(learner, X, y, TEXT, known=only_known(y, [0, 2]))
    assert model.n_queries_ > 2


def test_copies_follow_a_correction(learner):
    X, y = ["ok then", "win cash", "see you"] * 100, np.array(["ham", "spam", "ham"] * 100)
    run = learner(TEXT, random_state=0).start(X)
    while len(rows := run.ask()):
        run.tell(rows, y[rows])
    run.correct([next(row for row in run.labels if row % 3 == 2)], ["spam"])
    assert set(run.finish().transduction_[2::3]) == {"spam"}


@pytest.mark.parametrize("gap", [np.nan, None, 7])
@pytest.mark.parametrize("wrap", [list, pd.Series])
def test_a_text_that_is_missing_is_named(learner, wrap, gap):
    texts, _ = sentences(500)
    texts[321] = gap
    with pytest.raises(ValueError, match=r"Row 321 \(id 1321\) is"):
        learner(TEXT, oracle=never).fit(wrap(texts), sample_id=range(1000, 1500))


@pytest.mark.parametrize("wrap", [list, np.array, pd.Series, pd.DataFrame])
def test_raw_text_for_the_default_base_is_told_to_get_a_vectorizer(learner, wrap):
    with pytest.raises(ValueError, match="text") as caught:
        learner(oracle=never).fit(wrap(sentences()[0]))
    assert "Put a vectorizer" in str(caught.value)


def test_a_text_that_is_missing_in_a_column_is_named(learner):
    frame = pd.DataFrame({"body": sentences()[0]})
    frame.loc[17, "body"] = np.nan
    base = make_pipeline(make_column_transformer((TfidfVectorizer(), "body")), TEXT[-1])
    with pytest.raises(ValueError, match=r"hold text: \['body'\].*without gaps"):
        learner(base, oracle=never).fit(frame)


def test_a_declared_class_that_is_never_seen_is_named(learner):
    X, y = blobs()
    with pytest.warns(UserWarning, match=r"without an example of \[2\]"):
        learner(classes=[0, 1, 2], random_state=0).fit(X, y)


def test_a_stop_with_a_rare_class_points_to_the_recall_audit(learner):
    X, _ = blobs(3000)
    y = (X[:, 1] > np.quantile(X[:, 1], 0.99)).astype(int)
    known = only_known(y, [X[:, 1].argmax()])
    with pytest.warns(UserWarning, match=r"certify_recall\(model, X, pos_label=1\)"):
        label_with_expert(learner, X, y, DecisionTreeClassifier(), known=known)


def test_images_are_encoded_once_and_asked_about_by_path(learner, tmp_path, monkeypatch):
    pixels, y = blobs(120)
    paths = [str(tmp_path / f"{row}.npy") for row in range(120)]
    for path, image in zip(paths, pixels, strict=True):
        np.save(path, image)
    truth, shown = dict(zip(paths, y, strict=True)), []
    monkeypatch.setattr("builtins.input", lambda _: str(truth[shown[-1]]))

    vectors = np.stack([np.load(path) for path in paths])
    console = ConsoleOracle([0, 1], display=lambda row, sample_id: shown.append(sample_id))
    store = LabelStore(tmp_path / "labels.db", console)
    model = learner(oracle=store, max_queries=25).fit(vectors, sample_id=paths)
    assert shown == [paths[row] for row in model.queried_indices_] == list(store.to_dict())
    assert model.score(vectors, y) > 0.8


@pytest.mark.parametrize("is_asked", [False, True])
def test_the_label_cost_is_taken_from_any_score(learner, is_asked):
    X, y = blobs(gap=1.5)
    model, expert = label_with_expert(learner, X, y, max_queries=20)
    scorer = label_cost_scorer(0.01, n_samples=300, scoring="f1")
    score = scorer(model, X, None if is_asked else y, sample_id=expert.ids)
    assert score == pytest.approx(f1_score(y, model.predict(X)) - 0.2)


def test_a_score_that_cannot_work_is_refused_before_asking(learner):
    with pytest.raises(ValueError, match="scoring"):
        label_cost_scorer(0, scoring="f2")
    X, y = blobs(n_classes=3)
    model = learner(max_queries=30, random_state=0).fit(X, y).set_params(oracle=Expert(y))
    with pytest.raises(ValueError, match="multiclass"):
        label_cost_scorer(0, scoring="f1")(model, X, sample_id=model.oracle.ids)
    assert model.oracle.asked == []


@pytest.mark.parametrize("base", [TEXT, None], ids=["vectoriser", "default"])
def test_a_frame_of_text_that_the_base_cannot_read_is_explained(learner, base):
    with pytest.raises(ValueError, match=r"These columns hold text: \['body'\]"):
        learner(base, oracle=never).fit(pd.DataFrame({"body": sentences()[0]}))
