"""What one job of the grid does. A task holds all that it needs, so it can run in any process."""

import time
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from ..learning.estimators.base import Estimator, NotApplicableError, Params
from ..learning.estimators.description import InputShape
from ..learning.pipeline import Rows, TrainingRows, encode_block
from ..learning.steps import Step
from ..learning.targets import Target
from ..plugin import Encoder
from ..support.arrays import Array
from ..support.parallel import Shared
from .cells import FAILED, NOT_APPLICABLE, NOT_CONVERGED, OK
from .plan import Split

Values: TypeAlias = Shared[Array] | Exception
"""A block's matrix, or what went wrong in encoding it."""


class FoldResult(NamedTuple):
    """One cell's part in one split."""

    cell: int
    split: int
    status: str
    note: str
    seconds: float
    scores: Array | None = None
    inputs: InputShape | None = None
    stuck: Params | None = None
    """A candidate that did not converge."""
    keep: int | None = None


@dataclass(frozen=True)
class FoldJob:
    """A family of estimators, each with the number of its cell, on one split."""

    split_number: int
    split: Split
    values: list[Values]
    steps: list[Sequence[Step]]
    """The unfitted steps of each block."""
    y: Array
    target: Target
    weights: Array | None
    """The weights of the training rows, if a column is balanced."""
    seed: int
    cells: list[tuple[int, Estimator]]
    keep: int | None = None
    columns: Sequence[Array] = ()
    """With a feature selection, the columns of each block that it kept for this `keep`. It is then not in `steps`."""


def fit_and_encode(task: tuple[Encoder, Shared[list[Array]], Array, int]) -> Array | Exception:
    """Fit an encoder on some rows, and return every image's vector, or the error that stopped it."""
    encoder, descriptors, rows, seed = task
    try:
        return encode_block(encoder, descriptors.value, rows, seed, 1).matrix
    except Exception as error:
        return error


def run_task(task: FoldJob) -> list[FoldResult]:
    """Fit and score each estimator of a job. An estimator that fails is marked, and the others go on."""
    from sklearn.exceptions import ConvergenceWarning

    # Each cell reports its own. No thread can safely put the filters back, so `run_grid` does it.
    warnings.filterwarnings("ignore", category=ConvergenceWarning)
    sides = None
    outcomes = []
    for cell, estimator in task.cells:
        started = time.perf_counter()
        scores = inputs = stuck = None
        try:
            sides = sides or _sides(task)  # the estimators share them, but a failure is reported for each
            train, test = sides
            scores, stuck = score_path(estimator, train, test)
            inputs = InputShape.of(train)
            status = NOT_CONVERGED if stuck else OK
            note = estimator.note
        except NotApplicableError as error:
            status = NOT_APPLICABLE
            note = str(error)
        except Exception as error:
            status = FAILED
            note = f"{type(error).__name__}: {error}".splitlines()[0]
        seconds = time.perf_counter() - started
        outcomes.append(FoldResult(cell, task.split_number, status, note, seconds, scores, inputs, stuck, task.keep))
    return outcomes


def _sides(task: FoldJob) -> tuple[TrainingRows, Rows]:
    """Return the training rows, with their fitted pipeline, and the test rows."""
    matrices = []
    for values in task.values:
        if isinstance(values, Exception):
            raise values
        matrices.append(values.value)
    if task.columns:
        matrices = [matrix[:, columns] for matrix, columns in zip(matrices, task.columns, strict=True)]
    train, test = ([matrix[rows] for matrix in matrices] for rows in task.split)
    training = TrainingRows(train, task.y[task.split.train], task.target, task.seed, task.steps, task.weights)
    return training, Rows(training.pipeline, test, reused=any(each.candidates[1:] for _, each in task.cells))


def score_path(estimator: Estimator, train: TrainingRows, test: Rows) -> tuple[Array, Params | None]:
    """Return every candidate's scores, in the order of `candidates`, and one that did not converge, if any."""
    from sklearn import config_context

    with config_context(assume_finite=True):  # the store holds finite values only
        path = [(params, predictor(test), converged) for params, predictor, converged in estimator.path(train)]
    tried = [params for params, _, _ in path]
    scores = np.array([path[tried.index(params)][1] for params in estimator.candidates], np.float32)
    if not np.isfinite(scores).all():
        raise FloatingPointError("the estimator gave NaN or infinity")
    return scores, next((params for params, _, converged in path if not converged), None)
