"""Everything that can be checked before a label is paid for."""

import numbers
import warnings
from typing import Any

import numpy as np
from sklearn.utils import check_array, check_random_state, get_tags

from skactive._labels import Labels, check_declared, read_labels
from skactive._learn import Model
from skactive._rows import Rows, map_chunks, n_rows


def check_fraction(value: Any, name: str, *, one_allowed: bool = False) -> None:
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (is_number and (0 < value < 1 or (one_allowed and value == 1))):
        upper = "at most 1" if one_allowed else "below 1"
        raise ValueError(f"{name} must be a number above 0 and {upper}; got {value!r}.")


def check_integer(value: Any, name: str, *, least: int | None, also: tuple = ()) -> None:
    """Accept an integer from `least` up, or one of the special values in `also`."""
    if isinstance(value, str | None) and value in also:
        return
    is_integer = isinstance(value, numbers.Integral) and not isinstance(value, bool)
    if not is_integer or (least is not None and value < least):
        wanted = ["an integer" if least is None else f"an integer of at least {least}"]
        wanted += map(repr, also)
        raise ValueError(f"{name} must be {' or '.join(wanted)}; got {value!r}.")


def check_option(value: Any, name: str, options: tuple[str, ...]) -> None:
    if not (isinstance(value, str) and value in options):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}; got {value!r}.")


def check_seed(random_state: Any) -> None:
    try:
        check_random_state(random_state)
    except ValueError as error:
        raise ValueError(
            "random_state must be None, a RandomState or an integer from 0 to 2**32 - 1; "
            f"got {random_state!r}."
        ) from error


def check_base(estimator: Model) -> None:
    if isinstance(estimator, type):
        raise TypeError(f"estimator must be an instance: write {estimator.__name__}().")
    # A stack has no `predict` until it is fitted, but its class does.
    is_estimator = all(
        hasattr(estimator, name) or hasattr(type(estimator), name)
        for name in ("fit", "predict", "get_params")
    )
    has_tags = hasattr(estimator, "__sklearn_tags__")
    kind = get_tags(estimator).estimator_type if has_tags else None
    if not is_estimator or kind not in ("classifier", None):
        raise TypeError(f"estimator must be a scikit-learn classifier; got {estimator!r}.")
    if has_tags and get_tags(estimator).input_tags.pairwise:
        raise ValueError(
            "estimator takes a precomputed kernel or distance matrix, from which single rows "
            "cannot be labelled. Pass the features, and give it the kernel as a function."
        )


def read_classes(classes: Any, missing_label: Any) -> np.ndarray | None:
    if classes is None:
        return None
    listed = list(classes) if isinstance(classes, set | frozenset) else classes
    values, present = read_labels(listed, missing_label, origin="classes")
    if not present.all() or not len(values):
        raise ValueError(
            f"classes must list at least one class and no missing label; got {classes!r}."
        )
    return np.unique(values)


def read_y(y: Any, X: Rows, missing_label: Any, declared: np.ndarray | None) -> Labels:
    if y is None:
        return Labels(np.empty(0), np.zeros(n_rows(X), dtype=bool))
    labels = read_labels(y, missing_label)
    if len(labels.present) != n_rows(X):
        raise ValueError(
            "Found input variables with inconsistent numbers of samples: "
            f"X has {n_rows(X)} rows and y has {len(labels.present)}."
        )
    check_declared(labels.values, declared, "y")
    return labels


def warn_if_minus_one_means_unlabelled(known: Labels, missing_label: Any) -> None:
    is_numeric = known.values.dtype.kind in "if"
    if missing_label is None and is_numeric and known.present.all() and (known.values == -1).any():
        warnings.warn(
            "y holds -1 and no missing label, so -1 is taken as a class and the oracle will not "
            "be asked. If -1 marks unlabelled rows, set missing_label=-1.",
            UserWarning,
            stacklevel=4,
        )


def check_every_row(model: Model, X: Rows, n_jobs: int | None) -> None:
    """Predict all of X, so that a row which the base refuses is found before any query."""
    if hasattr(model, "__sklearn_tags__") and get_tags(model).input_tags.positive_only:
        # Naive Bayes refuses a negative count only when it is fitted to that row.
        check_array(X, accept_sparse=True, ensure_all_finite=False, ensure_non_negative=True)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            for _ in map_chunks(model.predict, X, n_jobs=n_jobs):
                pass
    except ValueError as error:
        error.add_note(
            "The estimator is fitted on a few rows and must then predict all the others. No "
            "label was asked for."
        )
        raise
