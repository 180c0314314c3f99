"""A person's steps on the page, as one list, and how the last of them is undone.

A step is what one action wrote: the entries of one transaction, which name the person's browser.
An entry that undoes another names its number. So Undo needs nothing but the log, and works as
before after a restart.
"""

from typing import Any

from skactive._record.record import Record
from skactive._record.store_file import Entry
from skactive._utils.labels import classes_of

_ANSWERS = ("answer", "correction")
_ABOUT_A_ROW = (*_ANSWERS, "vote", "postponement", "vote postponement")
_STEPS = (*_ABOUT_A_ROW, "note", "class", "keywords", "rename", "guidelines")
_TAKEN_BACK_BY = {"answer": "removal", "postponement": "return", "vote postponement": "return"}


def same_person(name: str | None, other: str | None) -> bool:
    return (name or "").casefold() == (other or "").casefold()


def last_step(record: Record, labeler: str, browser: str) -> list[Entry]:
    """Return the entries of this person's latest step that has not been undone, if any."""
    standing = {change.entry.number for change in record.class_changes}
    undone: set[int] = set()
    step: list[Entry] = []
    for entry in reversed(record.entries):
        details = entry.details or {}
        if step and (entry.time != step[0].time or "browser" not in details):
            break
        if "undoes" in details:
            undone.add(details["undoes"])
        elif entry.event == "rename" and entry.number not in standing:
            continue
        elif entry.number not in undone and _is_step_of(entry, labeler, browser):
            step.insert(0, entry)
    return step


def _is_step_of(entry: Entry, labeler: str, browser: str) -> bool:
    details = entry.details or {}
    if entry.event not in _STEPS or entry.by_model or "copies the answer" in details:
        return False
    # A script's answers name no browser, and belong to whoever has their labeler's name.
    is_here = details["browser"] == browser if "browser" in details else entry.event in _ANSWERS
    return is_here and same_person(entry.labeler, labeler)


def obstacle(record: Record, step: list[Entry]) -> Entry | None:
    """Return a later entry that builds on this step, so that the step cannot be undone."""
    later = [entry for entry in record.entries if entry.number > step[-1].number]
    undone = {(entry.details or {}).get("undoes") for entry in later}
    standing = {change.entry.number for change in record.class_changes}
    for entry in later:
        details = entry.details or {}
        is_void = entry.number in undone or details.keys() & {"undoes", "copies the answer"}
        if is_void or (entry.event == "rename" and entry.number not in standing):
            continue
        if any(_builds_on(record, entry, earlier) for earlier in step):
            return entry
    return None


def _builds_on(record: Record, entry: Entry, earlier: Entry) -> bool:
    if earlier.event in _ABOUT_A_ROW:
        if entry.event == "rename":  # Only the removal of its class takes an answer away.
            is_gone = earlier.label is not None and earlier.sample_id not in record.answers
            return is_gone and entry.details["to"] is None
        changes = (*_ANSWERS, "vote", "removal", "refusal", "return")
        return entry.sample_id == earlier.sample_id and entry.event in changes
    if earlier.event == "class" and entry.event in (*_ANSWERS, "vote"):
        is_new = earlier.details.get("is new", False)
        return is_new and earlier.label in classes_of(entry.label)
    if earlier.event in ("class", "keywords"):
        target = entry.details["to"] if entry.event == "rename" else None
        return entry.event in (earlier.event, "rename") and earlier.label in (entry.label, target)
    if earlier.event == "rename" and entry.event == "class":  # Its old name is taken again.
        return entry.label == earlier.label
    return entry.event == earlier.event != "note"


def undo(record: Record, step: list[Entry], labeler: str, browser: str) -> None:
    """Take back a step that has no `obstacle`."""
    with record.writing():
        for entry in reversed(step):
            if entry.event == "rename":
                with record.step(browser, undoes=entry.number):
                    record.undo_class_change(labeler)
            else:
                reverse = _reverse(record, entry, labeler)
                details = (reverse.details or {}) | {"undoes": entry.number}
                record._add(reverse._replace(details=details))


def _reverse(record: Record, entry: Entry, labeler: str) -> Entry:
    """Return the entry that restores what this one replaced."""
    key, label = entry.sample_id, entry.label
    has_replaced = entry.event == "correction" or key in record.model_answers
    if entry.event in _ANSWERS and has_replaced:
        return _earlier_answer(record, entry) or Entry("removal", key, labeler=labeler)
    if entry.event in _ABOUT_A_ROW:
        return Entry(_TAKEN_BACK_BY.get(entry.event, entry.event), key, labeler=entry.labeler)
    before = record.as_of(entry.number - 1)
    details: dict[str, Any]
    if entry.event == "note":
        note = before.notes.get(key, {}).get(entry.labeler)
        details = {"text": note.details["text"] if note else ""}
    elif entry.event == "class" and entry.details.get("is new"):
        return Entry("unlisting", None, label, labeler)
    elif entry.event == "class":
        details = {"description": before.classes.get(label, "")}
    elif entry.event == "keywords":
        details = {"words": before.keywords.get(label, [])}
    else:
        details = {"text": before.guidelines}
    return Entry(entry.event, key, label, entry.labeler, details=details)


def _earlier_answer(record: Record, entry: Entry) -> Entry | None:
    """Return the answer that this one replaced, under its own labeler, unless its class is gone."""
    before = record.as_of(entry.number - 1).answers.get(entry.sample_id)
    if before is None:
        return None
    label = record.name_now(before.label, since=entry.number)
    if label is None and before.label is not None:
        return None
    mark = entry.fingerprint or before.fingerprint
    return before._replace(event="correction", label=label, fingerprint=mark, is_paid=False)
