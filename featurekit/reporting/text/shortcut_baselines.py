"""Compare the shortcut baselines with the selected model, for the verdict."""

import shlex
from dataclasses import replace
from typing import NamedTuple

from ...auditing.check_results import BASELINE_NAMES, NOT_CHECKED, Severity, baseline_name
from ...evaluation.plan import VALIDATION
from ...evaluation.ranking import LeaderboardEntry
from ...learning.metrics.intervals import Estimate
from ..cohort_results import CohortResults
from ..study import Study
from .audit_section import is_baseline
from .external_audit import beats_shortcuts
from .generalisation import external_validations
from .verdict_point import VALIDATE_EXTERNALLY, VerdictPoint
from .wording import uncapitalised, without_folders

_THUMBNAIL = BASELINE_NAMES["thumbnail"]
_INPUTS = {"thumbnail": "a blurred 8×8 thumbnail", "outside-lungs": "the area outside the lungs"}
_MOST_TITLES = 3
NO_SHORTCUT = "No shortcut was found in the training data."
_NO_PROOF = "Features from the lungs are not blind to the rest, since exposure and body build show within them."


class BaselineScore(NamedTuple):
    """A shortcut baseline's score in internal validation, and how the audit graded it."""

    name: str
    estimate: Estimate
    chance: float
    severity: Severity
    title: str
    kind: str

    @property
    def phrase(self) -> str:
        """Its name for use within a sentence."""
        return uncapitalised(self.name)

    @property
    def input(self) -> str:
        """What it sees, with its article."""
        return _INPUTS.get(self.kind, f"the {self.phrase}")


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


def _raised(study: Study) -> list[BaselineScore]:
    """Return the baselines that point to a shortcut, the gravest first."""
    scores = baseline_scores(study)
    return [baseline for severity in ("problem", "caution") for baseline in scores if baseline.severity == severity]


def worst_baseline(study: Study) -> BaselineScore | None:
    """Return the baseline that points most clearly to a shortcut, if any does."""
    return next(iter(_raised(study)), None)


def shortcuts_are_outweighed(study: Study) -> bool:
    """Return whether the training data has a shortcut, but the model held in every external cohort without it."""
    validations = external_validations(study)
    held = all(each.ranking_holds and beats_shortcuts(study, each.results) for each in validations)
    return bool(_raised(study) and validations and held)


def _with_remedy(study: Study, entry: LeaderboardEntry, point: VerdictPoint) -> VerdictPoint:
    """Add to a point what confining the features to the lungs did, or would do."""
    point = point._replace(remedy=VALIDATE_EXTERNALLY)
    scope = "unknown" if study.is_general else study.feature_scope(entry)
    if scope == "lungs" and any(baseline.kind != "column" for baseline in _raised(study)):
        return point._replace(detail=f"{point.detail} The model's features come from the lungs. {_NO_PROOF}")
    if scope != "whole":
        return point
    remedy = "Use features from the lungs alone, and repeat the analysis."
    confined = best_confined(study)
    if confined is None:
        detail = f"{point.detail} The model sees the whole image."
        return point._replace(detail=detail, remedy=remedy, command="featurekit extract -e chest")
    features, classifier = (without_folders(name) for name in (confined.cell.features, confined.cell.classifier))
    options = ["-f", features, "-c", classifier]
    if study.result.name:
        options += ["--run", study.result.name]
    score = CohortResults(study.result, VALIDATION, confined).score
    detail = (
        f"{point.detail} The model sees the whole image. The best candidate with features from the lungs scores "
        f"{score.score:.3f} in internal validation, which is {'not clearly ' if confined.tied else ''}worse. "
        f"{_NO_PROOF}"
    )
    return point._replace(detail=detail, remedy=remedy, command=f"featurekit fit {shlex.join(options)}")


def _no_shortcut(study: Study, validation: CohortResults) -> VerdictPoint | None:
    """Return the point for a study in which no baseline raised a concern. Without an audit, that proves nothing."""
    if not study.audit:
        return None
    if not any(map(is_baseline, study.audit.findings)):
        claim = "No shortcut baseline could be scored."
        return VerdictPoint(
            NOT_CHECKED, claim, "Nothing shows that the result comes from disease.", VALIDATE_EXTERNALLY
        )
    top = baseline_scores(study)[0]
    metric = study.plan.target.metric
    if top.kind == "thumbnail" and metric.skill(metric.worst(top.estimate), top.chance) > 0:
        signs = "large abnormalities" if study.is_general else "large opacities"
        if validation.is_matched_by(top.estimate.score) and not (study.cohorts or at_another_threshold(study)):
            scores = f"{top.estimate.score:.2f}, against {validation.score.score:.2f}"
            claim = f"A blurred 8×8 thumbnail scores about as well as the model ({scores})."
            detail = f"No shortcut was found, so both may be seeing only {signs}."
            return VerdictPoint("caution", claim, detail, "Report the thumbnail's score beside the model's.")
        return VerdictPoint(
            "ok", NO_SHORTCUT, f"A blurred 8×8 thumbnail did beat chance, but {signs} can explain that."
        )
    return VerdictPoint("ok", NO_SHORTCUT, "Such checks cannot rule out every kind.")


def shortcuts(study: Study, validation: CohortResults) -> VerdictPoint | None:
    """Return one point on all the shortcut baselines of the training data."""
    worst = worst_baseline(study)
    if worst is None:
        return _no_shortcut(study, validation)
    target = study.plan.target
    lead = _lead(study, validation)
    baseline_lead = max(target.metric.skill(worst.estimate.score, worst.chance), 0)
    reach = "That is at least as good as the model."
    if baseline_lead < lead:
        reach = f"That is {baseline_lead / lead:.0%} of the model's lead over {target.metric.chance_name}."
    score = f"{target.name_of(target.metric)} {worst.estimate.score:.2f}"
    detail = f"The shortcut baseline of most concern ({worst.phrase}) has {score} in internal validation. {reach}"
    if validation.entry is study.result.winner and shortcuts_are_outweighed(study):
        claim = "The training data has a possible shortcut, but it does not explain the result of external validation."
        return VerdictPoint("caution", claim, detail, "Quote the external result as the primary one.", is_minor=True)
    meaning = "Part of the internal result may come from a shortcut"
    if worst.severity == "problem":
        meaning = "The training labels can be predicted without looking at disease"
    claim = (
        f"{meaning}: a simple model that saw only {worst.input} scored {worst.estimate.score:.2f} in "
        f"{target.name_of(target.metric)}, against {validation.score.score:.2f} for this model."
    )
    if worst.kind == "column":
        claim = (
            f"The {worst.phrase} predicts the label by itself ({score}). That is a shortcut only if it shows in "
            "the images, and is not itself a measure or a result of the disease."
        )
    others = " ".join(f"{baseline.title}." for baseline in _raised(study)[1:_MOST_TITLES])
    return _with_remedy(study, validation.entry, VerdictPoint(worst.severity, claim, detail, in_model=others))
