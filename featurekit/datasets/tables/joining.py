"""Join label tables to the images, and to each other."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace

from ...support.errors import FeaturekitError
from ...support.text import find_name, is_placeholder, label_form, normalise, shortened, some, squash, unpadded, words
from .column_detection import USUAL, split_of
from .file_matching import FileIndex, file_columns, is_prose, locate
from .privacy import is_identifying
from .table_files import LabelTable

_ABSENT = -1
_SHORTEST_WORD = 4
"""Shorter headings may be abbreviations, such as `PA` and `PAS`."""
_IDS = {*USUAL["patient"], "accessionnumber", "accession", "study", "studyid", "imageid", "patientname"}


@dataclass
class _Part:
    """One of the joined tables."""

    table: LabelTable
    rows: list[int]
    """The table's row in each joined row, or `_ABSENT`."""
    keys: list[str]
    """The columns by which it was joined."""
    names_images: bool
    names_folders: bool = False

    def column(self, name: str) -> list[str]:
        """Return the table's value in each joined row, or a blank."""
        cells = [*self.table.columns[name], ""]  # the last is for `_ABSENT`
        return [cells[row] for row in self.rows]


@dataclass
class Joined:
    """The rows of all the tables, side by side. Tables that name different images end up one below the other."""

    images: list[str] = field(default_factory=list)
    """Blank where a row names no file."""
    parts: list[_Part] = field(default_factory=list)

    @property
    def names(self) -> list[str]:
        names = [name for part in self.parts for name in part.table.columns]
        return [name for name in dict.fromkeys(names) if find_name(name, names) == name]

    @property
    def file_columns(self) -> list[str]:
        return [part.keys[0] for part in self.parts if part.names_images]

    def folders(self) -> list[str]:
        """Return the folder that each row names, or nothing if the rows name files."""
        named = [part.column(part.keys[0]) for part in self.parts if part.names_folders]
        return [next(filter(None, cells), "") for cells in zip(*named, strict=True)]

    def _holders(self, name: str) -> list[tuple[_Part, list[str]]]:
        """Return the tables that have this column, each with its values."""
        return [(part, part.table.columns[own]) for part in self.parts if (own := part.table.find(name))]

    def column(self, name: str) -> list[str]:
        """Return each row's value, from the first table that gives one."""
        merged = [""] * len(self.images)
        for part in self.parts:
            if own := part.table.find(name):
                merged = [old or new for old, new in zip(merged, part.column(own), strict=True)]
        return merged

    def sources(self, name: str) -> list[tuple[int, ...]]:
        """Return the tables' rows that each value of a column comes from. Joining repeats a study's for its images."""
        return list(zip(*(part.rows for part, _ in self._holders(name)), strict=True))

    def stated(self, name: str) -> list[bool]:
        """Return whether a table with this column has each row. A blank cell differs from no row at all."""
        return [max(rows) != _ABSENT for rows in self.sources(name)]

    def require_agreement(self, name: str) -> None:
        """Raise if two tables give one row different values in a column."""
        for part, values in self._holders(name)[1:]:
            for at, (first, row) in enumerate(zip(self.column(name), part.rows, strict=True)):
                if row != _ABSENT and values[row] and unpadded(label_form(values[row])) != unpadded(label_form(first)):
                    raise FeaturekitError(
                        f"the tables conflict: '{name}' is '{shortened(first)}' on {self.place(at, name)} and "
                        f"'{shortened(values[row])}' on {self._place(part, row)}; "
                        "correct it, or give only one of the tables"
                    )

    def _place(self, part: _Part, row: int) -> str:
        line = f"line {part.table.lines[row]}"
        return f"{line} of {part.table.name}" if len(self.parts) > 1 else line

    def place(self, at: int, name: str) -> str:
        """Return where a joined row's value comes from."""
        parts = [*(part for part, _ in self._holders(name)), *self.parts]
        return next(self._place(part, part.rows[at]) for part in parts if part.rows[at] != _ABSENT)

    def subject(self, at: int) -> str:
        """Return what a joined row is about, in the table's words."""
        part = next(part for part in self.parts if part.rows[at] != _ABSENT)
        shown = [part.table.columns[key][part.rows[at]] for key in part.keys if not is_identifying(key)]
        return " ".join(shown).strip() or self._place(part, part.rows[at])

    def origin(self, name: str) -> str:
        tables = [part.table.name for part, _ in self._holders(name)]
        return f"column '{name}' of {some(tables)}" if len(self.parts) > 1 else f"column '{name}'"

    def describe(self) -> str:
        """Say how the rows were matched to the images."""
        phrases = []
        for part in self.parts:
            keys = f"column '{part.keys[0]}'" if part.names_images else f"joined on {some(part.keys)}"
            phrase = f"{keys} of {part.table.name}"
            if squash(part.table.encoding) not in ("", "ascii", "utf8", "utf8sig"):
                phrase += f", read as {part.table.encoding}"
            phrases.append(phrase)
        return "; ".join(phrases)

    def splits_by_name(self) -> list[str]:
        """Return the split of each row of a table such as `test_list.txt`, if other tables name other images."""
        splits = [""] * len(self.images)
        for part in self.parts:
            said = set(map(split_of, words(part.table.path.name))) - {""}
            split = "train" if said == {"train", "val"} else said.pop() if len(said) == 1 else None
            others = any(image and row == _ABSENT for image, row in zip(self.images, part.rows, strict=True))
            if split and part.names_images and others:
                splits = [
                    old if row == _ABSENT or old == "test" else split
                    for old, row in zip(splits, part.rows, strict=True)
                ]
        return splits

    def attach(self, part: _Part, ours: Sequence[Hashable], theirs: Sequence[Hashable], images: Sequence[str]) -> None:
        """Pair the rows whose keys are equal, and keep the rest of both. `theirs` and `images` follow `part.rows`."""
        waiting = defaultdict(list)
        if ours:
            for key, row in zip(theirs, part.rows, strict=True):
                if key:
                    waiting[key].append(row)
        pairs = [(at, row) for at, key in enumerate(ours) for row in waiting.get(key) or [_ABSENT]]
        taken = set(filter(None, ours))
        rest = [at for at, key in enumerate(theirs) if key not in taken]
        for earlier in self.parts:
            earlier.rows = [earlier.rows[at] for at, _ in pairs] + [_ABSENT] * len(rest)
        self.images = [self.images[at] for at, _ in pairs] + [images[at] for at in rest]
        part.rows = [row for _, row in pairs] + [part.rows[at] for at in rest]
        self.parts.append(part)


def join(tables: Sequence[LabelTable], ids: Sequence[str], file_column: str | None) -> Joined:
    """Join the tables to the images.

    A table finds its images by naming them or their folder, or through ids that it shares with another table.
    """
    if file_column and not any(table.find(file_column) for table in tables):
        table = tables[0]
        raise FeaturekitError(f"{table.path} has no column '{file_column}'; its columns are {some(table.columns, 12)}")
    joined = Joined()
    index = FileIndex(ids)
    waiting = list(tables)

    def given(table: LabelTable) -> str | None:
        return table.find(file_column) if file_column else None

    def shared_ids(table: LabelTable) -> list[str]:
        return [name for name in table.columns if _is_id(name) and find_name(name, joined.names)]

    def names_images(table: LabelTable) -> bool:
        own = {name for name in file_columns(table) if not is_prose(table, name, index)} - set(shared_ids(table))
        return bool(given(table) or own or any(map(table.find, joined.file_columns)))

    while waiting:
        table = max(waiting, key=lambda table: (names_images(table), bool(shared_ids(table))))
        waiting.remove(table)
        keys = shared_ids(table)
        if keys and not names_images(table):
            _join_on_ids(joined, table, keys)
        else:
            column, matches = locate(table, index, given(table))
            rows = [row for row, images in enumerate(matches) for _ in images or [""]]
            images = [image for images in matches for image in images or [""]]
            part = _Part(table, rows, [column], names_images=True, names_folders=len(rows) > len(matches))
            joined.attach(part, joined.images, images, images)
    return joined


def with_same_headings(tables: Sequence[LabelTable], named: Sequence[str]) -> list[LabelTable]:
    """Give one heading to columns that differ only by a plural, as VinDr's `Other disease` and `Other diseases` do.

    The spelling that the user `named` wins, and then that of the first table.
    """

    def singular(name: str) -> str:
        return squash(name).removesuffix("s")

    spelling = {singular(name): name for name in named}
    renamed = []
    for table in tables:
        columns = {}
        for name, values in table.columns.items():
            usual = spelling.setdefault(singular(name), name)
            is_variant = len(singular(name)) >= _SHORTEST_WORD and not table.find(usual)
            columns[usual if is_variant else name] = values
        renamed.append(replace(table, columns=columns))
    return renamed


def _is_id(name: str) -> bool:
    return words(name)[-1] in ("id", "uid") or squash(name) in _IDS


def _join_on_ids(joined: Joined, table: LabelTable, keys: list[str]) -> None:
    """Join a table that names no image to the others, on the id columns `keys` that they share."""

    def combined(columns: list[list[str]]) -> list[tuple[str, ...]]:
        rows = zip(*columns, strict=True)
        return [() if any(map(is_placeholder, row)) else tuple(map(normalise, row)) for row in rows]

    ours = combined([joined.column(key) for key in keys])
    theirs = combined([table.columns[key] for key in keys])
    # One of the two may have been through a spreadsheet, which drops leading zeros.
    exact = set(ours)
    padded = {tuple(map(unpadded, key)): key for key in sorted(exact.difference(theirs))}
    theirs = [key if key in exact else padded.get(tuple(map(unpadded, key)), key) for key in theirs]
    if not any(exact.intersection(theirs)):
        raise FeaturekitError(
            f"{table.path} has no value of {some(keys)} in common with the other tables; check it, or give "
            "--file-column"
        )
    joined.attach(_Part(table, list(range(len(theirs))), keys, names_images=False), ours, theirs, [""] * len(theirs))
