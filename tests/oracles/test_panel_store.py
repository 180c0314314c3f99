import io
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from panel_support import Failing, bought, label_all, labelers
from support import Expert, blobs, never

from skactive import AgnosticSelectiveSampler
from skactive.oracles import ConsoleOracle, LabelStore, PanelOracle

THREE = {"ann": 0.9, "bo": 0.8, "cy": 0.6}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "labels.db"


def votes(path):
    entries = (entry for entry in LabelStore(path).history() if entry["event"] == "vote")
    return [(entry["labeler"], entry["sample_id"], entry["label"]) for entry in entries]


def test_every_answer_is_kept_under_its_name(path):
    _, members = labelers(THREE, 4, n=60)
    labels = label_all(LabelStore(path, PanelOracle(members)), 60)
    given = [(name, row, each.y[row]) for name, each in members.items() for row in each.asked]
    assert sorted(votes(path)) == sorted(given)
    assert LabelStore(path).to_dict() == dict(enumerate(labels))

    later = PanelOracle(dict.fromkeys(members, never))
    assert label_all(LabelStore(path, later), 60) == labels
    assert later.report(LabelStore(path)).n_answers == Counter(name for name, _, _ in given)
    with pytest.raises(ValueError, match=r"report\(store\)"):
        later.report()


def test_a_failure_keeps_the_settled_rows_and_the_job_goes_on_without_that_member(path):
    _, members = labelers(THREE, 4, n=60)
    failing = members | {"bo": Failing(members["bo"], 9, ConnectionError())}
    with pytest.raises(ConnectionError):
        label_all(LabelStore(path, PanelOracle(failing)), 60)
    assert set(range(8)) <= set(LabelStore(path).to_dict())

    panel = PanelOracle({"ann": members["ann"], "cy": members["cy"]})
    assert None not in label_all(LabelStore(path, panel), 60)
    assert all(len(set(ids)) == len(ids) for ids in bought(members).values())
    assert panel.report(LabelStore(path)).n_answers["bo"] == len(members["bo"].asked)


SCRIPT = """
import os, sys
from skactive.oracles import LabelStore, PanelOracle
sys.path.append("tests")
from panel_support import label_all, labelers

_, members = labelers({"ann": 0.9, "bo": 0.8, "cy": 0.6}, 4, n=60)

def dying(rows, sample_id):
    for row in sample_id:
        if len(members["bo"].asked) == 25:
            os._exit(9)
        yield members["bo"]([row], row[None])[0]

label_all(LabelStore(sys.argv[1], PanelOracle(members | {"bo": dying})), 60)
"""


def test_a_killed_process_is_resumed_to_the_same_labels_with_nothing_bought_twice(path):
    child = subprocess.run([sys.executable, "-c", SCRIPT, path], cwd=Path(__file__).parents[2])
    assert child.returncode == 9
    before = votes(path)
    assert Counter(name for name, _, _ in before)["bo"] == 25

    _, members = labelers(THREE, 4, n=60)
    _, unbroken = labelers(THREE, 4, n=60)
    expected = label_all(PanelOracle(unbroken), 60)
    assert label_all(LabelStore(path, PanelOracle(members)), 60) == expected
    for name, ids in bought(members).items():
        earlier = [row for who, row, _ in before if who == name]
        assert sorted(earlier + ids) == bought(unbroken)[name]


def test_a_removed_row_is_heard_afresh_and_a_correction_stands(path):
    members = {"ann": Expert(["a", "b"]), "bo": Expert(["a", "b"])}
    store = LabelStore(path, PanelOracle(members))
    label_all(store, 2)
    store.update({0: "b"})
    store.remove(1)
    members["ann"].y[1] = members["bo"].y[1] = "a"
    assert label_all(store, 2) == ["b", "a"]
    assert members["ann"].asked == [0, 1, 1]


def test_undo_changes_a_stored_verdict_unless_it_was_overruled(path, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO("a\na\nundo\nundo\nb\nb\na\n"))
    members = {"ann": ConsoleOracle(["a", "b", "c"]), "bo": lambda rows: [None] * len(rows)}
    store = LabelStore(path, PanelOracle(members))
    store(["x", "y"], sample_id=[1, 2])
    store.update({2: "c"})
    store(["z"], sample_id=[3])
    assert store.to_dict() == {1: "b", 2: "c", 3: "a"}


def test_a_fit_that_fails_and_is_run_again_buys_nothing_twice(path):
    X, y = blobs()
    members = {name: Expert(y) for name in THREE}

    def fit(members):
        store = LabelStore(path, PanelOracle(members))
        learner = AgnosticSelectiveSampler(oracle=store, max_queries=40, random_state=0)
        return learner.fit(X, sample_id=range(len(X)))

    with pytest.raises(TimeoutError):
        fit(members | {"bo": Failing(members["bo"], 12, TimeoutError())})
    model = fit(members)
    assert all(len(set(ids)) == len(ids) for ids in bought(members).values())
    assert len(LabelStore(path).to_dict()) == model.n_queries_ == 40
    assert {row for _, row, _ in votes(path)} == set(model.queried_indices_)


def test_rows_that_have_moved_to_other_ids_are_noticed(path):
    X, y = blobs()
    store = LabelStore(path, PanelOracle({name: Expert(y) for name in THREE}))
    learner = AgnosticSelectiveSampler(oracle=store, max_queries=20, random_state=0)
    learner.fit(X, sample_id=range(len(X)))
    with pytest.raises(ValueError, match="id"):
        learner.fit(X[::-1], sample_id=range(len(X)))


def test_a_member_on_the_panels_own_file_is_refused(path):
    panel = PanelOracle({"ann": LabelStore(path, never), "bo": never})
    with pytest.raises(ValueError, match="own file"):
        LabelStore(path, panel)(["row"], sample_id=[1])


def test_threads_that_share_a_store_buy_no_answer_twice(path):
    _, members = labelers(THREE, 4, n=60)
    store = LabelStore(path, PanelOracle(members))
    with ThreadPoolExecutor(2) as threads:
        first, second = threads.map(lambda batch: label_all(store, 60, batch), [7, 20])
    assert first == second
    assert all(len(set(ids)) == len(ids) for ids in bought(members).values())


def test_a_members_miscount_leaves_the_equal_votes_of_others(path):
    asked = []

    def ann(rows):
        asked.extend(rows)
        return ["yes"] * len(rows)

    def twice(rows):
        yield from ["yes", "yes"]

    def store(bo):
        return LabelStore(path, PanelOracle({"ann": ann, "bo": bo}, tolerance=0))

    with pytest.raises(ValueError, match="While the panel was asking 'bo'"):
        store(twice)(["a row"], sample_id=[0])
    assert store(lambda rows: ["yes"])(["a row"], sample_id=[0]) == ["yes"]
    assert asked == ["a row"]
    assert [name for name, _, _ in votes(path)] == ["ann", "bo", "bo"]
