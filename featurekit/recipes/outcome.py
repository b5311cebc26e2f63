"""What a recipe found, as text, as JSON and as files."""

import math
import textwrap
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from ..evaluation.plan import VALIDATION
from ..learning.metrics import AVERAGE
from ..reporting.result import BenchResult
from ..support.display import csv_bytes, json_text, printable, table
from ..support.hashing import digest
from ..support.writing import Writer
from .recipe import Recipe
from .scoring import search_result

if TYPE_CHECKING:
    import pandas as pd

_FEW_ROWS = 4
_FIGURES = ("score", "low", "high")


@dataclass
class Row:
    table: str
    features: str
    classifier: str
    paper: dict[str, float]
    result: BenchResult | None = None
    note: str = ""
    """Why it has no result, or what qualifies it."""
    wins: bool = False
    _metrics: dict[str, Any] = field(default_factory=dict)

    def metrics(self, on: str) -> dict[str, dict[str, float]]:
        if self.result and on not in self._metrics:
            self._metrics[on] = _averages(self.result, on)
        return dict(self._metrics.get(on, {}))


def _averages(result: BenchResult, on: str) -> dict[str, dict[str, float]]:
    """Each metric's score and interval; that of one class is named `METRIC of CLASS`."""
    return {
        row["metric"] + ("" if row["class"] == AVERAGE else f" of {row['class']}"): {key: row[key] for key in _FIGURES}
        for row in result.metrics(on).to_dict("records")
    }


@dataclass(repr=False)
class RecipeResult:
    recipe: Recipe
    bench: BenchResult
    """All the rows, as one bench."""
    rows: list[Row]
    departures: list[str]
    skipped: dict[str, str]
    """The features and networks that could not be made, and why."""
    output: Path

    @property
    def complete(self) -> bool:
        return self.bench.complete

    @property
    def parts(self) -> list[str]:
        """What the rows are scored on."""
        return [VALIDATION, *self.bench.plan.tests]

    @cached_property
    def headline(self) -> dict[str, dict[str, dict[str, float]]]:
        """For each part, every metric of the best pipeline, which was chosen without the images that score it."""
        search = search_result(self.bench)
        return {on: _averages(search, on) for on in self.parts}

    @property
    def tables(self) -> "pd.DataFrame":
        """A line for each row, part and metric of the recipe, with the paper's figure where it has one."""
        import pandas as pd

        return pd.DataFrame(self._lines())

    def _lines(self) -> list[dict[str, Any]]:
        blank = dict.fromkeys(_FIGURES)
        return [
            {"table": row.table, "features": row.features, "classifier": row.classifier, "on": on, "metric": metric}
            | row.metrics(on).get(metric, blank)
            | {"paper": row.paper.get(metric), "note": row.note}
            for on in self.parts
            for row in self.rows
            for metric in self.recipe.metrics
        ]

    def to_dict(self) -> dict[str, Any]:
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
                *(row.features, row.classifier, _interval(found[leading])),
                _as_published(row.paper[leading]) if leading in row.paper else "",
                *(_percent(found[name]["score"]) for name in others),
            ]
            for row in rows
            if (found := row.metrics(on))
        ]
        notes = [
            f"The paper's {row.classifier} on {row.features}: "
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

    def _verdict(self) -> list[str]:
        plan, winner = self.bench.plan, next(row for row in self.rows if row.wins)
        lines = [f"Best here: {winner.classifier} on {winner.features}. Allowing for that choice, it scores:"]
        shown = dict.fromkeys([self.recipe.metrics[0], "accuracy"])
        for on, found in self.headline.items():
            figures = ", ".join(f"{name} {_interval(found[name])}" for name in shown)
            each = ", ".join(f"{name} {_percent(found[f'sensitivity of {name}']['score'])}" for name in plan.classes)
            lines += [f"- {self._where(on)}: {figures}; sensitivity {each}."]
        corrected = _interval(vars(self.bench.scores[VALIDATION]))
        lines.append(f"Balanced accuracy in that validation, with an interval that covers the choice too: {corrected}.")
        if control := self.bench.control:
            lines.append(f"An 8×8 thumbnail, too coarse for any fine sign, has {_interval(vars(control))}.")
        return lines

    def _where(self, on: str) -> str:
        plan = self.bench.plan
        if on == VALIDATION:
            return f"in {plan.scheme} ({len(plan.scored)} images)"
        return f"on '{on}' ({(plan.table['part'] == on).sum()} images)"

    def __str__(self) -> str:
        recipe = self.recipe
        parts = [_wrapped([f"{recipe.name}: {recipe.title}", recipe.paper])]
        for on in self.parts:
            for title in dict.fromkeys(row.table for row in self.rows):
                rows = [row for row in self.rows if row.table == title]
                parts.append(printable(f"{title}, {self._where(on)}") + f"\n{self._table(rows, on)}")
        reading = "Figures are percentages, averaged over classes, with 95% intervals in brackets."
        context = "The paper's are from other images: context, not a replication." if recipe.paper else ""
        parts += [_wrapped([f"{reading} {context}"]), _wrapped(self._verdict())]
        parts.append(_wrapped(["Departures from the paper:", *(f"- {line}" for line in self.departures)]))
        return "\n\n".join([*parts, printable(f"Saved in {self.output}: results.csv, networks/ and {self._figures}/")])

    def __repr__(self) -> str:
        return str(self)

    @property
    def _figures(self) -> str:
        """Each run's figures have their own folder, so that none is taken for another's."""
        return f"figures/{digest([cell.key for cell in self.bench.cells])[:8]}"

    def write(self, *, overwrite: bool = False) -> None:
        """Confusion matrices and ROC curves are drawn for each row of a short table, and the best of a long one."""
        on, leading = self.parts[-1], self.recipe.metrics[0]
        files = {"results.txt": f"{self}\n".encode(), "results.json": json_text(self.to_dict()).encode()}
        for title in dict.fromkeys(row.table for row in self.rows):
            scored = [(row, row.result) for row in self.rows if row.table == title and row.result]
            if len(scored) > _FEW_ROWS:
                scored = [max(scored, key=lambda pair: (pair[0].wins, pair[0].metrics(VALIDATION)[leading]["score"]))]
            for row, result in scored:
                stem = quote(f"{row.features}_{row.classifier}", safe="+=,")[:150]
                files[f"{self._figures}/{stem}_confusion.png"] = result.plot_confusion(on).picture("png")
                files[f"{self._figures}/{stem}_roc.png"] = result.plot_roc(on).picture("png")
        writer = Writer("report", overwrite=overwrite)
        for name, data in (files | {"results.csv": csv_bytes(self.tables)}).items():
            writer.write(self.output / name, data)


def _percent(share: float) -> str:
    return "n/a" if math.isnan(share) else f"{100 * share:.1f}"


def _as_published(share: float) -> str:
    return f"{100 * share:g}"


def _interval(found: dict[str, float]) -> str:
    return f"{_percent(found['score'])} ({_percent(found['low'])}–{_percent(found['high'])})"


def _wrapped(lines: list[str]) -> str:
    return "\n".join(
        textwrap.fill(printable(line), 118, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)
        for line in lines
        if line
    )
