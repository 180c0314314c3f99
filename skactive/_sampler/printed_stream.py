"""A stream on which Algorithm 1 as printed chooses the rows. It assumes that nothing drifts."""

import numpy as np

from skactive._learn.fit import predict_all
from skactive._run.strategy import Strategy
from skactive._sampler.chunk import Chunk
from skactive._sampler.stream import Stream
from skactive._utils.labels import union
from skactive._utils.pool import Examples, Pool, Source
from skactive._utils.rows import NO_ROWS, copy_of


class PrintedStream(Stream):
    """Its memory only holds T and the model. A chunk's `progress` is its pool."""

    def __init__(self, strategy: Strategy, declared: np.ndarray | None) -> None:
        super().__init__(strategy.settings, declared)
        self.strategy = strategy

    def settles_single_row(self, chunk: Chunk) -> bool:
        return False

    def label(self, chunk: Chunk, shuffle: bool) -> None:
        self._read_store(chunk)
        if chunk.progress is None:
            chunk.progress = Pool(chunk.given.X, self.declared, *self.memory.parts)
            chunk.progress.record(*chunk.labels(chunk.answers), Source.KNOWN)
            self.strategy.begin(chunk.progress)
        pool, pool.X = chunk.progress, chunk.given.X
        while chunk.termination == "exhausted":
            if chunk.open_round is None:
                most = min(max(self._n_left(chunk), 1), len(pool))
                chunk.open_round = self.strategy.propose(pool, int(most))
            if not len(chunk.open_round):
                break
            self._ask(chunk, chunk.open_round.tolist())
            self._enter_round(chunk)
        self.abandon(chunk)
        if pool.n_labels:
            model, inferred, codes, _ = self.strategy.conclude(pool)
            self.memory.begin_with(self.memory.parts[0], model)
            guesses = pool.classes.take(codes, mode="clip")
            chunk.guesses = [(np.arange(len(pool)), guesses, np.flatnonzero(~inferred))]
            chunk.final = predict_all(model, pool.X, self.settings.n_jobs)

    def abandon(self, chunk: Chunk) -> None:
        if (pool := chunk.progress) is not None:
            pool.X = chunk.given.X
            self._enter_round(chunk)
            if pool.n_labels:
                X, y = pool.labelled_examples()
                self.memory.parts, self.classes = [Examples(copy_of(X), y)], union(self.classes, y)

    def _enter_round(self, chunk: Chunk) -> None:
        pool, rows = chunk.progress, NO_ROWS if chunk.open_round is None else chunk.open_round
        pool.skip(rows)
        pool.record(*chunk.labels(rows.tolist()), Source.QUERIED)
        chunk.open_round = None
        self._read_store(chunk)
        chunk.history.append((self.strategy.rows_seen, len(chunk.asked), False, pool.n_labels))
