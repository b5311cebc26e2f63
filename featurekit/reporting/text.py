"""Wording that the page, the tables and the figures share."""

import re
from collections.abc import Iterable

from ..evaluation.plan import TEST_SPLIT, Plan
from ..support.display import printable

_FOLDERS = re.compile(r"""(?<![^=\s'"(])(?:[A-Za-z]:)?[\\/](?=\S)[^=]*[\\/]""")


def without_folders(text: str) -> str:
    """Cut the absolute paths in a spec or an error message down to their file names.

    >>> without_folders("onnx:path=/home/jo smith/net.onnx+lbp")
    'onnx:path=net.onnx+lbp'
    """
    return _FOLDERS.sub("", text)


def short(text: str, most: int = 30) -> str:
    """Text that fits in a figure."""
    text = printable(text)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[len(text) - most // 2 + 1 :]}"


def listed(items: Iterable[object]) -> str:
    """`a, b and c`."""
    *others, last = map(str, items)
    return f"{', '.join(others)} and {last}" if others else last


def part_title(plan: Plan, on: str) -> str:
    """What to call the data that an `on` argument names."""
    if on == TEST_SPLIT:
        return "Test split"
    if on in plan.tests:
        return f"External cohort “{on}”"
    return "Holdout" if plan.scheme.holdout else "Cross-validation"


def part_slug(plan: Plan, on: str) -> str:
    """The same for file names, which take nothing from the user."""
    return "test" if on == TEST_SPLIT else "external" if on in plan.tests else "validation"
