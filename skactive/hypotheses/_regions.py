"""Thresholds, intervals and boxes: one class inside a region, the other outside."""

import numbers
from abc import abstractmethod
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags, check_array
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from skactive._utils.parameters import read_weights
from skactive._utils.rows import Rows
from skactive.hypotheses._base import ExactClassifier
from skactive.hypotheses._box_space import BoxSpace
from skactive.hypotheses._geometry import Box, centred, heaviest_box

# The search for the best box is exponential in the number of features.
_MOST_BOX_FEATURES = 2


class RegionClassifier(ExactClassifier):
    """The base of the three classes. A threshold is a box on the line that reaches infinity."""

    pos_label: Any

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find a region with the least weighted error, with its sides midway between rows of X.

        y has at most two classes.
        """
        X, y = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(y)
        classes, codes = np.unique(y, return_inverse=True)
        weight = read_weights(sample_weight, len(y))
        weight = np.where(codes == self._positive_code(classes), weight, -weight)
        points, weight = X[weight != 0][:, self._columns(X.shape[1])], weight[weight != 0]
        anchors = self._anchors(points.shape[1])
        box = heaviest_box(
            np.vstack([points, anchors]),
            np.append(weight, np.full(len(anchors), 2 * np.abs(weight).sum())),
        )
        return self._adopt(centred(box, points), classes)

    def predict(self, X: Any) -> np.ndarray:
        """Predict the positive class for the rows of X inside the region, its sides included."""
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float64, reset=False)
        inside = self._box.holds(X[:, self._columns(X.shape[1])])
        is_first_positive = self._positive_code(self.classes_) == 0
        return self.classes_[np.where(inside == is_first_positive, 0, -1)]

    def _adopt(self, box: Box, classes: np.ndarray) -> Self:
        self.classes_ = classes
        self._box = box
        self._publish(box)
        return self

    def _positive_code(self, classes: np.ndarray) -> int:
        """Return the positive class's position in `classes`, or -1 if only the other is there."""
        if len(classes) > 2:
            raise ValueError(
                f"Only binary classification is supported. {type(self).__name__} got the classes "
                f"{classes.tolist()}."
            )
        if self.pos_label is None:
            return len(classes) - 1
        if self.pos_label in classes.tolist():
            return classes.tolist().index(self.pos_label)
        if len(classes) == 2:
            raise ValueError(f"pos_label={self.pos_label!r} is not one of {classes.tolist()}.")
        return -1

    def _version_space(self) -> BoxSpace:
        return BoxSpace(self)

    def _named_classes(self, X: Rows) -> np.ndarray:
        if np.ndim(self.pos_label) != 0:
            raise ValueError(f"pos_label must be one class; got {self.pos_label!r}.")
        return np.array([] if self.pos_label is None else [self.pos_label])

    def _points(self, X: Rows) -> np.ndarray:
        """Return the columns of X that the region is in."""
        X = check_array(X, input_name="X", estimator=self)
        return X[:, self._columns(X.shape[1])].astype(np.float64, copy=False)

    def _anchors(self, n_axes: int) -> np.ndarray:
        """Return points that every region of the class holds."""
        return np.empty((0, n_axes))

    @abstractmethod
    def _columns(self, n_features: int) -> list[int]: ...

    @abstractmethod
    def _publish(self, box: Box) -> None:
        """Set the public attributes that describe the region."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.classifier_tags.poor_score = True
        return tags


def _is_column(column: Any, n_features: int) -> bool:
    is_integer = isinstance(column, numbers.Integral) and not isinstance(column, bool)
    return is_integer and 0 <= column < n_features


class _LineClassifier(RegionClassifier):
    def __init__(self, *, feature: int | None = None, pos_label: Any = None) -> None:
        self.feature = feature
        self.pos_label = pos_label

    def _columns(self, n_features: int) -> list[int]:
        if self.feature is None and n_features > 1:
            raise ValueError(
                f"{type(self).__name__} works on one feature, and X has {n_features}. Choose one "
                "with feature=."
            )
        if self.feature is not None and not _is_column(self.feature, n_features):
            raise ValueError(
                f"feature must be the position of a column of X, which has {n_features} "
                f"feature(s); got {self.feature!r}."
            )
        return [self.feature or 0]


class ThresholdClassifier(_LineClassifier):
    """The threshold with the fewest mistakes: rows at or above it are positive.

    Parameters
    ----------
    feature : int, default=None
        The position of the column to use. With None, X must have one column.
    pos_label : scalar, default=None
        The class above the threshold. None is the greater of the two, ``classes_[1]``.

    Attributes
    ----------
    threshold_ : float
        Infinite if one class is predicted everywhere.
    classes_, n_features_in_, feature_names_in_
        As for any scikit-learn classifier.

    Examples
    --------
    >>> from skactive.hypotheses import ThresholdClassifier
    >>> ThresholdClassifier().fit([[1], [2], [4], [5]], [0, 0, 1, 1]).threshold_
    3.0
    """

    def vc_dim(self) -> int:
        """Return the VC dimension of thresholds, 1."""
        return 1

    def _n_labelings(self, n: int) -> int:
        return n + 1

    def _anchors(self, n_axes: int) -> np.ndarray:
        return np.array([[np.inf]])

    def _publish(self, box: Box) -> None:
        self.threshold_ = float(box.low[0])


class IntervalClassifier(_LineClassifier):
    """The interval with the fewest mistakes: rows in it are positive.

    Parameters
    ----------
    feature : int, default=None
        The position of the column to use. With None, X must have one column.
    pos_label : scalar, default=None
        The class inside the interval. None is the greater of the two, ``classes_[1]``.

    Attributes
    ----------
    low_, high_ : float
        The ends, which may be infinite. An empty interval has ``low_ > high_``.
    classes_, n_features_in_, feature_names_in_
        As for any scikit-learn classifier.

    Examples
    --------
    >>> from skactive.hypotheses import IntervalClassifier
    >>> model = IntervalClassifier().fit([[1], [3], [4], [6]], [0, 1, 1, 0])
    >>> model.low_, model.high_
    (2.0, 5.0)
    """

    def vc_dim(self) -> int:
        """Return the VC dimension of intervals, 2."""
        return 2

    def _n_labelings(self, n: int) -> int:
        return n * (n + 1) // 2 + 1

    def _publish(self, box: Box) -> None:
        self.low_, self.high_ = float(box.low[0]), float(box.high[0])


class BoxClassifier(RegionClassifier):
    """The axis-parallel box with the fewest mistakes, in at most two features.

    Parameters
    ----------
    features : list of int, default=None
        The positions of the one or two columns to use. With None, X must have at most two.
    pos_label : scalar, default=None
        The class inside the box. None is the greater of the two, ``classes_[1]``.

    Attributes
    ----------
    low_, high_ : ndarray of shape (n_features_used,)
        The corners, which may be infinite. An empty box has ``low_ > high_``.
    classes_, n_features_in_, feature_names_in_
        As for any scikit-learn classifier.

    Examples
    --------
    >>> from skactive.hypotheses import BoxClassifier
    >>> X = [[2, 2], [0, 2], [4, 2], [2, 0], [2, 6]]
    >>> model = BoxClassifier().fit(X, [1, 0, 0, 0, 0])
    >>> model.low_.tolist(), model.high_.tolist()
    ([1.0, 1.0], [3.0, 4.0])
    """

    def __init__(self, *, features: Any = None, pos_label: Any = None) -> None:
        self.features = features
        self.pos_label = pos_label

    def vc_dim(self) -> int:
        """Return the VC dimension: twice the number of features, taken as two until known."""
        if self.features is not None:
            return 2 * len(self.features)
        return 2 * getattr(self, "n_features_in_", _MOST_BOX_FEATURES)

    def _n_labelings(self, n: int) -> int:
        count = (n * (n + 1) // 2) ** (self.vc_dim() // 2) + 1
        return min(count, 2 ** min(n, count.bit_length()))

    def _columns(self, n_features: int) -> list[int]:
        columns = range(n_features) if self.features is None else self.features
        is_list = np.ndim(columns) == 1 and len(columns) > 0
        if not (is_list and all(_is_column(column, n_features) for column in columns)):
            raise ValueError(
                f"features must list positions of columns of X, which has {n_features} "
                f"feature(s); got {self.features!r}."
            )
        if len(columns) > _MOST_BOX_FEATURES:
            raise ValueError(
                f"BoxClassifier works on at most {_MOST_BOX_FEATURES} features; got "
                f"{len(columns)}. Choose them with features=."
            )
        return list(columns)

    def _publish(self, box: Box) -> None:
        self.low_, self.high_ = box
