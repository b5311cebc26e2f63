"""A run as the terminal shows it: the leaderboard, and the sentences that qualify it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ...evaluation.cells import FAILED, Cell
from ...evaluation.defined_metrics import defined_score
from ...evaluation.plan import VALIDATION
from ...evaluation.ranking import LeaderboardEntry
from ...evaluation.run import Run
from ...learning.metrics.definitions import Metric
from ...support.display import counted, interval_text, printable, table
from ..cohort_results import winner_on
from ..presenters import presenter_for
from .by_cohort import cohort_table
from .formats import shown

_ENDS = ("score", "low", "high")


def _all_tested(run: Run) -> list[str]:
    """Return the names of the test sets if every entry was scored on them, and otherwise none."""
    return run.plan.tests if len(run.tested) == len(run.entries) > 1 else []


def rows(run: Run) -> list[dict[str, Any]]:
    """Return a record for each entry of the grid, best first."""
    target = run.plan.target
    tests = _all_tested(run)

    def row(cell: Cell, entry: LeaderboardEntry | None) -> dict[str, Any]:
        def plain(on: str, metric: Metric | None = None) -> float | None:
            scored = entry and (on == VALIDATION or run.is_tested(entry))
            return defined_score(run.predicted(on, entry), metric).score if scored else None

        return {
            "features": cell.features,
            "classifier": cell.classifier,
            **(vars(entry.corrected) if entry else dict.fromkeys(_ENDS)),
            "uncorrected": entry.uncorrected if entry else None,
            **{metric.key: plain(VALIDATION, metric) for metric in target.choices[:2]},
            **{f"on {on}": plain(on) for on in tests},
            "tied": bool(entry and entry.tied),
            "params": cell.setting(entry.candidate) if entry else "",
            **{name: getattr(cell, name) for name in ("status", "note", "seconds", "cached")},
        }

    unscored = [row(cell, None) for cell in run.cells if cell.scores is None]
    return [row(entry.cell, entry) for entry in run.entries] + unscored


def as_table(run: Run, lines: Sequence[Mapping[str, Any]], style: str) -> str:
    """Format the records of `rows` as a table, in a style of `display.table`."""
    target = run.plan.target
    tests = _all_tested(run)
    plain = {metric.key: target.name_of(metric) for metric in target.secondary_metrics} | {
        f"on {on}": f"on {on} †" for on in tests
    }
    cells = []
    for row in lines:
        if row["score"] is None:
            score = row["status"]
            limits = ""
        else:
            mark = " *" if row["tied"] and len(run.entries) > 1 else ""
            score = f"{row['score']:.3f}{mark}"
            limits = interval_text(row["score"], row["low"], row["high"], form="limits")
        setting = "; ".join(filter(None, [row["params"], row["note"]]))
        cells.append([row["features"], row["classifier"], score, limits, *(shown(row[key]) for key in plain), setting])
    leading = [target.name_of(target.metric).replace("accuracy", "acc."), "95% interval"]
    return table(["features", "classifier", *leading, *plain.values(), "best setting"], cells, style=style)


def rest(lines: Sequence[Mapping[str, Any]]) -> str:
    """Count the records of `rows` that a shortened table leaves out."""
    tied = sum(row["tied"] for row in lines)
    failed = sum(row["status"] == FAILED for row in lines)
    remarks = [f"{count} {what}" for count, what in ((tied, "tied with the first"), (failed, "failed")) if count]
    among = f" ({', '.join(remarks)})" if remarks else ""
    entries = "1 more entry" if len(lines) == 1 else f"{len(lines)} more entries"
    return f"... and {entries}{among}. `bench --all` and --json show every entry."


def footnotes(run: Run) -> list[str]:
    """Explain the marks that `as_table` uses."""
    notes = []
    if len(run.entries) > 1:
        notes.append("* A paired test finds no difference between this entry and the first.")
    if run.selected_by_default:
        notes.append("The default model is listed first, because no entry is shown to beat it.")
    if _all_tested(run):
        notes.append("† Do not select an entry by this column, or that data is no longer an independent test.")
    return notes


def by_finding(run: Run, style: str) -> str:
    """Return the tables that the task adds to the leaderboard, such as each finding's scores."""
    return presenter_for(run.plan.target).tables.terminal_tables(run, style)


def by_cohort(run: Run, style: str) -> str:
    """Tabulate the results side by side, if there are several external cohorts."""
    if len(run.plan.cohorts) < 2:
        return ""
    cohorts = cohort_table(run)
    return table(cohorts.header, ([shown(value) for value in row] for row in cohorts.rows), style=style)


def _on_test_data(run: Run, on: str) -> Iterator[str]:
    """Describe the selected model's results on the test split or an external cohort."""
    results = winner_on(run, on)
    sentences = presenter_for(results.target).sentences
    counts = results.target.counts(run.plan.y[results.images])
    images = counted(len(results.images), "image")
    absent = [label for label, count in counts.items() if not count]
    if absent:
        images += f", with none of {', '.join(absent)}"
    kind = "Test split" if results.slug == "test" else f"External validation on '{on}'"
    opening = f"{kind} ({images}; the primary result)" if on == run.plan.primary else f"{kind} ({images})"
    if results.has_score:
        yield f"{opening}: {results.target.name_of(results.target.metric)} {results.score}."
        yield from sentences.secondary_scores(results)
    else:
        yield f"{opening}: {sentences.undefined_metric(results)}"


def candidate_count(run: Run) -> int:
    """Count the candidates over which the selected model's internal score is corrected."""
    entries = [run.winner] if run.selected_by_default else run.entries
    return sum(len(entry.cell.candidates) for entry in entries)


def _in_validation(run: Run) -> Iterator[str]:
    """State the selected model's results in internal validation."""
    plan = run.plan
    target = plan.target
    images = counted(len(plan.final.train), "image")
    yield f"Internal validation ({plan.scheme}, {images}): {target.name_of(target.metric)} {run.scores[VALIDATION]}."
    candidates = candidate_count(run)
    if candidates > 1:
        yield f"  That score allows for the optimism of selecting the best of {candidates} candidates."
    yield from presenter_for(target).sentences.secondary_scores(winner_on(run, VALIDATION))


def summary(run: Run) -> list[str]:
    """Return the primary result and what qualifies it, as lines of text."""
    plan = run.plan
    target = plan.target
    winner = run.winner
    sentences = presenter_for(target).sentences
    settings = "; ".join(filter(None, [winner.cell.setting(winner.candidate), winner.cell.note]))
    heading = "Selected model" if len(run.entries) > 1 else "Model"
    lines = [
        f"{heading}: {winner.cell.classifier} on {winner.cell.features}" + (f" ({settings})" if settings else ""),
        *_in_validation(run),
        sentences.chance(plan.chance()),
    ]
    if run.control:
        at = f" at {target.operating_point}" if target.operating_point and not target.metric.uses_ranks else ""
        lines.append(f"Shortcut baseline: a model that sees only an 8×8 thumbnail scores {run.control}{at}.")
    for on in plan.tests:
        lines += _on_test_data(run, on)
    if plan.tests and plan.primary == VALIDATION:
        lines.append("The primary result is therefore the one from internal validation.")
    fixed = target.operating_point
    if fixed:
        cutoffs = [
            f"The threshold (p_{name} above {cutoff:.3g})" for name, cutoff in target.cutoffs(winner.rule).items()
        ]
        which = cutoffs[0] if len(cutoffs) == 1 else "Each finding's threshold"
        lines.append(f"{which} was set in internal validation to give {fixed}.")
    column = plan.question.balance
    if column:
        lines.append(f"Images were weighted so that '{column}' says nothing about the label. Counts are not weighted.")
    if run.setup.corrected:
        images = counted(run.setup.corrected, "image")
        lines.append(f"Reviewers relabelled or excluded {images}. The report also gives the result before that.")
    lines += sentences.summary_notes()
    lines += [f"Left out: {counted(len(ids), 'image')} with {why}." for why, ids in plan.left_out.items()]
    return [printable(line) for line in [*lines, plan.unknown_patients] if line]
