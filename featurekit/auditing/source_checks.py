"""Classes and findings that come only from sources of their own."""

from collections import Counter
from collections.abc import Iterable, Iterator

from ..datasets.dataset import Dataset
from ..datasets.labels.retargeting import finding_matrix
from ..learning.targets.base import FEWEST_GROUPS
from ..learning.tasks import REGRESSION
from ..support.text import some
from .check_results import NOT_CHECKED, CheckResult

_STRAYS = 0.01
"""A source still belongs to one class if it gives no more than this proportion of any other."""
_MORE_SOURCES = (
    "Collect images with and without the disease from the same sources, or validate on an external cohort in which "
    "one site provides both."
)


def own_sources(dataset: Dataset) -> Iterator[CheckResult]:
    """Name the classes or findings that share no source with the rest. A regression is left to the source baseline."""
    rows = [(label, source) for label, source in zip(dataset.labels, dataset.sources, strict=True) if label and source]
    if rows and dataset.task == REGRESSION:
        return
    contrasts = dict(_by_finding(rows, dataset.findings) if dataset.findings else _by_class(rows))
    if not contrasts:
        text = "The source of the images is not recorded, so it could not be compared with the labels."
        advice = "If the images come from several hospitals or collections, name that column with `--source-column`."
        yield CheckResult("own-sources", NOT_CHECKED, "No column gives each image's hospital or source", text, advice)
        return
    kind, rest = ("finding", "Images without it") if dataset.findings else ("class", "Other classes")
    alone = {name: _main(counts) for name, (counts, others) in contrasts.items() if _is_alone(counts, others)}
    if alone:
        origins = "; ".join(f"'{name}' comes from {some(alone[name], 3)}" for name in sorted(alone))
        text = f"{rest} almost never come from these sources: {origins}. "
        text += "A model could therefore score well by recognising the source instead of the disease."
        yield CheckResult(
            "own-sources",
            "problem",
            f"The images of {some([f'“{name}”' for name in sorted(alone)], 3)} have other sources than the rest",
            text,
            _MORE_SOURCES,
        )
    elif len({source for _, source in rows}) == 1:
        text = "The source cannot reveal the label, because it is the same for every image."
        yield CheckResult("own-sources", "ok", "All images come from one source", text)
    else:
        text = f"Each {kind} has at least one source in common with the other images."
        yield CheckResult("own-sources", "ok", f"No {kind} comes only from separate sources", text)


_Contrast = tuple[str, tuple[Counter[str], list[Counter[str]]]]
"""A class or finding, the images that each source gives it, and those that they give each kind of other image."""


def _by_class(rows: list[tuple[str, str]]) -> Iterator[_Contrast]:
    """Count the images from each source, for each class and for every other class."""
    counts: dict[str, Counter[str]] = {}
    for label, source in rows:
        counts.setdefault(label, Counter())[source] += 1
    for label in counts if len(counts) > 1 else ():
        yield label, (counts[label], [theirs for other, theirs in counts.items() if other != label])


def _by_finding(rows: list[tuple[str, str]], findings: list[str]) -> Iterator[_Contrast]:
    """Count the images from each source, with and without each finding that is common enough."""
    for name, states in zip(findings, finding_matrix([label for label, _ in rows], findings).T.tolist(), strict=True):
        present, absent = (
            Counter(source for (_, source), state in zip(rows, states, strict=True) if state == side) for side in (1, 0)
        )
        if min(present.total(), absent.total()) >= FEWEST_GROUPS:
            yield name, (present, [absent])


def _main(counts: Counter[str]) -> list[str]:
    """Return the sources that give more than a stray proportion of the images."""
    return [source for source, count in counts.most_common() if count > _STRAYS * counts.total()] or list(counts)


def _is_alone(counts: Counter[str], others: Iterable[Counter[str]]) -> bool:
    """Return whether the other images almost never come from the main sources of `counts`."""
    sources = _main(counts)
    return all(sum(theirs[source] for source in sources) <= _STRAYS * theirs.total() for theirs in others)
