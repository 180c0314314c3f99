"""Rows go out with `export --next`, and their labels come back with `import`."""

import json
from xml.etree import ElementTree

import pandas as pd
import pytest
from app_support import (
    Visitor,
    command,
    export,
    messages,
    refusal,
    serving,
    store_of,
    text_of,
    write_csv,
)
from tag_support import tickets

from skactive.app._files import formats

CLASSES = ["--classes", "ham,spam"]
LABEL = "skactive_label"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.csv"


@pytest.fixture
def truth(path):
    return messages(path, 60)


def hand_out(path, n, *options, name="batch.csv"):
    batch = path.with_name(name)
    command("export", path, "--next", n, "-o", batch, *options)
    return batch


def sheet(batch):
    return pd.read_csv(batch, dtype=str, keep_default_na=False)


def fill(batch, labels, **columns):
    sheet(batch).assign(**{LABEL: labels}, **columns).to_csv(batch, index=False)


def record(path):
    return store_of(path)._record


def answers(path):
    return [(entry.label, entry.labeler) for entry in record(path).answers.values()]


def test_a_sorted_and_partly_filled_workbook_comes_back_with_its_labelers(path, truth):
    batch = hand_out(path, 10, *CLASSES, name="batch.xlsx")
    rows = pd.read_excel(batch, engine="openpyxl").sort_values("text").iloc[1:, ::-1]
    given = {text: truth[text] for text in rows["text"][:6]}
    rows[LABEL] = rows["text"].map(given).str.upper()
    rows["skactive_labeler"] = ["Ben", *[None] * 8]
    rows.to_excel(batch, index=False)
    assert "--labeler" in refusal("import", path, batch)
    for _ in range(2):
        command("import", path, batch, "--labeler", "Ana")
    assert [name for _, name in answers(path)] == ["Ben", *["Ana"] * 5]
    assert (len(record(path).out), record(path).n_paid) == (4, 10)
    exported = export(path)
    assert {it["text"]: it[LABEL] for it in exported if it["skactive_source"] == "queried"} == given


def test_neither_an_open_page_nor_another_batch_asks_for_rows_that_are_out(path, truth):
    with serving(path, *CLASSES) as url:
        batches = [hand_out(path, 20, name=name) for name in ("one.csv", "two.csv")]
        out = {text for batch in batches for text in sheet(batch)["text"]}
        assert len(out) == 40
        ana = Visitor(url)
        assert not out & set(ana.label(truth, 5))
        command("import", path, batches[0], "--call-back")
        assert len(record(path).out) == 20
        command("import", path, "--call-back")
        assert not record(path).out and text_of(ana.row()) in truth


def test_a_page_that_waits_for_rows_says_so_and_gets_them_once_they_are_called_back(path, truth):
    batch = hand_out(path, 57, *CLASSES)
    with serving(path) as url:
        ana = Visitor(url)
        ana.label(truth, 3)
        state = ana.call("state")
        assert state["row"] is None and "57 rows" in state["rest"]["text"][0]
        command("import", path, "--call-back")
        assert text_of(ana.row()) in set(sheet(batch)["text"])
    fill(batch, "ham")
    command("import", path, batch, "--labeler", "Ben")  # A late answer is still taken.
    assert len(answers(path)) == 60


def test_a_measurement_on_the_page_waits_for_the_rows_that_are_out(path, truth):
    with serving(path, *CLASSES) as url:
        ana = Visitor(url)
        ana.label(truth, 20)
        batch = hand_out(path, 37)
        ana.act("evaluate", 50)
        assert not set(ana.label(truth, 3)) & set(sheet(batch)["text"])
        state = ana.call("state")
        assert state["row"] is None and "37 rows" in state["rest"]["text"][0]
        fill(batch, sheet(batch)["text"].map(truth))
        command("import", path, batch, "--labeler", "Ben")
        ana.until(lambda state: state["measured"])


def test_batches_go_on_past_the_stop_until_no_row_is_left(path):
    truth, seen = messages(path, 200), []
    for number, size in enumerate([100, 60, 60]):
        batch = hand_out(path, size, *CLASSES, name=f"{number}.csv")
        seen += sheet(batch)["text"].tolist()
        fill(batch, sheet(batch)["text"].map(truth))
        command("import", path, batch, "--labeler", "Ana")
    assert sorted(seen) == sorted(truth)
    assert "No row is left" in refusal("export", path, "--next", 1, "-o", path.with_name("z.csv"))


def test_a_failed_write_leaves_no_row_out_and_no_sheet_is_overwritten(path, truth, monkeypatch):
    def full_disk(table, file):
        raise OSError(28, "No space left on device")

    arguments = ["export", path, "--next", 5, "-o", path.with_name("batch.csv")]
    assert "--classes" in refusal(*arguments)
    with monkeypatch.context() as patch:
        patch.setitem(formats.WRITERS, ".csv", full_disk)
        assert "No space left" in refusal(*arguments, *CLASSES)
    assert not record(path).out
    command(*arguments)
    assert "may hold someone's labels" in refusal(*arguments)
    assert len(record(path).out) == 5


@pytest.mark.parametrize("options", [[], ["--id-column", "code"]])
def test_a_spreadsheet_may_retype_the_batch_and_the_file(path, options):
    header, days = ["code", "day", "text", "sum"], range(13, 29)
    write_csv(path, [header, *([f"{i:03}", f"2024-03-{i}", f"=a b {i}", i**3] for i in days)])
    batch = hand_out(path, 4, "--classes", "007,true", *options)
    rows = sheet(batch).assign(**{LABEL: ["7", "TRUE", "7", "TRUE"]})
    rows["sum"] = [f"{int(cell):,}" for cell in rows["sum"]]
    rows["day"] = pd.to_datetime(rows["day"]).dt.strftime("%d.%m.%y")
    rows.to_csv(batch, index=False, sep=";", encoding="utf-16")
    write_csv(path, [header, *([i, f"3/{i}/2024", f"=a b {i}", i**3] for i in days)])
    command("import", path, batch, "--labeler", "Ana")
    assert answers(path) == [("007", "Ana"), ("true", "Ana")] * 2


def test_rows_in_doubt_are_named_and_stay_out_while_the_others_are_saved(path, capsys):
    rows = [[i, f"the message number {i}"] for i in range(30)]
    write_csv(path, [["id", "text"], *rows])
    batch = hand_out(path, 7, *CLASSES, "--id-column", "id")
    filled = sheet(batch).assign(**{LABEL: ["ham", "eggs", "ham", "ham", "ham", "ham", "spam"]})
    ids = [int(text.split()[-1]) for text in filled["text"]]
    filled.loc[2, "text"] = "edited in the sheet"
    rows[ids[3]][1] = "edited in the file"
    filled.loc[4, "skactive_task"] = "task-9999"
    record(path).save({ids[5]: "spam"})
    pd.concat([filled, filled[6:].assign(**{LABEL: "ham"})]).to_csv(batch, index=False)
    write_csv(path, [["id", "text"], *rows])
    arguments = ["import", path, batch, "--labeler", "Ana"]
    assert "6 rows left out" in refusal(*arguments)
    said = capsys.readouterr().out
    for words in ["Row 3 has the label 'eggs'", "Row 4 differs", "Row 5 differs", "Row 6 is no"]:
        assert words in said
    assert "Row 7 has 'ham', but the store has said 'spam'" in said and "Rows 8 and 9" in said
    assert answers(path) == [("spam", None), ("ham", "Ana")] and len(record(path).out) == 5

    assert "5 rows left out" in refusal(*arguments, "--on-conflict", "keep")
    assert answers(path)[0] == ("spam", None)
    choices = ["--on-conflict", "replace", "--on-changed-row", "keep", "--classes", "eggs"]
    assert "2 rows left out" in refusal(*arguments, *choices)
    assert [label for label, _ in answers(path)] == ["ham", "ham", "eggs", "ham", "ham"]


def test_labels_follow_their_classes_through_renames(path, truth):
    batch = hand_out(path, 4, "--classes", "ham,spam,eggs")
    for old, new in [("ham", "good"), ("spam", "ham"), ("eggs", None)]:
        record(path).rename_class(old, new)
    fill(batch, ["ham", "spam", "good", "eggs"])
    assert "1 row left out" in refusal("import", path, batch, "--labeler", "Ana")
    assert [label for label, _ in answers(path)] == ["good", "ham", "good"]


def test_tags_come_back_and_say_nothing_of_a_tag_that_was_added_meanwhile(path):
    tickets(path, 40)
    batch = hand_out(path, 5, "--tags", "--classes", "billing,delivery,urgent")
    record(path).save({next(reversed(record(path).out)): ("billing",)})
    record(path).add_class("refund")
    fill(batch, ["Urgent; billing", "[]", "delivery | urgent", "", ""], skactive_labeler="Ana")
    command("import", path, batch)
    labels = [label for label, _ in answers(path)[1:]]
    assert labels == [("billing", "urgent"), (), ("delivery", "urgent")]
    assert all(record(path).unconfirmed(key) == ["refund"] for key in record(path).answers)


def label_studio_export(tasks, chosen, form):
    """Return what Label Studio exports once user 3 has chosen these. None leaves a task open."""
    exported = []
    for number, (task, choices) in enumerate(zip(tasks, chosen, strict=True)):
        if form == "json":
            result = [{"from_name": LABEL, "type": "choices", "value": {"choices": choices}}]
            done = [{"completed_by": 3, "result": result if choices else []}]
            exported.append(task | {"id": number, "annotations": [] if choices is None else done})
        elif choices is not None:
            value = choices[0] if len(choices) == 1 else json.dumps({"choices": choices})
            answer = {LABEL: value} if choices else {}
            about = {"id": number, "annotator": 3, "annotation_id": number}
            exported.append(task["data"] | answer | about)
    return pd.DataFrame(exported).to_csv(index=False) if form == "csv" else json.dumps(exported)


@pytest.mark.parametrize("form", ["json", "min.json", "csv"])
@pytest.mark.parametrize("has_tags", [False, True])
def test_label_studio_gets_tasks_and_its_exports_are_read(path, form, has_tags, capsys):
    write_csv(path, [["id", "the text"], *([f"T{i}", f"the message {i}"] for i in range(30))])
    batch = hand_out(path, 4, "--classes", "R&D,spam", *["--tags"] * has_tags, name="tasks.json")
    said, tasks = capsys.readouterr().out, json.loads(batch.read_text())
    view = ElementTree.fromstring(said[said.index("<View>") : said.index("</View>") + 7])
    assert [it.get("value") for it in view.iter("Choice")] == ["R&D", "spam"]
    assert "the text: the message" in tasks[0]["data"][view.find("Text").get("value")[1:]]
    chosen = [["R&D", "spam"] if has_tags else ["R&D"], None, [], ["spam"]]
    returned = path.with_name(f"project.{form}")
    returned.write_text(label_studio_export(tasks, chosen, form))
    assert "--answer-column" in refusal("import", path, returned, "--answer-column", "topic")
    command("import", path, returned)
    labels = [("R&D", "spam"), (), ("spam",)] if has_tags else ["R&D", "spam"]
    assert answers(path) == [(label, "Label Studio user 3") for label in labels]


def test_an_export_names_the_writers_where_a_row_has_several_notes(path, truth):
    batch = hand_out(path, 2, *CLASSES)
    one, other = record(path).out
    fill(batch, ["ham", "spam"], skactive_labeler="Ana")
    command("import", path, batch)
    for key, text, name in [(one, "odd", "Ana"), (one, "fine", "Ben"), (other, "short", "Ben")]:
        record(path).set_note(key, text, name)
    assert {row["skactive_note"] for row in export(path)} == {"", "Ana: odd\nBen: fine", "short"}

    # A job that goes on from the export keeps those notes, and adds its own.
    further = path.with_name("exported.csv").rename(path.with_name("further.csv"))
    notes = {row["skactive_note"] for row in export(further, "--label-column", LABEL)}
    assert notes == {"", "Ana: odd\nBen: fine", "short"}
    record(further).set_note(other, "but clear", "Ana")
    notes = {row["skactive_note"] for row in export(further, "--label-column", LABEL)}
    assert notes == {"", "Ana: odd\nBen: fine", "short\nbut clear"}
