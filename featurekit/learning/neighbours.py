"""An exact search for the rows that are nearest to a query, in standardised features."""

from collections.abc import Sequence

import numpy as np

from ..support.arrays import Array
from ..support.parallel import row_slices
from .steps import Standardization

_SPARE = 32
"""How many more rows than asked for are measured again in float64, in case float32 rounding changed their order."""


class NeighbourIndex:
    """Rows whose blocks are standardised and weighted equally, as the bench's classifiers see them.

    The blocks are changed in place, so that a large matrix is held only once.
    """

    def __init__(self, blocks: Sequence[Array]) -> None:
        self._scalings = [Standardization.of(block) for block in blocks]
        self._blocks = blocks
        self._squared_lengths = np.zeros(len(blocks[0]), np.float32)
        for block, scaling in zip(blocks, self._scalings, strict=True):
            for rows in row_slices(len(block)):
                chunk = block[rows]
                chunk -= scaling.mean
                chunk *= scaling.factor
                self._squared_lengths[rows] += np.vecdot(chunk, chunk)

    def stored(self, row: int) -> list[Array]:
        """Return one of the indexed rows as a query."""
        return [block[row] for block in self._blocks]

    def new(self, vectors: Sequence[Array]) -> list[Array]:
        """Standardise a new row, which has a vector for each block, as a query."""
        return [scaling(vector) for scaling, vector in zip(self._scalings, vectors, strict=True)]

    def nearest(self, query: Sequence[Array], count: int, allowed: Array) -> tuple[Array, Array]:
        """Return the positions and distances of the nearest rows among those that `allowed` marks."""
        pairs = list(zip(self._blocks, query, strict=True))
        rough = self._squared_lengths - 2 * sum(block @ vector for block, vector in pairs)
        candidates = np.flatnonzero(allowed)
        if len(candidates) > count + _SPARE:
            candidates = np.sort(candidates[np.argpartition(rough[candidates], count + _SPARE)[: count + _SPARE]])
        squares = [np.square(block[candidates] - vector).sum(axis=1, dtype=np.float64) for block, vector in pairs]
        distances = np.sqrt(np.mean(squares, axis=0))
        order = np.argsort(distances, kind="stable")[:count]
        return candidates[order], distances[order]
