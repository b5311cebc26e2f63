"""What one job of the grid does. A task holds all that it needs, so it can run in any process."""

import time
import warnings
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from ..encoding import encode_all
from ..parallel import Shared
from ..plugin import Array, Encoder
from .classifiers import Classifier, NotApplicableError, Params
from .classifiers.description import Inputs
from .folds import Fold
from .plan import Split

OK, NOT_CONVERGED, NOT_APPLICABLE, FAILED = "ok", "not converged", "n/a", "failed"

Values: TypeAlias = Shared[Array] | Exception
"""A block's matrix, or what went wrong in encoding it."""


class Outcome(NamedTuple):
    """One cell's part in one split."""

    cell: int
    split: int
    status: str
    note: str
    seconds: float
    scores: Array | None = None
    inputs: Inputs | None = None
    stuck: Params | None = None
    """A candidate that did not converge."""


@dataclass(frozen=True)
class Task:
    """A team of classifiers, each with the number of its cell, on one split."""

    split_number: int
    split: Split
    values: list[Values]
    components: list[int | None]
    y: Array
    seed: int
    cells: list[tuple[int, Classifier]]


def fit_and_encode(task: tuple[Encoder, Shared[list[Array]], Array, int]) -> Array | Exception:
    """Every image's vector, from an encoder that is fitted on some rows with a seed."""
    encoder, descriptors, rows, seed = task
    try:
        state = encoder.fit([descriptors.value[row] for row in rows], seed)
        return encode_all(encoder, state, descriptors.value)
    except Exception as error:
        return error


def run_task(task: Task) -> list[Outcome]:
    from sklearn.exceptions import ConvergenceWarning

    # Each cell reports its own. No thread can safely put the filters back, so `run_grid` does it.
    warnings.filterwarnings("ignore", category=ConvergenceWarning)
    fold = None
    outcomes = []
    for cell, classifier in task.cells:
        started = time.perf_counter()
        status, note, scores, inputs, stuck = OK, "", None, None, None
        try:
            fold = fold or _fold(task)
            scores, stuck = _sweep(classifier, fold)
            status, note, inputs = NOT_CONVERGED if stuck else OK, classifier.note, _inputs(fold)
        except NotApplicableError as error:
            status, note = NOT_APPLICABLE, str(error)
        except Exception as error:
            status, note = FAILED, f"{type(error).__name__}: {error}".splitlines()[0]
        seconds = time.perf_counter() - started
        outcomes.append(Outcome(cell, task.split_number, status, note, seconds, scores, inputs, stuck))
    return outcomes


def _fold(task: Task) -> Fold:
    matrices = []
    for values in task.values:
        if isinstance(values, Exception):
            raise values
        matrices.append(values.value)
    train, test = ([matrix[rows] for matrix in matrices] for rows in task.split)
    return Fold(train, test, task.y[task.split.train], task.seed, task.components)


def _inputs(fold: Fold) -> Inputs:
    return Inputs(fold.train.shape[1], max(1, round(sum(scaling.variance for scaling in fold.scalings))), fold.seed)


def _sweep(classifier: Classifier, fold: Fold) -> tuple[Array, Params | None]:
    """Every candidate's scores, in the order of `candidates`, and one that did not converge, if any."""
    from sklearn import config_context

    with config_context(assume_finite=True):  # the store holds finite values only
        scored = list(classifier.sweep(fold))
    tried = [each.params for each in scored]
    scores = np.array([scored[tried.index(params)].scores for params in classifier.candidates], np.float32)
    if not np.isfinite(scores).all():
        raise FloatingPointError("the classifier gave NaN or infinity")
    return scores, next((each.params for each in scored if not each.converged), None)
