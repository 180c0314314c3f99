"""Changing a job's classes on the page. The page knows a class by its label as text."""

import re
from collections.abc import Callable
from typing import Any

from skactive._input.vetting import label_key
from skactive._page.job import Job, Refusal, read_name
from skactive._page.search import folded
from skactive._record.store_file import Entry


def label_named(job: Job, name: str, since: int | None = None) -> Any:
    """Return the class of this name or, with `since`, the one that had it at that log entry."""
    classes = job.classes()
    for label in classes if since is None else [*classes, *job.record.former_names()]:
        now = label if since is None else job.record.name_now(label, since)
        if str(label) == name and now in classes:
            return now
    raise Refusal(f"There is no class “{name}”. Someone may have renamed or removed it.")


def answer_named(job: Job, sent: str | list | None, since: int | None) -> Any:
    """Return the class or the tuple of tags that the page has sent. None is a skip."""
    if sent is None:
        return None
    if isinstance(sent, list) != job.has_tags:
        raise Refusal(f"This job takes {'a list of tags' if job.has_tags else 'one class'} a row.")
    if isinstance(sent, list):
        return tuple(sorted({label_named(job, name, since) for name in sent}))
    return label_named(job, sent, since)


def as_label(name: str, classes: list) -> Any:
    """Return the class that `name` spells, or else a new label of the same type as the classes."""
    for label in classes:
        if label_key(name) in (label_key(label), label_key(str(label))):
            return label
    if all(isinstance(label, str) for label in classes):
        return name
    try:
        return int(label_key(name))
    except ValueError:
        raise Refusal(f"The classes of this job are whole numbers, and “{name}” is not.") from None


def _add(job: Job, labeler: str, label: str) -> dict[str, str]:
    if not job.can_add_classes:
        raise Refusal("The program has fixed the classes.")
    classes = job.classes()
    new = as_label(read_name(label), classes)
    if new in classes:
        return {"added": str(new), "said": f"There is already a class “{new}”"}
    job.record.add_class(new, labeler)
    return {"added": str(new), "said": f"Added the class “{new}”"}


def _edit(job: Job, labeler: str, label: str, to: str, text: str, words: str | None) -> dict:
    """Rename and describe a class, and list its words to highlight, which commas separate."""
    record, description = job.record, " ".join(text.split())
    old = new = label_named(job, label)
    keywords = [" ".join(each.split()) for each in re.split("[,\n\u3001\uff0c]", words or "")]
    keywords = [each for each in dict.fromkeys(keywords) if folded(each).strip()]
    if description != record.classes.get(old, ""):
        record.describe_classes({old: description}, labeler)
    record.set_keywords(old, keywords, labeler)
    if to != label:
        others = [each for each in job.classes() if each != old]
        new = as_label(read_name(to), others)
        if new in others:
            raise Refusal(f"There is already a class “{new}”. To join the two, merge them.")
        _rename(job, old, new, labeler)
    return {"said": f"Saved “{new}”" if new == old else f"Renamed “{old}” to “{new}”"}


def _merge(job: Job, labeler: str, label: str, to: str) -> dict[str, str]:
    _rename(job, label_named(job, label), label_named(job, to), labeler)
    return {"said": f"Merged “{label}” into “{to}”"}


def _remove(job: Job, labeler: str, label: str) -> dict[str, str]:
    _rename(job, label_named(job, label), None, labeler)
    return {"said": f"Removed “{label}”" + ("" if job.has_tags else ". Its rows are open again")}


def _set_guidelines(job: Job, labeler: str, text: str) -> dict[str, str]:
    job.record.set_guidelines(text.strip(), labeler)
    return {"said": "Guidelines saved"}


def _rename(job: Job, old: Any, new: Any, labeler: str) -> None:
    if not job.can_rename_classes:
        raise Refusal("The program has fixed the classes.")
    job.record.rename_class(old, new, labeler)


def last_change(job: Job) -> dict[str, Any] | None:
    """Describe the change that Undo in the list of classes would take back."""
    if not (job.can_rename_classes and job.record.class_changes):
        return None
    entry = job.record.class_changes[-1].entry
    return {"step": entry.number, "text": described(entry)}


def described(entry: Entry) -> str:
    """Name a change of the classes or the guidelines, as in "Undo: adding “Billing”"."""
    if entry.event == "guidelines":
        return "changing the guidelines"
    if entry.event != "rename":
        return f"{'adding' if entry.details.get('is new') else 'editing'} “{entry.label}”"
    old, new = entry.label, entry.details["to"]
    if new is None:
        return f"removing “{old}”"
    if entry.details["is lossless"]:
        return f"renaming “{old}” to “{new}”"
    return f"merging “{old}” into “{new}”"


def _undo(job: Job, labeler: str, step: int) -> dict[str, str]:
    change = last_change(job)
    if change is None or change["step"] != step:
        raise Refusal("The classes have changed since. Nothing was undone.")
    old = job.record.class_changes[-1].entry.label
    try:
        name = job.record.undo_class_change(labeler)
    except ValueError as error:
        raise Refusal(str(error)) from error
    taken = "" if name == old else f". That name is taken now, so the class is called “{name}”"
    return {"said": f"Undone: {change['text']}{taken}"}


# After `labeler`, each takes what the page has sent. It returns what the page is to say.
CHANGES: dict[str, Callable] = {
    "add": _add,
    "edit": _edit,
    "merge": _merge,
    "remove": _remove,
    "guidelines": _set_guidelines,
    "undo": _undo,
}
