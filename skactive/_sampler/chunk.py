"""The rows of one call of `partial_fit`: asking for some of them, and labelling all."""

from copy import deepcopy
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from skactive._input.inputs import Inputs
from skactive._input.oracle import AnswersPending, StopLabeling, call_oracle
from skactive._input.vetting import Vocabulary
from skactive._record.claims import CeilingReached, counts_towards_budget
from skactive._record.pool_record import PoolRecord
from skactive._record.request import BuiltInOracle, Store
from skactive._run.repeats import row_keys
from skactive._utils.fingerprints import are_equal
from skactive._utils.labels import Labels

_PLAIN = int, str, np.integer


class Chunk:
    """The state of one call.

    Attributes
    ----------
    answers : dict
        By row, the labels in y and the oracle's answers. None is a skip.
    asked : dict
        A row for each key that was asked for.
    guesses : list
        For each round its rows, the model's labels for them, and the rows in doubt.
    final : ndarray or None
        The last model's labels for all rows, if they replace the guesses.
    progress, open_round
        Where the stream is in the chunk. After an exception, the same chunk goes on from there.
    """

    progress: Any = None
    open_round: Any = None
    final: np.ndarray | None = None
    n_seen = n_withdrawn = 0
    was_interrupted = is_shuffled = is_pool = False

    def __init__(self, learner: Any, given: Inputs) -> None:
        self.serve(learner, given)
        self.size = len(given.labels.present)
        self.answers: dict[int, Any] = {}
        if not given.is_simulation and len(given.labels.values):
            known = np.flatnonzero(given.labels.present).tolist()
            self.answers = dict(zip(known, given.labels.values.tolist(), strict=True))
        self.asked: dict[Any, int] = {}
        self.guesses: list[tuple] = []
        self.history: list[tuple] = []

    def serve(self, learner: Any, given: Inputs) -> Self:
        """Take up a call's arguments and the learner's limits."""
        self.learner, self.given, self.max_queries = learner, given, learner.max_queries
        self.has_store = learner.oracle is not None and isinstance(learner.oracle, Store)
        self.termination = "exhausted"
        return self

    @cached_property
    def view(self) -> PoolRecord:
        rows, labels, ids = self.given.rows, self.given.labels, self.given.ids
        purpose, oracle = "fit" if self.learner.resume else "candidate", self.learner.oracle
        # Equal texts share a key, and so are asked for once. But a promise is for each id's own
        # label, which an answer for another id does not check.
        if not self.has_store and (ids is None or not self.learner.max_error) and self._is_text():
            return PoolRecord(rows, ids, labels, purpose, None, row_keys(rows), oracle)
        return PoolRecord.open(rows, ids, labels, oracle, purpose)

    @property
    def resumes(self) -> bool:
        """Whether a store's answers are all used, and its questions count towards the budget."""
        return self.has_store and self.view.author.purpose == "fit"

    def ask(self, rows: list[int], vocabulary: Vocabulary, n_left: float) -> None:
        """Get answers for these rows, or for as many as the budget and the oracle allow."""
        learner = self.learner
        pending = set(self.asked.values()) if self.was_interrupted or self.is_pool else ()
        rows = [row for row in rows if row not in self.answers and row not in pending]
        if len(rows) > n_left:
            rows, self.termination = rows[: max(int(n_left), 0)], "max_queries"
        if self.given.is_simulation:
            return self._take(rows, map(self.given.labels.values.item, rows))
        size = max(len(rows), 1) if learner.batch_size == "auto" else learner.batch_size
        for start in range(0, len(rows), size):
            if start:
                vocabulary = vocabulary.having_met(self.labels(rows[start - size : start])[1])
            try:
                self._ask_batch(rows[start : start + size], vocabulary)
            except StopLabeling as stop:
                if self.is_pool or not isinstance(stop, AnswersPending):
                    is_spent = isinstance(stop, CeilingReached)
                    self.termination = "max_queries" if is_spent else "stopped"
                    return

    def _ask_batch(self, rows: list[int], vocabulary: Vocabulary) -> None:
        oracle, batch = self.learner.oracle, np.array(rows)
        # A record would take longer than all the rest, so it only gets what is out of the ordinary.
        if not (isinstance(oracle, BuiltInOracle) or "view" in vars(self) or self._is_text()):
            try:
                answer = call_oracle(oracle, self.given.rows, batch, self.given.ids)
            except StopLabeling as stop:
                answer = stop
            said = answer.tolist() if type(answer) is np.ndarray else answer
            classes = vocabulary.classes.tolist()
            is_whole = type(said) is list and len(said) == len(rows)
            if is_whole and all(isinstance(it, _PLAIN) and it in classes for it in said):
                return self._take(rows, said)
            oracle = partial(_replayed, answer)
        view = self.view
        if self.resumes:  # other processes may draw on the same budget
            view.limits = view.limits._replace(max_queries=self.max_queries, paid=view.paid_by_fits)
        try:
            view.ask(oracle, batch, vocabulary, self.answers.update)
        finally:
            for row in batch.tolist():
                if row in self.answers or view.record.is_pending(view.keys[row]):
                    self.asked.setdefault(view.keys[row], row)

    def _take(self, rows: list[int], labels: Any) -> None:
        self.answers.update(zip(rows, labels, strict=True))
        self.asked.update(zip(rows, rows, strict=True))

    def _is_text(self) -> bool:
        rows = self.given.rows
        return len(getattr(rows, "shape", [0])) == 1 and all(isinstance(row, str) for row in rows)

    def take_stored(self, rows: np.ndarray, vocabulary: Vocabulary) -> np.ndarray:
        """Take the answers that a store has for more of these rows, and return their offsets."""
        unanswered = (row for row in rows.tolist() if row not in self.answers)
        stored = self.view.read(unanswered, vocabulary)
        self.answers |= stored
        for row in stored:
            if counts_towards_budget(self.view.entry(row)):
                self.asked.setdefault(self.view.keys[row], row)
        return np.flatnonzero(np.isin(rows, list(stored)))

    def late_answers(self, keys: list, vocabulary: Vocabulary) -> dict:
        """Return the checked answers that the store has for these keys of earlier rows."""
        if not keys:
            return {}
        ids, nothing = np.array(keys, dtype=object), Labels.none(len(keys))
        view = PoolRecord(ids, ids, nothing, None, self.view.record, keys, self.learner.oracle)
        return {keys[at]: it for at, it in view.read(range(len(keys)), vocabulary).items()}

    def labels(self, rows: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return those of the rows that have a label, and their labels."""
        rows = [row for row in rows if self.answers.get(row) is not None]
        return np.array(rows, dtype=np.intp), np.array([self.answers[row] for row in rows])

    def is_for(self, given: Inputs) -> bool:
        """Return whether these are the chunk's rows again."""
        has_same_ids = np.array_equal(given.ids, self.given.ids)  # type: ignore[arg-type]
        return has_same_ids and are_equal(given.X, self.given.X)

    def keep_rows(self) -> None:
        """Stop sharing memory with the caller, whose reader may reuse its buffer."""
        self.given, self.was_interrupted = deepcopy(self.given), True
        vars(self).pop("view", None)

    def outcome(self, dtype: np.dtype) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return `transduction_`, `label_source_` and `queried_indices_`."""
        labels = np.empty(self.size, dtype=dtype)
        source = np.empty(self.size, dtype=object)
        source.fill("inferred")
        for rows, guesses, doubted in self.guesses:
            labels[rows] = guesses
            if len(doubted):
                source[doubted] = "predicted"
        if self.final is not None:
            differing = np.flatnonzero(self.final != labels)
            for row in differing[source[differing] == "inferred"].tolist():
                self.n_withdrawn += row not in self.answers
            labels[differing], source[differing] = self.final[differing], "predicted"
        for row, label in self.answers.items():
            if label is not None:
                labels[row], source[row] = label, "known"
        for row in self.asked.values():
            source[row] = "predicted" if self.answers.get(row) is None else "queried"
        return labels, source, np.array(list(self.asked.values()), dtype=np.intp)


def _replayed(answer: Any, rows: Any) -> Any:
    """Say again what the oracle has said."""
    if isinstance(answer, StopLabeling):
        raise answer
    return answer
