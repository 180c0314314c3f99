"""What a job's log amounts to. This is the one place where entries are replayed."""

import re
from collections import defaultdict
from itertools import chain
from operator import attrgetter
from typing import Any, NamedTuple

from skactive._record.store_file import Entry
from skactive._utils.labels import classes_of

ANSWER_EVENTS = ("answer", "correction", "removal", "refusal", "vote")
# The start of the key of a row that came without an id. Its fingerprint follows.
BY_CONTENT = "content:"


class _ClassChange(NamedTuple):
    """What a merge or a removal replaced, so that it can be undone."""

    entry: Entry
    classes: dict[Any, str]
    added_at: dict[Any, int]
    answers: dict[Any, tuple[Entry, Entry | None]]  # by id, before and after
    contents: dict[Any, set[str]]
    model_answers: dict[Any, tuple[Entry, Entry | None]]
    votes: dict[Any, dict[str, Any]]
    statements: list[Entry]


class State:
    """A job as of some entry of its log. Rows are known by their ids."""

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        # An id for each time that one was answered, put off or reopened. Views follow this list.
        self.changes: list = []
        self._by_event: dict[str, list[Entry]] = defaultdict(list)
        self.seed: int | None = None

        # The entry that stands for each id, in the order first given. A label of None is a skip.
        # A correction keeps the number, purpose and run of the answer that it replaces. A person's
        # answer overrules a model's, and a model's never replaces a person's.
        self.answers: dict[Any, Entry] = {}
        self.model_answers: dict[Any, Entry] = {}  # the latest, even where a person overruled it
        self.withdrawn: dict[Any, Entry] = {}  # the last answer of each id that has lost it
        self.once_skipped: set = set()
        self._n_paid_answers = 0
        # The fingerprints of the rows for which each answer is valid, if it was seen with any.
        self.contents: dict[Any, set[str]] = {}
        # All ids that were ever answered or out, by their `id_kind`.
        self.ids_by_kind: dict[int | str | None, set] = defaultdict(set)

        self.out: dict[Any, Entry] = {}  # the ids that someone has been given to label
        self.reserved: dict[Any, Entry] = {}  # the ids that are booked against a limit
        self.postponed: dict[Any, Entry] = {}
        self.votes: dict[Any, dict[str, Any]] = {}  # by id and name, what several people said
        self.postponed_votes: dict[Any, Entry] = {}
        self.notes: dict[Any, dict[str | None, Entry]] = {}  # by id and labeler

        self.classes: dict[Any, str] = {}  # the listed classes, in order, with their descriptions
        self.class_changes: list[_ClassChange] = []
        self._renamings: dict[int, tuple[Any, Any]] = {}  # by entry, the old and the new name
        # An answer says nothing about a tag that was added after it. These hold the number of the
        # entry that listed each late class, and of each id's latest answer.
        self.added_at: dict[Any, int] = {}
        self.answered_at: dict[Any, int] = {}
        self._answered_before: dict[Any, int] = {}

        # Statements rest on the job's settings, and not on its preferences.
        self.statements: list[Entry] = []
        self.settings: dict[str, Any] = {}
        self.preferences: dict[str, Any] = {}
        self.plan: dict[str, Any] = {}  # the command's goal and stage
        self.guidelines = ""

    @property
    def length(self) -> int:
        """The number of the last entry."""
        return self.entries[-1].number if self.entries else 0

    def is_pending(self, key: Any) -> bool:
        """Return whether an oracle was asked for this id, and will answer later."""
        hand_out = self.out.get(key)
        return hand_out is not None and hand_out.run is None

    def name_now(self, label: Any, since: int = 0) -> Any:
        """Return the present name of the class that had this name after the entry `since`.

        A name and a point in the log identify a class, though the name may pass to another class
        later. The result is None if the class was removed. Tags are followed one by one.
        """
        for number, (old, new) in self._renamings.items():
            if number > since:
                label = renamed(label, old, new)
        return label

    def former_names(self) -> list:
        """Return every name that a class has lost, by a rename, a merge or a removal."""
        return [old for old, _ in self._renamings.values()]

    def logged(self, event: str, job: str | None = None) -> list[Entry]:
        """Return the entries that note one job's course or that of all jobs, oldest first."""
        return [it for it in self._by_event.get(event, ()) if job in (None, it.details.get("job"))]

    def replay(self, entry: Entry) -> None:
        self.entries.append(entry)
        key, details = entry.sample_id, entry.details
        if entry.event in ("answer", "hand-out"):
            self.ids_by_kind[id_kind(key)].add(key)
        match entry.event:
            case "answer" | "correction":
                self._n_paid_answers += entry.is_paid
                self.take_answer(entry)
            case "removal" | "refusal":
                self._withdraw(entry)
            case "vote":
                self._take_vote(entry)
            case "vote postponement":
                self.postponed_votes[key] = entry
            case "fingerprint" if key in self.answers:
                self.answers[key] = self.answers[key]._replace(fingerprint=entry.fingerprint)
                self.contents[key] = self.contents.get(key, set()) | {str(entry.fingerprint)}
            case "hand-out":
                self.out[key] = entry
            case "call-back":
                self.out.pop(key, None)
                self.reserved.pop(key, None)
                self.changes.append(key)
            case "reservation":
                self.reserved |= dict.fromkeys(details["ids"], entry)
            case "release":  # only earlier versions wrote it
                for each in details["ids"]:
                    self.reserved.pop(each, None)
            case "postponement" | "return":
                self.postponed.pop(key, None)
                self.postponed |= {key: entry} if entry.event == "postponement" else {}
                self.postponed_votes.pop(key, None)
                self.changes.append(key)
            case "note":
                self._take_note(entry)
            case "class":
                if self.answers and entry.label not in self.labels_in_use():
                    self.added_at[entry.label] = entry.number
                self.classes[entry.label] = details["description"]
            case "unlisting":
                self.classes.pop(entry.label, None)
                self.added_at.pop(entry.label, None)
            case "rename":
                old, new = entry.label, details["to"]
                self._renamings[entry.number] = old, new
                self.class_changes.append(self._rename(entry, old, new))
            case "undo":
                self._undo_class_change(entry)
            case "settings":
                self.settings |= details
            case "preferences":
                self.preferences |= details
            case "plan":
                self.plan = details
            case "guidelines":
                self.guidelines = details["text"]
            case "statement":
                self.statements.append(entry)
            case "seed":
                self.seed = details["seed"]
            case _:
                self._by_event[entry.event].append(entry)

    def take_answer(self, entry: Entry) -> None:
        key, standing = entry.sample_id, self.answers.get(entry.sample_id)
        undone = (entry.details or {}).get("undoes")
        # An answer that comes back from outside knows only the tags of the time when it went out.
        asked = self.out.get(key, entry) if entry.purpose is None else entry
        if self.out or self.reserved:
            entry = self._end_wait(entry)
        if entry.by_model:
            self.model_answers[key] = entry
            if standing is not None and not standing.by_model and not undone:
                return
        # Taking a correction back brings back the earlier answer, which is as old as it was.
        self._answered_before[entry.number] = self.answered_at.get(key, 0)
        self.answered_at[key] = self._answered_before.get(undone, asked.number)
        if entry.fingerprint is not None:
            self.contents[key] = {entry.fingerprint}
        elif entry.format < 4:  # Until then, a correction by id alone was valid for any content.
            self.contents.pop(key, None)
        elif standing is not None:
            entry = entry._replace(fingerprint=standing.fingerprint)
        if standing is not None and model_name(standing) == model_name(entry):
            kept = ("number", "purpose", "run", "is_paid")
            entry = entry._replace(**{name: getattr(standing, name) for name in kept})
        else:
            self.answers.pop(key, None)  # Overruling is a new answer, so it goes last.
        self.postponed.pop(key, None)
        self._set_answer(key, entry)

    def _end_wait(self, answer: Entry) -> Entry:
        """End the row's hand-out or booking. Return the answer, completed by what those say."""
        hand_out = self.out.pop(answer.sample_id, None)
        request = self.reserved.pop(answer.sample_id, None) or hand_out
        if hand_out is not None:
            self._n_paid_answers += not answer.is_paid
            answer = answer._replace(
                fingerprint=answer.fingerprint or hand_out.fingerprint, is_paid=True
            )
        if request is not None and answer.purpose is None:
            answer = answer._replace(purpose=request.purpose, run=request.run)
        return answer

    def _set_answer(self, key: Any, entry: Entry | None) -> None:
        if entry is not None:
            self.answers[key] = entry
            self.withdrawn.pop(key, None)
            if entry.label is None:
                self.once_skipped.add(key)
        elif key in self.answers:
            self.withdrawn[key] = self.answers.pop(key)
            self.contents.pop(key, None)
        self.changes.append(key)

    def _withdraw(self, entry: Entry) -> None:
        """Take back an answer with the votes that it rests on, or one person's refused vote."""
        key, is_refusal = entry.sample_id, entry.event == "refusal"
        votes, answer = self.votes.get(key, {}), self.answers.get(key)
        # A run refuses only what it has just been told.
        if is_refusal and entry.labeler in votes and (answer is None or answer.run != entry.run):
            self.votes[key] = {name: it for name, it in votes.items() if name != entry.labeler}
            return
        self._set_answer(key, None)
        self.model_answers.pop(key, None)
        self.votes.pop(key, None)
        if kept := {name: it for name, it in votes.items() if is_refusal and it != entry.label}:
            self.votes[key] = kept

    def _take_vote(self, entry: Entry) -> None:
        ballot, name = self.votes.setdefault(entry.sample_id, {}), entry.labeler or ""
        self.postponed_votes.pop(entry.sample_id, None)
        if "undoes" in (entry.details or {}):
            ballot.pop(name, None)
        else:
            ballot[name] = entry.label

    def _take_note(self, entry: Entry) -> None:
        """Replace a person's own note on a row. An empty one removes it."""
        notes = dict(self.notes.pop(entry.sample_id, {}))
        notes.pop(entry.labeler, None)
        if entry.details["text"]:
            notes[entry.labeler] = entry
        elif entry.format < 4:  # Until then a row showed one note, which anyone could remove.
            notes = {}
        if notes:
            self.notes[entry.sample_id] = notes

    @property
    def has_tags(self) -> bool | None:
        """Whether the answers are tuples of tags; None if there is none to tell by."""
        labels = (entry.label for entry in self.answers.values() if entry.label is not None)
        return next((isinstance(label, tuple) for label in labels), None)

    def unconfirmed(self, key: Any) -> list:
        """Return the tags that were added after this id's answer, which so says nothing of them."""
        tags, given_at = self.answers[key].label, self.answered_at[key]
        late = (tag for tag, added_at in self.added_at.items() if added_at > given_at)
        return [
            tag for tag in late if isinstance(tags, tuple) and tag in self.classes.keys() - tags
        ]

    @property
    def keywords(self) -> dict[Any, list[str]]:
        """By class, the words that the page highlights for it."""
        entries = self.logged("keywords")
        found = {self.name_now(it.label, it.number): it.details["words"] for it in entries}
        return {label: words for label, words in found.items() if label is not None and words}

    def labels_in_use(self) -> list:
        """Return the listed classes, followed by any others that answers hold."""
        labels = dict.fromkeys(map(attrgetter("label"), self.answers.values()))
        return list(dict.fromkeys(chain(self.classes, *map(classes_of, labels))))

    def _rename(self, entry: Entry, old: Any, new: Any) -> _ClassChange:
        """Rename a class, merge it into one that exists or, if `new` is None, remove it."""
        is_lossless, added_at = new is not None and new not in self.labels_in_use(), self.added_at
        if entry.event == "rename":  # for its undo, and for the page to name it
            entry.details["is lossless"] = is_lossless
        merged = (old,) if is_lossless else (old, new)
        latest = max(added_at.get(each, 0) for each in merged)
        self.added_at = {name: at for name, at in added_at.items() if name not in (old, new)}
        if new is not None and latest:
            self.added_at[new] = latest
        classes, statements, votes = self.classes, self.statements, {}
        self.classes = {
            new if name == old else name: description
            for name, description in classes.items()
            if name != old or (new is not None and new not in classes)
        }
        answers = _with_renamed_answers(self.answers, old, new)
        contents = {key: self.contents[key] for key in answers if key in self.contents}
        for key, (_, after) in answers.items():
            self._set_answer(key, after)
        model_answers = _with_renamed_answers(self.model_answers, old, new)
        for key, (_, after) in model_answers.items():
            del self.model_answers[key]
            if after is not None:
                self.model_answers[key] = after
        for key, ballot in self.votes.items():
            if any(old in classes_of(label) for label in ballot.values()):
                votes[key] = ballot
                recast = {name: renamed(label, old, new) for name, label in ballot.items()}
                self.votes[key] = {
                    name: label
                    for name, label in recast.items()
                    if label is not None or ballot[name] is None
                }
        self.statements = [
            _with_renamed_class(each, old, new)
            for each in statements
            if is_lossless or (new is not None and each.details["survives merges"])
        ]
        return _ClassChange(
            entry, classes, added_at, answers, contents, model_answers, votes, statements
        )

    def _undo_class_change(self, undo: Entry) -> None:
        """Undo the last change of a class, for the rows that were not answered again since.

        If another class has taken its name meanwhile, `undo.label` is the name that it gets.
        """
        change = self.class_changes.pop()
        old, new = change.entry.label, change.entry.details["to"]
        name = old if undo.label is None else undo.label
        if change.entry.details["is lossless"]:  # Later answers under the new name go back too.
            self._renamings[undo.number] = new, name
            self._rename(undo, new, name)
            return
        self._renamings[change.entry.number] = old, name
        listed = {renamed(each, old, name): text for each, text in change.classes.items()}
        self.classes = listed | self.classes
        for then, now in [(new, new), (old, name)]:
            self.added_at.pop(now, None)
            if then in change.added_at:
                self.added_at[now] = change.added_at[then]
        for key, (before, after) in change.answers.items():
            if self.answers.get(key) == after:
                self._set_answer(key, before._replace(label=renamed(before.label, old, name)))
                if key in change.contents:
                    self.contents[key] = change.contents[key]
        for key, (before, after) in change.model_answers.items():
            if self.model_answers.get(key) == after:
                self.model_answers[key] = before._replace(label=renamed(before.label, old, name))
        for key, ballot in change.votes.items():
            restored = {who: renamed(label, old, name) for who, label in ballot.items()}
            self.votes[key] = self.votes.get(key, {}) | restored
        self.statements = [_with_renamed_class(each, old, name) for each in change.statements]


def model_name(source: Any) -> str | None:
    """Return the name of the model that gave an entry or is an author, or None for a person."""
    return (source.labeler or "unnamed") if source.by_model else None


def id_kind(key: int | str) -> int | str | None:
    """Return the number that an id spells, as "0042" does, or `BY_CONTENT`, or else None."""
    if not isinstance(key, str):
        return key
    number = re.fullmatch(r"\s*(-?\d{1,99})(\.0+)?\s*", key)
    return int(number[1]) if number else BY_CONTENT if key.startswith(BY_CONTENT) else None


def renamed(label: Any, old: Any, new: Any) -> Any:
    if isinstance(label, tuple | list):  # JSON makes lists of a statement's tuples
        return tuple(sorted({renamed(tag, old, new) for tag in label} - {None}))
    return new if label == old else label


def _with_renamed_answers(
    answers: dict[Any, Entry], old: Any, new: Any
) -> dict[Any, tuple[Entry, Entry | None]]:
    """Return each answer that holds the class `old`, beside what becomes of it."""
    found = {}
    for key, before in answers.items():
        if old in classes_of(before.label):
            label = renamed(before.label, old, new)
            found[key] = before, None if label is None else before._replace(label=label)
    return found


def _with_renamed_class(statement: Entry, old: Any, new: Any) -> Entry:
    classes = [renamed(each, old, new) for each in statement.details["classes"]]
    values = statement.details["values"]
    if "pos_label" in values:
        values = values | {"pos_label": renamed(values["pos_label"], old, new)}
    return statement._replace(details=statement.details | {"classes": classes, "values": values})
