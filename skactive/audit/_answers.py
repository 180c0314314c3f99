"""An audit's answers as masks over the rows, its random numbers and its share of the risk."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from skactive._input.inputs import read_y
from skactive._input.oracle import StopLabeling, check_sample_id
from skactive._input.vetting import Vocabulary
from skactive._record.pool_record import PoolRecord
from skactive._record.request import announcing_the_end
from skactive._record.state import model_name
from skactive._record.statements import Statement, statements
from skactive._utils.labels import Labels, check_same_kind, gap_markers, union, without_gaps
from skactive._utils.rows import Rows, n_rows

# With batch_size="auto": the most answers that one failed call of the oracle can take with it.
_AUTO_BATCH = 100
_NO_CLASSES = Vocabulary(np.empty(0), None, None)
# With a store, the first attempt at a claim leaves this share of the risk for all later ones.
_LEFT_FOR_LATER = 0.1


class _KnownLabels(np.ndarray):
    """An audit's labels as a y, which also carries what a later call needs to go on from there.

    `origin` holds a copy to notice edits by, the rows labelled in the first call's y, and the mask
    of skipped rows. `unconfirmed` holds, for each tag, the rows whose label says nothing of it.
    """

    origin: tuple[np.ndarray, list[int], np.ndarray] | None = None
    unconfirmed: dict[Any, np.ndarray] | None = None

    def __array_wrap__(self, array: np.ndarray, context: Any = None, scalar: bool = False) -> Any:
        return np.asarray(array)[()]  # what is computed from it is a plain array

    def __reduce__(self) -> tuple:
        return _with_origin, (np.asarray(self), self.origin, self.unconfirmed)

    def __repr__(self) -> str:
        return repr(np.asarray(self))


def _with_origin(array: np.ndarray, origin: Any, unconfirmed: dict | None) -> _KnownLabels:
    labels = array.view(_KnownLabels)
    labels.origin, labels.unconfirmed = origin, unconfirmed
    return labels


@dataclass(frozen=True, eq=False, kw_only=True)
class AuditResult:
    """What every audit says of its questions. :class:`Certificate` describes the fields."""

    n_queries: int
    queried_indices: np.ndarray = field(repr=False)
    known_labels: np.ndarray = field(repr=False)
    agreement_with: str | None


class Answers:
    """What is known about the rows of X, and the way to learn more. No row is asked for twice.

    `y` means what it does in `fit`: the labels known already or, if the learner has no oracle, all
    labels, revealed only when asked for. `labels` holds None where a row is open or skipped.
    These arrays follow the record, `view`, whose answers are there from the start and overrule `y`.
    `model` is the oracle's name if it is a model, and else None.
    Where rows have tags, `known_tags` are those that the learner has read from `y`.
    """

    def __init__(
        self,
        X: Rows,
        y: Any,
        sample_id: Any,
        caller: str,
        *,
        oracle: Callable | None,
        vocabulary: Vocabulary = _NO_CLASSES,
        batch_size: Any = "auto",
        known_tags: Labels | None = None,
        open_view: Callable[..., PoolRecord] = PoolRecord.open,
    ) -> None:
        classes, declared, missing_label, _ = vocabulary
        ids = check_sample_id(sample_id, X, oracle, caller)
        self.batch_size = _AUTO_BATCH if batch_size == "auto" else batch_size
        self.labels = np.full(n_rows(X), None, dtype=object)
        self.is_labelled = np.zeros(n_rows(X), dtype=bool)
        self.is_skipped = np.zeros(n_rows(X), dtype=bool)
        self.asked: list[int] = []
        self.max_queries: int | None = None
        self.find_unconfirmed: Callable[[], Any] = lambda: None

        values, present = known = known_tags or read_y(y, X, missing_label, declared)
        if known_tags is None:
            check_same_kind(values, classes, "y")
            # Taken as known labels, gaps marked -1 or "" would pass any audit unasked.
            strays = [marker for marker in gap_markers(values) if marker not in classes.tolist()]
            if strays and oracle is not None:
                raise ValueError(
                    f"y holds {strays[0]!r}, which is not among the classes {classes.tolist()}. "
                    "If it marks unlabelled rows, use None or NaN, or set missing_label."
                )
        if oracle is not None:
            self.know(np.flatnonzero(present), values)
        elif not present.all():
            raise ValueError(
                f"{caller} needs an expert, and has no oracle. Pass one as oracle= to the learner "
                "or to verify_labels, or pass a label for every row as y to simulate one."
            )
        self._oracle = oracle
        self._first_y = [] if oracle is None else np.flatnonzero(present).tolist()
        if isinstance(y, _KnownLabels) and y.origin and np.array_equal(y, y.origin[0]):
            self._first_y, self.is_skipped[:] = y.origin[1:]
        self._vocabulary = vocabulary.having_met(values)
        self.view = view = open_view(X, ids, known, oracle, "check")
        self.model = model_name(view.author)
        self._enter(stored := view.read(view.answered(), self._vocabulary))
        view.warn_if_y_differs(stored)

    @property
    def is_open(self) -> np.ndarray:
        return ~(self.is_labelled | self.is_skipped)

    def labelled(self, among: np.ndarray | bool = True) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows that have a label, of those in the mask `among`, and their labels."""
        rows = np.flatnonzero(self.is_labelled & among)
        return rows, np.array(self.labels[rows].tolist())

    def known_labels(self) -> np.ndarray:
        """Return the labels so far as a y, with which the same audit goes on where it was."""
        origin = self.labels.copy(), self._first_y, self.is_skipped.copy()
        return _with_origin(self.labels.copy(), origin, self.find_unconfirmed())

    def account(self) -> dict[str, Any]:
        """Return the fields of an `AuditResult`."""
        return {
            "n_queries": len(self.asked),
            "queried_indices": np.array(self.asked, dtype=np.intp),
            "known_labels": self.known_labels(),
            "agreement_with": self.model,
        }

    def n_affordable(self) -> int:
        """Return what is left of `max_queries`. What audits have paid into a store is spent."""
        if self.max_queries is None:
            return len(self.labels)
        view = self.view
        stored = [row for row in view.answered() if view.entry(row).purpose == "check"]
        # Equal rows may share one answer, which was paid for once.
        return max(self.max_queries - len(set(view.keys_of(self.asked + stored))), 0)

    def overlaid(self, labels: np.ndarray) -> np.ndarray:
        """Return every answer there is, and `labels` elsewhere."""
        rows, values = self.labelled()
        # An answer may be a class that nobody suggested, with a longer name than any other.
        labels = labels.astype(union(labels[:1], values).dtype)
        labels[rows] = values
        return labels

    def know(self, positions: np.ndarray, values: np.ndarray) -> None:
        self.labels[positions] = values
        self.is_labelled[positions] = True

    def ask(self, positions: np.ndarray, progress: Mapping[str, Any] | None = None) -> None:
        """Ask for those of these rows that are open. `progress` is passed on to the oracle.

        `StopLabeling` reaches the caller, and is also raised once `max_queries` is spent.
        """
        while len(positions := positions[self.is_open[positions]]):
            if not (size := min(self.batch_size, self.n_affordable())):
                raise StopLabeling
            rows, positions = np.split(positions, [size])
            self.view.check_not_handed_out(rows, self._oracle)
            try:
                self.view.ask(self._oracle, rows, self._vocabulary, self._enter_new, progress)
            finally:
                self._take_corrections()

    def _enter_new(self, labels: dict[int, Any]) -> None:
        self._enter(labels)
        self.asked.extend(labels)

    def _take_corrections(self) -> None:
        """Follow the changes to earlier answers, such as those of an undo."""
        view = self.view
        changed = [row for row in view.refresh() if self.is_labelled[row] or self.is_skipped[row]]
        self._enter(view.read(changed, self._vocabulary))
        # Undoing a person's answer may bring back a model's, which is no answer here.
        by_model = [row for row in changed if view.keys[row] in view.record.model_answers]
        gone = [row for row in by_model if not (view.has_answer(row) or view.known.present[row])]
        gone += [row for row in changed if view.keys[row] in view.record.withdrawn]
        self.labels[gone], self.is_labelled[gone], self.is_skipped[gone] = None, False, False
        view.news.clear()

    def _enter(self, labels: dict[int, Any]) -> None:
        rows = np.fromiter(labels, dtype=np.intp)
        values, present = without_gaps(labels.values())
        self.labels[rows] = None
        self.labels[rows[present]] = values
        self.is_labelled[rows], self.is_skipped[rows] = present, ~present
        self._vocabulary = self._vocabulary.having_met(values)

    @contextmanager
    def kept_on_error(self) -> Iterator[None]:
        """Hand the labels to whoever catches an exception, Ctrl-C included: they were paid for."""
        try:
            with announcing_the_end(self._oracle):
                yield
        except BaseException as error:
            vars(error)["known_labels"] = self.known_labels()
            error.add_note(
                f"The labels so far ({len(self.asked)} rows newly asked for) are in this "
                "exception's known_labels, one entry a row. Pass that as y to use them again."
            )
            raise

    def generator(self, random_state: Any, *start: Any) -> np.random.Generator:
        """Return an audit's random numbers: the same from the same seed and `start`, and else new.

        A model that has learnt from an earlier sample must not be tested on that sample again. Nor
        may a sample be drawn again once its skips, and no others, have been given labels. A store
        knows those rows. Without one, any row of the first y may be such a row.
        """
        view, record = self.view, self.view.record
        if record.is_store:
            once_skipped = sorted(view.rows_of(record.once_skipped))
            # In another order, the same positions are other rows, so this is a new attempt.
            start += (view.order, *(row for row in once_skipped if not self.is_skipped[row]))
        else:
            start += tuple(self._first_y)
        seed = record.seed if random_state is None else random_state
        digest = sha256(check_random_state(seed).bytes(16))
        for part in start:
            digest.update(repr(np.asarray(part).tolist()).encode())
        return np.random.default_rng(int.from_bytes(digest.digest()))

    def share_of_risk(self, claim: str, delta: float, rng: np.random.Generator) -> float:
        """Return the risk that this attempt at a claim may take, and note the attempt in the store.

        All attempts on the same rows share `delta`, so trying until one passes gains nothing. One
        with the same random numbers as an earlier one is that attempt, going on.
        """
        record = self.view.record
        if not record.is_store:
            return delta
        claim += f" by {self.model}" if self.model else ""
        job, name = f"{claim} {self.view.content}", str(rng.bit_generator.state["state"]["state"])

        def attempts() -> list[str]:
            return list(dict.fromkeys(it.details["name"] for it in record.logged("attempt", job)))

        if name not in attempts():
            record.note("attempt", job=job, name=name)
        k = [*attempts(), name].index(name)
        # The shares 1 / (k (k + 1)) add up to 1.
        return delta * (_LEFT_FOR_LATER / (k * (k + 1)) if k else 1 - _LEFT_FOR_LATER)

    def standing_statements(self, kind: str, delta: float) -> list[Statement]:
        """Return the store's statements of one kind that still hold at this risk."""
        stored = statements(self.view, kind, self.labels)
        return [each for each in stored if not each.withdrawn and each.values["delta"] <= delta]
