"""Changing classes, finding and reviewing rows, and second opinions."""

import pytest
from app_support import (
    CLASSES,
    OTHER,
    Refused,
    Visitor,
    export,
    messages,
    serving,
    store_of,
    text_of,
    write_csv,
)

from skactive._page.search import Query, folded, highlighted


@pytest.fixture
def truth(path):
    return messages(path, 200)


def counts(state):
    return {each["name"]: each["count"] for each in state["classes"]}


def test_classes_are_renamed_merged_and_removed_with_undo(path, truth):
    with serving(path, *CLASSES) as url:
        ana = Visitor(url)

        def change(action, **body):
            return ana.call("class", action=action, **body)

        def undo():
            return change("undo", step=ana.call("state")["classUndo"]["step"])

        change("add", label="Refudns")
        assert "already a class “Refudns”" in change("add", label="refudns")["said"]
        for label in ("Refudns", "Refudns", "ham", "spam"):
            ana.answer(ana.row(), label)
        state = change("edit", label="Refudns", to="Refunds", text="Money back")
        assert counts(state)["Refunds"] == 2 and state["classes"][2]["description"] == "Money back"
        with pytest.raises(Refused, match="merge them"):
            change("edit", label="Refunds", to="HAM", text="")
        with pytest.raises(Refused, match="no class"):
            ana.answer(ana.row(), "Refudns")
        assert counts(change("merge", label="Refunds", to="ham")) == {"ham": 3, "spam": 1}
        assert counts(undo()) == {"ham": 1, "spam": 1, "Refunds": 2}
        assert counts(change("remove", label="Refunds")) == {"ham": 1, "spam": 1}
        change("edit", label="ham", to="Ham", text="")
    with serving(path, *CLASSES) as url:
        ana = Visitor(url)
        assert counts(ana.call("state")) == {"Ham": 1, "spam": 1}
        undo()
        assert counts(undo()) == {"ham": 1, "spam": 1, "Refunds": 2}
        assert len(ana.label(truth, 10)) == 10


def test_the_files_labels_the_stop_and_the_statement_follow_a_rename(path, truth, capsys):
    rows = [[text, label if at < 10 else ""] for at, (text, label) in enumerate(truth.items())]
    write_csv(path, [["text", "label"], *rows])
    with serving(path, "--label-column", "label") as url:
        ana = Visitor(url)
        ana.act("check", 0.2)
        ana.label(truth)
        ana.call("class", action="edit", label="spam", to="junk", text="")
        assert "at most 20%" in ana.ending()
    renamed = {text: label.replace("spam", "junk") for text, label in truth.items()}
    assert {row["text"]: row["skactive_label"] for row in export(path)} == renamed
    assert "at most 20%" in capsys.readouterr().out
    with serving(path) as url:
        assert "at most" not in str(Visitor(url).call("class", action="remove", label="junk"))


def test_undo_restores_a_changed_answer_after_a_restart_and_says_which(path, truth):
    with serving(path, *CLASSES) as url:
        row = Visitor(url, "Ben").row()
        Visitor(url, "Ben").answer(row, "ham")
        Visitor(url).answer(Visitor(url).history()[0], "spam")
    with serving(path) as url:
        said = Visitor(url).undo()["said"]
        assert text_of(row)[:20] in said and said.startswith("Undone: spam for")
        assert Visitor(url).history()[0]["answer"]["labeler"] == "Ben"
        assert Visitor(url, "Ben").undo()["given"] == 0


def test_two_people_of_one_name_keep_their_own_steps_and_rows(path, truth):
    with serving(path, *CLASSES) as url:
        one, other = Visitor(url, "Ana", "one"), Visitor(url, "Ana", "other")
        first = one.row()
        one.answer(first, "ham")
        assert other.call("state")["undo"] is None
        other.answer(other.row(), "spam")
        assert one.undo()["row"]["key"] == first["key"]
        one.call("later", key=first["key"])
        assert one.call("open", key=first["key"])["row"]["isOpened"]
        with pytest.raises(Refused, match="has that row open"):
            other.call("open", key=first["key"])


@pytest.mark.parametrize(
    ("typed", "text", "marked"),
    [
        ("relevant", "irrelevant", None),
        ("age limit", "The age_limit", ["age", "limit"]),
        ("cafe strass", "Straße zum Café", ["Straß", "Café"]),
        ("退款", "我要退款了", ["退款"]),
        ('"top up" don\u2019t', "I don't top up", ["don't", "top up"]),
        ("\u201cup top\u201d", "I top up", None),
        ("'card' isn't", "the \u201ccard\u201d isn\u2019t", ["card", "isn\u2019t"]),
        ("(a+", "x (a+ b", ["(a+"]),
        ("end", f"{'long ' * 200}end", ["end"]),
    ],
)
def test_a_search_matches_beginnings_of_words_and_marks_them(typed, text, marked):
    query = Query(typed)
    assert (query.excerpt(text)[1::2] if query.find([folded(text)]) else None) == marked


def test_a_found_row_is_labelled_and_noted_and_the_history_is_filtered(path, truth):
    with serving(path, *CLASSES) as url:
        ana, ben = Visitor(url), Visitor(url, "Ben")
        asked = ana.label(truth, 25)
        found = ben.find("PRIZ")[0]
        assert "priz" in found["parts"][1::2] and found["answer"] is None
        ben.call("open", key=found["key"])
        ben.call("note", key=found["key"], text="Ask legal")
        ben.answer(found, "ham")
        assert store_of(path).history()[-1]["purpose"] == "picked"

        def texts(*search, **filters):
            return [text_of(entry) for entry in ana.history(*search, **filters)]

        assert texts(label="spam") == [text for text in reversed(asked) if truth[text] == "spam"]
        assert texts(labeler="Ben") == texts("legal") == texts(only="noted") == [text_of(found)]
        assert texts(only="doubted")[0] == text_of(found) and len(texts(only="doubted")) < 4
        assert ana.history(only="doubted")[0]["doubt"] == "spam"
    assert [row["text"] for row in export(path) if row["skactive_note"]] == [text_of(found)]


def test_second_opinions_are_unmarked_all_kept_and_disputes_are_settled(path, truth):
    with serving(path, *CLASSES, "--overlap", "50%") as url:
        asked = Visitor(url).label(truth, 24)
        assert len(set(asked)) == 24
    with serving(path) as url:
        ana, ben, shared = Visitor(url), Visitor(url, "Ben"), []
        for row in iter(lambda: ben.call("state")["row"], None):
            if text_of(row) not in asked:
                break
            assert (row["answer"], row["opinions"], row["isOpened"]) == (None, [], False)
            shared.append(text_of(row))
            ben.answer(row, OTHER[truth[shared[-1]]] if len(shared) == 1 else truth[shared[-1]])
        assert 2 <= len(set(shared)) == len(shared) <= 22
        row = ben.undo()["row"]
        assert (text_of(row), row["answer"]) == (shared[-1], None)
        assert ben.answer(row, truth[shared[-1]])["disputes"] == 1

        disputes = ana.call("disputes", start=0)
        assert f"agreed on {len(shared) - 1} of {len(shared)} rows" in disputes["summary"][0]
        assert disputes["summary"][0] in ana.download("report")
        (dispute,) = disputes["entries"]
        assert [each["labeler"] for each in dispute["opinions"]] == ["Ana", "Ben"]
        settled = OTHER[truth[shared[0]]]
        assert ana.answer(dispute, settled)["disputes"] == 0
        assert ana.undo()["disputes"] == 1
        ana.answer(ana.call("open", key=dispute["key"])["row"], settled)
    assert {row["text"]: row["skactive_label"] for row in export(path)}[shared[0]] == settled
    votes = [entry for entry in store_of(path).history() if entry["event"] == "vote"]
    assert {(entry["labeler"], entry["label"]) for entry in votes[:2]} == {
        ("Ana", truth[shared[0]]),
        ("Ben", settled),
    }


def test_a_ticket_is_found_by_its_id(path):
    rows = [[f"T-{at}", f"like T-7, number {at}"] for at in range(80)]
    with serving(write_csv(path, [["id", "text"], *rows]), *CLASSES, "--id-column", "id") as url:
        assert [entry["id"] for entry in Visitor(url).find("t-42")] == ["T-42"]
        assert Visitor(url).find("#T-7")[0]["id"] == "T-7"


def test_an_answer_reaches_the_class_that_its_sender_saw(path, truth):
    with serving(path, "--classes", "Billing,Other") as url:
        ana, ben = Visitor(url), Visitor(url, "Ben")
        seen = ana.until(lambda state: state["row"])
        ben.call("class", action="edit", label="Billing", to="Invoices", text="")
        ben.call("class", action="add", label="Billing")
        state = ana.call("answer", key=seen["row"]["key"], label="Billing", since=seen["since"])
        assert counts(state) == {"Invoices": 1, "Other": 0, "Billing": 0}
        state = ana.call("class", action="undo", step=state["classUndo"]["step"])
        assert counts(state) == {"Billing (2)": 1, "Other": 0, "Billing": 0}
        assert "called “Billing (2)”" in state["said"]


def test_the_files_labels_are_counted_listed_and_changed_like_answers(path, truth):
    rows = [[text, "spam" if at < 12 else ""] for at, text in enumerate(truth)]
    with serving(write_csv(path, [["text", "label"], *rows]), "--label-column", "label") as url:
        ana = Visitor(url)
        ana.call("class", action="add", label="ham")
        entries = ana.history(label="spam")
        assert len(entries) == 12 and all(entry["answer"]["isInFile"] for entry in entries)
        state = ana.answer(entries[0], "ham")
        assert [(it["count"], it["inFile"]) for it in state["classes"]] == [(11, 11), (1, 0)]
        assert len(ana.history(only="file")) == 11
        assert ana.undo()["said"].startswith("Undone: ham for")
        assert len(ana.history(only="file")) == 12


def test_every_persons_note_is_kept(path, truth):
    with serving(path, *CLASSES) as url:
        key = Visitor(url).row()["key"]
        for name, text in [("Ana", "Unsure"), ("Ben", "Ask legal")]:
            Visitor(url, name).call("note", key=key, text=text)
        notes = Visitor(url).row()["notes"]
        assert [tuple(it.values()) for it in notes] == [("Ana", "Unsure"), ("Ben", "Ask legal")]


def test_a_second_opinion_that_is_undone_and_put_off_returns(path):
    truth = messages(path, 4)
    with serving(path, *CLASSES, "--overlap", "1") as url:
        ana, ben = Visitor(url, "Ann"), Visitor(url, "Ben")
        first = ana.row()
        ana.answer(first, "ham")
        assert Visitor(url, "ann", "other").call("state")["row"]["key"] != first["key"]
        assert Visitor(url, "ann", "other").call("open", key=None)["me"] == "Ann"
        ben.answer(ben.row(), "spam")
        ben.undo()
        assert ben.call("later", key=first["key"])["row"]["key"] != first["key"]
    with serving(path) as url:
        assert Visitor(url, "Ben").label(truth)[-1] == text_of(first)


def test_a_tag_that_is_added_between_two_opinions_is_no_dispute(path, truth):
    with serving(path, "--tags", *CLASSES, "--overlap", "1") as url:
        ana, ben = Visitor(url), Visitor(url, "Ben")
        for _ in range(2):
            ana.answer(ana.row(), ["ham"])
        ana.call("class", action="add", label="urgent")
        assert ben.answer(ben.row(), ["ham", "urgent"])["disputes"] == 0
        assert ben.answer(ben.row(), ["urgent"])["disputes"] == 1


def test_listed_words_are_highlighted_for_their_class_whatever_their_spelling():
    keywords = {"In": ["randomi", "trial"], "Out": ["trial in mice", "cafe"]}
    parts = highlighted("A Randomised TRIAL in mice; industrial Café", keywords)
    assert "".join(text for text, _ in parts) == "A Randomised TRIAL in mice; industrial Café"
    assert [part for part in parts if part[1]] == [
        ["Randomi", "In"],
        ["TRIAL in mice", "Out"],
        ["Café", "Out"],
    ]
