"""The report: one self-contained HTML file about the last bench, and its tables and figures as files."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal

from ..features.opening import PathLike, open_archive, uses_store
from ..plugin import require
from ..support.hashing import bytes_key
from ..support.writing import Writer

if TYPE_CHECKING:
    from ..auditing import Audit


def report_path(output: PathLike, *, overwrite: bool) -> Path:
    """Check, before any long work, that the report can go to `output`."""
    path = Path(output).expanduser()
    require(path.suffix.lower() in (".html", ".htm"), f"{path} cannot be the report; give a name that ends in .html")
    Writer("report", overwrite=overwrite).check(path)
    return path


@uses_store
def report(
    store: PathLike | None = None,
    output: PathLike = "report.html",
    *,
    export: PathLike | None = None,
    figures: Literal["svg", "png"] = "svg",
    audit: "Audit | bool" = True,
    images: bool = False,
    names: bool = False,
    note: str = "",
    overwrite: bool = False,
    jobs: int | None = None,
    progress: bool = True,
) -> Path:
    """Describe the store's last bench in `output`, and return that path.

    `export` is a folder for every table (CSV, Markdown and LaTeX) and every figure (as `figures` says).
    `audit` is `True` to run one, `False` to go without, or the result of `fk.audit`.
    `images` shows the radiographs of mistakes, and `names` names files; either can identify a patient.
    `note` is shown at the top. `overwrite` replaces files that featurekit did not write.
    """
    from .page import Page
    from .study import load_study

    path = report_path(output, overwrite=overwrite)
    folder = None if export is None else Path(export).expanduser()
    require(figures in ("svg", "png"), f"figures={figures} is not allowed; use svg or png")
    require(not (folder and folder.is_file()), f"{folder} is a file; give a folder to export to")
    page = Page(load_study(open_archive(store), audit, jobs, progress=progress), names=names)
    files = {path: page.html(note=note, images=images).encode()}
    if folder:
        files |= {folder / name: data for name, data in page.exports(figures).items()}
    writer = Writer("report", overwrite=overwrite)
    for target, data in files.items():
        writer.check(target, bytes_key(data))
    for target, data in files.items():
        writer.write(target, data)
    return path
