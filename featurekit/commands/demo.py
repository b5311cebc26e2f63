"""`featurekit demo`"""

from pathlib import Path

import click

import featurekit as fk

from . import run
from .common import emit, exit_partial, jobs_option, json_option, overwrite_option, seed_option

_NOTICE = "These images are synthetic phantoms. Their scores say nothing about any real disease."


@click.command()
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    default="featurekit-demo",
    show_default=True,
    help="Folder for the images, the store and the report.",
)
@click.option("--per-class", type=click.IntRange(10, 100_000), default=60, show_default=True, help="Images to draw.")
@overwrite_option
@seed_option
@jobs_option
@json_option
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
    emit(result.to_dict() | {"synthetic": True}, f"{run.describe(result)}\n{_NOTICE}", as_json=as_json)
    exit_partial(complete=result.complete)
