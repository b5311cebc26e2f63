"""Read a column of text: is it an identifier, a restatement of the label, or a fact that a classifier can be given?"""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from ..plugin import Array
from ..support.text import normalise, words

VERSION = 1
"""Part of each column's cache key. Raise it when `as_features` changes."""
_CATEGORIES = 64
_CIRCUMSTANCE = re.compile(
    r"(site|hospital|institution|cent(er|re)|source|repo|collection|dataset|location|country|scanner|device|machine"
    r"|vendor|manufacturer|modality|view|projection|position|portable|spacing|width|height|date|year|sex|gender|age"
    r"|batch|station|protocol|detector|ward|department)s?"
)
_DIAGNOSIS = re.compile(r"(label|class|target|finding|diagnos[ie]s|disease|pathology|category|subtype|icd\d*)(e?s)?")
_NUMBER = re.compile(r"[+-]?(\d{1,18}([.,]\d*)?|[.,]\d+)(e[+-]?1?\d)?")


def is_circumstance(name: str) -> bool:
    """True if the name says where, how or of whom an image was taken."""
    return any(map(_CIRCUMSTANCE.fullmatch, words(name)))


def is_id(values: Sequence[str], groups: Sequence[int]) -> bool:
    """True if hardly any value occurs in two groups. A measurement with decimals is no id."""
    groups_with = Counter(value for value, _ in set(zip(values, groups, strict=True)) if value)
    if all(map(_NUMBER.fullmatch, groups_with)) and any("." in value for value in groups_with):
        return False
    unshared = sum(count == 1 for count in groups_with.values())
    return len(groups_with) >= len(set(groups)) / 2 and unshared >= 0.95 * len(groups_with)


def is_label(name: str, values: Sequence[str], labels: Sequence[str]) -> bool:
    """True for a column that restates the label: named like one, made of class names, or one value for each class."""
    if is_circumstance(name):
        return False
    name_words, classes = words(name), set(labels)
    named = any(map(_DIAGNOSIS.fullmatch, name_words)) or any(words(label) == name_words for label in classes)
    pairs = Counter(zip(values, labels, strict=True))
    mentions = sum(count for (value, label), count in pairs.items() if len(label) > 2 and normalise(label) in value)
    return named or mentions > len(values) / 2 or len(pairs) == len(classes)


def as_features(values: Sequence[str]) -> Array:
    """Numbers as their ranks, and the commonest values of any other column as indicators. A blank is a value."""
    counts = Counter(values)
    numbers = {value: float(value.replace(",", ".")) for value in counts if _NUMBER.fullmatch(value)}
    ranks = {value: rank for rank, value in enumerate(sorted(numbers, key=numbers.__getitem__))}
    common = [value for value, _ in counts.most_common() if value not in ranks][:_CATEGORIES]
    return np.array([[ranks.get(value, -1), *(value == each for each in common)] for value in values], np.float32)
