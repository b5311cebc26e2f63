"""Pair unit vectors with their nearest few, in time that grows in step with their number.

A small set is searched whole. A large one is divided into cells, each around one of its vectors, and a vector is
compared only with the members of the cells nearest to it.
"""

from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from ..parallel import batched, run_tasks
from ..plugin import Array

_NEIGHBOURS = 3
_MIN_MATCH = 0.6
_WHOLE = 12_000
"""The most vectors that are searched whole."""
_CELL, _PROBES = 100, 64
"""A cell's mean size, and how many cells each vector is compared with."""
_ROWS, _COLUMNS = 512, 2048
"""The tile of matches that is in memory at a time."""
_PROBING_ROWS = 4096


class _Cells(NamedTuple):
    members: list[Array]
    centres: Array | None = None
    """`None` where every vector is compared with every cell."""


def near_pairs(vectors: Array, split: int, jobs: int | None) -> Array:
    """`(pairs, 2)` positions: each vector with its nearest few, if near at all. With `split`, only across it."""
    before, after = range(split), range(split, len(vectors))
    pairs: list[Array] = []
    for rows, columns in [(before, after), (after, before)] if split else [(after, after)]:
        cells = _divide(vectors, columns, jobs)
        blocks = batched(rows, _ROWS if cells.centres is None else _PROBING_ROWS)
        pairs += run_tasks(partial(_nearest, vectors, cells), map(np.array, blocks), jobs)
    return np.asarray(np.unique(np.sort(np.concatenate(pairs), axis=1), axis=0))


def _divide(vectors: Array, columns: range, jobs: int | None) -> _Cells:
    if len(columns) <= _WHOLE:
        return _Cells([np.array(columns)])
    centres = vectors[columns[::_CELL]]
    blocks = batched(columns, _ROWS)
    homes = np.concatenate(list(run_tasks(lambda block: (vectors[block] @ centres.T).argmax(axis=1), blocks, jobs)))
    return _Cells([columns.start + members for members in _by_cell(homes, len(centres))], centres)


def _by_cell(cells: Array, count: int) -> list[Array]:
    """Where each cell's number occurs."""
    return np.split(np.argsort(cells, kind="stable"), np.cumsum(np.bincount(cells, minlength=count))[:-1])


def _tiles(queries: Array, cells: _Cells) -> Iterator[tuple[Array, Array]]:
    """Some of the queries, and positions to compare them with."""
    askers = [np.arange(len(queries))]
    if cells.centres is not None:
        nearest = [
            np.argpartition(some @ cells.centres.T, -_PROBES)[:, -_PROBES:].ravel() for some in batched(queries, _ROWS)
        ]
        askers = [found // _PROBES for found in _by_cell(np.concatenate(nearest), len(cells.centres))]
    for asking, members in zip(askers, cells.members, strict=True):
        yield from product(batched(asking, _ROWS), batched(members, _COLUMNS))


def _nearest(vectors: Array, cells: _Cells, positions: Array) -> Array:
    queries = vectors[positions]
    best = np.full((len(queries), _NEIGHBOURS), _MIN_MATCH, np.float32)
    partners = np.full(best.shape, -1)
    for asking, members in _tiles(queries, cells):
        match = queries[asking] @ vectors[members].T
        # A row stays open while its best match in this tile displaces its worst partner so far.
        open_rows = np.flatnonzero(match.max(axis=1) > best[asking].min(axis=1))
        while len(open_rows):
            rows = asking[open_rows]
            column, worst = match[open_rows].argmax(axis=1), best[rows].argmin(axis=1)
            value = match[open_rows, column]
            match[open_rows, column] = -1
            better = value > best[rows, worst]
            kept = better & (members[column] != positions[rows])
            best[rows[kept], worst[kept]], partners[rows[kept], worst[kept]] = value[kept], members[column[kept]]
            open_rows = open_rows[better]
    return np.column_stack([positions.repeat(_NEIGHBOURS), partners.ravel()])[partners.ravel() >= 0]
