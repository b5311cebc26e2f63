"""Train each shortcut baseline on the training data, and score it on the external cohorts."""

from collections.abc import Iterator, Sequence

from ..datasets.dataset import Dataset
from ..evaluation.grid import BENCH_VERSION, libraries, run_grid
from ..evaluation.options import DEFAULT_MEMORY
from ..evaluation.plan import Plan
from ..evaluation.run import Run, Setup
from ..learning.metrics.definitions import Metric
from ..store import StoreError
from ..support.errors import FeaturekitError
from .baseline_scoring import Baseline, BaselineScorer, grade, sample_with_cohorts
from .check_results import NOT_CHECKED, CheckResult, Severity, baseline_name, cause_and_remedy
from .image_baselines import picture_baselines
from .metadata_baselines import raised_baselines


def transferred_baselines(
    scorer: BaselineScorer, plan: Plan, cohorts: Sequence[Dataset], internal: Sequence[CheckResult]
) -> dict[str, list[CheckResult]]:
    """Return the check results of each cohort whose labels vary.

    The baselines are those of the picture, and each column or file property that the `internal` results raised.
    """
    plan = sample_with_cohorts(plan)
    checks: dict[str, list[CheckResult]] = {
        name: [] for name in plan.cohorts if plan.defines(name, plan.target.ranking_metric)
    }
    if not checks:
        return checks
    baselines = [
        *picture_baselines(scorer, plan, [scorer.dataset, *cohorts]),
        *raised_baselines(plan, internal),
    ]
    for baseline in baselines:
        for name, check in _on_cohorts(scorer, plan, baseline, list(checks), among=len(baselines)):
            checks[name].append(check)
    return checks


def _fitted(scorer: BaselineScorer, plan: Plan, baseline: Baseline) -> Run:
    """Select a baseline's settings and threshold in internal validation, and then score the cohorts, as for a model."""
    estimators = [estimator.for_task(plan.target.task) for estimator in baseline.estimators]
    fusion = (baseline.block,)
    archive = scorer.archive
    cells = run_grid(archive, plan, plan.splits, [(fusion, estimator) for estimator in estimators], jobs=scorer.jobs)
    run = Run(plan, cells, None, {}, Setup(None, 0, DEFAULT_MEMORY, BENCH_VERSION, libraries()), archive)
    selected = next(estimator for estimator, cell in zip(estimators, cells, strict=True) if cell is run.winner.cell)
    [tested] = run_grid(archive, plan, [plan.final], [(fusion, selected.only(run.winner.params))], jobs=scorer.jobs)
    run.tested = {run.winner.cell.key: tested}
    run.predicted()  # raises if the final fit failed
    return run


def _on_cohorts(
    scorer: BaselineScorer, plan: Plan, baseline: Baseline, cohorts: Sequence[str], among: int
) -> Iterator[tuple[str, CheckResult]]:
    """Train one baseline, and yield its check result on each cohort that has its input."""
    kind = baseline.kind
    subject = baseline.subject
    title = f"{baseline_name(kind, subject)}, trained on '{plan.datasets[0]}',"
    try:
        run = _fitted(scorer, plan, baseline)
    except StoreError:
        raise
    except FeaturekitError as error:
        cause, remedy = cause_and_remedy(error)
        text = f"This shortcut baseline could not be scored: {cause}."
        for name in cohorts:
            yield (
                name,
                CheckResult(kind, NOT_CHECKED, f"{title} was not scored on '{name}'", text, remedy, subject=subject),
            )
        return
    for name in cohorts:
        if name not in baseline.absent_from:
            yield name, _judged(run, name, baseline, title, among)


def _judged(run: Run, cohort: str, baseline: Baseline, title: str, among: int) -> CheckResult:
    """Grade a baseline on one cohort. A shifted threshold can hide a ranking that still works, so both count."""
    target = run.plan.target
    predictions = run.predicted(cohort)
    by_rank = target.ranking_metric

    def beats_chance(metric: Metric) -> bool:
        estimate = predictions.score(metric)
        chance = target.chance(predictions.cases, metric)
        return grade(metric, estimate.score, abs(estimate.score - metric.worst(estimate)), chance, among) != "ok"

    estimate = predictions.score()
    chance = target.chance(predictions.cases)
    text = (
        f"Its {target.name_of(target.metric)} in that cohort is {estimate}, where "
        f"{target.metric.chance_clause(chance)}."
    )
    ranking = None
    if by_rank is not target.metric:
        ranking = predictions.score(by_rank)
        text += f" Its {target.name_of(by_rank)} is {ranking}."
    works = beats_chance(target.metric) or (ranking is not None and beats_chance(by_rank))
    severity: Severity = "caution" if works else "ok"
    outcome = "also predicts the label" if works else "does not predict the label well enough to be flagged"
    title = f"{title} {outcome} in '{cohort}'"
    return CheckResult(baseline.kind, severity, title, text, "", estimate, chance, baseline.subject, ranking=ranking)
