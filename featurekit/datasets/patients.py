"""Know a patient as one person, whether the id came from a table, a file's name or a DICOM header."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from ..support.text import is_placeholder, normalise, pseudonym, some, unify, unpadded
from .dataset import Alias, Dataset
from .naming import apply_pattern, originals, recognise

People = Mapping[str, Sequence[Alias]]
"""Each patient of a dataset, and every id by which they are known."""


@dataclass(frozen=True)
class Identified:
    patients: list[str]
    """One for each image; blank if unknown."""
    aliases: dict[str, list[Alias]]
    links: list[list[str]]
    """Columns in which equal values put images in one group."""
    origins: dict[str, str]


def plain_ids(values: Sequence[str]) -> list[str]:
    """In one spelling, and blank where an id identifies nobody."""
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
    """The table's word comes first, then the pattern's, the collection's and the header's.

    `stated` holds the table's ids, which are pseudonyms if `hashed`, and `origin` names their column.
    """
    blank = [""] * len(ids)
    patterned = plain_ids(apply_pattern(ids, pattern)) if pattern else blank
    named = recognise(ids)
    in_header, issuers = headers.get("patient", blank), headers.get("issuer", blank)
    issued = _by_issuer(in_header, issuers)
    origins = [origin] if any(stated) else []

    patients = _filled(stated, patterned)
    origins += ["file names"] * any(patterned)
    # A collection's names only fill gaps: a table may know that two of its numbers are different people.
    needed = {name for name, patient in zip(named, patients, strict=True) if name.patient and not patient}
    by_name = [name.patient if name in needed else "" for name in named]
    patients = _filled(patients, by_name)
    origins += [f"file names, as in {some(sorted({name.collection for name in needed}))}"] * bool(needed)
    origins += ["DICOM headers"] * any(new and not old for old, new in zip(patients, issued, strict=True))
    patients = _filled(patients, issued, hashed=True)

    aliases: dict[str, set[Alias]] = defaultdict(set)
    for row, (patient, (collection, name)) in enumerate(zip(patients, named, strict=True)):
        found = [
            (stated[row], collection, hashed),
            (patterned[row], collection, False),
            (name, collection, False),
            (in_header[row], issuers[row], True),
        ]
        aliases[patient].update(alias for alias in found if alias[0])
    exported, studies = originals(ids), headers.get("study", blank)
    also = ["Roboflow's file names"] * any(exported) + ["DICOM studies"] * any(studies)
    told = {"patient": " and ".join(origins), "group": " and ".join(also)}
    return Identified(
        patients,
        {patient: sorted(known) for patient, known in aliases.items() if known - {(patient, "", False)}},
        [column for column in (patients, patterned, by_name, issued, studies, exported) if any(column)],
        {role: text for role, text in told.items() if text},
    )


def _by_issuer(patients: Sequence[str], issuers: Sequence[str]) -> list[str]:
    """One id under two issuers is two patients, unless a file that names no issuer could be either."""
    found = defaultdict(set)
    for patient, issuer in zip(patients, issuers, strict=True):
        found[patient].add(issuer)
    shared = {patient for patient, own in found.items() if patient and len(own) > 1 and "" not in own}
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


def people(dataset: Dataset, patients: Iterable[str] | None = None) -> People:
    """Some patients of a dataset, or by default all."""
    chosen = dict.fromkeys(dataset.patients if patients is None else patients)
    return {patient: dataset.aliases.get(patient) or [(patient, "", False)] for patient in chosen if patient}


def spellings(identifier: str) -> set[str]:
    return {normalise(identifier), unpadded(normalise(identifier))}


def shared_patients(ours: People, theirs: People) -> dict[str, str]:
    """Each of our patients that is also one of theirs, and which. Ids under two different issuers never agree."""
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
    return issuer == other or not issuer or not other


def _comparable(ours: People, theirs: People) -> Iterator[tuple[str, str, str]]:
    """Our ids in the forms that theirs could take. A pseudonym is slow, so it is made only where one could agree."""
    hashing = {issuer for aliases in theirs.values() for _, issuer, hashed in aliases if hashed}
    for patient, aliases in ours.items():
        for identifier, issuer, hashed in aliases:
            forms = spellings(identifier)
            if not hashed and any(_may_agree(issuer, other) for other in hashing):
                forms |= set(map(pseudonym, forms))
            yield from ((form, issuer, patient) for form in sorted(forms))
