"""What a job is working towards. The record keeps it, so it outlasts the server."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from skactive._record.record import Record
from skactive.app._job.project import Project

_FEWEST_TO_START_AFRESH = 20


class Task(NamedTuple):
    """An audit that is under way. Its `kind` is "check", "recall" or "evaluate".

    An audit goes on with its sample only if it gets the same model, and a store holds no model. So
    the model is fitted to the labels as of `since`, the record's length when the task began. That
    is None while a search for a class still lacks its first examples.
    """

    kind: str
    since: int | None
    max_error: float | None = None
    min_recall: float | None = None
    n_samples: int | None = None
    label: Any = None
    max_queries: int | None = None


class Search(NamedTuple):
    """The goal of finding a class, which had the name `label` when the record was `since` long."""

    label: Any
    min_recall: float
    since: int


class Plan(NamedTuple):
    """A job's goal and stage. With no search and no column to check, it is to label everything."""

    task: Task | None = None
    search: Search | None = None
    column_to_check: str | None = None
    starts: Mapping[str, int] = {}  # each task's `since`, so that one that was left can go on
    more_since: int | None = None  # the record's length when someone asked for rows past the stop
    overlap: float = 0  # the share of the answered rows that go to a second person
    earlier_stop: str | None = None  # why the learner had stopped, according to a side file

    @classmethod
    def of(cls, record: Record) -> "Plan":
        plan = cls(**record.plan)
        task, search = (record.plan.get(name) for name in ("task", "search"))
        return plan._replace(task=task and Task(**task), search=search and Search(**search))


def change_plan(record: Record, **changes: Any) -> None:
    with record.lock:
        fields = Plan.of(record)._replace(**changes)._asdict()
        parts = {name: it._asdict() for name, it in fields.items() if isinstance(it, Task | Search)}
        record.set_plan(fields | parts)


def begin_task(project: Project, kind: str, **parameters: Any) -> None:
    """Set the task. If it was begun before, it goes on from that start.

    It starts afresh once the learner has had so many more answers that this pays, or if the labels
    of that time give no model.
    """
    record, starts = project.record, Plan.of(project.record).starts
    name = f"{kind} {parameters.get('max_error', parameters.get('label'))}"
    since = starts.get(name, record.length)
    answers = project.answers().values()
    n_before = sum(answer.number <= since for answer in answers)
    n_new = sum(answer.number > since and answer.purpose != "check" for answer in answers)
    needs_model = kind != "check" or project.suggestions is None
    lacks_model = needs_model and len(set(project.labels_as_of(since).values()) - {None}) < 2
    if lacks_model or n_new > max(_FEWEST_TO_START_AFRESH, n_before / 4):
        since = record.length
    change_plan(record, task=Task(kind, since, **parameters), starts={**starts, name: since})
