"""The label store's log, and files of formats 1 and 3."""

import ast
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import never

from skactive import SplittingIndexLearner
from skactive._record import store_file
from skactive._record.record import Author
from skactive.audit import certify_labels
from skactive.oracles import LabelStore

# Written by the last release with format 1, beside what its to_dict() gave. Never edit them.
RELEASED = Path(__file__).parents[1] / "data" / "label_store_v1.db"
RELEASED_ANSWERS = ast.literal_eval(RELEASED.with_suffix(".txt").read_text())
needs_fork = pytest.mark.skipif(sys.platform != "linux", reason="needs SIGKILL and a safe fork")


@pytest.fixture
def old(tmp_path):
    return Path(shutil.copy(RELEASED, tmp_path))


def version(path):
    with closing(sqlite3.connect(path)) as db:
        return db.execute("PRAGMA user_version").fetchone()[0]


def run_script(script, *arguments):
    env = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2]), "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-c", script, *arguments]
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)


def test_history_keeps_every_entry(tmp_path):
    began = datetime.now(UTC)
    store = LabelStore(tmp_path / "labels.db", lambda rows: ["spam", None], labeler="ann")
    store(["win", "?"], sample_id=[1, "b"])
    store.update({1: "ham"}, labeler="bo")
    store.remove("b")
    history = pd.DataFrame(store.history())
    assert history["sample_id"].tolist() == [1, "b", 1, "b"]
    assert history["event"].tolist() == ["answer", "answer", "correction", "removal"]
    assert history["label"].dropna().tolist() == ["spam", "ham"]
    assert history["labeler"].tolist() == ["ann", "ann", "bo", "ann"]
    assert history["time"].between(began, datetime.now(UTC)).all()
    assert history["fingerprint"].nunique() == 2
    assert store.to_dict() == {1: "ham"}


def test_a_labeler_is_a_name(tmp_path):
    with pytest.raises(TypeError, match="labeler must be a name"):
        LabelStore(tmp_path / "labels.db", labeler=7)


def test_votes_are_kept_by_name_and_are_no_answers(tmp_path):
    store = LabelStore(tmp_path / "labels.db")
    store._record.vote({1: "a", 2: None}, Author("ann"))
    store._record.vote({1: "b"}, Author("bo"))
    assert store.to_dict() == {}
    store.remove(2)
    assert LabelStore(store.path)._record.votes == {1: {"ann": "a", "bo": "b"}}


@pytest.mark.parametrize("shift", [-1, 1])
def test_a_miscounted_generator_leaves_no_answer(tmp_path, shift):
    store = LabelStore(tmp_path / "labels.db", lambda rows: iter(["a"] * (len(rows) + shift)))
    with pytest.raises(ValueError, match="for 3 rows"):
        store([0, 0, 0], sample_id=[1, 2, 3])
    assert store.to_dict() == {}
    assert store.history()[0]["label"] == "a"


def test_commits_are_synced_against_power_loss(old):
    with store_file.transaction(LabelStore(old).path, write=True) as db:
        names = "journal_mode", "synchronous", "fullfsync"
        assert [db.execute(f"PRAGMA {name}").fetchone()[0] for name in names] == ["delete", 3, 1]


def test_a_released_file_opens_whole_and_in_order(old):
    store = LabelStore(old)
    assert version(old) == 4
    assert repr(store.to_dict()) == repr(RELEASED_ANSWERS)
    assert {(entry["event"], entry["time"]) for entry in store.history()} == {("answer", None)}


def test_many_open_a_released_file_at_once(old):
    with ThreadPoolExecutor(4) as threads:
        lengths = threads.map(lambda _: len(LabelStore(old).history()), range(8))
    assert set(lengths) == {len(RELEASED_ANSWERS)}


def test_a_released_file_that_cannot_be_written_is_read_as_it_is(old, monkeypatch):
    monkeypatch.setattr(os, "access", lambda *_: False)  # no mode keeps a superuser out
    store = LabelStore(old)
    assert repr(store.to_dict()) == repr(RELEASED_ANSWERS)
    assert store([0], sample_id=["1"]) == [7]
    assert old.read_bytes() == RELEASED.read_bytes()


KILL_AT_EACH_STATEMENT = """
import itertools, os, shutil, signal, sqlite3, sys, warnings
from skactive.oracles import LabelStore

def connect(*args, connect=sqlite3.connect, **options):
    db = connect(*args, **options)
    db.execute("PRAGMA cache_size = 1")  # so that changes reach the file before the commit
    db.set_trace_callback(lambda _: next(calls) == n and os.kill(os.getpid(), signal.SIGKILL))
    return db

sqlite3.connect = connect
warnings.filterwarnings("ignore", ".* is multi-threaded")  # pyarrow starts an idle thread
for n in itertools.count():
    calls, path = itertools.count(), shutil.copy(sys.argv[1], f"{sys.argv[2]}/{n}.db")
    if not (child := os.fork()):
        LabelStore(path)
        os._exit(0)
    if not os.WIFSIGNALED(os.waitpid(child, 0)[1]):
        break
"""


@needs_fork
def test_a_kill_at_any_statement_of_the_migration_loses_nothing(tmp_path):
    assert not run_script(KILL_AT_EACH_STATEMENT, RELEASED, tmp_path).stderr
    assert len(list(tmp_path.glob("*-journal"))) >= 5
    for path in tmp_path.glob("*.db"):
        store = LabelStore(path)
        assert repr(store.to_dict()) == repr(RELEASED_ANSWERS)
        assert len(store.history()) == len(RELEASED_ANSWERS)


FORK_AND_DIE = """
import os, signal, sys
from skactive.oracles import LabelStore

def oracle(rows):
    reader, writer = os.pipe()
    if not os.fork():
        os.close(writer)
        os.read(reader, 1)  # until the parent is dead
        signal.alarm(60)
        print(LabelStore(sys.argv[1], lambda rows: ["child"])([0], sample_id=[1]), flush=True)
        os._exit(0)
    os.kill(os.getpid(), signal.SIGKILL)

LabelStore(sys.argv[1], oracle)([0], sample_id=[1])
"""


@needs_fork
def test_a_claim_does_not_outlive_its_process_in_a_forked_child(tmp_path):
    done = run_script(FORK_AND_DIE, tmp_path / "labels.db")
    assert (done.returncode, done.stdout) == (-signal.SIGKILL, "['child']\n")


TRY_TO_CLAIM = """
import pathlib, sys
from skactive._record.claims import NO_LIMITS, claim
from skactive._record.record import NOBODY, Record
with claim(Record.open(pathlib.Path(sys.argv[1])), [1, 2], 2, NO_LIMITS, NOBODY) as mine:
    print(mine)
"""


def test_a_claim_survives_a_backup_and_the_copy_has_none(tmp_path):
    (folder := tmp_path / "job").mkdir()

    def oracle(rows):
        shutil.copytree(folder, tmp_path / "backup")
        assert run_script(TRY_TO_CLAIM, folder / "labels.db").stdout == "[2]\n"
        return LabelStore(tmp_path / "backup" / "labels.db", lambda rows: ["a"])([0], [1])

    assert LabelStore(folder / "labels.db", oracle)([0], sample_id=[1]) == ["a"]


# Written by the last release with format 3, beside what it read back. Never edit them.
FORMAT_3 = RELEASED.with_name("format_3")
READ_BACK = ast.literal_eval((FORMAT_3 / "read_back.txt").read_text())


def read_back(path):
    store = LabelStore(path)
    record = store._record
    return {
        "answers": store.to_dict(),
        "n_history": len(store.history()),
        "votes": record.votes,
        "classes": record.classes,
        "notes": {
            key: note.details["text"] for key, it in record.notes.items() for note in it.values()
        },
        "postponed": list(record.postponed),
        "untied": [key for key in record.answers if key not in record.contents],
        "seed": record.seed,
        "unconfirmed": {key: it for key in record.answers if (it := record.unconfirmed(key))},
    }


@pytest.mark.parametrize("name", READ_BACK)
@pytest.mark.parametrize("is_writable", [True, False])
def test_a_store_of_format_3_opens_whole(name, is_writable, tmp_path, monkeypatch):
    path = shutil.copy(FORMAT_3 / name, tmp_path)
    monkeypatch.setattr(os, "access", lambda *_: is_writable)
    assert repr(read_back(path)) == repr(READ_BACK[name])
    assert version(path) == (4 if is_writable else 3)


def test_a_finished_and_certified_script_of_format_3_asks_nothing(tmp_path):
    X = np.array([[(at % 2) * 10 + at / 200, at % 7 / 7] for at in range(200)])
    store, ids = LabelStore(shutil.copy(FORMAT_3 / "library.db", tmp_path), never), np.arange(200)
    assert store._record.n_paid == 97  # the fit, the audit and a panel, but no `update`
    store.remove(["by hand", "voted", "typo"])
    model = SplittingIndexLearner(oracle=store, random_state=0).fit(X, sample_id=ids)
    assert model.termination_condition_ == "converged"
    assert certify_labels(model, X, max_error=0.1, sample_id=ids, random_state=0).error_bound == 0.1


@needs_fork
def test_a_kill_at_any_statement_of_the_migration_from_format_3_loses_nothing(tmp_path):
    name = "finding.csv.labels.db"
    assert not run_script(KILL_AT_EACH_STATEMENT, FORMAT_3 / name, tmp_path).stderr
    assert list(tmp_path.glob("*-journal"))
    for path in tmp_path.glob("*.db"):
        assert read_back(path) == READ_BACK[name]
        assert LabelStore(path)._record.plan["search"]["label"] == "spam"
