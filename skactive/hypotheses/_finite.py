"""A finite class: the best of a list of fitted models or rules."""

from copy import copy
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from skactive._utils.labels import check_same_kind, read_labels, union
from skactive._utils.parameters import read_weights
from skactive._utils.rows import Rows, as_rows
from skactive.hypotheses._base import ExactClassifier
from skactive.hypotheses._finite_space import FiniteSpace
from skactive.hypotheses._votes import check_hypotheses, predict_with, tabulate


class FiniteClassifier(ExactClassifier):
    """The one with the fewest mistakes among given models or rules, for any number of classes.

    As the base of an active learner, it finds the best of many trained models with few labels.

    Parameters
    ----------
    hypotheses : list
        Fitted classifiers, or functions ``f(X) -> labels``. They get X as it came. They are never
        fitted or copied: a clone shares them.

    Attributes
    ----------
    best_index_ : int
        The position of the chosen hypothesis; the first, among equals.
    best_hypothesis_ : object
        That hypothesis.
    errors_ : ndarray of shape (n_hypotheses,)
        The weighted share of the training rows that each gets wrong. After active learning those
        are the labelled rows, which are harder than the rest.
    classes_ : ndarray of shape (n_classes,)
        The labels in y and those that the hypotheses give.
    n_features_in_, feature_names_in_
        As for any scikit-learn classifier, if X has columns.

    Examples
    --------
    >>> from skactive.hypotheses import FiniteClassifier
    >>> def has(word):
    ...     return lambda texts: ["spam" if word in text else "ham" for text in texts]
    >>> model = FiniteClassifier([has("now"), has("prize")])
    >>> model.fit(["lunch now?", "claim a prize now"], ["ham", "spam"]).best_index_
    1
    """

    def __init__(self, hypotheses: Any) -> None:
        self.hypotheses = hypotheses

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Choose the hypothesis with the least weighted error on X and y."""
        X = as_rows(X)
        validate_data(self, X, y, skip_check_array=True)
        y, present = read_labels(y)
        if not len(y) or not present.all():
            raise ValueError("y must have a label for every row, and at least one row.")
        check_consistent_length(X, y)
        weight = read_weights(sample_weight, len(y))
        predicted, votes = tabulate(self.hypotheses, X)
        check_same_kind(y, predicted, "y")
        self.errors_ = np.array([weight[predicted[vote] != y].sum() for vote in votes.T])
        self.errors_ /= weight.sum()
        known = (getattr(hypothesis, "classes_", []) for hypothesis in self.hypotheses)
        self.classes_ = union(y, predicted, *(read_labels(each).values for each in known))
        return self._choose(int(self.errors_.argmin()))

    def _choose(self, index: int) -> Self:
        self.best_index_ = index
        self.best_hypothesis_ = self.hypotheses[index]
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Predict a class for each row of X with the chosen hypothesis."""
        check_is_fitted(self)
        X = as_rows(X)
        validate_data(self, X, skip_check_array=True, reset=False)
        labels = predict_with(self.best_hypothesis_, X, f"hypotheses[{self.best_index_}]")
        return labels.astype(np.result_type(labels, self.classes_), copy=False)

    def vc_dim(self) -> int:
        """Return the most that the VC dimension can be: log2 of the size, rounded down."""
        check_hypotheses(self.hypotheses)
        return len(self.hypotheses).bit_length() - 1

    def _n_labelings(self, n: int) -> int:
        check_hypotheses(self.hypotheses)
        return len(self.hypotheses) if n else 1

    def _version_space(self) -> FiniteSpace:
        return FiniteSpace(self)

    def _named_classes(self, X: Rows) -> np.ndarray:
        return tabulate(self.hypotheses, X)[0]

    def __sklearn_clone__(self) -> Self:
        # An ordinary clone would return the models unfitted.
        template = copy(self)
        template.hypotheses = None
        twin = super(FiniteClassifier, template).__sklearn_clone__()
        twin.hypotheses = self.hypotheses
        return twin

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True
        tags.no_validation = True  # what X may hold is up to the hypotheses
        tags.input_tags.sparse = tags.input_tags.string = tags.input_tags.allow_nan = True
        return tags
