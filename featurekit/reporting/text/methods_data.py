"""The methods on the data: the task, the images, their groups and the exclusions."""

from collections.abc import Iterator

from ...datasets.dataset import Dataset
from ...evaluation.plan import TEST_SPLIT, VALIDATION
from ...support.display import counted
from ..flow import left_out_by_dataset
from ..study import Study
from .methods_curation import curation
from .references import cite

IMAGE_CHECK_DATA = cite(
    "wang2017", "shih2019", "liu2020", "kermany2018", "chowdhury2020", "rahman2021", "demnerfushman2016", "chen2019"
)
"""The published datasets from which the image check's network learned."""


def _class_counts(study: Study, on: str) -> str:
    """Count a cohort's images, in all and by class."""
    y = study.plan.y[study.plan.part(on)]
    counts = [f"{count} “{name}”" for name, count in study.plan.target.counts(y).items() if count]
    return counted(len(y), "image") + (f" ({', '.join(counts)})" if counts else "")


def data(study: Study) -> Iterator[str]:
    """Describe the task and the images of every cohort."""
    plan = study.plan
    train = study.plan.part(VALIDATION)
    main = study.datasets[plan.datasets[0]]
    left_out = left_out_by_dataset(study)
    yield from study.presenter.methods.task()
    yield (
        f"The training data had {_class_counts(study, VALIDATION)} in {len(set(plan.groups[train]))} independent "
        "groups."
    )
    yield from _grouping(main, plan.table["patient"][train].tolist())
    yield _image_check(main)
    where = "the training data"
    if TEST_SPLIT in plan.tests:
        yield f"The test split had {_class_counts(study, TEST_SPLIT)}."
        where = "the training data and the test split"
    yield from curation(main, where, left_out[main.name])
    for name in plan.datasets[1:]:
        cohort = study.datasets[name]
        yield f"The external cohort “{name}” had {_class_counts(study, name)}."
        if "shared_ids" in cohort.log.origins:
            yield f"Its images were grouped by {cohort.log.origins['shared_ids']}."
        yield from curation(cohort, f"“{name}”", left_out[name])


def _image_check(dataset: Dataset) -> str:
    """Say whether the pictures were checked, and what they were found to be."""
    if dataset.picture_log is None:
        return "The view, rotation and polarity of the images were not checked."
    if dataset.is_general:
        return (
            "The image check of featurekit found that most images were not frontal chests, so all were used unchanged."
        )
    return (
        f"A small convolutional network, pretrained on public datasets {IMAGE_CHECK_DATA}, checked each image's view, "
        "rotation and polarity."
    )


def _grouping(dataset: Dataset, patients: list[str]) -> Iterator[str]:
    """Say what linked images into groups."""
    unknown = patients.count("")
    if unknown == len(patients):
        yield "Patient identifiers were not available, so a group was an image with its exact and near duplicates."
        if "file_name_ids" in dataset.log.origins:
            yield "The identifier that was given for the patient only repeated the name of each file."
    else:
        gap = f"; the patient was unknown for {counted(unknown, 'image')}" if unknown else ""
        yield f"A group was all the images of one patient, with their exact and near duplicates{gap}."
    if "shared_ids" in dataset.log.origins:
        yield f"Images were also grouped by {dataset.log.origins['shared_ids']}, since they may be of one patient."
