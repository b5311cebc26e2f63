"""A mask's content key: its file's hash, marked with what it selects where featurekit 0.2.0 selected other pixels."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..images.decoding import decode, read_bytes
from ..images.keys import marked_key
from ..images.regions import UnclearMaskError, binarise, thresholded
from ..support.errors import ImageError
from ..support.hashing import bytes_key

MASK_VERSION = 1
"""Raise it when a mask's file could select other pixels."""


def mask_keys(root: Path, values: str, masks: Sequence[str]) -> list[tuple[str, str]]:
    """Each mask's key, blank if it is out of reach, and the question that it leaves for the user, if any."""
    return [_key(root / mask, values) for mask in masks]


def _key(path: Path, values: str) -> tuple[str, str]:
    key = ""
    try:
        key = bytes_key(data := read_bytes(path))
        decoded = decode(data)
        mask = binarise(decoded.pixels, values)
    except ImageError as error:  # extraction reports it for the image
        return key and marked_key(key, "unusable"), f"{path}: {error}" * isinstance(error, UnclearMaskError)
    if not decoded.revised and np.array_equal(mask, thresholded(decoded.pixels)):
        return key, ""
    return marked_key(key, bytes_key(np.packbits(mask).tobytes())), ""
