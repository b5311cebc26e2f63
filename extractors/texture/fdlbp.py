"""Frequency decoded local binary patterns."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from featurekit.plugin import Array, Image, Mask, kernel

from .codes import neighbour_codes
from .histograms import CodeHistogram


@kernel
def _five_bands(image: Image, bands: Array) -> None:
    """Low pass, the two Laplacians (axes, diagonals) and the two Sobel filters, without their borders."""
    for r in range(len(image) - 2):
        top, middle, bottom = image[r], image[r + 1], image[r + 2]
        low, axes, diagonals = bands[0, r], bands[1, r], bands[2, r]
        vertical, horizontal = bands[3, r], bands[4, r]
        for c in range(len(low)):
            sides = top[c + 1] + middle[c] + middle[c + 2] + bottom[c + 1]
            corners = top[c] + top[c + 2] + bottom[c] + bottom[c + 2]
            low[c] = middle[c + 1] + sides + corners
            axes[c] = 4 * middle[c + 1] - np.int16(sides)
            diagonals[c] = 4 * middle[c + 1] - np.int16(corners)
        for c in range(len(low)):
            falling, rising = np.int16(top[c]) - bottom[c + 2], np.int16(top[c + 2]) - bottom[c]
            vertical[c] = falling + rising + 2 * (np.int16(top[c + 1]) - bottom[c + 1])
            horizontal[c] = falling - rising + 2 * (np.int16(middle[c]) - middle[c + 2])


@dataclass(frozen=True)
class Fdlbp(CodeHistogram):
    """Binary patterns of one low-pass and four high-pass images, mixed by two decoders.

    Dubey, Multimedia Tools and Applications 78, 2019.
    """

    name = "fdlbp"
    version = 1

    def smallest_side(self) -> int:
        return 5

    def parts(self) -> list[str]:
        return [f"{decoder}{channel}_" for decoder in ("laplace", "sobel") for channel in range(8)]

    def codes(self, image: Image, mask: Mask | None) -> Iterator[Array]:
        bands = np.empty((5, image.shape[0] - 2, image.shape[1] - 2), np.int16)
        _five_bands(image, bands)
        low, *high = [(~codes, codes) for codes in map(neighbour_codes, bands)]
        for first, second in (high[:2], high[2:]):
            for p, q, s in product(low, first, second):
                yield p & q & s
