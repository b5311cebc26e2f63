"""`featurekit run`, `demo` and `recipe`: a whole job, on your images, on phantoms or as a paper did it."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import featurekit as fk

from ..support.display import printable, table
from . import add, common, extract, report
from .common import FOLDER, NEW_FILE, NEW_FOLDER, emit, exit_partial

if TYPE_CHECKING:
    from ..api.workflow import RunResult

_NOTICE = "These images are synthetic phantoms. Their scores say nothing about any real disease."


@click.command()
@click.argument("folder", type=FOLDER)
@click.option(
    "--external",
    metavar="FOLDER|NAME",
    multiple=True,
    help="Validate on another hospital's images, or a dataset of the store. Repeat it; the first is primary.",
)
@click.option(
    "--external-labels",
    metavar="[COHORT:]FILE",
    multiple=True,
    help="A cohort's table, unless it is in class folders. Give one for each folder.",
)
@click.option(
    "--external-map",
    metavar="[COHORT:]OLD=NEW",
    multiple=True,
    help="Rename a class in one cohort, or in every cohort that has it.",
)
@click.option(
    "--external-where",
    metavar="[COHORT:]COLUMN=A,B",
    multiple=True,
    help="Keep only these rows of one cohort, or of every cohort.",
)
@add.reading_options
@common.extractor_option(help="Repeat it. The bench then takes all stored features.  [default: chest, lesions]")
@common.classifier_option(help="See `featurekit list`.  [default: an RBF kernel; with -e, all]")
@extract.mask_option
@common.question_options
@common.folds_option
@common.output_option(type=NEW_FILE, default="report.html", help="The report.")
@report.privacy_options
@common.overwrite_option
@common.device_option
@common.seed_option
@common.store_jobs_json
def run(*, folder: Path, as_json: bool, **options: Any) -> None:
    """Add, extract, bench, audit and report, with good defaults."""
    result = fk.run(folder, **options)
    emit(result.to_dict(), _describe(result), as_json=as_json)
    exit_partial(complete=result.complete)


def _describe(result: "RunResult") -> str:
    """Write each step's result for the terminal.

    Only the titles of the audit are given. Its advice does not know the bench, so it is left to the report.
    """
    datasets = [add.describe(each.summary()) for each in (result.dataset, *result.cohorts)]
    steps = [
        *datasets,
        extract.describe(result.extraction),
        result.bench.to_text(common.SHOWN_ENTRIES),
        result.audit.titles(),
    ]
    return "\n\n".join([*steps, printable(f"Open {result.report} for the verdict, and what to do.")])


@click.command()
@common.output_option(
    type=NEW_FOLDER, default="featurekit-demo", help="Folder for the images, the store and the report."
)
@click.option("--per-class", type=click.IntRange(10, 100_000), default=60, show_default=True, help="Images to draw.")
@common.overwrite_option
@common.seed_option
@common.jobs_option
@common.json_option
def demo(*, output: Path, per_class: int, overwrite: bool, seed: int, jobs: int | None, as_json: bool) -> None:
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


@click.command()
@click.argument("source", metavar="NAME|FILE", required=False)
@click.option("--list", "listing", is_flag=True, help="List the built-in recipes.")
@click.option("--show", is_flag=True, help="Print the recipe's TOML, to copy and edit.")
@click.option("--quick", is_flag=True, help="Use few images, small inputs and few epochs.")
@click.option("--set", "changes", metavar="KEY=VALUE", multiple=True, help="Such as training.epochs=5. Repeat it.")
@click.option("--class", "classes", metavar="LABEL", multiple=True, help="Use only these classes. Repeat it.")
@click.option("--external", metavar="NAME", multiple=True, help="Also score every row on this dataset. Repeat it.")
@common.output_option(type=NEW_FOLDER, help="Folder for tables, figures and networks.  [default: recipe-NAME]")
@common.overwrite_option
@common.dataset_option
@common.device_option
@common.seed_option
@common.store_jobs_json
def recipe(
    *, source: str | None, listing: bool, show: bool, changes: tuple[str, ...], as_json: bool, **options: Any
) -> None:
    """Run a published pipeline on your dataset. Run it again to resume."""
    from ..recipes.recipe import parse_setting, read_recipe, recipe_names, recipe_text

    if listing:
        titles = {name: read_recipe(name).title for name in recipe_names()}
        emit(titles, table(["recipe", "pipeline"], titles.items()), as_json=as_json)
    elif source is None:
        raise click.UsageError(f"name a recipe: {', '.join(recipe_names())}, or a TOML file")
    elif show:
        click.echo(recipe_text(source).encode(), nl=False)
    else:
        result = fk.recipe(source, settings=dict(map(parse_setting, changes)), **options)
        emit(result.to_dict(), str(result), as_json=as_json)
        exit_partial(complete=result.complete)
