"""Report what the image check did to a dataset."""

from collections import Counter
from collections.abc import Iterator, Mapping

from ..datasets.dataset import Dataset
from ..support.display import counted
from .check_results import CheckResult

_AS_IS = "To use every file unchanged, add the folder with `--as-is`."


def picture_results(dataset: Dataset) -> Iterator[CheckResult]:
    """List the images that were left out, corrected, or kept with a doubt."""
    if dataset.picture_log is None:
        return
    if dataset.is_general:
        text = "Most of its images are not frontal chest radiographs, so no image was corrected or excluded."
        yield CheckResult("general-dataset", "ok", "This is not a dataset of frontal chest radiographs", text)
        return
    if excluded := dataset.excluded:
        yield CheckResult(
            "excluded-images",
            "caution",
            f"The image check excluded {counted(len(excluded), 'image')}",
            f"Excluded images are not used in any score. The reasons were: {_by_reason(excluded)}.",
            f"Look at the excluded images, because a frontal radiograph may have been excluded by mistake. {_AS_IS}",
            files=list(excluded),
        )
    if corrected := dataset.corrected:
        yield CheckResult(
            "corrected-images",
            "caution",
            f"The image check corrected {counted(len(corrected), 'image')}",
            f"These corrections were made before the features were extracted: {_by_reason(corrected)}. No file was "
            "changed.",
            f"Other programs will see these files uncorrected, so check how they were exported. {_AS_IS}",
            files=list(corrected),
        )
    if doubtful := list(dataset.picture_log.doubts):
        yield CheckResult(
            "doubtful-images",
            "caution",
            f"The image check was unsure about {counted(len(doubtful), 'image')}",
            "Such images may not be upright frontal chest radiographs. They were kept unchanged, because the "
            "radiographs of very sick patients can also look unusual.",
            "Look at these images, and remove or correct any that are wrong.",
            files=doubtful,
        )


def other_kind(training: Dataset, cohort: Dataset) -> Iterator[CheckResult]:
    """Report an external cohort if it is a general dataset and the training data is not, or the reverse."""
    if training.picture_log and cohort.picture_log and training.is_general != cohort.is_general:
        general, chests = (training, cohort) if training.is_general else (cohort, training)
        yield CheckResult(
            "other-pictures",
            "problem",
            f"'{cohort.name}' contains a different kind of image from the training data",
            f"Most images in '{chests.name}' are frontal chest radiographs, but most in '{general.name}' are not.",
            "Check the cohort's folder, or select its images with `--external-where`.",
        )


def _by_reason(reasons: Mapping[str, str]) -> str:
    return ", ".join(f"{reason} ({count})" for reason, count in Counter(reasons.values()).most_common())
