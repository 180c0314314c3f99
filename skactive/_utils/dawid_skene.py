"""Dawid and Skene's model of people who disagree, made to work from few answers.

A row has one true class, and each member answers from their own confusion matrix, independently
of the others. With 77 classes such a matrix has more cells than a job has rows. So it is drawn
towards a plain one, made of one number a class and of what the others confuse, by as much as the
member's answers allow. And a row is judged with its own part taken out of the cells, or a rare
answer would vouch for itself.

`votes` has a line for each row and a column for each member: a class's index, or -1 for none.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, rel_entr

# How many answers of each class the plain matrix may be worth.
_STRENGTHS = 4.0 ** np.arange(1, 6)
_MAX_ROUNDS = 200
_NEGLIGIBLE = 1e-3
_N_DRAWS = 128


class Reliabilities(NamedTuple):
    """The model's parameters.

    `shares[k]` of the rows are of class k, and member m calls them v with the chance `confusion[m,
    k, v]`.
    """

    shares: np.ndarray
    confusion: np.ndarray

    @classmethod
    def of(cls, votes: np.ndarray, posterior: np.ndarray) -> "Reliabilities":
        sizes, counts = _count(votes, posterior)
        return cls(sizes / sizes.sum(), counts / counts.sum(axis=2, keepdims=True))

    def posterior(self, votes: np.ndarray) -> np.ndarray:
        """Return the chance of each class for one row, which the model was not fitted on."""
        members = np.flatnonzero(votes >= 0)
        return _normalised(
            np.log(self.shares) + np.log(self.confusion[members, :, votes[members]]).sum(axis=0)
        )

    def accuracy(self) -> np.ndarray:
        return self.confusion.diagonal(axis1=1, axis2=2) @ self.shares

    def information(self) -> np.ndarray:
        """Return what each member's answer tells of the class. A reliably wrong one tells much."""
        answers = self.shares @ self.confusion
        return rel_entr(self.confusion, answers[:, None]).sum(axis=2) @ self.shares

    def gain(self, posterior: np.ndarray, unasked: list[int]) -> float:
        """Return how much asking all of `unasked` should raise the chance of a right verdict.

        Their answers are simulated given that the leading class is wrong. Only then is there
        anything to gain, so that few draws are enough.
        """
        leader = posterior.argmax()
        rivals = np.where(np.arange(len(posterior)) == leader, 0, posterior)
        draws = np.random.default_rng(0).random((len(unasked) + 1, _N_DRAWS, 1))
        truths = _pick(rivals, draws[0])
        scores = np.tile(np.log(posterior), (_N_DRAWS, 1))
        for member, draw in zip(unasked, draws[1:], strict=True):
            confusion = self.confusion[member]
            scores += np.log(confusion.T[_pick(confusion[truths], draw)])
        after = _normalised(scores)
        kept, others = after[:, leader], np.delete(after, leader, axis=1).sum(axis=1)
        return float(rivals.sum() * np.mean((after.max(axis=1) - kept) / np.maximum(kept, others)))


def _pick(weights: np.ndarray, uniform: np.ndarray) -> np.ndarray:
    totals = weights.cumsum(axis=-1)
    return (totals < uniform * totals[..., -1:]).sum(axis=-1)


def _normalised(scores: np.ndarray) -> np.ndarray:
    # The floor keeps every logarithm finite, on however large a panel.
    odds = np.exp(np.maximum(scores - scores.max(axis=-1, keepdims=True), -500))
    return odds / odds.sum(axis=-1, keepdims=True)


def infer_classes(votes: np.ndarray, n_classes: int) -> np.ndarray:
    """Return each row's posterior, by expectation-maximisation from a plain vote."""
    patterns, pattern_of, repeats = np.unique(
        votes, axis=0, return_inverse=True, return_counts=True
    )
    tally = (patterns[:, :, None] == np.arange(n_classes)).sum(axis=1)
    posterior = tally / np.maximum(tally.sum(axis=1, keepdims=True), 1)
    # At first a lone answer is left out: all that it could show is its giver agreeing with it.
    posterior[tally.sum(axis=1) < 2] = 0
    for _ in range(_MAX_ROUNDS):
        sizes, counts = _count(patterns, posterior * repeats[:, None])
        before, posterior = posterior, _leaving_out(patterns, posterior, sizes, counts)
        if np.abs(posterior - before).max(initial=0) < _NEGLIGIBLE:
            break
    posterior = posterior[pattern_of.ravel()]
    # With two classes, agreement cannot tell a panel from its mirror image. Take the better one.
    if n_classes == 2 and Reliabilities.of(votes, posterior).accuracy().mean() < 0.5:
        return posterior[:, ::-1]
    return posterior


def _count(votes: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the expected rows of each class and answers in each cell, priors included."""
    n_classes = weights.shape[1]
    seen = np.empty((votes.shape[1], n_classes, n_classes))
    for member, said in enumerate(votes.T):
        cells = said[said >= 0, None] + n_classes * np.arange(n_classes)
        sums = np.bincount(cells.ravel(), weights[said >= 0].ravel(), n_classes**2)
        seen[member] = sums.reshape(n_classes, n_classes)
    plain = _with_look_alikes(_plain(seen), seen)
    strengths = np.array(list(map(_likeliest_strength, seen, plain)))
    return weights.sum(axis=0) + 1, seen + plain * strengths[:, None, None]


def _plain(seen: np.ndarray) -> np.ndarray:
    """Return for each member a matrix in which a wrong answer's chance depends on it alone.

    That tells someone who always names the common class from someone who is mostly right.
    """
    n_classes = seen.shape[1]
    total = seen.sum(axis=(1, 2))[:, None]
    errors = seen.sum(axis=1) - seen.diagonal(axis1=1, axis2=2)
    # Before any evidence a member counts as right twice and wrong once.
    usual = (errors.sum(axis=1, keepdims=True) + 1) / (total + 3) / (n_classes - 1)
    # A class is a wrong answer only for rows of the others. One error at the usual rate is added.
    wrong = (errors + 1) / (total - seen.sum(axis=2) + 1 / usual)
    right = np.maximum(1 - wrong.sum(axis=1, keepdims=True) + wrong, 1 / (total + 3))
    plain = np.where(np.eye(n_classes, dtype=bool), right[:, None], wrong[:, None])
    return plain / plain.sum(axis=2, keepdims=True)


def _with_look_alikes(plain: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Move each member's errors towards the pairs of classes that the other members confuse."""
    expected = plain * seen.sum(axis=2, keepdims=True)
    # Two errors as expected are added, or a single slip would mark a pair.
    excess = (seen.sum(axis=0) - seen + 2) / (expected.sum(axis=0) - expected + 2)
    is_wrong = ~np.eye(seen.shape[1], dtype=bool)
    errors = plain * is_wrong
    moved = errors * excess
    moved *= errors.sum(axis=2, keepdims=True) / moved.sum(axis=2, keepdims=True)
    return np.where(is_wrong, moved, plain)


def _likeliest_strength(seen: np.ndarray, plain: np.ndarray) -> float:
    """Return how many answers the plain matrix is worth for one member.

    Each line of `seen` is Dirichlet-multinomial. Cells near zero add little but time.
    """
    strengths, is_used = _STRENGTHS[:, None], seen > _NEGLIGIBLE
    cells = _log_rising(strengths * plain[is_used], seen[is_used])
    lines = _log_rising(strengths, (seen * is_used).sum(axis=1))
    return _STRENGTHS[np.argmax(cells.sum(axis=1) - lines.sum(axis=1))]


def _log_rising(start: np.ndarray, count: np.ndarray) -> np.ndarray:
    """Return the log of start (start + 1) ..., with `count` factors.

    A fraction is the chance of one more factor. Put into the gamma function, the many small
    fractions would always speak for the plain matrix.
    """
    whole, fraction = np.divmod(count, 1)
    return gammaln(start + whole) - gammaln(start) + fraction * np.log(start + whole)


def _leaving_out(
    votes: np.ndarray, posterior: np.ndarray, sizes: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    """Return each row's new posterior, from the counts less the row's own part in them."""
    scores = np.log(sizes - posterior)
    for cells, said in zip(counts, votes.T, strict=True):
        rows = np.flatnonzero(said >= 0)
        own = posterior[rows]
        scores[rows] += np.log((cells.T[said[rows]] - own) / (cells.sum(axis=1) - own))
    return _normalised(scores)
