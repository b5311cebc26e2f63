"""`BenchResult`: a run as tables, sentences and figures. pandas and matplotlib are imported when they are needed."""

from dataclasses import asdict
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np

from ..evaluation.cells import Cell
from ..evaluation.plan import VALIDATION
from ..evaluation.ranking import Standing
from ..evaluation.run import Run
from ..features.opening import PathLike, open_archive
from ..support.display import printable, table
from ..support.text import unify
from .text import part_title

if TYPE_CHECKING:
    import pandas as pd

    from .chart import Chart

_TIED = "* A paired test cannot tell this row from the best."


def _frame(rows: Any) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(rows)


class BenchResult(Run):
    """What `fk.bench` found."""

    @property
    def leaderboard(self) -> "pd.DataFrame":
        """A row for each cell, best first. `score`, `low` and `high` are corrected over its hyperparameters."""
        return _frame(self._rows()).astype(dict.fromkeys(("score", "low", "high", "uncorrected"), float))

    def _rows(self) -> list[dict[str, Any]]:
        def row(cell: Cell, standing: Standing | None) -> dict[str, Any]:
            return {
                "features": cell.features,
                "classifier": cell.classifier,
                **(vars(standing.corrected) if standing else dict.fromkeys(("score", "low", "high"))),
                "uncorrected": standing.uncorrected if standing else None,
                "tied": bool(standing and standing.tied),
                "params": cell.setting(standing.candidate) if standing else "",
                **{name: getattr(cell, name) for name in ("status", "note", "seconds", "cached")},
            }

        unscored = [row(cell, None) for cell in self.cells if cell.scores is None]
        return [row(standing.cell, standing) for standing in self.standings] + unscored

    def predictions(self, on: str | None = None) -> "pd.DataFrame":
        """A row for each scored image, with calibrated probabilities. Repeated folds score an image again."""
        plan, (rows, y, scores, _, probabilities) = self.plan, self.predicted(on)
        columns = {name: plan.table[name][rows] for name in ("id", "group", "source")}
        if self._part(on) == VALIDATION:
            columns["fold"] = np.repeat(np.arange(len(plan.splits)), [len(split.test) for split in plan.splits])
        return _frame(columns | {"label": plan.target.decode(y)} | plan.target.columns(scores, probabilities))

    def metrics(self, on: str | None = None) -> "pd.DataFrame":
        """Every metric, per class and averaged. On `validation` they are not corrected for the choice of winner."""
        plan, (rows, y, scores, _, probabilities) = self.plan, self.predicted(on)
        return _frame(plan.target.metrics(y, scores, probabilities, plan.groups[rows], plan.inflation(self._part(on))))

    def scores_by(self, column: str, on: str | None = None) -> "pd.DataFrame":
        """Balanced accuracy, over the classes present, for each value of `source`, `view`, `sex` or any column."""
        rows, scores = self._scores(on := self._part(on))
        values = np.array(unify(self.plan.column(column)[rows].tolist()), object)
        found = []
        for value in sorted(set(values)):
            chosen = rows[values == value]
            classes = ", ".join(self.plan.target.present(self.plan.y[chosen]))
            accuracy = self._score(chosen, scores[values == value], on)
            found.append({"value": value, "images": len(set(chosen)), "classes": classes, **vars(accuracy)})
        return _frame(found)

    def folds(self) -> "pd.DataFrame":
        """A row for each image, and a column for each split that says `train`, `test` or nothing."""
        columns = {name: self.plan.table[name] for name in ("dataset", "id", "group")}
        columns["label"] = self.plan.column("label")
        named = {f"fold{number}": split for number, split in enumerate(self.plan.splits)}
        for name, split in (named | {"final": self.plan.final} if self.plan.tests else named).items():
            columns[name] = np.full(len(self.plan.y), "", object)
            columns[name][split.train], columns[name][split.test] = "train", "test"
        return _frame(columns)

    def to_dict(self) -> dict[str, Any]:
        return {
            "headline": asdict(self.headline),
            "scores": {name: vars(found) for name, found in self.scores.items()},
            "control": self.control and vars(self.control),
            "chance": self.plan.target.chance(),
            "classes": self.plan.classes,
            "datasets": self.plan.datasets,
            "scheme": vars(self.plan.scheme),
            "images": len(self.plan.final.train),
            "left_out": self.plan.left_out,
            **self.setup._asdict(),
            "sets": {spec: benched.version for spec, benched in self.sets.items()},
            "encodings": {spec: benched.encoding for spec, benched in self.sets.items() if benched.encoding},
            "fusions": {cell.features: [benched.name for benched in cell.sets] for cell in self.cells},
            "leaderboard": self._rows(),
        }

    def summary(self) -> list[str]:
        """The headline and what qualifies it, in sentences."""
        plan, winner, train = self.plan, self.winner, self.plan.final.train
        scores, settings = self.scores, winner.cell.setting(winner.candidate)
        lines = [
            f"Winner: {winner.cell.classifier} on {winner.cell.features}" + (f" ({settings})" if settings else ""),
            f"Balanced accuracy {scores.pop(VALIDATION)} in {plan.scheme} on {len(train)} images in "
            f"{len(set(plan.groups[train]))} groups, corrected for choosing among "
            f"{sum(len(standing.cell.candidates) for standing in self.standings)} candidates.",
            f"Chance is {plan.target.chance():.3f}.",
        ]
        if self.control:
            lines.append(f"Control: an 8×8 thumbnail, too coarse for any fine sign, scores {self.control} there.")
        for name, found in scores.items():
            y = plan.y[plan.table["part"] == name]
            absent = [label for label, count in plan.target.counts(y).items() if not count]
            lines.append(
                f"{'Headline, on' if name == self.headline.scored_on else 'On'} '{name}' ({len(y)} images"
                f"{', none of ' + ', '.join(absent) if absent else ''}): {found}."
            )
        lines += [f"Left out: {len(ids)} images with {reason}." for reason, ids in plan.left_out.items()]
        return [printable(line) for line in [*lines, plan.unknown_patients] if line]

    def plot_heat_map(self) -> "Chart":
        """The corrected score of every classifier on every feature set."""
        from .grid_plots import heat_map

        return heat_map(self)

    def plot_folds(self) -> "Chart":
        """Box plots of the leading rows' scores over the splits."""
        from .grid_plots import folds

        return folds(self)

    def plot_confusion(self, on: str | None = None) -> "Chart":
        """The winner's confusion matrix."""
        from .winner_plots import confusion

        return confusion(self, self._part(on))

    def plot_roc(self, on: str | None = None) -> "Chart":
        """The winner's ROC curves, each class against the rest."""
        from .winner_plots import roc

        return roc(self, self._part(on))

    def plot_calibration(self, on: str | None = None) -> "Chart":
        """Each class's calibration curve, with its slope and intercept."""
        from .winner_plots import calibration

        return calibration(self, self._part(on))

    def plot_error_rates(self, on: str | None = None) -> "Chart":
        """The winner's false positive and false negative rates."""
        from .winner_plots import error_rates

        return error_rates(self.metrics(on), part_title(self.plan, self._part(on)))

    def plot_map(self, store: PathLike | None = None, by: str = "label") -> "Chart":
        """The winner's features, read from `store`, in two dimensions and coloured by any column."""
        from .feature_map import feature_map, project

        return feature_map(self.plan, project(open_archive(store), self), by)

    def _table(self, style: str) -> str:
        rows = [
            [
                row["features"],
                row["classifier"],
                row["status"] if row["score"] is None else f"{row['score']:.3f}{' *' if row['tied'] else ''}",
                "" if row["score"] is None else f"{row['low']:.3f}–{row['high']:.3f}",
                "; ".join(filter(None, [row["params"], row["note"]])),
            ]
            for row in self._rows()
        ]
        return table(["features", "classifier", "balanced acc.", "95% interval", "best setting"], rows, style=style)

    def __str__(self) -> str:
        return "\n".join([self._table("simple"), _TIED, "", *self.summary()])

    def __repr__(self) -> str:
        return f"BenchResult({self.headline.classifier} on {self.headline.features}: {self.headline})"

    def _repr_html_(self) -> str:
        return "".join(f"<p>{escape(line)}</p>" for line in self.summary()) + f"{self._table('html')}<p>{_TIED}</p>"
