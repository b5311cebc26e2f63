"""How unlike the training images a new one is, in its layout and in each feature set.

Features alone miss a picture whose texture is ordinary, and the layout alone misses a new kind of processing.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..images.prepare import prepare
from ..learning.steps import Standardization
from ..support.arrays import Array
from ..support.parallel import run_tasks

ORDINARY = 0.99
_PARTS = 5
_SIDE = 16
_MOST_LAYOUTS = 32
_IMAGES_PER_LAYOUT = 20
_SMALL_CLUSTER = 1 / 3
"""A cluster with less than this proportion of the mean size is no layout, since a few bad images may form it."""
_FEWEST_IN_CLASS = 30
_TAIL = 3
"""The most that a limit lies above the median, in multiples of the way to the 90th percentile, on a log scale."""
_LEAST_CHEST_LAYOUT, _LEAST_CHEST_RATIO = 0.7, 2
"""The least limits for frontal chests: for the layout, and for features as a multiple of their median distance.

Severe disease at another hospital reaches nearly this far, and the image check refuses other pictures by itself.
"""


@dataclass(frozen=True)
class Novelty:
    """Measures how far an image lies from the training images."""

    layouts: Array
    """The centres of clusters of training thumbnails."""
    limits: Array
    """For each distance. `ORDINARY` of the held-out training images of each class are within all of them."""

    @classmethod
    def fit(
        cls,
        blocks: Sequence[Array],
        thumbnails: Array,
        groups: Array,
        strata: Array,
        jobs: int | None,
        *,
        of_chests: bool,
    ) -> Self:
        """Cluster the training thumbnails, and set each distance's limit on held-out images.

        `strata` has a column of booleans for each class.
        """
        from sklearn.cluster import KMeans

        shapes = np.array(list(map(_layout, thumbnails)))
        parts = np.unique(groups, return_inverse=True)[1] % _PARTS

        def cluster(rows: Array) -> Array:
            distinct = np.unique(shapes[rows], axis=0)
            count = min(_MOST_LAYOUTS, max(1, len(distinct) // _IMAGES_PER_LAYOUT))
            clusters = KMeans(count, n_init=1, random_state=0).fit(distinct)
            sizes = np.bincount(clusters.labels_, minlength=count)
            return _unit(clusters.cluster_centers_[sizes >= _SMALL_CLUSTER * sizes.mean()])

        def held_out(rows: Array) -> Array:
            scalings = [Standardization.of(block[~rows]) for block in blocks]
            return _distances(cluster(~rows), shapes[rows], scalings, [block[rows] for block in blocks])

        distances = np.concatenate(list(run_tasks(held_out, [parts == part for part in np.unique(parts)], jobs)))
        in_order = strata[np.argsort(parts, kind="stable")]
        classes = [distances[members] for members in in_order.T if members.sum() >= _FEWEST_IN_CLASS] or [distances]
        limits = np.max([_limit(own) for own in classes], axis=0)
        limits *= max(1, *(_limit((own / limits).max(axis=1)) for own in classes))
        if of_chests:
            typical = np.min([np.median(own[:, 1:], axis=0) for own in classes], axis=0)
            limits = np.maximum(limits, [_LEAST_CHEST_LAYOUT, *(_LEAST_CHEST_RATIO * typical)])
        [layouts] = run_tasks(cluster, [parts >= 0], 1)
        return cls(layouts, limits)

    def __call__(self, thumbnail: Array, scalings: Sequence[Standardization], blocks: Sequence[Array]) -> float:
        """Return one image's largest distance, as a multiple of its limit."""
        return float((_distances(self.layouts, _layout(thumbnail)[None], scalings, blocks) / self.limits).max())


def _limit(distances: Array) -> Array:
    """Return the `ORDINARY` quantile of each column, unless a few bad images have put it far above the rest."""
    median, high, top = np.maximum(np.quantile(distances, [0.5, 0.9, ORDINARY], axis=0, method="higher"), 1e-6)
    return np.asarray(np.minimum(top, median * (high / median) ** _TAIL))


def _unit(vectors: Array) -> Array:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-6))


def _layout(thumbnail: Array) -> Array:
    """Return a tiny thumbnail as a vector whose dot products are correlations."""
    levels = prepare(thumbnail, _SIDE).ravel().astype(np.float32)
    return _unit(levels - levels.mean())


def _distances(layouts: Array, shapes: Array, scalings: Sequence[Standardization], blocks: Sequence[Array]) -> Array:
    """Return one minus the correlation with the nearest layout, and each block's root mean square z-score."""
    spreads = [
        np.linalg.norm((block - scaling.mean) * scaling.factor, axis=1)
        for scaling, block in zip(scalings, blocks, strict=True)
    ]
    return np.column_stack([1 - (shapes @ layouts.T).max(axis=1), *spreads])
