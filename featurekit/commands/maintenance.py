"""`featurekit info`, `snapshot`, `import`, `export`, `verify` and `gc`: look into a store, and look after it."""

import os
import re
from pathlib import Path
from typing import Any

import click

import featurekit as fk

from ..support.display import by_reason, counts_text, keys_by_value, printable, size_text
from ..support.text import some
from . import common
from .add import missing_option
from .common import FAILED, FILE, NEW_FILE, emit

_MOST_LISTED = 12


@click.command()
@click.argument("spec", required=False, metavar="[SPEC|MODEL]")
@common.store_option
@common.json_option
def info(*, spec: str | None, store: Path | None, as_json: bool) -> None:
    """Show what the store holds, all about the features of a SPEC, or the card of a MODEL file."""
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
    lines = [printable(f"{about['spec']}: version {about['version']}, {about['columns']} columns")]
    lines += [f"  {count} rows in '{name}'" for name, count in about["rows"].items()]
    lines += ["  made with " + ", ".join(map(" ".join, made.items())) for made in about["provenance"] if made]
    for name, reasons in about["failed"].items():
        lines += by_reason(f"  failed in '{name}'", reasons)
    return "\n".join(lines)


@click.command()
@click.argument("name")
@click.option("--dataset", metavar="NAME", multiple=True, help="Fix only this dataset. Repeat it.  [default: all]")
@click.option("--delete", is_flag=True, help="Delete the snapshot, so that gc can free its rows.")
@common.store_option
@common.json_option
def snapshot(*, name: str, dataset: tuple[str, ...], delete: bool, store: Path | None, as_json: bool) -> None:
    """Fix the images, labels, groups and feature versions under a NAME, for --snapshot."""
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


@click.command("import")
@click.argument("file", type=FILE)
@click.option("--name", required=True, metavar="NAME", help="The features become imported:NAME.")
@click.option("--file-column", metavar="NAME", help="The column of file names.")
@click.option("--encoding", metavar="NAME", help="A CSV file's encoding, such as cp1251.  [default: detected]")
@missing_option
@click.option("--include", multiple=True, metavar="COLUMN", help="Keep a measurement that looks like an id or label.")
@common.dataset_option
@common.store_option
@common.json_option
def import_(*, file: Path, store: Path | None, as_json: bool, **options: Any) -> None:
    """Bring in features made elsewhere: a CSV, xlsx, Parquet or NPZ file with a row for each image."""
    done = fk.open(store).import_features(file, **options)
    lists = {
        "Kept": done.columns,
        **{f"Dropped as {why}": names for why, names in keys_by_value(done.skip_reasons.items()).items()},
        "Images without values, which a bench leaves out": done.images_without_rows,
        "Rows without an image": done.rows_without_images,
    }
    lines = [
        f"Imported {done.rows} × {len(done.columns)} for '{done.dataset}' as {done.spec}, version {done.version}",
        *(f"{title} ({len(items)}): {some(items, _MOST_LISTED)}" for title, items in lists.items() if items),
    ]
    if done.missing_cells:
        lines.append(f"Blank or infinite cells ({done.missing_cells}): each fold fills them with its training median")
    emit(vars(done), "\n".join(map(printable, lines)), as_json=as_json)


@click.command()
@click.argument("spec")
@common.output_option(required=True, type=NEW_FILE, help="A .csv, .parquet, .npz or .h5 file.")
@click.option("--metadata", is_flag=True, help="Also write the table's and the headers' columns.")
@click.option("--where", metavar="COLUMN=A,B", multiple=True, help="Keep only these images. Repeat it.")
@common.overwrite_option
@click.option("--dataset", metavar="NAME", multiple=True, help="A dataset of the store. Repeat it.  [default: main]")
@common.snapshot_option
@common.store_option
@common.json_option
def export(*, spec: str, output: Path, store: Path | None, as_json: bool, **options: Any) -> None:
    """Write the features that SPEC names, with ids, labels and groups, to one file."""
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
        f"Wrote {rows} × {columns} of {features.spec}, version {features.version}, to {output}",
        as_json=as_json,
    )


@click.command()
@click.option("--repair", is_flag=True, help="Drop what is damaged, so that it is computed again.")
@common.store_option
@common.json_option
def verify(*, repair: bool, store: Path | None, as_json: bool) -> None:
    """Check every byte of the store against its checksums."""
    report = fk.open(store).verify(repair=repair)
    lines = [
        f"{report.segments} segments checked, {len(report.damaged)} damaged",
        *(f"  {path}" for path in report.damaged),
    ]
    if report.damaged and repair:
        lines.append(
            "They are set aside. Run `featurekit add`, `extract`, `import` or `bench` again to make what they held."
        )
    elif report.damaged:
        lines.append("Run `featurekit verify --repair` to drop them.")
    emit(vars(report), "\n".join(lines), as_json=as_json)
    if report.damaged and not repair:
        raise SystemExit(FAILED)


@click.command()
@click.option("--dry-run", is_flag=True, help="Only say what would go.")
@click.option("--outdated", is_flag=True, help="Also drop outdated feature versions that nothing used.")
@click.option("--old-runs", is_flag=True, help="Also drop bench runs and their cells, but the latest and the named.")
@common.store_option
@common.json_option
def gc(*, store: Path | None, as_json: bool, **options: bool) -> None:
    """Free the space that no dataset, snapshot or saved run needs."""
    report = fk.open(store).gc(**options)
    lines = [
        f"{'Would free about' if report.dry_run else 'Freed'} {size_text(report.freed_bytes)}",
        f"  unused rows: {report.rows}; segments merged: {report.merged_segments}; leftover files: {report.leftovers}",
        f"  old runs: {report.runs}, with {report.cells} cells",
        f"  outdated features: {', '.join(report.outdated_sets) or 'none'}",
    ]
    if report.in_use:
        lines = ["Freed nothing: another command is using the store. Run `featurekit gc` again when it has ended."]
    emit(vars(report), "\n".join(lines), as_json=as_json)
