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
    help=(
        "The folder that holds the datasets, features and results.  [default: FEATUREKIT_STORE, or ./featurekit-store]"
    ),
)
output_option = partial(click.option, "-o", "--output", show_default=True)
dataset_option = click.option("--dataset", metavar="NAME", help="The dataset in the store to use.  [default: main]")
snapshot_option = click.option(
    "--snapshot", metavar="NAME", help="Use the data as it was when this snapshot was taken."
)
jobs_option = click.option("-j", "--jobs", type=int, help="The number of processor cores to use.  [default: all]")
scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="Run on this Dask cluster, such as tcp://HOST:8786."
)
seed_option = click.option(
    "--seed", type=click.IntRange(0, 2**31 - 1), default=0, show_default=True, help="The seed for all random choices."
)
extractor_option = partial(click.option, "-e", "--extractor", "extractors", metavar="SPEC", multiple=True)
classifier_option = partial(click.option, "-c", "--classifier", "classifiers", metavar="NAME", multiple=True)
folds_option = click.option(
    "--folds", type=int, default=5, show_default=True, help="The number of cross-validation folds."
)
overwrite_option = click.option(
    "--overwrite", is_flag=True, help="Allow featurekit to replace files that it did not write."
)
audit_option = click.option(
    "--audit/--no-audit",
    default=True,
    help="Also check the data for duplicates, leaks and shortcuts.  [default: audit]",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
device_option = click.option(
    "--device",
    type=click.Choice(["auto", "cpu", "cuda"]),
    default="auto",
    show_default=True,
    help="The device that runs the networks. With cuda, it is an error if no GPU works.",
)


def examples(*commands: str) -> str:
    """Return the closing section of a command's help. The backspace character stops click from wrapping the lines."""
    heading = "Example:" if len(commands) == 1 else "Examples:"
    return "\n".join(["\b", heading, *(f"  featurekit {command}" for command in commands)])


def together(*options: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Combine several click options into one decorator."""
    return lambda command: reduce(lambda decorated, option: option(decorated), reversed(options), command)


run_option = click.option(
    "--run", metavar="NAME", help="The saved bench run to use; `featurekit runs` lists them.  [default: the latest]"
)
target_options = together(
    click.option(
        "--target",
        metavar="NAME",
        help="Predict this class or finding against all the others, or predict this column of the table.",
    ),
    click.option("--metric", metavar="NAME", help="The primary metric, such as auc.  [default: depends on the task]"),
    click.option(
        "--balance",
        metavar="COLUMN",
        help="Weight the images so that this column, such as view, cannot predict the label.",
    ),
)
skip_option = click.option(
    "--skip", metavar="COLUMN", multiple=True, help="Leave this column out of the audit. Can be repeated."
)
question_options = together(
    target_options,
    click.option(
        "--sensitivity",
        type=float,
        metavar="PROPORTION",
        help="Choose the threshold that gives this sensitivity, such as 0.9.",
    ),
    click.option(
        "--specificity",
        type=float,
        metavar="PROPORTION",
        help="Choose the threshold that gives this specificity, such as 0.9.",
    ),
)
positive_option = click.option(
    "--positive", metavar="CLASS", help="The class that counts as positive.  [default: as in the dataset]"
)
store_jobs_json = together(store_option, jobs_option, json_option)
split_options = together(
    folds_option,
    click.option(
        "--repeats",
        type=int,
        default=1,
        show_default=True,
        help="Repeat the cross-validation this many times, with different folds.",
    ),
    click.option(
        "--holdout",
        type=float,
        metavar="PROPORTION",
        help="Hold out this proportion of the images, such as 0.2, instead of using folds.",
    ),
    click.option(
        "--by-source",
        is_flag=True,
        help="Hold out one source (hospital or collection) at a time, instead of using folds.",
    ),
)


def emit(data: object, text: str, *, as_json: bool) -> None:
    """Print the result to stdout."""
    click.echo(json_text(data) if as_json else text)


def exit_partial(*, complete: bool, nothing_done: bool = False) -> None:
    """Set the exit code of a command in which some images or entries may have failed."""
    if nothing_done:
        raise SystemExit(FAILED)
    if not complete:
        raise SystemExit(PARTIAL)
