"""Find the images in a folder, and read classes and splits from its layout."""

import os
import re
import warnings
from collections.abc import Container, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from operator import attrgetter
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np

from ..images.decoding import image_format, read_image, read_start
from ..images.detached import HEADER_SUFFIXES, data_file
from ..support.errors import FeaturekitError, FeaturekitWarning, ImageError
from ..support.suffixes import IMAGE_SUFFIXES, image_suffix, not_a_folder, skipped_formats
from ..support.text import squash
from ..support.writing import LEDGER, outputs_in

SPLITS = {
    **dict.fromkeys(["train", "training", "trainset", "trainingset", "trainimages"], "train"),
    **dict.fromkeys(["val", "valid", "validate", "validation", "valset", "validationset", "valimages"], "val"),
    **dict.fromkeys(["test", "testing", "testset", "testingset", "testimages"], "test"),
}
_IGNORED = {"thumbs.db", "desktop.ini", "__macosx", "dicomdir", "@eadir"}
_IMAGE_FOLDERS = {"images", "image", "imgs", "img", "imagestr", "imagests"}
_MASK_FOLDER = re.compile(r"(.*[\W_]|lungs?|manual|left|right)?masks?|labelst[rs]", re.IGNORECASE)
"""nnU-Net keeps its images in `imagesTr` and `imagesTs`, and their masks in `labelsTr` and `labelsTs`."""


@dataclass
class Listing:
    """The files of a folder."""

    images: dict[str, str] = field(default_factory=dict)
    """Each image file's relative path, and a stamp that changes whenever the file does."""
    others: list[str] = field(default_factory=list)
    outputs: set[str] = field(default_factory=set)
    """The files, among both, that featurekit wrote."""

    def warn_of_skipped(self, folder: Path) -> None:
        """Name the formats that were skipped, for a command that lists no files as left out."""
        if skipped := skipped_formats(name for name in self.others if name not in self.outputs):
            warnings.warn(f"in {folder}, {skipped}", FeaturekitWarning, stacklevel=2)


def stamp(status: os.stat_result) -> str:
    """Return a text that changes whenever a file does.

    The change time catches an edit that keeps the size and puts the modification time back.
    """
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def split_suffix(name: str) -> tuple[str, str]:
    """Split a name into its stem and suffix.

    Only an image suffix counts, since ids such as DICOM UIDs are full of dots.
    """
    suffix = image_suffix(name)
    return name.removesuffix(suffix), suffix


def list_folder(root: Path, *, skip: Sequence[Path] = (), known: Container[str] = ()) -> Listing:
    """List `root` in name order. A file without an image suffix is judged by content, unless `known`.

    A folder that can be reached in several ways is listed once, by the way with the fewest links.
    """
    if not root.is_dir():
        raise FeaturekitError(not_a_folder(root))
    walk = _Walk(Path(os.path.realpath(root)), {os.path.realpath(path) for path in skip}, known)
    folders = [_Folder(str(root), str(walk.root), "")]
    rounds = 0
    while folders:
        # All are claimed first, so that a link to a class folder wins over a link to the folder above it.
        for folder in list(filter(walk.claim, folders)):
            walk.visit(folder)
        folders = walk.links
        walk.links = []
        rounds += 1
    _attach_data_files(root, walk.listing)
    if rounds > 1:
        return Listing(in_name_order(walk.listing.images), sorted(walk.listing.others), walk.listing.outputs)
    return walk.listing


def _attach_data_files(root: Path, listing: Listing) -> None:
    """Count the data file of a `.mhd` or `.nhdr` header in the header's stamp, and not as a file of its own."""
    attached = set()
    for header in [path for path in listing.images if path[-5:].lower().endswith(HEADER_SUFFIXES)]:
        with suppress(OSError, ImageError):  # reading the image reports it
            name, location = data_file(root / header)
            listing.images[header] += f"+{stamp(location.stat())}"
            attached.add((PurePosixPath(header).parent / name).as_posix())
    for path in attached:
        listing.images.pop(path, None)
    listing.others = [path for path in listing.others if path not in attached]


def in_name_order(files: Mapping[str, str]) -> dict[str, str]:
    return {path: files[path] for path in sorted(files, key=lambda path: path.split("/"))}


class _Folder(NamedTuple):
    """A folder to list: its path as reached, its real path, and the prefix of its files' relative paths."""

    path: str
    real: str
    prefix: str


@dataclass
class _Walk:
    """The state of one `list_folder`."""

    root: Path
    claimed: set[str]
    """The real paths of the folders that are skipped or listed."""
    known: Container[str]
    listing: Listing = field(default_factory=Listing)
    links: list[_Folder] = field(default_factory=list)
    """Linked folders, which wait until those with fewer links on their way are listed."""

    def claim(self, folder: _Folder) -> bool:
        """Mark a folder as listed, and return False if it already was."""
        new = folder.real not in self.claimed
        self.claimed.add(folder.real)
        return new

    def visit(self, folder: _Folder) -> None:
        """List one folder and those below it. Every command runs this loop over every file, so it is kept short."""
        prefix = folder.prefix
        known = self.known
        listing = self.listing
        with os.scandir(folder.path) as entries:
            ordered = sorted(entries, key=attrgetter("name"))
        for entry in ordered:
            name = entry.name.lower()
            if name[0] == "." or name in _IGNORED:
                if name == LEDGER:
                    ours = filter(outputs_in(Path(folder.path), _looks_like_a_mask), (each.name for each in ordered))
                    listing.outputs.update(prefix + output for output in ours)
                continue
            relative = prefix + entry.name
            broken = entry.is_symlink() and is_broken_link(entry.path)
            if broken or entry.is_file():
                if name.endswith(IMAGE_SUFFIXES) or relative in known or image_format(read_start(Path(entry))):
                    # `entry.stat()` would keep each result until the folder is done.
                    listing.images[relative] = stamp(os.lstat(entry.path) if broken else os.stat(entry.path))  # noqa: PTH116
                else:
                    listing.others.append(relative)
            elif entry.is_dir():
                self._enter(folder, entry, f"{relative}/")

    def _enter(self, parent: _Folder, entry: os.DirEntry[str], prefix: str) -> None:
        """List a subfolder now or, if it is a link that does not lead upwards, queue it for later."""
        place = os.path.join(parent.real, entry.name)  # noqa: PTH118
        may_lead_away = entry.is_symlink() or os.name == "nt"  # a junction is no symlink
        folder = _Folder(entry.path, os.path.realpath(place) if may_lead_away else place, prefix)
        if folder.real == place:
            if self.claim(folder):
                self.visit(folder)
        elif not any(Path(below).is_relative_to(folder.real) for below in (place, self.root)):  # not a link upwards
            self.links.append(folder)


def _looks_like_a_mask(path: Path) -> bool:
    """Return True for a picture that is nearly all in two levels, which no radiograph is."""
    try:
        pixels = np.asarray(read_image(path))
    except ImageError:
        return False
    counts = np.unique(pixels[::2, ::2], return_counts=True)[1]
    return bool(np.sort(counts)[-2:].sum() >= 0.85 * counts.sum())


def is_broken_link(path: str | Path) -> bool:
    """Return True for a link that cannot be followed, for whatever reason: `Path.exists` raises for some."""
    return not os.path.exists(path) and os.path.lexists(path)  # noqa: PTH110


def is_image_folder(name: str) -> bool:
    return name.lower() in _IMAGE_FOLDERS


def is_mask_folder(name: str) -> bool:
    return _MASK_FOLDER.fullmatch(name) is not None


def meaningful_folders(path: str) -> tuple[str, ...]:
    """Return the folders of a relative path, less those that only say "images" or "masks"."""
    return tuple(name for name in path.split("/")[:-1] if not is_image_folder(name) and not is_mask_folder(name))


def read_layout(ids: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return each image's class and split, blank where the folders give none.

    >>> read_layout(["x/Train/covid/images/1.png", "x/valid/normal/2.png"])
    (['covid', 'normal'], ['train', 'val'])
    """
    parents = [path.rpartition("/")[0] for path in ids]
    folders = {parent: meaningful_folders(parent + "/") for parent in set(parents)}
    # A folder that holds everything, as unzipping leaves one, is a wrapper, unless it is the only class.
    while len({names[:1] for names in folders.values()}) == 1 and all(
        len(names) > 1 and squash(names[0]) not in SPLITS for names in folders.values()
    ):
        folders = {parent: names[1:] for parent, names in folders.items()}
    meaning = {parent: _class_and_split(names) for parent, names in folders.items()}
    return [meaning[parent][0] for parent in parents], [meaning[parent][1] for parent in parents]


def _class_and_split(names: tuple[str, ...]) -> tuple[str, str]:
    """Return the class and the split that an image's folders name. Either may be blank."""
    for depth, name in enumerate(names):
        split = SPLITS.get(squash(name))
        if split:
            rest = [other for other in names[depth:] + names[:depth] if squash(other) not in SPLITS]
            return (rest[0] if rest else ""), split
    return (names[0] if names else ""), ""
