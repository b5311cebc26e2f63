"""The methods on scores, intervals and tests. Each departure from the standard method is stated."""

from collections.abc import Iterator

from ..evaluation.ranking import DRAWS
from ..learning.intervals import DIFFERENCE_INFLATION, VALIDATION_INFLATION
from ..learning.measures import ACCURACY, AUC, BALANCED_ACCURACY, MAE
from ..learning.targets import Binary, Findings, Quantity
from .curves import BAND_DRAWS, MOST_BINS
from .feature_map import MOST_TO_SEPARATE, SEPARATION_FOLDS
from .study import Study
from .text import listed


def correction(study: Study) -> Iterator[str]:
    target = study.plan.target
    stratum = ", drawn within strata of the label" * (target.metric in (BALANCED_ACCURACY, AUC))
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
    if target.metric.uses_ranks and not study.plan.scheme.holdout:
        yield (
            "Near chance, folds share their luck and that method removes too little, so with u the share of the way "
            "from a perfect score to chance, the optimism was multiplied by 1 + 0.6u⁴, and 0.6u⁴ was added to the "
            "factor on the variance."
        )
    if _rule_matters(study):
        yield "Each candidate's calibration and thresholds were fitted once, on all its held-out scores."
    yield (
        "The winner was the combination with the best score when so corrected over its own hyperparameters, at its "
        "best hyperparameters; the score given for it is corrected over the whole search."
    )


def _rule_matters(study: Study) -> bool:
    """Whether the leading metric depends on anything that was fitted on the held-out scores."""
    target = study.plan.target
    if target.metric.uses_ranks:
        return target.task == "multiclass"
    return bool(target.operating_point) or isinstance(target, Findings)


def rule(study: Study) -> Iterator[str]:
    """From scores to probabilities and decisions."""
    target = study.plan.target
    if isinstance(target, Quantity):
        yield "Predictions were neither rounded, clipped nor calibrated."
        return
    how = {
        "binary": "Platt scaling",
        "multilabel": "Platt scaling for each finding",
        "multiclass": "one temperature and an offset for each class, with targets softened as in Platt scaling",
    }
    yield (
        f"Probabilities were calibrated to the training prevalence by {how[target.task]}, fitted on the held-out "
        "scores, with the slope held above zero."
    )
    each = "Each finding's" if isinstance(target, Findings) else "The"
    if target.operating_point:
        end = "highest" if target.sensitivity else "lowest"
        yield (
            f"{each} threshold was the {end} that gave {target.operating_point} on the held-out scores, midway between "
            "two of them. So validation meets that by construction, and the intervals take the threshold as given."
        )
    elif isinstance(target, Findings):
        yield (
            "A finding was called present where its probability was above its mean probability on the held-out scores."
        )
    else:
        yield "The predicted class was the one with the largest score before calibration."


def _intervals(study: Study) -> Iterator[str]:
    target = study.plan.target
    yield (
        "All 95% intervals treat a group as one observation. In validation their variance was multiplied by "
        f"{VALIDATION_INFLATION}, a factor chosen in simulation, because folds share training images. A corrected "
        "score has the mean variance of the chosen candidates, and its better limit is extended by what training on "
        "all the data may gain, by a saturating learning curve."
    )
    if isinstance(target, Quantity):
        yield (
            "Intervals use the jackknife variance of each image's influence and Student's t: for the errors and R² on "
            "the log scale of the distance from a perfect score, and for Pearson's and Spearman's correlations on "
            "Fisher's scale, with ranks taken as given and neither side longer than 1.5 plain margins. The limits of "
            "agreement are the bias ± 1.96 standard deviations of all images' errors, with no term for repeated "
            "images of a patient. The baseline was the training median."
        )
        return
    yield (
        "Shares and the Brier score have adjusted Wald intervals, with 1.92 imagined hits and as many misses spread "
        "over the shares that are averaged. The AUC has DeLong's variance, summed within groups, with a fifth of an "
        "imagined hit and miss; average precision has the jackknife variance of each image's influence, with about "
        "one of each. Both are on the logit scale, with neither side longer than 1.5 plain margins."
    )
    if not isinstance(target, Findings):
        yield "The MCC's interval is by the delta method, with the same imagined images as a share."
    if not isinstance(target, Binary):
        kind = "finding" if isinstance(target, Findings) else "class"
        source = "" if isinstance(target, Findings) else ", from calibrated probabilities"
        yield f"Each {kind} was scored against the rest{source}, and means give each equal weight."
    yield "A predictive value of an answer that was never given counts as 0."
    yield (
        f"ROC bands are pointwise, from {BAND_DRAWS} Bayesian bootstrap draws of the groups, with a quarter of an "
        "imagined image of each side above all scores, and another below."
    )
    curves = "Calibration curves, slopes and intercepts" + ", and decision curves," * isinstance(target, Binary)
    yield (
        f"{curves} in validation use a calibration that was fitted on the other four fifths of the groups; the Brier "
        f"score there does not. Calibration curves have up to {MOST_BINS} bins of equal counts, and the intercept is "
        "fitted with the slope held at 1; both have Wald intervals from a sandwich variance."
    )


def _other_analyses(study: Study, *, separated: bool) -> Iterator[str]:
    target = study.plan.target
    if len(study.result.standings) > 1:
        imagined = ", with one imagined image on which they disagree" * bool(target.metric.imagined)
        moving = ", and allowed for the threshold's being set on the same images" * (
            bool(target.operating_point) and not target.metric.uses_ranks
        )
        yield (
            "Each combination was compared with the winner by a two-sided paired t-test at 5% on the images' "
            f"outcomes, summed within groups{imagined}. Its variance was multiplied by {DIFFERENCE_INFLATION}, which "
            f"was chosen in simulation{moving}. There was no correction for multiplicity."
        )
    if columns := [each.column for each in study.subgroups.values() if each.table().rows]:
        yield (
            f"Subgroups by {listed(columns)} used the same predictions; numbers were banded at round values near their "
            "quartiles or thirds."
        )
    if separated:
        yield (
            "How far the winner's features reveal an image's origin is the AUC of a ridge classifier with a fixed "
            f"penalty, in {SEPARATION_FOLDS} grouped folds on up to {MOST_TO_SEPARATE} images, averaged over the "
            "origins."
        )
    if study.transfer and study.transfer.refitted:
        if isinstance(target, Quantity):
            refit = "a least-squares line from prediction to label"
        else:
            threshold = f"for {target.operating_point}" if target.operating_point else "at the local mean probability"
            refit = f"a new calibration, with the threshold {threshold},"
        yield f"To tell lost ranking from a shift, {refit} was fitted on the whole external cohort."
        if sizes := [each.patients for each in study.transfer.local]:
            yield (
                f"The same was fitted on {listed(sizes)} random groups of it, and scored on the others, in "
                f"{min(each.draws for each in study.transfer.local)} or more draws that had enough of every label."
            )


def statistics(study: Study, *, separated: bool) -> Iterator[str]:
    yield from _intervals(study)
    yield from _other_analyses(study, separated=separated)
