"""`featurekit report`"""

from pathlib import Path
from typing import Any

import click

import featurekit as fk

from ..support.display import printable
from .common import (
    audit_option,
    emit,
    images_option,
    jobs_option,
    json_option,
    names_option,
    overwrite_option,
    store_option,
)


@click.command()
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    default="report.html",
    show_default=True,
    help="The HTML file to write.",
)
@click.option(
    "--export",
    type=click.Path(file_okay=False, path_type=Path),
    help="Also write every table (CSV, Markdown, LaTeX) and figure to this folder.",
)
@click.option(
    "--figures", type=click.Choice(["svg", "png"]), default="svg", show_default=True, help="Of exported figures."
)
@audit_option
@images_option
@names_option
@click.option("--note", default="", metavar="TEXT", help="Show this at the top.")
@overwrite_option
@store_option
@jobs_option
@json_option
def report(export: Path | None, as_json: bool, **options: Any) -> None:
    """Describe the last bench in one self-contained HTML file."""
    path = fk.report(export=export, **options)
    text = f"Wrote {path}" + (f", and its tables and figures in {export}" if export else "")
    emit({"report": path, "export": export}, printable(text), as_json=as_json)
