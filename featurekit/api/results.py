"""`BenchResult`: a run as tables, sentences and figures. pandas and matplotlib are imported when they are needed."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np

from ..evaluation.cells import BenchedSet
from ..evaluation.defined_metrics import defined_metrics
from ..evaluation.entries import find_row, score_on_test_data
from ..evaluation.importance import Importance, permutation_importance
from ..evaluation.learning_curve import LearningCurve, learning_curve
from ..evaluation.plan import VALIDATION
from ..evaluation.ranking import LeaderboardEntry
from ..evaluation.run import Headline, Predictions, Run, Setup
from ..evaluation.subgroups import subgroups
from ..features.opening import PathLike, as_list, open_archive
from ..learning.metrics.definitions import Metric
from ..learning.metrics.intervals import Estimate
from ..reporting.cohort_results import winner_on
from ..reporting.presenters import draw_figure, presenter_for
from ..reporting.tables import inspection, leaderboard
from ..reporting.tables.by_cohort import cohort_records
from ..reporting.text.inspection import curve_summary, importance_summary
from ..support.arguments import checked
from ..support.errors import require

if TYPE_CHECKING:
    import pandas as pd

    from ..reporting.figures.chart import Chart


def _frame(rows: Any) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(rows)


class BenchResult:
    """The result of `fk.bench` or `Store.last_run`. Print it, or show it in a notebook, to see the leaderboard.

    Each `plot_` method returns a matplotlib `Figure`. It raises `SpecError` for an `on` where nothing was scored,
    and for a task that has no such figure.

    Examples
    --------
    >>> result = store.last_run()
    >>> result.leaderboard[["features", "classifier"]].values.tolist()
    [['resnet50', 'softmax']]
    >>> figure = result.plot_confusion("validation")
    """

    def __init__(self, run: Run) -> None:
        self._run = run
        self._importances: dict[object, Importance] = {}
        self._curves: dict[object, LearningCurve] = {}

    @property
    def headline(self) -> Headline:
        """The primary result: `score`, `low` and `high`, the data that it was `scored_on`, and the selected model."""
        return self._run.headline

    @property
    def scores(self) -> dict[str, Estimate]:
        """The selected model's primary metric in `validation` (corrected for selection) and on each test set."""
        return self._run.scores

    @property
    def control(self) -> Estimate | None:
        """The score of an 8×8 thumbnail in the same internal validation, unless that was turned off."""
        return self._run.control

    @property
    def complete(self) -> bool:
        """True if no entry failed."""
        return self._run.complete

    @property
    def name(self) -> str:
        """The run's name or id, which `--run` and `Store.run` take."""
        return self._run.name

    @property
    def sets(self) -> dict[str, BenchedSet]:
        """Every feature set that was benched, with its version, by its spec."""
        return self._run.sets

    @property
    def setup(self) -> Setup:
        """The options that applied to every entry, and the versions of the libraries."""
        return self._run.setup

    @property
    def leaderboard(self) -> "pd.DataFrame":
        """A row for each entry, best first. `score`, `low` and `high` are corrected for hyperparameter tuning."""
        names = list(self._rows[0])
        return _frame(self._rows).astype(dict.fromkeys(names[names.index("score") : names.index("tied")], float))

    @cached_property
    def _rows(self) -> list[dict[str, Any]]:
        return leaderboard.rows(self._run)

    def _test(self, entries: Sequence[LeaderboardEntry], jobs: int | None = None) -> None:
        """Score more entries on the test data. The leaderboard may then gain a column, so its cache is dropped."""
        count = len(self._run.tested)
        score_on_test_data(self._run, entries, jobs)
        if len(self._run.tested) > count:
            vars(self).pop("_rows", None)

    def _predictions(self, on: str | None, row: str | int | None) -> Predictions:
        """Return an entry's predictions, and score it on the test data first if that is needed."""
        entry = find_row(self._run, row)
        if self._run.part_name(on) != VALIDATION:
            self._test([entry])
        return self._run.predicted(on, entry)

    @checked
    def predictions(self, on: str | None = None, row: str | int | None = None) -> "pd.DataFrame":
        """Return an entry's predictions, with calibrated probabilities.

        Parameters
        ----------
        on : str, default=None
            `"validation"`, `"test split"` or an external cohort's name. By default, the first external cohort, or
            else the test split, or else validation.
        row : str or int, default=None
            A leaderboard entry, as `"FEATURES / CLASSIFIER"` or as its rank (1 is the best). By default, the selected
            model.

        Returns
        -------
        pandas.DataFrame
            A row for each scored image: `id`, `group`, `source`, `label`, `predicted` and a `p_NAME` for each class
            or finding. In validation there is a `fold` too, and repeated folds list an image again. With `balance`,
            `weight` is the image's weight in the scores.

        Raises
        ------
        SpecError
            If nothing was scored on `on`, or there is no such entry.

        Examples
        --------
        >>> store.last_run().predictions().columns[-3:].tolist()
        ['p_SARS', 'p_normal', 'p_pneumonia']
        """
        plan = self._run.plan
        target, rows, cases, scores, rule = self._predictions(on, row)
        columns: dict[str, Any] = {name: plan.table[name][rows] for name in ("id", "group", "source")}
        if self._run.part_name(on) == VALIDATION:
            columns["fold"] = np.repeat(np.arange(len(plan.splits)), [len(split.test) for split in plan.splits])
        if plan.question.balance:
            names = presenter_for(target).tables.weight_columns()
            columns |= dict(zip(names, cases.weights.reshape(len(rows), -1).T, strict=True))
        return _frame(columns | {"label": plan.labels(rows)} | target.columns(scores, rule))

    @checked
    def metrics(self, on: str | None = None, row: str | int | None = None) -> "pd.DataFrame":
        """Return an entry's metrics: for the positive class, or averaged and for each class or finding.

        Parameters
        ----------
        on : str, default=None
            `"validation"`, `"test split"` or an external cohort's name. By default, the first external cohort, or
            else the test split, or else validation.
        row : str or int, default=None
            A leaderboard entry, as `"FEATURES / CLASSIFIER"` or as its rank (1 is the best). By default, the selected
            model.

        Returns
        -------
        pandas.DataFrame
            `metric`, `class`, `score`, and the 95% interval from `low` to `high`. In validation they are not corrected
            for the selection of the model. A metric that the labels cannot define is NaN.

        Raises
        ------
        SpecError
            If nothing was scored on `on`, or there is no such entry.

        Examples
        --------
        >>> store.last_run().metrics().loc[0, "metric"]
        'balanced accuracy'
        """
        return _frame(defined_metrics(self._predictions(on, row)))

    def cohorts(self) -> "pd.DataFrame":
        """Return the selected model's results in internal validation and on each test set, side by side.

        Returns
        -------
        pandas.DataFrame
            `on`, whether it gives the `primary` result, its `images`, and the primary metric's `score`, `low` and
            `high`. Then the other metrics of `scores_by`. A metric that the labels cannot define is NaN.

        Examples
        --------
        >>> store.last_run().cohorts()["on"].tolist()
        ['validation']
        """
        return _frame(cohort_records(self._run))

    @checked
    def scores_by(self, column: str, on: str | None = None, row: str | int | None = None) -> "pd.DataFrame":
        """Score an entry in each subgroup of a column. A numeric column, such as age, is divided into bands.

        Parameters
        ----------
        column : str
            `"source"`, `"view"`, `"age"` or any other column of the dataset.
        on : str, default=None
            `"validation"`, `"test split"` or an external cohort's name. By default, the first external cohort, or
            else the test split, or else validation.
        row : str or int, default=None
            A leaderboard entry, as `"FEATURES / CLASSIFIER"` or as its rank (1 is the best). By default, the selected
            model.

        Returns
        -------
        pandas.DataFrame
            `value`, `images`, the `classes` that those have, and the primary metric's `score`, `low` and `high`. Then
            `auc`, `sensitivity` and `specificity` or, for a regression, `bias` and `correlation`, each with its
            `_low` and `_high`.

        Raises
        ------
        SpecError
            If there is no such column or entry, or nothing was scored on `on`.

        Examples
        --------
        >>> store.last_run().scores_by("source")["value"].tolist()
        ['north', 'south']
        """
        return _frame(subgroups(self._run.plan, self._predictions(on, row), column))

    @checked
    def compare(
        self, first: str | int, second: str | int, *, metric: str | Sequence[str] = (), jobs: int | None = None
    ) -> "pd.DataFrame":
        """Test the difference between two entries on the same images, in validation and on any test data.

        Parameters
        ----------
        first, second : str or int
            Leaderboard entries, as `"FEATURES / CLASSIFIER"` or as their ranks (1 is the best).
        metric : str or list of str, default=()
            By default, those that the leaderboard shows.
        jobs : int, default=None
            Cores to use if an entry has not yet been scored on the test data. By default, all.

        Returns
        -------
        pandas.DataFrame
            For each `on` and `metric`: the `first` and `second` scores, their `difference` with its 95% interval
            from `low` to `high`, and the two-sided `p`.

        Raises
        ------
        SpecError
            If there is no such entry or metric.

        Examples
        --------
        >>> result = fk.bench(store, features=["lbp", "resnet50"], classifiers="softmax")
        >>> result.compare("lbp / softmax", "resnet50 / softmax")["metric"].tolist()
        ['balanced accuracy', 'mean AUC']
        """
        target = self._run.plan.target
        rows = [find_row(self._run, row) for row in (first, second)]
        metrics = list(map(target.metric_named, as_list(metric))) or [target.metric, *target.secondary_metrics]
        self._test(rows, jobs)
        lines = []
        for on in [VALIDATION, *self._run.plan.tests]:
            one, other = (self._run.predicted(on, row) for row in rows)
            for each in metrics:
                if self._run.plan.defines(on, each) and (found := one.against(other, each)):
                    scores = {"first": one.score(each).score, "second": other.score(each).score}
                    ends = {"difference": found.estimate.score, "low": found.estimate.low, "high": found.estimate.high}
                    lines.append({"on": on, "metric": target.name_of(each)} | scores | ends | {"p": found.p})
        return _frame(lines)

    @checked
    def selected_features(self, row: str | int | None = None) -> "pd.DataFrame":
        """Count how often the feature selection chose each column, at the best value of `keep`.

        Parameters
        ----------
        row : str or int, default=None
            A leaderboard entry, as `"FEATURES / CLASSIFIER"` or as its rank (1 is the best). By default, the selected
            model.

        Returns
        -------
        pandas.DataFrame
            The `set` and the `feature`, the number of `folds` that selected it, and their proportion as `frequency`.
            Visual words and a trained network's columns are not listed, since they differ between folds.

        Raises
        ------
        SpecError
            If there is no such entry, or the bench selected no features.

        Examples
        --------
        >>> result = fk.bench(store, features="lbp", classifiers="softmax", select="anova", keep=3)
        >>> result.selected_features()["folds"].sum().item()
        15
        """
        import pandas as pd

        require(
            self.setup.select,
            "this bench had no feature selection; run it again with --select, or with select= in Python",
        )
        records = inspection.selection_records(self._run, find_row(self._run, row))
        return pd.DataFrame(records, columns=["set", "feature", "folds", "frequency"])

    def _metric(self, name: str | None) -> Metric:
        target = self._run.plan.target
        return target.metric_named(name) if name else target.metric

    def _importance(
        self,
        row: str | int | None = None,
        *,
        metric: str | None = None,
        repeats: int = 5,
        correlation: float = 0.8,
        jobs: int | None = None,
        progress: bool = True,
    ) -> Importance:
        """Measure an entry's importance once, for both its table and its plot."""
        entry = find_row(self._run, row)
        key = (entry.name, self._metric(metric), repeats, correlation)
        if key not in self._importances:
            with self._run.archive.in_use():
                self._importances[key] = permutation_importance(
                    self._run, entry, key[1], repeats=repeats, correlation=correlation, jobs=jobs, progress=progress
                )
        return self._importances[key]

    @checked
    def importance(
        self,
        row: str | int | None = None,
        *,
        metric: str | None = None,
        repeats: int = 5,
        correlation: float = 0.8,
        jobs: int | None = None,
        progress: bool = True,
    ) -> "pd.DataFrame":
        """Measure how much worse the out-of-fold score gets when features are permuted.

        Strongly correlated columns are permuted together, and a network's columns count as one block.

        Parameters
        ----------
        row : str or int, default=None
            A leaderboard entry, as `"FEATURES / CLASSIFIER"` or as its rank (1 is the best). By default, the selected
            model.
        metric : str, default=None
            By default, the metric that ranked the bench.
        repeats : int, default=5
            The number of permutations to average over.
        correlation : float, default=0.8
            Columns whose absolute Spearman correlations reach this, on average, form one group.
        jobs : int, default=None
            Cores to use; by default, all.
        progress : bool, default=True
            Show progress bars.

        Returns
        -------
        pandas.DataFrame
            A row for each column that the model uses, the most important first: the `feature`, its `set`, the `group`
            that it was permuted with, and that group's `importance` with its 95% interval from `low` to `high`.
            A network, and each of several joined sets, has a row whose `feature` is the whole set. A linear model
            adds each column's `coefficient`, or a `coefficient_NAME` for each class or finding.

        Raises
        ------
        SpecError
            If there is no such entry or metric.
        FeaturekitError
            If the data has changed since the bench.

        Examples
        --------
        >>> store.last_run().importance().columns[:4].tolist()
        ['feature', 'set', 'group', 'importance']
        """
        found = self._importance(
            row, metric=metric, repeats=repeats, correlation=correlation, jobs=jobs, progress=progress
        )
        frame = _frame(inspection.importance_records(found))
        frame.attrs = {"row": found.entry.name, "metric": found.metric_name, "summary": importance_summary(found)}
        return frame

    def _curve(
        self, row: str | int | None = None, *, metric: str | None = None, jobs: int | None = None, progress: bool = True
    ) -> LearningCurve:
        """Measure an entry's learning curve once, for both its table and its plot."""
        entry = find_row(self._run, row)
        key = (entry.name, self._metric(metric))
        if key not in self._curves:
            with self._run.archive.in_use():
                self._curves[key] = learning_curve(self._run, entry, key[1], jobs=jobs, progress=progress)
        return self._curves[key]

    @checked
    def learning_curve(
        self, row: str | int | None = None, *, metric: str | None = None, jobs: int | None = None, progress: bool = True
    ) -> "pd.DataFrame":
        """Score a model on the same folds with an eighth, a quarter, half, three quarters and all of their patients.

        Parameters
        ----------
        row : str or int, default=None
            A leaderboard entry, as `"FEATURES / CLASSIFIER"` or as its rank (1 is the best). By default, the selected
            model.
        metric : str, default=None
            By default, the metric that ranked the bench.
        jobs : int, default=None
            Cores to use; by default, all.
        progress : bool, default=True
            Show progress bars.

        Returns
        -------
        pandas.DataFrame
            For each size, the mean numbers of training `patients` and `images`, and the `score` with its 95% interval
            from `low` to `high`. `attrs["summary"]` says whether more data is likely to help.

        Raises
        ------
        SpecError
            If there is no such entry or metric.
        FeaturekitError
            If the data has changed since the bench, or has too few patients.

        Examples
        --------
        >>> store.last_run().learning_curve().columns.tolist()
        ['patients', 'images', 'score', 'low', 'high']
        """
        curve = self._curve(row, metric=metric, jobs=jobs, progress=progress)
        frame = _frame(inspection.curve_records(curve))
        frame.attrs = {"row": curve.entry.name, "metric": curve.metric_name, "summary": curve_summary(curve)}
        return frame

    def folds(self) -> "pd.DataFrame":
        """Return the splits as a DataFrame: a row for each image, and a column of `train` or `test` for each split."""
        columns = {name: self._run.plan.table[name] for name in ("dataset", "id", "group")}
        columns["label"] = self._run.plan.labels()
        named = {f"fold{number}": split for number, split in enumerate(self._run.plan.splits)}
        for name, split in (named | {"final": self._run.plan.final} if self._run.plan.tests else named).items():
            columns[name] = np.full(len(self._run.plan.y), "", object)
            columns[name][split.train], columns[name][split.test] = "train", "test"
        return _frame(columns)

    def to_dict(self) -> dict[str, Any]:
        """Return the scores and the setup as dictionaries and lists, as `featurekit bench --json` prints them."""
        target = self._run.plan.target
        return {
            "run": self.name,
            "task": target.task,
            "metric": target.name_of(target.metric),
            "question": vars(self._run.plan.question),
            "thresholds": target.cutoffs(self._run.winner.rule),
            "unscored_findings": presenter_for(target).tables.unscored(),
            "headline": asdict(self.headline),
            "scores": {name: vars(estimate) for name, estimate in self.scores.items()},
            "cohorts": cohort_records(self._run),
            "control": self.control and vars(self.control),
            "chance": self._run.plan.chance(),
            "classes": self._run.plan.classes,
            "datasets": self._run.plan.datasets,
            "scheme": vars(self._run.plan.scheme),
            "images": len(self._run.plan.final.train),
            "left_out": self._run.plan.left_out,
            **self.setup._asdict(),
            "sets": {spec: benched.version for spec, benched in self.sets.items()},
            "encodings": {spec: benched.encoding for spec, benched in self.sets.items() if benched.encoding},
            "fusions": {cell.features: [benched.name for benched in cell.sets] for cell in self._run.cells},
            "leaderboard": self._rows,
        }

    def summary(self) -> list[str]:
        """Return the primary result and its caveats, as a list of sentences."""
        return leaderboard.summary(self._run)

    def plot_heat_map(self) -> "Chart":
        """Draw the score matrix: the corrected score of every classifier on every feature set."""
        from ..reporting.figures.result_plots import heat_map

        return heat_map(self._run)

    def plot_folds(self) -> "Chart":
        """Draw the scores of the best entries, with a dot for each split."""
        from ..reporting.figures.result_plots import folds

        return folds(self._run)

    def plot_importance(self, row: str | int | None = None, **options: Any) -> "Chart":
        """Draw the most important features, with their intervals.

        Parameters
        ----------
        row : str or int, default=None
            A leaderboard entry, as `"FEATURES / CLASSIFIER"` or as its rank (1 is the best). By default, the selected
            model.
        **options : dict
            The other options of `importance`.
        """
        from ..reporting.figures.inspection_plots import importance_plot

        self.importance(row, **options)  # it checks the arguments
        return importance_plot(self._importance(row, **options))

    def plot_learning_curve(self, row: str | int | None = None, **options: Any) -> "Chart":
        """Draw the score against the number of training patients, with its 95% band.

        Parameters
        ----------
        row : str or int, default=None
            A leaderboard entry, as `"FEATURES / CLASSIFIER"` or as its rank (1 is the best). By default, the selected
            model.
        **options : dict
            The other options of `learning_curve`.
        """
        from ..reporting.figures.inspection_plots import curve_plot

        self.learning_curve(row, **options)  # it checks the arguments
        return curve_plot(self._curve(row, **options))

    @checked
    def plot_confusion(self, on: str | None = None) -> "Chart":
        """Draw the selected model's confusion matrix, for classes.

        Parameters
        ----------
        on : str, default=None
            `"validation"`, `"test split"` or an external cohort's name. By default, the first external cohort, or
            else the test split, or else validation.
        """
        return draw_figure("confusion", winner_on(self._run, on))

    @checked
    def plot_roc(self, on: str | None = None) -> "Chart":
        """Draw the ROC curve of each class or finding, with its 95% band and its operating point.

        Parameters
        ----------
        on : str, default=None
            `"validation"`, `"test split"` or an external cohort's name. By default, the first external cohort, or
            else the test split, or else validation.
        """
        return draw_figure("roc", winner_on(self._run, on))

    @checked
    def plot_precision_recall(self, on: str | None = None) -> "Chart":
        """Draw the precision–recall curve of each class or finding, with its operating point.

        Parameters
        ----------
        on : str, default=None
            `"validation"`, `"test split"` or an external cohort's name. By default, the first external cohort, or
            else the test split, or else validation.
        """
        return draw_figure("precision-recall", winner_on(self._run, on))

    @checked
    def plot_calibration(self, on: str | None = None) -> "Chart":
        """Draw the calibration curve of each class or finding, with its slope and intercept.

        Parameters
        ----------
        on : str, default=None
            `"validation"`, `"test split"` or an external cohort's name. By default, the first external cohort, or
            else the test split, or else validation.
        """
        return draw_figure("calibration", winner_on(self._run, on))

    @checked
    def plot_decision_curve(self, on: str | None = None) -> "Chart":
        """Draw the selected model's net benefit at each threshold probability, for a binary task.

        Parameters
        ----------
        on : str, default=None
            `"validation"`, `"test split"` or an external cohort's name. By default, the first external cohort, or
            else the test split, or else validation.
        """
        return draw_figure("decision-curve", winner_on(self._run, on))

    @checked
    def plot_error_rates(self, on: str | None = None) -> "Chart":
        """Draw the false positive and false negative rates of each class or finding.

        Parameters
        ----------
        on : str, default=None
            `"validation"`, `"test split"` or an external cohort's name. By default, the first external cohort, or
            else the test split, or else validation.
        """
        return draw_figure("error-rates", winner_on(self._run, on))

    @checked
    def plot_scatter(self, on: str | None = None) -> "Chart":
        """Draw a regression's predictions against the labels.

        Parameters
        ----------
        on : str, default=None
            `"validation"`, `"test split"` or an external cohort's name. By default, the first external cohort, or
            else the test split, or else validation.
        """
        return draw_figure("scatter", winner_on(self._run, on))

    @checked
    def plot_bland_altman(self, on: str | None = None) -> "Chart":
        """Draw a regression's errors, with their bias and limits of agreement.

        Parameters
        ----------
        on : str, default=None
            `"validation"`, `"test split"` or an external cohort's name. By default, the first external cohort, or
            else the test split, or else validation.
        """
        return draw_figure("bland-altman", winner_on(self._run, on))

    @checked
    def plot_map(self, store: PathLike | None = None, by: str = "label") -> "Chart":
        """Draw the selected model's features on their first two principal components.

        Parameters
        ----------
        store : Store, str or Path, default=None
            The store that holds the features. By default, the store of this result.
        by : str, default="label"
            The column that colours the points.

        Raises
        ------
        FeaturekitError
            If there is no such column, or the features have changed since the bench.
        """
        from ..reporting.figures.feature_map import feature_map, project

        archive = self._run.archive if store is None else open_archive(store)
        return feature_map(self._run.plan, project(archive, self._run), by)

    @checked
    def to_text(self, entries: int | None = None) -> str:
        """Return the leaderboard and the summary as the terminal shows them.

        A leaderboard of one entry is left out.

        Parameters
        ----------
        entries : int, default=None
            Show only this many of the best entries, and count the rest. By default, all are shown.
        """
        shown = self._rows[:entries]
        lines = [leaderboard.as_table(self._run, shown, "simple")]
        if len(shown) < len(self._rows):
            lines.append(leaderboard.rest(self._rows[len(shown) :]))
        board = "\n".join([*lines, *leaderboard.footnotes(self._run)])
        blocks = [
            board if len(self._rows) > 1 else "",
            "\n".join(self.summary()),
            leaderboard.by_finding(self._run, "simple"),
            leaderboard.by_cohort(self._run, "simple"),
        ]
        return "\n\n".join(filter(None, blocks))

    def __str__(self) -> str:
        return self.to_text()

    def __repr__(self) -> str:
        return f"BenchResult({self.headline.classifier} on {self.headline.features}: {self.headline})"

    def _repr_html_(self) -> str:
        def paragraphs(lines: list[str]) -> str:
            return "".join(f"<p>{escape(line)}</p>" for line in lines)

        board = leaderboard.as_table(self._run, self._rows, "html") + paragraphs(leaderboard.footnotes(self._run))
        board = board if len(self._rows) > 1 else ""
        tables = [leaderboard.by_cohort(self._run, "html"), board, leaderboard.by_finding(self._run, "html")]
        return paragraphs(self.summary()) + "".join(tables)


def run_of(result: BenchResult) -> Run:
    """Return the record behind a result. It is for featurekit's own code, and may change in any release."""
    return result._run
