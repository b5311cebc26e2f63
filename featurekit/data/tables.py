"""Read a table as people save one: CSV, TSV or xlsx, perhaps compressed, with a title above the header."""

import csv
import gzip
import io
import zipfile
import zlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import FeaturekitError
from .text import find_name, some, squash, tidy

if TYPE_CHECKING:
    from python_calamine import CalamineSheet

MAX_TABLE_BYTES = 512 << 20
_HEADER_WITHIN = 50
_WORKBOOKS = {".xlsx", ".xlsm", ".xls"}
TABLE_SUFFIXES = {".csv", ".tsv", *_WORKBOOKS}

Rows = Iterator[tuple[int, list[str] | None]]
"""Each row's line and cells; no cells where its quotation marks are broken."""


@dataclass(frozen=True)
class Table:
    path: Path
    columns: dict[str, list[str]]
    """Text, always, so that an id such as `09258248` or `3e461592` is kept as written."""
    lines: list[int]
    """Where each row is in the file."""

    def find(self, name: str) -> str | None:
        """The column of that name, whatever its case and spacing."""
        return find_name(name, self.columns)


def read_table(path: Path, expected: Collection[str]) -> Table:
    """Read the rows under the header, which is the early row that has the most `expected` names."""
    wanted = {squash(name) for name in expected}
    try:
        best: tuple[tuple[int, int], int, list[str], Rows] | None = None
        for rows in _readings(path):
            early = list(islice(rows, _HEADER_WITHIN))
            for at, (line, cells) in enumerate(early):
                merit = (len(wanted & set(map(squash, cells or ()))), sum(map(bool, cells or ())))
                if cells and merit[0] and (best is None or merit > best[0]):
                    best = (merit, line, cells, chain(early[at + 1 :], rows))
        if best is None:
            raise FeaturekitError(
                f"{path} has no header row that names a column such as {some(expected, 3)}; "
                "add one, or name the column of file names with --file-column"
            )
        return _collect(path, best[2], best[3])
    except (OSError, EOFError, UnicodeError, zlib.error, csv.Error, zipfile.BadZipFile) as error:
        reason = getattr(error, "strerror", None) or error
        raise FeaturekitError(f"cannot read the table {path}: {reason}; check the file") from error


def _readings(path: Path) -> Iterator[Rows]:
    """The ways to see the file as rows: each sheet of a workbook, or each delimiter of a text."""
    if path.suffix.lower() in _WORKBOOKS:
        from python_calamine import CalamineError, CalamineWorkbook

        try:
            book = CalamineWorkbook.from_filelike(io.BytesIO(_read_bytes(path)))
            sheets = [book.get_sheet_by_name(name, load_merged_cells=True) for name in book.sheet_names]
        except CalamineError as error:
            raise OSError(str(error)) from error
        yield from map(_sheet_rows, sheets)
    else:
        from ftfy import guess_bytes

        text = guess_bytes(_read_bytes(path))[0].removeprefix("\ufeff")
        for delimiter in ",;\t|":
            yield _text_rows(text, delimiter)


def _read_bytes(path: Path) -> bytes:
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            names = [name for name in archive.namelist() if not name.startswith("__MACOSX") and name[-1] != "/"]
            if len(names) != 1:
                raise OSError(f"it holds {len(names)} files, not one")
            data = archive.open(names[0]).read(MAX_TABLE_BYTES + 1)
    else:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            data = file.read(MAX_TABLE_BYTES + 1)
    if len(data) > MAX_TABLE_BYTES:
        raise OSError(f"it is past the limit of {MAX_TABLE_BYTES >> 20} MB")
    return data


def _sheet_rows(sheet: "CalamineSheet") -> Rows:
    rows = sheet.to_python(skip_empty_area=False)
    # A cell merged downwards, such as one patient beside several files, holds for each of its rows.
    for (top, column), (bottom, _) in sheet.merged_cell_ranges:
        for row in rows[top + 1 : bottom + 1]:
            row[column : column + 1] = rows[top][column : column + 1]
    for line, row in enumerate(rows, 1):
        yield (
            line,
            [str(int(cell)) if isinstance(cell, float) and cell.is_integer() else tidy(str(cell)) for cell in row],
        )


def _text_rows(text: str, delimiter: str) -> Rows:
    lines = list(io.StringIO(text, newline=""))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    done = 0
    for cells in reader:
        # A row may span lines, but so does one whose stray quotation mark has swallowed the rows below it.
        sound = reader.line_num == done + 1 or _is_well_quoted(lines[done : reader.line_num], delimiter)
        yield done + 1, [tidy(cell) for cell in cells] if sound else None
        done = reader.line_num


def _is_well_quoted(lines: list[str], delimiter: str) -> bool:
    try:
        return bool(list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)))
    except csv.Error:
        return False


def _collect(path: Path, header: list[str], rows: Rows) -> Table:
    named: dict[str, int] = {}
    for position, name in enumerate(header):
        if squash(name) and squash(name) in map(squash, named):
            raise FeaturekitError(f"{path} has two columns named '{name}'; rename or remove one")
        if squash(name):
            named[name] = position
    table = Table(path, {name: [] for name in named}, [])
    for line, cells in rows:
        if cells is None:
            raise FeaturekitError(f"{path}, line {line}: a quotation mark is never closed; close or remove it")
        if any(cells[len(header) :]):
            raise FeaturekitError(
                f"{path}, line {line}: {len(cells)} cells under {len(header)} columns; "
                "put quotes around a value that holds the separator"
            )
        if any(cells) and cells != header:
            table.lines.append(line)
            for name, position in named.items():
                table.columns[name].append(cells[position] if position < len(cells) else "")
    return table
