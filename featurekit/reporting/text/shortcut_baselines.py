"""Compare the shortcut baselines with the selected model, for the verdict."""

import shlex
from dataclasses import replace
from typing import NamedTuple

from ...auditing.check_results import BASELINE_NAMES, NOT_CHECKED, CheckResult, Severity, baseline_name
from ...evaluation.plan import VALIDATION
from ...evaluation.ranking import LeaderboardEntry
from ...learning.metrics.intervals import Estimate
from ..cohort_results import CohortResults
from ..study import Study
from .verdict_point import VerdictPoint
from .wording import without_folders

_THUMBNAIL = BASELINE_NAMES["thumbnail"]
_MOST_TITLES = 3
_NO_PROOF = (
    "it is not blind to the rest, since attention and filters still see around the lungs, and exposure and build "
    "show within them."
)


class BaselineScore(NamedTuple):
    """A shortcut baseline's score in internal validation, and how the audit graded it."""

    name: str
    estimate: Estimate
    chance: float
    severity: Severity
    title: str
    kind: str


def is_baseline(check: CheckResult) -> bool:
    """Return whether a check result holds the score of a shortcut baseline."""
    return check.estimate is not None and check.chance is not None


def baseline_scores(study: Study) -> list[BaselineScore]:
    """Return the audit's baselines, and the bench's thumbnail if the audit has none, strongest first."""
    metric = study.plan.target.metric
    scores = {}
    for check in study.audit.findings if study.audit else ():
        if check.estimate and check.chance is not None:
            name = baseline_name(check.kind, check.subject) if check.kind in BASELINE_NAMES else check.title
            scores[name] = BaselineScore(name, check.estimate, check.chance, check.severity, check.title, check.kind)
    thumbnail = study.result.control
    if thumbnail and _THUMBNAIL not in scores:
        chance = study.plan.chance()
        graded: Severity = "caution" if metric.skill(metric.worst(thumbnail), chance) > 0 else "ok"
        scores[_THUMBNAIL] = BaselineScore(
            _THUMBNAIL, thumbnail, chance, graded, f"An {_THUMBNAIL} predicts the label", "thumbnail"
        )
    return sorted(scores.values(), key=lambda baseline: -metric.skill(baseline.estimate.score, baseline.chance))


def at_another_threshold(study: Study) -> bool:
    """Return whether the model's score rests on a fixed threshold, which the audit's baselines never use."""
    target = study.plan.target
    return bool(study.audit and target.operating_point and not target.metric.uses_ranks)


def _lead(study: Study, validation: CohortResults) -> float:
    """Return an entry's skill, from 0 at chance to 1 if perfect, at the threshold that the baselines use."""
    target, _, cases, scores, _ = validation.predictions
    score = validation.score
    if at_another_threshold(study):
        free = replace(target, sensitivity=None, specificity=None)
        score = free.score(cases, scores, free.cross_fitted(cases, scores, free.rule(cases, scores)))
    return target.metric.skill(score.score, validation.chance)


def best_confined(study: Study) -> LeaderboardEntry | None:
    """Return the best entry whose features are confined to the lungs, if there is one."""
    return next((entry for entry in study.result.entries if study.feature_scope(entry) == "lungs"), None)


def _is_general(study: Study) -> bool:
    return study.datasets[study.plan.datasets[0]].is_general


def _remedy(study: Study, entry: LeaderboardEntry, raised: list[BaselineScore]) -> str:
    """Say what confining the features to the lungs did, or would do."""
    if _is_general(study):
        return ""
    feature_scope = study.feature_scope(entry)
    if feature_scope == "lungs":
        in_pixels = any(baseline.kind != "column" for baseline in raised)
        return f"The winner was confined to the lungs, which does not rule this out: {_NO_PROOF}" if in_pixels else ""
    if feature_scope != "whole":
        return ""
    confined = best_confined(study)
    if confined is None:
        return "The winner sees the whole image, and no row was confined to the lungs: extract and bench `chest` too."
    features, classifier = (without_folders(name) for name in (confined.cell.features, confined.cell.classifier))
    options = ["-f", features, "-c", classifier]
    if study.result.name:
        options += ["--run", study.result.name]
    score = CohortResults(study.result, VALIDATION, confined).score
    return (
        f"The winner sees the whole image. The best row confined to the lungs scores {score.score:.3f} in validation, "
        f"{'tied with' if confined.tied else 'behind'} the winner: take it with "
        f"`fit {shlex.join(options)}`. That is no guarantee: {_NO_PROOF}"
    )


def shortcuts(study: Study, validation: CohortResults) -> VerdictPoint | None:
    """Return one point on all the baselines. Without an audit, a thumbnail at chance proves nothing."""
    scores = baseline_scores(study)
    checks = study.audit.findings if study.audit else []
    raised = [baseline for severity in ("problem", "caution") for baseline in scores if baseline.severity == severity]
    if not raised:
        if not study.audit:
            return None
        if not any(map(is_baseline, checks)):
            return VerdictPoint(
                NOT_CHECKED, "The audit scored no control.", "Nothing shows that the score comes from disease."
            )
        top = scores[0]
        metric = study.plan.target.metric
        coarse = top.kind == "thumbnail" and metric.skill(metric.worst(top.estimate), top.chance) > 0
        signs = "Large abnormalities" if _is_general(study) else "Large opacities"
        detail = f"{signs} can explain the thumbnail's score." if coarse else "They cannot rule out every one."
        return VerdictPoint("ok", "No control points to a shortcut.", detail)
    worst = raised[0]
    lead = _lead(study, validation)
    baseline_lead = max(study.plan.target.metric.skill(worst.estimate.score, worst.chance), 0)
    reach = (
        f"reaches {baseline_lead / lead:.0%} of the winner's lead over chance"
        if baseline_lead < lead
        else "does at least as well"
    )
    if worst.severity == "problem":
        claim = "The label can be predicted without looking at disease."
        meaning = "so validation does not prove that the winner sees disease"
    else:
        claim = "Part of the score may be a shortcut."
        meaning = "and that is the score to beat"
    detail = f"One control ({worst.name}) {reach}, {meaning}. {_remedy(study, validation.entry, raised)}"
    return VerdictPoint(
        worst.severity, claim, detail.strip(), " ".join(f"{baseline.title}." for baseline in raised[:_MOST_TITLES])
    )
