"""The verdict: every point for or against a result, from the scores, the audit and the design of the study."""

from collections.abc import Iterator, Sequence

from ...auditing.check_results import NOT_CHECKED, SEVERITIES, Severity
from ...evaluation.cells import FAILED
from ...evaluation.plan import VALIDATION
from ...evaluation.ranking import LeaderboardEntry
from ...support.display import capitalised, counted
from ..cohort_results import CohortResults
from ..study import Study
from ..tables.by_subgroup import by_columns
from . import new_site
from .audit_section import audit_points
from .corrections import correction_points
from .external_audit import cohort_points
from .generalisation import Generalisation, is_imprecise
from .shortcut_baselines import shortcuts
from .subgroup_points import subgroup_points
from .threshold_points import threshold_points
from .verdict_point import CALIBRATE_COMMAND, RECALIBRATE, VALIDATE_EXTERNALLY, VerdictPoint
from .wording import with_interval, without_folders

_MORE_PATIENTS = "Collect more patients, above all of the rarest label."


def chance_sentence(results: CohortResults) -> str:
    """State the score to beat, as a sentence without its full stop."""
    return capitalised(results.target.metric.chance_clause(results.chance))


def _against_chance(study: Study, results: CohortResults) -> Iterator[VerdictPoint]:
    """Yield a concern if a score is not shown to beat chance, or is imprecise."""
    target = results.target
    score = f"The {target.name_of(target.metric)} was {with_interval(results.score)}."
    if not results.beats_chance:
        claim = f"The model is not shown to beat {target.metric.chance_name} {results.where}."
        remedy = "Check the labels, and then collect more patients or try other features."
        yield VerdictPoint("problem", claim, f"{score} {chance_sentence(results)}.", remedy)
    elif is_imprecise(study, results):
        claim = f"The result {results.where} is imprecise."
        yield VerdictPoint("caution", claim, score, _MORE_PATIENTS, is_minor=results.on != study.plan.primary)


def _on_test_data(study: Study, results: CohortResults) -> Iterator[VerdictPoint]:
    """Yield points on the labels that some test data lacks, and on whether the internal result holds there."""
    presenter = study.presenter
    undefined = "" if results.has_score else presenter.sentences.undefined_metric(results)
    yield from presenter.verdict.missing_labels(results, undefined)
    if presenter.verdict.labels_vary(results):
        comparison = Generalisation(study, results)
        yield from _against_internal_validation(comparison)
        # Calibration is a lesser concern where the model no longer ranks the images well.
        for point in presenter.verdict.miscalibration(results):
            yield point._replace(is_minor=comparison.ranking == "fell")


def _against_internal_validation(comparison: Generalisation) -> Iterator[VerdictPoint]:
    """Say whether performance fell on some test data."""
    study, results = comparison.study, comparison.results
    target = results.target
    metric = target.metric if comparison.score != "held" or comparison.ranking == "held" else target.ranking_metric
    name = target.name_of(metric)
    before, after = (each.overall(metric.name).score for each in (comparison.internal, results))
    figures = f"the {name} was {after:.2f}, against {before:.2f} in internal validation"
    detail = [f"The difference in {name} is {with_interval(comparison.difference(metric))}."]
    if abs(target.metric.skill(results.chance, comparison.internal.chance)) > 0.1:
        detail.append("The score that guessing gives also differs between them.")
    if "fell" in (comparison.score, comparison.ranking):
        if not results.beats_chance:
            figures += f", and is not shown to beat {target.metric.chance_name}"
        figures += study.presenter.verdict.weaker_side(results, comparison.internal)
        detail.append(new_site.cause(study, results))
        claim = f"Performance fell {results.where}: {figures}."
        text = " ".join(filter(None, detail))
        if comparison.ranking_holds and results.slug == "external":
            claim += f" The {target.name_of(target.ranking_metric)} was similar."
            severity: Severity = "caution" if results.beats_chance else "problem"
            yield VerdictPoint(severity, claim, text, RECALIBRATE, CALIBRATE_COMMAND)
        else:
            remedy = "Report both results, and train on data that is more like the images on which the model did worse."
            yield VerdictPoint("problem", claim, text, remedy)
    elif concerns := list(_against_chance(study, results)):
        yield from concerns
    elif "unclear" in (comparison.score, comparison.ranking):
        claim = f"Performance may have fallen {results.where}: {figures}."
        yield VerdictPoint("caution", claim, " ".join([*detail, "It is not significant."]), _MORE_PATIENTS)
    else:
        yield VerdictPoint("ok", f"Performance held {results.where}: {figures}.", " ".join(detail))


def _against_tables(study: Study, entry: LeaderboardEntry) -> Iterator[VerdictPoint]:
    """Say whether the images add anything to the best entry that had only columns of the table."""
    entries = study.result.entries
    from_tables = [each for each in entries if study.feature_scope(each) == "table"]
    if not from_tables or len(from_tables) == len(entries) or entry is not entries[0]:
        return
    best = from_tables[0]
    name = without_folders(best.cell.features)
    if not best.tied:
        detail = f"In internal validation, a paired test puts it ahead of a model of {name} alone."
        yield VerdictPoint("ok", "The model is better than one that uses only the table's columns.", detail)
        return
    detail = f"In internal validation, a paired test cannot tell the selected model from one of {name} alone."
    if best is entry:
        detail = f"The selected model uses only {name}."
    remedy = "Report the model that uses only the table as the comparison, or collect more patients."
    yield VerdictPoint("caution", "The images are not shown to add to the table's columns.", detail, remedy)


def _unknown_patients(study: Study) -> Iterator[VerdictPoint]:
    """Warn that one patient's images may lie on both sides of a split."""
    plan = study.plan
    if not plan.unknown_patients:
        return
    training = plan.table["patient"][plan.final.train]
    if all(training):
        whose = "Some test images" if plan.knows_test_patients else "The test images"
        claim = f"{whose} have no patient identifier."
        detail = "Such an image counts as a patient of its own, and cannot be matched with the training patients."
    else:
        whose = "Some training images" if any(training) else "The training images"
        claim = f"{whose} have no patient identifier, so the internal result may be overestimated."
        detail = plan.unknown_patients
    remedy = "Add each image's patient identifier to the label table, and repeat the analysis."
    is_minor = all(training) or plan.primary in plan.cohorts
    yield VerdictPoint("caution", claim, detail, remedy, "featurekit add FOLDER --labels TABLE", is_minor)


def _on_the_design(study: Study, all_results: Sequence[CohortResults]) -> Iterator[VerdictPoint]:
    """Yield concerns about the study itself, such as changed data or unknown patients."""
    if study.changed:
        claim = "Images or labels have changed since this analysis."
        detail = "The results describe the data as it was."
        yield VerdictPoint("problem", claim, detail, "Repeat the analysis on today's data.", "featurekit bench")
    if not any(results.slug == "external" for results in all_results):
        yield VerdictPoint(
            "caution",
            "The model was not tested on an external cohort.",
            "Performance often falls on images from another hospital.",
            VALIDATE_EXTERNALLY,
            "featurekit bench --external NAME",
        )
    yield from correction_points(study)
    yield from _unknown_patients(study)
    failed = sum(cell.status == FAILED for cell in study.result.cells)
    if failed:
        claim = f"{counted(failed, 'candidate model')} could not be fitted."
        remedy = "Remove the cause and repeat the analysis, if those candidates matter."
        yield VerdictPoint("caution", claim, "The table of candidates gives the reason.", remedy, is_minor=True)


def points(study: Study, entry: LeaderboardEntry | None = None) -> list[VerdictPoint]:
    """Return the verdict on an entry, by default the selected model, with the gravest point first."""
    if entry is None or entry is study.result.winner:
        all_results = list(study.results_on.values())
        subgroups = study.subgroups
    else:  # only the selected model is scored on the test data
        all_results = [CohortResults(study.result, VALIDATION, entry)]
        subgroups = by_columns(all_results, study.by)
    *tests, validation = all_results
    verdict = list(_against_chance(study, validation))
    for results in tests:
        verdict += _on_test_data(study, results)
        if results.slug == "external":
            verdict += study.presenter.verdict.unknown_labels(results, study.datasets[results.on].class_counts())
            verdict += cohort_points(study, results)
    verdict += threshold_points(study, all_results)
    verdict += study.presenter.verdict.weak_outputs(next(results for results in all_results if results.has_score))
    verdict += filter(None, [shortcuts(study, validation)])
    verdict += subgroup_points(study, subgroups.values())
    verdict += _against_tables(study, validation.entry)
    if study.audit is None:
        detail = "Duplicates and most shortcuts were not looked for."
        verdict.append(
            VerdictPoint(NOT_CHECKED, "The data was not audited.", detail, "Audit the data.", "featurekit report")
        )
    verdict += [*audit_points(study), *_on_the_design(study, all_results)]
    return sorted(verdict, key=lambda point: SEVERITIES.index(point.severity))


def in_brief(study: Study, entry: LeaderboardEntry) -> dict[str, str]:
    """Return the verdict on an entry as a model file carries it: the worst `severity`, and the concerns as `text`."""
    concerns = [point for point in points(study, entry) if point.is_concern]
    if not concerns:
        return {"severity": "ok", "text": "The validation and the audit raise no major concern."}
    text = " ".join(f"{point.claim} {point.in_model}".strip() for point in concerns)
    return {"severity": "problem" if concerns[0].severity == "problem" else "caution", "text": text}
