"""Reading Y and the prior of a job with tags."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from skactive._input.inputs import read_classes
from skactive._input.oracle import check_same_order
from skactive._input.prior import read_scores
from skactive._input.tags import as_matrix, is_collection, read_tags, tag_column, tags_in
from skactive._tags.pool import TagPrior
from skactive._utils.labels import Labels, check_declared, check_same_kind, read_labels
from skactive._utils.rows import Rows, library, n_rows


class Target(NamedTuple):
    """What Y says. `tags` are in the order of its columns, and followed by any other listed ones.

    `gaps` has, for each tag on which Y speaks, the labelled rows for which it leaves that tag open.
    It is None if Y names each row's tags. `is_one_class` is for a y with one class a row.
    """

    labels: Labels
    tags: list
    gaps: dict[Any, np.ndarray] | None = None
    is_one_class: bool = False


def listed_tags(classes: Any) -> list:
    """Return the tags of `classes=` in the order given."""
    if read_classes(classes, None) is None:
        return []
    ordered = sorted(classes) if isinstance(classes, set | frozenset) else classes
    return list(dict.fromkeys(read_labels(ordered).values.tolist()))


def read_target(
    Y: Any, X: Rows, listed: list, missing_label: Any, *, may_be_classes: bool = False
) -> Target:
    if isinstance(Y, Target):  # the command's, which would be a large matrix of few answers
        return Y
    if Y is None:
        return Target(Labels.none(n_rows(X), are_tags=True), listed)
    check_same_order(Y, "Y", X)
    if not hasattr(Y, "shape"):
        Y = _as_array(Y, missing_label)
    if not Y.shape or Y.shape[0] != n_rows(X):
        raise ValueError(
            "Found input variables with inconsistent numbers of samples: "
            f"X has {n_rows(X)} rows and Y has the shape {Y.shape}."
        )
    if may_be_classes and _holds_classes(Y):
        values, present = read_labels(Y, missing_label)
        singles = np.fromiter(zip(values.tolist()), dtype=object)
        return Target(Labels(singles, present), listed or np.unique(values).tolist(), None, True)
    if len(Y.shape) == 2:
        return _read_matrix(Y, listed, missing_label)
    named = [read_tags(tags, f"for row {row} of Y") for row, tags in enumerate(tag_column(Y, "Y"))]
    present = np.array([tags is not None for tags in named], dtype=bool)
    gaps = getattr(Y, "unconfirmed", None)  # an evaluation's known labels have them
    return Target(Labels(np.fromiter(named, dtype=object)[present], present), listed, gaps)


def _as_array(rows: Any, missing_label: Any) -> np.ndarray:
    """Return equally long lists of 0 and 1 as a matrix, and other lists as one object a row."""
    if not isinstance(rows, list | tuple):
        return np.asarray(rows)
    if all(is_collection(row) and not isinstance(row, set | frozenset) for row in rows):
        cells = (cell for row in rows for cell in row)
        are_bits = all(cell in (0, 1, None, missing_label) or cell != cell for cell in cells)
        if are_bits and len({len(row) for row in rows}) == 1 and len(rows[0]):
            return np.array(rows, dtype=float)
    return np.fromiter(rows, dtype=object)


def _holds_classes(Y: Any) -> bool:
    if sparse.issparse(Y) or Y.shape[1:] not in ((), (1,)):
        return False
    if len(Y.shape) == 1:
        return not any(map(is_collection, Y))
    return not set(read_labels(np.asarray(Y)[:, 0]).values.tolist()) <= {0, 1}


def _read_matrix(Y: Any, listed: list, missing_label: Any) -> Target:
    columns = _column_tags(Y, listed)
    try:
        cells = Y.to_numpy(float, na_value=np.nan) if library(Y) == "pandas" else Y
        cells = sparse.coo_matrix(cells if sparse.issparse(Y) else np.asarray(cells, dtype=float))
    except (TypeError, ValueError) as error:
        raise ValueError(f"Y must be an indicator matrix of 0 and 1: {error}") from error
    cells.sum_duplicates()
    is_gap = np.isnan(cells.data) | (cells.data == missing_label)
    strays = cells.data[~is_gap & ~np.isin(cells.data, (0, 1))]
    if len(strays):
        raise ValueError(
            f"Unknown label type: Y must be an indicator matrix of 0 and 1, but holds {strays[0]}. "
            "Mark rows without an answer with NaN, or set missing_label."
        )
    present = np.bincount(cells.row[is_gap], minlength=Y.shape[0]) < len(columns)
    named: list[list] = [[] for _ in present]
    is_tagged = ~is_gap & (cells.data == 1)
    for row, column in zip(cells.row[is_tagged], cells.col[is_tagged], strict=True):
        named[row].append(columns[column])
    values = np.fromiter((tuple(sorted(tags)) for tags in named), dtype=object)[present]
    is_open = is_gap & present[cells.row]
    rows, places = cells.row[is_open], cells.col[is_open]
    gaps = {tag: rows[places == column] for column, tag in enumerate(columns)}
    return Target(Labels(values, present), list(dict.fromkeys(columns + listed)), gaps)


def _column_tags(Y: Any, listed: list) -> list:
    n_columns = Y.shape[1]
    names = list(Y.columns) if library(Y) else list(range(n_columns))
    if listed and names == list(range(n_columns)) and not (library(Y) and {*names} == {*listed}):
        if len(listed) != n_columns:
            raise ValueError(f"Y has {n_columns} columns, for the {len(listed)} tags {listed}.")
        return listed
    tags, present = read_labels(names, origin="the names of Y's columns")
    if not n_columns or not present.all() or len(set(names)) < n_columns:
        raise ValueError(f"Each of Y's columns must name another tag; got {names}.")
    return tags.tolist()


def warn_if_gaps_are_zeros(target: Target) -> None:
    values, present = target.labels
    n_empty = sum(not tags for tags in values)
    if target.gaps is not None and present.all() and 2 * n_empty > len(values):
        warnings.warn(
            f"{n_empty} rows of Y hold only zeros, which means that no tag applies, so nothing "
            "will be asked. If they have no answer yet, fill them with NaN.",
            stacklevel=4,  # the line that called fit
        )


def read_tag_prior(prior: Any, X: Rows, tags: list, is_listed: bool) -> TagPrior | None:
    """Read scores with a column for each tag, or a collection of guessed tags for each row."""
    if prior is None:
        return None
    check_same_order(prior, "prior", X)
    if not hasattr(prior, "shape"):
        prior = _as_array(prior, None)
        are_scores = all(is_collection(row) and np.asarray(row).dtype.kind == "f" for row in prior)
        if prior.ndim == 1 and are_scores and len({len(row) for row in prior}) == 1:
            prior = np.array(prior.tolist())
    if len(prior.shape) not in (1, 2) or prior.shape[0] != n_rows(X):
        raise ValueError(
            "prior must hold scores with a column for each tag, or the guessed tags of each row. "
            f"X has {n_rows(X)} rows, and prior the shape {prior.shape}."
        )
    declared = np.unique(tags) if tags else None
    if len(prior.shape) == 1:
        guesses = [read_tags(each, "in prior") for each in tag_column(prior, "prior")]
        columns = tags_in(guesses).tolist()
        scores = as_matrix((each or () for each in guesses), columns).astype(np.float32)
        scores[[each is None for each in guesses]] = np.nan
    else:
        is_named = library(prior) and list(prior.columns) != list(range(prior.shape[1]))
        read = read_scores(prior, tags, None if is_named and not is_listed else declared)
        columns, scores = read.classes[read.columns].tolist(), read.scores
    check_same_kind(np.array(columns), np.array(tags), "prior")
    check_declared(np.array(columns), declared if is_listed else None, "prior")
    return TagPrior(columns, scores)
