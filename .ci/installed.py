"""Use an installed skactive from an empty folder. Takes "core" or "app".

With the extra `app` it does a whole job: label on the page, export, save the model and predict.
"""

import csv
import json
import re
import subprocess
import sys
import time
from http.cookiejar import CookieJar
from pathlib import Path
from urllib.parse import urljoin
from urllib.request import HTTPCookieProcessor, ProxyHandler, Request, build_opener

COMMAND = str(Path(sys.executable).with_name("skactive"))
LABEL = [COMMAND, "label", "--no-browser", "--port", "0"]
PHRASES = {"billing": "the invoice is wrong", "delivery": "my parcel came late"}
N_ANSWERS = 8
fetch = build_opener(ProxyHandler({}), HTTPCookieProcessor(CookieJar())).open


def check_that_the_extra_is_named():
    refusal = subprocess.run([*LABEL, "--sample"], capture_output=True, text=True)
    assert refusal.returncode and "[app]" in refusal.stderr, refusal
    assert "Traceback" not in refusal.stderr, refusal


def on_the_page(arguments, visit):
    with subprocess.Popen([*LABEL, *arguments], stdout=subprocess.PIPE, text=True) as app:
        try:
            visit(next(line for line in app.stdout if line.startswith("Open")).split()[1])
        finally:
            app.terminate()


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


def write_tickets(name, numbers):
    lines = (f"ticket {number}: {phrase}\n" for number in numbers for phrase in PHRASES.values())
    Path(name).write_text("text\n" + "".join(lines))


def check_labels(name, n_rows, n_queried):
    rows = list(csv.DictReader(Path(name).read_text().splitlines()))
    assert len(rows) == n_rows and all(row["skactive_label"] == truth(row["text"]) for row in rows)
    assert sum(row["skactive_source"] == "queried" for row in rows) == n_queried


def check_a_whole_job():
    write_tickets("old.csv", range(50))
    write_tickets("new.csv", range(50, 60))
    on_the_page(["old.csv", "--classes", *PHRASES], answer_some_rows)
    export = [COMMAND, "export", "old.csv", "-o", "old-out.csv", "--save-model", "model.skops"]
    subprocess.run(export, check=True)
    check_labels("old-out.csv", 100, N_ANSWERS)
    subprocess.run([COMMAND, "predict", "model.skops", "new.csv", "-o", "new-out.csv"], check=True)
    check_labels("new-out.csv", 20, 0)


subprocess.run([sys.executable, "-W", "error", "-m", "skactive"], check=True)
if sys.argv[1] == "app":
    on_the_page(["--sample"], load_every_file)
    check_a_whole_job()
else:
    check_that_the_extra_is_named()
