"""`skactive label`, through the requests that the page makes."""

import io
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from urllib.parse import urlencode

import pytest
from app_support import (
    CLASSES,
    Refused,
    Visitor,
    export,
    messages,
    refusal,
    request,
    serving,
    store_of,
    text_of,
    write_csv,
)
from PIL import Image

from skactive._page import desk
from skactive._page.server import make_app
from skactive._page.views import Site
from skactive.app._job import hints


@pytest.fixture
def truth(path):
    return messages(path, 220)


def stored(path):
    return store_of(path).to_dict()


@pytest.mark.parametrize("learner", ["splitting", "sampler"])
def test_a_job_stops_by_itself_stays_stopped_and_can_go_on(path, truth, learner):
    with serving(path, *CLASSES, "--learner", learner) as url:
        asked = Visitor(url).label(truth)
    assert len(set(asked)) == len(asked) < len(truth) - 20
    assert all(row["skactive_label"] == truth[row["text"]] for row in export(path))
    with serving(path) as url:
        ana = Visitor(url)
        state = ana.call("state")
        assert (state["stage"], state["row"], state["given"]) == ("stopped", None, len(asked))
        assert state["chart"]["points"][-1][1] > 0.9
        assert "drawn at random, the model had 0 wrong" in ana.ending()
        ana.act("more")
        more = ana.label(truth, 20)
    assert len(set(more) - set(asked)) == 20


def test_people_never_get_the_same_row(path, truth):
    with serving(path, *CLASSES, is_patient=False) as url, ThreadPoolExecutor(4) as threads:
        people = [Visitor(url, name, browser) for name in ("Ana", "Ben") for browser in "12"]
        batches = list(threads.map(lambda person: person.label(truth, 8), people))
    asked = [text for batch in batches for text in batch]
    assert len(set(asked)) == len(asked) == len(stored(path)) >= 16
    by_text = {row["text"]: row["skactive_labeler"] for row in export(path)}
    for person, batch in zip(people, batches, strict=True):
        assert all(by_text[text] == person.who["name"] for text in batch)


def test_a_row_left_open_returns_and_nobody_overwrites_another(path, truth, monkeypatch):
    with serving(path, *CLASSES) as url:
        ana, ben = Visitor(url), Visitor(url, "Ben")
        with monkeypatch.context() as patch:
            patch.setattr(desk, "HOLD_SECONDS", 0)
            row = ana.row()
        assert ben.row()["key"] == row["key"]
        for _ in range(2):  # as after a lost reply
            ben.answer(row, "ham")
        with pytest.raises(Refused, match="Ben answered"):
            ana.answer(row, "spam")
        assert ana.call("undo", step=ben.call("state")["undo"])["given"] == 1
    assert [e["label"] for e in store_of(path).history()] == ["ham"]


def test_rows_put_off_come_last_and_are_remembered_with_new_classes(path):
    truth = messages(path, 8)
    with serving(path) as url:
        ana = Visitor(url)
        added = [
            ana.call("class", action="add", label=name)["added"]
            for name in ("ham", " HAM ", "spam", "odd")
        ]
        assert added == ["ham", "ham", "spam", "odd"]
        row = ana.row()
        ana.call("later", key=row["key"])
    with serving(path) as url:
        ana = Visitor(url)
        assert [each["name"] for each in ana.call("state")["classes"]] == ["ham", "spam", "odd"]
        assert text_of(row) in ana.label(truth)[-2:]


def test_deleting_the_store_starts_anew(path):
    truth = messages(path, 8)
    for _ in range(2):
        with serving(path, *CLASSES) as url:
            assert len(Visitor(url).label(truth)) > 2
        path.with_name(f"{path.name}.labels.db").unlink()


def test_rows_keep_coming_while_a_fit_is_stuck_or_fails(path, truth, monkeypatch):
    with serving(path, *CLASSES, is_patient=False) as url:
        ana = Visitor(url)

        def update(self, prepare):
            ana.until(lambda state: state["given"] >= 40)
            raise MemoryError("out of memory")

        monkeypatch.setattr(hints.Hints, "update", update)
        row = ana.row()
        for _ in range(41):
            row = ana.answer(row, truth[text_of(row)])["row"]
        assert "out of memory" in ana.until(lambda state: state["problem"])["problem"]
    assert len(stored(path)) == 41


def test_only_the_link_from_its_own_origin_and_host_gets_in(path, truth):
    with serving(path, *CLASSES) as url:
        root, _, token = url.partition("?")
        assert root.startswith("http://127.0.0.1:")
        who, state = Visitor(url).who, f"{root}api/state?{token}"
        assert request(url)[0] == request(state, who, {"Origin": root[:-1]})[0] == 200
        for query in ("", "token=", "token=%C3%A9", token[:-1]):
            for route, body in [("", None), ("picture", None), ("api/state", who)]:
                assert request(f"{root}{route}?{query}", body)[0] == 403
        for origin in ("http://other.example", "null", "http://127.0.0.1:1"):
            assert request(state, who, {"Origin": origin})[0] == 403
        for host in ("other.example", "127.0.0.1.example", "192.0.2.1"):
            assert request(url, headers={"Host": host})[0] == 403
        for route in (path.name, "static/../desk.py", "static/%2e%2e/desk.py"):
            assert request(f"{root}{route}?{token}")[0] == 404
        for body in ([], {"name": 1}, {**who, "name": " "}):
            assert request(state, body)[0] in (400, 409)
        ana = Visitor(url)
        for row, label in [({"key": "none"}, "ham"), (ana.row(), "eggs")]:
            with pytest.raises(Refused, match="409"):
                ana.answer(row, label)
    assert stored(path) == {}


def test_a_shared_server_answers_to_addresses_and_its_own_name_only():
    client = make_app(Site(), "secret", {"laptop"}, is_shared=True).test_client()
    statuses = {"192.0.2.1:8765": 200, "[fe80::1]": 200, "laptop:8765": 200, "other.example": 403}
    for host, status in statuses.items():
        with client.get("/?token=secret", headers={"Host": host}) as response:
            assert response.status_code == status


def test_only_the_pools_pictures_are_served_and_upright(tmp_path):
    turned = Image.Exif()
    turned[0x0112] = 6
    for at in range(3):
        Image.new("RGB", (40, 20), (80 * at, 0, 0)).save(tmp_path / f"{at}.jpg", exif=turned)
    (tmp_path / "notes.jpg").write_text("not a picture")
    rows = [["name", "photo"], ["a", "0.jpg"], ["b", "1.jpg"], ["2.jpg", "notes.jpg"]]
    with serving(write_csv(tmp_path / "a.csv", rows), "--id-column", "name") as url:

        def picture(key, field=0):
            return request(
                url.replace("/?", f"/picture?{urlencode({'key': key, 'field': field})}&")
            )

        ana = Visitor(url)
        assert ana.row()["fields"][0]["is_picture"]
        (good,), (bad,) = ana.find("0.jpg"), ana.find("notes")
        with Image.open(io.BytesIO(picture(good["key"], good["picture"])[1])) as image:
            assert image.size == (20, 40)
        for wrong in [(bad["key"],), ("../a.csv",), (good["key"], 1), (good["key"], -1)]:
            assert picture(*wrong)[0] in (404, 409)


@contextmanager
def process(folder):
    label = [sys.executable, "-m", "skactive", "label"]
    arguments = [*label, "--sample", "--no-browser", "--port", "0"]
    with subprocess.Popen(arguments, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server, next(line for line in server.stdout if line.startswith("Open")).split()[1]
        finally:
            server.kill()


def test_a_killed_server_loses_nothing_and_a_second_one_is_refused(tmp_path):
    store_of(tmp_path / "sample-tickets.csv")  # Made in this process, it has the tests' seed.
    with process(tmp_path) as (server, url):
        ana = Visitor(url)
        assert "Another `skactive label`" in refusal("label", tmp_path / "sample-tickets.csv")
        rows = []
        for label in ["Billing", None, "Returns"]:
            rows.append(ana.row())
            ana.answer(rows[-1], label)
    with process(tmp_path) as (server, url):
        state = Visitor(url).call("state")
        assert (state["given"], state["skipped"]) == (2, 1)
        assert state["row"]["fields"] not in [row["fields"] for row in rows]
        assert Visitor(url).undo()["row"]["fields"] == rows[-1]["fields"]
        if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:  # a child inherits that
            server.send_signal(signal.SIGINT)
            assert (server.stdout.read(), server.wait()) == ("2 answers saved.\n", 0)


def test_the_same_answers_bring_the_same_rows(tmp_path):
    courses = []
    for name in ("first.csv", "second.csv"):
        truth = messages(tmp_path / name, 100)
        with serving(tmp_path / name, *CLASSES) as url:
            courses.append(Visitor(url).label(truth, 30))
    assert courses[0] == courses[1]


def test_an_answer_whose_reply_was_lost_gives_way_to_the_same_persons_later_one(path, truth):
    with serving(path, *CLASSES) as url:
        ana = Visitor(url)
        key = ana.row()["key"]
        for label, given_at in [("ham", 1), ("spam", 3), ("ham", 2), ("spam", 3)]:
            ana.call("answer", key=key, label=label, given_at=given_at)
    assert [entry["label"] for entry in store_of(path).history()] == ["ham", "spam"]
