"""What the page is sent: its state, and lists of rows."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from typing import Any

from skactive._page import classes, opinions
from skactive._page.desk import Desk, Hold
from skactive._page.job import Person, Refusal, message_card
from skactive._page.search import Query, folded, highlighted
from skactive._record.state import id_kind
from skactive._record.steps import same_person
from skactive._record.store_file import Entry
from skactive._utils.labels import classes_of

_PAGE_LENGTH = 50
_LONGEST_REVIEW = 1000
_NAMING_LENGTH = 40
# What the state holds unless the job or the desk says otherwise.
_DEFAULTS: dict[str, Any] = {
    **dict.fromkeys(["problem", "check", "verdict", "chart", "headline", "sought", "rest"]),
    **dict.fromkeys(["row", "undo", "lastStep"]),
    "offers": [],
    "rows": 0,
    "known": 0,
    "hasSettings": False,
}
_WAITING_FOR_OTHERS = message_card(
    "busy",
    "Waiting for the others",
    "The remaining rows are on their screens. Any that they leave come to you.",
)


class Views:
    def __init__(self, desk: Desk) -> None:
        self.desk, self._job, self._record = desk, desk.job, desk.record
        self._file_counts: tuple[dict, Counter] = {}, Counter()

    def state(self, person: Person, *, has_written: bool = False) -> dict[str, Any]:
        """Return all that this person's page shows. It gives them a row, or renews their hold."""
        desk, job, record = self.desk, self._job, self._record
        with desk.changed:
            try:
                if not has_written:  # A write has read the file's news already.
                    record.refresh()
            except (OSError, ValueError) as error:
                # The answers in memory may be the only ones left, so they can be downloaded.
                card = message_card("warning", "The file of answers cannot be used", str(error))
                offers = ["download"] if job.downloads() else []
                stuck = {"title": "Stopped", "stage": "failed", "rest": card, "offers": offers}
                return self._progress(person) | stuck
            hold, step = desk.take(person), desk.last_step(person)
            state = self._progress(person) | job.status()
            state["row"] = hold and self._row(hold, person)
            if step:
                state |= {"undo": step[0].number, "lastStep": self._named(step[-1])}
            if state["people"] and not hold and state["rest"]["mark"] == "busy":
                state["rest"] = _WAITING_FOR_OTHERS
            return state

    def _progress(self, person: Person) -> dict[str, Any]:
        job, record = self._job, self._record
        answers = list(self._answers().values())
        counts = _count_classes(answer.label for answer in answers)
        n_skipped = sum(answer.label is None for answer in answers)
        labelers = Counter(answer.labeler for answer in answers)
        in_file, keywords = self._count_file_labels(answers), record.keywords
        return _DEFAULTS | {
            "classes": [
                {
                    "name": str(label),
                    "count": counts[label] + in_file[label],
                    "inFile": in_file[label],
                    "description": record.classes.get(label, ""),
                    "words": keywords.get(label, []),
                }
                for label in job.classes()
            ],
            "downloads": job.downloads(),
            "since": record.length,
            "me": person.name,
            "hasTags": job.has_tags,
            "unconfirmed": len(self._unconfirmed()),
            "canAddClasses": job.can_add_classes,
            "canRenameClasses": job.can_rename_classes,
            "classUndo": classes.last_change(job),
            "guidelines": record.guidelines,
            "given": len(answers) - n_skipped,
            "mine": labelers[person.name],
            "skipped": n_skipped,
            "later": sum(each in job.ids for each in record.postponed),
            "people": self.desk.people(),
            "labelers": sorted(filter(None, labelers)),
            "disputes": len(opinions.disputes(job)) if job.overlap else None,
        }

    def _answers(self) -> dict[Any, Entry]:
        """Return people's answers for the job's rows. A model's are mere suggestions here."""
        answers, ids = self._record.answers.items(), self._job.ids
        return {each: answer for each, answer in answers if each in ids and not answer.by_model}

    def _count_file_labels(self, answers: list[Entry]) -> Counter:
        """Count by class the file's labels that no answer has replaced."""
        labels = self._job.file_labels()
        if labels is not self._file_counts[0]:
            self._file_counts = labels, _count_classes(labels.values())
        replaced = (labels.get(answer.sample_id) for answer in answers if answer.label is not None)
        return self._file_counts[1] - _count_classes(replaced)

    def _unconfirmed(self) -> set:
        """Return the rows that were answered before one of the tags was added."""
        record = self._record
        answered = record.answers if self._job.has_tags and record.added_at else ()
        return {each for each in answered if each in self._job.ids and record.unconfirmed(each)}

    def _row(self, hold: Hold, person: Person) -> dict[str, Any]:
        job, row_id = self._job, hold.row_id
        known = self._known(row_id)
        if hold.kind == "second":  # Nothing may give away that the row has an answer.
            own = [note for note in known["notes"] if note["labeler"] == person.name]
            known |= {"answer": None, "notes": own, "opinions": []}
        suggestion = None if known["answer"] else job.suggestion(row_id)
        keywords = {str(label): words for label, words in self._record.keywords.items()}
        fields = job.show(row_id)
        return known | {
            "fields": [field._asdict() for field in fields],
            "highlights": [highlighted(field.text, keywords) for field in fields],
            "likeliest": [str(label) for label in job.likeliest(row_id)],
            "suggestion": _name(suggestion),
            "isOpened": hold.kind == "opened",
        }

    def _known(self, row_id: Any) -> dict[str, Any]:
        """Return what the record and the file hold about a row."""
        record, answer = self._record, self._standing(row_id)
        said = opinions.opinions(record, row_id) if opinions.is_disputed(record, row_id) else {}
        notes = record.notes.get(row_id, {})
        return {
            "key": self.desk.key(row_id),
            "id": self._job.name_of(row_id),
            "answer": answer,
            "later": row_id in record.postponed,
            "notes": [{"labeler": name, "text": it.details["text"]} for name, it in notes.items()],
            "opinions": [{"labeler": name, "label": _name(label)} for name, label in said.items()],
        }

    def _standing(self, row_id: Any) -> dict[str, Any] | None:
        """Describe a row's answer or, where it has none or was skipped, the file's label."""
        answer = self._record.answer_for(row_id)
        is_given = answer is not None and answer.label is not None
        label = answer.label if answer and is_given else self._job.file_labels().get(row_id)
        if answer is None and label is None:
            return None
        is_in_file = not is_given and label is not None
        late = [] if is_in_file else self._record.unconfirmed(row_id)
        return {
            "label": _name(label),
            "tags": list(map(str, label)) if isinstance(label, tuple) else None,
            "unconfirmed": list(map(str, late)),
            "isInFile": is_in_file,
            "labeler": answer and answer.labeler,
            "time": answer and answer.time,
        }

    def _named(self, entry: Entry) -> str:
        """Name a step, as in "Undo: skipping “Where is my card?”"."""
        if entry.sample_id is None:
            return classes.described(entry)
        text = self._summary(entry.sample_id)
        row = f"“{text[:_NAMING_LENGTH]}{'…' if text[_NAMING_LENGTH:] else ''}”"
        if entry.event == "note":
            return f"your note on {row}"
        if entry.event not in ("answer", "correction", "vote"):
            return f"putting off {row}"
        if entry.label is None:
            return f"skipping {row}"
        return f"{_name(self._record.name_now(entry.label, entry.number)) or entry.label} for {row}"

    def undo(self, person: Person, step: int) -> dict[str, str]:
        undone = self.desk.undo(person, step)
        said = f"Undone: {self._named(undone[-1])}" if undone else "That was undone already"
        return {"said": said}

    def history(
        self, search: str, label: str | None, labeler: str | None, only: str | None, start: int
    ) -> dict[str, Any]:
        """Return a page of the rows that were answered, put off or noted, the newest first.

        The rows that have only the file's label come last.
        """
        job, record, query = self._job, self._record, Query(search)
        doubts = job.doubts() if only == "doubted" else {}
        with record.lock:
            answers = self._answers()
            notes = {key: list(each.values()) for key, each in record.notes.items()}
            last = {key: each[-1] for key, each in notes.items()} | record.postponed | answers
            newest_first = sorted(last, key=lambda each: last[each].time or "")[::-1]
            given = {key: it.label for key, it in answers.items() if it.label is not None}
            labels = job.file_labels() | given
            kinds: dict[str | None, Collection] = {
                None: job.ids,
                "doubted": doubts,
                "noted": notes,
                "unconfirmed": self._unconfirmed(),
                "later": set(record.postponed),
                "skipped": answers.keys() - given.keys(),
                "file": labels.keys() - given.keys(),
            }
        kept = [
            each
            for each in doubts or dict.fromkeys([*newest_first, *labels])
            if each in job.ids
            and each in kinds.get(only, ())
            and label in (None, *map(str, classes_of(labels.get(each))))
            and (labeler is None or (each in last and same_person(labeler, last[each].labeler)))
        ]

        def about(row_id: Any) -> str:
            written = (note.details["text"] for note in notes.get(row_id, ()))
            by = last[row_id].labeler if row_id in last else None
            return " ".join(filter(None, [_name(labels.get(row_id)), by, *written]))

        if query.words:
            texts = zip(job.texts(kept), map(about, kept), strict=True)
            kept = [kept[at] for at in query.find([folded(" ".join(each)) for each in texts])]
        review = [[self.desk.key(each), _name(doubts.get(each))] for each in kept[:_LONGEST_REVIEW]]
        return self._page(kept, start, query, doubts) | {"review": review}

    def find(self, search: str, start: int) -> dict[str, Any]:
        """Return a page of the pool's rows that hold these words.

        A row whose id was typed comes first, and then those without a label.
        """
        query, (ids, texts) = Query(search), self._index
        found = [ids[at] for at in query.find(texts)] if query.words else []
        with self._record.lock:
            labelled = self._answers().keys() | self._job.file_labels()
        typed = search.strip().removeprefix("#")
        spellings = {typed, typed.upper(), id_kind(typed)}
        named = [each for each in spellings if each in self._job.ids]
        found = list(dict.fromkeys(named + sorted(found, key=labelled.__contains__)))
        return self._page(found, start, query, {})

    @cached_property
    def _index(self) -> tuple[list, list[str]]:
        ids = list(self._job.ids)
        return ids, [folded(text) for text in self._job.texts(ids)]

    def disputes(self, start: int) -> dict[str, Any]:
        with self._record.lock:
            disputed = opinions.disputes(self._job)
            summary = opinions.agreement(opinions.ballots(self._job))
        if disputed:
            summary.append("Until a dispute is settled, the first answer stands.")
        summary = summary or ["No row has a second opinion yet."]
        return self._page(disputed, start, Query(""), {}) | {"summary": summary}

    def _page(self, ids: Sequence, start: int, query: Query, doubts: dict) -> dict[str, Any]:
        entries = []
        for row_id in ids[max(start, 0) :][:_PAGE_LENGTH]:
            pictures = [at for at, field in enumerate(self._job.show(row_id)) if field.is_picture]
            entry = {
                "parts": query.excerpt(self._summary(row_id)),
                "picture": pictures[0] if pictures else None,
                "doubt": _name(doubts.get(row_id)),
                "isFinal": self._job.is_final(row_id),
            }
            with self._record.lock:
                entries.append(entry | self._known(row_id))
        return {"entries": entries, "total": len(ids)}

    def _summary(self, row_id: Any) -> str:
        """Return a row as one line, with its longest text first."""
        texts = sorted((field.text for field in self._job.show(row_id)), key=len, reverse=True)
        return " · ".join(filter(None, texts))


class Site:
    """What a server shows. One that has a start screen overrides the last three methods."""

    _views: Views | None = None

    def open(self, desk: Desk) -> None:
        self._views = Views(desk)

    @property
    def is_open(self) -> bool:
        return self._views is not None

    @property
    def views(self) -> Views:
        if self._views is None:
            raise Refusal("The job has not been set up yet. Load this page again.")
        return self._views

    def preview(self, reading: dict[str, Any] | None = None) -> dict[str, Any]:
        """Return what the start screen shows, having read the file again as `reading` says."""
        raise Refusal("The program has set this job up.")

    def thumbnail(self, row: int, column: int) -> bytes | None:
        """Return the picture that a cell of the preview names."""
        return None

    def start(self, choices: dict[str, Any]) -> None:
        """Set the job up as the start screen's form says, and open its desk."""
        raise Refusal("The job has been set up already. Load this page again.")


def _count_classes(labels: Iterable) -> Counter:
    return Counter(each for label in labels for each in classes_of(label))


def _name(label: Any) -> str | None:
    if isinstance(label, tuple):
        return ", ".join(map(str, label)) or "No tag"
    return None if label is None else str(label)
