"""Look at each file once: its key, its thumbnail and what its header says, all kept in the store."""

import json
from collections.abc import Container, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np

from ..errors import ImageError
from ..hashing import bytes_key
from ..parallel import batched, progress_bar, run_tasks
from ..plugin import Array
from ..store import Archive, RowSet, RowWriter
from .copies import SIDE
from .images import DECODER_VERSION, decode, read_bytes
from .prepare import prepare

KIND = "surveys"
SURVEY_VERSION = 1
"""Raise it when a file could give another key or other headers: datasets are then built again."""
NOT_AN_IMAGE = "not an image"
"""The reason for a sound file that holds no picture. It is left out, and is no failure."""


def thumbnail_rows(archive: Archive) -> RowSet:
    return archive.rows(KIND, f"thumbnails-{DECODER_VERSION}")


def header_rows(archive: Archive) -> RowSet:
    return archive.rows(KIND, f"headers-{DECODER_VERSION}")


@dataclass(frozen=True)
class _Seen:
    key: str = ""
    thumbnail: Array | None = None
    facts: Mapping[str, str] | None = None
    problem: str = ""


def _look(known: Container[str], root: Path, images: Sequence[str]) -> list[_Seen]:
    seen = []
    for image in images:
        try:
            data = read_bytes(root / image)
            key = bytes_key(data)
            if key in known:
                seen.append(_Seen(key))
                continue
            decoded = decode(data)
            height, width = decoded.pixels.shape[:2]
            facts = decoded.facts | {"width": str(width), "height": str(height)}
            seen.append(_Seen(key, prepare(decoded.pixels, SIDE), facts))
        except ImageError as error:
            seen.append(_Seen(problem=str(error)))
    return seen


def survey(
    archive: Archive,
    root: Path,
    ids: Sequence[str],
    unchanged: Mapping[str, str],
    jobs: int | None,
    *,
    progress: bool,
) -> tuple[dict[str, str], dict[str, str]]:
    """The key of each readable image, and the reason for each unreadable one. `unchanged` gives known keys."""
    thumbnails, headers = thumbnail_rows(archive), header_rows(archive)
    known = thumbnails.index().keys & headers.index().keys
    keys = {image: unchanged[image] for image in ids if unchanged.get(image) in known}
    unread = [image for image in ids if image not in keys]
    problems = {}
    with ExitStack() as stack:
        bar = stack.enter_context(progress_bar("reading", len(unread), "image", show=progress))
        small = stack.enter_context(RowWriter(thumbnails, {}, {}))
        text = stack.enter_context(RowWriter(headers, {}, {}, ragged=True))
        batches = run_tasks(partial(_look, known, root), batched(unread, 16), jobs)
        for image, seen in zip(unread, (seen for batch in batches for seen in batch), strict=True):
            if seen.problem:
                problems[image] = seen.problem
            else:
                keys[image] = seen.key
            if seen.thumbnail is not None:
                small.add(seen.key, seen.thumbnail)
                text.add(seen.key, np.frombuffer(json.dumps(seen.facts).encode(), np.uint8))
            bar.update()
    return keys, problems


def read_headers(archive: Archive, keys: Sequence[str]) -> dict[str, list[str]]:
    """What the headers say, as columns."""
    parse = cache(json.loads)  # most files say the same
    facts = [parse(row.tobytes()) for row in header_rows(archive).take(keys)]
    return {name: [fact.get(name, "") for fact in facts] for name in sorted({name for fact in facts for name in fact})}
