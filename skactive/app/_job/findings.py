"""What is known to be true of a job: its statements that still stand, in plain words."""

import math
from collections import Counter
from collections.abc import Callable, Sequence, Sized
from typing import Any

import numpy as np

from skactive._page.opinions import is_disputed, is_drawn, lacks_second
from skactive._record.statements import Statement, make_statement, statements
from skactive.app._job import side_file
from skactive.app._job.plan import Plan
from skactive.app._job.project import Project
from skactive.app._terminal import counted
from skactive.audit import Evaluation, TagEvaluation
from skactive.audit._few_errors import KIND as FEW_ERRORS

_MOST_NAMED = 3
_CAUSES = {
    "rows": "the file's rows have changed",
    "settings": "the job's settings have changed",
    "answers": "a label has changed, or too many have proved wrong",
}
_MEASUREMENT = "figures"
_MOST_CONFUSIONS = 10
_HEADINGS = ["Share of this file", "Right when the model says so", "Of its rows, the model finds"]


class Findings:
    """A job's statements. They are judged again whenever its record has grown."""

    def __init__(self, project: Project) -> None:
        self.project, self._record, self.view = project, project.record, project.view()
        self._read: dict[str, tuple[int, list[Statement]]] = {}
        self.running_recall: Callable[[], float] = lambda: 0  # of an audit that is under way
        side_file.carry_over(project, self.view)

    def _all(self, kind: str) -> list[Statement]:
        project, record = self.project, self._record
        with record.lock:
            if not any(entry.details["kind"] == kind for entry in record.statements):
                return []  # This spares a large file the hash of all its rows.
            if kind not in self._read or self._read[kind][0] != record.length:
                found = statements(self.view, kind, project.as_y(project.labels()))
                self._read[kind] = record.length, found
            return self._read[kind][1]

    def standing(self, kind: str) -> list[Statement]:
        return [each for each in reversed(self._all(kind)) if each.withdrawn is None]

    def why_withdrawn(self, kind: str) -> list[str]:
        causes = [_CAUSES[each.withdrawn] for each in self._all(kind)[-1:] if each.withdrawn]
        return [f"An earlier check no longer holds, because {cause}." for cause in causes]

    @property
    def sought(self) -> Any:
        """The class that the job is to find, or None if it has another goal."""
        goal = Plan.of(self._record).search
        return goal and self._record.name_now(goal.label, goal.since)

    def certificate(self) -> Statement | None:
        """Return the best bound on the wrong labels that still holds."""
        found = self.standing(FEW_ERRORS)
        return min(found, key=lambda each: each.values["error_bound"], default=None)

    def recall(self) -> Statement | None:
        """Return the best bound on the recall of the sought class that still holds."""
        found = [it for it in self.standing("recall") if it.values["pos_label"] == self.sought]
        return max(found, key=lambda each: each.values["recall_bound"], default=None)

    def statement(self) -> Statement | None:
        """Return the statement that the job's goal ends in."""
        return self.certificate() if self.sought is None else self.recall()

    def n_found_and_read(self) -> tuple[int, int]:
        labels = self.project.labels()
        return sum(label == self.sought for label in labels.values()), len(labels)

    def recall_bound(self) -> float:
        """Return the share of the sought class that is surely found, by a test or by counting."""
        project, statement, n_found = self.project, self.recall(), self.n_found_and_read()[0]
        n_unlabelled = len(project.ids) - len(project.labels_given())
        by_counting = n_found / (n_found + n_unlabelled) if n_unlabelled else 1
        by_test = statement.values["recall_bound"] if statement else 0
        return max(by_counting, by_test, self.running_recall())

    def about_skips(self) -> str:
        return (
            f"You have skipped {counted(self.project.n_skipped(), 'row')}, and each counts as a "
            "mistake. Label those rows in the history, or ask for less."
        )

    def n_paid_by_audits(self) -> int:
        return sum(answer.purpose == "check" for answer in self.project.answers().values())

    def n_checked_and_corrected(self) -> tuple[int, int]:
        """Count the suggestions that people have looked at, and those that they changed."""
        suggestions, answers = self.project.suggestions, self.project.answers().items()
        assert suggestions is not None
        changed = [it.label != suggestions.at(row) for row, it in answers if it.label is not None]
        return len(changed), sum(changed)

    def second_opinions(self) -> dict[int, str]:
        """Return the rows whose second opinion is still "owed", or is "disputed"."""
        record, ids, found = self._record, self.project.ids, {}
        with record.lock:
            overlap = Plan.of(record).overlap
            for row in self.project.answers() if overlap else ():
                if is_disputed(record, ids[row]):
                    found[row] = "disputed"
                elif lacks_second(record, ids[row]) and is_drawn(record, overlap, ids[row]):
                    found[row] = "owed"
        return found

    def sentences(self) -> list[str]:
        """Return the statement and its limits, or else why an earlier one was withdrawn."""
        statement, counts = self.statement(), Counter(self.second_opinions().values())
        if self.sought is None:
            said = self._about_errors(statement) if statement else self.why_withdrawn(FEW_ERRORS)
        else:
            limits = unchecked(statement.trusted) if statement else self.why_withdrawn("recall")
            said = [self._about_recall(), *limits]
        if counts["owed"]:
            said.append(f"A second opinion is still owed on {counted(counts['owed'], 'row')}.")
        if counts["disputed"]:
            disputes = counted(counts["disputed"], "dispute")
            said.append(f"In {disputes} not yet settled, the first answer stands.")
        return said

    def _about_recall(self) -> str:
        (n_found, n_read), bound = self.n_found_and_read(), self.recall_bound()
        found = f"You found {counted(n_found, 'row')} of “{self.sought}” in {n_read:,} read."
        if not (bound and n_found):
            return f"{found} It is not yet certain what share of all that is."
        if bound == 1:
            return f"{found} With 95% confidence, there are no more."
        return f"{found} With 95% confidence, that is at least {at_least(bound)} of all there are."

    def _about_errors(self, certificate: Statement) -> list[str]:
        project, values = self.project, certificate.values
        bound, had_target = values["error_bound"], values.get("had_target", True)
        counting = ", counting equal rows once" if project.has_copies else ""
        claim = f"with 95% confidence, at most {at_most(bound)} of all labels are wrong{counting}."
        if len(certificate.trusted):
            trusted = counted(len(certificate.trusted), "label")
            rest = f"If they are right, then {claim}" if bound else "You gave the rest."
            said = [f"The {trusted} in the file went unchecked, on trust. {rest}"]
        else:
            done = "The labels passed a check" if had_target else "Your checks are done"
            said = [f"{done}: {claim}" if bound else "Every label is from a person."]
        corrected = "That is after correction, so it holds for the labels that you download"
        if project.suggestions is not None:
            n_changed = np.count_nonzero(certificate.labels != project.suggestions.labels())
            n_by_people = self.n_checked_and_corrected()[1]
            said.append(
                f"{corrected}: people changed {n_by_people:,} of the suggestions, and the model "
                f"{n_changed - n_by_people:,} more."
            )
        elif bound:
            said.append(f"{corrected}.")
        if bound and not had_target:
            said.append("Few rows went into that bound. “Check the result” can show a lower one.")
        if rare := self.too_rare(certificate):
            n_wrong = round(bound * len(certificate.labels))
            said.append(
                f"That says little about {named(rare)}: a class with no more rows than the "
                f"{n_wrong:,} that may be wrong can be mostly missed."
            )
        return said + values.get("caveats", [])

    def too_rare(self, certificate: Statement) -> list:
        """Return the classes that could lose most of their rows within the bound, rarest first."""
        if not certificate.values.get("had_target", True):  # Such a bound says little of any class.
            return []
        counts = Counter(certificate.labels.tolist())
        n_wrong = round(certificate.values["error_bound"] * counts.total())
        classes = sorted(self._record.labels_in_use(), key=counts.__getitem__)
        return [label for label in classes if n_wrong and counts[label] <= n_wrong]


def at_most(share: float) -> str:
    """Return a percentage that is rounded up, so that an upper bound stays true."""
    return f"{math.ceil(round(1000 * share, 6)) / 10:g}%"


def at_least(share: float) -> str:
    return f"{math.floor(round(1000 * share, 6)) / 10:g}%"


def named(classes: Sequence) -> str:
    names = [f"“{label}”" for label in classes[:_MOST_NAMED]]
    if len(classes) > _MOST_NAMED:
        names.append(f"{len(classes) - _MOST_NAMED} more")
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def unchecked(rows: Sized) -> list[str]:
    return [f"The {counted(len(rows), 'label')} in the file went unchecked."] if len(rows) else []


def keep_measurement(findings: Findings, result: Evaluation | TagEvaluation, n_learnt: int) -> None:
    """Keep the figures as a statement, which rests on every label known by now."""
    values: dict[str, Any] = {"n_samples": result.n_samples, "n_learnt": n_learnt}
    if isinstance(result, TagEvaluation):
        by_class = result.shares, result.precision, result.recall
        values |= {"f1": [_plain(result.micro_f1), _plain(result.macro_f1)], "confusions": []}
    else:
        by_class = result.shares, result.precision_on_new_rows, result.recall_on_new_rows
        values |= {"new": _plain(result.accuracy_on_new_rows), "accuracy": _plain(result.accuracy)}
        values["confusions"] = _confusions(result)
    values["classes"] = [[name, *(_plain(it[name]) for it in by_class)] for name in result.shares]
    make_statement(findings.view, _MEASUREMENT, values, result.known_labels, result.known_labels)


def _confusions(result: Evaluation) -> list[list]:
    confusion, classes = result.confusion * (1 - np.eye(len(result.classes))), list(result.shares)
    worst = np.argsort(-confusion, axis=None, kind="stable")[:_MOST_CONFUSIONS]
    return [
        [classes[true], classes[predicted], round(float(confusion[true, predicted]))]
        for true, predicted in zip(*np.unravel_index(worst, confusion.shape), strict=True)
        if confusion[true, predicted] >= 0.5
    ]


def _plain(figure: Any) -> list[float | None]:
    return [None if np.isnan(each) else float(each) for each in figure]


def _interval(figure: Sequence[float | None]) -> str:
    estimate, low, high = figure
    if estimate is None:
        return "not known"
    return f"{round(100 * estimate, 1):g}% ({at_least(low or 0)} to {at_most(high or 0)})"


def how_right(findings: Findings) -> str:
    """Return what the last measurement that still holds has shown, or "" if there is none."""
    if not (standing := findings.standing(_MEASUREMENT)):
        return ""
    figures = standing[0].values
    start = f"After {counted(figures['n_learnt'], 'label')}, the model"
    rows = "this file's rows, counting those that it had learnt from"
    if "f1" in figures:
        micro, macro = map(_interval, figures["f1"])
        return (
            f"{start} had an F1 score of {micro} over all tags, and of {macro} for the average "
            f"tag. That is on {rows}. The score is 100% only if no tag is missed and none is wrong."
        )
    if "new" in figures:  # Stores of format 3 lack it.
        start += f" would get {_interval(figures['new'])} of new rows right. It"
    return f"{start} was right on {_interval(figures['accuracy'])} of {rows}."


def quality(findings: Findings) -> dict[str, Any]:
    """Return the last measurement of the model, as sentences and tables."""
    if not (standing := findings.standing(_MEASUREMENT)):
        text = [*findings.why_withdrawn(_MEASUREMENT), "The model has not been measured."]
        return {"text": text, "tables": []}
    values = standing[0].values

    def name(label: Any) -> str:
        return str(findings.project.record.name_now(label, standing[0].number))

    text = [
        how_right(findings),
        f"This rests on {counted(values['n_samples'], 'row')} drawn at random. The ranges in "
        "brackets are for 95% confidence, each by itself. Those for this file are proven. Any for "
        "new rows are estimates, for rows like the ones here. A model that you download also "
        "learns from these, and from any suggested labels.",
    ]
    noun, rows = "tag" if "f1" in values else "class", "new" if "new" in values else "this file's"
    classes = {
        "title": f"Each {noun}, on {rows} rows",
        "headings": [noun.capitalize(), *_HEADINGS],
        "rows": [[name(label), *map(_interval, it)] for label, *it in values["classes"]],
    }
    confusions = {
        "title": "The commonest confusions in this file",
        "headings": ["True class", "Taken for", "Rows, estimated"],
        "rows": [[name(true), name(other), f"{n:,}"] for true, other, n in values["confusions"]],
    }
    return {"text": text, "tables": [each for each in (classes, confusions) if each["rows"]]}
