"""The job behind `skactive label`: a file's rows, and what the page's buttons do."""

import io
from typing import Any

import numpy as np

from skactive._page.classes import label_named
from skactive._page.desk import Desk
from skactive._page.job import Field, Job, Refusal
from skactive.app._files.cells import as_arrow, concatenated
from skactive.app._files.formats import WRITERS, formats_for
from skactive.app._files.pictures import as_jpeg
from skactive.app._files.table import Table
from skactive.app._job.findings import Findings, quality
from skactive.app._job.outputs import exported_table, labelled_table, report
from skactive.app._job.plan import Plan, Search, Task, begin_task, change_plan
from skactive.app._job.progress import Progress
from skactive.app._job.project import Project
from skactive.app._job.questions import Questions

ROLES = ["label_column", "id_column", "suggested_column", "confidence_column"]
_USUAL_RECALL = 0.95
_FORMATS = {".xlsx": "Excel", ".jsonl": "JSON Lines", ".parquet": "Parquet"}


class FileJob(Job):
    """A file's rows as the page shows them. `about` describes the class to find."""

    def __init__(self, project: Project, about: str | None = None) -> None:
        self._project, self.record, self.ids = project, project.record, project.position
        listed = project.data.classes.names if project.options.classes else []
        self.given_classes = [project.spellings[name] for name in listed]
        self.has_tags = project.has_tags
        self._findings, self.desk = Findings(project), Desk(self)
        self._questions = Questions(self._findings, self.desk)
        self._take_goal(about)
        self.overlap = Plan.of(self.record).overlap
        self._progress = Progress(self._findings, self._questions)
        self._questions.start()

    def close(self) -> None:
        self._questions.close()

    def _take_goal(self, about: str | None) -> None:
        """Begin the goal that the options name, unless the job has begun it already."""
        options, record = self._project.options, self.record
        if options.overlap is not None:
            change_plan(record, overlap=options.overlap)
        if options.suggested_column != Plan.of(record).column_to_check:
            change_plan(record, search=None, task=None, column_to_check=options.suggested_column)
        if options.find == "" and Plan.of(record).search:
            change_plan(record, search=None, task=None)
        sought = self._project.to_find
        if sought is None:
            return
        record.describe_classes({sought: about or record.classes.get(sought, "")})
        if len(self.classes()) < 2 and isinstance(sought, str):
            record.describe_classes({f"Not {sought}": ""})
        if sought != self._findings.sought:
            self._find(sought, _USUAL_RECALL)

    def choices(self) -> dict[str, Any]:
        """Return the job's settings as the start screen shows them."""
        project, sought = self._project, self._findings.sought
        columns = {role: getattr(project.options, role) for role in ROLES}
        given = {role: name and project.data.named(name) for role, name in columns.items()}
        given |= {"tags": self.has_tags, "find": None if sought is None else str(sought)}
        given["about"] = self.record.classes.get(sought)
        return {"given": given, "hasAnswers": bool(self.record.answers)}

    def name_of(self, row_id: Any) -> str | None:
        data = self._project.data
        return str(row_id) if data.id_column and data.id_column not in data.columns else None

    def file_labels(self) -> dict:
        known, ids = self._project.known(), self._project.ids
        return self._project.cached("by id", known, lambda: {ids[at]: known[at] for at in known})

    def show(self, row_id: Any) -> list[Field]:
        pictures, cells = self._project.features.pictures, self._project.shown(row_id)
        return [Field(name, text, name in pictures and bool(text)) for name, text in cells.items()]

    def texts(self, ids: list) -> list[str]:
        """A row is also found by its id, and by other columns that are not shown."""
        data, rows = self._project.data, np.fromiter(map(self._project.file_row, ids), np.intp)
        hidden = [] if data.path.is_dir() else [it for it in data.content if it not in data.columns]
        columns = [*(data.shown[it] for it in data.columns), *(data.texts[it] for it in hidden)]
        return concatenated((as_arrow(each).take(rows) for each in columns), " ").to_pylist()

    def picture(self, row_id: Any, field: int) -> bytes | None:
        shown = dict(enumerate(self.show(row_id))).get(field)
        folder = self._project.data.folders[self._project.file_row(row_id)]
        return as_jpeg(folder, shown.text) if shown and shown.is_picture else None

    def likeliest(self, row_id: Any) -> list:
        return self._questions.hints.likeliest(self._project.position[row_id])

    def suggestion(self, row_id: Any) -> Any:
        suggestions, task = self._project.suggestions, self._questions.task
        # A measurement must not lean towards the labels that its model has learnt from.
        if suggestions is None or (task and task.kind != "check"):
            return None
        return suggestions.at(self._project.position[row_id])

    def doubts(self) -> dict:
        """A label that someone has looked at again is doubted no longer."""
        ids, doubts = self._project.ids, self._questions.hints.doubts()
        known = self._project.known()
        reviewed = {
            row
            for row, answer in self._project.answers().items()
            if (answer.event == "correction" or row in known)
            and "undoes" not in (answer.details or {})
        }
        return {ids[row]: label for row, label in doubts.items() if row not in reviewed}

    def status(self) -> dict[str, Any]:
        project = self._project
        about = {"title": project.data.path.name, "hasSettings": True, "rows": len(project.ids)}
        return self._progress.status() | about | {"known": len(project.known())}

    def downloads(self) -> list[list[str]]:
        data = self._project.data
        own = ".ris" if data.table.references else data.path.suffix.lower()
        tables = [
            [ending, f"The labelled file, as {_FORMATS.get(ending, ending[1:].upper())}"]
            for ending in sorted(formats_for(data.table), key=lambda each: each != own)
        ]
        model = [".skops", "The model, to label other files"]
        return [*tables, model, ["report", "A report, to read or print"]]

    def quality(self) -> dict[str, Any]:
        return quality(self._findings)

    def download(self, what: str) -> tuple[str, bytes]:
        path = self._project.data.path
        if what == "report":
            return f"{path.stem}-report.html", report(self._findings, self)
        if what not in (*formats_for(self._project.data.table), ".skops"):
            raise Refusal(f"There is no format {what!r}.")
        content = io.BytesIO()
        try:
            if what == ".skops":
                return f"{path.stem}-model.skops", self._project.saved_model()
            WRITERS[what](self._table(), content)
        except ValueError as error:
            raise Refusal(str(error)) from error
        return f"{path.stem}-labelled{what}", content.getvalue()

    def _table(self) -> Table:
        try:
            self.record.refresh()
        except (OSError, ValueError):  # The page says so. This rescues the answers in memory.
            return labelled_table(self._project, None)
        return exported_table(self._findings)

    def act(self, action: str, value: Any) -> None:
        match action:
            case "check" | "distrust" | "fix" | "find" if self.has_tags:
                raise Refusal("That needs one class a row. For tags, ask how good the model is.")
            case "check":
                self._check(_share(value, "error"))
            case "distrust" if self._project.options.label_column:
                max_error = _share(value, "error")
                self._distrust()
                self._check(max_error)
            case "fix" if self._project.suggestions or self._project.known():
                max_queries = self._findings.n_paid_by_audits() + _count(value)
                if self._project.suggestions is None:
                    self._distrust()
                begin_task(self._project, "check", max_queries=max_queries)
            case "evaluate":
                self._need_two_classes()
                begin_task(self._project, "evaluate", n_samples=_count(value))
            case "find" if isinstance(value, dict):
                recall = 1 if value.get("recall") == 1 else _share(value.get("recall"), "recall")
                self._find(label_named(self, str(value.get("label"))), recall)
            case "everything":
                change_plan(self.record, search=None, task=None)
            case "leave" | "pause":
                change_plan(self.record, task=None)
            case "more":
                change_plan(self.record, more_since=self.record.length)
            case _:
                raise Refusal(f"There is no action {action!r}.")
        self._questions.problem = None
        self.desk.call_in()

    def _check(self, max_error: float) -> None:
        if self._project.suggestions is None:
            self._need_two_classes()
        if self._project.n_skipped() > max_error * len(self.ids):
            raise Refusal(f"That check cannot pass. {self._findings.about_skips()}")
        begin_task(self._project, "check", max_error=max_error)

    def _distrust(self) -> None:
        self._project.check_file_labels()
        change_plan(self.record, search=None, column_to_check=self._project.options.label_column)

    def _need_two_classes(self) -> None:
        if not self._project.has_two_classes():
            raise Refusal("That needs labels of at least two classes. Label some more first.")

    def _find(self, label: Any, min_recall: float) -> None:
        search = Search(label, min_recall, self.record.length)
        change_plan(self.record, search=search, task=Task("recall", None, min_recall=min_recall))


def _count(value: Any) -> int:
    if not isinstance(value, int) or value < 1:
        raise Refusal("The number of rows must be a whole number above 0.")
    return value


def _share(value: Any, name: str) -> float:
    if not isinstance(value, float) or not 0 < value < 1:
        raise Refusal(f"The {name} must be above 0% and below 100%.")
    return value
