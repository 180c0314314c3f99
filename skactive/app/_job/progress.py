"""How far a job has come, and what can be done next, as the page shows it."""

from collections import Counter
from itertools import accumulate
from typing import Any

from skactive._page.job import message_card
from skactive.app._job.findings import Findings, at_least, at_most, how_right, named, unchecked
from skactive.app._job.plan import Plan, Task
from skactive.app._job.questions import Questions
from skactive.app._terminal import counted

_BUSY = message_card("busy", "One moment", "The model is working out what to ask next.")
_SETTLED = "The models that fit your answers now agree on nearly every row."
_EXHAUSTED = "Every row has an answer, or follows from the answers that were given."
_TAGS_SETTLED = "Further answers now bring the model little."
_NOT_YET = "Not yet. The model is still in doubt about some rows."
_FOR_CLASSES = ("check", "distrust", "find")
_CHART_POINTS = 60
# A class is rare below this share of the predictions, and below half of an even share.
_RARE = 0.1
# A tag is rare with fewer examples than this.
_FEW_EXAMPLES = 10.0
_SKIPS_WITHOUT_A_WARNING = 2


class Progress:
    """Puts the state of the record into words for the page. It keeps no state of its own."""

    def __init__(self, findings: Findings, questions: Questions) -> None:
        self._findings, self._project, self._questions = findings, findings.project, questions
        self._record = findings.project.record

    def status(self) -> dict[str, Any]:
        task, project = self._questions.task, self._project
        status: dict[str, Any] = {"stage": "asking", "rest": _BUSY}
        if self._record.out:
            out = f"Out with someone else: {counted(len(self._record.out), 'row')}."
            advice = "If no row comes, run “skactive import” with their labels or with --call-back."
            status["rest"] = message_card("busy", "Looking for the next row", out, advice)
        status["problem"] = self._questions.problem
        if self._findings.sought is not None:
            status |= self._finding(task)
        elif project.suggestions is not None:
            status |= self._verifying(task)
        elif not task:
            status |= self._labeling()
        status["measured"] = how_right(self._findings)
        if project.has_tags:
            status["offers"] = [it for it in status.get("offers", []) if it not in _FOR_CLASSES]
        if task and task.since is not None:
            status |= {"stage": "checking", "check": self._check(task)}
            if task.kind != "recall":
                status["offers"] = ["leave", "download"]
        if task:
            status["problem"] = status["problem"] or self._skip_warning(task)
        elif status["stage"] == "stopped" and self._findings.second_opinions():
            card = {"mark": "warning", "heading": "Second opinions are still open"}
            verdict = " ".join(["Not yet.", *self._findings.sentences()])
            status |= {"rest": status["rest"] | card, "verdict": verdict}
        return status

    def _labeling(self) -> dict[str, Any]:
        findings, questions = self._findings, self._questions
        noun = "tags" if self._project.has_tags else "class"
        caption = f"Rows whose predicted {noun} held from one update to the next, by labels given"
        chart = {"points": questions.hints.chart(), "areShares": True, "caption": caption}
        status: dict[str, Any] = {"chart": chart, "offers": ["download", "check", "quality"]}
        certificate, sentences = findings.certificate(), findings.sentences()
        is_stopped = questions.is_resting() or (questions.stop and not questions.n_more_wanted())
        has_open_rows = len(self._project.labels()) < len(self._project.ids)
        if not is_stopped and has_open_rows:
            said = sentences if certificate else [_NOT_YET, *sentences]
            return status | {"verdict": " ".join(said)}

        if certificate:
            rare, heading = findings.too_rare(certificate), "The result is checked"
        else:
            rare = self._rare_classes() if has_open_rows else []
            heading = "The model has settled" if rare else "You can stop here"
            sentences = [*self._why_stopped(rare, has_open_rows), *sentences]
        is_trusting = bool(self._project.known())
        if rare:
            verdict = f"Not if you need the rows of {named(rare)}."
        elif is_trusting:
            verdict = "Yes, if the labels in the file are right."
        else:
            verdict = f"Yes. {sentences[0]}"
        more = ["find"] * bool(rare) + ["distrust"] * is_trusting + ["more"] * has_open_rows
        card = message_card("warning" if rare else "done", heading, *sentences)
        status |= {"offers": [*status["offers"], *more], "sought": str(rare[0]) if rare else None}
        return status | {"stage": "stopped", "rest": card, "verdict": verdict}

    def _why_stopped(self, rare: list, has_open_rows: bool) -> list[str]:
        project, sample = self._project, self._questions.random_check
        if not has_open_rows:
            return ["Every row has an answer.", *unchecked(project.known())]
        settled, advice = _SETTLED, "a check gives you one"
        if project.has_tags:
            settled, advice = _TAGS_SETTLED, "“How good is it?” measures the model"
        said = [_EXHAUSTED if self._questions.stop == "exhausted" else settled]
        if sample:
            rows = "the different rows" if project.has_copies else "the file"
            said.append(
                f"Of {counted(sample.n_tested, 'row')} drawn at random, the model had "
                f"{sample.n_wrong:,} wrong. Any kind of row that makes up {at_most(sample.share)} "
                f"of {rows} has very likely been met."
            )
        if rare:
            are = f"{named(rare)} {'is' if len(rare) == 1 else 'are'}"
            said.append(f"{are} rare, and a model can settle with a rare class mostly missed.")
        return [*said, *unchecked(project.known()), f"That is no guarantee: {advice}."]

    def _rare_classes(self) -> list:
        classes, labels = self._record.labels_in_use(), self._project.labels_given().values()
        if self._project.has_tags:
            counts, fewest = Counter(tag for tags in labels for tag in tags), _FEW_EXAMPLES
        else:
            counts = self._questions.hints.n_predicted() or Counter(labels)
            fewest = counts.total() * min(_RARE, 0.5 / max(len(classes), 1))
        return sorted((it for it in classes if counts[it] < fewest), key=counts.__getitem__)

    def _verifying(self, task: Task | None) -> dict[str, Any]:
        n_checked, n_corrected = self._findings.n_checked_and_corrected()
        rows = counted(len(self._project.ids), "row")
        headline = [n_checked, f"checked and {n_corrected:,} corrected, of {rows}"]
        status = {"headline": headline, "hasSuggestions": True}
        if task:
            return status
        certificate, sentences = self._findings.certificate(), self._findings.sentences()
        rare = self._findings.too_rare(certificate) if certificate else []
        if certificate:
            card = message_card("warning" if rare else "done", "The labels are checked", *sentences)
        elif not Plan.of(self._record).starts:
            choice = "First say what share may stay wrong, or how many rows you can check."
            card = message_card("paused", "Check these labels", choice)
        else:
            unfinished = "Until a check passes, nothing is known about the labels left unchecked."
            card = message_card("paused", "The check is not finished", *sentences, unfinished)
        offers = ["download", "check", "quality", *["find"] * bool(rare)]
        return status | {"stage": "stopped", "rest": card, "offers": offers}

    def _finding(self, task: Task | None) -> dict[str, Any]:
        findings, sought = self._findings, self._findings.sought
        n_found, n_read = findings.n_found_and_read()
        sentences = findings.sentences()
        found = accumulate(int(it.label == sought) for it in self._project.answers().values())
        points, caption = list(enumerate(found, 1)), "Rows found on this page, by rows read"
        points = points[:: -(len(points) // _CHART_POINTS + 1)][::-1]
        status: dict[str, Any] = {
            "headline": [n_found, f"found in {n_read:,} read, of {len(self._project.ids):,}"],
            "chart": {"points": points, "areShares": False, "caption": caption},
            "sought": str(sought),
            "verdict": f"At any time. {sentences[0]}",
        }
        if task:
            if task.since is None and not n_found:
                status["verdict"] += " An example or two speed up the start."
            return status | {"offers": ["pause", "examples", "download"]}
        search = Plan.of(self._record).search
        assert search is not None
        card = message_card("done", "You have found enough", *sentences)
        if findings.recall_bound() < search.min_recall:
            heading = f"Stopped before {at_least(search.min_recall)} was certain"
            card = message_card("paused", heading, *sentences)
        offers = ["download", "recall", "everything"]
        return status | {"stage": "stopped", "rest": card, "offers": offers}

    def _answers_to(self, task: Task) -> list:
        answers = self._project.answers().values()
        return [it for it in answers if it.number > (task.since or 0) and it.purpose == "check"]

    def _check(self, task: Task) -> dict[str, Any]:
        done, request, left = len(self._answers_to(task)), self._questions.request, None
        if task.min_recall:
            heading = f"Finding at least {at_least(task.min_recall)}"
        elif task.max_error:
            heading = f"Checking for at most {at_most(task.max_error)} wrong"
        else:
            heading = "Fixing the likeliest mistakes" if task.max_queries else "Measuring the model"
        if request is not None:
            n_open = sum(key not in self._record.answers for key in request.keys)
            expected = (request.progress.get("questions_left") or 0) - len(request.keys) + n_open
            left = max(expected, (task.n_samples or 0) - done, n_open, 1)
        if task.max_queries:
            left = max(task.max_queries - self._findings.n_paid_by_audits(), 1)
        return {"heading": heading, "done": done, "left": left, "isSearch": task.kind == "recall"}

    def _skip_warning(self, task: Task) -> str | None:
        """Warn long before the skips alone have made the check impossible."""
        answers = self._answers_to(task)
        n_skipped = sum(answer.label is None for answer in answers)
        n_harmless = max((task.max_error or 1) * len(answers), _SKIPS_WITHOUT_A_WARNING)
        if task.min_recall:
            n_skipped = self._project.n_skipped()
            n_harmless = self._findings.n_found_and_read()[0] * (1 / task.min_recall - 1) / 2
        if n_skipped <= n_harmless:
            return None
        return f"At this rate the check cannot pass. {self._findings.about_skips()}"
