"""What a job hands over: its labelled table, and the content of its report."""

from collections import Counter
from typing import Any

import numpy as np

from skactive._page import opinions
from skactive.app import _wording
from skactive.app._cells import UNCONFIRMED
from skactive.app._findings import Findings
from skactive.app._table import Table
from skactive.app._terminal import counted


def exported_table(findings: Findings) -> Table:
    """Return the file with its labels, and with the columns that the job's goal and notes add."""
    project, statement = findings.project, findings.statement()
    suggested = None if project.suggestions is None else project.suggestions.labels()
    vouched = None if statement is None else statement.labels
    table = project.labelled_table(suggested if vouched is None else vouched)
    added = {}
    if suggested is not None:
        checks = np.full(len(suggested), "unchecked", dtype=object)
        for row, label in project.labels().items():
            if label is not None:
                checks[row] = "confirmed" if label == suggested[row] else "corrected"
        added["skactive_check"] = checks[project.pool_rows]
    unconfirmed = project.unconfirmed() if project.has_tags else {}
    if unconfirmed:
        open_tags = np.full(len(project.ids), None)
        for tag, rows in unconfirmed.items():
            for row in rows:
                open_tags[row] = [*(open_tags[row] or ()), tag]
        added[UNCONFIRMED] = open_tags[project.pool_rows]
    with project.record.lock:
        notes = {row_id: note.details["text"] for row_id, note in project.record.notes.items()}
    if notes:
        added["skactive_note"] = np.fromiter(map(notes.get, project.ids), object)[project.pool_rows]
    return table._replace(cells=table.cells.assign(**added))


def report_sections(findings: Findings, ballots: dict, n_disputes: int) -> list[dict[str, Any]]:
    project, statement = findings.project, findings.statement()
    result = findings.sentences()
    if statement is None and findings.sought is not None:
        result.insert(0, _wording.recall_bound(findings.sought, *findings.n_found_and_read(), None))
    elif statement is None:
        result.insert(0, "No check stands, so nothing is guaranteed about these labels.")
    quality = findings.quality()
    sections = [
        {"title": "The result", "text": result},
        {"title": "What it rests on", "text": _grounds(findings)},
        {"title": "How good the model is", "text": quality["text"]},
        *quality["tables"],
        _people(findings),
    ]
    if ballots:
        summary, table, _ = opinions.agreement(ballots)
        summary.append(f"Disputes that are not settled: {n_disputes:,}.")
        sections.append({"title": "Second opinions", "text": summary, **table})
    described = [[label, text] for label, text in project.record.classes.items() if text]
    guidelines = project.record.preferences.get("guidelines")
    if described or guidelines:
        table = {"headings": ["Class", "Description"], "rows": described}
        sections.append(
            {"title": "Guidelines", "text": [guidelines] if guidelines else [], **table}
        )
    return sections


def _grounds(findings: Findings) -> list[str]:
    project = findings.project
    answers = project.answers().values()
    n_skipped = sum(answer.label is None for answer in answers)
    settings = {name: value for name, value in project.record.settings.items() if value is not None}
    copies = f", {len(project.ids):,} of them different" if project.has_copies else ""
    n_known = len(project.known())
    grounds = [
        f"The file has {counted(len(project.pool_rows), 'row')}{copies}. Their content has the "
        f"hash {findings.view.content}.",
        f"People gave {counted(len(answers) - n_skipped, 'label')} and skipped {n_skipped:,}."
        + (f" The file brought {n_known:,} that were taken on trust." if n_known else ""),
        f"The model is {project.learner.estimator}, on the columns "
        f"{', '.join(project.data.columns)}. Settings: "
        f"{'; '.join(f'{name} = {value}' for name, value in settings.items()) or 'the defaults'}.",
        "“Wrong” means other than these people would answer, and a skipped row counts as wrong. A "
        "statement is withdrawn when a row, a setting or an answer that it rests on changes.",
    ]
    if project.suggestions is not None:
        suggested = project.suggestions.labels()
        given = {row: label for row, label in project.labels().items() if label is not None}
        n_confirmed = sum(label == suggested[row] for row, label in given.items())
        grounds.insert(
            2,
            f"Of the suggestions, {n_confirmed:,} were confirmed, {len(given) - n_confirmed:,} "
            f"corrected and {len(suggested) - len(given):,} left unchecked.",
        )
    return grounds


def _people(findings: Findings) -> dict[str, Any]:
    project = findings.project
    answers = project.answers()
    labels, skips, seconds = Counter(), Counter(), Counter()  # type: ignore[var-annotated]
    for row, answer in answers.items():
        (skips if answer.label is None else labels)[answer.labeler or "Not named"] += 1
        said = opinions.opinions(project.record, project.ids[row])
        seconds.update(said.keys() - {answer.labeler})
    names = sorted({*labels, *skips, *seconds}, key=lambda name: -labels[name])
    return {
        "title": "Who labelled how much",
        "headings": ["Person", "Labels", "Skips", "Other opinions"],
        "rows": [[name, *(f"{it[name]:,}" for it in (labels, skips, seconds))] for name in names],
    }
