"""`skactive predict`: a saved model labels a new file."""

from argparse import Namespace
from typing import Any

import numpy as np

from skactive.app._features import model_file
from skactive.app._features.features import read_columns, read_vectors, unreadable_rows
from skactive.app._features.predictions import ROWS_AT_ONCE, predictions
from skactive.app._files.data import column_named, folder_of, read_and_report
from skactive.app._files.exported import with_labels
from skactive.app._files.table import Table
from skactive.app._files.writing import check_output, formats_for, write_table
from skactive.app._terminal import counted, in_chunks, progress, say


def predict(options: Namespace) -> None:
    output = options.output
    check_output(output, [options.file, options.model, options.vectors])
    with progress(f"Loading {options.model.name}"):
        model = model_file.load(options.model, options.trust or ())
    table = read_and_report(options.file, options)
    check_output(output, [], formats_for(table))
    inputs = _inputs(model.named_steps.get("read"), table, options)
    encoder, chunks = model.named_steps["encode"], []
    for rows in in_chunks("Predicting", len(inputs), ROWS_AT_ONCE):
        X = inputs[rows] if encoder == "passthrough" else encoder.transform(inputs[rows])
        chunks.append([*predictions(model[-1], X), unreadable_rows(encoder, inputs[rows], X)])
    label, confidence, is_unreadable = map(np.concatenate, zip(*chunks, strict=True))
    write_table(with_labels(table, label, "predicted", confidence, None, is_unreadable), output)
    say(f"Wrote {output}: {counted((~is_unreadable).sum(), 'label')} from the model.")


def _inputs(reader: Any, table: Table, options: Namespace) -> Any:
    """Read the columns of all rows at once, since any row may tell how their dates are written."""
    if (reader is None) != bool(options.vectors):
        advice = "columns. Leave out --vectors." if reader else "vectors. Pass --vectors."
        raise ValueError(f"{options.model} learnt from {advice}")
    if reader is None:
        return read_vectors(options.vectors, len(table.cells))
    for name in reader.used():
        column_named(name, table.texts, options.file)
    folder = str(folder_of(options.file))
    reader.set_params(decimal=options.decimal, date_order=options.date_order, folder=folder)
    return read_columns(reader, table.texts)
