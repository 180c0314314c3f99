"""Whom a panel asks next about a row, and what it concludes.

Both depend on the recorded answers alone. A panel that is interrupted and run again therefore
asks and concludes what an unbroken one does.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from math import inf, isnan, isqrt, nan
from typing import Any

import numpy as np

from skactive._utils.dawid_skene import Reliabilities, infer_classes
from skactive._utils.terminal import printable

Ballot = dict[str, Any]
"""The answers about one row, by member. None is a skip. Ballots are replaced, never edited."""


def rows_learnt_from(rank: int) -> int:
    """Return how many of the first rows the model is fitted to, for the row at `rank`.

    Fitting anew whenever they have grown by a fifth keeps the total work linear.
    """
    known, more = 0, 1
    while more <= rank:
        known, more = more, more + more // 5 + 1
    return known


def _fewest_alike(rank: int, n_classes: int) -> float:
    """Return how many members must give the same label. Only their agreement can test them.

    With 1 throughout, one who began badly would not be asked again, and one who began well would
    settle every row alone. With few classes more rows go to all, as members then agree by chance.
    """
    if _is_picked(rank, max(4, 48 // n_classes)):
        return inf
    return 2 if _is_picked(rank, 64) else 1


def _is_picked(rank: int, rate: int) -> bool:
    """Return True for the first rows and ever fewer later ones: of n, about sqrt(rate n)."""
    return isqrt(rate * (rank + 1)) > isqrt(rate * rank)


@dataclass(frozen=True, repr=False)
class PanelReport:
    """See :meth:`PanelOracle.report`."""

    reliability: dict[str, float]
    n_answers: dict[str, int]
    labels: dict[Any, Any]
    confidence: dict[Any, float]
    disputed: dict[Any, Ballot]

    def __repr__(self) -> str:
        n_rows, n_answers = len(self.labels), sum(self.n_answers.values())
        lines = [f"{n_rows:,} rows from {n_answers:,} answers ({n_answers / n_rows:.1f} a row)."]
        for name, share in self.reliability.items():
            judged = f"about {share:.0%} right, {self.n_answers[name]:,} answers"
            lines.append(f"  {name}: {'no label yet' if isnan(share) else judged}")
        lines.append(f"Disputed rows: {len(self.disputed):,}.")
        return "\n".join(map(printable, lines))


class Aggregator:
    """What some rows' ballots say about the members, applied to other rows.

    Whoever is in the ballots but no longer among `members` still counts, and is not asked.
    """

    def __init__(self, members: list[str], ballots: list[Ballot], former: list[str]) -> None:
        self.names = members + former
        self.ballots = ballots
        labels = (ballot.get(name) for ballot in ballots for name in self.names)
        self._codes = _numbered({}, labels)
        votes = [self._encode(ballot, self._codes) for ballot in ballots]
        self._votes = np.array(votes, dtype=np.intp).reshape(len(ballots), len(self.names))
        self._fitted = infer_classes(self._votes, max(len(self._codes), 2))
        self._models: dict[int, Reliabilities] = {}
        self._gains: dict[frozenset, float] = {}
        self.model = self._model(len(self._codes))
        self._n_asked = np.array([sum(name in ballot for ballot in ballots) for name in self.names])
        self._n_labels = (self._votes >= 0).sum(axis=0)
        willingness = (self._n_labels + 1) / (self._n_asked + 1)
        worth = (self.model.information() * willingness)[: len(members)]
        self.order = [members[each] for each in np.argsort(-worth.round(9), kind="stable")]

    def next_member(self, ballot: Ballot, rank: int, tolerance: float) -> str | None:
        """Return the most informative member not yet asked, or None if the row is settled."""
        unasked = [name for name in self.order if name not in ballot]
        if not unasked:
            return None
        said = [label for label in ballot.values() if label is not None]
        n_alike = max(map(said.count, said), default=0)
        if not tolerance or n_alike < _fewest_alike(rank, len(self.model.shares)):
            return unasked[0]
        answers = frozenset(ballot.items())
        if answers not in self._gains:
            _, model, posterior = self._weigh(ballot)
            self._gains[answers] = model.gain(posterior, list(map(self.names.index, unasked)))
        return unasked[0] if self._gains[answers] >= tolerance else None

    def verdict(self, ballot: Ballot) -> Any:
        """Return the likeliest class of a row, or None if everyone skipped it."""
        codes, _, posterior = self._weigh(ballot)
        return self._likeliest(ballot, codes, posterior)[0]

    def report(self, ids: list) -> PanelReport:
        """Judge the members, and the rows that were learnt from, which have these ids."""
        labels, confidence, disputed = {}, {}, {}
        for key, ballot, posterior in zip(ids, self.ballots, self._fitted, strict=True):
            labels[key], confidence[key] = self._likeliest(ballot, self._codes, posterior)
            if len(set(ballot.values()) - {None}) > 1:
                disputed[key] = dict(ballot)
        reliability = np.where(self._n_labels, self.model.accuracy(), nan)
        return PanelReport(
            dict(zip(self.names, reliability.tolist(), strict=True)),
            dict(zip(self.names, self._n_asked.tolist(), strict=True)),
            labels,
            confidence,
            {key: disputed[key] for key in sorted(disputed, key=confidence.__getitem__)},
        )

    def _weigh(self, ballot: Ballot) -> tuple[dict, Reliabilities, np.ndarray]:
        codes = _numbered(self._codes, map(ballot.get, self.names))
        model = self._model(len(codes))
        return codes, model, model.posterior(np.array(self._encode(ballot, codes)))

    def _model(self, n_classes: int) -> Reliabilities:
        """Return the model, with room for the classes that a row is the first to bring up."""
        n_new = max(n_classes - self._fitted.shape[1], 0)
        if n_new not in self._models:
            posterior = np.pad(self._fitted, [(0, 0), (0, n_new)])
            self._models[n_new] = Reliabilities.of(self._votes, posterior)
        return self._models[n_new]

    def _likeliest(self, ballot: Ballot, codes: dict, posterior: np.ndarray) -> tuple[Any, float]:
        said = [ballot[name] for name in self.names if ballot.get(name) is not None]
        if not said:
            return None, 0.0
        best = posterior[: len(codes)].max()
        label = next(each for each in (*said, *codes) if posterior[codes[each]] >= best - 1e-9)
        return label, float(best)

    def _encode(self, ballot: Ballot, codes: dict) -> list[int]:
        return [codes.get(ballot.get(name), -1) for name in self.names]


def _numbered(codes: dict, labels: Iterable) -> dict:
    """Return `codes`, with the next numbers for those of `labels` that it lacks."""
    new = [label for label in dict.fromkeys(labels) if label is not None and label not in codes]
    return codes | {label: code for code, label in enumerate(new, len(codes))} if new else codes
