"""Reading labels as users give them: in any container, with gaps."""

import numbers
import sys
from collections.abc import Collection, Iterator, Mapping, ValuesView
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.validation import column_or_1d


class Labels(NamedTuple):
    """Labels for some rows: `present` has one entry a row, `values` one for each True."""

    values: np.ndarray
    present: np.ndarray

    @classmethod
    def none(cls, n_rows: int, *, are_tags: bool = False) -> "Labels":
        return cls(np.empty(0, object if are_tags else float), np.zeros(n_rows, dtype=bool))

    @property
    def are_tags(self) -> bool:
        """Whether each value is a sorted tuple of tags. Classes are never held as objects."""
        return self.values.dtype == object


def read_labels(labels: Any, missing_label: Any = None, *, origin: str = "y") -> Labels:
    """Split labels into the gaps and the class values, refusing what cannot be a class."""
    is_plain = type(labels) is np.ndarray and labels.ndim == 1 and labels.dtype.kind in "biuU"
    if is_plain and missing_label is None:  # it can hold nothing but classes
        return Labels(labels, np.ones(len(labels), dtype=bool))
    column = as_column(labels, origin)
    present = ~_missing(column, missing_label)
    return Labels(_class_values(column if present.all() else column[present], origin), present)


def classes_of(label: Any) -> tuple:
    """Return the classes in a label: none for a skip, and several for a tuple of tags."""
    return label if isinstance(label, tuple) else () if label is None else (label,)


def without_gaps(labels: Collection) -> Labels:
    """Do as `read_labels` does, for classes or tuples of tags that are checked already."""
    kinds = set(map(type, labels))
    if kinds == {int} or kinds == {str}:
        return read_labels(np.array(list(labels)))
    if tuple not in kinds:
        return read_labels(list(labels))
    present = np.array([label is not None for label in labels])
    return Labels(np.fromiter(labels, dtype=object)[present], present)


def read_label(label: Any, where: str, missing_label: Any = None) -> int | float | str | None:
    """Return one label as a plain Python value, and None for a gap."""
    if isinstance(label, str):
        return None if label == missing_label else str.__str__(label)
    if label is None or type(label) in (int, bool) or (type(label) is float and label.is_integer()):
        return None if label == missing_label else label  # the usual cases, quickly
    column = np.fromiter([label], dtype=object)
    values, present = read_labels(column, missing_label, origin=f"the label {label!r} {where}")
    return values.item() if present[0] else None


def as_column(labels: Any, origin: str) -> np.ndarray:
    if isinstance(labels, Mapping):
        raise ValueError(f"{origin} should be a list in the order of the rows, not a dict.")
    if isinstance(labels, Iterator | ValuesView) or _has_hidden_gaps(labels):
        labels = labels.tolist() if hasattr(labels, "tolist") else list(labels)
    # Left to itself NumPy would turn [1, "a"] into strings, and ["a", nan] into ["a", "nan"].
    column = np.asarray(labels, dtype=object if isinstance(labels, list | tuple) else None)
    if column.ndim == 2 and column.shape[1] == 1:
        return column_or_1d(column, warn=origin == "y")
    if column.ndim != 1:
        found = f"shape {column.shape}" if column.ndim else f"a single {type(labels).__name__}"
        raise ValueError(f"{origin} should be a 1d array or list, one label per row; got {found}.")
    return column


def _has_hidden_gaps(labels: Any) -> bool:
    """Return whether NumPy would drop the gaps (a mask), or turn integers to floats for them."""
    if isinstance(labels, np.ma.MaskedArray):
        return True
    is_foreign = not isinstance(getattr(labels, "dtype", np.dtype(object)), np.dtype)
    return is_foreign and hasattr(labels, "__array__") and np.asarray(labels).dtype.kind == "f"


def _missing(column: np.ndarray, missing_label: Any) -> np.ndarray:
    if column.dtype == object:
        if missing_label is None and set(map(type, column)) <= {int, str}:
            return np.zeros(len(column), dtype=bool)
        return np.array([_is_missing(label, missing_label) for label in column], dtype=bool)
    missing = np.isnan(column) if column.dtype.kind == "f" else np.zeros(len(column), dtype=bool)
    if missing_label is not None and isinstance(missing_label, str) == is_text(column):
        missing |= column == missing_label
    return missing


def _is_missing(label: Any, missing_label: Any) -> bool:
    if label is None or label is getattr(sys.modules.get("pandas"), "NA", None):
        return True
    return bool(np.isscalar(label) and (label != label or label == missing_label))


def is_text(values: np.ndarray) -> bool:
    return values.dtype.kind in "US"


def _class_values(values: np.ndarray, origin: str) -> np.ndarray:
    if values.dtype.kind in "OT":
        values = _typed(values.tolist(), origin)
    if values.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {origin} holds complex numbers.")
    if values.dtype.kind not in "biufU":
        raise ValueError(f"Unknown label type: {origin} holds {values.dtype} values.")
    if values.dtype.kind == "f":
        if np.isinf(values).any():
            raise ValueError(f"Input {origin} contains infinity, which is not a class.")
        fractional = values[values != np.floor(values)]
        if len(fractional):
            raise ValueError(
                f"Unknown label type: {origin} holds continuous values such as {fractional[0]}. "
                "Classes are integers or strings."
            )
    return values


def _typed(labels: list, origin: str) -> np.ndarray:
    kinds = {type(label) for label in labels}
    families = str, (numbers.Real, np.bool_)
    if any(all(issubclass(kind, family) for kind in kinds) for family in families):
        return np.array(labels)
    names = ", ".join(sorted(kind.__name__ for kind in kinds))
    hint = " For several tags a row, use MultiLabelLearner." if kinds & {list, set, tuple} else ""
    raise ValueError(
        f"Unknown label type: {origin} must hold only strings or only numbers; got {names}.{hint}"
    )


def gap_markers(values: np.ndarray) -> list:
    """Return those of `values` that often mean "no label", or that `str` makes of a gap."""
    usual = ("", "nan", "None", "<NA>") if is_text(values) else (-1,)
    return [marker for marker in usual if (values == marker).any()]


def check_same_kind(values: np.ndarray, classes: np.ndarray, origin: str) -> None:
    """Refuse "1" where the classes are numbers, and 1 where they are strings."""
    if len(values) and len(classes) and is_text(values) != is_text(classes):
        raise ValueError(
            f"{origin} holds {values[0].item()!r}, but the classes are {classes.tolist()}: "
            "strings and numbers cannot be mixed."
        )


def check_declared(values: np.ndarray, declared: np.ndarray | None, origin: str) -> None:
    if declared is None or not len(values):
        return
    check_same_kind(values, declared, origin)
    outside = values[~np.isin(values, declared)]
    if len(outside):
        raise ValueError(
            f"{origin} holds {outside[0].item()!r}, which is outside classes={declared.tolist()}."
        )


def plain(values: Any) -> str:
    """Return the values written out in full, where an array or a series would be abbreviated."""
    return repr(np.asarray(values).tolist() if hasattr(values, "__array__") else values)


def union(*groups: np.ndarray | None) -> np.ndarray:
    """Return the sorted classes of all groups. Empty groups have no say in the dtype."""
    filled = [_thinned(group) for group in groups if group is not None and len(group)]
    if not filled:
        return np.empty(0)
    labels = np.concatenate(filled)
    labels.sort()  # np.unique takes several times as long on a few labels
    return labels[np.concatenate([[True], labels[1:] != labels[:-1]])]


def _thinned(labels: np.ndarray) -> np.ndarray:
    # On millions of labels, comparing with the usual few is far faster than sorting or hashing.
    if len(labels) < 10_000 or labels.dtype == object:
        return labels
    usual = np.unique(labels[:: len(labels) // 1_000])
    return np.append(usual, labels[~np.isin(labels, usual, kind="sort")])
