"""Preparing the base before a label is paid for: adapting it, and trying it on the rows."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import CategoricalNB
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder
from sklearn.utils import check_array, get_tags

from skactive._learn.fit import (
    Model,
    features,
    last_step,
    learn,
    plain_numbers,
    predict,
    seeded,
    unlabelled_features,
)
from skactive._learn.parts import (
    counted_classes,
    named_classes,
    narrowed_parameters,
    parameters,
    parts,
)
from skactive._utils.chunks import map_chunks, one_blas_thread
from skactive._utils.labels import union
from skactive._utils.pool import Examples
from skactive._utils.rows import Rows, n_rows, take

PROBE_ROWS = 200
_MANY_CLASSES = 10
# An exact fit to made-up labels takes longer than any real one. A low `max_iter` would bring a
# warning, which cannot be silenced reliably while other threads fit.
_TRIAL_TOLERANCE = 0.05
# Per parameter: the value that cannot work here, and the one that replaces it.
_REPLACED = {
    # A scaler that works in place would rescale the pool each time it is predicted.
    "copy": (False, True),
    "copy_X": (False, True),
    # With few labels, some row of the pool is sure to have no labelled one within the radius.
    "outlier_label": (None, "most_frequent"),
}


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
    if has_tags and not get_tags(estimator).target_tags.single_output:
        raise TypeError(f"estimator predicts several targets, and a row has one: {estimator!r}.")
    classifier = last_step(estimator)
    while hasattr(classifier, "threshold") and hasattr(classifier, "response_method"):
        classifier = classifier.estimator  # a fixed threshold learns nothing of its own
    if isinstance(classifier, FrozenEstimator):
        raise TypeError(
            "The classifier is a FrozenEstimator, and a frozen model cannot learn from new labels. "
            "Freeze only the encoder: make_pipeline(FrozenEstimator(encoder), classifier)."
        )
    if has_tags and get_tags(estimator).input_tags.pairwise:
        raise ValueError(
            "estimator takes a precomputed kernel or distance matrix, from which single rows "
            "cannot be labelled. Pass the features, and give it the kernel as a function."
        )


def adapted(estimator: Model, X: Rows, seed: int) -> Model:
    """Return a seeded copy that leaves X alone, and predicts all of X whichever rows it learns."""
    estimator = seeded(estimator, seed)
    for part, name, value in list(parameters(estimator)):
        if name in _REPLACED and value is _REPLACED[name][0]:
            part.set_params(**{name: _REPLACED[name][1]})
    admit_categories(estimator, clone(estimator), X)
    return estimator


def admit_categories(estimator: Model, template: Model, X: Rows) -> None:
    """Add those of X to the categories that `template`, the user's own, leaves to be found.

    Otherwise a category that no labelled row has would end the run midway.
    """
    if isinstance(estimator, Pipeline) and isinstance(template, Pipeline):
        _admit_to_encoders(estimator, template, X)
    last = last_step(estimator)
    if isinstance(last, CategoricalNB):
        _admit_codes(estimator, X)
        return
    # The last step may wrap others, as a vote or a search does.
    originals = last_step(template).get_params()
    for name, inner in last.get_params().items():
        if "__" not in name and isinstance(inner, Pipeline | CategoricalNB):
            rows = unlabelled_features(estimator, X)
            if rows is not None:
                admit_categories(inner, originals.get(name, inner), rows)


def _admit_to_encoders(pipeline: Pipeline, template: Pipeline, X: Rows) -> None:
    current, n_steps, is_after_selector = pipeline.get_params(), 0, False
    for position, (name, step) in enumerate(template.steps):
        for path, encoder in _strict_encoders(step, f"{name}__"):
            if not (is_after_selector or _selects(step)):
                n_steps = position + 1
            elif path[:-2] in current:  # which columns it will get is not known yet
                current[path[:-2]].set_params(**_lenient(encoder))
        is_after_selector |= _selects(step)
    if not n_steps:
        return
    with warnings.catch_warnings(action="ignore"):  # they would be about the made-up labels
        encoding = clone(template[:n_steps]).fit(X, np.arange(n_rows(X)) % 2)
    for path, fitted in _strict_encoders(encoding, ""):
        encoder = current.get(path[:-2])
        if encoder is not None:
            found = fitted.categories_
            if not isinstance(encoder.categories, str):
                # An encoder wants them sorted, with the missing ones last.
                both = map(np.concatenate, zip(encoder.categories, found, strict=True))
                found = [OrdinalEncoder().fit(each[:, None]).categories_[0] for each in both]
            encoder.set_params(categories=found)


def _selects(step: Any) -> bool:
    return any(hasattr(part, "get_support") for part in parts(step))


def _lenient(encoder: Any) -> dict[str, Any]:
    if isinstance(encoder, OneHotEncoder):
        return {"handle_unknown": "ignore"}
    return {"handle_unknown": "use_encoded_value", "unknown_value": -1}


def _admit_codes(estimator: Model, X: Rows) -> None:
    """Tell CategoricalNB of the codes in X, since it refuses one above those it was fitted to."""
    leading = clone(estimator)
    if isinstance(leading, Pipeline):  # a selector may keep any column
        kept = [(name, step) for name, step in leading.steps if not hasattr(step, "get_support")]
        leading.set_params(steps=kept)
    codes = unlabelled_features(leading, X)
    if codes is not None:
        needed = check_array(codes, dtype=int).max(axis=None if _selects(estimator) else 0) + 1
        least = last_step(estimator).min_categories
        last_step(estimator).set_params(
            min_categories=needed if least is None else np.maximum(least, needed)
        )


def _strict_encoders(step: Any, path: str) -> Iterator[tuple[str, Any]]:
    """Yield the encoders in `step` that refuse unseen categories, each after its prefix."""
    if isinstance(step, OneHotEncoder | OrdinalEncoder):
        is_unset = isinstance(step.categories, str)
        if is_unset and step.handle_unknown == "error":
            yield path, step
    for name, part, *_ in _parts(step):
        yield from _strict_encoders(part, f"{path}{name}__")


def _parts(step: Any) -> list[tuple]:
    if isinstance(step, Pipeline):
        return step.steps
    if isinstance(step, FeatureUnion):
        return step.transformer_list
    if not isinstance(step, ColumnTransformer):
        return []
    if not hasattr(step, "transformers_"):
        return [*step.transformers, ("remainder", step.remainder)]
    # A transformer whose selection of columns is empty is left unfitted.
    widths = {name: span.stop - span.start for name, span in step.output_indices_.items()}
    return [entry for entry in step.transformers_ if widths[entry[0]]]


def check_every_row(model: Model, X: Rows, n_jobs: int | None) -> None:
    """Try the model on X, so that a row which the base refuses is found before any query."""
    if surely_accepts(model, X) or _suits_forest(model, X):
        return
    try:
        with warnings.catch_warnings(action="ignore"):
            list(map_chunks(partial(_check_rows, model), X, n_jobs=n_jobs))
    except (ValueError, IndexError) as error:
        error.add_note(
            "The estimator is fitted on a few rows and must then predict all the others. No "
            "label was asked for."
        )
        raise


def surely_accepts(model: Model, X: Rows) -> bool:
    """Return whether it is a logistic regression, and X holds finite numbers of its width."""
    # A gap or an infinity makes the sum of squares no finite number. This is the fastest way to it.
    numbers = plain_numbers(model, X)
    return numbers is not None and math.isfinite(np.vdot(numbers, numbers))


def _suits_forest(model: Model, X: Rows) -> bool:
    """Return whether it is a random forest, and X holds numbers that fit its single precision."""
    if type(model) is not RandomForestClassifier or type(X) is not np.ndarray:
        return False
    is_table = X.dtype.kind == "f" and X.shape[1:] == (model.n_features_in_,)
    return is_table and max(-X.min(initial=0), X.max(initial=0)) <= np.finfo(np.float32).max


def _check_rows(model: Model, X: Rows) -> None:
    predict(model, X)
    classifier = last_step(model)
    if hasattr(classifier, "__sklearn_tags__") and get_tags(classifier).input_tags.positive_only:
        # Naive Bayes refuses a negative count only when it is fitted to that row.
        counts = features(model, X)
        check_array(counts, accept_sparse=True, ensure_all_finite=False, ensure_non_negative=True)


@one_blas_thread()
def trial_fit(
    estimator: Model, X: Rows, classes: np.ndarray, known: Examples | None = None
) -> Model:
    """Fit the base to the `known` labels if there are enough of them, or else to made-up ones."""
    if type(last_step(estimator)) is LogisticRegression:
        estimator = clone(estimator)
        last_step(estimator).set_params(tol=_TRIAL_TOLERANCE)
    with warnings.catch_warnings(action="ignore"):  # the real fits give those that matter
        if known and len(known.y) >= min(PROBE_ROWS, n_rows(X)) and len(union(known.y)) > 1:
            return learn(estimator, known)
        if hasattr(estimator, "_named_classes"):
            named = estimator._named_classes(take(X, slice(PROBE_ROWS)))
            classes = classes if len(classes) > 1 else union(classes, named)
        errors, class_sets = [], _class_sets(estimator, classes)
        for examples in _made_up_examples(X, class_sets[:1] if len(classes) > 1 else class_sets):
            try:
                return learn(estimator, examples)
            except Exception as error:  # other libraries have error types of their own
                errors.append(error)
    errors[0].add_note(
        f"This comes from a trial fit on {min(PROBE_ROWS, n_rows(X))} or so rows with made-up "
        "labels; no label was asked for. The estimator gets the rows as they are, so text, "
        "categories and gaps may need a Pipeline that encodes them. It has to work with that few "
        "rows. If it needs more classes than are known yet, list them in classes=."
    )
    raise errors[0]


def check_declared_classes(estimator: Model, declared: np.ndarray | None) -> None:
    if declared is not None and len(declared) > 1 and narrowed_parameters(estimator, declared):
        raise ValueError(
            f"The estimator has weights or priors for other classes than {declared.tolist()}."
        )


def warn_of_unmet_classes(estimator: Model, model: Model) -> None:
    """Warn if `learn` had to drop a parameter that names or counts classes."""
    if isinstance(model, DummyClassifier):
        return
    is_dropped = not {*named_classes(estimator)} <= {*named_classes(model)}
    if is_dropped or counted_classes(estimator) > counted_classes(model):
        warnings.warn(
            "The estimator has weights or priors for other classes than those of the labels so "
            f"far, {model.classes_.tolist()}. The model was fitted without that setting.",
            stacklevel=2,
        )


@contextmanager
def excusing_few_labels(n_labels: int, *, warn: bool = False) -> Iterator[None]:
    """End the block at the base's error, if it has fewer labels than it was seen to work with."""
    try:
        yield
    except Exception as error:  # LightGBM, for one, has an error class of its own
        if n_labels >= PROBE_ROWS:
            raise
        if warn:
            warn_of_few_labels(error)


def warn_of_few_labels(error: Exception) -> None:
    warnings.warn(
        "The estimator cannot work with so few labels yet, so rows are asked for without it until "
        f"it can. It said: {error}",
        stacklevel=2,
    )


def may_need_more_labels(estimator: Model, X: Rows, classes: np.ndarray) -> bool:
    """Return whether a base that has failed on few labels of these classes could work with more."""
    if n_rows(X) < PROBE_ROWS:  # a stream's later chunks may bring the rows to tell by
        return True
    for examples in _made_up_examples(X, _class_sets(estimator, classes)):
        with warnings.catch_warnings(action="ignore"), suppress(Exception):
            learn(estimator, examples)
            return True
    return False


def check_budget(estimator: Model, X: Rows, classes: np.ndarray, n_labels: int) -> None:
    """Refuse a budget that ends the run with fewer labels than the base can work with."""
    if not 1 < n_labels < min(PROBE_ROWS, n_rows(X)):
        return
    rows = take(X, _evenly_spaced(n_rows(X), n_labels))
    try:
        with warnings.catch_warnings(action="ignore"):
            trial_fit(estimator, rows, classes).predict(rows)
    except ValueError as error:
        error.add_note(f"max_queries allows {n_labels} labels in all, too few for the estimator.")
        raise


def _made_up_examples(X: Rows, class_sets: list[np.ndarray]) -> Iterator[Examples]:
    """Yield rows with made-up labels that are ever easier to fit, for the base to be tried on."""
    for classes in class_sets:
        # A small pool is not padded: that would pass a base which needs more rows than there are.
        size = max(min(max(PROBE_ROWS, 20 * len(classes)), n_rows(X)), len(classes))
        rows = _evenly_spaced(n_rows(X), size)
        # Not alternating: a table with a period of its own would give identical classes.
        labels = np.random.default_rng(0).permutation(np.resize(classes, size))
        yield Examples(take(X, rows), labels)
        # A feature selector keeps nothing unless the labels depend on the features.
        _, first = np.unique(labels, return_index=True)
        again = np.append(np.arange(len(rows)), np.repeat(first, len(rows) // len(classes)))
        yield Examples(take(X, rows[again]), labels[again])


def _evenly_spaced(pool_size: int, size: int) -> np.ndarray:
    return np.linspace(0, pool_size - 1, size).round().astype(np.intp)


def _class_sets(estimator: Model, classes: np.ndarray) -> list[np.ndarray]:
    """Return the likely classes, which some parameters name or count, and then a set of many.

    A projection onto k discriminants needs k + 1 classes, which the oracle may yet name.
    """
    if len(classes) < 2:
        classes = union(classes, np.array(named_classes(estimator)))
    likely = _padded_classes(classes, counted_classes(estimator) or 2)
    return [likely, _padded_classes(likely, _MANY_CLASSES)]


def _padded_classes(classes: np.ndarray, n_classes: int) -> np.ndarray:
    if len(classes) >= n_classes:
        return classes
    fillers = np.arange(n_classes)
    if classes.dtype.kind == "U":  # not bare digits, which class_weight would take for numbers
        fillers = np.array([f"class {number}" for number in fillers])
    return union(classes, np.setdiff1d(fillers, classes)[: n_classes - len(classes)])
