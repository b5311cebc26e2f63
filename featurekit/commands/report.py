"""`featurekit audit` and `report`: check a dataset, and present the results."""

from pathlib import Path
from typing import Any

import click

import featurekit as fk

from ..support.display import printable
from . import common
from .common import NEW_FILE, NEW_FOLDER, emit

privacy_options = common.together(
    click.option(
        "--images/--no-images",
        help="Show heat maps and the radiographs of mistakes. Text in an image may identify a patient.  "
        "[default: no-images]",
    ),
    click.option("--names", is_flag=True, help="Name files in the report. A name may identify a patient."),
)


@click.command(epilog=common.examples("audit", "audit --external other-hospital"))
@click.option(
    "--external",
    metavar="NAME",
    multiple=True,
    help="Also audit this external cohort. Can be repeated. By default, the other datasets are only searched for "
    "duplicates.",
)
@common.target_options
@common.positive_option
@common.skip_option
@common.split_options
@common.dataset_option
@common.seed_option
@common.store_jobs_json
def audit(*, as_json: bool, **options: Any) -> None:
    """Check a dataset for duplicates, leaks and shortcuts.

    A shortcut is a clue other than disease, such as the image's border or the hospital, from which the label can be
    predicted. `featurekit run` and `featurekit report` include this audit.
    """
    result = fk.audit(**options)
    emit(result.to_dict(), str(result), as_json=as_json)


@click.command(epilog=common.examples('report --title "Triage study" --prevalence 0.02', "report --export paper"))
@common.output_option(type=NEW_FILE, default="report.html", help="The HTML file to write.")
@click.option("--title", default="", metavar="TEXT", help="The report's title.  [default: it names the task]")
@click.option("--note", default="", metavar="TEXT", help="A remark to show under the title.")
@click.option(
    "--prevalence",
    type=float,
    metavar="PROPORTION",
    help="Give the predictive values for a population with this prevalence, such as 0.02 for 2%.",
)
@click.option(
    "--export",
    type=NEW_FOLDER,
    help="Also write the figures, the tables, a Word file and a BibTeX file to this folder.",
)
@click.option(
    "--figures",
    type=click.Choice(["pdf", "svg", "png", "tiff"]),
    multiple=True,
    default=["pdf", "svg"],
    show_default=True,
    help="The format of exported figures. Can be repeated.",
)
@common.run_option
@common.audit_option
@common.skip_option
@click.option(
    "--by",
    metavar="COLUMN",
    multiple=True,
    help="Report the subgroups of this column, besides view, sex, age and source. Can be repeated.",
)
@privacy_options
@common.overwrite_option
@common.store_jobs_json
def report(*, export: Path | None, as_json: bool, **options: Any) -> None:
    """Write the report of a run as one HTML file.

    It has a summary and a conclusion for clinicians, the results and methods for a paper, and a supplement.
    """
    path = fk.report(export=export, **options)
    text = f"Wrote {path}" + (f", and the files for a paper in {export}" if export else "") + "."
    emit({"report": path, "export": export}, printable(text), as_json=as_json)
