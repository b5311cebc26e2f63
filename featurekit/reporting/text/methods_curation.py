"""The methods on how one dataset's images were relabelled and excluded. No file or patient is named."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from ...datasets.dataset import EXCLUDED, Dataset
from ...datasets.labels.annotation import NOT_SELECTED
from ...datasets.labels.curation import Change
from ...datasets.labels.selection import OTHERS
from ...images.image_check import DESCRIPTIONS
from ...support.display import counted
from ..presenters import terms_for
from .wording import listed

_MOST_VALUES = 6
_CELL_MEANINGS = {"": "unknown", "0": "absent", "1": "present"}
_FILE_REASONS = {
    "no row in the table": "with no row in the table",
    "a blank image": "with a blank image",
    "an output of featurekit": "that featurekit had written",
    "taken for a mask, but of no one image": "taken for a mask",
    DESCRIPTIONS["lateral"]: "that the image check took for a lateral view",
    DESCRIPTIONS["other"]: "in which the image check found no frontal chest",
    DESCRIPTIONS["mask"]: "taken for a mask",
}
_TABLE = "a table that was not given with --labels"


def curation(dataset: Dataset, where: str, left_out: Mapping[str, int]) -> Iterator[str]:
    """Describe every relabelling and exclusion. `left_out` counts the images that the bench did not use, by reason."""
    relabellings = [_relabelling(change) for change in dataset.log.changes if change.kind != "where"]
    if relabellings:
        yield f"In {where}, {'; '.join(relabellings)}."
    yield from _corrections(dataset, where)
    exclusions = [*_selections(dataset), *_unused_files(dataset)]
    exclusions += [f"{counted(count, 'image')} with {reason}" for reason, count in left_out.items()]
    if exclusions:
        yield f"From {where}, we excluded {'; '.join(exclusions)}."


def _corrections(dataset: Dataset, where: str) -> Iterator[str]:
    """Describe the images that the image check corrected, and those that it kept with a doubt."""
    counts = Counter(dataset.corrected.values())
    clauses = [f"{counted(count, 'image')} {'was' if count == 1 else 'were'} {done}" for done, count in counts.items()]
    if clauses:
        yield f"In {where}, before features were extracted, {'; '.join(clauses)}."
    if dataset.picture_log and dataset.picture_log.doubts:
        doubtful = counted(len(dataset.picture_log.doubts), "image")
        yield f"In {where}, we kept {doubtful} of which the image check was not sure."


def _relabelling(change: Change) -> str:
    """Describe one change of label as a clause."""
    images = "images" if change.images is None else counted(change.images, "image")
    were = "was" if change.images == 1 else "were"
    old = change.old
    new = change.new
    if change.kind == "missing":
        return f"the code {old} in '{change.column}' was read as a missing value for {images}"
    if change.kind == "vote":
        outcome = f"given the readers' {new}" if new else "left unlabelled for lack of a majority"
        return f"{images} on which the readers disagreed {were} {outcome}"
    if old == OTHERS:
        return f"the various labels of {images} were {f'merged into {new!r}' if new else 'ignored'}"
    if change.kind == "cell":
        entry = f"the entry '{old}'" if old else "a blank entry"
        return f"{entry} for a finding was read as {_CELL_MEANINGS.get(new, repr(new))} in {images}"
    if change.kind == "finding":
        return f"the finding '{old}' was {f'counted as {new!r}' if new else 'ignored'} in {images}"
    outcome = f"counted as '{new}'" if new else "left unlabelled"
    if old is None:
        return f"{images} {were} {outcome} according to the findings listed"
    labelled = f"labelled '{old}'" if old else "with no label"
    return f"{images} {labelled} {were} {outcome}"


def _selections(dataset: Dataset) -> Iterator[str]:
    """Describe the images that `--where` excluded, by the column that excluded them."""
    excluded = [change for change in dataset.log.changes if change.kind == "where"]
    for column in dict.fromkeys(change.column for change in excluded):
        column_changes = [change for change in excluded if change.column == column]
        total = sum(change.images or 0 for change in column_changes)
        subject = {"label": terms_for(dataset.task).label, "patient": "patient"}.get(column)
        their = "its" if total == 1 else "their"
        reason = f"{their} {subject or f'value of {column!r}'}"
        yield f"{counted(total, 'image')} because of {reason}{_values(column_changes)}"
    # The record of an earlier release has no details.
    if not excluded and (count := list(dataset.left_out.values()).count(NOT_SELECTED)):
        columns = listed(repr(condition.partition("=")[0]) for condition in dataset.options.where)
        yield f"{counted(count, 'image')} because of the values of {columns}"


def _values(changes: Sequence[Change]) -> str:
    """List the commonest excluded values with their counts, in brackets, unless they could identify somebody."""
    counts = Counter({change.old: change.images or 0 for change in changes})
    if None in counts:
        return ""
    named = counts.most_common(_MOST_VALUES)
    phrases = [f"{count} '{value}'" if value else f"{count} blank" for value, count in named]
    rest = counts.total() - sum(count for _, count in named)
    if rest:
        phrases.append(f"{rest} with other values")
    return f" ({', '.join(phrases)})"


def _unused_files(dataset: Dataset) -> Iterator[str]:
    """Describe the files that `add` left out, and the table rows that had no file."""
    reasons = Counter(
        _FILE_REASONS.get(reason, "that held no image")
        for reason in dataset.left_out.values()
        if reason not in (NOT_SELECTED, EXCLUDED, _TABLE)
    )
    for reason, count in reasons.items():
        yield f"{counted(count, 'file')} {reason}"
    if dataset.unreadable:
        yield f"{counted(len(dataset.unreadable), 'file')} that could not be read"
    if dataset.log.unmatched_rows:
        yield f"{counted(len(dataset.log.unmatched_rows), 'table row')} with no image file"
