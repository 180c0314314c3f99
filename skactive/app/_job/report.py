"""A job's report: one HTML file that needs no other, and that runs no script."""

from collections import Counter
from datetime import UTC, datetime

from jinja2 import Environment, PackageLoader

from skactive import __version__
from skactive._page import opinions
from skactive._page.job import Job
from skactive.app._job.findings import Findings
from skactive.app._job.measurement import quality
from skactive.app._terminal import counted


def report(findings: Findings, job: Job) -> bytes:
    loader = PackageLoader("skactive.app", "_job")
    environment = Environment(loader=loader, autoescape=True, trim_blocks=True)
    environment.filters["number"] = "{:,}".format
    project = findings.project
    with job.record.lock:
        labels, skips, seconds = Counter[str](), Counter[str](), Counter[str]()
        for row, answer in project.answers().items():
            (skips if answer.label is None else labels)[answer.labeler or "Not named"] += 1
            given = opinions.opinions(job.record, project.ids[row])
            seconds.update(given.keys() - {answer.labeler})
        names = sorted({*labels, *skips, *seconds}, key=lambda name: (-labels[name], name))
        page = environment.get_template("report.html").render(
            findings=findings,
            project=project,
            labels=labels,
            skips=skips,
            people=[[who, *(f"{it[who]:,}" for it in (labels, skips, seconds))] for who in names],
            quality=quality(findings),
            by_models=Counter(answer.labeler for answer in project.model_answers().values()),
            agreement=opinions.agreement(opinions.ballots(job)),
            reader=dict(project.features.steps).get("read"),
            counted=counted,
            version=__version__,
            now=datetime.now(UTC),
        )
    return page.encode(errors="replace")
