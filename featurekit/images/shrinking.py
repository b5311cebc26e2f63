"""Scale levels and resize by area in one step, with exactly the same arithmetic as OpenCV's `INTER_AREA`."""

import platform
from itertools import count

import cv2
import numpy as np

from ..plugin import Array
from ..support.kernels import kernel

_LARGE = 512 * 512
_WORTH_LOADING = 16
"""Loading Numba takes longer than it saves on a few images, so a process does this many large ones without it."""
_SAME_ROUNDING = platform.machine().lower() in ("x86_64", "amd64")
"""Elsewhere OpenCV may fuse each product with its sum."""
_STRIP = 256
_large_images = count()


def scaled(pixels: Array, black: float, span: float, size: int) -> Array:
    """`(pixels - black) / span` in float32, resized by area to a square of `size`, unless that is 0."""
    height, width = pixels.shape[:2]
    # OpenCV has other arithmetic for enlarging, and for whole factors.
    suits = pixels.ndim == 2 and 0 < size < min(height, width) and (height % size or width % size)
    if suits and _SAME_ROUNDING and pixels.size >= _LARGE and next(_large_images) >= _WORTH_LOADING:
        return _narrowed(_narrowed(pixels, black, span, size), 0, 1, size)
    levels: Array = np.subtract(pixels, black, dtype=np.float32)
    levels /= span
    return cv2.resize(levels, (size, size), interpolation=cv2.INTER_AREA) if size else levels


def _narrowed(pixels: Array, black: float, span: float, size: int) -> Array:
    """Shrink each row to `size`, and give it as a column: sums down the columns of a strip vectorise."""
    sources, weights = _overlaps(pixels.shape[1], size)
    sums = np.zeros((size, len(pixels)), np.float32)
    for top in range(0, len(pixels), _STRIP):
        strip = cv2.transpose(pixels[top : top + _STRIP])
        _add_rows(strip, sources, weights, np.float32(black), np.float32(span), sums, top)
    return sums


def _overlaps(length: int, size: int) -> tuple[Array, Array]:
    """The pixels that each of `size` cells covers, and their shares of it. A sliver counts for nothing."""
    scale = 1 / (size / length)
    starts = np.arange(size)[:, None] * scale
    sources = np.floor(starts) + np.arange(int(scale) + 2)
    overlaps = np.minimum(sources + 1, np.minimum(starts + scale, length)) - np.maximum(sources, starts)
    shares = np.where(overlaps > 1e-3, overlaps / np.minimum(scale, length - starts), 0)
    return sources.astype(np.intp), shares.astype(np.float32)


@kernel
def _add_rows(
    strip: Array, sources: Array, weights: Array, black: np.float32, span: np.float32, sums: Array, left: int
) -> None:
    for cell in range(len(sources)):
        total = sums[cell, left:]
        for part in range(sources.shape[1]):
            weight = weights[cell, part]
            if weight:
                row = strip[sources[cell, part]]
                for at in range(len(row)):
                    total[at] += (np.float32(row[at]) - black) / span * weight
