"""The page's hints where rows have several tags."""

from typing import Any

import numpy as np
from sklearn.model_selection import KFold

from skactive._labels.tags import as_matrix, as_tuples
from skactive._learn.fit import seeded
from skactive._tags.model import TagClassifier, learn_tags
from skactive._tags.pool import UNKNOWN
from skactive._utils.rows import take
from skactive.app._guide import Guide
from skactive.app._project import Project

# Each fit is one for every tag, so they are fewer than for classes.
_FEWEST_NEW = 5
_SHARE_NEW = 0.2
_N_FOLDS = 3
_MOST_REMEMBERED = 100


class TagGuide(Guide):
    """Its `_scores` are the log-odds of each tag, for the rows of the sample."""

    def __init__(self, project: Project) -> None:
        super().__init__(project)
        self._rankings: dict[int, list] = {}

    def likeliest(self, position: int) -> list:
        model, rankings = self._model, self._rankings
        if self._is_prior_ahead() or model is None:
            return self._by_prior(position)
        if position not in rankings:  # an open page asks again every second
            if len(rankings) >= _MOST_REMEMBERED:
                rankings.clear()
            scores = _log_odds(model, take(self._project.X, np.array([position])))[0]
            rankings[position] = model.classes_[np.argsort(-scores, kind="stable")].tolist()
        return rankings[position]

    def doubtful(self) -> np.ndarray:
        if self._model is None:
            return self.sample
        return self.sample[np.argsort(np.abs(self._scores).min(axis=1))]

    def update(self) -> None:
        self._prior, given = self._project.prior(), self._given()
        n_new = len(given.items() ^ self._learnt.items())
        if not any(given.values()) or n_new < max(_FEWEST_NEW, _SHARE_NEW * len(self._learnt)):
            return
        model = self._fitted_to(np.array(list(given)), *self._answers(given))
        scores = _log_odds(model, take(self._project.X, self.sample))
        if self._model is not None and np.array_equal(self._model.classes_, model.classes_):
            self._note_change(len(given), np.all((scores > 0) == (self._scores > 0), axis=1))
        self._model, self._scores, self._learnt, self._rankings = model, scores, given, {}

    def _cross_validate(self, given: dict[int, Any]) -> dict[int, Any]:
        if len(given) < 2 * _N_FOLDS or not any(given.values()):
            return {}
        rows, (answers, tags) = np.array(list(given)), self._answers(given)
        found: list[tuple] = []
        for train, test in KFold(_N_FOLDS, shuffle=True, random_state=0).split(rows):
            model = self._fitted_to(rows[train], answers[train], tags)
            scores = _log_odds(model, take(self._project.X, rows[test]))
            # A base misses many rows of a thin tag, so only a tag that it would add is a doubt.
            is_missing = (answers[test] == 0) & (scores > 0)
            leads = np.where(is_missing, scores, 0).max(axis=1)
            labels = as_tuples(is_missing | (answers[test] == 1), model.classes_)
            found += zip(-leads, rows[test].tolist(), labels, strict=True)
        return {row: label for lead, row, label in sorted(found) if lead < 0}

    def _answers(self, given: dict[int, Any]) -> tuple[np.ndarray, list]:
        tags = sorted({tag for label in given.values() for tag in label})
        answers, unconfirmed = as_matrix(given.values(), tags), self._project.unconfirmed()
        for column, tag in enumerate(tags):
            answers[np.isin(list(given), unconfirmed.get(tag, [])), column] = UNKNOWN
        return answers, tags

    def _fitted_to(self, rows: np.ndarray, answers: np.ndarray, tags: list) -> TagClassifier:
        base = seeded(self._project.learner.estimator, 0)
        return learn_tags(base, take(self._project.X, rows), answers, tags)


def _log_odds(model: TagClassifier, X: Any) -> np.ndarray:
    return np.where(model.counts > 0, model.scores(X), -np.inf)
