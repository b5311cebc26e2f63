"""The report: one self-contained HTML file about the last bench, and its tables and figures as files."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal

from ..plugin import require
from ..workspace import PathLike, Store, as_store
from ..writing import write_file

if TYPE_CHECKING:
    from ..auditing import Audit


def report_path(output: PathLike) -> Path:
    path = Path(output).expanduser()
    require(path.suffix.lower() in (".html", ".htm"), f"{path} cannot be the report; give a name that ends in .html")
    return path


def report(
    store: Store | PathLike | None = None,
    output: PathLike = "report.html",
    *,
    export: PathLike | None = None,
    figures: Literal["svg", "png"] = "svg",
    audit: "Audit | bool" = True,
    images: bool = True,
    note: str = "",
    jobs: int | None = None,
    progress: bool = True,
) -> Path:
    """Describe the store's last bench in `output`, and return that path.

    `export` is a folder for every table (CSV, Markdown and LaTeX) and every figure (as `figures` says).
    `audit` is `True` to run one, `False` to go without, or the result of `fk.audit`.
    `images=False` keeps radiographs out of the file. `note` is shown at the top.
    """
    from .exporting import export_all
    from .page import Page
    from .study import load_study

    path = report_path(output)
    folder = None if export is None else Path(export).expanduser()
    require(figures in ("svg", "png"), f"figures={figures} is not allowed; use svg or png")
    require(not (folder and folder.is_file()), f"{folder} is a file; give a folder to export to")
    page = Page(load_study(as_store(store), audit, jobs, progress=progress))
    write_file(path, page.html(note=note, images=images).encode())
    if folder:
        export_all(page, folder, figures)
    return path
