"""Look at each file once: its key, its thumbnail and what its header says, all kept in the store."""

import json
from collections.abc import Container, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np

from ..images.decoding import DECODER_VERSION, decode, image_format, read_bytes, read_start
from ..images.depth import stated_limits
from ..images.keys import revised_key
from ..images.prepare import to_grey
from ..images.radiograph import NOT_AN_IMAGE
from ..plugin import Array
from ..store import Archive, RowSet, RowWriter, StoreError
from ..support.errors import ImageError
from ..support.hashing import bytes_key
from ..support.parallel import batched, progress_bar, run_tasks
from .blank import BLANK, checked_thumbnail, is_blank

__all__ = [
    "BLANK",
    "KIND",
    "NOT_AN_IMAGE",
    "NO_PICTURE",
    "SURVEY_VERSION",
    "header_rows",
    "read_headers",
    "regraded_rows",
    "survey",
    "surveyed_keys",
    "thumbnail_rows",
]

KIND = "surveys"
SURVEY_VERSION = 2
"""Raise it when a file could give another key or other headers: datasets are then built again."""
NO_PICTURE = (NOT_AN_IMAGE, BLANK)
"""The reasons for leaving out a sound file. They are no failures."""
_PNG_DEPTH_AT = 24
_BLOCK = 8192
"""The thumbnails that are in memory at a time."""


def thumbnail_rows(archive: Archive) -> RowSet:
    return archive.rows(KIND, f"thumbnails-{DECODER_VERSION}")


def header_rows(archive: Archive) -> RowSet:
    return archive.rows(KIND, f"headers-{DECODER_VERSION}-{SURVEY_VERSION}")


def regraded_rows(archive: Archive) -> RowSet:
    """The headers of images whose `contrast=none` rows go by `regraded_key`. Its index alone lists them."""
    return archive.rows(KIND, f"regraded-{DECODER_VERSION}-{SURVEY_VERSION}")


def _first_header_rows(archive: Archive) -> RowSet:
    """Of featurekit 0.2.0. They serve where a folder is out of reach, or the store is read-only."""
    return archive.rows(KIND, f"headers-{DECODER_VERSION}")


@dataclass(frozen=True)
class _Seen:
    key: str = ""
    thumbnail: Array | None = None
    facts: Mapping[str, str] | None = None
    regraded: bool = False
    problem: str = ""


def _look(known: Container[str], root: Path, images: Sequence[str]) -> list[_Seen]:
    seen = []
    for image in images:
        try:
            seen.append(_look_at(read_bytes(root / image), known))
        except ImageError as error:
            seen.append(_Seen(problem=str(error)))
    return seen


def _look_at(data: bytes, known: Container[str]) -> _Seen:
    hashed = bytes_key(data)
    for key in (revised_key(hashed), hashed):
        if key in known:
            return _Seen(key)
    decoded = decode(data)
    thumbnail = checked_thumbnail(decoded.pixels)
    height, width = decoded.pixels.shape[:2]
    facts = decoded.facts | {"width": str(width), "height": str(height)}
    if decoded.revised:
        return _Seen(revised_key(hashed), thumbnail, facts)
    return _Seen(hashed, thumbnail, facts, _is_regraded(decoded.pixels))


def _is_regraded(pixels: Array) -> bool:
    """featurekit 0.2.0 took the least usual depth that holds the brightest pixel. True where that is not the file's."""
    limits = stated_limits(pixels) or (0, 1)
    if pixels.dtype == np.uint8:
        return limits != (0, 255)
    brightest = to_grey(pixels).max()
    return limits != next(((0, 2**bits - 1) for bits in (1, 8, 10, 12, 14, 16) if brightest < 2**bits), None)


def _is_plain_8_bit(path: Path) -> bool:
    """True for a file whose pixels, depth and header every release has read alike."""
    start = read_start(path)
    kind = image_format(start)
    return kind in ("JPEG", "BMP", "WEBP") or (kind == "PNG" and start[_PNG_DEPTH_AT : _PNG_DEPTH_AT + 1] <= b"\x08")


def _carry_over(archive: Archive, root: Path, keys: Mapping[str, str]) -> list[str]:
    """The images that featurekit 0.2.0 surveyed under these keys and that need no second look. Copy their headers."""
    first = _first_header_rows(archive)
    surveyed = first.index().keys
    plain = [image for image, key in keys.items() if key in surveyed and _is_plain_8_bit(root / image)]
    carried = []
    for block in batched(plain, _BLOCK):
        thumbnails = thumbnail_rows(archive).take([keys[image] for image in block])
        carried += [image for image, thumbnail in zip(block, thumbnails, strict=True) if not is_blank(thumbnail)]
    wanted = [keys[image] for image in carried]
    with suppress(StoreError), RowWriter(header_rows(archive), {}, {}, ragged=True) as writer:  # it may be read-only
        for key, facts in zip(wanted, first.take(wanted), strict=True):
            writer.add(key, facts)
    return carried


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
    pictured, known = thumbnails.index().keys, surveyed_keys(archive)
    keys = {image: unchanged[image] for image in ids if unchanged.get(image) in known}
    earlier = {image: unchanged[image] for image in ids if image not in keys and unchanged.get(image) in pictured}
    keys |= {image: earlier[image] for image in _carry_over(archive, root, earlier)}
    unread = [image for image in ids if image not in keys]
    problems = {}
    with ExitStack() as stack:
        bar = stack.enter_context(progress_bar("reading", len(unread), "image", show=progress))
        small = stack.enter_context(RowWriter(thumbnails, {}, {}))
        text = {rows: stack.enter_context(RowWriter(rows, {}, {}, ragged=True)) for rows in (headers, regraded)}
        batches = run_tasks(partial(_look, known, root), batched(unread, 16), jobs)
        for image, seen in zip(unread, (seen for batch in batches for seen in batch), strict=True):
            if seen.problem:
                problems[image] = seen.problem
            else:
                keys[image] = seen.key
            if seen.thumbnail is not None:
                if seen.key not in pictured:
                    small.add(seen.key, seen.thumbnail)
                facts = np.frombuffer(json.dumps(seen.facts).encode(), np.uint8)
                text[regraded if seen.regraded else headers].add(seen.key, facts)
            bar.update()
    return keys, problems


def read_headers(archive: Archive, keys: Sequence[str]) -> dict[str, list[str]]:
    """What the headers say, as columns."""
    parse = cache(json.loads)  # most files say the same
    stored: dict[str, Array] = {}
    for rows in (header_rows(archive), regraded_rows(archive)):
        held = list(rows.index().keys.intersection(keys))
        stored.update(zip(held, rows.take(held), strict=True))
    rest = [key for key in keys if key not in stored]
    stored.update(zip(rest, _first_header_rows(archive).take(rest), strict=True))
    facts = [parse(stored[key].tobytes()) for key in keys]
    return {name: [fact.get(name, "") for fact in facts] for name in sorted({name for fact in facts for name in fact})}
