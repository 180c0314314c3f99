"""A learner as a classifier: it predicts with the base that it has fitted."""

from copy import copy
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from skactive._learn.fit import Model, has_columns_of, plain_numbers, predict
from skactive._learn.scores import decisions
from skactive._utils.rows import library


class WrappingClassifier(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    estimator: Model

    def predict(self, X: Any) -> np.ndarray:
        """Predict a class for each row.

        Parameters
        ----------
        X : array, sparse matrix, data frame or list, with n_samples rows

        Returns
        -------
        y : ndarray of shape (n_samples,)
        """
        self._check_new_rows(X)
        is_plain = plain_numbers(self.estimator_, X) is not None
        return predict(self.estimator_, X) if is_plain else self.estimator_.predict(X)

    @available_if(lambda self: hasattr(self._current_base(), "predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        """Predict class probabilities, where the estimator can.

        They are the estimator's, in the same order, :ref:`calibrated <calibration>` on held-out
        labels. With every label known they are the estimator's own.

        Parameters
        ----------
        X : array, sparse matrix, data frame or list, with n_samples rows

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
            Columns follow ``classes_``.
        """
        self._check_new_rows(X)
        return self.calibrated_estimator_.predict_proba(X)

    @available_if(lambda self: hasattr(self._current_base(), "decision_function"))
    def decision_function(self, X: Any) -> np.ndarray:
        """Return the estimator's decision scores, where it has them.

        Parameters
        ----------
        X : array, sparse matrix, data frame or list, with n_samples rows

        Returns
        -------
        scores : ndarray of shape (n_samples,) or (n_samples, n_classes)
        """
        self._check_new_rows(X)
        return decisions(self.estimator_, X, self.classes_)

    def _check_new_rows(self, X: Any) -> None:
        if not self.__sklearn_is_fitted__():  # scikit-learn's test takes long beside a single row
            check_is_fitted(self)
        if self._must_check_columns(X):
            validate_data(self, X, reset=False, skip_check_array=True)

    def _must_check_columns(self, X: Any) -> bool:
        if isinstance(self.estimator_, DummyClassifier):  # one class gives it; it never looks at X
            return not isinstance(X, list)  # lists of tokens have any length
        if library(X) is None or not hasattr(self, "feature_names_in_") or has_columns_of(self, X):
            return False
        # LightGBM, for one, ignores column names. A Pipeline may select by them, in any order.
        parts = [self.estimator_, *self.estimator_.get_params().values()]
        return not any(isinstance(part, Pipeline) for part in parts)

    def _base(self) -> Model:
        return LogisticRegression(max_iter=1000) if self.estimator is None else self.estimator

    def _current_base(self) -> Model:
        fitted = getattr(self, "estimator_", None)  # a stack only has some methods once fitted
        return self._base() if isinstance(fitted, DummyClassifier | None) else fitted

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "estimator_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = getattr(self, "oracle", None) is None
        base = self._base()
        if hasattr(base, "__sklearn_tags__") and not isinstance(base, type):
            base_tags = get_tags(base)
            tags.input_tags = copy(base_tags.input_tags)
            if base_tags.classifier_tags is not None:
                tags.classifier_tags.poor_score = base_tags.classifier_tags.poor_score
                tags.classifier_tags.multi_class = base_tags.classifier_tags.multi_class
        return tags
