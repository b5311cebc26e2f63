"""Apply the image check to a dataset: keep only frontal chests, and correct those that are turned or inverted.

A corrected image has a key of its own, so no row that was stored for the file as it is can be served for it.
"""

import os
import warnings
from collections import Counter
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path

from ..images.correction import corrected_key, correction_of
from ..images.decoding import read_image
from ..images.image_check import DESCRIPTIONS, Kind, Picture, are_general, name_picture
from ..images.prepare import prepare
from ..store import Archive, RowWriter, StoreError
from ..support.errors import FeaturekitWarning, ImageError
from ..support.parallel import batched, run_tasks
from .dataset import Dataset, Options, PictureLog
from .duplicates.search import SIDE
from .labels.annotation import Annotations
from .scanning import header_rows, picture_rows, stored_headers, surveyed_keys, thumbnail_rows

_BLOCK = 8192
"""The most thumbnails that are in memory at a time."""
_CHUNK = 64
_SAMPLE = 12


def read_pictures(archive: Archive, keys: Mapping[str, str], jobs: int | None) -> dict[str, Picture]:
    """Return what each surveyed image is. Those that the survey did not name are named from their stored thumbnails."""
    rows = picture_rows(archive)
    wanted = set(keys.values())
    named = list(rows.index().keys & wanted)
    pictures = {key: Picture.from_row(row.tolist()) for key, row in zip(named, rows.take(named), strict=True)}
    for block in batched(sorted(wanted - pictures.keys()), _BLOCK):
        chunks = batched(thumbnail_rows(archive).take(block), _CHUNK)
        with closing(run_tasks(lambda chunk: list(map(name_picture, chunk)), chunks, jobs)) as results:
            pictures.update(zip(block, (picture for chunk in results for picture in chunk), strict=True))
        with suppress(StoreError), RowWriter(rows, {}, {}) as writer:  # it may be read-only
            for key in block:
                writer.add(key, pictures[key].to_row())
    return {image: pictures[key] for image, key in keys.items()}


def check_pictures(
    archive: Archive, notes: Annotations, keys: Mapping[str, str], pictures: Mapping[str, Picture]
) -> tuple[list[str], PictureLog | None]:
    """Leave out of `notes` the pictures that do not belong, and return the keys of the rest, once corrected.

    There are no `pictures` if the image check is off.
    """
    if not pictures:
        return [keys[image] for image in notes.ids], None
    notes.select([pictures[image].kind != "mask" for image in notes.ids], DESCRIPTIONS["mask"])
    kinds = Counter(pictures[image].kind for image in notes.ids)
    if are_general(kinds):
        return [keys[image] for image in notes.ids], PictureLog(general=True, kinds=dict(kinds), doubts={})
    for kind in ("lateral", "other"):
        excluded = (pictures[image].excluded and pictures[image].kind == kind for image in notes.ids)
        notes.select([not is_excluded for is_excluded in excluded], DESCRIPTIONS[kind])
    corrected = [corrected_key(keys[image], pictures[image].correction) for image in notes.ids]
    originals = [keys[image] for image in notes.ids]
    try:
        store_corrected(archive, dict(zip(corrected, originals, strict=True)))
    except StoreError:
        if os.access(archive.root, os.W_OK):
            raise
        message = f"{archive.root} is read-only, so its rotated or inverted images are not corrected"
        warnings.warn(message, FeaturekitWarning, stacklevel=2)
        corrected = originals
    doubts = {image: doubt for image in notes.ids if (doubt := pictures[image].doubt)}
    return corrected, PictureLog(general=False, kinds=dict(kinds), doubts=doubts)


def known_kinds(options: Options, dataset: Dataset | None) -> Counter[Kind] | None:
    """Return the `kinds` of a survey that adds to a dataset."""
    if options.as_is:
        return None
    return Counter(dataset.picture_log.kinds if dataset and dataset.picture_log else {})


def store_corrected(archive: Archive, originals: Mapping[str, str]) -> None:
    """Give each corrected image a thumbnail and a header. `originals` maps its key to that of its surveyed file."""
    corrected = {key for key in originals if correction_of(key)}
    thumbnails = thumbnail_rows(archive)
    for block in batched(sorted(corrected and corrected - surveyed_keys(archive)), _BLOCK):
        sources = [originals[key] for key in block]
        surveys = zip(block, thumbnails.take(sources), stored_headers(archive, sources), strict=True)
        with RowWriter(thumbnails, {}, {}) as pictures, RowWriter(header_rows(archive), {}, {}, ragged=True) as headers:
            for key, thumbnail, header in surveys:
                pictures.add(key, correction_of(key).apply(thumbnail))
                headers.add(key, header)


def looks_like_chests(draft: Dataset) -> bool:
    """Return True if a few of a dataset's files show that it will not be a general one."""
    if draft.options.as_is:
        return True
    kinds: Counter[Kind] = Counter()
    for image in draft.ids[:: max(1, len(draft) // _SAMPLE)]:
        with suppress(ImageError):
            kinds[name_picture(prepare(read_image(Path(draft.root, image)), SIDE)).kind] += 1
    return kinds["frontal"] > 2 * (kinds.total() - kinds["frontal"])
