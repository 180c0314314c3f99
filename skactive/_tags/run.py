"""What a run does differently where its answers are tags. Its loop is that of any run."""

from typing import Any

import numpy as np

from skactive._input.inputs import Inputs
from skactive._input.tags import all_tags, read_tags, tags_in
from skactive._input.vetting import Vocabulary
from skactive._record.pool_record import PoolRecord
from skactive._run.rounds import Rounds
from skactive._run.run import Run
from skactive._run.strategy import Strategy
from skactive._tags.pool import TagPool
from skactive._utils.labels import check_same_kind, union
from skactive._utils.pool import Source
from skactive._utils.rows import NO_ROWS


class TagRun(Run):
    """A run in which each label is a collection of tags.

    ``add_class`` allows one more tag, which the answers so far leave unknown until corrected.
    """

    _rounds: "TagRounds"

    @property
    def unconfirmed(self) -> dict[Any, np.ndarray]:
        """By tag, the positions of the labelled rows that say nothing about it yet."""
        self._feed.take_news()
        self._rounds.bring_up_to_date()
        return dict(self._rounds.pool.unconfirmed)


class TagRounds(Rounds):
    """Rounds that keep the pool's list of tags, and its unconfirmed rows, up to date."""

    pool: TagPool

    def __init__(
        self, learner: Any, given: Inputs, view: PoolRecord, pool: TagPool, strategy: Strategy
    ) -> None:
        super().__init__(learner._learner, given._replace(prior=None), pool, strategy)
        guessed = [] if pool.prior is None else pool.prior.tags
        self._listed = list(dict.fromkeys(given.target.tags + guessed))
        self._is_closed = learner.classes is not None  # whether other tags are refused
        self._view, self._gaps = view, given.target.gaps
        self._added: set = set()
        if self._is_closed and view.author.purpose == "fit":
            # A store that does not fit the listed tags is refused before they are written into it.
            view.read(view.answered(), self.vocabulary)
            self._list_in_record(self._listed)

    def add_class(self, label: Any) -> None:
        (tag,) = read_tags([label], "given as label") or ()
        known = self.vocabulary.classes
        check_same_kind(np.array([tag]), known, "label")
        if tag not in known.tolist():
            self._view.outlive_file()
            self._list_in_record([tag])
            self._listed.append(tag)
            self._added.add(tag)
            self.termination = None

    def _list_in_record(self, tags: list) -> None:
        record = self._view.record
        if record.is_writable:
            record.describe_classes({tag: "" for tag in tags if tag not in record.classes})

    @property
    def vocabulary(self) -> Vocabulary:
        listed = np.array(sorted(self._listed))
        met = union(listed, tags_in(self.pool.classes))
        return Vocabulary(met, listed if self._is_closed else None, None, are_tags=True)

    def bring_up_to_date(self) -> None:
        super().bring_up_to_date()
        pool = self.pool
        pool.tags = all_tags(self._listed, pool.classes)
        pool.unconfirmed = self._find_unconfirmed()

    def _find_unconfirmed(self) -> dict[Any, np.ndarray]:
        """Return by tag the labelled rows that lack it only because nobody was asked about it."""
        pool, view, record = self.pool, self._view, self._view.record
        with record.lock:
            stored = [row for row in view.answered() if view.entry(row).label is not None]
            late = {row: record.unconfirmed(view.keys[row]) for row in stored}
            added = self._added.union(record.added_at)
        others = np.setdiff1d(pool.labelled, stored)
        in_y, found = others[pool.source[others] == Source.KNOWN], {}
        for tag in pool.tags:
            rows = in_y if tag in added else NO_ROWS
            if self._gaps is not None:
                rows = np.intersect1d(self._gaps.get(tag, in_y), in_y)
            if tag in added:  # a copy may be of an earlier answer
                rows = np.union1d(rows, others[pool.source[others] == Source.COPIED])
                rows = np.union1d(rows, [row for row in stored if tag in late[row]]).astype(np.intp)
            labels = [(row, pool.label(row)) for row in rows.tolist()]
            lacking = [row for row, tags in labels if tags is not None and tag not in tags]
            if lacking:
                found[tag] = np.array(lacking, dtype=np.intp)
        return found
