"""Recognise the images that featurekit 0.2.0 read differently, so that the rows which it stored are not served."""

from typing import Any

import numpy as np

from ..images.prepare import to_grey
from ..images.radiograph import Decoded, indexed_of, stated_limits
from ..support.arrays import Array
from .content_keys import revised_key

_USUAL_DEPTHS = (1, 8, 10, 12, 14, 16)


def identify_image(file_hash: str, decoded: Decoded) -> tuple[str, bool]:
    """Return an image's content key, and whether its `contrast=none` rows go by `regraded_key`."""
    if was_misread(decoded):
        return revised_key(file_hash), False
    return file_hash, _had_other_depth(decoded.pixels)


def was_misread(decoded: Decoded) -> bool:
    """Return True if 0.2.0 read other pixels from this file. That happened only to DICOM files."""
    if decoded.facts["format"] != "DICOM":
        return False
    from .misread_dicom import was_dicom_misread  # pydicom is slow to import

    return was_dicom_misread(decoded)


def _had_other_depth(pixels: Array) -> bool:
    """Return True if 0.2.0 guessed the depth wrongly. It took the least usual depth that holds the brightest pixel."""
    if pixels.dtype == np.uint8:
        return getattr(pixels, "limits", None) not in (None, (0, 255))
    limits = stated_limits(pixels) or (0, 1)
    indexed = indexed_of(pixels)
    brightest = (indexed.used if indexed else to_grey(pixels)).max()
    return limits != next(((0, 2**bits - 1) for bits in _USUAL_DEPTHS if brightest < 2**bits), None)


def has_contrast_none(about: dict[str, Any]) -> bool:
    """Return whether stored rows were made with `contrast=none`. 0.2.0 recorded the contrast only in the spec."""
    return about.get("contrast") == "none" or "contrast=none" in about.get("spec", "")
