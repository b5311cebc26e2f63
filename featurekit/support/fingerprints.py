"""Perceptual hashes, which recognise a picture after it was resized, compressed or saved in another format.

A fingerprint holds the signs of 512 cosine coefficients of a thumbnail. The coarse coefficients, which draw the outline
of the chest, are left out, and so are all magnitudes. The picture cannot be rebuilt from these 64 bytes.
"""

import cv2
import numpy as np

from .arrays import Array

SIDE = 64
BITS = 512
_LOWEST_FREQUENCY = 16
_MOST_DIFFERING_BITS = 92
"""In real radiographs, a re-encoded or resized copy differs in about 10 bits, and another film in over 115."""
_FREQUENCIES = np.hypot(*np.indices((SIDE, SIDE))).ravel()
_BY_FREQUENCY = np.argsort(_FREQUENCIES, kind="stable")
_USED = _BY_FREQUENCY[_FREQUENCIES[_BY_FREQUENCY] >= _LOWEST_FREQUENCY][:BITS]


def fingerprints(thumbnails: Array) -> Array:
    """Return `(images, 64)` bytes for `(images, 64, 64)` thumbnails."""
    signs = [cv2.dct(thumbnail.astype(np.float32)).ravel()[_USED] > 0 for thumbnail in thumbnails]
    return np.packbits(np.reshape(signs, (-1, BITS)), axis=1)


def matching_rows(thumbnails: Array, known: Array) -> Array:
    """Return the `known` fingerprint that best matches each thumbnail, as it is or mirrored, or -1 if none does."""
    words = np.ascontiguousarray(known).view(np.uint64)
    rows = np.full(len(thumbnails), -1)
    if not len(words):
        return rows
    for at, thumbnail in enumerate(thumbnails):
        both = fingerprints(np.array([thumbnail, thumbnail[:, ::-1]])).view(np.uint64)
        distances = np.bitwise_count(words ^ both[:, None]).sum(axis=2).min(axis=0)
        if distances.min() <= _MOST_DIFFERING_BITS:
            rows[at] = distances.argmin()
    return rows


def recognised(thumbnails: Array, known: Array) -> Array:
    """Return True for each thumbnail that matches one of the `known` fingerprints."""
    return matching_rows(thumbnails, known) >= 0
