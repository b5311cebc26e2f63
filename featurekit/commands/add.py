"""`featurekit add`"""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

import featurekit as fk

from ..data.text import some
from ..display import by_reason, counts_text, printable
from .common import FILE, FOLDER, emit, exit_partial, jobs_option, json_option, store_option

F = TypeVar("F", bound=Callable[..., Any])


def reading_options(command: F) -> F:
    """The options that say how a folder is read."""
    options = [
        click.option("--labels", type=FILE, help="A CSV, TSV or xlsx table of files, labels, patients and sources."),
        click.option("--masks", type=FOLDER, help="A folder of masks, for mask=provided."),
        click.option("--file-column", metavar="NAME", help="The table's column of file names."),
        click.option("--label-column", metavar="NAME", help="The table's column of classes."),
        click.option("--group-column", metavar="NAME", help="The table's column of patients."),
        click.option("--source-column", metavar="NAME", help="The table's column of hospitals or collections."),
        click.option("--group-pattern", metavar="REGEX", help="Take the patient from each file name."),
        click.option("--where", multiple=True, metavar="COLUMN=A,B", help="Keep only these rows."),
        click.option("--map", multiple=True, metavar="OLD=NEW", help="Rename or merge a class."),
        click.option("--name", metavar="NAME", help="Of the dataset.  [default: main]"),
        click.option("--replace", is_flag=True, help="Start the dataset afresh, from this folder and these options."),
    ]
    for option in reversed(options):
        command = option(command)
    return command


@click.command()
@click.argument("folder", type=FOLDER)
@reading_options
@store_option
@jobs_option
@json_option
def add(folder: Path, store: Path | None, as_json: bool, **options: Any) -> None:
    """Add a folder of images as a dataset, or bring it up to date."""
    summary = fk.open(store).add(folder, **options).summary()
    emit(summary, describe(summary), as_json=as_json)
    exit_partial(complete=not summary["unreadable"])


def describe(summary: dict[str, Any]) -> str:
    def origin(role: str) -> str:
        return f" (from {summary['origins'][role]})" if role in summary["origins"] else ""

    unknown = f", and {summary['without_patient']} images without one" if summary["without_patient"] else ""
    facts = {
        "classes": counts_text(summary["classes"]) + origin("label")
        if summary["classes"]
        else "none: bench needs class folders or --labels",
        "unlabelled": summary["classes"] and summary["unlabelled"],
        "splits": counts_text(summary["splits"]),
        "patients": f"{summary['patients']}{origin('patient')}{unknown}"
        if summary["patients"]
        else "unknown, so one patient may be in two folds: give --labels or --group-pattern if you can",
        "sources": summary["sources"] and counts_text(summary["sources"]) + origin("source"),
        "copies": f"{summary['exact_copies']} exact, {summary['near_copies']} near pairs",
        "groups": f"{summary['groups']}, which no split will divide",
        "masks": summary["masks"],
    }
    lines = [f"Dataset '{summary['name']}': {summary['images']} images in {summary['folder']}"]
    lines += [f"  {name:<11}{fact}" for name, fact in facts.items() if fact]
    if rows := summary["rows_without_files"]:
        lines.append(f"Rows without a file ({len(rows)}): {some(rows)}")
    problems = by_reason("Left out", summary["left_out"]) + by_reason("Unreadable", summary["unreadable"])
    return "\n".join([*map(printable, lines), *problems])
