"""A job's files as a pool: the columns by name, an id for each row, and the labels that it has."""

import re
from argparse import Namespace
from collections.abc import Collection, Iterable
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from skactive.app._files import exported, file_labels
from skactive.app._files.cells import TEXT, apply_where, folded, readable_column, tidied_column
from skactive.app._files.formats import read_table
from skactive.app._files.identity import content_ids, fingerprints
from skactive.app._files.references import PAPER, same_papers
from skactive.app._files.table import Table, check_size
from skactive.app._terminal import counted, listed, progress, say

# The names under which pandas, R and pyarrow save row numbers, which sorting a file may change.
_ROW_NUMBERS = re.compile(r"|unnamed: \d+|__index_level_\d+__")
_MOST_COLUMNS_NAMED = 30


class Data:
    """The rows of a file, followed by those of the job's further files.

    `job_columns` are the columns that the job began with. One that was added since is left out
    unless it is chosen, so that a column of remarks changes neither the ids nor the model.
    `answered` are the ids that have an answer.

    `content` names the columns that say what a row is, and `columns` those to show and learn from.
    `first_columns` are those of `job_columns` that are still there, even if as labels by now.
    `keys` are the rows' ids: rows with the same one are equal, or are one paper. `known` are their
    labels in the file, and `folders` where their relative paths start.
    """

    def __init__(
        self, options: Namespace, job_columns: Collection[str] = (), answered: Collection[str] = ()
    ) -> None:
        self.path = options.file
        self.paths = [self.path, *(options.add or [])]
        tables = [read_and_report(path, options) for path in self.paths]
        self.table = _stacked(tables, self.paths) if options.add else tables[0]
        self.texts = self.table.texts
        files = np.repeat(np.arange(len(tables)), [len(table.cells) for table in tables])
        self.folders = np.array([folder_of(path) for path in self.paths])[files]

        label_column = options.label_column and self.named(options.label_column)
        self.id_column = options.id_column and self.named(options.id_column)
        suggesting = options.suggested_column, options.confidence_column
        with_labels = [label_column, *(self.named(name) for name in suggesting if name)]
        self.content = [
            name
            for name in self.texts
            if (name in tables[0].texts or name in self.table.main_columns)
            and name not in with_labels
            and folded(name) not in exported.COLUMNS
            and not _ROW_NUMBERS.fullmatch(folded(name))
        ]
        chosen = self._chosen(options.columns or [])
        began_with = set(map(folded, job_columns)) - {folded(self.id_column or "")}
        self.first_columns = [name for name in self.texts if folded(name) in began_with]
        first = [name for name in self.content if name in self.first_columns]
        kept = {*(first or self.content), *chosen, self.id_column}
        if added := [name for name in self.content if name not in kept]:
            say(f"New since the job began, and not used unless in --columns: {listed(added)}.")
        self.content = [name for name in self.content if name in kept]
        main = [name for name in self.table.main_columns if name in self.content] or self.content
        self.columns = chosen or [name for name in main if name != self.id_column]
        if not self.columns:
            raise ValueError(f"{self.path} has no column to show besides {listed(self.texts)}.")
        for table, path in zip(tables[1:], self.paths[1:], strict=True):
            for name in [*self.columns, *filter(None, [self.id_column])]:
                if not (table.references and name != self.id_column):  # They often lack a field.
                    column_named(name, table.texts, path)
        # Answers are found again by their fingerprints, so those must cover the same columns.
        marked = first if first and not self.id_column else self.content
        self._marked = [name for name in marked if name != self.id_column]
        with progress("Identifying rows"):
            self.keys = self._ids() if self.id_column else content_ids(self.texts[self.content])
            self._originals: slice | np.ndarray = slice(None)
            shown = set(map(folded, self.columns))
            if not self.id_column and (shown == set(PAPER) or self.table.references):
                self._originals = self._one_copy_of_each_paper(files, answered)
                self.keys = self.keys[self._originals]

        self.classes = file_labels.Classes(_split(options.classes or []))
        self.known, self.unconfirmed = np.full(len(self.keys), None), dict[str, np.ndarray]()
        if label_column:
            self.known, self.unconfirmed, self.classes = file_labels.read_label_column(
                self.texts, label_column, self.classes, bool(options.tags)
            )
            if not (options.tags or options.classes or answered):
                file_labels.check_are_classes(self.known, label_column)
        elif exported.LABEL in self.texts:
            say(f"It is an export. To keep people's labels, pass --label-column {exported.LABEL}")

    def fingerprints(self) -> np.ndarray:
        """Return a hash of each row, without its id, that outlasts a save by a spreadsheet."""
        with progress("Identifying rows"):
            return fingerprints(self.texts[self._marked])[self._originals]

    @cached_property
    def shown(self) -> pd.DataFrame:
        """The cells of `columns` as people and the model read them."""
        texts = self.texts[self.columns].iloc[self._originals].set_axis(self.texts.index)
        return pd.DataFrame({name: readable_column(texts[name]) for name in texts})

    def _one_copy_of_each_paper(self, files: np.ndarray, answered: Collection[str]) -> np.ndarray:
        """Return the row that stands for each: a copy with an answer, or else the fullest."""
        papers = same_papers(self.texts, files)
        has_answer = pd.Index(self.keys).isin(list(answered))
        n_gaps = (self.texts[self.columns] == "").sum(axis=1).to_numpy(int)
        best_first = np.lexsort([n_gaps, ~has_answer])
        best = best_first[np.unique(papers[best_first], return_index=True)[1]]
        if n_copies := len(papers) - len(best):
            say(f"Found {counted(n_copies, 'duplicate')}. Each paper is asked about once.")
        # Several copies may have an answer each, and none of those is to be lost.
        return np.where(has_answer, np.arange(len(papers)), best[papers])

    def named(self, wanted: str) -> str:
        return column_named(wanted, self.texts, self.path)

    def _chosen(self, wanted: list[str]) -> list[str]:
        is_whole = set(map(folded, wanted)) <= set(map(folded, self.texts))
        chosen = list(dict.fromkeys(map(self.named, wanted if is_whole else _split(wanted))))
        if barred := [name for name in chosen if name not in self.content]:
            raise ValueError(f"--columns cannot hold {barred[0]!r}: it has labels, not content.")
        return chosen

    def _ids(self) -> np.ndarray:
        ids = apply_where(r"\.0$", file_labels.as_name, tidied_column(self.texts[self.id_column]))
        is_blank = ids == ""
        if is_blank.any():
            raise ValueError(f"Row {is_blank.idxmax()} has no id in the column {self.id_column!r}.")
        shared = ids[ids.duplicated(keep=False)]
        rows = pd.Series(content_ids(self.texts.loc[shared.index, self.content]), shared.index)
        differs = rows != rows.groupby(shared).transform("first")
        if differs.any():
            repeated = shared[differs.idxmax()]
            raise ValueError(
                f"Rows {(shared == repeated).idxmax()} and {differs.idxmax()} differ, but have "
                f"the same id {repeated!r}. Give each its own, or leave out --id-column."
            )
        return ids.to_numpy(dtype=object)


def read_and_report(path: Path, options: Namespace) -> Table:
    """Read a file, and print its column names, which show at once if the header was mistaken."""
    table = read_table(path, options)
    columns = listed(table.texts, _MOST_COLUMNS_NAMED)
    say(f"{path.name}: {counted(len(table.cells), 'row')}. Columns: {columns}.")
    for note in table.notes:
        say(f"  {note}")
    return table


def folder_of(path: Path) -> Path:
    return path if path.is_dir() else path.parent


def column_named(wanted: str, names: Iterable[str], path: Path) -> str:
    for name in names:
        if folded(name) == folded(wanted):
            return name
    raise ValueError(
        f"{path} has no column {wanted!r}. Its columns are {listed(names)}. If those are not the "
        "column names, pass --header-row, --no-header, --sheet or --separator."
    )


def _stacked(tables: list[Table], paths: list[Path]) -> Table:
    """Put the files' rows one after the other, with a column that names each row's file."""
    spellings: dict[str, str] = {}
    formats: dict[tuple, str] = {}
    cells, texts = [], []
    for table, path in zip(tables, paths, strict=True):
        names = {name: spellings.setdefault(folded(name), name) for name in table.cells}
        has_namesake = [each.name for each in paths].count(path.name) > 1
        file = str(path) if has_namesake else path.name
        rows = {number: f"{number} of {file}" for number in table.cells.index}
        renamed = table.cells.rename(index=rows, columns=names)
        own = renamed.drop(columns=exported.FILE, errors="ignore")
        cells.append(own.assign(**{exported.FILE: file}))
        texts.append(table.texts.rename(index=rows, columns=names))
        formats |= {
            (rows[row], names[name]): form
            for (row, name), form in table.number_formats.items()
            if row in rows
        }
    check_size(sum(map(len, cells)), len(spellings))
    if any(not each.dtypes.equals(cells[0].dtypes) for each in cells):
        cells = [each.astype(object) for each in cells]  # or whole numbers might become floats
    main = tables[0].main_columns
    if tables[0].references:
        main = tuple(spellings[name] for name in PAPER if name in spellings)
    return tables[0]._replace(
        main_columns=main,
        cells=pd.concat(cells),
        texts=pd.concat(texts).fillna("").astype(TEXT),
        number_formats=formats,
        references=tuple(each for table in tables for each in table.references),
    )


def _split(arguments: list[str]) -> list[str]:
    """Split a single argument at its commas. Among several, a comma is part of a name."""
    names = arguments[0].split(",") if len(arguments) == 1 else arguments
    return [name for name in names if name.strip()]
