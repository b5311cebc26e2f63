"""`featurekit predict`"""

import csv
import io
from pathlib import Path
from typing import Any

import click

import featurekit as fk

from ..support.display import by_reason, inert, printable
from ..support.text import some
from ..support.writing import Writer
from .add import mask_values_option
from .common import FAILED, FILE, FOLDER, device_option, emit, exit_partial, jobs_option, json_option, overwrite_option


@click.command()
@click.argument("model", type=FILE)
@click.argument("images", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option(
    "-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="Write the CSV here, not to stdout."
)
@click.option(
    "--explain",
    type=click.Path(file_okay=False, path_type=Path),
    help="Write a heat map of each image to this folder.",
)
@click.option("--masks", type=FOLDER, help="The images' own masks, for a model with mask=provided.")
@mask_values_option(help="The levels or R/G/B colours that count in a mask.  [default: the model's]")
@overwrite_option
@device_option
@jobs_option
@json_option
def predict(model: Path, images: tuple[Path, ...], output: Path | None, as_json: bool, **options: Any) -> None:
    """Give a class and calibrated probabilities for IMAGES, which are files or folders. It needs no store."""
    writer = Writer("table", overwrite=options["overwrite"])
    if output:
        writer.check(output)
    loaded = fk.load_model(model)
    rows = loaded.records(images, progress=True, **options)
    click.echo(loaded.verdict, err=True)
    failed = {row["id"]: row["note"] for row in rows if row["predicted"] is None}
    unusual = [row["id"] for row in rows if row["unusual"]]
    for line in by_reason("Failed", failed):
        click.echo(line, err=True)
    if unusual:
        click.echo(printable(f"Unlike the training images ({len(unusual)} of {len(rows)}): {some(unusual)}"), err=True)
    if output:
        writer.write(output, _csv(rows).encode("utf-8-sig"))  # by this mark Excel knows the encoding
    if output or as_json:
        text = f"Wrote {len(rows) - len(failed)} predictions to {printable(output)}."
        emit({"model": loaded.to_dict(), "predictions": rows}, text, as_json=as_json)
    else:
        click.echo(_csv(rows).encode(), nl=False)
    if len(failed) == len(rows):
        raise SystemExit(FAILED)
    exit_partial(complete=not failed)


def _csv(rows: list[dict[str, Any]]) -> str:
    """Not `display.csv_bytes`: importing pandas takes longer than predicting an image."""
    text = io.StringIO()
    lines = [list(rows[0]), *(list(row.values()) for row in rows)]
    csv.writer(text, lineterminator="\n").writerows(
        [inert(cell) if isinstance(cell, str) else cell for cell in line] for line in lines
    )
    return text.getvalue()
