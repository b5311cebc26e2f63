"""A radiograph at its own depth, as every decoder gives it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..plugin import Array
from ..support.errors import ImageError
from .depth import stated_limits, with_limits

NOT_AN_IMAGE = "not an image"
"""The reason for a sound file that holds no picture. It is left out, and is no failure."""
MAX_PIXELS = 100_000_000


@dataclass(frozen=True)
class Decoded:
    pixels: Array
    """`(height, width)` grey or `(height, width, 3)` RGB; 8-bit, 16-bit or float32. Bone is bright."""
    facts: dict[str, str]
    """What the header says: `format`, `mode` and, for DICOM, all of `dicom_facts.header_facts`."""
    revised: bool = False
    """featurekit 0.2.0 read other pixels from this file, so what it stored for the file's hash is stale."""


def check_header(width: int, height: int, frames: int) -> None:
    if width * height > MAX_PIXELS:
        raise ImageError(f"it is {width}×{height}, past the limit of {MAX_PIXELS:,} pixels; shrink it")
    if frames > 1:
        raise ImageError(f"it is a multi-frame file ({frames} frames); save one radiograph per file")


def as_pixels(array: Any) -> Array:
    """Bring any image array to one of the forms of `Decoded.pixels`. An alpha channel is dropped."""
    if getattr(array, "mode", None) in ("P", "PA", "CMYK"):  # a Pillow image whose numbers are not levels
        array = array.convert("RGB")
    pixels = np.asanyarray(array)
    limits, pixels = stated_limits(pixels), np.asarray(pixels)
    if pixels.ndim == 3 and 1 <= pixels.shape[2] <= 4:
        pixels = pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., 0]
    elif pixels.ndim != 2:
        raise ImageError(f"an array of shape {pixels.shape} is no image; give (height, width) or RGB")
    if not pixels.size or pixels.dtype.kind not in "buif":
        raise ImageError(f"an array of {pixels.size} {pixels.dtype} values is no image; give numbers")
    if pixels.dtype not in (np.uint8, np.uint16):
        pixels = pixels.astype(np.float32)
        if not np.isfinite(pixels).all():
            raise ImageError("it holds NaN or infinite pixels; replace them")
    pixels = np.ascontiguousarray(pixels)
    return with_limits(pixels, *limits) if limits and limits != stated_limits(pixels) else pixels
