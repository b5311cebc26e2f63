"""How well the label is predicted from sources, file properties and columns, without looking at the image."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from ..datasets.dataset import Dataset
from ..evaluation.blocks import Block
from ..learning.intervals import Estimate
from ..plugin import Array
from ..support.hashing import digest
from ..support.text import is_missing, normalise, some, words
from .findings import Finding, Severity
from .scoring import TREE, Control, Scorer

_PROPERTIES = {"size": ("file:width", "file:height"), "mode": ("file:mode",), "format": ("file:format",)}
_WORDING = {
    "size": "A file's size in pixels alone",
    "mode": "Whether a file is grey, RGB or another mode",
    "format": "Whether a file is PNG, JPEG or another format",
}
_MOST_NAMED = 12
_STRAYS = 0.01
"""A source still belongs to one class if it gives no more than this share of any other."""
_MORE_SOURCES = (
    "Add images of each class from the other classes' sources, or test on a cohort where one site has them all."
)
_SOURCE = Control(
    "source",
    "The source",
    "Knowing only where an image came from",
    "A model can learn the source instead of the disease.",
    "Compare sources with `bench --by source` or `--by-source`, and test on an outside cohort.",
)
_FEATURES_VERSION = 1
"""Part of each column's cache key. Raise it when `as_features` changes."""
_CATEGORIES = 64
_CIRCUMSTANCE = re.compile(
    r"(site|hospital|institution|cent(er|re)|source|repo|collection|dataset|location|country|scanner|device|machine"
    r"|vendor|manufacturer|modality|view|projection|position|portable|spacing|width|height|date|year|sex|gender|age"
    r"|batch|station|protocol|detector|ward|department)s?"
)
_DIAGNOSIS = re.compile(r"(label|class|target|finding|diagnos[ie]s|disease|pathology|category|subtype|icd\d*)(e?s)?")
_NUMBER = re.compile(r"[+-]?(\d{1,18}([.,]\d*)?|[.,]\d+)(e[+-]?1?\d)?")


def sources(dataset: Dataset) -> Finding:
    """Name the classes that share no source with any other."""
    counts: dict[str, Counter[str]] = {}
    for label, source in zip(dataset.labels, dataset.sources, strict=True):
        if label and source:
            counts.setdefault(label, Counter())[source] += 1
    if len(counts) < 2:
        text = "No sources are recorded to compare the classes by, so they could not be checked."
        advice = "If the images come from several places, add them with `--source-column`."
        return Finding("own-sources", "ok", "No source is known to belong to one class", text, advice)

    def main_sources(label: str) -> list[str]:
        return [source for source, count in counts[label].most_common() if count > _STRAYS * counts[label].total()]

    def is_alone(label: str) -> bool:
        own = main_sources(label) or list(counts[label])
        others = (theirs for other, theirs in counts.items() if other != label)
        return all(sum(theirs[source] for source in own) <= _STRAYS * theirs.total() for theirs in others)

    if alone := sorted(filter(is_alone, counts)):
        origins = "; ".join(f"'{label}' comes from {some(main_sources(label) or counts[label], 3)}" for label in alone)
        text = (
            f"Other classes have almost no images from these sources: {origins}. "
            "No score on this data can separate that disease from its source."
        )
        return Finding("own-sources", "problem", "A class comes only from its own sources", text, _MORE_SOURCES)
    return Finding("own-sources", "ok", "No class has its sources to itself", "Each shares a source with another.")


def metadata(scorer: Scorer) -> Iterator[Finding]:
    """Score the file properties, the source and every other column."""
    dataset = scorer.dataset
    rows = scorer.plan.rows(dataset.name)

    def read(column: Sequence[str]) -> list[str]:
        plain = {value: "" if is_missing(value) else normalise(value) for value in {column[row] for row in rows}}
        return [plain[column[row]] for row in rows]

    columns = {name: read(column) for name, column in dataset.columns.items()}
    properties = {name: [columns.pop(part) for part in parts] for name, parts in _PROPERTIES.items()}
    yield from _properties(scorer, properties)
    source = read(dataset.sources)
    if _varies(source):
        yield scorer.judge(_SOURCE, _score(scorer, source))
    yield from _columns(
        scorer, {name: values for name, values in columns.items() if _varies(values) and values != source}
    )


def _varies(values: Sequence[str]) -> bool:
    return len(set(values)) > 1


def _score(scorer: Scorer, *columns: list[str]) -> Estimate:
    keys = scorer.plan.table["key"].tolist()
    block = Block(
        "column", digest("column", _FEATURES_VERSION, columns), keys, lambda: np.hstack(list(map(as_features, columns)))
    )
    return scorer.score(block, [TREE])


def _properties(scorer: Scorer, properties: dict[str, list[list[str]]]) -> list[Finding]:
    scores = {name: _score(scorer, *parts) for name, parts in properties.items() if any(map(_varies, parts))}
    meaning = "The classes were saved in different ways, which leaves traces in the pixels."
    advice = "Converting the files hides this sign but not its cause: get all classes through one pipeline."
    findings = []
    for name, estimate in scores.items():
        control = Control("file-property", f"The image {name}", _WORDING[name], meaning, advice, subject=name)
        findings.append(scorer.judge(control, estimate, len(scores)))
    concerns = [finding for finding in findings if finding.severity != "ok"]
    text = _near_chance(scorer, scores) or "Size, colour mode and format are the same throughout."
    return concerns or [Finding("file-property", "ok", "File properties are not shown to predict the label", text)]


def _columns(scorer: Scorer, columns: dict[str, list[str]]) -> Iterator[Finding]:
    labels, groups = scorer.plan.column("label").tolist(), scorer.plan.groups.tolist()
    restated = [name for name, values in columns.items() if is_label(name, values, labels)]
    ids = [name for name, values in columns.items() if name not in restated and is_id(values, groups)]
    scores = {name: _score(scorer, values) for name, values in columns.items() if name not in restated + ids}
    meaning = "If it shows in the image, a model can learn it instead."
    advice = "Unless it follows from the disease, balance the classes on it, or score each value with `bench --by`."
    quiet = {}
    for name, estimate in scores.items():
        at_worst: Severity = "problem" if is_circumstance(name) else "caution"
        control = Control("column", f"The column '{name}'", "It alone", meaning, advice, at_worst, name)
        if (finding := scorer.judge(control, estimate, len(scores))).severity == "ok":
            quiet[name] = estimate
        else:
            yield finding
    skipped = {"restating the label": restated, "identifiers": ids}
    notes = [f"Skipped as {why}: {some(names, _MOST_NAMED)}." for why, names in skipped.items() if names]
    if text := " ".join([_near_chance(scorer, quiet), *notes]).strip():
        advice = "If a column skipped as the label says where images came from, name it with `--source-column`."
        yield Finding("column", "ok", "Columns that raise no concern", text, advice * bool(restated))


def _near_chance(scorer: Scorer, scores: dict[str, Estimate]) -> str:
    """A sentence with the scores that raised no concern, highest first; empty if there are none."""
    ranked = sorted(scores, key=lambda name: -scores[name].score)
    figures = some((f"{name} {scores[name]}" for name in ranked), _MOST_NAMED)
    return f"Balanced accuracy, where chance is {scorer.chance:.3f}: {figures}." if scores else ""


def is_circumstance(name: str) -> bool:
    """True if the name says where, how or of whom an image was taken."""
    return any(map(_CIRCUMSTANCE.fullmatch, words(name)))


def is_id(values: Sequence[str], groups: Sequence[int]) -> bool:
    """True if hardly any value occurs in two groups. A measurement with decimals is no id."""
    groups_with = Counter(value for value, _ in set(zip(values, groups, strict=True)) if value)
    if all(map(_NUMBER.fullmatch, groups_with)) and any("." in value for value in groups_with):
        return False
    unshared = sum(count == 1 for count in groups_with.values())
    return len(groups_with) >= len(set(groups)) / 2 and unshared >= 0.95 * len(groups_with)


def is_label(name: str, values: Sequence[str], labels: Sequence[str]) -> bool:
    """True for a column that restates the label: named like one, made of class names, or one value for each class."""
    if is_circumstance(name):
        return False
    name_words, classes = words(name), set(labels)
    named = any(map(_DIAGNOSIS.fullmatch, name_words)) or any(words(label) == name_words for label in classes)
    pairs = Counter(zip(values, labels, strict=True))
    mentions = sum(count for (value, label), count in pairs.items() if len(label) > 2 and normalise(label) in value)
    return named or mentions > len(values) / 2 or len(pairs) == len(classes)


def as_features(values: Sequence[str]) -> Array:
    """Numbers as their ranks, and the commonest values of any other column as indicators. A blank is a value."""
    counts = Counter(values)
    numbers = {value: float(value.replace(",", ".")) for value in counts if _NUMBER.fullmatch(value)}
    ranks = {value: rank for rank, value in enumerate(sorted(numbers, key=numbers.__getitem__))}
    common = [value for value, _ in counts.most_common() if value not in ranks][:_CATEGORIES]
    return np.array([[ranks.get(value, -1), *(value == each for each in common)] for value in values], np.float32)
