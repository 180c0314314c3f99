"""Adapting a base to being fitted on a few rows of a pool, and predicting the pool repeatedly."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.naive_bayes import CategoricalNB
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder
from sklearn.utils import check_array

from skactive._learn.fit import Model, last_step, unlabelled_features
from skactive._learn.parts import parameters, parts
from skactive._utils.rows import Rows, n_rows

# Per parameter: the value that cannot work here, and the one that replaces it.
_REPLACED = {
    # A scaler that works in place would rescale the pool each time it is predicted.
    "copy": (False, True),
    "copy_X": (False, True),
    # With few labels, some row of the pool is sure to have no labelled one within the radius.
    "outlier_label": (None, "most_frequent"),
}


def adapted(estimator: Model, X: Rows) -> Model:
    """Return a copy that leaves X alone, and can predict all of X whichever rows it has learnt."""
    estimator = clone(estimator)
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
                found = list(map(_merged, encoder.categories, found))
            encoder.set_params(categories=found)


def _selects(step: Any) -> bool:
    return any(hasattr(part, "get_support") for part in parts(step))


def _lenient(encoder: Any) -> dict[str, Any]:
    if isinstance(encoder, OneHotEncoder):
        return {"handle_unknown": "ignore"}
    return {"handle_unknown": "use_encoded_value", "unknown_value": -1}


def _merged(some: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return both sets of categories as an encoder wants them: sorted, and missing ones last."""
    return OrdinalEncoder().fit(np.concatenate([some, others])[:, None]).categories_[0]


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
