"""Name a picture from its thumbnail: a frontal chest with the correction that it needs, or what else it is.

MODEL_CARD.md, beside this file, describes the network.
"""

from collections import Counter
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple, Self, TypeAlias

import cv2
import numpy as np

from ..support.arrays import Array, Image
from ..support.runtime import open_session
from .correction import CORRECTIONS, Correction

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

CHECK_VERSION = 1
"""Raise it when a thumbnail could be named differently: datasets are then built again."""
Kind: TypeAlias = Literal["frontal", "lateral", "other", "mask"]
KINDS: tuple[Kind, ...] = ("frontal", "lateral", "other", "mask")
DESCRIPTIONS: dict[Kind, str] = {
    "frontal": "a frontal chest radiograph",
    "lateral": "a lateral chest radiograph",
    "other": "not a frontal chest radiograph",
    "mask": "a mask, with only a few grey levels",
}
LATERAL, OTHER = len(CORRECTIONS), len(CORRECTIONS) + 1
"""The network's last two classes. Those before them are frontal chests, by the correction that they need."""

_NETWORK = Path(__file__).with_name("image_check.onnx")
_OBVIOUS = 0.97
"""From this probability, one look is enough for a picture that needs no correction."""
_SURE = 0.8
"""From this probability, the check is sure of a class."""
_MAYBE_UPRIGHT = 0.25
"""From this probability of being an upright frontal chest, a picture is kept, whatever else it may be."""
_SMALL_SUBJECT, _LEAST_SIDE = 0.5, 16
_EMPTY = 0.25
"""A row or column belongs to the frame if it varies by less than this proportion of the most varied one."""
_MASK_LEVELS = 6
_MASK_FLAT, _MASK_FOREGROUND_FLAT = 0.8, 0.5
"""The proportions of a mask's thumbnail, and of its foreground, that have those few levels. The rest are edges."""


class Picture(NamedTuple):
    """What the image check made of one image."""

    kind: Kind
    sure: bool = True
    """Whether the check is sure of the kind and, for a frontal chest, of the correction."""
    excluded: bool = False
    """Whether it has no place among frontal chests."""
    correction: Correction = CORRECTIONS[0]
    """It changes nothing unless the check is sure."""

    @property
    def doubt(self) -> str:
        """Why a picture that is kept may not be an upright frontal chest, or else blank."""
        return "" if self.sure or self.excluded else "the image check is not sure that it is an upright frontal chest"

    def to_row(self) -> Array:
        """Return the four bytes that a store keeps."""
        numbers = KINDS.index(self.kind), self.sure, self.excluded, CORRECTIONS.index(self.correction)
        return np.array(numbers, np.uint8)

    @classmethod
    def from_row(cls, row: list[int]) -> Self:
        kind, sure, excluded, correction = row
        return cls(KINDS[kind], bool(sure), bool(excluded), CORRECTIONS[correction])


def name_picture(thumbnail: Image) -> Picture:
    """Name a picture from its 64×64 thumbnail.

    A small chest in a wide, empty frame, as an infant's may be, gets a second look without that frame.
    """
    picture = _named(thumbnail)
    if picture.kind == "mask" or (picture.kind == "frontal" and picture.sure):
        return picture
    subject = _without_frame(thumbnail)
    if subject.size <= _SMALL_SUBJECT * thumbnail.size and min(subject.shape) >= _LEAST_SIDE:
        enlarged: Array = cv2.resize(subject, thumbnail.shape, interpolation=cv2.INTER_CUBIC)
        closer = _named(enlarged)
        if closer.kind == "frontal" and closer.sure:
            return closer
    return picture


def _named(thumbnail: Image) -> Picture:
    [chances] = _probabilities(thumbnail[None])
    if chances[[0, LATERAL, OTHER]].max() < _OBVIOUS:
        chances = _over_all_poses(thumbnail)
    frontal = chances[:LATERAL]
    if frontal.max() >= _SURE:
        return Picture("frontal", correction=CORRECTIONS[frontal.argmax()])
    if frontal[0] >= _MAYBE_UPRIGHT or frontal.sum() >= _SURE:
        return Picture("frontal", sure=False)
    if _has_few_levels(thumbnail):
        return Picture("mask", excluded=True)
    kind: Kind = "lateral" if chances[LATERAL] > max(chances[OTHER], frontal.sum()) else "other"
    return Picture(kind, sure=bool(chances[LATERAL:].max() >= _SURE), excluded=True)


def are_general(kinds: Counter[Kind]) -> bool:
    """Return True if pictures are mostly not frontal chests.

    A chest examination often has two views, so each frontal film may bring one lateral that does not count.
    """
    return kinds["other"] + max(0, kinds["lateral"] - kinds["frontal"]) > kinds["frontal"]


@cache
def _session() -> "InferenceSession":
    """Open the network. It always runs on the CPU, so that the device cannot change which images a dataset has."""
    return open_session(_NETWORK, "cpu")


def _probabilities(thumbnails: Array) -> Array:
    [logits] = _session().run(None, {"image": thumbnails[:, None].astype(np.float32)})
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def _over_all_poses(thumbnail: Image) -> Array:
    """Average the probabilities over the thumbnail's eight poses, so that its own pose does not affect the answer."""
    chances = _probabilities(np.array([applied.apply(thumbnail) for applied in CORRECTIONS]))
    for row, applied in zip(chances, CORRECTIONS, strict=True):
        remaining = [Correction((turns - applied.turns) % 4, invert != applied.invert) for turns, invert in CORRECTIONS]
        row[:LATERAL] = row[list(map(CORRECTIONS.index, remaining))]
    return np.asarray(chances.mean(axis=0))


def _without_frame(thumbnail: Image) -> Image:
    spreads = thumbnail.std(axis=1), thumbnail.std(axis=0)
    rows, columns = (np.flatnonzero(spread >= _EMPTY * spread.max()) for spread in spreads)
    return thumbnail[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]


def _has_few_levels(thumbnail: Image) -> bool:
    """Return True for a picture of a few flat regions. A radiograph's background may be flat, but not its subject."""
    background, *others = np.sort(np.bincount(thumbnail.ravel(), minlength=_MASK_LEVELS))[::-1][:_MASK_LEVELS].tolist()
    flat = sum(others)
    foreground = thumbnail.size - background
    return bool(background + flat >= _MASK_FLAT * thumbnail.size and flat >= _MASK_FOREGROUND_FLAT * foreground)
