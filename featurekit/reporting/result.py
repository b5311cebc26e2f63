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
from ..support.arguments import checked
from ..support.display import counted, printable, table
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
    """The result of `fk.bench` or `Store.last_run`. Print it, or show it in a notebook, to see the leaderboard.

    Each `plot_` method returns a matplotlib `Figure`. Given an `on` where nothing was scored, it raises `SpecError`.

    Examples
    --------
    >>> result = store.last_run()
    >>> result.leaderboard[["features", "classifier"]].values.tolist()
    [['resnet50', 'softmax']]
    >>> figure = result.plot_confusion("validation")
    """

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

    @checked
    def predictions(self, on: str | None = None) -> "pd.DataFrame":
        """List the winner's predictions, with calibrated probabilities.

        Parameters
        ----------
        on : str, default=None
            `"validation"`, `"test split"` or the external cohort's name. By default, the data of the headline.

        Returns
        -------
        pandas.DataFrame
            A row for each scored image: `id`, `group`, `source`, `label`, `predicted` and a `p_CLASS` for each class.
            In validation there is a `fold` too, and repeated folds list an image again.

        Raises
        ------
        SpecError
            If nothing was scored on `on`.

        Examples
        --------
        >>> store.last_run().predictions().columns[-3:].tolist()
        ['p_SARS', 'p_normal', 'p_pneumonia']
        """
        plan, (rows, y, scores, _, probabilities) = self.plan, self.predicted(on)
        columns = {name: plan.table[name][rows] for name in ("id", "group", "source")}
        if self._part(on) == VALIDATION:
            columns["fold"] = np.repeat(np.arange(len(plan.splits)), [len(split.test) for split in plan.splits])
        return _frame(columns | {"label": plan.target.decode(y)} | plan.target.columns(scores, probabilities))

    @checked
    def metrics(self, on: str | None = None) -> "pd.DataFrame":
        """Give the winner's metrics, averaged and for each class.

        Parameters
        ----------
        on : str, default=None
            `"validation"`, `"test split"` or the external cohort's name. By default, the data of the headline.

        Returns
        -------
        pandas.DataFrame
            `metric`, `class`, `score`, and the 95% interval from `low` to `high`. In validation they are not corrected
            for the choice of winner.

        Raises
        ------
        SpecError
            If nothing was scored on `on`.

        Examples
        --------
        >>> store.last_run().metrics().loc[0, "metric"]
        'balanced accuracy'
        """
        plan, (rows, y, scores, _, probabilities) = self.plan, self.predicted(on)
        return _frame(plan.target.metrics(y, scores, probabilities, plan.groups[rows], plan.inflation(self._part(on))))

    @checked
    def scores_by(self, column: str, on: str | None = None) -> "pd.DataFrame":
        """Give the winner's balanced accuracy for each value of a column.

        Parameters
        ----------
        column : str
            `"source"`, `"view"`, `"sex"` or any other column of the dataset.
        on : str, default=None
            `"validation"`, `"test split"` or the external cohort's name. By default, the data of the headline.

        Returns
        -------
        pandas.DataFrame
            `value`, `images`, the `classes` that those have, and `score`, `low` and `high` over those classes.

        Raises
        ------
        SpecError
            If there is no such column, or nothing was scored on `on`.

        Examples
        --------
        >>> store.last_run().scores_by("source")["value"].tolist()
        ['north', 'south']
        """
        rows, scores = self._scores(on := self._part(on))
        values = np.array(unify(self.plan.column(column)[rows].tolist()), object)
        records = []
        for value in sorted(set(values)):
            chosen = rows[values == value]
            classes = ", ".join(self.plan.target.present(self.plan.y[chosen]))
            accuracy = self._score(chosen, scores[values == value], on)
            records.append({"value": value, "images": len(set(chosen)), "classes": classes, **vars(accuracy)})
        return _frame(records)

    def folds(self) -> "pd.DataFrame":
        """Give the splits as a DataFrame: a row for each image, and a column of `train` or `test` for each split."""
        columns = {name: self.plan.table[name] for name in ("dataset", "id", "group")}
        columns["label"] = self.plan.column("label")
        named = {f"fold{number}": split for number, split in enumerate(self.plan.splits)}
        for name, split in (named | {"final": self.plan.final} if self.plan.tests else named).items():
            columns[name] = np.full(len(self.plan.y), "", object)
            columns[name][split.train], columns[name][split.test] = "train", "test"
        return _frame(columns)

    def to_dict(self) -> dict[str, Any]:
        """Give the scores and the setup as dictionaries and lists, as `featurekit bench --json` prints them."""
        return {
            "headline": asdict(self.headline),
            "scores": {name: vars(estimate) for name, estimate in self.scores.items()},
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
        """Give the headline and what qualifies it, as a list of sentences."""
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
        for name, estimate in scores.items():
            y = plan.y[plan.table["part"] == name]
            absent = [label for label, count in plan.target.counts(y).items() if not count]
            lines.append(
                f"{'Headline, on' if name == self.headline.scored_on else 'On'} '{name}' ({len(y)} images"
                f"{', none of ' + ', '.join(absent) if absent else ''}): {estimate}."
            )
        lines += [f"Left out: {counted(len(ids), 'image')} with {why}." for why, ids in plan.left_out.items()]
        return [printable(line) for line in [*lines, plan.unknown_patients] if line]

    def plot_heat_map(self) -> "Chart":
        """Draw the corrected score of every classifier on every feature set."""
        from .plots import heat_map

        return heat_map(self)

    def plot_folds(self) -> "Chart":
        """Draw box plots of the leading rows' scores over the splits."""
        from .plots import folds

        return folds(self)

    @checked
    def plot_confusion(self, on: str | None = None) -> "Chart":
        """Draw the winner's confusion matrix.

        Parameters
        ----------
        on : str, default=None
            `"validation"`, `"test split"` or the external cohort's name. By default, the data of the headline.
        """
        from .plots import confusion

        return confusion(self, self._part(on))

    @checked
    def plot_roc(self, on: str | None = None) -> "Chart":
        """Draw the winner's ROC curves, each class against the rest.

        Parameters
        ----------
        on : str, default=None
            `"validation"`, `"test split"` or the external cohort's name. By default, the data of the headline.
        """
        from .plots import roc

        return roc(self, self._part(on))

    @checked
    def plot_calibration(self, on: str | None = None) -> "Chart":
        """Draw each class's calibration curve, with its slope and intercept.

        Parameters
        ----------
        on : str, default=None
            `"validation"`, `"test split"` or the external cohort's name. By default, the data of the headline.
        """
        from .plots import calibration

        return calibration(self, self._part(on))

    @checked
    def plot_error_rates(self, on: str | None = None) -> "Chart":
        """Draw the winner's false positive and false negative rates.

        Parameters
        ----------
        on : str, default=None
            `"validation"`, `"test split"` or the external cohort's name. By default, the data of the headline.
        """
        from .plots import error_rates

        return error_rates(self.metrics(on), part_title(self.plan, self._part(on)))

    @checked
    def plot_map(self, store: PathLike | None = None, by: str = "label") -> "Chart":
        """Draw the winner's features on their first two principal components.

        Parameters
        ----------
        store : Store, str or Path, default=None
            The store that holds the features. By default, `$FEATUREKIT_STORE` or `featurekit-store`.
        by : str, default="label"
            The column that colours the points.

        Raises
        ------
        FeaturekitError
            If there is no such column, or the features have changed since the bench.
        """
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
