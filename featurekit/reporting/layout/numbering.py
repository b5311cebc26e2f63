"""Number the tables and figures of one part of a report, in the order in which they appear."""

from collections.abc import Iterable, Iterator
from itertools import count

from ..document import FigureRow, NumberedFigure, NumberedTable
from ..exhibits import Exhibits
from ..tables.formats import Table


class Numbering:
    """Labels exhibits as `Table 1` or, with the prefix `S`, as `Table S1`. One that the study lacks is passed over."""

    def __init__(self, exhibits: Exhibits, prefix: str = "") -> None:
        self._exhibits = exhibits
        self._prefix = prefix
        self._tables = count(1)
        self._figures = count(1)
        self.labels: dict[str, str] = {}
        """The label of each exhibit that has been placed, by its name."""

    def table(self, name: str, caption: str, table: Table | None = None) -> Iterator[NumberedTable]:
        """Place the table of this name or, if it is given, another `table` in its stead."""
        table = table or self._exhibits.tables.get(name)
        if table:
            self.labels[name] = f"Table {self._prefix}{next(self._tables)}"
            yield NumberedTable(name, self.labels[name], caption.strip(), table.without_blank_columns())

    def figures(self, names: Iterable[str]) -> Iterator[FigureRow]:
        """Place some figures side by side."""
        figures = []
        for name in filter(self._exhibits.charts.__contains__, names):
            self.labels[name] = f"Figure {self._prefix}{next(self._figures)}"
            caption = self._exhibits.captions[name]
            figures.append(NumberedFigure(name, self.labels[name], caption, self._exhibits.charts[name]))
        if figures:
            yield FigureRow(figures)
