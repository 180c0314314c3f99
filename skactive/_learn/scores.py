"""Class scores from any classifier, read as its `predict` reads them, for all classes."""

from copy import copy
from itertools import combinations

import numpy as np
from sklearn.metrics import pairwise_distances
from sklearn.neighbors import NearestCentroid
from sklearn.pipeline import Pipeline

from skactive._learn.fit import Model, features, last_step, predict
from skactive._learn.parts import CodedClassifier, is_foreign, parts
from skactive._utils.rows import Rows, as_rows, n_rows, take

# How far below every other class an unseen one is put. Infinity would break scorers.
_UNSEEN_GAP = 1e3


def class_scores(model: Model, X: Rows, classes: np.ndarray) -> np.ndarray:
    """Return a score for each row and class. Two classes tie where `predict` changes sides."""
    if not hasattr(model, "classes_"):  # then nothing says what its columns are
        return (predict(model, X)[:, None] == classes).astype(float)
    return widened(scores_of(model, X), model.classes_, classes, gap=1)


def leading_pair(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the columns of the highest and second highest score in each row."""
    if scores.shape[1] == 2:
        best = (scores[:, 1] > scores[:, 0]).astype(np.intp)
        return best, 1 - best
    best = scores.argmax(axis=1)
    others = scores.copy()
    others[np.arange(len(best)), best] = -np.inf
    return best, others.argmax(axis=1)


def lead(scores: np.ndarray) -> np.ndarray:
    """Return how far the highest score in each row is above the second highest."""
    best, runner_up = leading_pair(scores)
    rows = np.arange(len(scores))
    return scores[rows, best] - scores[rows, runner_up]


def certainty(lead: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """Return lead over spread. A tie is never certain, and nor is a score that is no number."""
    return np.fmax(lead / np.maximum(spread, 1e-12), 0.0)


def scaled(scores: np.ndarray) -> np.ndarray:
    """Return any model's scores as logits on one scale, on which the median lead is 2.

    A strong penalty leaves probabilities flat, and an SVC has none, so they cannot be used as is.
    """
    leads = lead(scores)
    typical = np.median(leads) or np.mean(leads) or 1.0
    centred = scores - scores.mean(axis=1, keepdims=True)
    return (centred * (2 / typical)).clip(-1e30, 1e30).astype(np.float32)


def scores_of(model: Model, X: Rows) -> np.ndarray:
    """Return a score for each row and each of the model's `classes_`. The highest is predicted."""
    if isinstance(model, Pipeline):
        return scores_of(last_step(model), features(model, X))
    if isinstance(model, CodedClassifier):
        return scores_of(model.estimator_, X)
    if hasattr(model, "best_estimator_"):
        return scores_of(model.best_estimator_, X)
    n_classes = len(model.classes_)
    if hasattr(model, "decision_function_shape") and n_classes > 2:
        return _worst_pairwise_scores(model, X, n_classes)
    if isinstance(model, NearestCentroid) and np.ptp(model.class_prior_) < 1e-8:
        # Its decision_function scales the columns, and its predict does not.
        return -pairwise_distances(X, model.centroids_, metric=model.metric)
    method = _scoring_method(model)
    if method is None:
        return (predict(model, X)[:, None] == model.classes_).astype(float)
    # A fit to a few labels can be degenerate. Its scores are made finite here, so that is no news.
    with np.errstate(divide="ignore", invalid="ignore"):
        scores = np.asarray(getattr(model, method)(X), dtype=float)
    scores = np.nan_to_num(scores, posinf=1e30, neginf=-1e30)
    if scores.ndim == 1:
        scores = np.column_stack([-scores, scores]) / 2
    if n_classes == 2 and (hasattr(model, "response_method") or is_foreign(model, "predict")):
        cut = _cut(model, as_rows(X), scores[:, 1] - scores[:, 0], _stated_cuts(model, method))
        return scores + np.array([cut, -cut]) / 2
    return scores


def scores_pairs(model: Model) -> bool:
    """Return whether `decision_function` may have a column for each pair of classes."""
    fitted = [model, getattr(last_step(model), "best_estimator_", None)]
    shapes = [getattr(part, "decision_function_shape", None) for part in parts(fitted)]
    return len(model.classes_) > 2 and "ovo" in shapes


def _scoring_method(model: Model) -> str | None:
    methods = ["decision_function", "predict_proba"]
    if getattr(model, "response_method", None) in ("auto", "predict_proba"):
        methods.reverse()
    elif len(model.classes_) > 2 and scores_pairs(model):
        del methods[0]
    return next((method for method in methods if hasattr(model, method)), None)


def _stated_cuts(model: Model, method: str) -> list[float]:
    """Return the leads at which the model's threshold may put the boundary, likeliest first."""
    threshold = getattr(model, "best_threshold_", getattr(model, "threshold", None))
    if not isinstance(threshold, int | float | np.number):
        return [0.0]
    cut = float(2 * threshold - 1 if method == "predict_proba" else threshold)
    is_for_first = getattr(model, "pos_label", None) == model.classes_[0]
    return [-cut, cut] if is_for_first else [cut, -cut]


def _cut(model: Model, X: Rows, lead: np.ndarray, likely: list[float]) -> float:
    """Return the second class's lead at which `predict` turns to it."""
    second_class = model.classes_[1]
    for cut in likely:
        # If the nearest row on each side is predicted as expected, so are those beyond.
        below, above = np.flatnonzero(lead < cut), np.flatnonzero(lead > cut)
        nearest = [side[np.abs(lead[side] - cut).argmin()] for side in (below, above) if len(side)]
        rows = np.array(nearest, dtype=np.intp)
        is_above = lead[rows] > cut
        if not len(rows) or ((predict(model, take(X, rows)) == second_class) == is_above).all():
            return cut
    second = predict(model, X) == second_class
    highest = lead[~second].max(initial=lead.min() - 1e-6)
    return float(highest + lead[second].min(initial=lead.max() + 1e-6)) / 2


def _worst_pairwise_scores(model: Model, X: Rows, n_classes: int) -> np.ndarray:
    """Return each class's worst one-against-one score, since an SVC's own scores count votes."""
    model = copy(model)
    model.decision_function_shape = "ovo"
    duels = model.decision_function(X)
    scores = np.full((len(duels), n_classes), np.inf)
    for (first, second), duel in zip(combinations(range(n_classes), 2), duels.T, strict=True):
        scores[:, first] = np.minimum(scores[:, first], duel)
        scores[:, second] = np.minimum(scores[:, second], -duel)
    return scores


def decisions(model: Model, X: Rows, classes: np.ndarray) -> np.ndarray:
    if len(model.classes_) == 1:
        seen = np.ones((n_rows(as_rows(X)), 1))
    elif len(model.classes_) == len(classes):
        return model.decision_function(X)
    else:
        seen = scores_of(model, X) if scores_pairs(model) else model.decision_function(X)
        seen = np.column_stack([-seen, seen]) if seen.ndim == 1 else seen
    padded = widened(seen, model.classes_, classes, _UNSEEN_GAP)
    return padded[:, 1] - padded[:, 0] if len(classes) == 2 else padded


def widened(
    scores: np.ndarray, seen: np.ndarray, classes: np.ndarray, gap: float | None = None
) -> np.ndarray:
    """Return the scores of the classes `seen`, with the other `classes` `gap` below the lowest.

    Without a gap they are probabilities, and the others get 0.
    """
    if len(seen) >= len(classes):
        return scores
    fill = np.zeros_like(scores[:, :1]) if gap is None else scores.min(axis=1, keepdims=True) - gap
    padded = np.repeat(fill, len(classes), axis=1)
    padded[:, np.searchsorted(classes, seen)] = scores
    return padded
