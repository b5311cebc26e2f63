"""What a bench found."""

from dataclasses import asdict, dataclass
from functools import cached_property
from html import escape
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..data.text import unify
from ..display import printable, table
from ..errors import SpecError
from ..plugin import Array
from ..reporting.notebook import Plots
from .calibration import Calibration, cross_calibrated
from .classifiers import Params
from .grid import FAILED, Cell
from .intervals import ClassTotals, Estimate
from .metrics import metric_rows
from .plan import VALIDATION, Plan
from .ranking import Standing, rank

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Headline(Estimate):
    """The winner's balanced accuracy, on data that had no say in choosing it."""

    features: str
    classifier: str
    params: Params
    """In the units of featurekit's grid, to give back to a bench."""
    scored_on: str
    """`validation` (corrected for the choice of winner), `test split`, or the external cohort's name."""
    estimator: str = ""
    """The same candidate in the terms of scikit-learn or XGBoost."""


class Predictions(NamedTuple):
    rows: Array
    """Positions in the plan."""
    scores: Array
    probabilities: Array

    @property
    def predicted(self) -> Array:
        return np.asarray(self.scores.argmax(axis=1))


def _frame(rows: Any) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(rows)


@dataclass(repr=False)
class BenchResult(Plots):
    """Methods with an `on` argument describe the winner on `validation`, on the `test split` or on the
    external cohort, by its name. The default is what the headline is scored on."""

    plan: Plan
    cells: list[Cell]
    control_cell: Cell | None
    test_cell: Cell | None
    """The winner, fitted on all the training data and scored on the test data."""
    about: dict[str, Any]
    """`sets`, each feature set's spec and version; `fusions`, the specs of each row; `pca` and other settings."""

    @cached_property
    def _ranking(self) -> tuple[list[Standing], Estimate]:
        return rank(self.plan, self.cells)

    @property
    def standings(self) -> list[Standing]:
        return self._ranking[0]

    @property
    def winner(self) -> Standing:
        return self.standings[0]

    @property
    def scores(self) -> dict[str, Estimate]:
        """The winner's balanced accuracy on `validation`, corrected, and on each kind of test data."""
        tested = {name: self._accuracy(*self._scores(name), name) for name in self.plan.tests}
        return {VALIDATION: self._ranking[1]} | tested

    @cached_property
    def headline(self) -> Headline:
        on, found = list(self.scores.items())[-1]
        return Headline(
            found.score,
            found.low,
            found.high,
            self.winner.cell.features,
            self.winner.cell.classifier,
            self.winner.params,
            on,
            str(self.winner.cell.description(self.winner.candidate) or ""),
        )

    @cached_property
    def control(self) -> Estimate | None:
        """What an 8×8 thumbnail, too coarse for any fine sign, scores in the same validation."""
        return rank(self.plan, [self.control_cell])[1] if self.control_cell else None

    @property
    def complete(self) -> bool:
        return all(cell.status != FAILED for cell in self.cells)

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

    def _scores(self, on: str) -> tuple[Array, Array]:
        """Positions in the plan, and the winner's scores for them."""
        if on == VALIDATION:
            return self.plan.scored, np.asarray(self.winner.cell.scores)[self.winner.candidate]
        if on not in self.plan.tests or self.test_cell is None:
            raise SpecError(f"nothing was scored on '{on}'; choose from {', '.join([VALIDATION, *self.plan.tests])}")
        rows = self.plan.final.test
        chosen = self.plan.table["part"][rows] == on
        return rows[chosen], np.asarray(self.test_cell.scores)[0, chosen]

    def _inflation(self, on: str) -> float:
        return self.plan.inflation if on == VALIDATION else 1

    def _accuracy(self, rows: Array, scores: Array, on: str) -> Estimate:
        y = self.plan.y[rows]
        return ClassTotals(y, self.plan.groups[rows]).balanced(scores.argmax(axis=1) == y).estimate(self._inflation(on))

    def calibration(self, standing: Standing) -> Calibration:
        """What turns a row's scores into probabilities, fitted on its out-of-fold scores."""
        return Calibration.fit(np.asarray(standing.cell.scores)[standing.candidate], self.plan.y[self.plan.scored])

    def predicted(self, on: str | None = None) -> Predictions:
        on = on or self.headline.scored_on
        rows, scores = self._scores(on)
        if on == VALIDATION:
            return Predictions(rows, scores, cross_calibrated(scores, self.plan.y[rows], self.plan.groups[rows]))
        return Predictions(rows, scores, self.calibration(self.winner).probabilities(scores))

    def predictions(self, on: str | None = None) -> "pd.DataFrame":
        """A row for each scored image, with calibrated probabilities. Repeated folds score an image again."""
        rows, scores, probabilities = self.predicted(on)
        classes = np.array(self.plan.classes, object)
        columns = {name: self.plan.table[name][rows] for name in ("id", "group", "source")}
        if (on or self.headline.scored_on) == VALIDATION:
            columns["fold"] = np.repeat(
                np.arange(len(self.plan.splits)), [len(split.test) for split in self.plan.splits]
            )
        columns |= {"label": classes[self.plan.y[rows]], "predicted": classes[scores.argmax(axis=1)]}
        return _frame(columns | {f"p_{name}": column for name, column in zip(classes, probabilities.T, strict=True)})

    def metrics(self, on: str | None = None) -> "pd.DataFrame":
        """Every metric, per class and averaged. On `validation` they are not corrected for the choice of winner."""
        on = on or self.headline.scored_on
        plan, said = self.plan, self.predicted(on)
        y, groups = plan.y[said.rows], plan.groups[said.rows]
        return _frame(metric_rows(plan.classes, y, said.probabilities, said.predicted, groups, self._inflation(on)))

    def scores_by(self, column: str, on: str | None = None) -> "pd.DataFrame":
        """Balanced accuracy, over the classes present, for each value of `source`, `view`, `sex` or any column."""
        on = on or self.headline.scored_on
        rows, scores = self._scores(on)
        values = np.array(unify(self.plan.column(column)[rows].tolist()), object)
        found = []
        for value in sorted(set(values)):
            chosen = rows[values == value]
            classes = ", ".join(self.plan.classes[number] for number in np.unique(self.plan.y[chosen]))
            accuracy = self._accuracy(chosen, scores[values == value], on)
            found.append({"value": value, "images": len(set(chosen)), "classes": classes, **vars(accuracy)})
        return _frame(found)

    def folds(self) -> "pd.DataFrame":
        """A row for each image, and a column for each split that says `train`, `test` or nothing."""
        columns = {name: self.plan.table[name] for name in ("dataset", "id", "group")} | {
            "label": self.plan.column("label")
        }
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
            "chance": 1 / len(self.plan.classes),
            "classes": self.plan.classes,
            "datasets": self.plan.datasets,
            "scheme": vars(self.plan.scheme),
            "images": len(self.plan.final.train),
            "left_out": self.plan.left_out,
            **self.about,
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
            f"Chance is {1 / len(plan.classes):.3f}.",
        ]
        if self.control:
            lines.append(f"Control: an 8×8 thumbnail, too coarse for any fine sign, scores {self.control} there.")
        for name, found in scores.items():
            y = plan.y[plan.table["part"] == name]
            absent = [label for number, label in enumerate(plan.classes) if number not in y]
            lines.append(
                f"{'Headline, on' if name == self.headline.scored_on else 'On'} '{name}' ({len(y)} images"
                f"{', none of ' + ', '.join(absent) if absent else ''}): {found}."
            )
        lines += [f"Left out: {len(ids)} images with {reason}." for reason, ids in plan.left_out.items()]
        return [printable(line) for line in [*lines, plan.unknown_patients] if line]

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


_TIED = "* A paired test cannot tell this row from the best."
