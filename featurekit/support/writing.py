"""Write files for the user: whole or not at all, and never over one that featurekit did not write.

Each folder that we write to has a hidden ledger, with a line for each file: its kind, hashes of its name and
contents, and its size. The ledger also keeps our pictures out of datasets.
"""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

from ..migrations.output_ledger import upgraded_ledger_line
from .errors import SpecError
from .hashing import bytes_key, file_key

LEDGER = ".featurekit-outputs"
Kind: TypeAlias = Literal["table", "model", "report", "mask", "heat-map", "training", "phantom"]


class ForeignFileError(SpecError):
    """An output would replace a file that is not an earlier output of its kind."""


def _name_key(name: str) -> str:
    """Hash a file's name, since it may identify a patient and the ledger outlasts the file."""
    return bytes_key(os.fsencode(name))[:16]


class _Entry(NamedTuple):
    """One line of a ledger. The size is blank if it is unknown."""

    kind: str
    name: str
    contents: str
    size: str


def _read_ledger(folder: Path) -> set[_Entry]:
    path = folder / LEDGER
    lines = path.read_text("ascii", "replace").splitlines() if path.is_file() else []
    rows = (upgraded_ledger_line(line.split()) for line in lines)
    return {_Entry(*fields) for fields in rows if len(fields) == len(_Entry._fields)}


def outputs_in(folder: Path, is_edited_mask: Callable[[Path], bool]) -> Callable[[str], bool]:
    """Make a test of whether a file in `folder` is an output, and not another file that has taken its name.

    A mask that somebody has corrected is still an output. Phantoms do not count: they are meant as data.
    """
    entries = defaultdict(list)
    for entry in _read_ledger(folder):
        if entry.kind != "phantom":
            entries[entry.name].append(entry)

    def is_output(name: str) -> bool:
        own = entries.get(_name_key(name))
        if not own:
            return False
        path = folder / name
        try:
            # Every command lists the folder, so the size stands in for the hash where the ledger has it.
            if str(path.stat().st_size) in {entry.size for entry in own}:
                return True
            if not all(entry.size for entry in own) and file_key(path) in {entry.contents for entry in own}:
                return True
        except OSError:
            return False
        return any(entry.kind == "mask" for entry in own) and is_edited_mask(path)

    return is_output


class Writer:
    """Writes one kind of output. It replaces an earlier one that nobody has edited or, with `overwrite`, any file.

    With a `home`, that folder's ledger serves for every file, and the folders below it stay clear.
    """

    def __init__(self, kind: Kind, *, overwrite: bool = False, home: Path | None = None) -> None:
        self._kind = kind
        self._overwrite = overwrite
        self._home = home
        self._written: dict[Path, set[str]] = {}

    def check(self, path: Path, contents: str | None = None) -> None:
        """Refuse `path` if something would be lost. Call it before long work; `contents` is the new file's hash."""
        if path.exists() and not path.is_file():
            raise SpecError(f"{path} is {'a folder' if path.is_dir() else 'a device or pipe'}; give a file name")
        if self._overwrite or not path.exists() or not path.stat().st_size:
            return
        folder = self._home or path.parent
        if folder not in self._written:
            self._written[folder] = {entry.contents for entry in _read_ledger(folder) if entry.kind == self._kind}
        present = file_key(path)
        if present != contents and present not in self._written[folder]:
            remedy = "" if self._kind in ("training", "phantom") else ", or give --overwrite"
            raise ForeignFileError(
                f"{path} exists and differs from any {self._kind} file that featurekit wrote, so it may be your own "
                f"work; choose another output{remedy}"
            )

    @contextmanager
    def replacing(self, path: Path) -> Iterator[Path]:
        """Give a temporary path to fill, which then becomes `path`."""
        from ..store import publishing

        folder = self._home or path.parent
        with publishing(path) as draft:
            yield draft
            contents = file_key(draft)
            self.check(path, contents)
            # The ledger comes first, so that a crash leaves no file of ours that it lacks.
            with (folder / LEDGER).open("a") as ledger:
                ledger.write(f"{self._kind} {_name_key(path.name)} {contents} {draft.stat().st_size}\n")
        self._written.get(folder, set()).add(contents)

    def write(self, path: Path, data: bytes) -> None:
        with self.replacing(path) as draft:
            draft.write_bytes(data)
