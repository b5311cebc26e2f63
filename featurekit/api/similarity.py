"""`Store.similar`: find the stored images that are nearest to a stored or a new one."""

import re
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..datasets import records
from ..datasets.correction_log import log_length
from ..datasets.patients import identify, people, shared_patients
from ..features.catalogue import resolve
from ..features.encoding import encode_all
from ..features.extraction.direct import DirectExtractor
from ..features.extraction.units import with_fixed_units
from ..features.loading import image_fields, loaded_blocks, preferred_spec, read_rows, recorded_datasets
from ..features.metadata import matching_rows
from ..features.spec import split_joined
from ..images.decoding import decode, read_bytes
from ..images.listing import is_path
from ..images.radiograph import Decoded, as_pixels
from ..learning.neighbours import NeighbourIndex
from ..migrations.content_keys import same_file
from ..model.admission import admit, learned_kinds
from ..store import Archive
from ..support.arrays import Array
from ..support.errors import ImageError, SpecError, require
from ..support.hashing import bytes_key
from ..support.runtime import Device
from ..support.text import some


def _stamp(path: str | Path) -> tuple[int, int, int] | None:
    """Return a file's size and times, or `None` if it is out of reach."""
    try:
        status = Path(path).stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


class _Collection:
    """The searchable images of some datasets."""

    def __init__(self, archive: Archive, spec: str | None, names: Sequence[str]) -> None:
        recorded = recorded_datasets(archive, names)
        self._archive = archive
        self._tables = {path: _stamp(path) for dataset in recorded for path in dataset.options.labels}
        self.spec = spec or preferred_spec(archive, recorded)
        self._sets = [resolve(archive, part) for part in split_joined(self.spec)]
        parts = read_rows(archive, self._sets, recorded, [])
        blocks = loaded_blocks(archive, self._sets, parts)
        self._parts = [part._replace(values=[]) for part in parts]
        self._states = [block.state for block in blocks]
        self._extractors: dict[Device, list[DirectExtractor]] = {}
        self.fields = image_fields(archive, parts)
        self.index = NeighbourIndex([block.matrix for block in blocks])
        self._records = self._record_files()
        self._corrections = log_length(archive)
        self._loaded_ns = time.time_ns()

    def _record_files(self) -> list[list[Path]]:
        """List the segments that the search was made from, which are replaced whenever the store changes them."""
        shelves = [self._archive.shelf(records.KIND, part.dataset.name) for part in self._parts]
        return [shelf.segments() for shelf in shelves]

    def is_current(self) -> bool:
        """Return False if a dataset's record, a table, a correction or a feature version has changed since loading."""
        if self._record_files() != self._records:
            return False
        if self._archive.snapshot:
            return True
        if log_length(self._archive) != self._corrections:
            return False
        versions = [resolve(self._archive, part).identity for part in split_joined(self.spec)]
        has_same_tables = all(_stamp(path) == stamp for path, stamp in self._tables.items())
        return has_same_tables and versions == [stored.identity for stored in self._sets]

    def are_unchanged(self, positions: Sequence[int]) -> bool:
        """Return False if one of these images has been edited, moved or deleted since loading."""
        if self._archive.snapshot:
            return True
        for position in positions:
            for part in self._parts:
                if position < len(part.rows):
                    stamp = _stamp(part.dataset.path(part.rows[position]))
                    is_gone = stamp is None and Path(part.dataset.root).exists()
                    if is_gone or (stamp and max(stamp[1:]) > self._loaded_ns):
                        return False
                    break
                position -= len(part.rows)
        return True

    def meeting(self, where: Sequence[str]) -> Array:
        """Mark the images that meet the conditions."""
        if not where:
            return np.ones(len(self.fields["ids"]), bool)
        return self._loaded(matching_rows([part.dataset for part in self._parts], where))

    def _loaded(self, marks: Sequence[Any]) -> Array:
        """Join a mark for each image of each dataset into one for each searchable image."""
        return np.concatenate([np.asarray(own, bool)[part.rows] for own, part in zip(marks, self._parts, strict=True)])

    def query(self, image: Any, device: Device) -> tuple[list[Array], Array, list[int]]:
        """Return an image's features, a mark on the images of its patient, and its own position if it is stored."""
        groups = self.fields["groups"]
        own = np.flatnonzero(self.fields["ids"] == Path(image).as_posix()) if is_path(image) else np.arange(0)
        if not len(own):
            decoded, key = self._read(image)
            marks = [[same_file(each, key) for each in part.dataset.keys] for part in self._parts]
            own = np.flatnonzero(self._loaded(marks))
            if not len(own):
                related = self._related(image, decoded)
                return self.index.new(self._extracted(decoded, device)), np.isin(groups, groups[related]), []
        return self.index.stored(own[0]), groups == groups[own[0]], [int(own[0])]

    def _read(self, image: Any) -> tuple[Decoded, str]:
        """Decode a new image, and return it with its key. An array has none."""
        if not is_path(image):
            return Decoded(as_pixels(image), {}), ""
        path = Path(image).expanduser()
        if not path.is_file():
            raise SpecError(
                f"'{image}' is neither a file nor the id of an image with {self.spec} features; ids look like "
                f"{some(self.fields['ids'][:2])}"
            )
        try:
            data = read_bytes(path)
            return decode(data), bytes_key(data)
        except ImageError as error:
            raise ImageError(f"{path}: {error}") from error

    def _related(self, image: Any, decoded: Decoded) -> Array:
        """Mark the images whose patient or study a new file shares, by its DICOM header or its name."""
        name = Path(image).as_posix() if is_path(image) else ""
        headers = {fact: [value] for fact, value in decoded.facts.items()}
        marks = []
        for dataset in (part.dataset for part in self._parts):
            pattern = dataset.options.group_pattern
            matches = pattern and re.search(pattern, name if "/" in pattern else name.rpartition("/")[2])
            found = identify([name], [""], "", pattern if matches else None, headers, hashed=False)
            theirs = {each: found.aliases.get(each) or [(each, "", False)] for each in found.patients if each}
            patients = shared_patients(people(dataset), theirs) if theirs else {}
            study = decoded.facts.get("study")
            pairs = zip(dataset.patients, dataset.keys, strict=True)
            marks.append(
                [each in patients or (bool(study) and dataset.studies.get(key) == study) for each, key in pairs]
            )
        return self._loaded(marks)

    def _extracted(self, decoded: Decoded, device: Device) -> list[Array]:
        """Compute a new image's vector for each feature set, after correcting it as the stored images were."""
        if device not in self._extractors:
            self._extractors[device] = [self._started(number, device) for number in range(len(self._sets))]
        pixels = admit(decoded.pixels, learned_kinds(self._parts[0].dataset)).pixels
        vectors = []
        for direct, state in zip(self._extractors[device], self._states, strict=True):
            rows = direct.rows([direct.view(pixels)])
            encoder = direct.extractor.encoder()
            vectors.append(encode_all(encoder, state, rows)[0] if encoder else rows[0])
        return vectors

    def _started(self, number: int, device: Device) -> DirectExtractor:
        stored = self._sets[number]
        if stored.extractor is None or stored.provided:
            raise SpecError(
                f"{stored.spec} cannot be computed from a new image alone; give a stored image's id, or other features"
            )
        provenance = [entry for part in self._parts for entry in part.coverages[number].provenance]
        return DirectExtractor(with_fixed_units(stored.extractor, provenance), device)


class SimilaritySearch:
    """Answers searches, and keeps the features of the last one in memory.

    Checking every image file would take far longer than a search. So a later search checks the store's records, the
    label tables and the files that it is about to name, and loads the features again if one of those has changed.
    """

    def __init__(self) -> None:
        self._request: object = None
        self._collection: _Collection | None = None

    def nearest(
        self,
        archive: Archive,
        image: Any,
        count: int,
        spec: str | None,
        names: Sequence[str],
        where: Sequence[str],
        *,
        same_patient: bool,
        device: Device,
    ) -> pd.DataFrame:
        """Tabulate the `count` nearest images, as `Store.similar` describes."""
        require(count > 0, f"k={count} is not allowed; use 1 or more")

        def search(collection: _Collection) -> tuple[pd.DataFrame, list[int]]:
            query, related, own = collection.query(image, device)
            allowed = collection.meeting(where)
            allowed[own if same_patient else related] = False
            positions, distances = collection.index.nearest(query, count, allowed)
            ids, labels, groups = (collection.fields[name][positions] for name in ("ids", "labels", "groups"))
            frame = pd.DataFrame({"id": ids, "distance": distances, "label": labels, "group": groups})
            frame.attrs["features"] = collection.spec
            return frame, [*own, *positions.tolist()]

        request = (archive.snapshot, spec, list(names))
        if self._collection and request == self._request and self._collection.is_current():
            frame, named = search(self._collection)
            if self._collection.are_unchanged(named):
                return frame
        self._collection = None  # so that two large matrices are never held at once
        self._collection = _Collection(archive, spec, names)
        self._request = request
        return search(self._collection)[0]
