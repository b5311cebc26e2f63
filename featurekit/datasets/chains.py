"""Sets of images that copies link, directly or through others, and a word when one swallows much of a dataset."""

from collections.abc import Iterable, Iterator

import numpy as np

from ..plugin import Array
from .dataset import Dataset, swollen_rows
from .dataset import swollen_group as _sentence

__all__ = ["linked_sets", "swollen_group", "swollen_rows"]


def linked_sets(count: int, pairs: Iterable[tuple[int, int]]) -> Array:
    """Number each of `count` items by the set that `pairs` link it into."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    firsts, seconds = np.array(list(pairs), int).reshape(-1, 2).T
    graph = coo_array((np.ones(len(firsts)), (firsts, seconds)), shape=(count, count))
    return np.asarray(connected_components(graph, directed=False)[1])


def swollen_group(dataset: Dataset) -> Iterator[str]:
    """A sentence about the group that near copies have swollen, if there is one. It names no file."""
    yield from filter(None, [_sentence(dataset)])
