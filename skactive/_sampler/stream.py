"""The loop of `partial_fit`: judge some rows, ask for a few of them, learn, and go on."""

import math
from contextlib import suppress
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.dummy import DummyClassifier

from skactive._input.vetting import Vocabulary
from skactive._learn.fit import Model, predict, predict_all
from skactive._learn.preflight import admit_categories, check_every_row, surely_accepts, trial_fit
from skactive._record.claims import counts_towards_budget
from skactive._record.identity import changed_ids
from skactive._run.strategy import Strategy
from skactive._sampler.chunk import Chunk
from skactive._sampler.drift import CHOSEN, MOST_LABELS, SUSPICION, UNSURE_CHECK, Memory, Question
from skactive._sampler.promise import Promise
from skactive._sampler.rates import Rates
from skactive._stages.chooser import FIRST_QUESTIONS, SHORTEST_START
from skactive._stages.settings import Settings
from skactive._utils.chunks import CHUNK_ROWS, one_blas_thread
from skactive._utils.labels import Labels, check_declared, check_same_kind, union
from skactive._utils.pool import Examples, Pool, Source
from skactive._utils.rows import NO_ROWS, Rows, concat, copy_of, library, take, take_copy

# A round has at most this many questions and, where rows are not shuffled, this many rows.
_MOST_QUESTIONS, _MOST_ROWS_IN_ORDER = 128, 1_000
_FIRST_ROW = np.arange(1)
# Multiples of this number are spread evenly modulo 1, and follow no period that a stream may have.
_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2


class Stream:
    """All that `partial_fit` carries from one chunk to the next.

    A chunk's `progress` is the order of its rows, and its `open_round` holds the rows that one
    model has judged, its guesses, and the questions.
    """

    def __init__(self, settings: Settings, declared: np.ndarray | None) -> None:
        self.settings, self.declared, self.classes = settings, declared, union(declared)
        self.memory, self.rates = Memory(settings), Rates(settings.z)
        self.promise: Promise | None = None
        self.n_asked = 0
        self._rng = np.random.default_rng([settings.seed, 7])
        self._phase, self._share_asked = self._rng.random(), 1.0
        self._plan: tuple | None = None  # single rows share one until the next question
        self._waiting: dict[Any, tuple[Rows, str | None, Question]] = {}  # by key, with fingerprint
        self._log_read: tuple[Any, int] = None, 0  # a store's path, and the entries read from it

    def add_classes(self, labels: np.ndarray, declared: np.ndarray | None) -> None:
        """Take up the classes of a chunk's y, and those that were declared with it."""
        if declared is not self.declared:
            check_declared(self.classes, declared, "An earlier chunk")
            self.declared, self.classes = declared, union(self.classes, declared)
        if len(labels) and not (len(labels) == 1 and labels.item() in self.classes.tolist()):
            check_same_kind(labels, self.classes, "y")
            self.classes = union(self.classes, labels)

    def label(self, chunk: Chunk, shuffle: bool) -> None:
        """Give each row of the chunk a guess or an answer."""
        memory, X, first_fit = self.memory, chunk.given.X, self.memory.fit
        self._plan = None
        self._read_store(chunk)
        if chunk.progress is None:
            self._begin(chunk, shuffle)
        while chunk.open_round or chunk.n_seen < chunk.size:
            if chunk.open_round is None:
                memory.refit()
                self._open_round(chunk, CHUNK_ROWS if shuffle else _MOST_ROWS_IN_ORDER)
            rows, guesses, questions = chunk.open_round
            self._ask(chunk, [question.row for question in questions])
            # Only now, since the coins of a run that was lost may have chosen the stored rows.
            stored = chunk.take_stored(rows, self._vocabulary(chunk)) if chunk.resumes else ()
            self._close_round(
                chunk, [Question(int(rows[at]), guesses[at], 0.0, CHOSEN) for at in stored]
            )
        # A fit takes as long as judging thousands of rows, so single rows and many labels wait.
        is_cheap = chunk.size > 1 and memory.n_learnt < 1_000
        is_over = chunk.termination == "stopped" or self._n_left(chunk) <= 0
        memory.refit(at_once=(is_cheap or is_over) and not chunk.is_pool)
        chunk.history[-1:] = [self._state(chunk)]
        if memory.fit is None:
            return
        for at, (rows, guesses, doubted) in enumerate(chunk.guesses):
            if guesses[0] is None:  # there was no model yet
                chunk.guesses[at] = rows, predict(memory.fit.model, take(X, rows)), doubted
        # The promise is for the guesses that were checked, and rows in their order may drift.
        if self.promise is None and shuffle and chunk.size > 1 and memory.fit is not first_fit:
            chunk.final = predict_all(memory.fit.model, X, self.settings.n_jobs)

    def settles_single_row(self, chunk: Chunk) -> bool:
        """Open the round of a single row, if that is simple. Return whether it needs no more.

        This is `_open_round` in Python's numbers, since NumPy's take twenty times as long.
        """
        if chunk.size > 1 or chunk.answers or chunk.has_store or chunk.progress is not None:
            return False
        rates, fit, rate = self.rates, self.memory.fit, chunk.learner.max_query_rate
        has_promise = self.promise or chunk.learner.max_error
        if has_promise or not (fit and fit.plausible) or self._n_left(chunk) <= 0:
            return False
        best, certainties = fit.plausible.space.margins(fit.plausible.features(chunk.given.X))
        guesses, certainty = fit.classes.take(best), certainties.item()
        self._plan = self._plan or rates.plan(self.memory, None, rate, len(self._waiting))
        chance, cut, band = self._plan
        is_check = (self._phase + _GOLDEN_RATIO * rates.n_rows) % 1 < chance
        rates.rank(certainties)
        is_asked = rates.grant(1, is_check or certainty < cut, rate)
        doubted = _FIRST_ROW if is_asked or certainty <= band else NO_ROWS
        chunk.guesses, chunk.n_seen = [(_FIRST_ROW, guesses, doubted)], 1
        if not is_asked:
            chunk.history = [self._state(chunk)]
            return True
        question = Question(0, guesses.item(), 1.0, rates.kind(is_check, certainty))
        chunk.progress, chunk.open_round = _FIRST_ROW, (_FIRST_ROW, guesses, [question])
        return False

    def abandon(self, chunk: Chunk) -> None:
        """Learn the answers of a chunk that an exception has ended. Its labels never went out."""
        if self.promise is not None:
            self.promise.n_rows -= chunk.n_seen
        if chunk.open_round is not None:
            self._close_round(chunk)

    def _begin(self, chunk: Chunk, shuffle: bool) -> None:
        """Put the rows in order. Those with a label in y come first, and are learnt at once."""
        if (max_error := chunk.learner.max_error) and self.promise:
            self.promise.max_error = max_error
        else:
            self.promise = max_error and Promise(max_error, self.settings.delta)
            # A new promise has counted none of the open questions, so it has none to confirm.
            for key, (row, mark, question) in self._waiting.items() if max_error else ():
                self._waiting[key] = row, mark, question._replace(chance=0.0)
        size, is_known = chunk.size, chunk.given.labels.present
        is_one_round = size * self._share_asked < FIRST_QUESTIONS and self.promise is None
        chunk.is_shuffled = shuffle and not is_one_round
        order = self._rng.permutation(size) if chunk.is_shuffled else np.arange(size)
        if chunk.answers:
            known = np.flatnonzero(is_known)
            order = np.append(known, order[~is_known[order]])
            if not chunk.is_pool:  # `fit` has put a pool's labels in the memory already
                self._learn_known(take_copy(chunk.given.X, known), chunk.given.labels)
            self.rates.grant(len(known), 0, chunk.learner.max_query_rate)
            chunk.n_seen = len(known)
            if self.promise is not None:
                self.promise.n_rows += len(known)
        chunk.progress = order

    def _learn_known(self, X: Rows, labels: Labels) -> None:
        fit, guesses = self.memory.fit, [None] * len(labels.values)
        if fit is not None:
            guesses = predict_all(fit.model, X, self.settings.n_jobs).tolist()
        # Labels for just some of the rows may be no random sample.
        kind = UNSURE_CHECK if labels.present.all() else CHOSEN
        self._learn(
            Examples(X, labels.values.copy()), [Question(0, it, 0.0, kind) for it in guesses]
        )

    def _open_round(self, chunk: Chunk, longest: int) -> None:
        """Judge the next rows, up to the question after which the base is to be refitted."""
        learner, promise, memory, rates = chunk.learner, self.promise, self.memory, self.rates
        wanted = max(memory.n_until_refit(memory.fit), FIRST_QUESTIONS - rates.n_questions)
        # A few checks settle most suspicions, and then their high rate can end.
        most = SHORTEST_START if memory.evidence > SUSPICION and not promise else _MOST_QUESTIONS
        wanted = min(max(wanted, SHORTEST_START), most)
        length = min(int(2 * wanted / self._share_asked) + 64, longest)
        rows = chunk.progress[chunk.n_seen : chunk.n_seen + length]
        guesses, certainty = self._judge(chunk, rows)
        chance, cut, band = rates.plan(memory, promise, learner.max_query_rate, len(self._waiting))
        if chunk.termination == "exhausted" and self._n_left(chunk) <= 0:
            chunk.termination = "max_queries"
        if chunk.termination != "exhausted":
            chance = cut = 0.0
        if promise is None:
            turns = self._phase + _GOLDEN_RATIO * (rates.n_rows - chunk.n_seen + rows)
            coins, chances = turns - np.floor(turns), np.maximum(certainty < cut, chance)
        else:  # The proof needs independent coins. A replay of the same chunks tosses the same.
            coins = np.random.default_rng([self.settings.seed, 8, rates.n_rows]).random(len(rows))
            chances = np.maximum(np.minimum(cut / (certainty.astype(float) + 1e-9), 1) ** 2, chance)
            if chance and (slack := promise.slack()) > 0:
                rows = rows[: np.searchsorted(np.cumsum(chances < 1), slack, side="right")]
        is_drawn = (coins < chances)[: len(rows)]
        drawn = is_drawn.nonzero()[0][:wanted]
        end = int(drawn[-1]) + 1 if len(drawn) == wanted else len(rows)
        self._share_asked = (len(drawn) + 1) / (end + 1)
        if (n_granted := rates.grant(end, len(drawn), learner.max_query_rate)) < len(drawn):
            by_need = np.argsort(np.where(coins < chance, -1, certainty)[drawn], kind="stable")
            drawn = np.sort(drawn[by_need[:n_granted]])
        kinds = rates.kind(coins[drawn] < chance, certainty[drawn])
        columns = (each.tolist() for each in (rows[drawn], guesses[drawn], chances[drawn], kinds))
        if promise is not None:
            promise.count(chances[:end], is_drawn[:end])
        chunk.open_round = rows[:end], guesses, list(map(Question, *columns))
        is_doubted = certainty[:end] <= band
        is_doubted[drawn] = True  # if no answer comes, as after a stop, the row is not inferred
        chunk.guesses.append((rows[:end], guesses[:end], rows[:end][is_doubted]))
        chunk.n_seen += end

    def _judge(self, chunk: Chunk, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the model's label for each row, and how firmly the plausible models agree."""
        fit, X = self.memory.fit, chunk.given.X
        if fit is None:
            return np.full(len(rows), None), np.zeros(len(rows))
        if fit.plausible is None:
            return predict_all(fit.model, take(X, rows), None), np.zeros(len(rows))
        is_whole = len(rows) == chunk.size and not chunk.is_shuffled  # then none is copied
        with one_blas_thread():
            best, certainty = fit.plausible.margins(X, None if is_whole else rows)
        self.rates.rank(certainty)
        return fit.classes.take(best), certainty

    def _n_left(self, chunk: Chunk) -> float:
        return math.inf if chunk.max_queries is None else chunk.max_queries - self.n_asked

    def _vocabulary(self, chunk: Chunk) -> Vocabulary:
        return Vocabulary(self.classes, self.declared, chunk.learner.missing_label)

    def _ask(self, chunk: Chunk, rows: list[int]) -> None:
        n_before = len(chunk.asked)
        try:
            chunk.ask(rows, self._vocabulary(chunk), self._n_left(chunk))
        finally:
            self.n_asked += 0 if chunk.resumes else len(chunk.asked) - n_before

    def _close_round(self, chunk: Chunk, stored: Any = ()) -> None:
        """Learn the round's answers and the `stored` ones, and keep the rows that await theirs."""
        (_, _, questions), chunk.open_round, X = chunk.open_round, None, chunk.given.X
        answered = [it for it in (*questions, *stored) if chunk.answers.get(it.row) is not None]
        labels = [chunk.answers[question.row] for question in answered]
        if answered:
            rows = np.array([question.row for question in answered])
            self._learn(Examples(take_copy(X, rows), np.array(labels)), answered)
        if self.promise is not None:
            self.promise.confirm(answered, labels)
        for question in questions if chunk.has_store else ():
            if question.row not in chunk.answers:
                ((key, mark),) = chunk.view.marks([question.row]).items()
                self._waiting[key] = take_copy(X, np.array([question.row])), mark, question
        while len(self._waiting) > MOST_LABELS:
            del self._waiting[next(iter(self._waiting))]
        chunk.history.append(self._state(chunk))
        self._read_store(chunk)

    def _state(self, chunk: Chunk) -> tuple:
        return chunk.n_seen, len(chunk.asked), self.memory.is_stale, self.memory.n_learnt

    def _learn(self, examples: Examples, questions: list[Question]) -> None:
        if self.memory.add(examples, questions):
            self.classes = union(self.classes, self.memory.classes)

    def _read_store(self, chunk: Chunk) -> None:
        """Learn the late answers that have come, and count what the store's fits have paid for."""
        if not chunk.has_store:
            return
        record, (path, n_read) = chunk.view.record, self._log_read
        n_read *= path == record.path
        entries, waiting = record.entries[n_read:], self._waiting
        marks = {
            it.sample_id: waiting[it.sample_id][1] for it in entries if it.sample_id in waiting
        }
        for key in changed_ids(record, marks):  # the id was answered for another row
            del marks[key]
        for key, label in chunk.late_answers(list(marks), self._vocabulary(chunk)).items():
            row, _, question = waiting.pop(key)
            if label is not None:
                self._learn(Examples(row, np.array([label])), [question])
                if self.promise is not None:
                    self.promise.confirm([question], [label], is_late=True)
        self._log_read = record.path, n_read + len(entries)
        if chunk.resumes:
            paid = (entry for entry in entries if entry.event in ("answer", "hand-out"))
            self.n_asked += sum(map(counts_towards_budget, paid))

    def surely_accepts(self, X: Rows) -> bool:
        """Return whether these rows plainly need no `check`."""
        fit = self.memory.fit
        return bool(fit and type(X) is type(fit.examples.X) and surely_accepts(fit.model, X))

    def check(self, X: Rows, template: Model) -> None:
        """Refuse rows that the base cannot take, before any question. `template` is the user's."""
        parts, fit, estimator = self.memory.parts, self.memory.fit, self.settings.estimator
        if parts and type(X) is not type(parts[-1].X) and _kind(X) != _kind(parts[-1].X):
            raise TypeError(
                f"Earlier chunks came as {_kind(parts[-1].X)}, and this one as {_kind(X)}. Pass "
                "every chunk in the same kind of container."
            )
        has_model = fit is not None and not isinstance(fit.model, DummyClassifier)
        with suppress(ValueError, LookupError):  # unless new categories explain it, it comes again
            trial = fit.model if fit and has_model else trial_fit(estimator, X, self.classes)
            check_every_row(trial, X, self.settings.n_jobs)
            return
        rows, widened = concat([*(part.X for part in parts), X]), clone(estimator)
        admit_categories(widened, template, rows)
        check_every_row(trial_fit(widened, rows, self.classes), X, self.settings.n_jobs)
        admit_categories(estimator, template, rows)
        if parts:  # No rows are added, but a frame's dtypes take up the new categories.
            parts.append(Examples(take(X, NO_ROWS), parts[-1].y[:0]))
            self.memory.forget_fits()


def _kind(X: Rows) -> str:
    name = library(X)
    if name:
        return f"a {name} {type(X).__name__}"
    if sparse.issparse(X):
        return "a sparse matrix"
    return "a list" if isinstance(X, list) else "an array"


class PrintedStream(Stream):
    """A stream on which Algorithm 1 as printed chooses the rows. It assumes that nothing drifts.

    Its memory only holds T and the model. A chunk's `progress` is its pool.
    """

    def __init__(self, strategy: Strategy, declared: np.ndarray | None) -> None:
        super().__init__(strategy.settings, declared)
        self.strategy = strategy

    def settles_single_row(self, chunk: Chunk) -> bool:
        return False

    def label(self, chunk: Chunk, shuffle: bool) -> None:
        self._read_store(chunk)
        if chunk.progress is None:
            chunk.progress = Pool(chunk.given.X, self.declared, *self.memory.parts)
            chunk.progress.record(*chunk.labels(chunk.answers), Source.KNOWN)
            self.strategy.begin(chunk.progress)
        pool, pool.X = chunk.progress, chunk.given.X
        while chunk.termination == "exhausted":
            if chunk.open_round is None:
                most = min(max(self._n_left(chunk), 1), len(pool))
                chunk.open_round = self.strategy.propose(pool, int(most))
            if not len(chunk.open_round):
                break
            self._ask(chunk, chunk.open_round.tolist())
            self._enter_round(chunk)
        self.abandon(chunk)
        if pool.n_labels:
            model, inferred, codes = self.strategy.conclude(pool)
            self.memory.begin_with(self.memory.parts[0], model)
            guesses = pool.classes.take(codes, mode="clip")
            chunk.guesses = [(np.arange(len(pool)), guesses, np.flatnonzero(~inferred))]
            chunk.final = predict_all(model, pool.X, self.settings.n_jobs)

    def abandon(self, chunk: Chunk) -> None:
        if (pool := chunk.progress) is not None:
            pool.X = chunk.given.X
            self._enter_round(chunk)
            if pool.n_labels:
                X, y = pool.labelled_examples()
                self.memory.parts, self.classes = [Examples(copy_of(X), y)], union(self.classes, y)

    def _enter_round(self, chunk: Chunk) -> None:
        pool, rows = chunk.progress, NO_ROWS if chunk.open_round is None else chunk.open_round
        pool.skip(rows)
        pool.record(*chunk.labels(rows.tolist()), Source.QUERIED)
        chunk.open_round = None
        self._read_store(chunk)
        chunk.history.append((self.strategy.rows_seen, len(chunk.asked), False, pool.n_labels))
