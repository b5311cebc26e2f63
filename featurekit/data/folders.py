"""Find the images in a folder, and read classes and splits from its layout."""

import os
import re
from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from pathlib import Path

from ..errors import FeaturekitError
from .images import SIGNATURE_BYTES, image_format
from .text import squash

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".jpe", ".tif", ".tiff", ".bmp", ".webp", ".dcm", ".dicom")
SPLITS = {
    **dict.fromkeys(["train", "training", "trainset", "trainingset", "trainimages"], "train"),
    **dict.fromkeys(["val", "valid", "validate", "validation", "valset", "validationset", "valimages"], "val"),
    **dict.fromkeys(["test", "testing", "testset", "testingset", "testimages"], "test"),
}
_IGNORED = {"thumbs.db", "desktop.ini", "__macosx", "dicomdir", "@eadir"}
_IMAGE_FOLDERS = {"images", "image", "imgs", "img"}
_MASK_FOLDER = re.compile(r"(.*[\W_]|lungs?|manual|left|right)?masks?", re.IGNORECASE)


@dataclass
class Listing:
    images: dict[str, str] = field(default_factory=dict)
    """Each image file's relative path, and a stamp that changes whenever the file does."""
    others: list[str] = field(default_factory=list)


def stamp(status: os.stat_result) -> str:
    """The change time catches an edit that keeps the size and puts the modification time back."""
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def split_suffix(name: str) -> tuple[str, str]:
    """Only an image suffix counts, since ids such as DICOM UIDs are full of dots."""
    stem, dot, suffix = name.rpartition(".")
    return (stem, dot + suffix) if (dot + suffix).lower() in IMAGE_SUFFIXES else (name, "")


def list_folder(root: Path, *, skip: Sequence[Path] = (), known: Container[str] = ()) -> Listing:
    """List `root` in name order. A file without an image suffix is judged by content, unless `known`."""
    if not root.is_dir():
        raise FeaturekitError(f"{root} is not a folder; give the folder that holds the images")
    listing = Listing()
    _walk(str(root), "", {os.path.realpath(path) for path in skip}, known, listing)
    return listing


def _walk(folder: str, prefix: str, barred: set[str], known: Container[str], listing: Listing) -> None:
    """Every command runs this loop over every file, so it is kept short."""
    real = os.path.realpath(folder)
    if real in barred:  # skipped, or a link back to a folder above
        return
    with os.scandir(folder) as entries:
        ordered = sorted(entries, key=attrgetter("name"))
    for entry in ordered:
        name = entry.name.lower()
        if name[0] == "." or name in _IGNORED:
            continue
        relative, is_file = prefix + entry.name, entry.is_file()
        if is_file or (entry.is_symlink() and not entry.is_dir()):
            if name.endswith(IMAGE_SUFFIXES) or relative in known or _has_image_content(entry):
                # `entry.stat()` would keep each result until the folder is done.
                listing.images[relative] = stamp(os.stat(entry.path) if is_file else os.lstat(entry.path))  # noqa: PTH116
            else:
                listing.others.append(relative)
        elif entry.is_dir():
            _walk(entry.path, f"{relative}/", barred | {real}, known, listing)


def _has_image_content(entry: os.DirEntry[str]) -> bool:
    try:
        with Path(entry).open("rb") as file:
            return image_format(file.read(SIGNATURE_BYTES)) is not None
    except OSError:
        return False


def is_image_folder(name: str) -> bool:
    return name.lower() in _IMAGE_FOLDERS


def is_mask_folder(name: str) -> bool:
    return _MASK_FOLDER.fullmatch(name) is not None


def telling_folders(path: str) -> tuple[str, ...]:
    """The folders of a relative path, less those that only say "images" or "masks"."""
    return tuple(name for name in path.split("/")[:-1] if not is_image_folder(name) and not is_mask_folder(name))


def read_layout(ids: Sequence[str]) -> tuple[list[str], list[str]]:
    """Each image's class and split, blank where the folders give none.

    >>> read_layout(["x/Train/covid/images/1.png", "x/valid/normal/2.png"])
    (['covid', 'normal'], ['train', 'val'])
    """
    parents = [path.rpartition("/")[0] for path in ids]
    folders = {parent: telling_folders(parent + "/") for parent in set(parents)}
    # A folder that holds everything, as unzipping leaves one, is a wrapper, unless it is the only class.
    while len({names[:1] for names in folders.values()}) == 1 and all(
        len(names) > 1 and squash(names[0]) not in SPLITS for names in folders.values()
    ):
        folders = {parent: names[1:] for parent, names in folders.items()}
    meaning = {parent: _class_and_split(names) for parent, names in folders.items()}
    return [meaning[parent][0] for parent in parents], [meaning[parent][1] for parent in parents]


def _class_and_split(names: tuple[str, ...]) -> tuple[str, str]:
    for depth, name in enumerate(names):
        if split := SPLITS.get(squash(name)):
            rest = [other for other in names[depth:] + names[:depth] if squash(other) not in SPLITS]
            return (rest[0] if rest else ""), split
    return (names[0] if names else ""), ""
