"""Read a table as people save it: delimited text, a workbook, JSON Lines or Parquet, perhaps compressed."""

import csv
import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import TYPE_CHECKING

from ...support.errors import FeaturekitError, SpecError
from ...support.suffixes import IMAGE_SUFFIXES
from ...support.text import find_name, shortened, some, squash, tidy
from .column_detection import likeliest_label
from .typed_tables import cell_text, json_lines, parquet_rows

if TYPE_CHECKING:
    from python_calamine import CalamineSheet

MAX_TABLE_BYTES = 512 << 20
_HEADER_WITHIN = 50
_MOST_INSPECTED = 100_000
_WORKBOOKS = {".xlsx", ".xlsm", ".xls"}
_JSON_LINES = {".jsonl", ".ndjson"}
_PARQUET = b"PAR1"
TABLE_SUFFIXES = {".csv", ".tsv", ".parquet", *_WORKBOOKS, *_JSON_LINES}
_COVIDX_HEADER = ["patient_id", "file", "label", "source"]
_COVIDX_CLASSES = {"positive", "negative", "normal", "pneumonia", "covid19"}

Rows = Iterator[tuple[int, list[str] | None]]
"""Each row's line and cells; no cells where its quotation marks are broken."""


@dataclass(frozen=True)
class LabelTable:
    """A table's columns, as text."""

    path: Path
    columns: dict[str, list[str]]
    """Text, always, so that an id such as `09258248` or `3e461592` is kept as written."""
    lines: list[int]
    """Where each row is in the file."""
    encoding: str = ""
    folder: str = ""
    """Its folder's path from the dataset's root, with a final slash, if it lies in one of the dataset's subfolders."""

    @property
    def name(self) -> str:
        """How messages call it. Each split may have a table of the same name."""
        return self.folder + self.path.name

    def find(self, name: str) -> str | None:
        """Return the column of that name, whatever its case and spacing."""
        return find_name(name, self.columns)


def read_table(
    path: Path, expected: Collection[str], encoding: str | None = None, *, verbatim: bool = False
) -> LabelTable:
    """Read the rows under the header, which is the early row that has the most `expected` names.

    `verbatim` is for a program's output: `f_1_11` and `f_11_1` are two columns, and an unnamed first one is `id`.
    """
    try:
        data = _read_bytes(path)
        form = str if verbatim else squash
        if data.startswith(_PARQUET) or path.suffix.lower() == ".parquet":
            return _collect(path, *parquet_rows(data), "", form)
        if _JSON_LINES.intersection(map(str.lower, path.suffixes)):
            encoding = encoding or "utf-8"
            return _collect(path, *json_lines(data.decode(encoding).removeprefix("\ufeff")), encoding, form)
        if path.suffix.lower() in _WORKBOOKS:
            readings = _sheets(data)
            encoding = None
        else:
            import chardet

            encoding = encoding or chardet.detect(data, max_bytes=len(data) + 1)["encoding"]
            if encoding is None:
                raise OSError("it is not text")
            readings = _delimited(data.decode(encoding).removeprefix("\ufeff"))
        header, rows = _find_header(path, readings, expected, verbatim=verbatim)
        if verbatim and not header[0] and "id" not in header:
            header = ["id", *header[1:]]
        return _collect(path, header, rows, encoding or "", form)
    except UnicodeError as error:
        raise FeaturekitError(f"cannot read the table {path} as {encoding}; give its --encoding") from error
    except LookupError as error:
        raise SpecError(f"--encoding {encoding} is not known; use a name such as utf-8, cp1251 or gbk") from error
    except (OSError, EOFError, zlib.error, csv.Error, zipfile.BadZipFile, RuntimeError) as error:  # or a locked zip
        reason = getattr(error, "strerror", None) or error
        raise FeaturekitError(f"cannot read the table {path}: {reason}; check the file") from error


def is_image_name(cell: str) -> bool:
    return cell.lower().endswith(IMAGE_SUFFIXES)


def _find_header(
    path: Path, readings: Iterable[Rows], expected: Collection[str], *, verbatim: bool
) -> tuple[list[str], Rows]:
    """Return the names of the columns, and the rows under them, in the reading that shows a header best."""
    wanted = {squash(name) for name in expected if not name.isdecimal()}
    numbers = set(filter(str.isdecimal, expected))
    best: tuple[tuple[int, int], bool, list[str], Rows] | None = None
    for rows in readings:
        early = list(islice(rows, _HEADER_WITHIN))
        first_image = next((at for at, (_, cells) in enumerate(early) if any(map(is_image_name, cells or ()))), None)
        for at, (_, cells) in enumerate(early):
            if not cells or not any(cells):
                continue
            is_data = any(map(is_image_name, cells))
            known = 0 if is_data else len(wanted & set(map(squash, cells)))
            # A user who numbers the columns says that there is no header, even if the names have no suffix.
            is_data |= bool(numbers and not verbatim and not known and not numbers <= set(cells))
            score = (known, sum(map(bool, cells[1:])))  # pandas leaves the heading of its index blank
            if (known or first_image is None or at <= first_image) and (best is None or score > best[0]):
                best = (score, is_data, cells, chain(early[at + (not is_data) :], rows))
    if best is None:
        raise FeaturekitError(f"{path} has no header row and no readable data; check the file")
    _, is_data, cells, rows = best
    if not is_data:
        return cells, rows
    names = _usual_names(cells, numbered=bool(numbers))
    if not names:
        raise no_header(path, [row for _, row in islice(rows, _MOST_INSPECTED) if row and any(row)])
    return names, rows


def _usual_names(first: list[str], *, numbered: bool) -> list[str]:
    """Make up the names of the columns for a list that has no header, or none if only the user can tell them."""
    if numbered and len(first) > 1:
        return [str(number) for number in range(1, len(first) + 1)]
    if not any(first[1:]):
        return ["file"]
    if len(first) in (3, 4) and is_image_name(first[1]) and squash(first[2]) in _COVIDX_CLASSES:
        return _COVIDX_HEADER
    return []


def no_header(path: Path, rows: Sequence[Sequence[str]]) -> FeaturekitError:
    """Return the error for a table that begins with data. It names the column that looks most like the label."""
    columns = {str(number): cells for number, cells in enumerate(zip_longest(*rows, fillvalue=""), 1)}
    label = likeliest_label({name: cells for name, cells in columns.items() if not any(map(is_image_name, cells))})
    option = f"--label-column {label} ({some(map(shortened, dict.fromkeys(columns[label])), 3)})" if label else ""
    return FeaturekitError(
        f"{path} has no header row (it starts with {some(map(shortened, rows[0]), 4)}); add one that names the "
        f"columns, such as file and label, or give them by number, as in {option or '--file-column 1'}"
    )


def _sheets(data: bytes) -> list[Rows]:
    """Return the rows of each sheet of a workbook."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        return [_sheet_rows(book.get_sheet_by_name(name, load_merged_cells=True)) for name in book.sheet_names]
    except CalamineError as error:
        raise OSError(str(error)) from error


def _delimited(text: str) -> list[Rows]:
    """Return the ways to see a text as rows.

    Spaces separate only where nothing else does, since values hold them too.
    """
    lines = list(io.StringIO(text, newline=""))
    early = [line.strip() for line in lines[:_HEADER_WITHIN] if line.strip()]
    body = early[1:] or early
    mostly_spaced = sum(" " in line for line in body) > len(body) / 2
    has_delimiter = any(re.search(r"[,;\t]", line) for line in body)
    # A bar below the header may join findings, as in `Mass|Nodule`. Only in the header must it be a delimiter.
    if mostly_spaced and not has_delimiter and re.fullmatch(r"[^|]+[ ,;\t][^|]+", early[0]):
        return [_spaced_rows(lines)]
    return [_text_rows(lines, delimiter) for delimiter in ",;\t|"]


def _spaced_rows(lines: list[str]) -> Rows:
    """Split each line at its spaces.

    A header that someone has added may have commas. In COVIDx, the id before the file's name may hold a space.
    """
    position = None
    for line, cells in _text_rows([line.strip() for line in lines], " "):
        if position is None and re.search(r"[,;\t]", lines[line - 1]):
            yield line, [tidy(cell) for cell in re.split(r"[,;\t]", lines[line - 1])]
            continue
        name_at = next((at for at, cell in enumerate(cells or ()) if is_image_name(cell)), None)
        position = name_at if position is None else position
        if cells and name_at and position is not None and name_at > position:
            yield line, [" ".join(cells[: name_at - position + 1]), *cells[name_at - position + 1 :]]
        else:
            yield line, cells


def _read_bytes(path: Path) -> bytes:
    """Read a table's file, unpacking a zip or gzip one. A file past the size limit is refused."""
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
        raise OSError(f"it is larger than the limit of {MAX_TABLE_BYTES >> 20} MB")
    return data


def _sheet_rows(sheet: "CalamineSheet") -> Rows:
    rows = sheet.to_python(skip_empty_area=False)
    # A cell merged downwards, such as one patient beside several files, holds for each of its rows.
    for (top, column), (bottom, _) in sheet.merged_cell_ranges:
        for row in rows[top + 1 : bottom + 1]:
            row[column : column + 1] = rows[top][column : column + 1]
    for line, row in enumerate(rows, 1):
        yield line, list(map(cell_text, row))


def _text_rows(lines: list[str], delimiter: str) -> Rows:
    """Yield each row's line number and cells, for one delimiter."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    done = 0
    for cells in reader:
        # A row may span lines, but so does one whose stray quotation mark has swallowed the rows below it.
        is_whole = reader.line_num == done + 1 or _is_well_quoted(lines[done : reader.line_num], delimiter)
        yield done + 1, list(map(tidy, cells)) if is_whole else None
        done = reader.line_num


def _is_well_quoted(lines: list[str], delimiter: str) -> bool:
    """Return whether some lines are valid CSV under strict rules for quotation marks."""
    try:
        return bool(list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)))
    except csv.Error:
        return False


def _collect(path: Path, header: list[str], rows: Rows, encoding: str, form: Callable[[str], str]) -> LabelTable:
    """Collect rows into a table. Two column names with the same `form` are an error."""
    named: dict[str, int] = {}
    seen = set()
    for position, name in enumerate(header):
        if form(name) in seen:
            raise FeaturekitError(f"{path} has two columns named '{shortened(name)}'; rename or remove one")
        if squash(name):
            named[name] = position
            seen.add(form(name))
    table = LabelTable(path, {name: [] for name in named}, [], encoding)
    for line, cells in rows:
        if cells is None:
            raise FeaturekitError(f"{path}, line {line}: a quotation mark is never closed; close or remove it")
        if any(cells[len(header) :]):
            raise FeaturekitError(
                f"{path}, line {line}: there are {len(cells)} values, but the header has only {len(header)}; put "
                "quotes around any value that contains the separator"
            )
        if any(cells) and cells != header:
            table.lines.append(line)
            for name, position in named.items():
                table.columns[name].append(cells[position] if position < len(cells) else "")
    return table
