"""Read a dataset's label tables: those that the user gave, or those of a Hugging Face imagefolder."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ...support.errors import FeaturekitError
from .column_detection import USUAL
from .conventions import is_imagefolder_table
from .file_matching import USUAL_NAMES
from .table_files import LabelTable, read_table


def read_labels(path: Path, root: Path | None, named: Sequence[str], encoding: str | None) -> LabelTable:
    """Read a label table for the dataset in `root`. `named` are the columns that the user named."""
    expected = [*named, *USUAL_NAMES, *(name for names in USUAL.values() for name in names)]
    table = read_table(path, expected, encoding)
    if root and root in path.parent.parents:
        return replace(table, folder=f"{path.parent.relative_to(root).as_posix()}/")
    return table


def read_imagefolder(root: Path, found: Sequence[str], named: Sequence[str], encoding: str | None) -> list[LabelTable]:
    """Read those of the `metadata_files` that follow the imagefolder layout. Other programs use these names too."""
    tables = []
    errors = []
    for path in found:
        try:
            tables.append(read_labels(root / path, root, named, encoding))
        except FeaturekitError as error:
            errors.append(error)
    tables = list(filter(is_imagefolder_table, tables))
    if tables and errors:  # one split would lose its images
        raise errors[0]
    return tables
