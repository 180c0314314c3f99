"""An oracle that keeps every answer in a file."""

import os
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from datetime import datetime
from itertools import chain, takewhile
from pathlib import Path
from typing import Any

import numpy as np

from skactive._labels.log import TAKES, RemembersAnswers
from skactive._labels.oracle import MiscountError, StopLabeling, answer_column
from skactive._run import loop
from skactive._utils.fingerprints import fingerprints
from skactive._utils.labels import plain, read_label
from skactive._utils.rows import Rows, as_rows, n_rows, take
from skactive.oracles._claims import claim
from skactive.oracles._file import create_or_check, encode
from skactive.oracles._log import FileLog, check_labeler, read_id, read_ids

_POLL_SECONDS = 0.05


class LabelStore(RemembersAnswers):
    """An oracle that keeps every answer in one SQLite file, and asks only for new ids.

    Threads and processes may share the file. When several want the same id, one asks and the
    others wait for its answer. A skip is an answer too: it is kept until you remove it.
    Nothing is overwritten: a correction or a removal is one more entry in :meth:`history`.

    Parameters
    ----------
    path : str or path-like
        The file. It is made if it does not exist. A file that is not a label store, is damaged
        or has a newer format raises ``ValueError`` and is left as it is.
    oracle : callable, default=None
        Asked for the rows whose ids have no answer yet. It gets their ids if it has a parameter
        named ``sample_id``. If it yields its labels, each is saved as it comes. With None, the
        store can be read and edited, and a new id is an error.
    labeler : str, default=None
        Who answers. The name is saved with each entry that this object adds.

    Attributes
    ----------
    path : pathlib.Path
        The absolute path of the file.
    oracle : callable or None
        The inner oracle.

    Examples
    --------
    >>> import tempfile
    >>> from skactive.oracles import LabelStore
    >>> def expert(rows):
    ...     print("asked for", rows)
    ...     return ["spam" if "win" in row else "ham" for row in rows]
    >>> folder = tempfile.TemporaryDirectory()
    >>> store = LabelStore(f"{folder.name}/labels.db", expert)
    >>> store(["win now", "lunch?"], sample_id=[7, 8])
    asked for ['win now', 'lunch?']
    ['spam', 'ham']
    >>> store(["lunch?", "we win 2-1"], sample_id=[8, 9])
    asked for ['we win 2-1']
    ['ham', 'spam']
    >>> store.update({9: "ham"})
    >>> store.to_dict()
    {7: 'spam', 8: 'ham', 9: 'ham'}
    >>> [(entry["event"], entry["label"]) for entry in store.history() if entry["sample_id"] == 9]
    [('answer', 'spam'), ('correction', 'ham')]
    >>> folder.cleanup()
    """

    def __init__(
        self, path: str | os.PathLike, oracle: Callable | None = None, *, labeler: str | None = None
    ) -> None:
        if oracle is not None and not callable(oracle):
            raise TypeError(f"oracle must be callable or None; got {type(oracle).__name__}.")
        if os.fspath(path) in ("", ":memory:"):
            raise ValueError(f"A label store lives in a file, so path cannot be {path!r}.")
        # Absolute, since a worker or a later chdir may have another working directory.
        self.path = Path(path).expanduser().resolve()
        self.oracle, self.labeler = oracle, check_labeler(labeler)
        if isinstance(oracle, LabelStore) and oracle.path == self.path:
            raise ValueError(f"oracle is already a store on {self.path}; use it as it is.")
        create_or_check(self.path)

    @property
    def _log(self) -> FileLog:
        return FileLog(self.path, self.labeler)

    def __call__(self, X: Any, sample_id: Any) -> list:
        """Return a label for each row, asking the inner oracle for those not yet answered.

        Parameters
        ----------
        X : array, sparse matrix, data frame or list, with n_samples rows
        sample_id : array-like of shape (n_samples,)
            Integers or strings. Rows with the same id are asked for once.

        Returns
        -------
        labels : list of length n_samples
            None for a skipped row.
        """
        X, ids = as_rows(X), read_ids(sample_id)
        if len(ids) != n_rows(X):
            raise ValueError(f"sample_id has {len(ids)} ids, for {n_rows(X)} rows.")
        request = _Request(self, X, ids)
        try:
            request.complete()
        except StopLabeling as stop:
            # The inner oracle saw only the new rows; our caller counts from the whole batch.
            answers = self._log.answers(ids)
            stop.labels = [answers[each] for each in takewhile(answers.__contains__, ids)]
            raise
        except BaseException as error:  # a full disk, say: the caller keeps what the file cannot
            loop.attach(error, [request.answers.get(each, loop.UNANSWERED) for each in ids])
            raise
        return [request.answers[each] for each in ids]

    def to_dict(self) -> dict:
        """Return all answers.

        Returns
        -------
        labels : dict
            The label of each id, in the order first given. None is a skip.
        """
        return self._log.answers()

    def history(self) -> list[dict]:
        """Return every entry, oldest first. ``pandas.DataFrame`` takes the result as it is.

        Returns
        -------
        entries : list of dict
            The keys are "sample_id", "label", "event", "labeler", "time" (a ``datetime`` in UTC),
            "fingerprint" and "purpose". :ref:`store_format` describes them.
        """
        keys = ("sample_id", "label", "event", "labeler", "time", "fingerprint", "purpose")
        return [
            {key: getattr(entry, key) for key in keys}
            | {"time": entry.time and datetime.fromisoformat(entry.time)}
            for entry in self._log.entries()
        ]

    def get_y(self, sample_id: Any) -> np.ndarray:
        """Return the stored labels of some ids as a ``y`` for ``fit``. Nobody is asked.

        Parameters
        ----------
        sample_id : array-like of shape (n_samples,)

        Returns
        -------
        y : ndarray of shape (n_samples,), dtype object
            None where an id has no answer or was skipped.
        """
        ids, answers = read_ids(sample_id), self._log.answers()
        return np.array([answers.get(each) for each in ids], dtype=object)

    def update(self, labels: Mapping, *, labeler: str | None = None) -> None:
        """Correct or add answers: all of them or, on an error, none.

        Parameters
        ----------
        labels : dict or pandas Series
            The label of each id. None records a skip.
        labeler : str, default=None
            Who says so, if not the store's own ``labeler``.
        """
        if not hasattr(labels, "items"):
            raise TypeError(f"labels must map ids to labels; got {type(labels).__name__}.")
        pairs = [(read_id(each, at), label) for at, (each, label) in enumerate(labels.items())]
        checked = {each: read_label(label, f"for id {each!r}") for each, label in pairs}
        self._log.append("answer", checked, labeler)

    def remove(self, sample_id: Any, *, labeler: str | None = None) -> None:
        """Withdraw answers or skips, so that the oracle is asked for those ids again.

        Parameters
        ----------
        sample_id : int, str or array-like of them
            If one of them has no answer, ``KeyError`` is raised and nothing is removed.
        labeler : str, default=None
            Who withdraws them, if not the store's own ``labeler``.
        """
        ids = read_ids([sample_id] if np.isscalar(sample_id) else sample_id)
        self._log.append("removal", dict.fromkeys(ids), labeler)

    def _add_votes(self, labeler: str, labels: dict) -> None:
        """Keep what one of several people said. No vote is an id's answer."""
        self._log.append("vote", labels, labeler)

    def _votes(self) -> list[tuple]:
        """Number, id, labeler and label of each vote that no removal or refusal has voided."""
        votes: dict[Any, list[tuple]] = defaultdict(list)
        for number, each, event, label, labeler, *_ in self._log.entries():
            if event == "vote":
                votes[each].append((number, each, labeler, label))
            elif event in TAKES:
                votes[each] = [it for it in votes[each] if event == "refusal" and it[3] != label]
        return sorted(chain.from_iterable(votes.values()))

    def __repr__(self) -> str:
        named = "" if self.labeler is None else f", labeler={self.labeler!r}"
        return f"LabelStore({str(self.path)!r}, {self.oracle!r}{named})"


class _Request:
    """One call of a store. `answers` holds what is known for its ids, saved or not."""

    def __init__(self, store: LabelStore, X: Rows, ids: list) -> None:
        self.store, self.log, self.X, self.ids = store, store._log, X, _id_column(ids)
        self.answers: dict = {}

    def complete(self) -> None:
        ids, oracle = self.ids.tolist(), self.store.oracle
        first_row = {each: row for row, each in reversed(list(enumerate(ids)))}
        # A person's answer is saved before the next row is shown.
        most = 1 if getattr(oracle, "_one_at_a_time", False) else len(ids)
        self.answers = self.log.answers(ids)
        while new := [each for each in dict.fromkeys(ids) if each not in self.answers]:
            if oracle is None:
                raise ValueError(
                    f"{self.store!r} has no label for id {new[0]!r}, and no oracle to ask."
                )
            with claim(self.log.path, new, most) as mine:
                if mine:
                    self._ask(oracle, np.array([first_row[each] for each in mine]))
                else:
                    time.sleep(_POLL_SECONDS)
            self.answers = self.log.answers(ids)  # an undo may have changed an earlier one

    def _ask(self, oracle: Any, rows: np.ndarray) -> None:
        oracle = oracle._behind(self.store) if hasattr(oracle, "_behind") else oracle
        try:
            loop.ask(loop.answerer(oracle, self.X, self.ids), [rows], self._keep, each=self._keep)
        except MiscountError as error:
            # Any of the labels that were saved as they came may be another row's.
            ids = [each for each in self.ids[rows].tolist() if each in self.answers]
            self.log.append("refusal", {each: self.answers.pop(each) for each in ids})
            if ids:
                error.add_note(
                    f"Those yielded for the ids {ids} are in the store's history(), but count as "
                    "no answers. Check them, and restore the right ones with update()."
                )
            raise

    def _keep(self, rows: np.ndarray, answer: Any) -> None:
        ids = self.ids[rows].tolist()
        try:
            labels, refusals = _read_answer(ids, answer)
            self.answers |= labels
            prints = dict(zip(ids, fingerprints(take(self.X, rows)), strict=True))
            # A correction made while the oracle was thinking is the more deliberate answer.
            self.log.append("answer", labels, prints=prints, keep_old=True)
        except BaseException as error:
            error.add_note(f"Not stored: ids {ids}, answer {plain(answer)}")
            raise
        if refusals:
            refusals[0].add_note(f"The {len(labels)} usable answers of the batch were stored.")
            raise refusals[0]


def _id_column(ids: list) -> np.ndarray:
    """The ids for the inner oracle, which may use integers to index an array."""
    are_integers = all(isinstance(encode(each), int) for each in ids)
    return np.array(ids, dtype=np.int64 if are_integers else object)


def _read_answer(ids: list, answer: Any) -> tuple[dict, list[ValueError]]:
    """The usable labels by id, and an error for each of the others."""
    labels, refusals = {}, []
    for each, label in zip(ids, answer_column(answer, len(ids)), strict=True):
        try:
            labels[each] = read_label(label, f"for id {each!r}")
        except ValueError as error:
            refusals.append(error)
    return labels, refusals
