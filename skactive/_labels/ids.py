"""Checking that ids still name the rows that they named when the answers were stored."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

import numpy as np

from skactive._utils.caller import warn
from skactive._utils.chunks import map_chunks
from skactive._utils.fingerprints import fingerprints
from skactive._utils.labels import plain
from skactive._utils.rows import Rows, are_equal, take


def first_positions(ids: list, X: Rows) -> tuple[dict, dict[int, list[int]]]:
    """Where each id first stands and, by that position, the equal rows that share it."""
    first = dict(zip(reversed(ids), reversed(range(len(ids))), strict=True))
    twins = defaultdict(list)
    if len(first) < len(ids):
        firsts = np.array([first[each] for each in ids])
        again = np.flatnonzero(firsts != np.arange(len(ids)))
        if not are_equal(take(X, firsts[again]), take(X, again)):
            raise ValueError(
                "sample_id gives different rows the same id, so a label store would give them the "
                f"same label. Repeated ids include {plain([ids[row] for row in again[:5]])}. Give "
                "each row its own."
            )
        for row in again.tolist():
            twins[int(firsts[row])].append(row)
    return first, dict(twins)


def moved_rows(X: Rows, before: Mapping[int, str | None]) -> dict[int, int]:
    """Of the rows whose fingerprints were taken `before`: those that now stand elsewhere.

    A row that has merely changed, as behind a refitted scaler, is found nowhere. One that was
    edited may leave an equal row behind, so a few rows that are not unique prove nothing.
    """
    before = {row: mark for row, mark in before.items() if mark is not None}
    now = fingerprints(take(X, np.array(list(before), dtype=np.intp))) if before else []
    changed = {row: old for (row, old), new in zip(before.items(), now, strict=True) if old != new}
    if not changed:
        return {}
    places: dict[str | None, list[int]] = {mark: [] for mark in changed.values()}
    for row, mark in enumerate(mark for chunk in map_chunks(fingerprints, X) for mark in chunk):
        if mark in places:
            places[mark].append(row)
    found = {row: places[mark] for row, mark in changed.items() if places[mark]}
    are_many = len(found) > max(2, len(before) / 10)
    moved = {}
    for row, others in found.items():
        strangers = [other for other in others if before.get(other) != before[row]]
        if strangers and (are_many or len(others) == 1):
            moved[row] = strangers[0]
    return moved


def check_unmoved(X: Rows, ids: list, before: Mapping[int, str | None]) -> None:
    if moved := moved_rows(X, before):
        old, new = (ids[row] for row in next(iter(moved.items())))
        raise ValueError(
            f"The row that was labelled under the id {old!r} now has the id {new!r}, and "
            f"{len(moved)} labelled rows have moved in all, so their labels would land on other "
            "rows. Ids such as range(len(X)) do not survive sorting or removing rows: give each "
            f"row the id that it had. If the row of {old!r} was only edited, confirm its label "
            "with store.update(). Nobody was asked."
        )


def warn_if_retyped(stored: Iterable, present: Mapping) -> None:
    """A trip through a file can turn the id 1 into "1", or back."""
    known = set(stored)
    for each in stored:
        is_number = isinstance(each, str) and each.removeprefix("-").isdecimal() and len(each) < 99
        twin = int(each) if is_number else str(each)
        if each not in present and twin in present and twin not in known:
            warn(
                f"The store has an answer for the id {each!r}, and sample_id holds {twin!r}, which "
                "is another id. If they name the same row, stop now and convert sample_id to "
                f"{type(each).__name__}, or its labels will be asked for again."
            )
            return
