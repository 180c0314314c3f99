"""A job is all runs of one learner on the same rows. Each run goes on where the last one ended.

A strategy depends on its seed and the answers alone, so a replay of the record ends in the very
state that a crash ended. Once the rows, the answers or the seed have changed, the strategy soon
asks for a row that the record lacks, and the run catches up with all other answers instead. The job
notes that in the record, so that the next run does it at the same point. It notes its stops too.
"""

from collections.abc import Collection
from itertools import filterfalse
from typing import Any

import numpy as np

from skactive._record.pool_record import PoolRecord
from skactive._record.store_file import Entry
from skactive._run.feed import Feed
from skactive._run.rounds import Rounds
from skactive._stages.stop import RandomCheck
from skactive._utils.fingerprints import digest
from skactive._utils.rows import NO_ROWS

# A job that has ended has ended whatever these parameters are.
_NO_PART_OF_JOB = {"oracle", "resume", "max_queries", "batch_size", "max_query_rate", "max_error"}
_NO_PART_OF_ANY = {"random_state", "n_jobs", "verbose", "memory"}
_N_HASHED_ROWS = 20


class Job(Feed):
    """The feed of a run that resumes from the record, and notes its own course there."""

    _learns_all = True

    def __init__(self, view: PoolRecord, rounds: Rounds, learner: Any) -> None:
        super().__init__(view, rounds)
        record = view.record
        record.flush()
        view.warn_if_y_differs(view.read(view.answered(), rounds.vocabulary))
        self._name = _job_name(view, learner)
        # A drawn row may have been removed for what it showed. The same order would miss its like.
        draws = (entry.details["ids"] for entry in record.logged("draw"))
        rounds.pool.n_spoilt_draws = sum(len(view.first_rows_of(it)) < len(it) for it in draws)
        if rounds.max_queries is not None:
            view.limits = view.limits._replace(max_queries=rounds.max_queries, paid=self._paid_keys)
            # The job's answers for rows that have left the pool stay paid for.
            paid = self._paid_keys().intersection(record.answers)
            rounds.queue.budget -= len(paid) - len(view.first_rows_of(paid))
        if view.answered():
            self._retrace()
        withdrawn = view.first_rows_of(record.withdrawn)
        is_own = [view.entry(row).purpose != "check" for row in withdrawn.tolist()]
        rounds.reopen(withdrawn[np.array(is_own, dtype=bool) & ~view.known.present[withdrawn]])
        self._follow_postponements(record.postponed)

    def _paid_keys(self, claimed: Collection = ()) -> set:
        """Return the ids that count towards the job's budget, those of rows that X lacks included.

        A store may hold the answers for several pools. The job is the runs that asked for this X.
        """
        view, paid = self.view, self.view.paid_by_fits(claimed)
        here = view.rows_of(paid)
        in_y = set(view.keys_of(row for row in here if view.known.present[row]))
        own = set(view.keys_of(here)) - in_y
        runs = {paid[key] for key in own} - {None} | {view.author.run}
        return own | {key for key, run in paid.items() if run in runs} - in_y

    def take_last_answers(self) -> dict[int, Any]:
        self.take_news()
        self._take_in(self._learnt_last())
        rows = filterfalse(self.rounds.is_answered, self.view.answered())
        stored = self.view.read(rows, self.rounds.vocabulary)
        return {row: label for row, label in stored.items() if label is not None}

    def _learnt_last(self) -> list[int]:
        """Return the free rows whose answers were bought for something else than this job.

        The run picks among them as among any rows, and learns the rest at the end. Had it all of
        them from the start, it would have to buy a share as many again to see its model settle.
        """
        view, rounds = self.view, self.rounds
        rows = rounds.pool.preferred.tolist() if rounds.strategy.takes_revisions else []
        return [row for row in view.with_answers(rows) if view.is_aside(row)]

    # Noting the job's course.

    def _refill(self, wanted: int = 0, but: np.ndarray = NO_ROWS) -> bool:
        rounds, was_running = self.rounds, self.rounds.termination is None
        has_rows = rounds.refill(wanted, but)
        if has_rows:
            self._note_draws()
        has_stopped = was_running and rounds.termination not in (None, "max_queries")
        if has_stopped and rounds.queue.answered and rounds.strategy.stop_is_lasting:
            self.note_stop(rounds.strategy.termination, rounds.check)
        return has_rows

    def _note_draws(self) -> None:
        record = self.view.record
        noted = {key for entry in record.logged("draw", self._name) for key in entry.details["ids"]}
        if new := [key for key in self.view.keys_of(self.rounds.pool.drawn) if key not in noted]:
            record.note("draw", job=self._name, ids=new)

    def note_stop(self, reason: str, check: RandomCheck | None) -> None:
        """Keep a stop of the job's own accord, so that a rerun asks nothing."""
        last, view, pool = self._last_stop_or_extension(), self.view, self.rounds.pool
        if last is not None and last.event == "stop":
            return
        self._note_draws()
        details: dict = {"set_aside": view.keys_of(np.setdiff1d(pool.labelled, pool.learnt))}
        if check is not None:
            details["check"] = check._asdict() | {"indices": view.keys_of(check.indices)}
        view.record.note("stop", job=self._name, reason=reason, rows=view.content, **details)

    def extend(self, n: int) -> None:
        view, rounds, reason = self.view, self.rounds, self.rounds.termination
        self._take_in(view.answered())  # an audit's answers too
        self._go_on(n + rounds.n_owed)
        n_owed = rounds.n_owed + len(rounds.queue.unanswered)
        view.record.note("extension", job=self._name, reason=reason, n=n_owed, rows=view.content)

    def _go_on(self, n: int) -> None:
        self.rounds.extend(n)
        self.view.limits = self.view.limits._replace(max_queries=None)

    # Retracing it.

    def _retrace(self) -> None:
        view, rounds = self.view, self.rounds
        reason, n_owed = self._how_it_ended()
        self._take_in(row for row in view.answered() if view.known.present[row])
        catch_ups = view.record.logged("catch-up", self._name)
        for length in sorted({entry.details["length"] for entry in catch_ups}):
            self._catch_up(self._replay(length))
        length = view.record.length
        unused = self._replay(length)
        # Learning from an audit's answers would change what it audits, and so its sample.
        is_over = (reason or rounds.termination) and rounds.pool.n_labels and not n_owed
        if unused and not (is_over and all(view.entry(row).purpose == "check" for row in unused)):
            self._catch_up(unused)
            view.record.note("catch-up", job=self._name, length=length)
        if reason and rounds.termination is None and rounds.pool.n_labels:
            self.restore_stop(reason)
        if n_owed:
            rounds.drop(rounds.queue.waiting)
            self._go_on(n_owed)

    def _replay(self, length: int) -> list[int]:
        """Answer from the log's first `length` entries until a question is left open.

        Return the rows whose answers among those entries were not needed.
        """
        view, rounds, queue = self.view, self.rounds, self.rounds.queue

        def is_logged(row: int) -> bool:
            return view.has_answer(row) and view.entry(row).number <= length

        while len(queue.waiting) or self._refill():
            logged = filter(is_logged, queue.waiting.tolist())
            rows = (row for row in logged if view.entry(row).purpose != "check")
            rounds.enter(view.read(rows, rounds.vocabulary))
            if len(queue.waiting):
                break
        later = set(self._learnt_last())
        unused = (row for row in view.answered() if is_logged(row) and self._lacks(row))
        return [row for row in unused if row not in later]

    def _catch_up(self, rows: list[int]) -> None:
        if rows:  # The waiting rows were chosen with less knowledge than there is.
            self.rounds.drop(self.rounds.queue.waiting)
            self._take_in(rows)

    def restore_stop(self, reason: str) -> None:
        """End the run with the check of the job's last stop, and set its outliers aside again."""
        view, rounds, details = self.view, self.rounds, self._details_of_stop()
        rounds.drop(rounds.queue.waiting)
        rounds.check = None
        if "check" in details:
            outliers = np.array(view.rows_of(details["set_aside"]), dtype=np.intp)
            rounds.pool.set_aside(np.intersect1d(outliers, rounds.pool.labelled))
            indices = view.first_rows_of(details["check"]["indices"])
            rounds.check = RandomCheck(**details["check"] | {"indices": indices})
        rounds.pass_remaining_rows()
        rounds.termination = reason

    def _how_it_ended(self) -> tuple[str | None, int]:
        """Return the job's own stop if that still holds, and how many rows an extension lacks."""
        last, view = self._last_stop_or_extension(), self.view
        if last is None:
            return None, 0
        reason = last.details["reason"]
        holds = reason not in (None, "max_queries") and self._has_its_sample()  # budgets may grow
        later = (row for row in view.answered() if view.entry(row).number > last.number)
        n_owed = last.details.get("n", 0) - sum(not view.is_aside(row) for row in later)
        return reason if holds else None, max(n_owed, 0)

    def _last_stop_or_extension(self) -> Entry | None:
        """Return the last one, unless a row's content has changed since."""
        view, record = self.view, self.view.record
        entries = [*record.logged("stop", self._name), *record.logged("extension", self._name)]
        # A stop from format 2 does not name the content beyond the rows in the job's name.
        standing = [it for it in entries if it.details.get("rows", view.content) == view.content]
        return max(standing, key=lambda entry: entry.number, default=None)

    def _details_of_stop(self) -> dict:
        stops = [entry.details for entry in self.view.record.logged("stop", self._name)]
        return next((it for it in reversed(stops) if it.get("rows") == self.view.content), {})

    def _has_its_sample(self) -> bool:
        """Return False if the last stop counted on labels in a y, which the present one lacks."""
        view, drawn = self.view, self._details_of_stop().get("check", {}).get("indices", [])
        is_met = view.known.present.copy()
        is_met[view.answered() + view.rows_of(view.record.withdrawn)] = True
        unmet = np.array([row for row in view.rows_of(drawn) if not is_met[row]], dtype=np.intp)
        if not len(unmet):
            return True
        # A row is also met through an equal one.
        return set(view.fingerprints(unmet)) <= set(view.fingerprints(np.flatnonzero(is_met)))


def _job_name(view: PoolRecord, learner: Any) -> str:
    """Return a hash of the ids in any order, the labels in y and the learner's settings.

    Stores hold these names, so a change here reopens every finished job.
    """
    is_only_in_y = view.known.present.copy()
    is_only_in_y[view.answered()] = False
    keys = list(map(repr, view.keys_of(view.order)))
    marks = view.fingerprints(view.order[:_N_HASHED_ROWS])
    settings = [
        (name, _describe(value))
        for name, value in sorted(learner.get_params().items())
        if name.partition("__")[0] not in _NO_PART_OF_JOB
        and name.rpartition("__")[2] not in _NO_PART_OF_ANY
    ]
    parts = type(learner).__name__, settings, keys, marks, int(is_only_in_y.sum())
    # That a model's job has ended says nothing of a person's.
    return digest(ascii((*parts, "model") if view.author.by_model else parts).encode())


def _describe(value: Any) -> Any:
    """Describe a value alike in every process, as the `repr` of a function or a set does not."""
    if isinstance(value, dict):
        value = list(value.items())
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if isinstance(value, list | tuple | set):
        return sorted(repr(_describe(each)) for each in value)
    return str(value) if np.isscalar(value) else type(value).__name__
