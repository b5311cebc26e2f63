"""A folder of segments that other processes may add to, or tidy, at any moment."""

import secrets
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from .files import StoreError
from .places import follow_files
from .segment import GONE, open_segment, write_segment

T = TypeVar("T")
_ATTEMPTS = 20
HOME = "home"
"""The part of a record that says where the store was when it was written."""
_NAMING_FILES = ("spec", "about", "cells")


def discard(paths: Iterable[Path]) -> None:
    """Delete segments, where the system allows it."""
    for path in paths:
        with suppress(PermissionError):  # Windows keeps a file that is open; a later tidy-up takes it
            path.unlink(missing_ok=True)


def _stamp(path: Path) -> int:
    """Return the time in nanoseconds that begins a segment's name."""
    return int(path.name.split("-")[0])


@dataclass(frozen=True)
class Shelf:
    """Holds either the segments of a `RowSet`, or one record that `put` replaces whole."""

    folder: Path

    @property
    def _store(self) -> Path:
        return self.folder.parent.parent

    def segments(self) -> list[Path]:
        """Return the segments, oldest first.

        One listing can miss both a file and its replacement, so two must agree.
        """
        listed = self._list()
        while (again := self._list()) != listed:
            listed = again
        return listed

    def _list(self) -> list[Path]:
        return sorted(self.folder.glob("[0-9]*-*.h5"))

    def add(self, contents: Mapping[str, Any]) -> Path:
        """Publish a segment whose name sorts last, even if a clock was set back."""
        stamp = max([time.time_ns(), *(_stamp(path) + 1 for path in self._list()[-1:])])
        path = self.folder / f"{stamp:020d}-{secrets.token_hex(4)}.h5"
        write_segment(path, contents)
        return path

    def read(self, reader: Callable[[list[Path]], T]) -> T:
        """Run `reader` on the segments, and again whenever one of them is replaced under it."""
        for _ in range(_ATTEMPTS):
            try:
                return reader(self.segments())
            except OSError as error:
                if error.errno not in GONE:
                    raise
        return reader(self.segments())

    def put(self, contents: Mapping[str, Any]) -> None:
        """Replace the shelf's record. The new one is published before the old ones are deleted."""
        newest = self.add({**contents, HOME: str(self._store)})
        discard(path for path in self.segments() if path < newest)

    def get(self, *names: str) -> dict[str, Any] | None:
        """Return the named parts (by default all that were put) of the newest segment, if there is one.

        Files that it names are followed if they have moved with the store. `HOME` is `None` if it is unknown.
        """

        def newest(paths: list[Path]) -> dict[str, Any] | None:
            if not paths:
                return None
            with open_segment(paths[-1]) as segment:
                stored = list(segment)
                home = Path(segment[HOME]) if HOME in stored else None
                parts = {name: segment[name] for name in stored if name != HOME and name in (names or stored)}
            if home != self._store:
                for name in parts.keys() & _NAMING_FILES:
                    parts[name] = follow_files(parts[name], home, self._store)
            return parts | ({HOME: home} if HOME in names else {})

        return self.read(newest)

    def written_ns(self) -> int:
        """Return when the newest segment was written.

        A copy has a later file time, and files' clocks lag the name's.
        """
        return self.read(lambda paths: min(_stamp(paths[-1]), paths[-1].stat().st_mtime_ns))

    def size(self) -> int:
        return self.read(lambda paths: sum(path.stat().st_size for path in paths))

    def clear(self) -> None:
        discard(self.segments())
        with suppress(OSError):
            self.folder.rmdir()


@dataclass(frozen=True)
class Compartment(Shelf):
    """The parts of a shelf's record whose names share a prefix, read as a record of their own."""

    prefix: str

    def get(self, *names: str) -> dict[str, Any] | None:
        """Return the named parts, or `None` if the compartment has none of them."""
        record = super().get(HOME, *(self.prefix + name for name in names)) or {}
        parts = {name: record[self.prefix + name] for name in names if self.prefix + name in record}
        if not parts:
            return None
        return parts | {HOME: record[HOME]} if HOME in names else parts

    def put(self, contents: Mapping[str, Any]) -> None:
        raise StoreError(f"the snapshot '{self.folder.name}' cannot be changed; take a new snapshot")
