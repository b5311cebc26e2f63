"""The presenter of a multiclass task, in which each class is scored against the rest."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ...evaluation.plan import Plan
from ...evaluation.proportions import Proportion
from ...learning.metrics.definitions import BALANCED_ACCURACY
from ...learning.metrics.intervals import Estimate
from ...learning.targets import Target
from ...support.display import capitalised
from ..cohort_results import CohortResults
from ..tables.formats import Table, Value
from ..text.references import cite
from ..text.wording import count_of, listed, out_of, with_interval
from .base import Drawer, Presenter, ReportFigure
from .classification import (
    ABBREVIATIONS,
    CALIBRATION,
    CLASSIFICATION_TERMS,
    MCC_INTERVAL,
    PRECISION_RECALL,
    ROC,
    ClassificationFigures,
    ClassificationMethods,
    ClassificationSentences,
    SingleLabelTables,
    SingleLabelVerdict,
    confusion_figure,
)

if TYPE_CHECKING:
    from ..figures.curve_plots import CurveStyle

_MOST_IN_TITLE = 4
_MOST_COUNTED = 5
"""With more classes, the summary counts only the best and the worst."""


class _Figures(ClassificationFigures):
    in_main_text = ("roc", "confusion")

    def _curve_style(self) -> "CurveStyle":
        from ..figures.curve_plots import CurveStyle

        return CurveStyle(most_overlaid=4)

    def drawers(self) -> dict[str, Drawer]:
        from ..figures import result_plots

        return super().drawers() | {"confusion": result_plots.confusion}

    def for_each_cohort(self, plan: Plan) -> list[ReportFigure]:
        return [ROC, PRECISION_RECALL, CALIBRATION, confusion_figure(plan)]


class _Tables(SingleLabelTables):
    key_metrics = ("AUC",)
    subgroup_columns = ("classes",)

    def performance(self, all_results: Sequence[CohortResults]) -> Table:
        """Tabulate the overall metrics, and each class's sensitivity and specificity, with a column for each cohort."""
        overall = dict.fromkeys([self.target.metric.name, "balanced accuracy", "accuracy", "AUC"])
        rows: list[list[Value]] = [
            ["All classes", capitalised(self.overall_name(name)), *(results.overall(name) for results in all_results)]
            for name in overall
        ]
        for metric in ("sensitivity", "specificity"):
            for column, name in enumerate(self.target.classes):
                rows.append([capitalised(metric), name, *(results.of(metric, column) for results in all_results)])
        return Table(["Kind", "Metric or class", *(results.title for results in all_results)], rows, grouped=True)

    def metric_tables(self, results: CohortResults) -> dict[str, Table]:
        """Tabulate a row for each metric, with its overall value and a column for each class."""
        columns = ["Overall", *self.target.classes]
        values: dict[str, list[Value]] = {}
        for name, estimates in results.metrics.items():
            blanks = [None] * (len(columns) - len(estimates))
            values[name] = [*estimates, *blanks]
        for name, by_class in self._extra_metrics(results).items():
            values[name] = [None, *by_class]
        for name in ("sensitivity", "FNR"):
            values[name][0] = None  # the mean would restate the balanced accuracy, without its correction
        return {"metrics": Table(["Metric", *columns], [[capitalised(name), *row] for name, row in values.items()])}

    def side_by_side(self, all_results: Sequence[CohortResults]) -> None:
        """Return `None`: the columns are taken by the classes."""

    def compared_metrics(self) -> list[str]:
        """Name the AUC alone, since the mean sensitivity is the balanced accuracy."""
        return [name for name in super().compared_metrics() if name == "AUC"]


class _Sentences(ClassificationSentences):
    def title(self, pictures: str) -> str:
        classes = self.target.classes
        if len(classes) > _MOST_IN_TITLE:
            return f"Classifying {pictures} into {len(classes)} classes"
        return f"Classifying {pictures} as {listed((f'“{name}”' for name in classes), 'or')}"

    def ability(self) -> str:
        return "tell the classes apart"

    def key_notes(self) -> list[str]:
        note = "Balanced accuracy is the proportion that was classified correctly, averaged over the classes."
        return [note] if self.target.metric is BALANCED_ACCURACY else []

    def in_counts(self, results: CohortResults) -> str:
        """Count the correct predictions and, for the primary result, the commonest mistake."""
        text = self._correct_counts(results)
        if results.on != results.run.plan.primary:
            return text
        predictions = results.predictions
        pairs = zip(*map(self.target.decode, (predictions.cases.y, predictions.predicted)), strict=True)
        mistakes = Counter((label, predicted) for label, predicted in pairs if label != predicted)
        for (label, predicted), count in mistakes.most_common(1):
            text += f". Its commonest mistake was to classify “{label}” as “{predicted}” ({count_of(count, 'image')})"
        return text

    def _correct_counts(self, results: CohortResults) -> str:
        """Count the images of each class that were classified correctly."""
        recalls = {
            name: recall
            for column, name in enumerate(self.target.classes)
            if isinstance(recall := results.of("sensitivity", column), Proportion) and recall.total
        }
        counts = {name: out_of(recall.count, recall.total, f"“{name}” images") for name, recall in recalls.items()}
        if len(counts) <= _MOST_COUNTED:
            return f"the model correctly classified {listed(counts.values())}"
        correct, total = np.sum([(recall.count, recall.total) for recall in recalls.values()], axis=0).tolist()
        worst, *_, best = sorted(recalls, key=lambda name: recalls[name].score)
        return (
            f"the model correctly classified {out_of(correct, total, 'images')}, from {counts[worst]} to {counts[best]}"
        )

    def performance_notes(self) -> list[str]:
        return [
            "Each class is scored against the rest.",
            "Balanced accuracy is the mean of the classes' sensitivities.",
        ]

    def metric_notes(self) -> list[str]:
        return [
            "Each class is scored against the rest. “Overall” is the plain mean over the classes present; for "
            "accuracy, MCC and Brier it is their usual multi-class form.",
            ABBREVIATIONS,
        ]

    def subgroup_notes(self) -> list[str]:
        return ["Each score averages the classes that its subgroup has."]


class _Verdict(SingleLabelVerdict):
    def _recalls(self, results: CohortResults) -> dict[str, Estimate]:
        return {contrast.name: results.of("sensitivity", contrast.column) for contrast in results.contrasts}

    def _describe_worst_class(self, results: CohortResults, name: str, recall: Estimate) -> str:
        return f"Its sensitivity for “{name}” was {with_interval(recall)}."


class _Methods(ClassificationMethods):
    calibration = f"vector scaling {cite('guo2017')}"
    calibration_details = (
        "The targets were softened as in Platt scaling, and the slopes had a normal prior about their mean, with a "
        "standard deviation of 2.5 for scores of unit variance."
    )
    default_decision = "The predicted class had the highest ratio of probability to training prevalence."
    task_intervals = (
        MCC_INTERVAL,
        "Each class was scored against the rest, from calibrated probabilities, and means give each equal weight.",
    )

    def task(self) -> Iterator[str]:
        yield f"The task was to assign each image to one of {len(self.target.classes)} classes."


class MulticlassPresenter(Presenter):
    """Presents a task that gives each image one of several classes."""

    terms = CLASSIFICATION_TERMS

    def __init__(self, target: Target) -> None:
        self.figures = _Figures(target)
        self.tables = _Tables(target)
        self.sentences = _Sentences(target)
        self.verdict = _Verdict(target)
        self.methods = _Methods(target)
