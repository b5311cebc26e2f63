"""Recognise a model's training images and patients, without the model file revealing who they were.

Patient ids are often running numbers, so any public hash of them can be reversed by trying every number. The file
therefore holds keyed hashes (HMAC), and the key stays with the user who fitted the model.
"""

import hmac
import os
import secrets
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import click
import numpy as np

from ..datasets.dataset import Dataset
from ..datasets.patients import people, spellings
from ..support.arrays import Array
from ..support.fingerprints import fingerprints, recognised
from ..support.hashing import bytes_key, file_key
from ..support.text import pseudonym

TRAINED_ON = "the model was trained on this image"
"""The note that `predict` gives a training image."""
_KEY_BYTES = 32
_ANY_ISSUER = "*"


@dataclass(frozen=True)
class Membership:
    """What a model file keeps of its training data. Each array is sorted, so that its order tells nothing."""

    files: Array
    """Four bytes of a hash of each image file."""
    pictures: Array
    """The fingerprint of each image."""
    patients: Array
    """Eight bytes of a keyed hash of each patient's ids, and of each DICOM study."""
    key_check: str
    """A keyed hash that tells whether a key is the right one. It is blank if no patient was known."""

    @classmethod
    def of(cls, dataset: Dataset, rows: Sequence[int], thumbnails: Array) -> Self:
        """Record the training `rows` of a dataset, whose thumbnails these are."""
        files = np.unique(_file_hashes(dataset.keys[row] for row in rows))
        groups = {dataset.groups[row] for row in rows}
        related = [row for row, group in enumerate(dataset.groups) if group in groups]
        names = {name for row in related for name in _recorded_names(dataset, row)}
        secret = _model_secret(files, create=True) if names else b""
        patients = np.unique(_keyed_hashes(secret, names if secret else ()))
        key_check = bytes_key(secret) if names else ""
        return cls(files, np.unique(fingerprints(thumbnails), axis=0), patients, key_check)

    @property
    def can_check_patients(self) -> bool:
        """False if patients were known in training, but this user lacks the key to recognise them."""
        if not self.key_check:
            return True
        secret = _model_secret(self.files, create=False)
        return bool(secret) and bytes_key(secret) == self.key_check

    def has_pictures(self, dataset: Dataset, thumbnails: Array) -> Array:
        """Return True for each image of a dataset that is a training image, in any format."""
        return np.asarray(np.isin(_file_hashes(dataset.keys), self.files) | recognised(thumbnails, self.pictures))

    def has_image(self, image: object, thumbnail: Array) -> bool:
        """Return True if a file or an array is a training image. A model of 0.3.0 knows only the exact files."""
        if len(self.pictures):
            return bool(recognised(thumbnail[None], self.pictures)[0])
        return isinstance(image, Path) and _file_hashes([file_key(image)])[0] in self.files

    def has_patients(self, dataset: Dataset) -> Array:
        """Return True for each image of a dataset whose patient or study was in the training data."""
        if not len(self.patients):
            return np.zeros(len(dataset), bool)
        secret = _model_secret(self.files, create=False)
        known = set(self.patients.tolist())
        hashes = (_keyed_hashes(secret, _sought_names(dataset, row)).tolist() for row in range(len(dataset)))
        return np.array([not known.isdisjoint(own) for own in hashes], bool)


def key_path() -> Path:
    """Return the file of this user's secret key."""
    return Path(click.get_app_dir("featurekit"), "patient-key")


def _model_secret(files: Array, *, create: bool) -> bytes:
    """Derive a model's secret from the user's, so that two models cannot be compared. It is empty if there is none."""
    path = key_path()
    if create:
        with suppress(OSError):  # the key exists already, or the folder is read-only
            path.parent.mkdir(parents=True, exist_ok=True)
            with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                file.write(secrets.token_bytes(_KEY_BYTES))
    with suppress(OSError):
        users_secret = path.read_bytes()
        if len(users_secret) == _KEY_BYTES:
            return hmac.digest(users_secret, files.astype("<u4").tobytes(), "sha256")
    return b""


def _file_hashes(keys: Iterable[str]) -> Array:
    return np.array([zlib.crc32(key.encode()) for key in keys], np.uint32)


def _keyed_hashes(secret: bytes, names: Iterable[str]) -> Array:
    return np.array([int.from_bytes(hmac.digest(secret, name.encode(), "sha256")[:8]) for name in names], np.uint64)


def _recorded_names(dataset: Dataset, row: int) -> Iterator[str]:
    """Yield the names under which a training image's patient and study are recorded."""
    yield from _study_names(dataset, row)
    for aliases in people(dataset, [dataset.patients[row]]).values():
        for identifier, issuer, _ in aliases:
            yield from (f"{form}\n{under}" for form in spellings(identifier) for under in (issuer, _ANY_ISSUER))


def _sought_names(dataset: Dataset, row: int) -> Iterator[str]:
    """Yield the recorded names that would match a new image. Ids under two different issuers never match."""
    yield from _study_names(dataset, row)
    for aliases in people(dataset, [dataset.patients[row]]).values():
        for identifier, issuer, is_pseudonym in aliases:
            forms = spellings(identifier)
            if not is_pseudonym:
                forms |= set(map(pseudonym, forms))  # the training ids may have come from DICOM headers
            yield from (f"{form}\n{under}" for form in forms for under in ((issuer, "") if issuer else (_ANY_ISSUER,)))


def _study_names(dataset: Dataset, row: int) -> list[str]:
    study = dataset.studies.get(dataset.keys[row])
    return [f"study {study}"] if study else []
