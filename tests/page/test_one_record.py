"""The command and the page keep one record: no false statement, and no answer on another row."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from app_support import (
    CLASSES,
    OTHER,
    Refused,
    Visitor,
    export,
    messages,
    read_csv,
    refusal,
    serving,
    store_of,
    text_of,
    write_csv,
)

DATA = Path(__file__).parents[1] / "data"


@pytest.fixture
def truth(path):
    return messages(path, 220)


def with_ids(path, texts):
    return write_csv(path, [["id", "text"], *enumerate(texts)])


def pass_check(person, truth, max_error=0.1):
    person.label(truth, 15)
    person.act("check", max_error)
    asked = person.label(truth)
    assert f"at most {max_error:.0%} of all labels are wrong" in person.ending()
    return asked


def said_by_export(path, capsys, *options):
    capsys.readouterr()
    export(path, *options)
    return capsys.readouterr().out


def test_a_check_outlasts_the_server_and_holds_until_an_answer_changes(path, truth, capsys):
    with serving(path, *CLASSES) as url:
        ana = Visitor(url)
        with pytest.raises(Refused, match="two classes"):
            ana.act("check", 0.05)
        ana.label(truth, 20)
        ana.act("check", 0.05)
        ana.label(truth, 10)
    with serving(path) as url:
        ana = Visitor(url)
        state = ana.until(lambda state: state["row"])
        assert (state["stage"], state["check"]["done"]) == ("checking", 10)
        assert len(ana.download()) == len(truth)
        ana.answer(state["row"], None)
        ana.undo()
        ana.label(truth)
        assert "at most 5% of all labels are wrong" in ana.ending()
        assert ana.download() == export(path)
        assert "passed a check" in capsys.readouterr().out
        state = ana.answer(ana.history()[0], None)
        assert "passed a check" not in str(state) and "no longer holds" in str(state)
    assert "passed a check" not in said_by_export(path, capsys)
    assert not list(path.parent.glob("*.json"))


def test_an_early_check_that_is_voided_lets_labeling_go_on(path, truth):
    with serving(path, *CLASSES) as url:
        ana = Visitor(url)
        pass_check(ana, truth, 0.3)
        entry = ana.history()[0]
        state = ana.answer(entry, OTHER[entry["answer"]["label"]])
        assert state["stage"] == "asking" and state["verdict"].startswith("Not yet")
        assert ana.row()


def test_rewriting_rows_under_their_ids_withdraws_the_statement(path, truth, capsys):
    texts = list(truth)
    with serving(with_ids(path, texts), *CLASSES, "--id-column", "id") as url:
        pass_check(Visitor(url), truth)
    assert "passed a check" in said_by_export(path, capsys)
    row = next(row for row in range(len(texts)) if row not in store_of(path).to_dict())
    with_ids(path, [*texts[:row], "something else", *texts[row + 1 :]])
    said = said_by_export(path, capsys)
    assert "passed a check" not in said and "rows have changed" in said
    with serving(path) as url:
        assert "passed a check" not in str(Visitor(url).call("state"))


def test_a_check_stands_until_more_labels_have_proved_wrong_than_it_allows(path, truth, capsys):
    with serving(with_ids(path, truth), *CLASSES, "--id-column", "id") as url:
        ana = Visitor(url)
        pass_check(ana, truth)
        unasked = [row for row in export(path) if row["skactive_source"] != "queried"]
        denied = [(int(row["id"]), OTHER[row["skactive_label"]]) for row in unasked]
        store_of(path).update(dict(denied[: len(truth) // 10]))
        assert "passed a check" in str(ana.call("state"))
        store_of(path).update(dict(denied[: len(truth) // 10 + 1]))
        assert "passed a check" not in str(ana.call("state"))
    assert "passed a check" not in said_by_export(path, capsys)


def renumbered_and_respelt(texts):
    return [text.upper() for text in texts[1:]] + ["one more"]


def other_tickets(texts):
    return [f"another ticket {at}" for at in range(len(texts))]


@pytest.mark.parametrize("change", [renumbered_and_respelt, other_tickets])
def test_other_content_under_answered_ids_stops_the_job(path, truth, change, capsys):
    texts, output = list(truth)[:40], path.with_name("out.csv")
    with serving(with_ids(path, texts), *CLASSES, "--id-column", "id") as url:
        Visitor(url).label(truth, 10)
    with_ids(path, change(texts))
    before = store_of(path)._record.entries
    message = refusal("export", path, "-o", output)
    assert "10 answered rows" in message and "--on-changed-row keep" in message
    with serving(path, starts=False) as url:
        assert "--on-changed-row ask" in capsys.readouterr().out
        changed = Visitor(url).call("preview")["changed"]
        with pytest.raises(Refused, match="not been set up"):
            Visitor(url).call("state")
    assert changed["count"] == 10 and len(changed["examples"]) == 3
    for key, text, answer in changed["examples"]:
        assert (text, answer) == (change(texts)[int(key)], truth[texts[int(key)]])
        assert text[:20] in message
    assert store_of(path)._record.entries == before and not output.exists()


@pytest.mark.parametrize(("choice", "n_left"), [("keep", 10), ("ask", 9)])
@pytest.mark.parametrize("is_on_page", [False, True])
def test_the_user_says_once_what_becomes_of_a_changed_row(path, truth, choice, n_left, is_on_page):
    texts = list(truth)[:40]
    with serving(with_ids(path, texts), *CLASSES, "--id-column", "id") as url:
        edited = Visitor(url).label(truth, 10)[0]
    with_ids(path, [f"{text} again" if text == edited else text for text in texts])
    options = [] if is_on_page else ["--on-changed-row", choice]
    with serving(path, *options, starts=False) as url:
        if is_on_page:
            Visitor(url).call("start", choices={"on_changed_row": choice})
        assert (text_of(Visitor(url).row()) == f"{edited} again") == (choice == "ask")
    assert sum(row["skactive_source"] == "queried" for row in export(path)) == n_left


@pytest.mark.parametrize("as_id", [int, str])
def test_a_scripts_ids_and_labels_keep_their_types(path, truth, as_id):
    truth = {text: str(int(label == "spam")) for text, label in truth.items()}
    given = {as_id(at): int(label) for at, label in enumerate(list(truth.values())[:6])}
    store_of(with_ids(path, truth)).update(given, labeler="Ana")
    with serving(path, "--id-column", "id") as url:
        ana = Visitor(url)
        assert text_of(ana.undo()["row"]) == list(truth)[5]
        ana.label(truth, 4)
        assert ana.call("class", action="add", label="2")["added"] == "2"
        ana.answer(ana.row(), "2")
        with pytest.raises(Refused, match="whole numbers"):
            ana.call("class", action="add", label="other")
    stored = store_of(path).to_dict()
    assert len(stored) == 10
    assert {(type(key), type(label)) for key, label in stored.items()} == {(as_id, int)}


def test_the_job_remembers_its_settings_and_others_withdraw_its_statement(path, truth, capsys):
    # Only the vectors tell the classes, so any other model shows in the labels.
    truth = dict(zip(truth, np.random.default_rng(0).choice(list(OTHER), len(truth)), strict=True))
    vectors = path.with_name("vectors.npy")
    np.save(vectors, [[label == "ham", at / 1000] for at, label in enumerate(truth.values())])
    with serving(path, *CLASSES, "--vectors", vectors) as url:
        Visitor(url).label(truth, 10)
    moved = Path(shutil.move(path.parent, f"{path.parent}-moved")) / path.name
    assert {row["text"]: row["skactive_label"] for row in export(moved)} == truth
    with serving(moved) as url:
        pass_check(Visitor(url), truth)
    assert "settings have changed" in said_by_export(moved, capsys, "--vectors", "")
    assert "passed a check" in said_by_export(moved, capsys)


def test_a_check_that_is_left_goes_on_and_the_best_bound_is_kept(path, truth):
    with serving(path, *CLASSES) as url:
        ana = Visitor(url)
        ana.label(truth, 15)
        ana.act("check", 0.05)
        ana.label(truth, 5)
        waiting = text_of(ana.row())
        assert ana.act("leave")["stage"] != "checking"
        meanwhile = ana.label(truth, 3)  # The learner may want the waiting row too.
        ana.act("check", 0.05)
        assert (meanwhile + ana.label(truth)).count(waiting) == 1
        attempts = [it for it in store_of(path)._record.entries if it.event == "attempt"]
        assert len(attempts) == 1, "The check drew a new sample."
        ana.act("check", 0.2)
        ana.label(truth)
        assert "at most 5%" in ana.ending()


def test_a_check_with_skips_warns_early_fails_in_plain_words_and_then_samples_anew(path, truth):
    def skip_until_refused(ana):
        skipped, problems = [], []
        while True:
            state = ana.call("state")
            problems.append(state["problem"] or "")
            if state["stage"] != "checking":
                return skipped, problems
            if state["row"]:
                skipped.append(state["row"])
                ana.answer(state["row"], None)

    with serving(path, *CLASSES) as url:
        ana = Visitor(url)
        ana.label(truth, 15)
        ana.act("check", 0.05)
        skipped, problems = skip_until_refused(ana)
        assert "You have skipped 3 rows" in " ".join(problems)
        assert "cannot pass" in problems[-1] and "random_state" not in problems[-1]
        with pytest.raises(Refused, match="cannot pass"):
            ana.act("check", 0.05)
        for entry in ana.history(only="skipped"):
            ana.answer(entry, truth[text_of(entry)])
        # Had it gone on with the same sample, whose skips are now hidden, it would need few more.
        ana.act("check", 0.05)
        assert len(skipped) > 15 and len(ana.label(truth)) > 35


def test_label_50_more_asks_about_50_also_after_a_check_and_a_restart(path, truth):
    with serving(path, *CLASSES) as url:
        pass_check(Visitor(url), truth, 0.2)
    with serving(path) as url:
        ana = Visitor(url)
        ana.act("more")
        asked = ana.label(truth, 20)
    with serving(path) as url:
        asked += Visitor(url).label(truth)
    assert 50 <= len(set(asked)) == len(asked) <= 55


def test_a_label_in_the_file_that_differs_from_the_answer_is_named(path, truth, capsys):
    write_csv(path, [["text", "label"], *([text, ""] for text in truth)])
    with serving(path, *CLASSES, "--label-column", "label") as url:
        changed = Visitor(url).label(truth, 5)[0]
    wrong = OTHER[truth[changed]]
    write_csv(path, [["text", "label"], *([text, wrong * (text == changed)] for text in truth)])
    conflict = f"row {list(truth).index(changed) + 2}: {wrong!r} in the file"
    assert f"{conflict}, {truth[changed]!r} from Ana" in said_by_export(path, capsys)


@pytest.mark.parametrize("damage", [lambda store: store.write_bytes(b""), Path.unlink])
def test_a_store_that_is_emptied_or_gone_is_named_and_not_overwritten(path, truth, damage):
    store = Path(f"{path}.labels.db")
    with serving(path, *CLASSES) as url:
        ana = Visitor(url)
        pass_check(ana, truth, 0.3)
        entry = ana.history()[0]
        damage(store)
        state = ana.call("state")
        assert state["stage"] == "failed" and str(store) in state["rest"]["text"][0]
        assert "passed a check" not in str(state)
        assert len(ana.download()) == len(truth)
        with pytest.raises(Refused, match="label store"):
            ana.answer(entry, None)
    assert str(store) in refusal("export", path, "-o", path.with_name("out.csv"))
    assert not store.exists() or store.read_bytes() == b""


def test_a_store_that_cannot_be_created_is_one_line(path, truth, monkeypatch):
    def read_only(*arguments, **options):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr("skactive.app._commands.label.FileLock.acquire", read_only)
    assert "cannot be saved in" in refusal("label", path, *CLASSES)


def released_job(name, tmp_path):
    """A job with a side file, as version 0.1.0 left it. The spam is what mentions a spam word."""
    path = shutil.copytree(DATA / name, tmp_path / name) / "messages.csv"
    texts = [row["text"] for row in read_csv(path)]
    is_spam = {"win", "prize", "cash", "pill"}.intersection
    return path, {text: "spam" if is_spam(text.split()) else "ham" for text in texts}


def test_a_checked_job_with_a_side_file_migrates_whole(tmp_path, capsys):
    path, _ = released_job("side_file_checked", tmp_path)
    then = read_csv(path.with_name("exported.csv"))
    for _ in range(2):  # The first export comes before the page has opened the job.
        capsys.readouterr()
        for old, new in zip(then, export(path), strict=True):
            assert all(new[name] == old[name] for name in ("skactive_label", "skactive_labeler"))
        assert "at most 20% of all labels are wrong" in capsys.readouterr().out
        with serving(path) as url:
            ana = Visitor(url)
            assert "at most 20% of all labels are wrong" in ana.ending()
            state = ana.call("state")
    counts = [(each["name"], each["count"]) for each in state["classes"]]
    assert counts == [("spam", 17), ("ham", 10), ("Unused", 0)]
    assert state["chart"]["points"] == [[10, 1.0], [27, 1.0]] and state["undo"]
    assert not list(path.parent.glob("*.json"))


def test_a_migrated_certificate_is_withdrawn_like_any_other(tmp_path, capsys):
    path, _ = released_job("side_file_checked", tmp_path)
    store = store_of(path)
    store.remove(next(iter(store.to_dict())))
    assert "no longer holds" in said_by_export(path, capsys)
    with serving(path) as url:
        assert "passed a check" not in str(Visitor(url).call("state"))


def test_an_old_certificate_for_ids_says_what_it_cannot_know(tmp_path):
    path, _ = released_job("side_file_ids", tmp_path)
    with serving(path, "--id-column", "id") as url:
        ending = Visitor(url).ending()
    assert "at most 20%" in ending and "only if no row was edited" in ending


def test_a_job_in_the_middle_of_a_check_migrates_whole(tmp_path):
    path, truth = released_job("side_file_checking", tmp_path)
    with serving(path) as url:
        ana = Visitor(url)
        state = ana.until(lambda state: state["row"])
        assert [state[name] for name in ("given", "skipped", "later")] == [14, 1, 1]
        assert state["check"]["heading"] == "Checking for at most 10% wrong"
        answered = {text_of(entry) for entry in ana.history() if entry["answer"]}
        assert not answered.intersection(ana.label(truth))
        assert "at most 10%" in ana.ending()


@pytest.fixture
def format_3(tmp_path):
    """A folder of jobs as version 0.2 left them."""
    return shutil.copytree(DATA / "format_3", tmp_path / "jobs")


def test_a_checked_job_of_format_3_migrates_whole(format_3, capsys):
    path, then = format_3 / "messages.csv", read_csv(format_3 / "exported.csv")
    for old, new in zip(then, export(path), strict=True):
        is_predicted = old["skactive_source"] != "queried"
        assert all(new[name] == old[name] or is_predicted for name in old)
        assert new["skactive_label"] == old["skactive_label"]
    assert "at most 4.7% of all labels are wrong" in capsys.readouterr().out
    with serving(path) as url:
        state = Visitor(url).call("state")
    assert state["guidelines"] == "Read it all." and state["disputes"] == 0
    assert state["chart"]["points"][0] == [10, 0.9933] and "at most 4.7%" in state["verdict"]
    assert state["classUndo"]["text"] == "renaming “spam” to “junk”"


def test_jobs_of_format_3_stay_at_their_stage(format_3):
    with serving(format_3 / "stopped.csv") as url:
        assert "Of 47 rows drawn at random" in Visitor(url).ending()
    with serving(format_3 / "finding.csv") as url:
        state = Visitor(url).until(lambda state: state["row"])
    assert (state["sought"], state["given"]) == ("spam", 12)
    assert (state["check"]["heading"], state["check"]["done"]) == ("Finding at least 95%", 9)
