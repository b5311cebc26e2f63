"""`featurekit extract` and `segment`: compute features or a mask for each image."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import featurekit as fk

from ..support.display import by_reason, counted, table
from . import add, common
from .common import FOLDER, NEW_FOLDER, emit, exit_partial

if TYPE_CHECKING:
    from ..features.extraction.engine import Extraction

mask_option = click.option(
    "--mask", metavar="MASK", help="Short for mask=MASK on each: lungs, lung-fields, provided or a path."
)


@click.command()
@click.argument("folder", type=FOLDER, required=False)
@common.extractor_option(
    required=True,
    help="Such as lbp:radius=1,grid=4, or a group: textures, keypoints, all. Repeat it for more.",
)
@mask_option
@click.option("--dataset", metavar="NAME", help="Only this dataset.  [default: all of them]")
@click.option("--augment", type=int, default=0, metavar="N", help="Also store N augmentations of each image.")
@common.device_option
@common.scheduler_option
@common.store_jobs_json
def extract(*, folder: Path | None, extractors: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Compute the features that the store lacks. A FOLDER is added first."""
    result = fk.extract(folder, extractors, **options)
    added = [add.describe(result.datasets[0])] if folder else _checked(result.datasets)
    emit(result.to_dict(), "\n\n".join([*added, describe(result)]), as_json=as_json)
    exit_partial(complete=result.complete, nothing_done=not any(each.computed or each.cached for each in result.sets))


def _checked(summaries: list[dict[str, Any]]) -> list[str]:
    """Say for each dataset whether the image check changed it, which it may have done just now."""
    lines = []
    for summary in summaries:
        corrected = len(summary["corrected"])
        checked = summary["images"] + summary["corrections"]["excluded"]
        excluded = sum(summary["pictures"].values()) - checked if summary["pictures"] else 0
        if corrected or excluded:
            lines.append(
                f"In '{summary['name']}', the image check corrected {counted(corrected, 'image')} and left out "
                f"{excluded}. `featurekit add` lists them."
            )
    return lines


def describe(result: "Extraction") -> str:
    """Write the result of an extraction as text for the terminal."""
    rows = [
        [each.spec, each.version, each.computed, each.cached, len(each.failed), each.device] for each in result.sets
    ]
    header = ["features", "version", "computed", "cached", "failed", "device"]
    return f"{table(header, rows)}\nDone in {result.seconds:.1f} s."


@click.command()
@click.argument("folder", type=FOLDER)
@common.output_option(required=True, type=NEW_FOLDER, help="Folder for the masks.")
@click.option("--model", default="lungs", show_default=True, help="lungs, lung-fields or a trained segmenter's path.")
@common.overwrite_option
@common.jobs_option
@common.json_option
def segment(*, folder: Path, output: Path, as_json: bool, **options: Any) -> None:
    """Write a lung mask for each image, and a contact sheet."""
    result = fk.segment(folder, output, **options)
    for line in by_reason("Doubtful", result.doubtful) + by_reason("Failed", result.failed):
        click.echo(line, err=True)
    sheet = f" Look at {result.sheet}: doubtful masks come first, in red." if result.sheet else ""
    emit(vars(result), f"Wrote {result.written} masks to {output}.{sheet}", as_json=as_json)
    exit_partial(complete=not result.failed, nothing_done=not result.written)
