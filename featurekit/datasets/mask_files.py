"""Tell masks from images, pair each image with its mask, and give each mask a content key."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from ..images.decoding import decode, has_no_picture, read_bytes
from ..images.mask_regions import UnclearMaskError, binarise
from ..images.radiograph import VolumeError
from ..migrations.mask_keys import selection_key, unusable_key
from ..support.errors import FeaturekitError, ImageError
from ..support.hashing import bytes_key
from ..support.suffixes import skipped_formats
from ..support.text import normalise
from .folders import is_image_folder, is_mask_folder, list_folder, meaningful_folders, split_suffix

MASK_VERSION = 2
"""Raise it when a mask's file could select other pixels."""
BOTH = "//"
"""Joins the paths, or the keys, of a left and a right mask. No relative path holds it."""
_MASK_ENDING = re.compile(r"[_-]mask$")
_SIDE = re.compile("left|right")
_SIDE_FOLDER = re.compile(r"(left|right)([\W_]?lungs?)?")


def stem_of(path: str) -> str:
    return normalise(split_suffix(path.rpartition("/")[2])[0])


def without_channel(stem: str) -> str:
    """Return the name of a case in nnU-Net's layout, in which the mask of `X_0000.png` is `X.png`."""
    return stem.removesuffix("_0000")


def _may_name_a_mask(text: str) -> bool:
    """Return False if a path cannot name a mask. This quick test rules out most paths."""
    return not text.isascii() or any(word in text.lower() for word in ("mask", "labelst", ".seg."))


def masks_among(paths: Collection[str]) -> list[str]:
    return list(filter(is_mask, paths)) if _may_name_a_mask("\0".join(paths)) else []


def is_mask(path: str) -> bool:
    """Return True for a relative path in a masks folder, or named like `x_mask.png`."""
    if not _may_name_a_mask(path):
        return False
    if split_suffix(path)[1].lower().startswith(".seg."):  # a segmentation from 3D Slicer
        return True
    innermost = next((name for name in path.split("/")[-2::-1] if is_image_folder(name) or is_mask_folder(name)), "")
    return bool(_MASK_ENDING.search(stem_of(path))) or is_mask_folder(innermost)


def list_radiographs(folder: Path, skip: Sequence[Path] = ()) -> list[str]:
    """Return the images in a folder that are neither masks nor pictures that featurekit drew."""
    listing = list_folder(folder, skip=skip)
    names = [name for name in listing.images if not is_mask(name) and name not in listing.outputs]
    names = [name for name in names if not has_no_picture(folder / name)]
    if not names:
        raise FeaturekitError(f"{folder} contains no image; {skipped_formats(listing.others) or 'check the folder'}")
    listing.warn_of_skipped(folder)
    return names


def match_masks(images: Iterable[str], masks: Iterable[str]) -> dict[str, str]:
    """Return each image's mask: the one with its stem in the same class folder, or else the only one with its stem.

    An image that two masks fit gets neither, unless just one of them says "lung", or they are its left and its
    right lung: their paths are then joined by `BOTH`.
    """
    images_by_stem, masks_by_stem = defaultdict(list), defaultdict(list)
    for mask in masks:
        masks_by_stem[_MASK_ENDING.sub("", stem_of(mask))].append(mask)
    for image in images if masks_by_stem else ():
        stem = stem_of(image)
        images_by_stem[stem if stem in masks_by_stem else without_channel(stem)].append(image)
    matched = {}
    for stem, same_stem in images_by_stem.items():
        for image in same_stem:
            fitting = [mask for mask in masks_by_stem[stem] if _place(mask) == _place(image)]
            if not fitting:
                places = {mask: _sideless_place(mask) for mask in masks_by_stem[stem]}
                fitting = [mask for mask, place in places.items() if place == _place(image)]
                if not fitting and len(same_stem) == 1:
                    fitting = [mask for mask, place in places.items() if not (place and _place(image))]
            if len(fitting) > 1 and not _are_sides(fitting):
                fitting = [mask for mask in fitting if "lung" in mask.lower()]
            if len(fitting) == 1 or _are_sides(fitting):
                matched[image] = BOTH.join(sorted(fitting))
    return matched


def mask_files(folder: Path, matched: str) -> list[Path]:
    """Return the files of a value of `match_masks`, or none for a blank."""
    return [folder / path for path in matched.split(BOTH) if path]


def _are_sides(masks: Sequence[str]) -> bool:
    """Return True for two paths whose folders differ only in saying left or right."""
    folders = [normalise(mask.rpartition("/")[0]) for mask in masks]
    return len(masks) == len(set(folders)) == 2 and len({_SIDE.sub("/", folder) for folder in folders}) == 1


def _sideless_place(path: str) -> list[str]:
    return [name for name in _place(path) if not _SIDE_FOLDER.fullmatch(name)]


def _place(path: str) -> list[str]:
    return [normalise(name) for name in meaningful_folders(path)]


def pair_masks(images: Path, masks: Path) -> list[tuple[Path, list[Path]]]:
    """Return the files of the images in one folder that have a mask in the other."""
    radiographs = list_radiographs(images)
    listing = list_folder(masks)
    candidates = [path for path in listing.images if masks != images or is_mask(path)]
    matched = match_masks(radiographs, candidates)
    if not matched:
        raise FeaturekitError(f"no image in {images} has a mask in {masks}; {mask_advice(listing.others)}")
    if masks != images:
        listing.warn_of_skipped(masks)
    return [(images / image, mask_files(masks, mask)) for image, mask in sorted(matched.items())]


def mask_advice(others: Iterable[str]) -> str:
    """Say what to do when no mask fits any image. `others` are the files in the masks' folder that are no images."""
    return skipped_formats(others) or "name the mask of x.png either x.png or x_mask.png"


def mask_key(root: Path, values: str, name: str) -> tuple[str, str]:
    """Return a mask's content key, and the reason if it is unclear which of its values count.

    The key is blank if the file is out of reach.
    """
    path = root / name
    try:
        data = read_bytes(path)
    except ImageError:
        return "", ""
    file_hash = bytes_key(data)
    try:
        decoded = decode(data)
        mask = binarise(decoded.pixels, values)
    except ImageError as error:  # extraction reports it for the image
        problem = f"{path}: {error}" if isinstance(error, UnclearMaskError | VolumeError) else ""
        return unusable_key(file_hash), problem
    return selection_key(file_hash, decoded, mask), ""
