"""Say how many labels reviewers changed, and what the model scores without their changes."""

from collections.abc import Iterator

from ...datasets.dataset import Dataset
from ...evaluation.plan import VALIDATION
from ...support.display import counted
from ..study import Study
from .verdict_point import VerdictPoint
from .wording import listed, without_folders


def _changes(dataset: Dataset) -> str:
    """Count what reviewers changed in a dataset, as a clause. It is blank if they changed nothing."""
    counts = dataset.review_counts()
    clauses = [
        f"{verb} {counted(counts[kind], noun)}"
        for kind, verb, noun in (
            ("relabelled", "changed", "label"),
            ("labelled", "labelled", "unlabelled image"),
            ("excluded", "excluded", "image"),
        )
        if counts[kind]
    ]
    return listed(clauses) if clauses else ""


def _all_changes(study: Study) -> str:
    clauses = [f"{clause} in “{dataset.name}”" for dataset in study.unposed if (clause := _changes(dataset))]
    return "; ".join(clauses)


def _original_result(study: Study) -> str:
    """State the selected model's scores on the original labels, or why there are none."""
    run = study.on_original_labels
    if isinstance(run, str):
        return f"The model could not be scored on the original labels: {without_folders(run)}."
    scores = [
        f"{score} {'in internal validation' if on == VALIDATION else f'in “{on}”'}"
        for on, score in run.scores.items()
        if run.plan.defines(on)
    ]
    return (
        "When the same model was trained and scored on the original labels, with any excluded images, its "
        f"{run.headline.metric} was {listed(scores)}."
    )


def correction_points(study: Study) -> Iterator[VerdictPoint]:
    """Yield the verdict's points on corrections, and on those that the label table now contradicts."""
    if clauses := _all_changes(study):
        detail = f"Correcting labels where a model disagrees raises its score. {_original_result(study)}"
        remedy = "Report the result on the original labels too; it is in the supplement."
        yield VerdictPoint("caution", f"Reviewers {clauses}, which may flatter the result.", detail, remedy)
    conflicts = sum(dataset.review_counts()["conflicts"] for dataset in study.unposed)
    if conflicts:
        claim = f"The label table has changed for {counted(conflicts, 'reviewed image')}."
        detail = "The table and the log of corrections no longer agree on the original label."
        yield VerdictPoint("caution", claim, detail, "Review those images again.", "featurekit corrections")


def correction_methods(study: Study) -> Iterator[str]:
    """Describe the review for the methods."""
    if clauses := _all_changes(study):
        yield f"In a review that could show a model's predictions, reviewers {clauses}."
        yield _original_result(study)
