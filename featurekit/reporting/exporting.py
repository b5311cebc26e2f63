"""Write a report's tables and figures as files."""

from pathlib import Path

from ..writing import write_file
from .page import Page


def export_all(page: Page, folder: Path, figures: str) -> None:
    for name, table in page.tables.items():
        write_file(folder / f"{name}.csv", table.csv())
        write_file(folder / f"{name}.md", table.markdown().encode())
        write_file(folder / f"{name}.tex", table.latex().encode())
    for name, chart in page.charts.items():
        write_file(folder / f"{name}.{figures}", chart.picture(figures))
    write_file(folder / "methods.txt", f"{page.methods}\n".encode())
