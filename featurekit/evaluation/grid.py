"""Run classifiers over sets of features, on given splits.

A fusion is one or more blocks of features side by side. A cell holds the scores of one estimator on one fusion, and is
cached in the store once it is finished.
"""

import secrets
import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import cache
from itertools import chain, groupby, product
from typing import NamedTuple, TypeAlias

import numpy as np

from ..features.catalogue import resolve
from ..learning.estimators.base import Estimator
from ..learning.steps import Selector, Step
from ..plugin import Encoder
from ..store import Archive
from ..support.hashing import bytes_key, digest
from ..support.parallel import Shared, job_count, progress_bar, run_tasks
from ..support.runtime import installed_versions
from .block_columns import has_fixed_columns, names_in_splits
from .budget import Budget
from .cells import FAILED, STATUSES, Cell, KeptColumns
from .fold_jobs import FoldJob, FoldResult, Values, fit_and_encode, run_task
from .grid_inputs import Block
from .options import DEFAULT_MEMORY
from .plan import Plan, Split
from .selecting import KEEP, SelectionJob, Selections, select, selector_of, split_keeps, times_chosen

BENCH_VERSION = 4
"""Part of every cell's key. Raise it when scaling or a classifier's code changes any prediction."""
_LIBRARIES = ("featurekit", "numpy", "scipy", "scikit-learn", "xgboost", "xgboost-cpu")

Fusion: TypeAlias = tuple[Block, ...]


class _Batch(NamedTuple):
    """Estimators that share a task on each split, with the numbers of their cells."""

    fusion: Fusion
    keeps: Sequence[int | None]
    """The numbers of columns to select, each of which has tasks of its own; only `None` if there is no selection."""
    cells: list[tuple[int, Estimator]]


class _Selected(NamedTuple):
    """What a block's feature selection gave."""

    by_split: list[Selections | Exception]
    times_chosen: dict[int, dict[str, int]]
    """For each value of `keep`, the number of splits that kept each column."""


def libraries() -> dict[str, str]:
    """Return the library versions that a run cites. They are part of every cell's key."""
    return installed_versions(*_LIBRARIES)


def run_grid(
    archive: Archive,
    plan: Plan,
    splits: Sequence[Split],
    pairs: Sequence[tuple[Fusion, Estimator]],
    *,
    memory: int = DEFAULT_MEMORY,
    jobs: int | None = None,
    progress: bool = False,
) -> list[Cell]:
    """Score each estimator on its fusion, and return a cell for each pair. One that fails does not stop the rest."""
    blocks = dict.fromkeys(block for fusion, _ in pairs for block in fusion)
    labelled = _labels_digest(plan, splits)
    seen = {block: _rows_digest(plan, block, splits) for block in blocks}
    # `fit` trains on the whole dataset. Deciding by that, not by these splits, gives it, the validation and the final
    # test the same solver.
    most = len(plan.rows(plan.datasets[0]))
    pairs = [(fusion, each.within(most * (fusion[0].augmentations + 1), memory)) for fusion, each in pairs]
    code = [BENCH_VERSION, libraries()]
    cells = []
    for fusion, estimator in pairs:
        identity = estimator.identity or secrets.token_hex(16)
        key = digest(code, labelled, [seen[block] for block in fusion], identity, plan.scheme.seed)[:32]
        name = "+".join(block.name for block in fusion)
        sets = [block.benched for block in fusion if block.benched]
        cells.append(Cell(name, estimator.name, key, estimator.candidates, sets=sets).restore(archive))
        cells[-1].describe(estimator)
    parts: dict[int, list[FoldResult]] = {number: [] for number, cell in enumerate(cells) if not cell.cached}
    if not parts:
        return cells

    batches = _batches({number: pairs[number] for number in parts})
    encoders = {block: block.encoder for batch in batches for block in batch.fusion if block.encoder}
    budget = Budget(plan, splits, encoders, sum(len(cell.candidates) for cell in cells), memory, job_count(jobs))
    waves = budget.waves([(batch.fusion, [estimator for _, estimator in batch.cells]) for batch in batches])

    import sklearn.svm  # noqa: F401  (before threads start, so that the limit on native threads covers its libraries)

    encoded = {
        block: _encode(plan, block, encoder, splits, budget, progress=progress) for block, encoder in encoders.items()
    }
    needed = {number: len(splits) * len(batch.keeps) for batch in batches for number, _ in batch.cells}
    selected = {
        block: _select(archive, plan, block, keeps, splits, encoded, budget, progress=progress)
        for block, keeps in _keeps_by_block(batches).items()
    }
    with warnings.catch_warnings(), progress_bar("benching", sum(needed.values()), "fit", show=progress) as bar:
        for some, count in waves:
            tasks = _tasks(plan, splits, batches[some], encoded, selected)
            with closing(run_tasks(run_task, tasks, count, ordered=False, remote=True)) as results:
                for outcome in chain.from_iterable(results):
                    number = outcome.cell
                    parts[number].append(outcome)
                    if len(parts[number]) == needed[number]:
                        _finish(archive, cells[number], pairs[number], parts.pop(number), selected)
                    bar.update()
    return cells


def _labels_digest(plan: Plan, splits: Sequence[Split]) -> str:
    sides = [plan.y[split.train] for split in splits]
    sides += [weights for split in splits if (weights := plan.weights(split.train)) is not None]
    # Classes are learned alike whichever of them is positive, so such benches share their cells.
    learned = "classes" if plan.target.has_classes else plan.target.task
    return digest(learned, [bytes_key(np.nan_to_num(side, nan=-1).astype(float).tobytes()) for side in sides])


def _rows_digest(plan: Plan, block: Block, splits: Sequence[Split]) -> str:
    sides = (side for split in splits for side in plan.with_augmentations(split, block.augmentations))
    keys = ["".join(block.keys[row] for row in side.tolist()) for side in sides]
    return digest([block.on(split).version for split in splits], [step.to_record() for step in block.steps], keys)


def _batches(todo: dict[int, tuple[Fusion, Estimator]]) -> list[_Batch]:
    """Group the cells into batches, one fusion after another, with a fusion's slowest batches first."""
    batches: dict[Fusion, dict[object, _Batch]] = {}
    for number, (fusion, tuned) in todo.items():
        keeps, estimator = split_keeps(tuned, fusion[0].steps)
        batch = batches.setdefault(fusion, {}).setdefault((estimator.family, *keeps), _Batch(fusion, keeps, []))
        batch.cells.append((number, estimator))
    return [
        batch
        for fusion in sorted(batches, key=len, reverse=True)
        for batch in sorted(batches[fusion].values(), key=lambda batch: -batch.cells[0][1].cost)
    ]


def _encode(
    plan: Plan, block: Block, encoder: Encoder, splits: Sequence[Split], budget: Budget, *, progress: bool
) -> list[Values]:
    """Encode every image for each split, with an encoder that saw only that split's training images."""
    descriptors = Shared(block.load())
    tasks = [
        (encoder, descriptors, split.train, plan.scheme.seed) for split in (splits if encoder.learns else splits[:1])
    ]
    results = run_tasks(fit_and_encode, tasks, budget.encoding_jobs(block, descriptors.value), remote=True)
    bar = progress_bar(f"encoding {block.name}", len(tasks), "fold", show=progress, over=results)
    matrices = [matrix if isinstance(matrix, Exception) else Shared(matrix) for matrix in bar]
    return matrices if encoder.learns else matrices * len(splits)


def _matrices(block: Block, splits: Sequence[Split], encoded: dict[Block, list[Values]]) -> list[Values]:
    """Return a block's matrix for each split. Splits that have the same features share one."""
    load = cache(lambda source: Shared(source.load()))
    return encoded.get(block) or [load(block.on(split)) for split in splits]


def _keeps_by_block(batches: Sequence[_Batch]) -> dict[Block, list[int]]:
    """Return the numbers of columns that each block is reduced to, for the blocks that have a selection."""
    keeps: dict[Block, set[int]] = {}
    for batch in batches:
        for block in batch.fusion:
            keeps.setdefault(block, set()).update(filter(None, batch.keeps))
    return {block: sorted(own) for block, own in keeps.items() if own}


def _select(
    archive: Archive,
    plan: Plan,
    block: Block,
    keeps: list[int],
    splits: Sequence[Split],
    encoded: dict[Block, list[Values]],
    budget: Budget,
    *,
    progress: bool,
) -> _Selected:
    """Choose a block's columns for each split, from that split's training images alone."""
    selector = selector_of(block.steps)
    assert selector is not None
    assert block.benched is not None
    jobs = budget.selecting_jobs(block, selector)
    y = np.concatenate([plan.y] * (block.augmentations + 1))
    sides = (plan.with_augmentations(split, block.augmentations).train for split in splits)
    tasks = [
        SelectionJob(selector, keeps, values, rows, y[rows], plan.target)
        for values, rows in zip(_matrices(block, splits, encoded), sides, strict=True)
    ]
    results = run_tasks(select, tasks, jobs, remote=True)
    by_split = list(progress_bar(f"selecting from {block.name}", len(tasks), "fold", show=progress, over=results))
    stored = resolve(archive, block.benched.spec)
    if any(isinstance(each, Exception) for each in by_split) or not has_fixed_columns(stored):
        return _Selected(by_split, {})
    names = [named.columns for named in names_in_splits(stored, block, splits)]
    return _Selected(by_split, {keep: times_chosen([each[keep] for each in by_split], names) for keep in keeps})


def _tasks(
    plan: Plan,
    splits: Sequence[Split],
    batches: Sequence[_Batch],
    encoded: dict[Block, list[Values]],
    selected: dict[Block, _Selected],
) -> Iterator[FoldJob]:
    """Yield a job for each batch, split and `keep`. A fusion's features stay loaded only while it has jobs."""
    for fusion, together in groupby(batches, lambda batch: batch.fusion):
        values = [_matrices(block, splits, encoded) for block in fusion]
        augmentations = fusion[0].augmentations
        steps: list[Sequence[Step]] = [
            [step for step in block.steps if not isinstance(step, Selector)] for block in fusion
        ]
        y = np.concatenate([plan.y] * (augmentations + 1))
        weights = [plan.weights(split.train, augmentations) for split in splits]
        for batch in together:
            for keep, (number, split) in product(batch.keeps, enumerate(splits)):
                chosen = [selected[block].by_split[number] for block in fusion] if keep else []
                errors: list[Values] = [each for each in chosen if isinstance(each, Exception)]
                yield FoldJob(
                    number,
                    plan.with_augmentations(split, augmentations),
                    errors or [each[number] for each in values],
                    steps,
                    y,
                    plan.target,
                    weights[number],
                    plan.scheme.seed,
                    batch.cells,
                    keep,
                    [each[keep] for each in chosen if keep and not isinstance(each, Exception)],
                )


def _finish(
    archive: Archive,
    cell: Cell,
    pair: tuple[Fusion, Estimator],
    outcomes: list[FoldResult],
    selected: dict[Block, _Selected],
) -> None:
    """Put a cell together from the results of its jobs, and cache it."""
    fusion, estimator = pair
    outcomes.sort(key=lambda outcome: outcome.split)
    worst = max(outcomes, key=lambda outcome: STATUSES.index(outcome.status))
    cell.status = worst.status
    cell.note = worst.note
    cell.seconds = sum(outcome.seconds for outcome in outcomes)
    if worst.scores is not None:
        scores = []
        for keep in split_keeps(estimator, fusion[0].steps)[0]:
            own = [outcome for outcome in outcomes if outcome.keep == keep]
            scores.append(np.concatenate([outcome.scores for outcome in own], axis=1))
            cell.inputs = max(outcome.inputs for outcome in own if outcome.inputs)
            if keep:
                times = [selected[block].times_chosen.get(keep, {}) for block in fusion]
                cell.selections.append(KeptColumns(keep, cell.inputs, times))
        cell.scores = np.concatenate(scores)
        cell.describe(estimator)
    if worst.stuck:
        setting = cell.setting(cell.candidates.index(worst.stuck | ({KEEP: worst.keep} if worst.keep else {})))
        stopped = f"stopped at the iteration limit with {setting}" if setting else "stopped at the iteration limit"
        cell.note = "; ".join(filter(None, [stopped, worst.note]))
    if cell.status != FAILED:  # the cause may pass, as a lack of memory does
        cell.cache(archive)
