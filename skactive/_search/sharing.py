"""Where a learner's fits and scores find the answers that are paid for already."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn import get_config

from skactive._input.inputs import Inputs
from skactive._input.oracle import ROUTES, StopLabeling, check_sample_id, needs_ids
from skactive._input.vetting import Vocabulary
from skactive._record.pool_record import PoolRecord
from skactive._record.request import Store, announcing_the_end
from skactive._record.store_file import Entry
from skactive._search import caller
from skactive._search.search import Search, free_rows, is_counting
from skactive._utils.labels import Labels, without_gaps
from skactive._utils.rows import NO_ROWS, Rows, n_rows

# The most rows that a score asks for, unless its caller says otherwise.
SCORED_ROWS = 100


@dataclass
class Sharing:
    """What a learner shares with its clones and keeps between calls, while it has this oracle."""

    oracle: Callable | None
    search: Search | None = None  # the one that made this clone
    is_fold: bool = False  # False for the clone that a search refits
    last_search: Search | None = None  # if it has failed, the next takes over its answers
    answers: list[Entry] = field(default_factory=list)  # paid since the last fit, with no store
    is_encoded: bool = False  # whether scikit-learn's Pipeline transformed the last fit's rows
    n_counted_rows: int | None = None  # the number of those rows, if their index counted from 0
    finds_ids: bool = False  # whether the search can find the ids of this clone's rows
    unshuffled: np.ndarray | None = None  # the labels that `permutation_importance` has asked for

    @property
    def is_empty(self) -> bool:
        return self.search is None and not self.answers and not self.is_encoded

    def for_clone(self, *, is_fitted: bool) -> "Sharing":
        """Return the sharing of a new clone. One that the user makes shares nothing."""
        call = caller.cloning_search()
        if call is None:
            return Sharing(self.oracle)
        outer = None if is_fitted else self.search
        search = next((it for oracle, it in call.notes if oracle == self.oracle), None)
        if search is None:
            search = Search(call.arguments, outer, self.last_search)
            call.notes.append((self.oracle, search))
        if outer is None:
            self.last_search = search
        return Sharing(self.oracle, search, call.is_for_fold or (bool(outer) and self.is_fold))

    def _running_search(self) -> Search | None:
        """Return the search that made this clone, unless it has handed the clone to the user."""
        is_running = self.search is not None and caller.is_called_from("sklearn.model_selection")
        return self.search if is_running else None

    def open_for_fit(self, given: Inputs, resume: bool | str) -> tuple[PoolRecord, np.ndarray]:
        """Return the view of a fit's answers, and the rows that other folds have paid for."""
        rows, ids, search = given.rows, given.ids, self._running_search()
        self.is_encoded = given.X is rows and caller.is_called_from("sklearn.pipeline")
        self._check_store_has_ids(ids)
        if search is None:
            purpose = "fit" if resume else "candidate"
            return PoolRecord.open(rows, ids, given.labels, self.oracle, purpose), NO_ROWS
        search.check_has_not_failed()
        self.n_counted_rows = n_rows(rows) if self.is_encoded and is_counting(rows) else None
        found = search.unrouted_ids(rows)
        self.finds_ids = found is not None and (not self.is_encoded or np.array_equal(found, ids))  # type: ignore[arg-type]
        gets_ids = self.finds_ids or get_config()["enable_metadata_routing"]
        if self.is_fold and needs_ids(self.oracle) and not (gets_ids or search.has_y):
            # This is no error, since the scorer may have labels of its own.
            advice = "If this search's scorer asks the oracle, it will lack the ids."
            warnings.warn(advice + ROUTES["score"], stacklevel=2)
        purpose = "fit" if (not self.is_fold if resume == "auto" else resume) else "candidate"
        view = search.open(
            rows, ids, given.labels, self.oracle, purpose, is_encoded=self.is_encoded
        )
        return view, free_rows(view)

    def _check_store_has_ids(self, ids: np.ndarray | None) -> None:
        if self.is_encoded and ids is None and isinstance(self.oracle, Store):
            raise ValueError(
                "Behind scikit-learn's Pipeline, a label store gets transformed rows, and cannot "
                "know them by their content. Build the Pipeline with skactive.pipeline, or pass "
                f"sample_id.{ROUTES['fit']}"
            )

    def after_fit(self, view: PoolRecord) -> "Sharing":
        """Return the sharing of the model that was fitted through this view."""
        search, answers = self._running_search(), []
        if self.oracle is not None and not view.record.is_store:
            answers = view.paid_answers()
        if search is not None:
            search.awaits_refit &= self.is_fold
            # Other folds have bought some of these answers for rows in another encoding.
            marks = view.fingerprints(np.array([it.sample_id for it in answers], dtype=np.intp))
            answers = [it._replace(fingerprint=new) for it, new in zip(answers, marks, strict=True)]
        return replace(self, search=search if self.is_fold else None, answers=answers)

    @contextmanager
    def ending_search_on_error(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            if (search := self._running_search()) is not None:
                search.folder.note_failure(error)
            raise

    def ask_for_score(
        self, X: Rows, ids: Any, size: int, vocabulary: Vocabulary, batch_size: int, name: str
    ) -> np.ndarray:
        """Return a y with the oracle's labels for `size` random rows of X, and gaps elsewhere."""
        if caller.is_called_in_parallel_from("sklearn.inspection"):
            # `permutation_importance` scores shuffled rows on the labels of the real ones.
            if self.unshuffled is None or len(self.unshuffled) != n_rows(X):
                raise ValueError("Without y, permutation_importance cannot take max_samples.")
            return self.unshuffled
        # A constant seed gives every candidate, in every process, the same rows of a fold.
        sample = np.sort(np.random.default_rng(0).permutation(n_rows(X))[:size])
        y, search = np.full(n_rows(X), None), self._running_search()

        def take(labels: dict[int, Any]) -> None:
            nonlocal vocabulary
            y[list(labels)] = np.fromiter(labels.values(), dtype=object)
            vocabulary = vocabulary.having_met(without_gaps(labels.values()).values)

        # Candidates cannot be compared on a sample that was cut short.
        may_stop = search is None and name == "score"
        with self.ending_search_on_error(), suppress(StopLabeling) if may_stop else nullcontext():
            view = self._open_for_score(X, ids, vocabulary, name)
            view.check_not_handed_out(sample, self.oracle)
            is_own = view.record.path is None
            if is_own:
                view.take_over(self.answers, sample)
            try:
                with announcing_the_end(self.oracle):
                    for batch in np.split(sample, range(batch_size, len(sample), batch_size)):
                        view.ask(self.oracle, batch, vocabulary, take)
            finally:
                if is_own:
                    known = {entry.fingerprint for entry in self.answers}
                    new = [it for it in view.paid_answers() if it.fingerprint not in known]
                    self.answers = self.answers + new
        self.unshuffled = y if caller.is_called_from("sklearn.inspection") else None
        return y

    def _open_for_score(self, X: Rows, ids: Any, vocabulary: Vocabulary, name: str) -> PoolRecord:
        search = self._running_search()
        if search is not None:
            search.check_has_not_failed()
            # A fold and its held-out rows cannot both begin with the first row of X.
            if self.n_counted_rows not in (None, n_rows(X)) and is_counting(X):
                search.check_never_went_by_index()
            elif ids is None and self.finds_ids:
                ids = search.unrouted_ids(X)
        ids = check_sample_id(ids, X, self.oracle, name)
        self._check_store_has_ids(ids)
        nothing = Labels.none(n_rows(X), are_tags=vocabulary.are_tags)
        if search is None:
            return PoolRecord.open(X, ids, nothing, self.oracle, "check")
        return search.open(X, ids, nothing, self.oracle, "check", is_encoded=self.is_encoded)
