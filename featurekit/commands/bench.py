"""`featurekit bench`"""

from pathlib import Path
from typing import Any

import click

import featurekit as fk

from ..support.display import csv_bytes, frame_table
from ..support.writing import Writer
from .common import (
    dataset_option,
    emit,
    exit_partial,
    jobs_option,
    json_option,
    overwrite_option,
    scheduler_option,
    seed_option,
    split_options,
    store_option,
)

_CSV = click.Path(dir_okay=False, path_type=Path)


@click.command()
@click.option("--grid", metavar="all|FILE", help="Everything stored (the default), or a TOML file's grid.")
@click.option("-f", "--features", metavar="SPEC", multiple=True, help="Such as resnet50+brisk. Repeat it for more.")
@click.option(
    "-c",
    "--classifier",
    "classifiers",
    metavar="NAME",
    multiple=True,
    help="Such as svm-rbf. Repeat it for more.",
)
@split_options
@click.option("--external", metavar="NAME", help="Score the winner on this other dataset.")
@click.option("--pca", type=int, metavar="N", help="Keep N principal components of each feature set.")
@click.option("--augment", type=int, default=0, metavar="N", help="Also train on N stored copies of each image.")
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
@click.option("--predictions", type=_CSV, help="Write the winner's predictions to this CSV file.")
@click.option("--export-folds", type=_CSV, help="Write each image's folds to this CSV file.")
@overwrite_option
@dataset_option
@store_option
@seed_option
@jobs_option
@scheduler_option
@json_option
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
    texts = [str(result), *(f"The winner, {title}:\n{frame_table(frame)}" for title, frame in extras.items())]
    emit(data, "\n\n".join(texts), as_json=as_json)
    exit_partial(complete=result.complete)
