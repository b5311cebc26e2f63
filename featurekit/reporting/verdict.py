"""The headline beside chance, the controls and any test data, and what that comes to in plain words."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from ..auditing.findings import SEVERITIES, Severity
from ..evaluation.cells import FAILED
from ..evaluation.plan import TEST_SPLIT, VALIDATION
from ..evaluation.ranking import Standing
from ..learning.intervals import Estimate
from ..learning.measures import BALANCED_ACCURACY, Metric
from ..learning.targets import Classes
from ..support.display import counted
from .study import Study
from .text import listed, part_title

_THUMBNAIL = "8×8 thumbnail"
_CONTROLS = {
    "thumbnail": _THUMBNAIL,
    "border": "Image border",
    "outside-lungs": "Outside the lungs",
    "mask-shape": "Outline of the lungs",
    "source": "Source",
    "file-property": "Image {}",
    "column": "Column '{}'",
}
_WIDE_INTERVAL = 0.2
_MOST_TITLES = 3
_AUDIT = "The audit raises"


class Score(NamedTuple):
    """One bar of the verdict."""

    name: str
    kind: Literal["winner", "control"]
    estimate: Estimate
    chance: float
    metric: Metric
    severity: Severity = "ok"
    """How the audit graded a control."""


class Point(NamedTuple):
    """One line of the verdict."""

    severity: Severity
    claim: str
    detail: str


def winner_scores(study: Study) -> dict[str, Score]:
    plan = study.plan
    return {
        on: Score(part_title(plan, on), "winner", estimate, plan.chance(on), plan.target.metric)
        for on, estimate in study.scores.items()
    }


def controls(study: Study) -> list[Score]:
    """The scores of the audit's controls and of the bench's thumbnail, strongest first."""
    scores, target = {}, study.plan.target
    for each in study.audit.findings if study.audit and isinstance(target, Classes) else ():
        if each.estimate and each.chance:
            name = _CONTROLS[each.kind].format(each.subject) if each.kind in _CONTROLS else each.title
            scores[name] = Score(name, "control", each.estimate, each.chance, BALANCED_ACCURACY, each.severity)
    if own := study.result.control:
        score = Score(_THUMBNAIL, "control", own, study.plan.chance(), target.metric)
        graded = scores[_THUMBNAIL].severity if _THUMBNAIL in scores else "caution" if _beats_chance(score) else "ok"
        scores[_THUMBNAIL] = score._replace(severity=graded)
    return sorted(scores.values(), key=lambda score: -_skill(score))


def _skill(score: Score) -> float:
    return score.metric.skill(score.estimate.score, score.chance)


def _beats_chance(score: Score) -> bool:
    return score.metric.skill(score.metric.worst(score.estimate), score.chance) > 0


def _against_chance(score: Score, where: str) -> Iterator[Point]:
    estimate = score.estimate
    if not _beats_chance(score):
        yield Point(
            "problem",
            f"The winner is not shown to beat chance {where}.",
            f"It scores {estimate}, and always giving one answer scores {score.chance:.3f}.",
        )
    elif estimate.high - estimate.low > _WIDE_INTERVAL * (score.chance if score.metric.sign < 0 else 1):
        yield Point(
            "caution",
            f"The score {where} is imprecise.",
            f"Its interval runs from {estimate.low:.3f} to {estimate.high:.3f}; more patients would narrow it.",
        )


def _on_test_data(study: Study, on: str, score: Score, validation: Score) -> Iterator[Point]:
    where = "on the test split" if on == TEST_SPLIT else "on the external cohort"
    present = study.plan.target.present(study.plan.y[study.part(on)])
    of_classes, metric = isinstance(study.plan.target, Classes), score.metric
    if of_classes and (absent := [name for name in study.plan.classes if name not in present]):
        meaning = (
            "Its score is that one class's sensitivity, and cannot show that the winner separates classes."
            if len(present) == 1
            else f"Its score averages the other {len(present)} classes, so it compares only roughly with the rest."
        )
        yield Point("caution", f"{score.name} has no image of {listed(f'“{name}”' for name in absent)}.", meaning)
    if of_classes and len(present) == 1:
        return
    both = f"{validation.estimate.score:.3f} in validation to {score.estimate.score:.3f}"
    if metric.sign * (metric.best(score.estimate) - metric.worst(validation.estimate)) < 0:
        yield Point(
            "problem",
            f"The score does not hold {where}.",
            f"It falls from {both}, and the intervals do not overlap. Report both figures.",
        )
    elif _beats_chance(score):
        yield Point("ok", f"No clear fall {where}.", f"The score goes from {both}, on images that were held out.")
    yield from _against_chance(score, where)


def _against_controls(scores: list[Score], validation: Score) -> Point:
    if not scores:
        return Point("caution", "No control was scored.", "Nothing here shows that the score comes from disease.")
    worst = min(scores, key=lambda score: SEVERITIES.index(score.severity))
    lead, own = map(_skill, (validation, worst))
    figure = f"“{worst.name}”, scores {worst.estimate.score:.3f}"
    if worst.severity == "ok":
        coarse = worst.name == _THUMBNAIL and _beats_chance(worst)
        reason = ", which large opacities can explain" if coarse else ""
        return Point("ok", "No control points to a shortcut.", f"The strongest, {figure}{reason}.")
    reach = "as much as the winner or more" if own >= lead else f"{own / lead:.0%} of the winner's lead over chance"
    if worst.severity == "problem":
        claim = "The label can be predicted without looking at disease."
        advice = "So the validation score does not prove that the winner sees disease."
    else:
        claim, advice = "Part of the score may be a shortcut.", "That, and not chance, is the score to beat."
    return Point(worst.severity, claim, f"One control, {figure}: {reach}. {advice}")


def _from_audit(study: Study) -> Point:
    if study.audit is None:
        return Point("caution", "The data was not audited.", "Copies and most shortcuts were not looked for.")
    for severity in SEVERITIES[:2]:
        if findings := [each for each in study.audit.findings if each.severity == severity]:
            findings.sort(key=lambda each: each.estimate is not None)  # the controls have their bars
            titles = [f"{each.title}." for each in findings[:_MOST_TITLES]]
            titles += [f"The audit lists {len(findings) - _MOST_TITLES} more."] if len(findings) > _MOST_TITLES else []
            return Point(severity, f"{_AUDIT} {counted(len(findings), severity)}.", " ".join(titles))
    return Point("ok", f"{_AUDIT} no concern.", "It cannot rule out every shortcut.")


def points(study: Study, standing: Standing | None = None) -> list[Point]:
    """What qualifies the scores of a row, by default the winner, with the gravest first."""
    scores = winner_scores(study)
    validation = scores.pop(VALIDATION)
    if standing and standing is not study.result.winner:  # only the winner meets the test data
        scores, validation = {}, validation._replace(estimate=standing.corrected)
    verdict = []
    if study.changed:
        detail = "The scores describe the data as it was; run the bench again."
        verdict.append(Point("problem", "Images or labels have changed since this bench.", detail))
    verdict += _against_chance(validation, "in validation")
    for on, score in reversed(scores.items()):
        verdict += _on_test_data(study, on, score, validation)
    verdict.append(_against_controls(controls(study), validation))
    verdict.append(_from_audit(study))
    if unknown := study.plan.unknown_patients:
        detail = f"{unknown} That inflates scores. Give patients with `--labels` or `--group-pattern`."
        verdict.append(Point("caution", "Patients are not known.", detail))
    if not set(study.plan.datasets[1:]) & set(scores) and not study.plan.scheme.by_source:
        detail = "Scores often fall on images from another hospital. Add some, and run `bench --external NAME`."
        verdict.append(Point("caution", "No external cohort was tested.", detail))
    if failed := sum(cell.status == FAILED for cell in study.result.cells):
        verdict.append(Point("caution", f"{counted(failed, 'cell')} of the grid failed.", "The leaderboard says why."))
    return sorted(verdict, key=lambda point: SEVERITIES.index(point.severity))


def in_brief(study: Study, standing: Standing) -> dict[str, str]:
    """The verdict on one row, as a model file carries it: the worst `severity`, and a `text` of every concern."""
    verdict = points(study, standing)
    concerns = [point for point in verdict if point.severity != "ok"]
    texts = (f"{point.claim} {point.detail}" if point.claim.startswith(_AUDIT) else point.claim for point in concerns)
    return {"severity": verdict[0].severity, "text": " ".join(texts) or "The bench and the audit raise no concern."}
