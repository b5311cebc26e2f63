"""Find near copies: one exposure saved again after re-encoding, resizing, cropping, mirroring, turning or a gamma.

Each image is compared in full only with the few whose signatures are nearest. Those that are linked form a group, and
the search goes round again between the groups, so that many copies of one image cannot hide each other.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from ..plugin import Array
from ..support.parallel import batched, run_tasks
from .chains import linked_sets
from .likeness import SIDE, likenesses
from .neighbours import Neighbours
from .signatures import Signatures, signatures
from .spilling import Spilled

__all__ = ["MIN_LIKENESS", "SAME_EXPOSURE", "SEARCH_VERSION", "SIDE", "Copy", "find_copies"]

SEARCH_VERSION = 3
"""Raise it when the same thumbnails could give other pairs: datasets and the audit cache by it."""
MIN_LIKENESS = 0.8
SAME_EXPOSURE = 0.9
"""Near copies that are less alike may be two exposures of one chest."""
_TRIES = 4
"""The most pairs that are compared between two groups, in one round."""
_FEW = 600
"""Among fewer groups than this, poorer matches are compared too, since that costs little."""
_CHUNK = 64


class Copy(NamedTuple):
    first: int
    second: int
    likeness: float
    """Phase agreement of fine detail after alignment: above 0.9 for one exposure, below 0.8 for two chests."""


def find_copies(thumbnails: Array | Spilled, jobs: int | None, *, split: int = 0) -> list[Copy]:
    """Near copies among `(n, SIDE, SIDE)` thumbnails; with `split`, only pairs across that position.

    The pairs link all the copies of an image, a few for each copy. They are not every pair of those copies.
    """
    if len(thumbnails) < 2:
        return []
    searches = [_Search(kind, split, jobs) for kind in signatures(thumbnails, jobs)]
    groups = np.arange(len(thumbnails))
    found: list[Copy] = []
    while any(search.is_stale(groups) for search in searches):
        for search in searches:
            chunks = batched(search.candidates(groups), _CHUNK)
            for copies in run_tasks(partial(_confirm, thumbnails, search.kind), chunks, jobs):
                found += copies
            groups = linked_sets(len(thumbnails), (copy[:2] for copy in found))
    return sorted(found)


class _Search:
    """The pairs that one kind of signature puts forward, round after round."""

    def __init__(self, kind: Signatures, split: int, jobs: int | None) -> None:
        self.kind = kind
        self._index = Neighbours(kind.vectors, split, jobs)
        self._sizes = np.zeros(len(kind.vectors), int)
        self._near = np.empty((0, 2), int)
        self._tried = np.empty(0, int)

    def is_stale(self, groups: Array) -> bool:
        return bool((np.bincount(groups)[groups] != self._sizes).any())

    def candidates(self, groups: Array) -> Array:
        """`(pairs, 2)` positions. An image looks again only if its own group or a neighbour's has grown."""
        sizes = np.bincount(groups)[groups]
        asking, self._sizes = sizes != self._sizes, sizes
        asking[self._near[asking[self._near[:, 1]], 0]] = True
        min_match = self.kind.min_match * min(1, (groups.max() + 1) / _FEW)
        near, matches = self._index.nearest(np.flatnonzero(asking), groups, min_match)
        self._near = np.concatenate([self._near[~asking[self._near[:, 0]]], near])
        return self._untried(near[np.argsort(-matches, kind="stable")], groups)

    def _untried(self, pairs: Array, groups: Array) -> Array:
        """Of `pairs`, which come best first, the first few between each two groups, unless compared before."""
        shape = (len(groups),) * 2
        codes, between = (np.ravel_multi_index(np.sort(ends).T, shape) for ends in (pairs, groups[pairs]))
        order = np.argsort(between, kind="stable")
        ranks = np.arange(len(order)) - np.searchsorted(between[order], between[order])
        fresh = np.setdiff1d(codes[order[ranks < _TRIES]], self._tried)
        self._tried = np.concatenate([self._tried, fresh])
        return np.column_stack(np.unravel_index(fresh, shape))


def _confirm(thumbnails: Array | Spilled, kind: Signatures, pairs: Array) -> list[Copy]:
    firsts, seconds = thumbnails[pairs.T]
    scores = likenesses(firsts, seconds, kind.poses(pairs, firsts, seconds)).tolist()
    return [
        Copy(first, second, round(likeness, 3))
        for (first, second), likeness in zip(pairs.tolist(), scores, strict=True)
        if likeness >= MIN_LIKENESS
    ]
