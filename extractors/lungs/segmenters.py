"""The two shipped lung segmenters, and any that `featurekit train segmenter` makes; and the shape of lungs."""

import threading
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from featurekit.plugin import Array, FeaturekitError, Image, Mask, Segmenter, file_key, loading
from featurekit.support.runtime import open_session

from .regions import exposed_area, mirrored, typical_lungs

_HERE = Path(__file__).parent
_LEVELS = np.arange(256, dtype=np.float32) * np.float32(2 / 255) - np.float32(1)
_MOST_UNSURE = 1.25
"""Undecided pixels for each pixel of lung. A typical chest has 0.15, and a blank image nearly 3."""
_SPECK = 0.05
"""A second piece under this share of the first is not a lung."""
_TINY, _LEAST, _MOST = 0.02, 0.06, 0.8
"""Shares of the image. An infant's lungs may cover less than `_LEAST`, but none cover less than `_TINY`."""


class TrainedSegmenter(Segmenter):
    """An ONNX model from a `(1, 1, 256, 256)` image in [-1, 1] to a map that is positive in the lungs.

    The map may be smaller than the image: it is interpolated before it is thresholded.
    """

    version = 1

    def __init__(self, path: Path) -> None:
        self.path = path
        self._opening = threading.Lock()

    def __call__(self, image: Image) -> Mask:
        return clean(cv2.resize(self._logits(image), (self.size, self.size), interpolation=cv2.INTER_LINEAR) > 0)

    def _logits(self, image: Image) -> Array:
        with self._opening:  # from Python 3.12, `cached_property` would let every thread load the model
            infer = self._infer
        return infer(cv2.LUT(image, _LEVELS)[None, None])

    def fingerprint(self) -> str:
        return file_key(self.path)

    def doubt(self, mask: Mask) -> str | None:
        return doubt(mask)

    def replacement(self, image: Image, mask: Mask) -> Mask | None:
        return None if _TINY <= mask.mean() <= _MOST else self._second_look(image)

    def _second_look(self, image: Image) -> Mask:
        """Return the lungs that are found in the exposed area alone, or else typical lungs there."""
        area = exposed_area(image)
        close_up = self(np.asarray(cv2.resize(image[area], image.shape[::-1]), np.uint8))
        lungs = typical_lungs(self.size) if doubt(close_up) else close_up
        region = np.zeros(image.shape, np.bool_)
        region[area] = cv2.resize(lungs.astype(np.float32), region[area].shape[::-1]) > 0.5
        return region

    @cached_property
    def _infer(self) -> Callable[[Array], Array]:
        remedy = "use the segmenter.onnx that `featurekit train segmenter` writes"
        with loading(self.path, remedy):
            session = open_session(self.path, "cpu")
        inputs = [port.shape for port in session.get_inputs()]
        output = session.get_outputs()[0].shape
        if [shape[1:] for shape in inputs] != [[1, self.size, self.size]] or len(output) != 4 or output[1] != 1:
            raise FeaturekitError(f"{self.path} is not a segmenter: it maps {inputs} to {output}; {remedy}")
        name = session.get_inputs()[0].name
        wanted = [session.get_outputs()[0].name]
        return lambda levels: session.run(wanted, {name: levels})[0][0, 0]


class _Shipped(TrainedSegmenter):
    def _logits(self, image: Image) -> Array:
        """Give an empty mask where the model is unsure, which it is on pictures that are not of a chest."""
        logits = super()._logits(image)
        guessing = np.count_nonzero(np.abs(logits) < 1) > _MOST_UNSURE * np.count_nonzero(logits > 0)
        return np.zeros_like(logits) if guessing else logits

    def replacement(self, image: Image, mask: Mask) -> Mask | None:
        """Return the region to use for a failed mask, which also makes up for a missing lung, as in a white-out.

        Only this segmenter is certain that there should be two.
        """
        outlines = _outlines(mask)
        share = mask.mean()
        if not _TINY <= share <= _MOST:
            return self._second_look(image)
        large, *small = (cv2.moments(edge) for edge in outlines[:2])
        if small and not _unequal(large, small[0]):
            return None
        _, _, width, height = cv2.boundingRect(outlines[0])
        if width < height and large["m00"] >= _LEAST / 2 * mask.size:
            columns = exposed_area(image)[1]
            return mask | mirrored(outlines[0], mask.shape, towards=(columns.start + columns.stop) / 2)
        return None if share >= 2 * _LEAST else mask | self._second_look(image)  # a wide piece is both lungs, joined


class Lungs(_Shipped):
    """Both lungs, with the area behind the heart."""

    def __init__(self) -> None:
        super().__init__(_HERE / "lungs.onnx")


class LungFields(_Shipped):
    """Both lungs, without the area behind the heart."""

    def __init__(self) -> None:
        super().__init__(_HERE / "lung-fields.onnx")


def _outlines(mask: Mask) -> list[Array]:
    """Return the outer edge of each piece, largest first."""
    outlines, _ = cv2.findContours(
        np.asarray(mask, np.bool_).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
    )
    return sorted(outlines, key=cv2.contourArea, reverse=True)


def _unequal(large: dict[str, float], small: dict[str, float]) -> bool:
    """Return whether, by their moments, one lung is less than a third of the size of the other."""
    return small["m00"] <= large["m00"] / 3


def _cleaned(mask: Mask) -> tuple[Mask, list[Array]]:
    outlines = _outlines(mask)[:2]
    if len(outlines) == 2 and cv2.contourArea(outlines[1]) < _SPECK * cv2.contourArea(outlines[0]):
        del outlines[1]
    filled = np.zeros(mask.shape, np.uint8)
    cv2.drawContours(filled, outlines, -1, 1, cv2.FILLED)
    return filled.view(np.bool_), outlines


def clean(mask: Mask) -> Mask:
    """Keep the two largest pieces, and fill their holes."""
    return _cleaned(mask)[0]


def doubt(mask: Mask) -> str | None:
    """Return why a mask, specks and holes aside, does not look like the lungs of an upright frontal radiograph."""
    mask, outlines = _cleaned(mask)
    share = np.count_nonzero(mask) / mask.size
    if not outlines:
        return "no lungs were found"
    if not _LEAST <= share <= _MOST:
        return f"the mask covers {share:.0%} of the image"
    if len(outlines) < 2:
        return "the mask is one piece, not two lungs"
    large, small = (cv2.moments(edge) for edge in outlines)
    if _unequal(large, small):
        return "one lung is less than a third of the size of the other"
    across, down = (abs(large[key] / large["m00"] - small[key] / small["m00"]) for key in ("m10", "m01"))
    if down > 0.7 * across:
        return "the lungs are not side by side"
    for edge, lung in zip(outlines, (large, small), strict=True):
        hull = cv2.convexHull(edge)
        hollow = lung["m00"] < 0.6 * cv2.contourArea(hull)
        if hollow or cv2.arcLength(edge, closed=True) > 1.2 * cv2.arcLength(hull, closed=True):
            return "a lung's outline is ragged"
    return None
