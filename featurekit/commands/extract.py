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
    "--mask",
    metavar="MASK",
    help="Apply this mask in every extractor: lungs, lung-fields, provided, or the path of a trained segmenter.",
)


@click.command(epilog=common.examples("extract -e chest -e lesions", "extract xrays/ -e radiomics --mask lungs"))
@click.argument("folder", type=FOLDER, required=False)
@common.extractor_option(
    required=True,
    help=(
        "An extractor, such as chest or lbp:radius=1,grid=4, or one of the groups textures, keypoints and "
        "all. Can be repeated."
    ),
)
@mask_option
@click.option(
    "--dataset", metavar="NAME", help="Extract only this dataset, or give this name to FOLDER.  [default: all of them]"
)
@click.option("--augment", type=int, default=0, metavar="N", help="Also store N augmentations of each image.")
@common.device_option
@common.scheduler_option
@common.store_jobs_json
def extract(*, folder: Path | None, extractors: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Compute features for the images in the store.

    Features that are already stored are not computed again. If you give a FOLDER, it is added as a dataset first.
    """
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
                f"In '{summary['name']}', the image check corrected {counted(corrected, 'image')} and excluded "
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


@click.command(epilog=common.examples("segment xrays/ -o masks/"))
@click.argument("folder", type=FOLDER)
@common.output_option(required=True, type=NEW_FOLDER, help="The folder to write the masks to.")
@click.option(
    "--model",
    default="lungs",
    show_default=True,
    help="The segmenter: lungs, lung-fields, or the path of one that you trained.",
)
@common.overwrite_option
@common.jobs_option
@common.json_option
def segment(*, folder: Path, output: Path, as_json: bool, **options: Any) -> None:
    """Write a lung mask for each image in a folder.

    A contact sheet shows the masks, with the doubtful ones first.
    """
    result = fk.segment(folder, output, **options)
    for line in by_reason("Doubtful", result.doubtful) + by_reason("Failed", result.failed):
        click.echo(line, err=True)
    sheet = (
        f" Check them in {result.sheet}, where doubtful masks come first and are drawn in red." if result.sheet else ""
    )
    emit(vars(result), f"Wrote {counted(result.written, 'mask')} to {output}.{sheet}", as_json=as_json)
    exit_partial(complete=not result.failed, nothing_done=not result.written)
