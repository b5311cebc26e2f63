"""The methods on the data: the task, the images, their groups and the exclusions."""

from collections import Counter
from collections.abc import Iterator

from ...datasets.dataset import Dataset
from ...evaluation.plan import TEST_SPLIT, VALIDATION
from ...support.display import counted
from ..study import Study
from .methods_curation import curation
from .wording import without_folders


def _class_counts(study: Study, on: str) -> str:
    """Count a cohort's images, in all and by class."""
    y = study.plan.y[study.plan.part(on)]
    counts = [f"{count} {name}" for name, count in study.plan.target.counts(y).items() if count]
    return counted(len(y), "image") + (f" ({', '.join(counts)})" if counts else "")


def data(study: Study) -> Iterator[str]:
    """Describe the task and the images of every cohort."""
    plan = study.plan
    train = study.plan.part(VALIDATION)
    main = study.datasets[plan.datasets[0]]
    left_out = _left_out_by_dataset(study)
    yield from study.presenter.methods.task()
    yield f"The training data was {_class_counts(study, VALIDATION)} in {len(set(plan.groups[train]))} groups."
    yield from _grouping(main, plan.table["patient"][train].tolist())
    yield _image_check(main)
    where = "the training data"
    if TEST_SPLIT in plan.tests:
        yield f"The test split had {_class_counts(study, TEST_SPLIT)}."
        where = "the training data and the test split"
    yield from curation(main, where, left_out[main.name])
    for name in plan.datasets[1:]:
        cohort = study.datasets[name]
        yield f"The external cohort '{name}' had {_class_counts(study, name)}."
        if "shared_ids" in cohort.log.origins:
            yield f"Its images were grouped by {cohort.log.origins['shared_ids']}."
        yield from curation(cohort, f"'{name}'", left_out[name])


def _image_check(dataset: Dataset) -> str:
    """Say whether the pictures were checked, and what they were found to be."""
    if dataset.picture_log is None:
        return "The view, rotation and polarity of the images were not checked."
    if dataset.is_general:
        return (
            "The image check of featurekit found that most images were not frontal chests, so all were used unchanged."
        )
    return "The image check of featurekit, a small learned model, judged each image's view, rotation and polarity."


def _grouping(dataset: Dataset, patients: list[str]) -> Iterator[str]:
    """Say what linked images into groups."""
    unknown = patients.count("")
    if unknown == len(patients):
        yield "Exact and near copies formed a group; patient identifiers were not available."
        if "file_name_ids" in dataset.log.origins:
            yield "The identifier that was given for the patient only repeated the name of each file."
    else:
        gap = f"; the patient was unknown for {counted(unknown, 'image')}" if unknown else ""
        yield f"Images of one patient, and exact and near copies, formed a group{gap}."
    if "shared_ids" in dataset.log.origins:
        yield f"Images were also grouped by {dataset.log.origins['shared_ids']}, since they may be of one patient."


def _left_out_by_dataset(study: Study) -> dict[str, Counter[str]]:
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
            counts[owner][without_folders(reason)] += 1
    return counts
