"""A file, its record and its model: what `label` and `export` share."""

from argparse import Namespace
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from skactive import MultiLabelLearner
from skactive._record.pool_record import PoolRecord
from skactive._record.record import Record
from skactive._tags.inputs import Target
from skactive._utils.labels import Labels, read_labels
from skactive.app._features.features import pick_features
from skactive.app._files.cells import folded, tidied
from skactive.app._files.data import Data
from skactive.app._job import matching, settings
from skactive.app._job.suggestions import Suggestions, from_autolabel, in_column
from skactive.app._terminal import counted, listed, progress, say
from skactive.oracles import LabelStore


class Project:
    """A job's files as a pool of rows, with their labels and the model that those give.

    The pool has each id once, in an order that does not depend on how the file was saved. Until
    `open_store`, `record` is a copy in memory, and the store is left as it is.

    `keys` are the rows' ids as text, and `ids` as the record has them. `file_rows` has the file's
    first row for each of the pool's, and `pool_rows` the pool's row for each of the file's.
    """

    def __init__(self, options: Namespace) -> None:
        self.path = path = settings.store_path(options).resolve()
        self.record = Record.open(path).in_memory() if path.exists() else Record()
        self.record.is_store = True  # Only then does this copy keep a side file's statement.
        self.options = options = settings.with_remembered(options, self.record, path.parent)
        self.has_tags, self._cache = bool(options.tags), dict[str, tuple]()
        answered = set(map(str, self.record.answers | self.record.out))
        self.data = data = Data(options, matching.job_columns(self.record), answered)
        marks = data.fingerprints()
        keys = matching.matched_keys(data, marks, self.record, options)
        # What a side file of format 2 says goes by the order of the ids.
        by_id = bool(self.record.preferences.get("side file"))
        self.file_rows, self.pool_rows = _as_pool(keys, keys if by_id else marks)
        self.keys = keys[self.file_rows]
        self.has_copies = len(self.keys) < len(data.keys)
        self.ids = matching.stored_ids(self.keys.tolist(), self.record)
        self.position = {row_id: position for position, row_id in enumerate(self.ids)}
        self.record.row_fingerprints = dict(zip(self.ids, marks[self.file_rows], strict=True))
        matching.settle_changed_rows(data, self.file_row, self.record, options.on_changed_row)
        self.spellings = matching.Spellings(self.record, data.classes.names)
        self._in_file = _commonest_labels(data.known, self.pool_rows)
        self.suggestions: Suggestions | None = None
        if options.suggested_column:
            self.suggestions = in_column(self, options.suggested_column, options.confidence_column)
        elif options.confidence_column:
            raise ValueError("--confidence-column needs a --suggested-column to be about.")
        classes = list(dict.fromkeys([*self.record.labels_in_use(), *data.classes.names]))
        # A misspelt class would be sought in the whole file.
        if options.find and self.spellings.find(options.find) is None and len(classes) > 1:
            raise ValueError(f"--find {options.find!r} is none of the classes {listed(classes)}.")
        sought = self.spellings.add(tidied(options.find)) if options.find else None
        self.features = pick_features(data, self.file_rows, options)
        self.X, self.learner = self.features.X, self.features.learner
        pa.default_memory_pool().release_unused()  # Arrow would hold on to it while models fit.

        self._write_options()
        is_in_use = sought in self.record.labels_in_use()
        self.to_find = sought if is_in_use else self.record.name_now(sought)
        if self.suggestions is None and not self.has_tags and self.model_answers():
            self.suggestions = from_autolabel(self)
        self._print_summary()

    def open_store(self) -> None:
        """Create or open the store, now that the input has passed, and make it the record."""
        self.store = LabelStore(self.path)
        self.store._record.row_fingerprints = self.record.row_fingerprints
        self.record, self._cache = self.store._record, {}
        choice = self.options.on_changed_row
        matching.settle_changed_rows(self.data, self.file_row, self.record, choice)
        self._write_options()

    def file_row(self, row_id: Any) -> int:
        return self.file_rows[self.position[row_id]]

    def shown(self, row_id: Any) -> dict[str, str]:
        """Return a row's cells as a labeler gets them."""
        row, shown = self.file_row(row_id), self.data.shown
        columns = self.cached("shown", None, lambda: {name: shown[name].array for name in shown})
        return {name: cells[row] for name, cells in columns.items()}

    def _write_options(self) -> None:
        settings.remember(self.options, self.record, self.path.parent)
        self.spellings.write_to(self.record)
        matching.note_file(self.data, self.record)

    def _print_summary(self) -> None:
        classes = listed(self.record.labels_in_use()) or "none yet"
        by_model = f", and {n:,} by a language model" if (n := len(self.model_answers())) else ""
        say(f"{counted(len(self.labels()), 'row')} answered{by_model}. Classes: {classes}.")
        known = self.known()
        conflicts = [
            f"row {self.data.texts.index[self.file_rows[row]]}: {known[row]!r} in the file, "
            f"{answer.label!r} from {answer.labeler or 'the store'}"
            for row, answer in self.answers().items()
            if row in known and answer.label not in (None, known[row])
        ]
        if conflicts:
            say(f"The stored answer overrules the file in {counted(len(conflicts), 'row')}, as in")
            say(f"  {conflicts[0]}. To change an answer, open the page's history.")

    def prior_from_names(self) -> pd.DataFrame | None:
        """Return each row's likeness to each class's name and description, if --embed gives it.

        It is the same object until a class changes. Suggested labels take its place.
        """
        classes = self.described_classes()
        if self.options.suggested_column or len(classes) < 2:
            return None

        def score() -> pd.DataFrame | None:
            scores = self.features.similarity(classes)
            return None if scores is None else pd.DataFrame(scores, columns=list(classes))

        return self.cached("prior", classes, score)

    def described_classes(self) -> dict[Any, str]:
        record = self.record
        with record.lock:
            return {label: record.classes.get(label, "") for label in record.labels_in_use()}

    def cached(self, name: str, key: Any, compute: Callable[[], Any]) -> Any:
        """Return the last value of this name if it had the same `key`. Callers must not edit it."""
        last = self._cache.get(name)
        if last is None or not (last[0] is key or last[0] == key):
            last = self._cache[name] = key, compute()
        return last[1]

    def check_file_labels(self) -> None:
        """Take the labels of the label column as suggestions to check, from now on."""
        self.suggestions = in_column(self, self.options.label_column, None)
        self.options.suggested_column = self.options.label_column
        self._write_options()

    def suggested_in_file(self) -> np.ndarray | None:
        """Return the labels to check if they are a column's, and not those of `autolabel`."""
        suggestions = self.suggestions if self.options.suggested_column else None
        return None if suggestions is None else suggestions.labels()

    @property
    def trusts_file(self) -> bool:
        """Whether the label column is taken as it is, and is not being checked."""
        checked, given = self.options.suggested_column, self.options.label_column
        return folded(checked or "") != folded(given or "")

    def class_for(self, name: str | tuple) -> Any:
        """Return the class for a label in the file, after all renames; None if it was removed."""
        if isinstance(name, tuple):
            return self.record.name_now(tuple(sorted(self.spellings[tag] for tag in name)))
        return self.record.name_now(self.spellings[name])

    def known(self) -> dict[int, Any]:
        """Return the file's labels, by position in the pool."""

        def read() -> dict[int, Any]:
            in_file = self._in_file if self.trusts_file else {}
            labels = {name: self.class_for(name) for name in set(in_file.values())}
            return {row: labels[name] for row, name in in_file.items() if labels[name] is not None}

        with self.record.lock:
            return self.cached("known", (self.trusts_file, self.class_changes()), read)

    def class_changes(self) -> list[int]:
        """Return the numbers of the entries that have renamed, merged or removed a class."""
        with self.record.lock:
            return [change.entry.number for change in self.record.class_changes]

    def answers(self) -> dict[int, Any]:
        """Return the entry of each row that a person has answered, by position in the pool."""
        with self.record.lock:
            return self._in_pool(it for it in self.record.answers.values() if not it.by_model)

    def model_answers(self) -> dict[int, Any]:
        """Return the same for each row that a model has labelled, whether overruled or not."""
        with self.record.lock:
            answers = self.record.model_answers.values()
            return self._in_pool(it for it in answers if it.label is not None)

    def _in_pool(self, answers: Iterable) -> dict[int, Any]:
        return {self.position[it.sample_id]: it for it in answers if it.sample_id in self.position}

    def labels(self) -> dict[int, Any]:
        """Return the file's labels and the answers, by position in the pool. None is a skip."""

        def merge() -> dict[int, Any]:
            return self._over_file({row: it.label for row, it in self.answers().items()})

        with self.record.lock:
            key = self.trusts_file, self.class_changes(), len(self.record.changes)
            return self.cached("labels", key, merge)

    def labels_as_of(self, number: int) -> dict[int, Any]:
        """Return `labels` after that entry of the record, without those withdrawn since."""
        record = self.record
        answers = (it for it in record.as_of(number).answers.values() if not it.by_model)
        then = self._in_pool(it for it in answers if record.answer_for(it.sample_id))
        return self._over_file({row: record.name_now(it.label, number) for row, it in then.items()})

    def _over_file(self, answers: dict[int, Any]) -> dict[int, Any]:
        """An answer overrules the file's label, and a skip gives way to it."""
        known = self.known()
        return known | {at: it for at, it in answers.items() if it is not None or at not in known}

    def labels_given(self) -> dict[int, Any]:
        return {row: label for row, label in self.labels().items() if label is not None}

    def n_skipped(self) -> int:
        return sum(label is None for label in self.labels().values())

    def has_two_classes(self) -> bool:
        return len(set(self.labels().values()) - {None}) > 1

    def view(self) -> PoolRecord:
        """Return the record as a person's statements see it."""
        nothing = read_labels(self.as_y({}))
        return PoolRecord(self.X, self.ids, nothing, None, self.record, list(self.ids))

    def as_y(self, labels: dict[int, Any]) -> np.ndarray:
        y = np.full(len(self.keys), None)
        y[list(labels)] = np.fromiter(labels.values(), dtype=object)
        return y

    def target(self, labels: dict[int, Any]) -> Any:
        """Return these labels as the learner takes them: tags come with what they leave open."""
        y = self.as_y(labels)
        if not self.has_tags:
            return y
        with self.record.lock:
            tags, unconfirmed = self.record.labels_in_use(), self.unconfirmed()
        present = pd.notna(y)
        gaps = {tag: np.array(unconfirmed.get(tag, []), dtype=np.intp) for tag in tags}
        return Target(Labels(y[present], present), tags, gaps)

    def unconfirmed(self) -> dict[Any, list[int]]:
        """Return by tag the labelled rows that say nothing about it.

        Those are the answers from before it was added, and the file's labels if it never uses it.
        """
        if not self.has_tags:
            return {}
        record, found = self.record, defaultdict(list)
        with record.lock:
            answered = {row for row, it in self.answers().items() if it.label is not None}
            for row in sorted(answered):
                for tag in record.unconfirmed(self.ids[row]):
                    found[tag].append(row)
            known, tags = self.known(), record.labels_in_use()
        used = {tag for label in known.values() for tag in label}
        left_open = defaultdict(set)
        for name, rows in self.data.unconfirmed.items():
            left_open[self.class_for(name)].update(self.pool_rows[rows].tolist())
        for tag in tags:
            silent = left_open[tag] & known.keys() if tag in used else known.keys()
            found[tag] += [row for row in sorted(silent - answered) if tag not in known[row]]
        return {tag: rows for tag, rows in found.items() if rows}

    def declared_classes(self) -> list | None:
        """Return the learner's `classes`: those of the job, once there are two."""
        classes = sorted(self.described_classes())
        return classes if len(classes) > 1 else None

    def _new_learner(self, **settings: Any) -> Any:
        learner = clone(self.learner).set_params(**settings)
        return MultiLabelLearner(learner) if self.has_tags else learner

    def start_run(self) -> Any:
        """Return the learner's run, which resumes from the store."""
        learner = self._new_learner(oracle=self.store, classes=self.declared_classes())
        y, prior = self.target(self.known()), self.prior_from_names()
        return learner.start(self.X, y, sample_id=self.ids, prior=prior)

    def fitted(self, labels: dict[int, Any]) -> Any:
        """Return the learner, fitted to these labels and skips. The last one is kept."""
        if all(label is None for label in labels.values()):
            raise ValueError("There is nothing to export yet: no row has a label.")

        def fit() -> Any:
            suggested = self.suggested_in_file()
            prior = self.prior_from_names() if suggested is None else suggested
            run = self._new_learner().start(self.X, self.target(labels), prior=prior)
            skipped = [row for row, label in sorted(labels.items()) if label is None]
            if skipped:
                run.correct(skipped, [None] * len(skipped))
            return run.finish()

        classes = self.described_classes(), self.class_changes()
        key = labels, self.unconfirmed(), classes, self.suggestions
        return self.cached("model", key, fit)

    def final_model(self) -> Any:
        """Return the learner that exports use. Labels to check teach it where nobody answered."""
        in_file = self.suggested_in_file()
        suggested = [] if in_file is None else in_file.tolist()
        labels = {row: label for row, label in enumerate(suggested) if label is not None}
        labels |= {row: answer.label for row, answer in self.model_answers().items()}
        with progress("Learning"):
            return self.fitted(labels | self.labels())

    def saved_model(self) -> bytes:
        """Return the file of a Pipeline from the raw columns to the final model's label."""
        from skactive.app._features import model_file  # skops takes a second to import

        classifier = self.final_model().calibrated_estimator_
        model = Pipeline([*self.features.steps, ("classify", classifier)])
        with progress("Saving the model"):
            return model_file.as_bytes(model, str(self.data.path), str(self.path))


def _as_pool(keys: np.ndarray, marks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the first row with each id, sorted by `marks`, and each row's place among those."""
    codes, _ = pd.factorize(keys)
    firsts = np.unique(codes, return_index=True)[1]
    rows = pa.table({"mark": marks[firsts], "key": keys[firsts]})
    order = pc.sort_indices(rows, [("mark", "ascending"), ("key", "ascending")]).to_numpy()
    return firsts[order], np.argsort(order)[codes]


def _commonest_labels(known: np.ndarray, pool_rows: np.ndarray) -> dict[int, str]:
    """Return the file's label for each row of the pool that has one. Equal rows may disagree."""
    labelled = np.flatnonzero(pd.notna(known))
    counts = Counter(zip(pool_rows[labelled].tolist(), known[labelled], strict=True))
    # The last one stands, and a tie goes by the name and not by the file's order.
    return dict(sorted(counts, key=lambda pair: (pair[0], counts[pair], pair[1])))
