"""Resuming a job: replay it while the store can answer, then take in the rest.

A strategy depends on its seed and the answers alone, so a replay ends in the very state that a
crash ended. Once the rows, the answers or the seed have changed, it soon asks for a row that the
store lacks, and takes in all other answers instead. The store notes that, so that the next sitting
can do it at the same point, and notes the job's end, so that a correction does not reopen it.
"""

from typing import Any

import numpy as np

from skactive._labels.ledger import Ledger
from skactive._run.job import Job
from skactive._utils.fingerprints import digest, fingerprints
from skactive._utils.rows import take

_TAKEN_IN = "taken in"
# A job that has ended has ended whatever these are.
_NO_PART_OF_JOB = {"oracle", "resume", "max_queries", "batch_size"}
_NO_PART_OF_ANY = {"random_state", "n_jobs", "verbose", "memory"}
_TELLING_ROWS = 20


def resume(job: Job, learner: Any) -> None:
    ledger = job.ledger
    if ledger.log is None or ledger.sitting.purpose != "fit":
        return
    ledger.warn_if_y_differs(ledger.read_stored(ledger.stored, job.vocabulary))
    job.name = _name(ledger, learner)
    if learner.max_queries is not None:
        job.budget -= ledger.n_paid_elsewhere()
    if ledger.stored:
        _retrace(job, ledger.log.notes(job.name))
    again = [row for row, entry in ledger.withdrawn.items() if entry.purpose != "check"]
    if again := [row for row in again if not ledger.known.present[row]]:
        job.withdraw(np.array([row for row in again if row == ledger.sharing_id(row)[0]]))


def _retrace(job: Job, notes: list[tuple[str, int]]) -> None:
    ledger = job.ledger
    job.take_in(row for row in ledger.stored if ledger.known.present[row])
    for length in sorted({length for note, length in notes if note == _TAKEN_IN}):
        _replay(job, length)
        _take_in(job, _unused(job, length))
    _replay(job, ledger.length)
    ending = next((note for note, _ in reversed(notes) if note != _TAKEN_IN), None)
    rest = _unused(job, ledger.length)
    # Learning from an audit's answers would change what it audits, and so its sample, every time.
    is_over = (ending or job.termination) and job.pool.n_labels
    if rest and not (is_over and all(ledger.stored[row].purpose == "check" for row in rest)):
        _take_in(job, rest)
        if ledger.log and job.name:
            ledger.log.add_note(job.name, _TAKEN_IN, ledger.length)
    if ending and job.termination is None and job.pool.n_labels:
        job.drop_questions()
        job.look_through()
        job.termination = ending


def _replay(job: Job, length: int) -> None:
    """Answer from the log's first `length` entries, until a question is left open."""
    stored = job.ledger.stored
    while len(job.waiting) or job.refill():
        rows = [row for row in job.waiting.tolist() if row in stored]
        rows = [row for row in rows if stored[row].number <= length]
        rows = [row for row in rows if stored[row].purpose != "check"]
        job.enter(job.ledger.read_stored(rows, job.vocabulary))
        if len(job.waiting):
            return


def _unused(job: Job, length: int) -> list[int]:
    stored = job.ledger.stored
    return [row for row, entry in stored.items() if entry.number <= length and job.lacks(row)]


def _take_in(job: Job, rows: list[int]) -> None:
    if rows:
        job.drop_questions()
        job.take_in(rows)


def _name(ledger: Ledger, learner: Any) -> str:
    """A hash of what makes a job this one: its rows in any order, its labels and its settings."""
    keys = np.array(list(map(repr, ledger.keys)), dtype=object)
    order = np.argsort(keys)
    is_only_in_y = ledger.known.present.copy()
    is_only_in_y[list(ledger.stored)] = False
    settings = [
        (name, _describe(value))
        for name, value in sorted(learner.get_params().items())
        if name.partition("__")[0] not in _NO_PART_OF_JOB
        and name.rpartition("__")[2] not in _NO_PART_OF_ANY
    ]
    marks = fingerprints(take(ledger.X, order[:_TELLING_ROWS]))
    parts = type(learner).__name__, settings, keys[order].tolist(), marks, int(is_only_in_y.sum())
    return digest(ascii(parts).encode())


def _describe(value: Any) -> Any:
    """The same in every process, which the `repr` of a function or a set is not."""
    if isinstance(value, dict):
        value = list(value.items())
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if isinstance(value, list | tuple | set):
        return sorted(repr(_describe(each)) for each in value)
    return str(value) if np.isscalar(value) else type(value).__name__
