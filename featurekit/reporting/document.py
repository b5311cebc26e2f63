"""The blocks from which a report is made. The HTML page and the Word file are written from the same ones."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from ..learning.metrics.intervals import Estimate
from .figures.chart import Chart
from .tables.formats import Table
from .text.conclusion import Conclusion
from .text.references import Reference
from .text.verdict_point import VerdictPoint


class Heading(NamedTuple):
    """A heading within a section."""

    text: str


class Paragraph(NamedTuple):
    """Some plain text."""

    text: str
    lead: str = ""
    """A few words in bold that open it."""


class CommandHint(NamedTuple):
    """A command that the reader may run, with what it does. It stands apart from the prose, and is not printed."""

    purpose: str
    command: str


class KeyResults(NamedTuple):
    """The few metrics that stand out at the top of the page."""

    metrics: dict[str, Estimate]
    caption: str


class NumberedTable(NamedTuple):
    """A table with its label, such as `Table 1`, and its caption. `name` is that of its exported files."""

    name: str
    label: str
    caption: str
    table: Table


class NumberedFigure(NamedTuple):
    """A figure with its label, such as `Figure 1`, and its caption. `name` is that of its exported files."""

    name: str
    label: str
    caption: str
    chart: Chart


class FigureRow(NamedTuple):
    """Figures that stand side by side where there is room."""

    figures: Sequence[NumberedFigure]


class PointList(NamedTuple):
    """Points of the verdict or results of the audit, each with any files that it names."""

    points: Sequence[tuple[VerdictPoint, Sequence[str]]]


class ReferenceList(NamedTuple):
    """Consecutive references, of which the first has the number `start`."""

    start: int
    references: Sequence[Reference]


class Gallery(NamedTuple):
    """Radiographs as data URLs, each with the lines of its caption. One whose file has gone is `None`."""

    pictures: Sequence[tuple[str | None, Sequence[str]]]


Content: TypeAlias = (
    Heading
    | Paragraph
    | CommandHint
    | KeyResults
    | Conclusion
    | NumberedTable
    | FigureRow
    | PointList
    | ReferenceList
    | Gallery
)


class Section(NamedTuple):
    """A titled part of the report. `anchor` is its id in the page."""

    anchor: str
    title: str
    blocks: Sequence[Content]


class Document(NamedTuple):
    """A whole report: the main text, which prints on about four pages, and its supplement."""

    title: str
    subtitle: str
    note: str
    sections: Sequence[Section]
    supplement: Sequence[Section]

    @property
    def figures(self) -> list[NumberedFigure]:
        """Every figure, in order."""
        blocks = (block for section in (*self.sections, *self.supplement) for block in section.blocks)
        return [figure for block in blocks if isinstance(block, FigureRow) for figure in block.figures]
