"""`featurekit run`, `demo` and `recipe`: a whole job, on your images, on phantoms or as a paper did it."""

import shlex
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import featurekit as fk

from ..support.display import printable, table
from . import add, common, extract, report
from .common import FOLDER, NEW_FILE, NEW_FOLDER, emit, exit_partial

if TYPE_CHECKING:
    from ..api.workflow import RunResult

_CONCLUSION_WIDTH = 100
_DEMO_FEATURES = "radiomics:mask=lungs"
"""The default features need a download. These need only the lung segmenter, which is installed with featurekit."""


@click.command(
    epilog=common.examples(
        "run xrays/",
        "run xrays/ --labels labels.csv --sensitivity 0.9",
        "run xrays/ --external delhi/ --external ohio/",
    )
)
@click.argument("folder", type=FOLDER)
@click.option(
    "--external",
    metavar="FOLDER|NAME",
    multiple=True,
    help=(
        "An external cohort: a folder of images from another hospital, or a dataset in the store. Can be "
        "repeated; the first gives the primary result."
    ),
)
@click.option(
    "--external-labels",
    metavar="[COHORT:]FILE",
    multiple=True,
    help="The table of labels for an external cohort that has no class folders. Give one for each such cohort.",
)
@click.option(
    "--external-map",
    metavar="[COHORT:]OLD=NEW",
    multiple=True,
    help=(
        "Rename a class of the external cohorts to match the training data. Start with COHORT: to change "
        "only one cohort."
    ),
)
@click.option(
    "--external-where",
    metavar="[COHORT:]COLUMN=A,B",
    multiple=True,
    help="Keep only the external images that have one of these values. Start with COHORT: to filter only one cohort.",
)
@add.reading_options
@common.extractor_option(
    help="An extractor to use. Can be repeated. With this option, all the features in the store "
    "are compared.  [default: chest, lesions]"
)
@common.classifier_option(
    help=(
        "A classifier to try; `featurekit list` shows them all. Can be repeated.  [default: one with an RBF "
        "kernel; with -e, all of them]"
    )
)
@extract.mask_option
@common.question_options
@common.folds_option
@common.output_option(type=NEW_FILE, default="report.html", help="The HTML report to write.")
@report.privacy_options
@common.overwrite_option
@common.device_option
@common.seed_option
@common.store_jobs_json
def run(*, folder: Path, as_json: bool, **options: Any) -> None:
    """Train and validate a model, and write a report.

    FOLDER holds the images, with one subfolder for each class unless you give a table of labels. The command adds the
    images to the store, extracts their features, cross-validates a model, audits the data and writes the report.
    """
    result = fk.run(folder, **options)
    text = f"{_describe(result)}\n\n{_next_steps(result, options['store'])}"
    emit(result.to_dict(), text, as_json=as_json)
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
        textwrap.fill(printable(f"Conclusion: {result.conclusion}"), _CONCLUSION_WIDTH),
    ]
    return "\n\n".join(steps)


def _next_steps(result: "RunResult", store: Path | None) -> str:
    """Point to the report, and give the `explore` command for the store that was used."""
    explore = ["featurekit", "explore"]
    if store:
        explore += ["--store", str(store)]
    lines = [
        f"Open {result.report} in a browser to read the full results, their limitations and what to do next.",
        "To look at the images and the model's mistakes, run:",
        f"  {shlex.join(explore)}",
    ]
    return "\n".join(map(printable, lines))


@click.command(epilog=common.examples("demo", "demo -o my-demo --per-class 100"))
@common.output_option(
    type=NEW_FOLDER, default="featurekit-demo", help="The folder for the images, the store and the report."
)
@click.option(
    "--per-class",
    type=click.IntRange(10, 100_000),
    default=60,
    show_default=True,
    help="The number of images of each class at each hospital.",
)
@common.overwrite_option
@common.seed_option
@common.jobs_option
@common.json_option
def demo(*, output: Path, per_class: int, overwrite: bool, seed: int, jobs: int | None, as_json: bool) -> None:
    """Try featurekit on synthetic images, with no download.

    It draws chest phantoms for two simulated hospitals. It then does what `featurekit run` does: it trains a model on
    the first hospital, validates it on the second, and writes a report.
    """
    from ..evaluation.default_model import WITHOUT_LESIONS
    from ..images.phantoms import NOTICE, write_hospital

    click.echo(printable(f"Drawing chest phantoms for two simulated hospitals in {output}"), err=True)
    labels = write_hospital(output / "phantoms", per_class, seed=seed)
    external_labels = write_hospital(output / "second-hospital", per_class, seed=seed, is_external=True)
    store = output / "store"
    result = fk.run(
        labels.parent,
        labels=labels,
        positive="opacity",
        external=external_labels.parent,
        external_labels=external_labels,
        store=store,
        extractors=_DEMO_FEATURES,
        classifiers=[WITHOUT_LESIONS],
        output=output / "report.html",
        images=True,
        names=True,
        overwrite=overwrite,
        seed=seed,
        jobs=jobs,
    )
    text = "\n\n".join([_describe(result), NOTICE, _next_steps(result, store)])
    emit(result.to_dict() | {"synthetic": True}, text, as_json=as_json)
    exit_partial(complete=result.complete)


@click.command(epilog=common.examples("recipe --list", "recipe ismael2021 --quick"))
@click.argument("source", metavar="NAME|FILE", required=False)
@click.option("--list", "listing", is_flag=True, help="List the built-in recipes.")
@click.option("--show", is_flag=True, help="Print the recipe's TOML, to copy and edit.")
@click.option("--quick", is_flag=True, help="Make a quick trial, with few images, small inputs and few epochs.")
@click.option(
    "--set",
    "changes",
    metavar="KEY=VALUE",
    multiple=True,
    help="Change a setting of the recipe, as in training.epochs=5. Can be repeated.",
)
@click.option(
    "--class",
    "classes",
    metavar="LABEL",
    multiple=True,
    help="Use only the classes that are named with this option. Can be repeated.",
)
@click.option(
    "--external",
    metavar="NAME",
    multiple=True,
    help="Also score every entry on this dataset, as an external cohort. Can be repeated.",
)
@common.output_option(type=NEW_FOLDER, help="The folder for the tables, figures and networks.  [default: recipe-NAME]")
@common.overwrite_option
@common.dataset_option
@common.device_option
@common.seed_option
@common.store_jobs_json
def recipe(
    *, source: str | None, listing: bool, show: bool, changes: tuple[str, ...], as_json: bool, **options: Any
) -> None:
    """Run a published pipeline on your dataset.

    Give the NAME of a built-in recipe, or your own TOML FILE. If the command is interrupted, run it again to resume.
    """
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
