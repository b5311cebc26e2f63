"""Judge whether the model's probabilities can be taken at face value in some test data."""

from collections.abc import Iterator

from ...learning.metrics.intervals import Estimate
from ...support.display import capitalised
from ..cohort_results import CohortResults
from .verdict_point import CALIBRATE_COMMAND, RECALIBRATE, VerdictPoint
from .wording import decimal, listed, quoted, with_interval

_SLOPES = (0.8, 1.25)
_INTERCEPTS = (-0.5, 0.5)
"""A slope or an intercept within these limits is not remarked on, even if it differs significantly from its ideal."""
_MOST_DETAILED = 4


def _departs(term: Estimate, ideal: float, tolerated: tuple[float, float]) -> bool:
    """Return whether a term lies outside the tolerated range, with an interval that excludes its ideal value."""
    return (term.score < tolerated[0] and term.high < ideal) or (term.score > tolerated[1] and term.low > ideal)


def _faults(slope: Estimate, intercept: Estimate) -> Iterator[str]:
    """Describe what is wrong with some probabilities, in phrases that complete "They are ..."."""
    if _departs(slope, 1, _SLOPES):
        manner = "underconfident" if slope.score > 1 else "overconfident"
        yield f"{manner} (calibration slope {decimal(slope.score, 1)}, where 1 is ideal)"
    if _departs(intercept, 0, _INTERCEPTS):
        direction = "low" if intercept.score > 0 else "high"
        yield f"too {direction} on average (calibration intercept {decimal(intercept.score, 1)}, where 0 is ideal)"


def calibration_point(results: CohortResults) -> VerdictPoint | None:
    """Return a caution if the probabilities of any class or finding are miscalibrated."""
    terms = {contrast.name: results.calibrations[contrast.column] for contrast in results.contrasts}
    faults = {name: found for name, pair in terms.items() if (found := list(_faults(*pair)))}
    if not faults:
        return None
    claim = f"The probabilities of {quoted(faults, 3)} are miscalibrated {results.where}."
    if len(terms) == 1:
        claim = f"{capitalised(results.where)}, the probabilities are {listed(next(iter(faults.values())))}."
    details = [
        f"For “{name}”, the slope is {with_interval(terms[name][0])} and the intercept {with_interval(terms[name][1])}."
        for name in list(faults)[:_MOST_DETAILED]
    ]
    details.append(
        "Perfect calibration has a slope of 1 and an intercept of 0. Another prevalence moves the intercept."
    )
    if results.slug == "external":
        return VerdictPoint("caution", claim, " ".join(details), RECALIBRATE, CALIBRATE_COMMAND)
    return VerdictPoint("caution", claim, " ".join(details), "Do not quote the probabilities as risks.")
