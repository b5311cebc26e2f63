"""The presenter of a multilabel task, in which each finding has its own scores and threshold."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ...auditing.check_results import NOT_CHECKED
from ...evaluation.plan import VALIDATION, Plan
from ...evaluation.proportions import Proportion
from ...evaluation.run import Run
from ...learning.metrics.intervals import Estimate
from ...learning.targets import MultilabelTarget, Target
from ...learning.targets.base import FEWEST_GROUPS
from ...support.display import capitalised, counted, counts_text, table
from ..cohort_results import CohortResults, winner_on
from ..tables.formats import Table, Value, shown
from ..text.verdict_point import VerdictPoint
from ..text.wording import listed, out_of, percent, quoted
from .base import Mistakes, Presenter, ReportFigure
from .classification import (
    ABBREVIATIONS,
    CALIBRATION,
    CLASSIFICATION_TERMS,
    PLATT_SCALING,
    PRECISION_RECALL,
    ROC,
    THRESHOLD_NOTE,
    ClassificationFigures,
    ClassificationMethods,
    ClassificationSentences,
    ClassificationTables,
    ClassificationVerdict,
    weaker_rate,
)

if TYPE_CHECKING:
    from ..figures.chart import Chart
    from ..figures.curve_plots import CurveStyle

_MAIN_METRICS = ("AUC", "average precision", "sensitivity", "specificity")
_MORE_METRICS = ("threshold", "PPV", "NPV", "Brier", "calibration slope", "calibration intercept")
_AUC_BY_FINDING = ReportFigure("auc-by-finding", "AUC by finding", "Lines are 95% CIs, and the dashed line is chance.")
_MORE_FINDINGS = "Claim nothing for the weak or rare findings, or collect more patients who have them."
_FINDING_COUNTS = ("0 findings", "1 finding", "2 or more findings")


class _Figures(ClassificationFigures):
    in_main_text = ("roc",)

    def _curve_style(self) -> "CurveStyle":
        from ..figures.curve_plots import CurveStyle

        return CurveStyle(most_overlaid=0)

    def for_each_cohort(self, plan: Plan) -> list[ReportFigure]:
        return [ROC, PRECISION_RECALL, CALIBRATION]

    def across_cohorts(self, all_results: Sequence[CohortResults]) -> "dict[ReportFigure, Chart]":
        from ..figures.result_plots import auc_by_finding

        return super().across_cohorts(all_results) | {_AUC_BY_FINDING: auc_by_finding(all_results)}

    def map_labels(self, plan: Plan) -> list[str]:
        """Return how many findings each image has."""
        return [_FINDING_COUNTS[min(count, 2)] for count in (plan.y == 1).sum(axis=1)]


class _Tables(ClassificationTables):
    target: MultilabelTarget

    key_metrics = ("AUC", "sensitivity", "specificity")

    def performance(self, all_results: Sequence[CohortResults]) -> Table:
        """Tabulate each finding's AUC in every cohort, and its sensitivity and specificity in the primary one."""
        primary = next(results for results in all_results if results.on == results.run.plan.primary)
        columns = [self._rows(results, ["AUC"]) for results in all_results]
        rates = self._rows(primary, ["sensitivity", "specificity"])
        rows = [
            [name, *(area for _, area in areas), *own] for (name, *own), *areas in zip(rates, *columns, strict=True)
        ]
        where = f" {primary.where}" if len(all_results) > 1 else ""
        titles = [f"AUC {results.where}" for results in all_results] if where else ["AUC"]
        return Table(["Finding", *titles, f"Sensitivity{where}", f"Specificity{where}"], rows)

    def metric_tables(self, results: CohortResults) -> dict[str, Table]:
        """Tabulate a row for each finding and one for their mean, in two tables so that each fits the page."""
        y = results.run.plan.y[np.unique(results.predictions.rows)]
        counts: list[list[Value]] = [[int((column == 1).sum()), int((column == 0).sum())] for column in y.T]
        counts.append([None, None])  # the row of means
        main_rows = [
            [name, *with_and_without, *scores]
            for (name, *scores), with_and_without in zip(self._rows(results, _MAIN_METRICS), counts, strict=True)
        ]
        if results.on == VALIDATION:
            blanks = [None] * (1 + len(_MAIN_METRICS))
            main_rows += [[f"{name} (not scored)", count, *blanks] for name, count in self.target.unscored.items()]
        return {
            "metrics": Table(["Finding", "With", "Without", *map(capitalised, _MAIN_METRICS)], main_rows),
            "more-metrics": Table(["Finding", *map(capitalised, _MORE_METRICS)], self._rows(results, _MORE_METRICS)),
        }

    def _rows(self, results: CohortResults, metrics: Sequence[str]) -> list[list[Value]]:
        """Return each finding's name and metrics, and then their means. A finding that cannot be scored has NaN."""
        extra = self._extra_metrics(results)

        def value(metric: str, column: int) -> Value:
            if column not in results.calibrations:
                return math.nan
            return extra[metric][column] if metric in extra else results.of(metric, column)

        rows: list[list[Value]] = [
            [name, *(value(metric, column) for metric in metrics)] for column, name in enumerate(self.target.classes)
        ]
        rows.append(["Mean", *(None if metric in extra else results.metrics[metric][0] for metric in metrics)])
        return rows

    def side_by_side(self, all_results: Sequence[CohortResults]) -> None:
        """Return `None`: the columns are taken by the metrics."""

    def terminal_tables(self, run: Run, style: str) -> str:
        """Tabulate each finding's scores on every external cohort, or else on the data of the primary result."""
        cohorts = run.plan.cohorts or [run.plan.primary]
        return "\n\n".join(self._terminal_table(winner_on(run, on), style) for on in cohorts)

    def _terminal_table(self, results: CohortResults, style: str) -> str:
        """Format each finding's count and main metrics, for the terminal."""
        counts = self.target.counts(results.run.plan.y[results.images])
        rows = []
        for column, (name, count) in enumerate(counts.items()):
            auc, *others = (results.of(metric, column) for metric in _MAIN_METRICS)
            rows.append([name, count, shown(auc), *(shown(estimate.score) for estimate in others)])
        return table([f"finding, on '{results.on}'", "images", *_MAIN_METRICS], rows, style=style)

    def weight_columns(self) -> list[str]:
        return [f"weight_{name}" for name in self.target.classes]

    def unscored(self) -> dict[str, int]:
        return self.target.unscored

    def mistakes(self, results: CohortResults) -> Mistakes:
        """Judge each image by the finding that lies furthest on the wrong side of its threshold."""
        predictions = results.predictions
        y = predictions.cases.y
        predicted = predictions.predicted
        probabilities = predictions.probabilities
        wrong_margins = np.nan_to_num(predictions.rule.margins(predictions.scores) * (1 - 2 * y))

        def describe(index: int) -> list[Value]:
            column = wrong_margins[index].argmax()
            finding = self.target.classes[column]
            states = [finding if present[index, column] else f"no {finding}" for present in (y, predicted)]
            return [*states, float(probabilities[index, column])]

        return Mistakes(wrong_margins.max(axis=1), describe)


def _pooled(estimates: Sequence[Estimate]) -> tuple[int, int]:
    """Sum the numerators and the denominators of each finding's proportion."""
    proportions = [estimate for estimate in estimates if isinstance(estimate, Proportion)]
    return sum(each.count for each in proportions), sum(each.total for each in proportions)


class _Sentences(ClassificationSentences):
    target: MultilabelTarget

    def title(self, pictures: str) -> str:
        return f"Detecting {counted(len(self.target.classes), 'finding')} in {pictures}"

    def ability(self) -> str:
        return "tell images with a finding from those without"

    def key_notes(self) -> list[str]:
        return ["Each mean gives every type of finding equal weight, unlike the counts above."]

    def in_counts(self, results: CohortResults) -> str:
        """Count the labelled findings that were found, and the absent ones that were flagged, over all findings."""
        found, present = _pooled(results.metrics["sensitivity"])
        cleared, absent = _pooled(results.metrics["specificity"])
        clauses = []
        if present:
            clauses.append(f"found {out_of(found, present, 'labelled findings')}")
        if absent:
            clauses.append(f"wrongly flagged {out_of(absent - cleared, absent, 'findings that were absent')}")
        return f"the model {', and '.join(clauses)}"

    def further_results(self, results: CohortResults) -> list[str]:
        """State the range of the findings' AUCs."""
        areas = sorted((results.of("AUC", contrast.column).score, contrast.name) for contrast in results.contrasts)
        if len(areas) < 2:
            return []
        lowest, highest = (f"{area:.2f} for “{name}”" for area, name in (areas[0], areas[-1]))
        return [f"{capitalised(results.where)}, the AUC ranged from {lowest} to {highest}."]

    def performance_notes(self) -> list[str]:
        return ["Each finding has its own threshold, and the mean gives each finding equal weight."]

    def summary_notes(self) -> list[str]:
        if not self.target.unscored:
            return []
        return [f"Not scored, because too few patients have or lack the finding: {counts_text(self.target.unscored)}."]

    def metric_notes(self) -> list[str]:
        return [THRESHOLD_NOTE, ABBREVIATIONS]

    def subgroup_notes(self) -> list[str]:
        return ["Each score averages the findings that its subgroup has."]


class _Verdict(ClassificationVerdict):
    target: MultilabelTarget

    def missing_labels(self, results: CohortResults, undefined: str) -> Iterator[VerdictPoint]:
        """Name the findings that a cohort cannot score. `undefined` says why its score has no value, if it has none."""
        scored = {contrast.name for contrast in results.contrasts}
        absent = [name for name in self.target.classes if name not in scored]
        if absent:
            detail = undefined or "Its score averages the others, so it compares only roughly with the rest."
            claim = f"{quoted(absent)} could not be scored {results.where}."
            yield VerdictPoint(NOT_CHECKED, claim, detail, "Add test images of every finding.", in_model=undefined)

    def weak_outputs(self, results: CohortResults) -> Iterator[VerdictPoint]:
        """Name the findings that are not shown to beat chance, and those that were too rare to learn."""
        weak = [contrast.name for contrast in results.contrasts if results.of("AUC", contrast.column).low <= 0.5]
        if weak and results.beats_chance:
            findings = counted(len(results.contrasts), "finding")
            claim = f"The model is not shown to beat chance for {len(weak)} of {findings}: {quoted(weak)}."
            detail = f"{capitalised(results.where)}, the confidence interval of the AUC reaches 0.5."
            yield VerdictPoint("caution", claim, detail, _MORE_FINDINGS)
        rare = self.target.unscored
        if rare:
            claim = f"{quoted(rare)} could not be learned or scored."
            yield VerdictPoint(NOT_CHECKED, claim, "Too few patients have such a finding, or lack it.", _MORE_FINDINGS)

    def effect_of_shift(self, results: CohortResults, internal: CohortResults) -> str:
        name = weaker_rate(results, internal)
        before, after = (percent(each.overall(name).score) for each in (internal, results))
        return f"its mean {name} went from {before} to {after}"

    def tested_metrics(self) -> list[str]:
        return list(self.target.in_subgroups)


class _Methods(ClassificationMethods):
    target: MultilabelTarget

    calibration = f"{PLATT_SCALING} for each finding"
    threshold = "Each finding's threshold"
    default_decision = f"{threshold} was the probability equal to its training prevalence."
    task_intervals = ("Each finding was scored against the rest, and means give each equal weight.",)
    weighted = "Each finding's positives and negatives"

    def task(self) -> Iterator[str]:
        """Yield the sentences of the methods on what was predicted, and on the findings that were left out."""
        yield f"The task was to detect each of {counted(len(self.target.classes), 'finding')}."
        yield "Where a finding was unknown for an image, that image was left out for that finding alone."
        if self.target.unscored:
            yield (
                f"Findings that fewer than {FEWEST_GROUPS} groups had or lacked, or that some split could not learn or "
                f"score, were left out: {listed(self.target.unscored)}."
            )


class MultilabelPresenter(Presenter):
    """Presents a task in which an image may have any number of findings."""

    terms = replace(
        CLASSIFICATION_TERMS,
        stratum_heading="Finding",
        fold_stratum="finding",
        balanced_strata="the two sides of each finding",
        mistake_measure="Probability of the finding",
    )

    def __init__(self, target: Target) -> None:
        self.figures = _Figures(target)
        self.tables = _Tables(target)
        self.sentences = _Sentences(target)
        self.verdict = _Verdict(target)
        self.methods = _Methods(target)
