"""Pair with their images the masks that only their pixels show to be masks."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from pathlib import Path

from ..images.image_check import Picture
from ..support.errors import FeaturekitError
from ..support.text import some
from .mask_files import stem_of, without_channel

_FIRST_WORD, _LAST_WORD = re.compile(r"^[^\W\d_]+[\W_]+"), re.compile(r"[\W_]+[^\W\d_]+$")
_STRAYS, _STRAY_SHARE = 2, 0.1
"""Up to this many masks without an image, or this proportion of the images, are just left out."""


def find_masks(pictures: Mapping[str, Picture], blanks: Collection[str]) -> list[str]:
    """Return the pictures that are masks, and all the others in a folder that holds little else.

    The mask of a small lesion is nearly blank, and is recognised by the company that it keeps.
    """
    masks = {path for path, picture in pictures.items() if picture.kind == "mask"}
    if not masks:
        return []
    files = [*pictures, *blanks]
    sizes, flat = Counter(map(_folder, files)), Counter(map(_folder, [*masks, *blanks]))
    folders = {folder for folder in map(_folder, masks) if 3 * flat[folder] > 2 * sizes[folder]}
    masks.update(path for path in pictures if _folder(path) in folders and pictures[path].excluded)
    return sorted(masks.union(path for path in blanks if _folder(path) in folders))


def match_unnamed_masks(images: Collection[str], masks: Collection[str]) -> dict[str, str]:
    """Return each image's mask: the one with its name, perhaps with a word before or after it.

    Among several images of one name, a mask belongs to the one that shares the most folders with it.

    >>> match_unnamed_masks(["scans/1.png", "scans/2.png"], ["gt/1.png", "gt/2_seg.png"])
    {'scans/1.png': 'gt/1.png', 'scans/2.png': 'gt/2_seg.png'}
    """
    by_stem = defaultdict(list)
    for image in images:
        for stem in {stem_of(image), without_channel(stem_of(image))}:
            by_stem[stem].append(image)
    claims = defaultdict(list)
    for mask in masks:
        stem = stem_of(mask)
        namesakes = by_stem[stem] or by_stem[_LAST_WORD.sub("", stem)] or by_stem[_FIRST_WORD.sub("", stem)]
        shared = [len(set(_folder(mask).split("/")) & set(_folder(image).split("/"))) for image in namesakes]
        if shared and shared.count(max(shared)) == 1:
            claims[namesakes[shared.index(max(shared))]].append(mask)
    return {image: claimants[0] for image, claimants in claims.items() if len(claimants) == 1}


def require_few_strays(root: Path, strays: Collection[str], images: int) -> None:
    """Stop and ask if many masks have no image, since they may be what the user means to study."""
    if not images or len(strays) > max(_STRAYS, _STRAY_SHARE * images):
        raise FeaturekitError(
            f"{len(strays)} files in {root} look like masks, with only a few grey levels, but cannot be matched to "
            f"their images ({some(strays, 2)}); name them after their images, as in x_mask.png for x.png, or give "
            "--as-is if they are the images to study"
        )


def _folder(path: str) -> str:
    return path.rpartition("/")[0]
