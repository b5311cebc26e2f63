"""The methods on scores, intervals and tests. Each departure from a standard method is stated."""

from collections.abc import Iterator

from ...evaluation.ranking import DRAWS
from ...evaluation.subgroup_tests import FEWEST_FOR_PROPORTION, FEWEST_FOR_SCORE
from ...learning.metrics.definitions import ACCURACY, AUC, BALANCED_ACCURACY, MAE
from ...learning.metrics.intervals import VALIDATION_INFLATION
from ..figures.feature_map import MOST_TO_SEPARATE, SEPARATION_FOLDS
from ..study import Study
from ..tables.leaderboard import candidate_count
from .generalisation import LEAST_FALL
from .references import cite
from .wording import listed


def correction(study: Study) -> Iterator[str]:
    """Describe how scores were corrected for selecting the best candidate."""
    if candidate_count(study.result) == 1 and not study.result.selected_by_default:
        return
    target = study.plan.target
    stratum = ", drawn within strata of the label" if target.metric in (BALANCED_ACCURACY, AUC) else ""
    yield (
        "The optimism of selecting the best candidate was removed by bootstrap bias-corrected cross-validation "
        f"{cite('tsamardinos2018')}. On each of {DRAWS:,} resamples of the groups{stratum}, the best candidate was "
        "selected, and then scored on the groups that were left out."
    )
    yield (
        "Unlike in that paper, outcomes were averaged for each image before they were averaged over images, and the "
        "interval is the mean of the selected candidates' intervals around the corrected score."
    )
    if target.metric not in (BALANCED_ACCURACY, ACCURACY, MAE):
        yield (
            f"The {target.name_of(target.metric)} was not computed afresh on each resample, but to first order, from "
            "each image's influence on it in the whole sample."
        )
    if study.result.selected_by_default:
        yield (
            "The selected model was featurekit's default, which is kept unless a paired test shows that the "
            "combination with the best corrected score beats it. Its score is therefore corrected only over its own "
            "hyperparameters."
        )
    elif len(study.result.entries) > 1:
        yield (
            "We selected the combination of features and classifier with the best score after correction over its own "
            "hyperparameters. The score that we report for it is corrected over the whole search."
        )


def _intervals(study: Study) -> Iterator[str]:
    """Describe how the 95% intervals were computed."""
    yield (
        f"The folds share training images, and so have correlated errors {cite('bates2024')}. In internal validation, "
        f"every variance was multiplied by {VALIDATION_INFLATION}. This factor is featurekit's own, and is not that "
        "paper's remedy. It was chosen to give about 95% coverage in small simulated studies, whose "
        "designs and coverage are in featurekit's manual."
    )
    yield from study.presenter.methods.intervals()
    if study.prevalence:
        yield (
            f"Predictive values at a prevalence of {100 * study.prevalence:g}% follow from Bayes' theorem "
            f"{cite('altman1994')}. They have logit intervals, in the adjusted form where the sensitivity or the "
            f"specificity was 0 or 1 {cite('mercaldo2007')}, at the effective numbers of images."
        )


def _comparisons(study: Study) -> Iterator[str]:
    """Describe how cohorts and subgroups were compared."""
    if study.plan.tests:
        yield (
            "The difference between two cohorts has an interval by the method of variance estimates recovery (MOVER) "
            f"{cite('zou2008')}. We call it a fall if that interval excludes zero, and it is more than "
            f"{LEAST_FALL:.0%} of the internal result's lead over chance."
        )
    columns = [subgroups.column for subgroups in study.subgroups.values() if subgroups.by_cohort]
    if not columns:
        return
    yield (
        f"Subgroups by {listed(columns)} used the same predictions, and numbers were banded at round values near "
        "their quartiles or thirds."
    )
    if any(any(subgroups.tests.values()) for subgroups in study.subgroups.values()):
        metrics = list(map(study.presenter.tables.overall_name, study.presenter.verdict.tested_metrics()))
        yield (
            f"We compared their {listed(metrics)} by {study.presenter.methods.subgroup_test()} at the 5% level, "
            "treating subgroups as independent and without the variance factor, since they share the fitted models. "
            f"A subgroup needed {FEWEST_FOR_PROPORTION} images in the denominator of a proportion and an expected "
            f"count of 1, or {FEWEST_FOR_SCORE} images and the same labels as the others for any other metric."
        )
        if len(metrics) > 1:
            yield f"P values were corrected for the number of metrics by Holm's method {cite('holm1979')}."
        yield "There was no correction for the number of variables or cohorts, so these analyses are exploratory."


def _other_analyses(study: Study, *, origins_tested: bool) -> Iterator[str]:
    """Describe the paired tests, the test of origins and the recalibration at a new site."""
    target = study.plan.target
    if len(study.result.entries) > 1:
        moving = ""
        if target.operating_point and not target.metric.uses_ranks:
            moving = ", allowing for the threshold's being set on the same images"
        yield (
            f"Each combination was compared with the selected model by {target.metric.paired_test}, two-sided at 5%, "
            f"with the images' outcomes summed within groups{moving}. There was no correction for multiplicity."
        )
    if origins_tested:
        yield (
            "How far the model's features reveal an image's origin is the AUC of a ridge classifier with a fixed "
            f"penalty, in {SEPARATION_FOLDS} grouped folds on up to {MOST_TO_SEPARATE} images, averaged over the "
            "origins."
        )
    if study.transfer and study.transfer.refitted:
        refit = study.presenter.methods.local_refit()
        yield f"To estimate what recalibration could restore, {refit} was fitted on each whole external cohort."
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
    yield from _comparisons(study)
    yield from _other_analyses(study, origins_tested=origins_tested)
