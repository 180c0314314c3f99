"""A stream's labels, and the fit to as many of the latest as still predict the next ones."""

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sklearn.dummy import DummyClassifier

from skactive._learn.calibration import Calibration
from skactive._learn.fit import Model, count_wrong, learn, predict
from skactive._learn.preflight import excusing_few_labels
from skactive._stages.held_out import calibrate_plain, can_be_calibrated
from skactive._stages.plausible import Plausible
from skactive._stages.settings import Settings
from skactive._utils.chunks import one_blas_thread
from skactive._utils.labels import union
from skactive._utils.pool import Examples, Pool
from skactive._utils.rows import concat, take

# Why a row was asked for: for doubt, or at random and with a certainty below or above the median.
CHOSEN, UNSURE_CHECK, SURE_CHECK = range(3)

MOST_LABELS = 20_000
# After a drift, fits to this many of the latest labels compete with the fit to all.
WINDOWS = (20, 50, 125, 320, 800, 2_000, 5_000)
# The fit to the most labels leads, among those within this many mistakes of the best.
TOLERANCE = 0.5
# A mistake counts half after this many labels.
HALF_LIFE = 25
# For this many labels after an alarm, the model is stale.
RECOVERY = 100
# The contest ends when windows of at least the second size have led for this many labels.
CONTEST, LONG_WINDOW = 200, 800
# It also ends, and nothing is forgotten, if the leaders have saved fewer mistakes than this.
LEAST_GAIN = 2.0
# The evidence of a drift, in nats, at which checks become frequent and at which the model is stale.
SUSPICION, ALARM = 2.5, 5.5
# The drifts that are tested for: one that turns this share of the right guesses into wrong ones,
# and one after which a fit to the latest labels wins this share of its disputes with the model.
SPOILT_SHARE, RIVAL_WINS = 0.25, 0.75
# That rival has this share of the labels, once they are this many.
RIVAL_SHARE, LABELS_FOR_RIVAL = 0.25, 200
# The base is refitted when the labels have grown by this share, or by this one in a contest.
GROWTH, CONTEST_GROWTH = 0.3, 0.2
_CHECKS_REMEMBERED = 500
_FEWEST_OF_A_CLASS = 4


class Question(NamedTuple):
    """A row of a chunk, the model's label for it, the chance that it was asked for, and why."""

    row: int
    guess: Any
    chance: float
    kind: int


class Fit:
    """The base fitted to `examples`, at a time when the stream had had `n_labels`."""

    def __init__(self, settings: Settings, examples: Examples, n_labels: int, model: Model) -> None:
        self._settings, self.examples = settings, examples
        self.n_labels, self.model, self.classes = n_labels, model, union(examples.y)

    @cached_property
    @one_blas_thread()
    def plausible(self) -> Plausible | None:
        """The plausible models around it; None if the labels are too few for any."""
        if len(self.classes) < 2 or isinstance(self.model, DummyClassifier):
            return None
        with excusing_few_labels(len(self.examples.y), warn=True):
            return Plausible(self._settings, self.examples, model=self.model)
        return None

    @cached_property
    @one_blas_thread()
    def calibration(self) -> Calibration:
        if not can_be_calibrated(self.model):
            return Calibration()
        return calibrate_plain(self._settings, Pool.from_answers(*self.examples))


class Memory:
    """The latest labels, of `n_labels` in all, and `fit`, the best fit to them.

    Two CUSUM tests watch for a drift: one of the errors at random checks, and one of a rival that
    has only the latest labels. An alarm, or a new class, begins a contest. In it, fits to fewer
    labels compete on the answers that come, and the labels before the winner's are forgotten.
    """

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.parts: list[Examples] = []
        self.n_labels, self.classes = 0, np.empty(0)
        self.fit: Fit | None = None
        self.evidence = self._rival_evidence = 0.0
        self._fits: dict[int, Fit] = {}
        self._losses = {MOST_LABELS: 0.0}
        self._stale_until = self._contest_since = self._contest_until = 0
        self._usual_errors: dict[int, tuple[int, float]] = {}  # by kind, the checks and their rate
        self._gain = 0.0  # the mistakes that leaders have lately saved over the fit to all labels
        self._excess = 0.0  # the latest checks' rate of errors, less the usual one
        self._rival: Fit | None = None
        self._calibrating: Fit | None = None

    @property
    def is_stale(self) -> bool:
        return self.n_labels < self._stale_until

    @property
    def is_suspect(self) -> bool:
        return self.evidence > SUSPICION or self.is_stale

    @property
    def n_learnt(self) -> int:
        return len(self.fit.examples.y) if self.fit else 0

    def begin_with(self, examples: Examples, model: Model) -> None:
        """Take over these labels, and a model that was made from them elsewhere."""
        self.parts, self.n_labels, self.classes = [examples], len(examples.y), union(examples.y)
        self._fits = {MOST_LABELS: Fit(self._settings, examples, self.n_labels, model)}
        self._lead(self._fits[MOST_LABELS])

    def add(self, examples: Examples, questions: list[Question]) -> bool:
        """Take the labels for these questions, and return whether they bring a new class."""
        labels, had_many = examples.y.tolist(), self.n_labels > RECOVERY
        self.parts.append(examples)
        self.n_labels += len(labels)
        if is_new := not {*labels} <= {*self.classes.tolist()}:
            self.classes = union(self.classes, examples.y)
        rivals = predict(self._rival.model, examples.X).tolist() if self._rival else labels
        # False alarms would add up in a long calm, so it takes more evidence to end one.
        is_alarm, alarm = is_new and had_many, ALARM + 2 * math.log1p(self.n_learnt / LONG_WINDOW)
        for question, label, rival in zip(questions, labels, rivals, strict=True):
            if question.kind != CHOSEN and question.guess is not None:
                self._test_check(question.kind, question.guess != label)
            if self._rival and rival != question.guess and label in (rival, question.guess):
                gain = math.log(2 * (RIVAL_WINS if label == rival else 1 - RIVAL_WINS))
                self._rival_evidence = max(self._rival_evidence + gain, 0.0)
            is_alarm |= self.evidence > alarm or self._rival_evidence > alarm
        if self._contest_until:
            self._score_fits(examples)
        if is_alarm:
            self._contest_since = self._contest_since if self._contest_until else self.n_labels
            self._stale_until = self.n_labels + RECOVERY
            self._contest_until = self.n_labels + CONTEST
            self.evidence, self._rival_evidence, self._rival = 0.0, 0.0, None
        return is_new

    def _score_fits(self, examples: Examples) -> None:
        self._gain *= 0.5 ** (len(examples.y) / CONTEST)
        decay = 0.5 ** (len(examples.y) / HALF_LIFE)
        for window, fit in self._fits.items():
            loss = count_wrong(fit.model, examples)
            self._losses[window] = decay * self._losses[window] + loss
            self._gain += loss * ((window == MOST_LABELS) - (fit is self.fit))

    def _test_check(self, kind: int, is_mistake: bool) -> None:
        # A model that comes with many labels is expected to be good, or its drift would seem usual.
        guessed = (2, 0.5, 0.25) if self.n_learnt < RECOVERY else (30, 0.25, 0.05)
        n_checks, usual = self._usual_errors.get(kind, (guessed[0], guessed[kind]))
        gain = math.log1p(SPOILT_SHARE * (1 / max(usual, 0.01) - 1 if is_mistake else -1))
        self.evidence = max(self.evidence + gain, 0.0)
        self._excess += (is_mistake - usual - self._excess) / 10
        n_checks = min(n_checks + 1, _CHECKS_REMEMBERED)
        self._usual_errors[kind] = n_checks, usual + (is_mistake - usual) / n_checks

    def n_until_refit(self, fit: Fit | None) -> int:
        if fit is None or len(fit.classes) < len(self.classes):
            return 0
        size = len(fit.examples.y)
        step = max(GROWTH * size, min(size, 15))
        if self._contest_until:
            step = CONTEST_GROWTH * min(size, CONTEST + self.n_labels - self._contest_since)
        return fit.n_labels + max(int(step), 4) - self.n_labels

    def refit(self, *, at_once: bool = False) -> None:
        """Renew the fits that are due, or `at_once` the leader, and let the best one lead."""
        has_work = at_once or self._contest_until or self.n_until_refit(self.fit) < 1
        if not (self.parts and has_work):
            return
        X, y = zip(*self.parts, strict=True)
        self.parts = [self._latest(Examples(concat(X), np.concatenate(y)), MOST_LABELS)]
        leader = self._judge_contest() if self._contest_until else MOST_LABELS
        for window in self._losses:
            fit = self._fits.get(window)
            lags = at_once and window == leader and fit and fit.n_labels < self.n_labels
            if lags or self.n_until_refit(fit) <= 0:
                self._fits[window] = self._fitted(window, fit)
        fit, size = self._fits[leader], len(self.parts[0].y)
        is_due = self._rival is None or self.n_labels - self._rival.n_labels > GROWTH * size / 2
        if is_due and fit is not self.fit and size >= LABELS_FOR_RIVAL and not self._contest_until:
            self._rival = self._fitted(int(RIVAL_SHARE * size), fit)
        self._lead(fit)

    def _judge_contest(self) -> int:
        """Return the leading window. If the contest is over, forget the labels before it."""
        for window in WINDOWS:
            if 1.5 * window <= len(self.parts[0].y):
                self._losses.setdefault(window, self._losses[MOST_LABELS])
        least = min(self._losses.values())
        leader = max(window for window, loss in self._losses.items() if loss <= least + TOLERANCE)
        if leader < LONG_WINDOW and leader in WINDOWS and self._gain >= LEAST_GAIN:
            self._contest_until = self.n_labels + CONTEST
        if self.n_labels < self._contest_until:
            return leader
        winner = leader if self._gain >= LEAST_GAIN else MOST_LABELS
        self.parts = [self._latest(self.parts[0], winner)]
        self._fits = {MOST_LABELS: self._fits[winner]} if self._fits else {}
        self._losses, self._contest_until, self._gain = {MOST_LABELS: 0.0}, 0, 0.0
        return MOST_LABELS

    def _lead(self, fit: Fit) -> None:
        self.fit, old = fit, self._calibrating
        # A calibration takes up to five fits, so it is kept until most of the labels are new.
        is_kept = old is not None and len(old.classes) == len(fit.classes)
        if not (old and is_kept and fit.n_labels - old.n_labels < len(old.examples.y)):
            self._calibrating = fit

    @one_blas_thread()
    def _fitted(self, window: int, last: Fit | None) -> Fit:
        examples = self._latest(self.parts[0], window)
        model = None
        with excusing_few_labels(len(examples.y), warn=True):
            model = learn(self._settings.estimator, examples, start=last and last.model)
        if model is None:
            model = DummyClassifier().fit(np.zeros((len(examples.y), 1)), examples.y)
        return Fit(self._settings, examples, self.n_labels, model)

    def _latest(self, examples: Examples, window: int) -> Examples:
        """Return the latest labels, and the latest few of each class, since a class may return."""
        if len(examples.y) <= window:
            return examples
        n_each = max(window // (4 * len(self.classes)), _FEWEST_OF_A_CLASS)
        is_kept = np.arange(len(examples.y)) >= len(examples.y) - window
        for label in self.classes:
            is_kept[np.flatnonzero(examples.y == label)[-n_each:]] = True
        return Examples(take(examples.X, np.flatnonzero(is_kept)), examples.y[is_kept])

    def forget_fits(self) -> None:
        """Drop the fits, because the base has taken up new categories."""
        self.fit, self._fits, self._rival, self._calibrating = None, {}, None, None
        self._losses = {MOST_LABELS: 0.0}
        self.refit()

    def calibration(self) -> Calibration:
        """Return the calibration of `fit`, less sure by the mistakes that the checks have shown."""
        assert self._calibrating is not None
        power, even_share = self._calibrating.calibration
        if self.is_suspect:
            even_share += max(self._excess, 0) / (1 - 1 / max(len(self.classes), 2))
        return Calibration(power, min(even_share, 0.99))
