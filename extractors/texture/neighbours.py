"""Codes from comparing each pixel with the eight that touch it."""

import numpy as np

from featurekit.plugin import Array, kernel

ANTICLOCKWISE = ((0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1), (1, 0), (1, 1))


@kernel
def _compare(values: Array, least: Array, offsets: tuple[tuple[int, int], ...], codes: Array) -> None:
    for r in range(len(codes)):
        out, centre = codes[r], least[r + 1, 1:]
        for bit, (dr, dc) in enumerate(offsets):
            neighbour, weight = values[r + 1 + dr, 1 + dc :], np.uint8(1 << bit)
            for c in range(len(out)):
                out[c] |= weight if neighbour[c] >= centre[c] else np.uint8(0)


def neighbour_codes(
    values: Array, offsets: tuple[tuple[int, int], ...] = ANTICLOCKWISE, tie: float = 0
) -> Array:
    """Bit k is set where the neighbour at `offsets[k]` is at least the centre less `tie`. Drops the border."""
    codes = np.zeros([side - 2 for side in values.shape], np.uint8)
    _compare(values, values - tie if tie else values, offsets, codes)
    return codes
