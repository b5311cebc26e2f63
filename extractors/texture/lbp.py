"""Local binary patterns."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from featurekit.plugin import Array, Image, Mask, summing_kernel

from .histograms import EVERY_BYTE, CodeHistogram, rotated

_TIE = np.float64(1e-6)
_SINGLE_TIE = np.float32(1e-4)
"""Up to radius 2, a sample less its centre is (A + B√2) / 2 for small whole A and B: either 0, or at least 2e-4 from
it. float32 errs by less than 1e-4 here, so with this tolerance it gives the same bits as float64, faster."""
_UNIFORM = np.bitwise_count(EVERY_BYTE ^ rotated(EVERY_BYTE, 1)) <= 2
_UNIFORM_BINS: Array = np.where(_UNIFORM, np.cumsum(_UNIFORM) - 1, _UNIFORM.sum())


@summing_kernel
def _circle_codes(image: Image, radius: int, tie: Any, codes: Array) -> None:
    """Compare each pixel with 8 points on a circle around it, in the precision of `tie`."""
    real = type(tie)
    height, width = codes.shape
    reach = round(radius * np.sqrt(0.5), 12)
    near = int(reach)
    t = real(reach - near)
    # Bilinear sampling is separable: each row is shifted once to each side, into a ring of recent rows.
    span = 2 * radius + 1
    line = np.empty(width + 2 * radius, real)
    right, left = np.empty((span, width), real), np.empty((span, width), real)
    for y in range(height + 2 * radius):
        source = image[y]
        for c in range(len(line)):
            line[c] = source[c]
        for shifted, step in ((right[y % span], 1), (left[y % span], -1)):
            inner, outer = line[radius + step * near :], line[radius + step * (near + 1) :]
            for c in range(width):
                shifted[c] = inner[c] + t * (outer[c] - inner[c])
        if y < 2 * radius:
            continue
        middle, out = y - radius, codes[y - 2 * radius]
        centre, east, west = image[middle, radius:], image[middle, 2 * radius :], image[middle]
        north, south = image[middle - radius, radius:], image[y, radius:]
        for c in range(width):
            level = centre[c]
            out[c] = (east[c] >= level) | (north[c] >= level) << 2 | (west[c] >= level) << 4 | (south[c] >= level) << 6
        up, higher = (middle - near) % span, (middle - near - 1) % span
        down, lower = (middle + near) % span, (middle + near + 1) % span
        for c in range(width):
            least = real(centre[c]) - tie
            out[c] |= (
                (right[up, c] + t * (right[higher, c] - right[up, c]) >= least) << 1
                | (left[up, c] + t * (left[higher, c] - left[up, c]) >= least) << 3
                | (left[down, c] + t * (left[lower, c] - left[down, c]) >= least) << 5
                | (right[down, c] + t * (right[lower, c] - right[down, c]) >= least) << 7
            )


@dataclass(frozen=True)
class Lbp(CodeHistogram):
    """Uniform local binary patterns of 8 neighbours, 59 bins a cell.

    Ahonen, Hadid & Pietikäinen, IEEE TPAMI 28(12), 2006; Ojala, Pietikäinen & Mäenpää, TPAMI 24(7), 2002.
    """

    name = "lbp"
    version = 1

    grid: int = 7
    radius: int = 2
    """Distance from a pixel to its neighbours."""

    def __post_init__(self) -> None:
        self.require_between("radius", 1, 32)
        super().__post_init__()

    def smallest_side(self) -> int:
        return 2 * self.radius + 1

    def bins(self) -> Array:
        return _UNIFORM_BINS

    def codes(self, image: Image, mask: Mask | None) -> list[Array]:
        codes = np.empty([side - 2 * self.radius for side in image.shape], np.uint8)
        _circle_codes(image, self.radius, _SINGLE_TIE if self.radius <= 2 else _TIE, codes)
        return [codes]
