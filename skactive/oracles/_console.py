"""An oracle that asks a person at a terminal or in a notebook."""

import multiprocessing
import textwrap
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from difflib import get_close_matches
from enum import Enum
from functools import partial
from typing import Any

from skactive._input.oracle import StopLabeling
from skactive._input.vetting import label_key
from skactive._record.record import Record
from skactive._record.request import BuiltInOracle, Request
from skactive._utils.terminal import encodable, printable
from skactive.oracles._display import as_lines, call_display, read_choices, rows_with_ids

# Rows are held for as long as they can be gone back to, and may be large.
_UNDO_DEPTH = 100
# Three lines of a narrow terminal. A longer menu is searched instead.
_LONGEST_MENU = 240
_MOST_MATCHES = 12


class _Quit(StopLabeling, SystemExit):
    """The person has quit. If nothing catches it, the script ends without a traceback."""

    @property
    def code(self) -> str:  # type: ignore[override]
        return "\n".join([str(self), *getattr(self, "__notes__", [])])


class _Command(Enum):
    """What a line can mean besides a label."""

    UNDO = "undo"
    QUIT = "quit"
    LIST = "?"


@dataclass
class _Answered:
    show_row: Callable[[], None]
    label: Any
    correct: Callable[[Any], None]


class ConsoleOracle(BuiltInOracle):
    """Ask a person for labels, in a terminal or a notebook.

    The person types a class, its number in the menu, ``skip``, ``undo`` or ``quit``. Anything
    else searches the classes. ``quit`` and Ctrl-D raise :class:`~skactive.StopLabeling`. Inside a
    :class:`LabelStore`, each answer is saved before the next row is shown. See :ref:`terminal`.

    Parameters
    ----------
    classes : array-like
        The possible answers, all strings or all numbers.
    display : callable, default=None
        ``display(row)`` shows one row, or returns a string to be printed. It also gets the row's
        id if it has a parameter named ``sample_id``. The row is a Series from a pandas frame, a
        dict from a polars frame, a matrix of one row from a sparse one, and otherwise ``X[i]``.
    """

    _one_at_a_time = True

    def __init__(self, classes: Any, *, display: Callable | None = None) -> None:
        self.classes = read_choices(classes, display)
        self.display = display
        self._menu = _Menu(self.classes)
        # By labeler, the answers that undo can still reach. They are all in this one record.
        self._histories: dict[str | None, deque[_Answered]] = {}
        self._record: Record | None = None

    def _answer(self, request: Request) -> None:
        def correct(key: Any, label: Any) -> None:
            request.record.save({key: label}, request.author)

        self._ask_each(request, correct)

    def _ask_each(self, request: Request, correct: Callable[[Any, Any], None]) -> None:
        """Record each row's answer. If undo changes one later, call `correct(key, label)`."""
        if request.record is not self._record:
            self._record, self._histories = request.record, {}
        labeler = request.author.labeler
        history = self._histories.setdefault(labeler, deque(maxlen=_UNDO_DEPTH))
        for offset, (row, row_id) in enumerate(rows_with_ids(request, self.display)):
            show_row = partial(self._show, row, row_id, labeler if request.is_vote else None)
            show_row()
            while (label := self._menu.ask(can_undo=bool(history))) is _Command.UNDO:
                self._go_back(history)
                show_row()
            request.only([offset]).keep([label])
            history.append(_Answered(show_row, label, partial(correct, request.keys[offset])))

    def _go_back(self, history: deque[_Answered]) -> None:
        """Step back a row with each undo and on with each answer, up to the open row."""
        at = len(history) - 1
        while at < len(history):
            given = history[at]
            given.show_row()
            was = self._menu.name_of(given.label)
            _print(f'You answered "{was}", which stands until you change it. Enter keeps it.')
            label = self._menu.ask(can_undo=at > 0, default=was)
            at += -1 if label is _Command.UNDO else 1
            if label is not _Command.UNDO and label != given.label:
                given.correct(label)
                given.label = label

    def _show(self, row: Any, row_id: Any, name: str | None) -> None:
        about = [] if row_id is None else [f"id {printable(row_id)}"]
        about += [] if name is None else [f"for {printable(name)}"]
        _print("", f"--- {', '.join(about)} ---" if about else "---")
        if self.display is None:
            _print(*as_lines(row))
        elif isinstance(text := call_display(self.display, row, row_id), str):
            _print(*map(printable, text.split("\n")))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_histories": {}, "_record": None}  # a saved model carries no rows

    def __repr__(self) -> str:
        return f"ConsoleOracle({self.classes!r})"


class _Menu:
    """Reads lines until one is a class, a skip or a command. A search alone picks no class."""

    def __init__(self, classes: list) -> None:
        self.names = [_name(each) for each in classes]
        if "" in self.names or len(set(self.names)) < len(self.names):
            raise ValueError(f"classes {classes} are blank, or differ only in outer spaces.")
        self.words = {word: _command(word, self.names) for word in ("skip", "undo", "quit", "?")}
        self.meanings = {
            typed: None if word == "skip" else _Command(word) for word, typed in self.words.items()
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

    def ask(self, *, can_undo: bool, default: str = "") -> Any:
        """Return a class, None for a skip, or UNDO if allowed. An empty line means `default`."""
        offer = ""
        while True:
            typed, offer = self._read_line(self._prompt(can_undo, offer)) or offer or default, ""
            alike = [each for each in self.meanings if label_key(each) == label_key(typed)]
            if typed not in alike and len(alike) != 1:
                offer = self._search(typed)
                continue
            meaning = self.meanings[typed if typed in alike else alike[0]]
            if meaning is _Command.QUIT:
                raise _Quit("Labeling was ended at the console.")
            if meaning is _Command.LIST:
                _print(textwrap.fill(", ".join(self.entries.values()), break_on_hyphens=False))
            elif meaning is _Command.UNDO and not can_undo:
                _print("Undo reaches no further back.")
            else:
                if self.is_long and meaning is not _Command.UNDO:
                    _print(f"= {self.name_of(meaning)}")  # a mistyped number would go unnoticed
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
            _print("")  # Ctrl-D leaves the cursor behind the prompt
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
        """List the classes that hold every typed word, or else those that are spelt alike.

        In a long menu, return the first, for Enter to take.
        """
        words = typed.casefold().replace("_", " ").split()
        holding = (it for it in self.names if words and all(w in it.casefold() for w in words))
        matches = sorted(holding, key=len) or get_close_matches(typed, self.names)
        if not matches or not self.is_long:
            _print(f'"{printable(typed)}" is not one of the choices.')
        for name in matches[:_MOST_MATCHES]:
            _print(f"  {self.entries[name]}")
        if len(matches) > _MOST_MATCHES:
            _print(f"  and {len(matches) - _MOST_MATCHES} more: add a word to narrow them down")
        return matches[0] if matches and self.is_long else ""


def _print(*lines: str) -> None:
    print(encodable("\n".join(lines)))


def _name(label: Any) -> str:
    return printable(int(label) if isinstance(label, float) else label).strip()


def _command(word: str, names: list[str]) -> str:
    """Return the word, with slashes before it if a class has that name."""
    return _command(f"/{word}", names) if word in map(str.casefold, names) else word
