"""Survey each image file: read it once, and store its thumbnail and what its header says under its key."""

import json
from collections.abc import Callable, Container, Generator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import TypeVar

import numpy as np

from ..images.decoding import DECODER_VERSION, decode, read_bytes
from ..images.keys import revised_key
from ..images.prepare import is_blank, prepare
from ..images.radiograph import NOT_AN_IMAGE
from ..plugin import Array
from ..store import Archive, RowSet, RowWriter
from ..support.errors import ImageError
from ..support.hashing import bytes_key
from ..support.parallel import batched, progress_bar, run_tasks
from .copies import SIDE
from .migrations import carry_over_headers, first_header_rows, is_regraded

KIND = "surveys"
SURVEY_VERSION = 2
"""Raise it when a file could give another key or other headers: datasets are then built again."""
BLANK = "a blank image"
NO_PICTURE = (NOT_AN_IMAGE, BLANK)
"""The reasons for leaving out a valid file. They are not failures."""
T = TypeVar("T")


def thumbnail_rows(archive: Archive) -> RowSet:
    return archive.rows(KIND, f"thumbnails-{DECODER_VERSION}")


def header_rows(archive: Archive) -> RowSet:
    return archive.rows(KIND, f"headers-{DECODER_VERSION}-{SURVEY_VERSION}")


def regraded_rows(archive: Archive) -> RowSet:
    """The headers of images whose `contrast=none` rows go by `regraded_key`. Its index alone lists them."""
    return archive.rows(KIND, f"regraded-{DECODER_VERSION}-{SURVEY_VERSION}")


@dataclass(frozen=True)
class _Surveyed:
    key: str = ""
    thumbnail: Array | None = None
    facts: Mapping[str, str] | None = None
    regraded: bool = False
    problem: str = ""


def read_each(
    read: Callable[[str], T], names: Sequence[str], jobs: int | None, *, unit: str, progress: bool
) -> Generator[tuple[str, T], None, None]:
    """Yield each name with `read(name)`, working in parallel under a progress bar."""
    tasks = run_tasks(lambda batch: [(name, read(name)) for name in batch], batched(names, 16), jobs)
    title = "reading" if unit == "image" else f"reading {unit}s"
    with progress_bar(title, len(names), unit, show=progress and bool(names)) as bar, closing(tasks):
        for batch in tasks:
            yield from batch
            bar.update(len(batch))


def _survey_file(root: Path, known: Container[str], image: str) -> _Surveyed:
    """A file whose key is `known` is not decoded."""
    try:
        hashed = bytes_key(data := read_bytes(root / image))
        for key in (revised_key(hashed), hashed):
            if key in known:
                return _Surveyed(key)
        decoded = decode(data)
    except ImageError as error:
        return _Surveyed(problem=str(error))
    if is_blank(thumbnail := prepare(decoded.pixels, SIDE)):
        return _Surveyed(problem=BLANK)
    height, width = decoded.pixels.shape[:2]
    facts = decoded.facts | {"width": str(width), "height": str(height)}
    if decoded.revised:
        return _Surveyed(revised_key(hashed), thumbnail, facts)
    return _Surveyed(hashed, thumbnail, facts, is_regraded(decoded.pixels))


def surveyed_keys(archive: Archive) -> set[str]:
    """The images that have a thumbnail, and a header of this `SURVEY_VERSION`."""
    headers = header_rows(archive).index().keys | regraded_rows(archive).index().keys
    return thumbnail_rows(archive).index().keys & headers


def survey(
    archive: Archive,
    root: Path,
    ids: Sequence[str],
    unchanged: Mapping[str, str],
    jobs: int | None,
    *,
    progress: bool,
) -> tuple[dict[str, str], dict[str, str]]:
    """The key of each usable image, and the reason for each other one. `unchanged` gives known keys."""
    thumbnails, headers, regraded = thumbnail_rows(archive), header_rows(archive), regraded_rows(archive)
    has_thumbnail, known = thumbnails.index().keys, surveyed_keys(archive)
    keys = {image: unchanged[image] for image in ids if unchanged.get(image) in known}
    earlier = {image: unchanged[image] for image in ids if image not in keys and unchanged.get(image) in has_thumbnail}
    keys |= {image: earlier[image] for image in carry_over_headers(archive, root, earlier, thumbnails, headers)}
    unread = [image for image in ids if image not in keys]
    problems = {}
    with ExitStack() as stack:
        thumbnail_writer = stack.enter_context(RowWriter(thumbnails, {}, {}))
        header_writers = {
            rows: stack.enter_context(RowWriter(rows, {}, {}, ragged=True)) for rows in (headers, regraded)
        }
        for image, seen in read_each(partial(_survey_file, root, known), unread, jobs, unit="image", progress=progress):
            if seen.problem:
                problems[image] = seen.problem
            else:
                keys[image] = seen.key
            if seen.thumbnail is not None:
                if seen.key not in has_thumbnail:
                    thumbnail_writer.add(seen.key, seen.thumbnail)
                facts = np.frombuffer(json.dumps(seen.facts).encode(), np.uint8)
                header_writers[regraded if seen.regraded else headers].add(seen.key, facts)
    return keys, problems


def read_headers(archive: Archive, keys: Sequence[str]) -> dict[str, list[str]]:
    """What the headers say, as columns."""
    parse = cache(json.loads)  # most files say the same
    stored: dict[str, Array] = {}
    for rows in (header_rows(archive), regraded_rows(archive)):
        held = list(rows.index().keys.intersection(keys))
        stored.update(zip(held, rows.take(held), strict=True))
    rest = [key for key in keys if key not in stored]
    stored.update(zip(rest, first_header_rows(archive).take(rest), strict=True))
    facts = [parse(stored[key].tobytes()) for key in keys]
    return {name: [fact.get(name, "") for fact in facts] for name in sorted({name for fact in facts for name in fact})}
