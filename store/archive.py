"""The store's directory: `<kind>/<name>/<segment>.h5` below a marker with the format version."""

import copy
import json
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

from .files import TEMPORARY, DamagedError, StoreError, publishing
from .locks import Lock, locked
from .rows import RowSet
from .segment import FORMAT, GONE, open_segment, require_format
from .shelf import Compartment, Shelf

MARKER = "featurekit-store.json"
SNAPSHOTS = "snapshots"
_IN_SNAPSHOTS = "datasets"
"""The kind of record that a snapshot holds copies of, each part under the name `KIND:NAME:PART`."""
_SET_ASIDE = ".damaged"
_ABANDONED_SECONDS = 3600
_USE_LOCK, _RECORD_LOCK = ".use.lock", ".record.lock"


@dataclass
class _Use:
    """One command's use of a store."""

    root: Path
    locks: ExitStack
    has_lock: bool
    seen: set[str] = field(default_factory=set)


_USES: ContextVar[tuple[_Use, ...]] = ContextVar("uses", default=())


class Archive:
    """A store's directory. Opening it writes nothing, so a read-only store can be loaded."""

    snapshot: str | None = None
    """The snapshot through which the store is seen, if any; see `at`."""

    def __init__(self, root: Path) -> None:
        self.root = root
        if self.exists():
            try:
                version = int(json.loads((root / MARKER).read_bytes())["format"])
            except (ValueError, KeyError, TypeError):
                raise StoreError(
                    f'{root / MARKER} is damaged; replace its contents with {{"format": {FORMAT}}}'
                ) from None
            require_format(version, root)

    def at(self, snapshot: str | None) -> "Archive":
        """Return the same store with the datasets of a snapshot or, for `None`, with its present ones."""
        view = copy.copy(self)
        view.snapshot = snapshot
        return view

    def exists(self) -> bool:
        return (self.root / MARKER).is_file()

    def create(self) -> None:
        """Make the store if it is not there, but never among somebody's other files."""
        occupied = self.root.is_file() or any(self.root.glob("[!.]*"))
        if not self.exists():
            if occupied:
                raise StoreError(f"{self.root} contains other files and is not a store; choose a new or empty folder")
            with publishing(self.root / MARKER) as draft:
                draft.write_text(json.dumps({"format": FORMAT}) + "\n")
        self._share_lock()

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Hold the store's shared lock until the outermost such block ends. It waits for any `alone` block.

        A store that does not exist yet is locked as it is created.
        """
        with ExitStack() as stack:
            if self._use() is None:
                self._begin_use(stack, has_lock=False)
            self._share_lock()
            yield

    @contextmanager
    def alone(self) -> Iterator[Lock]:
        """Take the exclusive lock, which deleting needs. It gives `Lock.BUSY` if the store is in use."""
        with ExitStack() as stack:
            state = stack.enter_context(locked(self.root / _USE_LOCK, alone=True, wait=False))
            self._begin_use(stack, has_lock=True)
            yield state

    def changing_record(self) -> AbstractContextManager[Lock]:
        """Return a lock to hold while checking a record and replacing it."""
        return locked(self.root / _RECORD_LOCK, alone=True)

    def is_first(self, event: str) -> bool:
        """Return False if `event` has already come up during this use of the store."""
        seen = use.seen if (use := self._use()) else set()
        first = event not in seen
        seen.add(event)
        return first

    def _use(self) -> _Use | None:
        """Return the current command's use of this store, if it has begun one."""
        return next((use for use in _USES.get() if use.root == self.root), None)

    def _begin_use(self, stack: ExitStack, *, has_lock: bool) -> None:
        """Register a use of this store, which ends when `stack` closes."""
        stack.callback(_USES.reset, _USES.set((_Use(self.root, stack, has_lock), *_USES.get())))

    def _share_lock(self) -> None:
        """Take the shared lock for the current use, unless it has it or the store does not exist yet."""
        use = self._use()
        if use and not use.has_lock and self.exists():
            use.locks.enter_context(locked(self.root / _USE_LOCK, alone=False))
            use.has_lock = True

    def shelf(self, kind: str, name: str) -> Shelf:
        if self.snapshot and kind == _IN_SNAPSHOTS:
            return Compartment(self.root / SNAPSHOTS / self.snapshot, f"{kind}:{name}:")
        return Shelf(self.root / kind / name)

    def rows(self, kind: str, name: str) -> RowSet:
        return RowSet(self.root / kind / name)

    def names(self, kind: str) -> list[str]:
        """Return the names of the shelves of one kind that hold something."""
        if self.snapshot and kind == _IN_SNAPSHOTS:
            return sorted((self.shelf(SNAPSHOTS, self.snapshot).get(kind) or {}).get(kind, ()))
        return sorted(folder.name for folder in (self.root / kind).glob("*/") if Shelf(folder).segments())

    def segments(self) -> list[Path]:
        return [path for folder in sorted(self.root.glob("*/*/")) for path in Shelf(folder).segments()]

    def is_copy_of(self, other: Path) -> bool:
        """Return whether two stores were once the same: they then share a segment, whose name is random."""
        return (other / MARKER).is_file() and any(
            (other / path.relative_to(self.root)).exists() for path in self.segments()
        )

    @staticmethod
    def is_intact(path: Path) -> bool:
        """Read a whole segment against its checksums."""
        try:
            with open_segment(path) as segment:
                dict(segment)
        except DamagedError:
            return False
        except OSError as error:
            if error.errno not in GONE:
                raise
        return True

    @staticmethod
    def set_aside(path: Path) -> None:
        """Stop serving a segment, but keep its bytes until the next tidy-up."""
        path.replace(path.with_suffix(_SET_ASIDE))

    def leftovers(self) -> list[Path]:
        """Return segments that were set aside, and the drafts of writers that died long ago."""
        paths = list(self.root.glob(f"*/*/*{_SET_ASIDE}"))
        for draft in self.root.glob(f"*/*/.*{TEMPORARY}"):
            with suppress(FileNotFoundError):
                if time.time() - draft.stat().st_mtime > _ABANDONED_SECONDS:
                    paths.append(draft)
        return paths
