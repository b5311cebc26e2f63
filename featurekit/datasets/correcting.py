"""Make a reviewer's decision about an image, and apply the log of decisions to a dataset."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from ..migrations.content_keys import revised_key
from ..support.display import printable
from ..support.errors import require, unknown
from ..support.numbers import number_text, read_numbers
from ..support.text import normalise, squash, tidy
from .correction_log import Action, Decision, LabelReading, standing
from .dataset import EXCLUDED, Dataset, ReviewLog
from .labels.finding_lists import NO_FINDING, findings_of, from_lists
from .labels.selection import OTHERS, map_labels, rule_sides
from .labels.task_detection import against_rest, find_class

_LONGEST_LABEL = 500


class Outcome(NamedTuple):
    """What the log makes of one image."""

    label: str
    decision: Decision
    conflict: str = ""
    """How the table has come to disagree with the decision, if it has."""

    @property
    def is_excluded(self) -> bool:
        return self.decision.action == "exclude"


def reading_of(dataset: Dataset) -> LabelReading:
    options = dataset.options
    column = squash(dataset.label_source.heading)
    return LabelReading(column, options.map, options.where, options.positive or "", dataset.task == "multilabel")


def outcomes(dataset: Dataset, log: Sequence[Decision]) -> dict[int, Outcome]:
    """Return the outcome for each row that has a decision, in a dataset as its folder and its table give it."""
    decisions = defaultdict(list)
    for decision in standing(log):
        decisions[revised_key(decision.key)].append(decision)
    if not decisions:
        return {}
    labels = _Labels(dataset)
    found = {}
    for row, key in enumerate(map(revised_key, dataset.keys)):
        newest_first = (labels.outcome(row, decision) for decision in reversed(decisions.get(key, ())))
        if outcome := next(filter(None, newest_first), None):
            found[row] = outcome
    return found


def reviewed(dataset: Dataset, log: Sequence[Decision]) -> Dataset:
    """Return a dataset with the reviewers' labels, and without the images that they excluded."""
    found = outcomes(dataset, log)
    if not found:
        return dataset
    excluded = [row for row, outcome in found.items() if outcome.is_excluded]
    kept = {row: outcome for row, outcome in found.items() if not outcome.is_excluded}
    review = ReviewLog(
        originals={dataset.ids[row]: dataset.labels[row] for row in kept},
        excluded=dataset.subset(excluded).image_lists(),
        conflicts={dataset.ids[row]: outcome.conflict for row, outcome in kept.items() if outcome.conflict},
    )
    labels = [kept[row].label if row in kept else label for row, label in enumerate(dataset.labels)]
    rest = replace(dataset, labels=labels).subset(sorted(set(range(len(dataset))).difference(excluded)))
    keys = set(rest.keys)
    result = replace(
        rest,
        copies=[copy for copy in dataset.copies if keys.issuperset(copy[:2])],
        studies={key: study for key, study in dataset.studies.items() if key in keys},
        left_out=dataset.left_out | {dataset.ids[row]: EXCLUDED for row in excluded},
        review=review,
    )
    return _with_task_of(dataset, result)


def _with_task_of(before: Dataset, after: Dataset) -> Dataset:
    """Keep a dataset's task and positive class, which a few other labels could be enough to change."""
    if before.task in ("multilabel", "regression") and after.task != before.task:
        return replace(after, options=replace(after.options, task=before.task))
    if (
        before.positive
        and before.positive != after.positive
        and before.class_counts().keys() == after.class_counts().keys()
    ):
        return replace(after, options=replace(after.options, positive=before.positive))
    return after


def decide(
    dataset: Dataset, row: int, log: Sequence[Decision], label: str | None, *, exclude: bool, new_class: bool
) -> Decision:
    """Return the decision that labels an image, confirms it if there is no `label`, or excludes it.

    `dataset` is as its folder and its table give it. The decision is not yet in the log.
    """
    found = outcomes(dataset, log)
    original = dataset.labels[row]
    old = found[row].label if row in found else original
    action: Action = "exclude"
    new = old
    if not exclude:
        if label is not None:
            known = {*dataset.labels, *(outcome.label for outcome in found.values())} - {""}
            new = _spelled(label, dataset, known, new_class=new_class or not any(dataset.labels))
        require(new, f"{dataset.ids[row]} has no label to confirm; give it one")
        action = "confirm" if new == old else "relabel"
    return Decision(
        0, "", action, dataset.name, dataset.ids[row], dataset.keys[row], old, new, original, reading_of(dataset)
    )


def _spelled(text: str, dataset: Dataset, known: set[str], *, new_class: bool) -> str:
    """Write a typed label as the dataset writes its own, or raise an error if it cannot be one of them."""
    label = tidy(printable(text))
    require(0 < len(label) <= _LONGEST_LABEL, f"a label needs 1 to {_LONGEST_LABEL} characters; type it again")
    if dataset.task == "regression":
        numbers = read_numbers([label])
        require(numbers, f"'{label}' is not a number, but the labels of '{dataset.name}' are numbers; give a number")
        return number_text(numbers[label])

    def spelled(name: str, kind: str, names: set[str]) -> str:
        own = find_class(name, names)
        if own is None and not new_class:
            raise unknown(kind, name, sorted(names))
        return own or name

    if dataset.task != "multilabel" and "|" not in label:
        return spelled(label, "class", known)
    require(
        dataset.task == "multilabel" or not any(dataset.labels),
        f"'{label}' is a list of findings, but this dataset has one class for each image; give one class",
    )
    findings = {*dataset.findings, *(name for each in known for name in findings_of(each))}
    parts = (spelled(name, "finding", findings) + ("" if sure else "?") for name, sure in findings_of(label).items())
    return from_lists(["|".join(parts) or NO_FINDING])[0]


class _Labels:
    """A dataset's labels as they are read today, set against the decisions that were made about them."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        self._reading = reading_of(dataset)
        self._classes = {normalise(label): label for label in set(dataset.labels) - {""}}

    def outcome(self, row: int, decision: Decision) -> Outcome | None:
        """Return what a decision makes of an image, or `None` if it answers another question about it."""
        given = self._dataset.labels[row]
        if decision.action == "exclude":
            return Outcome(decision.new if decision.reading == self._reading else given, decision)
        columns = {decision.reading.column, self._reading.column} - {""}
        if len(columns) > 1:
            return None
        original, new = (self._translated(label, decision.reading) for label in (decision.original, decision.new))
        if normalise(given) == normalise(new):
            return Outcome(given, decision)
        is_own = decision.dataset == self._dataset.name
        if normalise(given) == normalise(original):
            is_usable = (is_own and decision.reading == self._reading) or not self._classes or self._fits(new)
            return Outcome(self._classes.get(normalise(new), new) if is_usable else "", decision)
        conflict = f"the table now gives '{given}', but a reviewer gave '{new}'"
        if self._fits(new):
            return Outcome(self._classes.get(normalise(new), new), decision, f"{conflict}, which is used")
        return Outcome(given, decision, f"{conflict}, which is invalid here and is not used") if is_own else None

    def _translated(self, label: str, earlier: LabelReading) -> str:
        """Apply to a label the `--map` rules and the `--positive` class that the dataset has gained since."""
        rules = [rule for rule in self._reading.map if rule not in earlier.map]
        if rules:
            # A rule is refused unless some label matches it.
            labels = [label, *(old for old, _ in rule_sides(rules) if old != OTHERS)]
            label = (from_lists if earlier.has_findings else map_labels)(labels, rules)[0]
        if self._reading.positive and not earlier.positive and normalise(label) not in self._classes:
            [label] = against_rest([label], self._dataset.positive, findings=earlier.has_findings)
        return label

    def _fits(self, label: str) -> bool:
        """Return True for a label of the dataset's kind, whose class or findings the dataset has."""
        if self._dataset.task == "regression":
            return bool(read_numbers([label]))
        if self._dataset.task == "multilabel":
            return bool(label) and findings_of(label).keys() <= set(self._dataset.findings)
        return normalise(label) in self._classes
