"""Recognise a label column whose values are no classes: reports, run-length codes, boxes, ids or lists of findings."""

import re
import shlex
from collections import Counter
from collections.abc import Callable, Sequence

from ...support.text import is_placeholder, label_form, shortened, some
from ..tables.column_detection import Columns, possible_labels
from .selection import OTHERS, is_negative

_MOST_NAMES, _MOST_TEXTS = 20, 2
"""Up to this many short names, or this many long texts, may be classes even if each has a single row."""
_TEXT = re.compile(r"\S+( \S+){5,}|\d+( \d+)+")
"""Six words or more, or a run-length code."""
_REGION = re.compile(r"([^\W\d]+ )?[\d.]+( [^\W\d]+| [\d.]+){3,}|\d+ \d+")
"""A run-length code, or boxes such as `opacity 1 789.3 582.4 1815.9 2499.7`."""


def has_semicolon_lists(labels: Sequence[str]) -> bool:
    """Return True if many different labels are combinations of fewer names, such as `Cardiomegaly;Opacity`."""
    distinct = set(labels)
    lists = [label for label in distinct if ";" in label.rstrip("; ")]
    if len(lists) <= _MOST_NAMES:
        return False
    counts = Counter(label_form(name) for label in distinct for name in label.split(";"))
    return 2 * len(counts) <= counts.total()


def free_text_problem(labels: Sequence[str], where: str, other_columns: Callable[[], Columns]) -> str:
    """Return a message if most rows have a label of their own, apart from a common one such as `-1`, or else a blank.

    `labels` has one value for each row of the table. `other_columns` gives those that could be the label instead.
    """
    counts = Counter(filter(None, labels))
    common, count = next(iter(counts.most_common(1)), ("", 0))
    others = [label for label in counts if label != common or count == 1]
    is_text = 2 * sum(_TEXT.fullmatch(label) is not None for label in others) > len(others)
    if len(others) <= (_MOST_TEXTS if is_text else _MOST_NAMES) or 2 * len(others) <= sum(
        counts[label] for label in others
    ):
        return ""
    remedies = []
    negative = next(filter(is_negative, counts), None)
    are_regions = all(_REGION.fullmatch(label) or is_negative(label) for label in others)
    if negative is not None:
        remedies.append(f"--map '{OTHERS}=positive' if every value but '{negative}' is positive")
    elif are_regions and "" in labels:
        remedies.append(f"--map =negative --map '{OTHERS}=positive' if a blank means that there is no region")
    if not (are_regions and remedies):
        remedies.append(_other_label(other_columns()))
    return (
        f"{where} has {len(counts)} different values in {counts.total()} rows, such as '{shortened(others[0])}', so "
        f"they cannot be classes; give {', or '.join(remedies)}"
    )


def _other_label(columns: Columns) -> str:
    """Suggest another label column. One that has a value such as `normal` is likeliest, and then one of few values."""

    def unlikeliness(name: str) -> tuple[bool, int]:
        values = set(columns[name])
        return not any(is_negative(value) and not is_placeholder(label_form(value)) for value in values), len(values)

    names = [shlex.quote(name) for name in sorted(possible_labels(columns), key=unlikeliness)]
    if not names:
        return "another --label-column"
    return f"--label-column {names[0]}" + (f" (or {some(names[1:])})" if names[1:] else "")
