"""Kill labeling jobs at random moments, and count the saved answers lost or asked for again.

    python -m benchmarks.kills [--kills 1000]

Each job starts from a store of an earlier format and is rerun until it ends. A child process runs
it and reports what it does through a pipe. The parent kills it with SIGKILL and then examines a
copy of the store, so that the next child has to recover the file by itself. Linux only.
"""

import argparse
import json
import os
import shutil
import signal
import sqlite3
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing
from itertools import count
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification
from threadpoolctl import threadpool_limits

from benchmarks.harness import save
from skactive import AgnosticSelectiveSampler, SplittingIndexLearner
from skactive._page.server import Server
from skactive._record import store_file
from skactive.app._commands.command import _parser
from skactive.app._commands.label import FileSite
from skactive.audit import verify_labels
from skactive.oracles import LabelStore

X, CODES = make_classification(400, n_features=6, flip_y=0.2, random_state=0)
Y, IDS = np.array(["ham", "spam"])[CODES], np.arange(len(X))
FORMAT_1 = Path(__file__).parents[1] / "tests" / "data" / "label_store_v1.sql"
# Answers from before the migration, so that it has work to do.
OLD = {f"old {number}": "ham" for number in range(500)} | {0: str(Y[0]), 1: str(Y[1])}
KILLS_IN_MIGRATION = 10
BUDGET = 50


def old_store(path, version):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(FORMAT_1.read_text() + "DELETE FROM labels;")
        db.executemany("INSERT INTO labels VALUES (?, ?)", OLD.items())
        if version == 2:
            db.executescript(";".join([*store_file._FORMAT_1_TO_2, "PRAGMA user_version = 2"]))
        db.commit()


def reporting_store(path, report):
    def oracle(rows, sample_id):
        for each in sample_id.tolist():
            report("asked", each)
            yield Y[each]
            report("saved", each)  # the store comes back for more only after it has saved

    return LabelStore(path, oracle)


def fit(path, seed, report):
    learner = (AgnosticSelectiveSampler, SplittingIndexLearner)[seed // 2 % 2]
    model = learner(oracle=reporting_store(path, report), max_queries=BUDGET, random_state=seed)
    model.fit(X, sample_id=IDS)
    return [model.queried_indices_.tolist(), model.predict_proba(X[:20]).tolist()]


def audit(path, seed, report):
    suggested = np.where(IDS % 30, Y, "ham")
    store = reporting_store(path, report)
    passed = verify_labels(
        suggested, X=X, oracle=store, max_error=0.06, sample_id=IDS, random_state=seed
    )
    return [passed.labels.tolist(), sorted(map(str, store.to_dict()))]


def page(path, seed, report):
    """Serve the page, and answer through its requests. Which rows come depends on the timing."""
    table = path.with_name("rows.csv")
    pd.DataFrame(
        {"id": IDS, "text": [f"{Y[row]} word{row % 37} and more {row}" for row in IDS]}
    ).to_csv(table, index=False)
    arguments = ["label", table, "--store", path, "--id-column", "id", "--classes", "ham", "spam"]
    arguments.append("--allow-unmatched")  # most old answers are for other rows
    site, fetch = (
        FileSite(_parser().parse_args(map(str, arguments))),
        build_opener(ProxyHandler({})),
    )
    url = Server(site, "127.0.0.1", 0).url

    def call(name, **body):
        content = json.dumps({"name": "Ana", "browser": "one", **body}).encode()
        headers = {"Content-Type": "application/json"}
        return json.load(fetch.open(Request(url.replace("/?", f"/api/{name}?"), content, headers)))

    state = call("state")
    while state["given"] < BUDGET and (state["row"] or state["stage"] != "stopped"):
        if state["row"]:
            row = int(state["row"]["fields"][-1]["text"].split()[-1])
            report("asked", row)
            state = call("answer", key=state["row"]["key"], label=Y[row], replacing=None)
            report("saved", row)
        else:
            time.sleep(0.01)
            state = call("state")


def be_child(writer, job, path, seed):
    def report(*event):
        os.write(writer, json.dumps(event).encode() + b"\n")

    def migrate(*arguments, migrate=store_file._migrate):
        report("migrating", None)
        migrate(*arguments)

    store_file._migrate = migrate
    try:
        with open(os.devnull, "w") as sys.stdout:
            report("ended", job(path, seed, report))
    except BaseException as error:
        report("failed", repr(error))
    finally:
        os._exit(0)


def run_and_kill(job, path, seed, trigger, delay):
    """The events of one run that is killed `delay` seconds after its first `trigger` event."""
    reader, writer = os.pipe()
    child = os.fork()
    if not child:
        be_child(writer, job, path, seed)
    os.close(writer)
    events = []
    with open(reader) as lines:
        for line in lines:
            events.append(json.loads(line))
            if events[-1][0] == trigger:
                time.sleep(delay)
                os.kill(child, signal.SIGKILL)
                break
        events += map(json.loads, lines)
    return events, os.WIFSIGNALED(os.waitpid(child, 0)[1])


def examine(path):
    """The format and the answers that the next run will find."""
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copytree(path.parent, Path(folder) / "copy") / path.name
        with closing(sqlite3.connect(copy)) as db:
            (version,) = db.execute("PRAGMA user_version").fetchone()
        return version, LabelStore(copy).to_dict()


def one_job(job, folder, seed, rng):
    unbroken, path, version = folder / "unbroken.db", folder / "job" / "labels.db", 1 + seed % 2
    path.parent.mkdir()
    for each in (unbroken, path):
        old_store(each, version)
    expected = None if job is page else job(unbroken, seed, lambda *_: None)
    tally, saved = Counter(jobs=1), dict(OLD)
    for attempt in count():
        is_early = version < store_file.FORMAT_VERSION and attempt < KILLS_IN_MIGRATION
        trigger, longest = ("migrating", 0.005) if is_early else ("asked", 0.15)
        events, is_killed = run_and_kill(job, path, seed, trigger, rng.uniform(0, longest))
        tally["kills"] += is_killed
        tally["in a write"] += is_killed and Path(f"{path}-journal").exists()
        version, stored = examine(path)
        tally["in the migration"] += is_killed and version < store_file.FORMAT_VERSION
        tally["asked again"] += sum(kind == "asked" and each in saved for kind, each in events)
        saved |= {each: Y[each] for kind, each in events if kind == "saved"}
        tally["lost"] += len(saved.items() - stored.items())
        saved |= stored
        kind, outcome = events[-1]
        if kind == "failed":
            raise RuntimeError(f"{job.__name__} {seed} failed: {outcome}")
        if kind == "ended":
            tally["other results"] += outcome != expected
            return tally


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=1000)
    wanted, rng, tallies = parser.parse_args().kills, np.random.default_rng(0), {}
    with threadpool_limits(1):  # a process with threads cannot fork safely
        for job, share in ((page, 0.25), (fit, 0.4), (audit, 0.35)):
            tally = tallies[job.__name__] = Counter()
            while tally["kills"] < share * wanted:
                with tempfile.TemporaryDirectory() as folder:
                    tally.update(one_job(job, Path(folder), tally["jobs"], rng))
    table = pd.DataFrame(tallies).T
    save(table.rename_axis("job").reset_index(), "kills")
    raise SystemExit(bool(table[["lost", "asked again", "other results"]].to_numpy().any()))


if __name__ == "__main__":
    main()
