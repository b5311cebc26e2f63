"""Find near copies: one exposure saved twice, after re-encoding, resizing, cropping or a change of contrast.

Every thumbnail is aligned to the average chest, which undoes crops, and boiled down to a short signature.
Only each image's few nearest signatures are then compared in full. Each step works on a stack of images at once.

A pose is a 3×3 affine map from the inner square of one image into another, in sides from the centre.
"""

from functools import cache, partial
from typing import NamedTuple

import cv2
import numpy as np

from ..parallel import run_tasks
from ..plugin import Array
from .neighbours import near_pairs
from .spilling import Spilled

SEARCH_VERSION = 2
"""Raise it when the same thumbnails could give other pairs: the audit caches by it."""
SIDE = 64
"""Of a thumbnail."""
MIN_LIKENESS = 0.8
_HALF = SIDE // 2
_MARGIN = 8
_INNER = SIDE - 2 * _MARGIN
_SIGNATURE_SIDE = 16
_MIN_ROUGH_MATCH = 0.8
_DAMPING = 0.6
"""Whole steps overshoot, as a chest has sharper edges than the average one."""
_MAX_DRIFT = 0.45
_CHUNK = 64
_STILL = np.eye(3, dtype=np.float32)
_WINDOW = np.sqrt(np.outer(np.hanning(_INNER), np.hanning(_INNER))).astype(np.float32)
_CYCLES = np.hypot(np.fft.fftfreq(_INNER)[:, None], np.fft.rfftfreq(_INNER))
_DETAIL = (_CYCLES > 0.1) & (_CYCLES < 0.35)


class Copy(NamedTuple):
    first: int
    second: int
    likeness: float
    """Phase agreement of fine detail after alignment: above 0.9 for one exposure, below 0.7 for two chests."""


def find_copies(thumbnails: Array | Spilled, jobs: int | None, *, split: int = 0) -> list[Copy]:
    """Near copies among `(n, SIDE, SIDE)` thumbnails; with `split`, only pairs across that position."""
    if len(thumbnails) < 2:
        return []
    chest = _inner(_outlines(thumbnails[:: max(1, len(thumbnails) // 200)])).mean(axis=0, keepdims=True)
    poses = _still(len(thumbnails))
    aligned, plain = np.empty((2, len(thumbnails), _SIGNATURE_SIDE**2), np.float32)
    chunks = [slice(at, at + _CHUNK) for at in range(0, len(thumbnails), _CHUNK)]
    described = run_tasks(lambda chunk: _describe(chest, thumbnails[chunk]), chunks, jobs)
    for chunk, description in zip(chunks, described, strict=True):
        poses[chunk], aligned[chunk], plain[chunk] = description

    # Alignment can go astray on an odd image, so the signatures of unaligned thumbnails get a say too.
    moved, unmoved = (_candidates(signatures, split, jobs) for signatures in (aligned, plain))
    pairs = np.concatenate([moved, unmoved])
    starts = np.concatenate([poses[moved[:, 1]] @ np.linalg.inv(poses[moved[:, 0]]), _still(len(unmoved))])
    tasks = ((pairs[at : at + _CHUNK], starts[at : at + _CHUNK]) for at in range(0, len(pairs), _CHUNK))
    found = sorted(copy for copies in run_tasks(partial(_confirm, thumbnails), tasks, jobs) for copy in copies)
    return list({copy[:2]: copy for copy in found}.values())


@cache
def _blur_matrix(sigma: float, side: int, size: int) -> Array:
    kernel = cv2.getGaussianKernel(2 * int(4 * sigma) + 1, sigma)
    matrix = cv2.sepFilter2D(np.eye(side, dtype=np.float32), -1, np.ones(1), kernel)
    return cv2.resize(matrix, (side, size), interpolation=cv2.INTER_AREA)


def _blurred(images: Array, sigma: float, size: int) -> Array:
    """Blur and shrink to `size`. On such small images, two matrix products beat a filter."""
    side = images.shape[-1]
    matrix = _blur_matrix(sigma, side, size)
    return np.asarray(matrix @ (images.reshape(-1, side) @ matrix.T).reshape(-1, side, size))


def _band(thumbnails: Array, fine: float, coarse: float, size: int) -> Array:
    """Detail between two scales, at even contrast, so that gamma and burnt-in text count for little."""
    levels = thumbnails.astype(np.float32)
    detail = _blurred(levels, fine, size) - _blurred(levels, coarse, size)
    return np.asarray(detail / (np.sqrt(_blurred(detail * detail, size / 16, size)) + 1))


def _outlines(thumbnails: Array) -> Array:
    """The shapes of the chests, at half size."""
    levels = np.array([cv2.equalizeHist(thumbnail) for thumbnail in thumbnails], np.float32)
    return np.asarray(_blurred(levels, 2, _HALF) - _blurred(levels, 6, _HALF))


def _inner(images: Array) -> Array:
    margin = images.shape[-1] * _MARGIN // SIDE
    return images[:, margin:-margin, margin:-margin]


def _still(count: int) -> Array:
    return np.tile(_STILL, (count, 1, 1))


@cache
def _points(size: int) -> Array:
    """The `(x, y, 1)` of each pixel of an inner square."""
    steps = (np.arange(size) + 0.5 - size / 2) * (_INNER / SIDE / size)
    return np.array([np.tile(steps, size), np.repeat(steps, size), np.ones(size * size)], np.float32)


def _view(images: Array, poses: Array, method: int = cv2.INTER_LINEAR) -> Array:
    """Each image's inner square under its pose. The stack is sampled as one tall picture."""
    count, side = images.shape[:2]
    size = side * _INNER // SIDE
    across, down = ((poses[:, axis] * side @ _points(size) + (side - 1) / 2).clip(1, side - 2) for axis in (0, 1))
    down += np.arange(0, count * side, side, dtype=np.float32)[:, None]
    return cv2.remap(images.reshape(-1, side), across, down, method).reshape(count, size, size)


def _unit(images: Array) -> Array:
    """Rows whose dot products are correlations."""
    rows = images.reshape(len(images), -1)
    rows = rows - rows.mean(axis=1, keepdims=True)
    return np.asarray(rows / (np.sqrt(np.vecdot(rows, rows))[:, None] + 1e-6))


def _align(targets: Array, images: Array, poses: Array, steps: int) -> Array:
    """Refine the poses under which `images` look like `targets`, of which there may be just one.

    Each step writes a view as its target times a gain, plus the target's slopes times a small motion, and undoes
    that motion: inverse compositional Lucas-Kanade alignment.
    """
    size = targets.shape[-1]
    target = _unit(targets)
    gradients = np.gradient(target.reshape(-1, size, size), 1 / images.shape[-1], axis=(2, 1))
    slopes = np.stack(gradients, axis=1).reshape(len(target), 2, 1, -1) * _points(size)
    basis = np.concatenate([slopes.reshape(len(target), 6, -1), target[:, None]], axis=1)
    inverse = np.linalg.inv(basis @ basis.mT + 1e-3 * np.eye(7, dtype=np.float32))
    step = _still(len(images))
    for _ in range(steps):
        fit = inverse @ (basis @ _unit(_view(images, poses))[:, :, None])
        motion = (fit[:, :6] / fit[:, 6:].clip(0.3)).reshape(-1, 2, 3)
        step[:, :2] = _STILL[:2] - _DAMPING * motion.clip(-0.2, 0.2)
        moved = poses @ step
        poses = np.where(np.abs(moved - _STILL).max(axis=(1, 2), keepdims=True) < _MAX_DRIFT, moved, poses)
    return poses


def _describe(chest: Array, thumbnails: Array) -> tuple[Array, Array, Array]:
    """Each thumbnail's pose against the average chest, and its signatures with and without that pose."""
    poses = _align(chest, _outlines(thumbnails), _still(len(thumbnails)), 10)
    detail = _band(thumbnails, 1, 2, _HALF)
    aligned, plain = (
        _blurred(views, 0, _SIGNATURE_SIDE).reshape(len(views), -1) for views in (_view(detail, poses), _inner(detail))
    )
    return poses, aligned, plain


def _candidates(signatures: Array, split: int, jobs: int | None) -> Array:
    """`(pairs, 2)` positions: each image with its nearest few, if they are near at all."""
    count = len(signatures)
    # Take away what all chests share, but little of it in a set so small that the mean is the images.
    signatures -= signatures.mean(axis=0) * (count / (count + 20))
    signatures /= np.sqrt(np.vecdot(signatures, signatures))[:, None] + 1e-6
    return near_pairs(signatures, split, jobs)


def _confirm(thumbnails: Array | Spilled, task: tuple[Array, Array]) -> list[Copy]:
    """Align each pair at half size and, only if it then looks alike, at full size."""
    pairs, poses = task
    first, second = (_band(thumbnails[side], 1, 2, _HALF) for side in pairs.T)
    poses = _align(_inner(first), second, poses, 6)
    alike = np.vecdot(_unit(_inner(first)), _unit(_view(second, poses))) > _MIN_ROUGH_MATCH
    if not alike.any():
        return []
    pairs = pairs[alike]
    first, second = (_band(thumbnails[side], 0.8, 3, SIDE) for side in pairs.T)
    poses = _align(_inner(first), second, poses[alike], 2)
    first, second = thumbnails[pairs.T].astype(np.float32)
    likenesses = _agreement(_inner(first), _view(second, poses, cv2.INTER_CUBIC)).tolist()
    return [
        Copy(pair[0], pair[1], round(likeness, 3))
        for pair, likeness in zip(pairs.tolist(), likenesses, strict=True)
        if likeness >= MIN_LIKENESS
    ]


def _agreement(first: Array, second: Array) -> Array:
    """Every frequency counts alike, so a strong pattern that two different images share counts for little."""
    spectra = [np.fft.rfft2((views - _blurred(views, 1.5, _INNER)) * _WINDOW)[:, _DETAIL] for views in (first, second)]
    product = spectra[0] * spectra[1].conj()
    return np.asarray(np.mean(product.real / (np.abs(product) + 1e-3), axis=1))
