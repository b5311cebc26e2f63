"""`featurekit run` and `demo`: the whole job, on your images or on phantoms."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import featurekit as fk

from ..support.display import printable
from . import add, common, extract, report
from .common import FOLDER, NEW_FILE, NEW_FOLDER, emit, exit_partial

if TYPE_CHECKING:
    from ..running import RunResult

_NOTICE = "These images are synthetic phantoms. Their scores say nothing about any real disease."


@click.command()
@click.argument("folder", type=FOLDER)
@add.reading_options
@common.extractor_option(help="Repeat it for more.  [default: lbp, pool252, brisk, resnet50]")
@common.classifier_option(help="[default: all]")
@extract.mask_option
@common.folds_option
@common.output_option(type=NEW_FILE, default="report.html", help="The report.")
@report.privacy_options
@common.overwrite_option
@common.device_option
@common.seed_option
@common.store_jobs_json
def run(folder: Path, as_json: bool, **options: Any) -> None:
    """Add, extract, bench, audit and report, with good defaults."""
    result = fk.run(folder, **options)
    emit(result.to_dict(), _describe(result), as_json=as_json)
    exit_partial(complete=result.complete)


def _describe(result: "RunResult") -> str:
    steps = [add.describe(result.dataset.summary()), extract.describe(result.extraction), result.bench, result.audit]
    return "\n\n".join([*map(str, steps), printable(f"Open {result.report} for the full report.")])


@click.command()
@common.output_option(
    type=NEW_FOLDER, default="featurekit-demo", help="Folder for the images, the store and the report."
)
@click.option("--per-class", type=click.IntRange(10, 100_000), default=60, show_default=True, help="Images to draw.")
@common.overwrite_option
@common.seed_option
@common.jobs_option
@common.json_option
def demo(output: Path, per_class: int, overwrite: bool, seed: int, jobs: int | None, as_json: bool) -> None:
    """Do the whole job on generated phantoms, with no download."""
    click.echo(f"Drawing chest phantoms in {output}", err=True)
    labels = fk.write_phantoms(output / "phantoms", per_class, seed=seed)
    result = fk.run(
        labels.parent,
        labels=labels,
        store=output / "store",
        extractors=["lbp:grid=4", "brisk"],
        output=output / "report.html",
        note=_NOTICE,
        images=True,
        names=True,
        overwrite=overwrite,
        seed=seed,
        jobs=jobs,
    )
    emit(result.to_dict() | {"synthetic": True}, f"{_describe(result)}\n{_NOTICE}", as_json=as_json)
    exit_partial(complete=result.complete)
