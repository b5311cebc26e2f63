"""Find near copies: one exposure saved twice, after re-encoding, resizing, cropping or a change of contrast.

Every thumbnail is aligned to the average chest, which undoes crops, and boiled down to a short signature.
Only each image's few nearest signatures are then compared in full.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import cv2
import numpy as np

from ..parallel import batched, run_tasks
from ..plugin import Array, Image

SIDE = 64
"""Of a thumbnail."""
MIN_LIKENESS = 0.8
_MARGIN = 8
_INNER = SIDE - 2 * _MARGIN
_NEIGHBOURS = 3
_MIN_SIGNATURE_MATCH = 0.6
_CHUNK = 128
_CENTRED = np.array([[1, 0, _MARGIN], [0, 1, _MARGIN], [0, 0, 1]], np.float32)
_WINDOW = np.sqrt(np.outer(np.hanning(_INNER), np.hanning(_INNER))).astype(np.float32)
_CYCLES = np.hypot(np.fft.fftfreq(_INNER)[:, None], np.fft.rfftfreq(_INNER))
_DETAIL = (_CYCLES > 0.1) & (_CYCLES < 0.35)


class Copy(NamedTuple):
    first: int
    second: int
    likeness: float
    """Phase agreement of fine detail after alignment: above 0.9 for one exposure, below 0.7 for two chests."""


def find_copies(thumbnails: Array, jobs: int | None, *, split: int = 0) -> list[Copy]:
    """Near copies among `(n, SIDE, SIDE)` thumbnails; with `split`, only pairs across that position."""
    if len(thumbnails) < 2:
        return []
    sample = thumbnails[:: max(1, len(thumbnails) // 500)]
    chest: Any = np.mean([_outline(thumbnail) for thumbnail in sample], axis=0, dtype=np.float32)
    starts = range(0, len(thumbnails), _CHUNK)
    described = run_tasks(partial(_describe, chest), (thumbnails[at : at + _CHUNK] for at in starts), jobs)
    poses, aligned, plain = (np.concatenate(part) for part in zip(*described, strict=True))

    # Alignment can go astray on an odd image, so the signatures of unaligned thumbnails get a say too.
    starting_poses: dict[tuple[int, int], list[Array]] = {}
    for signatures, is_aligned in ((aligned, True), (plain, False)):
        # Take away what all chests share, but little of it in a set so small that the mean is the images.
        signatures -= signatures.mean(axis=0) * (len(signatures) / (len(signatures) + 20))
        signatures /= np.linalg.norm(signatures, axis=1, keepdims=True) + 1e-6
        for found in run_tasks(partial(_nearest, signatures, split), starts, jobs):
            for first, second in found:
                pose = poses[second] @ np.linalg.pinv(poses[first]) if is_aligned else np.eye(3)
                starting_poses.setdefault((first, second), []).append(pose @ _CENTRED)

    chunks = batched(sorted(starting_poses.items()), _CHUNK)
    return [copy for found in run_tasks(partial(_confirm, thumbnails), chunks, jobs) for copy in found]


def _band(thumbnail: Image, fine: float, coarse: float) -> Array:
    """Detail between two scales, at even contrast, so that gamma and burnt-in text count for little."""
    levels = thumbnail.astype(np.float32)
    detail = cv2.GaussianBlur(levels, (0, 0), fine) - cv2.GaussianBlur(levels, (0, 0), coarse)
    return np.asarray(detail / (np.sqrt(cv2.blur(detail * detail, (13, 13)).clip(0)) + 1))


def _outline(thumbnail: Image) -> Array:
    """The shape of the chest, at half size."""
    levels = cv2.resize(thumbnail, (SIDE // 2,) * 2, interpolation=cv2.INTER_AREA)
    levels = cv2.equalizeHist(levels).astype(np.float32)
    return np.asarray(cv2.GaussianBlur(levels, (0, 0), 1) - cv2.GaussianBlur(levels, (0, 0), 3))


def _align(target: Array, image: Array, start: Array, steps: int) -> Array:
    """The affine map from `target` into `image`, refined from `start`, or `start` if that diverges."""
    pose = start.astype(np.float32)
    try:
        stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, steps, 1e-4)
        pose[:2] = cv2.findTransformECC(target, image, pose[:2].copy(), cv2.MOTION_AFFINE, stop, None, 1)[1]  # type: ignore[call-overload]
    except cv2.error:
        return start
    return pose if np.abs(pose[:2, :2] - np.eye(2)).max() < 0.7 else start


def _inner(image: Array, pose: Array, method: int = cv2.INTER_LINEAR) -> Array:
    flags = method | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(image, pose[:2], (_INNER, _INNER), flags=flags, borderMode=cv2.BORDER_REFLECT)


def _describe(chest: Array, thumbnails: Array) -> tuple[Array, Array, Array]:
    half, double = np.diag([0.5, 0.5, 1]), np.diag([2, 2, 1])
    margin = _MARGIN // 2
    target = chest[margin:-margin, margin:-margin].copy()
    poses: list[Array] = []
    aligned: list[Array] = []
    plain: list[Array] = []
    for thumbnail in thumbnails:
        pose = double @ _align(target, _outline(thumbnail), half @ _CENTRED @ double, 25) @ half
        detail = _band(thumbnail, 1, 2)
        poses.append(pose)
        for signatures, view in ((aligned, pose), (plain, _CENTRED)):
            signatures.append(cv2.resize(_inner(detail, view), (16, 16), interpolation=cv2.INTER_AREA).ravel())
    return np.array(poses), np.array(aligned), np.array(plain)


def _nearest(signatures: Array, split: int, start: int) -> set[tuple[int, int]]:
    match = signatures[start : start + _CHUNK] @ signatures.T
    rows = np.arange(len(match))
    match[rows, rows + start] = -1
    if split:
        match[rows + start < split, :split] = match[rows + start >= split, split:] = -1
    found: set[tuple[int, int]] = set()
    for _ in range(_NEIGHBOURS):
        best = match.argmax(axis=1)
        close = match[rows, best] > _MIN_SIGNATURE_MATCH
        found.update(
            (min(pair), max(pair)) for pair in zip((rows + start)[close].tolist(), best[close].tolist(), strict=True)
        )
        match[rows, best] = -1
    return found


def _confirm(thumbnails: Array, pairs: Sequence[tuple[tuple[int, int], list[Array]]]) -> list[Copy]:
    copies = []
    for (first, second), starts in pairs:
        target = _inner(_band(thumbnails[first], 0.8, 3), _CENTRED)
        other = _band(thumbnails[second], 0.8, 3)
        likeness = max(
            _agreement(thumbnails[first], thumbnails[second], _align(target, other, start, 8)) for start in starts
        )
        if likeness >= MIN_LIKENESS:
            copies.append(Copy(first, second, round(likeness, 3)))
    return copies


def _agreement(first: Image, second: Image, pose: Array) -> float:
    """Every frequency counts alike, so a strong pattern that two different images share counts for little."""
    spectra = []
    for thumbnail, view in ((first, _CENTRED), (second, pose)):
        inner = _inner(thumbnail.astype(np.float32), view, cv2.INTER_CUBIC)
        spectra.append(np.fft.rfft2((inner - cv2.blur(inner, (5, 5))) * _WINDOW)[_DETAIL])
    product = spectra[0] * spectra[1].conj()
    return float(np.mean(product.real / (np.abs(product) + 1e-3)))
