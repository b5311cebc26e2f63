"""A recipe's results, as text, as JSON and as files."""

import textwrap
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from ..evaluation.plan import VALIDATION
from ..learning.metrics.metric_tables import AVERAGE
from ..recipes.cross_selection import search_run
from ..recipes.recipe import Recipe
from ..support.display import csv_bytes, interval_text, json_text, printable, score_text, table
from ..support.hashing import digest
from ..support.writing import Writer
from .results import BenchResult, run_of

if TYPE_CHECKING:
    import pandas as pd

_FEW_ROWS = 4
_FIGURES = ("score", "low", "high")

Metrics = dict[str, dict[str, float]]
"""Each metric's score and interval. That of one class is named `METRIC of CLASS`."""


@dataclass
class Row:
    """One classifier on one set of features, with the paper's figures for it."""

    table: str
    features: str
    classifier: str
    paper: dict[str, float]
    result: BenchResult | None = None
    note: str = ""
    """Why it has no result, or what qualifies it."""
    wins: bool = False

    @cached_property
    def metrics(self) -> dict[str, Metrics]:
        return _metrics(self.result) if self.result else {}


def _metrics(result: BenchResult) -> dict[str, Metrics]:
    """Return every metric in validation and on each set of test data."""
    return {
        on: dict(map(_named, result.metrics(on).to_dict("records"))) for on in [VALIDATION, *run_of(result).plan.tests]
    }


def _named(row: dict[Any, Any]) -> tuple[str, dict[str, float]]:
    """Turn a line of `BenchResult.metrics` into an item of `Metrics`."""
    name = row["metric"] if row["class"] == AVERAGE else f"{row['metric']} of {row['class']}"
    return name, {key: row[key] for key in _FIGURES}


@dataclass(repr=False)
class RecipeResult:
    """The results of `fk.recipe`. Print it to see your results in the layout of the paper's tables.

    Attributes
    ----------
    recipe : Recipe
        The recipe as it was run, after `quick` and `settings`.
    bench : BenchResult
        All the entries, as one bench.
    rows : list of Row
        Each row of the recipe's tables, with its own `result` if it was scored.
    departures : list of str
        The ways in which this run differs from the paper.
    skipped : dict of str to str
        The features and networks that could not be made, and why.
    output : Path
        The folder that holds the tables, figures and networks.
    """

    recipe: Recipe
    bench: BenchResult
    rows: list[Row]
    departures: list[str]
    skipped: dict[str, str]
    output: Path

    @property
    def complete(self) -> bool:
        """False if a classifier failed. Entries that were skipped because their weights are missing do not count."""
        return self.bench.complete

    @cached_property
    def headline(self) -> dict[str, Metrics]:
        """Every metric of the best pipeline, which was chosen without the images that score it.

        The keys say where it was scored: `validation`, `test split` or an external cohort's name.
        """
        return _metrics(BenchResult(search_run(run_of(self.bench))))

    @property
    def tables(self) -> "pd.DataFrame":
        """The recipe's scores beside the paper's, as one long table.

        It has a row for each entry, each `metric`, and each set of data that was scored (`on`).
        """
        import pandas as pd

        return pd.DataFrame(self._lines())

    def _lines(self) -> list[dict[str, Any]]:
        blank = dict.fromkeys(_FIGURES)
        return [
            {"table": row.table, "features": row.features, "classifier": row.classifier, "on": on, "metric": metric}
            | row.metrics.get(on, {}).get(metric, blank)
            | {"paper": row.paper.get(metric), "note": row.note}
            for on in self.headline
            for row in self.rows
            for metric in self.recipe.metrics
        ]

    def to_dict(self) -> dict[str, Any]:
        """Return everything as plain values, as `results.json` holds them."""
        return {
            "recipe": self.recipe.name,
            "winner": next({"features": row.features, "classifier": row.classifier} for row in self.rows if row.wins),
            "headline": self.headline,
            "rows": self._lines(),
            "departures": self.departures,
            "skipped": self.skipped,
            "output": str(self.output),
            "bench": self.bench.to_dict(),
        }

    def _table(self, rows: list[Row], on: str) -> str:
        leading, *others = self.recipe.metrics
        lines = [
            [
                *(row.features, row.classifier, _interval(scores[leading])),
                _as_published(row.paper[leading]) if leading in row.paper else "",
                *(_percent(scores[name]["score"]) for name in others),
            ]
            for row in rows
            if (scores := row.metrics.get(on))
        ]
        notes = [
            f"The paper's scores for {row.classifier} on {row.features}: "
            + ", ".join(f"{name} {_as_published(value)}" for name, value in row.paper.items())
            for row in rows
            if row.paper and (set(row.paper) != {leading} or not row.result)
        ]
        for note in dict.fromkeys(row.note for row in rows if row.note):
            noted = [row for row in rows if row.note == note]
            features = dict.fromkeys(row.features for row in noted)
            whole = len(noted) == sum(row.features in features for row in rows)
            names = features if whole else (f"{row.classifier} on {row.features}" for row in noted)
            notes.append(f"{', '.join(names)}: {note}")
        shown = table(["features", "classifier", leading, "paper", *others], lines) if lines else ""
        return "\n".join(filter(None, [shown, _wrapped(notes)]))

    def _summary(self) -> list[str]:
        plan = run_of(self.bench).plan
        winner = next(row for row in self.rows if row.wins)
        lines = [
            f"The selected model is {winner.classifier} on {winner.features}. Corrected for that selection, its "
            "scores are:"
        ]
        shown = dict.fromkeys([self.recipe.metrics[0], "accuracy"])
        for on, scores in self.headline.items():
            figures = ", ".join(f"{name} {_interval(scores[name])}" for name in shown)
            each = ", ".join(f"{name} {_percent(scores[f'sensitivity of {name}']['score'])}" for name in plan.classes)
            lines += [f"- {self._where(on)}: {figures}; sensitivity {each}."]
        corrected = _interval(vars(self.bench.scores[VALIDATION]))
        lines.append(
            f"In internal validation, the balanced accuracy is {corrected}. This interval also allows for the "
            "selection."
        )
        control = self.bench.control
        if control:
            lines.append(f"A shortcut baseline, which sees only an 8×8 thumbnail, scores {_interval(vars(control))}.")
        return lines

    def _where(self, on: str) -> str:
        plan = run_of(self.bench).plan
        if on == VALIDATION:
            return f"in {plan.scheme} ({len(plan.scored)} images)"
        return f"on '{on}' ({(plan.table['part'] == on).sum()} images)"

    def __repr__(self) -> str:
        recipe = self.recipe
        parts = [_wrapped([f"{recipe.name}: {recipe.title}", recipe.paper])]
        for on in self.headline:
            for title in dict.fromkeys(row.table for row in self.rows):
                rows = [row for row in self.rows if row.table == title]
                parts.append(printable(f"{title}, {self._where(on)}") + f"\n{self._table(rows, on)}")
        reading = "Scores are percentages, averaged over classes, with 95% intervals in brackets."
        if recipe.paper:
            reading += " The paper's scores come from other images, so this is a comparison and not a replication."
        parts += [_wrapped([reading]), _wrapped(self._summary())]
        parts.append(_wrapped(["Departures from the paper:", *(f"- {line}" for line in self.departures)]))
        return "\n\n".join([*parts, printable(f"Saved in {self.output}: results.csv, networks/ and {self._figures}/")])

    @property
    def _figures(self) -> str:
        """The folder of this run's figures. Each run has its own, so that no figure is taken for another run's."""
        return f"figures/{digest([cell.key for cell in run_of(self.bench).cells])[:8]}"

    def write(self, *, overwrite: bool = False) -> None:
        """Write the tables and figures to `output`, as `fk.recipe` does before it returns.

        Confusion matrices and ROC curves are drawn for every entry of a short table, and for the best entry of a long
        one.

        Parameters
        ----------
        overwrite : bool, default=False
            Also replace files that featurekit did not write.
        """
        on = run_of(self.bench).plan.primary
        leading = self.recipe.metrics[0]
        files = {"results.txt": f"{self}\n".encode(), "results.json": json_text(self.to_dict()).encode()}
        for title in dict.fromkeys(row.table for row in self.rows):
            scored = [(row, row.result) for row in self.rows if row.table == title and row.result]
            if len(scored) > _FEW_ROWS:
                scored = [max(scored, key=lambda pair: (pair[0].wins, pair[0].metrics[VALIDATION][leading]["score"]))]
            for row, result in scored:
                stem = quote(f"{row.features}_{row.classifier}", safe="+=,")[:150]
                files[f"{self._figures}/{stem}_confusion.png"] = result.plot_confusion(on).picture("png")
                files[f"{self._figures}/{stem}_roc.png"] = result.plot_roc(on).picture("png")
        writer = Writer("report", overwrite=overwrite)
        for name, data in (files | {"results.csv": csv_bytes(self.tables)}).items():
            writer.write(self.output / name, data)


def _percent(share: float) -> str:
    return score_text(share, percent=True)


def _as_published(share: float) -> str:
    return f"{100 * share:g}"


def _interval(metric: dict[str, float]) -> str:
    return interval_text(metric["score"], metric["low"], metric["high"], form="percent")


def _wrapped(lines: list[str]) -> str:
    return "\n".join(
        textwrap.fill(printable(line), 118, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)
        for line in lines
        if line
    )
