"""The page, in a real browser."""

import json
import re
import shutil
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from urllib.parse import urlsplit

import pytest
from app_support import (
    CLASSES,
    OTHER,
    PATIENCE,
    Visitor,
    messages,
    read_csv,
    serving,
    skip_outside_ci,
    store_of,
    text_of,
    write_csv,
)
from axe_playwright_python.base import AxeResults
from axe_playwright_python.sync_playwright import Axe
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from tag_support import tickets

from skactive._record import store_file
from skactive.oracles import BrowserOracle

# A row takes an answer only once it has been on the screen for a moment.
READY = "#row[data-seen], #rest-actions"
PHONE = {"viewport": {"width": 360, "height": 700}, "is_mobile": True, "has_touch": True}


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        skip_outside_ci("There is no chromium on the PATH.")
    expect.set_options(timeout=1000 * PATIENCE)
    # With fewer processes to start and to talk to, a tab costs a third less.
    flags = ["--disable-gpu", "--in-process-gpu", "--renderer-process-limit=1"]
    options = {"executable_path": program, "args": flags}
    with sync_playwright() as driver, driver.chromium.launch(**options) as browser:
        yield browser


@pytest.fixture(scope="module")
def window(browser):
    """A window that the tests share, since opening one costs more than most of them do."""
    with closing(browser.new_context(reduced_motion="reduce")) as window:
        window.new_page()  # It would close with its last tab.
        yield window


@pytest.fixture
def visit(browser, window):
    """Opens a link and gives a name. No script may fail, and no request may go elsewhere."""
    faults = []
    with ExitStack() as stack:

        def visit(url, *, has_clock=False, start=None, **device):
            context = window
            if has_clock or device:
                context = stack.enter_context(closing(browser.new_context(**device)))
            context.set_default_timeout(1000 * PATIENCE)
            page, host = context.new_page(), urlsplit(url).netloc
            # An earlier test's server may have had the same port.
            stored_names = {"origin": f"http://{host}", "storageTypes": "local_storage"}
            context.new_cdp_session(page).send("Storage.clearDataForOrigin", stored_names)
            page.on("pageerror", lambda error: faults.append(error))
            page.on(
                "request",
                lambda sent: urlsplit(sent.url).netloc in ("", host) or faults.append(sent),
            )
            if has_clock:
                page.clock.install()
            page.goto(url)
            if start:
                start(page)
            expect(page.get_by_label("Your name")).to_be_focused()
            page.keyboard.type("Ana\n")
            wait_for(page, READY)
            return page

        yield visit
    window.set_offline(False)
    for tab in window.pages[1:]:
        tab.close()
    assert faults == []


def stored(path):
    return list(store_of(path).to_dict().values())


def shown(page):
    return page.locator(".texts dd").inner_text()


def wait_for(page, selector):
    """Wait until something is visible. Playwright's own wait looks only twice a second."""
    script = """async ([selector, seconds]) => {
        for (let n = 0; n < 100 * seconds; n++) {
            if ([...document.querySelectorAll(selector)].some((it) => it.checkVisibility()))
                return true;
            await new Promise((resolve) => setTimeout(resolve, 10));
        }
    }"""
    assert page.evaluate(script, [selector, PATIENCE]), f"{selector} did not appear"


def then(page, action):
    """Do something that leads to another row, or to none, and wait until that can be answered."""
    before = page.locator("#row").get_attribute("data-key")
    action()
    wait_for(page, f"#row[data-seen]:not([data-key={json.dumps(before)}]), #rest")


def stop_the_clock(page):
    """From now on all keys come at once, as the page sees it, however busy the machine is."""
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + PATIENCE)


def press(page, key):
    """Press a key that leads to another row, and skip the pause in which that takes no answer."""
    before = page.locator("#row").get_attribute("data-key")
    page.keyboard.press(key)
    wait_for(page, f"#row:not([data-key={json.dumps(before)}]), #rest")
    page.evaluate(
        "document.querySelector('#work:not([hidden]) #row')?.setAttribute('data-seen', '')"
    )


def label_to_the_end(page, url, truth):
    """Answer the rest as the page's person, but faster than the page lets anyone."""
    Visitor(url, browser=page.evaluate("localStorage['skactive-browser']")).label(truth)
    expect(page.locator("#rest-actions")).to_be_visible()
    page.wait_for_timeout(400)  # Sooner, a click where the last one was counts as a double tap.


def click(page, name):
    page.get_by_role("button", name=name, exact=True).locator("visible=true").first.click()


def downloaded(page, what):
    click(page, "Download")
    page.get_by_label("What to save").select_option(what)
    with page.expect_download() as download:
        click(page, "Save the file")
    return download.value


def assert_accessible(page):
    """As `Axe.run`, which would load axe at every call and send back every rule that passed."""
    if not page.evaluate("'axe' in window"):
        page.evaluate(Axe().axe_script)
    script = "axe.run({resultTypes: ['violations']}).then(({violations}) => ({violations}))"
    results = AxeResults(page.evaluate(script))
    assert results.violations_count == 0, results.generate_report()


def test_by_keyboard_one_labels_skips_puts_off_undoes_and_changes(visit, path):
    messages(path)
    with serving(path, *CLASSES) as url:
        page = visit(url)
        first = shown(page)
        then(page, lambda: page.keyboard.press("2"))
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
        page.get_by_label("Filter by class").select_option("ham")
        expect(page.locator("#history li")).to_have_count(1)
        then(page, page.get_by_role("button", name=f"Change: {first}").click)
        expect(page.locator("#row-badge")).to_have_text("Now: ham")
        press(page, "ArrowLeft")  # That closes the old row, and withdraws nothing.
        assert (shown(page), stored(path)) == (current, ["ham", None])
        click(page, "History")
        then(page, page.get_by_role("button", name=f"Change: {first}").click)
        press(page, "2")
        assert (shown(page), stored(path)) == (current, ["spam", None])
        page.keyboard.press("Control+z")
        expect(page.locator("#saved")).to_contain_text("Undone: spam for")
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
        page.wait_for_timeout(700)  # Letters that come sooner continue a name that begins with 1.
        page.keyboard.type("cafe 2")
        expect(page.get_by_role("option")).to_have_text(["Café 2", "Add the class “cafe 2”"])
        assert_accessible(page)
        page.keyboard.press("ArrowDown")
        press(page, "Enter")
        for typed in ("prdue", "carteperdue"):
            page.fill("#search", typed)
            expect(page.get_by_role("option")).to_contain_text(["carte_perdue", typed])
        page.keyboard.press("Escape")
        page.keyboard.type("brand new\n")
        expect(page.get_by_label("Name of the class")).to_have_value("brand new")
        press(page, "Enter")
        assert stored(path) == [likeliest, "Café 2", "brand new"]
        page.get_by_role("button", name="Show all 31 classes").click()
        expect(page.locator("#choices button")).to_have_count(31)


def test_label_everything_from_the_start_screen_to_the_report(visit, path):
    def start(page):
        expect(page.locator("#preview td")).to_have_count(5)
        assert_accessible(page)
        page.get_by_label("Classes: the answers").fill("ham, spam")
        expect(page.locator("#classes-hint")).to_contain_text("2 classes")
        click(page, "Start labeling")

    truth = messages(path, 200)
    with serving(path, starts=False) as url:
        page = visit(url, start=start, color_scheme="dark")
        press(page, "1" if truth[shown(page)] == "ham" else "2")
        label_to_the_end(page, url, truth)
        expect(page.get_by_role("heading", name="You can stop here")).to_be_focused()
        assert_accessible(page)
        click(page, "Check the result")
        page.get_by_label("Share of wrong labels").fill("10")
        page.keyboard.press("Enter")
        expect(page.locator("#checking-left")).to_contain_text("to go")
    with serving(path) as url:
        page = visit(url)
        label_to_the_end(page, url, truth)
        expect(page.locator("#rest-text")).to_contain_text("at most 10% of all labels are wrong")
        click(page, "How good is it?")
        page.get_by_label("Rows to label").fill("10")
        page.keyboard.press("Enter")
        expect(page.locator("#rest-actions")).to_be_hidden()
        label_to_the_end(page, url, truth)
        click(page, "How good is it?")
        expect(page.locator("#quality tr").first).to_contain_text("the model finds")
        assert_accessible(page)
        click(page, "Close")
        table = downloaded(page, ".csv")
        assert table.suggested_filename == "messages-labelled.csv"
        assert {row["text"]: row["skactive_label"] for row in read_csv(table.path())} == truth
        report = page.context.new_page()
        report.set_content(downloaded(page, "report").path().read_text())
        expect(report.locator("section").first).to_contain_text("at most 10%")


def test_find_the_rare_ones_from_a_search(visit, path):
    truth = messages(path, 150)
    with serving(path, *CLASSES, "--find", "spam") as url:
        page = visit(url)
        click(page, "Search for examples")
        page.keyboard.type("priz")
        expect(page.locator("#find mark").first).to_have_text("priz")
        assert_accessible(page)
        page.locator("#find button").first.click()
        wait_for(page, "#close-row")
        wait_for(page, READY)
        press(page, "2")
        expect(page.locator(".total")).to_contain_text("1 found in 1 read")
        click(page, "Stop here")
        expect(page.locator("#rest-text")).to_contain_text("at least 0.6%")
    with serving(path) as url:
        page = visit(url)
        click(page, "Go on to a recall")
        page.get_by_label("Share of it to find").fill("80")
        then(page, lambda: page.keyboard.press("Enter"))
        wait_for(page, "#work")
        label_to_the_end(page, url, truth)
        expect(page.get_by_role("heading", name="You have found enough")).to_be_visible()


def test_check_these_labels_with_one_key_to_agree_and_one_to_correct(visit, path):
    truth = messages(path, 100)
    write_csv(path, [["text", "guess"], *truth.items()])
    with serving(path, *CLASSES, "--suggested-column", "guess") as url:
        page = visit(url)
        click(page, "Check the result")
        page.keyboard.press("Enter")
        wait_for(page, "#row[data-seen]")
        agreed = shown(page)
        expect(page.locator("#agree")).to_contain_text(f"Yes, it is {truth[agreed]}")
        assert_accessible(page)
        press(page, "Enter")
        wait_for(page, READY)
        corrected = shown(page)
        press(page, "2" if truth[corrected] == "ham" else "1")
    with serving(path) as url:
        page = visit(url)
        label_to_the_end(page, url, truth)
        expect(page.locator("#rest-text")).to_contain_text("at most 5% of all labels are wrong")
        checks = {
            it["text"]: it["skactive_check"] for it in read_csv(downloaded(page, ".csv").path())
        }
    assert (checks[agreed], checks[corrected]) == ("confirmed", "corrected")


def test_fix_the_most_labels_in_a_number_of_checks(visit, path):
    truth = messages(path, 100)
    write_csv(path, [["text", "guess"], *truth.items()])
    with serving(path, *CLASSES, "--suggested-column", "guess") as url:
        page = visit(url)
        click(page, "Check the result")
        assert_accessible(page)
        page.get_by_label("Rows to check").fill("20")
        click(page, "Fix the most")
        expect(page.locator("#checking-left")).to_contain_text("about 20 to go")
        label_to_the_end(page, url, truth)
        expect(page.locator("#rest-text")).to_contain_text("Your checks are done")


def test_a_double_click_or_a_bouncing_key_acts_once(visit, path):
    messages(path)
    with serving(path, *CLASSES) as url:
        page = visit(url, has_clock=True)

        def double_click(selector):
            # The second click comes when the next row would take an answer.
            page.locator(selector).first.hover()
            page.mouse.down()
            then(page, page.mouse.up)
            page.mouse.down(click_count=2)
            page.mouse.up(click_count=2)
            page.wait_for_timeout(100)

        page.keyboard.type("spa")
        for selector in ("#matches .choice", "#skip", "#later", "#choices button", "#undo"):
            double_click(selector)
        assert stored(path) == ["spam", None]
        expect(page.locator("#tally")).to_have_text("1 skipped · 1 put off")
        stop_the_clock(page)
        page.keyboard.press("1")
        expect(page.locator("#saved")).to_have_text("Saved as ham")
        page.keyboard.press("1")
        expect(page.locator("#saved")).to_contain_text("before the row could be read")
        assert stored(path) == ["spam", None, "ham"]


def test_no_key_gives_an_answer_that_was_not_meant(visit, path):
    messages(path)
    with serving(path, "--classes", "Not urgent", "bán", *(2 * it for it in "cdefgh")) as url:
        page = visit(url, has_clock=True)
        for typed in ("bàn", "Urgent"):
            page.fill("#search", typed)
            page.keyboard.type("\n\n\n")
            expect(page.locator("#saved")).to_contain_text(f"No class is called “{typed}”")
        page.keyboard.press("ArrowUp")
        page.keyboard.press("Enter")
        press(page, "Enter")
        french_six = {"key": "-", "code": "Digit6", "bubbles": True}
        page.locator("#row").dispatch_event("keydown", french_six)
        expect(page.locator("#saved")).to_contain_text("Hold Shift")
        stop_the_clock(page)
        page.keyboard.type("2FA")
        expect(page.locator("#saved")).to_contain_text("taken back")
        expect(page.locator("#search")).to_have_value("2FA")
        assert stored(path) == ["Urgent"]
        page.keyboard.press("Escape")
        click(page, "Add a class")
        page.keyboard.type("Tenth\n")
        expect(page.locator("#picker-note")).to_contain_text("The keys have changed")


def test_labeling_by_keys_goes_on_after_an_unused_digit_or_a_space(visit, path):
    messages(path)
    with serving(path, *CLASSES) as url:
        page = visit(url)
        page.keyboard.press("7")
        expect(page.locator("#saved")).to_have_text("Nothing has the key 7.")
        then(page, lambda: page.keyboard.type("1 "))
        press(page, "2")
        assert stored(path) == ["ham", "spam"]


def test_the_doubted_answers_are_reviewed_in_one_pass_by_keyboard(visit, path):
    truth = messages(path, 60)
    truth = {f"{label} {label} {at}": label for at, label in enumerate(truth.values())}
    wrong = list(truth)[:3]
    rows = [[text, OTHER[label] if text in wrong else label] for text, label in truth.items()]
    with serving(write_csv(path, [["text", "label"], *rows]), "--label-column", "label") as url:
        page = visit(url)
        click(page, "History")
        page.get_by_label("Filter by kind").select_option("doubted")
        expect(page.locator("#history li")).to_have_count(3)
        click(page, "Review these one by one")
        wait_for(page, "#work #row[data-seen]")
        first = shown(page)
        expect(page.locator("#review")).to_have_text(f"Row 1 of 3. The model says {truth[first]}.")
        assert_accessible(page)
        press(page, "Enter")
        press(page, "ArrowLeft")
        assert (shown(page), stored(path)) == (first, [])
        keys = {
            name: str(at)
            for at, name in enumerate(page.locator("#choices bdi").all_inner_texts(), 1)
        }
        press(page, keys[truth[first]])
        press(page, "ArrowRight")
        last = shown(page)
        press(page, "Enter")
        expect(page.locator("#saved")).to_contain_text("The review is finished")
        assert stored(path) == [truth[first], OTHER[truth[last]]]
        click(page, "History")
        expect(page.get_by_label("Filter by kind")).to_have_value("doubted")
        expect(page.locator("#history li")).to_have_count(1)


def test_with_77_classes_one_is_found_and_edited_and_typed_text_outlasts_esc(visit, path):
    write_csv(path, [["text"], *([f"my card is late, {at} days"] for at in range(9))])
    with serving(path, "--classes", *(f"topic_{at}" for at in range(76)), "card_late") as url:
        page = visit(url)
        click(page, "Classes")
        page.get_by_label("Guidelines").fill("Half a thought")
        page.get_by_label("Search by name").fill("late")
        expect(page.locator("#class-list li")).to_have_count(1)
        click(page, "Edit card_late")
        page.get_by_label("Name", exact=True).fill("delayed")
        page.get_by_label("Words to highlight").fill("is late, arriv")
        page.keyboard.press("Escape")
        page.keyboard.press("Escape")
        click(page, "Classes")
        expect(page.get_by_label("Guidelines")).to_have_value("Half a thought")
        page.get_by_role("button", name="Edit card_late").press("Enter")
        click(page, "Save")
        expect(page.locator("#edit-dialog")).to_be_hidden()
        page.get_by_label("Search by name").fill("")
        page.locator("#class-list li").last.scroll_into_view_if_needed()
        expect(page.locator("#undo-class")).to_be_in_viewport()
        click(page, "Close")
        expect(page.locator("#row mark")).to_have_text("is late")
        expect(page.locator("#row mark")).to_have_attribute("title", "delayed")
        assert_accessible(page)


def test_a_folder_starts_from_thumbnails_and_its_settings_can_be_changed(visit, tmp_path):
    (folder := tmp_path / "pictures").mkdir()
    for at in range(6):
        Image.new("RGB", (90, 60), (40 * at, 0, 0)).save(folder / f"{at}.png")

    def start(page):
        expect(page.locator("#preview img")).to_have_count(5)
        assert not re.search("checksum|--", page.locator("main").inner_text())
        page.get_by_label("Classes: the answers").fill("dark\nlight")
        click(page, "Start labeling")

    with serving(folder, starts=False) as url:
        page = visit(url, start=start)
        press(page, "1")
        page.get_by_role("link", name="Change the columns or the goal").click()
        page.get_by_label("Find the rare ones").check()
        page.get_by_label("The class to find").fill("dark")
        assert_accessible(page)
        click(page, "Save the changes")
        expect(page.locator(".total")).to_contain_text("1 found in 1 read")


def test_the_page_offers_the_choice_for_rows_that_have_changed(visit, path):
    write_csv(path, [["id", "text"], *enumerate(["one", "two", "three"])])
    with serving(path, *CLASSES, "--id-column", "id") as url:
        Visitor(url).answer(Visitor(url).row(), "ham")
    write_csv(path, [["id", "text"], *enumerate(["four", "five", "six"])])

    def start(page):
        expect(page.locator("#changed-rows td").last).to_have_text("ham")
        assert_accessible(page)
        click(page, "Ask for these rows again")

    with serving(path, starts=False) as url:
        visit(url, start=start)
        assert stored(path) == []


def test_what_is_typed_during_a_slow_save_is_kept_or_visibly_held(visit, path, monkeypatch):
    messages(path)
    may_save, write = threading.Event(), store_file.write_entries
    with serving(path, *CLASSES) as url:
        page = visit(url)
        monkeypatch.setattr(store_file, "write_entries", lambda *it: may_save.wait() and write(*it))
        try:
            page.keyboard.press("1")
            expect(page.locator("#picker")).to_have_attribute("aria-busy", "true")
            page.keyboard.press("2")
            expect(page.locator("#saved")).to_contain_text("Still saving")
            page.wait_for_timeout(600)  # Sooner, the letters would continue a name.
            page.keyboard.type("spam\n")
        finally:
            may_save.set()
        expect(page.locator("#saved")).to_contain_text("meanwhile did nothing")
        expect(page.locator("#search")).to_have_value("spam")
        assert stored(path) == ["ham"]


def test_a_failed_save_is_shown_truthfully_and_the_row_stays(visit, path, monkeypatch):
    def fail(*args, **kwargs):
        raise sqlite3.OperationalError("disk is full")

    messages(path)
    with serving(path, *CLASSES) as url:
        page = visit(url)
        first, alert = shown(page), page.locator("#alert")
        with monkeypatch.context() as patch:
            patch.setattr(store_file, "write_entries", fail)
            page.keyboard.press("1")
            expect(alert).to_contain_text("disk is full")
        assert (shown(page), stored(path)) == (first, [])
        then(page, page.get_by_role("button", name="Try again").click)

        page.context.set_offline(True)
        click(page, "Note")
        page.keyboard.type("Made offline")
        click(page, "Save the note")
        expect(alert).to_contain_text("Your note “Made offline” may not have been saved")
        page.keyboard.press("2")
        expect(alert).to_contain_text("saved. Your answer “spam” may not have been saved")
        then(page, lambda: page.context.set_offline(False))
        expect(alert).to_be_hidden()
        assert stored(path) == ["ham", "spam"] and len(store_of(path)._record.notes) == 1
    page.keyboard.press("1")
    expect(alert).to_contain_text("The server cannot be reached")
    with serving(path, port=urlsplit(url).port):
        expect(alert).to_contain_text("open the new link")
        click(page, "Dismiss")
        expect(alert).to_be_visible()
        expect(alert).to_contain_text("Your answer “ham” may not have been saved")


def test_classes_notes_and_disputes_are_a_step_away_and_tabs_keep_their_names(visit, path):
    messages(path)
    with serving(path, *CLASSES, "--overlap", "1") as url:
        page = visit(url)
        click(page, "Note")
        page.keyboard.type("Unsure")
        click(page, "Save the note")
        expect(page.locator("#row-note")).to_have_text("Note: Unsure")
        press(page, "2")
        click(page, "Classes")
        click(page, "Edit spam")
        assert_accessible(page)
        page.get_by_label("Name", exact=True).fill("junk")
        page.get_by_label("Description").fill("Anything unasked for")
        click(page, "Save")
        expect(page.locator("#edit-dialog")).to_be_hidden()
        page.get_by_label("Guidelines").fill("Read it all.")
        click(page, "Save the guidelines")
        expect(page.locator("#guidelines")).to_have_text("Read it all.")
        assert_accessible(page)
        click(page, "Close")
        expect(page.locator("#choices button").last).to_contain_text("junkAnything unasked for")

        tab = page.context.new_page()
        tab.goto(url)
        click(tab, "Change name: Ana")
        tab.get_by_label("Your name").fill("Ben")
        then(tab, lambda: tab.keyboard.press("Enter"))
        press(tab, "1")
        page.bring_to_front()  # A tab in the background takes seconds over a click.
        page.reload()
        expect(page.locator("#my-name")).to_have_text("Ana")
        click(page, "Second opinions: 1 dispute")
        expect(page.locator("#disputes .badge")).to_have_text(["Ana: junk", "Ben: ham"])
        assert_accessible(page)
        page.set_viewport_size({"width": 320, "height": 568})
        then(page, page.locator("#disputes button").click)
        expect(page.locator(".texts dd")).to_be_in_viewport(ratio=0.99)
        press(page, "1")
        assert stored(path) == ["ham"]


def test_a_text_is_laid_out_by_most_of_its_letters(visit, path):
    write_csv(path, [["text"], *([f"iPhone {at} לא עובד אחרי העדכון האחרון"] for at in range(9))])
    with serving(path, *CLASSES) as url:
        expect(visit(url).locator(".texts dd")).to_have_css("direction", "rtl")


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
    write_csv(path, [["photo", "<b>text</b>"], *rows])
    with serving(path, "--classes", markup, "x" * 150) as url:
        page = visit(url, **PHONE)
        expect(page.locator("#row img")).to_have_js_property("naturalWidth", 900)
        expect(page.locator(".texts dd").last).to_contain_text(markup)
        for size in [(360, 700), (700, 360)]:
            page.set_viewport_size(dict(zip(["width", "height"], size, strict=True)))
            for part in ("#row", "#picker", "#skip"):
                expect(page.locator(part)).to_be_in_viewport(ratio=0.99)
            picker, bar = (page.locator(it).bounding_box() for it in ("#picker", ".actions"))
            assert picker["y"] + picker["height"] <= bar["y"]
        page.set_viewport_size(PHONE["viewport"])
        page.get_by_role("button", name="Enlarge").tap()
        page.get_by_role("button", name="Zoom").tap()
        assert page.locator("#enlarged img").bounding_box()["width"] > 2 * 360
        click(page, "Close")
        page.get_by_role("button", name=markup).tap()
        expect(page.locator("#given")).to_have_text("1")
        assert stored(path) == [markup]
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert_accessible(page)
        page.get_by_role("button", name="History").tap()
        expect(page.locator("#history .badge")).to_have_text(markup)
        expect(page.locator("#history img")).to_have_js_property("naturalWidth", 900)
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
        expect(page.get_by_role("heading", name="The program has ended")).to_be_visible()


def test_the_oracle_answers_a_fit_in_a_jupyter_kernel(visit):
    try:
        from jupyter_client.manager import run_kernel
    except ImportError:
        skip_outside_ci("jupyter_client is not installed.")
    cell = """
from skactive import SplittingIndexLearner
from skactive.oracles import BrowserOracle
oracle = BrowserOracle([0, 1], port=0, open_browser=False, display=lambda row: str(row[0]))
model = SplittingIndexLearner(oracle=oracle, max_queries=2, random_state=0)
print(model.fit([[0], [1], [8], [9]]).n_queries_)
"""

    def printed():
        messages = iter(lambda: kernel.get_iopub_msg(timeout=PATIENCE), None)
        contents = (each["content"] for each in messages)
        found = next(it for it in contents if it.get("name") == "stdout" or "traceback" in it)
        return found["text"].strip() or printed()

    with run_kernel() as kernel:
        kernel.execute(cell)
        page = visit(printed().split()[-1])
        for _ in range(2):
            wait_for(page, READY)
            press(page, str(int(int(shown(page)) > 5)))
        assert printed() == "2"
        expect(page.get_by_role("heading", name="No more questions")).to_be_visible()


def test_keys_tick_tags_and_enter_confirms(path, visit):
    truth = tickets(path, 100)

    def start(page):
        page.get_by_label("A row may have several tags").check()
        page.get_by_label("Classes: the answers").fill("billing\ndelivery\nurgent")
        click(page, "Start labeling")

    with serving(path, starts=False) as url:
        page = visit(url, start=start)
        ticked = page.locator(".choice[aria-pressed=true]")
        for key in "1232":
            page.keyboard.press(key)
        expect(ticked).to_have_count(2)
        assert_accessible(page)
        assert stored(path) == []
        press(page, "Enter")
        expect(page.locator("#confirm")).to_contain_text("No tag applies")
        press(page, "Enter")
        press(page, "-")
        page.keyboard.type("refund\n")
        click(page, "Add and give it")
        expect(ticked).to_have_text(["4refund"])
        page.keyboard.type("delivery\n")
        press(page, "Enter")
        assert stored(path) == [("billing", "urgent"), (), None, ("delivery", "refund")]

        click(page, "History")
        page.get_by_label("Filter by kind").select_option("unconfirmed")
        expect(page.locator("#history li")).to_have_count(2)
        then(page, page.locator("#history button").last.click)
        expect(ticked).to_have_count(2)
        press(page, "Enter")
        expect(page.locator("#tally")).to_contain_text("1 from before a tag was added")

        ana = Visitor(url, browser=page.evaluate("localStorage['skactive-browser']"))
        ana.label(truth, 30)
        unanswered = (it for it in ana.find("today") if not it["answer"])
        urgent = next(it for it in unanswered if truth[text_of(it)] == ["urgent"])
        ana.call("open", key=urgent["key"])
        ana.until(lambda state: state["row"]["likeliest"][:1] == ["urgent"])  # The model can lag.
        page.reload()
        wait_for(page, READY)
        expect(page.locator("#choices .choice").first).to_have_text("3urgent")
        expect(ticked).to_have_count(0)
