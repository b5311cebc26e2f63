"""Gather all that is known against each image of a dataset, and rank the images by it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from ..auditing import duplicate_checks
from ..datasets.dataset import Dataset
from ..support.arrays import Array
from .features import ReviewFeatures
from .labelling_order import labelling_order
from .opinions import Opinions
from .outliers import are_outliers, outlier_scores

WRONG_LABEL = "probably wrong label"
OUTLIER = "outlier"
COLUMNS = ("id", "label", "suggested", "label_score", "outlier_score", "problem")


class Appearance(NamedTuple):
    """What the features say of each image without its label. It is NaN for an image that has none."""

    embedding: Array
    outlier_scores: Array

    @classmethod
    def of(cls, features: ReviewFeatures, images: int, jobs: int | None) -> Self:
        embedding = features.embedding()
        whole = cls(np.full((images, embedding.shape[1]), np.nan, np.float32), np.full(images, np.nan))
        whole.embedding[features.positions] = embedding
        whole.outlier_scores[features.positions] = outlier_scores(features, jobs)
        return whole


def known_problems(dataset: Dataset) -> dict[str, dict[str, str]]:
    """Return the problems that need no features: for each image's id, the kind of each problem and its details."""
    problems: dict[str, dict[str, str]] = defaultdict(dict)
    for check in duplicate_checks.within(dataset):
        for pair in check.pairs if check.kind == "label-conflicts" else ():
            for own, other, label in (
                (pair.first, pair.second, pair.labels[1]),
                (pair.second, pair.first, pair.labels[0]),
            ):
                problems[own]["a duplicate has another label"] = f"{other} is '{label}'"
    by_kind = {
        "the table has changed since its review": dataset.review.conflicts if dataset.review else {},
        "corrected by the image check": dataset.corrected,
        "may not be an upright frontal chest": dict.fromkeys(
            dataset.picture_log.doubts if dataset.picture_log else (), ""
        ),
        "left out by the image check": dataset.excluded,
    }
    for kind, details in by_kind.items():
        for image, detail in details.items():
            problems[image][kind] = detail
    return dict(problems)


def problem_text(problems: dict[str, str]) -> str:
    return "; ".join(f"{kind} ({detail})" if detail else kind for kind, detail in problems.items())


@dataclass(frozen=True)
class Review:
    """One dataset, with what its features and a model say of each image."""

    dataset: Dataset
    appearance: Appearance
    opinions: Opinions
    seed: int

    def label_next(self) -> dict[int, int]:
        """Return the rows that are the most useful to label next, each with its rank from 1."""
        embedding = self.appearance.embedding
        rows = np.flatnonzero((np.array(self.dataset.labels) == "") & ~np.isnan(embedding[:, 0]))
        groups = np.array(self.dataset.groups)[rows]
        order = rows[labelling_order(embedding[rows], self.opinions.uncertainty[rows], groups, self.seed)]
        return {row: rank for rank, row in enumerate(order.tolist(), 1)}

    def records(self) -> list[dict[str, Any]]:
        """Return a record for each image, with the most suspect first. Those that were reviewed already come last."""
        dataset = self.dataset
        opinions = self.opinions
        reviewed = dataset.review.originals if dataset.review else {}
        problems = known_problems(dataset)
        is_outlier = are_outliers(self.appearance.outlier_scores)
        ranks = self.label_next()
        records = []
        for row, (image, label) in enumerate(zip(dataset.ids, dataset.labels, strict=True)):
            suggested = "" if image in reviewed else opinions.suggested[row]
            own = {WRONG_LABEL: ""} if label and suggested else {}
            own |= problems.get(image, {}) | ({OUTLIER: ""} if is_outlier[row] else {})
            values = image, label, suggested, opinions.label_scores[row], self.appearance.outlier_scores[row]
            records.append(_record(values, own) | ({"label_next": ranks.get(row)} if ranks else {}))
        records += [_record((image, "", "", np.nan, np.nan), problems[image]) for image in dataset.excluded]

        def rank(record: dict[str, Any]) -> tuple[float, ...]:
            scores = -np.nan_to_num([record["label_score"], record["outlier_score"]], nan=-1)
            return not record["problem"], record["id"] in reviewed, record.get("label_next") or np.inf, *scores

        return sorted(records, key=rank)


def _record(values: Sequence[Any], problems: dict[str, str]) -> dict[str, Any]:
    return dict(zip(COLUMNS, [*values, problem_text(problems)], strict=True))
