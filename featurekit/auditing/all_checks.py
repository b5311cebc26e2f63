"""Run all the checks of an audit."""

from collections.abc import Sequence
from dataclasses import replace

from ..datasets import records
from ..datasets.dataset import Dataset
from ..evaluation.options import BenchOptions, TargetOptions
from ..evaluation.plan import Plan
from ..evaluation.study_design import make_plan
from ..store import Archive, StoreError
from ..support.errors import FeaturekitError, SpecError, require
from ..support.parallel import job_count
from . import duplicate_checks, metadata_baselines
from .baseline_scoring import BaselineScorer, training_sample
from .check_results import Audit, CheckResult, cause_and_remedy, gravest_first
from .external_cohorts import audit_cohorts
from .image_baselines import check_image_baselines
from .picture_checks import picture_results
from .source_checks import own_sources


def run_audit(
    archive: Archive, dataset: str | None, external: Sequence[str], skip: Sequence[str], options: BenchOptions
) -> Audit:
    """Run every check on a dataset and its external cohorts, with the splits and the target of a bench."""
    question = _without_threshold(options.target or TargetOptions())
    scheme = options.splits
    jobs = job_count(options.jobs)
    progress = options.progress
    unposed = records.current(archive, dataset, jobs, progress=progress)
    audited = question.posed(unposed)
    cohort_names = list(dict.fromkeys(external))
    require(audited.name not in cohort_names, f"'{audited.name}' cannot be compared with itself; name another dataset")
    names = cohort_names or [name for name in records.dataset_names(archive) if name != audited.name]
    others = [records.current(archive, name, jobs, progress=progress) for name in names]
    all_audited = [unposed, *others] if cohort_names else [unposed]
    skipped, *skipped_in_cohorts = metadata_baselines.to_skip_in_each(all_audited, skip)
    findings: list[CheckResult] = []
    cohorts: list[Audit] = []
    metric_name = ""
    if metadata_baselines.is_source_audited(audited, skipped):
        findings += own_sources(audited)
    try:
        plan = training_sample(make_plan(archive, unposed, scheme, question=question, jobs=jobs))
    except (SpecError, StoreError):
        raise
    except FeaturekitError as error:
        cause, remedy = cause_and_remedy(error)
        title = "No shortcut baseline was scored"
        text = f"The images could not be divided into folds, because {cause}."
        findings.append(CheckResult("not-checked", "caution", title, text, remedy, subject="folds"))
    else:
        scorer = BaselineScorer(archive, audited, plan, jobs, progress)
        findings += [*check_image_baselines(scorer), *metadata_baselines.metadata(scorer, unposed, skipped)]
        metric_name = scorer.metric_name
        if cohort_names:
            cohorts = audit_cohorts(scorer, all_audited, findings, skipped_in_cohorts)
    findings += [*picture_results(audited), *duplicate_checks.within(audited)]
    for other in others:
        findings += duplicate_checks.between(archive, audited, _posed_if_possible(question, other), jobs)
    return Audit(audited.name, len(audited), gravest_first(findings), scheme, question, metric_name, skipped, cohorts)


def audit_of(
    archive: Archive, plan: Plan, *, given: Audit | bool, skip: list[str], jobs: int | None, progress: bool
) -> Audit | None:
    """Return the audit to show beside a bench: the `given` one if it suits, a new one, or none if `given` is False.

    Shortcut baselines compare with the bench's entries only on the same splits and for the same target.
    """
    main, *external = plan.datasets
    if isinstance(given, Audit):
        require(
            given.dataset == main,
            f"the audit is of '{given.dataset}', but the bench is of '{main}'; audit '{main}' instead",
        )
        same_question = given.scheme in (None, plan.scheme) and given.question in (
            None,
            _without_threshold(plan.question),
        )
        has_cohorts = given.scheme is None or [cohort.dataset for cohort in given.cohorts] == external
        if same_question and has_cohorts and not skip:
            return given
        skip = [*given.skipped, *(name for cohort in given.cohorts for name in cohort.skipped), *skip]
    if not given:
        return None
    options = BenchOptions(target=plan.question, splits=plan.scheme, jobs=jobs, progress=progress)
    return run_audit(archive, main, external, skip, options)


def _without_threshold(question: TargetOptions) -> TargetOptions:
    """Drop a required sensitivity or specificity. A column with few values cannot reach it, and would seem harmless."""
    return replace(question, sensitivity=None, specificity=None)


def _posed_if_possible(question: TargetOptions, dataset: Dataset) -> Dataset:
    """Label a dataset by the target, or leave it unlabelled if it lacks that. It can still hold copies."""
    try:
        return question.posed(dataset)
    except FeaturekitError:
        return replace(dataset, labels=[""] * len(dataset))
