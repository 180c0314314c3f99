"""What can be typed at the console, and what it means."""

import multiprocessing
import shutil
from difflib import get_close_matches
from enum import Enum
from typing import Any

from skactive._input.oracle import StopLabeling
from skactive._input.vetting import label_key
from skactive._utils.terminal import encodable, printable

# Three lines of a narrow terminal. A longer menu is searched instead.
_LONGEST_MENU = 240
_MOST_MATCHES = 12


class _Quit(StopLabeling, SystemExit):
    """The person has quit. If nothing catches it, the script ends without a traceback."""

    @property
    def code(self) -> str:  # type: ignore[override]
        return "\n".join([str(self), *getattr(self, "__notes__", [])])


class Command(Enum):
    """What a line can mean besides a label."""

    UNDO = "undo"
    QUIT = "quit"
    LIST = "?"
    KEEP = ""


class Menu:
    """Reads lines until one is a class, a skip or a command. A search alone picks no class."""

    def __init__(self, classes: list) -> None:
        self.names = [_name(each) for each in classes]
        if "" in self.names or len(set(self.names)) < len(self.names):
            raise ValueError(f"classes {classes} are blank, or differ only in outer spaces.")
        self.words = {word: _command(word, self.names) for word in ("skip", "undo", "quit", "?")}
        self.meanings = {
            typed: None if word == "skip" else Command(word) for word, typed in self.words.items()
        } | dict(zip(self.names, classes, strict=True))
        self.entries = {name: name for name in self.names}
        if isinstance(classes[0], str):
            self._number(classes)
        self.is_long = len(", ".join(self.entries.values())) > _LONGEST_MENU

    def _number(self, classes: list[str]) -> None:
        # Beside classes such as "2", "4" and "9", a bare 2 would mean two things.
        mark = ""
        while any(name.startswith(mark) and name[len(mark) :].isdigit() for name in self.names):
            mark += "#"
        for number, (name, each) in enumerate(zip(self.names, classes, strict=True), 1):
            self.meanings[f"{mark}{number}"] = each
            if not (mark and name.isdigit()):
                self.entries[name] = f"{mark}{number}={name}"

    def name_of(self, label: Any) -> str:
        return self.words["skip"] if label is None else _name(label)

    def ask(self, *, can_undo: bool, can_keep: bool = False) -> Any:
        """Return a class, None for a skip, or one of the two commands where it is allowed."""
        offer = ""
        while True:
            typed, offer = self._read_line(self._prompt(can_undo, offer)) or offer, ""
            if not typed and can_keep:
                return Command.KEEP
            alike = [each for each in self.meanings if label_key(each) == label_key(typed)]
            if typed not in alike and len(alike) != 1:
                offer = self._search(typed)
                continue
            meaning = self.meanings[typed if typed in alike else alike[0]]
            if meaning is Command.QUIT:
                raise _Quit("Labeling was ended at the console.")
            if meaning is Command.LIST:
                show(*_columns(list(self.entries.values())))
            elif meaning is Command.UNDO and not can_undo:
                show("Undo reaches no further back.")
            else:
                if self.is_long and meaning is not Command.UNDO:
                    show(f"= {self.name_of(meaning)}")  # a mistyped number would go unnoticed
                return meaning

    def _read_line(self, prompt: str) -> str:
        try:
            return input(encodable(prompt)).strip()
        except EOFError as error:
            # Taken as "quit", this would give every candidate of a search too few labels.
            if multiprocessing.parent_process() is not None:
                raise RuntimeError(
                    "ConsoleOracle cannot read the keyboard from a worker process. Run the search "
                    "or cross-validation with n_jobs=None."
                ) from error
            show("")  # Ctrl-D leaves the cursor behind the prompt
            return self.words["quit"]

    def _prompt(self, can_undo: bool, offer: str) -> str:
        choices = list(self.entries.values())
        if offer:
            choices = [f"Enter={offer}", "search again"]
        elif self.is_long:
            choices = ["type to search", f"{self.words['?']} lists all {len(choices)}"]
        commands = ("skip", "undo", "quit") if can_undo else ("skip", "quit")
        return f"Label ({', '.join([*choices, *map(self.words.__getitem__, commands)])}): "

    def _search(self, typed: str) -> str:
        """List the matches. In a long menu, return the first, for Enter to take."""
        matches = _matches(typed, self.names)
        if not matches or not self.is_long:
            show(f'"{printable(typed)}" is not one of the choices.')
        for name in matches[:_MOST_MATCHES]:
            show(f"  {self.entries[name]}")
        if len(matches) > _MOST_MATCHES:
            show(f"  and {len(matches) - _MOST_MATCHES} more: add a word to narrow them down")
        return matches[0] if matches and self.is_long else ""


def _matches(typed: str, names: list[str]) -> list[str]:
    """Return the names that hold every typed word or, failing that, one spelt alike.

    Those whose words begin with the typed ones come first, and among them the shortest.
    """
    words = _words(typed)
    if not words:
        return []
    spelt = {name: _words(name) for name in names}
    found = [name for name in names if all(word in " ".join(spelt[name]) for word in words)]
    found = found or [name for name in names if all(_is_near(w, spelt[name]) for w in words)]

    def n_begun(name: str) -> int:
        return sum(any(each.startswith(word) for each in spelt[name]) for word in words)

    return sorted(found, key=lambda name: (-n_begun(name), len(name)))


def _is_near(word: str, among: list[str]) -> bool:
    return word in " ".join(among) or bool(get_close_matches(word, among, 1, 0.7))


def _words(text: str) -> list[str]:
    return text.casefold().replace("_", " ").split()


def _columns(entries: list[str]) -> list[str]:
    entries = [encodable(entry) for entry in entries]
    width = max(map(len, entries)) + 2
    n_columns = max(shutil.get_terminal_size().columns // width, 1)
    n_lines = -(-len(entries) // n_columns)
    lines = (entries[line::n_lines] for line in range(n_lines))
    return ["".join(entry.ljust(width) for entry in line).rstrip() for line in lines]


def show(*lines: str) -> None:
    print(encodable("\n".join(lines)))


def _name(label: Any) -> str:
    return printable(int(label) if isinstance(label, float) else label).strip()


def _command(word: str, names: list[str]) -> str:
    """Return the word, with slashes before it if a class has that name."""
    return _command(f"/{word}", names) if word in map(str.casefold, names) else word
