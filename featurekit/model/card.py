"""A model in words: the thresholds that it applies, and its card."""

from collections.abc import Iterator
from textwrap import fill

from ..evaluation.plan import TEST_SPLIT, VALIDATION
from ..features.catalogue import TABLE
from ..features.table_columns import TableEncoder
from ..learning.estimators.plain_names import plain_name
from ..learning.metrics.intervals import Estimate
from ..learning.permutation import kept_columns
from ..learning.steps.selection import SelectedColumns
from ..learning.tasks import BINARY, MULTICLASS, MULTILABEL
from ..support.display import capitalised, counted, counts_text, printable
from ..support.text import some
from .blocks import ImageBlock
from .model_file import ModelRecord
from .table_blocks import ModelBlock

_WIDTH = 110
_MOST_NAMED = 50
_TASKS = {
    BINARY: "binary classification",
    MULTICLASS: "multiclass classification",
    MULTILABEL: "multilabel classification",
}


def threshold_sentence(record: ModelRecord) -> str:
    """Say how probabilities become predictions. A regression has no such rule, and gives a blank."""
    target = record.target
    cutoffs = [f"p_{name} above {cutoff:.3g}" for name, cutoff in target.cutoffs(record.rule).items()]
    if cutoffs:
        purpose = f" The threshold was chosen for {target.operating_point}." if target.operating_point else ""
        return f"A positive prediction needs {', '.join(cutoffs)}.{purpose}"
    multiples = [f"{name} {threshold:.3g}" for name, threshold in class_thresholds(record).items()]
    if not multiples:
        return ""
    return (
        "Each class's probability is divided by its threshold, and the class with the highest ratio is predicted. "
        f"The thresholds are: {', '.join(multiples)}."
    )


def class_thresholds(record: ModelRecord) -> dict[str, float]:
    """Return the `cutoffs` or, for several classes, the probabilities at which all classes are tied."""
    target = record.target
    tied = target.probabilities(record.thresholds[None], record.calibration)[0].tolist()
    return target.cutoffs(record.rule) or dict(zip(target.classes, tied, strict=True))


def selected_features(record: ModelRecord) -> dict[str, list[str]]:
    """Return the columns that a feature selection kept, by the spec of each set that had one."""
    selected = {}
    for part, block in zip(record.parts, record.pipeline.blocks, strict=True):
        if any(isinstance(transform, SelectedColumns) for transform in block.transforms):
            names = _column_names(part)
            selected[part.spec] = [names[at] if names else str(at) for at in kept_columns(block).tolist()]
    return selected


def _column_names(part: ModelBlock) -> list[str] | None:
    if isinstance(part, ImageBlock):
        return (part.extractor.encoder() or part.extractor).columns()
    if part.spec.startswith(f"{TABLE}:"):
        return TableEncoder(tuple(part.columns)).columns(part.codebook)
    return part.columns


def summary(record: ModelRecord) -> list[str]:
    """Return the sentences that introduce a model: what it is, what it was fitted on, and how it scored."""
    about = record.about
    features = "+".join(part.spec for part in record.parts)
    return [
        f"The model is {_classifier(record)}, on the features {features}.",
        f"It was fitted on {about['count']} images{_class_counts(record)}.",
        *_validation(record),
    ]


def _exact_settings(record: ModelRecord) -> str:
    """Give the classifier as a library call, for a reader who wants to rebuild it without featurekit."""
    return f"These details are needed only to rebuild the classifier in other software. {record.about['estimator']}."


def card(record: ModelRecord) -> str:
    """Lay out what a user should know about a model, under a heading for each topic."""
    topics = {
        "Task": _task(record),
        "Features": _features(record),
        "Classifier": iter([f"The model is {_classifier(record)}."]),
        "Training": _training(record),
        "Threshold": iter([threshold_sentence(record)]),
        "Validation": _validation(record),
        "Limits": _limits(record),
        "Settings": iter([_exact_settings(record)]),
    }
    indent = " " * (2 + max(map(len, topics)))
    lines = []
    for heading, sentences in topics.items():
        for number, sentence in enumerate(filter(None, sentences)):
            start = indent if number else heading.ljust(len(indent))
            lines.append(fill(printable(sentence), _WIDTH, initial_indent=start, subsequent_indent=indent))
    return "\n".join(lines)


def _task(record: ModelRecord) -> Iterator[str]:
    target = record.target
    yield f"{_TASKS.get(target.task, target.task)}: {', '.join(target.classes or target.scored_names)}"
    if target.classes and target.scored_names != target.classes:
        yield f"The positive class is {target.scored_names[0]}."


def _classifier(record: ModelRecord) -> str:
    """Describe the classifier in plain words, followed by its name in featurekit."""
    name = str(record.about["classifier"])
    words = plain_name(name)
    return f"{words} ({name})" if words else name


def _class_counts(record: ModelRecord) -> str:
    """Return the number of training images of each class, in brackets. A regression has none."""
    if not record.target.classes:
        return ""
    return f" ({counts_text(dict(zip(record.target.classes, record.about['images'], strict=True)))})"


def _features(record: ModelRecord) -> Iterator[str]:
    selected = selected_features(record)
    for part in record.parts:
        width = len(part.scaling.mean)
        if part.spec in selected:
            names = selected[part.spec]
            yield f"{part.spec} ({len(names)} of its {width} columns selected): {some(names, _MOST_NAMED)}"
        else:
            yield f"{part.spec} ({counted(width, 'column')})"


def _training(record: ModelRecord) -> Iterator[str]:
    about = record.about
    groups = (
        f" in {about['groups']} groups (a group is one patient's images and their duplicates)"
        if "groups" in about
        else ""
    )
    yield f"{about['count']} images{groups}."
    if record.target.classes:
        yield ", ".join(f"{name} {count}" for name, count in zip(record.target.classes, about["images"], strict=True))
    snapshot = f", on the snapshot '{about['snapshot']}'" if about.get("snapshot") else ""
    yield f"Fitted by featurekit {about['featurekit']}{snapshot}."


def _validation(record: ModelRecord) -> Iterator[str]:
    about = record.about
    for row in about["scores"]:
        where = f"in external validation on '{row['on']}'"
        if row["on"] == TEST_SPLIT:
            where = "on the test split"
        if row["on"] == VALIDATION:
            where = f"in {about.get('validation', 'internal validation')}"
        yield f"{capitalised(about['metric'])} {Estimate(row['score'], row['low'], row['high'])} {where}."
    yield from about.get("local", {}).get("summary", ())


def _limits(record: ModelRecord) -> Iterator[str]:
    about = record.about
    yield f"Verdict ({about['verdict']['severity']}): {about['verdict']['text']}"
    if record.target.classes:
        images = "the local images that it was calibrated on" if "local" in about else "the training images"
        yield f"The probabilities and thresholds are valid only for the prevalence and the equipment of {images}."
    yield "The model is for research, and is not a medical device."
