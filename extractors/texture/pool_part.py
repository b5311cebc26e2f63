"""What the five parts of the 252-feature pool share."""

import threading
from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from featurekit.plugin import Array, Image, Mask, Vector

from .base import Texture
from .statistics import NAMES

POOL_SIZE = 512
_latest = threading.local()


def level_range(image: Image, mask: Mask | None) -> tuple[int, int]:
    """The darkest level inside the mask, and the distance to the brightest (1 if there is none)."""
    darkest, brightest = (image, image) if mask is None else (image | ~mask * np.uint8(255), image * mask)
    low = int(darkest.min())
    return low, max(int(brightest.max()) - low, 1)


def unit_image(image: Image, mask: Mask | None) -> Array:
    """The image stretched to run from 0 to 1 inside the mask, and 0 outside."""
    low, span = level_range(image, mask)
    raised = image - np.uint8(low)
    return (raised if mask is None else raised * mask) / span


@dataclass(frozen=True)
class PoolPart(Texture):
    """The 14 statistics of each of a few arrays made from the image. A part has no keys of its own."""

    arrays: ClassVar[tuple[str, ...]]
    """The column prefix of each array."""

    size: int = POOL_SIZE

    @abstractmethod
    def summaries(self, image: Image, mask: Mask | None) -> Iterable[Vector]:
        """The statistics of each array."""

    def describe(self, image: Image, mask: Mask | None) -> Vector:
        # `textures` holds the pool and also its parts, so each thread remembers the parts of its last image.
        content = image.shape, image.tobytes(), None if mask is None else mask.tobytes()
        if getattr(_latest, "content", None) != content:
            _latest.content, _latest.parts = content, {}
        parts: dict[type, list[Vector]] = _latest.parts
        if type(self) not in parts:
            parts[type(self)] = list(self.summaries(image, mask))
        return np.concatenate(parts[type(self)])

    def columns(self) -> list[str]:
        return [array + name for array in self.arrays for name in NAMES]
