"""Rows and labels in whichever container the user holds them."""

from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier
from support import (
    assert_coherent,
    assert_same_run,
    blobs,
    label_with_expert,
    never,
    only_known,
    only_sampler,
    only_splitting,
    sentences,
)

from skactive import AgnosticSelectiveSampler, SplittingIndexLearner

X, y = blobs(120, gap=4)
NAMES = np.array(["ham", "spam"])[y]
COLUMNS = ["a", "b"]
TABLES = {
    "fortran": np.asfortranarray,
    "float32": lambda X: X.astype(np.float32),
    "integers": lambda X: (4 * X).astype(int),
    "objects": lambda X: X.astype(object),
    "lists": np.ndarray.tolist,
    "csr_matrix": sparse.csr_matrix,
    "csr_array": sparse.csr_array,
    "pandas": lambda X: pd.DataFrame(X, columns=COLUMNS),
    "pandas nullable": lambda X: pd.DataFrame(X, columns=COLUMNS).astype("Float64"),
    "polars": lambda X: pl.DataFrame(X, schema=COLUMNS),
}


def dense(rows):
    return rows.toarray() if sparse.issparse(rows) else np.asarray(rows, dtype=float)


@cache
def simulated(learner, table=None, max_queries=None):
    """The run that others must equal."""
    model = learner(LogisticRegression(), max_queries=max_queries, random_state=0)
    return model.fit(X if table is None else TABLES[table](X), y)


# One base for each way of fitting: a covariance, sample weights, and repeated rows.
@pytest.mark.parametrize(
    ("learner", "base"),
    [
        (AgnosticSelectiveSampler, None),
        (SplittingIndexLearner, None),
        (AgnosticSelectiveSampler, DecisionTreeClassifier()),
        (SplittingIndexLearner, KNeighborsClassifier()),
    ],
    ids=["sampler", "splitting", "tree", "neighbours"],
)
@pytest.mark.parametrize("table", TABLES)
def test_rows_reach_the_oracle_as_they_came(learner, table, base):
    rows = TABLES[table](X)
    model, expert = label_with_expert(learner, rows, y, base, max_queries=22)
    assert {type(batch) for batch in expert.rows} == {type(rows)}
    assert_array_equal(
        np.vstack([dense(batch) for batch in expert.rows]), dense(rows)[expert.asked]
    )
    assert model.n_features_in_ == 2
    assert model.score(rows, y) > 0.85
    assert_coherent(model, rows)


@pytest.mark.parametrize("table", ["fortran", "lists", "csr_array", "pandas", "polars"])
def test_rows_reach_the_base_as_they_came(learner, table):
    rows, seen = TABLES[table](X), set()

    def spy(batch):
        seen.add(type(batch))
        return dense(batch)

    base = make_pipeline(FunctionTransformer(spy), LogisticRegression())
    model = learner(base, random_state=0).fit(rows, y)
    assert seen == {type(rows)}
    assert_same_run(model, simulated(learner))


@pytest.mark.parametrize("layout", ["csc", "coo", "lil", "dok", "bsr"])
@pytest.mark.parametrize("kind", ["csr_matrix", "csr_array"])
@only_splitting
def test_every_sparse_format(learner, kind, layout):
    rows = TABLES[kind](X).asformat(layout)
    model, expert = label_with_expert(learner, rows, y, LogisticRegression(), max_queries=30)
    assert all(sparse.issparse(batch) for batch in expert.rows)
    assert_same_run(model, simulated(learner, kind, 30))


def test_a_read_only_memory_map(learner, tmp_path):
    np.save(tmp_path / "pool.npy", X)
    model, _ = label_with_expert(learner, np.load(tmp_path / "pool.npy", mmap_mode="r"), y)
    assert_same_run(model, learner(random_state=0).fit(X, y))


def test_a_pool_longer_than_one_chunk(learner):
    X, y = blobs(40_000, gap=6)
    model = learner(max_queries=60, random_state=0).fit(X, y)
    assert np.mean(model.transduction_ == y) > 0.98
    assert_coherent(model, X)


def test_images(learner):
    images = np.tile(X[:, None, :], (1, 3, 1))
    flatten = FunctionTransformer(lambda batch: batch.reshape(len(batch), -1))
    model, expert = label_with_expert(
        learner, images, y, make_pipeline(flatten, LogisticRegression())
    )
    assert_array_equal(np.concatenate(expert.rows), images[expert.asked])
    assert model.score(images, y) > 0.9


@pytest.mark.parametrize("container", [tuple, np.array, pd.Series, pl.Series])
@only_sampler
def test_text(learner, container):
    texts, y = sentences(100)
    base = make_pipeline(CountVectorizer(), MultinomialNB())
    model, expert = label_with_expert(learner, container(texts), y, base, max_queries=22)
    assert [text for batch in expert.rows for text in batch] == [texts[i] for i in expert.asked]
    assert_same_run(model, learner(base, max_queries=22, random_state=0).fit(texts, y))


@pytest.mark.parametrize("budget", [1, 20])
def test_lists_of_tokens_have_any_length(learner, budget):
    texts, y = sentences(60)
    tokens = [text.split()[: 2 + i % 4] for i, text in enumerate(texts)]
    base = make_pipeline(CountVectorizer(analyzer=list), MultinomialNB())
    model, _ = label_with_expert(learner, tokens, y, base, max_queries=budget)
    assert_array_equal(model.predict(tokens[1:]), model.transduction_[1:])


def test_a_fit_on_text_forgets_the_columns_of_an_earlier_fit(learner):
    model = learner(random_state=0).fit(TABLES["pandas"](X), y)
    assert model.feature_names_in_.tolist() == COLUMNS
    model.set_params(estimator=make_pipeline(CountVectorizer(), MultinomialNB()))
    model.fit(*sentences(30))
    assert not hasattr(model, "n_features_in_")
    assert not hasattr(model, "feature_names_in_")


@pytest.mark.parametrize(
    ("truth", "container"),
    [
        (y, tuple),
        (y, lambda known: [np.nan if label is None else label for label in known]),
        (y, lambda known: [pd.NA if label is None else label for label in known]),
        (y, lambda known: np.ma.array(y, mask=[label is None for label in known])),
        (y, lambda known: pd.Series(known, dtype="Int64")),
        (y, lambda known: pd.Series(known, dtype="int64[pyarrow]")),
        (y, lambda known: pd.Series(pd.Categorical(known, categories=[1, 0, 7]))),
        (y, pl.Series),
        (y + 2**60, lambda known: pd.array(known, dtype="Int64")),
        (y * 1.0, lambda known: np.array(known, dtype=float)),
        (y == 1, lambda known: pd.Series(known, dtype="boolean")),
        (y == 1, pl.Series),
        (NAMES, lambda known: [np.nan if label is None else label for label in known]),
        (NAMES, pd.Series),
        (NAMES, lambda known: pd.Series(known, dtype="string")),
        (NAMES, pd.Categorical),
        (NAMES, pl.Series),
        (NAMES, lambda known: pl.Series(known, dtype=pl.Categorical)),
    ],
)
@only_sampler
def test_known_labels_with_gaps(learner, truth, container):
    known = container(only_known(truth, range(10)))
    model, _ = label_with_expert(learner, X, truth, known=known, max_queries=5, use_shape=False)
    assert_array_equal(np.flatnonzero(model.label_source_ == "known"), range(10))
    assert model.classes_.tolist() == np.unique(truth).tolist()
    assert model.classes_.dtype.kind == model.predict(X).dtype.kind == truth.dtype.kind


@pytest.mark.parametrize(("truth", "marker"), [(y, -1), (y + 1, 0), (NAMES, "?"), (NAMES, "")])
@only_splitting
def test_missing_label_marks_the_gaps(learner, truth, marker):
    known = np.where(np.arange(len(y)) < 10, truth, marker)
    model, _ = label_with_expert(learner, X, truth, known=known, missing_label=marker)
    assert_same_run(
        model, label_with_expert(learner, X, truth, known=only_known(truth, range(10)))[0]
    )


def test_minus_one_is_a_class_with_a_warning_if_it_looks_like_a_gap(learner):
    signs = 2 * y - 1
    with pytest.warns(UserWarning, match="set missing_label=-1") as caught:
        model = learner(oracle=never).fit(X, signs)
    assert caught[0].filename == __file__
    assert_array_equal(model.classes_, [-1, 1])
    assert_array_equal(learner(random_state=0).fit(X, signs).classes_, [-1, 1])
