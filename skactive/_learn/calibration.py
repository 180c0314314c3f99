"""Calibration: a map of a model's probabilities that keeps their order, and how it is fitted."""

from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import RandomForestClassifier
from sklearn.utils.metaestimators import available_if

from skactive._learn.parts import Model
from skactive._learn.scores import widened

_POWERS = np.geomspace(1 / 12, 12, 41)
_EVEN_SHARES = np.array([0, 0.01, 0.02, 0.04, 0.07, 0.1, 0.15, 0.2, 0.3, 0.45, 0.6, 0.8])
# Log-likelihood that the labels must gain to justify a power of e, or an even share of 1.
_POWER_PENALTY, _EVEN_PENALTY = 1.0, 10.0
# A high power rounds many probabilities to 0 or 1. This much of the old ones keeps rows in order.
_KEPT_SHARE = 1e-3


class Calibration(NamedTuple):
    """Raise the probabilities to `power`, then spread `even_share` of their sum over all classes.

    The power is the inverse of a temperature. The even share is for models that are wrong although
    they are certain, as a tree is.
    """

    power: float = 1.0
    even_share: float = 0.0

    def __call__(self, probabilities: np.ndarray) -> np.ndarray:
        if self == Calibration():
            return probabilities
        raised = _relative(probabilities) ** self.power
        raised *= (1 - self.even_share) / raised.sum(axis=1, keepdims=True)
        raised += self.even_share / raised.shape[1]
        return (1 - _KEPT_SHARE) * raised + _KEPT_SHARE * probabilities


def fit_calibration(
    probabilities: np.ndarray, is_right: np.ndarray, weight: np.ndarray
) -> Calibration:
    """Return the calibration under which each row's highest probability best predicts `is_right`.

    `is_right` says whether the class with that probability is the true one, or how likely that is.
    """
    relative, n_classes = _relative(probabilities), probabilities.shape[1]
    highest = np.array([1 / (relative**power).sum(axis=1) for power in _POWERS])
    confidence = highest[:, None] * (1 - _EVEN_SHARES[:, None]) + _EVEN_SHARES[:, None] / n_classes
    confidence = confidence.clip(1e-4, 1 - 1e-4)
    loss = -np.log(confidence) @ (weight * is_right)
    loss -= np.log1p(-confidence) @ (weight * (1 - is_right))
    loss += _POWER_PENALTY * np.log(_POWERS[:, None]) ** 2 + _EVEN_PENALTY * _EVEN_SHARES
    if not np.isfinite(loss).all():  # the base gave probabilities that are no numbers
        return Calibration()
    power, even_share = np.unravel_index(loss.argmin(), loss.shape)
    return Calibration(float(_POWERS[power]), float(_EVEN_SHARES[even_share]))


def _relative(probabilities: np.ndarray) -> np.ndarray:
    """Return each probability over the highest of its row. A row of zeros counts as even."""
    floored = np.maximum(probabilities, 1e-30)
    return floored / floored.max(axis=1, keepdims=True)


class FrozenClassifier(ClassifierMixin, BaseEstimator):
    """A classifier that is made of fitted parts, and stays as it is when it is fitted or cloned."""

    classes: np.ndarray

    @property
    def classes_(self) -> np.ndarray:
        return self.classes

    def fit(self, X: Any, y: Any = None) -> Self:
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_clone__(self) -> Self:
        return self


class CalibratedClassifier(FrozenClassifier):
    """A fitted classifier with calibrated probabilities: a learner's ``calibrated_estimator_``.

    It holds no rows, labels or oracle, so it is the part of a learner to save. Like
    scikit-learn's ``FrozenEstimator``, it stays as it is when it is fitted or cloned.
    """

    def __init__(
        self, estimator: Model, classes: np.ndarray, power: float, even_share: float
    ) -> None:
        self.estimator = estimator
        self.classes = classes
        self.power = power
        self.even_share = even_share

    def predict(self, X: Any) -> np.ndarray:
        return self.estimator.predict(X)

    @property
    def _is_forest(self) -> bool:
        return type(self.estimator) is RandomForestClassifier

    def _likeliest(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return a forest's predictions and their probabilities, from one walk of its trees."""
        seen = self.estimator.predict_proba(X)
        calibrated = Calibration(self.power, self.even_share)(seen)
        return self.estimator.classes_[seen.argmax(axis=1)], calibrated.max(axis=1)

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        seen = Calibration(self.power, self.even_share)(self.estimator.predict_proba(X))
        return widened(seen, self.estimator.classes_, self.classes)
