"""What a person marked on one film, and the checks that its boxes fit the image."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...images.decoding import read_image
from ...images.mask_regions import binarise, join
from ...images.prepare import fitted
from ...support.arrays import Mask
from ...support.errors import FeaturekitError, ImageError, SpecError
from ...support.lesion_note import ANY
from ...support.text import words

UNNAMED = "lesion"
_SLACK = 0.02
"""A box may pass the image's edge by this proportion of the side, as boxes that are drawn by hand do."""
_IN_PIXELS = "give the boxes in the pixels of these image files"


class DrawnBox(NamedTuple):
    """One box in pixels, with the place in its file that an error should name."""

    kind: str
    left: float
    top: float
    right: float
    bottom: float
    place: str

    def __str__(self) -> str:
        return f"{self.place}: the box from ({self.left:g}, {self.top:g}) to ({self.right:g}, {self.bottom:g})"


@dataclass
class AnnotatedFilm:
    """One image, and the lesions that were marked on it. With neither boxes nor masks, it has no lesion."""

    path: Path
    boxes: list[DrawnBox] = field(default_factory=list)
    masks: dict[str, list[Path]] = field(default_factory=dict)
    """The mask files of each kind of lesion."""
    mask_values: str = ""
    patient: str = ""
    stated_size: tuple[float, float] | None = None
    """The width and height of the image on which the boxes were drawn, if their file says."""
    sought: frozenset[str] = frozenset()
    """The kinds that its annotators were marking. A lesion of one of these kinds is known not to be of another."""

    @property
    def kinds(self) -> set[str]:
        return {box.kind for box in self.boxes} | set(self.masks)

    def regions(self, shape: tuple[int, ...]) -> dict[str, Mask]:
        """Return a mask of each marked kind, for an image of this shape."""
        regions = {kind: self._read_masks(paths, shape) for kind, paths in self.masks.items()}
        for box, edges in zip(self.boxes, self.edges(shape), strict=True):
            left, top, right, bottom = np.rint(np.maximum(edges, 0) * np.tile(shape[1::-1], 2)).astype(int)
            region = regions.setdefault(box.kind, np.zeros(shape[:2], bool))
            region[top : max(bottom, top + 1), left : max(right, left + 1)] = True
        return regions

    def edges(self, shape: tuple[int, ...]) -> list[tuple[float, float, float, float]]:
        """Return each box's left, top, right and bottom as proportions of the image, or raise if one lies outside."""
        height, width = shape[:2]
        if self.stated_size and self.boxes:
            stated_width, stated_height = self.stated_size
            if abs(stated_width / stated_height / (width / height) - 1) > _SLACK:
                raise FeaturekitError(
                    f"{self.boxes[0].place}: the boxes were drawn on a {stated_width:g}×{stated_height:g} image, but "
                    f"{self.path} is {width}×{height}; give the images that were annotated"
                )
            return [_proportions(box, stated_width, stated_height, self.path) for box in self.boxes]
        return [_proportions(box, width, height, self.path) for box in self.boxes]

    def _read_masks(self, paths: Sequence[Path], shape: tuple[int, ...]) -> Mask:
        try:
            return fitted(join([binarise(read_image(path), self.mask_values) for path in paths]), shape)
        except ImageError as error:
            raise FeaturekitError(f"cannot train on {self.path} with the mask {paths[0]}: {error}") from error


def _proportions(box: DrawnBox, width: float, height: float, image: Path) -> tuple[float, float, float, float]:
    edges = box.left / width, box.top / height, box.right / width, box.bottom / height
    if min(edges) < -_SLACK or max(edges) > 1 + _SLACK:
        raise FeaturekitError(f"{box} lies outside {image.name}, which is {width:g}×{height:g}; {_IN_PIXELS}")
    return edges


def kind_name(text: str) -> str:
    """Return a kind of lesion as it appears in the names of columns.

    >>> kind_name("Nodule/Mass"), kind_name("")
    ('nodule_mass', 'lesion')
    """
    name = "_".join(words(text)) or UNNAMED
    if name == ANY:
        raise SpecError(f"a kind of lesion cannot be named '{text}', which stands for all kinds together; rename it")
    return name


def require_pixels(boxes: Sequence[DrawnBox]) -> None:
    """Refuse the boxes of one file if they have no area, or are proportions of the image."""
    for box in boxes:
        if box.right <= box.left or box.bottom <= box.top:
            raise FeaturekitError(f"{box} has no area; check which columns are corners and which are sizes")
    if boxes and max(max(box.right, box.bottom) for box in boxes) <= 2:
        raise FeaturekitError(
            f"{boxes[0]} is given as proportions of the image, like all the other boxes; {_IN_PIXELS}"
        )


def require_whole_image(source: Path, edges: Sequence[tuple[float, float, float, float]]) -> None:
    """Refuse many boxes that all lie in the top left corner, as percentages or boxes of smaller images do."""
    reach = max((max(right, bottom) for _, _, right, bottom in edges), default=1)
    if len(edges) >= 10 and reach < 0.55:
        raise FeaturekitError(
            f"{source}: all {len(edges)} boxes lie in the top left {reach:.0%} of their images, so they seem to be in "
            f"other units, such as percentages, or from smaller images; {_IN_PIXELS}"
        )
