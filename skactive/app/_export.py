"""`skactive export`: every row with its label, and the model to take away."""

from argparse import Namespace

from skactive.app._cells import SOURCE
from skactive.app._downloads import exported_table
from skactive.app._file_labels import FROM_PEOPLE
from skactive.app._findings import Findings
from skactive.app._project import Project, store_path
from skactive.app._terminal import say
from skactive.app._writing import WRITERS, check_output, formats_for, replace_file, write_table


def export(options: Namespace) -> None:
    output, model_file, store = options.output, options.save_model, store_path(options)
    if not (output or model_file):
        raise ValueError("Say what to write: --output, --save-model or both.")
    inputs = [options.file, options.vectors, store]
    if output:
        check_output(output, WRITERS, inputs)
    if model_file:
        check_output(model_file, [".skops"], inputs)
    if options.file.exists() and not store.exists():
        if options.store or not options.label_column:
            raise ValueError(
                f"There is no store {store}, so there are no answers to export. Label the file "
                "first, or pass --store or --label-column."
            )
        say(
            f"Found no store {store}, so only the labels in the file count. If it was labelled "
            "under another name, pass that store as --store."
        )
    project = Project(options)
    findings = Findings(project)
    if output:
        check_output(output, formats_for(project.data.table), project.data.paths)
        table = exported_table(findings)
        write_table(table, output)
        n_given = table.cells[SOURCE].isin(FROM_PEOPLE).sum()
        n_predicted = len(table.cells) - n_given
        say(f"Wrote {output}: {n_given:,} labels from people, {n_predicted:,} from the model.")
        for sentence in findings.sentences():
            say(sentence)
    if model_file:
        content = project.saved_model()
        replace_file(model_file, lambda file: file.write(content))
        say(f"Saved {model_file}. To label another file: skactive predict {model_file} FILE -o OUT")
