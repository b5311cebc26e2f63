"""How alike two thumbnails are in fine detail, once one is laid over the other."""

import cv2
import numpy as np

from ..plugin import Array
from .alignment import INNER, align, band, blurred, inner, unit, view

SIDE = 64
"""Side of a thumbnail, in pixels."""
_INNER = round(SIDE * INNER)
_MIN_ROUGH_MATCH, _MIN_TEXTURE_MATCH = 0.8, 0.63
_EDGE = 8
"""The local contrast, in grey levels, from which detail is an edge rather than texture."""
_WINDOW = np.sqrt(np.outer(np.hanning(_INNER), np.hanning(_INNER))).astype(np.float32)
_CYCLES = np.hypot(np.fft.fftfreq(_INNER)[:, None], np.fft.rfftfreq(_INNER))
_DETAIL = (_CYCLES > 0.1) & (_CYCLES < 0.35)


def likenesses(firsts: Array, seconds: Array, poses: Array) -> Array:
    """Align each pair at half size and, only if it then looks alike, at full size. The others get 0."""
    # Only the inner square of the closer view is sure to lie within the other picture.
    wider = (np.abs(np.linalg.det(poses)) > 1)[:, None, None]
    firsts, seconds = np.where(wider, seconds, firsts), np.where(wider, firsts, seconds)
    poses = np.where(wider, np.linalg.inv(poses), poses)

    targets, images = inner(band(firsts, 1, 2, SIDE // 2)), band(seconds, 1, 2, SIDE // 2)
    poses = align(targets, images, poses, 6)
    alike = np.vecdot(unit(targets), unit(view(images, poses))) > _MIN_ROUGH_MATCH
    scores = np.zeros(len(poses))
    if alike.any():
        firsts, seconds = firsts[alike].astype(np.float32), seconds[alike].astype(np.float32)
        poses = align(inner(band(firsts, 0.8, 3, SIDE)), band(seconds, 0.8, 3, SIDE), poses[alike], 4)
        scores[alike] = _likenesses(inner(firsts), view(seconds, poses, cv2.INTER_CUBIC))
    return scores


def _likenesses(firsts: Array, seconds: Array) -> Array:
    """Different chests can share sharp edges, as of one mask. So the faint texture between the edges must agree too."""
    firsts, seconds = (views - blurred(views, 1.5, _INNER) for views in (firsts, seconds))
    contrast = np.sqrt(blurred((firsts**2 + seconds**2) / 2, 1, _INNER))
    texture = _agreement(firsts, seconds, _WINDOW / (1 + contrast / _EDGE) ** 2)
    return np.where(texture >= _MIN_TEXTURE_MATCH, _agreement(firsts, seconds, _WINDOW), 0)


def _agreement(firsts: Array, seconds: Array, weights: Array) -> Array:
    """Every frequency counts alike, so a strong pattern that two different images share counts for little."""
    first, second = (np.fft.rfft2(detail * weights)[:, _DETAIL] for detail in (firsts, seconds))
    product = first * second.conj()
    return np.asarray(np.mean(product.real / (np.abs(product) + 1e-3), axis=1))
