"""Second opinions: which rows get one, how well people agree, and what is in dispute.

A row's first answer stands, so that learning need not wait. The second opinion is saved as a vote,
beside a vote that copies the first. If they differ, the row is in dispute until someone settles it.
"""

from collections import Counter
from hashlib import blake2b
from typing import Any

from skactive._page.job import Job
from skactive._record.record import Record
from skactive._record.steps import same_person


def is_drawn(record: Record, overlap: float, row_id: Any) -> bool:
    """Return whether the row is in the share that overlaps. The draw is the same at every start."""
    digest = blake2b(ascii((record.seed, row_id)).encode(), digest_size=4).digest()
    return int.from_bytes(digest) < overlap * 2**32


def opinions(record: Record, row_id: Any) -> dict[str, Any]:
    """Return each person's label for a row. A skip is no opinion."""
    return {name: each for name, each in record.votes.get(row_id, {}).items() if each is not None}


def lacks_second(record: Record, row_id: Any) -> bool:
    answer = record.answer_for(row_id)
    if answer is None or answer.label is None or answer.labeler is None:
        return False
    is_own = (same_person(name, answer.labeler) for name in opinions(record, row_id))
    return all(is_own) and not _is_settled(answer)


def has_spoken(record: Record, row_id: Any, name: str) -> bool:
    """Return whether this person has answered the row, voted on it, or skipped their vote."""
    names = record.answers[row_id].labeler, *record.votes.get(row_id, ())
    return any(same_person(name, each) for each in names)


def _comparable(record: Record, row_id: Any, label: Any) -> Any:
    """Return a label without the tags that did not exist yet when the row was first answered."""
    if not (isinstance(label, tuple) and row_id in record.answers):
        return label
    late = record.unconfirmed(row_id)
    return tuple(tag for tag in label if tag not in late)


def is_disputed(record: Record, row_id: Any) -> bool:
    """Return whether a row has different opinions, its answer among them, and is not settled."""
    answer = record.answer_for(row_id)
    if answer is None or _is_settled(answer):
        return False
    said = opinions(record, row_id)
    labels = {_comparable(record, row_id, label) for label in (answer.label, *said.values())}
    return len(said) > 1 and len(labels) > 1


def _is_settled(answer: Any) -> bool:
    return bool(answer.details and answer.details.get("settles"))


def disputes(job: Job) -> list:
    return [each for each in job.record.votes if each in job.ids and is_disputed(job.record, each)]


def ballots(job: Job) -> dict[Any, dict[str, Any]]:
    """Return the opinions on each row that has several."""
    found = {each: opinions(job.record, each) for each in job.record.votes if each in job.ids}
    return {
        each: {name: _comparable(job.record, each, label) for name, label in said.items()}
        for each, said in found.items()
        if len(said) > 1
    }


def agreement(ballots: dict[Any, dict[str, Any]]) -> list[str]:
    """Return sentences on how well people agree, if any row has a second opinion."""
    if not ballots:
        return []
    n_agreed = sum(len(set(said.values())) == 1 for said in ballots.values())
    share = n_agreed / len(ballots)
    summary = [f"People agreed on {n_agreed:,} of {len(ballots):,} rows ({share:.0%})."]
    counts = Counter(label for said in ballots.values() for label in said.values())
    by_chance = sum((count / counts.total()) ** 2 for count in counts.values())
    if by_chance < 1:
        kappa = (share - by_chance) / (1 - by_chance)
        summary.append(f"By chance they would on {by_chance:.0%}, so kappa is {kappa:.2f}.")
    return summary
