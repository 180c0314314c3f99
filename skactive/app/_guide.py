"""A quick model on the answers alone, for the page's hints. It decides no label."""

from collections import Counter
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import KFold

from skactive._utils.rows import take
from skactive.app._project import Project

_SAMPLE = 3000
_FEWEST_NEW = 5
_SHARE_NEW = 0.05
# With fewer, the model has not met many classes, and the prior ranks a row's classes instead.
_LABELS_A_CLASS_TO_LEAD = 3
_N_FOLDS = 5
_MOST_FROM_FILE = 1000


class Guide:
    """Knows a row's likeliest classes, the rows in most doubt, and how much the model still moves.

    Attributes
    ----------
    sample : ndarray
        Some positions in the pool, at random.
    """

    def __init__(self, project: Project) -> None:
        self._project = project
        self.sample = np.random.default_rng(0).permutation(len(project.keys))[:_SAMPLE]
        self._model: Any = None
        self._prior: Any = None
        self._scores = np.empty((len(self.sample), 0))
        self._learnt: dict[int, Any] = {}
        self._doubts: tuple[dict, dict] = {}, {}

    @property
    def chart(self) -> list[list]:
        """At each fit, the number of labels and the share of rows that kept their class."""
        logged = self._project.record.logged("chart", "page")
        points: list[list] = []
        for point in (point for entry in logged for point in entry.details["points"]):
            points = [*(each for each in points if each[0] < point[0]), point]
        return points

    def likeliest(self, position: int) -> list:
        model = self._model
        if self._is_prior_ahead() or model is None:
            return self._by_prior(position)
        scores = _scores(model, take(self._project.X, np.array([position])))[0]
        return model.classes_[np.argsort(-scores, kind="stable")].tolist()

    def _is_prior_ahead(self) -> bool:
        prior = self._prior
        return prior is not None and len(self._learnt) < _LABELS_A_CLASS_TO_LEAD * prior.shape[1]

    def _by_prior(self, position: int) -> list:
        prior = self._prior
        if prior is None:
            return []
        return prior.columns[np.argsort(-prior.iloc[position].to_numpy())].tolist()

    def doubtful(self) -> np.ndarray:
        """Return the sample's rows, the least certain first; at random while there is no model."""
        if self._model is None:
            return self.sample
        second, best = np.sort(self._scores, axis=1)[:, -2:].T
        return self.sample[np.argsort(best - second)]

    def predicted(self) -> list:
        """Return the class of each row of the sample, or nothing while there is no model."""
        model, scores = self._model, self._scores
        return [] if model is None else model.classes_[scores.argmax(axis=1)].tolist()

    def likeliest_to_be(self, label: Any) -> np.ndarray:
        """Return the sample's rows, the likeliest to have this label first."""
        if self._model is None or label not in self._model.classes_:
            return self.sample
        return self.sample[np.argsort(-self._scores[:, self._model.classes_.tolist().index(label)])]

    def update(self) -> None:
        """Fit again, if enough labels are new."""
        self._prior = self._project.prior() if self._project.suggestions is None else None
        given = self._given()
        n_new = len(given.items() ^ self._learnt.items())
        if len(set(given.values())) < 2 or n_new < max(_FEWEST_NEW, _SHARE_NEW * len(self._learnt)):
            return
        model = self._fitted(np.array(list(given)), np.array(list(given.values())))
        scores = _scores(model, take(self._project.X, self.sample))
        if self._model is not None and set(self._model.classes_) <= set(model.classes_):
            before = self._model.classes_[self._scores.argmax(axis=1)]
            self._note_change(len(given), model.classes_[scores.argmax(axis=1)] == before)
        self._model, self._scores, self._learnt = model, scores, given

    def _note_change(self, n_labels: int, has_held: np.ndarray) -> None:
        point = [n_labels, round(float(has_held.mean()), 4)]
        self._project.record.remember("chart", job="page", points=[point])

    def doubts(self) -> dict[int, Any]:
        """Return the rows for which a model fitted without them has another label, surest first."""
        given, answers = self._given(), self._project.answers()
        # Someone is waiting for these fits, so only some of the file's labels join the answers.
        in_file = [row for row in given if row not in answers]
        kept = {*answers, *in_file[:: len(in_file) // _MOST_FROM_FILE + 1]}
        given = {row: label for row, label in given.items() if row in kept}
        if given != self._doubts[0]:
            self._doubts = given, self._cross_validate(given)
        return self._doubts[1]

    def _cross_validate(self, given: dict[int, Any]) -> dict[int, Any]:
        if len(given) < 2 * _N_FOLDS:
            return {}
        rows, labels, found = np.array(list(given)), np.array(list(given.values())), []
        for train, test in KFold(_N_FOLDS, shuffle=True, random_state=0).split(rows):
            seen = Counter(labels[train].tolist())
            if len(seen) < 2:
                continue
            model = self._fitted(rows[train], labels[train])
            classes = model.classes_.tolist()
            scores = _scores(model, take(self._project.X, rows[test]))
            for row, each in zip(rows[test].tolist(), scores, strict=True):
                # A model cannot be expected to name a class that it has hardly seen.
                if seen[given[row]] > 1 and classes[each.argmax()] != given[row]:
                    lead = each.max() - each[classes.index(given[row])]
                    found.append((-lead, row, classes[each.argmax()]))
        return {row: label for _, row, label in sorted(found)}

    def _given(self) -> dict[int, Any]:
        return {row: label for row, label in self._project.labels().items() if label is not None}

    def _fitted(self, rows: np.ndarray, labels: np.ndarray) -> Any:
        base = clone(self._project.learner.estimator)
        if "random_state" in base.get_params():
            base.set_params(random_state=0)
        return base.fit(take(self._project.X, rows), labels)


def _scores(model: Any, X: Any) -> np.ndarray:
    """Return a score for each row and class, by the best means that the model has."""
    if hasattr(model, "predict_proba"):
        return model.predict_proba(X)
    if hasattr(model, "decision_function"):
        scores = model.decision_function(X)
        return np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
    return (model.predict(X)[:, None] == model.classes_).astype(float)
