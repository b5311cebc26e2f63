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
    click.option("--plot", type=NEW_FILE, help="Draw it in this .png, .svg or .pdf file."),
    click.option("--row", metavar="ROW", help='An entry, as "FEATURES / CLASSIFIER".  [default: the best]'),
    click.option("--metric", metavar="NAME", help="Such as auc.  [default: the bench's]"),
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
            require(output.suffix.lower() not in _PICTURES, f"{output} would be a table; draw a picture with --plot")
            require_suffix_of("CSV", output)
            self._table_writer.check(output)
        if plot:
            require(plot.suffix.lower() in _PICTURES, f"{plot} cannot be the plot; end its name in .png, .svg or .pdf")
            self._plot_writer.check(plot)

    def write(self, frame: Any, draw: Callable[[], Any]) -> list[str]:
        """Write them, and return a line about each."""
        if self._output:
            self._table_writer.write(self._output, csv_bytes(frame))
        if self._plot:
            self._plot_writer.write(self._plot, draw().picture(self._plot.suffix.lower()[1:]))
        return [f"Wrote {path}." for path in (self._output, self._plot) if path]


def _emit(frame: Any, key: str, shown: str, lines: list[str], *, as_json: bool) -> None:
    text = "\n".join([shown, "", *map(printable, lines)])
    emit(frame.attrs | {key: frame.to_dict("records")}, text, as_json=as_json)


@click.command()
@click.option("--repeats", type=int, default=5, show_default=True, help="Permutations to average over.")
@click.option(
    "--correlation", type=float, default=0.8, show_default=True, help="Permute columns together from this correlation."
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
    """Show which features a benched model depends on, by permuting them."""
    outputs = _Outputs(output, plot, overwrite=overwrite)
    result = fk.open(store).run(run)
    frame = result.importance(**options)
    groups = frame.drop_duplicates("group")
    sizes = frame["group"].value_counts()
    headings = [name for name in frame.columns if name == "coefficient"]
    rows = [
        [
            f"all of {line['group']}" if line["feature"] == line["set"] else line["group"],
            interval_text(line["importance"], line["low"], line["high"]),
            *(f"{line[name]:.3g}" for name in headings if sizes[line["group"]] == 1 and line["feature"] != line["set"]),
        ]
        for line in groups[:_SHOWN_GROUPS].to_dict("records")
    ]
    lines = [frame.attrs["summary"], *outputs.write(frame, lambda: result.plot_importance(**options))]
    if len(groups) > _SHOWN_GROUPS:
        lines.insert(0, f"There are {len(groups) - _SHOWN_GROUPS} more. -o and --json give every column.")
    padded = [[*row, ""][: 2 + len(headings)] for row in rows]
    _emit(frame, "importance", table(["features", "importance", *headings], padded), lines, as_json=as_json)


@click.command("learning-curve")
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
    """Score a benched model with fewer training patients, to see whether more would help."""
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
