"""`BrowserOracle`, through the requests that the page makes."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import numpy as np
import pytest
from app_support import PATIENCE, Refused, Visitor
from support import blobs

from skactive import SplittingIndexLearner, StopLabeling
from skactive._record.record import Record
from skactive.audit import certify_labels
from skactive.oracles import BrowserOracle, LabelStore, PanelOracle


@contextmanager
def asking(classes, **options):
    oracle = BrowserOracle(classes, port=0, open_browser=False, **options)
    with ThreadPoolExecutor(1) as program, closing(oracle):
        yield oracle, Visitor(oracle.url), program.submit


def answer_all(person, job, y):
    """Returns the rows that were asked."""
    asked = []
    while True:
        state = person.until(lambda state: state["row"] or job.done())
        if not state["row"]:
            job.result()
            return asked
        asked.append(state["row"])
        person.answer(state["row"], str(y[int(state["row"]["fields"][0]["text"])]))


def test_a_store_works_with_it_as_with_any_other_oracle(tmp_path):
    X, y = blobs(220, gap=8)
    ids = np.arange(len(y))

    def script(oracle, rows=slice(200), max_queries=12):
        store = LabelStore(tmp_path / "labels.db", oracle)
        model = SplittingIndexLearner(oracle=store, max_queries=max_queries, random_state=0)
        model.fit(X[rows], sample_id=ids[: len(X[rows])])
        if max_queries == 12:
            certify_labels(model, X[rows], max_error=0.2, sample_id=ids[rows], random_state=0)
        return model

    with asking([1, 0]) as (oracle, ana, submit):
        job = submit(script, oracle)
        asked = answer_all(ana, job, y)
        assert job.result().n_queries_ == 12 < len(asked)
        assert (job.result().transduction_ == y[:200]).all()
        assert pickle.loads(pickle.dumps(job.result())).oracle.oracle.classes == [1, 0]
        state = ana.call("state")
        assert state["rest"]["heading"] == "No more questions"
        assert [each["name"] for each in state["classes"]] == ["1", "0"]
        with pytest.raises(Refused, match="fixed"):
            ana.call("class", action="add", label="2")
    store = LabelStore(tmp_path / "labels.db")
    assert {(it["labeler"], it["purpose"]) for it in store.history() if it["fingerprint"]} == {
        ("Ana", "fit"),
        ("Ana", "check"),
    }

    with asking([1, 0]) as (oracle, ana, submit):
        assert answer_all(ana, submit(script, oracle), y) == []
        with pytest.raises(ValueError, match="on_changed_row"):
            submit(script, oracle, slice(199, None, -1)).result(PATIENCE)
        job = submit(script, oracle, slice(220), 15)
        assert ana.until(lambda state: state["row"])["given"] == len(ana.history()) == len(asked)
        assert len(answer_all(ana, job, y)) == 3
        ana.answer(ana.history()[-1], None)
    assert store.history()[-1]["event"] == "correction"


def test_stop_keeps_the_answers_and_without_a_store_they_are_then_final():
    with asking(["a", "b"], display=lambda row: {"upper": row.upper()}) as (oracle, ana, submit):
        job = submit(oracle, ["one", "two", "three"])
        first = ana.row()
        ana.call("later", key=first["key"])
        row = ana.row()
        assert row["fields"] == [{"name": "upper", "text": "TWO", "is_picture": False}]
        ana.answer(row, ana.call("class", action="add", label="c")["added"])
        assert ana.act("stop")["row"] is None
        with pytest.raises(StopLabeling) as stop:
            job.result(PATIENCE)
        assert stop.value.labels == [None, "c"]
        assert ana.call("state")["undo"] is None

        job = submit(oracle, ["four"])
        row = ana.row()
        with pytest.raises(Refused, match="no longer"):  # It too was the first of its batch.
            ana.answer(first, "b")
        ana.answer(row, "c")
        assert job.result(PATIENCE) == ["c"]


def test_as_a_panels_member_it_gives_votes(tmp_path):
    with asking([0, 1]) as (oracle, ana, submit):
        panel = PanelOracle({"page": oracle, "rule": lambda rows: [1] * len(rows)})
        job = submit(LabelStore(tmp_path / "labels.db", panel), ["a", "b"], sample_id=[0, 1])
        assert len(answer_all(ana, job, [1, 1])) == 2
        assert job.result() == [1, 1]


@pytest.mark.parametrize("error", [StopLabeling, KeyboardInterrupt])
def test_a_panel_keeps_just_the_votes_given_in_a_batch_that_is_cut_short(
    tmp_path, monkeypatch, error
):
    def interrupt(timeout):
        raise error

    ids = range(7)  # The panel asks about the last two in one batch.
    with asking([0, 1]) as (oracle, ana, submit):
        panel = PanelOracle({"page": oracle, "away": lambda rows: [None] * len(rows)})
        store = LabelStore(tmp_path / "labels.db", panel)
        job = submit(store, list("abcdefg"), sample_id=ids)
        for _ in range(5):
            ana.answer(ana.row(), "0")
        ana.call("later", key=ana.row()["key"])
        ana.answer(ana.row(), "1")
        monkeypatch.setattr(oracle._page.job.desk.changed, "wait", interrupt)
        assert isinstance(job.exception(PATIENCE), error)
    votes = (it for it in store.history() if (it["event"], it["labeler"]) == ("vote", "page"))
    assert {it["sample_id"]: it["label"] for it in votes} == dict.fromkeys(range(5), 0) | {6: 1}


def test_a_vote_is_on_disk_before_the_page_moves_on_and_undo_takes_it_back(tmp_path):
    def votes():
        return Record.open(tmp_path / "labels.db").votes

    with asking([0, 1]) as (oracle, ana, submit):
        panel = PanelOracle({"away": lambda rows: [1] * len(rows), "page": oracle}, tolerance=0)
        job = submit(LabelStore(tmp_path / "labels.db", panel), list("abcdefg"), sample_id=range(7))
        for _ in range(6):  # The panel asks about the last two in one batch.
            ana.answer(ana.row(), "1")
        assert votes()[5] == {"away": 1, "page": 1}
        LabelStore(tmp_path / "labels.db").update({5: 0})
        ana.undo()
        assert votes()[5] == {"away": 1}
        for _ in range(2):
            ana.answer(ana.row(), "0")
        assert job.result(PATIENCE)[5] == 0
    assert votes()[5] == votes()[6] == {"away": 1, "page": 0}


def test_no_class_can_be_added_that_the_learner_would_refuse():
    X, _ = blobs(50)
    with asking(["a", "b"]) as (oracle, ana, submit):
        job = submit(SplittingIndexLearner(oracle=oracle, classes=["a", "b"]).fit, X)
        assert not ana.until(lambda state: state["row"])["canAddClasses"]
        with pytest.raises(Refused, match="fixed"):
            ana.call("class", action="add", label="c")
        ana.answer(ana.row(), "a")
        ana.act("stop")
        job.exception(PATIENCE)


@pytest.mark.parametrize(
    ("ending", "heading"),
    [
        ("1 / 0", "The program failed"),
        ("raise KeyboardInterrupt", "The program was interrupted"),
        ("raise SystemExit(1)", "The program has ended"),
    ],
)
def test_the_page_says_how_a_script_has_ended(ending, heading):
    script = f"""
from skactive.oracles import BrowserOracle
oracle = BrowserOracle(["a", "b"], port=0, open_browser=False)
oracle(["row"])
{ending}
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as program:
        try:
            ana = Visitor(program.stdout.readline().split()[-1])
            ana.answer(ana.row(), "a")
            card = ana.until(lambda state: state["isClosed"])["rest"]
        finally:
            program.kill()
    assert card["heading"] == heading and "no label store" in card["text"][0]
