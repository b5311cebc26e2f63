"""The columns of datasets' tables and headers: as a typed DataFrame, and as the subject of `where` conditions."""

import re
from collections.abc import Sequence
from itertools import accumulate
from typing import TYPE_CHECKING, Any

import numpy as np

from ..datasets.dataset import Dataset
from ..datasets.labels.finding_lists import NO_FINDING, finding_matrix, findings_of
from ..datasets.labels.label_leakage import label_meanings
from ..datasets.labels.selection import Condition
from ..datasets.tables.column_detection import USUAL
from ..datasets.tables.columns import all_columns, cleaned, find_column, meaning_of, numbers
from ..datasets.tables.identifiers import is_identifier
from ..datasets.tables.privacy import is_identifying
from ..support.arrays import Array
from ..support.errors import SpecError
from ..support.text import find_name, some, squash, words

if TYPE_CHECKING:
    import pandas as pd

_STANDARD_NAMES = ("age", "sex", "view")
_RESERVED_NAMES = ("id", "label", "group", "dataset")
"""The columns that featurekit adds. A table's column of such a name gets the prefix `table:`."""
_IDENTIFYING_WORD = re.compile(r"[a-z]*uid|ids?|identifier|accession|pseudonym|url|path|filename|date|datetime")
_MOST_WORDS = 8
"""A column with longer cells is free text, which may name anybody."""


def metadata_frame(parts: Sequence[tuple[Dataset, list[int]]]) -> "pd.DataFrame":
    """Tabulate some rows of each dataset. With several datasets, the column `dataset` says which."""
    import pandas as pd

    tables = [_shown_columns(dataset) for dataset, _ in parts]
    spelling: dict[str, str] = {}
    for table in tables:
        for name in table:
            spelling.setdefault(squash(name), name)
    count = sum(len(rows) for _, rows in parts)
    cells = {name: [""] * count for name in spelling.values()}
    starts = accumulate((len(rows) for _, rows in parts), initial=0)
    for table, (_, rows), start in zip(tables, parts, starts, strict=False):
        for name, values in table.items():
            cells[spelling[squash(name)]][start : start + len(rows)] = [values[row] for row in rows]
    columns = {name: _typed(cleaned(name, values)) for name, values in cells.items()}
    if len(parts) > 1:
        columns = {"dataset": pd.Categorical([dataset.name for dataset, rows in parts for _ in rows])} | columns
    return pd.DataFrame(columns, index=pd.RangeIndex(count))


def _shown_columns(dataset: Dataset) -> dict[str, list[str]]:
    """Return the columns that have values and identify nobody, by their names in the metadata."""
    standard = {find_column(dataset, name): name for name in _STANDARD_NAMES}
    columns = {name: values for name, values in all_columns(dataset).items() if name != "split" and any(values)}
    shown = {}
    for own, values in columns.items():
        if own not in standard and own != "source" and _identifies(dataset, own, values):
            continue
        name = standard.get(own, own.removeprefix("file:"))
        if name != own and own not in standard and (find_name(name, columns) or name in standard.values()):
            name = own  # the table has a column of that name, so the header's keeps its prefix
        shown[f"table:{name}" if squash(name) in _RESERVED_NAMES else name] = values
    return shown


def _identifies(dataset: Dataset, name: str, values: list[str]) -> bool:
    """Return True for a column of names, ids, dates, paths or free text."""
    if name.startswith("file:"):  # identifying header fields are never stored
        return False
    if is_identifying(name) or squash(name) in USUAL["patient"] or any(map(_IDENTIFYING_WORD.fullmatch, words(name))):
        return True
    amounts = numbers(values)
    if amounts is not None:
        return is_identifier(name, amounts, np.array(dataset.groups), np.array(dataset.labels))
    distinct = set(values) - {""}
    is_mostly_distinct = len(distinct) > max(10, len(set(dataset.groups)) / 2)
    return is_mostly_distinct or any(len(value.split()) > _MOST_WORDS for value in distinct)


def _typed(values: list[str]) -> Any:
    """Return whole numbers, numbers with NaN for a blank, or categories."""
    import pandas as pd

    amounts = numbers(values)
    if amounts is None:
        return pd.Categorical([value or None for value in values])
    return amounts.astype(np.int64) if (amounts % 1 == 0).all() else amounts


def matching_rows(datasets: Sequence[Dataset], where: Sequence[str]) -> list[Array]:
    """Mark, in each dataset, the images that meet every `COLUMN=A,B` condition."""
    passing = np.ones(sum(map(len, datasets)), bool)
    for condition in map(Condition.parse, where):
        readings = [_readings(dataset, condition.column) for dataset in datasets]
        depth = max(map(len, readings))
        joined = [[cell for own in readings for cell in own[at % len(own)]] for at in range(depth)]
        passing &= condition.test(*joined)
    if not passing.any():
        raise SpecError(f"no image meets all of {some(where)}; leave one of them out")
    return np.split(passing, np.cumsum([len(dataset) for dataset in datasets])[:-1])


def _readings(dataset: Dataset, name: str) -> list[list[str]]:
    """Return the forms of a column in which a condition's values are sought."""
    finding = find_name(name, dataset.findings)
    if finding:
        states = finding_matrix(dataset.labels, [finding])[:, 0]
        return [["" if np.isnan(state) else str(int(state)) for state in states]]
    if squash(name) == "label" or meaning_of(name) in label_meanings(dataset):
        return [dataset.labels, *_single_findings(dataset)]
    own = find_column(dataset, name)
    columns = all_columns(dataset)
    if own is None:
        known = some(["label", *columns], 20)
        raise SpecError(f"where: the dataset '{dataset.name}' has no column '{name}'; its columns are {known}")
    return [cleaned(own, columns[own]), columns[own]]


def _single_findings(dataset: Dataset) -> list[list[str]]:
    """Return, for each finding, its name where it is present and the image's whole label elsewhere."""
    states = {label: findings_of(label) for label in set(dataset.labels) - {NO_FINDING}} if dataset.findings else {}
    return [
        [finding if states.get(label, {}).get(finding) else label for label in dataset.labels]
        for finding in dataset.findings
    ]
