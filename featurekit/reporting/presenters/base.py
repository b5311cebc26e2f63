"""The interface of a presenter, in one class for each job: figures, tables, sentences, verdict and methods.

A method that is not abstract has a default for a task with nothing to add. Printing a result must not load
matplotlib, so a presenter imports the figure modules inside its methods.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, NamedTuple, TypeAlias

from ...evaluation.plan import Plan
from ...evaluation.run import Run
from ...learning.metrics.intervals import Estimate
from ...learning.targets import Target
from ...support.arrays import Array
from ...support.display import capitalised
from ...support.errors import SpecError
from ..cohort_results import CohortResults
from ..tables.formats import Table, Value, shown
from ..text.verdict_point import VerdictPoint
from ..text.wording import with_interval

if TYPE_CHECKING:
    from ..figures.chart import Chart

Drawer: TypeAlias = Callable[[CohortResults], "Chart"]

MOST_ILLUSTRATIONS = 4
_NO_CURVE = "a {task} has no such curve; use plot_scatter or plot_bland_altman"
_NO_AGREEMENT_PLOT = "that plot is for a regression, and this task is {task}"
_REFUSALS = {
    "roc": _NO_CURVE,
    "precision-recall": _NO_CURVE,
    "calibration": _NO_CURVE,
    "decision-curve": "a decision curve needs a binary task; bench one with --target",
    "confusion": "a {task} task has no confusion matrix; see `metrics`",
    "error-rates": "a {task} has no error rates; use plot_scatter or plot_bland_altman",
    "scatter": _NO_AGREEMENT_PLOT,
    "bland-altman": _NO_AGREEMENT_PLOT,
}
"""The error for each figure, when it is requested for a task that lacks it."""
_NO_PREVALENCE = "a prevalence needs a binary task, and this one is {task}; bench one class or finding with --target"
_NOT_AVERAGED = ("balanced accuracy", "accuracy")
"""These have one value for all the classes, which is not a mean of scores against the rest."""
_RESTATED_METRICS = ("FPR", "FNR")
"""These are one minus the specificity and one minus the sensitivity."""


@dataclass(frozen=True)
class Terms:
    """The words and phrases that differ between tasks, in sentences and headings that are otherwise shared."""

    estimator: str
    """What is fitted, such as `classifier`."""
    label: str
    """What an image is labelled with, such as `class`."""
    stratum_heading: str
    """The heading over the names of `TablePresenter.strata`."""
    fold_stratum: str
    """Completes "stratified by ..."."""
    balanced_strata: str
    """Completes "so that ... had the same mix"."""
    ranking_metric: str
    """The metric that recalibration cannot change."""
    ranking_scale: str
    """A sentence on how to read that metric."""
    decision_rule: str
    """What may shift at a new site, in one word."""
    kept_from_validation: str
    """A clause on what the final model took from internal validation, with its leading comma."""
    mistakes_heading: str
    mistake_measure: str
    """The heading of the last column in the table of mistakes."""


class ReportFigure(NamedTuple):
    """A figure of the report. `name` begins the name of its exported file."""

    name: str
    title: str
    caption: str
    needs_varied_labels: bool = False


class Illustration(NamedTuple):
    """An image whose heat map the report shows."""

    title: str
    row: int
    """Its index in the cohort's predictions."""
    label: str | None = None
    """The class or finding to explain, unless it is the model's default."""


class Mistakes(NamedTuple):
    """How wrong each prediction on one cohort is."""

    sizes: Array
    """One number for each prediction. It is positive for a mistake, and larger for a worse one."""
    describe: Callable[[int], list[Value]]
    """Gives the label, the prediction and `Terms.mistake_measure` for an index into `sizes`."""


class _Job:
    """One job of a presenter, for one target."""

    def __init__(self, target: Target) -> None:
        self.target = target


class FigurePresenter(_Job, ABC):
    """The figures of a task."""

    in_main_text: ClassVar[tuple[str, ...]]
    """The names of the figures in the main text. One that is drawn for each cohort is that of the primary result."""
    illustration_rule: ClassVar[str]
    """A sentence on how `illustrations` chooses."""

    @abstractmethod
    def drawers(self) -> dict[str, Drawer]:
        """Return a function for each figure that can be drawn of one cohort, by the figure's name."""

    @abstractmethod
    def for_each_cohort(self, plan: Plan) -> list[ReportFigure]:
        """List those of the `drawers` that the report has for each cohort, in order."""

    def across_cohorts(self, all_results: Sequence[CohortResults]) -> "dict[ReportFigure, Chart]":
        """Draw the figures that show all the cohorts together. One replaces the single cohorts' figures of its name."""
        return {}

    @abstractmethod
    def illustrations(self, results: CohortResults) -> list[Illustration]:
        """Choose a few images to explain, by a fixed rule and not by how their heat maps look."""

    @abstractmethod
    def map_labels(self, plan: Plan) -> list[str]:
        """Return the category that colours each image in the feature map. A blank one is unknown."""

    def draw(self, name: str, results: CohortResults) -> "Chart":
        """Draw one figure. Raise `SpecError` if this task has none of that name."""
        drawers = self.drawers()
        if name not in drawers:
            refusal = _REFUSALS.get(name, "a {task} task has no figure '{name}'")
            raise SpecError(refusal.format(task=self.target.task, name=name))
        return drawers[name](results)


class TablePresenter(_Job, ABC):
    """The tables of a task, and its columns in the tables that all tasks have."""

    main_metrics: ClassVar[tuple[str, ...]] = ()
    """The rows of `performance`, after the leading metric."""
    key_metrics: ClassVar[tuple[str, ...]]
    """The metrics of the summary, the results paragraph and the forest plot, after the leading one."""
    subgroup_columns: ClassVar[tuple[str, ...]] = ()
    """The keys of a subgroup's record that describe its labels."""

    def metric_tables(self, results: CohortResults) -> dict[str, Table]:
        """Tabulate every metric on one cohort. Each key begins the name of an exported file."""
        return {"metrics": self._column_per_cohort([results])}

    def side_by_side(self, all_results: Sequence[CohortResults]) -> Table | None:
        """Tabulate every metric on all the cohorts, or return `None` if the supplement should show `metric_tables`."""
        return self._column_per_cohort(all_results)

    def performance(self, all_results: Sequence[CohortResults]) -> Table:
        """Tabulate the metrics of the main text, with a column for each cohort."""
        table = self._column_per_cohort(all_results)
        shown_names = map(capitalised, dict.fromkeys([self.target.metric.name, *self.main_metrics]))
        rows = {row[0]: row for row in table.rows}
        return Table(table.header, [rows[name] for name in shown_names])

    def key_results(self, results: CohortResults) -> dict[str, Estimate]:
        """Return the leading metric and a few others by their names, leaving out any that the cohort cannot define."""
        metrics = dict.fromkeys([self.target.metric.name, *self.key_metrics])
        overall = {self.overall_name(name): results.overall(name) for name in metrics}
        return {name: estimate for name, estimate in overall.items() if not math.isnan(estimate.score)}

    def predictive_values(self, all_results: Sequence[CohortResults], prevalence: float) -> Table:
        """Tabulate what the model would give at another prevalence. Raise `SpecError` unless the task is binary."""
        raise SpecError(_NO_PREVALENCE.format(task=self.target.task))

    def terminal_tables(self, run: Run, style: str) -> str:
        """Return the tables that follow the leaderboard, in a style of `display.table`."""
        return ""

    def compared_metrics(self) -> list[str]:
        """Name the metrics that stand beside the leading one where cohorts are compared."""
        return [name for name in self.target.in_subgroups if name != self.target.metric.name]

    def overall_name(self, metric: str) -> str:
        """Name a metric's overall value, which is a mean if several classes or findings are scored."""
        is_mean = len(self.target.scored_names) > 1 and metric not in _NOT_AVERAGED
        return f"mean {metric}" if is_mean else metric

    @abstractmethod
    def strata(self, plan: Plan) -> dict[str, Array]:
        """Return booleans that select the plan's images, by a heading such as a class.

        Each is counted in a row of the table of characteristics, which describes the cohorts.
        """

    def numeric_labels(self, plan: Plan) -> dict[str, Array]:
        """Return the labels that the table of characteristics summarises by their median, by their heading."""
        return {}

    def weight_columns(self) -> list[str]:
        """Name the columns of balancing weights in a table of predictions."""
        return ["weight"]

    def unscored(self) -> dict[str, int]:
        """Count the training images of each output that was too rare to score."""
        return {}

    @abstractmethod
    def mistakes(self, results: CohortResults) -> Mistakes:
        """Measure how wrong each prediction is."""

    def _extra_metrics(self, results: CohortResults) -> dict[str, list[Value]]:
        """Return the values that `Target.metrics` lacks, with one for each of `Target.scored_names`."""
        return {}

    def _column_per_cohort(self, all_results: Sequence[CohortResults]) -> Table:
        """Tabulate metrics that have a single value on each cohort."""
        values: dict[str, list[Value]] = {}
        for results in all_results:
            metrics: dict[str, Sequence[Value]] = {**results.metrics, **self._extra_metrics(results)}
            for name, cells in metrics.items():
                values.setdefault(name, []).extend(cells)
        rows = [[capitalised(name), *cells] for name, cells in values.items() if name not in _RESTATED_METRICS]
        return Table(["Metric", *(results.title for results in all_results)], rows)


class SentencePresenter(_Job, ABC):
    """A task's sentences in the terminal's summary, and its notes on the page."""

    def secondary_scores(self, results: CohortResults) -> list[str]:
        """Return the summary's lines on the metrics other than the leading one."""
        return []

    def chance(self, score: float) -> str:
        """Return the summary's sentence on the score to beat."""
        return f"Chance is {score:.3f}."

    def summary_notes(self) -> list[str]:
        """Return any further lines of the summary."""
        return []

    @abstractmethod
    def undefined_metric(self, results: CohortResults) -> str:
        """Say why the leading metric has no value on a cohort, and give the metrics that do have one."""

    @abstractmethod
    def title(self, pictures: str) -> str:
        """Return the report's default title. `pictures` is a plural such as `chest radiographs`."""

    @abstractmethod
    def in_counts(self, results: CohortResults) -> str:
        """Say in counts what the model did in one cohort, as a clause that begins with `the model`."""

    @abstractmethod
    def ability(self) -> str:
        """Say what the ranking metric measures, in words that complete "The model could still ..."."""

    def untested(self) -> list[str]:
        """Return any phrases that complete "This study does not show ...", and that only this task has."""
        return []

    def key_notes(self) -> list[str]:
        """Return the sentences that explain the summary's key results."""
        return []

    def in_population(self, results: CohortResults, prevalence: float) -> str:
        """Say what the model would do at another prevalence. Only a task with `predictive_values` is asked."""
        return ""

    def further_results(self, results: CohortResults) -> list[str]:
        """Return any sentences of the results paragraph on the primary cohort, beyond its key results."""
        return []

    def performance_notes(self) -> list[str]:
        """Return the sentences that explain the main table of performance."""
        return []

    def metric_notes(self) -> list[str]:
        """Return the sentences that explain the supplement's tables of all metrics."""
        return []

    def subgroup_notes(self) -> list[str]:
        """Return the sentences that explain the tables of subgroups."""
        return []

    def _score_list(self, results: CohortResults, metrics: Iterable[str]) -> str:
        """List some metrics with their intervals, leaving out the leading one."""
        others = [name for name in metrics if name != self.target.metric.name]
        return ", ".join(f"{name} {shown(results.overall(name))}" for name in others)


class VerdictPresenter(_Job, ABC):
    """How the verdict judges a task's results."""

    transfer_sign: ClassVar[int] = 1
    """1 if the first figure of a `Transfer` is better when larger, and -1 if it is an error."""

    @abstractmethod
    def labels_vary(self, results: CohortResults) -> bool:
        """Return whether a cohort's labels differ, so that a score on it can show that a model tells them apart."""

    def interval_width(self, results: CohortResults) -> float:
        """Return the width of the leading metric's interval, on a scale where chance to perfect is about 0.5."""
        return results.score.high - results.score.low

    def loss_unit(self, external_score: float) -> float:
        """Return the unit in which a loss at a new site is judged to be large or small."""
        return 1

    @abstractmethod
    def missing_labels(self, results: CohortResults, undefined: str) -> Iterable[VerdictPoint]:
        """Yield points on the labels that test data lacks. `undefined` says why it has no score, if it has none."""

    def unknown_labels(self, results: CohortResults, counts: Mapping[str, int]) -> Iterable[VerdictPoint]:
        """Yield points on labels that the model does not know. `counts` has an external cohort's images by label."""
        return ()

    def weak_outputs(self, results: CohortResults) -> Iterable[VerdictPoint]:
        """Yield points on the outputs that were not learned, which a mean score can hide."""
        return ()

    def weaker_side(self, results: CohortResults, internal: CohortResults) -> str:
        """Return any clause, with its leading comma, on which kind of mistake grew in some test data."""
        return ""

    def effect_of_shift(self, results: CohortResults, internal: CohortResults) -> str:
        """Say in a clause what went wrong in a cohort where the model ranked the images as well as ever."""
        return "its thresholds did not suit the new images"

    def miscalibration(self, results: CohortResults) -> Iterable[VerdictPoint]:
        """Yield any concern about the probabilities in some test data."""
        return ()

    def default_threshold(self, results: CohortResults) -> VerdictPoint | None:
        """Return any concern about the decisions, where the user fixed no sensitivity or specificity."""
        return None

    def rates(self, results: CohortResults) -> str:
        """State the sensitivity and the specificity. Only a task with a threshold is asked."""
        mean = "mean " if len(self.target.scored_names) > 1 else ""
        rates = (f"{mean}{name} was {with_interval(results.overall(name))}" for name in ("sensitivity", "specificity"))
        return f"{capitalised(results.where)}, {' and '.join(rates)}."

    def tested_metrics(self) -> list[str]:
        """Name the metrics that are compared between subgroups."""
        return [self.target.metric.name]


class MethodsPresenter(_Job, ABC):
    """A task's sentences in the methods."""

    clustering_papers: ClassVar[tuple[str, ...]] = ("rao1992",)
    """The references for how the intervals allow for several images of one patient."""

    @abstractmethod
    def subgroup_test(self) -> str:
        """Name the test that compares subgroups, with its citation."""

    @abstractmethod
    def task(self) -> Iterable[str]:
        """Say what was predicted."""

    def class_weights(self, proviso: str) -> Iterable[str]:
        """Say how labels were weighted in training. `proviso` is a clause to end the sentence with."""
        return ()

    def decision_rule_in_brief(self) -> Iterable[str]:
        """Say in the main text how scores became probabilities and predictions."""
        return ()

    @abstractmethod
    def intervals_in_brief(self) -> Iterable[str]:
        """Name the methods of the main text's intervals, and of any other statistic that only this task has."""

    @abstractmethod
    def decision_rule(self) -> Iterable[str]:
        """Say in full how scores became probabilities and predictions."""

    @abstractmethod
    def intervals(self) -> Iterable[str]:
        """Say how the interval of each metric was computed."""

    @abstractmethod
    def local_refit(self) -> str:
        """Name what was fitted again on an external cohort, as the subject of a sentence."""


class Presenter(ABC):
    """All that reporting needs to know about one task, divided by job."""

    terms: ClassVar[Terms]
    figures: FigurePresenter
    tables: TablePresenter
    sentences: SentencePresenter
    verdict: VerdictPresenter
    methods: MethodsPresenter

    @abstractmethod
    def __init__(self, target: Target) -> None:
        """Create the five jobs for a target."""
