"""A batch of rows goes out with `export --next`, and `import` reads its labels back.

Each row is marked with the number of its hand-out in the record. Unlike an id, that mark survives
any spreadsheet, and it says which content and which names of classes the labeler was given.
"""

from argparse import Namespace
from typing import Any, NamedTuple
from xml.sax.saxutils import quoteattr

import numpy as np
import pandas as pd

from skactive._record.record import Author
from skactive._record.store_file import Entry
from skactive._utils.labels import classes_of
from skactive.app._files.cells import TEXT, folded, tidied
from skactive.app._files.exported import LABEL, LABELER
from skactive.app._files.file_labels import Classes, class_in, separator_in, tags_in
from skactive.app._files.formats import check_output, read_table, write_table
from skactive.app._files.identity import as_saved_again
from skactive.app._files.table import Table
from skactive.app._job.project import Project
from skactive.app._job.settings import store_path
from skactive.app._terminal import counted, listed, progress, say

_MARK, _CHOICES, _WHOLE_ROW = "skactive_task", "skactive_choices", "skactive_text"
_ABOUT_THE_BATCH = ["header_row", "no_header", "sheet", "encoding", "separator", "quotes"]


class _Reply(NamedTuple):
    row: int  # its number in the batch's file
    label: Any
    labeler: str


def hand_out(options: Namespace) -> None:
    output = options.output
    if options.next < 1 or not output or options.save_model:
        raise ValueError("--next needs a number above 0 and an --output, and saves no model.")
    check_output(output, [], [".xlsx", ".csv", ".tsv", ".json"])
    if output.exists():
        raise ValueError(f"{output} exists, and may hold someone's labels. Pick another name.")
    project = Project(options)
    if len(project.record.labels_in_use()) < (1 if project.has_tags else 2):
        raise ValueError("The labeler needs to know the classes. List them in --classes.")
    project.open_store()
    rows: list[int] = []
    try:
        with progress("Choosing rows"):
            run = project.start_run()
            rows += run.ask(options.next).tolist()
            if len(rows) < options.next:  # The learner would stop here, but the user wants more.
                run.extend(options.next - len(rows))
                rows += run.ask(options.next - len(rows)).tolist()
        if not rows:
            raise ValueError("No row is left to hand out: each has an answer, or is out already.")
        is_for_label_studio = output.suffix.lower() == ".json"
        write_table(_batch(project, rows, is_for_label_studio), output)
    except BaseException:
        project.record.call_back(project.ids[rows])
        raise
    say(f"Wrote {output} with {counted(len(rows), 'row')}. Rows out: {len(project.record.out):,}.")
    if is_for_label_studio:
        choice = "multiple" if project.has_tags else "single"
        say("Import it into a Label Studio project with this labeling interface:")
        say(f'<View><Text name="row" value="${_WHOLE_ROW}"/>')
        say(f'<Choices name="{LABEL}" toName="row" choice="{choice}">')
        for label in project.record.labels_in_use():
            say(f"  <Choice value={quoteattr(str(label))}/>")
        say("</Choices></View>")
    returned = "ITS_EXPORT" if is_for_label_studio else f"{output} --labeler NAME"
    say(f"When it comes back: skactive import {options.file} {returned}")


def _hand_outs(project: Project) -> dict[str, Entry]:
    return {f"task-{it.number}": it for it in project.record.entries if it.event == "hand-out"}


def _batch(project: Project, rows: list[int], is_for_label_studio: bool) -> Table:
    marks = {entry.sample_id: mark for mark, entry in _hand_outs(project).items()}
    cells = project.data.shown.iloc[project.file_rows[rows]].reset_index(drop=True)
    cells.insert(0, _MARK, [marks[key] for key in project.ids[rows]])
    if is_for_label_studio:  # It shows only fields with plain names, so one has the whole row.
        tasks = cells.to_dict("records")
        for task in tasks:
            task[_WHOLE_ROW] = "\n".join(f"{name}: {task[name]}" for name in project.data.columns)
        return Table(pd.DataFrame({"data": tasks}))
    names = " | ".join(map(str, project.record.labels_in_use()))
    choices = f"Any of: {names}. For none, write []" if project.has_tags else f"One of: {names}"
    cells = cells.assign(**{LABEL: "", LABELER: "", _CHOICES: choices})
    return Table(cells, is_from_spreadsheet=True)


def take_back(options: Namespace) -> None:
    """Save the labels that leave no doubt, and name the others. It can be repeated at will."""
    if not (options.batch or options.call_back):
        raise ValueError("Name the filled-in batch, or pass --call-back.")
    if not store_path(options).exists():
        raise ValueError(f"There is no store {store_path(options)}, so no row is out.")
    project = Project(Namespace(**vars(options) | dict.fromkeys(_ABOUT_THE_BATCH)))
    replies, problems = _read_batch(project, options) if options.batch else ({}, [])
    project.open_store()
    record, n_saved = project.record, 0
    with record.writing():
        for key, said in replies.items():
            try:
                n_saved += bool(said) and _save(project, key, said, options.on_conflict)
            except ValueError as error:
                problems.append(str(error))
    if options.call_back:
        record.call_back(list(replies if options.batch else record.out))
    for problem in problems:
        say(f"  {problem}")
    say(f"Saved {counted(n_saved, 'new label')}. Rows out: {len(record.out):,}.")
    if problems:
        raise ValueError(f"{counted(len(problems), 'row')} left out. Import it again when mended.")


def _read_batch(project: Project, options: Namespace) -> tuple[dict[Any, list[_Reply]], list[str]]:
    """Return the replies for each id in the batch, and a sentence on each row that is in doubt."""
    table, path = read_table(options.batch, options), options.batch
    texts = table.texts.rename(columns=folded)
    marks, cells = texts.get(_MARK), texts.get(folded(options.answer_column))
    if marks is None or cells is None:
        raise ValueError(
            f"{path} needs the column {_MARK} from `export --next`, and its labels in {LABEL} or "
            f"in an --answer-column. It has {listed(texts)}."
        )
    hand_outs = _hand_outs(project)
    entries = {row: hand_outs[mark] for row, mark in marks.map(folded).items() if mark in hand_outs}
    unchanged = _unchanged(project, entries, table)
    replies: dict[Any, list[_Reply]] = {entry.sample_id: [] for entry in entries.values()}
    problems = []
    for row, cell in cells.items():
        # In Label Studio, a task that is submitted with nothing chosen has no tag.
        annotator = _WHOLE_ROW in texts and texts.get("annotator", {}).get(row)
        cell = tidied(cell) or ("[]" if annotator and project.has_tags else "")
        named = tidied(texts.get(LABELER, {}).get(row, ""))
        labeler = f"Label Studio user {annotator}" if annotator else named or options.labeler
        if not cell:
            continue
        if not labeler:
            raise ValueError(f"Row {row} of {path} has no name in {LABELER}. Pass --labeler.")
        try:
            if row not in entries or entries[row].sample_id not in project.position:
                raise ValueError("is no row that this job has handed out and still has.")
            if row not in unchanged and options.on_changed_row != "keep":
                raise ValueError(
                    f"differs from its row in {options.file}. If the label still "
                    "applies, pass --on-changed-row keep."
                )
            label = _read_label(project, entries[row], cell)
            replies[entries[row].sample_id].append(_Reply(row, label, labeler))
        except ValueError as error:
            problems.append(f"Row {row} {error}")
    return replies, problems


def _unchanged(project: Project, entries: dict[int, Entry], batch: Table) -> set[int]:
    """Return the batch's rows that read as they went out, both there and in the job's file."""
    marks = project.record.row_fingerprints or {}
    rows = [row for row, it in entries.items() if marks.get(it.sample_id) == it.fingerprint]
    now = project.data.shown.iloc[[project.file_row(entries[row].sample_id) for row in rows]]
    # Label Studio overwrites a column such as "id" with its own, which is then no main column.
    returned = batch.texts.loc[rows, list(batch.main_columns or batch.texts)]
    now, returned = (it.rename(columns=folded) for it in (now.set_axis(rows), returned))
    names = now.columns.intersection(returned.columns)
    is_same = [_reads_as(now[name], returned[name]) for name in names]
    return set(returned.index[np.all(is_same, axis=0)]) if rows and is_same else set()


def _reads_as(sent: pd.Series, returned: pd.Series) -> pd.Series:
    """Compare cells but for retyping. Beside the cell that was sent, 1,234 is known to be 1234."""
    ungrouped = returned.str.replace(r"^(-?\d{1,3})[.,](\d{3})$", r"\1\2", regex=True)
    return (as_saved_again(sent) == as_saved_again(returned)) | (sent == ungrouped)


def _read_label(project: Project, entry: Entry, cell: str) -> Any:
    """Return the class or the tags that a cell names, through any rename since the hand-out."""
    record, find = project.record, project.spellings.find
    in_use = record.labels_in_use()
    classes = Classes(map(str, [*in_use, *(it.entry.label for it in record.class_changes)]))
    if cell not in classes:  # A spreadsheet may have made 7 of the class 007.
        *names, typed = as_saved_again(pd.Series([*classes.names, cell], dtype=TEXT))
        cell = classes.names[names.index(typed)] if names.count(typed) == 1 else cell
    if project.has_tags:
        tags = tags_in(cell, classes, separator_in([cell], classes))
        then = None if tags is None else tuple(sorted(map(find, tags)))
    else:
        then = find(class_in(cell, classes) or "")
    label = record.name_now(then, since=entry.number)
    if label is None or not set(classes_of(label)) <= set(in_use):
        raise ValueError(f"has the label {cell[:60]!r}, which is no class now.")
    return label


def _save(project: Project, key: Any, said: list[_Reply], on_conflict: str | None) -> bool:
    """Save a row's label, unless it has one from a person already. Return whether it was saved."""
    record, (row, label, labeler) = project.record, said[0]
    for other in said:
        if other.label != label:
            raise ValueError(f"Rows {row} and {other.row} are one row, with different labels.")
    standing, who = project.known().get(project.position[key]), "the file"
    if record.answer_for(key) and record.answers[key].label is not None:
        standing, who = record.answers[key].label, record.answers[key].labeler or "the store"
    if standing is None or (standing != label and on_conflict == "replace"):
        record.save({key: label}, Author(labeler))
        return True
    if standing != label and on_conflict is None:
        raise ValueError(
            f"Row {row} has {label!r}, but {who} has said {standing!r}. Pass --on-conflict keep "
            "for that answer, or replace for the batch's."
        )
    record.call_back([key])
    return False
