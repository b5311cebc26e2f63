"""Copies and shared patients: within a dataset, across its splits, and with other datasets."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import combinations
from typing import Literal, NamedTuple

from ..datasets.dataset import Dataset, oversized_group, oversized_group_rows
from ..datasets.duplicates.search import SAME_EXPOSURE, SEARCH_VERSION, linked_sets
from ..datasets.grouping import near_copies
from ..datasets.labels.finding_lists import finding_matrix, is_nothing
from ..datasets.patients import people, shared_patients
from ..features.catalogue import CELLS
from ..images.decoding import DECODER_VERSION
from ..learning.tasks import REGRESSION
from ..store import Archive
from ..support.display import agreeing, counted, keys_by_value
from ..support.hashing import digest
from ..support.text import find_name, normalise
from .check_results import NOT_CHECKED, CheckResult, Pair, Severity

_ANCHORS = 10
"""A larger cluster is listed through this many of its images, and not as every pair."""
_MANY_LOOK_ALIKES = 0.2
"""Repeat exposures of a patient do not make look-alikes of this proportion of the images, but noisy copies do."""
_COPIES_ADVICE = (
    "Remove the duplicates before you publish. They are kept in the same fold, but each one counts in the scores."
)


class _Link(NamedTuple):
    """A `Pair`, by row numbers."""

    first: int
    second: int
    kind: Literal["exact", "near", "patient"]
    likeness: float | None = None

    @property
    def is_sure(self) -> bool:
        return self.likeness is None or self.likeness >= SAME_EXPOSURE


def within(dataset: Dataset) -> Iterator[CheckResult]:
    """Yield the check results on duplicates within one dataset, and on its own splits."""
    rows = _rows_by(dataset.keys)
    exact = [
        _Link(first, second, "exact")
        for same in rows.values()
        for at, first in enumerate(same[:_ANCHORS])
        for second in same[at + 1 :]
    ]
    near = _near_links(dataset.copies, rows, rows)
    if exact:
        repeats = len(dataset) - len(rows)
        text = f"{repeats} of the {len(dataset)} files {agreeing(repeats, 'is', 'are')} identical to another file."
        title = "Some files are exact duplicates"
        yield CheckResult("exact-copies", "caution", title, text, _COPIES_ADVICE, pairs=_pairs(exact, dataset))
    else:
        yield CheckResult("exact-copies", "ok", "No exact duplicates were found", "No two files are identical.")

    yield _near(dataset, near)
    text = oversized_group(dataset)
    if text:
        yield CheckResult(
            "copy-chain",
            "problem",
            "Near duplicates link much of the dataset into one group",
            text,
            "Look at these images. Remove the duplicates, and any blended images or video frames that link different "
            "patients.",
            files=[dataset.ids[row] for row in oversized_group_rows(dataset)],
        )
    yield from _conflicts(exact + near, dataset, dataset)
    if len(set(filter(None, dataset.splits))) > 1:
        yield _split_copies(dataset, exact + near)
        yield _split_patients(dataset)


def _near(dataset: Dataset, links: Sequence[_Link]) -> CheckResult:
    """Report the near copies. It counts images, since the links join each set without listing its every pair."""
    sets = _sets(dataset, links)
    sure = {sets[link.first] for link in links if link.is_sure}
    unsure = {sets[link.first] for link in links} - sure
    copies, look_alikes = (sum(number in chosen for number in sets) for chosen in (sure, unsure))
    text = "No radiograph was found to have been saved twice."
    if sure:
        text = (
            f"{copies} of the {len(dataset)} images form {counted(len(sure), 'set')} of near duplicates. A near "
            "duplicate is the same radiograph saved again, for example with another size, crop, orientation or "
            "contrast."
        )
    if unsure:
        text += (
            f" {look_alikes} images in {counted(len(unsure), 'set')} look very similar, and may be from the same "
            "patient or be noisy duplicates. Each set is kept in one fold."
        )
    pairs = _pairs(links, dataset)
    if sure or look_alikes > _MANY_LOOK_ALIKES * len(dataset):
        title = "Some images are near duplicates" if sure else "Many images look very similar"
        return CheckResult("near-copies", "caution", title, text, _COPIES_ADVICE, pairs=pairs)
    return CheckResult("near-copies", "ok", "No near duplicates were found", text, pairs=pairs)


def _sets(dataset: Dataset, links: Iterable[_Link]) -> list[int]:
    """Return for each image the number of its set of copies."""
    return list(linked_sets(len(dataset), (link[:2] for link in links)).tolist())


def between(archive: Archive, dataset: Dataset, other: Dataset, jobs: int | None) -> Iterator[CheckResult]:
    """Yield the check results on the images and patients that two datasets share."""
    ours = _rows_by(dataset.keys)
    theirs = _rows_by(other.keys)
    links = [_Link(*rows, "exact") for key in ours if key in theirs for rows in _across(ours[key], theirs[key])]
    links += _near_links(_cached_near_copies(archive, dataset, other, jobs), ours, theirs)
    name = other.name
    remedy = f"Exclude them from any analysis of your own. `featurekit bench --external {name}` excludes them already."
    if links:
        yield CheckResult(
            "shared-images",
            "problem" if any(link.is_sure for link in links) else "caution",
            f"Some images are also in '{name}'",
            f"'{dataset.name}' contains a duplicate of {len({link.second for link in links})} of the "
            f"{counted(len(other), 'image')} in '{name}', so the two datasets are not independent.",
            remedy,
            subject=name,
            pairs=_pairs(links, dataset, other),
        )
    else:
        text = f"'{name}' has {counted(len(other), 'image')}, and no duplicate of any was found in '{dataset.name}'."
        yield CheckResult("shared-images", "ok", f"No image is also in '{name}'", text, subject=name)
    yield from _conflicts(links, dataset, other)

    ours = _rows_by(dataset.patients)
    theirs = _rows_by(other.patients)
    same = shared_patients(people(dataset), people(other))
    shared = [_Link(ours[one][0], theirs[two][0], "patient") for one, two in same.items()]
    if shared:
        yield CheckResult(
            "shared-patients",
            "caution",
            f"Some patients are also in '{name}'",
            f"The two datasets have {counted(len(shared), 'patient id')} in common.",
            f"{remedy} If these are different people whose ids match by chance, add a prefix to the ids of each "
            "dataset.",
            subject=name,
            pairs=_pairs(shared, dataset, other),
        )
    elif nameless := [compared.name for compared in (dataset, other) if not any(compared.patients)]:
        title = f"Patients were not compared with '{name}'"
        text = f"'{nameless[0]}' has no patient ids."
        yield CheckResult("shared-patients", NOT_CHECKED, title, text, subject=name)


def _cached_near_copies(
    archive: Archive, dataset: Dataset, other: Dataset, jobs: int | None
) -> list[tuple[str, str, float]]:
    """Return the near copies between two datasets, from the store if they have been compared before."""
    key = digest("copies", SEARCH_VERSION, DECODER_VERSION, sorted(dataset.keys), sorted(other.keys))
    shelf = archive.shelf(CELLS, key[:32])
    record = shelf.get()
    if record is None:
        record = {"copies": near_copies(archive, dataset.keys, jobs, others=other.keys)}
        shelf.put(record)
    return list(record["copies"])


def _rows_by(values: Iterable[str]) -> dict[str, list[int]]:
    return keys_by_value(enumerate(values))


def _across(firsts: list[int], seconds: list[int]) -> Iterator[tuple[int, int]]:
    """Pair the rows of two clusters. Rows after the first `_ANCHORS` are paired only once."""
    return ((first, second) for at, first in enumerate(firsts) for second in seconds[: None if at < _ANCHORS else 1])


def _near_links(
    copies: Iterable[tuple[str, str, float]], firsts: dict[str, list[int]], seconds: dict[str, list[int]]
) -> list[_Link]:
    """Return links between the rows of near copies, the most alike first."""
    return [
        _Link(*rows, "near", likeness)
        for first, second, likeness in sorted(copies, key=lambda copy: -copy[2])
        for rows in _across(firsts[first], seconds[second])
    ]


def _pairs(links: Sequence[_Link], dataset: Dataset, other: Dataset | None = None) -> list[Pair]:
    """Turn links between rows into pairs of image ids."""
    other = other or dataset
    return [
        Pair(dataset.ids[one], other.ids[two], other.name, (dataset.labels[one], other.labels[two]), kind, likeness)
        for one, two, kind, likeness in links
    ]


def _contradiction(dataset: Dataset, other: Dataset) -> Callable[[str, str], bool]:
    """Return a function that tells whether a label from each dataset cannot both be true of one image."""
    if (dataset.task == REGRESSION) != (other.task == REGRESSION):
        return lambda one, two: False
    if dataset.findings or other.findings:
        shared = [
            name for name in dataset.class_counts() if find_name(name, other.class_counts()) and not is_nothing(name)
        ]
        return lambda one, two: bool((finding_matrix([one, two], shared).sum(axis=0) == 1).any())

    def differ(*labels: str) -> bool:
        one, two = map(normalise, labels)
        rests = [(rest, label) for rest, label in ((one, two), (two, one)) if rest.startswith("not ")]
        return any(rest == f"not {label}" for rest, label in rests) if rests else one != two

    return differ


def _conflicts(links: Sequence[_Link], dataset: Dataset, other: Dataset) -> Iterator[CheckResult]:
    """Yield a problem if images that are surely copies have contradictory labels."""
    outside = other is not dataset
    sure = [link for link in links if link.is_sure]
    differ = _contradiction(dataset, other)
    labelled = ((link, dataset.labels[link.first], other.labels[link.second]) for link in sure)
    conflicts = [link for link, one, two in labelled if one and two and differ(one, two)]
    if conflicts:
        offset = len(dataset) if outside else 0
        sets = linked_sets(offset + len(other), ((link.first, offset + link.second) for link in sure))
        count = len({sets[link.first] for link in conflicts})
        pairs = _pairs(conflicts, dataset, other)
        title = f"{counted(count, 'image')} {agreeing(count, 'appears', 'appear')} more than once with different labels"
        yield CheckResult(
            "label-conflicts",
            "problem",
            f"Duplicates have different labels in '{other.name}'" if outside else title,
            f"In {counted(count, 'set')} of duplicates, the same image has two different labels, such as "
            f"'{pairs[0].labels[0]}' and '{pairs[0].labels[1]}'.",
            "Correct the labels of these duplicates, or remove them.",
            subject=other.name if outside else "",
            pairs=pairs,
        )


def _between_splits(dataset: Dataset, links: Iterable[_Link]) -> tuple[list[_Link], Severity]:
    """Return the links that join two splits, and their severity: a problem if one is the test split."""
    sides = [(link, {dataset.splits[link.first], dataset.splits[link.second]}) for link in links]
    crossing = [(link, splits) for link, splits in sides if len(splits - {""}) == 2 or splits == {"", "test"}]
    into_test = any("test" in splits for _, splits in crossing)
    return [link for link, _ in crossing], "problem" if into_test else "caution"


_SPLIT_ADVICE = (
    "If you use these splits in other software, move all the images of each patient, with their duplicates, to one "
    "split. Otherwise the scores will be too high. featurekit already excludes such test images, and divides the "
    "training and validation images into folds of its own."
)


def _split_copies(dataset: Dataset, copies: Sequence[_Link]) -> CheckResult:
    """Check whether the dataset's own splits divide a set of copies."""
    links, severity = _between_splits(dataset, copies)
    if not links:
        return CheckResult(
            "split-copies",
            "ok",
            "No image is duplicated between splits",
            "Every duplicate is in the same split as its original.",
        )
    sets = _sets(dataset, copies)
    divided = {sets[link.first] for link in links}
    images = sum(number in divided for number in sets)
    text = (
        f"The splits that came with the dataset separate {counted(len(divided), 'set')} of duplicates ({images} "
        "images)."
    )
    return CheckResult(
        "split-copies",
        severity,
        "Some images are duplicated between splits",
        text,
        _SPLIT_ADVICE,
        pairs=_pairs(links, dataset),
    )


def _split_patients(dataset: Dataset) -> CheckResult:
    """Check whether the dataset's own splits divide the images of a patient."""
    visits = (
        _Link(first, second, "patient")
        for rows in _rows_by(map(normalise, dataset.patients)).values()
        for first, second in combinations({dataset.splits[row]: row for row in rows}.values(), 2)
    )
    links, severity = _between_splits(dataset, visits)
    if links:
        count = len({normalise(dataset.patients[link.first]) for link in links})
        text = f"The splits that came with the dataset separate the images of {counted(count, 'patient')}."
        return CheckResult(
            "split-patients",
            severity,
            "Some patients are in two splits",
            text,
            _SPLIT_ADVICE,
            pairs=_pairs(links, dataset),
        )
    unknown = dataset.patients.count("")
    known = len({split for split, patient in zip(dataset.splits, dataset.patients, strict=True) if patient}) > 1
    return CheckResult(
        "split-patients",
        "ok" if known else NOT_CHECKED,
        "No known patient is in two splits" if known else "Patients were not compared between the splits",
        f"The patient is known for {len(dataset) - unknown} of {counted(len(dataset), 'image')}.",
        "To check the other images, give their patient ids with `--group-column` or `--group-pattern`."
        if unknown
        else "",
    )
