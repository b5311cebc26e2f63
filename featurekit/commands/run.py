"""`featurekit run`"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import featurekit as fk

from ..support.display import printable
from . import add, extract
from .common import (
    FOLDER,
    device_option,
    emit,
    exit_partial,
    images_option,
    jobs_option,
    json_option,
    names_option,
    overwrite_option,
    seed_option,
    store_option,
)

if TYPE_CHECKING:
    from ..running import Run


@click.command()
@click.argument("folder", type=FOLDER)
@add.reading_options
@click.option(
    "-e",
    "--extractor",
    "extractors",
    metavar="SPEC",
    multiple=True,
    help="Repeat it for more.  [default: lbp, pool252, brisk, resnet50]",
)
@click.option("-c", "--classifier", "classifiers", metavar="NAME", multiple=True, help="[default: all]")
@extract.mask_option
@click.option("--folds", type=int, default=5, show_default=True, help="Of the cross-validation.")
@click.option(
    "-o", "--output", type=click.Path(dir_okay=False), default="report.html", show_default=True, help="The report."
)
@images_option
@names_option
@overwrite_option
@device_option
@store_option
@seed_option
@jobs_option
@json_option
def run(folder: Path, as_json: bool, **options: Any) -> None:
    """Add, extract, bench, audit and report, with good defaults."""
    result = fk.run(folder, **options)
    emit(result.to_dict(), describe(result), as_json=as_json)
    exit_partial(complete=result.complete)


def describe(result: "Run") -> str:
    steps = [add.describe(result.dataset.summary()), extract.describe(result.extraction), result.bench, result.audit]
    return "\n\n".join([*map(str, steps), printable(f"Open {result.report} for the full report.")])
