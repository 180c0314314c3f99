"""Telling the answers that are classes from those that are typos or other spellings."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from difflib import get_close_matches
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from skactive._input.tags import read_tags, tags_in
from skactive._utils.labels import classes_of, read_label, union

_BLANKS = ("", "nan", "<NA>")


class Doubt(NamedTuple):
    """Why a label cannot be used. A typo is blank, or a known class in another spelling."""

    message: str
    likely: Any = None
    is_typo: bool = False
    is_declared: bool = False


class Vocabulary(NamedTuple):
    """The classes met so far, those allowed if they are `declared`, and the mark for a skip.

    With `are_tags`, the classes are tags, and each answer is a collection of them.
    """

    classes: np.ndarray
    declared: np.ndarray | None
    missing_label: Any
    are_tags: bool = False

    def read(self, column: np.ndarray, name: Callable[[int], str]) -> tuple[list, dict[int, Doubt]]:
        """Return the labels as plain values, and by offset a `Doubt` for each that is unusable."""
        is_plain = column.dtype.kind in "biuU" and self.missing_label is None and not self.are_tags
        if is_plain and {*column.tolist()} <= {*self.classes.tolist()}:
            return column.tolist(), {}
        read = read_tags if self.are_tags else partial(read_label, missing_label=self.missing_label)
        labels: list = [None] * len(column)
        doubts = {}
        for at, answer in enumerate(column.tolist() if column.dtype.kind in "biufU" else column):
            try:
                labels[at] = read(answer, f"for {name(at)}")
            except ValueError as error:  # A string is refused only where a list of tags is due.
                doubts[at] = Doubt(str(error), (answer,) if isinstance(answer, str) else None)
        refused = self._refused([each for label in labels for each in classes_of(label)])
        for at, label in enumerate(labels):
            if wrong := [each for each in classes_of(label) if each in refused]:
                doubt, said = refused[wrong[0]], "has the tag" if self.are_tags else "is"
                if self.are_tags:
                    meant = tuple(refused[tag].likely if tag in refused else tag for tag in label)
                    doubt = doubt._replace(likely=None if None in meant else meant)
                message = f"The answer for {name(at)} {said} {wrong[0]!r}, {doubt.message}"
                doubts[at] = doubt._replace(message=message)
        return labels, doubts

    def having_met(self, values: np.ndarray) -> "Vocabulary":
        met = tags_in(values) if self.are_tags else values
        return self._replace(classes=union(self.classes, met))

    def _refused(self, given: list) -> dict[Any, Doubt]:
        known, refused, counts = self.classes.tolist(), {}, Counter(given)
        new = [label for label in counts if label not in known]
        # Of two new spellings, the tidy one is the class, or else the one given more often.
        for label in sorted(new, key=lambda it: (str(it) != str(it).strip(), -counts[it])):
            if doubt := self._doubt(label, known):
                refused[label] = doubt
            else:
                known.append(label)
        return refused

    def _doubt(self, label: Any, known: list) -> Doubt | None:
        likely = next((each for each in known if _is_respelt(label, each)), None)
        is_blank = isinstance(label, str) and label.strip() in _BLANKS
        is_typo = is_blank or likely is not None
        if known and isinstance(label, str) != isinstance(known[0], str):
            reason = f"but the classes are {known}: strings and numbers cannot be mixed."
        elif self.declared is not None:
            reason = f"which is outside classes={known}."
            reason += "" if is_typo else " If it is a class, add it there."
            if not is_typo and isinstance(label, str):
                likely = next(iter(get_close_matches(label, known, n=1)), None)
        elif is_typo:
            looks = "a gap" if is_blank else "another spelling of a class"
            reason = f"which looks like {looks}. If it is a class of its own, list it in classes=."
        else:
            return None
        if is_blank:
            reason += " To skip a row, answer None."
        elif likely is not None:
            reason += f" It probably means {likely!r}."
        return Doubt(reason, likely, is_typo, is_declared=self.declared is not None)


def _is_respelt(label: Any, known: Any) -> bool:
    """Return whether the label is another spelling of a known class.

    Single letters are exempt: an oracle that answers both "a" and "A" may be reading letters.
    """
    are_letters = all(isinstance(each, str) and len(each) == 1 for each in (label, known))
    return label_key(label) == label_key(known) and not are_letters


def label_key(label: Any) -> str:
    """Return what the spellings of one label share: "Spam", " spam" and "spam.", or 1 and "1.0"."""
    text = label if isinstance(label, str) else str(int(label))
    plain = " ".join(unicodedata.normalize("NFKC", text).split()).casefold()
    return re.sub(r"(?<=[^\W\d])\.$|^(-?\d+)\.0$", r"\1", plain)
