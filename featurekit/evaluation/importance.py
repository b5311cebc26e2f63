"""Out-of-fold permutation importance of an entry of the leaderboard, for groups of columns.

The entry's best candidate is fitted again in each split. A group's importance is how much worse the pooled score of
the held-out images gets when the group's columns are permuted among them. Strongly correlated columns form one group,
because a model that loses one of them can lean on the others.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, TypeAlias

import numpy as np

from ..features.catalogue import FeatureSet
from ..features.feature_matrix import column_names
from ..learning.coefficients import coefficients
from ..learning.estimators.base import Estimator
from ..learning.metrics.definitions import Metric
from ..learning.metrics.intervals import Estimate
from ..learning.permutation import PermutedScores, kept_columns
from ..learning.pipeline import TrainingRows, encode_block
from ..support.arrays import Array
from ..support.errors import FeaturekitError, require
from ..support.parallel import batched, job_count, progress_bar, run_tasks
from .block_columns import ColumnNames, has_fixed_columns, is_network, names_in_splits
from .budget import Budget
from .entries import rebuilt
from .grid import Fusion
from .plan import VALIDATION
from .ranking import LeaderboardEntry
from .run import Run, unchanged_set
from .selecting import split_keeps

MOST_COLUMNS = 5000
"""A set of which the model uses more columns counts as one block, since their correlations would fill the memory."""
_MOST_CORRELATED_ROWS = 2000
_Variable: TypeAlias = tuple[int, str]
"""The number of a block, and one of its `ColumnNames.variables`."""


class ColumnCoefficients(NamedTuple):
    """One column of a permuted group."""

    name: str
    feature_set: str
    coefficients: dict[str, float]
    """Its mean coefficient over the splits in each score, if the model is linear."""


class GroupImportance(NamedTuple):
    """Some columns that were permuted together."""

    name: str
    loss: Estimate
    """How much worse the metric got."""
    columns: list[ColumnCoefficients]
    """Empty for a whole feature set, which `name` then names."""


@dataclass(frozen=True)
class Importance:
    """The importance of each group of columns to one entry, the most important first."""

    entry: LeaderboardEntry
    metric: Metric
    metric_name: str
    repeats: int
    correlation: float
    groups: list[GroupImportance]


class _Fold(NamedTuple):
    """The entry as it was fitted in one split."""

    scores: PermutedScores
    used: list[Array]
    """For each block, the stored columns that vary and were selected."""
    coefficients: dict[str, list[Array]]
    sample: list[Array]
    """Each block's values for some of the images. Only the first split has them."""


def permutation_importance(
    run: Run,
    entry: LeaderboardEntry,
    metric: Metric,
    *,
    repeats: int,
    correlation: float,
    jobs: int | None,
    progress: bool,
) -> Importance:
    """Measure the importance of an entry's columns. Those that correlate by `correlation` or more form groups."""
    require(repeats > 0, f"repeats={repeats} is not allowed; use 1 or more")
    require(0 < correlation <= 1, f"correlation={correlation:g} is not allowed; give a number above 0 and up to 1")
    plan = run.plan
    cases = plan.cases(VALIDATION)
    totals = metric.totals(cases)
    if totals is None:
        raise FeaturekitError(f"the {metric.name} is not defined for these labels; choose another --metric")
    _, [(fusion, estimator)] = rebuilt(run, [entry], jobs, "; run the bench again")
    folds = _fitted_folds(run, entry, fusion, estimator, repeats, jobs, progress=progress)
    sets = [unchanged_set(run.archive, benched) for benched in entry.cell.sets]
    columns = _Columns(sets, fusion, folds, run)
    rule = entry.validation_rule.for_rows(np.arange(len(cases)))

    def outcomes(scores: Array) -> Array:
        return metric.outcomes(cases, plan.target.metric_inputs(metric, scores, rule)).astype(np.float64)

    unpermuted = outcomes(np.concatenate([fold.scores.unpermuted for fold in folds]))

    def loss(positions: Sequence[Sequence[Array]]) -> Estimate:
        scores = np.concatenate([fold.scores(own) for fold, own in zip(folds, positions, strict=True)], axis=1)
        differences = np.mean([unpermuted - outcomes(each) for each in scores], axis=0)
        return metric.difference(totals, metric.sign * differences, cases.inflation).estimate

    def measured(groups: Sequence[list[_Variable]]) -> list[GroupImportance]:
        return [GroupImportance(columns.name(each), loss(columns.positions(each)), columns.of(each)) for each in groups]

    def whole(block: int) -> GroupImportance:
        return GroupImportance(fusion[block].name, loss(columns.whole(block)), [])

    groups = columns.correlated_groups(correlation)
    found = list(run_tasks(whole, [at for at in range(len(sets)) if len(sets) > 1 or at not in columns.names], jobs))
    with progress_bar("permuting", len(groups), "group", show=progress) as bar:
        for some in run_tasks(measured, batched(groups, 4), jobs):
            found += some
            bar.update(len(some))
    found.sort(key=lambda group: -group.loss.score)
    return Importance(entry, metric, plan.target.name_of(metric), repeats, correlation, found)


def _fitted_folds(
    run: Run,
    entry: LeaderboardEntry,
    fusion: Fusion,
    estimator: Estimator,
    repeats: int,
    jobs: int | None,
    *,
    progress: bool,
) -> list[_Fold]:
    """Fit the entry's best candidate in each split, as the bench did."""
    from sklearn.exceptions import ConvergenceWarning

    plan = run.plan
    seed = plan.scheme.seed
    augmentations = fusion[0].augmentations
    _, estimator = split_keeps(estimator.only(entry.params), fusion[0].steps)
    steps = [benched.steps for benched in entry.cell.sets_of(entry.candidate)]
    y = np.concatenate([plan.y] * (augmentations + 1))
    load = cache(lambda block: block.load())
    values = [[load(block.on(split)) for block in fusion] for split in plan.splits]

    def fitted(number: int) -> _Fold:
        split = plan.splits[number]
        pairs = zip(fusion, values[number], strict=True)
        matrices = [encode_block(block.encoder, own, split.train, seed, 1).matrix for block, own in pairs]
        rows = plan.with_augmentations(split, augmentations).train
        weights = plan.weights(split.train, augmentations)
        train = TrainingRows([matrix[rows] for matrix in matrices], y[rows], plan.target, seed, steps, weights)
        [(_, predictor, _)] = estimator.path(train)
        random = np.random.default_rng([seed, number])
        orders = np.array([random.permutation(len(split.test)) for _ in range(repeats)])
        scores = PermutedScores(train.pipeline, predictor, [matrix[split.test] for matrix in matrices], orders)
        blocks = train.pipeline.blocks
        used = [np.intersect1d(kept_columns(block), np.flatnonzero(block.standardization.factor)) for block in blocks]
        sampled = random.permutation(plan.final.train)[: 0 if number else _MOST_CORRELATED_ROWS]
        linear = coefficients(estimator, predictor, train.pipeline, plan.target)
        return _Fold(scores, used, linear, [matrix[sampled] for matrix in matrices])

    encoders = {block: block.encoder for block in fusion if block.encoder}
    budget = Budget(plan, plan.splits, encoders, 1, run.setup.memory, job_count(jobs))
    [(_, count)] = budget.waves([(fusion, [estimator])])
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        results = run_tasks(fitted, range(len(plan.splits)), count)
        return list(progress_bar("refitting", len(plan.splits), "fold", show=progress, over=results))


class _Columns:
    """The columns that an entry uses in any split, by the variable that they measure."""

    def __init__(self, sets: list[FeatureSet], fusion: Fusion, folds: list[_Fold], run: Run) -> None:
        self._sets = sets
        self._fusion = fusion
        self._folds = folds
        self.names: dict[int, list[ColumnNames]] = {}
        """The names in each split, for each block whose columns are permuted apart."""
        self._positions: dict[_Variable, list[list[int]]] = {}
        for at, (stored, block) in enumerate(zip(sets, fusion, strict=True)):
            is_narrow = len(np.unique(np.concatenate([fold.used[at] for fold in folds]))) <= MOST_COLUMNS
            if is_narrow and has_fixed_columns(stored) and not is_network(stored):
                self._add(at, names_in_splits(stored, block, run.plan.splits))

    def _add(self, block: int, names: list[ColumnNames]) -> None:
        """Find each used variable's columns in every split."""
        self.names[block] = names
        pairs = list(zip(self._folds, names, strict=True))
        used = {own.variables[column] for fold, own in pairs for column in fold.used[block].tolist()}
        for number, own in enumerate(names):
            for column, variable in enumerate(own.variables):
                if variable in used:
                    self._positions.setdefault((block, variable), [[] for _ in names])[number].append(column)

    def whole(self, block: int) -> list[list[Array]]:
        """Return the `positions` of all the columns of one block."""
        return [[own if at == block else own[:0] for at, own in enumerate(fold.scores.kept)] for fold in self._folds]

    def positions(self, group: list[_Variable]) -> list[list[Array]]:
        """Return a group's columns in each split and block."""
        return [
            [
                np.array([at for each in group if each[0] == block for at in self._positions[each][number]], int)
                for block in range(len(self._sets))
            ]
            for number in range(len(self._folds))
        ]

    def _full_name(self, block: int, name: str) -> str:
        return column_names(self._sets[block], self._sets, [name])[0]

    def name(self, group: list[_Variable]) -> str:
        """Name a group after its first variable."""
        first = self._full_name(*group[0])
        return first if len(group) == 1 else f"{first} and {len(group) - 1} more"

    def of(self, group: list[_Variable]) -> list[ColumnCoefficients]:
        """List a group's columns. A split that lacks a column, or did not select it, gives it a coefficient of 0."""
        means: dict[tuple[int, str], dict[str, float]] = {}
        for block, variable in group:
            for fold, names, columns in zip(
                self._folds, self.names[block], self._positions[block, variable], strict=True
            ):
                for column in columns:
                    own = means.setdefault((block, names.columns[column]), dict.fromkeys(fold.coefficients, 0.0))
                    for score, by_block in fold.coefficients.items():
                        own[score] += float(by_block[block][column]) / len(self._folds)
        return [
            ColumnCoefficients(self._full_name(block, name), self._fusion[block].name, own)
            for (block, name), own in means.items()
        ]

    def correlated_groups(self, correlation: float) -> list[list[_Variable]]:
        """Cluster the variables by average linkage, until the mean absolute correlation would fall below the limit."""
        variables = list(self._positions)
        if len(variables) < 2:
            return [variables] if variables else []
        from scipy.cluster.hierarchy import fcluster, linkage
        from scipy.spatial.distance import squareform

        sample = self._folds[0].sample
        likeness = _rank_correlations([sample[each[0]][:, self._positions[each][0]] for each in variables])
        tree = linkage(squareform(1 - likeness, checks=False), "average")
        clusters: dict[int, list[int]] = {}
        for at, cluster in enumerate(fcluster(tree, 1 - correlation, "distance").tolist()):
            clusters.setdefault(cluster, []).append(at)
        # The most typical member comes first, and gives the group its name.
        typical_first = (
            np.array(own)[np.argsort(-likeness[np.ix_(own, own)].sum(axis=0), kind="stable")]
            for own in clusters.values()
        )
        return [[variables[at] for at in own] for own in typical_first]


def _rank_correlations(variables: Sequence[Array]) -> Array:
    """Return the absolute Spearman correlations between variables. For categories, the strongest indicator counts."""
    values = np.hstack(variables).T
    ordered = np.sort(values, axis=1)
    ranks = np.array(
        [
            own.searchsorted(row, "left") + own.searchsorted(row, "right")
            for own, row in zip(ordered, values, strict=True)
        ],
        np.float32,
    )
    ranks -= ranks.mean(axis=1, keepdims=True)
    ranks /= np.maximum(np.linalg.norm(ranks, axis=1, keepdims=True), 1e-30)
    likeness = np.minimum(np.abs(ranks @ ranks.T), 1)
    starts = np.cumsum([0, *(own.shape[1] for own in variables[:-1])])
    return np.asarray(np.maximum.reduceat(np.maximum.reduceat(likeness, starts, axis=0), starts, axis=1))
