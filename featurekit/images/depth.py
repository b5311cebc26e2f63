"""The levels that stand for black and white. They come from the file or the array's type, never from the values."""

from typing import Any

import numpy as np

from ..plugin import Array
from ..support.errors import ImageError

_ROUNDING = 0.01


class _Limited(np.ndarray[Any, Any]):
    """Pixels whose type does not tell their limits. Whatever is computed from them is a plain array."""

    limits: tuple[float, float] | None = None

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False, /) -> Any:
        return np.asarray(array)[()] if return_scalar else np.asarray(array)


def with_limits(pixels: Array, black: float, white: float) -> Array:
    """The same pixels, which now carry their file's limits to `prepare`."""
    limited = pixels.view(_Limited)
    limited.limits = (float(black), float(white))
    return limited


def stated_limits(pixels: Any) -> tuple[float, float] | None:
    """The file's limits, or else the range of an 8-bit or 16-bit type. Wider types and floats state none."""
    if limits := getattr(pixels, "limits", None):
        return (limits[0], limits[1])
    if pixels.dtype.kind in "ui" and pixels.dtype.itemsize <= 2:
        return float(np.iinfo(pixels.dtype).min), float(np.iinfo(pixels.dtype).max)
    return None


def limits_of(pixels: Array) -> tuple[float, float]:
    """Black and white. Pixels that state no limits must run from 0 to 1."""
    if limits := stated_limits(pixels):
        return limits
    if pixels.min() < -_ROUNDING or pixels.max() > 1 + _ROUNDING:
        raise ImageError(
            f"its levels run from {pixels.min():g} to {pixels.max():g} and their type has no bit depth; "
            "contrast=none needs uint8, uint16 or floats from 0 to 1, so convert it, or use contrast=minmax"
        )
    return 0.0, 1.0


def bit_limits(bits: int, *, signed: bool = False) -> tuple[int, int]:
    """The least and the greatest number of so many bits."""
    return (-(1 << (bits - 1)), (1 << (bits - 1)) - 1) if signed else (0, (1 << bits) - 1)
