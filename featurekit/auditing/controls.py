"""What the controls see of a thumbnail: only parts that cannot show disease."""

import cv2
import numpy as np

from ..datasets.copies import SIDE
from ..plugin import Array, Mask

VERSION = 1
"""Part of each control's cache key. Raise it when any value that this module gives changes."""
_CELL = SIDE // 16
_CENTRE = slice(SIDE * 3 // 16, SIDE * 13 // 16)
_MARGIN = np.ones((5, 5), np.uint8)


def cell_means(images: Array) -> Array:
    """Shrink thumbnails to 16×16."""
    side = SIDE // _CELL
    return np.asarray(images.reshape(-1, side, _CELL, side, _CELL).mean(axis=(2, 4), dtype=np.float32))


def _only(thumbnails: Array, shown: Array) -> Array:
    """The mean and the spread of each cell's shown pixels. Hidden pixels do not even set the contrast."""
    shown = np.broadcast_to(shown, thumbnails.shape)
    low = thumbnails.min(axis=(1, 2), where=shown, initial=255, keepdims=True).astype(np.float32)
    high = thumbnails.max(axis=(1, 2), where=shown, initial=0, keepdims=True)
    levels = (thumbnails - low) / np.maximum(high - low, 1) * shown
    share = np.maximum(cell_means(shown), 1e-6)
    mean = cell_means(levels) / share
    return np.stack([mean, np.sqrt((cell_means(levels * levels) / share - mean * mean).clip(0))], axis=-1)


def border(thumbnails: Array) -> Array:
    """The outer sixteenth of each side, and the corners, where marks are burnt in. Lungs come nearer the lower two."""
    shown = np.ones((SIDE, SIDE), bool)
    shown[_CELL:-_CELL, _CELL:-_CELL] = False
    shown[: 3 * _CELL, : 3 * _CELL] = shown[-2 * _CELL :, : 2 * _CELL] = True
    shown |= shown[:, ::-1]
    return np.asarray(_only(thumbnails, shown)[:, shown[::_CELL, ::_CELL]])


def coverage(mask: Mask) -> Array:
    """The share of each thumbnail pixel that a mask covers."""
    return cv2.resize(mask.astype(np.float32), (SIDE, SIDE), interpolation=cv2.INTER_AREA)


def _chest(lungs: Array) -> Array:
    """Both lungs, all between them, and a margin. The centre counts too, since a mask may miss a dense lung."""
    hidden = (lungs > 0).astype(np.uint8)
    if hidden.any():
        cv2.fillConvexPoly(hidden, cv2.convexHull(cv2.findNonZero(hidden)), 1)
    hidden[_CENTRE, _CENTRE] = 1
    return cv2.dilate(hidden, _MARGIN)


def outside(thumbnails: Array, lungs: Array) -> Array:
    """All but the chest. `lungs` holds each image's `coverage`."""
    return _only(thumbnails, np.array([_chest(each) for each in lungs]) == 0)
