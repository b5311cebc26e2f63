"""Decide whether the spacing that a file states is believable.

Some collections, such as RSNA's and SIIM's, were resized but kept the spacing of their originals. Taken as it is, that
spacing makes an adult's chest as narrow as an infant's.
"""

from collections.abc import Sequence

import numpy as np

from .radiograph import Scale, Spacing

_AGES = (0, 1, 5, 10, 16)
_LEAST_FIELDS = (60, 100, 140, 170, 210)
"""At each of `_AGES`, a lower bound in millimetres on the longer side of an image that holds a whole chest."""
_LARGEST_FIELD = 650
"""In millimetres. This is half as much again as the usual largest detector, of 430 mm."""
_LEAST_SIDE = 64
"""An image with fewer pixels on its longer side is a patch or a digital phantom, whose size cannot be judged."""
_MOST_ASPECT = 5
"""No detector has pixels that are more oblong than this."""


def checked_scale(
    shape: tuple[int, ...],
    stated: Spacing | None,
    aspect_ratio: Sequence[float] = (),
    *,
    is_export: bool = False,
    years: float | None = None,
) -> Scale:
    """Return the pixels' aspect ratio, and their spacing if it is plausible.

    `aspect_ratio` serves where no spacing is stated. `is_export` says that the file did not come from a detector.
    `years` is the patient's age, if it is known and the image shows a chest.
    """
    sides = stated or aspect_ratio
    aspect = sides[0] / sides[1] if len(sides) == 2 and min(sides) > 0 else 1.0
    if not 1 / _MOST_ASPECT <= aspect <= _MOST_ASPECT:
        return Scale()
    if stated is None or not _is_plausible(*shape[:2], stated=stated, is_export=is_export, years=years):
        return Scale(aspect)
    return Scale(aspect, stated)


def _is_plausible(rows: int, columns: int, *, stated: Spacing, is_export: bool, years: float | None) -> bool:
    """Return whether a spacing gives the image a size that suits the patient."""
    if max(rows, columns) < _LEAST_SIDE:
        return True
    field = max(rows * stated[0], columns * stated[1])
    if _LEAST_FIELDS[-1] <= field <= _LARGEST_FIELD:
        return True
    if not _LEAST_FIELDS[0] <= field <= _LARGEST_FIELD:
        return False
    # This size suits a child or a limb, but also an adult's chest that was made smaller.
    # Collimation seldom gives a square, or a longer side that is a power of two.
    has_resized_shape = rows == columns or max(rows, columns).bit_count() == 1
    if is_export and has_resized_shape:
        return False
    if years is not None:
        return bool(field >= np.interp(years, _AGES, _LEAST_FIELDS))
    return not is_export and not has_resized_shape
