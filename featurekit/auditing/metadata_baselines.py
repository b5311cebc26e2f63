"""Shortcut baselines that predict the label from sources, file properties and columns, without the image."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from ..datasets.dataset import Dataset
from ..datasets.labels.label_leakage import is_circumstance, label_meanings, restates_label
from ..datasets.tables.columns import all_columns, meaning_of
from ..evaluation.grid_inputs import Block
from ..evaluation.plan import Plan
from ..learning.tasks import BINARY, MULTICLASS
from ..support.arrays import Array
from ..support.errors import SpecError
from ..support.hashing import digest
from ..support.numbers import read_numbers
from ..support.text import is_missing, normalise, some, words
from .baseline_scoring import Baseline, BaselineScorer, BaselineWording, Scored
from .check_results import NOT_CHECKED, CheckResult, Severity
from .small_tree import TREE

SOURCE = "source"
_PROPERTIES = {"size": ("file:width", "file:height"), "mode": ("file:mode",), "format": ("file:format",)}
_WORDING = {
    "size": "the width and height of the image",
    "mode": "the file's colour mode (such as grey or RGB)",
    "format": "the file's format (such as PNG or JPEG)",
}
_MOST_NAMED = 12
_SOURCE = BaselineWording(
    SOURCE,
    "The source",
    "the source of each image",
    "A model could learn to recognise the source instead of the disease.",
    "Score each source separately with `bench --by source`, or leave out one source at a time with `bench "
    "--by-source`. Then validate on an external cohort.",
)
_FEATURES_VERSION = 2
"""Part of each column's cache key. Raise it when `as_features` changes."""
_CATEGORIES = 64
_DIAGNOSIS = re.compile(r"(label|class|target|finding|diagnos[ie]s|disease|pathology|category|subtype|icd\d*)(e?s)?")


def to_skip_in_each(datasets: Sequence[Dataset], names: Sequence[str]) -> list[list[str]]:
    """Return each dataset's own names for the `--skip` columns. At least one dataset must have each of them."""
    for name in names:
        if not any(_columns_named(dataset, name) for dataset in datasets):
            first = datasets[0].name
            known = some(all_columns(datasets[0]), 20)
            raise SpecError(f"--skip: '{first}' has no column '{name}'; its columns are {known}")
    return [
        list(dict.fromkeys(column for name in names for column in _columns_named(dataset, name)))
        for dataset in datasets
    ]


def _columns_named(dataset: Dataset, name: str) -> Sequence[str]:
    """Return the columns that a name stands for. `view` is both a table's column and a header's."""
    same = [column for column in all_columns(dataset) if meaning_of(column) == meaning_of(name)]
    return same or _PROPERTIES.get(normalise(name), ())


def is_source_audited(dataset: Dataset, skipped: Collection[str]) -> bool:
    """Return True unless the user skipped the source, or the source is what is predicted."""
    is_label = SOURCE in label_meanings(dataset) and dataset.sources == dataset.labels
    return SOURCE not in skipped and not is_label


def metadata(scorer: BaselineScorer, unposed: Dataset, skipped: Collection[str]) -> Iterator[CheckResult]:
    """Score the file properties, the source and every other column. `unposed` has the dataset's own labels."""
    dataset = scorer.dataset
    rows = scorer.plan.rows(dataset.name)

    def read(column: Sequence[str]) -> list[str]:
        plain = {value: "" if is_missing(value) else normalise(value) for value in {column[row] for row in rows}}
        return [plain[column[row]] for row in rows]

    columns = {name: read(column) for name, column in dataset.columns.items() if name not in skipped}
    properties = {
        name: [columns.pop(column_name) for column_name in property_columns if column_name in columns]
        for name, property_columns in _PROPERTIES.items()
    }
    yield from _properties(
        scorer, {name: property_columns for name, property_columns in properties.items() if property_columns}
    )
    source = read(dataset.sources)
    if _varies(source) and is_source_audited(dataset, skipped):
        yield scorer.judge(_SOURCE, _score(scorer, source))
    columns = {name: values for name, values in columns.items() if _varies(values) and values != source}
    posed = scorer.dataset.subset(rows)
    labellings = [posed] if unposed is dataset else [posed, unposed.subset(rows)]
    restated = [
        name for name, values in columns.items() if any(_restates(labelling, name, values) for labelling in labellings)
    ]
    ids = [name for name, values in columns.items() if name not in restated and is_id(values, posed.groups)]
    yield from _columns(scorer, {name: values for name, values in columns.items() if name not in restated + ids})
    reasons = {
        "on request": list(skipped),
        "because they repeat the label": restated,
        "because they are identifiers": ids,
    }
    text = " ".join(f"Columns skipped {why}: {some(names, _MOST_NAMED)}." for why, names in reasons.items() if names)
    if text:
        advice = "If one of these columns records where the images came from, name it with `--source-column`."
        yield CheckResult(
            "skipped-columns", NOT_CHECKED, "Some columns were not checked", text, advice if restated else ""
        )


def _varies(values: Sequence[str]) -> bool:
    return len(set(values)) > 1


def _block(plan: Plan, columns: Sequence[list[str]]) -> Block:
    """Return some columns as a block of features for the grid."""
    version = digest("column", _FEATURES_VERSION, columns)
    keys = plan.table["key"].tolist()
    return Block("column", version, keys, lambda: np.hstack(list(map(as_features, columns))))


def _score(scorer: BaselineScorer, *columns: list[str]) -> Scored:
    return scorer.score(_block(scorer.plan, columns), [TREE])


def raised_baselines(plan: Plan, checks: Sequence[CheckResult]) -> Iterator[Baseline]:
    """Yield a baseline over all the images of a plan, for each column or file property that raised a concern."""
    for check in checks:
        if check.kind not in ("column", "file-property") or not check.estimate or check.severity == "ok":
            continue
        names = [check.subject] if check.kind == "column" else _PROPERTIES[check.subject]
        columns = [["" if is_missing(value) else normalise(value) for value in plan.column(name)] for name in names]
        absent = [name for name in plan.cohorts if not any(columns[0][row] for row in plan.part(name))]
        if absent != plan.cohorts:
            yield Baseline(check.kind, _block(plan, columns), [TREE], check.subject, absent)


def _properties(scorer: BaselineScorer, properties: dict[str, list[list[str]]]) -> list[CheckResult]:
    """Score the file properties that vary. Return the concerns, or else one check result for them all."""
    scores = {name: _score(scorer, *columns) for name, columns in properties.items() if any(map(_varies, columns))}
    meaning = "Images with different labels were saved in different ways, which leaves traces in the pixels."
    advice = (
        "Export all the images from their originals in the same way. Converting the present files would hide the "
        "difference, but not remove its traces."
    )
    checks = []
    for name, scored in scores.items():
        wording = BaselineWording("file-property", f"The image {name}", _WORDING[name], meaning, advice, subject=name)
        checks.append(scorer.judge(wording, scored, len(scores)))
    concerns = [check for check in checks if check.severity != "ok"]
    if concerns or not properties:
        return concerns
    text = _near_chance(scorer, checks) or f"These properties are the same for all files: {some(properties)}."
    return [CheckResult("file-property", "ok", "No file property predicts the label well enough to be flagged", text)]


def _columns(scorer: BaselineScorer, columns: dict[str, list[str]]) -> Iterator[CheckResult]:
    """Score each column. Yield the concerns, and one check result for the other columns."""
    meaning = "If this is visible in the image, a model could learn it instead of the disease."
    advice = (
        "Remove its effect by weighting with `bench --balance`, or score each of its values with `bench --by`. If it "
        "is a consequence of the disease, leave it out of the audit with `--skip`."
    )
    checks = []
    for name, values in columns.items():
        at_worst: Severity = "problem" if is_circumstance(name) else "caution"
        wording = BaselineWording("column", f"The column '{name}'", "this column", meaning, advice, at_worst, name)
        checks.append(scorer.judge(wording, _score(scorer, values), len(columns)))
    yield from (check for check in checks if check.severity != "ok")
    text = _near_chance(scorer, [check for check in checks if check.severity == "ok"])
    if text:
        yield CheckResult("column", "ok", "These columns do not predict the label well enough to be flagged", text)


def _near_chance(scorer: BaselineScorer, checks: Sequence[CheckResult]) -> str:
    """Return a sentence with the scores that raised no concern, best first, or an empty text if there are none."""
    scores = {check.subject: check.estimate for check in checks if check.estimate}
    ranked = sorted(scores, key=lambda name: -scorer.plan.target.metric.sign * scores[name].score)
    figures = some((f"{name} {scores[name]}" for name in ranked), _MOST_NAMED)
    metric = scorer.metric_name
    return f"The {metric} of each, {scorer.chance_clause}: {figures}." if scores else ""


def is_id(values: Sequence[str], groups: Sequence[int]) -> bool:
    """Return whether hardly any value occurs in two groups. A measurement with decimals is not an identifier."""
    groups_with = Counter(value for value, _ in set(zip(values, groups, strict=True)) if value)
    amounts = read_numbers(groups_with)
    if len(amounts) == len(groups_with) and any(amount % 1 for amount in amounts.values()):
        return False
    unshared = sum(count == 1 for count in groups_with.values())
    return len(groups_with) >= len(set(groups)) / 2 and unshared >= 0.95 * len(groups_with)


def _restates(dataset: Dataset, name: str, values: Sequence[str]) -> bool:
    """Return whether a column only restates the label, so that it is no shortcut."""
    if meaning_of(name) in label_meanings(dataset):
        return True
    if dataset.task in (BINARY, MULTICLASS):
        return any(dataset.labels) and is_label(name, values, dataset.labels)
    return _is_named_label(name) or restates_label(dataset, name, values)


def _is_named_label(name: str) -> bool:
    return not is_circumstance(name) and any(map(_DIAGNOSIS.fullmatch, words(name)))


def is_label(name: str, values: Sequence[str], labels: Sequence[str]) -> bool:
    """Return whether a column restates the class: named like one, made of class names, or one value for each class.

    A column with several values for each class is still scored, since it may be an unrecognised source.
    """
    if is_circumstance(name):
        return False
    classes = set(labels)
    pairs = Counter(zip(values, labels, strict=True))
    named = _is_named_label(name) or any(words(label) == words(name) for label in classes)
    mentions = sum(count for (value, label), count in pairs.items() if len(label) > 2 and normalise(label) in value)
    return named or mentions > len(values) / 2 or len(pairs) == len(classes)


def as_features(values: Sequence[str]) -> Array:
    """Encode numbers as their ranks, and the commonest other values as indicators. A blank counts as a value."""
    counts = Counter(values)
    numbers = read_numbers(counts)
    ranks = {value: rank for rank, value in enumerate(sorted(numbers, key=numbers.__getitem__))}
    common = [value for value, _ in counts.most_common() if value not in ranks][:_CATEGORIES]
    return np.array(
        [[ranks.get(value, -1), *(value == category for category in common)] for value in values], np.float32
    )
