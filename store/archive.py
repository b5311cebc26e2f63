"""The store's directory: `<kind>/<name>/<segment>.h5` below a marker with the format version."""

import json
import time
from contextlib import suppress
from pathlib import Path

from .files import TEMPORARY, DamagedError, StoreError, publishing
from .rows import RowSet
from .segment import FORMAT, GONE, open_segment, require_format
from .shelf import Shelf

MARKER = "featurekit-store.json"
_SET_ASIDE = ".damaged"
_ABANDONED_SECONDS = 3600


class Archive:
    """Opening one writes nothing, so a read-only store can be loaded."""

    def __init__(self, root: Path) -> None:
        self.root = root
        if self.exists():
            try:
                version = int(json.loads((root / MARKER).read_bytes())["format"])
            except (ValueError, KeyError, TypeError):
                raise StoreError(f'{root / MARKER} is damaged; make it read {{"format": {FORMAT}}}') from None
            require_format(version, root)

    def exists(self) -> bool:
        return (self.root / MARKER).is_file()

    def create(self) -> None:
        """Make the store if it is not there, but never among somebody's other files."""
        occupied = self.root.is_file() or any(self.root.glob("[!.]*"))
        if self.exists():
            return
        if occupied:
            raise StoreError(f"{self.root} holds other files and is no store; choose a new or empty folder")
        with publishing(self.root / MARKER) as draft:
            draft.write_text(json.dumps({"format": FORMAT}) + "\n")

    def shelf(self, kind: str, name: str) -> Shelf:
        return Shelf(self.root / kind / name)

    def rows(self, kind: str, name: str) -> RowSet:
        return RowSet(self.root / kind / name)

    def names(self, kind: str) -> list[str]:
        return sorted(folder.name for folder in (self.root / kind).glob("*/") if Shelf(folder).segments())

    def segments(self) -> list[Path]:
        return [path for folder in sorted(self.root.glob("*/*/")) for path in Shelf(folder).segments()]

    @staticmethod
    def is_sound(path: Path) -> bool:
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
        """Segments that were set aside, and the drafts of writers that died long ago."""
        found = list(self.root.glob(f"*/*/*{_SET_ASIDE}"))
        for draft in self.root.glob(f"*/*/.*{TEMPORARY}"):
            with suppress(FileNotFoundError):
                if time.time() - draft.stat().st_mtime > _ABANDONED_SECONDS:
                    found.append(draft)
        return found
