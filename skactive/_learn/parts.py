"""Looking inside an estimator that is made of others, and adapting it to the classes met so far.

A base is set up for all the classes, in the user's values. A run fits it before all are met, and
some libraries take no labels but 0, 1, 2...
"""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if

from skactive._utils.rows import Rows

Model = Any
"""A scikit-learn classifier, or anything that behaves as one."""

_COSTS = ("class_weight", "scale_pos_weight", "sampling_strategy", "threshold", "thresholds")
# Parameters that may be a dict by class, and those that have an entry for each class in order.
_BY_CLASS = ("class_weight", "sampling_strategy")
_IN_ORDER = ("priors", "class_prior")


def parts(value: Any) -> Iterator[Any]:
    """Yield the estimator, and every estimator and splitter among its parameters, at any depth.

    `clone` copies exactly these, so those of a clone can be changed. Frozen ones are shared.
    """
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        for each in value:
            yield from parts(each)
    elif isinstance(value, type | FrozenEstimator):
        return
    elif hasattr(value, "get_params"):
        yield value
        yield from parts(value.get_params(deep=False))
    elif hasattr(value, "get_n_splits"):
        yield value


def parameters(estimator: Model) -> Iterator[tuple[Any, str, Any]]:
    """Yield each part of the estimator, with the name and value of each of its parameters."""
    for part in parts(estimator):
        if hasattr(part, "get_params"):
            yield from ((part, name, value) for name, value in part.get_params(deep=False).items())


def is_foreign(part: Any, method: str) -> bool:
    """Return whether the method is a third party's, and may break scikit-learn's conventions."""
    module = getattr(getattr(part, method, None), "__module__", None) or "sklearn"
    return module.partition(".")[0] not in ("sklearn", "skactive")


def uses_labels(step: Any) -> bool:
    """Return whether what a Pipeline's step does to the rows depends on their labels."""
    return any(
        hasattr(part, "fit_resample")
        or hasattr(part, "score_func")
        or (hasattr(part, "__sklearn_tags__") and get_tags(part).target_tags.required)
        for part in parts(step)
    )


def states_costs(estimator: Model) -> bool:
    """Return whether the base's parameters make one class's mistakes count more than another's."""
    return any(name in _COSTS and value is not None for _, name, value in parameters(estimator))


class CodedClassifier(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """Fits `estimator` to the classes' positions in `classes_`, and answers in the classes.

    The fitted one is `estimator_`. Its fitted attributes can be read here too.
    """

    def __init__(self, estimator: Model) -> None:
        self.estimator = estimator

    def fit(self, X: Rows, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        self.classes_, codes = np.unique(y, return_inverse=True)
        code = {label: position for position, label in enumerate(self.classes_.tolist())}
        model = clone(self.estimator)
        for part, name, value in list(parameters(model)):
            if name in _BY_CLASS and isinstance(value, dict):
                part.set_params(**{name: {code[label]: each for label, each in value.items()}})
            elif name == "pos_label" and value is not None:
                part.set_params(pos_label=code[value])
        model.fit(X, codes, **({} if sample_weight is None else {"sample_weight": sample_weight}))
        self.estimator_ = model
        return self

    def predict(self, X: Rows) -> np.ndarray:
        return self.classes_[np.ravel(self.estimator_.predict(X)).astype(np.intp)]

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))
    def predict_proba(self, X: Rows) -> np.ndarray:
        return self.estimator_.predict_proba(X)

    @available_if(lambda self: hasattr(self.estimator, "decision_function"))
    def decision_function(self, X: Rows) -> np.ndarray:
        return self.estimator_.decision_function(X)

    def __getattr__(self, name: str) -> Any:
        if name.endswith("_") and not name.startswith("_") and "estimator_" in vars(self):
            return getattr(self.estimator_, name)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def __sklearn_tags__(self) -> Tags:
        has_tags = hasattr(self.estimator, "__sklearn_tags__")
        return get_tags(self.estimator) if has_tags else super().__sklearn_tags__()


def adaptations(estimator: Model, classes: np.ndarray) -> Iterator[Model]:
    """Yield the estimator, then ever more changed copies to try if it fails on `classes`."""
    estimator = _with_num_class(estimator, len(classes))
    yield estimator
    if narrowed_parameters(estimator, classes):
        estimator = clone(estimator)
        for part, name, value in narrowed_parameters(estimator, classes):
            part.set_params(**{name: value})
        yield estimator
    is_codes = classes.tolist() == list(range(len(classes)))
    may_want_codes = any(
        hasattr(part, "predict") and is_foreign(part, "fit") and not isinstance(part, Pipeline)
        for part in parts(estimator)
    )
    if may_want_codes and not is_codes and {*named_classes(estimator)} <= {*classes.tolist()}:
        yield _coded(estimator)


def _with_num_class(estimator: Model, n_classes: int) -> Model:
    """Return it with the right `num_class`. With a wrong one, boosting predicts nonsense."""
    if not any(map(_is_set_for_many, parts(estimator))):
        return estimator
    estimator = clone(estimator)
    for part in filter(_is_set_for_many, list(parts(estimator))):
        part.set_params(num_class=n_classes)
        if part.objective == "multi:softprob" and n_classes == 2:
            part.set_params(objective="multi:softmax")  # the same fit, but predicts one column
    return estimator


def _is_set_for_many(part: Any) -> bool:
    return str(getattr(part, "objective", "")).startswith(("multi", "softmax", "ova", "ovr"))


def narrowed_parameters(estimator: Model, classes: np.ndarray) -> list[tuple[Any, str, Any]]:
    """Return the parameters that speak of more classes, each with its value for these alone."""
    met = classes.tolist()
    changes: list[tuple[Any, str, Any]] = []
    for part, name, value in parameters(estimator):
        if name in _IN_ORDER and np.ndim(value) == 1 and len(value) > len(met):
            changes.append((part, name, None))  # nothing tells which entry is whose
        elif name in _BY_CLASS and isinstance(value, dict):
            # A number where the classes are strings is a mistake, and no class still to come.
            kept = {
                label: each
                for label, each in value.items()
                if label in met or isinstance(label, str) != isinstance(met[0], str)
            }
            if len(kept) < len(value):
                changes.append((part, name, kept))
    return changes


def _coded(estimator: Model) -> Model:
    if not isinstance(estimator, Pipeline):
        return CodedClassifier(estimator)
    name, last = estimator.steps[-1]
    return clone(estimator).set_params(**{name: _coded(last)})


def named_classes(estimator: Model) -> list:
    """Return the classes that the estimator's parameters name."""
    named: list = []
    for _, name, value in parameters(estimator):
        if name in _BY_CLASS and isinstance(value, dict):
            named.extend(value)
        elif name == "pos_label" and value is not None:
            named.append(value)
    return named


def counted_classes(estimator: Model) -> int:
    """Return the most classes that any parameter has an entry for, or 0."""
    lists = (value for _, name, value in parameters(estimator) if name in _IN_ORDER)
    return max((len(value) for value in lists if np.ndim(value) == 1), default=0)
