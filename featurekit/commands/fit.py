"""`featurekit fit`"""

from pathlib import Path
from typing import Any

import click

import featurekit as fk

from ..support.display import printable, size_text
from ..support.writing import Writer
from .common import audit_option, emit, jobs_option, json_option, overwrite_option, store_option


@click.command()
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    default="model.fkm",
    show_default=True,
    help="The model file.",
)
@click.option("-f", "--features", metavar="SPEC", help="Take the leaderboard's best row with these features.")
@click.option("-c", "--classifier", metavar="NAME", help="Take the leaderboard's best row with this classifier.")
@audit_option
@overwrite_option
@store_option
@jobs_option
@json_option
def fit(output: Path, overwrite: bool, as_json: bool, **options: Any) -> None:
    """Fit the last bench's winner on all the data, and save it as one file."""
    Writer("model", overwrite=overwrite).check(output)
    model = fk.fit(**options)
    path = model.save(output, overwrite=overwrite)
    size = path.stat().st_size
    text = f"{model}\nWrote {printable(path)} ({size_text(size)})."
    emit({"path": path, "bytes": size, **model.to_dict()}, text, as_json=as_json)
