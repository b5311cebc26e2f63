"""`featurekit fit`, `predict` and `calibrate`: save a model, and use it."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import featurekit as fk

from ..support.display import by_reason, counted, csv_text, printable, size_text
from ..support.suffixes import require_suffix_of
from ..support.text import some
from ..support.writing import Writer
from . import common
from .add import label_options, mask_values_option
from .common import FILE, FOLDER, NEW_FILE, NEW_FOLDER, emit, exit_partial

if TYPE_CHECKING:
    from ..model import Model

_table_option = click.option(
    "--table",
    type=FILE,
    multiple=True,
    help="A table with each image's values, for a model that uses table: or imported: features. Can be repeated.",
)


@click.command(epilog=common.examples("fit -o model.fkm", "fit -f chest -c svm-rbf -o chest.fkm"))
@common.output_option(type=NEW_FILE, default="model.fkm", help="The model file to write.")
@common.run_option
@common.snapshot_option
@click.option("-f", "--features", metavar="SPEC", help="Fit the best leaderboard entry that has these features.")
@click.option("-c", "--classifier", metavar="NAME", help="Fit the best leaderboard entry that has this classifier.")
@common.audit_option
@common.skip_option
@common.overwrite_option
@common.store_jobs_json
def fit(*, output: Path, overwrite: bool, as_json: bool, **options: Any) -> None:
    """Fit the selected model and save it as a file.

    The model that a bench selected is fitted on all the labelled images of its dataset. External cohorts are never used
    for fitting.
    """
    _check_model_path(output, overwrite=overwrite)
    _save(fk.fit(**options), output, overwrite=overwrite, as_json=as_json)


def _check_model_path(output: Path, *, overwrite: bool) -> None:
    """Refuse an output before the long work begins."""
    require_suffix_of("HDF5", output)
    Writer("model", overwrite=overwrite).check(output)


def _save(model: "Model", output: Path, *, overwrite: bool, as_json: bool) -> None:
    path = model.save(output, overwrite=overwrite)
    size = path.stat().st_size
    text = f"{model}\nWrote {printable(path)} ({size_text(size)})."
    emit({"path": path, "bytes": size, **model.to_dict()}, text, as_json=as_json)


@click.command(
    epilog=common.examples(
        "predict model.fkm new-xrays/ -o predictions.csv", "predict model.fkm patient.dcm --explain heat-maps/"
    )
)
@click.argument("model", type=FILE)
@click.argument("images", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@common.output_option(type=NEW_FILE, help="Write the predictions to this CSV file, instead of printing them.")
@click.option(
    "--explain",
    type=NEW_FOLDER,
    help="Write a heat map for each image, and the boxes of any detected lesions, to this folder.",
)
@click.option("--masks", type=FOLDER, help="A folder with a mask for each image, for a model with mask=provided.")
@_table_option
@mask_values_option(
    help="The grey levels, or R/G/B colours, that mark the region in a mask file.  [default: as in training]"
)
@click.option(
    "--as-is", is_flag=True, help="Turn the image check off, so that no image is rotated, inverted or refused."
)
@common.overwrite_option
@common.device_option
@common.jobs_option
@common.json_option
def predict(*, model: Path, images: tuple[Path, ...], output: Path | None, as_json: bool, **options: Any) -> None:
    """Apply a saved model to new images.

    IMAGES are files or folders. The result is a CSV table with the prediction and the calibrated probabilities for each
    image. No store is needed.
    """
    from ..model.card import threshold_sentence
    from ..model.drift import drift_warning
    from ..model.model import predict_rows, record_of

    writer = Writer("table", overwrite=options["overwrite"])
    if output:
        writer.check(output)
        require_suffix_of("CSV", output)
    loaded = fk.load_model(model)
    rows, drift = predict_rows(loaded, images, progress=True, **options)
    click.echo(loaded.verdict, err=True)
    if thresholds := threshold_sentence(record_of(loaded)):
        click.echo(printable(thresholds), err=True)
    failed = {row["id"]: row["note"] for row in rows if row["predicted"] is None}
    unusual = [row["id"] for row in rows if row["unusual"]]
    notes = {row["id"]: row["note"] for row in rows if row["id"] not in failed}
    for line in by_reason("Failed", failed) + by_reason("Noted", notes):
        click.echo(line, err=True)
    if unusual:
        click.echo(printable(f"Unlike the training images ({len(unusual)} of {len(rows)}): {some(unusual)}"), err=True)
    if drift and drift > 1:
        click.echo(drift_warning(drift), err=True)
    table = csv_text(list(rows[0]), map(dict.values, rows))
    if output:
        writer.write(output, table.encode("utf-8-sig"))  # by this mark Excel knows the encoding
    if output or as_json:
        text = f"Wrote {counted(len(rows) - len(failed), 'prediction')} to {printable(output)}."
        emit({"model": loaded.to_dict(), "predictions": rows, "drift": drift}, text, as_json=as_json)
    else:
        click.echo(table.encode(), nl=False)
    exit_partial(complete=not failed, nothing_done=len(failed) == len(rows))


@click.command(epilog=common.examples("calibrate model.fkm local-xrays/ -o local.fkm"))
@click.argument("model", type=FILE)
@click.argument("folder", type=FOLDER)
@common.output_option(type=NEW_FILE, default="local.fkm", help="The file to write the recalibrated model to.")
@label_options
@_table_option
@common.overwrite_option
@common.device_option
@common.seed_option
@common.jobs_option
@common.json_option
def calibrate(*, model: Path, folder: Path, output: Path, overwrite: bool, as_json: bool, **options: Any) -> None:
    """Recalibrate a saved model for a new site.

    FOLDER holds labelled images from that site: at least 20 patients, and preferably 50 or more. Recalibration corrects
    the probabilities and the threshold, but not the AUC.
    """
    if output.resolve() == model.resolve() and not overwrite:
        raise click.UsageError(f"{output} is the model itself; give another -o, or --overwrite")
    _check_model_path(output, overwrite=overwrite)
    _save(fk.calibrate(model, folder, **options), output, overwrite=overwrite, as_json=as_json)
