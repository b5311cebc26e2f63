"""A radiograph's pixels as every decoder gives them, with their limits: the levels that stand for black and white.

The limits come from the file or the array's type, never from the values.
"""

import struct
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..plugin import Levels
from ..support.arrays import Array
from ..support.errors import ImageError
from .transparency import alpha_channel, has_alpha

Spacing: TypeAlias = tuple[float, float]
"""Millimetres between rows, and between columns."""

NOT_AN_IMAGE = "not an image"
"""The reason for a valid file that holds no picture. It is left out, and is no failure."""
MAX_PIXELS = 100_000_000
_ROUNDING = 0.01
_FRAMES = {*range(0xC0, 0xD0), 0xF7} - {0xC4, 0xC8, 0xCC}
_FILL, _END = 0xFF, b"\xff\xd9"


class Scale(NamedTuple):
    """What is reliably known about the shape and the size of an image's pixels."""

    aspect: float = 1.0
    """A pixel's height divided by its width."""
    spacing: Spacing | None = None


@dataclass(frozen=True)
class Decoded:
    """An image's pixels, and what its header says."""

    pixels: Array
    """`(height, width)` grey or `(height, width, 3)` RGB; 8-bit, 16-bit or float32. Bone is bright."""
    facts: dict[str, str]
    """What the header says: `format`, `mode` and, for DICOM, all of `dicom.header.header_facts`."""


def check_header(width: int, height: int, frames: int) -> None:
    """Refuse a file that is too large or has several frames, before it is decoded."""
    if width * height > MAX_PIXELS:
        raise ImageError(f"it is {width}×{height}, past the limit of {MAX_PIXELS:,} pixels; shrink it")
    if frames > 1:
        raise ImageError(f"it is a multi-frame file ({frames} frames); save one radiograph per file")


def as_pixels(array: Any) -> Array:
    """Bring any image array to one of the forms of `Decoded.pixels`. Only `alpha_of` sees an alpha channel."""
    if isinstance(array, Levels):
        return described(as_pixels(array.pixels), spacing=array.spacing)
    if isinstance(array, _Described) and (array.limits or array.alpha):  # as a decoder gave it
        return array
    pixels = _without_alpha(array)
    if has_alpha(array):
        return described(pixels, alpha=partial(alpha_channel, array))
    if not hasattr(array, "mode") and np.shape(array)[2:] in ((2,), (4,)):
        return described(pixels, alpha=lambda: _without_alpha(np.asarray(array)[..., -1]))
    return pixels


def _without_alpha(array: Any) -> Array:
    """Convert an array or a Pillow image to grey or RGB pixels, or raise if it is no image."""
    if getattr(array, "mode", None) in ("P", "PA", "CMYK"):  # a Pillow image whose numbers are not levels
        array = array.convert("RGBA" if has_alpha(array) else "RGB")
    pixels = np.asanyarray(array)
    limits = stated_limits(pixels)
    pixels = np.asarray(pixels)
    if pixels.ndim == 3 and 1 <= pixels.shape[2] <= 4:
        pixels = pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., 0]
    elif pixels.ndim != 2:
        raise ImageError(f"an array of shape {pixels.shape} is not an image; give (height, width) or RGB")
    if not pixels.size or pixels.dtype.kind not in "buif":
        raise ImageError(f"an array of {pixels.size} {pixels.dtype} values is not an image; give numbers")
    if pixels.dtype not in (np.uint8, np.uint16):
        pixels = pixels.astype(np.float32)
        if not np.isfinite(pixels).all():
            raise ImageError("it holds NaN or infinite pixels; replace them")
    pixels = np.ascontiguousarray(pixels)
    return with_limits(pixels, *limits) if limits and limits != stated_limits(pixels) else pixels


class _Described(np.ndarray[Any, Any]):
    """Pixels with what their file says of them. Whatever is computed from them is a plain array."""

    limits: tuple[float, float] | None = None
    spacing: Spacing | None = None
    scale: Scale | None = None
    own_levels: Callable[[], Array] | None = None
    alpha: Callable[[], Array] | None = None
    turns: int = 0

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: Any = None, /) -> Any:
        return np.asarray(array)[()] if return_scalar else np.asarray(array)


def described(pixels: Array, **facts: Any) -> Array:
    """Return the same pixels, which now also carry these attributes of `_Described`."""
    carrier = pixels.view(_Described)
    vars(carrier).update(getattr(pixels, "__dict__", {}), **facts)
    return carrier


def with_limits(pixels: Array, black: float, white: float) -> Array:
    """Return the same pixels, which now carry their file's limits to `prepare`."""
    return described(pixels, limits=(float(black), float(white)))


def spacing_of(pixels: Array) -> Spacing | None:
    """Return the spacing that the file or the caller states, whether or not it is plausible."""
    return pixels.spacing if isinstance(pixels, _Described) else None


def scale_of(pixels: Array) -> Scale:
    """Return the scale that the decoder checked. A spacing that the caller gave in `Levels` is taken as it is."""
    if isinstance(pixels, _Described) and pixels.scale:
        return pixels.scale
    spacing = spacing_of(pixels)
    return Scale(spacing[0] / spacing[1], spacing) if spacing else Scale()


def alpha_of(pixels: Array) -> Array | None:
    """Return each pixel's opacity, or `None` if the image has no transparency."""
    return pixels.alpha() if isinstance(pixels, _Described) and pixels.alpha else None


def turns_of(pixels: Array) -> int:
    """Return the quarter turns, anticlockwise, that the image check gave the pixels. Their mask needs the same."""
    return pixels.turns if isinstance(pixels, _Described) else 0


def own_levels(pixels: Array) -> Array:
    """Return the file's own grey levels. Only a DICOM file's differ from its pixels, which are windowed for display."""
    return pixels.own_levels() if isinstance(pixels, _Described) and pixels.own_levels else pixels


def stated_limits(pixels: Any) -> tuple[float, float] | None:
    """Return the file's limits, or else the range of an 8-bit or 16-bit type. Wider types and floats state none."""
    limits = getattr(pixels, "limits", None)
    if limits:
        return limits[0], limits[1]
    if pixels.dtype.kind in "ui" and pixels.dtype.itemsize <= 2:
        least, most = bit_limits(8 * pixels.dtype.itemsize, signed=pixels.dtype.kind == "i")
        return float(least), float(most)
    return None


def limits_of(pixels: Array) -> tuple[float, float]:
    """Return the levels of black and white. Pixels that state no limits must run from 0 to 1."""
    limits = stated_limits(pixels)
    if limits:
        return limits
    if pixels.min() < -_ROUNDING or pixels.max() > 1 + _ROUNDING:
        raise ImageError(
            f"its levels run from {pixels.min():g} to {pixels.max():g} and their type has no bit depth; "
            "contrast=none needs uint8, uint16 or floats from 0 to 1, so convert it, or use contrast=minmax"
        )
    return 0.0, 1.0


def bit_limits(bits: int, *, signed: bool = False) -> tuple[int, int]:
    """Return the least and the greatest number of so many bits."""
    return (-(1 << (bits - 1)), (1 << (bits - 1)) - 1) if signed else (0, (1 << bits) - 1)


class Frame(NamedTuple):
    """The header of a JPEG or JPEG-LS stream, which Pillow reads only at 8 bits."""

    bits: int
    height: int
    width: int


def read_frame(data: bytes) -> Frame:
    """Return the bit depth and size. A stream with no end marker is refused, since a decoder would make up the rest."""
    at = 2
    while True:
        at = data.index(_FILL, at) + 1
        if data[at] in _FRAMES:
            break
        if data[at] not in (0, _FILL):
            at += 1 + int.from_bytes(data[at + 1 : at + 3])
    if data.rfind(_END, at) < 0:
        raise EOFError
    return Frame(*struct.unpack_from(">BHH", data, at + 3))
