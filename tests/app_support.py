"""Files, servers and visitors for the tests of the command and the page."""

import csv
import io
import json
import os
import time
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from unittest import mock
from urllib.parse import urlsplit

import pytest
from support import sentences

from skactive._page.server import Server, make_app
from skactive._record import store_file
from skactive.app import main
from skactive.app._commands.command import _parser
from skactive.app._commands.label import FileSite
from skactive.oracles import LabelStore

PATIENCE = 60
CLASSES = ["--classes", "ham,spam"]
OTHER = {"ham": "spam", "spam": "ham"}


def skip_outside_ci(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def write_csv(path, rows, encoding="utf-8", **dialect):
    with open(path, "w", newline="", encoding=encoding) as file:
        csv.writer(file, **dialect).writerows(rows)
    return path


def read_csv(path, **dialect):
    with open(path, newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file, **dialect))


def messages(path, n=120):
    """Write a file of different texts without labels, and return each one's true label."""
    truth = dict(list(dict(zip(*sentences(2 * n), strict=True)).items())[:n])
    write_csv(path, [["text"], *([text] for text in truth)])
    return {str(text): str(label) for text, label in truth.items()}


def command(*arguments):
    main([str(each) for each in arguments])


def refusal(*arguments):
    """The one line with which the command ends."""
    has_goal = {"--classes", "--label-column", "--find", "--suggested-column"} & set(arguments)
    if arguments[0] == "label" and not has_goal:  # A start screen would wait for ever.
        arguments += ("--classes", "ham,spam")
    with pytest.raises(SystemExit) as ended:
        command(*arguments)
    assert ended.value.code.startswith("skactive: ") and "\n" not in ended.value.code
    return ended.value.code


def export(path, *options):
    output = path.with_name("exported.csv")
    command("export", path, "--output", output, *options)
    return read_csv(output)


def _let_learning_finish(site):
    deadline = time.monotonic() + PATIENCE
    while site.is_open and not site.views.desk.changed._waiters:
        assert time.monotonic() < deadline, "The learning thread does not come to rest."
        time.sleep(0.002)


@contextmanager
def serving(path, *options, port=0, starts=True, is_patient=True):
    """The link of `skactive label`, run in this process. A start screen is accepted as it is.

    Every new store has the same seed, and a patient server takes a request only once the learning
    thread is at rest. So a `Visitor` or a browser gets the same rows on a machine of any speed.
    """

    def make_test_app(site, *arguments, **named):
        app = make_app(site, *arguments, **named)
        if is_patient:
            app.before_request(lambda: _let_learning_finish(site))
        return app

    parsed = _parser().parse_args(["label", str(path), *map(str, options)])
    with (
        mock.patch.object(store_file, "randbits", return_value=0),
        mock.patch("skactive._page.server.make_app", make_test_app),
        closing(FileSite(parsed)) as site,
        closing(Server(site, "127.0.0.1", port)) as server,
    ):
        if starts and not site.is_open:
            site.start({"columns": site.preview()["shown"], "id_column": parsed.id_column})
        yield server.url


def store_of(path):
    return LabelStore(f"{path}.labels.db")


def request(url, body=None, headers=()):
    parts = urlsplit(url)
    with closing(HTTPConnection(parts.netloc, timeout=PATIENCE)) as connection:
        method, data = ("GET", None) if body is None else ("POST", json.dumps(body))
        headers = {"Content-Type": "application/json", **dict(headers)}
        connection.request(method, f"{parts.path}?{parts.query}", data, headers)
        response = connection.getresponse()
        return response.status, response.read()


class Refused(Exception):
    pass


class Visitor:
    """Makes the page's requests, without a browser."""

    def __init__(self, url, name="Ana", browser="one"):
        self.url, self.who = url, {"name": name, "browser": browser}

    def call(self, path, **body):
        status, content = request(self.url.replace("/?", f"/api/{path}?"), self.who | body)
        if status != 200:
            raise Refused(f"{status} {content.decode()}")
        return content if path == "download" else json.loads(content)

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition(state := self.call("state")):
            assert time.monotonic() < deadline and not state.get("problem"), state
            time.sleep(0.02)
        return state

    def row(self):
        return self.until(lambda state: state["row"])["row"]

    def answer(self, row, label):
        """Answer a row or, if it is shown with an answer, change that."""
        replacing = (row.get("answer") or {}).get("time")
        return self.call("answer", key=row["key"], label=label, replacing=replacing)

    def act(self, action, value=None):
        return self.call("act", action=action, value=value)

    def undo(self):
        return self.call("undo", step=self.call("state")["undo"])

    def history(self, search="", **filters):
        return self.call("history", search=search, start=0, **filters)["entries"]

    def find(self, search):
        return self.call("find", search=search, start=0)["entries"]

    def ending(self):
        """The heading and the text of the card at the end."""
        card = self.until(lambda state: state["stage"] == "stopped" and not state["row"])["rest"]
        return " ".join([f"{card['heading']}.", *card["text"]])

    def download(self, what=".csv"):
        text = self.call("download", what=what).decode()
        return list(csv.DictReader(io.StringIO(text))) if what == ".csv" else text

    def label(self, truth, most=10**6):
        """Answer until the questions end. Returns the texts that were asked about."""
        asked = []
        while len(asked) < most:
            row = self.until(lambda state: state["row"] or state["stage"] == "stopped")["row"]
            if row is None:
                break
            asked.append(text_of(row))
            self.answer(row, truth[asked[-1]])
        return asked


def text_of(row):
    """The text of a row on the screen, or of one in a list."""
    return row["fields"][-1]["text"] if "fields" in row else "".join(row["parts"]).split(" · ")[0]
