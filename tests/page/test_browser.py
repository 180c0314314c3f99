"""The page, in a real browser."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from urllib.parse import urlsplit

import pytest
from app_support import PATIENCE, chromium, messages, read_csv, serving, write_csv
from axe_playwright_python.sync_playwright import Axe
from PIL import Image
from playwright.sync_api import expect

from skactive.oracles import BrowserOracle, LabelStore

CLASSES = ["--classes", "ham,spam"]
PHONE = {"viewport": {"width": 360, "height": 700}, "is_mobile": True, "has_touch": True}


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser):
    """Opens a link and gives a name. No script may fail, and no request may go elsewhere."""
    faults = []
    with ExitStack() as stack:

        def visit(url, *, has_clock=False, **device):
            page = stack.enter_context(closing(browser.new_context(**device))).new_page()
            page.set_default_timeout(1000 * PATIENCE)
            hosts = ("", urlsplit(url).netloc)
            page.on("pageerror", lambda error: faults.append(error))
            page.on(
                "request", lambda sent: urlsplit(sent.url).netloc in hosts or faults.append(sent)
            )
            if has_clock:
                page.clock.install()
            page.goto(url)
            expect(page.get_by_label("Your name")).to_be_focused()
            page.keyboard.type("Ana\n")
            expect(page.locator("#work")).to_be_visible()
            return page

        yield visit
    assert faults == []


@pytest.fixture
def path(tmp_path):
    return tmp_path / "messages.csv"


def stored(path):
    return list(LabelStore(f"{path}.labels.db").to_dict().values())


def shown(page):
    return page.locator(".texts dd").inner_text()


def press(page, key):
    """Press a key that leads to another row, or to none."""
    before = page.locator("#row").get_attribute("data-key")
    page.keyboard.press(key)
    page.wait_for_selector(f'#row:not([data-key="{before}"]):visible, #rest:visible')


def label_to_the_end(page, truth):
    while (
        page.wait_for_selector("#work:visible, #rest-actions:visible").get_attribute("id") == "work"
    ):
        press(page, "1" if truth[shown(page)] == "ham" else "2")


def assert_accessible(page):
    results = Axe().run(page)
    assert results.violations_count == 0, results.generate_report()


def test_by_keyboard_one_labels_skips_puts_off_undoes_and_changes(visit, path):
    messages(path)
    with serving(path, *CLASSES) as url:
        page = visit(url)
        first = shown(page)
        press(page, "2")
        assert stored(path) == ["spam"]
        expect(page.get_by_role("status").filter(has_text="Saved as spam")).to_be_visible()
        press(page, "ArrowLeft")
        assert (shown(page), stored(path)) == (first, [])
        for key in ["1", "-", "ArrowRight"]:
            press(page, key)
        assert stored(path) == ["ham", None]
        expect(page.locator("#tally")).to_have_text("1 skipped · 1 put off")
        expect(page.locator("#counts li")).to_have_text(["ham 1", "spam 0"])
        assert_accessible(page)

        current = shown(page)
        page.reload()
        expect(page.locator(".texts dd")).to_have_text(current)
        page.get_by_role("button", name="History").press("Enter")
        expect(page.locator("#history .badge")).to_have_text(["Put off", "Skipped", "ham"])
        assert_accessible(page)
        page.get_by_label("Search the history").fill("ham")
        expect(page.locator("#history li")).to_have_count(1)
        page.get_by_role("button", name=f"Change: {first}").press("Enter")
        expect(page.locator("#row-note")).to_have_text("Now: ham")
        press(page, "2")
        assert (shown(page), stored(path)) == (current, ["spam", None])
        page.keyboard.press("Control+z")
        expect(page.locator("#saved")).to_have_text("Undone")
        assert stored(path) == ["ham", None]


def test_with_many_classes_the_likeliest_come_first_and_typing_finds_the_rest(visit, path):
    names = [f"topic_{at}" for at in range(28)] + ["carte_perdue", "Café 2"]
    rows = [[f"about w{at} {word}", name] for at, name in enumerate(names) for word in "abc"]
    write_csv(path, [["text", "label"], *rows, *([f"on w{at}", ""] for at in range(9, 28))])
    with serving(path, "--label-column", "label") as url:
        page = visit(url)
        likeliest = shown(page).replace("on w", "topic_")
        expect(page.locator("#choices button")).to_have_count(6)
        press(page, "1")
        page.keyboard.type("cafe 2")
        expect(page.get_by_role("option")).to_have_text(["Café 2", "Add the class “cafe 2”"])
        assert_accessible(page)
        press(page, "Enter")
        page.keyboard.type("brand new\n")
        expect(page.get_by_label("Name of the class")).to_have_value("brand new")
        press(page, "Enter")
        assert stored(path) == [likeliest, "Café 2", "brand new"]
        page.get_by_role("button", name="Show all 31 classes").click()
        expect(page.locator("#choices button")).to_have_count(31)


def test_at_the_end_it_says_why_then_checks_and_downloads(visit, path):
    truth = messages(path, 200)
    with serving(path, *CLASSES) as url:
        page = visit(url, color_scheme="dark")
        label_to_the_end(page, truth)
        expect(page.get_by_role("heading", name="You can stop here")).to_be_focused()
        expect(page.get_by_role("img", name="How settled the model is")).to_be_visible()
        assert_accessible(page)
        page.get_by_role("button", name="Check the result").click()
        page.get_by_label("Share of wrong labels").fill("20")
        page.keyboard.press("Enter")
        expect(page.locator("#checking-left")).to_contain_text("to go")
        label_to_the_end(page, truth)
        expect(page.locator("#rest-text")).to_contain_text("at most 20% of all labels are wrong")
        page.get_by_role("button", name="Download").click()
        with page.expect_download() as download:
            page.get_by_role("button", name="Save the file").click()
        assert download.value.suggested_filename == "messages-labelled.csv"
        assert {r["text"]: r["skactive_label"] for r in read_csv(download.value.path())} == truth
        page.get_by_role("button", name="Label 50 more").click()
        expect(page.locator("#work")).to_be_visible()


def test_a_failed_save_is_shown_and_the_row_stays(visit, path, monkeypatch):
    def fail(*args, **kwargs):
        raise sqlite3.OperationalError("disk is full")

    messages(path)
    with serving(path, *CLASSES) as url:
        page = visit(url)
        first = shown(page)
        with monkeypatch.context() as patch:
            patch.setattr(LabelStore, "update", fail)
            page.keyboard.press("1")
            expect(page.get_by_role("alert")).to_have_text("Not saved. disk is full")
        assert (shown(page), stored(path)) == (first, [])
        page.get_by_role("button", name="Try again").click()
        expect(page.locator("#given")).to_have_text("1")

        page.context.set_offline(True)
        page.keyboard.press("2")
        expect(page.get_by_role("alert")).to_contain_text("Not saved. The server cannot be reached")
        page.context.set_offline(False)
        expect(page.locator("#given")).to_have_text("2")
        expect(page.get_by_role("alert")).to_be_hidden()
        assert stored(path) == ["ham", "spam"]


def test_typing_a_number_that_is_a_class_gives_that_class(visit, path):
    messages(path)
    with serving(path, "--classes", *range(30)) as url:
        page = visit(url)
        page.keyboard.type("12")
        press(page, "Enter")
        press(page, "b")
        assert stored(path) == ["12", "1"]


def test_a_page_left_alone_gives_up_its_row(visit, path):
    messages(path)
    with serving(path, *CLASSES) as url:
        page = visit(url, has_clock=True)
        page.clock.fast_forward("06:00")
        expect(page.get_by_role("heading", name="Paused")).to_be_visible()
        page.keyboard.press("1")
        page.get_by_role("button", name="Resume").click()
        expect(page.locator("#work")).to_be_visible()
        assert stored(path) == []


def test_on_a_phone_long_rows_pictures_and_markup_fit_and_stay_text(visit, path):
    markup = '<img src=x onerror="throw 1"><b>&amp;</b>'
    for at in range(4):
        Image.new("RGB", (900, 600), (60 * at, 0, 0)).save(path.with_name(f"{at}.png"))
    rows = [[f"{at}.png", f"{markup} {'w' * 300} {'and so on ' * 500}{at}"] for at in range(4)]
    write_csv(path, [["photo", markup], *rows])
    with serving(path, "--classes", markup, "x" * 150) as url:
        page = visit(url, **PHONE)
        expect(page.locator("#row img")).to_have_js_property("naturalWidth", 900)
        expect(page.locator(".texts dd").last).to_contain_text(markup)
        page.get_by_role("button", name=markup).tap()
        expect(page.locator("#given")).to_have_text("1")
        assert stored(path) == [markup]
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert_accessible(page)
        page.get_by_role("button", name="History").tap()
        expect(page.locator("#history .badge")).to_have_text(markup)
        assert page.locator("b, img[src=x]").count() == 0


def test_the_oracle_shows_the_same_page_and_digits_are_their_own_keys(visit):
    oracle = BrowserOracle([0, 1], port=0, open_browser=False)
    with ThreadPoolExecutor(1) as program, closing(oracle):
        job = program.submit(oracle, ["first", "second"], sample_id=[7, 8])
        page = visit(oracle.url)
        assert shown(page) == "first"
        press(page, "1")
        press(page, "0")
        assert job.result(PATIENCE) == [1, 0]
        expect(page.get_by_role("heading", name="Waiting for the program")).to_be_visible()
        oracle.close()
        expect(page.get_by_role("heading", name="All done")).to_be_visible()
