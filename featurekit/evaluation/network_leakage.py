"""Keep a network that was trained on the user's images away from them when it is scored."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import compress

import numpy as np

from ..datasets import records
from ..datasets.dataset import Alias
from ..datasets.grouping import near_copies
from ..datasets.patients import people, shared_patients, spellings
from ..datasets.scanning import thumbnail_rows
from ..features import registry
from ..features.catalogue import FeatureSet, feature_set
from ..features.spec import parse, split_pin
from ..migrations.content_keys import current_keys, revised_key
from ..plugin import Extractor, Training
from ..store import Archive
from ..support.arrays import Array
from ..support.display import counted
from ..support.errors import FeaturekitError
from ..support.hashing import bytes_key, digest
from ..support.text import normalise, pseudonym, some
from .plan import Plan, Split


class LeakageError(FeaturekitError):
    """The error for a network that would be scored on images or patients that it learned from."""


def patient_keys(archive: Archive, images: Iterable[str], patients: Iterable[str]) -> dict[str, str]:
    """Hash each patient id, and the blank, for the record of a network that was trained on `images`.

    They are salted with one of those pictures, so whoever has only the network cannot guess the ids.
    """
    salt = bytes_key(thumbnail_rows(archive).take([min(images)]).tobytes())
    return {patient: digest(salt, normalise(patient)) for patient in {"", *patients}}


def training_of(archive: Archive, stored: FeatureSet) -> Training | None:
    """Return the record of what a feature set learned from, or `None` if it is not a trained network.

    Pinned versions are checked for leakage too.
    """
    if stored.extractor:
        return stored.extractor.training()
    if (
        stored.name not in registry.extractor_names()
        or registry.extractor_class(stored.name).training is Extractor.training
    ):
        return None
    extractor = parse(split_pin(stored.spec)[0])
    if feature_set(archive, extractor).version != stored.version:
        raise LeakageError(
            f"{stored.spec}: its file has changed, so its training images are not known; leave out the version"
        )
    return extractor.training()


def seen_rows(archive: Archive, plan: Plan, name: str, training: Training) -> Array:
    """Mark each image of the plan that a network saw, or whose copy or patient it saw."""
    keys = plan.table["key"].tolist()
    surveyed = thumbnail_rows(archive).index().keys
    pictures = current_keys(training.images, surveyed)
    training = replace(training, images=frozenset(pictures))
    # The dataset's groups already link its own copies.
    strangers = pictures.difference(keys[: len(plan.rows(plan.datasets[0]))])
    if strangers:
        unknown = strangers - surveyed
        if unknown:
            raise LeakageError(
                f"{name} was trained on {counted(len(unknown), 'image')} that this store does not have, so their "
                "duplicates cannot be detected; add their folder with `featurekit add FOLDER --name NAME`"
            )
        pictures |= {copy for _, copy, _ in near_copies(archive, strangers, None, others=keys)}
    files = set(map(revised_key, training.images))  # it may have seen a file before the image check corrected it
    pictures |= {key for key in keys if revised_key(key) in files}
    patients = _seen_patients(archive, plan, name, training)
    rows = zip(keys, plan.table["dataset"], plan.table["patient"], strict=True)
    seen = [key in pictures or (dataset, patient) in patients for key, dataset, patient in rows]
    return np.isin(plan.groups, plan.groups[seen])


def _seen_patients(archive: Archive, plan: Plan, name: str, training: Training) -> set[tuple[str, str]]:
    """Return the plan's patients that a network saw, each with the name of their dataset.

    The store's datasets tell every id of the patients on its images. Its own record covers any others.
    """
    datasets = {dataset.name: dataset for dataset in records.all_recorded(archive)}
    learned = {
        source: people(dataset, compress(dataset.patients, (key in training.images for key in dataset.keys)))
        for source, dataset in datasets.items()
    }
    unexplained = set(training.patients)
    if unexplained:
        ids = [form for known in learned.values() for patient in known for form in _forms(patient, known[patient])]
        hashes = patient_keys(archive, training.images, ids)
        if hashes[""] not in unexplained:  # another decoder made the salt
            raise LeakageError(
                f"this version of featurekit cannot tell which patients {name} was trained on; train it again"
            )
        unexplained.difference_update(hashes.values())

    seen = set()
    for member in plan.datasets:
        ours = people(datasets[member], plan.table["patient"][plan.table["dataset"] == member].tolist())
        for source, theirs in learned.items():
            seen |= {(member, patient) for patient in (theirs if source == member else shared_patients(ours, theirs))}
        if unexplained:
            forms = [(patient, form) for patient in ours for form in _forms(patient, ours[patient], hashing=True)]
            hashes = patient_keys(archive, training.images, (form for _, form in forms))
            seen |= {(member, patient) for patient, form in forms if hashes[form] in unexplained}
    return seen


def _forms(patient: str, aliases: Sequence[Alias], *, hashing: bool = False) -> set[str]:
    """Return every spelling under which a network's record may hold a patient."""
    forms = {patient}
    for identifier, _, hashed in aliases:
        forms |= spellings(identifier)
        if hashing and not hashed:
            forms.update(map(pseudonym, spellings(identifier)))
    return forms


def without_leakage(archive: Archive, plan: Plan, stored: FeatureSet, splits: Sequence[Split]) -> list[FeatureSet]:
    """Choose, for each split, a network that saw none of its test images or their patients.

    That is the stored network itself, or else one of the networks that were trained for its folds.
    """
    marks: dict[str, Array] = {}
    set_of = cache(partial(feature_set, archive))  # it hashes the network's file

    def saw(member: FeatureSet, split: Split) -> Array:
        if member.version not in marks:
            training = training_of(archive, member)
            marks[member.version] = (
                seen_rows(archive, plan, stored.spec, training) if training else np.zeros(len(plan.y), bool)
            )
        return np.asarray(split.test[marks[member.version][split.test]])

    def members() -> Iterator[FeatureSet]:
        yield stored
        training = training_of(archive, stored)
        yield from map(set_of, training.folds if training else ())

    chosen = []
    for split in splits:
        member = next((member for member in members() if not len(saw(member, split))), None)
        if member is None:
            ids = plan.table["id"][saw(stored, split)]
            raise LeakageError(
                f"{stored.spec} was trained on {len(ids)} of the images that would score it, or on their duplicates "
                f"or patients ({some(ids, 2)}); run `bench` with the same --holdout or --folds, and the same --seed, "
                "as `train cnn`"
            )
        chosen.append(member)
    return chosen
