"""The pictures of one image: a preview, its grey levels, the outline of its lungs, and a map over it."""

import base64
import threading
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import cv2
import numpy as np

from ..datasets.scanning import thumbnail_rows
from ..features import registry
from ..features.catalogue import stored_sets
from ..features.extraction.direct import DirectExtractor
from ..features.extraction.views import segment
from ..features.extraction.worker import read_unchanged
from ..features.spec import LUNGS
from ..images.prepare import prepare, prepare_levels
from ..model import Model
from ..model.lesion_maps import LesionMap
from ..model.overlays import translucent
from ..support.arrays import Array
from ..support.errors import ImageError
from .collection import ImageCollection, ShownImage

_PREVIEW_SIDE = 256
_LONGEST_SIDE = 2048
_CACHED_PREVIEWS = 2000


class Levels16(NamedTuple):
    """An image's grey levels, stretched over 16 bits."""

    levels: Array
    is_thumbnail: bool


class Pictures:
    """Reads a collection's images. If a file is out of reach, its stored thumbnail takes its place."""

    def __init__(self, collection: ImageCollection, model: Model | None) -> None:
        self._collection = collection
        self._model = model
        self._lock = threading.Lock()
        self.preview = lru_cache(_CACHED_PREVIEWS)(self._preview)

    def _preview(self, handle: str) -> bytes:
        """Return a small JPEG file of an image."""
        image = self._collection.image(handle)
        pixels = _read(image)
        if pixels is None:
            small = self._thumbnail(image)
        else:
            small = cv2.resize(
                prepare(pixels, _PREVIEW_SIDE), _fitted(pixels, _PREVIEW_SIDE), interpolation=cv2.INTER_AREA
            )
        return cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, 88])[1].tobytes()

    def levels(self, image: ShownImage) -> Levels16:
        """Return an image at its full depth, so that the page can window it. A very large one is reduced."""
        own = _read(image)
        pixels = self._thumbnail(image) if own is None else own
        size = _fitted(pixels, _LONGEST_SIDE)
        levels = prepare_levels(pixels, lambda whole: cv2.resize(whole, size, interpolation=cv2.INTER_AREA))
        return Levels16((levels * 257).astype("<u2"), is_thumbnail=own is None)

    def outline(self, image: ShownImage) -> list[list[list[float]]]:
        """Return the outline of each lung, as points from 0 to 1. A general dataset has none."""
        pixels = None if image.dataset.is_general else _read(image)
        if pixels is None:
            return []
        lungs = np.ascontiguousarray(segment(registry.segmenter(LUNGS), pixels))
        contours = cv2.findContours(lungs.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        return [((cv2.approxPolyDP(each, 0.8, closed=True)[:, 0] + 0.5) / len(lungs)).tolist() for each in contours]

    def heat(self, image: ShownImage) -> dict[str, Any] | None:
        """Return the given model's evidence, or else the lesion detector's map, with any boxes."""
        pixels = _read(image)
        if pixels is None:
            return None
        with self._lock:  # one at a time, so that paging quickly leaves a core for the next film
            if self._model:
                explanation = self._model.explain(pixels, as_is=True)
                title, heat, lesions = f"Evidence for {explanation.label}", explanation.shown_heat, explanation.lesions
            elif self._detector and not image.dataset.is_general:
                view = self._detector.view(pixels)
                extractor = self._detector.extractor
                detection = extractor.detection(view.given_to(extractor), view.mask)
                assert detection is not None
                lesions = LesionMap.of(detection, view.box, pixels)
                title, heat = "Lesion map", lesions.probabilities
            else:
                return None
        picture = cv2.imencode(".png", cv2.cvtColor(translucent(heat), cv2.COLOR_RGBA2BGRA))[1]
        return {
            "title": title,
            "picture": f"data:image/png;base64,{base64.b64encode(picture.tobytes()).decode()}",
            "boxes": [box._asdict() | {"probability": each} for box, each in (lesions.regions if lesions else ())],
        }

    @cached_property
    def _detector(self) -> DirectExtractor | None:
        """The store's first lesion detector."""
        extractors = (stored.extractor for stored in stored_sets(self._collection.archive)[0])
        detector = next((each for each in extractors if each and each.family == "detector"), None)
        return DirectExtractor(detector, "cpu") if detector else None

    def _thumbnail(self, image: ShownImage) -> Array:
        with self._lock:
            return np.asarray(self._thumbnails[image.position])

    @cached_property
    def _thumbnails(self) -> Array:
        keys = [key for dataset in self._collection.datasets for key in dataset.keys]
        return np.asarray(thumbnail_rows(self._collection.archive).take(keys))


def _read(image: ShownImage) -> Array | None:
    """Return an image's pixels as the extractors get them, or `None` if its file is gone or has changed."""
    try:
        return read_unchanged(image.dataset.path(image.row), image.dataset.keys[image.row])
    except ImageError:
        return None


def _fitted(pixels: Array, longest: int) -> tuple[int, int]:
    """Return the width and the height of an image whose longer side is reduced to at most `longest`."""
    height, width = pixels.shape[:2]
    factor = min(1, longest / max(height, width))
    return max(1, round(width * factor)), max(1, round(height * factor))
