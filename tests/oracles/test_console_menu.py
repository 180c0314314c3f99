"""Search, undo and quitting at the console."""

import io
import os
import pickle
import subprocess
import sys
from pathlib import Path

import pytest
from support import blobs

from skactive import StopLabeling
from skactive.oracles import ConsoleOracle, LabelStore

THINGS = "card cash transfer top_up refund payment pin account fee rate discard"
STATES = "arrival declined pending failed limit lost wrong"
MANY = sorted(f"{thing}_{state}" for thing in THINGS.split() for state in STATES.split())


@pytest.fixture
def type_in(monkeypatch):
    return lambda *lines: monkeypatch.setattr(sys, "stdin", io.StringIO("\n".join(lines) + "\n"))


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        (["arr card", ""], "card_arrival"),
        (["CARD LOST", ""], "card_lost"),
        (["tranfser pend", ""], "transfer_pending"),
        (["card", "top up fail", ""], "top_up_failed"),
        (["card", str(MANY.index("card_wrong") + 1)], "card_wrong"),
        (["card", "zzz", "", "skip"], None),
        (["card", "?", "", "pin_lost"], "pin_lost"),
    ],
)
def test_many_classes_are_searched(type_in, typed, expected):
    type_in(*typed)
    assert ConsoleOracle(MANY)(["row"]) == [expected]


def test_many_classes_fit_the_screen_and_can_all_be_listed(type_in, capsys):
    type_in("a", "?", "3")
    ConsoleOracle(MANY)(["row"])
    screen = capsys.readouterr().out
    assert max(map(len, screen.replace("): ", "):\n").splitlines())) <= 80
    assert all(f"{number}={name}" in screen for number, name in enumerate(MANY, 1))
    assert "more: add a word" in screen
    assert screen.endswith(f"= {MANY[2]}\n")


def test_names_that_look_like_commands_or_numbers_stay_classes(type_in):
    type_in("undo", "/undo", "2", "?", "#2")
    assert ConsoleOracle(["?", "2", "undo"])(["a", "b", "c"]) == ["2", "?", "?"]


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("a undo b a a", ["b", "a", "a"]),
        ("a a undo undo b  b", ["b", "a", "b"]),
        ("undo skip undo undo a b undo skip a", ["a", None, "a"]),
    ],
)
def test_undo_steps_back_through_the_batch(type_in, typed, expected):
    type_in(*typed.split(" "))
    assert ConsoleOracle(["a", "b"])(["x", "y", "z"]) == expected


def test_quitting_while_gone_back_keeps_the_answers(type_in):
    type_in("a", "a", "undo", "undo", "b", "quit")
    with pytest.raises(StopLabeling) as caught:
        ConsoleOracle(["a", "b"])(["x", "y", "z"])
    assert caught.value.labels == ["b", "a"]


def test_an_emoji_on_a_cp1252_terminal_is_an_escape(type_in, monkeypatch):
    type_in("?", "😀😀", "2")
    screen = io.TextIOWrapper(io.BytesIO(), encoding="cp1252", write_through=True)
    monkeypatch.setattr(sys, "stdout", screen)
    assert ConsoleOracle(["sad", "😀"])(["café 🎉"], sample_id=["猫"]) == ["😀"]
    shown = screen.buffer.getvalue().decode("cp1252")
    assert "--- id \\u732b ---" in shown
    assert "café \\U0001f389" in shown
    assert "2=\\U0001f600" in shown


def test_in_a_store_undo_reaches_earlier_batches_and_a_pickle_holds_no_rows(type_in, tmp_path):
    type_in("a", "undo", "b", "a")
    store = LabelStore(tmp_path / "labels.db", ConsoleOracle(["a", "b"]))
    store(["confidential"], sample_id=[1])
    store(["y"], sample_id=[2])
    assert store.to_dict() == {1: "b", 2: "a"}
    assert b"confidential" not in pickle.dumps(store)


def test_an_answer_that_was_undone_does_not_reach_the_model(type_in, tmp_path, learner):
    type_in("0", "1", "undo", "undo", "1", "0", "1", "quit")
    store = LabelStore(tmp_path / "labels.db", ConsoleOracle([0, 1]))
    model = learner(oracle=store, batch_size=1, random_state=0)
    model.fit(blobs()[0], sample_id=range(300))
    assert model.transduction_[list(store.to_dict())].tolist() == [1, 0, 1]


SCRIPT = """
import sys
from skactive import AgnosticSelectiveSampler
from skactive.oracles import ConsoleOracle, LabelStore
store = LabelStore(sys.argv[1], ConsoleOracle(["ham", "spam"]))
AgnosticSelectiveSampler(oracle=store).fit([[0], [1], [2]], sample_id=[1, 2, 3])
print("went on without a model")
"""


def test_quitting_at_the_first_question_ends_the_script_without_a_traceback(tmp_path):
    child = subprocess.run(
        [sys.executable, "-c", SCRIPT, tmp_path / "labels.db"],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"PYTHONWARNINGS": "error"},
        input="quit\n",
        capture_output=True,
        text=True,
    )
    assert child.returncode == 1
    assert child.stderr.startswith("Labeling was ended at the console.")
    assert "Traceback" not in child.stderr
    assert "went on" not in child.stdout
