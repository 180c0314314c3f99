"""The command and the page, where rows have several tags."""

import json

import numpy as np
import pandas as pd
import pytest
from app_support import (
    Refused,
    Visitor,
    command,
    export,
    read_csv,
    refusal,
    serving,
    store_of,
    text_of,
    write_csv,
)
from tag_support import tickets

from skactive.app import load_model

TAGS = ["--tags", "--classes", "billing,delivery,urgent"]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "tickets.csv"


def labels_in(rows):
    return [json.loads(row["skactive_label"]) for row in rows]


def test_a_whole_job(path, tmp_path):
    truth = tickets(path, 300)
    with serving(path, *TAGS) as url:
        ana = Visitor(url)
        skipped = text_of(ana.row())
        ana.answer(ana.row(), None)
        with pytest.raises(Refused, match="a list of tags"):
            ana.answer(ana.row(), "billing")
        asked = ana.label(truth)
        assert len(set(asked)) == len(asked) < 200 and "drawn at random" in ana.ending()
        assert set(ana.call("state")["offers"]) == {"download", "quality", "more"}
        with pytest.raises(Refused, match="one class a row"):
            ana.act("check", 0.05)
        ana.act("evaluate", 20)
        ana.until(lambda state: state["row"])
        asked += ana.label(truth)
        quality = ana.call("quality")
        assert "F1 score of" in quality["text"][0] and len(quality["tables"][0]["rows"]) == 3
        assert "F1 score of" in ana.download("report")
    rows = export(path, "--save-model", tmp_path / "model.skops")  # the job remembers --tags
    assert labels_in(rows) == list(truth.values())
    sources = {row["text"]: row["skactive_source"] for row in rows}
    assert {text for text, source in sources.items() if source == "queried"} == set(asked)
    assert sources[skipped] == "predicted" and any(not truth[text] for text in asked)

    new = write_csv(tmp_path / "new.csv", [["text"], ["my invoice today"], ["hello my"]])
    command("predict", tmp_path / "model.skops", new, "-o", tmp_path / "out.csv")
    assert labels_in(read_csv(tmp_path / "out.csv")) == [["billing", "urgent"], []]
    model = load_model(tmp_path / "model.skops")
    assert model.classes_[model.predict(pd.read_csv(new))[0] == 1].tolist() == ["billing", "urgent"]


@pytest.fixture(scope="module")
def job_with_a_late_tag(tmp_path_factory):
    """A file whose third tag was added after twelve answers, and its export."""
    path = tmp_path_factory.mktemp("job") / "tickets.csv"
    truth = tickets(path, 40)
    with serving(path, "--tags", "--classes", "billing,delivery") as url:
        ana = Visitor(url)
        ana.label({text: sorted({*tags} - {"urgent"}) for text, tags in truth.items()}, 12)
        ana.call("class", action="add", label="urgent")
        ana.label(truth, 8)
    return path, export(path)


@pytest.mark.parametrize("ending", [".csv", ".jsonl", ".parquet", ".xlsx"])
def test_an_export_reads_back_the_same(job_with_a_late_tag, tmp_path, ending):
    (path, first), output = job_with_a_late_tag, tmp_path / f"again{ending}"
    command("export", path, "--output", output)
    second = export(output, "--tags", "--label-column", "skactive_label")
    assert sum(row["skactive_unconfirmed"] == '["urgent"]' for row in first) == 12
    for before, after in zip(first, second, strict=True):
        assert (before["skactive_source"] == "queried") == (after["skactive_source"] == "known")
        assert before["skactive_unconfirmed"] == after["skactive_unconfirmed"]
    assert labels_in(first) == labels_in(second)


def test_earlier_answers_are_confirmed_in_the_history(path):
    tickets(path, 40)
    with serving(path, *TAGS) as url:
        ana = Visitor(url)
        for tags in (["billing", "urgent"], [], None):
            ana.answer(ana.row(), tags)
        state = ana.call("class", action="add", label="refund")
        assert (state["given"], state["skipped"], state["unconfirmed"]) == (2, 1, 2)
        assert [each["count"] for each in state["classes"]] == [1, 0, 1, 0]
        entries = ana.history(only="unconfirmed")
        assert [each["answer"]["label"] for each in entries] == ["No tag", "billing, urgent"]
        assert ana.answer(entries[0], [])["unconfirmed"] == 1
        assert ana.undo()["unconfirmed"] == 2
        ana.call("class", action="merge", label="urgent", to="billing")
        ana.call("class", action="edit", label="billing", to="money", text="")
        assert len(ana.history(label="money")) == 1
        ana.row()
    assert list(store_of(path).to_dict().values()) == [("money",), (), None]


@pytest.mark.parametrize(
    "spell",
    [
        "|".join,
        "; ".join,
        ", ".join,
        json.dumps,
        repr,
        lambda tags: str(np.array(tags)),
    ],
)
def test_existing_tags_are_read_as_lists_or_with_a_separator(path, spell):
    truth = tickets(path, 30)
    cells = [spell(tags) or "[]" for tags in truth.values()][:24] + [""] * 6
    write_csv(path, [["text", "tags"], *zip(truth, cells, strict=True)])
    rows = export(path, "--tags", "--label-column", "tags")
    assert labels_in(rows)[:24] == list(truth.values())[:24]
    assert [row["skactive_source"] for row in rows] == ["known"] * 24 + ["predicted"] * 6


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("a;b", "more than one separator"),
        ("[a, b]", "Row 4 .* Write a list as"),
        ("[0, 1, 0]", "does not name them"),
        ("none", "may be a tag, or mean no tag"),
    ],
)
def test_unclear_tags_are_refused(path, cell, message):
    write_csv(path, [["text", "tags"], ["one", "a|b"], ["two", "a"], ["three", cell]])
    with pytest.raises(SystemExit, match=message):
        export(path, "--tags", "--label-column", "tags")


def test_what_needs_one_class_a_row_is_refused(path):
    tickets(path, 30)
    assert "not --tags" in refusal("label", path, "--tags", "--find", "urgent")
    with serving(path, "--classes", "a,b") as url:
        Visitor(url).answer(Visitor(url).row(), "a")
    assert "another --store" in refusal("label", path, "--tags")
