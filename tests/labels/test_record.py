"""The one record: its classes, notes and settings, and what happens when its file does not last."""

import ast
import json
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from support import Expert, blobs, never

from skactive import SplittingIndexLearner
from skactive._input.vetting import label_key
from skactive._record import store_file
from skactive._record.record import Author, Record
from skactive._utils.fingerprints import fingerprints
from skactive.oracles import LabelStore

# Written by the last release with format 2, beside what it read back. Never edit them.
FORMAT_2 = Path(__file__).parents[1] / "data" / "label_store_v2.db"
RELEASED = ast.literal_eval(FORMAT_2.with_suffix(".txt").read_text())


@pytest.fixture
def path(tmp_path):
    return tmp_path / "labels.db"


def labels(path):
    return LabelStore(path).to_dict()


@pytest.mark.parametrize("is_writable", [True, False])
def test_a_store_of_format_2_opens_whole(path, monkeypatch, is_writable):
    shutil.copy(FORMAT_2, path)
    side_file = path.with_name("labels.db.json")
    side_file.write_text(json.dumps({"classes": ["ham", "spam"], "later": ["3"]}))
    monkeypatch.setattr(os, "access", lambda *_: is_writable)  # no mode keeps a superuser out
    store = LabelStore(path)
    history = [entry | {"time": entry["time"].isoformat()} for entry in store.history()]
    assert {entry.pop("by_model") for entry in history} == {False}
    assert repr((store.to_dict(), history)) == repr((RELEASED["answers"], RELEASED["history"]))
    record = store._record
    assert record.seed == RELEASED["seed"]
    assert record.votes == {"disputed": {"cy": "ham", "di": "spam"}}
    assert record.preferences["side file"] == {"classes": ["ham", "spam"], "later": ["3"]}
    assert [entry.details["reason"] for entry in record.entries if entry.event == "stop"] == [
        "converged"
    ]
    assert side_file.exists() == (path.read_bytes() == FORMAT_2.read_bytes()) != is_writable


def test_a_job_of_format_2_goes_on_with_all_of_its_answers(path):
    X, y = blobs(200)
    expert = Expert(np.array(["ham", "spam"])[y])
    store = LabelStore(shutil.copy(FORMAT_2, path), expert)
    model = SplittingIndexLearner(oracle=store).fit(X, sample_id=expert.ids)
    assert not set(expert.asked) & set(RELEASED["answers"])
    assert model.n_queries_ >= 50
    with pytest.raises(ValueError, match="other content"):
        model.fit(X[::-1], sample_id=expert.ids)


def test_a_damaged_side_file_leaves_the_store_as_it_was(path):
    shutil.copy(FORMAT_2, path)
    path.with_name("labels.db.json").write_text('{"classes": [')
    with pytest.raises(ValueError, match=r"labels\.db\.json is damaged"):
        LabelStore(path)
    assert path.read_bytes() == FORMAT_2.read_bytes()


def test_everything_about_a_job_comes_back_from_its_file(path):
    record = Record.open(path)
    record.describe_classes({"b": "The second", "a": ""})
    record.save({1: "a", 2: ("a", "b"), 3: (), 4: None})
    record.postpone([5])
    record.set_note(2, "Both?", "ann")
    record.set_settings({"columns": ["text"]})
    again = Record.open(path)
    assert again.entries == record.entries
    assert list(again.classes.items()) == [("b", "The second"), ("a", "")]
    assert labels(path) == {1: "a", 2: ("a", "b"), 3: (), 4: None}
    assert (list(again.postponed), again.settings) == ([5], {"columns": ["text"]})
    assert again.notes[2]["ann"].details == {"text": "Both?"}
    assert not again.as_of(1).answers


def test_a_class_is_renamed_or_merged_in_answers_and_votes(path):
    store = LabelStore(path)
    store.update({1: "Refudns", 2: "Refunds!", 3: "Other"})
    store._record.vote({1: "Refudns"}, Author("ann"))
    store.rename("Refudns", "Refunds")
    store.rename("Refunds!", "Refunds")
    assert labels(path) == {1: "Refunds", 2: "Refunds", 3: "Other"}
    assert Record.open(path).votes == {1: {"ann": "Refunds"}}
    with pytest.raises(KeyError, match="no class 'Refudns'"):
        store.rename("Refudns", "Other")
    with pytest.raises(ValueError, match="same kind"):
        store.rename("Other", 1)


@pytest.mark.parametrize(
    ("new", "changed", "later"),
    [
        ("c", {1: "c", 2: "b", 3: ("b", "c")}, "a"),
        ("b", {1: "b", 2: "b", 3: ("b",)}, "b"),
        (None, {2: "b", 3: ("b",)}, None),
    ],
    ids=["rename", "merge", "remove"],
)
def test_a_change_of_a_class_can_be_undone(path, new, changed, later):
    record, before = Record.open(path), {1: "a", 2: "b", 3: ("a", "b")}
    record.describe_classes({"a": "First", "b": "Second"})
    record.save(before)
    record.rename_class("a", new)
    assert labels(path) == changed
    record.save({4: new})
    record.undo_class_change()
    assert labels(path) == before | {4: later}
    assert list(Record.open(path).classes.items()) == [("a", "First"), ("b", "Second")]


def test_a_store_that_was_cut_to_nothing_is_refused_and_left_alone(path):
    store = LabelStore(path, never)
    store.update({1: "a"})
    path.write_bytes(b"")
    for use in (lambda: LabelStore(path), store.to_dict, lambda: store([0], sample_id=[2])):
        with pytest.raises(ValueError, match="is empty"):
            use()
    assert path.read_bytes() == b""


def test_a_store_that_was_replaced_while_open_is_not_written_to(path, tmp_path):
    store = LabelStore(path)
    backup = shutil.copy(path, tmp_path / "backup.db")
    store.update({1: "a"})
    shutil.copy(backup, path)
    with pytest.raises(ValueError, match="was replaced"):
        store.update({2: "b"})
    assert labels(path) == {}


def test_a_store_that_cannot_be_created_names_the_cause_and_leaves_no_store(path, monkeypatch):
    def connect(*args, connect=sqlite3.connect, **options):
        db = connect(*args, **options)
        db.execute("PRAGMA max_page_count = 1")
        return db

    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", connect)
        with pytest.raises(OSError, match=r"labels\.db cannot be created.*full"):
            LabelStore(path)
    assert not path.exists()
    assert labels(path) == {}
    assert list(path.parent.iterdir()) == [path]


def test_a_store_opens_by_its_plain_path_as_on_a_network_share(path, monkeypatch):
    monkeypatch.setattr(Path, "as_uri", lambda self: f"file://server/share/{self.name}")
    assert LabelStore(path, Expert(["a"]))([0], sample_id=[0]) == ["a"]


def test_answers_given_by_id_alone_are_tied_to_their_rows_by_the_first_fit(path):
    X, y = blobs(60)
    store, ids = LabelStore(path, never), np.arange(60)
    store.update(dict(enumerate(y[:20].tolist())))
    model = SplittingIndexLearner(oracle=store, max_queries=0).fit(X, sample_id=ids)
    with pytest.raises(ValueError, match="other content"):
        model.fit(X[::-1], sample_id=ids)


@pytest.mark.parametrize(
    "spellings",
    [("Spam", " spam", "SPAM.", "ｓｐａｍ"), (1, "1", "1.0", 1.0)],  # noqa: RUF001
)
def test_the_spellings_of_one_label(spellings):
    assert len({label_key(each) for each in spellings}) == 1
    assert label_key("3.1") != label_key("3.10")


def test_a_person_overrules_a_model_and_never_the_reverse(path):
    record, model = Record.open(path), Author("llm", by_model=True)
    record.save({1: "a", 2: "a"}, model, is_new=True)
    record.save({1: "b", 3: "b"}, Author("ann", "check"), is_new=True)
    record.save({1: "c", 2: "c", 3: "c"}, model)
    again = Record.open(path)
    assert {key: (it.label, it.by_model) for key, it in again.answers.items()} == {
        2: ("c", True),
        1: ("b", False),
        3: ("b", False),
    }
    assert again.answers[1].purpose == "check"
    assert {key: it.label for key, it in again.model_answers.items()} == {1: "c", 2: "c", 3: "c"}


def test_an_answer_is_valid_for_the_contents_that_it_was_tied_to(path):
    record = Record.open(path)
    record.save({1: "a", 2: "a", 3: "a", 4: "a"}, prints=dict.fromkeys([1, 2, 3, 4], "old"))
    record.tie({1: "new", 2: "new", 3: "new", 9: "new"})
    record.save({1: "b"})
    record.save({2: "b"}, prints={2: "third"})
    record.withdraw([3])
    record.rename_class("a", None)
    record.undo_class_change()
    assert Record.open(path).contents == {1: {"old", "new"}, 2: {"third"}, 4: {"old"}}


def test_rows_that_are_out_count_as_paid_and_go_out_once(path):
    record, other = Record.open(path), Record.open(path)
    record.save({1: "a"}, is_new=True)
    record.save({2: "a"})
    record.hand_out({key: f"row {key}" for key in range(1, 6)}, Author(None, "fit", 7))
    other.hand_out({key: f"row {key}" for key in range(1, 7)}, Author())
    assert {key: it.run for key, it in other.out.items()} == {3: 7, 4: 7, 5: 7, 6: None}
    record.save({3: "b"})
    record.withdraw([1, 4])
    record.call_back([5])
    record.save({3: "a"})
    again = Record.open(path)
    assert (list(again.out), again.n_paid, again.contents[3]) == ([6], 3, {"row 3"})
    assert (again.answers[3].purpose, again.answers[3].run) == ("fit", 7)


def test_methods_inside_one_block_are_saved_together_or_not_at_all(path):
    record = Record.open(path)
    with pytest.raises(KeyError), record.writing():
        record.reserve([1], Author())
        record.withdraw([2])
    with record.writing():
        record.reserve([3], Author())
        record.note("draw", job="job", ids=[3])
    assert list(record.reserved) == list(Record.open(path).reserved) == [3]


def test_a_store_that_another_program_has_locked_says_so(path, monkeypatch):
    store = LabelStore(path)
    monkeypatch.setattr(store_file, "_BUSY_SECONDS", 0.01)
    with closing(sqlite3.connect(path, isolation_level=None)) as other:
        other.execute("BEGIN EXCLUSIVE")
        with pytest.raises(OSError, match=r"labels\.db is locked by another program"):
            store.update({1: "a"})


@pytest.mark.parametrize("new", ["Invoices", "Other", None], ids=["rename", "merge", "remove"])
def test_a_class_does_not_merge_with_a_later_one_of_its_name(path, new):
    record = Record.open(path)
    record.save({1: "Billing", 2: "Other"})
    record.rename_class("Billing", new)
    record.save({3: "Billing"})
    later = record.length
    assert (record.name_now("Billing"), record.name_now("Billing", later)) == (new, "Billing")
    assert record.undo_class_change() == "Billing (2)"
    assert labels(path) == {1: "Billing (2)", 2: "Other", 3: "Billing"}
    assert record.name_now("Billing") == "Billing (2)"
    assert record.name_now("Billing", later) == "Billing"


def test_each_person_has_a_note_of_their_own(path):
    record = Record.open(path)
    for name, text in [("ann", "Hm"), ("bo", "Spam?"), ("cy", "No"), ("ann", "Yes"), ("cy", "")]:
        record.set_note(1, text, name)
    notes = Record.open(path).notes[1]
    assert {name: it.details["text"] for name, it in notes.items()} == {"bo": "Spam?", "ann": "Yes"}


@pytest.mark.parametrize("dtype", [float, np.float32, int, bool, object])
def test_a_tables_rows_are_hashed_as_each_of_them_is_alone(dtype):
    table = np.array([[0.0, -0.0, 3], [1, 2**60, -4], [5, 6, 7]]).astype(dtype)
    for X in (table, table[::2], np.asfortranarray(table[::2])):
        assert fingerprints(X) == fingerprints(list(X))
    numbers = np.array([[1.5, -0.0, 3]])
    assert fingerprints(numbers) == fingerprints(numbers.tolist()) == ["bae03f0b6cbd20ce"]
