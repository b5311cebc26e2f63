"""`report`: write the HTML report of a bench, and export its tables and figures."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ..features.opening import PathLike, as_list, open_archive, uses_store
from ..support.errors import require
from ..support.hashing import bytes_key
from ..support.writing import Writer

if TYPE_CHECKING:
    from ..auditing.check_results import Audit
    from ..reporting.page import Page

FIGURE_FORMATS = ("pdf", "svg", "png", "tiff")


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
    run: str | None = None,
    export: PathLike | None = None,
    figures: str | Sequence[str] = ("pdf", "svg"),
    audit: "Audit | bool" = True,
    skip: str | Sequence[str] = (),
    by: str | Sequence[str] = (),
    prevalence: float | None = None,
    images: bool = False,
    names: bool = False,
    title: str = "",
    note: str = "",
    overwrite: bool = False,
    jobs: int | None = None,
    progress: bool = True,
) -> Path:
    """Write the report of a run as one self-contained HTML file.

    Parameters
    ----------
    store : Store, str or Path, default=None
        The store. By default, `$FEATUREKIT_STORE` or `featurekit-store`.
    output : str or Path, default="report.html"
        The file to write. Its name ends in `.html`.
    run : str, default=None
        The name or id of a saved run; by default, the latest.
    export : str or Path, default=None
        A folder for the files that a paper needs: figures, tables, text, a Word file and a BibTeX file.
    figures : str or list of str, default=("pdf", "svg")
        The formats of exported figures: `pdf`, `svg`, `png` or `tiff`.
    audit : Audit or bool, default=True
        True to run an audit, False to go without, or the result of `fk.audit`. An audit of other splits,
        another target or other external cohorts than the bench's is run again.
    skip : str or list of str, default=()
        Columns for the audit not to score.
    by : str or list of str, default=()
        Columns whose subgroups to report, besides view, sex, age and source.
    prevalence : float, default=None
        Give the predictive values for a population with this prevalence, such as 0.02. The task must be binary.
    images : bool, default=False
        Show heat maps of typical images, and the radiographs of the worst mistakes. Text that is burnt into an image
        can identify a patient.
    names : bool, default=False
        Name files, such as mistakes and those with a doubtful mask. A file's name can identify a patient.
    title : str, default=""
        The title. By default, it names the task.
    note : str, default=""
        Text to show at the top.
    overwrite : bool, default=False
        Also replace files that featurekit did not write.
    jobs : int, default=None
        Cores to use. By default, all.
    progress : bool, default=True
        Show progress bars.

    Returns
    -------
    Path
        The HTML file.

    Raises
    ------
    SpecError
        If an argument is not allowed, a column is unknown, or `audit` is of another dataset than the bench.
    FeaturekitError
        If the store holds no bench, or a file that featurekit did not write would be replaced.

    Examples
    --------
    >>> fk.report(store, "first-look.html", audit=False).name
    'first-look.html'
    """
    from ..reporting.page import Page
    from ..reporting.study import load_study

    path = report_path(output, overwrite=overwrite)
    folder = None if export is None else Path(export).expanduser()
    formats = list(dict.fromkeys(as_list(figures)))
    for kind in formats:
        require(kind in FIGURE_FORMATS, f"figures={kind} is not allowed; choose from {', '.join(FIGURE_FORMATS)}")
    require(not (folder and folder.is_file()), f"{folder} is a file; give a folder to export to")
    study = load_study(
        open_archive(store), audit=audit, jobs=jobs, progress=progress, run=run, skip=skip, by=by, prevalence=prevalence
    )
    page = Page(study, title=title, note=note, names=names, images=images)
    write_page(page, path, folder, formats, overwrite=overwrite)
    return path


def write_page(
    page: "Page", path: Path, folder: Path | None = None, formats: Sequence[str] = (), *, overwrite: bool
) -> None:
    """Write a report, and export its files to `folder`. Nothing is written if any file may not be replaced."""
    from ..reporting.writers.html_page import as_html

    files = {path: as_html(page.document).encode()}
    if folder:
        from ..reporting.writers.exports import exported_files

        files |= {folder / name: data for name, data in exported_files(page, formats).items()}
    writer = Writer("report", overwrite=overwrite)
    for target, data in files.items():
        writer.check(target, bytes_key(data))
    for target, data in files.items():
        writer.write(target, data)
