"""Decide which pixels of a provided mask count: plain, soft-edged, coloured, transparent, or a map of labels."""

import re
from collections.abc import Sequence
from functools import reduce
from typing import Any

import cv2
import numpy as np

from ..support.arrays import Array, Mask
from ..support.errors import ImageError, SpecError
from ..support.text import some
from .prepare import resize_mask
from .radiograph import alpha_of

_SAMPLE_SIDE = 256
_MIN_REGION_SHARE = 0.003
"""Share of the picture that a colour must fill evenly. Soft edges and JPEG's ripples fill less."""
_SAME_COLOUR = 0.08
"""Share of the highest level within which two colours are one."""
_FEW_LABELS = 32


class UnclearMaskError(ImageError):
    """Only the user can say which of a mask's values count."""


def values_text(values: Any) -> str:
    """Return `--mask-values` in one spelling, from text, a number, or a list of numbers and RGB triples.

    >>> values_text([255, (240, 60, 90)]), values_text("1, 2"), values_text(0), values_text(None)
    ('255,240/60/90', '1,2', '0', '')
    """
    items = [] if values is None else [values] if np.isscalar(values) else values
    text = ",".join("/".join(map(str, np.ravel(item))) for item in items).strip()
    parts = re.split(r"[\s,;]+", text)
    number = r"\d+(\.\d+)?"
    if text and not all(re.fullmatch(rf"{number}(/{number}/{number})?", part) for part in parts):
        raise SpecError(f"--mask-values '{text}' is not understood; give levels such as 1,2 or colours as 240/60/90")
    return ",".join(parts)


def thresholded(pixels: Array) -> Mask:
    """Select the pixels in the brighter half of the levels."""
    levels = pixels if pixels.ndim == 2 else reduce(np.maximum, cv2.split(pixels))
    top = levels.max()
    # Small whole numbers are labels, such as 1 and 2 for the two lungs, and not a soft edge.
    return np.asarray(levels > (0 if top < 8 and levels.dtype.kind != "f" else top / 2))


def binarise(pixels: Array, values: str = "") -> Mask:
    """Return the pixels that have one of `values`, or else the picture's one region, or two that lie side by side."""
    alpha = alpha_of(pixels)
    colours = np.asarray(pixels)
    if alpha is None:
        return _by_colour(colours, values)
    if alpha.min() < alpha.max():
        return _by_opacity(colours, alpha, values)
    if not alpha.any() and _is_uniform(colours):
        return np.zeros(alpha.shape, bool)
    return _by_colour(colours, values)


def _by_opacity(pixels: Array, alpha: Array, values: str) -> Mask:
    """Select the region of a picture whose opacity varies. The colours under transparent pixels are not part of it."""
    try:
        opaque = _by_colour(alpha, "")
    except UnclearMaskError:
        if _is_uniform(pixels):  # the levels of alpha are the labels
            return _by_colour(alpha, values)
        opaque = alpha > 0
    if opaque.all():
        return _by_colour(pixels, values)
    if values:
        chosen = _by_colour(pixels, values)
        return chosen & opaque if (chosen & opaque).any() else chosen
    visible = pixels.copy()
    visible[~opaque] = 0
    if _holds_labels(visible, opaque):
        return _by_colour(visible, "")
    border = np.concatenate([opaque[0], opaque[-1], opaque[:, 0], opaque[:, -1]])
    if border.mean() > 0.5 and np.median(visible[opaque]) == 0:  # the opaque part is a black background
        return ~opaque if _is_uniform(pixels) else _by_colour(pixels, "")
    return opaque


def _holds_labels(visible: Array, opaque: Mask) -> bool:
    """Return whether the opaque part has several flat colours, other than one colour for each of two lungs."""
    grid, sample, unit = _sample(visible)
    inside = opaque[grid, grid]
    parts = [region & inside for region in _regions(sample, unit)[1]]
    parts = [part for part in parts if part.mean() >= _MIN_REGION_SHARE]
    if len(parts) < 2 or np.sum(parts) < inside.sum() / 2:  # one colour, or a texture such as a cut-out radiograph
        return False
    return len(parts) > 2 or not _side_by_side(*parts)


def _is_uniform(pixels: Array) -> bool:
    return bool((pixels == pixels[0, 0]).all())


def _sample(pixels: Array) -> tuple[slice, Array, float]:
    """Return a slice that thins out an axis, the pixels that it leaves, and their highest level (0 for labels)."""
    grid = np.s_[:: -(-max(pixels.shape[:2]) // _SAMPLE_SIDE)]
    sample = np.atleast_3d(pixels[grid, grid]).astype(np.float32)
    top = float(sample.max())
    return grid, sample, 0 if top < _FEW_LABELS and not (sample % 1).any() else top


def _by_colour(pixels: Array, values: str) -> Mask:
    """Select the region of an opaque picture."""
    bright = thresholded(pixels)
    grid, sample, unit = _sample(pixels)
    colours, regions = _regions(sample, unit)
    is_bright = [bright[grid, grid][region].mean() > 0.5 for region in regions]
    listed = some([_name(colour) for colour in sorted(colours, key=sum)], 12)
    if values:
        mask = _with_values(pixels, sample, values, colours, unit)
        if len(colours) > 1 and not mask.any():
            raise UnclearMaskError(f"it has the values {listed}, not {values}; give other --mask-values")
        return mask
    if len(regions) < 2 or sorted(is_bright) == [False, True]:
        return bright
    background = int(np.argmax([region.sum() - region[1:-1, 1:-1].sum() for region in regions]))
    shapes = [at for at in range(len(regions)) if at != background]
    if len(shapes) > 2 or (len(shapes) == 2 and not _side_by_side(*(regions[at] for at in shapes))):
        raise UnclearMaskError(f"it has regions of the values {listed}; choose which of them to use with --mask-values")
    if not is_bright[background] and all(colours[at].max() > 0.75 * np.max(colours) for at in shapes):
        return bright  # the threshold suits both
    return np.asarray(_distance(pixels, [colours[at] for at in shapes]) < _distance(pixels, [colours[background]]))


def join(masks: Sequence[Mask]) -> Mask:
    """Return the union of masks, such as the left and the right lung, at the size of the first."""
    first, *others = masks
    return reduce(np.logical_or, (resize_mask(other, first.shape) for other in others), first)


def _regions(sample: Array, unit: float) -> tuple[list[Array], list[Mask]]:
    """Return each colour that fills an area evenly, and that area.

    `unit` is the highest level, or 0 for exact labels.
    """
    spread = cv2.morphologyEx(sample, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8))
    even = _distance(spread, [np.zeros(1)]) <= 0.01 * unit
    colours, regions = [], []
    while even.any():
        colour = _distinct(sample[even])[0]
        region = even & (_distance(sample, [colour]) <= _SAME_COLOUR * unit)
        even &= ~region
        if region.mean() >= _MIN_REGION_SHARE:
            colours.append(colour)
            regions.append(region)
    return colours, regions


def _distinct(colours: Array) -> Array:
    """Return the different rows, commonest first."""
    packed = colours @ 65536.0 ** np.arange(colours.shape[1])
    _, first, counts = np.unique(packed, return_index=True, return_counts=True)
    return colours[first[np.argsort(-counts, kind="stable")]]


def _with_values(pixels: Array, sample: Array, values: str, colours: list[Array], unit: float) -> Mask:
    """Return the pixels that have one of `values`.

    In a resized or compressed picture, a pixel takes the nearest colour.
    """
    wanted = [np.array(value.split("/"), np.float32) for value in values.split(",")]
    distance = _distance(pixels, wanted)
    others = [colour for colour in colours if _distance(colour[None, None], wanted).item() > _SAME_COLOUR * unit]
    if len(others) in (0, len(colours)) or len(_distinct(sample.reshape(-1, sample.shape[2]))) <= _FEW_LABELS:
        return np.asarray(distance <= min(2, 0.01 * unit))
    return np.asarray(distance < _distance(pixels, others))


def _distance(pixels: Array, colours: Sequence[Array]) -> Array:
    """Return the distance from each pixel to the nearest colour, in the channel that differs most."""
    planes = np.moveaxis(np.atleast_3d(pixels), 2, 0)
    gaps = (np.abs(planes - colour.astype(np.float32)[:, None, None], order="C").max(axis=0) for colour in colours)
    return np.asarray(reduce(np.minimum, gaps))


def _side_by_side(first: Mask, second: Mask) -> bool:
    """Return True if two regions lie side by side as lungs do, unlike the lungs and the heart or a lesion."""
    one, other = (np.nonzero(region)[1] for region in (first, second))
    return bool(abs(one.mean() - other.mean()) > 1.5 * (one.std() + other.std()))


def _name(colour: Array) -> str:
    return "/".join(f"{level:g}" for level in (colour if np.ptp(colour) else colour[:1]))
