"""The one view through which runs, scores and audits see a record: its answers by position in X."""

import secrets
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import filterfalse
from typing import Any

import numpy as np

from skactive._input.oracle import answer_column
from skactive._input.vetting import Doubt, Vocabulary
from skactive._record import identity
from skactive._record.claims import (
    NO_LIMITS,
    CeilingReached,
    Limits,
    claimed_ids,
    counts_towards_budget,
)
from skactive._record.record import NOBODY, Author, Record
from skactive._record.request import (
    BuiltInOracle,
    Request,
    Store,
    ask,
    complete,
    is_built_in,
    row_name,
)
from skactive._record.state import model_name
from skactive._record.store_file import Entry
from skactive._utils.chunks import CHUNK_ROWS
from skactive._utils.fingerprints import digest
from skactive._utils.labels import Labels, plain
from skactive._utils.rows import Rows, n_rows, preview, take

_MOST_NAMED = 10
_MOST_SHOWN = 3


def author_of(oracle: Any) -> Author:
    """Return the name under which an oracle's answers are recorded, and whether it is a model."""
    if not isinstance(oracle, BuiltInOracle):
        return NOBODY
    return Author(oracle._labeler, by_model=oracle._is_model)


def identities(oracle: Any) -> list:
    """Return what tells who an oracle is. Two are the same labeler if they share an entry.

    A model is known by its name, and all people who answer through one store count as one labeler.
    """
    if name := model_name(author_of(oracle)):
        return [name]
    if isinstance(oracle, Store):
        return [oracle._record.path, *identities(oracle.oracle)]
    return [] if oracle is None else [oracle]


class PoolRecord:
    """The answers for the rows of X. It holds none itself: they are all in `record`.

    `known` are the labels in y, and `ids` what the oracle is told. `keys` name the rows in the
    record; without them the record is this pool's own, and a row's key is its position. `news`
    gathers the rows whose answers have changed, until the caller has dealt with them.

    The view shows only the answers that count for `oracle`: see `Record.answer_for`.
    `answered_by` are the `identities` of whoever gave them.
    """

    def __init__(
        self,
        X: Rows,
        ids: np.ndarray | None,
        known: Labels,
        purpose: str | None,
        record: Record | None = None,
        keys: list | None = None,
        oracle: Any = None,
    ) -> None:
        self.X, self.ids, self.known = X, ids, known
        self.keys: Sequence = range(n_rows(X)) if keys is None else keys
        self._who = author_of(oracle)._replace(purpose=purpose)
        self.author = self._who._replace(run=secrets.randbits(63))
        self.answered_by = identities(oracle)
        self._first: dict | None
        self._first, self._twins = (None, {}) if keys is None else identity.first_positions(keys)
        self.limits = NO_LIMITS
        self._has_content = True
        self._on_changed_row: str | None = None  # None while the content is not being checked
        self._trusted_run: int | None = None
        self.news: dict[int, None] = {}
        self.record = Record() if record is None else record
        self._n_changes_seen = len(self.record.changes)

    def __getstate__(self) -> dict[str, Any]:
        # An oracle is often a lambda or holds a connection.
        return vars(self) | {"answered_by": [it for it in self.answered_by if not callable(it)]}

    @classmethod
    def open(
        cls,
        X: Rows,
        ids: np.ndarray | None,
        known: Labels,
        oracle: Any,
        purpose: str | None,
        *,
        trusted_run: int | None = None,
        trusted_rows: Collection[int] = (),
        has_content: bool = True,
        checks_content: bool = True,
    ) -> "PoolRecord":
        """Use the oracle's record if it is a store, and else a new one in memory.

        The answers of `trusted_run`, and those that `trusted_rows` have now, are known to be for
        these very rows, however they are encoded. All others must have the same content.
        Without `has_content`, X only holds ids or positions, so there is nothing to compare.
        """
        if not isinstance(oracle, Store):
            return cls(X, ids, known, purpose, oracle=oracle)
        if ids is None and not has_content:
            raise ValueError("A label store needs X or sample_id, to know which rows these are.")
        record = oracle._record
        record.refresh()
        if ids is None:
            keys = identity.keys_by_content(record, X)
        else:
            keys = identity.keys_by_id(record, identity.read_ids(ids), X)
        view = cls(X, ids, known, purpose, record, keys, oracle)
        if ids is not None:
            identity.check_repeated_ids(X, keys, view._twins)
            identity.check_not_retyped(record, view._first or {})
        view.limits = Limits(ceiling=oracle.max_queries)
        view._has_content, view._trusted_run = has_content, trusted_run
        view._on_changed_row = oracle.on_changed_row if has_content and checks_content else None
        record.tie(view.marks(trusted_rows))
        view._check_content(view.answered())
        return view

    def _check_content(self, rows: list[int]) -> None:
        """Make sure that the answers of these rows are for the content that they have here."""
        if self._on_changed_row is None or not rows:
            return
        record, marks, trusted = self.record, self.marks(rows), self._trusted_run
        changed = [
            key
            for key in identity.changed_ids(record, marks)
            if trusted is None or record.answers[key].run != trusted
        ]
        if changed and self._on_changed_row == "raise":
            raise ValueError(self._explain_changes(changed))
        if changed and self._on_changed_row == "ask":
            record.withdraw(changed)
        # The rest are kept. An answer that `update` gave without a row is for the first it meets.
        record.tie(marks)

    def _explain_changes(self, changed: list) -> str:
        shown = "".join(
            f"\n  id {key!r}, answered {self.record.answers[key].label!r}, is now "
            + preview(self.X, self.rows_of([key])[0])
            for key in changed[:_MOST_SHOWN]
        )
        return (
            f"Answered ids have other content now, in {len(changed)} of the rows:{shown}\n"
            "If these are other rows, give each row an id of its own; a position or an index that "
            "counts from 0 is none. If they were edited or encoded anew, say what becomes of their "
            'answers, with LabelStore(..., on_changed_row="keep") or "ask". The steps of '
            "scikit-learn's Pipeline encode rows anew in each fit, which skactive.pipeline hides "
            "from the store. Nobody was asked."
        )

    def paid_answers(self) -> list[Entry]:
        """Return the answers for these rows, each under its row's position."""
        with self.record.lock:
            return [self.entry(row)._replace(sample_id=row) for row in self.answered()]

    def take_over(self, answers: list[Entry], rows: np.ndarray) -> None:
        """Give each of another view's `paid_answers` to one of these rows with equal content."""
        if not answers:
            return
        places = defaultdict(list)
        for row, mark in zip(rows.tolist(), self.fingerprints(rows), strict=True):
            places[mark].append(row)
        for entry in answers:
            equal = places.get(entry.fingerprint)
            if entry.fingerprint and equal and not self.has_answer(equal[0]):
                row = entry.sample_id if entry.sample_id in equal else equal[0]
                equal.remove(row)
                author = Author(entry.labeler, entry.purpose, entry.run, entry.by_model)
                key = self.keys[row]
                self.record.save({key: entry.label}, author, {key: entry.fingerprint})
        self.refresh()
        self.news.clear()

    def fingerprints(self, rows: np.ndarray) -> list[str | None]:
        return self.record.fingerprints(take(self.X, rows), self.keys_of(rows))

    @cached_property
    def order(self) -> np.ndarray:
        """The positions in the order of their keys, which does not depend on the order of X."""
        texts = list(map(repr, self.keys))
        return np.array(sorted(range(len(texts)), key=texts.__getitem__), dtype=np.intp)

    @cached_property
    def content(self) -> str:
        """A hash of every row's id and values. It does not depend on their order."""
        chunks = np.array_split(self.order, -(-len(self.order) // CHUNK_ROWS))
        parts = (ascii((self.keys_of(rows), self.fingerprints(rows))) for rows in chunks)
        return digest("".join(digest(part.encode()) for part in parts).encode())

    def names(self) -> np.ndarray | None:
        """Return a name for each row that does not depend on its position, if there is one."""
        if self.ids is not None or self._first is None:
            return self.ids
        return np.array([str(key).rpartition("/")[2] for key in self.keys])

    def keys_of(self, rows: Iterable[int]) -> list:
        return [self.keys[row] for row in (rows.tolist() if type(rows) is np.ndarray else rows)]

    def rows_of(self, keys: Iterable) -> list[int]:
        """Return the rows of X that have these keys. Equal rows may share one."""
        firsts = self.first_rows_of(keys).tolist()
        return [row for first in firsts for row in (first, *self._twins.get(first, ()))]

    def first_rows_of(self, keys: Iterable) -> np.ndarray:
        """Return one row for each of these keys that X has."""
        if self._first is not None:
            with self.record.lock:
                keys = [self._first[key] for key in keys if key in self._first]
        return np.fromiter(keys, dtype=np.intp)

    def has_answer(self, row: int) -> bool:
        entry = self.record.answer_for(self.keys[row], self._who)
        # The labels in y are a person's, and so overrule a model's.
        return entry is not None and not (entry.by_model and self.known.present[row])

    def with_answers(self, rows: Iterable[int]) -> list[int]:
        """Return those of the rows that have an answer. It is quick where few of them do."""
        keys, answers = self.keys, self.record.answers
        return [row for row in rows if keys[row] in answers and self.has_answer(row)]

    def is_aside(self, row: int) -> bool:
        """Return whether a row's answer was bought by an audit, a score or a fit for comparison."""
        return self.entry(row).purpose in ("check", "candidate")

    def entry(self, row: int) -> Entry:
        """Return the entry that stands for a row that has an answer, or else last stood."""
        key = self.keys[row]
        with self.record.lock:
            return self.record.answers.get(key) or self.record.withdrawn[key]

    def answered(self) -> list[int]:
        """Return the rows that have an answer, in the order first given."""
        answers = self.record.answers
        if len(answers) <= len(self.keys):
            rows = self.rows_of(answers)
            return self.with_answers(rows) if self.record.model_answers else rows
        # The cost of a stream's chunk must not grow with the answers before it.
        rows = self.with_answers(range(len(self.keys)))
        return sorted(rows, key=lambda row: self.entry(row).number)

    def refresh(self) -> list[int]:
        """Read the record's new entries, and return the `news`."""
        with self.record.lock:
            self.record.refresh()
            changes = self.record.changes
            self.news |= dict.fromkeys(self.rows_of(changes[self._n_changes_seen :]))
            self._n_changes_seen = len(changes)
        return list(self.news)

    def outlive_file(self) -> None:
        """Go on in memory if the file is gone: the answers here may be the only ones left."""
        path = self.record.path
        if path is not None and not path.exists():
            if self.record.is_store:
                warnings.warn(
                    f"The label store {path} is gone, so this run saves no more answers.",
                    stacklevel=2,
                )
            self.record, self._n_changes_seen = self.record.in_memory(), 0

    def ask(
        self,
        oracle: Callable | None,
        rows: np.ndarray,
        vocabulary: Vocabulary,
        use: Callable[[dict[int, Any]], None],
        progress: Mapping | None = None,
    ) -> None:
        """Have these rows answered, and pass the checked labels to `use`, also before an error.

        Without an oracle this is a simulation, in which `known` has every label.
        """
        if oracle is None:
            return use(self.check(rows, self.known.values[rows], vocabulary))
        request = self.request(rows, progress=progress or {}, classes=vocabulary.declared)
        try:
            if not (isinstance(oracle, Store) and self.record.is_store):
                return complete(oracle, request)
            if is_built_in(oracle) or self.book(rows):
                return ask(oracle, request)  # a store makes its own claims
            # A subclass's `__call__` gets no request, so only a booking holds it to the limits.
            if booked := [at for at, key in enumerate(request.keys) if key in self.record.reserved]:
                ask(oracle, request.only(booked))
            raise CeilingReached(f"The label store {self.record.path} has reached its max_queries.")
        finally:
            self._read_new(rows, vocabulary, use)

    def request(self, rows: np.ndarray, **fields: Any) -> Request:
        fields = {"has_tags": self.known.are_tags, "has_content": self._has_content} | fields
        context = self.record, self.keys_of(rows), self.author
        return Request(self.X, self.ids, rows, *context, limits=self.limits, **fields)

    def paid_by_fits(self, claimed: Collection = ()) -> dict[Any, int | None]:
        """Return the ids that fits have paid for, booked, handed out or `claimed`, by their run."""
        record = self.record
        with record.lock:
            people = {key: it for key, it in record.answers.items() if not it.by_model}
            # A model has been paid for its answers even where a person has overruled them.
            answers = record.model_answers if self.author.by_model else people
            entries = record.out | record.reserved | answers
        paid = {key: entry.run for key, entry in entries.items() if counts_towards_budget(entry)}
        return dict.fromkeys(claimed) | paid

    def book(self, rows: np.ndarray) -> bool:
        """Book as many of these rows as the limits allow. Return whether that was all of them."""
        record, limits = self.record, self.limits

        def unbooked() -> list:
            keys = dict.fromkeys(self.keys_of(filterfalse(self.has_answer, rows.tolist())))
            return [key for key in keys if key not in record.reserved and key not in record.out]

        if (limits.ceiling is None and limits.max_queries is None) or not unbooked():
            return True
        with record.writing() as db:
            keys = unbooked()
            if allowed := limits.affordable(record, keys, claimed_ids(db, record.path)):
                record.reserve(allowed, self.author)
        return len(allowed) == len(keys)

    def save(self, labels: dict[int, Any], labeler: str | None) -> None:
        by_key = dict(zip(self.keys_of(labels), labels.values(), strict=True))
        author = self.author.named(labeler)
        if author.labeler != self.author.labeler:  # someone else than the oracle has answered
            author = author._replace(by_model=False)
        self.record.save(by_key, author, self.marks(list(labels)))

    def hand_out(self, rows: np.ndarray) -> np.ndarray:
        """Tell a store that these rows are out, and return those that another run has got first."""
        record = self.record
        if not (len(rows) and record.is_store and record.is_writable):
            return rows[:0]
        marks = self.marks(rows)
        with record.writing() as db:
            taken = claimed_ids(db, record.path)  # an oracle is being asked for those right now
            record.hand_out({key: marks[key] for key in marks if key not in taken}, self.author)
        entries = [record.out.get(key) for key in self.keys_of(rows)]
        return rows[[entry is None or entry.run != self.author.run for entry in entries]]

    def check_not_handed_out(self, rows: np.ndarray, oracle: Any) -> None:
        """Refuse a sample with rows that are out with a person, since no other rows would do."""
        record, asked = self.record, getattr(oracle, "oracle", None)
        if not record.out or self.author.by_model or getattr(asked, "_waits_for_hand_outs", False):
            return
        keys = self.keys_of(rows)
        if out := [key for key in keys if key in record.out and not record.is_pending(key)]:
            raise ValueError(
                f"The sample needs the ids {out}, which are handed out and have no answer yet. Run "
                "it again once the label store has their answers, or call them back with remove()."
            )

    def marks(self, rows: Any) -> dict[Any, str | None]:
        """Return the fingerprints of these rows by their keys."""
        rows = np.asarray(rows, dtype=np.intp)
        if not len(rows):
            return {}
        return dict(zip(self.keys_of(rows), self.fingerprints(rows), strict=True))

    def check(self, rows: np.ndarray, answer: Any, vocabulary: Vocabulary) -> dict[int, Any]:
        """Check an answer that is not recorded yet. An error quotes it, since it was paid for."""
        try:
            column = answer_column(answer, len(rows), self.known.are_tags)
            labels, doubts = vocabulary.read(column, lambda at: row_name(rows[at], self.ids))
            if doubts:
                raise ValueError(self._explain({rows[at]: each for at, each in doubts.items()}))
        except ValueError as error:
            error.add_note(f"Not recorded: positions {plain(rows)}, labels {plain(answer)}")
            raise
        return dict(zip(rows.tolist(), labels, strict=True))

    def read(self, rows: Iterable[int], vocabulary: Vocabulary) -> dict[int, Any]:
        """Return the checked answers of those rows that have one. A skip gives way to y."""
        labels, doubts = self._vet(rows, vocabulary)
        if doubts:
            raise ValueError(self._explain(doubts))
        return labels

    def _read_new(self, rows: np.ndarray, vocabulary: Vocabulary, use: Callable) -> None:
        """Pass an oracle's usable answers to `use`. One typo says nothing against the others."""
        labels, doubts = self._vet(rows.tolist(), vocabulary)
        if doubts and not self.record.is_store and set(labels.values()) <= {None}:
            labels = {}  # among nothing but bad answers, a gap is no deliberate skip
        use(labels)
        if not doubts:
            return
        error = ValueError(self._explain(doubts))
        said = {row: self.entry(row).label for row in self.with_answers(rows.tolist())}
        error.add_note(f"The answers: positions {list(said)}, labels {list(said.values())}")
        refused = self._typos(doubts) if self.record.is_store else said.keys() - labels.keys()
        self.record.refuse({self.keys[row]: said[row] for row in refused}, self.author)
        if refused and self.record.is_store:
            error.add_note("Unless you correct it, the next run asks for that row again.")
        raise error

    def _vet(
        self, rows: Iterable[int], vocabulary: Vocabulary
    ) -> tuple[dict[int, Any], dict[int, Doubt]]:
        # Since the view was opened, the ids may have been answered for other rows.
        self._check_content(rows := self.with_answers(rows))
        with self.record.lock:
            rows = self.with_answers(rows)
            column = np.fromiter((self.entry(row).label for row in rows), dtype=object)
        labels, doubts = vocabulary.read(column, lambda at: row_name(rows[at], self.ids))
        usable = {
            row: label
            for at, (row, label) in enumerate(zip(rows, labels, strict=True))
            if at not in doubts and (label is not None or not self.known.present[row])
        }
        return usable, {rows[at]: doubt for at, doubt in doubts.items()}

    def check_same_question(self) -> None:
        """Refuse a store whose labels answer another question than a complete y does."""
        known = self.known
        if self.record.is_store and known.present.all() and not known.are_tags:
            stored = {self.entry(row).label for row in self.answered()}
            strays = stored - {None, *known.values.tolist()}
            if strays:
                raise ValueError(
                    f"y labels every row, and lacks the label store's class {strays.pop()!r}. An "
                    "estimator that recodes y, such as OneVsRestClassifier, cannot wrap a learner "
                    "that has a store. Put it inside the learner, as its estimator."
                )

    def warn_if_y_differs(self, stored: dict[int, Any]) -> None:
        rows = [row for row in stored if self.known.present[row] and stored[row] is not None]
        given = self.known.values[np.cumsum(self.known.present)[rows] - 1].tolist() if rows else []
        differing = [(row, it) for row, it in zip(rows, given, strict=True) if it != stored[row]]
        if differing:
            row, label = differing[0]
            warnings.warn(
                f"y and the label store differ on {len(differing)} rows, and the store's labels "
                f"are used. For {row_name(row, self.ids)}, y has {label!r} and the store "
                f"{stored[row]!r}. Correct y, or the store with update().",
                stacklevel=2,
            )

    def _typos(self, doubts: dict[int, Doubt]) -> list[int]:
        """Return the rows with a typo that was just stored, and that would block every later run.

        A spelling that the oracle keeps to stays: correcting those is cheaper than asking again.
        """
        own = {
            row: self.entry(row).label
            for row, doubt in doubts.items()
            if doubt.is_typo and self.entry(row).run == self.author.run
            if self._only_row_spelt_otherwise(doubt) is None
        }
        counts = Counter(own.values())
        return [
            row for row, label in own.items() if counts[label] == 1 or doubts[row].likely is None
        ]

    def _only_row_spelt_otherwise(self, doubt: Doubt) -> int | None:
        """Return the row with the other spelling, if there is just one: that may be the typo."""
        if doubt.likely is None or doubt.is_declared or doubt.likely in self.known.values.tolist():
            return None
        rows = [row for row in self.answered() if self.entry(row).label == doubt.likely]
        return rows[0] if len(rows) == 1 else None

    def _explain(self, doubts: dict[int, Doubt]) -> str:
        first = next(iter(doubts.values()))
        message, other = first.message, self._only_row_spelt_otherwise(first)
        if other is not None:
            message += f" Only {row_name(other, self.ids)} has that one, so it may be the typo."
        if len(doubts) > 1:
            message += f" {len(doubts) - 1} more answers cannot be used either."
        if not self.record.is_store:
            return f"{message} Correct the oracle, or give the right label with tell()."
        fixes = [
            f"{self.keys[row]!r}: {'<its class>' if doubt.likely is None else repr(doubt.likely)}"
            for row, doubt in list(doubts.items())[:_MOST_NAMED]
        ]
        return f"{message} To correct it, call store.update({{{', '.join(fixes)}}})."
