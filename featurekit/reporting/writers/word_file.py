"""Write a report's text, tables and figure legends as one Word file. Journals take the figures as separate files."""

import io
from collections.abc import Iterable

import docx
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.shared import Cm, Pt, RGBColor
from docx.table import _Cell
from docx.text.paragraph import Paragraph as WordParagraph

from ...support.display import printable
from ..document import Content, Document, FigureRow, Heading, NumberedTable, Paragraph, PointList, ReferenceList
from ..tables.formats import Table, shown
from ..text.conclusion import Conclusion

_FONT = "Times New Roman"
_TABLE_STYLE = "Table Text"


class _WordFile:
    """A Word document on A4 paper, in the plain style of a manuscript."""

    def __init__(self, title: str) -> None:
        self.file = docx.Document()
        properties = self.file.core_properties
        properties.title, properties.author, properties.comments = printable(title)[:255], "", ""
        page = self.file.sections[0]
        page.page_width, page.page_height = Cm(21), Cm(29.7)
        page.left_margin = page.right_margin = Cm(2)
        styles = self.file.styles
        styles["Normal"].font.name = _FONT
        for name in ("Title", "Heading 1", "Heading 2", "Heading 3"):
            styles[name].font.color.rgb = RGBColor(0, 0, 0)
        styles["Title"].font.size = Pt(18)
        self._cell_style = styles.add_style(_TABLE_STYLE, styles["Normal"].type)
        self._cell_style.base_style = styles["Normal"]
        self._cell_style.font.size = Pt(8.5)
        self._cell_style.paragraph_format.space_after = Pt(1)
        self._cell_style.paragraph_format.line_spacing = 1

    def paragraph(self, text: str, lead: str = "", style: str | None = None) -> WordParagraph:
        paragraph = self.file.add_paragraph(style=style)
        if lead:
            paragraph.add_run(f"{printable(lead)} ").bold = True
        paragraph.add_run(printable(text))
        return paragraph

    def bullets(self, texts: Iterable[str]) -> None:
        for text in texts:
            self.paragraph(text, style="List Bullet")

    def _fill(self, cell: _Cell, text: str, *, is_bold: bool = False, is_number: bool = False) -> None:
        [paragraph] = cell.paragraphs
        paragraph._p.style = self._cell_style.style_id  # setting it by name would search the styles for every cell
        paragraph.add_run(text).bold = is_bold or None
        if is_number:
            paragraph.alignment = WD_ALIGN_PARAGRAPH.RIGHT

    def table(self, table: Table) -> None:
        """Add a table. In a grouped one, each heading spans a row."""
        first = 1 if table.grouped else 0
        header, numeric = table.header[first:], table.numeric[first:]
        grid = self.file.add_table(0, len(header), "Table Grid")
        for cell, name, is_number in zip(grid.add_row().cells, header, numeric, strict=True):
            self._fill(cell, shown(name), is_bold=True, is_number=is_number)
        for heading, rows in table.groups():
            if table.grouped:
                cells = grid.add_row().cells
                self._fill(cells[0].merge(cells[-1]), shown(heading), is_bold=True)
            for row in rows:
                for cell, value, is_number in zip(grid.add_row().cells, row, numeric, strict=True):
                    self._fill(cell, shown(value), is_number=is_number)
        self.paragraph("")

    def conclusion(self, conclusion: Conclusion) -> None:
        self.paragraph(conclusion.statement, "Conclusion.")
        self.paragraph(conclusion.shown, "What this study shows.")
        self.paragraph(conclusion.not_shown, "What it does not show.")
        if conclusion.limits:
            self.paragraph("", "Limitations.")
            self.bullets(conclusion.limits)
        self.paragraph("", "What to do next.")
        self.bullets(conclusion.next_steps)

    def legends(self, row: FigureRow) -> None:
        for figure in row.figures:
            self.paragraph(f"{figure.caption} [File: {figure.name}]", f"{figure.label}.")

    def add(self, block: Content) -> None:
        """Add a block, unless it is only for the screen, as radiographs and commands are."""
        match block:
            case Heading():
                self.paragraph(block.text, style="Heading 3")
            case Paragraph():
                self.paragraph(block.text, block.lead and f"{block.lead}.")
            case Conclusion():
                self.conclusion(block)
            case NumberedTable():
                self.paragraph(block.caption, f"{block.label}.").paragraph_format.keep_with_next = True
                self.table(block.table)
            case FigureRow():
                self.legends(block)
            case PointList():
                for point, _ in block.points:
                    self.paragraph(f"{point.detail} {point.remedy}".strip(), f"{point.mark}: {point.claim}")
            case ReferenceList():
                for number, reference in enumerate(block.references, block.start):
                    self.paragraph(f"{number}. {reference}", style=_TABLE_STYLE)


def as_word(document: Document) -> bytes:
    """Return the contents of a `.docx` file."""
    word = _WordFile(document.title)
    word.paragraph(document.title, style="Title")
    for text in filter(None, [document.subtitle, document.note]):
        word.paragraph(text)
    for section in document.sections:
        word.paragraph(section.title, style="Heading 1")
        for block in section.blocks:
            word.add(block)
    word.paragraph("Supplement", style="Heading 1").paragraph_format.page_break_before = True
    for section in document.supplement:
        word.paragraph(section.title, style="Heading 2")
        for block in section.blocks:
            word.add(block)
    buffer = io.BytesIO()
    word.file.save(buffer)
    return buffer.getvalue()
