"""`featurekit segment`"""

from pathlib import Path
from typing import Any

import click

import featurekit as fk

from ..support.display import by_reason
from .common import FAILED, FOLDER, emit, exit_partial, jobs_option, json_option, overwrite_option


@click.command()
@click.argument("folder", type=FOLDER)
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="Folder for the masks.",
)
@click.option("--model", default="lungs", show_default=True, help="lungs, lung-fields or a trained segmenter's path.")
@overwrite_option
@jobs_option
@json_option
def segment(folder: Path, output: Path, as_json: bool, **options: Any) -> None:
    """Write a lung mask for each image, and a contact sheet."""
    result = fk.segment(folder, output, **options)
    for line in by_reason("Doubtful", result.doubtful) + by_reason("Failed", result.failed):
        click.echo(line, err=True)
    sheet = f" Look at {result.sheet}: doubtful masks come first, in red." if result.sheet else ""
    emit(vars(result), f"Wrote {result.written} masks to {output}.{sheet}", as_json=as_json)
    if not result.written:
        raise SystemExit(FAILED)
    exit_partial(complete=not result.failed)
