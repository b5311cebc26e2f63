"""Pairs of pixels a fixed step apart."""

import numpy as np

from featurekit.plugin import Array, Image, Mask, kernel

DIRECTIONS = {"east": (0, 1), "southeast": (1, 1), "south": (1, 0), "southwest": (1, -1)}


def _both_ends(array: Array, offset: tuple[int, int]) -> tuple[Array, Array]:
    first, second = (
        tuple(
            slice(max(sign * step, 0), max(side + min(sign * step, 0), 0))
            for side, step in zip(array.shape, offset, strict=True)
        )
        for sign in (-1, 1)
    )
    return array[first], array[second]


def pixel_pairs(image: Image, mask: Mask | None, offset: tuple[int, int]) -> tuple[Image, Image, Mask | None]:
    """The first and the second pixel of every pair, and which pairs have both inside the mask."""
    return *_both_ends(image, offset), None if mask is None else np.logical_and(*_both_ends(mask, offset))


@kernel
def _count_pairs(first: Image, second: Image, inside: Mask | None, counts: Array) -> None:
    height, width = first.shape
    for r in range(height):
        for c in range(width):
            counts[np.uint16(first[r, c] << 8 | second[r, c])] += 1 if inside is None else inside[r, c]


def cooccurrence(image: Image, mask: Mask | None, offset: tuple[int, int]) -> Array:
    """256 × 256 counts of (level, level at `offset`)."""
    counts = np.zeros(256 * 256, np.uint32)
    _count_pairs(*pixel_pairs(image, mask, offset), counts)
    return counts.reshape(256, 256)
