"""Report what the image check did to a dataset."""

from collections import Counter
from collections.abc import Iterator, Mapping

from ..datasets.dataset import Dataset
from ..support.display import counted
from .check_results import CheckResult

_AS_IS = "To take every file as it is, add the folder with `--as-is`."


def picture_results(dataset: Dataset) -> Iterator[CheckResult]:
    """List the images that were left out, corrected, or kept with a doubt."""
    if dataset.picture_log is None:
        return
    if dataset.is_general:
        text = "Most of its pictures are not frontal chest radiographs, so all were left as they are."
        yield CheckResult("general-dataset", "ok", "This is a general dataset", text)
        return
    if excluded := dataset.excluded:
        yield CheckResult(
            "excluded-images",
            "caution",
            f"The image check left out {counted(len(excluded), 'picture')}",
            f"They are not used in any score: {_by_reason(excluded)}.",
            f"Look at them, since a frontal film may be among them. {_AS_IS}",
            files=list(excluded),
        )
    if corrected := dataset.corrected:
        yield CheckResult(
            "corrected-images",
            "caution",
            f"The image check corrected {counted(len(corrected), 'image')}",
            f"They were corrected before any feature was extracted: {_by_reason(corrected)}. No file was changed.",
            f"Other programs will see these files uncorrected, so check how they were exported. {_AS_IS}",
            files=list(corrected),
        )
    if doubtful := list(dataset.picture_log.doubts):
        yield CheckResult(
            "doubtful-images",
            "caution",
            f"The image check was not sure of {counted(len(doubtful), 'image')}",
            "They may not be upright frontal chests. They were kept as they are, since they may be very sick patients.",
            "Look at them, and remove or correct any that is wrong.",
            files=doubtful,
        )


def other_kind(training: Dataset, cohort: Dataset) -> Iterator[CheckResult]:
    """Report an external cohort if it is a general dataset and the training data is not, or the reverse."""
    if training.picture_log and cohort.picture_log and training.is_general != cohort.is_general:
        general, chests = (training, cohort) if training.is_general else (cohort, training)
        yield CheckResult(
            "other-pictures",
            "problem",
            f"'{cohort.name}' holds another kind of picture than the training data",
            f"Most pictures of '{chests.name}' are frontal chest radiographs, and most of '{general.name}' are not.",
            "Check the cohort's folder, or select its pictures with `--external-where`.",
        )


def _by_reason(reasons: Mapping[str, str]) -> str:
    return ", ".join(f"{reason} ({count})" for reason, count in Counter(reasons.values()).most_common())
