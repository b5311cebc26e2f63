"""`featurekit extract`"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import featurekit as fk

from ..support.display import table
from . import add
from .common import (
    FAILED,
    FOLDER,
    device_option,
    emit,
    exit_partial,
    jobs_option,
    json_option,
    scheduler_option,
    store_option,
)

if TYPE_CHECKING:
    from ..features.extraction.engine import Extraction

mask_option = click.option(
    "--mask", metavar="MASK", help="Short for mask=MASK on each: lungs, lung-fields, provided or a path."
)


@click.command()
@click.argument("folder", type=FOLDER, required=False)
@click.option(
    "-e",
    "--extractor",
    "extractors",
    metavar="SPEC",
    multiple=True,
    required=True,
    help="Such as lbp:radius=1,grid=4, or a group: textures, keypoints, all. Repeat it for more.",
)
@mask_option
@click.option("--dataset", metavar="NAME", help="Only this dataset.  [default: all of them]")
@click.option("--augment", type=int, default=0, metavar="N", help="Also store N augmented copies of each image.")
@device_option
@store_option
@jobs_option
@scheduler_option
@json_option
def extract(folder: Path | None, extractors: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Compute the features that the store lacks. A FOLDER is added first."""
    result = fk.extract(folder, extractors, **options)
    added = [add.describe(result.datasets[0])] if folder else []
    emit(result.to_dict(), "\n\n".join([*added, describe(result)]), as_json=as_json)
    if not any(found.computed or found.cached for found in result.sets):
        raise SystemExit(FAILED)
    exit_partial(complete=result.complete)


def describe(result: "Extraction") -> str:
    rows = [
        [found.spec, found.version, found.computed, found.cached, len(found.failed), found.device]
        for found in result.sets
    ]
    header = ["features", "version", "computed", "cached", "failed", "device"]
    return f"{table(header, rows)}\nDone in {result.seconds:.1f} s."
