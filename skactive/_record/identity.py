"""Whose answer is it? An answer belongs to the content of the row that it was given for.

A record knows a row by its id or, where there are no ids, by a hash of its content. If an answered
id comes with other content, nothing is inferred from the data: the user says what is to happen.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from skactive._record.record import Record
from skactive._record.state import BY_CONTENT, id_kind
from skactive._utils.fingerprints import are_equal, digest, fingerprints
from skactive._utils.labels import plain
from skactive._utils.rows import Rows, take

CHOICES = ("raise", "keep", "ask")


def read_ids(sample_id: Any) -> list:
    """Return the ids as a store keeps them. One that it could not keep is refused."""
    if isinstance(sample_id, np.ndarray) and sample_id.ndim == 1 and sample_id.dtype.kind in "iuU":
        return sample_id.tolist()
    ids = np.asarray(sample_id, dtype=object)
    if ids.ndim != 1:
        found = f"shape {ids.shape}" if ids.ndim else repr(sample_id)
        raise ValueError(f"sample_id must be a list or 1d array of ids; got {found}.")
    # As objects, dates of nanosecond precision would pass for integers.
    is_time = isinstance(sample_id, np.ndarray) and sample_id.dtype.kind in "mM"
    return [read_id(each, row) for row, each in enumerate(sample_id if is_time else ids)]


def read_id(value: Any, row: int) -> int | str:
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int | np.integer) and not isinstance(value, bool | np.timedelta64):
        return int(value)
    raise ValueError(
        f"A sample_id must be an integer or a string; got {value!r} ({type(value).__name__}) at "
        f"position {row}."
    )


def first_positions(ids: list) -> tuple[dict, dict[int, list[int]]]:
    """Return each id's first position and, by that position, the later rows with the same id."""
    first = dict(zip(reversed(ids), reversed(range(len(ids))), strict=True))
    twins = defaultdict(list)
    for row, key in enumerate(ids if len(first) < len(ids) else ()):
        if row != first[key]:
            twins[first[key]].append(row)
    return first, dict(twins)


def check_repeated_ids(X: Rows, ids: list, twins: dict[int, list[int]]) -> None:
    pairs = np.array([(first, row) for first, rows in twins.items() for row in rows], dtype=np.intp)
    if len(pairs) and not are_equal(take(X, pairs[:, 0]), take(X, pairs[:, 1])):
        raise ValueError(
            "sample_id gives different rows the same id, so a label store would give them the "
            f"same label. Repeated ids include {plain([ids[row] for row in pairs[:5, 1]])}. Give "
            "each row its own."
        )


def content_keys(X: Rows) -> list[str | None]:
    """Return a key for each row from its values and the names of its columns."""
    names = [name for name in getattr(X, "columns", ()) if isinstance(name, str)]
    ending = f"-{digest(ascii(names).encode())}" if names else ""
    return [mark and f"{BY_CONTENT}{mark}{ending}" for mark in fingerprints(X)]


def keys_by_content(record: Record, X: Rows) -> list:
    """Return the keys of rows that have no ids. One that was answered under an id takes that."""
    keys = content_keys(X)
    if None in keys:
        raise ValueError(
            f"Row {keys.index(None)} cannot be pickled, so it cannot be recognised by its "
            "content. Pass sample_id, with one id per row."
        )
    with record.lock:
        ids = record.contents.keys() - record.ids_by_kind.get(BY_CONTENT, ())
        answered = {mark: key for key in sorted(ids, key=repr) for mark in record.contents[key]}
    if not answered:
        return keys
    return [answered.get(str(mark), key) for mark, key in zip(fingerprints(X), keys, strict=True)]


def keys_by_id(record: Record, ids: list, X: Rows) -> list:
    """Return the ids as keys. A row that was answered without its id keeps its earlier key."""
    if BY_CONTENT not in record.ids_by_kind:
        return ids
    return [
        old if old in record.answers and key not in record.answers else key
        for key, old in zip(ids, content_keys(X), strict=True)
    ]


def changed_ids(record: Record, marks: Mapping[Any, str | None]) -> list:
    """Return the answered ids whose fingerprint in `marks` is not one that the answer is for."""
    with record.lock:
        return [
            key
            for key, mark in marks.items()
            if key in record.answers and mark and mark not in (record.contents.get(key) or {mark})
        ]


def check_not_retyped(record: Record, ids: Collection) -> None:
    """Refuse an id that a trip through a spreadsheet may have retyped, as 42 for "00042"."""
    with record.lock:
        answers, out, by_kind = record.answers, record.out, record.ids_by_kind
        if len(answers) <= len(ids) and all(key in ids for key in (*answers, *out)):
            return
        for key, kind in zip(ids, map(id_kind, ids), strict=True):
            if kind not in by_kind or key in answers or key in out or not isinstance(kind, int):
                continue
            for other in by_kind[kind]:
                is_retyped = other in answers and type(other) is not type(key)
                if other not in ids and (is_retyped or other in out):
                    raise ValueError(
                        f"The id {key!r} matches no row of the label store, but looks like its "
                        f"id {other!r}. Ids must keep their type and spelling, so read them from "
                        "a file as they were written, for instance with dtype=str. Nothing was "
                        "asked for or saved."
                    )
