"""Compare names and values as people mean them, whatever the case and spacing."""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Container, Iterable, Sequence
from functools import lru_cache

_MISSING = {"", "-", "--", "?", "na", "n/a", "#n/a", "<na>", "nan", "null"}
_PLACEHOLDERS = _MISSING | {"none", "unknown", "anon", "anonymous", "anonymized", "anonymised"}
_PSEUDONYM_ROUNDS = 10_000
_WHOLE_NUMBER = re.compile(r"(-?\d+)[.,]0+")
_TRAILING = ".,;:!。、 "
"""Not `+`, `-`, `?` or a bracket, which change what a label says."""
_LONGEST_SHOWN = 60
_INVISIBLE = dict.fromkeys(map(ord, "\0\u200b\ufeff"))


@lru_cache(maxsize=4096)  # most cells of a table repeat
def tidy(text: str) -> str:
    """Give text one Unicode form and single spaces, and drop invisible characters."""
    return " ".join(unicodedata.normalize("NFC", text).translate(_INVISIBLE).split())


@lru_cache(maxsize=4096)
def normalise(text: str) -> str:
    """Return a form that is equal for two spellings of one value. `1.0` is how a spreadsheet may save `1`."""
    lower = tidy(text).casefold()
    return whole[1] if (whole := _WHOLE_NUMBER.fullmatch(lower)) else lower


@lru_cache(maxsize=4096)
def label_form(label: str) -> str:
    """Return a form that is equal for two spellings of one class, even with full-width letters or a final full stop.

    >>> label_form("Normal."), label_form("TB;"), label_form("TB?")
    ('normal', 'tb', 'tb?')
    """
    plain = tidy(unicodedata.normalize("NFKC", label).replace("\N{MINUS SIGN}", "-"))
    return normalise(plain.rstrip(_TRAILING) or plain)


def unpadded(text: str) -> str:
    """Return a form that is equal for `00012` and `12`, since a spreadsheet drops the zeros."""
    return text.lstrip("0") or "0" if text.isdecimal() else text


def squash(name: str) -> str:
    """Return a form that is equal for `Patient ID`, `patient_id` and `patientId`."""
    return re.sub(r"[\W_]", "", normalise(unicodedata.normalize("NFKC", name)))


def words(name: str) -> list[str]:
    """Return the words of a column's name, in lower case.

    >>> words("PatientID (first_visit)")
    ['patient', 'id', 'first', 'visit']
    """
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", name).casefold())


def find_name(name: str, among: Iterable[str]) -> str | None:
    """Return the first of `among` that equals `name`, ignoring case and spacing."""
    return next((other for other in among if squash(other) == squash(name)), None)


def is_missing(value: str) -> bool:
    return normalise(value) in _MISSING


def is_placeholder(identifier: str) -> bool:
    """Return True for a patient id that identifies nobody, and so must link nobody."""
    return normalise(identifier) in _PLACEHOLDERS


@lru_cache(maxsize=1 << 18)
def pseudonym(patient: str) -> str:
    """Hash a patient id: alike on every machine, so that cohorts can be compared, and slowly, to deter guessing."""
    if is_placeholder(patient):
        return ""
    return hashlib.pbkdf2_hmac("sha256", normalise(patient).encode(), b"featurekit", _PSEUDONYM_ROUNDS, 8).hex()


def missing_among(values: Iterable[str]) -> set[str]:
    """Return the values of a column that say "missing". Beside `+`, a `-` says "negative"."""
    distinct = set(values)
    signed = any("+" in value and not value.strip("+-/ 1234") for value in distinct)
    return {value for value in distinct if is_missing(value) and not (signed and "-" in value)}


def unify(
    values: Sequence[str], missing: Container[str] | None = None, form: Callable[[str], str] = normalise
) -> list[str]:
    """Replace each value by its commonest spelling, and the ways of writing "missing" by a blank.

    Values are the same if their `form` is. A plain spelling, which differs from it only in case and spacing, wins.
    """
    missing = missing_among(values) if missing is None else missing
    counts = Counter(values)
    commonest: dict[str, str] = {}
    for value in sorted(counts, key=lambda value: (form(value) != normalise(value), -counts[value], len(value), value)):
        commonest.setdefault(form(value), tidy(value))
    spelling = {value: "" if value in missing else commonest[form(value)] for value in counts}
    return [spelling[value] for value in values]


def shortened(value: str) -> str:
    """Cut a long cell of a table, such as a report or a run-length code, so that a message can quote it."""
    return value if len(value) <= _LONGEST_SHOWN else f"{value[: _LONGEST_SHOWN - 3]}..."


def some(items: Iterable[object], most: int = 5) -> str:
    """List the first few items, as in `a, b, c and 4 more`."""
    texts = [str(item) for item in items]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most} more" if len(texts) > most else "")
