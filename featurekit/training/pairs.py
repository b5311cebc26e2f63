"""Read images with their masks, split them by patient, and score a segmenter on them. No torch here."""

import math
import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from ..datasets.duplicates import search
from ..datasets.grouping import link_groups
from ..datasets.mask_files import pair_masks
from ..datasets.tables.file_matching import FileIndex
from ..datasets.tables.table_files import LabelTable, read_table
from ..features.extraction.views import doubt_of
from ..images.decoding import image_hash, read_image
from ..images.mask_regions import binarise, join, values_text
from ..images.prepare import fitted, prepare, resize_mask
from ..plugin import Segmenter
from ..support.arrays import Array, Image, Mask
from ..support.display import by_reason
from ..support.errors import FeaturekitError, FeaturekitWarning, ImageError
from ..support.hashing import digest
from ..support.text import is_placeholder, normalise, some

TRAIN, VALIDATION, TEST = range(3)
ROLES = ("train", "validation", "test")


@dataclass(frozen=True)
class MaskedFolder:
    """A folder of images, and the folder of their masks."""

    images: Path
    masks: Path
    weight: float = 1
    """How often it is drawn from, relative to the other sources."""
    distrust: float = 0
    """The proportion of its masks that may be badly drawn."""
    values: str = ""
    """The levels or colours that count as lung in its masks, as `--mask-values` takes them."""


@dataclass(frozen=True)
class MaskedImage:
    """One radiograph with its drawn mask."""

    path: Path
    source: MaskedFolder
    key: str
    """The start of the image file's SHA-256."""
    patient: str
    image: Image
    """The image, prepared as a segmenter's input."""
    mask: Mask
    """The mask, at the size at which it was drawn."""


def read_pairs(
    sources: Sequence[MaskedFolder],
    tables: Sequence[Path] = (),
    *,
    file_column: str = "file",
    group_column: str = "patient_id",
    exclude: Sequence[tuple[str, str]] = (),
) -> list[MaskedImage]:
    """Read the sources, leaving out each image whose table row has an excluded `(column, value)`.

    An image with no known patient counts as a patient of its own.
    """
    files = [(source, *paths) for source in sources for paths in pair_masks(source.images, source.masks)]
    patients, excluded = _read_tables(tables, [path for _, path, _ in files], file_column, group_column, exclude)
    pairs = []
    for source, path, mask_paths in files:
        if tables and path not in patients:
            raise FeaturekitError(f"{path} is in no table; add its row, or give its table with --table")
        if path not in excluded:
            key = image_hash(path)[:12]
            patient = patients.get(path, "")
            patient = key if is_placeholder(patient) else normalise(patient)
            pairs.append(MaskedImage(path, source, key, patient, *_read(path, mask_paths, values_text(source.values))))
    if not pairs:
        raise FeaturekitError("--exclude leaves no image; exclude fewer")
    doubts = {str(pair.path): doubt for pair in pairs if (doubt := doubt_of(pair.mask))}
    for line in by_reason("Images with a doubtful mask", doubts):
        warnings.warn(line, FeaturekitWarning, stacklevel=2)
    return pairs


def _read(path: Path, mask_paths: list[Path], values: str) -> tuple[Image, Mask]:
    try:
        pixels = read_image(path)
        mask = join([binarise(read_image(part), values) for part in mask_paths])
        return prepare(pixels, Segmenter.size), fitted(mask, pixels.shape)
    except ImageError as error:
        raise FeaturekitError(f"cannot train on {path} with {some(map(str, mask_paths))}: {error}") from error


def _read_tables(
    tables: Sequence[Path],
    images: Sequence[Path],
    file_column: str,
    group_column: str,
    exclude: Sequence[tuple[str, str]],
) -> tuple[dict[Path, str], set[Path]]:
    """Read each image's patient from the tables, and find the images that `exclude` names."""
    by_name = {image.absolute().as_posix(): image for image in images}
    index = FileIndex(list(by_name))
    patients: dict[Path, str] = {}
    excluded: dict[tuple[str, str], set[Path]] = {condition: set() for condition in exclude}
    for path in tables:
        table = read_table(path, [file_column, group_column])
        files = _column(table, file_column, "--file-column")
        groups = _column(table, group_column, "--group-column")
        for row, names in enumerate(index.match(files)):
            # Two sources may use the same file names; a row then belongs to the image in the table's own folder.
            beside = [name for name in names if Path(name).is_relative_to(path.absolute().parent)]
            for image in (by_name[name] for name in beside or names):
                patients[image] = groups[row]
                for name, value in exclude:
                    column = table.find(name)
                    if column and normalise(table.columns[column][row]) == normalise(value):
                        excluded[name, value].add(image)
    for (name, value), matched in excluded.items():
        if not matched:
            raise FeaturekitError(f"--exclude {name}={value} matches no image; check it against your --table")
    return patients, set().union(*excluded.values())


def _column(table: LabelTable, name: str, option: str) -> list[str]:
    column = table.find(name)
    if column is None:
        raise FeaturekitError(f"{table.path} has no column '{name}'; give {option} one of {some(table.columns)}")
    return table.columns[column]


def split_pairs(pairs: Sequence[MaskedImage], *, validation: float, test: float, seed: int) -> Array:
    """Give each pair the role `TRAIN`, `VALIDATION` or `TEST`, keeping patients and duplicates together.

    A source's draw does not depend on the others, so runs that share it hold out the same patients.
    """
    role_of: defaultdict[str, int] = defaultdict(int)
    for source in {pair.source for pair in pairs}:
        patients = sorted({pair.patient for pair in pairs if pair.source == source}, key=partial(digest, seed))
        tested, validated = (math.ceil(share * len(patients)) for share in (test, validation))
        for rank, patient in enumerate(patients[: tested + validated]):
            role_of[patient] = max(role_of[patient], TEST if rank < tested else VALIDATION)

    keys = [pair.key for pair in pairs]
    near_copies = search.find_copies(np.array([prepare(pair.image, search.SIDE) for pair in pairs]), None)
    links = [(keys[first], keys[second], likeness) for first, second, likeness in near_copies]
    groups = link_groups(keys, links, [[pair.patient for pair in pairs]])
    by_group = np.full(len(pairs), TRAIN)
    np.maximum.at(by_group, groups, [role_of[pair.patient] for pair in pairs])
    roles: Array = by_group[groups]
    if TRAIN not in roles or VALIDATION not in roles:
        raise FeaturekitError(
            f"there are too few distinct patients ({len(set(groups))}) to train and validate; add images, or change "
            "--validation and --test"
        )
    return roles


def dice(predicted: Mask, drawn: Mask) -> float:
    """Return Dice's coefficient: twice the overlap over the summed areas, or 1 if both masks are empty."""
    total = np.count_nonzero(predicted) + np.count_nonzero(drawn)
    return float(2 * np.count_nonzero(predicted & drawn) / total) if total else 1.0


def score(segmenter: Segmenter, pair: MaskedImage) -> float:
    """Return a segmenter's Dice coefficient on one image, at the drawn mask's own size."""
    return dice(resize_mask(segmenter(pair.image), pair.mask.shape), pair.mask)
