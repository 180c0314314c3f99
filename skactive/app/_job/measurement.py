"""The answer to "How good is it?": the figures of `evaluate`, kept and put into words."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from skactive._record.statements import make_statement
from skactive.app._job.findings import Findings, at_least, at_most
from skactive.app._terminal import counted
from skactive.audit import Evaluation, TagEvaluation

_KIND = "figures"
_MOST_CONFUSIONS = 10
_HEADINGS = ["Share of this file", "Right when the model says so", "Of its rows, the model finds"]


def keep_measurement(findings: Findings, result: Evaluation | TagEvaluation, n_learnt: int) -> None:
    """Keep the figures as a statement, which rests on every label known by now."""
    values: dict[str, Any] = {"n_samples": result.n_samples, "n_learnt": n_learnt}
    if isinstance(result, TagEvaluation):
        by_class = result.shares, result.precision, result.recall
        values |= {"f1": [_plain(result.micro_f1), _plain(result.macro_f1)], "confusions": []}
    else:
        by_class = result.shares, result.precision_on_new_rows, result.recall_on_new_rows
        values |= {"new": _plain(result.accuracy_on_new_rows), "accuracy": _plain(result.accuracy)}
        values["confusions"] = _confusions(result)
    values["classes"] = [[name, *(_plain(it[name]) for it in by_class)] for name in result.shares]
    make_statement(findings.view, _KIND, values, result.known_labels, result.known_labels)


def _confusions(result: Evaluation) -> list[list]:
    confusion, classes = result.confusion * (1 - np.eye(len(result.classes))), list(result.shares)
    worst = np.argsort(-confusion, axis=None, kind="stable")[:_MOST_CONFUSIONS]
    return [
        [classes[true], classes[predicted], round(float(confusion[true, predicted]))]
        for true, predicted in zip(*np.unravel_index(worst, confusion.shape), strict=True)
        if confusion[true, predicted] >= 0.5
    ]


def _plain(figure: Any) -> list[float | None]:
    return [None if np.isnan(each) else float(each) for each in figure]


def _interval(figure: Sequence[float | None]) -> str:
    estimate, low, high = figure
    if estimate is None:
        return "not known"
    return f"{round(100 * estimate, 1):g}% ({at_least(low or 0)} to {at_most(high or 0)})"


def how_right(findings: Findings) -> str:
    """Return what the last measurement that still holds has shown, or "" if there is none."""
    if not (standing := findings.standing(_KIND)):
        return ""
    figures = standing[0].values
    start = f"After {counted(figures['n_learnt'], 'label')}, the model"
    rows = "this file's rows, counting those that it had learnt from"
    if "f1" in figures:
        micro, macro = map(_interval, figures["f1"])
        return (
            f"{start} had an F1 score of {micro} over all tags, and of {macro} for the average "
            f"tag. That is on {rows}. The score is 100% only if no tag is missed and none is wrong."
        )
    if "new" in figures:  # Stores of format 3 lack it.
        start += f" would get {_interval(figures['new'])} of new rows right. It"
    return f"{start} was right on {_interval(figures['accuracy'])} of {rows}."


def quality(findings: Findings) -> dict[str, Any]:
    """Return the last measurement of the model, as sentences and tables."""
    if not (standing := findings.standing(_KIND)):
        text = [*findings.why_withdrawn(_KIND), "The model has not been measured."]
        return {"text": text, "tables": []}
    values = standing[0].values

    def name(label: Any) -> str:
        return str(findings.project.record.name_now(label, standing[0].number))

    ranges = "Each range in brackets is proven to hold with 95% confidence, by itself."
    if "new" in values:
        ranges = (
            "The ranges in brackets are for 95% confidence, each by itself. Those for this file "
            "are proven. Those for new rows are estimates, for rows like the ones here."
        )
    text = [
        how_right(findings),
        f"This rests on {counted(values['n_samples'], 'row')} drawn at random. {ranges} A model "
        "that you download also learns from these, and from any suggested labels.",
    ]
    noun, rows = "tag" if "f1" in values else "class", "new" if "new" in values else "this file's"
    classes = {
        "title": f"Each {noun}, on {rows} rows",
        "headings": [noun.capitalize(), *_HEADINGS],
        "rows": [[name(label), *map(_interval, it)] for label, *it in values["classes"]],
    }
    confusions = {
        "title": "The commonest confusions in this file",
        "headings": ["True class", "Taken for", "Rows, estimated"],
        "rows": [[name(true), name(other), f"{n:,}"] for true, other, n in values["confusions"]],
    }
    return {"text": text, "tables": [each for each in (classes, confusions) if each["rows"]]}
