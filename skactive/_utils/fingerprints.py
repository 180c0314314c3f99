"""Short hashes that tell whether two rows hold the same values."""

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
from skactive._utils.rows import Rows, library


def fingerprints(X: Rows) -> list[str | None]:
    """Return a hash for each row, the same in every process, or None if the row has none.

    A number counts by its value, so a column that a gap has turned to floats changes nothing.
    """
    X = X.to_numpy() if library(X) else X
    if not (type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind in "biuf" and X.size):
        return [_fingerprint(row) for row in _each_row(X)]
    return list(chain.from_iterable(map_chunks(_fingerprints_of_numbers, X)))


def _fingerprints_of_numbers(X: np.ndarray) -> list[str | None]:
    """Do as `_fingerprint` does for each row, five times as fast."""
    if _would_round(X):
        return list(map(_fingerprint, X))
    rows = (X.astype("<f8", order="C") + 0.0).view(f"V{8 * X.shape[1]}")
    return list(map(digest, rows.ravel().tolist()))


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


def _each_row(X: Rows) -> Iterable:
    if sparse.issparse(X):
        X = X.tocsr(copy=True)
        X.sum_duplicates()
        X.eliminate_zeros()
        spans = map(slice, X.indptr[:-1], X.indptr[1:])
        return (np.concatenate([X.indices[span], X.data[span]]) for span in spans)
    return X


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
