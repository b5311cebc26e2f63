"""Decode an image file, told by its content, at full depth and the right way up."""

import io
import warnings
from pathlib import Path

import cv2
import numpy as np
from PIL import Image as Pillow

from ..errors import ImageError
from ..plugin import Array

DECODER_VERSION = 1
"""Part of every feature version. Raise it when this module, `dicom` or `prepare` changes any pixel."""


def decode(data: bytes) -> Array:
    """`(height, width)` grey or `(height, width, 3)` RGB pixels."""
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR)
    if pixels is None:
        raise ImageError("it is truncated or corrupt")
    return pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)


def read_image(path: str | Path) -> Array:
    return decode(Path(path).read_bytes())
