"""Sets of images that copies link, directly or through others, and a word when one swallows much of a dataset."""

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np

from ..plugin import Array
from ..support.display import counted
from ..support.text import normalise
from .dataset import Dataset

_MIN_SHARE, _MIN_IMAGES = 0.25, 10
"""A group is swollen from this size, which is more than one fold of five."""


def linked_sets(count: int, pairs: Iterable[tuple[int, int]]) -> Array:
    """Number each of `count` items by the set that `pairs` link it into."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    firsts, seconds = np.array(list(pairs), int).reshape(-1, 2).T
    graph = coo_array((np.ones(len(firsts)), (firsts, seconds)), shape=(count, count))
    return np.asarray(connected_components(graph, directed=False)[1])


def swollen_rows(dataset: Dataset) -> list[int]:
    """The images of the largest group that near copies have swollen, if there is one."""
    copied = {key for first, second, _ in dataset.copies for key in (first, second)}
    sizes = Counter(dataset.groups)
    chained = {group for group, key in zip(dataset.groups, dataset.keys, strict=True) if key in copied}
    largest = max(sorted(chained), key=sizes.__getitem__, default=None)
    rows = [row for row, group in enumerate(dataset.groups) if group == largest]
    visits = Counter(normalise(dataset.patients[row]) for row in rows if dataset.patients[row])
    one_patient = 2 * max(visits.values(), default=0) > len(rows)
    return [] if one_patient or len(rows) < max(_MIN_IMAGES, _MIN_SHARE * len(dataset)) else rows


def swollen_group(dataset: Dataset) -> Iterator[str]:
    """A sentence about the group that near copies have swollen, if there is one. It names no file."""
    if rows := swollen_rows(dataset):
        yield (
            f"A chain of near copies links {len(rows)} of the {len(dataset)} images of '{dataset.name}' into one "
            f"group, which no split divides, so the dataset has only {counted(len(set(dataset.groups)), 'group')}."
        )
