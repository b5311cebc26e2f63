"""Haralick's texture features."""

from dataclasses import dataclass

import numpy as np

from featurekit.plugin import Array, Image, Mask, Vector, kernel

from .base import Texture
from .statistics import DIRECTIONS, cooccurrence, entropy

_NAMES = (
    *("angular_second_moment", "contrast", "correlation", "variance", "inverse_difference_moment"),
    *("sum_average", "sum_variance", "sum_entropy", "entropy", "difference_variance", "difference_entropy"),
    *("information_measure_1", "information_measure_2"),
)
_LEVELS = np.arange(256.0)
_SUMS = np.arange(511.0)


@kernel
def _project(counts: Array, marginal: Array, sums: Array, differences: Array, cells: Array) -> int:
    """Sum the symmetric matrix by row, by i + j and by |i − j|, and list its non-zero cells above the diagonal."""
    filled = 0
    for i in range(256):
        for j in range(i + 1, 256):
            count = counts[i, j] + counts[j, i]
            if count:
                marginal[i] += count
                marginal[j] += count
                sums[i + j] += 2 * count
                differences[j - i] += 2 * count
                cells[filled] = count
                filled += 1
        marginal[i] += 2 * counts[i, i]
        sums[2 * i] += 2 * counts[i, i]
        differences[0] += 2 * counts[i, i]
    return filled


def _features(counts: Array, levels: int) -> Vector:
    totals, cells = np.zeros((3, 511), np.int64), np.empty(256 * 255 // 2)
    filled = _project(counts, totals[0], totals[1], totals[2], cells)
    total = totals[0].sum()
    if not total:
        return np.zeros(len(_NAMES))
    marginal, sums, differences = totals[0, :256] / total, totals[1] / total, totals[2, :256] / total
    above, diagonal = cells[:filled] / total, 2 * counts.diagonal() / total
    mean = marginal @ _LEVELS
    variance = marginal @ (_LEVELS - mean) ** 2
    contrast = differences @ _LEVELS**2
    single, joint = entropy(marginal), 2 * entropy(above) + entropy(diagonal)
    return np.array(
        [
            2 * np.square(above).sum() + np.square(diagonal).sum(),
            contrast,
            1 - contrast / (2 * variance) if variance else 1,
            variance,
            differences @ (1 / (1 + _LEVELS**2)),
            2 * mean,
            sums @ (_SUMS - 2 * mean) ** 2,
            entropy(sums),
            joint,
            differences[:levels].var(),
            entropy(differences),
            (joint - 2 * single) / single if single else 0,
            np.sqrt(max(0, 1 - np.exp(-2 * (2 * single - joint)))),
        ]
    )


@dataclass(frozen=True)
class Haralick(Texture):
    """13 statistics of the symmetric co-occurrence matrix, averaged over four directions, as in mahotas.

    Haralick, Shanmugam & Dinstein, IEEE Trans. SMC 3(6), 1973.
    """

    name = "haralick"
    version = 1

    distance: int = 1

    def __post_init__(self) -> None:
        self.require_between("distance", 1, 256)
        super().__post_init__()

    def smallest_side(self) -> int:
        return self.distance + 1

    def by_direction(self, image: Image, mask: Mask | None) -> Array:
        """The features before averaging: east, south-east, south and south-west."""
        self.check(image, mask)
        levels = int((image if mask is None else image * mask).max()) + 1
        offsets = [(dr * self.distance, dc * self.distance) for dr, dc in DIRECTIONS.values()]
        return np.array([_features(cooccurrence(image, mask, offset), levels) for offset in offsets])

    def describe(self, image: Image, mask: Mask | None) -> Vector:
        return np.asarray(self.by_direction(image, mask).mean(axis=0))

    def columns(self) -> list[str]:
        return list(_NAMES)
