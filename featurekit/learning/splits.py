"""Assign whole groups to folds, so that each fold has its share of every class."""

from collections.abc import Sequence

import numpy as np

from ..plugin import Array


def assign_folds(y: Array, groups: Array, shares: Sequence[float], seed: int | Sequence[int]) -> Array:
    """Give each row a part, numbered like `shares`, the fraction of every class that each part should get.

    Groups go in a random order, except that those large enough to unbalance a part go first.

    >>> assign_folds(np.array([0, 0, 1, 1]), np.arange(4), [0.5, 0.5], seed=0).sum().item()
    2
    """
    group_of = np.unique(groups, return_inverse=True)[1]
    counts = np.zeros((group_of.max() + 1, y.max() + 1))
    np.add.at(counts, (group_of, y), 1)
    counts /= np.maximum(counts.sum(axis=0), 1)
    target = np.asarray(shares)
    random = np.random.default_rng(seed)
    bulk = counts.max(axis=1) * random.uniform(0.5, 1.5, len(counts))
    order = random.permutation(len(counts))
    order = order[np.argsort(-np.where(bulk > 0.1 * target.min(), bulk, 0)[order], kind="stable")]

    filled = np.zeros((len(target), counts.shape[1]))
    part_of = np.empty(len(counts), int)
    for group in order:
        part_of[group] = part = np.argmin(filled @ counts[group] + 1e-9 * counts[group].sum() * filled.sum(axis=1))
        filled[part] += counts[group] / target[part]
    return part_of[group_of]
