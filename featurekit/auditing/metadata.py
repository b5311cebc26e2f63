"""How well the label is told by what is known of an image without looking at it."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from ..datasets.dataset import Dataset
from ..evaluation.blocks import Block
from ..learning.intervals import Estimate
from ..support.hashing import digest
from ..support.text import is_missing, normalise, some
from .columns import VERSION, as_features, is_circumstance, is_id, is_label
from .findings import Finding
from .scoring import Scorer
from .tree import TREE

_PROPERTIES = {"size": ("file:width", "file:height"), "mode": ("file:mode",), "format": ("file:format",)}
_WORDING = {
    "size": "A file's size in pixels alone",
    "mode": "Whether a file is grey, RGB or another mode",
    "format": "Whether a file is PNG, JPEG or another format",
}
_STRAYS = 0.01
"""A source still belongs to one class if it gives no more than this share of any other."""
_MORE_SOURCES = (
    "Add images of each class from the other classes' sources, or test on a cohort where one site has them all."
)


def sources(dataset: Dataset) -> Iterator[Finding]:
    """Name the classes that share no source with any other."""
    counts: dict[str, Counter[str]] = {}
    for label, source in zip(dataset.labels, dataset.sources, strict=True):
        if label and source:
            counts.setdefault(label, Counter())[source] += 1
    if len(counts) < 2:
        text = "No sources are recorded to compare the classes by, so they could not be checked."
        advice = "If the images come from several places, add them with --source-column."
        yield Finding("own-sources", "ok", "No source is known to belong to one class", text, advice)
        return

    def main_sources(label: str) -> list[str]:
        return [source for source, count in counts[label].most_common() if count > _STRAYS * counts[label].total()]

    def is_alone(label: str) -> bool:
        own = main_sources(label) or list(counts[label])
        others = (found for other, found in counts.items() if other != label)
        return all(sum(found[source] for source in own) <= _STRAYS * found.total() for found in others)

    if alone := sorted(filter(is_alone, counts)):
        told = "; ".join(f"'{label}' comes from {some(main_sources(label) or counts[label], 3)}" for label in alone)
        text = (
            f"Other classes have next to no images from where these do: {told}. "
            "No score on this data can separate that disease from its source."
        )
        yield Finding("own-sources", "problem", "A class comes only from its own sources", text, _MORE_SOURCES)
    else:
        yield Finding("own-sources", "ok", "No class has its sources to itself", "Each shares a source with another.")


def metadata(scorer: Scorer, dataset: Dataset) -> Iterator[Finding]:
    rows = scorer.plan.rows(dataset.name)

    def read(column: Sequence[str]) -> list[str]:
        plain = {value: "" if is_missing(value) else normalise(value) for value in {column[row] for row in rows}}
        return [plain[column[row]] for row in rows]

    columns = {name: read(column) for name, column in dataset.columns.items()}
    properties = {name: [columns.pop(part) for part in parts] for name, parts in _PROPERTIES.items()}
    yield from _properties(scorer, properties)
    source = read(dataset.sources)
    if _varies(source):
        yield _source(scorer, source)
    yield from _columns(
        scorer, {name: values for name, values in columns.items() if _varies(values) and values != source}
    )


def _varies(values: Sequence[str]) -> bool:
    return len(set(values)) > 1


def _score(scorer: Scorer, *columns: list[str]) -> Estimate:
    keys = scorer.plan.table["key"].tolist()
    block = Block(
        "column", digest("column", VERSION, columns), keys, lambda: np.hstack(list(map(as_features, columns)))
    )
    return scorer.score(block, [TREE])


def _properties(scorer: Scorer, properties: dict[str, list[list[str]]]) -> Iterator[Finding]:
    scores = {name: _score(scorer, *parts) for name, parts in properties.items() if any(map(_varies, parts))}
    grades = {name: scorer.grade(estimate, len(scores)) for name, estimate in scores.items()}
    telling = [name for name, grade in grades.items() if grade != "ok"]
    for name in telling:
        yield Finding(
            "file-property",
            grades[name],
            f"The file's {name} tells the label",
            f"{_WORDING[name]} gives {scorer.figure(scores[name])}. "
            "The classes were saved in different ways, which leaves traces in the pixels.",
            "Converting the files hides this sign but not its cause: get all classes through one pipeline.",
            scores[name],
            scorer.chance,
            name,
        )
    if not telling:
        text = "Size, colour mode and format " + ("do no better than luck." if scores else "are the same throughout.")
        yield Finding("file-property", "ok", "File properties are not seen to tell the label", text)


def _source(scorer: Scorer, source: list[str]) -> Finding:
    estimate = _score(scorer, source)
    severity = scorer.grade(estimate)
    text = f"Knowing only where an image came from gives {scorer.figure(estimate)}."
    if severity == "ok":
        return Finding("source", "ok", "The source is not seen to tell the label", text, "", estimate, scorer.chance)
    advice = "Compare sources with `bench --by source` or `--by-source`, and test on an outside cohort."
    return Finding("source", severity, "The source tells the label", text, advice, estimate, scorer.chance)


def _columns(scorer: Scorer, columns: dict[str, list[str]]) -> Iterator[Finding]:
    labels, groups = scorer.plan.column("label").tolist(), scorer.plan.groups.tolist()
    echoes = [name for name, values in columns.items() if is_label(name, values, labels)]
    ids = [name for name, values in columns.items() if name not in echoes and is_id(values, groups)]
    scores = {name: _score(scorer, values) for name, values in columns.items() if name not in echoes + ids}
    quiet = []
    for name, estimate in scores.items():
        if (severity := scorer.grade(estimate, len(scores))) == "ok":
            quiet.append(name)
            continue
        yield Finding(
            "column",
            severity if is_circumstance(name) else "caution",
            f"The column '{name}' tells the label",
            f"It alone gives {scorer.figure(estimate)}. If it shows in the image, a model can learn it instead.",
            "Unless it follows from the disease, balance the classes on it, or score each value with `bench --by`.",
            estimate,
            scorer.chance,
            name,
        )
    notes = {"No better than luck": quiet, "Taken for the label in other words": echoes, "Taken for ids": ids}
    if text := " ".join(f"{note}: {some(names, 12)}." for note, names in notes.items() if names):
        advice = "If one that is taken for the label says where images came from, name it with --source-column."
        yield Finding("column", "ok", "Columns that raise no concern", text, advice * bool(echoes))
