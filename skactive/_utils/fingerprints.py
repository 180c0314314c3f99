"""Short hashes that tell whether two rows, or two pools, hold the same values."""

import hashlib
import numbers
import pickle
import struct
from collections.abc import Iterable
from functools import lru_cache
from itertools import chain
from typing import Any

import joblib
import numpy as np
from scipy import sparse

from skactive._utils.chunks import map_chunks
from skactive._utils.rows import NO_ROWS, Rows, library, n_rows, take, take_copy

# Besides the rows that have a given label, this many from all over the pool are compared.
_N_SPREAD = 256


def fingerprints(X: Rows) -> list[str | None]:
    """Return a hash for each row, the same in every process, or None if the row has none.

    A number counts by its value, so a column that a gap has turned to floats changes nothing.
    """
    X = X.to_numpy() if library(X) else X
    if not (type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind in "biuf" and X.size):
        return list(map(_fingerprint, _sparse_rows(X) if sparse.issparse(X) else X))
    return list(chain.from_iterable(map_chunks(_fingerprints_of_numbers, X)))


def _fingerprints_of_numbers(X: np.ndarray) -> list[str | None]:
    """Do as `_fingerprint` does for each row, five times as fast."""
    if _would_round(X):
        return list(map(_fingerprint, X))
    rows = (X.astype("<f8", order="C") + 0.0).view(f"V{8 * X.shape[1]}")
    return list(map(digest, rows.ravel().tolist()))


def are_equal(a: Rows, b: Rows) -> bool:
    marks = fingerprints(a)
    return None not in marks and marks == fingerprints(b)


def quick_hashes(X: Rows) -> np.ndarray:
    """Return an integer for each row, 0 if it has no fingerprint. These are never stored."""
    X = X.to_numpy() if library(X) else X
    if isinstance(X, np.ndarray) and X.dtype.kind in "biuf" and len(X):
        bits = (X.reshape(len(X), -1).astype(float, order="C") + 0.0).view(np.uint64)
        return (bits ^ (bits >> np.uint64(32))) @ _mixers(bits.shape[1]) | np.uint64(1)
    return np.array([int(mark or "0", 16) for mark in fingerprints(X)], dtype=np.uint64)


@lru_cache(maxsize=1)
def _mixers(width: int) -> np.ndarray:
    return np.random.default_rng(0).integers(2**63, size=width, dtype=np.uint64) | np.uint64(1)


def digest(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=8).hexdigest()


def _sparse_rows(X: Rows) -> Iterable:
    X = X.tocsr(copy=True)
    X.sum_duplicates()
    X.eliminate_zeros()
    spans = map(slice, X.indptr[:-1], X.indptr[1:])
    return (np.concatenate([X.indices[span], X.data[span]]) for span in spans)


def _fingerprint(row: Any) -> str | None:
    try:
        return digest(_as_bytes(row))
    except (pickle.PicklingError, TypeError, OverflowError):
        return None


def _as_bytes(value: Any) -> bytes:
    if isinstance(value, str):
        return b"%d:%b" % (len(value), value.encode(errors="surrogatepass"))
    if type(value) in (float, int, bool) and abs(value) <= 2**53:  # a frame's usual cells, quickly
        return struct.pack("<d", value + 0.0)
    if _would_round(value):
        return ascii(np.asarray(value).tolist()).encode()
    if isinstance(value, numbers.Real | np.bool_):
        value = np.array(float(value))
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        return (value.astype("<f8") + 0.0).tobytes()  # adding makes one of 0.0 and -0.0
    if isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim):
        return b"".join(map(_as_bytes, value))
    return joblib.hash(value).encode()


def _would_round(value: Any) -> bool:
    """Return whether it is or holds an integer that floats cannot tell from the next."""
    is_array = isinstance(value, np.ndarray)
    is_whole = value.dtype.kind in "iu" if is_array else isinstance(value, numbers.Integral)
    return is_whole and bool(np.any(abs(value) > 2**53))


class PoolSignature:
    """A hash of each row that has a given label, and of a few others.

    A step's `transform` can differ from its `fit_transform` in the last digits, as PCA's does. So
    where steps have transformed the rows (`is_encoded`), their values are kept too. `rounded_rows`
    are the labelled rows that `matches` then lets differ by rounding.
    """

    def __init__(self, X: Rows, labelled: np.ndarray, *, is_encoded: bool) -> None:
        self._n_rows = n_rows(X)
        self._rows = np.union1d(np.linspace(0, n_rows(X) - 1, _N_SPREAD).astype(np.intp), labelled)
        self._hashes = _hashes(take(X, self._rows))
        self._values = _floats(take_copy(X, self._rows)) if is_encoded else None
        self.rounded_rows = labelled if is_encoded else NO_ROWS

    def matches(self, X: Rows) -> bool:
        """Return whether X is the pool. Refuse it if it has the pool's rows in other places."""
        if n_rows(X) != self._n_rows:
            return False
        part = take(X, self._rows)
        if np.array_equal(_hashes(part), self._hashes) or self._differs_by_rounding(_floats(part)):
            return True
        if np.isin(self._hashes, _hashes(X)).all():
            raise ValueError(
                "X holds the learner's rows in other places. Pass the rows that it was fitted on, "
                "in the same order."
            )
        return False

    def _differs_by_rounding(self, values: Rows) -> bool:
        kept = self._values
        if kept is None or values is None or values.shape != kept.shape:
            return False
        sizes, errors = (_largest_by_column(each) for each in (kept, kept - values))
        return bool((errors <= np.finfo(kept.dtype).eps * (1000 * sizes + 20 * sizes.max())).all())


def _hashes(X: Rows) -> np.ndarray:
    return np.concatenate(list(map_chunks(quick_hashes, X)))


def _floats(X: Rows) -> Rows:
    """Return the rows as a matrix of floats, or None if they hold anything else."""
    values = X.to_numpy() if library(X) else X
    return values if getattr(values, "ndim", 0) == 2 and values.dtype.kind == "f" else None


def _largest_by_column(values: Rows) -> np.ndarray:
    largest = abs(values).max(axis=0)
    return np.ravel(largest.toarray() if sparse.issparse(largest) else largest)
