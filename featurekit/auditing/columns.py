"""Read a column of text: is it an id, the label again, or a fact that a classifier can be given?"""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from ..plugin import Array
from ..support.text import normalise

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


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def is_circumstance(name: str) -> bool:
    """True if the name says where, how or of whom an image was taken."""
    return any(map(_CIRCUMSTANCE.fullmatch, _words(name)))


def is_id(values: Sequence[str], groups: Sequence[int]) -> bool:
    """True if hardly any value is found in two groups. A measurement with decimals is no id."""
    spread = Counter(value for value, _ in set(zip(values, groups, strict=True)) if value)
    if all(map(_NUMBER.fullmatch, spread)) and any("." in value for value in spread):
        return False
    return len(spread) >= len(set(groups)) / 2 and sum(count == 1 for count in spread.values()) >= 0.95 * len(spread)


def is_label(name: str, values: Sequence[str], labels: Sequence[str]) -> bool:
    """True for the label in other words: named like one, made of class names, or one value for each class."""
    if is_circumstance(name):
        return False
    words, classes = _words(name), set(labels)
    named = any(map(_DIAGNOSIS.fullmatch, words)) or any(_words(label) == words for label in classes)
    pairs = Counter(zip(values, labels, strict=True))
    echoes = sum(count for (value, label), count in pairs.items() if len(label) > 2 and normalise(label) in value)
    return named or echoes > len(values) / 2 or len(pairs) == len(classes)


def as_features(values: Sequence[str]) -> Array:
    """Numbers as their ranks, and the commonest values of any other column as indicators. A blank is a value."""
    counts = Counter(values)
    numbers = {value: float(value.replace(",", ".")) for value in counts if _NUMBER.fullmatch(value)}
    ranks = {value: rank for rank, value in enumerate(sorted(numbers, key=numbers.__getitem__))}
    common = [value for value, _ in counts.most_common() if value not in ranks][:_CATEGORIES]
    return np.array([[ranks.get(value, -1), *(value == each for each in common)] for value in values], np.float32)
