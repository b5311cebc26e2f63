"""A detector's findings on the whole image: a smooth map, and a box around each lesion."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import cv2
import numpy as np

from ..images.cropping import Box
from ..images.radiograph import turns_of
from ..plugin import Detection
from ..support.arrays import Array, Mask
from .heat_maps import on_whole_image

_BLUR = 0.5
"""In patches, which is just enough to hide their grid."""
_SIDE = 256
_LEAST_PATCHES = 0.5
"""A smaller region only just reaches the threshold, and gets no box."""


class LesionBox(NamedTuple):
    """One detected lesion. `x` and `y` are its top left corner, and all lengths are in the pixels of the image file."""

    kind: str
    """The kind that it resembles most. This is not a diagnosis."""
    probability: float
    """The highest value of the map in the lesion."""
    x: int
    y: int
    width: int
    height: int


@dataclass(frozen=True, eq=False)
class LesionMap:
    """What a detector found in one image. `probabilities` is a square that spans the image."""

    probabilities: Array
    threshold: float
    boxes: list[LesionBox]
    """A box around each region where the map is above the threshold, with the most probable first."""
    regions: list[tuple[Box, float]]
    """The same boxes as parts of the map, each with its probability."""

    @classmethod
    def of(cls, detection: Detection, box: Box, pixels: Array) -> Self:
        """Place a detection, which spans `box`, on the whole image."""
        probabilities = smooth_map(detection.probabilities, box, _SIDE)
        by_kind = {kind: smooth_map(grid, box, _SIDE) for kind, grid in detection.by_kind.items()}
        count, numbers = cv2.connectedComponents((probabilities > detection.threshold).view(np.uint8))
        least_area = _LEAST_PATCHES * probabilities[box.slices(probabilities.shape)].size / detection.probabilities.size
        found = []
        for number in range(1, count):
            region = numbers == number
            if region.sum() < least_area:
                continue
            means = {kind: own[region].mean() for kind, own in by_kind.items()}
            found.append((float(probabilities[region].max()), max(means, key=means.__getitem__), region))
        found.sort(key=lambda each: -each[0])
        boxes = [_in_file(kind, highest, region, pixels) for highest, kind, region in found]
        return cls(probabilities, detection.threshold, boxes, [(_box(region), highest) for highest, _, region in found])


def _box(region: Mask) -> Box:
    """Return the smallest box that holds a region of a square map."""
    x, y, width, height = cv2.boundingRect(np.ascontiguousarray(region).view(np.uint8))
    return Box(*(edge / len(region) for edge in (y, x, y + height, x + width)))


def _in_file(kind: str, probability: float, region: Mask, pixels: Array) -> LesionBox:
    """Return a region's box in the pixels of the file, which the image check may have turned upright."""
    turns = turns_of(pixels)
    rows, columns = _box(np.rot90(region, -turns)).slices(np.rot90(pixels, -turns).shape)
    return LesionBox(kind, probability, columns.start, rows.start, columns.stop - columns.start, rows.stop - rows.start)


def smooth_map(grid: Array, box: Box, side: int) -> Array:
    """Turn the probabilities of patches that span `box` into a square map of the whole image."""
    return np.clip(on_whole_image(grid, box, side, _BLUR / len(grid)), 0, 1)
