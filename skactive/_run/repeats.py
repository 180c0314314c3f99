"""Questions that need no asking, because of what was said about equal or similar rows."""

from collections import Counter, defaultdict
from itertools import islice
from typing import Any

import numpy as np
from sklearn.neighbors import NearestNeighbors

from skactive._learn.fit import Model, unlabelled_features
from skactive._utils.chunks import map_chunks
from skactive._utils.fingerprints import quick_hashes
from skactive._utils.nearness import as_points
from skactive._utils.pool import Pool, Source
from skactive._utils.rows import Rows, library, take

# Equal rows of a table may be different things. If a fifth of the labels are noise, this many
# repeats all agree about once in fifty times.
_AGREEING_REPEATS = 10
_SKIPS_TO_TRUST = 3
_MOST_KNOWN_ROWS = 20_000
_REMEMBERED = 1_000
_NEIGHBOURS = 3
_FEWEST_PREDICTED_SKIPS = 5
_LEAST_PRECISION = 0.9


class Repeats:
    """A filter that copies an answer to equal rows, until answers to equal rows are seen to differ.

    Equal texts are trusted from the start. In a table the first repeats are asked for, and one
    more each time that the copies have doubled. Rows are compared as the oracle sees them, in
    `X`. `asked` holds the run's answered rows.
    """

    def __init__(self, X: Rows, asked: dict[int, None]) -> None:
        self._X = X
        self.copies: list[int] = []
        self._asked = asked
        self._keys: dict[int, Any] = {}
        self._followers: list[int] = []  # they wait for the answer to an equal row
        self._swept: dict[Any, np.ndarray] = {}  # by key, the rows that are skipped unasked
        self._said: dict[Any, list[int]] = {}
        self._do_differ = False
        self._n_agreeing = 0

    def settle(self, pool: Pool) -> None:
        """Bring the covered rows in line with the answers, which may have grown or changed."""
        if not (self._followers or self.copies or self._swept):
            return
        self._tally(pool)
        for key in [key for key in self._swept if not self._is_skipped(key)]:
            pool.reopen(self._unanswered(pool, self._swept.pop(key).tolist()))
        rows = self._unanswered(pool, self._followers + self.copies)
        ahead = self._count_keys(
            pool, np.setdiff1d(np.flatnonzero(pool.source == Source.HELD), rows)
        )
        self._followers, self.copies = [], []
        copies: list[int] = []
        free: list[int] = []
        for row in rows.tolist():
            key = self._keys[row]
            if self._covers(key):
                copies.append(row)
            else:
                (self._followers if self._must_wait(key, ahead[key]) else free).append(row)
        self._copy(pool, copies)
        pool.hold(np.array(self._followers, dtype=np.intp))
        pool.reopen(np.array(free, dtype=np.intp))
        self._sweep(pool, rows)

    def screen(self, pool: Pool, rows: np.ndarray) -> np.ndarray:
        """Return the proposed rows that are worth asking for. Copy or hold back the others."""
        self._learn_keys(np.append(self._answered(pool), rows))
        if len(set(self._keys.values())) == len(self._keys):  # no row has been met twice
            return rows
        self._tally(pool)
        self._sweep(pool, rows)
        ahead = self._count_keys(pool, np.flatnonzero(pool.source == Source.HELD))
        n_doublings = (len(self.copies) // _AGREEING_REPEATS).bit_length()
        n_checks = _AGREEING_REPEATS + n_doublings - self._n_agreeing
        leaders, copies = [], []
        for row in pool.askable(rows).tolist():
            key = self._keys[row]
            if self._covers(key) and (isinstance(key, str) or n_checks <= 0):
                copies.append(row)
            elif self._must_wait(key, ahead[key]):
                self._followers.append(row)
            else:
                leaders.append(row)
                n_checks -= self._covers(key)
            ahead[key] += 1
        self._copy(pool, copies)
        pool.hold(np.array(self._followers, dtype=np.intp))
        return np.array(leaders, dtype=np.intp)

    def _count_keys(self, pool: Pool, rows: np.ndarray) -> Counter:
        self._learn_keys(rows)
        return Counter(self._keys[row] for row in rows.tolist())

    def _trusts(self, key: Any) -> bool:
        is_checked = isinstance(key, str) or self._n_agreeing >= _AGREEING_REPEATS
        return is_checked and not self._do_differ

    def _code(self, key: Any) -> int:
        return max(self._said.get(key, ()), default=-1)

    def _covers(self, key: Any) -> bool:
        return self._code(key) >= 0 and self._trusts(key)

    def _is_skipped(self, key: Any) -> bool:
        n_needed = 1 if isinstance(key, str) else _SKIPS_TO_TRUST
        return self._code(key) < 0 and len(self._said.get(key, ())) >= n_needed

    def _must_wait(self, key: Any, n_ahead: int) -> bool:
        """Return whether the equal rows that are being asked for may make this one needless."""
        if self._code(key) >= 0 or not n_ahead:
            return False
        return self._trusts(key) or n_ahead + len(self._said.get(key, ())) >= _SKIPS_TO_TRUST

    def _copy(self, pool: Pool, rows: list[int]) -> None:
        self.copies += rows
        positions = np.array(rows, dtype=np.intp)
        codes = np.array([self._code(self._keys[row]) for row in rows], dtype=np.intp)
        is_new = (pool.source[positions] != Source.COPIED) | (pool.codes[positions] != codes)
        pool.record(positions[is_new], pool.classes[codes[is_new]], Source.COPIED)

    def _sweep(self, pool: Pool, rows: np.ndarray) -> None:
        """Skip all rows of the pool that equal one of `rows`, if the oracle skips such a row."""
        keys = {self._keys[row] for row in rows.tolist()}
        found: dict[Any, list[int]] = {key: [] for key in keys if self._is_skipped(key)}
        chunks = map_chunks(row_keys, self._X) if found else ()
        for row, key in enumerate(key for chunk in chunks for key in chunk):
            if key in found:
                found[key].append(row)
        for key, equal in found.items():
            self._swept[key] = np.array(equal, dtype=np.intp)
            pool.skip(pool.askable(self._swept[key]))

    def _unanswered(self, pool: Pool, rows: list[int]) -> np.ndarray:
        positions = np.array([row for row in rows if row not in self._asked], dtype=np.intp)
        return positions[~np.isin(pool.source[positions], (Source.KNOWN, Source.OPEN))]

    def _answered(self, pool: Pool) -> np.ndarray:
        known = pool.labelled[pool.source[pool.labelled] == Source.KNOWN][:_MOST_KNOWN_ROWS]
        return np.append(known, np.fromiter(self._asked, dtype=np.intp))

    def _tally(self, pool: Pool) -> None:
        rows = self._answered(pool)
        self._learn_keys(rows)
        said = defaultdict(list)
        for row, code in zip(rows.tolist(), pool.codes[rows].tolist(), strict=True):
            said[self._keys[row]].append(code)
        self._said = dict(said)
        repeats = [[code for code in codes if code >= 0] for codes in said.values() if codes[1:]]
        self._do_differ = any(len(set(codes)) > 1 for codes in repeats)
        self._n_agreeing = sum(len(codes[1:]) for codes in repeats)

    def _learn_keys(self, rows: np.ndarray) -> None:
        new = [row for row in rows.tolist() if row not in self._keys]
        if new:
            self._keys.update(zip(new, row_keys(take(self._X, np.array(new))), strict=True))


def row_keys(rows: Rows) -> list:
    """Return a key for each row, equal for equal rows. Only a text's key is a string."""
    rows = rows.to_numpy() if library(rows) else rows
    if isinstance(rows, list | np.ndarray) and all(isinstance(row, str) for row in rows):
        return [" ".join(row.split()) for row in rows]
    return [each or object() for each in quick_hashes(rows).tolist()]


def pass_over(estimator: Model, pool: Pool, asked: dict[int, None], rows: np.ndarray) -> np.ndarray:
    """Skip those of `rows` whose nearest asked rows were all skipped, and return the others.

    The rule is first tried on the asked rows themselves, so skips at random teach nothing.
    """
    recent = np.fromiter(islice(reversed(asked), _REMEMBERED), dtype=np.intp)
    is_skip = pool.source[recent] == Source.SKIPPED
    if not len(rows) or min(is_skip.sum(), (~is_skip).sum()) < _FEWEST_PREDICTED_SKIPS:
        return rows
    features = unlabelled_features(estimator, take(pool.X, np.append(recent, rows)))
    points = as_points(features, mark_gaps=True)  # a gap is a common reason for a skip
    if points is None:
        return rows
    index = NearestNeighbors(n_neighbors=_NEIGHBOURS).fit(points[: len(recent)])
    predicted = is_skip[is_skip[index.kneighbors(return_distance=False)].all(axis=1)]
    if predicted.sum() < max(_FEWEST_PREDICTED_SKIPS, _LEAST_PRECISION * len(predicted)):
        return rows
    is_alike = is_skip[index.kneighbors(points[len(recent) :], return_distance=False)].all(axis=1)
    is_alike &= ~np.isin(rows, pool.drawn)  # a stop rests on every random row being asked for
    pool.pass_over(rows[is_alike])
    return rows[~is_alike]
