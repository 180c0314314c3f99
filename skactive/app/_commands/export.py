"""`skactive export`: every row with its label, and the model to take away."""

from argparse import Namespace
from collections import Counter

from skactive.app._commands.batches import hand_out
from skactive.app._files import exported
from skactive.app._files.writing import check_output, formats_for, replace_file, write_table
from skactive.app._job.findings import Findings
from skactive.app._job.labelled import exported_table
from skactive.app._job.project import Project
from skactive.app._job.settings import store_path
from skactive.app._terminal import say


def export(options: Namespace) -> None:
    if options.next is not None:
        return hand_out(options)
    check_outputs(options)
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
    write_outputs(Findings(Project(options)))


def check_outputs(options: Namespace) -> None:
    if not (options.output or options.save_model):
        raise ValueError("Say what to write: --output, --save-model or both.")
    inputs = [options.file, options.vectors, store_path(options)]
    if options.output:
        check_output(options.output, inputs)
    if options.save_model:
        check_output(options.save_model, inputs, [".skops"])


def write_outputs(findings: Findings) -> None:
    project = findings.project
    output, model_file = project.options.output, project.options.save_model
    if output:
        check_output(output, project.data.paths, formats_for(project.data.table))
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
