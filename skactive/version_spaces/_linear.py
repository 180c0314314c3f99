"""Plausible models for logistic regression: a bootstrap that takes no refits."""

from typing import NamedTuple, Self

import numpy as np
from scipy import linalg, sparse
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.extmath import row_norms, safe_sparse_dot

from skactive._learn.fit import Model
from skactive._learn.scores import certainty, leading_pair
from skactive._utils.rows import Rows, as_dense
from skactive.version_spaces._base import Contests, Margins, VersionSpace, spread_of

_N_MEMBERS = 32
# A class is solved for on this many times the rows of the mean class: its own, and its rivals'.
_SUPPORT = 4
# The cost is cubic in the rows or in the columns, whichever are fewer.
_LARGEST_SYSTEM = 1_200
# Among this many labelled rows, which were picked for doubt, is about the widest spread that any
# row has. A row whose lead is several times that is certain.
_MANY_LABELS, _FAR = 2_000, 4
_LARGEST_LEVERAGE = 0.99


class LinearSpace(VersionSpace):
    """A Gaussian around the coefficients of a logistic regression: ``version_space="linear"``.

    Each of 32 members is one Newton step from the fit, after the labels have been given random
    weights. Each class is solved for by itself, on the labelled rows that bear on it most, so that
    many classes and many sparse columns stay cheap. It needs an L2 penalty.
    """

    def fit(self, X: Rows, y: np.ndarray, model: Model, rng: np.random.Generator) -> Self:
        if not has_ridge_loss(model):
            raise ValueError(
                f"LinearSpace needs a LogisticRegression with an L2 penalty; got {model!r}. Use "
                "BootstrapSpace."
            )
        self.model_, X = model, _as_matrix(X)
        # Of two classes, the first always scores zero and has no coefficients.
        solved = slice(-len(model.coef_), None)
        chances = softmax(self.scores(X).astype(float), axis=1)[:, solved]
        weight = compute_sample_weight(model.class_weight, y)[:, None]
        gradients = weight * (chances - (y[:, None] == model.classes_[solved]))
        curvatures = weight * _curvatures(chances) + 1e-12
        size = max(_SUPPORT * len(y) // len(model.coef_), _N_MEMBERS)
        size = min(size, _LARGEST_SYSTEM) if X.shape[1] > _LARGEST_SYSTEM else size
        reweighting, uniforms = rng.standard_normal((len(y), _N_MEMBERS)), 1 - rng.random(len(y))
        self.steps_ = []
        for gradient, curvature in zip(gradients.T, curvatures.T, strict=True):
            rows, counts = _priority_sample(np.abs(gradient) + curvature, uniforms, size)
            pulls = (gradient[rows] * np.sqrt(counts))[:, None] * reweighting[rows]
            self.steps_.append(newton_steps(model, X[rows], curvature[rows] * counts, pulls))
        self._widest, self._joined = np.inf, None
        columns, slopes, intercepts = self.steps_[0]
        if len(self.steps_) == 1 and columns is None:  # one product for the model and its members
            slopes = np.column_stack([model.coef_[0], slopes])
            self._joined = slopes, np.append(model.intercept_, intercepts)
        if len(self.steps_) == 1 and len(y) >= _MANY_LABELS:
            self._widest = spread_of(self.steps_[0].response(X[:: len(y) // _MANY_LABELS])).max()
        return self

    def scores(self, X: Rows) -> np.ndarray:
        scores = _as_matrix(X) @ self.model_.coef_.T + self.model_.intercept_
        return np.column_stack([np.zeros(len(scores)), scores]) if scores.shape[1] == 1 else scores

    def member_scores(self, X: Rows) -> np.ndarray:
        X = _as_matrix(X)
        changes = [steps.response(X) for steps in self.steps_]
        changes = [np.zeros_like(changes[0]), *changes] if len(changes) == 1 else changes
        return np.stack(changes).T + self.scores(X).astype(np.float32)

    def margins(self, X: Rows) -> Margins:
        X = _as_matrix(X)
        if self._joined is not None and type(X) is np.ndarray and len(X) == 1:
            return self._margins_of_one_row(X[0], *self._joined)
        return self._margins_of_two(X) if len(self.steps_) == 1 else super().margins(X)

    def _contests(self, X: Rows) -> Contests:
        """Return the contests, for which only each row's two leading classes need their members."""
        if len(self.steps_) == 1:
            return super()._contests(X)
        X = _as_matrix(X)
        scores, rows = self.scores(X), np.arange(X.shape[0])
        best, runner_up = leading_pair(scores)
        changes = np.zeros((len(rows), _N_MEMBERS), dtype=np.float32)
        for code in np.union1d(best, runner_up):
            at = np.flatnonzero((best == code) | (runner_up == code))
            sign = np.where(best[at] == code, 1, -1)[:, None]
            changes[at] += sign * self.steps_[code].response(X[at])
        return Contests(best, runner_up, scores[rows, best] - scores[rows, runner_up], changes)

    def _margins_of_one_row(self, row: np.ndarray, slopes: Rows, intercepts: Rows) -> Margins:
        """Serve a stream's single row, for which each call of NumPy counts."""
        scores = row.dot(slopes) + intercepts
        score, changes = scores.item(0), scores[1:]
        spread = max(float(changes.dot(changes)) / _N_MEMBERS, 1e-24) ** 0.5
        return Margins(np.array([int(score > 0)]), np.array([abs(score) / spread]))

    def _margins_of_two(self, X: Rows) -> Margins:
        score = X @ self.model_.coef_[0] + self.model_.intercept_
        best, lead = (score > 0).astype(np.intp), np.abs(score)
        # A row's own spread costs many times its lead, so far rows just get the widest.
        near = np.flatnonzero(lead < _FAR * self._widest) if self._widest < np.inf else slice(None)
        std = np.full(len(lead), self._widest)
        std[near] = spread_of(self.steps_[0].response(X[near]))
        return Margins(best, certainty(lead, std))


def _as_matrix(X: Rows) -> Rows:
    """Return rows that the base has accepted already as a matrix of floats, unchecked."""
    if sparse.issparse(X):
        return sparse.csr_array(X)
    X = np.asarray(X)
    return X if X.dtype.char in "fd" else X.astype(float)


def _curvatures(chances: np.ndarray) -> np.ndarray:
    """Return the loss's second derivative in each class's score, as the other classes give way."""
    rivals = (chances**2).sum(axis=1, keepdims=True) - chances**2
    giving_way = np.clip(rivals / np.maximum((1 - chances) ** 2, 1e-12), 0, 1)
    return chances * (1 - chances) * (1 + giving_way)


def _priority_sample(
    importance: np.ndarray, uniforms: np.ndarray, size: int
) -> tuple[np.ndarray | slice, np.ndarray]:
    """Return up to `size` rows, the important ones for sure, and how many each stands for."""
    if len(importance) <= size:
        return slice(None), np.ones(len(importance))
    priority = importance / uniforms
    order = np.argpartition(-priority, size)
    kept = order[:size]
    return kept, np.maximum(priority[order[size]] / importance[kept], 1)


def has_ridge_loss(classifier: Model) -> bool:
    """Return whether it is a logistic regression with one softmax and an L2 penalty.

    Without a penalty, a few labels are separable and the loss has no minimum to curve around.
    An L1 penalty has a kink at every coefficient that it sets to zero.
    """
    if not isinstance(classifier, LogisticRegression):
        return False
    if type(classifier).predict is not LogisticRegression.predict:  # the boundary may have moved
        return False
    penalty = getattr(classifier, "penalty", "deprecated")
    if penalty in ("deprecated", "elasticnet"):  # from scikit-learn 1.8, the ratio alone tells
        penalty = "l1" if np.any(_fitted_parameter(classifier, "l1_ratio")) else "l2"
    is_one_against_rest = len(classifier.classes_) > 2 and (
        classifier.solver == "liblinear" or getattr(classifier, "multi_class", None) == "ovr"
    )
    is_binary_softmax = (  # it halves the coefficients
        len(classifier.classes_) == 2 and getattr(classifier, "multi_class", None) == "multinomial"
    )
    is_penalised = bool(np.isfinite(_fitted_parameter(classifier, "C")).all())
    return penalty == "l2" and is_penalised and not (is_one_against_rest or is_binary_softmax)


def _fitted_parameter(classifier: Model, parameter: str) -> np.ndarray:
    """Return the parameter's value, or the one that cross-validation picked."""
    return getattr(classifier, f"{parameter}_" if hasattr(classifier, "C_") else parameter)


class Steps(NamedTuple):
    """Changes in one class's coefficients for `columns` (None for all), one for each member."""

    columns: np.ndarray | None
    slopes: np.ndarray
    intercepts: np.ndarray

    def response(self, X: Rows) -> np.ndarray:
        """Return the change in the class's score, of shape (rows, members)."""
        X = X if self.columns is None else X[:, self.columns]
        return X.astype(np.float32, copy=False) @ self.slopes + self.intercepts


def newton_steps(classifier: Model, X: Rows, curvature: np.ndarray, pulls: np.ndarray) -> Steps:
    """Return one class's Newton step for each column of `pulls`, a gradient with a term a row.

    The Hessian is X' diag(curvature) X + penalty. A fit absorbs a share h of each row's pull, its
    leverage, so its gradients understate the doubt. Dividing by the root of 1 - h restores about
    what refitting would.
    """
    columns = np.unique(X.indices) if sparse.issparse(X) else None
    X = (X if columns is None else X[:, columns]).astype(float, copy=False)
    penalty = 1 / float(np.mean(_fitted_parameter(classifier, "C")))
    # The intercept is the coefficient of a constant column. One that dwarfs the other columns is as
    # good as unpenalised.
    constant = np.sqrt(1e3 * (row_norms(X, squared=True).mean() + penalty / curvature.sum()))
    if classifier.solver == "liblinear" or not classifier.fit_intercept:
        constant = classifier.intercept_scaling * classifier.fit_intercept
    if X.shape[1] < X.shape[0]:  # the system has a side of the columns or of the rows, if fewer
        design = np.column_stack([as_dense(X), np.full(len(curvature), constant)])
        influence = design @ _inverse((design.T * curvature) @ design, penalty)
        leverage = curvature * np.einsum("ij,ij->i", influence, design)
        steps = influence.T @ _restored(pulls, leverage)
        slopes, intercepts = steps[:-1], constant * steps[-1]
    else:
        system = curvature[:, None] * (safe_sparse_dot(X, X.T, dense_output=True) + constant**2)
        inverse = _inverse(system, penalty)
        weights = inverse @ _restored(pulls, np.einsum("ij,ji->i", inverse, system))
        slopes, intercepts = X.T @ weights, constant**2 * weights.sum(axis=0)
    return Steps(columns, slopes.astype(np.float32), intercepts.astype(np.float32))


def _inverse(matrix: np.ndarray, penalty: float) -> np.ndarray:
    # With huge columns, rounding would swamp the penalty, and repeated ones be singular.
    penalised = matrix + np.diag(np.maximum(penalty, 1e-12 * matrix.diagonal()))
    return linalg.lu_solve(linalg.lu_factor(penalised), np.eye(len(matrix)))


def _restored(pulls: np.ndarray, leverage: np.ndarray) -> np.ndarray:
    return pulls / np.sqrt(1 - np.clip(leverage, 0, _LARGEST_LEVERAGE))[:, None]
