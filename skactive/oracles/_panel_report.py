"""What a panel has found out about its members and its rows."""

from dataclasses import dataclass
from math import isnan, nan
from typing import Any

from skactive._utils.terminal import printable
from skactive.oracles._panel_aggregator import Aggregator, Ballot

_ROWS_SHOWN = 5


@dataclass(frozen=True, repr=False)
class PanelReport:
    """See :meth:`PanelOracle.report`."""

    reliability: dict[str, float]
    n_answers: dict[str, int]
    labels: dict[Any, Any]
    confidence: dict[Any, float]
    disputed: dict[Any, Ballot]

    @classmethod
    def of(cls, aggregator: Aggregator, ids: list) -> "PanelReport":
        rows = dict(zip(ids, aggregator.hindsight(), strict=True))
        ballots = dict(zip(ids, aggregator.ballots, strict=True))
        disputed = [each for each in ids if len(set(ballots[each].values()) - {None}) > 1]
        heard = {
            name for row in aggregator.ballots for name, said in row.items() if said is not None
        }
        accuracies = zip(aggregator.names, aggregator.model.accuracy().tolist(), strict=True)
        return cls(
            {name: accuracy if name in heard else nan for name, accuracy in accuracies},
            {
                name: sum(name in ballot for ballot in aggregator.ballots)
                for name in aggregator.names
            },
            {each: label for each, (label, _) in rows.items()},
            {each: chance for each, (_, chance) in rows.items()},
            {each: ballots[each] for each in sorted(disputed, key=lambda each: rows[each][1])},
        )

    def __repr__(self) -> str:
        n_rows, n_answers = len(self.labels), sum(self.n_answers.values())
        lines = [f"{n_rows:,} rows from {n_answers:,} answers ({n_answers / n_rows:.1f} a row)."]
        lines += [self._member(name) for name in self.reliability]
        shown = list(self.disputed)[:_ROWS_SHOWN]
        lines.append(f"Disputed rows: {len(self.disputed):,}.{' The least sure:' if shown else ''}")
        lines += [self._dispute(each) for each in shown]
        return "\n".join(map(printable, lines))

    def _member(self, name: str) -> str:
        if isnan(self.reliability[name]):
            return f"  {name}: no label yet"
        return (
            f"  {name}: about {self.reliability[name]:.0%} right, {self.n_answers[name]:,} answers"
        )

    def _dispute(self, each: Any) -> str:
        said = ", ".join(
            f"{name} {'skipped' if label is None else repr(label)}"
            for name, label in self.disputed[each].items()
        )
        return f"  id {each!r}: {self.labels[each]!r} at {self.confidence[each]:.0%} ({said})"
