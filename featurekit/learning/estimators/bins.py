"""Columns cut into bins of about equal numbers of training rows, on which the forest searches for splits."""

from typing import NamedTuple, Self

import numpy as np

from ...plugin import Array
from ...support.kernels import kernel

BINS = 64
_COLUMNS = 64
"""How many are sorted at a time."""


class Bins(NamedTuple):
    codes: Array
    """`(columns, rows)`: each value's bin."""
    edges: Array
    """`(columns, BINS)`: a value is in a bin or an earlier one if it is at most that bin's edge."""

    @classmethod
    def of(cls, rows: Array) -> Self:
        codes, edges = np.empty(rows.shape[::-1], np.uint8), np.empty((rows.shape[1], BINS), np.float32)
        for start in range(0, rows.shape[1], _COLUMNS):
            some = slice(start, start + _COLUMNS)
            columns = np.ascontiguousarray(rows[:, some].T)
            _find_edges(np.sort(columns), edges[some])
            _find_codes(columns, edges[some], codes[some])
        return cls(codes, edges)


@kernel
def _find_edges(ordered: Array, edges: Array) -> None:
    """Equal values share the bin of their middle rank, so that a very common one has a bin to itself."""
    count = ordered.shape[1]
    for column in range(len(ordered)):
        values, start, done = ordered[column], 0, 0
        for stop in range(1, count + 1):
            if stop < count and values[stop] == values[start]:
                continue
            while (done + 1) * 2 * count <= (start + stop) * BINS:
                below = values[start - 1] if start else np.float32(-np.inf)
                middle = below / np.float32(2) + values[start] / np.float32(2)
                edges[column, done] = middle if middle < values[start] else below
                done += 1
            start = stop
        edges[column, done:] = np.inf


@kernel
def _find_codes(columns: Array, edges: Array, codes: Array) -> None:
    """Counting vectorises, which makes it quicker than a binary search."""
    for column in range(len(columns)):
        values, passed = columns[column], np.zeros(columns.shape[1], np.int32)
        for at in range(0, BINS, 4):
            a, b, c, d = edges[column, at : at + 4]
            for row in range(len(values)):
                passed[row] += (values[row] > a) + (values[row] > b) + (values[row] > c) + (values[row] > d)
        for row in range(len(values)):
            codes[column, row] = passed[row]
