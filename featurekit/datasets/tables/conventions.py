"""How some well-known sources lay out their tables: Hugging Face's imagefolder, and Kaggle's SIIM COVID-19 set."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain

from ...support.text import find_name, normalise
from ..folders import split_suffix
from .table_files import LabelTable

_METADATA = ("/metadata.csv", "/metadata.jsonl", "/metadata.parquet")
_LEVEL_ENDINGS = ("_study", "_image")


def metadata_files(paths: Iterable[str]) -> list[str]:
    """Return the relative paths that are named as an imagefolder's tables are."""
    return [path for path in paths if f"/{path}".endswith(_METADATA)]


def is_imagefolder_table(table: LabelTable) -> bool:
    """Return True for a table that names files as an imagefolder's does, relative to its own folder."""
    return bool(metadata_files([table.path.name])) and "file_name" in table.columns


def without_level_endings(table: LabelTable, ids: Sequence[str], named: Sequence[str]) -> LabelTable:
    """Drop the `_study` or `_image` that ends the ids of a table, unless the files' names have it too.

    The column is then headed by what its ids name, so that a table of studies joins a table of images. A heading that
    the user has `named` stays.
    """
    column = table.find("id")
    values = set(map(normalise, table.columns[column])) - {""} if column else set()
    counts = {ending: sum(value.endswith(ending) for value in values) for ending in _LEVEL_ENDINGS}
    ending = max(counts, key=counts.__getitem__)
    if not column or 2 * counts[ending] <= len(values):
        return table
    paths = [normalise(split_suffix(image)[0]).split("/") for image in ids]
    if values.intersection(chain.from_iterable(paths)):
        return table
    bare = [value[: -len(ending)] if value.lower().endswith(ending) else value for value in table.columns[column]]
    names_files = {path[-1] for path in paths}.intersection(map(normalise, bare))
    heading = "image_id" if names_files or ending == "_image" else "StudyInstanceUID"
    if find_name(column, named) or table.find(heading):
        heading = column
    columns = {heading if name == column else name: cells for name, cells in table.columns.items()}
    return replace(table, columns=columns | {heading: bare})
