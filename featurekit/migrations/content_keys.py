"""Mark the content keys of the files from which featurekit 0.2.0 read other pixels.

A content key is normally the hash of a file. Every cache goes by this key, so a corrected decoder costs only the rows
of the files that it reads differently.
"""

from collections.abc import Container, Iterable

from ..support.hashing import digest

_KEPT = 48
"""Digits of the hash that a marked key keeps, so that it sorts into the same folds and still names its file."""
_MARK = digest("revised pixels", 1)[_KEPT:]


def revised_key(key: str) -> str:
    """Return the key of a file from which featurekit 0.2.0 read other pixels."""
    return key[:_KEPT] + _MARK


def marked_key(key: str, reading: str) -> str:
    """Return the key of a file that can be read in several ways, such as a mask. `reading` says which."""
    return key[:_KEPT] + digest(reading)[_KEPT:]


def mark_of(key: str) -> str:
    """Return the part of a key that a mark replaces."""
    return key[_KEPT:]


def same_file(key: str, other: str) -> bool:
    """Return True if two content keys, or a key and a file's hash, stand for the same bytes."""
    return key[:_KEPT] == other[:_KEPT]


def regraded_key(key: str) -> str:
    """Return the `contrast=none` row key of an image for which featurekit 0.2.0 took another depth."""
    return digest(key, "stated depth")


def current_keys(keys: Iterable[str], stored: Container[str]) -> set[str]:
    """Replace each plain hash by its marked key, if `stored` has that.

    A network that 0.2.0 trained lists its images by plain hashes, even those that are now read differently.
    """
    return {revised_key(key) if revised_key(key) in stored else key for key in keys}
