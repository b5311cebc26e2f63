"""Write a report's tables and figures as files."""

from pathlib import Path

from ..store import publishing
from .page import Page


def write(path: Path, data: bytes) -> None:
    with publishing(path) as draft:
        draft.write_bytes(data)


def export_all(page: Page, folder: Path, figures: str) -> None:
    for name, table in page.tables.items():
        write(folder / f"{name}.csv", table.csv())
        write(folder / f"{name}.md", table.markdown().encode())
        write(folder / f"{name}.tex", table.latex().encode())
    for name, chart in page.charts.items():
        write(folder / f"{name}.{figures}", chart.picture(figures))
    write(folder / "methods.txt", f"{page.methods}\n".encode())
