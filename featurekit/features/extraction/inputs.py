"""From a decoded image to what an extractor is given: the prepared image, and the pixels that count."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from ...images.augment import augmented, augmented_mask
from ...images.prepare import fitted, prepare, resize_mask, select_region
from ...plugin import Array, Extractor, Image, Mask, Segmenter
from .. import registry
from ..spec import PROVIDED


class View(NamedTuple):
    """One image as an extractor sees it."""

    image: Image
    mask: Mask | None
    doubt: str | None = None
    """Why the mask looks wrong."""


def segmenters_of(*extractors: Extractor) -> dict[str, Segmenter]:
    return {name: registry.segmenter(name) for each in extractors if (name := each.mask) and name != PROVIDED}


def segment(segmenter: Segmenter, pixels: Array) -> Mask:
    return segmenter(prepare(pixels, segmenter.size))


def doubt_of(provided: Mask) -> str | None:
    """Why a provided mask does not look like lungs, by the same test as for the built-in segmenter."""
    judge = registry.segmenter("lungs")
    return judge.doubt(resize_mask(provided, (judge.size, judge.size)))


class Views:
    """One image, and each form of it that is asked for, made once. `key` seeds its augmentations."""

    def __init__(
        self, pixels: Array, segmenters: Mapping[str, Segmenter], read_provided: Callable[[], Mask], key: str = ""
    ) -> None:
        self._pixels, self._segmenters, self._read_provided, self._key = pixels, segmenters, read_provided, key
        self._images: dict[tuple[object, ...], Image] = {}
        self.masks: dict[str, Mask] = {}
        """The masks made so far, by name. A caller may add ones that it already has."""
        self.doubts: dict[str, str | None] = {}
        """Why each mask that was used looks wrong, if it does."""

    def view(self, extractor: Extractor, augmentation: int = 0, *, provided: bool = False) -> View:
        """With `provided`, the image's own mask takes the place of whichever the extractor names."""
        mask = PROVIDED if provided else extractor.mask
        form = (extractor.size, extractor.contrast, extractor.colour, augmentation)
        if form not in self._images:
            pixels = augmented(self._pixels, self._key, augmentation) if augmentation else self._pixels
            self._images[form] = prepare(pixels, extractor.size, extractor.contrast, colour=extractor.colour)
        image = self._images[form]
        if mask is None:
            return View(image, None)
        whole = augmented_mask(self._mask(mask), self._key, augmentation) if augmentation else self._mask(mask)
        return View(image, select_region(whole, image.shape, extractor.region), self.doubts.get(mask))

    def _mask(self, name: str) -> Mask:
        if name not in self.masks:
            self.masks[name] = (
                fitted(self._read_provided(), self._pixels.shape)
                if name == PROVIDED
                else segment(self._segmenters[name], self._pixels)
            )
        if name not in self.doubts:
            self.doubts[name] = (doubt_of if name == PROVIDED else self._segmenters[name].doubt)(self.masks[name])
        return self.masks[name]
