"""Find patients and labels in file names: by the user's pattern, or by the naming of a well-known collection."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ..support.errors import FeaturekitError, SpecError
from ..support.text import some

_IN_NAME = r"(?=[^/]*$)"
_NAMINGS = [
    (collection, re.compile(pattern, re.IGNORECASE))
    for collection, pattern in [
        ("NIH", rf"(?<![a-z\d])(000\d{{5}})_\d{{3}}(?!\d){_IN_NAME}"),
        ("CheXpert", r"(patient\d{5})[/_-]study\d+[/_-]view\d"),
        ("MIMIC-CXR", r"(?<![a-z\d])p(1\d{7})[/_-]s5\d{7}(?!\d)"),
        ("BIMCV", r"(?<![a-z\d])(sub-[a-z]*\d+)[/_]ses-"),
        ("Kermany", rf"(person\d+)_(?:bacteria|virus)_\d{_IN_NAME}"),
        ("Kermany", rf"(?<![a-z\d])((?:bacteria|virus|normal)-\d{{4,}})-\d{{4}}(?!\d){_IN_NAME}"),
        ("Kermany", rf"(?<![a-z\d])((?:normal2-)?im-\d{{4}})-0\d{{3}}(?!\d)(?!.*\.dcm){_IN_NAME}"),
    ]
]
_ROBOFLOW = re.compile(r"([^/]+)\.rf\.[0-9a-z]{6,}[^/]*$", re.IGNORECASE)
_MOST_NAMESAKES = 3


class Named(NamedTuple):
    collection: str = ""
    patient: str = ""


def recognise(ids: Sequence[str]) -> list[Named]:
    """The collection that each image's name comes from, and its patient there.

    >>> recognise(["a/00000005_000_png.rf.0a1b2c3d.jpg", "b/other.png"])
    [Named(collection='NIH', patient='00000005'), Named(collection='', patient='')]
    """
    found = [_recognise(image) for image in ids]
    # OsiriX and Horos call the first image of every export IM-0001-0001, so there it is no patient.
    exported = {row: ids[row].rpartition("/")[2] for row, named in enumerate(found) if named.patient.startswith("im-")}
    if max(Counter(exported.values()).values(), default=0) > _MOST_NAMESAKES:
        return [Named() if row in exported else named for row, named in enumerate(found)]
    return found


def _recognise(image: str) -> Named:
    for collection, pattern in _NAMINGS:
        if match := pattern.search(image):
            return Named(collection, match[1].lower())
    return Named()


def originals(ids: Sequence[str]) -> list[str]:
    """For an image that Roboflow exported, perhaps as one of several augmentations, the name that it had before."""
    matches = (_ROBOFLOW.search(image) if ".rf." in image.lower() else None for image in ids)
    return [f"roboflow:{match[1].partition('.rf.')[0]}" if match else "" for match in matches]


def apply_pattern(ids: Sequence[str], pattern: str, option: str = "--group-pattern") -> list[str]:
    """Of each name, the pattern's first group, or its whole match. A pattern with a slash sees the folders."""
    try:
        expression = re.compile(pattern)
    except re.error as error:
        raise SpecError(f"{option} '{pattern}' is no regular expression: {error}") from None
    matches = [expression.search(image if "/" in pattern else image.rpartition("/")[2]) for image in ids]
    if not any(matches):
        raise FeaturekitError(f"{option} '{pattern}' matches no name, such as {some(ids, 2)}; correct it")
    return [next(filter(None, match.groups()), match[0]) if match else "" for match in matches]
