"""An oracle made of several, who may disagree."""

import inspect
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from skactive._input.oracle import check_oracle, check_sample_id
from skactive._record.pool_record import author_of
from skactive._record.record import Author, Record
from skactive._record.request import BuiltInOracle, Request, ask, is_built_in
from skactive._utils.parameters import check_number
from skactive.oracles._console import ConsoleOracle
from skactive.oracles._panel_aggregator import Aggregator, Ballot, PanelReport, rows_learnt_from
from skactive.oracles._store import LabelStore

_PANEL = "panel"  # the labeler of a verdict


class PanelOracle(BuiltInOracle):
    """Combine several oracles, asking the next one only while a row is in doubt.

    The panel learns from its members' agreement how each of them errs (Dawid and Skene's model).
    It asks the most informative member first, and returns the likeliest class, or None if all
    skip. Inside a :class:`LabelStore`, every answer is saved under its member's name and none is
    asked for twice. See :ref:`several_people`.

    Ids are passed to the members that take them, and nobody is asked twice about one id. Rows
    without ids are reported as "#0", "#1" and so on, in the order asked.

    Parameters
    ----------
    members : dict of str to callable
        Two or more oracles by name. A tie goes to the one that is listed first.
    tolerance : float in [0, 1], default=0.02
        A row is settled once hearing everyone else is expected to add less than this to the
        chance that its label is right. With 0, everyone is asked about every row.
    """

    def __init__(self, members: Mapping[str, Callable], *, tolerance: float = 0.02) -> None:
        _check_members(members)
        check_number(tolerance, "tolerance", 0, 1)
        self.members = dict(members)
        self.tolerance = tolerance
        self._ballots: dict[Any, Ballot] = {}  # the votes that were given outside a store
        self._n_unnamed = 0
        self._latest: Aggregator | None = None

    @property
    def _is_model(self) -> bool:  # type: ignore[override]
        """Whether a verdict may rest on a model's vote alone."""
        return any(author_of(member).by_model for member in self.members.values())

    def _answer(self, request: Request) -> None:
        self._check_request(request)
        record, keys = request.record, request.keys
        if record.is_store:
            ballots = _stored_ballots(record)
        else:
            # With a record for each batch, a console's undo cannot reach verdicts that are final.
            record, ballots, ids = Record(), dict(self._ballots), request.ids
            unnamed = [f"#{self._n_unnamed + offset}" for offset in range(len(keys))]
            self._n_unnamed += len(keys) if ids is None else 0
            keys = unnamed if ids is None else ids.tolist()
        voting = _Voting(self, replace(request, record=record, keys=keys, is_vote=True), ballots)
        try:
            voting.settle_all()
        finally:  # A batch that is cut short keeps the verdicts of its settled rows.
            if not record.is_store:
                self._ballots |= {key: ballots[key] for key in keys if ballots[key]}
            verdicts = voting.verdicts()
            settled = [offset for offset, key in enumerate(keys) if key in verdicts]
            request.only(settled).by(_PANEL).keep([verdicts[keys[offset]] for offset in settled])

    def _check_request(self, request: Request) -> None:
        for name, oracle in self.members.items():
            taker = getattr(oracle, "display", oracle) if is_built_in(oracle) else oracle
            check_sample_id(request.ids, request.rows, taker, "fit")
            if isinstance(oracle, LabelStore) and oracle.path == request.record.path:
                raise ValueError(
                    f"The member {name!r} is a store on the panel's own file. Pass the oracle "
                    "that is inside it: the panel's store keeps every member's answers."
                )

    def _aggregator(self, ballots: dict[Any, Ballot], n_rows: int) -> Aggregator:
        """Return the aggregator that has learnt from the first `n_rows` rows."""
        members = list(self.members)
        former = sorted(set().union(*ballots.values()) - set(members))
        first, latest = list(ballots.values())[:n_rows], self._latest
        if latest is None or (latest.names, latest.ballots) != (members + former, first):
            latest = self._latest = Aggregator(members, first, former)
        return latest

    def report(self, store: LabelStore | None = None) -> PanelReport:
        """Judge the members and the rows by all the answers so far. Nobody is asked.

        If the panel works inside a :class:`LabelStore`, pass that as ``store``.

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
        ballots = dict(self._ballots) if store is None else _stored_ballots(store._record)
        if not ballots:
            raise ValueError(
                "There are no answers from the panel's members here. If it works inside a "
                "LabelStore, call report(store) with that store."
            )
        return self._aggregator(ballots, len(ballots)).report(list(ballots))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_latest": None}  # a saved model carries none of a store's answers

    def __repr__(self) -> str:
        return f"PanelOracle({self.members!r})"


class _Voting:
    """Asks a panel's members about one request in turn, and adds their votes to `ballots`."""

    def __init__(self, panel: PanelOracle, request: Request, ballots: dict[Any, Ballot]) -> None:
        self.panel, self.request, self.ballots = panel, request, ballots
        self.aggregators: dict[Any, Aggregator] = {}
        self.offsets: dict[Any, int] = {}
        for offset, key in enumerate(request.keys):
            ballots.setdefault(key, {})
            self.offsets.setdefault(key, offset)
        self.ranks = {key: rank for rank, key in enumerate(ballots)}

    def settle_all(self) -> None:
        """Settle every row. A long batch goes in stages, each judged by the rows before it."""
        stages = defaultdict(list)
        for key in sorted(self.offsets, key=self.ranks.__getitem__):
            stages[rows_learnt_from(self.ranks[key])].append(key)
        for n_rows, keys in stages.items():
            self.aggregators |= dict.fromkeys(keys, self.panel._aggregator(self.ballots, n_rows))
            self._settle(keys)
        # Undo at a console can put the row of an earlier stage in doubt again.
        self._settle(list(self.aggregators))

    def verdicts(self) -> dict:
        """Return the likeliest label of each row that is settled."""
        settled = (key for key in self.aggregators if self._next_member(key) is None)
        return {key: self.aggregators[key].verdict(self.ballots[key]) for key in settled}

    def _next_member(self, key: Any) -> str | None:
        ballot, rank = self.ballots[key], self.ranks[key]
        return self.aggregators[key].next_member(ballot, rank, self.panel.tolerance)

    def _settle(self, keys: list) -> None:
        while wanted := {key: name for key in keys if (name := self._next_member(key))}:
            name = min(wanted.values(), key=self.aggregators[keys[-1]].order.index)
            rows = [key for key in wanted if wanted[key] == name]
            is_single = _answers_singly(self.panel.members[name])
            for batch in [[key] for key in rows] if is_single else [rows]:
                self._ask(name, batch)

    def _ask(self, name: str, keys: list) -> None:
        oracle = self.panel.members[name]
        request = self.request.only([self.offsets[key] for key in keys]).by(name)
        try:
            if isinstance(oracle, ConsoleOracle) and is_built_in(oracle):
                oracle._ask_each(request, partial(self._correct, name))
            elif isinstance(oracle, LabelStore | PanelOracle):
                ask(partial(oracle), request)  # As a plain function, it uses its own record.
            else:
                ask(oracle, request)
        except BaseException as error:
            error.add_note(f"While the panel was asking {name!r}.")
            raise
        finally:
            self._take_votes(name, keys)
        if any(name not in self.ballots[key] for key in keys):
            raise ValueError(f"{name!r} answered PENDING, and a panel cannot wait for an answer.")

    def _correct(self, name: str, key: Any, label: Any) -> None:
        """Change a vote, and with it a stored verdict, unless somebody has overruled that."""
        record = self.request.record
        ballots = _stored_ballots(record)
        record.vote({key: label}, Author(name))
        self.ballots[key] = self.ballots.get(key, {}) | {name: label}
        if key in record.answers and key in ballots:
            aggregator = self.panel._aggregator(ballots, rows_learnt_from(list(ballots).index(key)))
            old, new = map(aggregator.verdict, (ballots[key], ballots[key] | {name: label}))
            if record.answers[key].label == old != new:
                record.save({key: new}, Author(_PANEL))

    def _take_votes(self, name: str, keys: list) -> None:
        """Read a member's new votes. One who says "1" for 1 would seem to disagree with all."""
        record = self.request.record
        said = {key: record.votes[key][name] for key in keys if name in record.votes.get(key, ())}
        given = (label for ballot in (*self.ballots.values(), said) for label in ballot.values())
        first = next((label for label in given if label is not None), None)
        odd = {
            key: label
            for key, label in said.items()
            if label is not None and isinstance(label, str) != isinstance(first, str)
        }
        for key in said.keys() - odd.keys():
            self.ballots[key] = self.ballots[key] | {name: said[key]}
        if odd:
            record.refuse(odd, Author(name))
            key = next(iter(odd))
            raise ValueError(
                f"{name!r} answered {odd[key]!r} for id {key!r}, and an earlier answer is "
                f"{first!r}: strings and numbers cannot be mixed. Not kept: {odd}"
            )


def _stored_ballots(record: Record) -> dict[Any, Ballot]:
    """Return each id's votes, in the order of the first. Other processes may vote too."""
    with record.lock:
        record.refresh()
        return {key: dict(ballot) for key, ballot in record.votes.items()}


def _answers_singly(oracle: Callable) -> bool:
    """Row by row, an answer is safe once given, and a miscount cannot give it to another row."""
    calls = oracle, type(oracle).__call__
    yields = any(inspect.isgeneratorfunction(it) or inspect.isasyncgenfunction(it) for it in calls)
    return yields or isinstance(oracle, ConsoleOracle)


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
        check_oracle(oracle)
