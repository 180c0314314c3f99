"""`skactive label`. What needs the extra `app` is imported only when the subcommand runs."""

import sys
import time
from argparse import ArgumentParser, Namespace
from contextlib import closing
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING

from skactive.app import _options
from skactive.app._terminal import counted, say

if TYPE_CHECKING:
    from skactive.app._labeling import Labeling

_SAMPLE = "sample-tickets.csv"
_SAMPLE_CLASSES = ["Account", "Billing", "Delivery", "Returns", "Technical"]


def add_options(parser: ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument(
        "file", nargs="?", type=_options.as_path, metavar="FILE", help=_options.FILE_HELP
    )
    source.add_argument(
        "--sample", action="store_true", help="copy made-up tickets to this folder, and label those"
    )
    parser.add_argument("--host", default="127.0.0.1", help="0.0.0.0 lets other machines in")
    parser.add_argument("--port", type=int, help="default: 8765, or any free one if that is taken")
    parser.add_argument("--no-browser", action="store_true", help="only print the link")
    _options.add_store_option(parser)
    _options.add_data_options(parser)
    _options.add_reading_options(parser)


def label(options: Namespace) -> None:
    from filelock import FileLock, Timeout

    from skactive.app._labeling import Labeling
    from skactive.app._project import Project, beside

    if options.sample:
        options.file, options.classes = _copy_sample(), options.classes or _SAMPLE_CLASSES
    project = Project(options, creates_store=True)
    lock = FileLock(beside(project.store.path, ".lock"), timeout=0)
    try:
        with lock, closing(Labeling(project)) as job:
            _serve(job, project.store.path, options)
    except Timeout as error:
        raise ValueError(
            f"Another `skactive label` has {project.store.path} open. Use the link that it "
            "printed: several people can share one page."
        ) from error


def _serve(job: "Labeling", store: Path, options: Namespace) -> None:
    from skactive._page.server import Server

    # A request waits this long for the learning thread each time it has touched the disk.
    sys.setswitchinterval(0.0005)
    with closing(Server(job.desk, options.host, options.port)) as server:
        say(f"Answers are saved in {store}. Ctrl-C ends; the same command resumes.")
        if server.is_shared:
            say("Anyone on this network who has the link can read and label, without encryption.")
        say(f"Open {server.url}")
        if not options.no_browser:
            server.open_browser()
        try:
            while True:
                time.sleep(1)  # unlike waiting on a lock, Windows lets Ctrl-C interrupt this
        except KeyboardInterrupt:
            say(f"{counted(len(job.desk.answers), 'answer')} saved.")


def _copy_sample() -> Path:
    """Copy the sample to the current folder, because its store goes beside it."""
    path = Path(_SAMPLE)
    if not path.exists():
        path.write_bytes(files("skactive.app").joinpath("sample", "tickets.csv").read_bytes())
    say(f"{_SAMPLE} holds made-up tickets, from phrases that a language model wrote.")
    return path
