"""A table, and its forms as CSV, Markdown and LaTeX, in each of which users' text stays text."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import pandas as pd

from ..learning.intervals import Estimate
from ..support.display import csv_bytes, printable

Value: TypeAlias = str | int | float | Estimate | None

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
        "“": "``",
        "”": "''",
    }
)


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

    def _has(self, kind: type | tuple[type, ...]) -> list[bool]:
        return [any(isinstance(row[number], kind) for row in self.rows) for number in range(len(self.header))]

    @property
    def numeric(self) -> list[bool]:
        return self._has((int, float, Estimate))

    def _texts(self) -> list[list[str]]:
        return [[shown(value) for value in row] for row in (self.header, *self.rows)]

    def csv(self) -> bytes:
        """Numbers in full, with each end of an interval in a column of its own."""
        names: list[str] = []
        columns: list[list[Value]] = []
        for number, (name, estimated) in enumerate(zip(self.header, self._has(Estimate), strict=True)):
            values = [row[number] for row in self.rows]
            if estimated:
                names += [name, f"{name} low", f"{name} high"]
                columns += [[getattr(value, end, None) for value in values] for end in ("score", "low", "high")]
            else:
                names.append(name)
                columns.append(values)
        return csv_bytes(pd.DataFrame(dict(enumerate(columns))).set_axis(names, axis=1))

    def markdown(self) -> str:
        header, *rows = ([_MARKDOWN.sub(r"\\\g<0>", text) for text in row] for row in self._texts())
        rule = ["--:" if numeric else ":--" for numeric in self.numeric]
        return "".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *rows))

    def latex(self) -> str:
        """A `tabular` for the booktabs package."""
        header, *rows = (" & ".join(text.translate(_LATEX) for text in row) + r" \\" for row in self._texts())
        sides = "".join("r" if numeric else "l" for numeric in self.numeric)
        lines = [rf"\begin{{tabular}}{{{sides}}}", r"\toprule", header, r"\midrule", *rows, r"\bottomrule"]
        return "\n".join([*lines, r"\end{tabular}", ""])
