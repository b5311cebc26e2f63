"""Grey-level differences."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from featurekit.plugin import Image, Mask, Vector

from .histograms import EVERY_BYTE, count_codes
from .pairs import pixel_pairs
from .pool_part import PoolPart, level_range
from .statistics import statistics

_OFFSETS = {"east": (0, 10), "northeast": (-10, 10), "south": (10, 0), "northwest": (-10, -10)}


@dataclass(frozen=True)
class Gldm(PoolPart):
    """Statistics of the absolute differences of pixels 10 apart; not radiomics' dependence matrix.

    Weszka, Dyer & Rosenfeld, IEEE Trans. SMC 6(4), 1976.
    """

    name = "gldm"
    version = 1
    arrays = tuple(f"{direction}_" for direction in _OFFSETS)

    def summaries(self, image: Image, mask: Mask | None) -> Iterator[Vector]:
        _, span = level_range(image, mask)
        for offset in _OFFSETS.values():
            first, second, inside = pixel_pairs(image, mask, offset)
            differences = np.maximum(first, second) - np.minimum(first, second)
            yield statistics(EVERY_BYTE / span, counts=count_codes(differences, inside).ravel())
