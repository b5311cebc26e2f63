"""`featurekit bench`"""

from pathlib import Path
from typing import Any

import click

import featurekit as fk

from ..support.display import csv_bytes, table
from ..support.writing import Writer
from . import common
from .common import NEW_FILE, emit, exit_partial


@click.command()
@click.option("--grid", metavar="all|FILE", help="Everything stored (the default), or a TOML file's grid.")
@click.option("-f", "--features", metavar="SPEC", multiple=True, help="Such as resnet50+brisk. Repeat it for more.")
@common.classifier_option(help="Such as svm-rbf. Repeat it for more.")
@common.split_options
@click.option("--external", metavar="NAME", help="Score the winner on this other dataset.")
@click.option("--pca", type=int, metavar="N", help="Keep N principal components of each feature set.")
@click.option("--augment", type=int, default=0, metavar="N", help="Also train on N stored augmentations of each image.")
@click.option("--memory", type=float, metavar="GB", help="The memory budget.  [default: 8]")
@click.option("--control/--no-control", default=True, help="Score an 8×8 thumbnail too.  [default: control]")
@click.option(
    "--by",
    "columns",
    metavar="COLUMN",
    multiple=True,
    help="Also score the winner by source, view or any column.",
)
@click.option("--metrics", is_flag=True, help="Also print every metric of the winner.")
@click.option("--predictions", type=NEW_FILE, help="Write the winner's predictions to this CSV file.")
@click.option("--export-folds", type=NEW_FILE, help="Write each image's folds to this CSV file.")
@common.overwrite_option
@common.dataset_option
@common.seed_option
@common.scheduler_option
@common.store_jobs_json
def bench(
    columns: tuple[str, ...],
    metrics: bool,
    predictions: Path | None,
    export_folds: Path | None,
    overwrite: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Run classifiers over stored features, and rank them."""
    writer = Writer("table", overwrite=overwrite)
    for path in filter(None, (predictions, export_folds)):
        writer.check(path)
    if predictions and export_folds and predictions.resolve() == export_folds.resolve():
        raise click.UsageError("--predictions and --export-folds name the same file; give each its own")
    result = fk.bench(**options)
    extras = {f"by {column}": result.scores_by(column) for column in columns} | (
        {"metrics": result.metrics()} if metrics else {}
    )
    if predictions:
        writer.write(predictions, csv_bytes(result.predictions()))
    if export_folds:
        writer.write(export_folds, csv_bytes(result.folds()))
    data = result.to_dict() | {title: frame.to_dict("records") for title, frame in extras.items()}
    texts = [str(result), *(f"The winner, {title}:\n{_frame_table(frame)}" for title, frame in extras.items())]
    emit(data, "\n\n".join(texts), as_json=as_json)
    exit_partial(complete=result.complete)


def _frame_table(frame: Any) -> str:
    rows = (
        [f"{cell:.3f}" if isinstance(cell, float) else cell for cell in row] for row in frame.itertuples(index=False)
    )
    return table(list(frame.columns), rows)
