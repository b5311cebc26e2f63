"""Run classifiers over sets of features, on given splits. Finished cells are cached."""

import secrets
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np

from ..encoding import encode_all
from ..hashing import digest
from ..parallel import progress_bar, run_tasks
from ..plugin import Array, Encoder
from ..store import Archive
from . import memory as budget
from .blocks import Block
from .classifiers import Classifier, NotApplicableError, Params
from .folds import Fold
from .plan import Plan, Split
from .runs import CELLS

BENCH_VERSION = 2
"""Part of every cell's key. Raise it when scaling or a classifier's code changes any prediction."""
OK, NOT_CONVERGED, NOT_APPLICABLE, FAILED = "ok", "not converged", "n/a", "failed"

Fusion: TypeAlias = tuple[Block, ...]


@dataclass
class Cell:
    """One classifier on one set of features."""

    features: str
    classifier: str
    key: str
    candidates: list[Params]
    status: str = OK
    note: str = ""
    seconds: float = 0.0
    scores: Array | None = None
    """`(candidates, scored rows, classes)`, the rows being those of every split in turn."""
    cached: bool = False

    def to_record(self) -> dict[str, Any]:
        about = {"status": self.status, "note": self.note, "seconds": self.seconds}
        return {"about": about} | ({} if self.scores is None else {"scores": self.scores})

    def restore(self, archive: Archive) -> Self:
        if record := archive.shelf(CELLS, self.key).get():
            vars(self).update(record["about"], scores=record.get("scores"), cached=True)
        return self


class _Outcome(NamedTuple):
    """One cell's part in one split."""

    cell: int
    split: int
    status: str
    note: str
    seconds: float
    scores: Array | None = None


@dataclass(frozen=True)
class _Task:
    split_number: int
    split: Split
    values: list[Array | Exception]
    components: list[int | None]
    y: Array
    seed: int
    memory: int
    cells: list[tuple[int, Classifier]] = field(default_factory=list)


def fusion_name(fusion: Fusion) -> str:
    return "+".join(block.name for block in fusion)


def run_grid(
    archive: Archive,
    plan: Plan,
    splits: Sequence[Split],
    pairs: Sequence[tuple[Fusion, Classifier]],
    *,
    memory: int = budget.DEFAULT,
    jobs: int | None = None,
    progress: bool = False,
) -> list[Cell]:
    """A cell for each pair. One that fails is marked, and the rest go on."""
    blocks = dict.fromkeys(block for fusion, _ in pairs for block in fusion)
    labelled = digest(plan.y[np.concatenate([side for split in splits for side in split])].tolist())
    seen = {block: _rows_digest(plan, block, splits) for block in blocks}
    cells = []
    for fusion, classifier in pairs:
        identity = classifier.identity or secrets.token_hex(16)
        key = digest(BENCH_VERSION, labelled, [seen[block] for block in fusion], identity, plan.scheme.seed)[:32]
        cells.append(Cell(fusion_name(fusion), classifier.name, key, classifier.candidates).restore(archive))
    todo = {number: pair for number, pair in enumerate(pairs) if not cells[number].cached}
    if not todo:
        return cells

    # Imported before threads start, so that the limit on native threads covers its libraries.
    import sklearn.svm  # noqa: F401
    from sklearn.exceptions import ConvergenceWarning

    parts: dict[int, list[_Outcome]] = {number: [] for number in todo}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # each cell reports its own
        needed = dict.fromkeys(block for fusion, _ in todo.values() for block in fusion)
        encoded = {
            block: _encode(plan, block, block.encoder, splits, jobs, progress) for block in needed if block.encoder
        }
        results = run_tasks(_run, _tasks(plan, splits, todo, encoded, memory), jobs, ordered=False)
        with closing(results), progress_bar("benching", len(todo) * len(splits), "fit", show=progress) as bar:
            for outcome in (outcome for outcomes in results for outcome in outcomes):
                parts[outcome.cell].append(outcome)
                if len(parts[outcome.cell]) == len(splits):
                    _finish(archive, cells[outcome.cell], parts.pop(outcome.cell))
                bar.update()
    return cells


def _rows_digest(plan: Plan, block: Block, splits: Sequence[Split]) -> str:
    sides = (side for split in splits for side in plan.with_copies(split, block.copies))
    keys = ["".join(block.keys[row] for row in side.tolist()) for side in sides]
    return digest([block.on(split).version for split in splits], block.components, keys)


def _encode(
    plan: Plan, block: Block, encoder: Encoder, splits: Sequence[Split], jobs: int | None, progress: bool
) -> list[Array | Exception]:
    """For each split, every image's vector, from an encoder that saw only that split's training images."""
    descriptors, seed = block.load(), plan.scheme.seed
    trainings = [split.train for split in (splits if encoder.learns else splits[:1])]
    matrices = []
    with progress_bar(f"encoding {block.name}", len(trainings), "fold", show=progress) as bar:
        for matrix in run_tasks(_fit_and_encode, [(encoder, descriptors, rows, seed) for rows in trainings], jobs):
            matrices.append(matrix)
            bar.update()
    return matrices if encoder.learns else matrices * len(splits)


def _fit_and_encode(task: tuple[Encoder, list[Array], Array, int]) -> Array | Exception:
    encoder, descriptors, rows, seed = task
    try:
        return encode_all(encoder, encoder.fit([descriptors[row] for row in rows], seed), descriptors)
    except Exception as error:
        return error


def _tasks(
    plan: Plan,
    splits: Sequence[Split],
    todo: dict[int, tuple[Fusion, Classifier]],
    encoded: dict[Block, list[Array | Exception]],
    memory: int,
) -> Iterator[_Task]:
    """One fusion at a time, so that only its features are in memory, and its longest tasks first."""
    teams: dict[Fusion, dict[str, list[tuple[int, Classifier]]]] = {}
    for number, (fusion, classifier) in todo.items():
        teams.setdefault(fusion, {}).setdefault(classifier.team, []).append((number, classifier))
    for fusion in sorted(teams, key=len, reverse=True):
        load = cache(lambda block: block.load())
        values = [encoded.get(block) or [load(block.on(split)) for split in splits] for block in fusion]
        copies = fusion[0].copies
        components = [block.components for block in fusion]
        for team in sorted(teams[fusion].values(), key=lambda team: -team[0][1].cost):
            for number, split in enumerate(splits):
                yield _Task(
                    number,
                    plan.with_copies(split, copies),
                    [each[number] for each in values],
                    components,
                    np.tile(plan.y, copies + 1),
                    plan.scheme.seed,
                    memory,
                    team,
                )


def _run(task: _Task) -> list[_Outcome]:
    fold = None
    outcomes = []
    for cell, classifier in task.cells:
        started = time.perf_counter()
        status, note, scores = OK, "", None
        try:
            fold = fold or _fold(task)
            scores, stuck = _sweep(classifier, fold)
            if stuck:
                setting = ", ".join(f"{key}={value}" for key, value in stuck.items())
                status, note = NOT_CONVERGED, f"stopped at the iteration limit with {setting}"
        except NotApplicableError as error:
            status, note = NOT_APPLICABLE, str(error)
        except Exception as error:
            status, note = FAILED, f"{type(error).__name__}: {error}".splitlines()[0]
        outcomes.append(_Outcome(cell, task.split_number, status, note, time.perf_counter() - started, scores))
    return outcomes


def _fold(task: _Task) -> Fold:
    matrices = []
    for values in task.values:
        if isinstance(values, Exception):
            raise values
        matrices.append(values)
    train, test = ([matrix[rows] for matrix in matrices] for rows in task.split)
    return Fold(train, test, task.y[task.split.train], task.seed, task.components, task.memory)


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


def _finish(archive: Archive, cell: Cell, outcomes: list[_Outcome]) -> None:
    outcomes.sort(key=lambda outcome: outcome.split)
    worst = max(outcomes, key=lambda outcome: [OK, NOT_CONVERGED, NOT_APPLICABLE, FAILED].index(outcome.status))
    cell.status, cell.note = worst.status, worst.note
    cell.seconds = sum(outcome.seconds for outcome in outcomes)
    if worst.scores is not None:
        cell.scores = np.concatenate([outcome.scores for outcome in outcomes], axis=1)
    if cell.status != FAILED:  # the cause may pass, as a lack of memory does
        archive.shelf(CELLS, cell.key).put(cell.to_record())
