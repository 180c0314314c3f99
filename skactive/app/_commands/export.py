"""`skactive export` and `skactive predict`: every row with its label, and the model to keep."""

from argparse import Namespace
from collections import Counter
from typing import Any

import numpy as np

from skactive.app import load_model
from skactive.app._commands.batches import hand_out
from skactive.app._features.features import (
    ROWS_AT_ONCE,
    predictions,
    read_columns,
    read_vectors,
    unreadable_rows,
)
from skactive.app._files import exported
from skactive.app._files.data import folder_of, read_and_report
from skactive.app._files.formats import check_output, formats_for, replace_file, write_table
from skactive.app._files.table import Table
from skactive.app._job.findings import Findings
from skactive.app._job.outputs import exported_table
from skactive.app._job.project import Project
from skactive.app._job.settings import store_path
from skactive.app._terminal import counted, in_chunks, progress, say


def export(options: Namespace) -> None:
    if options.next is not None:
        return hand_out(options)
    store = store_path(options)
    if options.file.exists() and not store.exists():
        if not options.label_column:
            raise ValueError(
                f"There is no store {store}, so there are no answers to export. Label the file "
                "first, or pass --store or --label-column."
            )
        say(
            f"Found no store {store}, so only the labels in the file count. If it was labelled "
            "under another name, pass that store as --store."
        )
    write_outputs(Findings(project_to_write(options)))


def project_to_write(options: Namespace) -> Project:
    """Open the job, with its outputs checked as far as can be before the slow reading."""
    if not (options.output or options.save_model):
        raise ValueError("Say what to write: --output, --save-model or both.")
    inputs = [options.file, options.vectors, store_path(options)]
    if options.output:
        check_output(options.output, inputs)
    if options.save_model:
        check_output(options.save_model, inputs, [".skops"])
    project = Project(options)
    if options.output:
        check_output(options.output, project.data.paths, formats_for(project.data.table))
    return project


def write_outputs(findings: Findings) -> None:
    project = findings.project
    output, model_file = project.options.output, project.options.save_model
    if output:
        table = exported_table(findings)
        write_table(table, output)
        say(f"Wrote {output}: {_summary(Counter(table.cells[exported.SOURCE]))}.")
        for sentence in findings.sentences():
            say(sentence)
    if model_file:
        content = project.saved_model()
        replace_file(model_file, lambda file: file.write(content))
        say(f"Saved {model_file}. To label another file: skactive predict {model_file} FILE -o OUT")


def _summary(sources: Counter) -> str:
    n_given = sum(sources[each] for each in exported.FROM_PEOPLE)
    n_predicted = sum(sources[each] for each in exported.FROM_MODEL)
    asked = f"{n:,} from a language model, " if (n := sources[exported.FROM_LANGUAGE_MODEL]) else ""
    suggested = f", {n:,} as suggested" if (n := sources["suggested"]) else ""
    return f"{n_given:,} labels from people, {asked}{n_predicted:,} from the model{suggested}"


def predict(options: Namespace) -> None:
    output = options.output
    check_output(output, [options.file, options.model, options.vectors])
    with progress(f"Loading {options.model.name}"):
        model = load_model(options.model, trusted=options.trust or ())
    table = read_and_report(options.file, options)
    check_output(output, [], formats_for(table))
    inputs = _inputs(model.named_steps.get("read"), table, options)
    encoder, chunks = model.named_steps["encode"], []
    for rows in in_chunks("Predicting", len(inputs), ROWS_AT_ONCE):
        X = inputs[rows] if encoder == "passthrough" else encoder.transform(inputs[rows])
        chunks.append([*predictions(model[-1], X), unreadable_rows(encoder, inputs[rows], X)])
    label, confidence, is_unreadable = map(np.concatenate, zip(*chunks, strict=True))
    table = exported.with_labels(table, label, "predicted", confidence, None, is_unreadable)
    write_table(table, output)
    say(f"Wrote {output}: {counted((~is_unreadable).sum(), 'label')} from the model.")


def _inputs(reader: Any, table: Table, options: Namespace) -> Any:
    """Read the columns of all rows at once, since any row may tell how their dates are written."""
    if (reader is None) != bool(options.vectors):
        advice = "columns. Leave out --vectors." if reader else "vectors. Pass --vectors."
        raise ValueError(f"{options.model} learnt from {advice}")
    if reader is None:
        return read_vectors(options.vectors, len(table.cells))
    folder = str(folder_of(options.file))
    reader.set_params(decimal=options.decimal, date_order=options.date_order, folder=folder)
    return read_columns(reader, table.texts)
