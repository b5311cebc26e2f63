"""What the shortcut baselines show about each external cohort, for the verdict and the report's tables."""

from collections.abc import Iterator

from ...auditing.check_results import NOT_CHECKED, Audit, CheckResult, baseline_name
from ...learning.metrics.comparisons import independent_difference
from ...learning.metrics.definitions import Metric
from ...learning.metrics.intervals import Estimate
from ...support.display import capitalised
from ..cohort_results import CohortResults
from ..study import Study
from ..tables.formats import Table, Value, shown
from .audit_section import advice
from .generalisation import Generalisation
from .verdict_point import VALIDATE_EXTERNALLY, VerdictPoint
from .wording import listed, uncapitalised, without_folders

_RESULTS = {"ok": "OK", "caution": "Caution", "problem": "Problem"}
_OVERLAPS = ("shared-images", "shared-patients")


def _name(check: CheckResult) -> str:
    return baseline_name(check.kind, check.subject)


def _scored(checks: list[CheckResult]) -> list[CheckResult]:
    return [check for check in checks if check.estimate]


def _compare_with_model(results: CohortResults, baselines: list[CheckResult]) -> tuple[str, bool]:
    """Compare the best baseline with the model. Return the sentences, and whether the model is clearly ahead.

    That is judged by the ranking metric where the baselines have one, since a shifted threshold is another matter.
    """
    target = results.target
    scores = {
        target.ranking_metric: {_name(baseline): baseline.ranking for baseline in baselines if baseline.ranking},
        target.metric: {_name(baseline): baseline.estimate for baseline in baselines if baseline.estimate},
    }
    sentences = []
    leads = []
    for metric, estimates in scores.items():
        if estimates:
            name = _best(metric, estimates)
            model = results.overall(metric.name)
            sentences.append(
                f"The best baseline's {target.name_of(metric)} is {shown(estimates[name].score)} ({name}), "
                f"against {shown(model.score)} for the model."
            )
            leads.append(metric.sign * metric.worst(independent_difference(model, estimates[name])) > 0)
    return " ".join(sentences), leads[0]


def _best(metric: Metric, estimates: dict[str, Estimate]) -> str:
    return max(estimates, key=lambda name: metric.sign * estimates[name].score)


def shortcut_may_explain(study: Study, results: CohortResults) -> bool:
    """Return whether a shortcut of the training data works in a cohort, and the model is not clearly better."""
    audit = study.cohort_audits.get(results.on)
    baselines = _scored(audit.transferred) if audit else []
    return any(check.severity != "ok" for check in baselines) and not _compare_with_model(results, baselines)[1]


def beats_shortcuts(study: Study, results: CohortResults) -> bool:
    """Return whether the model ranks a cohort's images clearly better than every baseline from the training data."""
    audit = study.cohort_audits.get(results.on)
    baselines = _scored(audit.transferred) if audit else []
    return bool(baselines) and _compare_with_model(results, baselines)[1]


def _carried_over(results: CohortResults, audit: Audit) -> VerdictPoint | None:
    """Say whether the shortcuts of the training data could explain the model's score on a cohort."""
    baselines = _scored(audit.transferred)
    if not baselines:
        return None
    figures, is_ahead = _compare_with_model(results, baselines)
    working = [_name(check) for check in baselines if check.severity != "ok"]
    if working:
        meaning = "the model is clearly better than they are" if is_ahead else "they may explain the model's result"
        claim = f"Shortcuts of the training data also work {results.where}, {'but' if is_ahead else 'and'} {meaning}."
        detail = f"These baselines were trained on the training data, and still beat chance: {listed(working)}."
        return VerdictPoint("caution", claim, f"{detail} {figures}", VALIDATE_EXTERNALLY, is_minor=is_ahead)
    detail = f"No baseline that was trained on the training data met the criterion for concern there. {figures}"
    if not is_ahead:
        claim = f"The model is not shown to beat the shortcut baselines {results.where}."
        remedy = "Validate the model on a larger cohort."
        return VerdictPoint("caution", claim, detail, remedy, is_minor=not results.ranks_above_chance)
    return VerdictPoint("ok", f"The shortcuts of the training data do not explain the result {results.where}.", detail)


def _rivals_the_model(results: CohortResults, baseline: CheckResult) -> bool:
    """Return whether a baseline beats chance, and reaches the 95% interval of the model's score."""
    metric = results.target.metric
    estimate = baseline.estimate
    if estimate is None or baseline.chance is None:
        return False
    beats_chance = metric.skill(metric.worst(estimate), baseline.chance) > 0
    return beats_chance and results.is_matched_by(estimate.score)


def _within(results: CohortResults, audit: Audit, *, has_fallen: bool) -> VerdictPoint:
    """Say whether a cohort's labels can be predicted from its own shortcuts."""
    baselines = _scored(audit.findings)
    if not baselines:
        reasons = " ".join(without_folders(check.text) for check in audit.findings if check.kind == "not-checked")
        return VerdictPoint(NOT_CHECKED, f"Shortcuts were not looked for {results.where}.", reasons, is_minor=True)
    figures, _ = _compare_with_model(results, baselines)
    if any(check.severity != "ok" for check in baselines):
        claim = f"Clues other than disease go with the labels {results.where}, so it may be an easy test."
        detail = (
            f"Shortcut baselines that were trained within this cohort predict its labels. {figures} The model was not "
            "trained there, so it cannot have learned these shortcuts from this cohort."
        )
        # An easy test matters only if the model passed it.
        return VerdictPoint("caution", claim, detail, VALIDATE_EXTERNALLY, is_minor=has_fallen)
    if any(_rivals_the_model(results, check) for check in baselines):
        claim = f"A simple baseline scores about as well as the model {results.where}."
        detail = f"It was trained within this cohort, and may see large abnormalities or a shortcut. {figures}"
        return VerdictPoint("caution", claim, detail, VALIDATE_EXTERNALLY)
    detail = f"These baselines were trained within this cohort, and may still beat chance. {figures}"
    return VerdictPoint("ok", f"No shortcut baseline met the criterion for concern {results.where}.", detail)


def _other_concerns(study: Study, results: CohortResults, audit: Audit) -> Iterator[VerdictPoint]:
    """Yield points on what a cohort shares with other cohorts, and on its problems other than shortcuts."""
    for check in audit.findings:
        text = without_folders(check.text)
        if check.kind in _OVERLAPS and check.pairs:
            claim = f"The cohorts “{check.subject}” and “{results.on}” share {check.kind.removeprefix('shared-')}."
            yield VerdictPoint("caution", claim, text, *advice(study, check))
        elif check.severity == "problem" and not check.estimate:
            claim = f"{capitalised(results.where)}, {uncapitalised(check.title)}."
            remedy, command = advice(study, check)
            yield VerdictPoint("problem", claim, text, remedy or VALIDATE_EXTERNALLY, command)


def cohort_points(study: Study, results: CohortResults) -> Iterator[VerdictPoint]:
    """Yield the verdict's points on the audit of one external cohort."""
    audit = study.cohort_audits.get(results.on)
    if not audit:
        return
    if study.presenter.verdict.labels_vary(results):
        has_fallen = Generalisation(study, results).ranking == "fell"
        yield from filter(None, [_carried_over(results, audit), _within(results, audit, has_fallen=has_fallen)])
    yield from _other_concerns(study, results, audit)


def baseline_table(results: CohortResults, audit: Audit) -> Table:
    """Set the model's score on a cohort beside each baseline's, trained internally and trained within the cohort."""
    metrics = list(dict.fromkeys([results.target.metric, results.target.ranking_metric]))
    titles = ("Trained on the training data", "Trained within this cohort")
    rows: list[list[Value]] = []
    for side, title in enumerate(titles):
        for name, pair in audit.baselines().items():
            check = pair[side]
            if check:
                rows.append([title, name, *[check.estimate, check.ranking][: len(metrics)], _RESULTS[check.severity]])
    if rows:
        rows.insert(0, [titles[0], "The model", *(results.overall(metric.name) for metric in metrics), None])
    names = [capitalised(results.target.name_of(metric)) for metric in metrics]
    return Table(["Training", "Model or shortcut baseline", *names, "Check result"], rows, grouped=True)
