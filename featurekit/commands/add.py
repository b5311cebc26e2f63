"""The command `featurekit add`."""

import re
import shlex
from functools import partial
from pathlib import Path
from typing import Any

import click

import featurekit as fk

from ..support.display import by_reason, counted, counts_text, printable
from ..support.numbers import number_text
from ..support.text import some
from . import common
from .common import FILE, FOLDER, emit, exit_partial

_MOST_FINDINGS = 30

mask_values_option = partial(
    click.option,
    "--mask-values",
    metavar="A,B",
    help="The grey levels, or R/G/B colours, that mark the region in a mask file.",
)
missing_option = click.option(
    "--missing",
    multiple=True,
    metavar="[COLUMN=]A,B",
    help="Numbers that mean a missing value, such as age=999. Can be repeated.",
)
label_options = common.together(
    click.option(
        "--labels",
        type=FILE,
        multiple=True,
        help="A table of labels (CSV, xlsx, JSONL or Parquet). Repeat the option to join several tables.",
    ),
    click.option("--masks", type=FOLDER, help="A folder of your own masks, for extractors with mask=provided."),
    mask_values_option(),
    click.option("--file-column", metavar="NAME", help="The table's column of file or folder names."),
    click.option(
        "--label-column",
        metavar="NAME",
        multiple=True,
        help=(
            "The table's column of labels, or `folders` to use the names of the subfolders. If each finding "
            "has its own column, repeat the option."
        ),
    ),
    click.option(
        "--task",
        type=click.Choice(["binary", "multiclass", "multilabel", "regression"]),
        help="The kind of prediction.  [default: detected from the labels]",
    ),
    click.option(
        "--positive",
        metavar="CLASS",
        help="The class that counts as positive. All the other classes count as negative.",
    ),
    click.option("--group-column", metavar="NAME", help="The table's column of patient ids."),
    click.option("--source-column", metavar="NAME", help="The table's column of hospitals or collections."),
    click.option(
        "--split-column", metavar="NAME", help="The table's column that assigns each image to train, val or test."
    ),
    click.option(
        "--encoding", metavar="NAME", help="The text encoding of the tables, such as cp1251.  [default: detected]"
    ),
    click.option(
        "--vote/--no-vote",
        default=None,
        help="If an image has several rows with different labels, use the majority label.",
    ),
    click.option(
        "--label-pattern", metavar="REGEX", help="A regular expression that finds the class in each file name."
    ),
    click.option(
        "--group-pattern", metavar="REGEX", help="A regular expression that finds the patient id in each file name."
    ),
    click.option(
        "--where",
        multiple=True,
        metavar="COLUMN=A,B",
        help="Keep only the images that have one of these values, such as view=PA. Can be repeated.",
    ),
    click.option(
        "--map",
        multiple=True,
        metavar="OLD=NEW",
        help="Rename or merge a class. Write `*` as OLD for all the other classes. Can be repeated.",
    ),
    missing_option,
    click.option(
        "--as-is/--check",
        default=None,
        help="With --as-is, the image check is off: no image is rotated, inverted or excluded.  [default: check]",
    ),
)
reading_options = common.together(
    label_options,
    click.option("--name", metavar="NAME", help="The name of the dataset in the store.  [default: main]"),
    click.option(
        "--replace", is_flag=True, help="Forget the dataset's earlier folder and options, and use these instead."
    ),
)


@click.command(
    epilog=common.examples(
        "add xrays/", "add xrays/ --labels labels.csv --group-column patient_id", "add ohio/ --name ohio"
    )
)
@click.argument("folder", type=FOLDER)
@reading_options
@common.store_jobs_json
def add(*, folder: Path, store: Path | None, as_json: bool, **options: Any) -> None:
    """Add a folder of images to the store as a dataset.

    The labels come from the names of the subfolders, or from a table. Run the command again to bring the dataset up to
    date with the folder.
    """
    summary = fk.open(store).add(folder, **options).summary()
    emit(summary, describe(summary), as_json=as_json)
    exit_partial(complete=not summary["unreadable"])


def describe(summary: dict[str, Any]) -> str:
    """Write `Dataset.summary` as text for the terminal."""

    def origin(role: str) -> str:
        return f" (from {summary['origins'][role]})" if role in summary["origins"] else ""

    unknown = (
        f"; the patient is unknown for {counted(summary['without_patient'], 'image')}"
        if summary["without_patient"]
        else ""
    )
    remedy = (
        "give --label-column"
        if "file" in summary["origins"]
        else "to train a model, put the images in a folder for each class, or give --labels"
    )
    links = [summary["origins"][kind] for kind in ("group", "shared_ids") if kind in summary["origins"]]
    linked = f" (also from {' and '.join(links)})" if links else ""
    labelled = summary["unlabelled"] < summary["images"]
    facts = {
        "files": summary["origins"].get("file"),
        "images": summary["general"]
        and "most are not frontal chest radiographs, so none was corrected or excluded (a general dataset)",
        **(_labels(summary, origin("label")) if labelled else {"classes": f"none: {remedy}"}),
        "reviewed": counts_text({kind: count for kind, count in summary["corrections"].items() if count}),
        "splits": summary["splits"] and counts_text(summary["splits"]) + origin("split"),
        "patients": f"{summary['patients']}{origin('patient')}{unknown}"
        if summary["patients"]
        else _unknown_patients(summary["origins"]),
        "sources": summary["sources"] and counts_text(summary["sources"]) + origin("source"),
        "duplicates": f"{summary['exact_copies']} exact, {counted(summary['near_copies'], 'pair')} of near duplicates",
        "groups": f"{summary['groups']}{linked}; the images of a group always stay in the same fold",
        "masks": summary["masks"],
        "lateral": _laterals(summary["laterals"], general=summary["general"]),
        "codes": _suspected_codes(summary["suspected_codes"]),
        "dropped": summary["dropped_columns"]
        and f"{', '.join(summary['dropped_columns'])} (these columns identify people)",
    }
    lines = [f"Dataset '{summary['name']}': {counted(summary['images'], 'image')} in {summary['folder']}"]
    lines += [f"  {name:<11}{fact}" for name, fact in facts.items() if fact]
    if summary["swollen_group"]:
        lines.append(summary["swollen_group"])
    rows = summary["rows_without_files"]
    if rows:
        lines.append(f"Table rows without an image file ({len(rows)}): {some(rows)}")
    problems = by_reason("Left out", summary["left_out"]) + by_reason("Unreadable", summary["unreadable"])
    return "\n".join([*map(printable, lines), *problems, *_image_check(summary)])


def _image_check(summary: dict[str, Any]) -> list[str]:
    """Return the lines about the images that were corrected or kept with a doubt, and how to turn the check off."""
    lines = by_reason("Corrected", summary["corrected"]) + by_reason("Kept", summary["doubtful_images"])
    if summary["corrected"] or (summary["pictures"].keys() - {"frontal"} and not summary["general"]):
        lines.append("To use every image unchanged, give --as-is.")
    return lines


def _labels(summary: dict[str, Any], origin: str) -> dict[str, str]:
    """Return the lines about the task and its labels."""
    task = summary["task"]
    counts = counts_text(summary["classes"])
    blank = summary["unlabelled"]
    if task == "regression":
        values = "{min:g} to {max:g}, median {median:g}".format(**summary["range"])
        facts = {"task": "regression (if the numbers are classes, give --task multiclass)", "values": values + origin}
        return facts | {"unlabelled": blank}
    if task == "multilabel":
        counts, unknown = (
            some((f"{name} {count}" for name, count in summary[key].items()), _MOST_FINDINGS)
            for key in ("classes", "unknown_findings")
        )
        return {
            "task": f"multilabel, with {counted(len(summary['findings']), 'finding')}",
            "findings": counts + origin,
            "no finding": summary["no_finding"],
            "unknown": unknown and f"{unknown} (if a blank means absent, give --map =0)",
            "unlabelled": blank,
        }
    if task == "binary":
        why = ", because it is the rarer class (choose with --positive)" if summary["positive_is_guessed"] else ""
        task = f"binary; '{summary['positive']}' is positive{why}"
    elif any(set(re.split(" *[;,] *", name)) & (summary["classes"].keys() - {name}) for name in summary["classes"]):
        task += " (if the labels are lists of findings, give --task multilabel)"
    return {
        "task": task,
        "classes": counts + origin,
        "unlabelled": blank and f"{blank} (if a blank label means a class, give --map =CLASS)",
    }


def _unknown_patients(origins: dict[str, str]) -> str:
    """Say why the patients are unknown, and what stands in for them."""
    text = "unknown"
    if "file_name_ids" in origins:
        text += f" ({origins['file_name_ids']} only repeats the file name)"
    if "shared_ids" in origins:
        return f"{text}, so images are grouped by {origins['shared_ids']}; give --group-column if you have a better id"
    return f"{text}, so one patient may be in two folds; if you can, give patient ids with --labels or --group-pattern"


def _suspected_codes(columns: dict[str, list[float]]) -> str:
    """Name the numbers that may stand for a missing value, with the options that would declare them."""
    if not columns:
        return ""
    rules = (f"{name}={','.join(map(number_text, codes))}" for name, codes in columns.items())
    flags = " ".join(f"--missing {shlex.quote(rule)}" for rule in rules)
    return f"some numbers are far from the rest of their column; if they mean missing, give {flags}"


def _laterals(laterals: dict[str, Any], *, general: bool) -> str:
    if not laterals:
        return ""
    flags = " ".join(f"--where {shlex.quote(condition)}" for condition in laterals["where"])
    remedy = f": leave them out with {flags}" if flags else ""
    problem = ", by their recorded view" if general else ", which the lung masks cannot handle"
    return f"{laterals['images']}{problem}{remedy}"
