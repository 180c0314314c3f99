"""An oracle made of several, who may disagree."""

from collections.abc import Callable, Mapping
from itertools import takewhile
from typing import Any

from skactive._labels.oracle import StopLabeling, check_oracle, check_sample_id
from skactive._utils.parameters import check_number
from skactive._utils.rows import as_rows, n_rows
from skactive.oracles._console import ConsoleOracle
from skactive.oracles._panel_hearing import Hearing
from skactive.oracles._panel_record import Record, StoredRecord
from skactive.oracles._panel_report import PanelReport
from skactive.oracles._store import LabelStore


class PanelOracle:
    """Combine several oracles, asking the next one only while a row is in doubt.

    The panel learns from its members' agreement how each of them errs (Dawid and Skene's model).
    It asks the most informative member first, and returns the likeliest class, or None if all
    skip. Inside a :class:`LabelStore`, every answer is saved under its member's name and none is
    asked for twice. See :ref:`several_people`.

    Parameters
    ----------
    members : dict of str to callable
        Two or more oracles by name. A tie goes to the one that is listed first.
    tolerance : float in [0, 1], default=0.02
        A row is settled once hearing everyone else is expected to add less than this to the
        chance that its label is right. With 0, everyone is asked about every row.

    Examples
    --------
    >>> from skactive.oracles import PanelOracle
    >>> def careful(rows):
    ...     return [row % 3 for row in rows]
    >>> def hasty(rows):
    ...     return [row % 3 if row % 4 else (row + 1) % 3 for row in rows]
    >>> panel = PanelOracle({"cy": hasty, "ann": careful, "bo": careful})
    >>> panel(list(range(200))) == careful(range(200))
    True
    >>> report = panel.report()
    >>> min(report.reliability, key=report.reliability.get)
    'cy'
    >>> sum(report.n_answers.values()) < 2.5 * 200
    True
    """

    def __init__(self, members: Mapping[str, Callable], *, tolerance: float = 0.02) -> None:
        _check_members(members)
        check_number(tolerance, "tolerance", 0, 1)
        self.members = dict(members)
        self.tolerance = tolerance
        self._in_memory = Record(list(members))
        self._n_unnamed = 0
        self._in_stores: dict[Any, Record] = {}

    def __call__(self, X: Any, sample_id: Any = None) -> list:
        """Ask members about the rows, and return the verdicts.

        Parameters
        ----------
        X : array, sparse matrix, data frame or list, with n_samples rows
        sample_id : array-like of shape (n_samples,), default=None
            Passed to the members that take it. Nobody is asked twice about one id. Rows without
            ids are reported as "#0", "#1" and so on, in the order asked.

        Returns
        -------
        labels : list of length n_samples
            None for a row that every member skipped.
        """
        return self._hear(self._in_memory, X, sample_id)

    def _behind(self, store: LabelStore) -> Callable:
        """This oracle as `store` asks it: the votes are kept in the store."""
        if type(self).__call__ is not PanelOracle.__call__:
            return self
        for name, oracle in self.members.items():
            if isinstance(oracle, LabelStore) and oracle.path == store.path:
                raise ValueError(
                    f"The member {name!r} is a store on the panel's own file. Pass the oracle "
                    "that is inside it: the panel's store keeps every member's answers."
                )
        record = self._record(store)
        return lambda X, sample_id: self._hear(record, X, sample_id)

    def _record(self, store: LabelStore) -> Record:
        if store.path not in self._in_stores:
            self._in_stores[store.path] = StoredRecord(list(self.members), store)
        return self._in_stores[store.path]

    def _hear(self, record: Record, X: Any, sample_id: Any) -> list:
        X = as_rows(X)
        for oracle in self.members.values():
            taker = oracle.display if isinstance(oracle, ConsoleOracle) else oracle
            ids = check_sample_id(sample_id, X, taker, "fit")
        if ids is None:
            keys = [f"#{self._n_unnamed + position}" for position in range(n_rows(X))]
            self._n_unnamed += len(keys)
        else:
            keys = ids.tolist()
        hearing = Hearing(record, self.members, self.tolerance, X, ids, keys)
        try:
            hearing.hold()
        except StopLabeling as stop:
            verdicts = hearing.verdicts()
            stop.labels = [verdicts[key] for key in takewhile(verdicts.__contains__, keys)]
            raise
        finally:
            verdicts = hearing.verdicts()
            record.close(verdicts, X, keys)
        return [verdicts[key] for key in keys]

    def report(self, store: LabelStore | None = None) -> PanelReport:
        """Judge the members and the rows by all the answers so far. Nobody is asked.

        Parameters
        ----------
        store : LabelStore, default=None
            The store that the panel works inside, if any.

        Returns
        -------
        report : object
            Printed, it is a summary. It has these attributes, each a dict:

            - ``reliability``: by name, the estimated share of a member's answers that are right.
              NaN for one who has given no label.
            - ``n_answers``: by name, the rows that a member answered or skipped.
            - ``labels``: by id, the likeliest class. An early row may have got another verdict,
              when less was known about the members.
            - ``confidence``: by id, the chance of that class under the model.
            - ``disputed``: by id, each member's answer, for the rows on which they differ. The
              least sure comes first.
        """
        if store is not None and not isinstance(store, LabelStore):
            raise TypeError(f"store must be a LabelStore or None; got {type(store).__name__}.")
        record = self._in_memory if store is None else self._record(store)
        if not (ballots := record.ballots()):
            raise ValueError(
                "The panel holds no answers. If it works inside a LabelStore, call report(store)."
                if store is None
                else f"The store {store.path} holds no answers from a panel's members."
            )
        return PanelReport.of(record.judge(ballots, len(ballots)), list(ballots))

    def __repr__(self) -> str:
        return f"PanelOracle({self.members!r})"


def _check_members(members: Any) -> None:
    if not isinstance(members, Mapping):
        raise TypeError(f"members must map names to oracles; got {type(members).__name__}.")
    if len(members) < 2:
        raise ValueError(f"A panel needs at least two members; got {len(members)}.")
    for name, oracle in members.items():
        if not isinstance(name, str) or not name.strip():
            raise ValueError(f"A member's name must be a string that is not blank; got {name!r}.")
        if not callable(oracle):
            raise TypeError(f"The member {name!r} must be callable; got {type(oracle).__name__}.")
        try:
            check_oracle(oracle)
        except TypeError as error:
            error.add_note(f"This is the panel's member {name!r}.")
            raise
