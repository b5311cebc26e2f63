"""A grey picture as stored words and a table of their levels, from which it shrinks without any full-size copy.

Stored rows were made with OpenCV's `INTER_AREA`, which adds the pixels of a row one at a time. The same products are
added here in the same order, but for all rows at once. That is several times as fast, and equal in every bit.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache

import cv2
import numpy as np

from ..support.arrays import Array

_LEAST_REDUCTION = 4
"""OpenCV is as fast where a side shrinks by a smaller factor."""
_LEAST_PIXELS = 1 << 20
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
        return cls(stored.view(f"u{stored.itemsize}"), table, used)

    @cached_property
    def pixels(self) -> Array:
        return cv2.LUT(self.words, self.table)

    def describes(self, pixels: Array) -> bool:
        """Return True for its own `pixels`, and False for a copy or a view of them that was turned or changed."""
        return bool(pixels.__array_interface__ == self.pixels.__array_interface__)

    def can_shrink(self, side: int) -> bool:
        """Return whether `shrunk` is faster than OpenCV, and equal to it. It has another rule for whole factors."""
        height, width = self.words.shape
        is_worthwhile = self.words.size >= _LEAST_PIXELS and 0 < _LEAST_REDUCTION * side <= min(height, width)
        return is_worthwhile and bool(height % side or width % side) and _rounds_like_opencv()

    def shrunk(self, side: int, change: Callable[[Array], Array]) -> Array:
        """Apply `change` to every level, and resize the picture by area to a square."""
        table = change(self.table)
        height, width = self.words.shape
        narrow = _averaged(lambda cell: cv2.LUT(self._columns[cell], table), (width, height), side)
        return _averaged(cv2.transpose(narrow).__getitem__, (height, side), side)

    @cached_property
    def _columns(self) -> Array:
        return cv2.transpose(self.words)


def _averaged(rows_of: Callable[[slice], Array], shape: tuple[int, int], count: int) -> Array:
    """Reduce an array of this shape to `count` rows. `rows_of` gives a few of its rows at a time."""
    means = np.empty((count, shape[1]), np.float32)
    for mean, (cell, weights) in zip(means, _cells(shape[0], count), strict=True):
        np.einsum("i,ij->j", weights, rows_of(cell), out=mean)
    return means


@lru_cache(32)
def _cells(length: int, count: int) -> list[tuple[slice, Array]]:
    """Divide an axis into `count` equal cells. Return the pixels that each covers, and their weights."""
    step = 1 / (count / length)
    starts = step * np.arange(count)[:, None]
    positions = np.floor(starts) + np.arange(math.ceil(step) + 1)
    covered = np.minimum(positions + 1, np.minimum(starts + step, length)) - np.maximum(positions, starts)
    weights = (covered / np.minimum(step, length - starts)).astype(np.float32)
    counted = covered > _NEGLIGIBLE
    begins = counted.argmax(axis=1).tolist()
    spans = zip(positions[:, 0].astype(int).tolist(), begins, counted.sum(axis=1).tolist(), weights, strict=True)
    return [(slice(first + at, first + at + size), row[at : at + size]) for first, at, size, row in spans]


@cache
def _rounds_like_opencv() -> bool:
    """Return False on a machine where only one of NumPy and OpenCV fuses a multiplication with an addition."""
    words = np.random.default_rng(0).integers(0, 256, (131, 173), np.uint8)
    levels = np.arange(256)
    sample = Indexed.of(words, levels, np.sqrt(levels))
    expected = cv2.resize(sample.pixels, (21, 21), interpolation=cv2.INTER_AREA)
    return np.array_equal(sample.shrunk(21, np.asarray), expected)
