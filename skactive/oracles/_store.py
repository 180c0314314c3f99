"""An oracle that keeps every answer in a file."""

import os
from collections.abc import Callable, Mapping
from datetime import datetime
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from skactive._input.oracle import check_sample_id, needs_ids
from skactive._input.tags import is_collection, read_tags
from skactive._record.identity import CHOICES, check_not_retyped, read_id, read_ids
from skactive._record.pool_record import PoolRecord, author_of
from skactive._record.record import NOBODY, Author, Record
from skactive._record.request import BuiltInOracle, Request, Store, ask, complete, labels_for
from skactive._record.state import ANSWER_EVENTS
from skactive._record.store_file import encode
from skactive._utils.labels import Labels, read_label
from skactive._utils.parameters import check_integer, check_option
from skactive._utils.rows import as_rows, n_rows

_HISTORY = ("sample_id", "label", "event", "labeler", "by_model", "time", "fingerprint", "purpose")


class LabelStore(Store):
    """An oracle that keeps every answer in one SQLite file, and asks only for new rows.

    A row is known by its ``sample_id`` or, if you pass none, by its content.
    Threads and processes may share the file. When several want the same id, one asks and the
    others wait for its answer. A skip is an answer too: it is kept until you remove it.
    Nothing is overwritten: a correction or a removal is one more entry in :meth:`history`.

    Parameters
    ----------
    path : str or path-like
        The file. It is made if it does not exist. A file that is empty, foreign, damaged
        or of a newer format raises ``ValueError`` and is left as it is. The attribute ``path`` is
        an absolute ``pathlib.Path``.
    oracle : callable, default=None
        Asked for the rows whose ids have no answer yet. It gets their ids if it has a parameter
        named ``sample_id``. If it yields its labels, each is saved as it comes. With None, the
        store can be read and edited, and a new id is an error.
    labeler : str, default=None
        Who answers. The name is saved with each entry that this object adds.
    by_model : bool, default=False
        Set it if ``oracle`` is your own function that calls a model, which ``labeler`` then names.
        A built-in oracle says so itself. A model's answers never pass for a person's: a store
        around a person asks for those rows again, and the person's answers overrule them.
    on_changed_row : {"raise", "keep", "ask"}, default="raise"
        What happens when an answered id comes with other content. "raise" stops before anyone is
        asked, "keep" takes the answer for the new content too, and "ask" asks again.
    max_queries : int, default=None
        The most rows ever to be paid for through the file, by fits, searches, scores and audits
        together. A fit that reaches it ends as on its own budget, and to anything else the store
        raises :class:`~skactive.StopLabeling`. Labels that you add with :meth:`update` are free,
        and a call of the oracle that fails is not counted.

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
        self,
        path: str | os.PathLike,
        oracle: Callable | None = None,
        *,
        labeler: str | None = None,
        by_model: bool = False,
        on_changed_row: str = "raise",
        max_queries: int | None = None,
    ) -> None:
        check_option(on_changed_row, "on_changed_row", CHOICES)
        check_integer(max_queries, "max_queries", least=0, also=(None,))
        if by_model and not (labeler or author_of(oracle).labeler):
            raise ValueError("With by_model=True, give the model's name as labeler.")
        self.by_model, self.on_changed_row, self.max_queries = by_model, on_changed_row, max_queries
        if oracle is not None and not callable(oracle):
            raise TypeError(f"oracle must be callable or None; got {type(oracle).__name__}.")
        if os.fspath(path) in ("", ":memory:"):
            raise ValueError(f"A label store lives in a file, so path cannot be {path!r}.")
        # Absolute, since a worker or a later chdir may have another working directory.
        self.path = Path(path).expanduser().resolve()
        self.oracle, self.labeler = oracle, NOBODY.named(labeler).labeler
        if isinstance(oracle, LabelStore) and oracle.path == self.path:
            raise ValueError(f"oracle is already a store on {self.path}; use it as it is.")
        self._record = Record.open(self.path)

    @cached_property
    def _record(self) -> Record:  # type: ignore[override]
        return Record(self.path)

    def __getstate__(self) -> dict[str, Any]:
        # A saved model carries the store's path, and none of its answers.
        return {name: value for name, value in vars(self).items() if name != "_record"}

    def __call__(self, X: Any, sample_id: Any = None) -> list:
        """Return a label for each row, asking the inner oracle for those not yet answered.

        The ids in ``sample_id`` are integers or strings, and rows with the same id are asked for
        once. A skipped row has the label None.
        """
        X, ids = as_rows(X), None
        if sample_id is not None:
            keys = read_ids(sample_id)
            # The inner oracle may use integers to index an array.
            are_integers = all(isinstance(encode(key), int) for key in keys)
            ids = np.array(keys, dtype=np.int64 if are_integers else object)
        check_sample_id(sample_id, X, self.oracle, "the store")
        nothing = Labels.none(n_rows(X))
        view = PoolRecord.open(X, ids, nothing, self, None)
        with self._record.lock:
            has_tags = self._record.has_tags if self._gives_tags else self._record.has_tags or False
        return labels_for(self.oracle, view.request(np.arange(n_rows(X)), has_tags=has_tags))

    def _answer(self, request: Request) -> None:
        if request.record.path == self.path:
            complete(self.oracle, request)
        else:  # inside another store, it is asked as any function is
            ask(partial(self), request)

    def _ended(self, error: BaseException | None) -> None:
        if isinstance(self.oracle, BuiltInOracle):
            self.oracle._ended(error)

    @property
    def _gives_tags(self) -> bool:  # type: ignore[override]
        return getattr(self.oracle, "_gives_tags", True)

    @property
    def _is_model(self) -> bool:  # type: ignore[override]
        return bool(self.by_model) or author_of(self.oracle).by_model

    @property
    def _labeler(self) -> str | None:  # type: ignore[override]
        inner = author_of(self.oracle)
        return inner.labeler if inner.by_model else self.labeler

    def _editor(self, labeler: str | None) -> Author:
        """Return the author of an edit, who is a person even where the oracle is a model."""
        return Author(None if self.by_model else self.labeler).named(labeler)

    @property
    def _needs_ids(self) -> bool:
        return needs_ids(self.oracle)

    def to_dict(self) -> dict:
        """Return the label of each id, in the order first given, those of models included.

        None is a skip. Tags come as a sorted tuple, which is empty if none applies.
        """
        with self._record.lock:
            self._record.refresh()
            return {key: entry.label for key, entry in self._record.answers.items()}

    def history(self) -> list[dict]:
        """Return every entry that is about an answer, oldest first, ready for a data frame.

        Each is a dict of "sample_id", "label", "event", "labeler", "by_model", "time" (a
        ``datetime`` in UTC), "fingerprint" and "purpose". :ref:`store_format` describes them.
        """
        self._record.refresh()
        return [
            {key: getattr(entry, key) for key in _HISTORY}
            | {"time": entry.time and datetime.fromisoformat(entry.time)}
            for entry in self._record.entries
            if entry.event in ANSWER_EVENTS
        ]

    def get_y(self, sample_id: Any) -> np.ndarray:
        """Return the stored labels of some ids as a ``y`` for ``fit``. Nobody is asked.

        The array holds objects, with None where an id has no answer or was skipped. A model's
        answers are left out, unless this store's oracle is a model.
        """
        self._record.refresh()
        answers = (self._record.answer_for(key, author_of(self)) for key in read_ids(sample_id))
        return np.fromiter((answer and answer.label for answer in answers), dtype=object)

    def update(self, labels: Mapping, *, labeler: str | None = None) -> None:
        """Correct or add answers: all of them or, on an error, none. They count as a person's.

        ``labels`` is a dict or a Series with each id's label or tags, and None for a skip. Here and
        in the other edits, ``labeler`` is who says so, if not the store's own ``labeler``.
        """
        if not hasattr(labels, "items"):
            raise TypeError(f"labels must map ids to labels; got {type(labels).__name__}.")
        pairs = [(read_id(each, at), label) for at, (each, label) in enumerate(labels.items())]
        with self._record.lock:
            self._record.refresh()
            has_tags = self._record.has_tags
        if has_tags is None:
            has_tags = any(is_collection(label) for _, label in pairs)
        read = read_tags if has_tags else read_label
        checked = {each: read(label, f"for id {each!r}") for each, label in pairs}
        check_not_retyped(self._record, checked)
        self._record.save(checked, self._editor(labeler))

    def remove(self, sample_id: Any, *, labeler: str | None = None) -> None:
        """Withdraw answers or skips, so that the oracle is asked for those ids again.

        It takes one id or several. A row that is handed out is called back. If any other has no
        answer, ``KeyError`` is raised and nothing is removed.
        """
        ids = read_ids([sample_id] if np.isscalar(sample_id) else sample_id)
        self._record.withdraw(ids, self._editor(labeler))

    def rename(self, old: Any, new: Any, *, labeler: str | None = None) -> None:
        """Rename a class in all answers, votes and certificates, or merge it into another.

        If the store has no class ``old``, ``KeyError`` is raised.
        """
        old, new = read_label(old, "given as old"), read_label(new, "given as new")
        if new is None or isinstance(new, str) != isinstance(old, str):
            raise ValueError(f"new must be a class of the same kind as {old!r}; got {new!r}.")
        self._record.rename_class(old, new, self._editor(labeler).labeler)

    def __repr__(self) -> str:
        defaults = LabelStore.__init__.__kwdefaults__ or {}
        changed = (name for name in defaults if getattr(self, name) != defaults[name])
        options = "".join(f", {name}={getattr(self, name)!r}" for name in changed)
        return f"LabelStore({str(self.path)!r}, {self.oracle!r}{options})"
