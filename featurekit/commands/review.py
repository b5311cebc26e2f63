"""`featurekit review`, `explore` and `corrections`: look at the images, and correct their labels."""

import re
from collections import Counter
from pathlib import Path
from typing import Any

import click

import featurekit as fk

from ..support.display import agreeing, counted, csv_bytes, printable, table
from ..support.suffixes import require_suffix_of
from ..support.writing import Writer
from . import add, common
from .common import FILE, FOLDER, NEW_FILE, emit

_SHOWN = 10

_folder_argument = click.argument("folder", type=FOLDER, required=False)
_features_option = click.option(
    "-f",
    "--features",
    metavar="SPEC",
    help=(
        "The features that are used to find suspect labels and similar images.  [default: chest+lesions, or "
        "a stored set]"
    ),
)


def _table_writer(output: Path | None, *, overwrite: bool) -> Writer:
    """Return the writer of a CSV file, after checking that it may be written."""
    writer = Writer("table", overwrite=overwrite)
    if output:
        require_suffix_of("CSV", output)
        writer.check(output)
    return writer


@click.command(epilog=common.examples("review", "review xrays/ -o review.csv"))
@_folder_argument
@common.output_option(
    type=NEW_FILE, default="review.csv", help="The CSV file to write, with the most suspect images first."
)
@_features_option
@add.label_options
@common.overwrite_option
@common.dataset_option
@common.device_option
@common.seed_option
@common.store_jobs_json
def review(*, output: Path, overwrite: bool, as_json: bool, **options: Any) -> None:
    """List the images whose labels may be wrong.

    The table also lists outliers and other problems. If you give a FOLDER, it is added as a dataset first. It needs no
    labels.
    """
    writer = _table_writer(output, overwrite=overwrite)
    frame = fk.review(**options)
    writer.write(output, csv_bytes(frame))
    problems = frame[frame["problem"] != ""]
    kinds = Counter(kind for text in problems["problem"] for kind in re.sub(r" \(.*?\)(?=; |$)", "", text).split("; "))
    lines = [
        f"{len(problems)} of {counted(len(frame), 'image')} may have a problem, according to the features "
        f"{frame.attrs['features']}."
    ]
    lines += [f"  {count} × {kind}" for kind, count in kinds.most_common()]
    if "label_next" in frame:
        lines.append(
            f"The column label_next ranks {counted(frame['label_next'].count(), 'unlabelled image')}, the most useful "
            "to label first."
        )
    lines.append(f"Wrote {output}. To look at the images and correct them, run `featurekit explore`.")
    shown = ["id", "label", "suggested", "problem"]
    first = table(shown, problems[shown][:_SHOWN].to_numpy().tolist()) if len(problems) else ""
    text = "\n\n".join(filter(None, [first, "\n".join(map(printable, lines))]))
    emit(frame.attrs | {"file": output, "images": frame.to_dict("records")}, text, as_json=as_json)


@click.command(epilog=common.examples("explore", "explore xrays/", "explore --model model.fkm"))
@_folder_argument
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="The port to listen on.  [default: a free one]")
@click.option("--browser/--no-browser", default=True, help="Open the page in a browser.  [default: browser]")
@_features_option
@click.option("--model", type=FILE, help="Show the heat maps of this model file on the images.")
@common.run_option
@add.label_options
@click.option(
    "--dataset", metavar="NAME", multiple=True, help="Show only this dataset. Can be repeated.  [default: all]"
)
@common.device_option
@common.store_option
@common.jobs_option
def explore(*, browser: bool, **options: Any) -> None:
    """Browse the images and correct their labels.

    It opens a private web page, which is served from this machine only. If you give a FOLDER, it is added as a dataset
    first.
    """
    with fk.explore(**options, browser=False) as explorer:
        click.echo(f"Open {explorer.url}")
        click.echo("Anyone on this machine who has that address can see the images. Press Ctrl-C to stop.", err=True)
        if browser:
            explorer.open_browser()
        explorer.wait()


@click.command(epilog=common.examples("corrections", "corrections --undo 12"))
@common.output_option(type=NEW_FILE, help="Write the whole log to this CSV file.")
@click.option(
    "--undo",
    type=int,
    metavar="NUMBER",
    multiple=True,
    help="Undo the correction that has this number. Can be repeated.",
)
@common.overwrite_option
@common.store_option
@common.json_option
def corrections(
    *, output: Path | None, undo: tuple[int, ...], overwrite: bool, store: Path | None, as_json: bool
) -> None:
    """List, export or undo corrections to the labels.

    These are the decisions that reviewers made in `featurekit explore` or in Python.
    """
    writer = _table_writer(output, overwrite=overwrite)
    log = fk.open(store).corrections
    for number in undo:
        log.undo(number)
    frame = log.to_pandas()
    text = table(list(frame.columns), frame.to_numpy().tolist()) if len(frame) else "There are no corrections."
    if output:
        writer.write(output, csv_bytes(frame))
        text = printable(f"Wrote {len(frame)} {agreeing(len(frame), 'entry', 'entries')} to {output}.")
    emit({"corrections": frame.to_dict("records")}, text, as_json=as_json)
