"""Making users' text safe to print."""

import sys
import unicodedata

# Controls, formatting marks (which can reverse the text), surrogates and line separators.
_UNSAFE = ("Cc", "Cf", "Cs", "Zl", "Zp")
# Persian, the Indic scripts and emoji are spelt with these two.
_JOINERS = "\u200c\u200d"


def printable(value: object) -> str:
    """Return the value as one line, with an escape for whatever a terminal would act on."""
    return "".join(
        char.encode("unicode_escape").decode()
        if unicodedata.category(char) in _UNSAFE and char not in _JOINERS
        else char
        for char in str(value)
    )


def encodable(text: str) -> str:
    """Return the text with an escape for each character that the terminal's encoding lacks."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)
