"""Audit the external cohorts: the shortcuts within each, those that carry over to it, and what cohorts share."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import cast

from ..datasets.dataset import Dataset
from ..datasets.labels.task_detection import Task
from ..datasets.tables.columns import find_column
from ..evaluation.cohorts.label_matching import posed_datasets
from ..evaluation.options import SplitOptions, TargetOptions
from ..evaluation.plan import Plan
from ..evaluation.study_design import make_plan
from ..store import Archive, StoreError
from ..support.errors import FeaturekitError
from . import duplicate_checks, metadata_baselines
from .baseline_scoring import BaselineScorer, training_sample
from .check_results import NOT_CHECKED, Audit, CheckResult, cause_and_remedy, gravest_first
from .image_baselines import check_image_baselines
from .picture_checks import other_kind, picture_results
from .source_checks import own_sources
from .transferred_baselines import transferred_baselines

_OVERLAP_ADVICE = (
    "Do not treat the results of these two cohorts as independent, because each is scored on all its images."
)


def audit_cohorts(
    scorer: BaselineScorer, unposed: Sequence[Dataset], internal: Sequence[CheckResult], skips: Sequence[list[str]]
) -> list[Audit]:
    """Return an audit of each cohort. `unposed` is the training dataset and then the cohorts, with their own labels.

    `scorer` and the `internal` check results are those of the training dataset. `skips` has each cohort's columns
    to skip.
    """
    archive = scorer.archive
    scheme = scorer.plan.scheme
    question = scorer.plan.question
    dataset, *cohorts = unposed
    try:
        plan = make_plan(archive, dataset, scheme, *cohorts, question=question, jobs=scorer.jobs)
    except StoreError:
        raise
    except FeaturekitError as error:
        return [
            Audit(cohort.name, len(cohort), [_not_scored(cohort.name, error)], scheme, question) for cohort in cohorts
        ]
    posed = posed_datasets(question, unposed)[1:]
    transferred = transferred_baselines(scorer, plan, posed, internal)
    audits = []
    for number, (cohort, skipped) in enumerate(zip(posed, skips, strict=True)):
        checks = [*_shortcuts_within(scorer, plan, cohort, cohorts[number], skipped), *_copies_within(cohort)]
        checks += [*picture_results(cohort), *other_kind(dataset, cohort)]
        for earlier in posed[:number]:
            checks += _overlap(archive, cohort, earlier, scorer.jobs)
        images = len(plan.rows(cohort.name))
        carried = gravest_first(transferred.get(cohort.name, []))
        audit = Audit(cohort.name, images, gravest_first(checks), scheme, question, scorer.metric_name, skipped)
        audits.append(replace(audit, transferred=carried))
    return audits


def _not_scored(name: str, reason: object) -> CheckResult:
    cause, remedy = cause_and_remedy(reason)
    title = f"No shortcut baseline was scored in '{name}'"
    return CheckResult("not-checked", NOT_CHECKED, title, f"The reason is that {cause}.", remedy, subject="folds")


def _as_scored(plan: Plan, cohort: Dataset) -> Dataset:
    """Return the images of a cohort that the model is scored on, with the labels that it is scored against."""
    target = plan.target
    scored = cohort.subset(plan.rows(cohort.name))
    labels = target.decode(plan.y[plan.part(cohort.name)]).tolist() if target.classes else scored.labels
    positive = target.to_record().get("positive")
    options = replace(cohort.options, task=cast(Task, target.task), positive=positive)
    return replace(scored.without_finding_columns(), labels=labels, splits=[""] * len(scored), options=options)


def _shortcuts_within(
    scorer: BaselineScorer, plan: Plan, cohort: Dataset, unposed: Dataset, skipped: Sequence[str]
) -> list[CheckResult]:
    """Cross-validate each shortcut baseline inside a cohort, as if it were training data."""
    if not plan.defines(cohort.name, plan.target.ranking_metric):
        return [_not_scored(cohort.name, "all its images have the same label")]
    scored = _as_scored(plan, cohort)
    asked = plan.question
    balance = asked.balance if asked.balance and find_column(scored, asked.balance) else None
    scheme = SplitOptions(plan.scheme.folds, seed=plan.scheme.seed)
    question = TargetOptions(metric=asked.metric, balance=balance)
    checks: list[CheckResult] = []
    if any(scored.sources) and metadata_baselines.is_source_audited(scored, skipped):
        checks += own_sources(scored)
    try:
        cohort_plan = training_sample(make_plan(scorer.archive, scored, scheme, question=question, jobs=scorer.jobs))
    except StoreError:
        raise
    except FeaturekitError:
        return [*checks, _not_scored(cohort.name, f"it has too few patients with each label for {scheme}")]
    cohort_scorer = replace(scorer, dataset=scored, plan=cohort_plan)
    checks += [
        *check_image_baselines(cohort_scorer),
        *metadata_baselines.metadata(cohort_scorer, unposed.subset(plan.rows(cohort.name)), skipped),
    ]
    # The usual advice is about training, and nothing is trained on a cohort.
    return [replace(check, advice="") for check in checks]


def _copies_within(cohort: Dataset) -> Iterator[CheckResult]:
    """Look for duplicates. All of a cohort is test data, so its own splits do not matter."""
    return duplicate_checks.within(replace(cohort, splits=[""] * len(cohort)))


def _overlap(archive: Archive, cohort: Dataset, other: Dataset, jobs: int | None) -> Iterator[CheckResult]:
    """Report the images and patients that two cohorts share. That is no leak, since neither is trained on."""
    for check in duplicate_checks.between(archive, cohort, other, jobs):
        if check.kind == "label-conflicts" or not check.pairs:
            yield check
        elif check.kind == "shared-images":
            count = len({pair.first for pair in check.pairs})
            text = f"'{other.name}' contains a duplicate of {count} of the {len(cohort)} images in '{cohort.name}'."
            yield replace(check, severity="caution", text=text, advice=_OVERLAP_ADVICE)
        else:
            yield replace(check, advice=_OVERLAP_ADVICE)
