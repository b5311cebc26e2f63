"""Decide whether a model may be given a picture, and correct it as the training images were."""

from collections.abc import Sequence
from typing import NamedTuple

from ..datasets.dataset import Dataset
from ..datasets.duplicates.search import SIDE
from ..images.image_check import DESCRIPTIONS, KINDS, Kind, name_picture
from ..images.prepare import is_blank, prepare
from ..support.arrays import Array, Image
from ..support.errors import ImageError

CHESTS: list[Kind] = ["frontal"]
"""The kinds of picture of a model that was trained on a dataset of frontal chests."""
_RARE = 0.01
"""A kind that a general dataset has less of than this is not one that its model has learned."""


class Admitted(NamedTuple):
    """An image as a model is given it."""

    pixels: Array
    thumbnail: Image
    note: str = ""


def learned_kinds(dataset: Dataset) -> list[Kind]:
    """Return the kinds of picture that a model of a dataset is for. Without the image check, they are all."""
    if dataset.picture_log is None:
        return list(KINDS)
    if not dataset.is_general:
        return CHESTS
    counts = dataset.picture_log.kinds
    return [kind for kind in KINDS if counts.get(kind, 0) >= _RARE * sum(counts.values())]


def admit(pixels: Array, kinds: Sequence[Kind]) -> Admitted:
    """Return an image for a model of these `kinds`, or raise an `ImageError` that says why it is not for it."""
    thumbnail = prepare(pixels, SIDE)
    if is_blank(thumbnail):
        raise ImageError("it is a blank image")
    if len(kinds) == len(KINDS):
        return Admitted(pixels, thumbnail)
    picture = name_picture(thumbnail)
    for_chests = kinds == CHESTS
    if picture.excluded if for_chests else picture.sure and picture.kind not in kinds:
        raise ImageError(
            f"it is {DESCRIPTIONS[picture.kind]}, unlike the training images; if that is wrong, give --as-is"
        )
    if not for_chests:
        return Admitted(pixels, thumbnail)
    correction = picture.correction
    note = f"corrected: {correction}" if correction else picture.doubt
    return Admitted(correction.apply(pixels), correction.apply(thumbnail), note)
