"""The blocks of a model whose values come beside the images: table columns and imported features.

A model's `parts` are its blocks, one for each feature set. A sheet is a table that the user gives to `predict`.
"""

import math
import warnings
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from ..datasets.tables.columns import ADULT, cleaned, find_among, is_age, meaning_of
from ..datasets.tables.file_matching import NoMatchError
from ..features.catalogue import TABLE, FeatureSet, GivenSet
from ..features.column_format import ColumnFormat
from ..features.encoding import encode_all
from ..features.external_table import Sheet, as_float32, is_blank, read_sheet
from ..features.spec import split_pin
from ..features.table_columns import MedianFiller, TableEncoder
from ..images.decoding import decode, image_format, read_bytes, read_start
from ..learning.steps import Standardization
from ..migrations.column_formats import EarlierFormat
from ..plugin import EncoderState
from ..support.arrays import Array
from ..support.errors import FeaturekitWarning, ImageError, SpecError
from ..support.numbers import number_text, read_numbers, uncapped_age
from ..support.parallel import run_tasks
from ..support.text import normalise, some
from .blocks import ImageBlock
from .inputs import InputImage

Given: TypeAlias = list[Array | ImageError]
"""For each image, its vector or why it has none."""
Cell: TypeAlias = str | float
_ZEROED_AGE = "000Y"
"""What some software writes for an unknown age. A model that was trained on adults does not take it for a newborn."""
_IN_EVERY_HEADER = ("width", "height", "format", "mode")


@dataclass(frozen=True, eq=False)
class TableBlock:
    """A block of a model whose values come from a table: its columns, or imported features."""

    spec: str
    columns: list[str]
    codebook: EncoderState
    scaling: Standardization
    formats: list[dict[str, Any]] = field(default_factory=list)
    """The `ColumnFormat` of each imported column. A table's are in the codebook; featurekit 0.3.0 recorded none."""

    def problem(self) -> None:
        """Return None: given values need no plugin or weights."""

    def vectors(self, sources: Sequence[InputImage], sheets: Sequence[Sheet]) -> Given:
        return (_table_vectors if self.spec.startswith(f"{TABLE}:") else _imported_vectors)(self, sources, sheets)


ModelBlock: TypeAlias = ImageBlock | TableBlock


def pack_part(stored: FeatureSet, codebook: EncoderState, scaling: Standardization) -> ModelBlock:
    """Return the block of a model that makes one feature set's values for new images."""
    if stored.extractor:
        return ImageBlock.pack(stored.extractor, codebook, scaling)
    columns = stored.columns()
    recorded = stored.reading.get("formats", {}) if isinstance(stored, GivenSet) else {}
    formats = [recorded[name] for name in columns] if recorded else []
    return TableBlock(split_pin(stored.spec)[0], columns, dict(codebook), scaling, formats)


def part_record(part: ModelBlock) -> dict[str, Any]:
    """Return what a model file holds of a block, apart from its scaling, which is saved with the pipeline."""
    return {name: value for name, value in asdict(part).items() if name != "scaling"}


def read_part(record: dict[str, Any], scaling: Standardization) -> ModelBlock:
    """Rebuild a block from its `part_record`."""
    record = record | {"scaling": scaling}
    return TableBlock(**record) if "columns" in record else ImageBlock(**record)


def image_parts(parts: Iterable[ModelBlock]) -> list[ImageBlock]:
    """Return the blocks that have an extractor."""
    return [part for part in parts if isinstance(part, ImageBlock)]


def with_values(parts: Sequence[ModelBlock], sources: list[InputImage], table: Any) -> list[InputImage]:
    """Give each image its vector for every table block. `table` is what `read_sheet` reads, or a list of such."""
    given = [part for part in parts if isinstance(part, TableBlock)]
    tables = list(table) if isinstance(table, list | tuple) else [] if table is None else [table]
    if tables and not given:
        raise SpecError(f"{'+'.join(part.spec for part in parts)} needs only the images; leave out the table")
    if not given:
        return sources
    sheets = list(map(read_sheet, tables))
    vectors = zip(*(part.vectors(sources, sheets) for part in given), strict=True)
    return [replace(source, vectors=own) for source, own in zip(sources, vectors, strict=True)]


def all_blocks(parts: Sequence[ModelBlock], blocks: Sequence[Array], sources: Sequence[InputImage]) -> list[Array]:
    """Merge the image blocks with the table blocks, in the model's order. One source may stand for every row."""
    for problem in (each for source in sources for each in source.vectors if isinstance(each, ImageError)):
        raise problem
    count = len(blocks[0]) if blocks else len(sources)
    given = (np.array(vectors) for vectors in zip(*(source.vectors for source in sources), strict=True))
    own = iter(blocks)
    others = (block.repeat(count // len(sources), axis=0) for block in given)
    return [next(own if isinstance(part, ImageBlock) else others) for part in parts]


def _rows(sheet: Sheet, sources: Sequence[InputImage], values: Array) -> list[int | None]:
    """Find each image's row by its file's name. Arrays, and one image alone, may go by position."""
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


def _earlier_format(scaling: Standardization, position: int, median: float | None) -> ColumnFormat:
    """Infer the format of a column of a 0.3.0 model from the mean and the spread that its scaling holds."""
    factor = float(scaling.factor[position])
    spread = 1 / (factor * np.count_nonzero(scaling.factor) ** 0.5) if factor else 0.0
    return EarlierFormat.infer(float(scaling.mean[position]), spread, median)


def _read_number(name: str, cell: Cell, written: ColumnFormat) -> float:
    """Read one cell by the training data's format alone. NaN is a missing value, and `ImageError` a wrong one."""
    try:
        if not isinstance(cell, str):
            return written.checked(cell) if math.isfinite(cell) else math.nan
        return math.nan if is_blank(cell) else written.read(uncapped_age(cell) if is_age(name) else cell)
    except ValueError as error:
        raise ImageError(f"its {name}, '{_text(cell)}', {error}") from None


def _text(cell: Cell) -> str:
    if isinstance(cell, str):
        return cell
    return number_text(cell) if math.isfinite(cell) else ""


def _cells(sheet: Sheet, name: str) -> Sequence[Cell]:
    """Return a column as it came, since a number that never was text needs no interpreting."""
    return sheet.texts(name) if sheet.is_text(name) else sheet.arrays[name].astype(float).tolist()


def _sheet_with_columns(part: TableBlock, sheets: Sequence[Sheet]) -> Sheet:
    """Return the table that has all of a block's imported columns, or raise an error that names the missing ones."""
    sheet = max(sheets, key=lambda sheet: len(set(part.columns).intersection(sheet.names)), default=None)
    present = set(sheet.names if sheet else ())
    lacking = [name for name in part.columns if name not in present]
    if lacking or sheet is None:
        raise SpecError(
            f"{part.spec} needs {some(lacking, 3)} for each image, computed in the same way as the imported values; "
            "give them with --table FILE"
        )
    return sheet


def _imported_vectors(part: TableBlock, sources: Sequence[InputImage], sheets: Sequence[Sheet]) -> Given:
    """Read each image's imported features from the user's table, filling gaps as in training."""
    sheet = _sheet_with_columns(part, sheets)
    matrix = np.full((len(sheet.table.lines), len(part.columns)), np.nan)
    problems: dict[int, ImageError] = {}
    for at, name in enumerate(part.columns):
        if part.formats:
            written = ColumnFormat(**part.formats[at])
        else:
            written = _earlier_format(part.scaling, at, float(part.codebook["medians"][at]) if part.codebook else None)
        plain = _plain_numbers(sheet, name, written)
        if plain is not None:
            matrix[:, at] = plain
            continue
        for row, cell in enumerate(_cells(sheet, name)):
            try:
                matrix[row, at] = _read_number(name, cell, written)
            except ImageError as problem:
                problems.setdefault(row, problem)
    matrix = as_float32(matrix)

    def vector(row: int | None) -> Array | ImageError:
        if row in problems:
            return problems[row]
        if row is None or (gaps := np.isnan(matrix[row])).all():
            return ImageError(f"it has no values in {sheet.table.path.name}")
        if part.codebook:
            return MedianFiller(tuple(part.columns)).encode(matrix[row], part.codebook)
        return np.where(gaps, part.scaling.mean, matrix[row])  # the training rows had no gap, so no median was kept

    return list(map(vector, _rows(sheet, sources, matrix)))


def _plain_numbers(sheet: Sheet, name: str, written: ColumnFormat) -> Array | None:
    """Read a whole column at once if no cell can be a code or have two readings, as is usual for embeddings."""
    if written.missing or (sheet.is_text(name) and written.point != "decimal"):
        return None
    try:
        values = np.array(_cells(sheet, name), float)
        lowest, highest = written.limits or (-math.inf, math.inf)
        for value in values[(values < lowest) | (values > highest)].tolist():
            written.checked(value)
    except ValueError:
        return None
    return values


def _table_vectors(part: TableBlock, sources: Sequence[InputImage], sheets: Sequence[Sheet]) -> Given:
    """Encode each image's table columns, from the user's tables or else from its file's header."""
    encoder = TableEncoder(tuple(part.columns))
    state = part.codebook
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
                cells[at] = _ZEROED_AGE if (fact, header[fact]) == ("age", "0") else header[fact]
        if set(cells) == {None}:
            raise SpecError(
                f"{part.spec} needs each image's {name}; give --table FILE, with the columns "
                f"{some(['file', *part.columns], 12)}"
            )
        read = _number_reader(part, number) if encoder.is_number(state, number) else _category_reader(name, categories)
        filled.append([""] * len(cells))
        for at, cell in enumerate(cells):
            if cell is None:
                problems.setdefault(at, ImageError(f"no table or header gives its {name}"))
                continue
            try:
                filled[-1][at] = read(cell)
            except ImageError as problem:
                problems.setdefault(at, problem)
        if not encoder.is_number(state, number) and (unseen := sorted(set(filled[-1]) - {"", *categories})):
            message = (
                f"the model was trained with the {name} values {some(filter(None, categories))}, and never saw "
                f"{some(unseen)}"
            )
            warnings.warn(message, FeaturekitWarning, stacklevel=2)
    vectors = encode_all(encoder, state, list(np.array(filled).T))
    return [problems.get(at, vector) for at, vector in enumerate(vectors)]


def _number_reader(part: TableBlock, number: int) -> Callable[[Cell], str]:
    """Make the function that turns one cell of a numeric table column into the form that `TableEncoder` takes."""
    encoder = TableEncoder(tuple(part.columns))
    name = part.columns[number]
    median = float(part.codebook[f"median{number}"][0])
    position = encoder.columns(part.codebook).index(name)
    written = encoder.format(part.codebook, number) or _earlier_format(part.scaling, position, median)
    is_adults_age = meaning_of(name) == "age" and median >= ADULT

    def read(cell: Cell) -> str:
        if is_adults_age and _text(cell).upper() == _ZEROED_AGE:
            if "" not in encoder.categories(part.codebook, number):
                raise ImageError(f"its age is {_ZEROED_AGE}, which usually means unknown; give its age with --table")
            return ""
        return _text(_read_number(name, cell, written))

    return read


def _category_reader(name: str, categories: Sequence[str]) -> Callable[[Cell], str]:
    """Make the function that gives one cell the spelling of its training category.

    The most literal spelling that training had wins. If there is none, the cell stays an unseen category.
    """

    def read(cell: Cell) -> str:
        text = _text(cell)
        usual = normalise(cleaned(name, [text])[0])
        spellings = [
            normalise(text),  # `PA` is `pa`
            usual,  # `Male` is `m`, and `n/a` is a blank
            uncapped_age(text),  # `90+` is `90`
            *map(number_text, read_numbers([text]).values()),  # `2,50` is `2.5`
        ]
        return next((spelling for spelling in spellings if spelling in categories), usual)

    return read


def _from_sheets(name: str, sources: Sequence[InputImage], sheets: Sequence[Sheet]) -> list[Cell | None]:
    """Return each image's cell in the first table that has it, or else `None`."""
    cells: list[Cell | None] = [None] * len(sources)
    for sheet in reversed(sheets):
        own = find_among(name, sheet.names)
        if own:
            rows = _rows(sheet, sources, np.array(sheet.texts(own)).reshape(-1, 1))
            column = _cells(sheet, own)
            cells = [cell if row is None else column[row] for cell, row in zip(cells, rows, strict=True)]
    return cells


def _header(source: InputImage, *, always: bool) -> dict[str, str]:
    """Return a DICOM file's header fields. Another file is decoded only if its size or format is wanted."""
    try:
        if not isinstance(source.image, Path) or not (always or image_format(read_start(source.image)) == "DICOM"):
            return {}
        decoded = decode(read_bytes(source.image))
    except (ImageError, OSError):
        return {}
    height, width = decoded.pixels.shape[:2]
    return decoded.facts | {"width": str(width), "height": str(height)}
