"""Grey-level co-occurrence."""

from collections.abc import Iterator
from dataclasses import dataclass

from featurekit.plugin import Image, Mask, Vector

from .pairs import DIRECTIONS, cooccurrence
from .pool_part import PoolPart
from .statistics import statistics


@dataclass(frozen=True)
class Glcm(PoolPart):
    """Statistics of the filled cells of four co-occurrence matrices, each scaled to sum to 1.

    Haralick, Shanmugam & Dinstein, IEEE Trans. SMC 3(6), 1973.
    """

    name = "glcm"
    version = 1
    arrays = tuple(f"{direction}_" for direction in DIRECTIONS)

    def summaries(self, image: Image, mask: Mask | None) -> Iterator[Vector]:
        for offset in DIRECTIONS.values():
            counts = cooccurrence(image, mask, offset)
            filled = counts[counts > 0]
            shares = filled / filled.sum()
            yield statistics(shares, shares=shares)
