"""The methods on scores, intervals and tests. Each departure from a standard method is stated."""

from collections.abc import Iterator

from ...evaluation.ranking import DRAWS
from ...learning.metrics.definitions import ACCURACY, AUC, BALANCED_ACCURACY, MAE
from ...learning.metrics.intervals import VALIDATION_INFLATION
from ..figures.feature_map import MOST_TO_SEPARATE, SEPARATION_FOLDS
from ..study import Study
from .wording import listed


def correction(study: Study) -> Iterator[str]:
    """Describe how scores were corrected for selecting the best candidate."""
    target = study.plan.target
    stratum = ", drawn within strata of the label" if target.metric in (BALANCED_ACCURACY, AUC) else ""
    yield (
        "The optimism of choosing among them was removed by bootstrap bias-corrected cross-validation (Tsamardinos, "
        f"Greasidou & Borboudakis, Machine Learning 107, 2018): on each of {DRAWS} resamples of the groups{stratum}, "
        "the best candidate was chosen and then scored on the groups left out."
    )
    yield (
        "Unlike in that paper, outcomes were averaged for each image before they were averaged over images, and the "
        "interval does not come from the resamples' percentiles."
    )
    if target.metric not in (BALANCED_ACCURACY, ACCURACY, MAE):
        yield (
            f"The {target.name_of(target.metric)} was not computed afresh on each resample, but to first order, from "
            "each image's influence on it in the whole sample."
        )
    if study.result.selected_by_default:
        yield (
            "The winner was featurekit's default model, which is kept unless a paired test shows that the combination "
            "with the best corrected score beats it. Its score is therefore corrected only over its own "
            "hyperparameters."
        )
    else:
        yield (
            "The winner was the combination with the best score when so corrected over its own hyperparameters, at "
            "its best hyperparameters; the score given for it is corrected over the whole search."
        )


def _intervals(study: Study) -> Iterator[str]:
    """Describe how the 95% intervals were computed."""
    yield (
        f"In internal validation, every variance was multiplied by {VALIDATION_INFLATION}, a factor chosen in "
        "simulation, because the folds share training images. The 95% interval of a corrected score has the mean "
        "limits of the chosen candidates' intervals around that score."
    )
    yield from study.presenter.methods.intervals()


def _other_analyses(study: Study, *, origins_tested: bool) -> Iterator[str]:
    """Describe the paired tests, the subgroups, the test of origins and the recalibration at a new site."""
    target = study.plan.target
    if len(study.result.entries) > 1:
        moving = ""
        if target.operating_point and not target.metric.uses_ranks:
            moving = ", allowing for the threshold's being set on the same images"
        yield (
            f"Each combination was compared with the winner by {target.metric.paired_test}, two-sided at 5%, with the "
            f"images' outcomes summed within groups{moving}. There was no correction for multiplicity."
        )
    columns = [subgroups.column for subgroups in study.subgroups.values() if subgroups.table().rows]
    if columns:
        yield (
            f"Subgroups by {listed(columns)} used the same predictions; numbers were banded at round values near their "
            "quartiles or thirds."
        )
    if origins_tested:
        yield (
            "How far the winner's features reveal an image's origin is the AUC of a ridge classifier with a fixed "
            f"penalty, in {SEPARATION_FOLDS} grouped folds on up to {MOST_TO_SEPARATE} images, averaged over the "
            "origins."
        )
    if study.transfer and study.transfer.refitted:
        refit = study.presenter.methods.local_refit()
        yield f"To tell lost ranking from a shift, {refit} was fitted on the whole of each external cohort."
        sizes = [sample.patients for sample in study.transfer.local]
        if sizes:
            yield (
                f"The same was fitted on {listed(sizes)} random groups of it, and scored on the others, in "
                f"{min(sample.draws for sample in study.transfer.local)} or more draws that had enough of every label."
            )


def statistics(study: Study, *, origins_tested: bool) -> Iterator[str]:
    """Yield the paragraph on statistics.

    `origins_tested` says that the report tests whether the features reveal an image's cohort or source.
    """
    yield from _intervals(study)
    yield from _other_analyses(study, origins_tested=origins_tested)
