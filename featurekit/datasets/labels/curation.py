"""A record of how a dataset's images were relabelled and selected, for the methods of a report."""

from collections import defaultdict
from collections.abc import Container, Iterable
from typing import Literal, NamedTuple

Kind = Literal["class", "finding", "cell", "rest", "vote", "missing", "where"]


class Change(NamedTuple):
    """One thing that was done to some images. A blank `old` or `new` is no label, and `*` is every other value.

    | Kind | Meaning |
    |---|---|
    | `class` | `--map` gave the label `new` to images labelled `old` |
    | `finding` | `--map` renamed the finding `old` to `new` |
    | `cell` | `--map` read `old` as `new` in the columns of findings |
    | `rest` | images labelled `old` were counted as `new`, to set one class or finding against the rest |
    | `vote` | `--vote` settled labels that disagreed; `new` is `majority`, `mean`, or blank for a tie |
    | `missing` | `--missing` blanked the code `old` in `column` |
    | `where` | `--where` excluded images with `old` in `column`; `old` is `None` if it could identify somebody |
    """

    kind: Kind
    column: str
    old: str | None
    new: str
    images: int | None
    """The count of images, or `None` if an earlier release made the change and kept no count."""


class ChangeLog:
    """Collects the images of each change while a dataset is read, since some of them may be left out later."""

    def __init__(self) -> None:
        self._images: dict[Change, set[str]] = defaultdict(set)

    def add(self, kind: Kind, old: str | None, new: str, images: Iterable[str], column: str = "") -> None:
        self._images[Change(kind, column, old, new, None)].update(filter(None, images))

    def compare(self, kind: Kind, images: Iterable[str], before: Iterable[str], after: Iterable[str]) -> None:
        """Add a change for each image whose label differs."""
        changed = defaultdict(list)
        for image, old, new in zip(images, before, after, strict=True):
            if old != new:
                changed[old, new].append(image)
        for (old, new), own in changed.items():
            self.add(kind, old, new, own)

    def changes(self, kept: Container[str]) -> list[Change]:
        """Count each exclusion among the images that are gone, and each other change among those that are `kept`."""
        counted = []
        for change, images in self._images.items():
            remaining = sum(image in kept for image in images)
            count = len(images) - remaining if change.kind == "where" else remaining
            if count:
                counted.append(change._replace(images=count))
        return counted
