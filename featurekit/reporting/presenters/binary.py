"""The presenter of a binary task, whose metrics and curves are those of the positive class."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from ...evaluation.plan import Plan
from ...evaluation.proportions import Proportion, binary_rate
from ...learning.metrics.definitions import BALANCED_ACCURACY
from ...learning.metrics.intervals import Estimate
from ...learning.metrics.predictive_values import Rate, predictive_value
from ...learning.targets import BinaryTarget, Target
from ..cohort_results import CohortResults
from ..tables.formats import Table, Value
from ..text.references import cite
from ..text.wording import out_of, percent, quoted, with_interval
from .base import Drawer, Illustration, Presenter, ReportFigure
from .classification import (
    ABBREVIATIONS,
    CALIBRATION,
    CLASSIFICATION_TERMS,
    MCC_INTERVAL,
    PLATT_SCALING,
    PRECISION_RECALL,
    ROC,
    THRESHOLD_NOTE,
    ClassificationFigures,
    ClassificationMethods,
    ClassificationSentences,
    SingleLabelTables,
    SingleLabelVerdict,
    confusion_figure,
    typical_image,
    weaker_rate,
)

if TYPE_CHECKING:
    from ..figures.curve_plots import CurveStyle

_DECISION_CURVE = ReportFigure(
    "decision-curve",
    "Decision curve",
    "The model is useful at the thresholds where it lies above both other lines, at this cohort's prevalence.",
    needs_varied_labels=True,
)
_OUTCOMES = {
    "True positive": (True, True),
    "False negative": (True, False),
    "False positive": (False, True),
    "True negative": (False, False),
}
"""Whether an image with each outcome is positive, and whether it is flagged."""
_FEWEST_EXPECTED = 10
"""An imagined population is made large enough to have this many cases."""
_BALANCED_ACCURACY_NOTE = "Balanced accuracy is the mean of sensitivity and specificity."
_SECONDARY_METRICS = ("AUC", "average precision", "sensitivity", "specificity", "PPV", "NPV")


def _negative_class(target: BinaryTarget) -> str:
    return target.classes[1 - target.index]


class _Expected(NamedTuple):
    """The predictive values at some prevalence, and the expected counts in a population of a round size."""

    ppv: Estimate
    npv: Estimate
    people: int
    found: int
    missed: int
    false_alarms: int


def _as_percentage(value: Estimate) -> str:
    return f"{percent(value.score)} (95% CI {percent(value.low)} to {percent(value.high)})"


def _in_population(results: CohortResults, prevalence: float) -> _Expected:
    """Apply a cohort's sensitivity and specificity to a population with another prevalence."""
    inflation = results.predictions.cases.inflation
    sensitivity, specificity = (
        Rate(rate.value, rate.size / inflation)
        for rate in (binary_rate(results.predictions, name) for name in ("sensitivity", "specificity"))
    )
    people = 1000
    while people * prevalence < _FEWEST_EXPECTED:
        people *= 10
    cases = round(people * prevalence)
    found = round(cases * sensitivity.value)
    return _Expected(
        ppv=predictive_value(sensitivity, specificity, prevalence),
        npv=predictive_value(specificity, sensitivity, 1 - prevalence),
        people=people,
        found=found,
        missed=cases - found,
        false_alarms=round((people - cases) * (1 - specificity.value)),
    )


class _Figures(ClassificationFigures):
    in_main_text = ("roc", "calibration")
    illustration_rule = "Each image has the median probability among those with its outcome."

    def _curve_style(self) -> "CurveStyle":
        from ..figures.curve_plots import CurveStyle

        return CurveStyle(most_overlaid=1, colour_by_cohort=True)

    def drawers(self) -> dict[str, Drawer]:
        from ..figures import curve_plots, result_plots

        return super().drawers() | {"decision-curve": curve_plots.decision_curve, "confusion": result_plots.confusion}

    def for_each_cohort(self, plan: Plan) -> list[ReportFigure]:
        return [ROC, PRECISION_RECALL, CALIBRATION, _DECISION_CURVE, confusion_figure(plan)]

    def illustrations(self, results: CohortResults) -> list[Illustration]:
        """Choose a typical image for each of the four outcomes."""
        chosen = (
            typical_image(results, contrast, title, is_positive=is_positive, is_flagged=is_flagged)
            for contrast in results.contrasts
            for title, (is_positive, is_flagged) in _OUTCOMES.items()
        )
        return list(filter(None, chosen))


class _Tables(SingleLabelTables):
    main_metrics = (
        *("AUC", "sensitivity", "specificity", "PPV", "NPV"),
        *("calibration slope", "calibration intercept", "threshold"),
    )
    key_metrics = ("AUC", "sensitivity", "specificity")
    subgroup_columns = ("positives",)

    def predictive_values(self, all_results: Sequence[CohortResults], prevalence: float) -> Table:
        """Tabulate the predictive values and the expected counts, from each cohort that has both classes."""
        rows: list[list[Value]] = [
            [results.title, *_in_population(results, prevalence)] for results in all_results if results.contrasts
        ]
        return Table(["Based on", "PPV", "NPV", "People tested", "Cases found", "Cases missed", "False alarms"], rows)


class _Sentences(ClassificationSentences):
    target: BinaryTarget

    def secondary_scores(self, results: CohortResults) -> list[str]:
        return [f"  For '{self.target.positive}': {self._score_list(results, _SECONDARY_METRICS)}."]

    def title(self, pictures: str) -> str:
        return f"Detecting “{self.target.positive}” in {pictures}"

    @property
    def _is_against_the_rest(self) -> bool:
        """Whether the negative class is all the other images, and has no name of its own."""
        return _negative_class(self.target) == f"not {self.target.positive}"

    def ability(self) -> str:
        others = "the other images" if self._is_against_the_rest else f"“{_negative_class(self.target)}”"
        return f"tell “{self.target.positive}” from {others}"

    def untested(self) -> list[str]:
        if self._is_against_the_rest:
            return []
        return [f"how it handles conditions other than {quoted(self.target.classes)}"]

    def key_notes(self) -> list[str]:
        return [_BALANCED_ACCURACY_NOTE] if self.target.metric is BALANCED_ACCURACY else []

    def in_counts(self, results: CohortResults) -> str:
        """Count the cases that were found, and the other images that were flagged."""
        others = "other images" if self._is_against_the_rest else f"“{_negative_class(self.target)}” images"
        found, flagged = results.overall("sensitivity"), results.overall("FPR")
        clauses = []
        if isinstance(found, Proportion) and found.total:
            clauses.append("found " + out_of(found.count, found.total, f"cases of “{self.target.positive}”"))
        if isinstance(flagged, Proportion) and flagged.total:
            clauses.append("wrongly flagged " + out_of(flagged.count, flagged.total, others))
        return f"the model {', and '.join(clauses)}"

    def in_population(self, results: CohortResults, prevalence: float) -> str:
        """Give the expected counts and the predictive values at a prevalence."""
        ppv, npv, people, found, missed, false_alarms = _in_population(results, prevalence)
        ppv_text, npv_text = (_as_percentage(value) for value in (ppv, npv))
        return (
            f"At an assumed prevalence of {100 * prevalence:g}%, the model would find about {found:,} cases, miss "
            f"{missed:,} and raise {false_alarms:,} false alarms in {people:,} people, if it performed as it did "
            f"{results.where}. The positive predictive value would be {ppv_text}, and the negative predictive value "
            f"{npv_text}."
        )

    def further_results(self, results: CohortResults) -> list[str]:
        """State the calibration slope and intercept."""
        return [
            f"The calibration slope {results.where} was {with_interval(slope)}, and the intercept "
            f"{with_interval(intercept)}."
            for slope, intercept in results.calibrations.values()
        ]

    def performance_notes(self) -> list[str]:
        notes = [
            f"The positive class is “{self.target.positive}”.",
            _BALANCED_ACCURACY_NOTE,
            "The positive and negative predictive values (PPV and NPV) hold only for each cohort's own prevalence.",
            "Perfect calibration has a slope of 1 and an intercept of 0.",
            THRESHOLD_NOTE,
        ]
        if not self.target.operating_point:
            notes.append("It is the final model's; each internal fold had its own.")
        return notes

    def metric_notes(self) -> list[str]:
        return [ABBREVIATIONS]


class _Verdict(SingleLabelVerdict):
    target: BinaryTarget

    def _recalls(self, results: CohortResults) -> dict[str, Estimate]:
        """Return the proportion of each class that is classified correctly: the sensitivity and the specificity."""
        return {
            self.target.positive: results.of("sensitivity", 0),
            _negative_class(self.target): results.of("specificity", 0),
        }

    def _describe_worst_class(self, results: CohortResults, name: str, recall: Estimate) -> str:
        """State the sensitivity and the specificity. With two classes, either means little without the other."""
        return self.rates(results)

    def effect_of_shift(self, results: CohortResults, internal: CohortResults) -> str:
        is_sensitivity = weaker_rate(results, internal) == "sensitivity"
        return "it missed more cases" if is_sensitivity else "it raised more false alarms"

    def weaker_side(self, results: CohortResults, internal: CohortResults) -> str:
        name = weaker_rate(results, internal)
        before, after = (percent(each.overall(name).score) for each in (internal, results))
        return f", as {name} went from {before} to {after}"

    def tested_metrics(self) -> list[str]:
        return ["sensitivity", "specificity"]


class _Methods(ClassificationMethods):
    target: BinaryTarget

    calibration = PLATT_SCALING
    default_decision = "The threshold was the probability equal to the training prevalence."
    mean_interval = f"Newcombe {cite('newcombe1998')} for balanced accuracy"
    task_intervals = (MCC_INTERVAL,)
    cross_calibrated = "Calibration curves, slopes and intercepts, and decision curves,"

    def task(self) -> Iterator[str]:
        yield f"The task was to distinguish “{self.target.positive}” from “{_negative_class(self.target)}”."

    def intervals(self) -> Iterator[str]:
        yield from super().intervals()
        yield f"Decision curves show the net benefit at each threshold {cite('vickers2006')}."

    def subgroup_test(self) -> str:
        return f"the Rao–Scott chi-squared test {cite('rao1992')}"


class BinaryPresenter(Presenter):
    """Presents a task with a positive and a negative class."""

    terms = CLASSIFICATION_TERMS

    def __init__(self, target: Target) -> None:
        self.figures = _Figures(target)
        self.tables = _Tables(target)
        self.sentences = _Sentences(target)
        self.verdict = _Verdict(target)
        self.methods = _Methods(target)
