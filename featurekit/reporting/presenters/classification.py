"""What the presenters of the binary, multiclass and multilabel tasks share."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from ...evaluation.defined_metrics import one_class_rates
from ...evaluation.plan import Plan
from ...learning.metrics.intervals import Estimate
from ...migrations.decision_rules import EarlierTarget
from ...support.arrays import Array
from ...support.display import capitalised, counted
from ...support.text import some
from ..cohort_results import CohortResults
from ..figures.curve_data import BAND_DRAWS, MOST_BINS, Contrast
from ..tables.formats import Value, shown
from ..text.calibration_points import calibration_point
from ..text.references import cite
from ..text.verdict_point import VerdictPoint
from ..text.wording import quoted
from .base import (
    MOST_ILLUSTRATIONS,
    Drawer,
    FigurePresenter,
    Illustration,
    MethodsPresenter,
    Mistakes,
    ReportFigure,
    SentencePresenter,
    TablePresenter,
    Terms,
    VerdictPresenter,
)

if TYPE_CHECKING:
    from ..figures.chart import Chart
    from ..figures.curve_plots import CurveStyle

_MOST_RATES = 6

CLASSIFICATION_TERMS = Terms(
    estimator="classifier",
    label="class",
    stratum_heading="Class",
    fold_stratum="class",
    balanced_strata="every class",
    ranking_metric="AUC",
    ranking_scale="An AUC of 0.5 is no better than guessing, and 1 is perfect.",
    decision_rule="threshold",
    kept_from_validation=", with the calibration and thresholds from internal validation",
    mistakes_heading="Most confident mistakes",
    mistake_measure="Probability",
)
ROC = ReportFigure(
    "roc",
    "Receiver operating characteristic (ROC) curves",
    "A circle marks the model's threshold, and the dashed line is chance. Any shaded band is a 95% CI.",
    needs_varied_labels=True,
)
PRECISION_RECALL = ReportFigure(
    "precision-recall",
    "Precision–recall curves",
    "A circle marks the model's threshold, and the dashed line is the prevalence. AP, average precision.",
    needs_varied_labels=True,
)
CALIBRATION = ReportFigure(
    "calibration",
    "Calibration curves",
    "Each point is a group of images, with its 95% CI. Below the dashed line, the probabilities are too high.",
    needs_varied_labels=True,
)
THRESHOLD_NOTE = "The threshold is the probability above which an image is classified as positive."
MCC_INTERVAL = "The interval of the Matthews correlation coefficient is by the delta method, on Fisher's z scale."
ABBREVIATIONS = (
    "FNR and FPR, false negative and false positive rate; MCC, Matthews correlation coefficient; NPV and PPV, negative "
    "and positive predictive value."
)
PLATT_SCALING = f"Platt scaling {cite('platt1999')}"


def confusion_figure(plan: Plan) -> ReportFigure:
    """Describe the confusion matrix, whose proportions are weighted if the study is balanced."""
    percentage = "weighted percentage" if plan.question.balance else "percentage"
    return ReportFigure(
        "confusion", "Confusion matrix", f"Each cell has its images, and their {percentage} of the row."
    )


def weaker_rate(results: CohortResults, internal: CohortResults) -> str:
    """Name the rate that fell most from internal validation to some test data: the sensitivity or the specificity."""
    falls = {
        rate: internal.overall(rate).score - results.overall(rate).score for rate in ("sensitivity", "specificity")
    }
    return max(falls, key=falls.__getitem__)


def typical_image(
    results: CohortResults, contrast: Contrast, title: str, *, is_positive: bool, is_flagged: bool
) -> Illustration | None:
    """Choose the image with the median probability among those with one outcome, if there is any."""
    flagged = results.target.truth(results.predictions.predicted)[contrast.rows, contrast.column] == 1
    candidates = np.flatnonzero((contrast.positive == is_positive) & (flagged == is_flagged))
    if not len(candidates):
        return None
    median = candidates[np.argsort(contrast.ranks[candidates], kind="stable")[len(candidates) // 2]]
    return Illustration(title, int(contrast.rows[median]), contrast.name)


class ClassificationFigures(FigurePresenter):
    """Curves and error rates for each class or finding."""

    illustration_rule = "Each image has the median probability among the correct predictions of its label."

    @abstractmethod
    def _curve_style(self) -> "CurveStyle":
        """Return how the curves are laid out and coloured."""

    def drawers(self) -> dict[str, Drawer]:
        """Return the function that draws each figure of a cohort, by the figure's name."""
        from ..figures import curve_plots, result_plots

        style = self._curve_style()
        return {
            "roc": partial(curve_plots.roc, style=style),
            "precision-recall": partial(curve_plots.precision_recall, style=style),
            "calibration": partial(curve_plots.calibration, style=style),
            "error-rates": result_plots.error_rates,
        }

    def across_cohorts(self, all_results: Sequence[CohortResults]) -> "dict[ReportFigure, Chart]":
        """Draw the ROC curves and the calibration curves of all the cohorts whose labels vary."""
        from ..figures import curve_plots

        varied = [results for results in all_results if results.contrasts]
        return {ROC: curve_plots.cohort_rocs(varied), CALIBRATION: curve_plots.cohort_calibrations(varied)}

    def illustrations(self, results: CohortResults) -> list[Illustration]:
        """Choose a typical correct prediction of each of the commonest classes or findings."""
        commonest = sorted(results.contrasts, key=lambda contrast: -contrast.positive.sum())
        chosen = (
            typical_image(results, contrast, f"Correct: {contrast.name}", is_positive=True, is_flagged=True)
            for contrast in commonest
        )
        return list(filter(None, chosen))[:MOST_ILLUSTRATIONS]

    def map_labels(self, plan: Plan) -> list[str]:
        return list(plan.column("label").tolist())


class ClassificationTables(TablePresenter):
    """Tables with a row for each class or finding, and with its calibration and threshold."""

    def strata(self, plan: Plan) -> dict[str, Array]:
        """Select the images of each class or finding, for the table that describes the cohorts."""
        # Only findings have the last stratum, of the images with none.
        return dict(zip([*self.target.classes, "None of these"], self.target.strata(plan.y).T, strict=False))

    def _extra_metrics(self, results: CohortResults) -> dict[str, list[Value]]:
        """Return each class's calibration slope and intercept, and its threshold if it has one."""
        names = self.target.scored_names
        calibrations = [results.calibrations.get(column, (None, None)) for column in range(len(names))]
        metrics: dict[str, list[Value]] = {
            "calibration slope": [slope for slope, _ in calibrations],
            "calibration intercept": [intercept for _, intercept in calibrations],
        }
        cutoffs = self.target.cutoffs(results.entry.rule)
        if cutoffs:
            metrics["threshold"] = [cutoffs[name] for name in names]
        return metrics


class SingleLabelTables(ClassificationTables):
    """Tables for a task that gives each image exactly one class."""

    def mistakes(self, results: CohortResults) -> Mistakes:
        """Rank the misclassified images by the probability of the wrong class. A correct one has a size of 0."""
        y = results.predictions.cases.y
        predicted = results.predictions.predicted
        confidence = results.predictions.probabilities[np.arange(len(y)), predicted]

        def describe(index: int) -> list[Value]:
            return [*self.target.decode([y[index], predicted[index]]), float(confidence[index])]

        return Mistakes(np.where(predicted != y, 1 + confidence, 0), describe)


class ClassificationSentences(SentencePresenter):
    """Sentences for a task with calibrated probabilities."""

    def undefined_metric(self, results: CohortResults) -> str:
        metric = self.target.name_of(self.target.metric)
        rates = [f"{name} is {shown(rate)}" for name, rate in one_class_rates(results.predictions).items()]
        return f"{capitalised(some(rates, _MOST_RATES))}. The {metric} is not defined, because it needs two classes."


class ClassificationVerdict(VerdictPresenter):
    """Judgements for a task that scores classes or findings against the rest."""

    def labels_vary(self, results: CohortResults) -> bool:
        return bool(results.contrasts)

    def miscalibration(self, results: CohortResults) -> Iterator[VerdictPoint]:
        yield from filter(None, [calibration_point(results)])


class SingleLabelVerdict(ClassificationVerdict):
    """Judgements for a task that gives each image exactly one class."""

    @abstractmethod
    def _recalls(self, results: CohortResults) -> dict[str, Estimate]:
        """Return the proportion of each class that is classified correctly."""

    @abstractmethod
    def _describe_worst_class(self, results: CohortResults, name: str, recall: Estimate) -> str:
        """Give the figures behind a concern about the class with the lowest recall."""

    def missing_labels(self, results: CohortResults, undefined: str) -> Iterator[VerdictPoint]:
        """Warn of training classes that a cohort lacks. `undefined` says why its score has no value, if it has none."""
        present = self.target.present(results.predictions.cases.y)
        absent = [name for name in self.target.classes if name not in present]
        if absent:
            claim = f"There is no image of {quoted(absent)} {results.where}."
            meaning = f"Its score averages the other {len(present)} classes, so it compares only roughly with the rest."
            remedy = "Add test images of every class."
            yield VerdictPoint("caution", claim, undefined or meaning, remedy, in_model=undefined)

    def unknown_labels(self, results: CohortResults, counts: Mapping[str, int]) -> Iterator[VerdictPoint]:
        """Warn of a cohort's classes that the training data lacks, given the number of images that have each label."""
        known = self.target.known(self.target.encode(list(counts)))
        unknown = [name for name, is_known in zip(counts, known, strict=True) if not is_known]
        if unknown:
            images = counted(sum(counts[name] for name in unknown), "image")
            claim = f"The result {results.where} leaves out {images} of {quoted(unknown)}."
            detail = "The training data has no such class, so the score says nothing about them."
            remedy = "If these are the same classes under other names, rename them. Otherwise state their exclusion."
            yield VerdictPoint("caution", claim, detail, remedy, "featurekit run FOLDER --external-map OLD=NEW")

    def default_threshold(self, results: CohortResults) -> VerdictPoint | None:
        """Warn about classes that are mostly missed, since an average can look fair in spite of them."""
        missed = {name: recall for name, recall in self._recalls(results).items() if recall.score < 0.5}
        if not missed:
            return None
        worst = min(missed, key=lambda name: missed[name].score)
        claim = f"The model misclassifies most images of {quoted(missed)} {results.where}."
        remedy = "Look at the misclassified images, and add training images that are like them."
        detail = self._describe_worst_class(results, worst, missed[worst])
        return VerdictPoint("caution", claim, detail, remedy, "featurekit explore")


class ClassificationMethods(MethodsPresenter):
    """The methods on calibration, thresholds and intervals. A subclass supplies the phrases that differ."""

    clustering_papers = ("rao1992", "obuchowski1997")
    calibration: ClassVar[str]
    """The method of calibration, with its citation."""
    calibration_details: ClassVar[str] = ""
    default_decision: ClassVar[str]
    """The sentence on how predictions were made, if the user fixed no sensitivity or specificity."""
    task_intervals: ClassVar[tuple[str, ...]]
    """Sentences on the metrics that only this task has."""
    mean_interval: ClassVar[str] = f"Kish {cite('kish1965')} for their means"
    """Whose interval a mean of proportions has."""
    threshold: ClassVar[str] = "The threshold"
    weighted: ClassVar[str] = "Classes"
    cross_calibrated: ClassVar[str] = "Calibration curves, slopes and intercepts"

    def class_weights(self, proviso: str) -> Iterator[str]:
        yield f"{self.weighted} were weighted inversely to their size{proviso}."

    def subgroup_test(self) -> str:
        return f"Cochran's Q test {cite('cochran1954')}"

    def decision_rule_in_brief(self) -> Iterator[str]:
        """Yield the main text's sentences on calibration and thresholds."""
        target = self.target
        if isinstance(target, EarlierTarget):
            yield "The calibration and the thresholds were those of an earlier version of featurekit."
            return
        yield f"Out-of-fold scores were converted to probabilities by {self.calibration}."
        if target.operating_point:
            yield f"{self.threshold} was set on them to give {target.operating_point}."
        else:
            yield self.default_decision

    def intervals_in_brief(self) -> Iterator[str]:
        """Yield the main text's sentences on intervals and on the assessment of calibration."""
        yield (
            f"We report 95% confidence intervals (CIs) by the methods of Wilson {cite('wilson1927')} for proportions, "
            f"{self.mean_interval} and DeLong {cite('delong1988')} for the area under the receiver operating "
            "characteristic curve (AUC)."
        )
        yield f"Calibration was assessed by its slope and intercept {cite('vancalster2019')}."

    def decision_rule(self) -> Iterator[str]:
        """Yield the sentences of the methods on calibration and thresholds."""
        target = self.target
        if isinstance(target, EarlierTarget):
            yield (
                "This run was saved by featurekit 0.3.0 or earlier, and keeps that release's calibration and "
                "thresholds. They can miss a rare class, so the analysis should be repeated."
            )
            return
        yield (
            f"Probabilities were calibrated to the training prevalence by {self.calibration}, fitted on the "
            "out-of-fold "
            f"scores, with the slope held above zero. {self.calibration_details}".strip()
        )
        if target.operating_point:
            side = "positive" if target.sensitivity else "negative"
            yield (
                f"{self.threshold} was set to give {target.operating_point} on new images, on average: it was a "
                f"quantile of the {side} images' out-of-fold scores (type 6 in {cite('hyndman1996')}), or the normal "
                "prediction limit if they were too few for that. Internal validation therefore meets that rate by "
                "construction, and the intervals take the threshold as given."
            )
            return
        yield self.default_decision
        fitted = "thresholds and a calibration" if target.calibration_reorders else "a threshold"
        yield (
            f"In internal validation, each fifth of the groups was classified with {fitted} from the other four "
            "fifths, for every candidate."
        )

    def intervals(self) -> Iterator[str]:
        """Yield the sentences of the methods on how each interval was computed."""
        yield (
            f"Proportions have Wilson's intervals {cite('wilson1927')}, with the number of images divided by the "
            f"design effect of the groups {cite('rao1992')}. A mean of two proportions has Newcombe's hybrid score "
            f"interval for Youden's index {cite('newcombe1998')}, and a mean of more has Wilson's interval at Kish's "
            f"effective sample size {cite('kish1965')}."
        )
        yield (
            f"The AUC has DeLong's interval {cite('delong1988')}, with Obuchowski's adjustment for groups "
            f"{cite('obuchowski1997')}, on the logit scale in internal validation. Where that variance was zero or "
            f"undefined, we used Newcombe's score interval {cite('newcombe2006')}."
        )
        yield (
            f"Average precision was treated as a binomial proportion of the positive groups {cite('boyd2013')}, with "
            f"Clopper and Pearson's limits {cite('clopper1934')} in place of that paper's. The F1 score's limits were "
            "converted from Wilson's for TP / (TP + FP + FN). Means of these two have MOVER intervals "
            f"{cite('zou2008')}. The Brier score {cite('brier1950')} has Student's t interval on the log scale."
        )
        yield from self.task_intervals
        yield (
            f"ROC bands are pointwise, from {BAND_DRAWS} Bayesian bootstrap draws of the groups, with Jeffreys's prior."
        )
        brier = "" if self.target.calibration_reorders else "; the Brier score there does not"
        yield (
            f"{self.cross_calibrated} in internal validation use a calibration from the other four fifths of the "
            f"groups{brier}. Calibration curves have up to {MOST_BINS} bins of equal counts, and the intercept is "
            "fitted with the slope held at 1; both have Wald intervals from a sandwich variance."
        )

    def local_refit(self) -> str:
        operating_point = self.target.operating_point
        threshold = f"for {operating_point}" if operating_point else "at the local mean probability"
        return f"a new calibration, with the threshold {threshold},"
