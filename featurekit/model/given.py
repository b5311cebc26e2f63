"""The parts of a model whose values come beside the images: table columns and imported features."""

import warnings
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from ..datasets.columns import cleaned, find_among
from ..datasets.matching import NoMatchError
from ..features.catalogue import TABLE, FeatureSet
from ..features.encoding import encode_all
from ..features.sheets import Sheet, read_sheet
from ..features.spec import split_pin
from ..features.table_columns import MedianFiller, TableEncoder, as_cells
from ..images.decoding import decode, image_format, read_bytes, read_start
from ..learning.pipeline import Scaling
from ..plugin import Array, EncoderState
from ..support.errors import FeaturekitWarning, ImageError, SpecError
from ..support.numbers import read_numbers
from ..support.parallel import run_tasks
from ..support.text import some
from .parts import Part
from .sources import Source

Given: TypeAlias = list[Array | ImageError]
"""For each image, its vector or why it has none."""
_IN_EVERY_HEADER = ("width", "height", "format", "mode")


@dataclass(frozen=True, eq=False)
class GivenPart:
    spec: str
    columns: list[str]
    codebook: EncoderState
    scaling: Scaling

    def problem(self) -> None:
        """It needs nothing of the installation."""

    def vectors(self, sources: Sequence[Source], sheets: Sequence[Sheet]) -> Given:
        return (_table_vectors if self.spec.startswith(f"{TABLE}:") else _imported_vectors)(self, sources, sheets)


AnyPart: TypeAlias = Part | GivenPart


def pack_part(stored: FeatureSet, codebook: EncoderState, scaling: Scaling) -> AnyPart:
    if stored.extractor:
        return Part.pack(stored.extractor, codebook, scaling)
    return GivenPart(split_pin(stored.spec)[0], stored.columns(), dict(codebook), scaling)


def read_part(record: dict[str, Any]) -> AnyPart:
    record = record | {"scaling": Scaling(**record["scaling"])}
    return GivenPart(**record) if "columns" in record else Part(**record)


def image_parts(parts: Iterable[AnyPart]) -> list[Part]:
    """The parts that have an extractor."""
    return [part for part in parts if isinstance(part, Part)]


def with_values(parts: Sequence[AnyPart], sources: list[Source], table: Any) -> list[Source]:
    """The sources, each with its vector for every given part. `table` is what `read_sheet` reads, or a list of such."""
    given = [part for part in parts if isinstance(part, GivenPart)]
    tables = list(table) if isinstance(table, list | tuple) else [] if table is None else [table]
    if tables and not given:
        raise SpecError(f"{'+'.join(part.spec for part in parts)} needs only the images; leave out the table")
    if not given:
        return sources
    sheets = list(map(read_sheet, tables))
    vectors = zip(*(part.vectors(sources, sheets) for part in given), strict=True)
    return [replace(source, vectors=own) for source, own in zip(sources, vectors, strict=True)]


def all_blocks(parts: Sequence[AnyPart], blocks: Sequence[Array], sources: Sequence[Source]) -> list[Array]:
    """A block for every part, from the `blocks` of `image_parts`. One source stands for every row of those."""
    for problem in (each for source in sources for each in source.vectors if isinstance(each, ImageError)):
        raise problem
    count = len(blocks[0]) if blocks else len(sources)
    given = (np.array(vectors) for vectors in zip(*(source.vectors for source in sources), strict=True))
    own, others = iter(blocks), (block.repeat(count // len(sources), axis=0) for block in given)
    return [next(own if isinstance(part, Part) else others) for part in parts]


def _rows(sheet: Sheet, sources: Sequence[Source], values: Array) -> list[int | None]:
    """Each image's row, by its file's name. Arrays, and one image alone, may go by position."""
    for names in ([source.id for source in sources], [source.name for source in sources]):
        with suppress(NoMatchError):
            matches = sheet.match(list(dict.fromkeys(names)))[1]
            return list(map(sheet.rows_by_image(matches, values).get, names))
    by_position = len(sources) == 1 or not any(isinstance(source.image, Path) for source in sources)
    if by_position and not sheet.names_files and len(values) == len(sources):
        return list(range(len(sources)))
    raise SpecError(
        f"{sheet.table.path} names none of the images; "
        f"give it a column 'file' with their names, such as {some((source.name for source in sources), 2)}"
    )


def _imported_vectors(part: GivenPart, sources: Sequence[Source], sheets: Sequence[Sheet]) -> Given:
    sheet = max(sheets, key=lambda sheet: len(set(part.columns).intersection(sheet.names)), default=None)
    present = set(sheet.names if sheet else ())
    columns = {name: sheet.numbers(name) for name in part.columns if sheet and name in present}
    if (lacking := [name for name in part.columns if columns.get(name) is None]) or sheet is None:
        raise SpecError(
            f"{part.spec} needs {some(lacking, 3)} for each image, made as those that were imported; "
            "give them with --table FILE"
        )
    matrix = np.array(list(columns.values())).T.copy()

    def vector(row: int | None) -> Array | ImageError:
        if row is None or (gaps := np.isnan(matrix[row])).all():
            return ImageError(f"it has no values in {sheet.table.path.name}")
        if part.codebook:
            return MedianFiller(tuple(part.columns)).encode(matrix[row], part.codebook)
        return np.where(gaps, part.scaling.mean, matrix[row])  # the training rows had no gap, so no median was kept

    return list(map(vector, _rows(sheet, sources, matrix)))


def _table_vectors(part: GivenPart, sources: Sequence[Source], sheets: Sequence[Sheet]) -> Given:
    encoder, state = TableEncoder(tuple(part.columns)), part.codebook
    columns = [_from_sheets(name, sources, sheets) for name in part.columns]
    needy = [at for at, cells in enumerate(zip(*columns, strict=True)) if None in cells]
    always = any(find_among(name, _IN_EVERY_HEADER) for name in part.columns)
    headers = dict(zip(needy, run_tasks(lambda at: _header(sources[at], always=always), needy, None), strict=True))
    problems: dict[int, ImageError] = {}
    filled = []
    for number, (name, cells) in enumerate(zip(part.columns, columns, strict=True)):
        categories = encoder.categories(state, number)
        for at, header in headers.items():
            if cells[at] is None and (fact := find_among(name, header)) and (header[fact] or "" in categories):
                cells[at] = header[fact]
        if set(cells) == {None}:
            raise SpecError(
                f"{part.spec} needs each image's {name}; give --table FILE, with the columns "
                f"{some(['file', *part.columns], 12)}"
            )
        filled.append(as_cells(cleaned(name, [cell or "" for cell in cells])))
        is_number, read = encoder.is_number(state, number), read_numbers(filled[-1])
        for at, cell in enumerate(filled[-1]):
            if cells[at] is None:
                problems.setdefault(at, ImageError(f"no table or header gives its {name}"))
            elif is_number and cell and cell not in read:
                problems.setdefault(at, ImageError(f"its {name}, '{cells[at]}', is not a number"))
        if not is_number and (unseen := sorted(set(filled[-1]) - {"", *categories})):
            message = f"the model knows {name} as {some(filter(None, categories))}, and never saw {some(unseen)}"
            warnings.warn(message, FeaturekitWarning, stacklevel=2)
    vectors = encode_all(encoder, state, list(np.array(filled).T))
    return [problems.get(at, vector) for at, vector in enumerate(vectors)]


def _from_sheets(name: str, sources: Sequence[Source], sheets: Sequence[Sheet]) -> list[str | None]:
    """Each image's cell in the first table that has it, or else `None`."""
    cells: list[str | None] = [None] * len(sources)
    for sheet in reversed(sheets):
        if own := find_among(name, sheet.names):
            texts = sheet.texts(own)
            rows = _rows(sheet, sources, np.array(texts).reshape(-1, 1))
            cells = [cell if row is None else texts[row] for cell, row in zip(cells, rows, strict=True)]
    return cells


def _header(source: Source, *, always: bool) -> dict[str, str]:
    """What a DICOM file says of itself. Another file is decoded only if its size or format is wanted."""
    try:
        if not isinstance(source.image, Path) or not (always or image_format(read_start(source.image)) == "DICOM"):
            return {}
        decoded = decode(read_bytes(source.image))
    except (ImageError, OSError):
        return {}
    height, width = decoded.pixels.shape[:2]
    return decoded.facts | {"width": str(width), "height": str(height)}
