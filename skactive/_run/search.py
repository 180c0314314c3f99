"""What the clones of one learner share, so that a search costs little more than one fit.

scikit-learn tells a fit nothing of the search around it, but it clones the learner for every fit.
So clones inherit a temporary record. It holds their answers, unless the oracle is a label store,
and says which pools their siblings had. From that a clone can tell a fold from the final refit.
"""

import secrets
import shutil
import tempfile
import warnings
import weakref
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from skactive._labels.identity import Identity, looks_fitted_to_these_rows
from skactive._labels.pool_record import PoolRecord
from skactive._labels.record import Record
from skactive._labels.request import Store
from skactive._labels.store_file import Entry
from skactive._run.jobs import settings_of
from skactive._utils.fingerprints import digest
from skactive._utils.labels import Labels
from skactive._utils.rows import Rows


class Family:
    """A learner and its clones. Their file lasts while any of them lives in the first process."""

    def __init__(self, oracle: Callable) -> None:
        self.oracle = oracle
        self._folder = Path(tempfile.mkdtemp(prefix="skactive-"))
        weakref.finalize(self, shutil.rmtree, self._folder, ignore_errors=True)

    def record(self) -> Record:
        """Return the shared record. A worker on another machine, or a saved model, has its own."""
        return _open(self._folder / "answers.db") if self._folder.is_dir() else Record()


@lru_cache(maxsize=2)  # a worker gets a new copy of the family with each task
def _open(path: Path) -> Record:
    return Record.open(path, is_temporary=True)


class Lineage(NamedTuple):
    """A learner's place in its family. `parent` is the `token` of the one that it is a clone of.

    A search clones the learner once, and then clones that clone for each fit: those are
    `in_search`. `cross_validate` and users clone the learner itself.
    """

    family: Family
    token: int
    parent: int | None = None
    in_search: bool = False

    @classmethod
    def first(cls, oracle: Callable) -> "Lineage":
        return cls(Family(oracle), secrets.randbits(63))

    def child(self, is_fitted: bool) -> "Lineage":
        in_search = self.parent is not None and not is_fitted
        return Lineage(self.family, secrets.randbits(63), self.token, in_search)

    def open_for_scoring(
        self, X: Rows, ids: np.ndarray | None, known: Labels, oracle: Any, purpose: str
    ) -> PoolRecord:
        if isinstance(oracle, Store):
            return PoolRecord.open(X, ids, known, oracle, purpose)
        return self._open_shared(X, ids, known, Identity(X, ids), purpose)

    def _open_shared(
        self, X: Rows, ids: np.ndarray | None, known: Labels, identity: Identity, purpose: str
    ) -> PoolRecord:
        record, run = self.family.record(), secrets.randbits(63)
        keys = identity.keys(record, self.parent if self.in_search else None, run)
        # This fit's y is all there is to say about its rows: it may ask another question of them.
        for row in np.flatnonzero(known.present).tolist():
            keys[row] = f"{run}/y/{row}"
        view = PoolRecord(X, ids, known, purpose, record, keys)
        view.author = view.author._replace(run=run)
        return view

    def open_for_fit(
        self, learner: Any, X: Rows, ids: np.ndarray | None, known: Labels
    ) -> tuple[PoolRecord, np.ndarray]:
        """Return the view for a clone's fit, and the rows that earlier folds have paid for."""
        identity, has_store = Identity(X, ids), isinstance(learner.oracle, Store)
        if has_store:
            view = PoolRecord.open(X, ids, known, learner.oracle, "candidate")
        else:
            view = self._open_shared(X, ids, known, identity, "candidate")
        shared = self.family.record()
        own = {
            "parent": self.parent,
            "run": view.author.run,
            "rows": identity.rows,
            "n_rows": len(identity.names),
            "sample": identity.sample,
            "task": digest(
                ascii((identity.content, settings_of(learner), learner.max_queries)).encode()
            ),
        }
        with shared.writing() as transaction:
            siblings = [
                it.details for it in shared.logged("fit") if it.details["parent"] == self.parent
            ]
            self._check_no_failure(shared, siblings, own)
            resumes = learner.resume
            if resumes == "auto":
                resumes = self._is_whole_job(view, identity, siblings)
            transaction.entries.append(Entry("fit", details=own | {"resumes": bool(resumes)}))
        if not has_store and identity.names is identity.prints:
            self._warn_if_rows_change(shared, X, identity, siblings)
        if resumes:
            view.author = view.author._replace(purpose="fit")
            return view, np.empty(0, dtype=np.intp)
        return view, _paid_before_this_fold(view, identity, siblings)

    def _is_whole_job(self, view: PoolRecord, identity: Identity, siblings: list[dict]) -> bool:
        """Whether this fit is no fold, but a search's refit or the job of a clone made by hand."""
        names = set(identity.names)
        if not self.in_search:
            if not view.record.is_store or any(not names >= set(it["sample"]) for it in siblings):
                return False
            with view.record.lock:
                return set(view.keys) >= view.record.answers.keys()
        sizes = [sibling["n_rows"] for sibling in siblings if not sibling["resumes"]]
        # The folds of a time series also grow, but then each is larger than all before it.
        only_grow = sizes == sorted(set(sizes))
        holds_all = all(names >= set(sibling["sample"]) for sibling in siblings)
        return not only_grow and len(identity.names) > max(sizes) and holds_all

    def _check_no_failure(self, shared: Record, siblings: list[dict], own: dict) -> None:
        """A search hides a failed fit behind a NaN, and goes on paying. Fail its later fits too."""
        failures = shared.logged("failure", str(self.parent))
        tasks = [sibling["task"] for sibling in siblings]
        is_new_try = own["task"] in tasks or len(set(tasks)) < len(tasks)
        if failures and not is_new_try:
            raise RuntimeError(
                f"The oracle failed earlier in this search ({failures[0].details['error']}), so "
                "its candidates cannot be compared. Run it again: the answers so far are kept for "
                "as long as the learner lives, or in its label store."
            )

    def note_failure(self, error: Exception) -> None:
        if self.in_search:
            self.family.record().remember("failure", job=str(self.parent), error=repr(error))

    def _warn_if_rows_change(
        self, shared: Record, X: Rows, identity: Identity, siblings: list[dict]
    ) -> None:
        if shared.logged("advice", str(self.parent)) or identity.has_met(shared):
            return
        was_scored = any(entry.purpose == "check" for entry in list(shared.answers.values()))
        if looks_fitted_to_these_rows(X) or (self.in_search and siblings and was_scored):
            shared.remember("advice", job=str(self.parent))
            warnings.warn(
                "These rows seem to come from a step that is fitted anew in each fold, such as a "
                "scaler, and have no ids. If this fit is part of a search, each fold will pay for "
                "its own labels. To pay once, pass a data frame and call set_output(transform="
                '"pandas") on the Pipeline, pass sample_id with metadata routing, or move the '
                "step into the learner's estimator.",
                stacklevel=2,
            )


def _paid_before_this_fold(
    view: PoolRecord, identity: Identity, siblings: list[dict]
) -> np.ndarray:
    """Return the rows that had answers when the first candidate came to this fold.

    All candidates prefer the same rows on one fold, so none gains from running later.
    """
    record = view.record
    if not record.is_writable:
        return np.empty(0, dtype=np.intp)
    with record.writing() as transaction:
        folds = [it for it in record.logged("fold") if it.details["rows"] == identity.rows]
        first = folds[0].number if folds else record.length
        if not folds:
            runs = [it["run"] for it in siblings if it["rows"] != identity.rows]
            transaction.entries.append(Entry("fold", details={"rows": identity.rows, "runs": runs}))
    rows = [row for row in view.answered() if view.entry(row).number <= first]
    return np.array(rows, dtype=np.intp)
