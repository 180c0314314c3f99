"""The command on files. Run: python -m benchmarks.files {languages,speed,growth,banking77} ...

`--earlier` is a checkout of an earlier version, which is then measured in the same run.
Times and memory are read through wait4, so this runs on Linux and macOS.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

import numpy as np
import pandas as pd

from benchmarks.harness import save

HERE = Path(__file__).parent.parent
N_KNOWN = 200
N_ANSWERS = 300
LABELLED = ["--label-column", "label"]
fetch = build_opener(ProxyHandler({})).open

# Several exports in one process, which saves most of the time on small files.
EXPORT_EACH = """
import sys
from skactive.app import main
for path in sys.argv[1:]:
    main(["export", path, "-o", path + ".out.csv", "--label-column", "label"])
"""


def start(checkout: Path, *arguments: object) -> subprocess.Popen:
    return subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        cwd=checkout,
        env=os.environ | {"PYTHONPATH": str(checkout)},
        stdout=subprocess.PIPE,
        text=True,
    )


def finish(process: subprocess.Popen) -> tuple[float, float]:
    """Wait for a process, and return its CPU seconds and its peak memory in MB."""
    with process.stdout:
        process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode <= 0, "The command failed."
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (
        1e3 if sys.platform == "linux" else 1e6
    )


def version_of(checkout: Path) -> str:
    return start(checkout, "-m", "skactive", "--version").communicate()[0].split()[-1]


class Page:
    def __init__(self, checkout: Path, *arguments: object) -> None:
        label = ["-m", "skactive", "label", "--no-browser", "--port", 0]
        self.process = start(checkout, *label, *arguments)
        self.link = next(line for line in self.process.stdout if line.startswith("Open")).split()[1]

    def call(self, action: str, **body: object) -> dict:
        content = json.dumps({"name": "benchmark", "browser": "one", **body}).encode()
        url = self.link.replace("/?", f"/api/{action}?")
        with fetch(Request(url, content, {"Content-Type": "application/json"})) as response:
            return json.load(response)

    def row(self) -> dict:
        while True:
            row = self.call("state")["row"]
            if row:
                return row
            time.sleep(0.02)

    def close(self) -> tuple[float, float]:
        os.kill(self.process.pid, 9)
        return finish(self.process)


def write_numbers(path: Path, n_rows: int, seed: int) -> np.ndarray:
    """Write ten Gaussian columns, and the first rows' labels. Returns all labels."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 10)).round(4)
    y = np.where(X[:, 0] + X[:, 1] * X[:, 2] + 0.3 * rng.normal(size=n_rows) > 0, "a", "b")
    table = pd.DataFrame(X).add_prefix("x")
    table.assign(label=np.where(table.index < N_KNOWN, y, "")).to_csv(path, index=False)
    return y


def timed(checkout: Path, task: str, path: Path, truth: np.ndarray) -> dict:
    with tempfile.TemporaryDirectory() as folder:
        output, model = Path(folder, "out.csv"), Path(folder, "model.skops")
        command, accuracy = ["-m", "skactive"], None
        if task == "predict":
            finish(start(checkout, *command, "export", path, "--save-model", model, *LABELLED))
        began = time.monotonic()
        if task == "first row":
            page = Page(checkout, path, *LABELLED, "--store", Path(folder, "labels.db"))
            page.row()
            cpu, memory = page.close()
        else:
            inputs = [model, path] if task == "predict" else [path, *LABELLED]
            cpu, memory = finish(start(checkout, *command, task, *inputs, "-o", output))
        figures = {"seconds": round(time.monotonic() - began, 1), "CPU seconds": round(cpu, 1)}
        if output.exists():
            labels = pd.read_csv(output, usecols=["skactive_label"])["skactive_label"]
            accuracy = round(np.mean(labels[N_KNOWN:] == truth[N_KNOWN:]), 3)
        return figures | {"MB": round(memory), "accuracy": accuracy}


def speed(folder: Path, versions: dict[str, Path], args: argparse.Namespace) -> list[dict]:
    truth = write_numbers(folder / "a.csv", 200_000, seed=1)
    return [
        {"task": task, "version": version, **timed(checkout, task, folder / "a.csv", truth)}
        for task in ("export", "predict", "first row")
        for version, checkout in versions.items()
    ]


def growth(folder: Path, versions: dict[str, Path], args: argparse.Namespace) -> list[dict]:
    path = folder / "a.csv"
    return [
        {"rows": n_rows, **timed(HERE, "export", path, write_numbers(path, n_rows, seed=1))}
        for n_rows in (20_000, 200_000, 2_000_000)
    ]


def languages(folder: Path, versions: dict[str, Path], args: argparse.Namespace) -> list[dict]:
    tables = {path.stem: pd.read_csv(path) for path in sorted(args.sib200.glob("*.csv"))}
    train, test = read_banking77(args.banking77)
    train["split"] = np.where(
        train.index.isin(train.sample(500, random_state=0).index), "train", ""
    )
    tables["BANKING77"] = pd.concat([train, test.assign(split="test")], ignore_index=True)
    rows = {name: {"data": name} for name in tables}
    for name, table in tables.items():
        known = table["label"].where(table["split"] == "train")
        table[["text"]].assign(label=known).to_csv(folder / f"{name}.csv", index=False)
    for version, checkout in versions.items():
        finish(start(checkout, "-c", EXPORT_EACH, *(folder / f"{name}.csv" for name in tables)))
        for name, table in tables.items():
            is_right = (
                pd.read_csv(folder / f"{name}.csv.out.csv")["skactive_label"] == table["label"]
            )
            is_right = is_right[table["split"].isin(["dev", "test"])]
            rows[name][version] = f"{is_right.mean():.3f} ± {is_right.sem():.3f}"
    return list(rows.values())


def read_banking77(folder: Path) -> list[pd.DataFrame]:
    parts = (pd.read_csv(folder / f"{part}.csv") for part in ("train", "test"))
    return [part.rename(columns={"category": "label"}) for part in parts]


def banking77(folder: Path, versions: dict[str, Path], args: argparse.Namespace) -> list[dict]:
    """Label on the page, save the model and predict; and do the same job in Python."""
    from sklearn.linear_model import LogisticRegression

    from skactive import SplittingIndexLearner
    from skactive.app._features.encoders import TextEncoder

    train, test = read_banking77(args.banking77)
    train = train.drop_duplicates("text", ignore_index=True)
    truth = dict(zip(train["text"], train["label"], strict=True))
    pool, new, model, output = (folder / it for it in ("a.csv", "b.csv", "m.skops", "out.csv"))
    train[["text"]].to_csv(pool, index=False)
    test[["text"]].to_csv(new, index=False)
    checkout = folder if args.installed else HERE
    page, answers = Page(checkout, pool, "--classes", *train["label"].unique()), {}
    for _ in range(N_ANSWERS):
        time.sleep(args.pause)
        row = page.row()
        text = row["fields"][0]["text"]
        answers[text] = truth[text]
        page.call("answer", key=row["key"], label=truth[text], replacing=None)
    page.close()
    finish(start(checkout, "-m", "skactive", "export", pool, "--save-model", model))
    finish(start(checkout, "-m", "skactive", "predict", model, new, "-o", output))
    predictions = {"label, export and predict": pd.read_csv(output)["skactive_label"]}

    encoder = TextEncoder().fit(train[["text"]])
    X, X_test = encoder.transform(train[["text"]]), encoder.transform(test[["text"]])
    learner = SplittingIndexLearner(LogisticRegression(C=20, max_iter=1000), random_state=0)
    y = [answers.get(text) for text in train["text"]]
    predictions["Python, from the same answers"] = learner.start(X, y).finish().predict(X_test)
    learner.set_params(
        max_queries=N_ANSWERS, oracle=lambda rows, sample_id: train["label"][sample_id]
    )
    predictions["Python, with its own questions"] = learner.fit(X, sample_id=train.index).predict(
        X_test
    )
    return [
        {"job": job, "test accuracy": round(np.mean(labels == test["label"]), 3)}
        for job, labels in predictions.items()
    ]


def main() -> None:
    measures = {each.__name__: each for each in (languages, speed, growth, banking77)}
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("measure", choices=measures)
    add("--earlier", type=Path, help="a checkout of an earlier version")
    add("--sib200", type=Path, help="folder with a CSV file for each language: text, label, split")
    add("--banking77", type=Path, help="folder with train.csv and test.csv")
    add("--pause", type=float, default=0.3, help="seconds between answers on the page")
    add("--installed", action="store_true", help="run the installed command, not this checkout's")
    args = parser.parse_args()
    versions = {version_of(args.earlier.resolve()): args.earlier.resolve()} if args.earlier else {}
    with tempfile.TemporaryDirectory() as folder:
        rows = measures[args.measure](Path(folder), versions | {"this one": HERE}, args)
    save(pd.DataFrame(rows), f"files_{args.measure}")


if __name__ == "__main__":
    main()
