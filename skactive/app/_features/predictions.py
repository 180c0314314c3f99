"""What a fitted classifier says of rows: a class or a tuple of tags, and how sure it is."""

from typing import Any

import numpy as np
import pandas as pd

from skactive._input.tags import as_matrix, as_tuples
from skactive._tags.model import TagClassifier

ROWS_AT_ONCE = 20_000


def as_labels(predicted: np.ndarray, classifier: Any) -> np.ndarray:
    if isinstance(classifier, TagClassifier):
        return as_tuples(predicted, classifier.classes_)
    return predicted.astype(object)


def predictions(classifier: Any, X: Any, labels: Any = None) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows' labels, unless they are given, and the probability of each or else NaN."""
    if labels is None and getattr(classifier, "_is_forest", False):
        return classifier._likeliest(X)
    if labels is None:
        labels = as_labels(classifier.predict(X), classifier)
    if not hasattr(classifier, "predict_proba"):
        return labels, np.full(len(labels), np.nan)
    chances = classifier.predict_proba(X)
    if isinstance(classifier, TagClassifier):  # A row is as sure as its least sure tag, on or off.
        is_on = as_matrix(labels, classifier.classes_.tolist())
        return labels, np.where(is_on, chances, 1 - chances).min(axis=1, initial=1)
    columns = pd.Index(classifier.classes_).get_indexer(labels)
    own = chances[np.arange(len(labels)), columns].astype(float)
    return labels, np.where(columns < 0, 0.0, own)
