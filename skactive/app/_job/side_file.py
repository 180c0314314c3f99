"""Reading the state that the command once kept beside a store of format 2.

The store's migration carries that file over as it is. What it says goes by the pool's order, so
only the command can turn it into entries of the record.
"""

import json
from hashlib import blake2b
from typing import Any

import numpy as np

from skactive._record.pool_record import PoolRecord
from skactive._record.statements import make_statement
from skactive.app._job.plan import Task, change_plan
from skactive.app._job.project import Project
from skactive.app._terminal import say
from skactive.audit._few_errors import KIND

_CAVEAT = (
    "An earlier version made that check, and did not note the rows' content. It holds only if no "
    "row was edited before this version first opened the job."
)


def carry_over(project: Project, view: PoolRecord) -> None:
    """Turn the side file into entries, once."""
    record = project.record
    old = record.preferences.get("side file")
    if not old:
        return
    classes = [project.spellings.add(name) for name in old.get("classes", [])]
    record.describe_classes({label: record.classes.get(label, "") for label in classes})
    ids = dict(zip(project.keys, project.ids, strict=True))
    record.postpone(
        ids[it] for it in old.get("later", []) if it in ids and ids[it] not in record.answers
    )
    record.note("chart", job="page", points=old.get("chart", []))

    pool = _digest(project.keys.tolist())
    if old.get("certificate") and not _keep_certificate(project, view, old["certificate"], pool):
        say("An earlier check no longer holds, because the rows or their labels have changed.")
    if old.get("check"):
        change_plan(record, task=Task("check", record.length, old["check"]["max_error"]))
    stop = old.get("stopped")
    if stop and stop["pool"] == pool and stop["reason"] != "checked":
        change_plan(record, earlier_stop=stop["reason"])
    # Last, so that a crash before this line only repeats the steps above.
    record.set_preferences({"side file": None})


def _keep_certificate(project: Project, view: PoolRecord, kept: dict[str, Any], pool: str) -> bool:
    """Make a statement of the certificate if it still holds, and return whether it does."""
    labels, rows = project.labels(), kept["rows"]
    as_text = [None if labels.get(row) is None else str(labels[row]) for row in rows]
    if kept["of"] != _digest([pool, as_text]):
        return False
    names = np.array([project.spellings.add(name) for name in kept["names"]], dtype=object)
    certified = names[kept["codes"]]
    if any(label not in (None, certified[row]) for row, label in labels.items()):
        return False
    values: dict[str, Any] = {"error_bound": kept["bound"], "delta": 0.05}
    if project.options.id_column:  # Ids from content would have changed with the content.
        values["caveats"] = [_CAVEAT]
    known = project.as_y({row: certified[row] for row in rows})
    make_statement(view, KIND, values, certified, known, survives_merges=True)
    return True


def _digest(value: list) -> str:
    return blake2b(json.dumps(value).encode(), digest_size=16).hexdigest()
