"""Run an extractor on arrays and files, with no store."""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple

from .. import registry
from ..data.images import as_pixels, read_image
from ..data.prepare import binarise, prepare, select_region
from ..errors import SpecError
from ..plugin import Array, Device, Extractor, Image, Mask
from ..spec import PROVIDED, format_spec
from .worker import as_row


class View(NamedTuple):
    """One image as an extractor sees it."""

    image: Image
    mask: Mask | None
    doubt: str | None = None
    """Why the segmenter's mask looks wrong."""


def pixels_of(image: Any) -> Array:
    return read_image(os.fspath(image)) if isinstance(image, str | os.PathLike) else as_pixels(image)


class DirectExtractor:
    """A started extractor, with its segmenter. Several threads may use it at once."""

    def __init__(self, extractor: Extractor, device: Device) -> None:
        self.extractor = extractor
        self.runner = extractor.start(device)
        self._segmenter = registry.segmenter(extractor.mask) if extractor.mask and extractor.mask != PROVIDED else None

    def view(self, pixels: Array, mask: Any = None) -> View:
        """`mask`, an array or a file, takes the place of the segmenter's."""
        extractor, doubt = self.extractor, None
        prepared = prepare(pixels, extractor.size, extractor.contrast, colour=extractor.colour)
        if mask is not None:
            whole = binarise(pixels_of(mask), pixels.shape)
        elif self._segmenter:
            whole = self._segmenter(prepare(pixels, self._segmenter.size))
            doubt = self._segmenter.doubt(whole)
        elif extractor.mask:
            raise SpecError(f"{format_spec(extractor)} needs the image's own mask; give it as the second argument")
        else:
            return View(prepared, None)
        return View(prepared, select_region(whole, prepared.shape, extractor.region), doubt)

    def rows(self, views: Sequence[View]) -> list[Array]:
        """What the store would hold for each."""
        outputs = self.runner.run([view.image for view in views], [view.mask for view in views])
        return [as_row(self.extractor, output) for output in outputs]
