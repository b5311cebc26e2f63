"""The pixels that are no part of a DICOM picture: padding (PS3.3 C.7.5.1.1.2), and what shutters cover (C.7.6.11)."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from ...support.arrays import Array, Mask
from .header import number, numbers

_EDGES = ("LeftVertical", "RightVertical", "UpperHorizontal", "LowerHorizontal")


def padding(file: Any, words: Array, stored: Array) -> Mask | None:
    """Return the padding pixels.

    `words` still have their unused bits, since writers pad 12-bit data with -32768 too.
    """
    ends = np.array(numbers(file, "PixelPaddingValue")[:1], int)
    if not ends.size:
        return None
    ends = np.append(ends, int(number(file, "PixelPaddingRangeLimit", ends[0])))
    if words.itemsize == 2:  # writers confuse US and SS, but the bits are the same
        ends = ends.astype(words.dtype)
    low, high = sorted(ends.tolist())
    padded: Mask = (stored >= low) & (stored <= high)
    return padded if words is stored else padded | ((words >= low) & (words <= high))


def shuttered(file: Any) -> Mask | None:
    """Return the pixels outside any shutter.

    A shutter that is incomplete, or that would hide everything, is ignored.
    """
    shapes = {"RECTANGULAR": _rectangle, "CIRCULAR": _circle, "POLYGONAL": _polygon}
    named = str(file.get("ShutterShape") or "").upper()
    # Rows and columns count from 1, and an edge is inside its shape.
    rows, columns = np.ogrid[1 : file.Rows + 1, 1 : file.Columns + 1]
    openings = [opening(file, rows, columns) for name, opening in shapes.items() if name in named]
    covers = [~opening for opening in openings if opening is not None and np.count_nonzero(opening) > 1]
    return np.logical_or.reduce(covers) if covers else None


def shutter_brightness(file: Any) -> float:
    """Return the brightness of the shutters, from 0 for black to 1 for white."""
    return number(file, "ShutterPresentationValue", 0) / 0xFFFF


def _rectangle(file: Any, rows: Array, columns: Array) -> Mask | None:
    """Return the opening of a rectangular shutter, or `None` if an edge is missing."""
    left, right, upper, lower = (numbers(file, f"Shutter{edge}Edge") for edge in _EDGES)
    if not (left and right and upper and lower):
        return None
    return np.asarray((columns >= left[0]) & (columns <= right[0]) & (rows >= upper[0]) & (rows <= lower[0]))


def _circle(file: Any, rows: Array, columns: Array) -> Mask | None:
    """Return the opening of a circular shutter.

    The radius counts pixels along a row, so with oblong pixels the circle spans another number of rows.
    """
    centre = numbers(file, "CenterOfCircularShutter")
    radius = number(file, "RadiusOfCircularShutter", 0)
    if len(centre) != 2:
        return None
    sizes = (numbers(file, keyword) for keyword in ("PixelAspectRatio", "PixelSpacing", "ImagerPixelSpacing"))
    height, width = next((size for size in sizes if len(size) == 2 and min(size) > 0), (1, 1))
    return np.asarray((columns - centre[1]) ** 2 <= radius**2 - ((rows - centre[0]) * (height / width)) ** 2)


def _polygon(file: Any, rows: Array, columns: Array) -> Mask | None:
    """Return the opening of a polygonal shutter, or `None` if its vertices are incomplete."""
    vertices = numbers(file, "VerticesOfThePolygonalShutter")
    if len(vertices) < 6 or len(vertices) % 2:
        return None
    points = np.array(vertices, np.int32).reshape(-1, 2)[:, ::-1] - 1
    return np.asarray(cv2.fillPoly(np.zeros((rows.size, columns.size), np.uint8), [points], 1) > 0)


def visible_index(pixels: Array, masks: list[Mask]) -> Any:
    """Return an index of what no mask hides, or of everything where they hide it all."""
    return ... if not masks or (hidden := np.logical_or.reduce(masks)).all() else ~hidden


def paint_over(pixels: Array, covers: Sequence[tuple[Mask | None, float]]) -> bool:
    """Paint each mask between the least visible level (0) and the greatest (1), so that it never sets the contrast.

    Returns whether any pixel changed.
    """
    used = [(mask, share) for mask, share in covers if mask is not None and mask.any()]
    if not used:
        return False
    visible = pixels[visible_index(pixels, [mask for mask, _ in used])]
    changed = False
    least, greatest = float(visible.min()), float(visible.max())
    for mask, share in used:
        level = pixels.dtype.type(least * (1 - share) + greatest * share)
        changed |= bool((pixels[mask] != level).any())
        pixels[mask] = level
    return changed
