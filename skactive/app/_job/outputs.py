"""What a job gives out: its file with a label for every row, and its report."""

from collections import Counter
from datetime import UTC, datetime
from itertools import zip_longest

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader

from skactive import __version__
from skactive._page import opinions
from skactive._page.job import Job
from skactive._record.store_file import Entry
from skactive._utils.rows import take
from skactive.app._features.features import ROWS_AT_ONCE, as_labels, predictions
from skactive.app._files import exported
from skactive.app._files.cells import tidied
from skactive.app._files.exported import FROM_LANGUAGE_MODEL, FROM_MODEL, FROM_PEOPLE, LABELER
from skactive.app._files.table import Table
from skactive.app._job.findings import Findings, quality
from skactive.app._job.project import Project
from skactive.app._terminal import counted, in_chunks


def exported_table(findings: Findings) -> Table:
    """Return the file with its labels, and with the columns that the job's goal and notes add."""
    project, statement = findings.project, findings.statement()
    table = labelled_table(project, None if statement is None else statement.labels)
    added: dict[str, np.ndarray | list] = {}
    if project.suggestions is not None:
        given = project.as_y(project.labels_given())[project.pool_rows]
        own = project.suggestions.labels(of_file=True)
        verdict = np.where(given == own, "confirmed", "corrected")
        added[exported.CHECK] = np.where(pd.isna(given), "unchecked", verdict)
    if second_opinions := findings.second_opinions():
        added[exported.SECOND_OPINION] = project.as_y(second_opinions)[project.pool_rows]
    if unconfirmed := project.unconfirmed():
        open_tags = np.full(len(project.ids), None)
        for tag, rows in unconfirmed.items():
            for row in rows:
                open_tags[row] = [*(open_tags[row] or ()), tag]
        added[exported.UNCONFIRMED] = open_tags[project.pool_rows]
    with project.record.lock:
        notes = {row_id: _as_cell(each) for row_id, each in project.record.notes.items()}
    if notes:
        new = map(notes.get, project.ids[project.pool_rows])
        pairs = zip_longest(project.data.texts.get(exported.NOTE, ()), new)
        added[exported.NOTE] = ["\n".join(filter(None, pair)) or None for pair in pairs]
    return table._replace(cells=table.cells.assign(**added))


def _as_cell(notes: dict[str | None, Entry]) -> str:
    """Return a row's note or, if several people have left one, each behind its writer's name."""
    return "\n".join(
        f"{name}: {note.details['text']}" if name and len(notes) > 1 else note.details["text"]
        for name, note in notes.items()
    )


def labelled_table(project: Project, vouched: np.ndarray | None) -> Table:
    """Return every row of the file with a label, and where that came from.

    `vouched` are the pool's labels that a statement is about. They replace the model's, and so do
    the suggestions if there is no statement.
    """
    data, pool_rows = project.data, project.pool_rows
    label, source, confidence, labeler = (it[pool_rows] for it in _pool_labels(project, vouched))
    if project.suggestions is not None and project.options.suggested_column:
        own = project.suggestions.labels(of_file=True)
        is_open = np.isin(source, FROM_MODEL)
        if vouched is None:  # Equal rows with different suggestions each keep their own.
            differs = is_open & pd.notna(own) & (own != label)
            label[differs], confidence[differs] = own[differs], np.nan
        source[is_open] = np.where(label == own, "suggested", "predicted")[is_open]
    # Rows with one id are one question, but a person vouches only for what they saw or wrote.
    # For instance, 3.10 has the id of 3.1.
    is_answered, shown = source == "queried", project.file_rows[pool_rows]
    copies = np.flatnonzero(is_answered & (shown != np.arange(len(shown))))
    copy, seen = (data.shown.iloc[rows].map(tidied).to_numpy() for rows in (copies, shown[copies]))
    is_answered[copies] = (copy == seen).all(axis=1)
    source[np.isin(source, FROM_PEOPLE) & ~is_answered] = "inferred"
    labeler[~is_answered & (source != FROM_LANGUAGE_MODEL)] = None
    classes = {name: project.class_for(name) for name in set(data.known) - {None}}
    known = np.fromiter(map(classes.get, data.known), dtype=object, count=len(label))
    is_known = pd.notna(known) & project.trusts_file & ~is_answered
    label[is_known], source[is_known], confidence[is_known] = known[is_known], "known", 1
    confidence[is_answered], labeler[is_known] = 1, None
    if LABELER in data.texts:
        labeler[is_known] = [name or None for name in data.texts[LABELER][is_known]]
    unreadable = project.features.unreadable[pool_rows]
    return exported.with_labels(data.table, label, source, confidence, labeler, unreadable)


def _pool_labels(project: Project, vouched: np.ndarray | None) -> tuple[np.ndarray, ...]:
    """Return the label, source, confidence and labeler of each row of the pool."""
    model, given = project.final_model(), project.labels_given()
    classifier = model.calibrated_estimator_
    label, source = as_labels(model.transduction_, classifier), model.label_source_.astype(object)
    if project.suggestions is not None:
        vouched = project.suggestions.labels() if vouched is None else vouched
        source[source == "known"] = "predicted"  # Nobody has given what it was taught.
    if vouched is not None:
        differs = pd.notna(vouched) & (vouched != label)
        label[differs], source[differs] = vouched[differs], "predicted"
    labeler = np.full(len(label), None)
    for row, answer in project.model_answers().items():
        if row not in given and label[row] == answer.label:
            source[row], labeler[row] = FROM_LANGUAGE_MODEL, answer.labeler
    label[list(given)], source[list(given)] = project.as_y(given)[list(given)], "known"
    for row, answer in project.answers().items():
        if answer.label is not None:
            source[row], labeler[row] = "queried", answer.labeler
    confidence, unscored = np.empty(len(label)), np.arange(len(label))
    if not project.has_tags and model._confidence is not None:  # It is that of its predictions.
        is_predicted = np.isin(model.label_source_, FROM_MODEL) & (label == model.transduction_)
        confidence, unscored = model._confidence.copy(), unscored[~is_predicted]
    for span in in_chunks("Predicting", len(unscored), ROWS_AT_ONCE):
        rows = unscored[span]
        confidence[rows] = predictions(classifier, take(project.X, rows), label[rows])[1]
    return label, source, confidence, labeler


def report(findings: Findings, job: Job) -> bytes:
    """Return one HTML file that needs no other, and that runs no script."""
    loader = PackageLoader("skactive.app", "_job")
    environment = Environment(loader=loader, autoescape=True, trim_blocks=True)
    environment.filters["number"] = "{:,}".format
    project = findings.project
    with job.record.lock:
        labels, skips, seconds = Counter[str](), Counter[str](), Counter[str]()
        for row, answer in project.answers().items():
            (skips if answer.label is None else labels)[answer.labeler or "Not named"] += 1
            given = opinions.opinions(job.record, project.ids[row])
            seconds.update(given.keys() - {answer.labeler})
        names = sorted({*labels, *skips, *seconds}, key=lambda name: (-labels[name], name))
        page = environment.get_template("report.html").render(
            findings=findings,
            project=project,
            labels=labels,
            skips=skips,
            people=[[who, *(f"{it[who]:,}" for it in (labels, skips, seconds))] for who in names],
            quality=quality(findings),
            by_models=Counter(answer.labeler for answer in project.model_answers().values()),
            agreement=opinions.agreement(opinions.ballots(job)),
            reader=dict(project.features.steps).get("read"),
            counted=counted,
            version=__version__,
            now=datetime.now(UTC),
        )
    return page.encode(errors="replace")
