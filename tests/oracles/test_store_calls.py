"""Calling an empty store directly, where nothing but the answers says whether they are tags."""

import numpy as np
import pytest

from skactive.oracles import LabelStore


@pytest.mark.parametrize("deliver", [list, iter])
@pytest.mark.parametrize(
    ("answers", "stored"),
    [
        ([["b", "a"], [], {"a"}], [("a", "b"), (), ("a",)]),
        ([["a"], ["b"], ["a"]], [("a",), ("b",), ("a",)]),
        ([None, ["a", "b"], None], [None, ("a", "b"), None]),
        ([None, "a", "b"], [None, "a", "b"]),
        (list(np.array([[0], [1], [0]])), [0, 1, 0]),
        (np.array([[0], [1], [0]]), [0, 1, 0]),
    ],
)
def test_the_first_answers_tell_tags_from_classes(tmp_path, deliver, answers, stored):
    answer = answers if deliver is list else iter(answers)
    store = LabelStore(tmp_path / "labels.db", lambda rows: answer)
    assert store(["x", "y", "z"], sample_id=[1, 2, 3]) == stored
    assert list(LabelStore(store.path).to_dict().values()) == stored


def test_tags_are_kept_beside_an_answer_that_is_no_collection(tmp_path):
    store = LabelStore(tmp_path / "labels.db", lambda rows: [["a", "b"], "a"])
    with pytest.raises(ValueError, match="no collection of tags"):
        store(["x", "y"], sample_id=[1, 2])
    assert store.to_dict() == {1: ("a", "b")}
