"""Work out what kind of task some labels pose, and write them in that task's form."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Literal, get_args

from ...support.errors import FeaturekitError, SpecError, unknown
from ...support.numbers import number_text, read_numbers
from ...support.text import normalise, shortened, some, squash, words
from ..tables.missing_codes import codes_among, is_usual_code
from .finding_lists import NO_FINDING, Place, finding_names, findings_of
from .selection import is_negative

Task = Literal["binary", "multiclass", "multilabel", "regression"]

_MOST_CODES, _MOST_FRACTIONS = 10, 3
"""Up to this many distinct numbers are the codes of classes; fewer, if some are not whole."""
_NEGATION = {
    "no",
    "not",
    "non",
    "without",
    "negative",
    "neg",
    "free",
    "absent",
    "normal",
    "healthy",
    "control",
    "other",
}


def task_options(task: str | None, positive: str | None) -> dict[str, str | None]:
    """Return the `task` and `positive` options that `add` was given.

    They replace the earlier ones together, since either can imply the other.
    """
    if task and task not in get_args(Task):
        raise unknown("task", task, list(get_args(Task)))
    if positive and task not in (None, "binary"):
        raise SpecError(f"--positive makes the task binary, so it cannot be used with --task {task}; give one of them")
    return {"task": task, "positive": positive or None} if task or positive else {}


def task_of(labels: Collection[str], given: Task | None = None, positive: str | None = None) -> Task:
    """Return the task that was given, or else the one that the labels pose.

    >>> task_of(["a", "b"]), task_of(["0", "1", "2"]), task_of(["a|b", "a"]), task_of(["1", "2.5", "3", "7"])
    ('binary', 'multiclass', 'multilabel', 'regression')
    """
    if given or positive:
        return given or "binary"
    distinct = set(labels) - {""}
    if has_lists(distinct):
        return "multilabel"
    with suppress(ValueError):
        if are_quantities(list(map(float, distinct))):
            return "regression"
    return "binary" if len(distinct) == 2 else "multiclass"


def has_lists(labels: Collection[str]) -> bool:
    return any("|" in label for label in labels)


def are_quantities(values: Collection[float]) -> bool:
    """Return True for numbers that measure something, and false for a few codes."""
    distinct = set(values)
    return len(distinct) > (_MOST_CODES if all(value % 1 == 0 for value in distinct) else _MOST_FRACTIONS)


def plain_positive(classes: Collection[str]) -> str:
    """Return the one of two classes that the other's name shows to be positive, or "" if that is not plain.

    >>> plain_positive(["TB", "non-TB"]), plain_positive(["normal", "not normal"]), plain_positive(["viral", "septic"])
    ('TB', 'not normal', '')
    """

    def rank(name: str) -> int:
        if is_negative(name):
            return 0
        negated = any(re.fullmatch(f"no[nt]?{squash(other)}", squash(name)) for other in classes)
        return 1 if negated or _NEGATION.intersection(words(name)) or name.endswith("-") else 2

    return max(classes, key=rank) if len(set(map(rank, classes))) > 1 else ""


def positive_of(labels: Sequence[str], given: str | None) -> str:
    """Return the positive class of a binary task: the given one, the plain one, or else the rarer."""
    counts = Counter(filter(None, labels))
    if given:
        return find_class(given, counts) or given
    return plain_positive(counts) or min(sorted(counts), key=counts.__getitem__, default="")


def find_class(name: str, classes: Collection[str]) -> str | None:
    """Return the class that `name` spells. Signs count where they tell two classes apart, as in `-1` and `1`."""
    for form in (normalise, squash):
        if form(name) and len(same := [each for each in classes if form(each) == form(name)]) == 1:
            return same[0]
    return None


def choices(labels: Sequence[str], findings: Sequence[str]) -> list[str]:
    """List what can be set against the rest: the findings if there are any, or else the classes."""
    return [*findings, NO_FINDING] if findings else sorted(set(labels) - {""})


def against_rest(labels: Sequence[str], name: str, *, findings: bool) -> list[str]:
    """Relabel each image as `name` or `not name`, or as "" where that is unknown."""

    def has(label: str) -> bool | None:
        if not findings:
            return label == name
        states = findings_of(label)
        if name == NO_FINDING:
            return False if any(states.values()) else None if states else True
        return states.get(name, False)

    text = {True: name, False: f"not {name}", None: ""}
    meaning = {label: label and text[has(label)] for label in set(labels)}
    return [meaning[label] for label in labels]


def as_binary(labels: list[str], positive: str | None, *, findings: bool) -> list[str]:
    """Keep two classes as they are, or else set `positive` against the rest."""
    known = choices(labels, finding_names(labels) if findings else [])
    if not positive:
        if len(known) > 2:
            raise FeaturekitError(
                f"--task binary needs two classes, and there are {len(known)} ({some(map(shortened, known), 8)}); "
                "give --positive CLASS to compare one class with all the others"
            )
        return labels
    name = find_class(positive, known)
    if name is None:
        listed = some(map(shortened, known), 15)
        raise FeaturekitError(f"--positive: no image has the label '{positive}'; choose from {listed}")
    return against_rest(labels, name, findings=findings) if findings or len(known) > 2 else labels


def refuse_missing_codes(labels: list[str], place: Place, confirmed: Collection[float]) -> None:
    """Stop at a numeric label such as 999 among scores of 0 to 18, unless the user has `confirmed` that it is real."""
    codes = [code for code in codes_among(labels) if code not in confirmed]
    if not codes:
        return
    values = read_numbers(filter(None, labels))
    others = set(values.values()) - set(codes)
    if not are_quantities(others):  # 9 and -1 are ordinary names for a class
        codes = list(filter(is_usual_code, codes))
    if codes:
        rows = [next(row for row, label in enumerate(labels) if values.get(label) == code) for code in codes]
        cells = [labels[row] for row in rows]
        unlabel = " ".join(f"--map '{cell}='" for cell in cells)
        raise FeaturekitError(
            f"{place(rows[0])}: the label '{cells[0]}' looks like a code for a missing value, since the others run "
            f"from {min(others):g} to {max(others):g}. If it is one, add the folder with {unlabel} and any earlier "
            f"--map. If it is real, give --map '{cells[0]}={cells[0]}'"
        )


def as_numbers(labels: list[str], place: Place, *, required: bool) -> list[str]:
    """Rewrite labels that are quantities so that `float` reads them. Others stay, unless numbers are `required`."""
    values = read_numbers(filter(None, labels))
    texts = [row for row, label in enumerate(labels) if label and label not in values]
    if not required and not (are_quantities(values.values()) and 2 * len(texts) < sum(map(bool, labels))):
        return labels
    if texts:
        text = shortened(labels[texts[0]])
        raise FeaturekitError(
            f"{place(texts[0])}: the label '{text}' is not a number; correct it, leave it unlabelled with "
            f"--map '{text}=', or give --task multiclass if the labels are classes"
        )
    return [label and number_text(values[label]) for label in labels]
