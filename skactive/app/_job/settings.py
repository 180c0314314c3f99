"""The options that a job remembers in its store, so that later commands need not repeat them."""

from argparse import Namespace
from pathlib import Path

from skactive._record.record import Record

# The options that say how a file is read and learnt from, and which a job therefore remembers.
_REMEMBERED = [
    *("columns", "label_column", "id_column", "suggested_column", "confidence_column", "tags"),
    *("learner", "estimator", "embed", "embed_prompt", "vectors"),
    *("header_row", "no_header", "sheet", "encoding", "separator", "quotes"),
    *("decimal", "date_order"),
]
# Giving one of these replaces the other.
_ALTERNATIVES = [("embed", "vectors"), ("header_row", "no_header")]


def store_path(options: Namespace) -> Path:
    file = options.file.resolve() if options.file.is_dir() else options.file  # "." has no name
    return options.store or file.with_name(f"{file.name}.labels.db")


def with_remembered(options: Namespace, record: Record, folder: Path) -> Namespace:
    """Return the options, with the job's settings for those that were not given.

    An empty option, such as ``--embed ""``, clears a setting. `folder` is that of the store.
    """
    given = {name: it for name in _REMEMBERED if (it := getattr(options, name)) is not None}
    replaced = {name for pair in _ALTERNATIVES if given.keys() & set(pair) for name in pair}
    recalled = {it: None if it in replaced else record.settings.get(it) for it in _REMEMBERED}
    if recalled["vectors"]:
        recalled["vectors"] = folder / recalled["vectors"]
    # An estimator is code, and opening a store must not run any. The user has to name it again.
    recalled["remembered_estimator"] = None if "estimator" in given else recalled["estimator"]
    recalled["estimator"] = None
    cleared = dict.fromkeys(name for name, value in given.items() if value in ("", [""], Path()))
    options = Namespace(**vars(options) | recalled | given | cleared)
    options.add = _further_files(options, record, folder)
    options.tags = _has_tags(options, record) or None
    return options


def remember(options: Namespace, record: Record, folder: Path) -> None:
    def portable(path: Path) -> Path:
        """A path inside the store's folder is kept as a relative one, so that it moves along."""
        return path.relative_to(folder) if folder in path.parents else path

    settings = {name: getattr(options, name) for name in _REMEMBERED}
    if options.vectors:
        settings["vectors"] = str(portable(options.vectors.resolve()))
    record.set_settings(settings)
    record.set_preferences({"further files": [portable(path).as_posix() for path in options.add]})


def _further_files(options: Namespace, record: Record, folder: Path) -> list[Path]:
    """Return the files that have joined the job, and then new ones. "" takes all out again."""
    given = options.add or []
    earlier = [] if Path() in given else record.preferences.get("further files", [])
    paths = [folder / name for name in earlier]
    for path in paths:
        if not path.exists():
            raise ValueError(
                f'{path} has joined this job, and is gone. Put it back, or pass --add "" '
                "followed by the further files as they are named now."
            )
    paths += [path.resolve() for path in given if path != Path()]
    return [path for path in dict.fromkeys(paths) if path != options.file.resolve()]


def _has_tags(options: Namespace, record: Record) -> bool:
    """Return whether rows have several tags. A store that a script has filled says so itself."""
    if options.tags and record.has_tags is False:
        raise ValueError(
            "This job's answers give each row one class, which says nothing of its other tags. "
            "For a job with --tags, pass another --store."
        )
    has_tags = bool(options.tags or record.has_tags)
    if has_tags and (options.find or options.suggested_column):
        raise ValueError("--find and --suggested-column need one class a row, and not --tags.")
    return has_tags
