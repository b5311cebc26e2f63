"""What the decision threshold costs, and whether it holds on test data."""

from collections.abc import Iterator, Sequence

from ...evaluation.plan import VALIDATION
from ..cohort_results import CohortResults
from ..study import Study
from .generalisation import Generalisation
from .new_site import losses, shifted
from .verdict_point import CALIBRATE_COMMAND, RECALIBRATE, VerdictPoint
from .wording import quoted

_NEAR_ENOUGH = 0.05
"""How far the required sensitivity or specificity may fall short on test data, within its interval, unremarked."""
_RECONSIDER = "Decide whether this trade-off suits the intended use, and if not, choose another threshold."
_MORE_CASES = "Set the threshold on more patients."


def _fixed_threshold_point(results: CohortResults, rates: str) -> tuple[VerdictPoint, bool]:
    """Judge a threshold that was fixed for a rate. Return the point, and whether the rate was missed."""
    target = results.target
    at = f"At the threshold for {target.operating_point}"
    held, free = ("sensitivity", "specificity") if target.sensitivity else ("specificity", "sensitivity")
    required = target.sensitivity or target.specificity or 0
    reached = results.overall(held)
    missed = f"The threshold for {target.operating_point} gave only {reached.score:.0%} {results.where}."
    if reached.high < required:
        return VerdictPoint("problem", missed, rates, _MORE_CASES), True
    # Flagging images at random would give this much.
    useless = [
        contrast.name
        for contrast in results.contrasts
        if results.of(free, contrast.column).low <= 1 - min(results.of(held, contrast.column).score, required)
    ]
    if len(useless) == len(results.contrasts):
        claim = f"{at}, {free} is not shown to beat guessing {results.where}."
        return VerdictPoint("problem", claim, rates, _RECONSIDER), False
    if reached.score < required - _NEAR_ENOUGH:
        return VerdictPoint("caution", missed, rates, _MORE_CASES), True
    if useless:
        claim = f"{at}, some findings have little or no {free} {results.where}."
        detail = f"{rates} For {quoted(useless)}, {free} is not shown to beat guessing."
        return VerdictPoint("caution", claim, detail, _RECONSIDER), False
    if results.overall(free).score < 0.5:
        cost = "flags most negative images" if target.sensitivity else "misses most positive images"
        return VerdictPoint("caution", f"{at}, the model {cost} {results.where}.", rates, _RECONSIDER), False
    side = "negative" if target.sensitivity else "positive"
    return VerdictPoint("ok", f"{at}, most {side} images are classified correctly {results.where}.", rates), False


def _shift_point(study: Study, results: CohortResults) -> VerdictPoint | None:
    """Say that the threshold has shifted at a new site, unless the point on its fall in performance covers that."""
    lost = losses(study, results)
    if not lost or Generalisation(study, results).score == "fell":
        return None
    claim = f"The model's {study.presenter.terms.decision_rule} is not the best one for the images {results.where}."
    detail = f"Recalibration on that cohort would improve the {lost.figure} by {lost.threshold:.3f}."
    if results.target.operating_point:
        internal = study.presenter.verdict.rates(study.results_on[VALIDATION])
        detail = f"{study.presenter.verdict.rates(results)} {internal}"
    return VerdictPoint("caution", claim, detail)


def _threshold_point(study: Study, results: CohortResults) -> VerdictPoint | None:
    """Judge the threshold on one cohort, and suggest recalibration if it has shifted at a new site."""
    presenter = study.presenter
    point: VerdictPoint | None
    if results.target.operating_point:
        point, missed = _fixed_threshold_point(results, presenter.verdict.rates(results))
    else:
        point = presenter.verdict.default_threshold(results)
        missed = False
    if results.slug != "external" or not (missed or shifted(study, results)):
        return point
    if point is None or point.severity == "ok":
        point = _shift_point(study, results)
    return point and point._replace(remedy=RECALIBRATE, command=CALIBRATE_COMMAND)


def threshold_points(study: Study, all_results: Sequence[CohortResults]) -> Iterator[VerdictPoint]:
    """Yield the first point on the threshold, in order of priority, and one more if another cohort fares worse."""
    varied = filter(study.presenter.verdict.labels_vary, all_results)
    points = [point for results in varied if (point := _threshold_point(study, results))]
    if not points:
        return
    first, *others = points
    yield first
    graver = {"ok": ("problem", "caution"), "caution": ("problem",)}.get(first.severity, ())
    yield from [point for point in others if point.severity in graver][:1]
