"""A run as the terminal shows it: the leaderboard, and the sentences that qualify it."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..evaluation.cells import Cell
from ..evaluation.plan import VALIDATION
from ..evaluation.ranking import Standing
from ..evaluation.run import Run
from ..learning.intervals import Estimate
from ..learning.measures import Metric
from ..learning.metrics import AVERAGE
from ..learning.targets import Binary, Findings, Quantity
from ..support.display import counted, counts_text, printable, table

_ENDS = ("score", "low", "high")
_AT_THRESHOLD = ("sensitivity", "specificity", "PPV", "NPV")


def _all_tested(run: Run) -> list[str]:
    """The kinds of test data that more than the winner was scored on."""
    return run.plan.tests if len(run.tested) == len(run.standings) > 1 else []


def rows(run: Run) -> list[dict[str, Any]]:
    """A row for each cell, best first."""
    target, tests = run.plan.target, _all_tested(run)

    def row(cell: Cell, standing: Standing | None) -> dict[str, Any]:
        def plain(on: str, metric: Metric | None = None) -> float | None:
            scored = standing and (on == VALIDATION or run.is_tested(standing))
            return run.predicted(on, standing).score(metric).score if scored else None

        return {
            "features": cell.features,
            "classifier": cell.classifier,
            **(vars(standing.corrected) if standing else dict.fromkeys(_ENDS)),
            "uncorrected": standing.uncorrected if standing else None,
            **{metric.key: plain(VALIDATION, metric) for metric in target.choices[:2]},
            **{f"on {on}": plain(on) for on in tests},
            "tied": bool(standing and standing.tied),
            "params": cell.setting(standing.candidate) if standing else "",
            **{name: getattr(cell, name) for name in ("status", "note", "seconds", "cached")},
        }

    unscored = [row(cell, None) for cell in run.cells if cell.scores is None]
    return [row(standing.cell, standing) for standing in run.standings] + unscored


def _figure(value: float | None) -> str:
    return "" if value is None else "n/a" if math.isnan(value) else f"{value:.3f}"


def with_interval(score: float, low: float, high: float) -> str:
    return _figure(score) + ("" if math.isnan(low) else f" ({low:.3f}{' to ' if low < 0 else '–'}{high:.3f})")


def as_table(run: Run, lines: Sequence[Mapping[str, Any]], style: str) -> str:
    target, tests = run.plan.target, _all_tested(run)
    plain = {metric.key: target.name_of(metric) for metric in target.beside} | {
        f"on {on}": f"on {on} †" for on in tests
    }
    cells = [
        [
            row["features"],
            row["classifier"],
            row["status"]
            if row["score"] is None
            else f"{row['score']:.3f}{' *' * (row['tied'] and len(run.standings) > 1)}",
            "" if row["score"] is None else with_interval(*(row[end] for end in _ENDS)).partition(" ")[2][1:-1],
            *(_figure(row[key]) for key in plain),
            "; ".join(filter(None, [row["params"], row["note"]])),
        ]
        for row in lines
    ]
    leading = [target.name_of(target.metric).replace("accuracy", "acc."), "95% interval"]
    return table(["features", "classifier", *leading, *plain.values(), "best setting"], cells, style=style)


def footnotes(run: Run) -> list[str]:
    tested = "† Do not choose a row by this column: its score there would then be flattered, and no test."
    tied = "* A paired test cannot tell this row from the best."
    return [tied] * (len(run.standings) > 1) + [tested] * bool(_all_tested(run))


def _metrics(run: Run, on: str) -> dict[tuple[str, str], Estimate]:
    target, _, cases, scores, rule = run.predicted(on)
    lines = target.metrics(cases, scores, rule)
    return {(row["metric"], row["class"]): Estimate(*(row[end] for end in _ENDS)) for row in lines}


def by_finding(run: Run, style: str) -> str:
    """The winner's scores for each finding on the headline's data; nothing unless the task is multi-label."""
    plan, on = run.plan, run.headline.scored_on
    if not isinstance(plan.target, Findings):
        return ""
    metrics, names = _metrics(run, on), ("AUC", "average precision", "sensitivity", "specificity")
    cells = [
        [
            name,
            count,
            with_interval(**vars(metrics["AUC", name])),
            *(_figure(metrics[each, name].score) for each in names[1:]),
        ]
        for name, count in plan.target.counts(plan.y[plan.part(on)]).items()
    ]
    return table([f"finding, on '{on}'", "images", *names], cells, style=style)


def _details(run: Run, on: str) -> Iterator[str]:
    """The winner's other figures on one part of the data."""
    target = run.plan.target

    def figures(name: str, *wanted: str) -> str:
        metrics = _metrics(run, on)
        shown = (metric for metric in wanted if metric != target.metric.name)
        return ", ".join(f"{metric} {with_interval(**vars(metrics[metric, name]))}" for metric in shown)

    if isinstance(target, Binary):
        yield f"  For '{target.positive}': {figures(target.positive, 'AUC', 'average precision', *_AT_THRESHOLD)}."
    elif isinstance(target, Quantity):
        yield f"  {figures(AVERAGE, 'R²', 'correlation', 'bias')}."


def summary(run: Run) -> list[str]:
    """The headline and what qualifies it."""
    plan, target, winner, train = run.plan, run.plan.target, run.winner, run.plan.final.train
    scores, settings, metric = run.scores, winner.cell.setting(winner.candidate), target.name_of(target.metric)
    guess = isinstance(target, Quantity) and target.metric.sign < 0 and f"Guessing the median, {target.median:g}, gives"
    candidates = sum(len(standing.cell.candidates) for standing in run.standings)
    lines = [
        f"Winner: {winner.cell.classifier} on {winner.cell.features}" + (f" ({settings})" if settings else ""),
        f"{metric[0].upper()}{metric[1:]} {scores.pop(VALIDATION)} in {plan.scheme} on {len(train)} images in "
        f"{len(set(plan.groups[train]))} groups"
        f"{f', corrected for choosing among {candidates} candidates' * (candidates > 1)}.",
        *_details(run, VALIDATION),
        f"{guess or 'Chance is'} {plan.chance():.3f}.",
    ]
    if run.control:
        lines.append(f"Control: an 8×8 thumbnail, too coarse for any fine sign, scores {run.control} there.")
    for name, estimate in scores.items():
        y = plan.y[plan.part(name)]
        absent = [label for label, count in target.counts(y).items() if not count]
        lines += [
            f"{'Headline, on' if name == run.headline.scored_on else 'On'} '{name}' ({len(y)} images"
            f"{', none of ' + ', '.join(absent) if absent else ''}): {estimate}.",
            *_details(run, name),
        ]
    if fixed := target.operating_point:
        cutoffs = [
            f"The threshold, p_{name} above {cutoff:.3g}," for name, cutoff in target.cutoffs(winner.rule).items()
        ]
        which = cutoffs[0] if len(cutoffs) == 1 else "Each finding's threshold"
        lines.append(f"{which} was fixed on the out-of-fold scores for {fixed}.")
    if column := plan.question.balance:
        lines.append(f"Training and scores are weighted so that '{column}' alone scores chance.")
    if isinstance(target, Findings) and target.unscored:
        lines.append(f"Too few patients with it, or without it, to score: {counts_text(target.unscored)}.")
    lines += [f"Left out: {counted(len(ids), 'image')} with {why}." for why, ids in plan.left_out.items()]
    return [printable(line) for line in [*lines, plan.unknown_patients] if line]
