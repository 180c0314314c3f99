"""LEARN: the one place that fits the user's estimator, and predicts with it."""

import math
import warnings
from collections.abc import Iterator
from copy import copy
from functools import partial

import numpy as np
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from skactive._learn.parts import Model, adaptations, parameters, parts, uses_labels
from skactive._utils.chunks import CHUNK_CELLS, CHUNK_ROWS, map_chunks
from skactive._utils.labels import union
from skactive._utils.pool import Examples
from skactive._utils.rows import Rows, concat, library, n_rows, take

# Enough for five-fold cross-validation or five neighbours inside the base.
_ROWS_PER_CLASS = 10
# One huge weight wrecks a forest and changes the regularisation of a linear model, so forcing
# starts small and stops at the first weight that works.
_FORCING_ROUNDS = 6
_FORCING_GROWTH = 4
# Parameters that count rows whatever they weigh, and the most at which that makes no difference.
_COUNTING_ROWS = {
    "min_samples_leaf": 1,
    "min_samples_split": 2,
    "min_child_samples": 1,
    "min_data_in_leaf": 1,
}
# How far apart the copies of a row are put, in standard deviations of each column.
_JITTER = 0.1


def learn(
    estimator: Model, examples: Examples, weight: np.ndarray | None = None, *, start: Model = None
) -> Model:
    """Fit a copy of `estimator`, counting each example `weight` (a whole number of) times.

    `start` is a fit to similar examples, from which the solver sets out if it `can_warm_start`.
    """
    if start is not None and can_warm_start(start, examples.y):
        model = copy(start)
        model.warm_start = True  # `set_params` would take a tenth as long as the fit
        with config_context(skip_parameter_validation=True):
            _fit_in_place(model, *examples, sample_weight=weight)
        model.warm_start = start.warm_start
        return model
    classes = union(examples.y)
    if len(classes) == 1 and not getattr(estimator, "_fits_one_class", False):
        return DummyClassifier().fit(np.zeros((len(examples.y), 1)), examples.y)
    refusal = None
    for X, y, counts in _training_sets(*examples, weight):
        for candidate in adaptations(estimator, classes):
            try:
                model = _fit(candidate, X, y, counts)
                if len(y) < _ROWS_PER_CLASS:
                    model.predict(take(X, slice(1)))  # too few neighbours only shows here
                return model
            except (ValueError, LookupError) as error:
                # The last on the true rows is the one that no adaptation explains.
                refusal = error if y is examples.y else refusal
    assert refusal is not None
    raise refusal


def can_warm_start(model: Model, y: np.ndarray) -> bool:
    """Return whether a fit to `y` that starts from `model` ends where one from scratch would.

    That takes a convex loss whose minimum the solver reaches, and the same classes and columns.
    """
    return (
        type(model) is LogisticRegression
        and model.solver == "lbfgs"
        and model.n_iter_.max() < model.max_iter
        and np.array_equal(model.classes_, union(y))
    )


def _training_sets(X: Rows, y: np.ndarray, weight: np.ndarray | None) -> Iterator[tuple]:
    """Yield the rows as they are, then repeated and jittered for bases that need more a class."""
    yield X, y, weight
    if y.dtype.kind == "U":
        yield X, y.astype(object), weight  # self-training takes strings in no other form
    _, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
    if counts.min() >= _ROWS_PER_CLASS:
        return
    rows = np.repeat(np.arange(len(y)), -(-_ROWS_PER_CLASS // counts[codes]))
    X, y, weight = take(X, rows), y[rows], None if weight is None else weight[rows]
    yield X, y, weight
    values = None if isinstance(X, list) else np.asarray(X)
    if values is not None and values.dtype.kind in "if":
        noise = np.random.default_rng(0).standard_normal(values.shape) * values.std(axis=0)
        noise[np.diff(rows, prepend=-1) > 0] = 0
        yield (X if hasattr(X, "iloc") else values) + _JITTER * noise, y, weight


def learn_consistent(estimator: Model, inferred: Examples, labelled: Examples) -> Model | None:
    """Return LEARN(S, T): a model fitted to `labelled` (T) that agrees with all `inferred` (S).

    Returns None if none is found. For an exact class that means that there is none.
    """
    if not len(inferred.y):
        return learn(estimator, labelled)
    # A class that can minimise its error exactly brings its own LEARN.
    force = getattr(type(estimator), "_learn_forcing", learn_forcing)
    model = force(estimator, inferred, labelled)
    return None if is_wrong(model, inferred).any() else model


def learn_forcing(estimator: Model, inferred: Examples, labelled: Examples) -> Model:
    """Fit to `labelled`, then add the rows of `inferred` that it gets wrong, at rising weights."""
    weight = np.full(len(inferred.y), 0 if len(labelled.y) else 1)
    model = _learn_forced(estimator, inferred, labelled, weight)
    for _ in range(_FORCING_ROUNDS):
        wrong = is_wrong(model, inferred)
        if not wrong.any():
            break
        weight = np.where(wrong, np.maximum(1, weight * _FORCING_GROWTH), weight)
        model = _learn_forced(estimator, inferred, labelled, weight)
    return model


def is_wrong(model: Model, examples: Examples) -> np.ndarray:
    return predict(model, examples.X) != examples.y


def count_wrong(model: Model, examples: Examples) -> int:
    return int(is_wrong(model, examples).sum()) if len(examples.y) else 0


def _learn_forced(
    estimator: Model, inferred: Examples, labelled: Examples, forcing: np.ndarray
) -> Model:
    copies = np.minimum(forcing, _FORCING_GROWTH)
    # Bagging may draw rows without regard to weight, and a third of its members miss a lone row.
    forced = np.repeat(np.arange(len(forcing)), copies)
    if not len(forced):
        return learn(estimator, labelled)
    X, y = take(inferred.X, forced), inferred.y[forced]
    if len(labelled.y):
        X, y = concat([labelled.X, X]), np.concatenate([labelled.y, y])
    weight = np.append(np.ones(len(labelled.y), dtype=np.int64), forcing[forced] // copies[forced])
    return learn(estimator, Examples(X, y), weight)


def _fit(estimator: Model, X: Rows, y: np.ndarray, weight: np.ndarray | None) -> Model:
    model = clone(estimator)
    if weight is None:
        _fit_in_place(model, X, y)
    elif keyword := weight_keyword(model):
        # Without routing, the weights reach a Pipeline's last step whatever it has requested.
        with config_context(enable_metadata_routing=False):
            _fit_in_place(model, X, y, **{keyword: weight.astype(float)})
    else:
        rows = np.repeat(np.arange(len(y)), weight)
        _fit_in_place(model, take(X, rows), y[rows])
    return model


def _fit_in_place(model: Model, X: Rows, y: np.ndarray, **weights: np.ndarray | None) -> None:
    """Fit the model. A logistic regression is spared the sparse columns that no row uses.

    Their coefficients are zero, and its solver would spend nearly all of its time on them.
    """
    if is_narrowed := type(model) is LogisticRegression and sparse.issparse(X) and X.nnz:
        used, n_columns = np.unique(X.tocsr().indices), X.shape[1]
        X = X.tocsr()[:, used]
        if hasattr(model, "coef_"):  # of a warm start
            model.coef_ = model.coef_[:, used]
    with warnings.catch_warnings():
        # The first labels of a job with many classes are all different, and classes nonetheless.
        warnings.filterwarnings("ignore", "The number of unique classes is greater than")
        model.fit(X, y, **weights)
    if is_narrowed:
        # In this order, the product of sparse rows with `coef_.T` needs no copy of it.
        coefficients = np.zeros((len(model.coef_), n_columns), model.coef_.dtype, order="F")
        coefficients[:, used] = model.coef_
        model.coef_, model.n_features_in_ = coefficients, n_columns


def weight_keyword(estimator: Model) -> str | None:
    """Return the argument of `fit` for weights, or None if they differ from repeating the rows."""
    if isinstance(estimator, Pipeline):
        if any(hasattr(step, "fit_resample") for _, step in estimator.steps):
            return None  # the weights would not follow the rows
        name, last = estimator.steps[-1]
        keyword = weight_keyword(last)
        return keyword and f"{name}__{keyword}"
    if isinstance(estimator, HistGradientBoostingClassifier):
        return None  # it takes ten times as long to bin weighted rows as repeated ones
    for _, name, value in parameters(estimator):
        if name in _COUNTING_ROWS and (value or 0) > _COUNTING_ROWS[name]:
            return None
    # A wrapper may name sample_weight and hand it to an inner estimator that does not take it.
    inner = [part for part in parts(estimator) if hasattr(part, "predict")]
    if all(has_fit_parameter(each, "sample_weight") for each in [estimator, *inner]):
        return "sample_weight"
    return None


def seeded(estimator: Model, seed: int, *, override: bool = False) -> Model:
    """Return a copy whose unset `random_state`s (all of them, if `override`) are `seed`."""
    estimator = clone(estimator)
    for part, name, value in list(parameters(estimator)):
        if name != "random_state":
            continue
        if not isinstance(value, str):
            part.set_params(random_state=seed if override or value is None else value)
        elif isinstance(getattr(part, "cv", None), int) and getattr(part, "shuffle", False):
            # "deprecated", as TargetEncoder's is from scikit-learn 1.9: a splitter takes the seed.
            part.set_params(cv=StratifiedKFold(part.cv, shuffle=True))
    for part in parts(estimator):
        if hasattr(part, "get_n_splits") and getattr(part, "random_state", seed) is None:
            part.random_state = seed
    return estimator


def last_step(estimator: Model) -> Model:
    return last_step(estimator[-1]) if isinstance(estimator, Pipeline) else estimator


def unlabelled_features(estimator: Model, X: Rows) -> Rows | None:
    """Return X as the last step would see it, or None if that cannot be told without labels."""
    made_up = np.arange(n_rows(X)) % 2
    while isinstance(estimator, Pipeline):
        try:
            with warnings.catch_warnings(action="ignore"):  # they would be about the made-up labels
                for _, step in estimator.steps[:-1]:
                    if hasattr(step, "transform"):
                        X = clone(step).fit(X, made_up).transform(X)
        except ValueError:  # an error with another cause comes again in the first real fit
            return None
        estimator = estimator[-1]
    return X


def features(model: Model, X: Rows, until: Model = None) -> Rows:
    """Return X as the fitted `model`'s last step sees it, or as `until`, its `supervised_tail`."""
    if not isinstance(model, Pipeline):
        return X
    first = until.steps[0][1] if isinstance(until, Pipeline) else None
    for _, step in model.steps[:-1]:
        if first is not None and step is first:
            return X
        if hasattr(step, "transform"):  # not "passthrough", and not a resampler
            X = step.transform(X)
    return features(model[-1], X, until)


def supervised_tail(estimator: Model) -> Model:
    """Return the model from its first step that uses the labels: what other labels would change."""
    if not isinstance(estimator, Pipeline):
        return estimator
    for position, (_, step) in enumerate(estimator.steps[:-1]):
        if uses_labels(step):
            return estimator[position:]
    return supervised_tail(estimator[-1])


def predict_all(model: Model, X: Rows, n_jobs: int | None) -> np.ndarray:
    if library(X) or plain_numbers(model, X) is None:
        return np.concatenate(list(map_chunks(partial(predict, model), X, n_jobs=n_jobs)))
    predicted = np.empty(len(X), dtype=model.classes_.dtype)
    for start in range(0, len(X), CHUNK_ROWS):
        predicted[start : start + CHUNK_ROWS] = predict(model, X[start : start + CHUNK_ROWS])
    return predicted


def predict(model: Model, X: Rows) -> np.ndarray:
    """Return what `model.predict` does, or raise its error."""
    if (numbers := plain_numbers(model, X)) is None:
        return np.ravel(model.predict(X))
    with np.errstate(all="ignore"):
        scores = numbers @ model.coef_.T
        scores += model.intercept_
        is_finite = math.isfinite(np.vdot(scores, scores))  # a gap in X leaves one here
    if not is_finite:
        return model.predict(X)
    return model.classes_.take(scores.argmax(axis=1) if scores.shape[1] > 1 else scores[:, 0] > 0)


def plain_numbers(model: Model, X: Rows) -> np.ndarray | None:
    """Return X as an array if predicting is one matrix product, and else None.

    That product is faster than the model's checks, which take a millisecond for a data frame.
    """
    if type(model) is not LogisticRegression:
        return None
    if type(X) in (np.ndarray, np.memmap) and X.flags.c_contiguous:
        numbers = np.asarray(X)
    elif has_columns_of(model, X) and len(X) <= min(CHUNK_ROWS, CHUNK_CELLS // X.shape[1]):
        numbers = np.ascontiguousarray(X.to_numpy())  # a copy, so more rows must come in chunks
    else:
        return None
    is_plain = numbers.dtype.kind == "f" and numbers.shape[1:] == model.coef_.shape[1:]
    return numbers if is_plain else None


def has_columns_of(model: Model, X: Rows) -> bool:
    """Return whether X is a data frame with just the columns that the model was fitted to."""
    names = getattr(model, "feature_names_in_", None)
    return names is not None and np.array_equal(getattr(X, "columns", ()), names)
