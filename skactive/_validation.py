"""Everything that can be checked before a label is paid for."""

import warnings
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils import check_array, get_tags

from skactive._chunks import map_chunks
from skactive._labels import Labels, check_declared, gap_markers, read_labels
from skactive._learn import Model, features, last_step
from skactive._rows import Rows, n_rows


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


def warn_if_gaps_are_unmarked(known: Labels, missing_label: Any) -> None:
    if missing_label is None and known.present.all() and (markers := gap_markers(known.values)):
        marker = repr(markers[0])
        warnings.warn(
            f"y holds {marker} and no missing label, so {marker} is taken as a class and the "
            f"oracle will not be asked. If it marks unlabelled rows, set missing_label={marker}.",
            UserWarning,
            stacklevel=4,
        )


def check_every_row(model: Model, X: Rows, n_jobs: int | None) -> None:
    """Predict all of X, so that a row which the base refuses is found before any query."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            for _ in map_chunks(partial(_check_rows, model), X, n_jobs=n_jobs):
                pass
    except ValueError as error:
        error.add_note(
            "The estimator is fitted on a few rows and must then predict all the others. No "
            "label was asked for."
        )
        raise


def _check_rows(model: Model, X: Rows) -> None:
    model.predict(X)
    classifier = last_step(model)
    if hasattr(classifier, "__sklearn_tags__") and get_tags(classifier).input_tags.positive_only:
        # Naive Bayes refuses a negative count only when it is fitted to that row.
        counts = features(model, X)
        check_array(counts, accept_sparse=True, ensure_all_finite=False, ensure_non_negative=True)
