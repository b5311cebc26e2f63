"""`featurekit export`"""

from pathlib import Path

import click

import featurekit as fk

from .common import dataset_option, emit, json_option, overwrite_option, store_option


@click.command()
@click.argument("spec")
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="A .csv, .parquet, .npz or .h5 file.",
)
@overwrite_option
@dataset_option
@store_option
@json_option
def export(spec: str, output: Path, overwrite: bool, dataset: str | None, store: Path | None, as_json: bool) -> None:
    """Write the features that SPEC names, with ids, labels and groups, to one file."""
    features = fk.open(store).export(spec, output, dataset, overwrite=overwrite)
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
