"""Options and output that mean the same on every command."""

from collections.abc import Callable
from functools import partial, reduce
from pathlib import Path
from typing import Any

import click

from ..support.display import json_text
from ..support.suffixes import not_a_folder

FAILED, USAGE, PARTIAL = 1, 2, 3
SHOWN_ENTRIES = 10
"""How many entries of a leaderboard the terminal shows."""


class _Folder(click.Path):
    """A folder that exists. The error for an archive says to unpack it."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if Path(value).is_file():
            self.fail(not_a_folder(Path(value)), param, ctx)
        return super().convert(value, param, ctx)


FOLDER = _Folder(exists=True, file_okay=False, path_type=Path)
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
NEW_FOLDER = click.Path(file_okay=False, path_type=Path)
NEW_FILE = click.Path(dir_okay=False, path_type=Path)

store_option = click.option(
    "--store",
    type=click.Path(path_type=Path),
    help="The store.  [default: FEATUREKIT_STORE, or ./featurekit-store]",
)
output_option = partial(click.option, "-o", "--output", show_default=True)
dataset_option = click.option("--dataset", metavar="NAME", help="A dataset of the store.  [default: main]")
snapshot_option = click.option("--snapshot", metavar="NAME", help="Take the data as this snapshot fixed it.")
jobs_option = click.option("-j", "--jobs", type=int, help="Cores to use.  [default: all]")
scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="Run on this Dask cluster, such as tcp://HOST:8786."
)
seed_option = click.option(
    "--seed", type=click.IntRange(0, 2**31 - 1), default=0, show_default=True, help="Seed of every random choice."
)
extractor_option = partial(click.option, "-e", "--extractor", "extractors", metavar="SPEC", multiple=True)
classifier_option = partial(click.option, "-c", "--classifier", "classifiers", metavar="NAME", multiple=True)
folds_option = click.option("--folds", type=int, default=5, show_default=True, help="Cross-validation folds.")
overwrite_option = click.option("--overwrite", is_flag=True, help="Also replace files that featurekit did not write.")
audit_option = click.option("--audit/--no-audit", default=True, help="Run the audit too.  [default: audit]")
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
device_option = click.option(
    "--device",
    type=click.Choice(["auto", "cpu", "cuda"]),
    default="auto",
    show_default=True,
    help="Where networks run; cuda fails rather than fall back.",
)


def together(*options: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Combine several click options into one decorator."""
    return lambda command: reduce(lambda decorated, option: option(decorated), reversed(options), command)


run_option = click.option("--run", metavar="NAME", help="A saved run; see `featurekit runs`.  [default: the latest]")
target_options = together(
    click.option("--target", metavar="NAME", help="Predict one class or finding against the rest, or another column."),
    click.option("--metric", metavar="NAME", help="The leading score, such as auc.  [default: by the task]"),
    click.option("--balance", metavar="COLUMN", help="Weight the images so that this column alone scores chance."),
)
skip_option = click.option("--skip", metavar="COLUMN", multiple=True, help="A column not to audit. Repeat it for more.")
question_options = together(
    target_options,
    click.option("--sensitivity", type=float, metavar="SHARE", help="Fix the threshold at this sensitivity."),
    click.option("--specificity", type=float, metavar="SHARE", help="Fix the threshold at this specificity."),
)
positive_option = click.option("--positive", metavar="CLASS", help="The positive class.  [default: the dataset's]")
store_jobs_json = together(store_option, jobs_option, json_option)
split_options = together(
    folds_option,
    click.option("--repeats", type=int, default=1, show_default=True, help="Draw the folds this many times."),
    click.option("--holdout", type=float, metavar="SHARE", help="Score on one held-out share, such as 0.2."),
    click.option("--by-source", is_flag=True, help="Leave out one source at a time."),
)


def emit(data: object, text: str, *, as_json: bool) -> None:
    """Print the result to stdout."""
    click.echo(json_text(data) if as_json else text)


def exit_partial(*, complete: bool, nothing_done: bool = False) -> None:
    """Set the exit code of a command in which some images or cells may have failed."""
    if nothing_done:
        raise SystemExit(FAILED)
    if not complete:
        raise SystemExit(PARTIAL)
