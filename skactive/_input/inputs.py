"""Reading and checking what a learner is given, before anyone is asked."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from skactive._input.oracle import check_oracle, check_same_order, check_sample_id, is_reordered
from skactive._utils.labels import Labels, check_declared, gap_markers, read_labels
from skactive._utils.parameters import check_fraction, check_integer, check_seed
from skactive._utils.rows import Rows, as_rows, library, n_rows


@dataclass(frozen=True)
class TransformedRows:
    """What `skactive.pipeline` passes as X: the rows for the base, and those that the user gave."""

    features: Rows
    original: Rows


class Inputs(NamedTuple):
    """The checked arguments of one call that fits or starts a learner.

    The base gets `X`. The oracle and the record get `rows`, which differ behind a Pipeline of ours.
    In a simulation `labels` are hidden until asked for. Otherwise they are known already.
    """

    X: Rows
    rows: Rows
    labels: Labels
    ids: np.ndarray | None
    is_simulation: bool
    prior: Any = None
    target: Any = None  # where rows have tags, all that y says of them


def read_rows(X: Any) -> tuple[Rows, Rows]:
    """Return the rows for the base, and those for the oracle."""
    is_transformed = isinstance(X, TransformedRows)
    features = as_rows(X.features if is_transformed else X)
    if not n_rows(features):
        raise ValueError("X is empty: it has 0 sample(s), and at least one row is needed.")
    if not is_transformed:
        return features, features
    original = as_rows(X.original)
    if n_rows(features) != n_rows(original):
        raise ValueError(
            f"The Pipeline's steps turned {n_rows(original)} rows into {n_rows(features)}. They "
            "must keep every row, so that the oracle is asked about the right one."
        )
    are_frames = library(features) == library(original) == "pandas"
    if are_frames and is_reordered(features.index, original.index):
        raise ValueError(
            "The Pipeline's steps have put the rows in another order. They must keep the order, "
            "so that the oracle is asked about the right row."
        )
    return features, original


def refuse_other_arguments(arguments: dict[str, Any]) -> None:
    if "sample_weight" in arguments:
        raise TypeError(
            "fit takes no sample_weight: a learner chooses and weighs its rows itself. Set "
            "class_weight in its estimator, or fit a model of your own to transduction_."
        )
    if arguments:
        raise TypeError(f"fit() got an unexpected keyword argument {next(iter(arguments))!r}")


def check_parameters(learner: Any) -> None:
    if learner.oracle is not None:
        check_oracle(learner.oracle)
    check_fraction(learner.delta, "delta")
    check_integer(learner.max_queries, "max_queries", least=0, also=(None,))
    check_integer(learner.batch_size, "batch_size", least=1, also=("auto",))
    check_integer(learner.n_jobs, "n_jobs", least=None, also=(None,))
    check_seed(learner.random_state)
    if not isinstance(learner.resume, bool | np.bool_) and learner.resume != "auto":
        raise ValueError(f"resume must be 'auto', True or False; got {learner.resume!r}.")
    if not isinstance(learner.use_shape, bool | np.bool_):
        raise ValueError(f"use_shape must be True or False; got {learner.use_shape!r}.")
    if learner.n_jobs == 0:
        raise ValueError("n_jobs cannot be 0. Use None or 1 for one process, -1 for all cores.")
    if not isinstance(learner.verbose, bool):
        check_integer(learner.verbose, "verbose", least=0)
    if np.ndim(learner.missing_label) != 0:
        raise ValueError(f"missing_label must be one value; got {learner.missing_label!r}.")
    if type(learner.missing_label).__name__ == "NAType":  # no label can be compared with it
        raise ValueError("pd.NA always means that a label is missing. Leave missing_label at None.")


def read(learner: Any, X: Any, y: Any, sample_id: Any, method: str) -> Inputs:
    """Check the data of a call, all but its prior."""
    is_simulation = learner.oracle is None and method != "start"
    X, rows = read_rows(X)
    declared = read_classes(learner.classes, learner.missing_label)
    labels = read_y(y, rows, learner.missing_label, declared)
    if is_simulation and len(labels.values) < len(labels.present):
        check_nothing_is_to_be_asked(learner, y)
        is_simulation = False
    has_known_labels = not is_simulation and len(labels.values) > 0
    if has_known_labels and learner.missing_label is None and declared is None:
        _warn_if_gaps_are_unmarked(labels)
    oracle = None if method == "start" else learner.oracle
    return Inputs(X, rows, labels, check_sample_id(sample_id, rows, oracle, method), is_simulation)


def check_nothing_is_to_be_asked(learner: Any, y: Any) -> None:
    """Refuse a learner that has neither an oracle nor every label, unless its budget is 0."""
    if learner.max_queries != 0:
        problem = "Input y contains NaN or other missing labels"
        if y is None:
            problem = f"{type(learner).__name__} requires y to be passed, but the target y is None"
        raise ValueError(
            f"{problem}, and there is no oracle to ask. Give the learner one with oracle=, use "
            "start() to answer the questions yourself, or pass all labels as y to simulate. To fit "
            "to the labels that are there, set max_queries=0."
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
        return Labels.none(n_rows(X))
    labels = read_labels(y, missing_label)
    if len(labels.present) != n_rows(X):
        raise ValueError(
            "Found input variables with inconsistent numbers of samples: "
            f"X has {n_rows(X)} rows and y has {len(labels.present)}."
        )
    check_declared(labels.values, declared, "y")
    check_same_order(y, "y", X)
    return labels


def check_scorable(present: np.ndarray) -> None:
    if not present.any():
        raise ValueError("There is nothing to score on: every label is missing.")


def _warn_if_gaps_are_unmarked(known: Labels) -> None:
    markers = gap_markers(known.values)
    # Beside real gaps, "None" is likely a class, and so is -1 if the only other one is 1.
    is_telling = markers == [-1] and not np.isin(known.values, (-1, 1)).all()
    if markers and (known.present.all() or is_telling):
        marker = repr(markers[0])
        warnings.warn(
            f"y holds {marker}, which is taken as a class, so the oracle will not be asked for "
            f"those rows. If it marks unlabelled rows, set missing_label={marker}. If it is a "
            "class, list the classes in classes=.",
            stacklevel=5,  # the line that called fit
        )


@contextmanager
def explained(X: Rows, ids: Any = None) -> Iterator[None]:
    """Name the cause if the block fails on texts that the base cannot read.

    It looks only after a failure, since some bases fill gaps or encode texts.
    """
    try:
        yield
    except (ValueError, TypeError, AttributeError) as error:
        # These are the words of NumPy and scikit-learn for text in the place of numbers.
        needs_numbers = re.search("string to float|bytes/strings|2D array|2-dimension", str(error))
        advice = _advice_on_text(X)
        if cause := (needs_numbers and advice) or _explain_gap(X, ids):
            raise ValueError(f"{cause} The error was: {error}") from error
        if advice and hasattr(X, "columns"):
            error.add_note(advice)
        raise


def _advice_on_text(X: Rows) -> str | None:
    if len(getattr(X, "shape", (0,))) == 1 and any(isinstance(row, str) for row in X):
        return (
            "X holds text, and the estimator needs numbers. Put a vectorizer in front, as in "
            "estimator=make_pipeline(TfidfVectorizer(), LogisticRegression())."
        )
    columns = X.columns if library(X) and len(X.shape) == 2 else ()
    if names := [name for name in columns if any(isinstance(it, str) for it in X[name][:100])]:
        return (
            f"These columns hold text: {names}. Put a vectorizer or an encoder in front, in a "
            "ColumnTransformer. A vectorizer takes one column without gaps."
        )
    return None


def _explain_gap(X: Rows, ids: Any) -> str | None:
    texts = list(X) if len(getattr(X, "shape", (0,))) == 1 else []
    others = [row for row, text in enumerate(texts) if not isinstance(text, str)]
    if len(others) in (0, len(texts)):
        return None
    row = others[0]
    named = "" if ids is None else f" (id {ids[row : row + 1].tolist()[0]!r})"
    return (
        f"Row {row}{named} is {texts[row]!r}, where the others are text; {len(others)} of the "
        f'{len(texts)} rows are not text. Replace gaps with "", or drop those rows.'
    )
