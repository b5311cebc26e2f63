"""Put the labels and groups of several datasets in one set of arrays."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, combinations
from typing import Any

import numpy as np

from ..datasets.dataset import Dataset
from ..datasets.duplicates.search import linked_sets
from ..datasets.grouping import near_copies
from ..datasets.labels.finding_lists import finding_matrix, finding_names, is_nothing
from ..datasets.patients import people, shared_patients
from ..store import Archive
from ..support.arrays import Array
from ..support.errors import SpecError
from ..support.text import normalise, unify
from .feature_matrix import row_arrays


def combined_arrays(archive: Archive, parts: Sequence[tuple[Dataset, list[int]]]) -> dict[str, Any]:
    """Return what `row_arrays` does, for some rows of each of several datasets."""
    datasets = [dataset for dataset, _ in parts]
    each = [row_arrays(dataset, rows) for dataset, rows in parts]
    arrays = {name: np.concatenate([own[name] for own in each]) for name in ("ids", "labels", "splits", "datasets")}
    arrays["ids"] = np.strings.add(np.strings.add(arrays["datasets"], "/"), arrays["ids"])
    groups = _linked_groups(archive, datasets)
    arrays["groups"] = np.concatenate([own[rows] for own, (_, rows) in zip(groups, parts, strict=True)])
    task = _common_task(datasets)
    if task == "regression":
        y = np.array([float(label or "nan") for label in arrays["labels"]])
        return arrays | {"y": y, "task": task, "findings": []}
    if task == "multilabel":
        findings = finding_names("|".join(dataset.findings) for dataset in datasets)
        matrices = [_findings(dataset, own["labels"], findings) for dataset, own in zip(datasets, each, strict=True)]
        return arrays | {"y": np.concatenate(matrices), "task": task, "findings": findings}
    labels = np.array(unify(arrays["labels"].tolist(), {""}))
    is_binary = task == "binary" and len({normalise(name) for one in datasets for name in one.class_counts()}) == 2
    return arrays | {"y": labels, "labels": labels, "task": "binary" if is_binary else "multiclass", "findings": []}


def _common_task(datasets: Sequence[Dataset]) -> str:
    """Return the task of the first dataset that has labels. Classes, findings and numbers cannot be mixed."""
    first, *others = [dataset for dataset in datasets if any(dataset.labels)] or datasets
    for other in others:
        if other.task != first.task and {first.task, other.task} != {"binary", "multiclass"}:
            raise SpecError(
                f"'{first.name}' has {first.task} labels and '{other.name}' has {other.task} labels, which cannot be "
                "combined; load the datasets one at a time"
            )
    return first.task


def _findings(dataset: Dataset, labels: Array, findings: list[str]) -> Array:
    """Return the matrix of findings. One that the dataset never names is unknown, unless all its images are normal."""
    y = finding_matrix(labels.tolist(), findings)
    named = {normalise(name) for name in dataset.findings if not is_nothing(name)}
    if named:
        y[:, [normalise(name) not in named for name in findings]] = np.nan
    return y


def _linked_groups(archive: Archive, datasets: Sequence[Dataset]) -> list[Array]:
    """Return each dataset's groups, numbered so that a patient or an image in two datasets is in one group."""
    offsets = list(accumulate((max(dataset.groups) + 1 for dataset in datasets), initial=0))
    links = [
        (offsets[first] + one, offsets[second] + other)
        for first, second in combinations(range(len(datasets)), 2)
        for one, other in _shared_groups(archive, datasets[first], datasets[second])
    ]
    numbers = linked_sets(offsets[-1], links).astype(int)
    return [numbers[offset + np.array(dataset.groups)] for offset, dataset in zip(offsets, datasets, strict=False)]


def _shared_groups(archive: Archive, first: Dataset, second: Dataset) -> Iterator[tuple[int, int]]:
    """Yield the pairs of groups that share an image, a near copy, a study or a patient."""
    ours, theirs = (dict(zip(dataset.keys, dataset.groups, strict=True)) for dataset in (first, second))
    yield from ((ours[key], theirs[key]) for key in ours.keys() & theirs.keys())
    yield from ((ours[key], theirs[copy]) for key, copy, _ in near_copies(archive, ours, None, others=theirs))
    studies = {study: ours[key] for key, study in first.studies.items()}
    yield from ((studies[study], theirs[key]) for key, study in second.studies.items() if study in studies)
    ours, theirs = (dict(zip(dataset.patients, dataset.groups, strict=True)) for dataset in (first, second))
    yield from ((ours[one], theirs[other]) for one, other in shared_patients(people(first), people(second)).items())
