"""The images that the page shows, and the reviewers' decisions about them.

The page knows an image by its position in the collection, and asks for it by its handle, which is a hash of its name.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..datasets.correcting import Outcome, decide, outcomes
from ..datasets.correction_log import Decision, add_decision, log_length, read_log, standing, undo_decision
from ..datasets.dataset import Dataset
from ..datasets.labels.finding_lists import findings_of
from ..features.metadata import metadata_frame
from ..reviewing.features import first_positions, joined_groups
from ..reviewing.review import known_problems, problem_text
from ..store import Archive
from ..support.arrays import Array
from ..support.display import printable
from ..support.errors import SpecError
from ..support.hashing import bytes_key

_MOST_CATEGORIES = 200


class UnknownImageError(SpecError):
    """The collection has no image with a handle."""


class ShownImage(NamedTuple):
    """One image: its position in the collection, and its row in its dataset."""

    position: int
    dataset: Dataset
    row: int


class ImageCollection:
    """The images of some datasets, one after another, including those that reviewers have excluded."""

    def __init__(self, archive: Archive, reviewed: Sequence[Dataset], training: str) -> None:
        """Take the datasets with their corrections. All but the one that is named `training` are external."""
        self.archive = archive
        self.reviewed = reviewed
        """The datasets as the corrections left them when the page was started."""
        self.datasets = [dataset.before_review() for dataset in reviewed]
        """The same as their tables give them. Each starts with the rows of its counterpart in `reviewed`."""
        self.starts = first_positions(self.datasets)
        self.is_held_out = np.array(
            [split == "test" or dataset.name != training for dataset in self.datasets for split in dataset.splits]
        )
        self._images = [
            ShownImage(start + row, dataset, row)
            for start, dataset in zip(self.starts, self.datasets, strict=True)
            for row in range(len(dataset))
        ]
        self._handles = [_handle(image) for image in self._images]
        self._by_handle = dict(zip(self._handles, self._images, strict=True))
        self.groups = joined_groups(self.datasets)

    def __len__(self) -> int:
        return len(self._images)

    def image(self, handle: str) -> ShownImage:
        if handle not in self._by_handle:
            raise UnknownImageError("there is no such image; load the page again")
        return self._by_handle[handle]

    def listing(self) -> dict[str, Any]:
        """Return all that the gallery needs, as a list for each property of the images."""
        return {
            "store": self.archive.root.name,
            "datasets": [
                {
                    "name": dataset.name,
                    "images": len(dataset),
                    "isGeneral": dataset.is_general,
                    "isInReach": Path(dataset.root).is_dir() and dataset.path(0).exists(),
                }
                for dataset in self.datasets
            ],
            "handles": self._handles,
            "names": [printable(image) for dataset in self.datasets for image in dataset.ids],
            "labels": [label for dataset in self.datasets for label in dataset.labels],
            "splits": [split for dataset in self.datasets for split in dataset.splits],
            "groups": self.groups.tolist(),
            "isHeldOut": self.is_held_out.astype(int).tolist(),
        }

    def columns(self) -> dict[str, Any]:
        """Return the tables' and the headers' columns that identify nobody, and the problems that need no features."""
        frame = metadata_frame([(dataset, list(range(len(dataset)))) for dataset in self.datasets])
        columns = []
        for name, values in frame.drop(columns="dataset", errors="ignore").items():
            is_number = values.dtype.kind in "if"
            if values.nunique(dropna=False) > 1 and (is_number or values.nunique() <= _MOST_CATEGORIES):
                cells = values.astype(object).where(values.notna(), None).tolist()
                columns.append({"name": name, "isNumber": is_number, "values": cells})
        problems = {}
        for start, dataset in zip(self.starts, self.reviewed, strict=True):
            known = known_problems(dataset)
            for row, image in enumerate(dataset.ids):
                if image in known:
                    problems[start + row] = problem_text(known[image])
        return {"columns": columns, "problems": problems}

    def decisions(self, seen: int | None = None) -> dict[str, Any] | None:
        """Return the state of each image that has been reviewed, and the labels that each dataset now has.

        Return `None` if the log still has the length `seen`.
        """
        if seen == log_length(self.archive):
            return None
        log = read_log(self.archive)
        images = {}
        labelling = []
        for start, dataset in zip(self.starts, self.datasets, strict=True):
            found = outcomes(dataset, log)
            for row, (label, decision, conflict) in found.items():
                is_excluded = decision.action == "exclude"
                images[start + row] = {
                    "label": label,
                    "isExcluded": is_excluded,
                    "number": decision.number,
                    "conflict": conflict,
                }
            labelling.append({"task": dataset.task, "choices": _choices(dataset, found.values(), log)})
        return {"seen": len(log), "count": len(standing(log)), "images": images, "labelling": labelling}

    def decide(self, handle: str, label: str | None, *, exclude: bool, new_class: bool, seen: int) -> int:
        """Save a decision, and return its number. `seen` is the length of the log as the page last had it."""
        _, dataset, row = self.image(handle)
        decision = decide(dataset, row, read_log(self.archive), label, exclude=exclude, new_class=new_class)
        return add_decision(self.archive, decision, seen).number

    def undo(self, number: int) -> None:
        undo_decision(self.archive, number)

    def shown(self, values: Sequence[Any] | Array, *, reveal: bool) -> list[Any]:
        """Return a model's opinion of each image. That of a held-out image is `None`, unless it is asked for."""
        return [
            None if is_hidden else value
            for value, is_hidden in zip(values, self.is_held_out & (not reveal), strict=True)
        ]


def _choices(dataset: Dataset, found: Iterable[Outcome], log: Sequence[Decision]) -> list[str]:
    """Return the classes or findings to choose from. New ones come last, so that no key changes its meaning."""
    if dataset.task == "regression":
        return []
    in_use = {outcome.label for outcome in found}
    added = [entry.new for entry in log if entry.new in in_use]
    if dataset.task == "multilabel":
        return list(dict.fromkeys([*dataset.findings, *(name for label in added for name in findings_of(label))]))
    return [label for label in dict.fromkeys([*sorted(set(dataset.labels)), *added]) if label]


def _handle(image: ShownImage) -> str:
    """Return a name for an image that stays the same between sessions, and that says nothing about a patient."""
    name = f"{image.dataset.name}/{image.dataset.ids[image.row]}/{image.dataset.keys[image.row]}"
    return bytes_key(name.encode(errors="surrogatepass"))[:14]
