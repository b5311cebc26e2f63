"""The label of an image that may have several findings.

It joins the findings that are present with `|`, and follows an unknown one with `?`: `Edema|Cardiomegaly?`.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from ...support.arrays import Array
from ...support.errors import FeaturekitError
from ...support.numbers import number_text, read_numbers
from ...support.text import find_name, is_missing, normalise, shortened, squash, tidy
from .selection import is_nothing as is_nothing
from .selection import map_labels, split_rules

NO_FINDING = "No Finding"
_CELLS: dict[str, bool | None] = (
    dict.fromkeys(["1", "yes", "y", "true", "t", "positive", "pos", "present", "x", "+"], True)
    | dict.fromkeys(["0", "no", "n", "false", "f", "negative", "neg", "absent", "-"], False)
    | dict.fromkeys(["", "unknown"])
)

Place = Callable[[int], str]
"""Says where a row's label comes from, for a message."""


def is_present(cell: str) -> bool:
    """Return True if a cell in a finding's column says that the image has it."""
    return _CELLS.get(normalise(cell)) is True


def findings_of(label: str) -> dict[str, bool | None]:
    """Return the findings that a label names: `True` if present and `None` if unknown. All others are absent.

    >>> findings_of("Edema|Mass?"), findings_of("No Finding")
    ({'Edema': True, 'Mass': None}, {})
    """
    return _merged(
        (part.strip().rstrip("? "), None if part.rstrip().endswith("?") else True) for part in label.split("|")
    )


def _merged(states: Iterable[tuple[str, bool | None]]) -> dict[str, bool | None]:
    """Merge several statements about each finding. Presence outweighs doubt, and doubt outweighs absence."""
    merged: dict[str, bool | None] = {}
    for name, state in states:
        if name and state is not False and not is_nothing(name):
            merged[name] = merged.get(name) or state
    return merged


def _label(states: Iterable[tuple[str, bool | None]]) -> str:
    """Write the states of some findings as a label, with those that are present first."""
    ordered = sorted(_merged(states).items(), key=lambda item: (not item[1], item[0]))
    return "|".join(name if present else f"{name}?" for name, present in ordered) or NO_FINDING


def finding_names(labels: Iterable[str]) -> list[str]:
    """Return every finding that the labels name, sorted."""
    return sorted({name for label in set(labels) for name in findings_of(label)})


def finding_matrix(labels: Sequence[str], findings: Sequence[str]) -> Array:
    """Convert labels to a float32 array of shape (images, findings).

    A value is 1 if the finding is present, 0 if it is absent, and NaN if it is unknown, as in an unlabelled image.

    >>> finding_matrix(["Edema|Mass?", "No Finding", ""], ["Edema", "Mass"]).tolist()
    [[1.0, nan], [0.0, 0.0], [nan, nan]]
    """
    distinct = {label: row for row, label in enumerate(dict.fromkeys(labels))}
    rows = np.full((len(distinct), len(findings)), np.nan, np.float32)
    for label in filter(None, distinct):
        states = {normalise(name): state for name, state in findings_of(label).items()}
        rows[distinct[label]] = [states.get(normalise(name), False) for name in findings]
    return rows[[distinct[label] for label in labels]]


def finding_labels(matrix: Array, findings: Sequence[str]) -> list[str]:
    """Convert a matrix of findings to labels. This is the inverse of `finding_matrix`.

    >>> finding_labels(np.array([[1, np.nan], [0, 0], [np.nan, np.nan]]), ["Edema", "Mass"])
    ['Edema|Mass?', 'No Finding', '']
    """
    states = np.where(np.isnan(matrix), np.array(None), matrix > 0)
    return _row_labels(findings, list(map(tuple, states)))


def _row_labels(findings: Sequence[str], rows: Sequence[tuple[bool | None, ...]]) -> list[str]:
    """Write each row of states as a label. A row that is wholly unknown gives a blank."""
    label = {row: "" if set(row) == {None} else _label(zip(findings, row, strict=True)) for row in set(rows)}
    return [label[row] for row in rows]


def from_lists(cells: Sequence[str], rules: Sequence[str] = (), separators: str = "|") -> list[str]:
    """Read labels from cells such as `Mass|Edema` or `['mass', 'edema']`. The `--map` rules act on single findings."""
    whole, rules = split_rules(rules, lambda old: is_missing(old) or "|" in old)
    cells = map_labels(cells, whole)
    parts = {cell: _split(cell, separators) for cell in dict.fromkeys(cells)}
    names = [part.rstrip("? ") for listed in parts.values() for part in listed]
    renamed = dict(zip(names, map_labels(names, rules), strict=True))
    label = {
        cell: cell and _label((renamed[part.rstrip("? ")], None if part.endswith("?") else True) for part in listed)
        for cell, listed in parts.items()
    }
    return [label[cell] for cell in cells]


def listed_findings(cell: str, separators: str) -> list[str]:
    """Return the names in a list of findings, as they are written."""
    return [part.rstrip("? ") for part in _split(cell, separators)]


def _split(cell: str, separators: str) -> list[str]:
    """Split a cell into the names of its findings. It may be written as a Python list."""
    if cell.startswith("[") and cell.endswith("]"):
        return [tidy(part.strip(" '\"")) for part in re.split(f"[{separators}]", cell[1:-1])]
    return list(map(tidy, re.split(f"[{separators}]", cell)))


def from_columns(
    columns: Mapping[str, Sequence[str]], rules: Sequence[str], place: Place, images: Sequence[str]
) -> tuple[list[str], list[str]]:
    """Read the labels and the findings' names from a column for each finding.

    The `--map` rules act on cells, or rename a finding.

    A row that names none of the `images`, such as one of totals, may hold anything.
    """
    renaming, rules = split_rules(rules, lambda old: bool(squash(old) and find_name(old, columns)))
    names = [name.replace("|", "/").rstrip("? ") for name in map_labels(list(columns), renaming)]
    distinct = list(dict.fromkeys(cell for values in columns.values() for cell in values))
    codes = {cell: number_text(value) for cell, value in read_numbers(distinct).items() if value in (-1, 0, 1)}
    meaning = dict(
        zip(distinct, map(normalise, map_labels([codes.get(cell, cell) for cell in distinct], rules)), strict=True)
    )
    wrong = {cell for cell in distinct if meaning[cell] not in _CELLS}
    for name, values in columns.items() if wrong else ():
        for row, cell in enumerate(values):
            if cell in wrong and images[row]:
                raise FeaturekitError(
                    f"column '{name}', {place(row)}: '{shortened(cell)}' is neither 1 nor 0; "
                    f"give --map '{shortened(codes.get(cell, normalise(cell)))}=' if it is unknown, or map it to 1 or 0"
                )
    rows = list(zip(*([_CELLS.get(meaning[cell]) for cell in values] for values in columns.values()), strict=True))
    kept = [at for at, name in enumerate(names) if name and not is_nothing(name)]
    clear = [at for at, name in enumerate(names) if is_nothing(name)]
    states = {row: tuple(bool(row[at]) if any(row[n] for n in clear) else row[at] for at in kept) for row in set(rows)}
    findings = [names[at] for at in kept]
    return _row_labels(findings, [states[row] for row in rows]), sorted(set(findings))


def voted(labels: Sequence[str]) -> str:
    """Merge several readers' labels by majority. A finding on which they are evenly divided is unknown."""
    readings = [findings_of(label) for label in labels if label]
    leads = {
        name: sum({True: 1, None: 0, False: -1}[reading.get(name, False)] for reading in readings)
        for name in finding_names(labels)
    }
    return _label((name, lead > 0 if lead else None) for name, lead in leads.items()) if readings else ""
