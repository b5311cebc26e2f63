"""Read the tables whose cells have types, JSON Lines and Parquet, as the text that a CSV file would hold."""

import io
import json
import math
from collections.abc import Iterator
from typing import Any

from ...support.text import tidy

_Table = tuple[list[str], Iterator[tuple[int, list[str]]]]
"""The names of the columns, and each row's number and cells."""


def cell_text(cell: object) -> str:
    """Write a value as text. A list of names becomes a list of findings.

    >>> cell_text(2.0), cell_text(None), cell_text(["Mass", "Edema"]), cell_text([]), cell_text([0, 1])
    ('2', '', 'Mass|Edema', 'none', '[0, 1]')
    """
    if cell is None or isinstance(cell, bytes) or (isinstance(cell, float) and math.isnan(cell)):
        return ""
    if isinstance(cell, list) and all(isinstance(item, str) for item in cell):
        return "|".join(map(tidy, cell)) or "none"
    if isinstance(cell, dict) and cell.keys() == {"bytes", "path"}:  # an image, as Hugging Face stores it
        return cell_text(cell["path"])
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else tidy(str(cell))


def json_lines(text: str) -> _Table:
    """Read a JSON object from each line. A key that a line lacks is a blank."""
    records: dict[int, dict[str, Any]] = {}
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        if not line.strip():
            continue
        try:
            records[number] = json.loads(line)
        except ValueError as error:
            raise OSError(f"line {number} is not valid JSON") from error
        if not isinstance(records[number], dict):
            raise OSError(f"line {number} is not a JSON object")
    keys = list(dict.fromkeys(key for record in records.values() for key in record))
    if not keys:
        raise OSError("it has no rows")
    rows = ((number, [cell_text(record.get(key)) for key in keys]) for number, record in records.items())
    return list(map(tidy, keys)), rows


def parquet_rows(data: bytes) -> _Table:
    """Read a Parquet file. Its rows are numbered from 1."""
    import pyarrow
    from pyarrow import parquet

    try:
        table = parquet.ParquetFile(pyarrow.BufferReader(data)).read(use_threads=False)
    except pyarrow.ArrowException as error:
        raise OSError("it is not a complete Parquet file") from error
    columns = [list(map(cell_text, column.to_pylist())) for column in table.columns]
    return list(map(tidy, table.column_names)), enumerate(map(list, zip(*columns, strict=True)), 1)
