"""An oracle that asks a person at a terminal or in a notebook."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from skactive._record.record import Record
from skactive._record.request import BuiltInOracle, Request
from skactive._utils.terminal import printable
from skactive.oracles._console_menu import Command, Menu, show
from skactive.oracles._display import as_lines, call_display, read_choices, rows_with_ids

# Rows are held for as long as they can be gone back to, and may be large.
_UNDO_DEPTH = 100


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

    Examples
    --------
    >>> from skactive.oracles import ConsoleOracle
    >>> oracle = ConsoleOracle(["ham", "spam"])
    >>> oracle(["You have won!"], sample_id=[17])  # doctest: +SKIP
    --- id 17 ---
    You have won!
    Label (1=ham, 2=spam, skip, quit): 2
    ['spam']
    """

    _one_at_a_time = True

    def __init__(self, classes: Any, *, display: Callable | None = None) -> None:
        self.classes = read_choices(classes, display)
        self.display = display
        self._menu = Menu(self.classes)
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
            while (label := self._menu.ask(can_undo=bool(history))) is Command.UNDO:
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
            show(f'You answered "{was}", which stands until you change it. Enter keeps it.')
            label = self._menu.ask(can_undo=at > 0, can_keep=True)
            at += -1 if label is Command.UNDO else 1
            if not isinstance(label, Command) and label != given.label:
                given.correct(label)
                given.label = label

    def _show(self, row: Any, row_id: Any, name: str | None) -> None:
        about = [] if row_id is None else [f"id {printable(row_id)}"]
        about += [] if name is None else [f"for {printable(name)}"]
        show("", f"--- {', '.join(about)} ---" if about else "---")
        if self.display is None:
            show(*as_lines(row))
        elif isinstance(text := call_display(self.display, row, row_id), str):
            show(*map(printable, text.split("\n")))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_histories": {}, "_record": None}  # a saved model carries no rows

    def __repr__(self) -> str:
        return f"ConsoleOracle({self.classes!r})"
