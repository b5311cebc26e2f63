"""`--vote` gives one label to an image that several readers labelled."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean

from ...support.numbers import number_text
from .curation import ChangeLog
from .finding_lists import voted


def vote(log: ChangeLog, image: str, labels: list[str], task: str) -> str:
    """Return one label for an image that several readers labelled, and log it if they disagree."""
    label = {"multilabel": voted, "regression": _mean}.get(task, _majority)(labels)
    if len(set(filter(None, labels))) > 1:
        rule = "mean" if task == "regression" else "majority"
        log.add("vote", "", rule if label else "", [image])
    return label


def _mean(labels: Sequence[str]) -> str:
    return number_text(fmean(map(float, filter(None, labels)))) if any(labels) else ""


def _majority(labels: Sequence[str]) -> str:
    """Return the label that more than half of the readers gave, if there is one."""
    votes = Counter(filter(None, labels))
    return next((label for label, count in votes.items() if count > votes.total() / 2), "")
