"""Finding rows by the beginnings of their words, whatever the case and the accents."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from itertools import accumulate

_ACCENTS = re.compile("[\u0300-\u036f]")
# Thai, Lao, Burmese, Khmer, Japanese and Chinese have no spaces, so a word may begin anywhere.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_LETTER = rf"[^\W{_UNSPACED}]"
_QUOTES = re.compile("[\u201c\u201d\u201e\u00ab\u00bb]")
_APOSTROPHES = re.compile("[\u2018\u2019\u02bc]")
_MOST_WORDS = 10
_EXCERPT_LENGTH = 200
_BEFORE_MATCH = 50


def folded(text: str) -> str:
    if not text.isascii():
        text = _ACCENTS.sub("", unicodedata.normalize("NFKD", text))
        text = _APOSTROPHES.sub("'", _QUOTES.sub('"', text))
    return text.casefold().replace("_", " ")


class Query:
    """The words that were typed. A text matches if each of them begins one of its words.

    Words in double quotes must stand together.
    """

    def __init__(self, typed: str) -> None:
        parts = re.findall(r'"[^"]+"|\S+', folded(typed))
        words = (part.strip("\"' ").removeprefix("#") or part for part in parts)
        self.words = list(dict.fromkeys(words))[:_MOST_WORDS]

    def find(self, folded_texts: Sequence[str]) -> Sequence[int]:
        """Return the positions of the texts that match."""
        found: Sequence[int] = range(len(folded_texts))
        for word in self.words:
            first, pattern = word.partition(" ")[0], _beginning(word)
            found = [at for at in found if first in folded_texts[at]]
            found = [at for at in found if pattern.search(folded_texts[at])]
        return found

    def excerpt(self, text: str) -> list[str]:
        """Return the text around the first match, in parts of which every second is a match."""
        parts = [part for part, _ in highlighted(text, {"": self.words}) or [[text, None]]]
        if len(parts) > 1 and len(parts[0]) > _BEFORE_MATCH:
            parts[0] = "…" + parts[0][-_BEFORE_MATCH:]
        starts = zip(accumulate(map(len, parts), initial=0), parts, strict=False)
        return [part[: _EXCERPT_LENGTH - at] for at, part in starts if at < _EXCERPT_LENGTH]


def highlighted(text: str, keywords: Mapping[str, list[str]]) -> list[list] | None:
    """Cut a text into parts, each with the class that lists it, or None. Longer phrases win."""
    listed = [(name, folded(word)) for name, words in keywords.items() for word in words]
    whole = folded(text) if listed else ""
    matches = [(match, name) for name, word in listed for match in _beginning(word).finditer(whole)]
    if not matches:
        return None
    # Folding changes the length of some letters, so positions are mapped back.
    ends = list(accumulate(1 if letter.isascii() else len(folded(letter)) for letter in text))
    parts: list[list] = []
    end = 0
    for match, name in sorted(matches, key=lambda each: (each[0].start(), -each[0].end())):
        first, last = bisect_right(ends, match.start()), bisect_right(ends, match.end() - 1) + 1
        if first >= end:
            parts += [[text[end:first], None], [text[first:last], name]]
            end = last
    return [*parts, [text[end:], None]]


def _beginning(word: str) -> re.Pattern:
    literal = r"[\s-]".join(map(re.escape, word.split(" ")))
    # With the word before the look-behind, the search can skip ahead to it.
    return re.compile(f"{literal}(?<!{_LETTER}{literal})" if re.match(_LETTER, word) else literal)
