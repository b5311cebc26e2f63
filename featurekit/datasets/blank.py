"""Tell an image that shows nothing, which must not count as a patient."""

import numpy as np

from ..images.prepare import prepare
from ..plugin import Array, Image
from ..support.errors import ImageError
from .copies import SIDE

BLANK = "a blank image"
"""The reason for a sound file whose picture shows nothing."""
_FLAT_SHARE = 0.99


def is_blank(thumbnail: Image) -> bool:
    """True where nearly all of a thumbnail has one level, so that a marker or a stray pixel makes no picture."""
    return bool(np.bincount(thumbnail.ravel()).max() >= _FLAT_SHARE * thumbnail.size)


def checked_thumbnail(pixels: Array) -> Image:
    """The image's thumbnail. Raises `ImageError(BLANK)` if it is blank."""
    if is_blank(thumbnail := prepare(pixels, SIDE)):
        raise ImageError(BLANK)
    return thumbnail
