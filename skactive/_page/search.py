"""Finding rows by the beginnings of their words, whatever the case and the accents."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate, pairwise

_ACCENTS = re.compile("[\u0300-\u036f]")
# Thai, Lao, Burmese, Khmer, Japanese and Chinese have no spaces, so a word may begin anywhere.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_LETTER = rf"[^\W{_UNSPACED}]"
_MOST_WORDS = 10
_EXCERPT_LENGTH = 200
_BEFORE_MATCH = 50


def folded(text: str) -> str:
    if not text.isascii():
        text = _ACCENTS.sub("", unicodedata.normalize("NFKD", text))
    return text.casefold().replace("_", " ")


class Query:
    """The words that were typed. A text matches if each of them begins one of its words."""

    def __init__(self, typed: str) -> None:
        self.words = list(dict.fromkeys(folded(typed).split()))[:_MOST_WORDS]
        self._patterns = [_beginning(word) for word in self.words]

    def find(self, folded_texts: Sequence[str]) -> Sequence[int]:
        """Return the positions of the texts that match."""
        found: Sequence[int] = range(len(folded_texts))
        for word, pattern in zip(self.words, self._patterns, strict=True):
            found = [at for at in found if word in folded_texts[at]]
            found = [at for at in found if pattern.search(folded_texts[at])]
        return found

    def excerpt(self, text: str) -> list[str]:
        """Return the text around the first match, in parts of which every second is a match."""
        spans = self._spans(text)
        start = max(spans[0][0] - _BEFORE_MATCH, 0) if spans else 0
        end = start + _EXCERPT_LENGTH
        cuts = [start]
        for first, last in spans:
            if cuts[-1] <= first < end:
                cuts += [first, last]
        parts = [text[first:last] for first, last in pairwise([*cuts, max(end, cuts[-1])])]
        return [("…" if start else "") + parts[0], *parts[1:]]

    def _spans(self, text: str) -> list[tuple[int, int]]:
        if not self.words:
            return []
        # Folding changes the length of some letters, so positions are mapped back.
        letters = [folded(letter) for letter in text]
        ends, whole = list(accumulate(map(len, letters))), "".join(letters)
        return sorted(
            (bisect_right(ends, match.start()), bisect_right(ends, match.end() - 1) + 1)
            for pattern in self._patterns
            for match in pattern.finditer(whole)
        )


def _beginning(word: str) -> re.Pattern:
    literal = re.escape(word)
    # With the word before the look-behind, the search can skip ahead to it.
    return re.compile(f"{literal}(?<!{_LETTER}{literal})" if re.match(_LETTER, word) else literal)
