"""A table, and its forms as CSV, Markdown and LaTeX, in each of which users' text stays text."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Self, TypeAlias

from ...evaluation.proportions import Proportion
from ...learning.metrics.intervals import Estimate
from ...support.display import csv_bytes, interval_text, printable, score_text

Value: TypeAlias = str | int | float | Estimate | None

_CSV_FIELDS = {Estimate: ("low", "high"), Proportion: ("count", "total")}
_LONG_TEXT = 32
"""A LaTeX column wraps if one of its texts has more characters than this."""
_WRAPPED_COLUMN = r">{\raggedright\arraybackslash}p{0.3\linewidth}"
_MARKDOWN = re.compile(r"[\\`*_\[\]<>|&$~#@]|:(?=//)|(?<=www)\.")
_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}  # they would be read as options of the last row's end
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "×": r"$\times$",
        "–": "--",
        "²": r"\textsuperscript{2}",
        "†": r"\dag{}",
        "“": "``",
        "”": "''",
    }
)


class MultilineCell(str):
    """A few short texts in one cell. The page puts each on a line of its own."""

    lines: list[str]

    def __new__(cls, lines: Iterable[str]) -> Self:
        texts = list(lines)
        several = super().__new__(cls, "; ".join(texts))
        several.lines = texts
        return several


def interval(value: Estimate) -> str:
    """Format an estimate's limits as `0.810–0.902`, or return an empty text if it has none."""
    return interval_text(value.score, value.low, value.high, form="limits")


def fraction(value: Estimate) -> str:
    """Format the counts behind a proportion as `72/74`, or return an empty text for any other estimate."""
    return f"{value.count:,}/{value.total:,}" if isinstance(value, Proportion) and interval(value) else ""


def shown(value: Value) -> str:
    """Format a value for a cell of a table."""
    if value is None:
        return ""
    if isinstance(value, Proportion) and interval(value):
        return f"{score_text(value.score)} ({interval(value)}; {fraction(value)})"
    if isinstance(value, Estimate):
        return interval_text(value.score, value.low, value.high)
    if isinstance(value, float):
        return score_text(value)
    return f"{value:,}" if isinstance(value, int) else printable(value)


@dataclass(frozen=True)
class Table:
    """A header and rows of values, which can be written as CSV, Markdown or LaTeX."""

    header: Sequence[str]
    rows: Sequence[Sequence[Value]]
    grouped: bool = False
    """If true, the page and LaTeX give the first column as a heading over the rows that share it."""

    @property
    def numeric(self) -> list[bool]:
        """For each column, whether it holds numbers."""
        return [
            any(isinstance(row[number], int | float | Estimate) for row in self.rows)
            for number in range(len(self.header))
        ]

    def without_blank_columns(self) -> "Table":
        """Return the table without the columns that are blank in every row."""
        kept = [number for number in range(len(self.header)) if any(shown(row[number]) for row in self.rows)]
        rows = [[row[number] for number in kept] for row in self.rows]
        return Table([self.header[number] for number in kept], rows, self.grouped)

    def _texts(self) -> list[list[str]]:
        return [[shown(value) for value in row] for row in (self.header, *self.rows)]

    def csv(self) -> bytes:
        """Return CSV with every digit, and a column for each limit of an interval and each count of a proportion."""
        import pandas as pd

        names: list[str] = []
        columns: list[list[Value]] = []
        for number, name in enumerate(self.header):
            values = [row[number] for row in self.rows]
            names.append(name)
            columns.append([value.score if isinstance(value, Estimate) else value for value in values])
            for kind, fields in _CSV_FIELDS.items():
                for field in fields if any(isinstance(value, kind) for value in values) else ():
                    names.append(f"{name} {field}")
                    columns.append([getattr(value, field) if isinstance(value, kind) else None for value in values])
        return csv_bytes(pd.DataFrame(dict(enumerate(columns))).set_axis(names, axis=1))

    def markdown(self) -> str:
        """Return a Markdown table in which users' text is escaped."""
        header, *rows = ([_MARKDOWN.sub(r"\\\g<0>", text) for text in row] for row in self._texts())
        rule = ["--:" if numeric else ":--" for numeric in self.numeric]
        return "".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *rows))

    def latex(self) -> str:
        """Return a `tabular` for the booktabs, array and adjustbox packages.

        Long texts wrap, and adjustbox shrinks a table that is still wider than the line.
        """
        first = 1 if self.grouped else 0
        columns = [self._latex_column(number) for number in range(first, len(self.header))]
        lines = [
            rf"\begin{{adjustbox}}{{max width=\linewidth}}\begin{{tabular}}{{{''.join(columns)}}}",
            r"\toprule",
            _latex_row(self.header[first:]),
        ]
        for heading, rows in self.groups():
            lines.append(r"\midrule")
            if self.grouped:
                lines.append(rf"\multicolumn{{{len(columns)}}}{{l}}{{\textbf{{{_latex_text(heading)}}}}} \\")
            lines += map(_latex_row, rows)
        return "\n".join([*lines, r"\bottomrule", r"\end{tabular}\end{adjustbox}", ""])

    def _latex_column(self, number: int) -> str:
        """Return a column's type: numbers align right, and text aligns left or wraps."""
        if self.numeric[number]:
            return "r"
        return _WRAPPED_COLUMN if any(len(shown(row[number])) > _LONG_TEXT for row in self.rows) else "l"

    def groups(self) -> list[tuple[Value, Sequence[Sequence[Value]]]]:
        """Return each heading with its rows, less their first column. A table that is not `grouped` is one group."""
        if not self.grouped:
            return [(None, self.rows)]
        return [(heading, [row[1:] for row in rows]) for heading, rows in groupby(self.rows, lambda row: row[0])]


def _latex_text(value: Value) -> str:
    return shown(value).translate(_LATEX)


def _latex_row(row: Sequence[Value]) -> str:
    return " & ".join(map(_latex_text, row)) + r" \\"
