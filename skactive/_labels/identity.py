"""Recognising a row across the folds of a search, where the user has given no store.

A row goes by its id or its index in a frame, and else by its values. Nobody has promised that such
a name is the row's for good: the next frame may be numbered from 0 too. So two pools share the
answers under their names only if a sample shows that those names stand for the same rows.
"""

import secrets
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.metrics import pairwise_distances

from skactive._labels.record import Record
from skactive._labels.store_file import Entry
from skactive._utils.fingerprints import digest, fingerprints
from skactive._utils.nearness import as_points
from skactive._utils.rows import Rows, library, take

_N_SAMPLED = 128
_FEWEST_IN_COMMON = 10
# A step that is fitted anew in each fold changes every value, but keeps near rows near. Each
# row's distances must correlate this much; within one search, where little can have changed but
# the steps, all distances together need only show some relation.
_LEAST_CORRELATION = 0.8
_LEAST_CORRELATION_IN_A_SEARCH = 0.2


class Identity:
    """What the rows of one pool are called, and a sample by which to compare it with others."""

    def __init__(self, X: Rows, ids: np.ndarray | None) -> None:
        self._X = X
        self.prints = [mark or secrets.token_hex(8) for mark in fingerprints(X)]
        given = X.index if ids is None and library(X) == "pandas" else ids
        names = None if given is None else list(map(ascii, given.tolist()))
        self.is_named = names is not None and len(set(names)) == len(names)
        # A step that drops the index leaves one that only counts the rows of its fold.
        self.may_be_positions = ids is None and names == list(map(ascii, range(len(self.prints))))
        self.names = self.prints
        if names is not None:
            both = (name + mark for name, mark in zip(names, self.prints, strict=True))
            self.names = names if self.is_named else list(both)
        # Every pool samples the names with the lowest hashes, so that their samples overlap.
        hashes = [digest(name.encode()) for name in self.names]
        self._sampled = np.argsort(hashes)[:_N_SAMPLED]
        self.sample = [self.names[row] for row in self._sampled]
        self.rows = digest("".join(sorted(hashes)).encode())
        self.content = digest((self.rows + "".join(sorted(self.prints))).encode())

    def keys(self, record: Record, search: int | None, run: int | None) -> list[str]:
        """Return each row's key in the shared record, and note there that this run has this pool.

        `search` names the search that the run is known to be part of.
        """
        keys = self.names
        if self.is_named:
            with record.writing() as transaction:
                own = self._sketch() | {"search": search, "is_positional": self.may_be_positions}
                own["data_set"] = self._find_data_set(record, own)
                if not any(entry.details == own for entry in record.logged("pool")):
                    transaction.entries.append(Entry("pool", details=own))
                transaction.entries.append(Entry("use", run=run, details={"pool": self.content}))
            keys = [f"{own['data_set']}/{name}" for name in self.names]
        # Ids may reach a fit and not its scorer. Equal values then join the two kinds of key.
        with record.lock:
            others = {
                entry.fingerprint: key
                for key, entry in record.answers.items()
                if (key == entry.fingerprint) == self.is_named
            }
        return [others.get(mark, key) for mark, key in zip(self.prints, keys, strict=True)]

    def _sketch(self) -> dict[str, Any]:
        points = as_points(take(self._X, self._sampled))
        metric = "cosine" if sparse.issparse(points) else "euclidean"
        distances = None if points is None else pairwise_distances(points, metric=metric)
        return {
            "content": self.content,
            "prints": {self.names[row]: self.prints[row] for row in self._sampled},
            "distances": None if distances is None else distances.astype(float).round(3).tolist(),
        }

    def _find_data_set(self, record: Record, own: dict) -> int:
        """Return the number of the latest data set whose names mean what ours do, or a new one."""
        pools = [entry.details for entry in record.logged("pool")]
        in_search = [it for it in (*pools, own) if own["search"] and it["search"] == own["search"]]
        keeps_names = not all(pool["is_positional"] for pool in in_search)
        links = {
            pool["content"]: _are_linked(own, pool, keeps_names and pool["search"] == own["search"])
            for pool in sorted(pools, key=lambda pool: pool["search"] == own["search"])
        }
        pool_of = {entry.run: entry.details["pool"] for entry in record.logged("use")}
        numbers = sorted({pool["data_set"] for pool in pools}, reverse=True)
        for number in numbers:
            if any(links[it["content"]] is False for it in pools if it["data_set"] == number):
                continue
            answers = (record.answers.get(f"{number}/{name}") for name in self.names)
            if all(
                entry is None or entry.fingerprint == mark or links[pool_of[entry.run]]
                for entry, mark in zip(answers, self.prints, strict=True)
            ):
                return number
        return len(numbers)

    def has_met(self, record: Record) -> bool:
        """Whether any of these rows, by its values, has an answer."""
        with record.lock:
            marks = {entry.fingerprint for entry in record.answers.values()}
        return not marks.isdisjoint(self.prints)


def _are_linked(first: dict, second: dict, is_one_search: bool) -> bool | None:
    """Return True if two pools hold the same rows in other values, and False if other rows.

    With None, nothing speaks against it, but an answer passes only to a row of equal values.
    """
    common = [name for name in first["prints"] if name in second["prints"]]
    n_equal = sum(first["prints"][name] == second["prints"][name] for name in common)
    if 2 * n_equal > len(common):
        return None if n_equal == len(common) or is_one_search else False
    if len(common) < _FEWEST_IN_COMMON or not (first["distances"] and second["distances"]):
        return is_one_search or None
    a, b = (_distances_among(pool, common) for pool in (first, second))
    if is_one_search:
        return bool(_correlations(a.ravel(), b.ravel()) > _LEAST_CORRELATION_IN_A_SEARCH)
    return bool(_correlations(a, b).min() > _LEAST_CORRELATION)


def _distances_among(pool: dict, names: list[str]) -> np.ndarray:
    """Return a row for each name, with its distances to the others."""
    places = list(map(list(pool["prints"]).index, names))
    distances = np.array(pool["distances"])[np.ix_(places, places)]
    return distances[~np.eye(len(names), dtype=bool)].reshape(len(names), -1)


def _correlations(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    a, b = (each - each.mean(axis=-1, keepdims=True) for each in (a, b))
    # Rows that are equally far from all others, as empty texts are, agree.
    return ((a * b).sum(axis=-1) + 1e-9) / (np.sqrt((a**2).sum(-1) * (b**2).sum(-1)) + 1e-9)


def looks_fitted_to_these_rows(X: Rows) -> bool:
    """Whether X seems to come from a scaler or a vectoriser that saw these very rows."""
    if sparse.issparse(X):  # a fold of texts that were encoded beforehand lacks some word
        return X.shape[1] > X.shape[0] / 10 and len(np.unique(X.indices)) == X.shape[1]
    if not isinstance(X, np.ndarray) or X.dtype.kind != "f" or X.ndim != 2:
        return False
    low, high = X.min(axis=0), X.max(axis=0)
    is_centred = np.minimum(abs(X.mean(axis=0)), abs(np.median(X, axis=0))) < 1e-7 * (high - low)
    has_two_values = ((low == X) | (high == X)).all(axis=0)
    is_stretched = (abs(np.maximum(high, -low) - 1) < 1e-9) & ((high == X).sum(axis=0) == 1)
    return bool((is_centred | is_stretched)[~has_two_values].sum() > (~has_two_values).sum() / 2)
