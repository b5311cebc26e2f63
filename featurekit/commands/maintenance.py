"""`featurekit info`, `snapshot`, `import`, `export`, `verify` and `gc`: look into a store, and look after it."""

import os
import re
from pathlib import Path
from typing import Any

import click

import featurekit as fk

from ..support.display import by_reason, counted, counts_text, keys_by_value, printable, size_text
from ..support.text import some
from . import common
from .add import missing_option
from .common import FAILED, FILE, NEW_FILE, emit

_MOST_LISTED = 12


@click.command(epilog=common.examples("info", "info chest", "info model.fkm"))
@click.argument("spec", required=False, metavar="[SPEC|MODEL]")
@common.store_option
@common.json_option
def info(*, spec: str | None, store: Path | None, as_json: bool) -> None:
    """Describe the store, a feature set or a model file.

    With no argument, it lists the datasets, features and snapshots in the store. With a SPEC, it describes those
    features. With a MODEL file, it prints the model card.
    """
    from ..features.overview import overview

    if spec and _is_model_file(spec):
        _show_model(Path(spec), as_json=as_json)
        return
    data = fk.open(store).info(spec)
    sections = map(_describe_set, data["features"]) if spec else ["\n\n".join(overview(data, "simple"))]
    emit(data, "\n".join(sections), as_json=as_json)


def _is_model_file(argument: str) -> bool:
    """Tell a file from a spec. A bare name such as `lbp` is a spec, even if a file has that name."""
    path = Path(argument)
    return path.suffix.lower() == ".fkm" or (not re.fullmatch(r"[\w-]+", argument) and os.path.isfile(path))  # noqa: PTH113


def _show_model(path: Path, *, as_json: bool) -> None:
    from ..model.model import read_model

    model = read_model(path)
    emit(model.to_dict(), model.card(), as_json=as_json)


def _describe_set(about: dict[str, Any]) -> str:
    lines = [printable(f"{about['spec']}: version {about['version']}, {counted(about['columns'], 'column')}")]
    lines += [f"  {counted(count, 'row')} in '{name}'" for name, count in about["rows"].items()]
    lines += ["  made with " + ", ".join(map(" ".join, made.items())) for made in about["provenance"] if made]
    for name, reasons in about["failed"].items():
        lines += by_reason(f"  failed in '{name}'", reasons)
    return "\n".join(lines)


@click.command(epilog=common.examples("snapshot paper-v1", "snapshot paper-v1 --delete"))
@click.argument("name")
@click.option(
    "--dataset", metavar="NAME", multiple=True, help="Include only this dataset. Can be repeated.  [default: all]"
)
@click.option("--delete", is_flag=True, help="Delete the snapshot, so that `featurekit gc` can free its space.")
@common.store_option
@common.json_option
def snapshot(*, name: str, dataset: tuple[str, ...], delete: bool, store: Path | None, as_json: bool) -> None:
    """Save the present state of the data under a name.

    A snapshot records the images, labels, groups and feature versions. Give its NAME to `--snapshot` to repeat an
    analysis on exactly the same data.
    """
    if delete and dataset:
        raise click.UsageError("--delete deletes a whole snapshot; leave out --dataset")
    if delete:
        fk.open(store).delete_snapshot(name)
        emit({"deleted": name}, printable(f"Deleted the snapshot '{name}'."), as_json=as_json)
        return
    about = fk.open(store).snapshot(name, dataset)
    lines = [
        f"Saved the snapshot '{about['name']}'. Images in each dataset: {counts_text(about['images'])}.",
        *(f"  {spec}, version {version}" for spec, version in about["features"].items()),
    ]
    emit(about, "\n".join(map(printable, lines)), as_json=as_json)


@click.command("import", epilog=common.examples("import measurements.csv --name mine"))
@click.argument("file", type=FILE)
@click.option(
    "--name", required=True, metavar="NAME", help="A name for the features, which are then used as imported:NAME."
)
@click.option("--file-column", metavar="NAME", help="The column of file names.")
@click.option("--encoding", metavar="NAME", help="A CSV file's encoding, such as cp1251.  [default: detected]")
@missing_option
@click.option(
    "--include",
    multiple=True,
    metavar="COLUMN",
    help="Keep this column although it looks like an id or a copy of the label. Can be repeated.",
)
@common.dataset_option
@common.store_option
@common.json_option
def import_(*, file: Path, store: Path | None, as_json: bool, **options: Any) -> None:
    """Import features that other software computed.

    FILE is a CSV, xlsx, Parquet or NPZ file with one row for each image. Rows are matched to images by file name.
    """
    done = fk.open(store).import_features(file, **options)
    lists = {
        "Kept": done.columns,
        **{f"Dropped as {why}": names for why, names in keys_by_value(done.skip_reasons.items()).items()},
        "Images without values, which a bench leaves out": done.images_without_rows,
        "Rows without an image": done.rows_without_images,
    }
    lines = [
        f"Imported {counted(done.rows, 'row')} × {counted(len(done.columns), 'column')} for '{done.dataset}' as "
        f"{done.spec}, version {done.version}",
        *(f"{title} ({len(items)}): {some(items, _MOST_LISTED)}" for title, items in lists.items() if items),
    ]
    if done.missing_cells:
        lines.append(
            f"Blank or infinite values ({done.missing_cells}): in each fold, they are replaced by the median of the "
            "training images"
        )
    emit(vars(done), "\n".join(map(printable, lines)), as_json=as_json)


@click.command(
    epilog=common.examples("export chest -o chest.parquet", "export radiomics:mask=lungs -o radiomics.csv --metadata")
)
@click.argument("spec")
@common.output_option(required=True, type=NEW_FILE, help="The file to write: .csv, .parquet, .npz or .h5.")
@click.option("--metadata", is_flag=True, help="Also write the columns of the label table and of the image headers.")
@click.option(
    "--where",
    metavar="COLUMN=A,B",
    multiple=True,
    help="Keep only the images that have one of these values, such as view=PA. Can be repeated.",
)
@common.overwrite_option
@click.option(
    "--dataset", metavar="NAME", multiple=True, help="The dataset to export. Can be repeated.  [default: main]"
)
@common.snapshot_option
@common.store_option
@common.json_option
def export(*, spec: str, output: Path, store: Path | None, as_json: bool, **options: Any) -> None:
    """Write stored features to a file.

    The file has the features that SPEC names, with the id, label and group of each image.
    """
    features = fk.open(store).export(spec, output, **options)
    rows, columns = features.X.shape
    data = {
        "file": output,
        "spec": features.spec,
        "version": features.version,
        "rows": rows,
        "columns": columns,
    }
    emit(
        data,
        f"Wrote {counted(rows, 'row')} × {counted(columns, 'column')} of {features.spec}, version {features.version}, "
        f"to {output}",
        as_json=as_json,
    )


@click.command(epilog=common.examples("verify", "verify --repair"))
@click.option("--repair", is_flag=True, help="Set damaged files aside, so that their contents can be computed again.")
@common.store_option
@common.json_option
def verify(*, repair: bool, store: Path | None, as_json: bool) -> None:
    """Check the store for damaged files.

    Every byte is compared with its checksum.
    """
    report = fk.open(store).verify(repair=repair)
    lines = [
        f"Checked {counted(report.segments, 'file')} in the store: {len(report.damaged)} damaged.",
        *(f"  {path}" for path in report.damaged),
    ]
    if report.damaged and repair:
        lines.append(
            "The damaged files were set aside. Run `featurekit add`, `extract`, `import` or `bench` again to restore "
            "their contents."
        )
    elif report.damaged:
        lines.append("Run `featurekit verify --repair` to set the damaged files aside.")
    emit(vars(report), "\n".join(lines), as_json=as_json)
    if report.damaged and not repair:
        raise SystemExit(FAILED)


@click.command(epilog=common.examples("gc --dry-run", "gc --outdated --old-runs"))
@click.option("--dry-run", is_flag=True, help="Show what would be deleted, without deleting it.")
@click.option(
    "--outdated",
    is_flag=True,
    help="Also delete outdated versions of features, unless a snapshot or a saved run uses them.",
)
@click.option(
    "--old-runs",
    is_flag=True,
    help="Also delete old bench runs and their cached scores. The latest run and all named runs are kept.",
)
@common.store_option
@common.json_option
def gc(*, store: Path | None, as_json: bool, **options: bool) -> None:
    """Free disk space in the store.

    It deletes the data that no dataset, snapshot or saved run needs.
    """
    report = fk.open(store).gc(**options)
    lines = [
        f"{'Would free about' if report.dry_run else 'Freed'} {size_text(report.freed_bytes)}",
        f"  unused rows: {report.rows}; segments merged: {report.merged_segments}; leftover files: {report.leftovers}",
        f"  old runs: {report.runs}, with {counted(report.cells, 'cached result')}",
        f"  outdated features: {', '.join(report.outdated_sets) or 'none'}",
    ]
    if report.in_use:
        lines = [
            "Nothing was freed, because another command is using the store. Run `featurekit gc` again when it has "
            "finished."
        ]
    emit(vars(report), "\n".join(lines), as_json=as_json)
