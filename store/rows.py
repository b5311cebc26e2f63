"""Rows addressed by key: fixed-size arrays, or ragged ones whose first axis varies."""

import os
import time
from collections.abc import Container, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from itertools import count, pairwise, repeat
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .files import StoreError
from .segment import Segment, StoredRows, open_segment
from .shelf import Shelf, discard

SEGMENT_BYTES = 32 << 20
SEGMENT_SECONDS = 10.0
"""The most work that a killed writer loses."""
_READERS = min(4, os.cpu_count() or 1)
"""The threads that read segments. A few are enough to fill the memory's bandwidth."""


@dataclass
class Index:
    """What a set of rows holds, without the values."""

    keys: set[str] = field(default_factory=set)
    failures: dict[str, str] = field(default_factory=dict)
    """Why each key that was tried has no row."""
    doubts: dict[str, str] = field(default_factory=dict)
    """Why each row that was stored with a doubt may be wrong."""
    provenance: list[dict[str, Any]] = field(default_factory=list)
    """Each distinct combination of device and library versions that made rows."""


class RowWriter(AbstractContextManager["RowWriter"]):
    """Buffers rows, and publishes them as segments: now and then, and on any exit from the `with` block."""

    def __init__(
        self, shelf: Shelf, about: Mapping[str, Any], provenance: Mapping[str, Any], *, ragged: bool = False
    ) -> None:
        self._shelf = shelf
        self._header = {"about": about, "provenance": provenance}
        self._ragged = ragged
        self._reset()

    def _reset(self) -> None:
        self._rows: dict[str, NDArray[Any]] = {}
        self._failures: dict[str, str] = {}
        self._doubts: dict[str, str] = {}
        self._bytes = 0
        self._since = time.monotonic()

    def add(self, key: str, row: NDArray[Any], doubt: str | None = None) -> None:
        self._rows[key] = row
        if doubt:
            self._doubts[key] = doubt
        self._bytes += row.nbytes
        if self._bytes >= SEGMENT_BYTES or time.monotonic() - self._since >= SEGMENT_SECONDS:
            self.flush()

    def fail(self, key: str, reason: str) -> None:
        self._failures[key] = reason

    def flush(self) -> None:
        """Publish the buffered rows and failures as one segment."""
        if self._rows or self._failures:
            rows = list(self._rows.values())
            contents = {**self._header, "keys": np.array(list(self._rows), "S64"), "failures": self._failures}
            if self._doubts:
                contents["doubts"] = self._doubts
            if self._ragged:
                contents["offsets"] = np.cumsum([0, *map(len, rows)], dtype=np.int64)
            contents["values"] = np.concatenate(rows) if self._ragged and rows else np.array(rows)
            self._shelf.add(contents)
        self._reset()

    def __exit__(self, *_: object) -> None:
        self.flush()


def _keys(segment: Segment) -> list[str]:
    return list(map(bytes.decode, segment["keys"].tolist()))


def _is_ragged(segment: Segment) -> bool:
    return "offsets" in segment


def _doubts(segment: Segment) -> dict[str, str]:
    return segment["doubts"] if "doubts" in segment else {}  # noqa: SIM401  (a missing name counts as damage)


def _values(segment: Segment) -> Any:
    """Return one array of all rows or, if they are ragged, a list of arrays."""
    values = segment["values"]
    if not _is_ragged(segment):
        return values
    return [values[start:stop] for start, stop in pairwise(segment["offsets"].tolist())]


def _gathered(parts: list[tuple[StoredRows, NDArray[Any]]], size: int) -> NDArray[Any]:
    """Read the rows of several segments, each to its positions, into a new array of `size` rows."""
    first = parts[0][0]
    gathered = np.empty((size, *first.shape[1:]), first.dtype)
    with ThreadPoolExecutor(_READERS) as pool:
        list(pool.map(lambda part: part[0].copy_to(gathered, part[1]), parts))
    return gathered


def _opened(paths: list[Path]) -> Iterator[Segment]:
    for path in paths:
        with open_segment(path) as segment:
            yield segment


class RowSet(Shelf):
    """The rows in a folder of segments. Where two segments hold one key, the older one is served."""

    def about(self) -> dict[str, Any]:
        """Return the description that the rows were written with; empty if there are none."""
        return dict((self.get("about") or {}).get("about", {}))

    def index(self, among: Container[str] | None = None) -> Index:
        """List the stored keys and failures. `among` limits the provenance to that of those keys."""

        def reader(paths: list[Path]) -> Index:
            index = Index()
            for segment in _opened(paths):
                keys = _keys(segment)
                provenance = segment["provenance"]
                served = (among is None or key in among for key in keys if key not in index.keys)
                if provenance not in index.provenance and any(served):
                    index.provenance.append(provenance)
                index.doubts |= {key: why for key, why in _doubts(segment).items() if key not in index.keys}
                index.failures |= segment["failures"]
                index.keys.update(keys)
            index.failures = {key: why for key, why in index.failures.items() if key not in index.keys}
            return index

        return self.read(reader)

    def take(self, keys: Sequence[str]) -> Any:
        """Return the rows of `keys`, in that order: one array or, if they are ragged, a list of arrays."""
        return self.take_encoded(list(map(str.encode, keys)))

    def take_encoded(self, keys: Sequence[bytes]) -> Any:
        """Do as `take` does, for keys that are already bytes."""
        return self.read(lambda paths: self._take(paths, keys)) if len(keys) else []

    def _take(self, paths: list[Path], keys: Sequence[bytes]) -> Any:
        """Read the rows of `keys` from some segments. A repeated key is read once, and then copied."""
        wanted: dict[bytes, int] = {}
        firsts = np.fromiter(map(wanted.setdefault, keys, count()), np.intp, len(keys))
        taken: Any = [None] * len(keys)
        fixed_size = []
        for segment, positions in self._serving(paths, wanted):
            if not _is_ragged(segment):
                fixed_size.append((segment.rows("values"), positions))
                continue
            whole = positions.min() >= 0
            for position, row in zip(positions.tolist(), _values(segment), strict=True):
                if position >= 0:
                    taken[position] = row if whole else row.copy()  # a view would keep the others in memory
        if fixed_size:
            taken = _gathered(fixed_size, len(keys))
        for position in np.flatnonzero(firsts != np.arange(len(keys))):
            taken[position] = taken[firsts[position]]
        return taken

    def copy_to(self, out: Any, keys: Sequence[str]) -> None:
        """Set `out[positions] = rows` for the fixed-size rows of distinct `keys`, a segment at a time."""

        def reader(paths: list[Path]) -> None:
            for segment, positions in self._serving(paths, dict(zip(map(str.encode, keys), count()))):
                segment.rows("values").copy_to(out, positions)

        self.read(reader)

    def _serving(self, paths: list[Path], wanted: dict[bytes, int]) -> Iterator[tuple[Segment, NDArray[Any]]]:
        """Yield each segment that has `wanted` keys, and the position that each of its rows is wanted at, or -1."""
        for segment in _opened(paths):
            positions = np.fromiter(map(wanted.pop, segment["keys"].tolist(), repeat(-1)), np.intp)
            if (positions >= 0).any():
                yield segment, positions
        if wanted:
            raise StoreError(f"{self.folder} lacks {len(wanted)} of the rows asked for; extract them again")

    def fewest_segments(self) -> int:
        """Return how many segments `compact` would leave, at most, if it dropped no row."""
        return self.size() // SEGMENT_BYTES + max(1, len(self.index().provenance))

    def compact(self, paths: list[Path], keep: Container[str]) -> None:
        """Merge the segments `paths`, leaving out every key not in `keep`. Readers miss nothing meanwhile."""
        writers: dict[str, RowWriter] = {}
        seen: set[str] = set()
        for segment in _opened([path for path in paths if path.exists()]):  # another tidy-up may have been here
            provenance = segment["provenance"]
            values = _values(segment)
            doubts = _doubts(segment)
            fresh = RowWriter(self, segment["about"], provenance, ragged=isinstance(values, list))
            writer = writers.setdefault(repr(provenance), fresh)
            for key, row in zip(_keys(segment), values, strict=False):
                if key in keep and key not in seen:
                    seen.add(key)
                    writer.add(key, row.copy(), doubts.get(key))
            for key, reason in segment["failures"].items():
                if key in keep:
                    writer.fail(key, reason)
        for writer in writers.values():
            writer.flush()
        discard(paths)
