"""Count the images of each dataset from its folder to the analysis, with the reason for every exclusion."""

from collections import Counter
from typing import NamedTuple

from ..datasets.dataset import EXCLUDED, Dataset
from ..datasets.labels.annotation import NOT_SELECTED
from ..datasets.scanning import BLANK
from ..images.image_check import DESCRIPTIONS
from .cohort_results import CohortResults
from .study import Study
from .text.wording import without_folders

_REASONS = {
    NOT_SELECTED: "did not meet the selection criteria",
    EXCLUDED: "excluded by a reviewer",
    "no row in the table": "not in the label table",
    BLANK: "blank",
    DESCRIPTIONS["lateral"]: "lateral view",
    DESCRIPTIONS["other"]: "not a frontal chest radiograph",
}
"""How the flow diagram words each reason of `Dataset.left_out`. Files with any other reason are not radiographs."""
_SHARED = "a patient or a copy in the training data"


class ImageFlow(NamedTuple):
    """What became of one dataset's images."""

    dataset: str
    exclusions: dict[str, int]
    """The number of images that were excluded for each reason."""
    cohorts: list[CohortResults]
    """The parts that were analysed: an external cohort, or the training data and any test split."""

    @property
    def excluded(self) -> int:
        return sum(self.exclusions.values())

    @property
    def assessed(self) -> int:
        return self.excluded + sum(len(results.images) for results in self.cohorts)


def left_out_by_dataset(study: Study) -> dict[str, Counter[str]]:
    """Count each dataset's images that the bench left out, by reason. Two datasets may have files of one name."""
    plan = study.plan
    unused = {}
    for name, dataset in study.datasets.items():
        used = set(plan.table["id"][plan.table["dataset"] == name].tolist())
        unused[name] = {
            image: label for image, label in zip(dataset.ids, dataset.labels, strict=True) if image not in used
        }
    counts: dict[str, Counter[str]] = {name: Counter() for name in plan.datasets}
    for reason, images in plan.left_out.items():
        for image in images:
            owners = [name for name in plan.datasets if image in unused[name]] or plan.datasets[:1]
            fitting = (name for name in owners if (reason == "no label") == (not unused[name].get(image)))
            owner = next(fitting, owners[0])
            unused[owner].pop(image, None)
            wording = reason.removesuffix(f" (in '{owner}')").replace(_SHARED, _SHARED.replace("copy", "duplicate"))
            counts[owner][without_folders(wording)] += 1
    return counts


def _left_out_when_read(dataset: Dataset) -> Counter[str]:
    """Count the images that `add` did not take, by reason."""
    counts = Counter(_REASONS[reason] for reason in dataset.left_out.values() if reason in _REASONS)
    counts["in the label table, but with no file"] = len(dataset.log.unmatched_rows)
    counts["unreadable"] = len(dataset.unreadable)
    return +counts


def image_flows(study: Study) -> list[ImageFlow]:
    """Return the flow of the training dataset, and then of each external cohort."""
    by_bench = left_out_by_dataset(study)
    flows = []
    for name, dataset in study.datasets.items():
        exclusions = _left_out_when_read(dataset)
        exclusions.update({f"with {reason}": count for reason, count in by_bench[name].items()})
        cohorts = [results for results in study.in_order if study.plan.table["dataset"][results.images[0]] == name]
        flows.append(ImageFlow(name, dict(exclusions), cohorts))
    return flows
