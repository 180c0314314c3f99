"""A file, its record and its model: what `label` and `export` share."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from skactive._labels.ids import moved_rows
from skactive._labels.record import Record
from skactive._page.job import as_renamed
from skactive.app import _settings
from skactive.app._cells import EXPORTED, tidied
from skactive.app._data import Data
from skactive.app._features import pick_features
from skactive.app._reading import Table
from skactive.app._stored_types import Spellings, stored_ids
from skactive.app._suggestions import Suggestions
from skactive.app._terminal import counted, listed, say
from skactive.oracles import LabelStore

_CHUNK = 50_000
_MOST_CONFLICTS_NAMED = 5


def store_path(options: Namespace) -> Path:
    return options.store or options.file.with_name(f"{options.file.name}.labels.db")


class Project:
    """The pool has each id once, in the order of the ids, so the file's order does not matter.

    Until `open_store`, `record` is a copy in memory, and the store is left as it is.

    Attributes
    ----------
    options : Namespace
        The command's options, completed by the job's settings.
    keys, ids : ndarray
        Each row's id as text, and as the record has it.
    position : dict
        The place of each id in the pool.
    file_rows, pool_rows : ndarray
        The file's first row for each of the pool's, and the pool's row for each of the file's.
    """

    def __init__(self, options: Namespace) -> None:
        self.path = path = store_path(options).resolve()
        self.record = Record.open(path).in_memory() if path.exists() else Record()
        self.options = options = _settings.with_remembered(
            options, self.record.settings, path.parent
        )
        self.data = data = Data(options)
        self.pool_rows, self.keys = pd.factorize(data.keys, sort=True)
        self.file_rows = np.unique(self.pool_rows, return_index=True)[1]
        self.has_copies = len(self.keys) < len(data.keys)
        self.ids = stored_ids(self.keys.tolist(), self.record)
        self.position = {row_id: position for position, row_id in enumerate(self.ids)}
        fingerprints = data.fingerprints(self.file_rows)
        self._check_store(fingerprints)
        self.spellings = Spellings(self.record, data.classes.names)
        self._in_file = pd.Series(data.known).groupby(self.pool_rows).first().dropna().to_dict()
        self.suggestions = None
        if options.suggested_column:
            self.suggestions = Suggestions(
                self, options.suggested_column, options.confidence_column
            )
        elif options.confidence_column:
            raise ValueError("--confidence-column needs a --suggested-column to be about.")
        self._sought = getattr(options, "find", None) and self._class_to_find(options.find)
        self.features = pick_features(data, self.file_rows, options)
        self.X, self.learner = self.features.X, self.features.learner

        self.record.row_fingerprints = dict(zip(self.ids, fingerprints, strict=True))
        self._write_options()
        self._report()

    def open_store(self) -> None:
        """Create or open the store, now that the input has passed, and make it the record."""
        fingerprints = self.record.row_fingerprints
        self.store = LabelStore(self.path)
        self.record = self.store._record
        self.record.row_fingerprints = fingerprints
        self._write_options()

    def _write_options(self) -> None:
        self.record.set_options("settings", _settings.as_settings(self.options, self.path.parent))
        self.spellings.write_to(self.record)

    def _check_store(self, fingerprints: Any) -> None:
        answers = self.record.answers
        marks = {
            self.position[key]: it.fingerprint
            for key, it in answers.items()
            if key in self.position
        }
        if answers and not marks:
            raise ValueError(
                f"None of the {len(answers):,} answers in {self.path} is for a row of this "
                "file. Pass the same --id-column and --label-column as when they were given. "
                "Without an id column, the columns must be the same too. For a new job, pass "
                "another --store."
            )
        moved = moved_rows(marks, len(self.ids), lambda rows: [fingerprints[row] for row in rows])
        if moved:
            old, new = (self.ids[row] for row in next(iter(moved.items())))
            raise ValueError(
                f"The row that was labelled under the id {old!r} now has the id {new!r}, and "
                f"{counted(len(moved), 'labelled row')} moved in all, so answers would land on "
                "other rows. Give each row the id that it had. For a new job, pass another --store."
            )
        n_strays = len(answers) - len(marks)
        if n_strays:
            say(f"{counted(n_strays, 'stored answer')} left aside: the row is gone or was edited.")

    def _report(self) -> None:
        classes = listed(self.record.labels_in_use()) or "none yet"
        say(f"{counted(len(self.labels()), 'row')} answered. Classes: {classes}.")
        known = self.known()
        conflicts = [
            f"  row {self.data.texts.index[self.file_rows[row]]}: {known[row]!r} in the file, "
            f"{answer.label!r} from {answer.labeler or 'the store'}"
            for row, answer in self.answers().items()
            if row in known and answer.label not in (None, known[row])
        ]
        if conflicts:
            say(
                f"The file and the stored answer differ in {counted(len(conflicts), 'row')}"
                ". The answer is used; to change it, open the page's history."
            )
        for conflict in conflicts[:_MOST_CONFLICTS_NAMED]:
            say(conflict)

    def _class_to_find(self, name: str) -> Any:
        """Return the class that --find names. A misspelt one would be sought in the whole file."""
        classes = list(dict.fromkeys([*self.record.labels_in_use(), *self.data.classes.names]))
        if self.spellings.find(name) is None and len(classes) > 1:
            raise ValueError(f"--find {name!r} is none of the classes {listed(classes)}.")
        return self.spellings.add(tidied(name))

    def sought(self) -> Any:
        """Return the class of --find, or None."""
        return as_renamed(self.record, self._sought)

    def given_classes(self) -> list:
        """Return the classes of --classes, in their order."""
        names = self.data.classes.names if self.options.classes else []
        return [self.spellings[name] for name in names]

    def likeliest_by_description(self, label: Any) -> np.ndarray | None:
        """Return the pool's positions, those that fit a class's name and description first."""
        return None

    def check_file_labels(self) -> None:
        """From now on, take the labels of the label column as suggestions to check."""
        column = self.options.label_column
        self.suggestions = Suggestions(self, column, None)
        self.options.suggested_column = column
        self._write_options()

    @property
    def trusts_file(self) -> bool:
        """Whether the label column is taken as it is, and is not being checked."""
        return self.options.suggested_column != self.options.label_column

    def as_label(self, name: str) -> Any:
        """Return the class for a label in the file, after all renames; None if it was removed."""
        return as_renamed(self.record, self.spellings[name])

    def known(self) -> dict[int, Any]:
        """Return the file's labels, by position in the pool."""
        in_file = self._in_file if self.trusts_file else {}
        labels = {name: self.as_label(name) for name in set(in_file.values())}
        return {row: labels[name] for row, name in in_file.items() if labels[name] is not None}

    def answers(self) -> dict[int, Any]:
        """Return the record's entry for each row that has an answer, by position in the pool."""
        with self.record.lock:
            answers = self.record.answers.items()
            return {self.position[key]: entry for key, entry in answers if key in self.position}

    def labels(self) -> dict[int, Any]:
        """Return the file's labels and the answers, by position in the pool. None is a skip."""
        known = self.known()
        return known | {
            row: answer.label
            for row, answer in self.answers().items()
            if answer.label is not None or row not in known
        }

    def as_y(self, labels: dict[int, Any]) -> np.ndarray:
        y = np.full(len(self.keys), None)
        y[list(labels)] = list(labels.values())
        return y

    def fitted(self, labels: dict[int, Any]) -> Any:
        """Return the learner, fitted to these labels and skips."""
        if all(label is None for label in labels.values()):
            raise ValueError("There is nothing to export yet: no row has a label.")
        run = clone(self.learner).start(self.X, self.as_y(labels))
        skipped = [row for row, label in sorted(labels.items()) if label is None]
        if skipped:
            run.correct(skipped, [None] * len(skipped))
        return run.finish()

    def final_model(self) -> Any:
        """Return the learner that exports use. Labels to check teach it where nobody answered."""
        suggested = [] if self.suggestions is None else self.suggestions.labels().tolist()
        labels = {row: label for row, label in enumerate(suggested) if label is not None}
        return self.fitted(labels | self.labels())

    def labelled_table(self, vouched: np.ndarray | None = None) -> Table:
        """Return every row and column of the file, with a label and where it came from.

        `vouched` are the pool's labels that a statement is about, or that are being checked. They
        replace the model's, except where they are None.
        """
        pool = self._model_labels(vouched)
        added = pool.iloc[self.pool_rows].set_axis(self.data.texts.index)
        # Equal rows may have different labels in the file. Each keeps its own.
        known = np.array([name and self.as_label(name) for name in self.data.known], dtype=object)
        is_known = pd.notna(known) & self.trusts_file & (added["source"] != "queried")
        added.loc[is_known, "label"] = known[is_known]
        cells = self.data.table.cells.drop(columns=EXPORTED, errors="ignore")
        if EXPORTED[3] in self.data.texts:
            earlier = self.data.texts[EXPORTED[3]]
            added.loc[is_known & (earlier != ""), "labeler"] = earlier
        cells = pd.concat([cells, added.set_axis(EXPORTED, axis=1)], axis=1)
        return self.data.table._replace(cells=cells)

    def _model_labels(self, vouched: np.ndarray | None) -> pd.DataFrame:
        labels = self.labels()
        model = self.final_model()
        label, source = model.transduction_.astype(object), model.label_source_.astype(object)
        if vouched is not None:
            differs = pd.notna(vouched) & (vouched != label)
            label[differs], source[differs] = vouched[differs], "predicted"
        if self.suggestions is not None:
            source = np.where(label == self.suggestions.labels(), "suggested", "predicted")
            source = source.astype(object)
        confidence, labeler = self._confidence(model, label), np.full(len(label), None)
        given = [row for row, each in labels.items() if each is not None]
        label[given], source[given], confidence[given] = self.as_y(labels)[given], "known", 1
        for row, answer in self.answers().items():
            if answer.label is not None:
                source[row], labeler[row] = "queried", answer.labeler
        texts = pd.DataFrame({"label": label, "source": source, "labeler": labeler}, dtype=object)
        texts.insert(2, "confidence", confidence.round(4))
        return texts

    def _confidence(self, model: Any, labels: np.ndarray) -> np.ndarray:
        """The model's probability for each row's label."""
        chunks = (self.X[start : start + _CHUNK] for start in range(0, len(labels), _CHUNK))
        probabilities = np.vstack([model.predict_proba(chunk) for chunk in chunks])
        columns = pd.Index(model.classes_).get_indexer(labels)
        return np.where(
            columns < 0, 0.0, probabilities[np.arange(len(labels)), columns].astype(float)
        )
