"""Version spaces that are spanned by a list of fitted models."""

from abc import abstractmethod

import numpy as np

from skactive._learn import Model
from skactive._rows import Rows
from skactive._version_spaces.base import Margins, VersionSpace, certainty, leading_pair


class MemberSpace(VersionSpace):
    """Plausible models are the fitted one plus random mixtures of its members' deviations."""

    members: list[Model]
    spread_factor = 1.0

    @abstractmethod
    def _scores(self, X: Rows) -> tuple[np.ndarray, np.ndarray]:
        """Class scores of the fitted model (rows, classes) and members (members, rows, classes)."""

    def _margins(self, X: Rows) -> Margins:
        centre, members = self._scores(X)
        best, runner_up = leading_pair(centre)
        rows = np.arange(len(best))
        lead = centre[rows, best] - centre[rows, runner_up]
        leads = members[:, rows, best] - members[:, rows, runner_up]
        spread = self.spread_factor * leads.std(axis=0, ddof=1)
        return Margins(best, runner_up, certainty(lead, spread))

    def _draw(self, X: Rows, n_models: int, scale: float, rng: np.random.Generator) -> np.ndarray:
        centre, members = self._scores(X)
        mixtures = rng.standard_normal((len(members), n_models))
        mixtures -= mixtures.mean(axis=0)
        mixtures *= scale * self.spread_factor / np.sqrt(len(members) - 1)
        if len(self.classes) == 2:
            leads = (members[:, :, 1] - members[:, :, 0]).T @ mixtures
            return (leads > (centre[:, 0] - centre[:, 1])[:, None]).astype(np.int16)
        scores = centre + np.tensordot(mixtures, members, axes=(0, 0))
        return scores.argmax(axis=2).T.astype(np.int16)

    def _cells_per_row(self) -> int:
        return len(self.members) * len(self.classes)


def class_scores(model: Model, X: Rows, classes: np.ndarray) -> np.ndarray:
    """One score per row and class, from the most telling method that the model has."""
    is_pairwise = getattr(model, "decision_function_shape", None) == "ovo" and len(classes) > 2
    if hasattr(model, "decision_function") and not is_pairwise:
        scores = np.asarray(model.decision_function(X), dtype=float)
        scores = np.nan_to_num(scores, posinf=1e30, neginf=-1e30)
        return np.column_stack([-scores, scores]) / 2 if scores.ndim == 1 else scores
    if hasattr(model, "predict_proba"):
        return np.nan_to_num(model.predict_proba(X))
    return (np.reshape(model.predict(X), (-1, 1)) == classes).astype(float)
