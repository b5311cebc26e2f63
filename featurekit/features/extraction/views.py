"""From a decoded image to what an extractor is given: the prepared image, and the pixels that count."""

from collections.abc import Callable, Hashable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...images.augment import augmented, augmented_mask
from ...images.cropping import WHOLE, Box, box_around, cropped, cropped_mask, square_around
from ...images.prepare import MIN_MASK_SHARE, Size, fitted, prepare, prepare_levels, resize_mask, select_region
from ...images.radiograph import Spacing, own_levels, scale_of, spacing_of, turns_of
from ...images.resampling import isotropic_shape, resample_bicubic, resample_linear
from ...plugin import Extractor, Film, Levels, Segmenter
from ...support import fingerprints
from ...support.arrays import Array, Image, Mask
from ...support.errors import ImageError
from .. import registry
from ..spec import LUNGS, PROVIDED


class View(NamedTuple):
    """One image as an extractor sees it."""

    image: Array
    """8-bit, or floats for a `native` extractor."""
    mask: Mask | None
    doubt: str | None = None
    """Why its mask, or the one that it was cropped to, looks wrong."""
    box: Box = WHOLE
    """The part of the whole image that `image` and `mask` span."""
    spacing: Spacing | None = None
    thumbnail: Image | None = None
    """The whole picture, for an extractor that `recognises` films."""
    first_stages: dict[Hashable, Any] | None = None
    """What runners' first stages have made of `image`, by their keys. All the views of that image share it."""

    def given_to(self, extractor: Extractor) -> Image | Levels | Film:
        """Return the image in the form that the extractor takes."""
        if extractor.recognises:
            assert self.thumbnail is not None
            return Film(self.image, self.thumbnail)
        return Levels(np.asarray(self.image, np.float32), self.spacing) if extractor.native else self.image

    def with_image(self, image: Array) -> "View":
        """Return a view of other pixels, without what was made of the present ones."""
        return self._replace(image=image, first_stages=None)


class FoundMask(NamedTuple):
    """A mask that spans the whole image, at a size of its own."""

    mask: Mask
    doubt: str | None
    estimated: bool = False
    """It takes the place of a segmenter's mask that failed."""


def segmenters_of(*extractors: Extractor) -> dict[str, Segmenter]:
    """Load the segmenters that some extractors need, by name."""
    names = {each.mask_name() for each in extractors} | {LUNGS for each in extractors if each.crop == LUNGS}
    return {name: registry.segmenter(name) for name in names if name and name != PROVIDED}


def segment(segmenter: Segmenter, pixels: Array) -> Mask:
    """Return the segmenter's mask or, where that fails, the region that takes its place."""
    return Views(pixels, {"": segmenter}).region("").mask


def doubt_of(provided: Mask) -> str | None:
    """Return why a provided mask does not look like lungs, by the same test as for the built-in segmenter."""
    judge = registry.segmenter(LUNGS)
    return judge.doubt(resize_mask(provided, (judge.size, judge.size)))


class Views:
    """One image, and each form of it that is asked for, made once. `key` seeds its augmentations."""

    def __init__(
        self,
        pixels: Array,
        segmenters: Mapping[str, Segmenter],
        read_provided: Callable[[], Mask] | None = None,
        key: str = "",
    ) -> None:
        self._pixels = pixels
        self._segmenters = segmenters
        self._read_provided = read_provided
        self._key = key
        self._views: dict[tuple[object, ...], View] = {}
        self._overviews: dict[int, Image] = {}
        self._found: dict[str, FoundMask] = {}
        self._regions: dict[str, FoundMask] = {}
        self.masks: dict[str, Mask] = {}
        """What each segmenter gave, by name. A caller may add masks that it already has."""

    def view(self, extractor: Extractor, augmentation: int = 0, *, provided: bool = False) -> View:
        """Prepare the image and its mask for an extractor.

        With `provided`, the image's own mask takes the place of whichever the extractor names.
        """
        geometry = (extractor.size, extractor.resizing(), extractor.crop, augmentation)
        form = (*geometry, extractor.contrast, extractor.colour, extractor.native)
        if form not in self._views:
            self._views[form] = self._unmasked(extractor, augmentation)._replace(first_stages={})
        view = self._views[form]
        if extractor.recognises:
            view = view._replace(thumbnail=prepare(self._overview(Segmenter.size), fingerprints.SIDE))
        name = PROVIDED if provided else extractor.mask_name()
        if name is None:
            return view
        if name == extractor.mask != PROVIDED and extractor.crop != LUNGS and not extractor.native:
            with suppress(ImageError):  # stored rows and saved models have a doubtful mask as it is, unless it is empty
                return self._masked(view, extractor, self._mask(name), augmentation)
        return self._masked(view, extractor, self.region(name), augmentation)

    def region(self, name: str) -> FoundMask:
        """Return the provided mask, a segmenter's, or the estimate that takes the place of one that failed."""
        if name not in self._regions:
            region = self._mask(name)
            if region.doubt and name != PROVIDED:
                segmenter = self._segmenters[name]
                mask = segmenter.replacement(self._overview(segmenter.size), region.mask)
                if mask is not None:
                    region = FoundMask(mask, f"{region.doubt}, so an estimated region was used", estimated=True)
            self._regions[name] = region
        return self._regions[name]

    def _overview(self, size: int) -> Image:
        """Return the whole image as a square of this size."""
        if size not in self._overviews:
            self._overviews[size] = prepare(self._pixels, size)
        return self._overviews[size]

    def _masked(self, view: View, extractor: Extractor, region: FoundMask, augmentation: int) -> View:
        """Add to a view the pixels that count, from a mask of the whole image."""
        inside = cropped_mask(self._turned(region.mask, augmentation), view.box, view.image.shape)
        if region.estimated and inside.all() == inside.any():  # too few pixels to tell inside from outside
            mask = np.ones_like(inside)
        else:
            mask = select_region(
                inside, extractor.region, 0 if extractor.native or region.estimated else MIN_MASK_SHARE
            )
        return view._replace(mask=mask, doubt=region.doubt or view.doubt)

    def _turned(self, mask: Mask, augmentation: int) -> Mask:
        """Return a mask as an augmentation moves it. Augmentation 0 is the image itself."""
        return augmented_mask(mask, self._key, augmentation) if augmentation else mask

    def _unmasked(self, extractor: Extractor, augmentation: int) -> View:
        """Augment, crop, resize and stretch the image for an extractor."""
        contrast = extractor.contrast
        resizing = extractor.resizing()
        box = WHOLE
        doubt = None
        pixels = own_levels(self._pixels) if extractor.native and contrast == "none" else self._pixels
        if augmentation:
            pixels = augmented(pixels, self._key, augmentation)
        if extractor.crop == LUNGS:
            lungs = self.region(LUNGS)
            box = box_around(self._turned(lungs.mask, augmentation), pixels.shape)
            doubt = lungs.doubt
        if resizing == "centre":
            box = square_around(box, pixels.shape)
        part = cropped(pixels, box)
        size = self._size_for(extractor, part.shape)
        if not extractor.native:
            return View(prepare(part, size, contrast, colour=extractor.colour), None, doubt, box)
        levels = prepare_levels(part, size, contrast)
        spacing = scale_of(self._pixels).spacing if resizing == "isotropic" else spacing_of(self._pixels)
        if spacing:
            spacing = spacing[0] * (part.shape[0] / levels.shape[0]), spacing[1] * (part.shape[1] / levels.shape[1])
        return View(levels, None, doubt, box, spacing)

    def _size_for(self, extractor: Extractor, shape: tuple[int, ...]) -> Size:
        """Return how a part of the image that has this shape is resized for an extractor."""
        size = extractor.size
        resizing = extractor.resizing()
        if resizing == "isotropic":
            return partial(resample_linear, shape=isotropic_shape(shape, scale_of(self._pixels).aspect, size))
        if resizing == "centre" and size:
            return partial(resample_bicubic, shape=(size, size))
        return size

    def _mask(self, name: str) -> FoundMask:
        if name not in self._found:
            self._found[name] = self._provided() if name == PROVIDED else self._segmented(name)
        return self._found[name]

    def _provided(self) -> FoundMask:
        assert self._read_provided
        mask = fitted(np.ascontiguousarray(np.rot90(self._read_provided(), turns_of(self._pixels))), self._pixels.shape)
        return FoundMask(mask, doubt_of(mask))

    def _segmented(self, name: str) -> FoundMask:
        segmenter = self._segmenters[name]
        if name not in self.masks:
            self.masks[name] = segmenter(self._overview(segmenter.size))
        return FoundMask(self.masks[name], segmenter.doubt(self.masks[name]))
