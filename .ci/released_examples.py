"""The examples in the released README, manual and docstrings run on today's code.

Run it with pytest, in a clone with the whole history. Only errors and warnings count, not what an
example prints, because a release is free to ask for other rows.
"""

import ast
import doctest
import io
import itertools
import re
import shlex
import subprocess
import sys
import tarfile
import textwrap
import threading
import webbrowser
from importlib import import_module
from pathlib import Path

import joblib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from app_support import Visitor, command, messages, serving, write_csv
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC
from support import blobs, by_sign, sentences

from skactive import AgnosticSelectiveSampler, SplittingIndexLearner, StopLabeling
from skactive.oracles import BrowserOracle, ConsoleOracle

RELEASE = "db5692ab0165bad44b5e350ed5bf0bf060896995"
# The indented lines below a directive, after those that set its options.
DIRECTIVE = r"(?m)^\.\. {}\n(?: +:.*\n)*((?:\n| .*\n)+)"


def released_files():
    """Return the text of each released page and module, by its path."""
    git = ["git", "-C", Path(__file__).parents[1], "archive", RELEASE]
    archive = subprocess.check_output([*git, "README.md", "doc", "skactive"])
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        names = [name for name in files.getnames() if name.endswith((".md", ".rst", ".py"))]
        return {name: files.extractfile(name).read().decode() for name in names}


def snippets_in(text):
    """Return the blocks of Python and the statements after `>>>`, in the order of the page."""
    found = [
        (text.count("\n", 0, block.start()), textwrap.dedent(block[1]))
        for pattern in (DIRECTIVE.format("code-block:: python"), r"(?s)```python\n(.*?)```")
        for block in re.finditer(pattern, text)
    ]
    found += [(each.lineno, each.source) for each in doctest.DocTestParser().get_examples(text)]
    return [source for _, source in sorted(found)]


def released_programs():
    """Yield the name and the snippets of each page, gallery script and docstring."""
    for path, text in FILES.items():
        if not path.endswith(".py"):
            yield path, snippets_in(text)
        elif path.startswith("doc/examples/"):
            yield path, [text]
        elif path.startswith("skactive/"):
            for node in ast.walk(ast.parse(text)):
                if isinstance(node, ast.ClassDef | ast.FunctionDef) and node.name[0] != "_":
                    yield f"{path}:{node.name}", snippets_in(ast.get_docstring(node) or "")


FILES = released_files()
PROGRAMS = {name: snippets for name, snippets in released_programs() if snippets}


def assumed_by(page):
    """Return the names that a page leaves to its reader, and write the files that it reads."""
    X, y = blobs(400)
    few_rows = {"X": X[:30], "ids": np.arange(30)}
    match page.removeprefix("doc/jobs/"):
        case "check_labels.rst":
            return {"StopLabeling": StopLabeling}
        case "days.rst":
            Path("photos").mkdir()
            vectors = {f"photos/{number}.jpg": row for number, row in enumerate(X[:30])}
            for path in vectors:
                Path(path).touch()
            imports = [Path, ConsoleOracle, SplittingIndexLearner, joblib]
            names = {each.__name__: each for each in imports}
            return names | {"np": np, "encode": vectors.get, "show": str}
        case "many_classes.rst":
            return {
                "texts": sentences(30)[0],
                "ticket_ids": list(range(30)),
                "intents": ["ham", "spam"],
                "encode": lambda texts: X[: len(texts)],
            }
        case "page.rst" | "terminal.rst":
            return few_rows
        case "streams.rst":
            pd.DataFrame(blobs(12_000)[0]).to_csv("events.csv", index=False)
            names = {each.__name__: each for each in (AgnosticSelectiveSampler, SVC)}
            data = {"X": X, "base": LogisticRegression(), "ask_expert": by_sign}
            return names | data | {"pd": pd, "save": len}
        case "tuning.rst":
            data = {"X": pd.DataFrame(X), "y": y, "ids": np.arange(len(y))}
            return data | {"ask_expert": lambda rows, sample_id: y[sample_id]}
    return {}


@pytest.fixture
def person(monkeypatch):
    """Gives the first two classes in turn, at the terminal and on any page that is opened."""
    keys, is_over, visits, oracles = itertools.cycle("12"), threading.Event(), [], []

    def answer_on_the_page(url):
        visits.append(threading.current_thread())
        visitor = Visitor(url)
        while not is_over.wait(0.01):
            state = visitor.call("state")
            if state["row"]:
                visitor.answer(state["row"], state["classes"][int(next(keys)) - 1]["name"])

    def make_and_keep(oracle, *arguments, make=BrowserOracle.__init__, **options):
        make(oracle, *arguments, **options)
        oracles.append(oracle)  # An oracle that is dropped would close its page under the visitor.

    monkeypatch.setattr("builtins.input", lambda prompt: next(keys))
    monkeypatch.setattr(webbrowser, "open", answer_on_the_page)
    monkeypatch.setattr(BrowserOracle, "__init__", make_and_keep)
    yield
    is_over.set()
    for visit in visits:
        visit.join()
    for oracle in oracles:
        oracle.close()


def test_every_example_was_found():
    assert (len(PROGRAMS), sum(map(len, PROGRAMS.values()))) == (46, 271)


@pytest.mark.parametrize("name", PROGRAMS)
def test_an_example_runs(name, person, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [name])
    monkeypatch.setattr(plt, "show", lambda: None)
    names = {"__name__": "__main__"} | assumed_by(name)
    for snippet in PROGRAMS[name]:
        print(snippet)  # so that the report of a failure ends with the snippet at fault
        exec(snippet, names)
    plt.close("all")


def test_every_name_in_the_api_reference_is_there():
    _, *parts = FILES["doc/api.rst"].split(".. automodule:: ")
    listed = [
        (part.split()[0], name)
        for part in parts
        for name in " ".join(re.findall(DIRECTIVE.format("autosummary::"), part)).split()
    ]
    assert len(listed) == 48
    assert [name for module, name in listed if not hasattr(import_module(module), name)] == []


def test_the_commands_run_and_take_the_options_that_were_named(tmp_path, monkeypatch, capsys):
    page = FILES["doc/jobs/page.rst"]
    label, export, simulate = (
        shlex.split(line, comments=True) for line in re.findall(r"(?m)^    skactive (.*)", page)
    )
    monkeypatch.chdir(tmp_path)
    truth = messages(Path("tickets.csv"))
    write_csv("labelled.csv", [["text", "topic"], *truth.items()])
    with serving(*label[1:]) as url:
        for name in ("ham", "spam"):
            Visitor(url).call("class", action="add", label=name)
        Visitor(url).label(truth, 20)
    command(*export)
    exported = pd.read_excel("labelled.xlsx", engine="calamine")
    assert exported["skactive_label"].isin(["ham", "spam"]).sum() == 120
    command(*simulate)

    capsys.readouterr()
    for name in ("label", "export"):
        with pytest.raises(SystemExit):
            command(name, "--help")
    named, offered = (set(re.findall(r"--\w[\w-]+", it)) for it in (page, capsys.readouterr().out))
    assert len(named) > 10 and named <= offered
