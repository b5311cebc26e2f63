"""Format numbers, text and tables for terminals and spreadsheets, so that users' text stays text."""

import csv
import io
import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

from .text import some

if TYPE_CHECKING:
    import pandas as pd

_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


def printable(text: object) -> str:
    """Escape control characters, which a file name may hold and a terminal would obey."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], str(text))


def table(header: Sequence[str], rows: Iterable[Sequence[object]], *, style: str = "simple") -> str:
    """Return a plain text table or, with `style="html"`, an escaped HTML table."""
    from tabulate import tabulate

    cells = [["" if cell is None else printable(cell) for cell in row] for row in rows]
    return str(tabulate(cells, [printable(name) for name in header], tablefmt=style, disable_numparse=bool(cells)))


def counted(number: int, noun: str) -> str:
    """Put a number before a noun, as in `1 image` or `2 images`."""
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def agreeing(number: int, singular: str, plural: str) -> str:
    """Return the form of a word that agrees with a number, such as `is` or `are`."""
    return singular if number == 1 else plural


def capitalised(text: str) -> str:
    """Put the first letter in upper case. Unlike `str.capitalize`, it keeps the capitals of `mean AUC`."""
    return text[:1].upper() + text[1:]


def score_text(score: float, *, percent: bool = False) -> str:
    """Format a score with three decimals, or as a percentage with one. NaN is `n/a`."""
    if math.isnan(score):
        return "n/a"
    return f"{100 * score:z.1f}" if percent else f"{score:z.3f}"


def interval_text(
    score: float, low: float, high: float, *, form: Literal["brackets", "sentence", "limits", "percent"] = "brackets"
) -> str:
    """Format a score and its 95% interval in one of four forms. `limits` gives the interval alone.

    >>> for form in ("brackets", "sentence", "limits", "percent"):
    ...     print(interval_text(0.85, 0.81, 0.9, form=form))
    0.850 (0.810–0.900)
    0.850 (95% interval 0.810 to 0.900)
    0.810–0.900
    85.0 (81.0–90.0)
    """
    middle, lower, upper = (score_text(value, percent=form == "percent") for value in (score, low, high))
    separator = " to " if low < 0 else "–"  # a dash is hard to read beside a minus sign
    if form == "limits":
        return "" if math.isnan(low) else f"{lower}{separator}{upper}"
    if math.isnan(score):
        return middle
    if form == "percent":
        return f"{middle} ({lower}–{upper})"
    if math.isnan(low):
        return middle
    if form == "sentence":
        return f"{middle} (95% interval {lower} to {upper})"
    return f"{middle} ({lower}{separator}{upper})"


def json_text(data: object, indent: int | None = 2) -> str:
    """Return JSON, with `null` for NaN and infinity."""
    return json.dumps(_finite(data), indent=indent, default=str)


def _finite(data: Any) -> Any:
    """Replace NaN and infinity, which JSON lacks, by `None`."""
    if isinstance(data, dict):
        return {key: _finite(value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [_finite(value) for value in data]
    return None if isinstance(data, float) and not math.isfinite(data) else data


def counts_text(counts: Mapping[str, int]) -> str:
    """List the first few names with their counts."""
    return some((f"{name} {count}" for name, count in counts.items()), 12)


def size_text(size: int) -> str:
    """Format a number of bytes in kB or MB."""
    return f"{size / 1e6:.1f} MB" if size >= 1e5 else f"{size / 1e3:.0f} kB"


def spreadsheet_safe(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return "'" + printable(text) if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else printable(text)


def csv_text(header: Sequence[str], rows: Iterable[Iterable[Any]]) -> str:
    """Return rows as CSV without pandas, which takes longer to import than an image takes to predict."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [spreadsheet_safe(cell) if isinstance(cell, str) else cell for cell in line] for line in (header, *rows)
    )
    return text.getvalue()


def csv_bytes(frame: "pd.DataFrame") -> bytes:
    """Return a frame as UTF-8 CSV, with the byte order mark that Excel needs."""
    import pyarrow as pa
    import pyarrow.csv

    columns = [
        column.map(lambda text: spreadsheet_safe(str(text)), na_action="ignore")
        if column.dtype.kind in "OUT"
        else column
        for _, column in frame.items()
    ]
    arrow = pa.table(
        [pa.array(column) for column in columns], names=[spreadsheet_safe(str(name)) for name in frame.columns]
    )
    sink = pa.BufferOutputStream()
    sink.write(b"\xef\xbb\xbf")
    pyarrow.csv.write_csv(arrow, sink)
    return bytes(sink.getvalue())


def keys_by_value(pairs: Iterable[tuple[Any, str]]) -> dict[str, list[Any]]:
    """Group files by their reason, say, or rows by their value. A blank value has no group."""
    groups: dict[str, list[Any]] = {}
    for key, value in pairs:
        if value:
            groups.setdefault(value, []).append(key)
    return groups


def by_reason(title: str, reasons: Mapping[str, str]) -> list[str]:
    """Return a line for each reason, with a count and the first few files."""
    files = keys_by_value(reasons.items())
    lines = [printable(f"{title} ({len(names)}): {some(names)}: {reason}") for reason, names in files.items()]
    return (
        lines if len(lines) <= 10 else [*lines[:10], f"{title} ({len(reasons)} in total): use --json to list them all"]
    )
