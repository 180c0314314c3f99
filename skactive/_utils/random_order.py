"""A random order of a pool's rows, in which a row's rank depends on the seed and its id alone.

The first rows are thus a uniform sample, and still are when rows are reordered or added.
"""

import hashlib
from collections import Counter

import numpy as np

_CHUNK_ROWS = 65_536


def first_rows(n_rows: int, ids: np.ndarray | None, seed: int, size: int) -> np.ndarray:
    """Return the positions of the first `size` rows, in order. Without ids, positions serve."""
    salt = np.random.SeedSequence(seed, spawn_key=(1,)).generate_state(1, np.uint64)
    keys = None if ids is None else _keys(ids)
    rows, ranks = np.empty(0, dtype=np.intp), np.empty(0, dtype=np.uint64)
    for start in range(0, n_rows, _CHUNK_ROWS):
        chunk = np.arange(start, min(start + _CHUNK_ROWS, n_rows))
        new_ranks = _scramble(chunk.astype(np.uint64) if keys is None else keys[chunk], salt)
        if len(chunk) > size:  # sorting them all would take most of the time
            bar = ranks[-1] if len(rows) == size else np.partition(new_ranks, size)[size]
            is_lower = new_ranks <= bar
            chunk, new_ranks = chunk[is_lower], new_ranks[is_lower]
        rows, ranks = np.append(rows, chunk), np.append(ranks, new_ranks)
        lowest = np.argsort(ranks, kind="stable")[:size]
        rows, ranks = rows[lowest], ranks[lowest]
    return rows


def _keys(ids: np.ndarray) -> np.ndarray:
    """Return a number for each row. Rows that share an id get different ones."""
    if ids.dtype.kind in "iu" and (ids[1:] > ids[:-1]).all():
        return ids.astype(np.uint64)
    n_earlier: Counter = Counter()
    keys = np.empty(len(ids), dtype=np.uint64)
    for row, each in enumerate(ids.tolist()):
        repeat = n_earlier.get(each, 0)
        n_earlier[each] = repeat + 1
        if isinstance(each, int | np.integer) and not repeat:
            keys[row] = int(each) % 2**64
        else:
            text = f"{repeat} {each}".encode(errors="surrogatepass")
            keys[row] = int.from_bytes(hashlib.blake2b(text, digest_size=8).digest())
    return keys


def _scramble(keys: np.ndarray, salt: np.ndarray) -> np.ndarray:
    """Return the output of the SplitMix64 generator, seeded with `salt`, at the steps `keys`."""
    bits = keys * np.uint64(0x9E3779B97F4A7C15) + salt
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))
