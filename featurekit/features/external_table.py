"""Values that were made elsewhere, with a row for each image: a table, Parquet, NPZ, a DataFrame or an array."""

import os
import re
import zipfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..datasets.tables.column_detection import require_column
from ..datasets.tables.columns import is_age, uncapped_ages
from ..datasets.tables.file_matching import USUAL_NAMES, FileIndex, file_columns, locate
from ..datasets.tables.table_files import LabelTable, read_table
from ..support.arrays import Array
from ..support.errors import FeaturekitError, SpecError
from ..support.numbers import number_text, points_mark_thousands, read_numbers
from ..support.text import is_placeholder, some, squash, tidy

_OTHER_SUFFIX = re.compile(r"\.(nrrd|nii(\.gz)?|mh[ad]|np[yz]|pth?)$", re.IGNORECASE)
"""Other tools name the file that the image was converted to."""
_NO_VALUE = re.compile(r"[+-]?inf(inity)?|#[A-Z/0]+[!?]", re.IGNORECASE)
_NEARLY_A_NUMBER = re.compile(r"[<>(]?[\d.,]+[)-]?")


@dataclass(frozen=True)
class Sheet:
    """`table` has the columns that came as text, and `arrays` those that came as numbers."""

    table: LabelTable
    arrays: dict[str, Array]
    names: list[str]
    """Of all the columns, in their order."""
    file_column: str | None = None

    @property
    def names_files(self) -> bool:
        return bool(file_columns(self.table))

    def texts(self, name: str) -> list[str]:
        if name in self.table.columns:
            return self.table.columns[name]
        return [number_text(value) if np.isfinite(value) else "" for value in self.arrays[name].tolist()]

    def numbers(self, name: str) -> Array | None:
        """Return a column as float64, with NaN where a cell is blank or not finite, or `None` if it is text."""
        values = self.arrays[name] if name in self.arrays else self._parsed(name)
        return None if values is None else np.where(np.isfinite(values), values.astype(np.float64), np.nan)

    def is_text(self, name: str) -> bool:
        """Return True if a column came as text, so that its commas and points have to be interpreted."""
        return name not in self.arrays

    def _parsed(self, name: str) -> Array | None:
        """Read a column of text as numbers, or return `None` if it holds words. One stray word is an error."""
        cells = uncapped_ages(self.table.columns[name]) if is_age(name) else self.table.columns[name]
        with suppress(ValueError):  # the usual case, and many times faster
            if not points_mark_thousands(cells):
                return np.array([float(cell or "nan") for cell in cells])
        stated = [cell for cell in cells if not is_blank(cell)]
        read = read_numbers(stated)
        texts = [cell for cell in stated if cell not in read]
        if not texts:
            return np.array([read.get(cell, np.nan) for cell in cells])
        if 2 * len(texts) < len(stated) or (read and all(map(_NEARLY_A_NUMBER.fullmatch, texts))):
            place = self.place(cells.index(texts[0]))
            raise FeaturekitError(
                f"{place}: '{texts[0]}' in column '{name}' is not a number; correct it, or leave it blank"
            )
        return None

    def place(self, row: int) -> str:
        return f"{self.table.path}, line {self.table.lines[row]}"

    def match(self, ids: Sequence[str]) -> tuple[str, list[list[str]]]:
        """Return the column that names the images, and the images that each row names."""
        columns = {
            name: [_OTHER_SUFFIX.sub("", cell) for cell in cells] if cells and _OTHER_SUFFIX.search(cells[0]) else cells
            for name, cells in self.table.columns.items()
        }
        given = self.file_column and require_column(self.file_column, columns, str(self.table.path))
        return locate(replace(self.table, columns=columns), FileIndex(ids), given)

    def rows_by_image(self, matches: Sequence[Sequence[str]], values: Sequence[Array] | Array) -> dict[str, int]:
        """Return each image's row. An image may have several only if their `values` are the same."""
        rows: dict[str, int] = {}
        for row, images in enumerate(matches):
            for image in images:
                first = rows.setdefault(image, row)
                if first != row and values[first].tobytes() != values[row].tobytes():
                    raise FeaturekitError(
                        f"{self.place(row)}: {image} already has other values on line {self.table.lines[first]}; "
                        "keep one row for each image"
                    )
        return rows


def is_blank(cell: str) -> bool:
    """Return True for a cell that states no number: a blank, an infinity or a spreadsheet's error."""
    return is_placeholder(cell) or _NO_VALUE.fullmatch(cell) is not None


def as_float32(values: Array) -> Array:
    """Return values as they are stored, with NaN for those that are too large."""
    with np.errstate(over="ignore"):
        values = values.astype(np.float32)
    return np.where(np.isfinite(values), values, np.float32("nan"))


def read_sheet(source: Any, ids: Any = None, file_column: str | None = None, encoding: str | None = None) -> Sheet:
    """Read features from a file, a DataFrame or an array.

    `ids` name the image of each row, where the source itself does not.
    """
    if isinstance(source, str | os.PathLike):
        sheet = _from_file(Path(source).expanduser(), file_column, encoding)
    elif isinstance(source, Mapping):
        sheet = _from_columns(Path("the table"), {str(name): np.atleast_1d(cells) for name, cells in source.items()})
    elif hasattr(source, "columns"):
        sheet = _from_frame(Path("the DataFrame"), source)
    else:
        sheet = _from_matrix(Path("the array"), source, {})
    if ids is None:
        return replace(sheet, file_column=file_column)
    names = [tidy(str(image)) for image in ids]
    if len(names) != len(sheet.table.lines):
        raise SpecError(f"{sheet.table.path} has {len(sheet.table.lines)} rows for {len(names)} ids; give one for each")
    return replace(sheet, table=replace(sheet.table, columns={"ids=": names} | sheet.table.columns), file_column="ids=")


def _from_file(path: Path, file_column: str | None, encoding: str | None) -> Sheet:
    suffix = path.suffix.lower()
    if suffix not in (".parquet", ".pq", ".npz", ".npy"):
        # With a number among the expected names, a table that has no header gets numbered columns.
        table = read_table(path, [*USUAL_NAMES, file_column or "file", "1"], encoding, verbatim=True)
        return Sheet(table, {}, list(table.columns))
    try:
        if suffix == ".npy":
            return _from_matrix(path, np.load(path), {})
        if suffix == ".npz":
            with np.load(path) as file:
                return _from_arrays(path, dict(file))
        import pandas as pd

        return _from_frame(path, pd.read_parquet(path))
    except SpecError:
        raise
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        reason = "it holds Python objects; save numbers and plain text" if "pickle" in str(error) else error
        raise FeaturekitError(f"cannot read {path}: {getattr(reason, 'strerror', None) or reason}") from error


def _from_arrays(path: Path, arrays: dict[str, Array]) -> Sheet:
    """Read a matrix beside its file names, as `export` writes them, or else a vector under each file's name."""
    numeric = {name: array for name, array in arrays.items() if array.dtype.kind in "biuf"}
    if arrays and len(numeric) == len(arrays) and len({array.shape for array in arrays.values()}) == 1:
        vectors = [array.squeeze() for array in arrays.values()]
        if vectors[0].ndim == 1:
            return _from_matrix(path, vectors, {"file": np.array(list(arrays))})
    matrices = [name for name, array in numeric.items() if array.ndim == 2]
    chosen = [name for name in matrices if squash(name) in ("x", "features")] or matrices
    if len(chosen) != 1:
        raise SpecError(f"{path} holds {some(arrays) or 'nothing'}; save one matrix as X, and the file names as ids")
    matrix = arrays[chosen[0]]
    headings = next((arrays.pop(name) for name in ("columns", "feature_names") if name in arrays), None)
    beside = {
        singular if (singular := name.removesuffix("s")) in USUAL_NAMES else name: array
        for name, array in arrays.items()
        if array.shape == matrix.shape[:1]
    }
    return _from_matrix(path, matrix, beside, headings)


def _from_matrix(path: Path, source: Any, beside: dict[str, Array], headings: Array | None = None) -> Sheet:
    """Read a matrix of features. The columns `beside` it may name the files, and are never features."""
    try:
        matrix = np.asarray(source.toarray() if hasattr(source, "toarray") else source, np.float64)
    except (TypeError, ValueError) as error:
        raise SpecError(f"{path} is not a matrix of numbers; give a row of equal length for each image") from error
    if matrix.ndim not in (1, 2) or not matrix.size:
        raise SpecError(f"{path} has the shape {matrix.shape}; give (images, features)")
    matrix = matrix.reshape(len(matrix), -1)
    names = list(dict.fromkeys([] if headings is None else headings.astype(str).tolist()))
    names = names if len(names) == matrix.shape[1] else list(map(str, range(matrix.shape[1])))
    texts = {name: list(map(tidy, cells.astype(str).tolist())) for name, cells in beside.items() if name not in names}
    return Sheet(
        LabelTable(path, texts, list(range(1, len(matrix) + 1))), dict(zip(names, matrix.T, strict=True)), names
    )


def _from_frame(path: Path, frame: Any) -> Sheet:
    """Read a DataFrame. An index of names becomes a column, and so does each element of a column of vectors."""
    import pandas as pd

    columns: dict[str, Array] = {}
    if isinstance(frame, pd.DataFrame) and (frame.index.name or frame.index.dtype.kind not in "iu"):
        columns[str(frame.index.name or "id")] = frame.index.to_numpy().astype(str)
    if len(set(map(str, frame.columns))) < len(frame.columns):
        raise SpecError(f"{path} has two columns with the same name; rename or remove one")
    for name in frame.columns:
        cells = frame[name].to_numpy()
        if cells.dtype == object and len(cells) and np.ndim(cells[0]) == 1:  # an embedding in each cell
            columns |= {f"{name}_{at}": part for at, part in _from_matrix(path, list(cells), {}).arrays.items()}
        else:
            columns[str(name)] = np.where(pd.isna(cells), "", cells) if cells.dtype == object else cells
    return _from_columns(path, columns)


def _from_columns(path: Path, columns: dict[str, Array]) -> Sheet:
    """Make a sheet from named arrays of one length."""
    lengths = set(map(len, columns.values()))
    if len(lengths) != 1:
        raise SpecError(f"{path} needs columns of equal length, with a row for each image")
    arrays = {name: cells for name, cells in columns.items() if cells.dtype.kind in "iuf"}
    texts = {
        name: [tidy(str(cell)) for cell in cells.tolist()]
        for name, cells in columns.items()
        if name not in arrays or cells.dtype.kind != "f"  # whole numbers may name files
    }
    arrays |= {name: cells for name, cells in columns.items() if cells.dtype == bool}
    return Sheet(LabelTable(path, texts, list(range(1, lengths.pop() + 1))), arrays, list(columns))
