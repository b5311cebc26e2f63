"""Compare names and values as people mean them, whatever the case and spacing."""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

_MISSING = {"", "-", "--", "?", "na", "n/a", "#n/a", "<na>", "nan", "null"}
_PLACEHOLDERS = _MISSING | {"none", "unknown", "anon", "anonymous", "anonymized", "anonymised"}
_PSEUDONYM_ROUNDS = 10_000
_INVISIBLE = dict.fromkeys(map(ord, "\0\u200b\ufeff"))


def tidy(text: str) -> str:
    """One Unicode form, single spaces, and nothing invisible."""
    return " ".join(unicodedata.normalize("NFC", text).translate(_INVISIBLE).split())


def fold(text: str) -> str:
    """Equal for two spellings of one value. `1.0` is how a spreadsheet may save `1`."""
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", tidy(text).casefold())


def squash(name: str) -> str:
    """Equal for `Patient ID`, `patient_id` and `patientId`."""
    return re.sub(r"[\W_]", "", fold(name))


def find_name(name: str, among: Iterable[str]) -> str | None:
    """The first of `among` that spells `name`, whatever its case and spacing."""
    return next((other for other in among if squash(other) == squash(name)), None)


def is_missing(value: str) -> bool:
    return fold(value) in _MISSING


def is_placeholder(identifier: str) -> bool:
    """True for a patient id that identifies nobody, and so must link nobody."""
    return fold(identifier) in _PLACEHOLDERS


@lru_cache(maxsize=4096)
def pseudonym(patient: str) -> str:
    """The same on every machine, so that cohorts can be compared, and slow, so that guessing ids is costly."""
    if is_placeholder(patient):
        return ""
    return hashlib.pbkdf2_hmac("sha256", fold(patient).encode(), b"featurekit", _PSEUDONYM_ROUNDS, 8).hex()


def unify(values: Sequence[str]) -> list[str]:
    """Replace each value by its commonest spelling, and the ways of writing "missing" by a blank."""
    counts = Counter(values)
    commonest: dict[str, str] = {}
    for value in sorted(counts, key=lambda value: (-counts[value], len(value), value)):
        commonest.setdefault(fold(value), tidy(value))
    spelling = {value: "" if is_missing(value) else commonest[fold(value)] for value in counts}
    return [spelling[value] for value in values]


def some(items: Iterable[object], most: int = 5) -> str:
    """`a, b, c and 4 more`."""
    texts = [str(item) for item in items]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most} more" if len(texts) > most else "")
