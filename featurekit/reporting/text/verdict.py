"""The verdict: the scores in plain words, against chance, on test data and beside the shortcut baselines."""

from collections.abc import Iterator, Sequence

from ...auditing.check_results import BASELINE_NAMES, NOT_CHECKED, SEVERITIES, CheckResult
from ...evaluation.cells import FAILED
from ...evaluation.plan import VALIDATION
from ...evaluation.ranking import LeaderboardEntry
from ...learning.metrics.intervals import Estimate
from ...support.display import capitalised, counted
from ..cohort_results import CohortResults
from ..study import Study
from ..tables.by_subgroup import by_columns
from . import new_site
from .audit_section import advice, is_in_verdict
from .corrections import correction_points
from .external_audit import cohort_points
from .shortcut_baselines import is_baseline, shortcuts
from .threshold_points import threshold_points
from .verdict_point import VerdictPoint
from .wording import listed, without_folders

_WIDE_INTERVAL = 0.2
"""A score is imprecise if the presenter's `interval_width` is greater than this."""
_TOPICS = {
    "sources": "sources",
    "patients": "patients",
    "conflicts": "labels",
    "checked": "controls",
    "images": "the pictures",
}
"""By the last word of a check result's kind. The others are about copies."""


def chance_sentence(results: CohortResults) -> str:
    """State the score to beat, as a sentence without its full stop."""
    return capitalised(results.target.metric.chance_clause(results.chance))


def _against_chance(study: Study, results: CohortResults) -> Iterator[VerdictPoint]:
    """Yield a concern if a score is not shown to beat chance, or is imprecise."""
    if not results.beats_chance:
        guess = results.target.metric.chance_name
        detail = "The interval of its score reaches what giving every image the same answer would score."
        yield VerdictPoint("problem", f"The winner is not shown to beat {guess} {results.where}.", detail)
    elif study.presenter.verdict.interval_width(results) > _WIDE_INTERVAL:
        yield VerdictPoint(
            "caution", f"The score {results.where} is imprecise.", "More patients would narrow its interval."
        )


def _on_test_data(study: Study, results: CohortResults, validation: CohortResults) -> Iterator[VerdictPoint]:
    """Yield points on the labels that a test set lacks, and on whether the validation score holds there."""
    presenter = study.presenter
    undefined = "" if results.has_score else presenter.sentences.undefined_metric(results)
    yield from presenter.verdict.missing_labels(results, undefined)
    if not presenter.verdict.labels_vary(results):
        return
    metric = results.target.metric

    def apart(first: Estimate, second: Estimate) -> bool:
        return metric.sign * (metric.worst(first) - metric.best(second)) > 0

    if apart(validation.score, results.score):
        nor_chance = "" if results.beats_chance else ", nor is it shown to beat chance"
        claim = f"The score does not hold {results.where}{nor_chance}."
        detail = ["Its interval does not overlap the one in validation, so report both."]
        if abs(metric.skill(results.chance, validation.chance)) > 0.1:
            detail.append("Chance differs between them too.")
        detail.append(new_site.cause(study, results))
        yield VerdictPoint("problem", claim, " ".join(filter(None, detail)))
    elif concerns := list(_against_chance(study, results)):
        yield from concerns
    else:
        detail = ["Its interval overlaps the one in validation, or is better.", "Wide intervals can hide a fall."]
        yield VerdictPoint("ok", f"No clear fall {results.where}.", " ".join(detail))


def _against_tables(study: Study, entry: LeaderboardEntry) -> Iterator[VerdictPoint]:
    """Say whether the images add anything to the best entry that had only columns of the table."""
    rows = study.result.entries
    plain = next((row for row in rows if study.feature_scope(row) == "table"), None)
    if plain is None or entry is not rows[0] or all(study.feature_scope(row) == "table" for row in rows):
        return
    name = f"`{without_folders(plain.cell.features)}`"
    if plain.tied:
        detail = f"In validation, a paired test cannot tell the winner from {name} alone."
        detail = f"The winner has only {name}." if plain is rows[0] else detail
        yield VerdictPoint("caution", "The images are not shown to add to the table's columns.", detail)
    else:
        yield VerdictPoint(
            "ok", "The winner beats the table's columns.", f"In validation, a paired test puts it ahead of {name}."
        )


def _from_audit(study: Study) -> Iterator[VerdictPoint]:
    """Yield the audit's problems, which are stated only here, and count its other check results."""
    if study.audit is None:
        yield VerdictPoint(NOT_CHECKED, "The data was not audited.", "Copies and most shortcuts were not looked for.")
        return
    others = [check for check in study.audit.findings if not is_baseline(check) and check.kind != "skipped-columns"]
    for check in filter(is_in_verdict, others):
        detail = f"{without_folders(check.text)} {advice(study, check)}".strip()
        yield VerdictPoint("problem", f"{check.title}.", detail, check=check)
    cautions = [check for check in others if check.severity == "caution"]
    if cautions:
        claim = f"The audit raises {counted(len(cautions), 'caution')} about {_topics(cautions)}."
        yield VerdictPoint("caution", claim, "Its section has the details.")
    unmade = [check for check in others if check.severity == NOT_CHECKED]
    if unmade:
        yield VerdictPoint(NOT_CHECKED, f"Some checks of {_topics(unmade)} could not be made.", "The audit says why.")
    if {check.severity for check in others} == {"ok"}:
        yield VerdictPoint("ok", "The audit raises no concern about copies, patients or sources.", "")


def _topics(checks: list[CheckResult]) -> str:
    """List in words what some check results are about."""
    topics = (
        "controls" if check.kind in BASELINE_NAMES else _TOPICS.get(check.kind.rpartition("-")[2], "copies")
        for check in checks
    )
    return listed(dict.fromkeys(topics))


def _on_the_design(study: Study, all_results: Sequence[CohortResults]) -> Iterator[VerdictPoint]:
    """Yield concerns about the study itself, such as changed data or unknown patients."""
    plan = study.plan
    if study.changed:
        detail = "The scores describe the data as it was; run the bench again."
        yield VerdictPoint("problem", "Images or labels have changed since this bench.", detail)
    yield from correction_points(study)
    unknown = plan.unknown_patients
    if unknown:
        some_known = any(plan.table["patient"][plan.final.train])
        remedy = "Fill in the rest." if some_known else "Give them with `--labels` or `--group-pattern`."
        claim = f"{'Some patients' if some_known else 'Patients'} are not known."
        yield VerdictPoint("caution", claim, f"{unknown} That inflates scores. {remedy}")
    if not any(results.slug == "external" for results in all_results) and not plan.scheme.by_source:
        detail = "Scores often fall on images from another hospital. Add some, and run `bench --external NAME`."
        yield VerdictPoint("caution", "No external cohort was tested.", detail)
    failed = sum(cell.status == FAILED for cell in study.result.cells)
    if failed:
        yield VerdictPoint("caution", f"{counted(failed, 'cell')} of the grid failed.", "The leaderboard says why.")


def points(study: Study, entry: LeaderboardEntry | None = None) -> list[VerdictPoint]:
    """Return the verdict on an entry, by default the selected model, with the gravest point first."""
    if entry is None or entry is study.result.winner:
        all_results = list(study.results_on.values())
        subgroups = study.subgroups
    else:  # the test data is the winner's alone
        all_results = [CohortResults(study.result, VALIDATION, entry)]
        subgroups = by_columns(all_results, study.by)
    *tests, validation = all_results
    verdict = list(_against_chance(study, validation))
    for results in tests:
        verdict += _on_test_data(study, results, validation)
        if results.slug == "external":
            verdict += study.presenter.verdict.unknown_labels(results, study.datasets[results.on].class_counts())
            verdict += cohort_points(study, results)
    verdict += threshold_points(study, all_results)
    verdict += study.presenter.verdict.weak_outputs(next(results for results in all_results if results.has_score))
    verdict += filter(None, [shortcuts(study, validation)])
    gaps = {by_column.column: gap for by_column in subgroups.values() if (gap := by_column.gaps())}
    if gaps:
        verdict.append(VerdictPoint("caution", f"The scores differ by {listed(gaps)}.", " ".join(gaps.values())))
    verdict += [*_against_tables(study, validation.entry), *_from_audit(study), *_on_the_design(study, all_results)]
    return sorted(verdict, key=lambda point: SEVERITIES.index(point.severity))


def in_brief(study: Study, entry: LeaderboardEntry) -> dict[str, str]:
    """Return the verdict on an entry as a model file carries it: the worst `severity`, and all concerns as `text`."""
    concerns = [point for point in points(study, entry) if point.severity != "ok"]
    if not concerns:
        return {"severity": "ok", "text": "The bench and the audit raise no concern."}
    text = " ".join(f"{point.claim} {point.in_model}".strip() for point in concerns)
    return {"severity": "problem" if concerns[0].severity == "problem" else "caution", "text": text}
