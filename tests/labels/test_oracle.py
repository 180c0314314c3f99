"""The contract with the labeling function."""

import copy
import itertools
import threading
from functools import cache, partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from support import (
    Expert,
    answer_all,
    assert_coherent,
    assert_same_run,
    blobs,
    by_sign,
    label_with_expert,
    never,
    notes,
    only_sampler,
    only_splitting,
)

from skactive import StopLabeling
from skactive.oracles import ConsoleOracle

X, y = blobs()
IDS = np.arange(len(X))


def fit(learner, oracle, rows=X, **parameters):
    return learner(oracle=oracle, random_state=0, use_shape=False, **parameters).fit(
        rows, sample_id=IDS
    )


@cache
def simulated(learner, max_queries=None):
    """The run that others must equal."""
    return learner(max_queries=max_queries, random_state=0, use_shape=False).fit(X, y)


class Quitter(Expert):
    """Yields labels one by one, and raises `error` in place of one more than `patience`."""

    def __init__(self, error, patience):
        super().__init__(y)
        self.error, self.patience, self.given = error, patience, {}

    def __call__(self, rows, sample_id):
        for position, label in zip(sample_id, super().__call__(rows, sample_id), strict=True):
            if len(self.given) == self.patience:
                raise self.error
            self.given[position] = label
            yield label


@pytest.mark.parametrize(
    "wrap",
    [
        list,
        tuple,
        iter,
        pd.Series,
        pd.Categorical,
        pl.Series,
        pd.DataFrame,
        lambda labels: labels[:, None],
        lambda labels: labels.astype(object),
        lambda labels: dict(enumerate(labels)).values(),
        lambda labels: pd.Series(labels, index=-1 - np.arange(len(labels))),
    ],
)
@only_splitting
def test_answers_may_come_in_any_container(learner, wrap):
    model = fit(learner, lambda rows, sample_id: wrap(y[sample_id]), max_queries=30)
    assert_same_run(model, simulated(learner, 30))


def test_a_series_is_matched_to_the_rows_by_their_index(learner):
    frame = pd.DataFrame(X, index=[f"row {i}" for i in IDS])
    truth = pd.Series(y, index=frame.index)
    model = fit(learner, lambda rows: truth[truth.index.isin(rows.index)], frame)
    assert_array_equal(model.transduction_[model.queried_indices_], y[model.queried_indices_])


def test_a_series_is_matched_to_the_rows_by_their_ids(learner):
    model = fit(learner, lambda rows, sample_id: pd.Series(y).loc[np.sort(sample_id)])
    assert_array_equal(model.transduction_[model.queried_indices_], y[model.queried_indices_])


def test_a_series_with_a_fresh_index_is_read_by_position(learner):
    model = learner(oracle=lambda rows: pd.Series(y[rows.index]), random_state=0)
    assert_array_equal(model.fit(pd.DataFrame(X[:8])).transduction_, y[:8])


def test_a_series_that_could_be_read_either_way_is_refused(learner):
    frame, truth = pd.DataFrame(X[:30]).sample(frac=1, random_state=0), pd.Series(y[:30])
    model = learner(max_queries=20, random_state=0).fit(X, y)
    with pytest.raises(ValueError, match="Return a list"):
        model.set_params(oracle=lambda rows: truth[truth.index.isin(rows.index)]).score(frame)


def test_a_reordered_series_with_repeats_is_refused(learner):
    def oracle(rows):
        return pd.Series(by_sign(rows), index=rows.index).sort_index()

    with pytest.raises(ValueError, match="index has repeats"):
        fit(learner, oracle, pd.DataFrame(X, index=IDS % 3))


def test_an_endless_answer_is_refused(learner):
    with pytest.raises(ValueError, match="one label per row"):
        fit(learner, lambda rows: itertools.repeat(1))


@pytest.mark.parametrize("container", [np.array, pd.DataFrame, np.ndarray.tolist])
@only_splitting
def test_an_oracle_may_edit_what_it_is_given(learner, container):
    def vandal(rows, sample_id):
        labels = y[sample_id]
        sample_id[:] = 0
        for part in rows if isinstance(rows, list) else [rows]:
            part[:] = [0.0, 0.0]
        return labels

    rows = container(X.copy())
    assert_same_run(fit(learner, vandal, rows), simulated(learner))
    assert_array_equal(rows, X)


def test_a_label_written_into_a_record_does_not_become_a_feature(learner):
    def oracle(rows):
        return [row.setdefault("label", int(row["a"] < 0)) for row in rows]

    records = [{"a": a, "b": b} for a, b in X]
    before = copy.deepcopy(records)
    model = fit(
        learner, oracle, records, estimator=make_pipeline(DictVectorizer(), LogisticRegression())
    )
    assert model.estimator_[0].feature_names_ == ["a", "b"]
    assert records == before


@pytest.mark.parametrize(
    ("marker", "missing_label"), [(None, None), (np.nan, None), (pd.NA, None), (-1, -1), ("?", "?")]
)
@only_sampler
def test_a_skipped_row_counts_as_asked_and_is_not_asked_again(learner, marker, missing_label):
    answers = y.astype(object)
    answers[::3] = marker
    model, expert = label_with_expert(learner, X, answers, missing_label=missing_label)
    skipped = [position for position in expert.asked if position % 3 == 0]
    assert set(model.label_source_[skipped]) == {"predicted"}
    assert model.queried_indices_.tolist() == expert.asked
    assert_array_equal(model.classes_, [0, 1])
    assert model.score(X, y) > 0.88
    assert_coherent(model, X)


def test_an_oracle_that_skips_everything(learner):
    expert = Expert([None] * len(X))
    with pytest.raises(ValueError, match="no label to learn from"):
        fit(learner, expert)
    assert sorted(expert.asked) == IDS.tolist()


@pytest.mark.parametrize("patience", [1, 8, 13])
def test_stopping_keeps_every_answer(learner, patience):
    oracle = Quitter(StopLabeling(), patience)
    model = fit(learner, oracle, batch_size=4)
    assert model.termination_condition_ == "stopped"
    assert model.queried_indices_.tolist() == list(oracle.given)
    assert_array_equal(model.transduction_[model.queried_indices_], y[model.queried_indices_])
    assert_coherent(model, X)


@pytest.mark.parametrize("wrap", [list, np.array, iter])
def test_stopping_can_carry_the_first_answers_of_a_batch(learner, wrap):
    expert = Expert(y)

    def oracle(rows, sample_id):
        raise StopLabeling("lunch", labels=wrap(expert(rows, sample_id)[:3]))

    model = fit(learner, oracle)
    assert len(expert.batches) == 1
    assert model.queried_indices_.tolist() == expert.asked[:3]
    assert_array_equal(model.transduction_[expert.asked[:3]], y[expert.asked[:3]])


def test_stopping_before_any_label(learner):
    with pytest.raises(ValueError, match=r"no label to learn from.*stopped"):
        fit(learner, Quitter(StopLabeling(), 0))


@pytest.mark.parametrize("error", [ConnectionError, ValueError, KeyboardInterrupt])
def test_any_other_error_reaches_the_caller_and_the_run_can_go_on(learner, error):
    oracle = Quitter(error("the line dropped"), 13)
    model = learner(oracle=oracle, random_state=0, use_shape=False)
    with pytest.raises(error) as caught:
        model.fit(X, sample_id=IDS)
    assert caught.value is oracle.error
    assert "13 answers so far are in interrupted_run_" in notes(caught)
    assert model.interrupted_run_.labels == oracle.given
    assert answer_all(model.interrupted_run_, y) is model
    assert not hasattr(model, "interrupted_run_")
    assert_same_run(model, simulated(learner))


@pytest.mark.parametrize("order", [slice(None), slice(None, None, -1)], ids=["same", "reversed"])
def test_fitting_again_goes_on_from_the_answers_so_far(learner, order):
    oracle, expert = Quitter(ConnectionError(), 13), Expert(y)
    model = learner(oracle=oracle, random_state=0)
    with pytest.raises(ConnectionError):
        model.fit(X, sample_id=IDS)
    model.set_params(oracle=expert).fit(X[order], sample_id=IDS[order])
    assert sorted([*oracle.given, *expert.asked]) == sorted(IDS[order][model.queried_indices_])
    assert not hasattr(model, "interrupted_run_")


def test_fitting_other_rows_after_an_error_takes_none_of_its_answers(learner):
    model, expert = learner(oracle=Quitter(ConnectionError(), 13), max_queries=20), Expert(1 - y)
    with pytest.raises(ConnectionError):
        model.fit(X, sample_id=IDS)
    model.set_params(oracle=expert).fit(-X, sample_id=IDS)
    assert sorted(model.queried_indices_) == sorted(expert.asked)


def test_an_error_of_the_base_keeps_the_answers(learner):
    class Fragile(LogisticRegression):
        def fit(self, X, y, sample_weight=None):
            if expert.asked:
                raise MemoryError
            return super().fit(X, y, sample_weight)

    expert = Expert(y)
    model = learner(Fragile(), oracle=expert, random_state=0)
    with pytest.raises(MemoryError):
        model.fit(X, sample_id=IDS)
    assert model.interrupted_run_.labels == {position: y[position] for position in expert.asked}


@pytest.mark.parametrize(
    "ids",
    [
        [f"doc-{i}" for i in IDS],
        pd.Series(IDS + 1000, index=IDS[::-1]),
        pl.Series(IDS + 1000),
        [i if i % 2 else str(i) for i in range(len(X))],
    ],
    ids=["strings", "pandas", "polars", "mixed"],
)
@only_splitting
def test_the_oracle_gets_the_matching_ids(learner, ids):
    seen = []

    def oracle(rows, *, sample_id):
        seen.extend(sample_id.tolist())
        return by_sign(rows)

    model = learner(oracle=oracle, max_queries=25, random_state=0).fit(X, sample_id=ids)
    assert seen == [list(ids)[position] for position in model.queried_indices_]


def test_ids_are_never_invented(learner):
    seen = []

    def optional(rows, sample_id=None):
        seen.append(sample_id)
        return by_sign(rows)

    learner(oracle=optional, max_queries=5, random_state=0).fit(X)
    assert set(seen) == {None}
    with pytest.raises(ValueError, match=r"fit got none. Pass sample_id=ids"):
        learner(oracle=Expert(y)).fit(X)


@pytest.mark.parametrize("routing", [False, True])
def test_ids_pass_through_a_pipeline(learner, routing):
    expert = Expert(y)
    model = learner(oracle=expert, random_state=0)
    pipeline = Pipeline([("scale", StandardScaler()), ("learn", model)])
    with sklearn.config_context(enable_metadata_routing=routing):
        pipeline.fit(X, **{"sample_id" if routing else "learn__sample_id": IDS})
    assert expert.asked == model.queried_indices_.tolist()
    assert_array_equal(np.vstack(expert.rows), pipeline[0].transform(X)[expert.asked])


def test_ids_follow_their_rows_into_the_folds_of_a_search(learner):
    expert = Expert(y)
    model = learner(oracle=expert, max_queries=25, random_state=0, use_shape=False)
    folds = KFold(2, shuffle=True, random_state=0)
    search = GridSearchCV(model, {"delta": [0.05, 0.2]}, cv=folds, error_score="raise")
    with sklearn.config_context(enable_metadata_routing=True):
        search.fit(X, sample_id=IDS)
    assert_array_equal(np.vstack(expert.rows), X[expert.asked])
    assert search.best_score_ > 0.85


@pytest.mark.parametrize(
    "form",
    [lambda expert: expert, lambda expert: expert.__call__, partial],
    ids=["object", "method", "partial"],
)
def test_clones_share_the_oracle(learner, form):
    expert = Expert(y)
    expert.lock = threading.Lock()  # cannot be copied, like an open file
    model = learner(LogisticRegression(), oracle=form(expert), max_queries=10, use_shape=False)
    twin = clone(make_pipeline(model))[0]
    assert twin.oracle is model.oracle
    assert twin.estimator is not model.estimator
    assert twin.fit(X, sample_id=IDS).queried_indices_.tolist() == expert.asked


@pytest.mark.parametrize(
    "answer",
    [
        lambda ids: pd.Series(y[ids]).sort_values(),
        lambda ids: pd.Series(y[ids], index=ids.astype(str)).sort_index(),
        lambda ids: pd.Series(y[ids], index=ids.astype(float)).sort_values(),
    ],
    ids=["by position", "by ids as strings", "by ids as floats"],
)
@only_sampler
def test_a_sorted_series_is_aligned_by_its_index(learner, answer):
    model = fit(learner, lambda rows, sample_id: answer(sample_id), max_queries=30)
    assert_array_equal(model.transduction_[model.queried_indices_], y[model.queried_indices_])


def test_a_series_for_other_rows_is_refused(learner):
    with pytest.raises(ValueError, match="does not name the rows"):
        fit(learner, lambda rows, sample_id: pd.Series(y).loc[(sample_id + 1) % len(y)])


@pytest.mark.parametrize("name", ["y", "sample_id"])
def test_a_column_in_another_order_than_its_frame_is_refused(learner, name):
    column = pd.Series(y if name == "y" else IDS)[::-1]
    with pytest.raises(ValueError, match=rf"{name}\.loc\[X\.index\]"):
        learner(oracle=never).fit(pd.DataFrame(X), **{name: column})


def test_minus_one_beside_nan_warns(learner):
    known = np.r_[y[:10], [-1] * 10, [np.nan] * (len(y) - 20)]
    with pytest.warns(UserWarning, match="missing_label=-1"):
        learner(oracle=by_sign, max_queries=0).fit(X, known)


def test_quitting_at_the_first_question_gives_no_model_and_says_so(learner, monkeypatch):
    def stop(rows):
        raise StopLabeling

    with pytest.raises(ValueError, match="no label to learn from"):
        learner(oracle=stop).fit(X)
    monkeypatch.setattr("builtins.input", lambda _: "quit")
    with pytest.raises(SystemExit, match="no model was fitted"):
        learner(oracle=ConsoleOracle([0, 1])).fit(X)


def test_a_series_is_matched_to_the_rows_by_a_column(learner):
    frame = pd.DataFrame({"a": X[:, 0], "key": X[:, 1]})
    truth = pd.Series(y, index=frame["key"])
    model = fit(learner, lambda rows: truth.loc[rows["key"]].sort_values(), frame, max_queries=30)
    assert_array_equal(model.transduction_[model.queried_indices_], y[model.queried_indices_])


@pytest.mark.parametrize(
    "told",
    [
        lambda sheet: (sheet["row"], sheet["label"]),
        lambda sheet: (sheet["row"].to_numpy(), sheet["label"]),
        lambda sheet: (sheet["row"][:4], sheet["label"][:4]),
        lambda sheet: (np.sort(sheet["row"]), sheet.set_index("row")["label"]),
    ],
)
def test_a_sorted_sheet_is_told_rightly(learner, told):
    run = learner(random_state=0).start(X)
    rows = run.ask()
    run.tell(*told(pd.DataFrame({"row": rows, "label": y[rows]}).sort_values("label")))
    assert list(run.labels.values()) == y[list(run.labels)].tolist() != []
