"""Where an image's evidence for a class lies: three ways to find it.

Each gives a square map that spans the whole image, whatever was cropped, and is never negative. Each compares the
image with an ordinary chest. Against black or a flat patch, the anatomy that every chest has would count as evidence,
and would drown what sets this one apart.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

import cv2
import numpy as np

from ..features.extraction.views import View
from ..images.cropping import WHOLE, Box
from ..plugin import Patches
from ..support.arrays import Array

Odds: TypeAlias = Callable[[Sequence[Array]], Array]
"""From a matrix of features for each feature set to each row's evidence."""

_STEPS = 12
_SPAN = 3
"""Windows lie on a grid of this many steps a side, and each is this many steps wide."""
_GRAIN = 1 / 40
"""As a share of the image's side."""
_BLUR = 0.09
"""As a share of the side of what a network sees. A patch's token says much of its neighbours too."""
_PATH_POINTS = np.array([1, 3, 5, 7], np.float32) / 8
"""Where gradients are taken on the way to the image. A kernel's score has levelled off at a clear case."""


class Window(NamedTuple):
    """A square with soft edges. Its corner is in steps of the whole image."""

    top: int
    left: int

    def over(self, box: Box, shape: tuple[int, ...]) -> Array:
        """Return how far it covers each element of a `(height, width)` grid that spans `box`."""

        def ramp(start: int, first: float, last: float, length: int) -> Array:
            steps = (first + (np.arange(length) + 0.5) / length * (last - first)) * _STEPS - start
            return np.asarray(np.clip(np.minimum(steps, _SPAN - steps) + 0.5, 0, 1), np.float32)

        return np.outer(ramp(self.top, box.top, box.bottom, shape[0]), ramp(self.left, box.left, box.right, shape[1]))


class PooledFeatures(NamedTuple):
    """One feature set of one image, where that is a sum over patches."""

    patches: Sequence[Patches]
    baseline: Array
    """The vector that the image is compared with."""
    box: Box

    @property
    def vector(self) -> Array:
        return np.concatenate([each.vector for each in self.patches])

    def shares(self, gradient: Array) -> Iterator[Array]:
        """Yield grids of the patches' contributions, which sum to `slope @ (vector - baseline)`."""
        for each, along, usual in zip(self.patches, self._split(gradient), self._split(self.baseline), strict=True):
            yield each.terms @ along.astype(np.float32) - each.weights * (usual @ along)

    def covered(self, windows: Sequence[Window]) -> Array:
        """Return a vector for each window, as if the patches under it were those of the baseline."""
        columns = []
        for each, usual in zip(self.patches, self._split(self.baseline), strict=True):
            covers = np.array([window.over(self.box, each.weights.shape) for window in windows])
            columns.append(each.vector - np.tensordot(covers, each.terms - each.weights[..., None] * usual))
        return np.hstack(columns)

    def _split(self, values: Array) -> list[Array]:
        return np.split(values, np.cumsum([each.terms.shape[-1] for each in self.patches[:-1]], dtype=int))


def baselines(block: Array, lacking: Array) -> Array:
    """Return, for each output, the mean of the training rows that lack it, or of all if none does."""
    return np.array([(block[rows] if rows.any() else block).mean(axis=0) for rows in lacking.T], np.float32)


def patch_shares(
    gradients: Callable[[Sequence[Array]], Sequence[Array]], sets: Sequence[PooledFeatures], side: int
) -> Array:
    """Map each patch's contribution to the rise in evidence from the baseline. For a linear model it is exact.

    `gradients` gives the gradient at each row. Averaging it on the way makes these integrated gradients (Sundararajan,
    Taly & Yan, ICML 2017) by the pooled features, so the network runs once.
    """
    heat = np.zeros((side, side), np.float32)
    for each, gradient in zip(sets, gradients([_path(each.baseline, each.vector) for each in sets]), strict=True):
        by_shape: dict[tuple[int, ...], Array] = {}
        for grid in each.shares(gradient.mean(axis=0)):
            by_shape[grid.shape] = by_shape.get(grid.shape, 0) + grid * grid.size
        for grid in by_shape.values():
            heat += on_whole_image(grid, each.box, side, _BLUR)
    return np.maximum(heat, 0)


def on_whole_image(grid: Array, box: Box, side: int, blur: float) -> Array:
    """Enlarge a grid that spans `box` onto a square that spans the image, and blur it by a proportion of the box.

    The blur reaches beyond the box, so that the crop leaves no edge.
    """
    whole = np.zeros((side, side), np.float32)
    part = whole[box.slices(whole.shape)]
    part += _enlarged(grid, part.shape)
    down, across = blur * np.array(part.shape)
    return np.asarray(cv2.GaussianBlur(whole, (0, 0), across, sigmaY=down, borderType=cv2.BORDER_CONSTANT))


def blank(view: View, average: Array) -> View:
    """Return the mean training image, with this image's brightness, contrast and grain.

    The grain comes from the other side, and is clipped, so that no lettering or edge stays where it was.
    """
    levels = view.image.astype(np.float32)
    shape = _enlarged(average[view.box.slices(average.shape)], levels.shape)
    shape = (shape - shape.mean()) / max(float(shape.std()), 1e-6)
    smooth = np.multiply.outer(shape, levels.std(axis=(0, 1))) + levels.mean(axis=(0, 1))
    grain = levels - cv2.GaussianBlur(levels, (0, 0), _GRAIN * len(levels))
    limit = 3 * np.median(np.abs(grain))
    return _with_levels(view, smooth + np.clip(grain, -limit, limit)[:, ::-1])


def grad_cam(
    odds: Odds,
    maps: Sequence[Array],
    blank_maps: Sequence[Array],
    centres: Sequence[Array],
    side: int,
    boxes: Sequence[Box] = (),
) -> Array:
    """Grad-CAM (Selvaraju et al., ICCV 2017), less the blank's, for features that are the means of `maps`.

    A position's heat is the slope of the log odds along its channels, so a difference for each position does
    the work of the gradient. The slope is averaged on the way from `centres`, the training means, to the image.
    """
    ways = [_path(centre, each.mean(axis=(1, 2))) for each, centre in zip(maps, centres, strict=True)]
    heat = np.zeros((side, side), np.float32)
    for at, (each, other, box) in enumerate(zip(maps, blank_maps, boxes or [WHOLE] * len(maps), strict=True)):
        steps = (each - other).reshape(len(each), -1).T / each[0].size
        blocks = [np.repeat(way, len(steps), axis=0) for way in ways]
        shift = np.tile(steps, (len(_PATH_POINTS), 1))
        more, less = (odds([*blocks[:at], blocks[at] + step, *blocks[at + 1 :]]) for step in (shift, -shift))
        grid = (more - less).reshape(-1, *each.shape[1:]).mean(axis=0) * len(steps) / 2
        heat += _enlarged(grid, heat.shape) if box == WHOLE else on_whole_image(grid, box, side, 0.5 / len(grid))
    return np.maximum(heat, 0)


def occlusion(falls: Callable[[Sequence[Window]], Array], side: int) -> Array:
    """Map the mean fall in the evidence when windows over a place are covered (Zeiler & Fergus, ECCV 2014)."""
    starts = range(-1, _STEPS - _SPAN + 2)
    sums, counts = np.zeros((2, _STEPS, _STEPS))
    for top in starts:
        for left, fall in zip(starts, falls([Window(top, left) for left in starts]), strict=True):
            window = np.s_[max(top, 0) : top + _SPAN, max(left, 0) : left + _SPAN]
            sums[window] += fall
            counts[window] += 1
    return np.maximum(_enlarged(sums / counts, (side, side)), 0)


def covered(view: View, cover: View, window: Window) -> View:
    """Return a view in which `cover` shows through a window."""
    share = window.over(view.box, view.image.shape).reshape(*view.image.shape[:2], *[1] * (view.image.ndim - 2))
    return _with_levels(view, share * cover.image + (1 - share) * view.image)


def _path(start: Array, end: Array) -> Array:
    """Return the `_PATH_POINTS` on the straight line from `start` to `end`."""
    return np.asarray(start + np.outer(_PATH_POINTS, end - start))


def _with_levels(view: View, levels: Array) -> View:
    """Return the view with new grey levels, which are rounded and clipped only if its image has 8 bits."""
    rounded = view.image.dtype == np.uint8
    return view.with_image((np.clip(levels + 0.5, 0, 255) if rounded else levels).astype(view.image.dtype))


def _enlarged(coarse: Array, shape: tuple[int, ...]) -> Array:
    return cv2.resize(coarse.astype(np.float32), shape[1::-1], interpolation=cv2.INTER_CUBIC)
