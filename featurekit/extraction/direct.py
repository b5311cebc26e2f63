"""Run an extractor on arrays and files, with no store."""

import os
from collections.abc import Sequence
from typing import Any

from ..data.images import as_pixels, read_image
from ..errors import SpecError
from ..plugin import Array, Device, Extractor
from ..spec import PROVIDED, format_spec
from .views import View, Views, segmenters_of
from .worker import run_on

__all__ = ["DirectExtractor", "View", "pixels_of"]


def pixels_of(image: Any) -> Array:
    return read_image(os.fspath(image)) if isinstance(image, str | os.PathLike) else as_pixels(image)


class DirectExtractor:
    """A started extractor, with its segmenter. Several threads may use it at once."""

    def __init__(self, extractor: Extractor, device: Device) -> None:
        self.extractor = extractor
        self.runner = extractor.start(device)
        self._segmenters = segmenters_of(extractor)

    def view(self, pixels: Array, mask: Any = None) -> View:
        """`mask`, an array or a file, takes the place of the segmenter's."""
        if mask is None and self.extractor.mask == PROVIDED:
            raise SpecError(f"{format_spec(self.extractor)} needs the image's own mask; give it as the second argument")
        views = Views(pixels, self._segmenters, lambda: pixels_of(mask))
        return views.view(self.extractor, self.extractor.mask if mask is None else PROVIDED)

    def rows(self, views: Sequence[View]) -> list[Array]:
        """What the store would hold for each."""
        return run_on(self.extractor, self.runner, views)
