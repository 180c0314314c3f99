"""The command line. It needs no extra until a subcommand runs."""

import atexit
import gc
import sqlite3
import sys
import warnings
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Sequence
from pathlib import Path
from pkgutil import resolve_name

from skactive import __version__
from skactive._utils.terminal import printable
from skactive.app._terminal import say

_OUTPUT_HELP = "ends in .csv, .tsv, .xlsx, .jsonl, .json, .parquet or .ris"
# Any other module that a subcommand can lack is in the extra `app`.
_EXTRAS = {"sentence_transformers": "embed", "torch": "embed", "openai": "llm"}
# Options that only some subcommands take. For the others they are None.
_NOT_EVERYWHERE = ["tags", "find", "suggested_column", "confidence_column", "remembered_estimator"]
_FILE_HELP = "a table, a list of texts or references, or a folder of pictures; it is never changed"


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command with these arguments, or with those of the process."""
    options = _parser().parse_args(arguments)
    atexit.register(gc.freeze)  # Collecting all objects just before Python ends is time wasted.
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *place, **more: say(f"Warning: {message}")
            # With many classes and few labels so far, scikit-learn suspects a regression target.
            warnings.filterwarnings("ignore", "The number of unique classes is greater than")
            # A subcommand is imported only now, because it needs the extra `app`.
            resolve_name(f"skactive.app._commands.{options.run}")(options)
    except ModuleNotFoundError as error:
        extra = _EXTRAS.get(str(error.name).partition(".")[0], "app")
        sys.exit(f'skactive: {error.name} is missing. Run: pip install "skactive[{extra}]"')
    except (ValueError, OSError, sqlite3.Error) as error:
        sys.exit(f"skactive: {printable(' '.join(str(error).splitlines()))}")
    except KeyboardInterrupt:
        sys.exit(130)


def _parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="skactive",
        description="Label the few rows of a file that matter, and let a model label the rest.",
        epilog="With no command, it runs a demonstration on scikit-learn's digits.",
    )
    parser.add_argument("--version", action="version", version=f"skactive {__version__}")
    parser.set_defaults(run="demo:demonstrate", **dict.fromkeys(_NOT_EVERYWHERE))
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")

    def command(name: str, run: str, summary: str) -> ArgumentParser:
        added = commands.add_parser(name, help=summary, description=f"{summary.capitalize()}.")
        added.set_defaults(run=run)
        return added

    label = command("label", "label:label", "open a page for labeling the rows of a file")
    _add_label_options(label)
    autolabel = command("autolabel", "autolabel:autolabel", "let a language model label a file")
    _add_autolabel_options(autolabel)

    export = command("export", "export:export", "write every row of a file with its label")
    _add_outputs(export)
    add = export.add_argument
    add("--next", type=int, metavar="N", help="only the N rows to label next, for someone else")
    _add_job_options(export)

    take_back = command("import", "batches:take_back", "save the labels of a filled-in batch")
    add = take_back.add_argument
    add("file", type=_as_path, metavar="FILE", help="the job's file")
    add("batch", nargs="?", type=_as_path, metavar="BATCH", help="a sheet, or Label Studio's file")
    add("--labeler", metavar="NAME", help="who labelled the rows that name nobody")
    add("--answer-column", default="skactive_label", metavar="NAME", help="default: %(default)s")
    add("--on-conflict", choices=["keep", "replace"], help="what becomes of an answer that differs")
    add("--call-back", action="store_true", help="stop waiting for the batch's rows, or for all")
    _add_job_options(take_back)

    predict = command("predict", "export:predict", "label a new file with a saved model")
    add = predict.add_argument
    add("model", type=_as_path, metavar="MODEL", help="from `export --save-model`")
    add("file", type=_as_path, metavar="FILE", help=_FILE_HELP)
    add("--output", "-o", type=_as_path, required=True, metavar="OUT", help=_OUTPUT_HELP)
    add("--vectors", type=_as_path, metavar="FILE.npy", help="if the model learnt from vectors")
    add("--trust", nargs="+", metavar="TYPE", help="further types that the model may hold")
    _add_reading_options(predict)

    simulate = command("simulate", "simulation:simulate", "say how many labels would have sufficed")
    simulate.add_argument("file", type=_as_path, metavar="FILE", help="a file with its labels")
    _add_data_options(simulate, needs_labels=True)
    return parser


def _as_path(text: str) -> Path:
    return Path(text).expanduser()


def _as_model(text: str) -> str:
    """Return a hub's name as it is, and a folder as a path that holds from anywhere."""
    return str(_as_path(text).resolve()) if _as_path(text).is_dir() else text


def _add_job_options(parser: ArgumentParser) -> None:
    """Add what every subcommand with a store takes. An option is None where none was given."""
    add = parser.add_argument
    add("--store", type=_as_path, help="where answers are kept (default: FILE.labels.db)")
    add("--allow-unmatched", action="store_true", help="go on though answers have lost their rows")
    add("--on-changed-row", choices=["keep", "ask"], help="for answered ids with other content")
    _add_data_options(parser)


def _add_data_options(parser: ArgumentParser, *, needs_labels: bool = False) -> None:
    add = parser.add_argument_group("the data").add_argument
    add("--add", nargs="+", type=_as_path, metavar="FILE", help="further files to join the pool")
    add("--columns", nargs="+", metavar="NAME", help="the columns to show and learn from")
    add("--classes", nargs="+", metavar="NAME", help="the classes; the page can add more")
    if not needs_labels:
        add("--tags", action="store_true", default=None, help="a row may have several, or none")
    add("--label-column", metavar="NAME", required=needs_labels, help="labels that exist already")
    add("--id-column", metavar="NAME", help="identifies each row (default: the row's content)")
    add = parser.add_argument_group("the model").add_argument
    add("--learner", choices=["splitting", "sampler"], help="default: splitting")
    add("--embed", type=_as_model, metavar="MODEL", help="a sentence or image model, or its folder")
    add("--embed-prompt", metavar="TEXT", help="a prefix that the model needs but does not declare")
    add("--vectors", type=_as_path, metavar="FILE.npy", help="your own features, one row a row")
    add("--estimator", metavar="MODULE:NAME", help="your classifier, as in models.py:pipeline")
    _add_reading_options(parser)


def _add_reading_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("if the file is ambiguous")
    header = group.add_mutually_exclusive_group()
    header.add_argument("--header-row", type=int, metavar="N", help="the row with the column names")
    header.add_argument("--no-header", action="store_true", default=None, help="row 1 is data")
    add = group.add_argument
    add("--sheet", metavar="NAME", help="the sheet of a workbook (default: the first)")
    add("--encoding", metavar="NAME", help="such as utf-8 or cp1252")
    add("--separator", choices=[",", ";", "|", "tab"], metavar="CHAR", help="one of , ; | tab")
    add("--quotes", choices=["yes", "no"], help="whether quotes enclose cells (default: yes)")
    add("--decimal", choices=[".", ","], metavar="CHAR", help="the decimal mark: . or ,")
    add("--date-order", choices=["dmy", "mdy"], help="whether 01/02/2024 has the day first")


def _add_label_options(parser: ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("file", nargs="?", type=_as_path, metavar="FILE", help=_FILE_HELP)
    source.add_argument("--sample", action="store_true", help="label a copy of made-up tickets")
    parser.add_argument("--host", default="127.0.0.1", help="0.0.0.0 lets other machines in")
    parser.add_argument("--port", type=int, help="default: 8765, or any free one if that is taken")
    parser.add_argument("--no-browser", action="store_true", help="only print the link")
    group = parser.add_argument_group("the goal (default: label everything)")
    goal = group.add_mutually_exclusive_group()
    goal.add_argument("--find", metavar="CLASS", help="find the rows of this rare class")
    goal.add_argument("--suggested-column", metavar="NAME", help="check the labels in this column")
    group.add_argument("--confidence-column", metavar="NAME", help="how sure each suggestion is")
    group.add_argument("--overlap", type=_share, metavar="SHARE", help="for a second person too")
    _add_job_options(parser)


def _add_outputs(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("file", type=_as_path, metavar="FILE", help=_FILE_HELP)
    add("--output", "-o", type=_as_path, metavar="OUT", help=_OUTPUT_HELP)
    add("--save-model", type=_as_path, metavar="MODEL.skops", help="save the model, for `predict`")


def _add_autolabel_options(parser: ArgumentParser) -> None:
    _add_outputs(parser)
    add = parser.add_argument
    add("--max-error", type=_share, metavar="SHARE", help="certify agreement with --model")
    add("--max-queries", type=int, metavar="N", help="the most rows to send, over all runs")
    add("--max-tokens", type=int, metavar="N", help="the most tokens to use in this run")
    add = parser.add_argument_group("the language model").add_argument
    add("--model", required=True, metavar="NAME", help="its name on the server")
    add("--base-url", required=True, metavar="URL", help="such as http://localhost:11434/v1")
    add("--api-key-env", default="OPENAI_API_KEY", metavar="NAME", help="default: %(default)s")
    add("--guidelines", type=_as_path, metavar="FILE", help="a text that explains the task")
    add("--describe", nargs=2, action="append", metavar=("CLASS", "TEXT"), help="what it covers")
    add("--max-concurrent", type=int, default=16, metavar="N", help="default: 16 requests at once")
    add("--option", nargs=2, action="append", metavar=("NAME", "VALUE"), help="for each request")
    _add_job_options(parser)


def _share(text: str) -> float:
    share = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    if not 0 <= share <= 1:
        raise ArgumentTypeError(f"{text} is not a share from 0 to 1, such as 0.1 or 10%")
    return share
