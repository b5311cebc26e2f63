"""Identify each image's patient, from a table, a file's name or a DICOM header, and compare patients."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..support.errors import FeaturekitError, SpecError
from ..support.text import is_placeholder, normalise, pseudonym, some, squash, unify, unpadded
from .dataset import Alias, Dataset
from .folders import split_suffix

People = Mapping[str, Sequence[Alias]]
"""Each patient of a dataset, and every id by which they are known."""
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
_MAX_SAME_NAME = 3
_NAMES_COMPARED = 20
"""A sample is enough, and a pseudonym is slow to compute."""


class CollectionPatient(NamedTuple):
    """A public collection, and the patient that an image's name stands for there."""

    collection: str = ""
    patient: str = ""


@dataclass(frozen=True)
class Identified:
    """The patients of a dataset's images, and how they were found."""

    patients: list[str]
    """One for each image; blank if unknown."""
    aliases: dict[str, list[Alias]]
    links: list[list[str]]
    """Columns in which equal values put images in one group."""
    origins: dict[str, str]
    image_ids: list[str]
    """For each image, a supposed patient id that only repeats the file's name, or else a blank."""


def plain_ids(values: Sequence[str]) -> list[str]:
    """Return the ids in one spelling, with a blank where an id identifies nobody."""
    return unify(["" if is_placeholder(value) else value for value in values])


def identify(
    ids: Sequence[str],
    stated: list[str],
    origin: str,
    pattern: str | None,
    headers: Mapping[str, list[str]],
    *,
    hashed: bool,
) -> Identified:
    """Find each image's patient in the table, or else by the pattern, a known collection's naming, or the header.

    `stated` holds the table's ids, which are pseudonyms if `hashed`, and `origin` names their column.
    """
    blank = [""] * len(ids)
    patterned = plain_ids(apply_pattern(ids, pattern)) if pattern else blank
    named = _recognise_all(ids)
    in_header, issuers = headers.get("patient", blank), headers.get("issuer", blank)
    image_ids = blank
    repeating = []
    if _repeat_file_names(ids, in_header, hashed=True):
        image_ids, in_header = in_header, blank
        repeating.append("the DICOM patient id")
    if _repeat_file_names(ids, stated, hashed=hashed):
        image_ids, stated = stated, blank
        repeating = [origin]
    issued = _by_issuer(in_header, issuers)
    origins = [origin] if any(stated) else []

    patients = _filled(stated, patterned)
    if any(patterned):
        origins.append("file names")
    # A collection's names only fill gaps: a table may know that two of its numbers are different people.
    needed = {name for name, patient in zip(named, patients, strict=True) if name.patient and not patient}
    by_name = [name.patient if name in needed else "" for name in named]
    patients = _filled(patients, by_name)
    if needed:
        origins.append(f"file names, as in {some(sorted({name.collection for name in needed}))}")
    if any(new and not old for old, new in zip(patients, issued, strict=True)):
        origins.append("DICOM headers")
    patients = _filled(patients, issued, hashed=True)

    aliases: dict[str, set[Alias]] = defaultdict(set)
    for row, (patient, (collection, name)) in enumerate(zip(patients, named, strict=True)):
        known_as = [
            (stated[row], collection, hashed),
            (patterned[row], collection, False),
            (name, collection, False),
            (in_header[row], issuers[row], True),
        ]
        aliases[patient].update(alias for alias in known_as if alias[0])
    exported = _originals(ids)
    studies = headers.get("study", blank)
    links = {"Roboflow's file names": exported, "DICOM studies": studies}
    also = [description for description, column in links.items() if any(column)]
    sources = {"patient": " and ".join(origins), "group": " and ".join(also), "file_name_ids": "".join(repeating)}
    return Identified(
        patients,
        {patient: sorted(known) for patient, known in aliases.items() if known - {(patient, "", False)}},
        [column for column in (patients, patterned, by_name, issued, studies, exported) if any(column)],
        {role: text for role, text in sources.items() if text},
        image_ids,
    )


def _repeat_file_names(ids: Sequence[str], patients: Sequence[str], *, hashed: bool) -> bool:
    """Return True if the ids are just the files' names, as RSNA's are, so that they cannot link two images."""
    rows = [row for row, patient in enumerate(patients) if patient]
    if not rows or len({patients[row] for row in rows}) < len(rows):
        return False

    def is_file_name(row: int) -> bool:
        name = ids[row].rpartition("/")[2]
        stem = split_suffix(name)[0]
        if hashed:
            return patients[row] in map(pseudonym, {name, *spellings(stem)})
        stated = split_suffix(patients[row].replace("\\", "/").rpartition("/")[2])[0]
        return unpadded(squash(stated)) == unpadded(squash(stem))

    sample = rows[:: 1 + len(rows) // _NAMES_COMPARED]
    return sum(map(is_file_name, sample)) >= 0.9 * len(sample)


def _by_issuer(patients: Sequence[str], issuers: Sequence[str]) -> list[str]:
    """Qualify the patient ids by their issuers.

    One id under two issuers is two patients, unless a file that names no issuer could be either.
    """
    issuers_of = defaultdict(set)
    for patient, issuer in zip(patients, issuers, strict=True):
        issuers_of[patient].add(issuer)
    shared = {patient for patient, own in issuers_of.items() if patient and len(own) > 1 and "" not in own}
    pairs = zip(patients, issuers, strict=True)
    return [f"{patient}@{issuer}" if patient in shared else patient for patient, issuer in pairs]


def _filled(patients: list[str], others: list[str], *, hashed: bool = False) -> list[str]:
    """Fill each blank from another kind of id, with the patient that this id is known to be, if any."""
    pairs = list(zip(patients, others, strict=True))
    known = {other: patient for patient, other in pairs if patient and other}
    if hashed and any(other and other not in known for _, other in pairs):
        known = {pseudonym(form): patient for patient in sorted(set(patients)) for form in spellings(patient)} | known
        known.pop("", None)
    return [patient or known.get(other, other) for patient, other in pairs]


def _recognise_all(ids: Sequence[str]) -> list[CollectionPatient]:
    """Return the collection that each image's name comes from, and its patient there.

    >>> _recognise_all(["a/00000005_000_png.rf.0a1b2c3d.jpg", "b/other.png"])
    [CollectionPatient(collection='NIH', patient='00000005'), CollectionPatient(collection='', patient='')]
    """
    names = [_recognise(image) for image in ids]
    # OsiriX and Horos call the first image of every export IM-0001-0001, so there it is no patient.
    exported = {row: ids[row].rpartition("/")[2] for row, named in enumerate(names) if named.patient.startswith("im-")}
    if max(Counter(exported.values()).values(), default=0) > _MAX_SAME_NAME:
        return [CollectionPatient() if row in exported else named for row, named in enumerate(names)]
    return names


def _recognise(image: str) -> CollectionPatient:
    for collection, pattern in _NAMINGS:
        match = pattern.search(image)
        if match:
            return CollectionPatient(collection, match[1].lower())
    return CollectionPatient()


def _originals(ids: Sequence[str]) -> list[str]:
    """Return the original name of each image that Roboflow exported, perhaps as one of several augmentations."""
    matches = (_ROBOFLOW.search(image) if ".rf." in image.lower() else None for image in ids)
    return [f"roboflow:{match[1].partition('.rf.')[0]}" if match else "" for match in matches]


def apply_pattern(ids: Sequence[str], pattern: str, option: str = "--group-pattern") -> list[str]:
    """Return the pattern's first group, or else its whole match, in each name.

    A pattern with a slash sees the folders.
    """
    try:
        expression = re.compile(pattern)
    except re.error as error:
        raise SpecError(f"{option} '{pattern}' is not a valid regular expression: {error}") from None
    matches = [expression.search(image if "/" in pattern else image.rpartition("/")[2]) for image in ids]
    if not any(matches):
        raise FeaturekitError(
            f"{option} '{pattern}' matches no file name (the names look like {some(ids, 2)}); correct the pattern"
        )
    return [next(filter(None, match.groups()), match[0]) if match else "" for match in matches]


def people(dataset: Dataset, patients: Iterable[str] | None = None) -> People:
    """Return some patients of a dataset, or by default all."""
    chosen = dict.fromkeys(dataset.patients if patients is None else patients)
    return {patient: dataset.aliases.get(patient) or [(patient, "", False)] for patient in chosen if patient}


def spellings(identifier: str) -> set[str]:
    """Return an id in lower case, with and without its leading zeros."""
    return {normalise(identifier), unpadded(normalise(identifier))}


def shared_patients(ours: People, theirs: People) -> dict[str, str]:
    """Map each of our patients that is also one of theirs to their id. Ids under two different issuers never agree."""
    known = defaultdict(list)
    for form, issuer, patient in _comparable(theirs, ours):
        known[form].append((issuer, patient))
    return {
        patient: other
        for form, issuer, patient in _comparable(ours, theirs)
        for other_issuer, other in known.get(form, ())
        if _may_agree(issuer, other_issuer)
    }


def _may_agree(issuer: str, other: str) -> bool:
    """Return whether ids from two issuers could name one patient. A blank issuer could be any."""
    return issuer == other or not issuer or not other


def _comparable(ours: People, theirs: People) -> Iterator[tuple[str, str, str]]:
    """Yield our ids in the forms that theirs could take.

    A pseudonym is slow, so it is made only where one could agree.
    """
    hashing = {issuer for aliases in theirs.values() for _, issuer, hashed in aliases if hashed}
    for patient, aliases in ours.items():
        for identifier, issuer, hashed in aliases:
            forms = spellings(identifier)
            if not hashed and any(_may_agree(issuer, other) for other in hashing):
                forms |= set(map(pseudonym, forms))
            yield from ((form, issuer, patient) for form in sorted(forms))
