"""`featurekit importance` and `learning-curve`: what an entry of a saved bench depends on."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import featurekit as fk

from ..support.display import csv_bytes, interval_text, printable, table
from ..support.errors import require
from ..support.suffixes import require_suffix_of
from ..support.writing import Writer
from . import common
from .common import NEW_FILE, emit

_SHOWN_GROUPS = 15
_PICTURES = (".png", ".svg", ".pdf")

_shared_options = common.together(
    common.output_option(type=NEW_FILE, help="Write the table to this CSV file."),
    click.option("--plot", type=NEW_FILE, help="Save a plot as this .png, .svg or .pdf file."),
    click.option(
        "--row",
        metavar="ENTRY",
        help='The leaderboard entry, written as "FEATURES / CLASSIFIER".  [default: the selected model]',
    ),
    click.option(
        "--metric", metavar="NAME", help="The metric to use, such as auc.  [default: the primary metric of the run]"
    ),
    common.run_option,
    common.overwrite_option,
    common.store_jobs_json,
)


class _Outputs:
    """The table and the picture that a command was asked to write. Their paths are checked before any work."""

    def __init__(self, output: Path | None, plot: Path | None, *, overwrite: bool) -> None:
        self._output = output
        self._plot = plot
        self._table_writer = Writer("table", overwrite=overwrite)
        self._plot_writer = Writer("report", overwrite=overwrite)
        if output:
            require(
                output.suffix.lower() not in _PICTURES,
                f"{output} would be written as a CSV table; to save a picture, use --plot",
            )
            require_suffix_of("CSV", output)
            self._table_writer.check(output)
        if plot:
            require(
                plot.suffix.lower() in _PICTURES,
                f"a plot cannot be saved as {plot}; use a name that ends in .png, .svg or .pdf",
            )
            self._plot_writer.check(plot)

    def write(self, frame: Any, draw: Callable[[], Any]) -> list[str]:
        """Write them, and return a line about each."""
        if self._output:
            self._table_writer.write(self._output, csv_bytes(frame))
        if self._plot:
            self._plot_writer.write(self._plot, draw().picture(self._plot.suffix.lower()[1:]))
        return [f"Wrote {path}." for path in (self._output, self._plot) if path]


def _importance_text(importance: float, low: float, high: float) -> str:
    """Format an importance. An interval of no width would claim a certainty that the data cannot give."""
    if importance == low == high == 0:
        return "no change in the score"
    return interval_text(importance, low, high)


def _emit(frame: Any, key: str, shown: str, lines: list[str], *, as_json: bool) -> None:
    text = "\n".join([shown, "", *map(printable, lines)])
    emit(frame.attrs | {key: frame.to_dict("records")}, text, as_json=as_json)


@click.command(epilog=common.examples("importance", "importance -o importance.csv --plot importance.png"))
@click.option("--repeats", type=int, default=5, show_default=True, help="The number of permutations to average over.")
@click.option(
    "--correlation",
    type=float,
    default=0.8,
    show_default=True,
    help="Permute features together if their correlation is at least this.",
)
@_shared_options
def importance(
    *,
    output: Path | None,
    plot: Path | None,
    overwrite: bool,
    run: str | None,
    store: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Show which features a model depends on.

    Each group of features is permuted in turn, and its importance is how much worse the cross-validated score becomes.
    The model comes from a saved bench run.
    """
    outputs = _Outputs(output, plot, overwrite=overwrite)
    result = fk.open(store).run(run)
    frame = result.importance(**options)
    groups = frame.drop_duplicates("group")
    sizes = frame["group"].value_counts()
    headings = [name for name in frame.columns if name == "coefficient"]
    rows = [
        [
            f"all of {line['group']}" if line["feature"] == line["set"] else line["group"],
            _importance_text(line["importance"], line["low"], line["high"]),
            *(f"{line[name]:.3g}" for name in headings if sizes[line["group"]] == 1 and line["feature"] != line["set"]),
        ]
        for line in groups[:_SHOWN_GROUPS].to_dict("records")
    ]
    lines = [frame.attrs["summary"], *outputs.write(frame, lambda: result.plot_importance(**options))]
    if len(groups) > _SHOWN_GROUPS:
        lines.insert(
            0,
            f"These are the first {_SHOWN_GROUPS} of {len(groups)} groups of features. Use -o or --json to get them "
            "all.",
        )
    padded = [[*row, ""][: 2 + len(headings)] for row in rows]
    _emit(frame, "importance", table(["features", "importance", *headings], padded), lines, as_json=as_json)


@click.command("learning-curve", epilog=common.examples("learning-curve", "learning-curve --plot curve.png"))
@_shared_options
def learning_curve(
    *,
    output: Path | None,
    plot: Path | None,
    overwrite: bool,
    run: str | None,
    store: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Show whether more training data would help.

    The model of a saved bench run is trained again on fewer patients, and scored on the same folds.
    """
    outputs = _Outputs(output, plot, overwrite=overwrite)
    result = fk.open(store).run(run)
    frame = result.learning_curve(**options)
    rows = [
        [line["patients"], line["images"], interval_text(line["score"], line["low"], line["high"])]
        for line in frame.to_dict("records")
    ]
    lines = [frame.attrs["summary"], *outputs.write(frame, lambda: result.plot_learning_curve(**options))]
    shown = table(["training patients", "training images", frame.attrs["metric"]], rows)
    _emit(frame, "curve", shown, lines, as_json=as_json)
