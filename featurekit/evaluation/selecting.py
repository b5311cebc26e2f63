"""Feature selection in the grid, where the number of columns to keep is one more hyperparameter.

The columns are chosen once for each block and split, for every value of `keep`. Each job then reads only those
columns, which gives the same scores as fitting the selection step in every job.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias

from ..learning.estimators.base import Estimator, Params
from ..learning.steps import Selector, Standardization, Step
from ..learning.targets import Target
from ..support.arrays import Array
from ..support.errors import require
from ..support.parallel import Shared

KEEP = "keep"
Selections: TypeAlias = dict[int, Array]
"""The columns that one block keeps in one split, for each value of `keep`."""


class SelectionJob(NamedTuple):
    """The choice of one block's columns on the training rows of one split."""

    selector: Selector
    keeps: list[int]
    values: Shared[Array] | Exception
    rows: Array
    y: Array
    target: Target


def select(job: SelectionJob) -> Selections | Exception:
    """Return the kept columns, or the error that stopped their choice."""
    if isinstance(job.values, Exception):
        return job.values
    try:
        values = job.values.value[job.rows]
        scaling = Standardization.of(values)
        values -= scaling.mean
        values *= scaling.factor
        return dict(zip(job.keeps, job.selector.selections(values, job.y, job.target, job.keeps), strict=True))
    except Exception as error:
        return error


def selector_of(steps: Sequence[Step]) -> Selector | None:
    """Return the selection step among a block's steps, if it has one."""
    return next((step for step in steps if isinstance(step, Selector)), None)


def steps_for(steps: Sequence[Step], params: Params) -> tuple[Step, ...]:
    """Return a block's steps as one candidate has them."""
    return tuple(replace(step, keep=params[KEEP]) if isinstance(step, Selector) else step for step in steps)


def with_keeps(estimator: Estimator, keeps: Sequence[int]) -> Estimator:
    """Add `keep` to an estimator's grid. It comes first, so the candidates of each value lie together."""
    require(KEEP not in estimator.grid, f"{estimator.name} has its own parameter '{KEEP}'; leave out --select")
    return replace(estimator, grid={KEEP: list(keeps), **estimator.grid})


def split_keeps(estimator: Estimator, steps: Sequence[Step]) -> tuple[list[int | None], Estimator]:
    """Undo `with_keeps`, given the steps of one of the estimator's blocks. With no selection, `keep` is `None`."""
    if not selector_of(steps):
        return [None], estimator
    grid = dict(estimator.grid)
    return list(grid.pop(KEEP)), replace(estimator, grid=grid)


def times_chosen(chosen: Sequence[Array], names: Sequence[Sequence[str]]) -> dict[str, int]:
    """Count the splits that kept each column, most often first. Each split has its columns and the names of all."""
    kept = (own[column] for columns, own in zip(chosen, names, strict=True) for column in columns.tolist())
    return dict(Counter(kept).most_common())
