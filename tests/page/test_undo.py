"""Undo follows one list of a person's steps, whatever their kind."""

import random

import pytest
from app_support import CLASSES, Refused, Visitor, messages, serving, store_of

from skactive._page import opinions
from skactive._page.desk import Desk
from skactive._page.job import Field, Job
from skactive._page.server import make_app
from skactive._page.views import Site
from skactive._record.record import Author, Record


@pytest.fixture
def ana(path):
    messages(path, 60)
    with serving(path, *CLASSES, "--overlap", "1") as url:
        yield Visitor(url)


def job_as_stored(path):
    record = Record.open(store_of(path).path)
    answers = {key: (it.label, it.labeler) for key, it in record.answers.items()}
    notes = {
        key: [it.details["text"] for it in each.values()] for key, each in record.notes.items()
    }
    return answers, notes, record.classes, record.guidelines, set(record.postponed)


def test_steps_of_every_kind_are_undone_in_reverse_order(ana, path):
    def change(action, **body):
        return lambda: ana.call("class", action=action, **body)

    first = ana.row()
    steps = [
        lambda: ana.answer(first, "ham"),
        lambda: ana.call("note", key=first["key"], text="Unsure"),
        lambda: ana.call("note", key=first["key"], text="Sure"),
        change("add", label="odd"),
        lambda: ana.answer(ana.row(), "odd"),
        change("edit", label="odd", to="rare", text="Seldom seen"),
        lambda: ana.answer(ana.history()[-1], "spam"),
        change("merge", label="rare", to="spam"),
        lambda: ana.call("later", key=ana.row()["key"]),
        change("guidelines", text="Read it all."),
        change("remove", label="spam"),
    ]
    before = []
    for step in steps:
        before.append(job_as_stored(path))
        step()
        assert job_as_stored(path) != before[-1]
    for state in reversed(before):
        assert ana.undo()["said"].startswith("Undone: ")
        assert job_as_stored(path) == state
    assert ana.call("state")["undo"] is None


def test_a_step_that_someone_has_built_on_is_not_undone_and_nor_is_another(ana, path):
    ben = Visitor(ana.url, "Ben")
    for _ in range(2):
        ana.answer(ana.row(), "ham")
    for _ in range(2):
        ben.answer(ben.row(), "ham")
    before = job_as_stored(path)
    with pytest.raises(Refused, match="Ben has given a second opinion"):
        ana.undo()
    ana.call("class", action="add", label="odd")
    ben.answer(row := ben.row(), "odd")
    with pytest.raises(Refused, match="Ben has used that class"):
        ana.undo()
    assert ben.undo()["row"]["key"] == row["key"]
    ana.undo()
    assert job_as_stored(path) == before


def test_undoing_an_answer_brings_back_the_models_that_it_overruled(path):
    messages(path, 20)
    with serving(path, *CLASSES) as url:
        ana, record = Visitor(url), store_of(path)._record
        ana.answer(ana.row(), "ham")
        ana.undo()
        record.refresh()
        record.save(dict.fromkeys(record.withdrawn, "spam"), Author("llm", by_model=True))
        ana.answer(ana.row(), "ham")
        ana.undo()
    record.refresh()
    assert [(it.label, it.by_model) for it in record.answers.values()] == [("spam", True)]


class Rows(Job):
    """A job with no model, whose every row gets a second opinion."""

    ids, given_classes, overlap = range(12), ("a", "b"), 1

    def __init__(self, has_tags):
        self.record, self.has_tags = Record(), has_tags
        self.record.describe_classes(dict.fromkeys(self.given_classes, ""))

    def show(self, row_id):
        return [Field("text", f"row {row_id}")]

    def status(self):
        return {"rest": {"mark": "done"}}

    def act(self, action, value):
        raise NotImplementedError


def random_step(rng, state, history):
    """Return the path and the body of something that this person's page could send."""
    names = [each["name"] for each in state["classes"]] or ["a"]
    name, other, new = rng.choice(names), rng.choice(names), rng.choice("abcd")
    row = rng.choice([state["row"], state["row"], *history[:1], *history[-1:]]) or {"key": ""}
    label = rng.choice([None, *[sorted({name, other}) if state["hasTags"] else name] * 4])
    answer = {"key": row["key"], "label": label, "replacing": (row.get("answer") or {}).get("time")}
    return rng.choice(
        [
            *[("answer", answer)] * 6,
            ("later", {"key": row["key"]}),
            ("note", {"key": row["key"], "text": rng.choice(["", "x", "y"])}),
            ("class", {"action": "add", "label": new}),
            ("class", {"action": "edit", "label": name, "to": new, "text": new, "words": other}),
            ("class", {"action": "merge", "label": name, "to": other}),
            ("class", {"action": "remove", "label": name}),
            ("undo", {"step": state["undo"] or 0}),
        ]
    )


@pytest.mark.parametrize("seed", range(4))
def test_whatever_two_people_do_undo_restores_the_job_as_it_was_just_before(seed):
    rng, job, site = random.Random(seed), Rows(has_tags=seed % 3 == 0), Site()
    site.open(desk := Desk(job))
    client, record = make_app(site, "t", {"localhost"}, is_shared=False).test_client(), job.record

    def call(name, path, **body):
        desk.offer(job.ids, Author(purpose="fit"))
        reply = client.post(f"/api/{path}?token=t", json={"name": name, "browser": "b", **body})
        assert reply.status_code in (200, 409), reply.text
        return reply.json

    def as_people_see_it():
        answers = {key: (it.label, it.labeler) for key, it in record.answers.items()}
        notes = {
            key: {who: it[who].details["text"] for who in it} for key, it in record.notes.items()
        }
        classes = {name: record.classes.get(name, "") for name in job.classes()}
        late = {key: set(record.unconfirmed(key)) for key in answers}
        return answers, notes, classes, record.keywords, opinions.ballots(job), late

    for _ in range(150):
        name, before, length = rng.choice(["Ana", "Ben"]), as_people_see_it(), record.length
        history = call(name, "history", search="", start=0)["entries"]
        path, body = random_step(rng, call(name, "state"), history)
        state = call(name, path, **body)
        if path != "undo" and record.length > length and rng.random() < 0.4:
            assert call(name, "undo", step=state["undo"])["said"].startswith("Undone")
            assert as_people_see_it() == before, (path, body)
