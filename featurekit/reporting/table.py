"""A table, and its forms as CSV, Markdown and LaTeX, in each of which users' text stays text."""

import math
import re
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Self, TypeAlias

from ..learning.intervals import Estimate
from ..support.display import csv_bytes, printable

Value: TypeAlias = str | int | float | Estimate | None

_LONG = 24
"""A cell of more characters may wrap."""
_FEW_COLUMNS = 4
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


class Several(str):
    """A few short texts in one cell. The page puts each on a line of its own."""

    lines: list[str]

    def __new__(cls, lines: Iterable[str]) -> Self:
        several = super().__new__(cls, "; ".join(texts := list(lines)))
        several.lines = texts
        return several


def interval(value: Estimate) -> str:
    """`0.810–0.902`, or nothing if there is no interval."""
    return "" if math.isnan(value.low) else f"{value.low:.3f}{' to ' if value.low < 0 else '–'}{value.high:.3f}"


def shown(value: Value) -> str:
    """A value as a table shows it."""
    if isinstance(value, Estimate):
        return shown(value.score) + (f" ({interval(value)})" if interval(value) else "")
    if isinstance(value, float):
        return "n/a" if math.isnan(value) else f"{value:.3f}"
    return f"{value:,}" if isinstance(value, int) else "" if value is None else printable(value)


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[Value]]
    grouped: bool = False
    """If true, the page and LaTeX give the first column as a heading over the rows that share it."""

    def _has(self, kind: type | tuple[type, ...]) -> list[bool]:
        return [any(isinstance(row[number], kind) for row in self.rows) for number in range(len(self.header))]

    @property
    def numeric(self) -> list[bool]:
        return self._has((int, float, Estimate))

    def _texts(self) -> list[list[str]]:
        return [[shown(value) for value in row] for row in (self.header, *self.rows)]

    def csv(self) -> bytes:
        """Numbers in full, with each end of an interval in a column of its own."""
        import pandas as pd

        names: list[str] = []
        columns: list[list[Value]] = []
        for number, (name, estimated) in enumerate(zip(self.header, self._has(Estimate), strict=True)):
            values = [row[number] for row in self.rows]
            if estimated:
                names += [name, f"{name} low", f"{name} high"]
                columns.append([getattr(value, "score", value) for value in values])
                columns += [[getattr(value, end, None) for value in values] for end in ("low", "high")]
            else:
                names.append(name)
                columns.append(values)
        return csv_bytes(pd.DataFrame(dict(enumerate(columns))).set_axis(names, axis=1))

    def markdown(self) -> str:
        header, *rows = ([_MARKDOWN.sub(r"\\\g<0>", text) for text in row] for row in self._texts())
        rule = ["--:" if numeric else ":--" for numeric in self.numeric]
        return "".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *rows))

    def latex(self) -> str:
        """A `tabular` for the booktabs package. Long texts wrap, and an interval goes under its score."""
        first = int(self.grouped)
        long = [max(map(len, column[1:]), default=0) for column in zip(*self._texts(), strict=True)]
        wraps = [not numeric and length > _LONG for numeric, length in zip(self.numeric, long, strict=True)][first:]
        share = min(0.45, (0.95 - 0.1 * wraps.count(False)) / max(sum(wraps), 1))
        wrapped = rf"p{{{max(share, 0.16):.2f}\linewidth}}"
        sides = "".join(
            "r" if numeric else wrapped if wrap else "l"
            for numeric, wrap in zip(self.numeric[first:], wraps, strict=True)
        )
        stack = len(sides) > _FEW_COLUMNS

        def cell(value: Value) -> str:
            if stack and isinstance(value, Estimate) and interval(value):
                return _stacked([shown(value.score), f"({interval(value)})"], "r")
            return _latex(value)

        header = [
            _stacked(textwrap.wrap(name, 10, break_long_words=False), side) if stack and " " in name else _latex(name)
            for name, side in zip(
                self.header[first:], ("r" if each else "l" for each in self.numeric[first:]), strict=True
            )
        ]
        lines = [rf"\begin{{tabular}}{{{sides}}}", r"\toprule", " & ".join(header) + r" \\"]
        for heading, rows in self.groups():
            lines.append(r"\midrule")
            lines += [rf"\multicolumn{{{len(sides)}}}{{l}}{{\textbf{{{_latex(heading)}}}}} \\"] * self.grouped
            lines += [" & ".join(map(cell, row)) + r" \\" for row in rows]
        return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])

    def groups(self) -> list[tuple[Value, Sequence[Sequence[Value]]]]:
        """Each heading with its rows, which lack the first column. A table that is not `grouped` is one group."""
        if not self.grouped:
            return [(None, self.rows)]
        return [(heading, [row[1:] for row in rows]) for heading, rows in groupby(self.rows, lambda row: row[0])]


def _latex(value: Value) -> str:
    return shown(value).translate(_LATEX)


def _stacked(lines: Sequence[str], side: str) -> str:
    return rf"\begin{{tabular}}[t]{{@{{}}{side}@{{}}}}" + r" \\ ".join(map(_latex, lines)) + r"\end{tabular}"
