"""The presenter of a regression, which predicts a number such as a severity score."""

from collections.abc import Iterator

import numpy as np

from ...datasets.tables.columns import UNKNOWN, band_order, bands
from ...evaluation.plan import Plan
from ...learning.targets import RegressionTarget, Target
from ...support.arrays import Array
from ..cohort_results import CohortResults
from ..tables.formats import Value
from ..text.references import cite
from ..text.verdict_point import VerdictPoint
from ..text.wording import out_of, with_interval
from .base import (
    MOST_ILLUSTRATIONS,
    Drawer,
    FigurePresenter,
    Illustration,
    MethodsPresenter,
    Mistakes,
    Presenter,
    ReportFigure,
    SentencePresenter,
    TablePresenter,
    Terms,
    VerdictPresenter,
)

_SCATTER = ReportFigure("scatter", "Predictions against labels", "On the dashed line, they agree.")
_BLAND_ALTMAN = ReportFigure(
    "bland-altman",
    "Bland–Altman plot",
    "About 95% of errors lie between the dashed limits. The grey bands are 95% CIs.",
)
_MOST_IMAGES = 0.9
"""The summary gives the error that this proportion of the images does not exceed."""


class _Figures(FigurePresenter):
    in_main_text = ("scatter", "bland-altman")
    illustration_rule = "The images lie at evenly spaced quantiles of the label."

    def drawers(self) -> dict[str, Drawer]:
        from ..figures import result_plots

        return {"scatter": result_plots.scatter, "bland-altman": result_plots.bland_altman}

    def for_each_cohort(self, plan: Plan) -> list[ReportFigure]:
        return [_SCATTER, _BLAND_ALTMAN]

    def illustrations(self, results: CohortResults) -> list[Illustration]:
        """Choose images from across the range of the label."""
        y, predicted = results.predictions.cases.y, results.predictions.predicted
        parts = np.array_split(np.argsort(y, kind="stable"), min(MOST_ILLUSTRATIONS, len(y)))
        rows = [int(part[len(part) // 2]) for part in parts]
        return [Illustration(f"Label {y[row]:g}, predicted {predicted[row]:.3g}", row) for row in rows]

    def map_labels(self, plan: Plan) -> list[str]:
        """Return the range that each image's label lies in."""
        return ["" if band == UNKNOWN else band for band in bands(plan.column("label").tolist())]


class _Tables(TablePresenter):
    main_metrics = (
        *("mean absolute error", "R²", "correlation", "bias"),
        *("lower limit of agreement", "upper limit of agreement"),
    )
    key_metrics = ("correlation", "bias")

    def strata(self, plan: Plan) -> dict[str, Array]:
        """Select the images in each range of the label, for the table that describes the cohorts."""
        ranges = np.array(bands(plan.table["label"].tolist()))
        return {name: ranges == name for name in band_order(ranges.tolist())}

    def numeric_labels(self, plan: Plan) -> dict[str, Array]:
        return {"Label": plan.y}

    def mistakes(self, results: CohortResults) -> Mistakes:
        """Rank the images by their absolute error."""
        y = results.predictions.cases.y
        predicted = results.predictions.predicted
        errors = predicted - y

        def describe(index: int) -> list[Value]:
            return [float(y[index]), float(predicted[index]), float(errors[index])]

        return Mistakes(np.abs(errors), describe)


class _Sentences(SentencePresenter):
    target: RegressionTarget

    def secondary_scores(self, results: CohortResults) -> list[str]:
        return [f"  {self._score_list(results, ('R²', 'correlation', 'bias'))}."]

    def chance(self, score: float) -> str:
        if self.target.metric.sign < 0:
            return f"Guessing the median, {self.target.median:g}, gives {score:.3f}."
        return super().chance(score)

    def undefined_metric(self, results: CohortResults) -> str:
        return f"The {self.target.name_of(self.target.metric)} is not defined, because all images have the same label."

    def title(self, pictures: str) -> str:
        return f"Predicting “{self.target.name}” from {pictures}"

    def ability(self) -> str:
        return f"rank the images by “{self.target.name}”"

    def key_notes(self) -> list[str]:
        return ["The bias is the average overestimate or, if it is negative, underestimate."]

    def in_counts(self, results: CohortResults) -> str:
        """Give the mean error, and count the images whose error is within a bound."""
        y = results.predictions.cases.y
        errors = np.abs(results.predictions.predicted - y)
        bound = float(f"{np.quantile(errors, _MOST_IMAGES):.2g}")
        within = out_of(int((errors <= bound).sum()), len(errors), "images")
        mean = results.overall("mean absolute error").score
        return (
            f"the model's average error was {mean:.3g}, on labels that ranged from {y.min():g} to {y.max():g}. The "
            f"error was at most {bound:g} in {within}"
        )

    def further_results(self, results: CohortResults) -> list[str]:
        """State the limits of agreement."""
        lower, upper = (with_interval(results.overall(f"{side} limit of agreement")) for side in ("lower", "upper"))
        return [f"The limits of agreement {results.where} were {lower} and {upper}."]

    def performance_notes(self) -> list[str]:
        return [
            "The bias is the mean of the prediction less the label.",
            "About 95% of errors lie between the limits of agreement.",
        ]


class _Verdict(VerdictPresenter):
    transfer_sign = -1

    def labels_vary(self, results: CohortResults) -> bool:
        return bool(np.ptp(results.predictions.cases.y))

    def interval_width(self, results: CohortResults) -> float:
        """Return half the interval's width in skill, which runs from 0 to 1 whatever the label's units."""
        skill = self.target.metric.skill
        return abs(skill(results.score.high, results.chance) - skill(results.score.low, results.chance)) / 2

    def loss_unit(self, external_score: float) -> float:
        """Return twice the error, since an error is in the label's own units."""
        return 2 * abs(external_score)

    def effect_of_shift(self, results: CohortResults, internal: CohortResults) -> str:
        return "its predictions were shifted or scaled"

    def missing_labels(self, results: CohortResults, undefined: str) -> Iterator[VerdictPoint]:
        if not self.labels_vary(results):
            claim = f"All images have the same label {results.where}."
            remedy = "Add test images from across the range of the label."
            yield VerdictPoint(
                "caution", claim, undefined or "They cannot show whether the model ranks images.", remedy
            )


class _Methods(MethodsPresenter):
    target: RegressionTarget

    def task(self) -> Iterator[str]:
        yield f"The task was to predict the value of “{self.target.name}”."

    def subgroup_test(self) -> str:
        return f"Cochran's Q test {cite('cochran1954')}"

    def intervals_in_brief(self) -> Iterator[str]:
        """Yield the main text's sentences on intervals and on agreement."""
        yield (
            "We report 95% confidence intervals (CIs) from Student's t distribution for errors and from Fisher's z "
            "for correlations."
        )
        yield f"Agreement was assessed by the method of Bland and Altman {cite('bland1986')}."

    def decision_rule(self) -> Iterator[str]:
        yield "Predictions were neither rounded, clipped nor calibrated."

    def intervals(self) -> Iterator[str]:
        """Yield the sentences of the methods on how each interval was computed."""
        yield (
            "The errors and R² have Student's t intervals by the delta method, with a variance that is robust to "
            "groups, on the log scale of the distance from a perfect score. Pearson's and Spearman's correlations have "
            "Fisher's z intervals, with the number of images divided by the design effect of the groups. The limits of "
            f"agreement {cite('bland1986')} are the bias ± 1.96 standard deviations of all images' errors, with no "
            "term for repeated images of a patient. The baseline was the training median."
        )

    def local_refit(self) -> str:
        return "a least-squares line from prediction to label"


class RegressionPresenter(Presenter):
    """Presents a task that predicts a number for each image."""

    terms = Terms(
        estimator="regressor",
        label="label",
        stratum_heading="Label",
        fold_stratum="quintile of the label",
        balanced_strata="each quartile of the label",
        ranking_metric="correlation",
        ranking_scale="A correlation of 0 is no better than guessing, and 1 is perfect.",
        decision_rule="scale",
        kept_from_validation="",
        mistakes_heading="Largest errors",
        mistake_measure="Error",
    )

    def __init__(self, target: Target) -> None:
        self.figures = _Figures(target)
        self.tables = _Tables(target)
        self.sentences = _Sentences(target)
        self.verdict = _Verdict(target)
        self.methods = _Methods(target)
