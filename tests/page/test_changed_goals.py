"""A job that goes on with another goal."""

from app_support import Visitor, messages, serving, write_csv


def test_the_model_can_be_checked_after_a_check_of_suggestions_was_given_up(tmp_path):
    path = tmp_path / "messages.csv"
    truth = messages(path, 40)
    write_csv(path, [["guess", "text"], *([label, text] for text, label in truth.items())])
    with serving(path, "--suggested-column", "guess", "--columns", "text") as url:
        Visitor(url).act("check", 0.05)
        Visitor(url).label(truth, most=10)
    with serving(path, "--suggested-column", "") as url:
        ana = Visitor(url)
        ana.act("check", 0.05)
        ana.label(truth)
        assert ana.ending().startswith("The result is checked")


def test_an_empty_find_ends_the_search_and_adds_no_class(path):
    messages(path, 20)
    with serving(path, "--classes", "ham,spam", "--find", "spam") as url:
        assert Visitor(url).call("state")["sought"] == "spam"
    with serving(path, "--find", "") as url:
        state = Visitor(url).call("state")
    assert state["sought"] is None and [it["name"] for it in state["classes"]] == ["ham", "spam"]
