"""Use an installed skactive from an empty folder. Takes "core" or "app".

"core" runs the library's main job. "app" needs the extras `app` and `llm`, and runs every command.
"""

import csv
import json
import re
import runpy
import subprocess
import sys
import time
from http.cookiejar import CookieJar
from pathlib import Path
from urllib.parse import urljoin
from urllib.request import HTTPCookieProcessor, ProxyHandler, Request, build_opener

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

import skactive
from skactive.oracles import LabelStore
from skactive.pipeline import make_pipeline

CHECKOUT = Path(__file__).resolve().parents[1]
COMMAND = str(Path(sys.executable).with_name("skactive"))
LABEL = [COMMAND, "label", "--no-browser", "--port", "0"]
PHRASES = {"billing": "the invoice is wrong", "delivery": "my parcel came late"}
N_ANSWERS, N_HANDED_OUT = 8, 5
commands_run = set()
fetch = build_opener(ProxyHandler({}), HTTPCookieProcessor(CookieJar())).open


def run(name, *arguments):
    subprocess.run([COMMAND, name, *arguments], check=True)
    commands_run.add(name)


def check_a_pipeline_in_a_search():
    texts, asked = tickets(range(100)), []

    def oracle(rows):
        asked.extend(rows)
        return [truth(text) for text in rows]

    base, store = LogisticRegression(C=20), LabelStore("labels.db", oracle)
    learner = skactive.SplittingIndexLearner(base, oracle=store, max_queries=20, random_state=0)
    grid = {"splittingindexlearner__delta": [0.01, 0.2]}
    search = GridSearchCV(make_pipeline(TfidfVectorizer(), learner), grid, cv=2).fit(texts)
    assert list(search.predict(texts)) == [truth(text) for text in texts]
    assert len(set(asked)) == len(asked) == len(store.to_dict())


def check_that_the_extra_is_named():
    refusal = subprocess.run([*LABEL, "--sample"], capture_output=True, text=True, timeout=120)
    assert refusal.returncode and "[app]" in refusal.stderr, refusal
    assert "Traceback" not in refusal.stderr, refusal


def on_the_page(arguments, visit):
    with subprocess.Popen([*LABEL, *arguments], stdout=subprocess.PIPE, text=True) as app:
        try:
            visit(next(line for line in app.stdout if line.startswith("Open")).split()[1])
        finally:
            app.terminate()
    commands_run.add("label")


def load_every_file(link):
    with fetch(link) as page:
        files = re.findall(r'(?:src|href)="([^"#:]+)"', page.read().decode())
    assert files
    for name in files:
        with fetch(urljoin(page.url, name)) as file:
            assert file.read()


def answer_some_rows(link):
    def call(action, **body):
        content = json.dumps({"name": "CI", "browser": "ci", **body}).encode()
        url = link.replace("/?", f"/api/{action}?")
        with fetch(Request(url, content, {"Content-Type": "application/json"})) as response:
            return json.load(response)

    n_answers, deadline = 0, time.monotonic() + 120
    while n_answers < N_ANSWERS:
        assert time.monotonic() < deadline
        row = call("state")["row"]
        if row:
            call("answer", key=row["key"], label=truth(row["fields"][-1]["text"]), replacing=None)
            n_answers += 1


def truth(text):
    return next(label for label, phrase in PHRASES.items() if phrase in text)


def tickets(numbers):
    return [f"ticket {number}: {phrase}" for number in numbers for phrase in PHRASES.values()]


def write_tickets(name, numbers):
    Path(name).write_text("\n".join(["text", *tickets(numbers)]))


def read(name):
    return list(csv.DictReader(Path(name).read_text(encoding="utf-8-sig").splitlines()))


def write_with_labels(name, rows, column):
    with open(name, "w", newline="") as file:
        writer = csv.DictWriter(file, {**rows[0], column: ""})
        writer.writeheader()
        writer.writerows(row | {column: truth(row["text"])} for row in rows)


def check_labels(name, n_rows, source, n_from_source):
    rows = read(name)
    assert len(rows) == n_rows and all(row["skactive_label"] == truth(row["text"]) for row in rows)
    assert sum(row["skactive_source"] == source for row in rows) == n_from_source


def check_a_job_of_people():
    write_tickets("old.csv", range(50))
    write_tickets("new.csv", range(50, 60))
    on_the_page(["old.csv", "--classes", *PHRASES], answer_some_rows)
    run("export", "old.csv", "--next", str(N_HANDED_OUT), "-o", "batch.csv")
    write_with_labels("batch.csv", read("batch.csv"), "skactive_label")
    run("import", "old.csv", "batch.csv", "--labeler", "Ana")
    run("export", "old.csv", "-o", "old-out.csv", "--save-model", "model.skops")
    check_labels("old-out.csv", 100, "queried", N_ANSWERS + N_HANDED_OUT)
    run("predict", "model.skops", "new.csv", "-o", "new-out.csv")
    check_labels("new-out.csv", 20, "queried", 0)
    write_with_labels("labelled.csv", read("old.csv"), "topic")
    run("simulate", "labelled.csv", "--label-column", "topic")


def check_a_job_of_a_language_model():
    chat_server = runpy.run_path(str(CHECKOUT / "tests" / "chat_support.py"))["chat_server"]
    write_tickets("auto.csv", range(50))
    with chat_server(lambda row: truth(row["text"])) as server:
        model = ["--model", "tiny", "--base-url", server.url, "--api-key-env", "NO_KEY"]
        run("autolabel", "auto.csv", *model, "--classes", *PHRASES, "-o", "auto-out.csv")
    assert server.rows
    check_labels("auto-out.csv", 100, "language_model", len(server.rows))


def check_that_every_command_has_run():
    help_text = subprocess.check_output([COMMAND, "--help"], text=True)
    assert set(re.findall(r"(?m)^    (\w+)", help_text)) == commands_run


assert Path(skactive.__file__).is_relative_to(sys.prefix), skactive.__file__
if sys.argv[1] == "app":
    on_the_page(["--sample"], load_every_file)
    check_a_job_of_people()
    check_a_job_of_a_language_model()
    check_that_every_command_has_run()
else:
    subprocess.run([sys.executable, "-W", "error", "-m", "skactive"], check=True)
    check_a_pipeline_in_a_search()
    check_that_the_extra_is_named()
