"""Explain a fall on an external cohort: lost ranking, a shifted threshold, and what local labels restore."""

from collections.abc import Iterator
from typing import NamedTuple

from ...evaluation.new_site_loss import LOCAL_PATIENTS, Transfer
from ...evaluation.plan import VALIDATION
from ...learning.metrics.intervals import Estimate
from ...learning.recalibration import Figures, shortage
from ...support.display import capitalised
from ..cohort_results import CohortResults
from ..study import Study
from ..tables.formats import Table, Value
from .wording import listed, percent

_ADVISED_PATIENTS = 50
_RATES = ("sensitivity", "specificity")
_MATTERS = 0.03
"""The smallest loss that matters, in the presenter's `loss_unit`."""


class Losses(NamedTuple):
    """The two causes of a fall at a new site, measured in a metric (`figure`) that depends on the threshold."""

    figure: str
    ranking: float
    threshold: float
    least: float
    """A smaller loss does not matter."""


def _internal_figures(study: Study, transfer: Transfer) -> Figures:
    """Return the figures of internal validation, with the leading metric corrected as the report quotes it."""
    leading = study.plan.target.name_of(study.plan.target.metric)
    quoted = study.results_on[VALIDATION].score.score
    return {name: quoted if name == leading else figure for name, figure in transfer.home.items()}


def losses(study: Study, results: CohortResults) -> Losses | None:
    """Divide the fall on an external cohort between the threshold and the ranking, or return `None` if it cannot.

    The threshold's loss is what a refit on the whole cohort gains. The ranking's is what is still missing then.
    """
    transfer = study.transfers.get(results.on)
    if not transfer or not transfer.refitted:
        return None
    figure = next(iter(transfer.away))
    sign = study.presenter.verdict.transfer_sign
    internal, external, refitted = (
        sign * figures[figure] for figures in (_internal_figures(study, transfer), transfer.away, transfer.refitted)
    )
    least = _MATTERS * study.presenter.verdict.loss_unit(external)
    return Losses(figure, max(internal - max(external, refitted), 0), max(refitted - external, 0), least)


def shifted(study: Study, results: CohortResults) -> bool:
    """Return whether the threshold has shifted on an external cohort."""
    lost = losses(study, results)
    return lost is not None and lost.threshold >= lost.least


def cause(study: Study, results: CohortResults) -> str:
    """Return a sentence for the verdict on the main cause of a fall, or an empty text if the fall is small."""
    lost = losses(study, results)
    if not lost or max(lost.ranking, lost.threshold) < lost.least:
        return ""
    terms = study.presenter.terms
    if lost.ranking > lost.threshold:
        return f"Most of the loss is a lower {terms.ranking_metric}, which recalibration cannot restore."
    return f"Most of the loss comes from a shifted {terms.decision_rule}, which recalibration corrects."


def _changes(study: Study, before: Figures, after: Figures, figure: str) -> list[str]:
    """Say how recalibration changed the sensitivity and the specificity or, if the task has neither, `figure`."""
    name = study.presenter.tables.overall_name
    rates = [rate for rate in _RATES if rate in after]
    if not rates:
        return [f"the {figure} from {before[figure]:.2f} to {after[figure]:.2f}"]
    return [f"the {name(rate)} from {percent(before[rate])} to {percent(after[rate])}" for rate in rates]


def simulated_recalibration(study: Study) -> Iterator[str]:
    """Say what recalibration gave in the first cohort that needs it and is large enough to show it."""
    for results in study.cohorts:
        lost = losses(study, results)
        if not lost or not shifted(study, results):
            continue
        transfer = study.transfers[results.on]
        sample = next((each for each in transfer.local if each.patients == _ADVISED_PATIENTS), None)
        if sample:
            unit = "patients" if any(study.plan.table["patient"][results.images]) else "images"
            yield (
                f"In a simulation {results.where}, recalibration on {sample.patients} {unit} changed "
                f"{listed(_changes(study, transfer.away, sample.after, lost.figure))}."
            )
            gain = study.presenter.verdict.transfer_sign * (sample.after[lost.figure] - sample.before[lost.figure])
            if gain < lost.threshold / 2:
                yield "That corrected less than half of the shift, so more patients are needed."
            return


def explanation(study: Study, transfer: Transfer, results: CohortResults) -> str:
    """Return the paragraph above a cohort's table in the section on the new site."""
    target = study.plan.target
    rule = study.presenter.terms.decision_rule
    ranking = study.presenter.terms.ranking_metric
    lost = losses(study, results)
    if not lost or not transfer.refitted:
        reason = shortage(target, results.predictions.cases)
        return f"Recalibration could not be simulated in this cohort: {reason}."
    text = ""
    if results.on == next(iter(study.transfers)):
        text = f"At a new site, the {ranking} may fall and the {rule} may shift. "
        text += f"Recalibrating on local images corrects the {rule}, but not the {ranking}. "
    if target.operating_point:
        held, free = ("sensitivity", "specificity") if target.sensitivity else ("specificity", "sensitivity")
        text += (
            f"In this cohort, the threshold for {target.operating_point} gave {transfer.away[held]:.0%}. When it "
            f"was set again on the cohort, the {free} was {transfer.refitted[free]:.0%}, against "
            f"{transfer.home[free]:.0%} in internal validation."
        )
    else:
        text += (
            f"In this cohort, the shifted {rule} costs {lost.threshold:.3f} of {lost.figure}. After recalibration, "
            f"a loss of {lost.ranking:.3f} remains."
        )
    skipped = [count for count in LOCAL_PATIENTS if count not in {sample.patients for sample in transfer.local}]
    if skipped:
        text += (
            f" Recalibration on {listed(skipped, 'or')} patients could not be simulated, because the cohort is too "
            "small or a label is too rare."
        )
    return text


def new_site(study: Study, transfer: Transfer) -> Table:
    """Tabulate the figures in internal validation, and on an external cohort before and after recalibration."""
    names = list(transfer.away)

    def row(title: str, figures: Figures) -> list[Value]:
        return [title, *(figures.get(name) for name in names)]

    rows = [row("Internal validation", _internal_figures(study, transfer)), row("External, unchanged", transfer.away)]
    for sample in transfer.local:
        line = row(f"External, recalibrated on {sample.patients} patients", sample.after)
        line[1] = Estimate(sample.after[names[0]], sample.low, sample.high)
        rows.append(line)
    if transfer.refitted:
        rows.append(row("External, recalibrated on all patients", transfer.refitted))
    return Table(["Scored on", *map(capitalised, names)], rows)
