"""What `export` and `simulate` do. From here on the extra `app` is needed."""

from argparse import Namespace
from collections import Counter
from functools import partial

from skactive.app import _simulation
from skactive.app._data import FROM_PEOPLE, Data
from skactive.app._downloads import exported_table
from skactive.app._findings import Findings
from skactive.app._project import Project, store_path
from skactive.app._terminal import say
from skactive.app._writing import WRITERS, check_output, replace_file


def export(options: Namespace) -> None:
    output, store = options.output, store_path(options)
    check_output(output, [options.file, options.vectors, store])
    if not store.exists() and (options.store or not options.label_column) and options.file.exists():
        raise ValueError(
            f"There is no store {store}, so there are no answers to export. Label the file "
            "first, or pass --store or --label-column."
        )
    findings = Findings(Project(options))
    table = exported_table(findings)
    replace_file(output, partial(WRITERS[output.suffix.lower()], table))
    sources = Counter(table.cells["skactive_source"])
    n_given = sum(sources[name] for name in FROM_PEOPLE)
    n_predicted = sources.total() - n_given
    say(f"Wrote {output}: {n_given:,} labels from people, {n_predicted:,} from the model.")
    for sentence in findings.sentences():
        say(sentence)


def simulate(options: Namespace) -> None:
    _simulation.simulate(Data(options), options)
