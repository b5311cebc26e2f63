"""Codes from comparing each pixel with the eight that touch it."""

import numpy as np

from featurekit.plugin import Array, kernel

ANTICLOCKWISE = np.array([[8, 4, 2], [16, 0, 1], [32, 64, 128]], np.uint8)
READING_ORDER = np.array([[128, 64, 32], [16, 0, 8], [4, 2, 1]], np.uint8)


@kernel
def _compare(values: Array, least: Array, width: int, weights: Array, codes: Array) -> None:
    """On flattened images, as one long row: it vectorises better than many short ones."""
    top, middle, bottom, centre = values, values[width:], values[2 * width :], least[width + 1 :]
    north_west, north, north_east, west, _, east, south_west, south, south_east = weights
    for c in range(len(bottom) - 2):
        level = centre[c]
        code = (top[c] >= level) * north_west | (top[c + 1] >= level) * north | (top[c + 2] >= level) * north_east
        code |= (middle[c] >= level) * west | (middle[c + 2] >= level) * east
        code |= (bottom[c] >= level) * south_west | (bottom[c + 1] >= level) * south
        codes[c] = code | (bottom[c + 2] >= level) * south_east


def neighbour_codes(values: Array, weights: Array = ANTICLOCKWISE, tie: float = 0) -> Array:
    """Add the 3×3 `weights` of the neighbours that are at least the centre less `tie`. Drops the border."""
    height, width = values.shape
    codes = np.empty((height - 2, width), np.uint8)
    flat = values.ravel()
    _compare(flat, flat - tie if tie else flat, width, weights.ravel(), codes.ravel())
    return codes[:, :-2].copy()
