"""The thread that gets a job's questions, from the learner's run or from an audit.

Requests from the page only save and look up. This thread does the fitting, and follows the record.
"""

import threading
import traceback
from collections.abc import Container
from itertools import takewhile
from typing import Any

import numpy as np

from skactive import StopLabeling
from skactive._learn.scores import class_scores
from skactive._page.desk import Desk
from skactive._record.record import Author
from skactive._record.request import BuiltInOracle, Request
from skactive._utils.rows import take
from skactive.app._job.findings import Findings, keep_measurement
from skactive.app._job.hints import Hints
from skactive.app._job.plan import Plan, Task, begin_task, change_plan
from skactive.audit import certify_labels, certify_recall, evaluate, verify_labels
from skactive.audit._reader import TooManySkips

# The rows that the page's button "Label 50 more" asks for.
_N_MORE = 50
# Rows kept ready for each person: few, since each was chosen without the answers before it.
_AHEAD = 2
# Spare rows may be wasted on an audit, so they dwindle as it nears its end.
_QUESTIONS_LEFT_PER_SPARE = 10
_MOST_SPARES = 1000
_REVISIONS = ("correction", "removal", "rename", "undo")
_FOR_LEARNER = Author(purpose="fit")


class Questions(BuiltInOracle):
    """Keeps the desk supplied with rows. To an audit it is the oracle."""

    _waits_for_hand_outs = True  # The desk shows nobody a row that is out with someone else.

    def __init__(self, findings: Findings, desk: Desk) -> None:
        self._findings, self._project, self._desk = findings, findings.project, desk
        self._record = desk.record
        self.hints = Hints(self._project)
        self._project.store.oracle, findings.running_recall = self, self._recall_so_far
        self.stop: str | None = None  # why the learner has no more questions
        self.random_check: Any = None  # what the learner's random rows showed then
        self.request: Request | None = None  # the running audit's latest
        self._asked_at = 0  # the record's length at that request
        self.problem: str | None = None  # what went wrong last, in words for the page
        self._run: Any = None
        self._run_classes: tuple = ()
        self._run_prior: Any = None
        self._goal_of_step: tuple = ()
        self._is_ending = self._is_closed = False
        self._thread = threading.Thread(target=self._work, daemon=True)

    def start(self) -> None:
        if not self.task:
            self._step()  # The first rows, or an error, come before the page opens.
        self._thread.start()

    def close(self) -> None:
        self._is_closed = True
        self._desk.wake()
        self._thread.join(timeout=5)

    @property
    def task(self) -> Task | None:
        return Plan.of(self._record).task

    def n_more_wanted(self) -> int:
        """Return how many of the answers that "Label 50 more" called for are still to come."""
        since = Plan.of(self._record).more_since
        if since is None:
            return 0
        return max(_N_MORE - sum(it.number > since for it in self._project.answers().values()), 0)

    def is_resting(self) -> bool:
        """Return whether there is nothing to ask until someone presses a button."""
        if self.task or self.n_more_wanted():
            return False
        has_other_goal = self._findings.sought is not None or self._project.suggestions is not None
        return has_other_goal or self._findings.statement() is not None

    def _goal(self) -> tuple:
        return self.task, self._classes(), self._is_closed

    def _is_still_wanted(self) -> bool:
        """Return False once the task or the classes have changed, or the job is closed.

        An audit that is under way then starts over, or ends.
        """
        return self._goal_of_step == self._goal()

    def _classes(self) -> tuple:
        with self._record.lock:
            return set(self._record.labels_in_use()), self._project.class_changes()

    def _work(self) -> None:
        failure = None
        while not self._is_closed:
            seen, self._goal_of_step = self._desk.revision, self._goal()
            try:
                self._step()
                if self.problem == failure:
                    self.problem = failure = None
            except Exception as error:
                # A class that is renamed during a fit can trip it up, and the next one mends that.
                if self._is_still_wanted():
                    if not isinstance(error, OSError):
                        traceback.print_exc()
                    self.problem = failure = f"Learning failed. {error}"
            with self._desk.changed:
                while self._desk.revision == seen and not self._is_closed:
                    self._desk.changed.wait()

    def _step(self) -> None:
        task = self.task
        if task and task.kind == "recall" and task.since is None:
            self._look_for_examples(task)
        elif task:
            self._audit(task)
        elif self.is_resting():
            self._desk.clear()
        else:
            self._ask_learner()

    def _current_run(self) -> Any:
        """Return the run, which resumes from the record anew whenever the classes have changed."""
        project, record = self._project, self._record
        with record.lock:
            classes, now = self._classes(), record.length
        # The prior is another object once a description has changed.
        prior = project.prior_from_names()
        if self._run is not None and classes == self._run_classes and prior is self._run_prior:
            return self._run
        run = project.start_run()
        # To the run, other classes make another job. But only a further class reopens this one.
        has_no_new_class = self._run_classes and len(classes[0]) <= len(self._run_classes[0])
        stop = Plan.of(record).earlier_stop or (has_no_new_class and self.stop)
        if stop:
            run.mark_stopped(stop)
            change_plan(record, earlier_stop=None)
        self.hints.follow(run.class_scores, now)
        self._run, self._run_classes, self._run_prior = run, classes, prior
        return run

    def _ask_learner(self) -> None:
        run, project, desk, task = self._current_run(), self._project, self._desk, self.task
        n_short = max(_AHEAD * max(len(desk.people()), 1) - desk.n_free(), 0)
        new = run.next_rows(n_short)
        if run.termination and self.n_more_wanted() and len(project.labels()) < len(project.ids):
            run.extend(self.n_more_wanted())
            new = run.next_rows(n_short)
            if run.termination:  # Only copies of answered rows are left.
                change_plan(self._record, more_since=None)
        self.hints.update(run.prepare_scores)
        labels = project.labels()
        with desk.changed:
            if self.task != task:  # It was begun during that fit.
                return
            # With one class seen so far, it is too soon to stop.
            is_over = run.termination and project.has_two_classes() and not task
            if is_over or len(labels) == len(project.ids):
                desk.clear()
                self.random_check, self.stop = run.random_check, run.termination or "exhausted"
                return
            self.stop = None
            desk.offer(project.ids[run.outstanding], _FOR_LEARNER)
            taken = labels.keys() | set(run.outstanding.tolist())
            if len(new) or run.termination:
                self._is_ending = False
                desk.keep_in_reserve(self._spares(self.hints.least_certain(), taken), _FOR_LEARNER)
            elif n_short and not self._is_ending:
                # The learner only awaits answers. A few spare rows bridge its last fit; more
                # would keep people busy for nothing while a row is put off or left open.
                self._is_ending = True
                spares = self._spares(self.hints.least_certain(), taken, _AHEAD)
                desk.keep_in_reserve(spares, _FOR_LEARNER)

    def _spares(self, rows: np.ndarray, taken: Container, most: int | None = None) -> np.ndarray:
        """Return the ids of the first of these rows that are not taken."""
        ids, out = self._project.ids, self._record.out
        free = [row for row in rows.tolist() if row not in taken and ids[row] not in out]
        return ids[free[:most]]

    def _look_for_examples(self, task: Task) -> None:
        """Ask until the sought class and another have an example each, and then start the audit."""
        project, sought = self._project, self._findings.sought
        labels = project.labels()
        classes = set(labels.values()) - {None}
        if (sought in classes and len(classes) > 1) or len(labels) == len(project.ids):
            with self._desk.changed:
                if self.task == task:
                    begin_task(project, task.kind, label=sought, min_recall=task.min_recall)
                    self._desk.clear()
                    self._desk.wake()
            return
        unmet = {} if sought in classes else {sought: self._record.classes.get(sought, "")}
        similarity = project.features.similarity(unmet, by_words=True)
        if similarity is None or not similarity.any():
            return self._ask_learner()
        likeliest = np.argsort(-similarity[:, 0], kind="stable")[: len(labels) + _N_MORE]
        self._desk.clear()
        self._desk.keep_in_reserve(self._spares(likeliest, labels), _FOR_LEARNER)

    def _audit(self, task: Task) -> None:
        is_over, n_changes = False, len(self._record.changes)
        try:
            self._run_audit(task)
            # A spare row's answer may have come too late for it. Retracing costs no question.
            is_stale = task.kind != "evaluate" and self._findings.statement() is None
            may_mend = is_stale and len(self._record.changes) > n_changes
            is_over = not may_mend and self._is_still_wanted()
        except StopLabeling:
            pass
        except TooManySkips:
            is_over = True
            self.problem = f"The check cannot pass. {self._findings.about_skips()}"
        finally:
            self.request = self._run = None
        with self._desk.changed:
            if is_over and self.task == task:
                change_plan(self._record, task=None, more_since=None)
            if is_over or self.task != task:
                self._desk.call_in()
            self._desk.wake()

    def _run_audit(self, task: Task) -> None:
        """Run the audit, with the job's store as its oracle. Its statement goes into the record."""
        project, suggestions = self._project, self._project.suggestions
        X, y, ids = project.X, project.target(project.known()), project.ids
        if task.kind == "check" and suggestions is not None:
            verify_labels(
                suggestions.labels(),
                y,
                X=X,
                oracle=project.store,
                confidence=suggestions.confidence,
                estimator=project.learner.estimator,
                max_error=task.max_error,
                max_queries=task.max_queries,
                sample_id=ids,
            )
            return
        now, labels = self._record.length, project.labels_as_of(task.since or 0)
        model = project.fitted(labels)
        learner = model.learner if project.has_tags else model
        learner.set_params(oracle=project.store, classes=project.declared_classes())
        if not project.has_tags:
            base, classes = model.estimator_, model.classes_
            self.hints.follow(lambda at: (classes, class_scores(base, take(X, at), classes)), now)
        if task.max_error:
            certify_labels(model, X, y, max_error=task.max_error, sample_id=ids)
        elif task.min_recall:
            sought = self._findings.sought
            certify_recall(model, X, y, pos_label=sought, min_recall=task.min_recall, sample_id=ids)
        elif task.n_samples:
            result = evaluate(model, X, y, n_samples=task.n_samples, sample_id=ids)
            keep_measurement(self._findings, result, sum(it is not None for it in labels.values()))

    def _recall_so_far(self) -> float:
        """Return the recall in the audit's latest request, unless an answer has changed since."""
        request = self.request
        news = takewhile(lambda it: it.number > self._asked_at, reversed(self._record.entries))
        if request is None or any(entry.event in _REVISIONS for entry in news):
            return 0
        return request.progress.get("recall_bound") or 0

    def _answer(self, request: Request) -> None:
        desk = self._desk
        with desk.changed:
            self.request, self._asked_at = request, self._record.length
            if self._is_still_wanted():
                desk.offer(request.keys, request.author)
                self._keep_spares_for_audit(request)
        if not desk.ask(request.keys, request.author, self._is_still_wanted):
            raise StopLabeling

    def _keep_spares_for_audit(self, request: Request) -> None:
        """Keep people busy while the audit fits. It takes any answer off the rows in doubt."""
        n_left = (request.progress.get("questions_left") or 0) - len(request.keys)
        suspects = request.progress.get("suspects", ())
        rows = suspects[:_MOST_SPARES] if len(suspects) else self.hints.least_certain()
        taken = self._project.labels().keys() | set(request.positions.tolist())
        spares = self._spares(rows, taken, max(n_left, 0) // _QUESTIONS_LEFT_PER_SPARE)
        self._desk.keep_in_reserve(spares, request.author, after_queue=True)
