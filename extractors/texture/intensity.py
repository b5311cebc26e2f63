"""First-order statistics."""

from collections.abc import Iterator
from dataclasses import dataclass

from featurekit.plugin import Image, Mask, Vector

from .histograms import EVERY_BYTE, count_codes
from .pool_part import PoolPart, level_range
from .statistics import statistics


@dataclass(frozen=True)
class Intensity(PoolPart):
    """Statistics of the grey levels, stretched to run from 0 to 1.

    Part of the pool of Zargari Khuzani, Heidari & Shariati, Scientific Reports 11, 2021.
    """

    name = "intensity"
    version = 1
    arrays = ("",)

    def summaries(self, image: Image, mask: Mask | None) -> Iterator[Vector]:
        low, span = level_range(image, mask)
        yield statistics((EVERY_BYTE - low) / span, counts=count_codes(image, mask).ravel())
