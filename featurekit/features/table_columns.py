"""`table:age,sex`: a dataset's own columns as features."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..datasets.dataset import Dataset
from ..datasets.labels.label_leakage import label_meanings, restates_label
from ..datasets.labels.task_detection import are_quantities
from ..datasets.tables.column_detection import USUAL
from ..datasets.tables.columns import column, find_column, meaning_of, numbers
from ..datasets.tables.missing_codes import MissingRules
from ..plugin import Encoder, EncoderState
from ..store import RowSet
from ..support.arrays import Array, Vector
from ..support.errors import SpecError
from ..support.numbers import number_text, read_numbers
from ..support.text import normalise, some, squash, words
from .column_format import ColumnFormat
from .column_screening import IDENTIFIER, leaking_columns

_FEW_CATEGORIES, _MOST_CATEGORIES = 10, 50


def as_cells(values: Sequence[str]) -> list[str]:
    """Return a column in the form that `TableEncoder` takes, so that `058Y` and `58,0`, or `PA` and `pa`, are equal."""
    amounts = numbers(values)
    if amounts is None:
        return list(map(normalise, values))
    return ["" if np.isnan(amount) else number_text(amount) for amount in amounts]


def _as_bytes(record: object) -> Array:
    return np.frombuffer(json.dumps(record).encode(), np.uint8)


def _are_numbers(cells: set[str]) -> bool:
    return len(read_numbers(cells)) == len(cells)


def cell_keys(dataset: Dataset, names: Sequence[str]) -> list[str]:
    """Return each image's key followed by its cells. The key is the row, so nothing stale can be served under it.

    After the cells comes the notation of each column, from which `TableEncoder` learns to read new cells.
    """
    columns = [_feature_column(dataset, name) for name in names]
    notations = [_notation(dataset, name, values) for name, values in zip(names, columns, strict=True)]
    rows = zip(dataset.keys, *map(as_cells, columns), strict=True)
    return [key + json.dumps(cells + notations) for key, *cells in rows]


def _format(dataset: Dataset, name: str, values: Sequence[str]) -> ColumnFormat | None:
    """Describe how a column of numbers is written, or return `None` for categories."""
    amounts = numbers(values)
    if amounts is None:
        return None
    codes = MissingRules.parse(dataset.options.missing).of(name)
    return ColumnFormat.learn(set(values), float(np.nanmin(amounts)), float(np.nanmax(amounts)), codes)


def _notation(dataset: Dataset, name: str, values: Sequence[str]) -> str:
    """Write what a column's comma and point mean, and its missing-value codes, as in `thousands decimal 999`.

    Its lowest and highest values are left out, since each fold takes them from its own rows.
    """
    written = _format(dataset, name, values)
    if written is None:
        return ""
    return " ".join([written.comma, written.point, *map(number_text, written.missing)])


def _feature_column(dataset: Dataset, name: str) -> list[str]:
    """Return a column's values, or refuse it as a feature.

    The label, an id and free text would let a model cheat or memorise.
    """

    def refusal(reason: str) -> SpecError:
        return SpecError(f"table:{name} cannot be a feature of '{dataset.name}': {reason}")

    is_label = refusal("it is the label; leave it out")
    if meaning_of(name) in label_meanings(dataset):
        raise is_label
    patients = [*USUAL["patient"], squash(dataset.options.group_column or "patient")]
    if squash(name) in patients or {"id", "uid"}.intersection(words(find_column(dataset, name) or name)[-1:]):
        raise refusal("it is an id; leave it out")
    values = column(dataset, name)
    known = list(filter(None, values))
    if not known:
        raise refusal("it is blank for every image; fill it in, or leave it out")
    if len(set(known)) > 1 and as_cells(values) == as_cells(dataset.labels):
        raise is_label
    amounts = numbers(values)
    if amounts is None:
        problem = _problem_with_text(dataset, values)
        if problem:
            raise refusal(problem)
        is_copy = restates_label(dataset, name, values)
    else:
        leak = leaking_columns(dataset, [(name, amounts)]).get(name)
        if leak == IDENTIFIER:
            raise refusal(f"its values ({some(known, 3)}) behave like an id, not a measurement; leave it out")
        is_copy = leak is not None
    if is_copy:
        raise refusal(
            "it agrees with the label for all or nearly all images, so it is a copy of the label; leave it out"
        )
    return values


def _problem_with_text(dataset: Dataset, values: list[str]) -> str | None:
    """Say why a column of text cannot be read as a few categories, if it cannot."""
    known = list(filter(None, values))
    distinct = set(known)
    read = read_numbers(known)
    if are_quantities(read.values()) and 2 * len(read) > len(distinct):
        row = next(row for row, value in enumerate(values) if value and value not in read)
        return f"{dataset.ids[row]} has '{values[row]}' among numbers; correct that value, or leave it blank"
    if len(distinct) > min(_MOST_CATEGORIES, max(_FEW_CATEGORIES, len(known) / 2)):
        return (
            f"it has {len(distinct)} different text values ({some(sorted(distinct), 2)}); merge them into a few "
            "categories"
        )
    return None


def require_alike(names: Sequence[str], main: Dataset, other: Dataset) -> None:
    """Refuse a cohort that codes a column in another way, since all its values would count as unknown."""
    for name in names:
        ours, theirs = (set(as_cells(_feature_column(dataset, name))) - {""} for dataset in (main, other))
        if not (_are_numbers(theirs) if _are_numbers(ours) else ours & theirs or meaning_of(name) == "source"):
            shown = sorted(theirs - read_numbers(theirs).keys()) or sorted(theirs)
            raise SpecError(
                f"table:{name} is {some(sorted(ours), 3)} in '{main.name}', but {some(shown, 3)} in '{other.name}'; "
                "write it in the same way in both tables"
            )
        written = _format(main, name, column(main, name))
        if written and (cell := written.first_misread(column(other, name))):
            raise SpecError(
                f"table:{name} has '{cell}' in '{other.name}', which could hold thousands or decimals; "
                "write the column without a thousands separator"
            )


@dataclass(frozen=True)
class CellRows(RowSet):
    """Reads rows back from `cell_keys`. Nothing is stored."""

    folder: Path = Path()
    width: int = 0

    def segments(self) -> list[Path]:
        return []

    def take(self, keys: Sequence[str]) -> Any:
        """Return the cells of each key.

        A plain image key, such as that of an image that has left the dataset, gives blank cells.
        """
        return [np.array(json.loads(key[key.index("[") :]) if "[" in key else [""] * 2 * self.width) for key in keys]


@dataclass(frozen=True)
class TableEncoder(Encoder):
    """Turns a row of cells into numbers, by what the training rows hold.

    A missing number becomes their median. Each of their categories has a column of 1 and 0, so an unseen one is all
    zeros. Where they have blanks, one more column marks a blank.
    """

    names: tuple[str, ...]
    version = 1

    def fit(self, descriptors: Sequence[Array], seed: int) -> EncoderState:
        state: dict[str, Array] = {}
        columns = np.array(descriptors).T.tolist()
        notations = [max(cells) for cells in columns[len(self.names) :]]
        for at, cells in enumerate(columns[: len(self.names)]):
            known = list(filter(None, cells))
            if _are_numbers(set(known)):
                read = {cell: read_numbers([cell])[cell] for cell in set(known)}
                amounts = [read[cell] for cell in known] or [0.0]
                state[f"median{at}"] = np.array([np.median(amounts)])
                if notations and notations[at]:
                    comma, point, *codes = notations[at].split()
                    written = ColumnFormat(comma, point, list(map(float, codes)), [min(amounts), max(amounts)])
                    state[f"format{at}"] = _as_bytes(asdict(written))
                cells = [cell for cell in cells if not cell]
            state[f"categories{at}"] = _as_bytes(sorted(set(cells)))
        return state

    def encode(self, descriptors: Array, state: EncoderState) -> Vector:
        values: list[float] = []
        for at, cell in enumerate(descriptors.tolist()[: len(self.names)]):
            median = state.get(f"median{at}")
            if median is not None:
                values.append(read_numbers([cell]).get(cell, median[0]))
            values += [cell == category for category in self.categories(state, at)]
        return np.array(values, np.float32)

    def columns(self, state: EncoderState | None = None) -> list[str]:
        """Return the table's columns or, given what was learned, the name of each value."""
        if state is None:
            return list(self.names)
        columns = []
        for at, name in enumerate(self.names):
            if self.is_number(state, at):
                columns.append(name)
            columns += [f"{name}={each}" if each else f"{name}_missing" for each in self.categories(state, at)]
        return columns

    @staticmethod
    def is_number(state: EncoderState, at: int) -> bool:
        return f"median{at}" in state

    @staticmethod
    def format(state: EncoderState, at: int) -> ColumnFormat | None:
        """Return how a column of numbers was written, or `None` if the state does not record it."""
        return ColumnFormat(**json.loads(state[f"format{at}"].tobytes())) if f"format{at}" in state else None

    @staticmethod
    def categories(state: EncoderState, at: int) -> list[str]:
        """Return the cells that have a column of their own. The blank is one, if the training rows have it."""
        return list(json.loads(state[f"categories{at}"].tobytes()))


@dataclass(frozen=True)
class MedianFiller(Encoder):
    """Fills the gaps in a row of numbers with the medians of the training rows."""

    names: tuple[str, ...]
    version = 1

    def fit(self, descriptors: Sequence[Array], seed: int) -> EncoderState:
        rows = np.array(descriptors)
        rows[:, np.isnan(rows).all(axis=0)] = 0
        return {"medians": np.nanmedian(rows, axis=0)}

    def encode(self, descriptors: Array, state: EncoderState) -> Vector:
        return np.where(np.isnan(descriptors), state["medians"], descriptors)

    def columns(self) -> list[str]:
        return list(self.names)
