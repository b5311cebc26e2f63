"""The report's conclusion, which weighs all the points of the verdict against each other."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...auditing.check_results import Severity
from ...evaluation.plan import VALIDATION
from ...support.display import capitalised
from ..study import Study
from .external_audit import shortcut_may_explain
from .generalisation import Generalisation, external_validations, is_imprecise
from .new_site import shifted, simulated_recalibration
from .shortcut_baselines import NO_SHORTCUT, shortcuts_are_outweighed, worst_baseline
from .verdict_point import RECALIBRATE, VerdictPoint
from .wording import listed, uncapitalised

_WHAT_A_SHORTCUT_IS = "a clue other than disease, such as how the image was taken, that reveals the label"


class Conclusion(NamedTuple):
    """Whether to trust the result, what the study shows, what it does not show, and what to do next."""

    severity: Severity
    statement: str
    shown: str
    not_shown: str
    limits: list[str]
    next_steps: list[str]


def conclusion(study: Study, points: Sequence[VerdictPoint]) -> Conclusion:
    """Weigh the verdict's points, which come with the gravest first."""
    concerns = [point for point in points if point.is_concern]
    problems = [point for point in concerns if point.severity == "problem"]
    severity, statement = _statement(study)
    if problems and severity != "problem":
        severity = "problem"
        statement += f" There is also a serious problem: {uncapitalised(problems[0].claim)}"
    untested = ["whether the model improves care", "how it performs in routine practice"]
    not_shown = f"It does not show {listed([*untested, *study.presenter.sentences.untested()], 'or')}."
    remedies = dict.fromkeys(point.remedy for point in concerns)
    next_steps = [_with_its_effect(study, remedy) for remedy in remedies]
    next_steps.append("Before any clinical use, test the model on consecutive patients where it would be used.")
    shown = " ".join(_evidence(study, points))
    return Conclusion(severity, statement, shown, not_shown, [point.claim for point in concerns], next_steps)


def _with_its_effect(study: Study, remedy: str) -> str:
    """Add to the advice to recalibrate what that did in a simulation, since it may cost sensitivity."""
    return " ".join([remedy, *simulated_recalibration(study)]) if remedy == RECALIBRATE else remedy


def _statement(study: Study) -> tuple[Severity, str]:
    """Say in a sentence or two whether the result can be trusted."""
    internal = study.results_on[VALIDATION]
    if study.changed:
        return "problem", "These results are out of date, because the images or their labels have changed."
    if not (internal.beats_chance or internal.ranks_above_chance):
        return "problem", "This study does not show that the model works."
    validations = external_validations(study)
    if validations:
        return _after_external_validation(study, validations)
    worst = worst_baseline(study)
    if worst and worst.severity == "problem":
        return "problem", "Do not trust this result yet. The labels can be predicted without looking at disease."
    if study.plan.scheme.by_source:
        return "caution", "The model works on sources that it was not trained on, but has had no external validation."
    return "caution", "This result is preliminary. The model beats chance here, but has had no external validation."


def _after_external_validation(study: Study, validations: Sequence[Generalisation]) -> tuple[Severity, str]:
    """Judge the result by the external cohort on which the model fared worst."""

    def where(chosen: Sequence[Generalisation]) -> str:
        if len(chosen) == len(validations):
            return "in external validation"
        return listed(validation.results.where for validation in chosen)

    if failed := [each for each in validations if each.ranking == "fell" and not each.results.ranks_above_chance]:
        return "problem", f"The model failed {where(failed)}. Do not rely on its internal result."
    if fallen := [each for each in validations if each.ranking == "fell"]:
        advice = "Do not rely on it at other sites, because the internal result overstates its performance."
        return "problem", f"The model performed clearly worse {where(fallen)}. {advice}"
    if unclear := [each for each in validations if not each.ranking_holds or is_imprecise(study, each.results)]:
        return "caution", f"The result {where(unclear)} is inconclusive, because there are too few images."
    if explained := [each for each in validations if shortcut_may_explain(study, each.results)]:
        return "caution", f"The result held {where(explained)}, but a shortcut may explain it."
    if moved := [each for each in validations if each.score != "held" or shifted(study, each.results)]:
        ability = study.presenter.sentences.ability()
        effect = study.presenter.verdict.effect_of_shift(moved[0].results, moved[0].internal)
        needs = "needs" if any(each.score == "fell" for each in moved) else "may need"
        return "caution", (
            f"{capitalised(where(moved))}, the model could still {ability}, but {effect}. "
            f"It {needs} recalibration before it is used at a new site."
        )
    return "ok", "The model did about as well in external validation, so the result is a fair guide for similar sites."


def _evidence(study: Study, points: Sequence[VerdictPoint]) -> Iterator[str]:
    """Yield the sentences on what the study shows."""
    target = study.plan.target
    metric = target.ranking_metric
    varied = filter(study.presenter.verdict.labels_vary, study.results_on.values())
    scores = listed(f"{results.overall(metric.name).score:.2f} {results.where}" for results in varied)
    yield f"The {target.name_of(metric)} was {scores}."
    yield study.presenter.terms.ranking_scale
    if shortcuts_are_outweighed(study):
        yield f"The training data has a possible shortcut: {_WHAT_A_SHORTCUT_IS}."
        yield "That matters less here, because the clues in the training data do not explain the external result."
    elif worst := worst_baseline(study):
        amount = "Much" if worst.severity == "problem" else "Some"
        yield f"{amount} of this performance may come from a shortcut: {_WHAT_A_SHORTCUT_IS}."
    elif reassurance := next((point for point in points if point.claim == NO_SHORTCUT), None):
        yield f"We looked for a shortcut ({_WHAT_A_SHORTCUT_IS}), and found none in the training data."
        yield reassurance.detail
