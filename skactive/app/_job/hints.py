"""What the job's current model says, for the page's hints. They decide no label."""

from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from skactive._learn.preflight import adapted
from skactive._utils.rows import take
from skactive.app._job.project import Project
from skactive.audit._scores import Evidence

# Given positions in the pool, it returns the classes and a score for each row and class, or None.
Scorer = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray] | None]

_SAMPLE = 3000
# The sample is scored again once this many labels are new, and this share of them.
_FEWEST_NEW = 5
_SHARE_NEW = 0.05
# With fewer, the model has not met many classes, and the prior ranks a row's classes instead.
_LABELS_A_CLASS_TO_LEAD = 3
_FEWEST_TO_DOUBT = 10
_MOST_FROM_FILE = 1000


class _Snapshot(NamedTuple):
    """The sample's scores when there were `n_labels`. Its classes go by their names at `since`."""

    n_labels: int
    since: int
    classes: np.ndarray
    scores: np.ndarray


class Hints:
    """Knows a row's likeliest classes, the rows in most doubt, and how much the model still moves.

    Rows go by their positions in the pool. A tag's score is its log-odds.
    """

    def __init__(self, project: Project) -> None:
        self._project, self._record = project, project.record
        self._sample = np.random.default_rng(0).permutation(len(project.ids))[:_SAMPLE]
        self._model: tuple[Scorer, int] = (lambda rows: None), 0
        self._snapshot: _Snapshot | None = None
        self._prior: Any = None

    def follow(self, scorer: Scorer, since: int) -> None:
        """Take hints from this model, whose classes have the names of the log's entry `since`."""
        self._model, self._prior = (scorer, since), self._project.prior_from_names()

    def update(self, prepare: Callable[[], None]) -> None:
        """If enough labels are new, `prepare` and score the sample again, and add to the chart."""
        (scorer, since), before = self._model, self._snapshot
        n_labels = len(self._project.labels_given())
        if before is not None and before.since != since:
            before = None
        if before and abs(n_labels - before.n_labels) < max(_FEWEST_NEW, _SHARE_NEW * n_labels):
            return
        prepare()
        if (scored := scorer(self._sample)) is None:
            return
        now = _Snapshot(n_labels, since, *scored)
        # Until the run fits again, the same predictions say nothing about the new labels.
        if before is not None and not np.array_equal(now.scores, before.scores):
            pairs = zip(self._predictions(before), self._predictions(now), strict=True)
            share_held = sum(old == new for old, new in pairs) / len(self._sample)
            self._record.note("chart", job="page", points=[[n_labels, round(share_held, 4)]])
        self._snapshot = now

    def chart(self) -> list[list]:
        """Return for each fit the number of labels, and the share of rows that kept their class."""
        logged = self._record.logged("chart", "page")
        points: list[list] = []
        for point in (point for entry in logged for point in entry.details["points"]):
            points = [*(each for each in points if each[0] < point[0]), point]
        return points

    def likeliest(self, position: int) -> list:
        (scorer, since), suggestions = self._model, self._project.suggestions
        if suggestions is not None:
            return suggestions.usual_corrections(position)
        prior, n_labels = self._prior, self._snapshot.n_labels if self._snapshot else 0
        if prior is not None and n_labels < _LABELS_A_CLASS_TO_LEAD * prior.shape[1]:
            return prior.columns[np.argsort(-prior.iloc[position].to_numpy())].tolist()
        if (scored := scorer(np.array([position]))) is None:
            return []
        classes, scores = scored
        ranked = classes[np.argsort(-scores[0], kind="stable")].tolist()
        return [self._record.name_now(label, since) for label in ranked]

    def least_certain(self) -> np.ndarray:
        """Return the sample's rows, the least certain first; at random while there is no model."""
        snapshot = self._snapshot
        if snapshot is None:
            return self._sample
        if self._project.has_tags:
            certainty = np.abs(snapshot.scores).min(axis=1)
        else:
            certainty = np.ptp(np.sort(snapshot.scores)[:, -2:], axis=1)
        return self._sample[np.argsort(certainty, kind="stable")]

    def n_predicted(self) -> Counter:
        """Count the sample's rows by their predicted class. It is empty while there is no model."""
        if (snapshot := self._snapshot) is None:
            return Counter()
        predicted = self._predictions(snapshot)
        return Counter(self._record.name_now(label, snapshot.since) for label in predicted)

    def _predictions(self, snapshot: _Snapshot) -> list:
        if self._project.has_tags:
            return [tuple(snapshot.classes[row].tolist()) for row in snapshot.scores > 0]
        return snapshot.classes[snapshot.scores.argmax(axis=1)].tolist()

    def doubts(self) -> dict[int, Any]:
        """Return the rows for which the base has another label, the surest first.

        A model agrees with the labels that it has learnt, so each row is judged without its own.
        """
        labels, answers = self._project.labels_given(), self._project.answers()
        # Someone is waiting for these fits, so only some of the file's labels join the answers.
        in_file = [row for row in labels if row not in answers]
        kept = {*answers, *in_file[:: len(in_file) // _MOST_FROM_FILE + 1]}
        labels = {row: label for row, label in labels.items() if row in kept}
        if len(labels) < _FEWEST_TO_DOUBT:
            return {}
        find = self._missing_tags if self._project.has_tags else self._other_classes
        return self._project.cached("doubts", labels, lambda: find(labels))

    def _other_classes(self, labels: dict[int, Any]) -> dict[int, Any]:
        project = self._project
        rows, y = np.array(list(labels)), np.array(list(labels.values()))
        base = adapted(project.learner.estimator, project.X, 0)
        fitted = Evidence.cross_fitted(base, take(project.X, rows), np.arange(len(rows)), y)
        predicted, counts = fitted.best().tolist(), Counter(labels.values())
        # A model cannot be expected to name a class that it has seen less than twice.
        return {
            int(rows[at]): predicted[at]
            for at in np.argsort(fitted.of(y), kind="stable")
            if predicted[at] != y[at] and counts[y[at]] > 2
        }

    def _missing_tags(self, labels: dict[int, Any]) -> dict[int, Any]:
        """A base misses many rows of a rare tag, so only a tag that it would add is a doubt."""
        unconfirmed, completed = self._project.unconfirmed(), dict[int, tuple]()
        for tag in sorted({tag for tags in labels.values() for tag in tags}):
            silent = set(unconfirmed.get(tag, ()))
            has_tag = {row: tag in tags for row, tags in labels.items() if row not in silent}
            if len(has_tag) >= _FEWEST_TO_DOUBT:
                for row, is_missing in self._other_classes(has_tag).items():
                    if is_missing:
                        completed[row] = tuple(sorted([*completed.get(row, labels[row]), tag]))
        return completed
