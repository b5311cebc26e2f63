"""`featurekit bench`, `runs` and `compare`."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click

import featurekit as fk

from ..support.display import csv_bytes, interval_text, printable, table
from ..support.suffixes import require_suffix_of
from ..support.text import squash
from ..support.writing import Writer
from . import common
from .common import NEW_FILE, emit, exit_partial


@click.command(
    epilog=common.examples(
        "bench", "bench -f chest -c svm-rbf --external ohio", "bench -f radiomics:mask=lungs --select mrmr --keep 10"
    )
)
@click.option(
    "--grid",
    metavar="all|FILE",
    help=(
        "A TOML file that lists the features and classifiers to try.  [default: all stored features and all "
        "classifiers]"
    ),
)
@click.option(
    "-f",
    "--features",
    metavar="SPEC",
    multiple=True,
    help="A feature set to try, such as chest, or several joined as in resnet50+brisk. Can be repeated.",
)
@common.classifier_option(
    help="A classifier to try, such as svm-rbf; `featurekit list` shows them all. Can be repeated."
)
@common.question_options
@common.positive_option
@common.split_options
@click.option(
    "--external",
    metavar="NAME",
    multiple=True,
    help="Use this dataset of the store as an external cohort. Can be repeated; the first gives the primary result.",
)
@click.option(
    "--test-all",
    is_flag=True,
    help="Score every entry on the test data. Do not choose a model by those scores, because that would bias them.",
)
@click.option("--name", metavar="NAME", help="Save the run under this name, which other commands take with --run.")
@click.option("--pca", type=int, metavar="N", help="Keep N principal components of each feature set.")
@click.option("--select", metavar="anova|mrmr|lasso", help="Select features by this method, within each training fold.")
@click.option(
    "--keep",
    type=int,
    metavar="N",
    multiple=True,
    help=(
        "The number of features that --select keeps. Repeat the option to try several numbers.  [default: 5 10 20 50]"
    ),
)
@click.option("--augment", type=int, default=0, metavar="N", help="Also train on N stored augmentations of each image.")
@click.option("--memory", type=float, metavar="GB", help="The most memory to use, in gigabytes.  [default: 8]")
@click.option(
    "--control/--no-control",
    default=True,
    help="Also score an 8×8 thumbnail, as a shortcut baseline.  [default: control]",
)
@click.option(
    "--by",
    "columns",
    metavar="COLUMN",
    multiple=True,
    help="Also score the selected model in each subgroup of this column, such as view or age. Can be repeated.",
)
@click.option("--all", "show_all", is_flag=True, help="Show every entry of the leaderboard, not only the ten best.")
@click.option("--metrics", is_flag=True, help="Also print every metric of the selected model.")
@click.option("--predictions", type=NEW_FILE, help="Write the selected model's predictions to this CSV file.")
@click.option(
    "--row",
    metavar="ENTRY",
    help='Apply --by, --metrics and --predictions to this entry, written as "FEATURES / CLASSIFIER".',
)
@click.option("--export-folds", type=NEW_FILE, help="Write each image's folds to this CSV file.")
@click.option(
    "--overwrite",
    is_flag=True,
    help="Allow featurekit to replace a run of the same name, and files that it did not write.",
)
@common.dataset_option
@common.snapshot_option
@common.seed_option
@common.scheduler_option
@common.store_jobs_json
def bench(
    *,
    columns: tuple[str, ...],
    show_all: bool,
    metrics: bool,
    predictions: Path | None,
    row: str | None,
    export_folds: Path | None,
    overwrite: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Cross-validate classifiers on stored features.

    Each pair of a feature set and a classifier is one entry of the leaderboard. The selected model is then scored on
    any test split and external cohorts, and the run is saved for `featurekit report` and `featurekit fit`.
    """
    from ..api.results import run_of

    writer = Writer("table", overwrite=overwrite)
    for path in filter(None, (predictions, export_folds)):
        require_suffix_of("CSV", path)
        writer.check(path)
    if predictions and export_folds and predictions.resolve() == export_folds.resolve():
        raise click.UsageError("--predictions and --export-folds name the same file; give them different names")
    result = fk.bench(overwrite=overwrite, **options)
    run = run_of(result)
    cohorts = run.plan.cohorts
    extras = {f"by {name}": _for_each(cohorts, partial(result.scores_by, name, row=row)) for name in columns}
    if metrics:
        extras["metrics"] = _for_each(cohorts, partial(result.metrics, row=row))
    if predictions:
        writer.write(predictions, csv_bytes(_for_each(cohorts, partial(result.predictions, row=row))))
    if export_folds:
        writer.write(export_folds, csv_bytes(result.folds()))
    data = result.to_dict() | {title: frame.to_dict("records") for title, frame in extras.items()}
    where = "on each external cohort" if len(cohorts) > 1 else f"on '{run.part_name(None)}'"
    if not run.plan.tests:
        where = "in internal validation"
    leading = result.headline.metric
    model = "The selected model" if len(run.entries) > 1 else "The model"
    whose = printable(f"{row or model} {where}")
    texts = [result.to_text(None if show_all else common.SHOWN_ENTRIES)]
    texts += [f"{whose}, {title}:\n{_frame_table(frame, leading)}" for title, frame in extras.items()]
    emit(data, "\n\n".join(texts), as_json=as_json)
    exit_partial(complete=result.complete)


def _for_each(cohorts: list[str], frame_on: Callable[[str | None], Any]) -> Any:
    """Return one table of results. With several external cohorts it holds them all, and a column `on` names each."""
    import pandas as pd

    if len(cohorts) < 2:
        return frame_on(None)
    frames = {name: frame_on(name) for name in cohorts}
    return pd.concat(frames, names=["on"]).reset_index(level="on").reset_index(drop=True)


@click.command(epilog=common.examples("runs"))
@common.store_option
@common.json_option
def runs(*, store: Path | None, as_json: bool) -> None:
    """List the saved bench runs, oldest first.

    Other commands take the name of a run with `--run`.
    """
    frame = fk.runs(store)
    text = (
        _frame_table(frame.drop(columns="named"), "score")
        if len(frame)
        else "The store has no saved run. Run `featurekit bench` first."
    )
    emit(frame.to_dict("records"), text, as_json=as_json)


@click.command(epilog=common.examples('compare "chest / svm-rbf" "lbp / svm-rbf"', "compare 1 2 --metric auc"))
@click.argument("first")
@click.argument("second")
@click.option(
    "--metric",
    metavar="NAME",
    multiple=True,
    help="The metric to compare, such as auc. Can be repeated.  [default: those of the leaderboard]",
)
@common.run_option
@common.store_jobs_json
def compare(*, first: str, second: str, as_json: bool, **options: Any) -> None:
    """Test the difference between two leaderboard entries.

    Write each of FIRST and SECOND as "FEATURES / CLASSIFIER", or as its rank on the leaderboard. Both are scored on the
    same images.
    """
    frame = fk.compare(first, second, **options)
    shown = frame.assign(p=list(map(_p_value, frame["p"])))
    text = printable(f"First: {first}. Second: {second}.") + "\n"
    text += _frame_table(shown.rename(columns={"difference": "score"}), "difference")
    emit({"first": first, "second": second, "differences": frame.to_dict("records")}, text, as_json=as_json)


def _p_value(p: float) -> str:
    if math.isnan(p):
        return "n/a"
    return f"{p:.2g}" if p >= 1e-4 else "<0.0001"


def _frame_table(frame: Any, score: str) -> str:
    """Write a DataFrame as a table, with each figure and its interval in one cell.

    `score` is the heading for the column `score`, unless each line names its own metric.
    """

    def cell(line: dict[str, Any], name: str) -> object:
        prefix = "" if name == "score" else f"{name}_"
        if isinstance(line[name], float):
            return interval_text(line[name], *(line.get(prefix + end, float("nan")) for end in ("low", "high")))
        return line[name]

    names = [name for name in frame.columns if name.rpartition("_")[2] not in ("low", "high")]
    names = [name for name in names if name != "classes" or not {"positives", "bias"} & set(names)]
    repeated = squash(score.removeprefix("mean "))  # a subgroup's usual metrics may include the leading one
    names = [name for name in names if name == "score" or name != repeated]
    header = [score if name == "score" and "class" not in names else name.replace("auc", "AUC") for name in names]
    return table(header, ([cell(line, name) for name in names] for line in frame.to_dict("records")))
