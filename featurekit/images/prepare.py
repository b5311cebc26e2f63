"""From decoded pixels to what an extractor sees: grey, resized, stretched, 8 bits."""

import math
from collections.abc import Callable
from typing import TypeAlias

import cv2
import numpy as np

from ..plugin import Contrast
from ..support.arrays import Array, Image, Mask
from ..support.errors import ImageError
from .radiograph import indexed_of, limits_of

Size: TypeAlias = int | Callable[[Array], Array]
"""The side of a square to resize to by area (0 keeps the image's size), or a function that resizes float32 levels."""

MIN_MASK_SHARE = 0.01
_ASPECT_TOLERANCE = 0.02
_BLANK_SHARE = 0.99
_FLAT = 1e-5
"""A range of levels below this proportion of the whole is only rounding, which a stretch would turn into texture."""


def to_grey(pixels: Array) -> Array:
    """Return grey levels at the input's own depth, so that equal channels give exactly that channel."""
    return pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)


def prepare(pixels: Array, size: Size, contrast: Contrast = "minmax", *, colour: bool = False) -> Image:
    """Resize `(height, width)` or RGB pixels to `size`, and round to 8 bits."""
    image = _rounded(*_stretched(pixels, size, contrast, colour=colour))
    if contrast in ("equalize", "clahe") and image.any():
        even = cv2.equalizeHist if contrast == "equalize" else cv2.createCLAHE(2.0, (8, 8)).apply
        image = cv2.merge([even(channel) for channel in cv2.split(image)])
    return image


def _rounded(levels: Array, span: float) -> Array:
    """Round levels from 0 to `span` to 8 bits. A flat image, whose span is 0, becomes black."""
    return cv2.convertScaleAbs(levels, alpha=255 / span) if span else np.zeros(levels.shape, np.uint8)


def prepare_levels(pixels: Array, size: Size, contrast: Contrast = "minmax") -> Array:
    """Prepare an image as `prepare` does, but as unrounded grey float32.

    With `none`, the levels are left as they are.
    """
    if contrast == "none":
        return _resized(np.array(to_grey(pixels), np.float32, order="C"), size)
    if contrast != "minmax":  # equalising is defined on 256 levels
        return prepare(pixels, size, contrast).astype(np.float32)
    levels, span = _stretched(pixels, size, contrast, colour=False)
    return levels / np.float32(span) * np.float32(255) if span else np.zeros_like(levels)


def _stretched(pixels: Array, size: Size, contrast: Contrast, *, colour: bool) -> tuple[Array, float]:
    """Return resized float32 levels in which 0 is black, and the level that is white, or 0 for a flat image."""
    limits = limits_of(pixels) if contrast == "none" else None
    indexed = indexed_of(pixels)
    if indexed and not callable(size) and indexed.can_shrink(size):
        levels = indexed.shrunk(size, lambda table: _normalised(table, *(limits or _range(indexed.used))))
        levels = _with_channels(levels, colour=colour)
    else:
        pixels = _with_channels(pixels, colour=colour)
        levels = _resized(_normalised(pixels, *(limits or _range(pixels))), size)
    low, high = (0.0, 1.0) if limits else _range(levels)
    if high - low < _FLAT:
        return levels, 0.0
    levels -= low
    return levels, high - low


def _with_channels(pixels: Array, *, colour: bool) -> Array:
    if not colour:
        return to_grey(pixels)
    return cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB) if pixels.ndim == 2 else pixels


def _normalised(pixels: Array, black: float, white: float) -> Array:
    """Return float32 levels from 0 to 1. Doing this first gives the same numbers for any exact rescaling of levels."""
    levels: Array = np.array(pixels, np.float32)
    if black:  # it is usually 0, which saves a pass over a large image
        levels -= black
    levels /= (white - black) or 1
    return levels


def _resized(levels: Array, size: Size) -> Array:
    if callable(size):
        return size(levels)
    return cv2.resize(levels, (size, size), interpolation=cv2.INTER_AREA) if size else levels


def _range(pixels: Array) -> tuple[float, float]:
    return float(pixels.min()), float(pixels.max())


def fitted(mask: Mask, image_shape: tuple[int, ...]) -> Mask:
    """Return the mask, after checking that it has the image's aspect ratio."""
    height, width = mask.shape
    image_height, image_width = image_shape[:2]
    slack = _ASPECT_TOLERANCE + 1 / min(height, width)
    if abs(np.log(height * image_width / (width * image_height))) > slack:
        raise ImageError(
            f"its mask is {width}×{height} but it is {image_width}×{image_height}; "
            "save the mask with the image's aspect ratio"
        )
    return mask


def resize_mask(mask: Mask, shape: tuple[int, ...]) -> Mask:
    """Return the mask at `(height, width)`, with smooth edges."""
    shrinking = shape[0] * shape[1] < mask.size
    method = cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR
    levels = cv2.resize(mask.astype(np.uint8) * np.uint8(255), (shape[1], shape[0]), interpolation=method)
    return np.asarray(levels > 127)


def select_region(inside: Mask, region: str, least: float = MIN_MASK_SHARE) -> Mask:
    """Return the pixels that an extractor should count.

    They must be at least one, and the share `least` of the image.
    """
    chosen = inside if region == "inside" else ~inside
    if min(np.count_nonzero(inside), np.count_nonzero(chosen)) < max(1, least * inside.size):
        raise ImageError(
            f"its mask covers {inside.mean():.1%} of it, which leaves nearly nothing to measure; "
            "check the image and its mask"
        )
    return chosen


def is_blank(thumbnail: Image) -> bool:
    """Return True if nearly all of a thumbnail has one level. A marker or a stray pixel does not make a picture."""
    levels = thumbnail.tobytes()
    others = math.ceil((1 - _BLANK_SHARE) * thumbnail.size)
    commonest = sorted(levels[: 2 * others + 1])[others]  # if it is blank, most of these have that level
    return levels.count(commonest) >= _BLANK_SHARE * len(levels)
