"""What the columns mean in the exports of well-known tools.

No column is dropped or changed here unless its name is repeated, because stored ids rest on them.
"""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd

from skactive.app._files import exported
from skactive.app._files.cells import choices_in, folded, spelled
from skactive.app._files.references import PAPER, as_reference
from skactive.app._files.table import Table
from skactive.app._terminal import listed

_RIS_TAGS = {
    **{"title": "TI", "abstract": "AB", "doi": "DO", "authors": "AU"},
    **{"year": "PY", "publication year": "PY", "source title": "T2"},
}


def as_its_tool_means(table: Table) -> Table:
    names = set(map(folded, table.cells))
    # Jira repeats a column for each of an issue's labels, comments and so on.
    table = _with_repeats_joined(table) if "issue key" in names else _with_repeats_numbered(table)
    return next((read(table) for mark, read in _TOOLS if mark <= names), table)


def _with_repeats_joined(table: Table) -> Table:
    columns = {}
    for name in table.cells.columns.unique():
        same = table.cells[[name]]
        joined = ("; ".join(filter(None, map(spelled, row))) for row in same.to_numpy())
        columns[name] = list(joined) if same.shape[1] > 1 else same[name]
    return _with_repeats_numbered(table._replace(cells=pd.DataFrame(columns, table.cells.index)))


def _with_repeats_numbered(table: Table) -> Table:
    names: dict[str, str] = {}
    for name in table.cells:
        unique, number = name, 1
        while folded(unique) in names:
            number += 1
            unique = f"{name} ({number})"
        names[folded(unique)] = unique
    new = [name for name in names.values() if name not in table.cells]
    notes = [f"Columns with a repeated name are now called {listed(new)}."] if new else []
    return table._replace(cells=table.cells.set_axis(names.values(), axis=1)).with_notes(*notes)


def _without(bookkeeping: str, table: Table) -> Table:
    """Keep the columns whose names match a pattern from being shown and learnt from."""
    main = tuple(name for name in table.cells if not re.fullmatch(bookkeeping, folded(name)))
    return table._replace(main_columns=main)


def _label_studio_tasks(table: Table) -> Table:
    """Give each annotation a row, as Label Studio's CSV does, with the task's data as columns."""
    try:
        pairs = [(task, it) for task in table.cells.to_dict("records") for it in _valid(task)]
        fields = pd.DataFrame([dict(task["data"]) for task, _ in pairs], dtype=object)
        answers = pd.DataFrame([_answers(annotation) for _, annotation in pairs], dtype=object)
    except (TypeError, ValueError, KeyError, AttributeError):  # It only has the same column names.
        return table
    tasks = pd.DataFrame([task for task, _ in pairs], dtype=object)
    fields = fields.rename(columns=lambda it: f"data.{it}" if it in [*tasks, *answers] else it)
    cells = pd.concat([tasks, fields, answers], axis=1).set_axis(tasks.index + 1)
    notes = [f"For its answers, pass --label-column {it}" for it in answers if it != "annotator"]
    return _with_repeats_numbered(Table(cells, main_columns=tuple(fields), notes=tuple(notes)))


def _valid(task: dict) -> list[dict]:
    """Return the annotations that count, or a blank one. A reviewer's overrules the others."""
    done = [it for it in task["annotations"] if not it.get("was_cancelled")]
    return [it for it in done if it.get("ground_truth")] or done or [{}]


def _answers(annotation: dict) -> dict[str, Any]:
    who, results = annotation.get("completed_by"), annotation.get("result", [])
    chosen = {str(it["from_name"]): choices_in(it) for it in results if choices_in(it)}
    return chosen | {"annotator": who.get("email") if isinstance(who, dict) else who}


def _papers(table: Table) -> Table:
    """Make each row a reference too, so that it can be exported as one."""
    references = []
    for row in table.cells.rename(columns=folded).to_dict("records"):
        authors = spelled(row.pop("authors", "") or row.pop("author names", ""))
        fields = [("authors", name) for name in re.split(r"; |(?<=\.), ", authors)]
        fields += [(name, spelled(row[name])) for name in row if name not in exported.COLUMNS]
        references.append(as_reference(fields, _RIS_TAGS))
    main = tuple(name for name in table.cells if folded(name) in PAPER)
    return table._replace(main_columns=main, references=tuple(references))


_LABEL_STUDIO = "id|annotation_id|annotator|agreement|(created|updated)_at|lead_time"
_QUALTRICS = (
    r"(start|end|recorded)date|status|ipaddress|progress|duration \(in seconds\)|finished"
    r"|responseid|recipient\w+|externalreference|location\w+|distributionchannel|userlanguage"
)
_SURVEY_MONKEY = "(respondent|collector) id|(start|end) date|(ip|email) address|(first|last) name"
# Each tool is known by a few of its column names.
_TOOLS: list[tuple[set[str], Callable[[Table], Table]]] = [
    ({"data", "annotations"}, _label_studio_tasks),
    ({"annotation_id", "annotator"}, partial(_without, _LABEL_STUDIO)),
    ({"startdate", "responseid"}, partial(_without, _QUALTRICS)),
    ({"start date", "respondent id"}, partial(_without, _SURVEY_MONKEY)),
    ({"title", "author names"}, _papers),  # Embase
    ({"title", "eid"}, _papers),  # Scopus
]
