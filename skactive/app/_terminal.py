"""Messages for the person who ran the command."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from tqdm import tqdm

from skactive._utils.terminal import encodable, printable

_MOST_LISTED = 8
_QUIET_SECONDS = 1.0


def say(message: str) -> None:
    """Print a line. Control characters from a file, and those the terminal lacks, are escaped."""
    print(encodable(printable(message)), flush=True)


@contextmanager
def progress(task: str, total: int | None = None, note: Callable[[], str] = str) -> Iterator[tqdm]:
    """After a second, show a bar or, without a total, the time so far and the latest `note`."""
    is_done = threading.Event()

    def keep_the_clock_running() -> None:
        while not is_done.wait(_QUIET_SECONDS / 2):
            bar.set_postfix_str(note(), refresh=False)
            bar.update(0)

    with tqdm(
        desc=printable(task),
        total=total,
        unit="",
        bar_format=None if total else "{desc}: {elapsed}{postfix}",
        delay=_QUIET_SECONDS,
        miniters=0,
        smoothing=0,
        leave=False,
    ) as bar:
        clock = threading.Thread(target=keep_the_clock_running, daemon=True)
        clock.start()
        try:
            yield bar
        finally:
            is_done.set()
            clock.join()


def in_chunks(task: str, total: int, size: int) -> Iterator[slice]:
    """Yield slices that cover `total` rows, and show the progress."""
    with progress(task, total) as bar:
        for start in range(0, total, size):
            yield slice(start, start + size)
            bar.update(min(size, total - start))


def listed(names: Iterable[object], most: int = _MOST_LISTED) -> str:
    quoted = [repr(name[:60] if isinstance(name, str) else name) for name in names]
    rest = len(quoted) - most
    return ", ".join(quoted[:most]) + (f" and {rest} more" if rest > 0 else "")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
