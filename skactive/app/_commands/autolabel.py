"""`skactive autolabel`: the learner picks the rows, and a language model answers them."""

import json
from argparse import Namespace
from contextlib import suppress
from typing import Any

from skactive import StopLabeling
from skactive._utils.parameters import check_fraction, check_integer
from skactive.app._commands.export import project_to_write, write_outputs
from skactive.app._job.findings import Findings, at_most
from skactive.app._job.project import Project
from skactive.app._job.suggestions import keep_autolabels
from skactive.app._terminal import counted, listed, progress, say
from skactive.audit import certify_labels
from skactive.oracles import LanguageModelOracle


def autolabel(options: Namespace) -> None:
    check_integer(options.max_queries, "--max-queries", least=1, also=(None,))
    project = project_to_write(options)
    if options.max_error is not None:
        check_fraction(options.max_error, "--max-error")
        if project.has_tags:
            raise ValueError("--max-error needs one class a row, and not --tags.")
    if project.declared_classes() is None:
        raise ValueError("The language model needs at least two --classes to choose from.")
    if project.features.pictures:
        raise ValueError("The language model is sent no pictures. Name others in --columns.")
    if options.suggested_column:
        raise ValueError("This job checks a column of labels. For a new job, pass another --store.")
    classes, guidelines = project.described_classes(), project.record.guidelines
    for name, description in options.describe or ():
        label = project.record.name_now(project.spellings.find(name))
        if label not in classes:
            raise ValueError(f"--describe {name!r} is none of the classes {listed(classes)}.")
        classes[label] = description
    if options.guidelines:
        guidelines = options.guidelines.read_text(encoding="utf-8-sig")
    oracle = LanguageModelOracle(
        options.model,
        classes,
        base_url=options.base_url,
        guidelines=guidelines,
        display=lambda row, sample_id: project.shown(sample_id),
        max_tokens=options.max_tokens,
        max_concurrent=options.max_concurrent,
        api_key_env=options.api_key_env,
        options={name: _as_value(text) for name, text in options.option or ()},
    )
    project.open_store()
    record, store = project.record, project.store
    record.describe_classes(classes)
    record.set_guidelines(guidelines)
    store.oracle = oracle
    if options.max_queries:  # The store's limit counts people's answers too.
        n_by_models = sum(entry.is_paid for entry in record.entries if entry.by_model)
        store.max_queries = options.max_queries + record.n_paid - n_by_models
    if others := {it.labeler for it in record.model_answers.values()} - {options.model}:
        say(f"The answers of {listed(others)} are kept. To start afresh, pass another --store.")
    say(f"Sending {listed(project.data.columns)} to {options.model} at {options.base_url}.")
    say(f"Answers are saved in {project.path}. Ctrl-C ends; the same command resumes.")
    try:
        with progress("Asking", note=lambda: _cost(oracle)):
            labels, outcome, is_complete = _ask(project)
    finally:
        say(f"This run made {_cost(oracle)}.")
    if not project.has_tags:
        keep_autolabels(project, labels)
    findings = Findings(project)
    write_outputs(findings)
    if not is_complete:
        raise ValueError(outcome)
    if findings.statement() is None:  # Otherwise the labels that a person has checked were written.
        say(outcome)
        say(f"To have a person look at the labels: skactive label {options.file}")


def _ask(project: Project) -> tuple[Any, str, bool]:
    """Return the pool's labels, what is known of them, and whether that is all that was wanted."""
    options, run = project.options, project.start_run()
    while len(rows := run.next_batch()) and run.consult(project.store, rows):
        pass
    if all(label is None for label in run.labels.values()) and not project.labels_given():
        raise ValueError(
            "No row got a label. Either no reply named a class, or --max-tokens leaves no room for "
            "a request and its longest reply, which is 1,000 tokens or --option max_tokens."
        )
    model = run.finish()
    if options.max_error is None:
        is_spent = model.termination_condition_ in ("max_queries", "stopped")
        outcome = "The budget ran out first." if is_spent else "The learner stopped by itself."
        return model.transduction_, f"{outcome} The labels are unchecked.", True
    try:
        X, y = project.X, project.target(project.known())
        result = certify_labels(model, X, y, max_error=options.max_error, sample_id=project.ids)
    except StopLabeling:
        outcome = "The budget ran out before --max-error was certain. Raise it, and run this again."
        return model.transduction_, outcome, False
    counting = ", counting equal rows once" if project.has_copies else ""
    outcome = (
        f"With 95% confidence, at most {at_most(result.error_bound)} of the labels differ "
        f"from what {options.model} would say{counting}. Its own mistakes go unseen."
    )
    return result.labels, outcome, True


def _cost(oracle: LanguageModelOracle) -> str:
    calls, n_in, n_out = (oracle.usage[it] for it in ("calls", "input_tokens", "output_tokens"))
    return f"{counted(calls, 'call')} with {n_in:,} input and {n_out:,} output tokens"


def _as_value(text: str) -> Any:
    with suppress(ValueError):  # What is no JSON is a plain text.
        return json.loads(text)
    return text
