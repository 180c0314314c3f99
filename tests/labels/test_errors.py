"""Bad parameters, bad data and bad answers: each error names its cause, and costs no label."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.cluster import KMeans
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC
from support import Expert, blobs, label_with_expert, never, notes, only_known, only_splitting

from skactive import AgnosticSelectiveSampler, SplittingIndexLearner

X, y = blobs(60)
NOT_FRACTIONS = [0, -0.1, 1.5, np.nan, np.inf, "0.1", True]


def each_value(table):
    pairs = [(name, value) for name, values in table.items() for value in values]
    return pytest.mark.parametrize(("name", "value"), pairs, ids=repr)


@each_value(
    {
        "delta": [*NOT_FRACTIONS, 1, None],
        "max_queries": [-1, 2.5, np.nan, "10", True],
        "batch_size": [0, 2.5, np.nan, "all", None],
        "version_space": ["best", None, ["auto"]],
        "classes": [[], [0, None], [0, "a"], [0.5, 1], "ab", 2],
        "missing_label": [[-1]],
        "n_jobs": [0, 1.5, np.nan, "2"],
        "verbose": [-1, np.nan, "yes"],
        "random_state": ["seed", -1, np.nan],
    }
)
@pytest.mark.parametrize("method", ["fit", "start"])
def test_bad_parameters(learner, method, name, value):
    model = learner(oracle=never, **{name: value})
    with pytest.raises(ValueError, match=name):
        getattr(model, method)(X)


@each_value({"bound": ["tight", None, 0.1], "vc_dim": [0, 1.5, np.nan], "shuffle": ["no", None]})
def test_bad_parameters_of_the_sampler(name, value):
    with pytest.raises(ValueError, match=name):
        AgnosticSelectiveSampler(oracle=never, **{name: value}).fit(X)


@each_value(
    {"epsilon": [*NOT_FRACTIONS, None], "rho": [*NOT_FRACTIONS, None], "tau": [0, np.nan, None]}
)
def test_bad_parameters_of_the_splitting_learner(name, value):
    with pytest.raises(ValueError, match=name):
        SplittingIndexLearner(oracle=never, **{"rho": 0.25, "tau": 0.1, name: value}).fit(X)


@pytest.mark.parametrize(
    "base", [LogisticRegression, LinearRegression(), KMeans(), StandardScaler(), "svc"], ids=repr
)
def test_a_base_that_is_not_a_classifier(learner, base):
    with pytest.raises(TypeError, match="estimator must be"):
        learner(base, oracle=never).fit(X)


def test_a_base_that_takes_a_precomputed_kernel(learner):
    with pytest.raises(ValueError, match="precomputed kernel"):
        learner(SVC(kernel="precomputed"), oracle=never).fit(X @ X.T)


@pytest.mark.parametrize("space", ["linear", "ensemble", "exact"])
def test_a_version_space_that_does_not_suit_the_base(learner, space):
    with pytest.raises(ValueError, match=f"version_space=.{space}. needs"):
        learner(SVC(), oracle=never, version_space=space).fit(X)


def test_an_oracle_that_cannot_be_called(learner):
    with pytest.raises(TypeError, match="oracle must be callable"):
        learner(oracle=y).fit(X)


@pytest.mark.parametrize("rows", [[], X[:0], pd.DataFrame({"a": []}), pl.DataFrame({"a": []})])
def test_an_empty_pool(learner, rows):
    with pytest.raises(ValueError, match="X is empty"):
        learner(oracle=never).fit(rows)


@pytest.mark.parametrize("rows", [None, 3, "one text", {"a": [1, 2]}, iter(X), pl.LazyFrame(X)])
def test_a_pool_that_has_no_rows_to_take(learner, rows):
    with pytest.raises(TypeError, match="X must be"):
        learner(oracle=never).fit(rows)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": X[:, 0]}, "Expected 2D array"),
        ({"X": [["some", "text"]] * 60}, "string"),
        ({"y": y[1:]}, "60 rows and y has 59"),
        ({"y": X[:, 0]}, "continuous"),
        ({"y": np.column_stack([y, y])}, "1d array"),
        ({"y": [0, "a", None] * 20}, "only strings or only numbers"),
        ({"y": only_known(y + 5, [0])}, "outside classes"),
        ({"sample_id": range(59)}, "one id for each of the 60 rows"),
    ],
)
def test_bad_data(learner, arguments, message):
    with pytest.raises(ValueError, match=message):
        learner(oracle=never, classes=[0, 1]).fit(**{"X": X, **arguments})


@pytest.mark.parametrize("labels", [None, only_known(y, range(30))], ids=["none", "some"])
def test_missing_labels_and_no_oracle(learner, labels):
    with pytest.raises(ValueError, match="oracle="):
        learner().fit(X, labels)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ([0, 1], "Got 2 labels for 3 rows"),
        ([0, 1, 0, 1], "Got 4 labels for 3 rows"),
        ([], "Got 0 labels for 3 rows"),
        (None, "single NoneType"),
        (1, "single int"),
        ("010", "single str"),
        ({0, 1}, "single set"),
        ({0: 1, 1: 0, 2: 1}, "not a dict"),
        ([[0.5, 0.5]] * 3, r"shape \(3, 2\)"),
        ([[0], [0, 1], []], "only strings or only numbers"),
        ([0.2, 0.9, 1.0], "continuous values such as 0.2"),
        ([0, 1, np.inf], "infinity"),
        (["0", "1", "0"], "strings and numbers cannot be mixed"),
        ([7, 7, None], r"7, which is outside classes=\[0, 1\]"),
    ],
    ids=repr,
)
def test_a_bad_answer_is_reported_and_the_earlier_ones_are_kept(learner, answer, message):
    expert = Expert(y)

    def oracle(rows, sample_id):
        return answer if expert.asked else expert(rows, sample_id)

    model = learner(oracle=oracle, classes=[0, 1], batch_size=3, random_state=0)
    with pytest.raises(ValueError, match=message) as caught:
        model.fit(X, sample_id=expert.ids)
    assert f"labels {answer!r}" in notes(caught)
    assert model.interrupted_run_.labels == {position: y[position] for position in expert.asked}


def test_one_misspelt_class_does_not_cost_the_rest_of_its_batch(learner):
    expert = Expert(y)

    def oracle(rows, sample_id):
        return [7, *expert(rows, sample_id)[1:]]

    model = learner(oracle=oracle, classes=[0, 1], random_state=0)
    with pytest.raises(ValueError, match=r"7, which is outside classes=\[0, 1\]"):
        model.fit(X, sample_id=expert.ids)
    assert model.interrupted_run_.labels == {row: y[row] for row in expert.asked[1:]}
    assert model.interrupted_run_.ask().tolist() == expert.asked[:1]


@pytest.mark.parametrize("oracle", [lambda rows, ids: ids, lambda: 0, lambda sample_id: 0])
def test_an_oracle_that_cannot_be_called_so(learner, oracle):
    with pytest.raises(TypeError, match=r"called as oracle\(rows\)"):
        learner(oracle=oracle).fit(X, sample_id=range(len(X)))


@pytest.mark.parametrize("marker", ["", "nan", "None"])
def test_gaps_that_became_text_get_a_warning(learner, marker):
    labels = np.where(np.arange(len(y)) < 20, np.array(["a", "b"])[y], marker)
    with pytest.warns(UserWarning, match=f"set missing_label={marker!r}"):
        learner(oracle=never).fit(X, labels)


def test_a_negative_count_behind_a_pipeline_costs_no_label(learner):
    counts = np.abs(blobs(1000)[0])
    counts[1, 0] = -1
    with pytest.raises(ValueError, match="Negative values"):
        learner(make_pipeline(SimpleImputer(), MultinomialNB()), oracle=never).fit(counts)


def test_a_base_that_cannot_take_the_answers_ends_the_run_at_once(learner):
    rows, truth = blobs(1000)
    expert = Expert(np.array(["a", "b"])[truth])
    model = learner(LogisticRegression(class_weight={0: 1, 1: 3}), oracle=expert, random_state=0)
    with pytest.raises(ValueError, match="class_weight"):
        model.fit(rows, sample_id=expert.ids)
    assert len(model.interrupted_run_.labels) == len(expert.asked) == 20


def test_column_names_of_mixed_types_cost_no_label(learner):
    base = make_pipeline(FunctionTransformer(np.asarray), LogisticRegression())
    with pytest.raises(TypeError, match="string names"):
        learner(base, oracle=never).fit(pd.DataFrame(X, columns=["a", 0]))


def test_answers_of_another_kind_than_the_known_labels(learner):
    with pytest.raises(ValueError, match="strings and numbers cannot be mixed"):
        label_with_expert(learner, X, y.astype(str), known=only_known(y, [0]))


@pytest.mark.parametrize("labels", [y, np.zeros_like(y)], ids=["two classes", "one class"])
@pytest.mark.parametrize("method", ["predict", "predict_proba", "decision_function"])
@only_splitting
def test_new_rows_with_other_columns(learner, labels, method):
    frame = pd.DataFrame(X, columns=["a", "b"])
    predict = getattr(learner(max_queries=10, random_state=0).fit(frame, labels), method)
    for columns in (["b", "a"], ["a"], ["a", "c"]):
        with pytest.raises(ValueError, match="feature names should match"):
            predict(frame.assign(c=0.0)[columns])
    predict = getattr(learner(max_queries=10, random_state=0).fit(X, labels), method)
    with pytest.raises(ValueError, match="expecting 2 features"):
        predict(X[:, :1])
