"""A grey picture as stored words and a table of their levels, from which it shrinks without any full-size copy.

Stored rows were made with OpenCV's `INTER_AREA`, which adds the pixels of a row one at a time. The same products are
added here in the same order, but for four rows at once. That is several times as fast, and equal in every bit.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache

import cv2
import numpy as np

from ..support.arrays import Array
from ..support.kernels import kernel

_LEAST_REDUCTION = 4
"""OpenCV is as fast where a side shrinks by a smaller factor."""
_LEAST_PIXELS = 1 << 21
"""A smaller picture gains too little to make up for loading Numba."""
_NEGLIGIBLE = 1e-3
"""OpenCV ignores a pixel of which a cell covers no more than this."""


@dataclass(frozen=True)
class Indexed:
    """The picture `table[words]`."""

    words: Array
    """Unsigned integers of 8 or 16 bits."""
    table: Array
    """A float32 level for every word of that type."""
    used: Array
    """The levels from that of the least word in the picture to that of the greatest."""

    @classmethod
    def of(cls, stored: Array, values: Array, levels: Array) -> "Indexed":
        """Make the picture in which each of the sorted `values` of `stored` has the corresponding level."""
        used = np.asarray(levels, np.float32)
        table = np.zeros(1 << (8 * stored.itemsize), np.float32)
        table[values] = used  # a negative value counts from the end, as its unsigned word does
        words = stored.view(f"u{stored.itemsize}")
        words.flags.writeable = False  # Numba would compile its kernel again for each kind of array
        return cls(words, table, used)

    @cached_property
    def pixels(self) -> Array:
        return cv2.LUT(self.words, self.table)

    def describes(self, pixels: Array) -> bool:
        """Return True for its own `pixels`, and False for a copy or a view of them that was turned or changed."""
        return bool(pixels.__array_interface__ == self.pixels.__array_interface__)

    def can_shrink(self, side: int) -> bool:
        """Return whether `shrunk` is faster than OpenCV, and equal to it."""
        is_large = self.words.size >= _LEAST_PIXELS and 0 < _LEAST_REDUCTION * side <= min(self.words.shape)
        return is_large and _rounds_like_opencv()

    def shrunk(self, side: int, change: Callable[[Array], Array]) -> Array:
        """Apply `change` to every level, and resize the picture by area to a square."""
        table = change(self.table)
        height, width = self.words.shape
        if height % side == width % side == 0:  # OpenCV then adds up each whole cell, which is fast already
            bands = (cv2.LUT(band, table) for band in np.split(self.words, side))
            return np.vstack([cv2.resize(band, (side, 1), interpolation=cv2.INTER_AREA) for band in bands])
        narrow = np.empty((height, side), np.float32)
        _average_along_rows(self.words, table, *_cells(width, side), narrow)
        starts, _, weights = _cells(height, side)
        square = np.zeros((side, side), np.float32)
        for offset, weight in enumerate(weights.T):
            square += narrow.take(starts + offset, axis=0, mode="clip") * weight[:, None]
        return square


@kernel
def _average_along_rows(words: Array, table: Array, starts: Array, sizes: Array, weights: Array, means: Array) -> None:
    """Fill `means` with the weighted sum of the levels in each cell of each row.

    Each addition must wait for the last one, so four rows are added side by side. The last four may overlap others.
    """
    for block in range(0, len(words), 4):
        row = min(block, len(words) - 4)
        first, second, third, fourth = words[row], words[row + 1], words[row + 2], words[row + 3]
        for cell in range(len(starts)):
            sum1 = sum2 = sum3 = sum4 = np.float32(0)
            for offset in range(sizes[cell]):
                column = np.uint64(starts[cell] + offset)  # an unsigned index needs no test for a negative one
                weight = weights[cell, offset]
                sum1 += table[first[column]] * weight
                sum2 += table[second[column]] * weight
                sum3 += table[third[column]] * weight
                sum4 += table[fourth[column]] * weight
            means[row, cell] = sum1
            means[row + 1, cell] = sum2
            means[row + 2, cell] = sum3
            means[row + 3, cell] = sum4


@lru_cache(32)
def _cells(length: int, count: int) -> tuple[Array, Array, Array]:
    """Divide an axis into `count` equal cells. Return each one's first pixel, number of pixels, and their weights."""
    step = 1 / (count / length)
    edges = step * np.arange(count)[:, None]
    starts = np.floor(edges) + (np.floor(edges) + 1 - edges <= _NEGLIGIBLE)
    positions = starts + np.arange(math.ceil(step) + 1)
    covered = np.minimum(positions + 1, np.minimum(edges + step, length)) - np.maximum(positions, edges)
    is_counted = covered > _NEGLIGIBLE
    weights = np.where(is_counted, covered / np.minimum(step, length - edges), 0)
    return starts.ravel().astype(np.int64), is_counted.sum(axis=1), weights.astype(np.float32)


@cache
def _rounds_like_opencv() -> bool:
    """Return False where OpenCV was compiled to fuse a multiplication with an addition, which rounds otherwise."""
    words = np.random.default_rng(0).integers(0, 256, (131, 173), np.uint16)
    levels = np.arange(256)
    sample = Indexed.of(words, levels, np.sqrt(levels))
    expected = cv2.resize(sample.pixels, (21, 21), interpolation=cv2.INTER_AREA)
    return np.array_equal(sample.shrunk(21, np.asarray), expected)
