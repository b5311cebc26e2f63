"""Survey each image file: read it once, and store its thumbnail, its header and what it shows under its key."""

import json
import os
from collections import Counter, deque
from collections.abc import Callable, Container, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from functools import cache, lru_cache
from itertools import repeat
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from ..images.correction import corrected_key
from ..images.decoding import DECODER_VERSION, decode, read_bytes
from ..images.image_check import CHECK_VERSION, Kind, Picture, are_general, name_picture
from ..images.prepare import is_blank, prepare
from ..images.radiograph import NOT_AN_IMAGE
from ..migrations.content_keys import revised_key
from ..migrations.image_headers import carry_over_headers, first_header_rows
from ..migrations.misread_images import identify_image
from ..store import Archive, RowSet, RowWriter
from ..support.arrays import Array
from ..support.errors import ImageError
from ..support.hashing import bytes_key
from ..support.parallel import batched, in_chunks, progress_bar, run_tasks
from .dataset import Dataset
from .duplicates.search import SIDE

KIND = "surveys"
SURVEY_VERSION = 2
"""Raise it when a file could give another key or other headers: datasets are then built again."""
BLANK = "a blank image"
NO_PICTURE = (NOT_AN_IMAGE, BLANK)
"""The reasons for leaving out a valid file. They are not failures."""
_CHUNK = 16
T = TypeVar("T")


def thumbnail_rows(archive: Archive) -> RowSet:
    return archive.rows(KIND, f"thumbnails-{DECODER_VERSION}")


def header_rows(archive: Archive) -> RowSet:
    return archive.rows(KIND, f"headers-{DECODER_VERSION}-{SURVEY_VERSION}")


def regraded_rows(archive: Archive) -> RowSet:
    """Return the headers of images whose `contrast=none` rows go by `regraded_key`. Its index alone lists them."""
    return archive.rows(KIND, f"regraded-{DECODER_VERSION}-{SURVEY_VERSION}")


def picture_rows(archive: Archive) -> RowSet:
    """Return what the image check made of each thumbnail."""
    return archive.rows(KIND, f"pictures-{DECODER_VERSION}-{CHECK_VERSION}")


class NewImage(NamedTuple):
    """An image that is new to the store, as the survey has just decoded and corrected it."""

    key: str
    pixels: Array
    regraded: bool


class Companion(Protocol):
    """Other work on each new image, done as the survey goes, so that no file is read or decoded twice."""

    def joins(self, draft: Callable[[], Dataset]) -> bool:
        """Return whether the work is worth starting on a dataset that has yet to be read."""

    def chunk_sizes(self, count: int) -> Iterator[int]:
        """Yield how many of `count` files each task takes."""

    def describe(self, images: Iterable[NewImage]) -> Any:
        """Work through all of one task's images. Several threads call this at once."""

    def receive(self, output: Any) -> None:
        """Take what `describe` gave, in the order of the files."""


class _Surveyed(NamedTuple):
    """What the survey learned of one file."""

    key: str = ""
    thumbnail: Array | None = None
    header: Array | None = None
    regraded: bool = False
    picture: Picture | None = None
    problem: str = ""
    twin: str = ""
    """Another file of this survey, which has the same bytes and is decoded for both."""


def read_each(
    read: Callable[[str], T], names: Sequence[str], jobs: int | None, *, unit: str, progress: bool
) -> Generator[tuple[str, T], None, None]:
    """Yield each name with `read(name)`, working in parallel under a progress bar."""
    tasks = run_tasks(lambda batch: [(name, read(name)) for name in batch], batched(names, _CHUNK), jobs)
    with progress_bar(f"reading {unit}s", len(names), unit, show=progress and bool(names)) as bar, closing(tasks):
        for batch in tasks:
            yield from batch
            bar.update(len(batch))


@lru_cache(64)  # most files say the same
def _header(*facts: tuple[str, str]) -> Array:
    return np.frombuffer(json.dumps(dict(facts)).encode(), np.uint8)


class _Reader:
    """Surveys the files of a folder, on several threads. A file whose key is `known` is not decoded."""

    def __init__(
        self, root: Path, known: Container[str], kinds: Counter[Kind] | None, companion: Companion | None
    ) -> None:
        self._root = os.path.join(root, "")  # noqa: PTH118
        self._known = known
        self._kinds = kinds
        self._companion = companion
        self._firsts: dict[str, str] = {}

    def read(self, images: Sequence[str]) -> tuple[dict[str, _Surveyed], Any]:
        """Survey some images. Return what was seen of each, and what the companion made of them."""
        surveyed = {}

        def fresh() -> Iterator[NewImage]:
            for image in images:
                seen, pixels = self._file(image)
                surveyed[image] = seen
                if pixels is not None and self._companion and (new := self._as_expected(seen, pixels)):
                    yield new

        return surveyed, self._companion.describe(fresh()) if self._companion else deque(fresh(), 0)

    def _as_expected(self, seen: _Surveyed, pixels: Array) -> NewImage | None:
        """Return an image as the dataset is expected to have it, or `None` if it is expected to be left out.

        The pictures so far tell whether the dataset is a general one. If they mislead, some work is done twice.
        """
        picture = seen.picture
        if picture is None or self._kinds is None:
            return NewImage(seen.key, pixels, seen.regraded)
        self._kinds[picture.kind] += 1
        if picture.kind != "mask" and are_general(self._kinds):
            return NewImage(seen.key, pixels, seen.regraded)
        if picture.excluded:
            return None
        correction = picture.correction
        return NewImage(corrected_key(seen.key, correction), correction.apply(pixels), seen.regraded and not correction)

    def _file(self, image: str) -> tuple[_Surveyed, Array | None]:
        """Survey one file. Its pixels are returned too, if it is usable and had to be decoded."""
        try:
            data = read_bytes(self._root + image)
            hashed = bytes_key(data)
            for key in (revised_key(hashed), hashed):
                if key in self._known:
                    return _Surveyed(key), None
            first = self._firsts.setdefault(hashed, image)
            if first != image:
                return _Surveyed(twin=first), None
            decoded = decode(data)
        except ImageError as error:
            return _Surveyed(problem=str(error)), None
        pixels = decoded.pixels
        thumbnail = prepare(pixels, SIDE)
        if is_blank(thumbnail):
            return _Surveyed(problem=BLANK), None
        header = _header(*decoded.facts.items(), ("width", str(pixels.shape[1])), ("height", str(pixels.shape[0])))
        key, regraded = identify_image(hashed, decoded)
        picture = None if self._kinds is None else name_picture(thumbnail)
        return _Surveyed(key, thumbnail, header, regraded, picture), pixels


def _read_all(
    reader: _Reader,
    images: Sequence[str],
    jobs: int | None,
    *,
    progress: bool,
    companion: Companion | None,
) -> Generator[tuple[str, _Surveyed], None, None]:
    """Survey images in parallel, and pass the companion's output on to it."""
    chunks = in_chunks(images, companion.chunk_sizes(len(images)) if companion else repeat(_CHUNK))
    tasks = run_tasks(reader.read, chunks, jobs)
    title = "extracting" if companion else "reading"
    with progress_bar(title, len(images), "image", show=progress and bool(images)) as bar, closing(tasks):
        for surveyed, output in tasks:
            yield from surveyed.items()
            if companion:
                companion.receive(output)
            bar.update(len(surveyed))


def surveyed_keys(archive: Archive) -> set[str]:
    """Return the images that have a thumbnail, and a header of this `SURVEY_VERSION`."""
    headers = header_rows(archive).index().keys | regraded_rows(archive).index().keys
    return thumbnail_rows(archive).index().keys & headers


def survey(
    archive: Archive,
    root: Path,
    ids: Sequence[str],
    unchanged: Mapping[str, str],
    jobs: int | None,
    *,
    kinds: Counter[Kind] | None,
    progress: bool,
    companion: Companion | None = None,
) -> tuple[dict[str, str], dict[str, str]]:
    """Return the key of each usable image, and the reason for each other one.

    `unchanged` gives the keys that are already known. `companion` is given the pixels of each new image.
    `kinds` counts the pictures that the dataset has already. It is `None` if the image check is off.
    """
    thumbnails = thumbnail_rows(archive)
    headers = header_rows(archive)
    regraded = regraded_rows(archive)
    has_thumbnail = thumbnails.index().keys
    known = surveyed_keys(archive)
    keys = {image: unchanged[image] for image in ids if unchanged.get(image) in known}
    earlier = {image: unchanged[image] for image in ids if image not in keys and unchanged.get(image) in has_thumbnail}
    keys |= {image: earlier[image] for image in carry_over_headers(archive, root, earlier, thumbnails, headers)}
    unread = [image for image in ids if image not in keys]
    problems, twins = {}, {}
    with ExitStack() as stack:
        thumbnail_writer = stack.enter_context(RowWriter(thumbnails, {}, {}))
        header_writers = [stack.enter_context(RowWriter(rows, {}, {}, ragged=True)) for rows in (headers, regraded)]
        picture_writer = stack.enter_context(RowWriter(picture_rows(archive), {}, {}))
        results = _read_all(
            _Reader(root, known, kinds, companion), unread, jobs, progress=progress, companion=companion
        )
        for image, seen in stack.enter_context(closing(results)):
            if seen.twin:
                twins[image] = seen.twin
            elif seen.problem:
                problems[image] = seen.problem
            else:
                keys[image] = seen.key
            if seen.thumbnail is not None and seen.header is not None:
                if seen.key not in has_thumbnail:
                    thumbnail_writer.add(seen.key, seen.thumbnail)
                header_writers[seen.regraded].add(seen.key, seen.header)
            if seen.picture:
                picture_writer.add(seen.key, seen.picture.to_row())
    keys |= {image: keys[twin] for image, twin in twins.items() if twin in keys}
    problems |= {image: problems[twin] for image, twin in twins.items() if twin in problems}
    return keys, {image: problems[image] for image in unread if image in problems}


def stored_headers(archive: Archive, keys: Sequence[str]) -> list[Array]:
    """Return each image's header, as the bytes of a JSON object."""
    stored: dict[str, Array] = {}
    for rows in (header_rows(archive), regraded_rows(archive)):
        held = list(rows.index().keys.intersection(keys))
        stored.update(zip(held, rows.take(held), strict=True))
    rest = [key for key in keys if key not in stored]
    stored.update(zip(rest, first_header_rows(archive).take(rest), strict=True))
    return [stored[key] for key in keys]


def read_headers(archive: Archive, keys: Sequence[str]) -> dict[str, list[str]]:
    """Return what the headers say, as columns."""
    parse = cache(json.loads)  # most files say the same
    facts = [parse(header.tobytes()) for header in stored_headers(archive, keys)]
    return {name: [fact.get(name, "") for fact in facts] for name in sorted({name for fact in facts for name in fact})}
