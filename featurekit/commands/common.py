"""Options and output that mean the same on every command."""

from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import Any

import click

from ..support.display import json_text

FAILED, USAGE, PARTIAL = 1, 2, 3

FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)

store_option = click.option(
    "--store",
    type=click.Path(path_type=Path),
    help="The store.  [default: FEATUREKIT_STORE, or ./featurekit-store]",
)
dataset_option = click.option("--dataset", metavar="NAME", help="A dataset of the store.  [default: main]")
jobs_option = click.option("-j", "--jobs", type=int, help="Cores to use.  [default: all]")
scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="Run on this Dask cluster, such as tcp://HOST:8786."
)
seed_option = click.option(
    "--seed", type=click.IntRange(0, 2**31 - 1), default=0, show_default=True, help="Of every random choice."
)
overwrite_option = click.option("--overwrite", is_flag=True, help="Also replace files that featurekit did not write.")
audit_option = click.option("--audit/--no-audit", default=True, help="Look for copies and shortcuts.  [default: audit]")
images_option = click.option(
    "--images/--no-images", help="Show the radiographs of mistakes, with any burnt-in text.  [default: no-images]"
)
names_option = click.option("--names", is_flag=True, help="Name files in the report. A name may identify a patient.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
device_option = click.option(
    "--device",
    type=click.Choice(["auto", "cpu", "cuda"]),
    default="auto",
    show_default=True,
    help="Where networks run; cuda fails rather than fall back.",
)


def together(*options: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Several options as one decorator."""
    return lambda command: reduce(lambda decorated, option: option(decorated), reversed(options), command)


split_options = together(
    click.option("--folds", type=int, default=5, show_default=True, help="Of the cross-validation."),
    click.option("--repeats", type=int, default=1, show_default=True, help="Draw the folds this many times."),
    click.option("--holdout", type=float, metavar="SHARE", help="Score on one held-out share, such as 0.2."),
    click.option("--by-source", is_flag=True, help="Leave out one source at a time."),
)


def emit(data: object, text: str, *, as_json: bool) -> None:
    """Print the result to stdout."""
    click.echo(json_text(data) if as_json else text)


def exit_partial(*, complete: bool) -> None:
    if not complete:
        raise SystemExit(PARTIAL)
