"""Reading a prior: scores for each row and class, or one guessed label a row."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from skactive._input.inputs import read_classes
from skactive._input.oracle import check_same_order
from skactive._learn.scores import scaled
from skactive._utils.labels import (
    check_declared,
    check_same_kind,
    gap_markers,
    is_text,
    read_labels,
    union,
)
from skactive._utils.rows import Rows, as_dense, library, n_rows

_SHAPES = (
    "prior must hold one guessed label for each row, or scores with a row for each row and a "
    "column for each class"
)


class Prior(NamedTuple):
    """The user's `scores`, uncopied. Their columns are for `classes[columns]`, by default all."""

    classes: np.ndarray
    scores: Any
    columns: np.ndarray | None = None

    def logits(self, rows: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """Return the scores at `rows` for `classes`, scaled. A gap favours no class."""
        given = as_dense(self.scores[rows])
        sums = np.nansum(given, axis=1)
        if not (given < 0).any() and (np.isclose(sums, 1, atol=0.02) | (sums == 0)).all():
            given = np.log(given + 0.01 / given.shape[1])  # they are probabilities
        scores = np.full((len(rows), len(self.classes)), np.nan)
        scores[:, slice(None) if self.columns is None else self.columns] = given
        is_gap = np.isnan(scores)
        if is_gap.all():
            return np.zeros((len(rows), len(classes)), dtype=np.float32)
        # A class without scores, as beside one sentence on what is sought, is the alternative.
        is_unscored = is_gap.all(axis=0)
        scores[:, is_unscored] = np.nanmedian(scores[:, ~is_unscored]) if is_unscored.any() else 0
        scores[is_gap.all(axis=1)] = 0
        scores = np.where(np.isnan(scores), np.nanmin(scores, axis=1, keepdims=True), scores)
        scores -= scores.max(axis=1, keepdims=True)  # so that equal scores stay exactly equal
        widened = np.repeat(scores.mean(axis=1, keepdims=True), len(classes), axis=1)
        widened[:, np.searchsorted(classes, self.classes)] = scores
        logits = scaled(widened)
        # Rules seldom name the class of all the rest. It is the one to lean to where none applies.
        is_silent = ~logits.any(axis=1)
        unguessed = np.setdiff1d(np.arange(len(classes)), logits[~is_silent].argmax(axis=1))
        if len(unguessed) == 1:
            logits[is_silent, unguessed[0]] = 1  # half of the typical lead
        return logits


def read_prior(prior: Any, X: Rows, learner: Any, known: np.ndarray) -> Prior | None:
    """Check a prior against X, the learner's classes and the `known` labels."""
    if prior is None:
        return None
    declared = read_classes(learner.classes, learner.missing_label)
    if not hasattr(prior, "shape"):
        is_nested = isinstance(prior, list | tuple) and len(prior) and np.ndim(prior[0])
        prior = np.array(prior, dtype=object, ndmin=2 if is_nested else 0)
    if len(prior.shape) not in (1, 2) or prior.shape[0] != n_rows(X):
        raise ValueError(f"{_SHAPES}. X has {n_rows(X)} rows, and prior the shape {prior.shape}.")
    check_same_order(prior, "prior", X)
    if len(prior.shape) == 1:
        read = _read_guesses(prior, learner.missing_label, declared)
    else:
        read = read_scores(prior, learner.classes, declared)
    check_same_kind(read.classes, known, "prior")
    return read


def _read_guesses(prior: Any, missing_label: Any, declared: np.ndarray | None) -> Prior:
    try:
        values, present = read_labels(prior, missing_label, origin="prior")
    except ValueError as error:
        error.add_note(f"{_SHAPES}, also where there are only two.")
        raise
    if is_text(values):  # an empty cell of a file, or what str() makes of a gap
        markers = [each for each in gap_markers(values) if declared is None or each not in declared]
        is_guess = ~np.isin(values, markers)
        values, present[present.copy()] = values[is_guess], is_guess
    check_declared(values, declared, "prior")
    classes = union(declared, values)
    cells = np.flatnonzero(present), np.searchsorted(classes, values)
    marks = np.ones(len(values), dtype=np.float32)
    return Prior(classes, sparse.csr_matrix((marks, cells), shape=(len(present), len(classes))))


def read_scores(prior: Any, listed: Any, declared: np.ndarray | None) -> Prior:
    columns = _column_classes(prior, listed, declared)
    try:
        if sparse.issparse(prior):
            scores = sparse.csr_matrix(prior, dtype=float)
        else:
            is_pandas = library(prior) == "pandas"
            scores = prior.to_numpy(float, na_value=np.nan) if is_pandas else np.asarray(prior)
            scores = scores if scores.dtype.kind == "f" else scores.astype(float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"prior's scores must be numbers, or NaN for a gap: {error}") from error
    if np.isinf(scores.data if sparse.issparse(scores) else scores).any():
        raise ValueError(
            "prior holds an infinite score. Pass probabilities, and not their logarithms."
        )
    classes = union(declared, columns)
    return Prior(classes, scores, np.searchsorted(classes, columns))


def _column_classes(prior: Any, listed: Any, declared: np.ndarray | None) -> np.ndarray:
    """Return the class of each column: its name, or else that of its place in `classes=`."""
    n_columns = prior.shape[1]
    names = list(prior.columns) if library(prior) else None
    is_numbered = names == list(range(n_columns))
    if names is not None and (declared is None or not is_numbered or set(names) == {*declared}):
        if declared is not None and not is_text(declared):  # polars names columns by text only
            names = [{str(each): each for each in declared.tolist()}.get(it, it) for it in names]
        columns, present = read_labels(names, origin="the names of prior's columns")
        if not present.all() or len(set(names)) < n_columns:
            raise ValueError(f"Each of prior's columns must name another class; got {names}.")
        check_declared(columns, declared, "prior")
        return columns
    if declared is None or isinstance(listed, set | frozenset):
        raise ValueError(
            "Nothing says which class each of prior's columns is for. List the classes in that "
            "order in classes=, or pass a data frame whose columns name them."
        )
    if not len(declared) == len(listed) == n_columns:
        raise ValueError(f"prior has {n_columns} columns, for {len(declared)} different classes.")
    return read_labels(listed).values
