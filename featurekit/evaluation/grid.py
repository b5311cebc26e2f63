"""Run classifiers over sets of features, on given splits. Finished cells are cached."""

import secrets
import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import distributions
from itertools import chain, groupby
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np

from ..hashing import digest
from ..parallel import Shared, job_count, progress_bar, run_tasks
from ..plugin import Array, Encoder
from ..store import Archive
from .blocks import Block
from .budget import Budget
from .classifiers import Classifier, Params
from .classifiers.description import Description, Inputs, assignments, in_grid_units
from .classifiers.sizing import within
from .memory import DEFAULT
from .plan import Plan, Split
from .runs import CELLS
from .tasks import FAILED, NOT_APPLICABLE, NOT_CONVERGED, OK, Outcome, Task, Values, fit_and_encode, run_task

BENCH_VERSION = 3
"""Part of every cell's key. Raise it when scaling or a classifier's code changes any prediction."""
_LIBRARIES = ("featurekit", "numpy", "scipy", "scikit-learn", "xgboost", "xgboost-cpu")

__all__ = ["BENCH_VERSION", "FAILED", "NOT_CONVERGED", "OK", "Cell", "Fusion", "libraries", "run_grid"]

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
    inputs: Inputs | None = None
    """The widest that any split gave the classifier."""
    descriptions: list[Description] = field(default_factory=list)
    """Each candidate in its library's terms. A cell with no scores has none, nor has a run saved by 0.2.0."""

    def description(self, candidate: int) -> Description | None:
        return self.descriptions[candidate] if len(self.descriptions) == len(self.candidates) else None

    def setting(self, candidate: int) -> str:
        """What sets a candidate apart from the cell's others, in its library's terms."""
        if self.description(candidate):
            return assignments(_varied([each.settings for each in self.descriptions], candidate))
        return in_grid_units(_varied(self.candidates, candidate))

    def describe(self, classifier: Classifier) -> None:
        if self.inputs:
            self.descriptions = [classifier.describe(params, self.inputs) for params in self.candidates]

    def to_record(self) -> dict[str, Any]:
        about = {"status": self.status, "note": self.note, "seconds": self.seconds, "inputs": self.inputs}
        return {"about": about} | ({} if self.scores is None else {"scores": self.scores})

    def restore(self, archive: Archive) -> Self:
        if record := archive.shelf(CELLS, self.key).get():
            vars(self).update(record["about"], scores=record.get("scores"), cached=True)
            self.inputs = self.inputs and Inputs(*self.inputs)
        return self


def _varied(settings: Sequence[Params], chosen: int) -> Params:
    return {key: value for key, value in settings[chosen].items() if any(other[key] != value for other in settings)}


class _Team(NamedTuple):
    """Classifiers that share a task on each split, with the numbers of their cells."""

    fusion: Fusion
    cells: list[tuple[int, Classifier]]


def libraries() -> dict[str, str]:
    """The versions that a run cites. They are part of every cell's key, so no score comes from another."""
    return {name: found.version for name in _LIBRARIES for found in distributions(name=name)}


def fusion_name(fusion: Fusion) -> str:
    return "+".join(block.name for block in fusion)


def run_grid(
    archive: Archive,
    plan: Plan,
    splits: Sequence[Split],
    pairs: Sequence[tuple[Fusion, Classifier]],
    *,
    memory: int = DEFAULT,
    jobs: int | None = None,
    progress: bool = False,
) -> list[Cell]:
    """A cell for each pair. One that fails is marked, and the rest go on."""
    blocks = dict.fromkeys(block for fusion, _ in pairs for block in fusion)
    labelled = digest(plan.y[np.concatenate([side for split in splits for side in split])].tolist())
    seen = {block: _rows_digest(plan, block, splits) for block in blocks}
    # `fit` trains on the whole dataset. Deciding by that, not by these splits, gives it, the validation and the final
    # test the same solver.
    most = len(plan.rows(plan.datasets[0]))
    pairs = [(fusion, within(each, most * (fusion[0].copies + 1), memory)) for fusion, each in pairs]
    code, cells = [BENCH_VERSION, libraries()], []
    for fusion, classifier in pairs:
        identity = classifier.identity or secrets.token_hex(16)
        key = digest(code, labelled, [seen[block] for block in fusion], identity, plan.scheme.seed)[:32]
        cells.append(Cell(fusion_name(fusion), classifier.name, key, classifier.candidates).restore(archive))
        cells[-1].describe(classifier)
    parts: dict[int, list[Outcome]] = {number: [] for number, cell in enumerate(cells) if not cell.cached}
    if not parts:
        return cells

    teams = _teams({number: pairs[number] for number in parts})
    encoders = {block: block.encoder for team in teams for block in team.fusion if block.encoder}
    budget = Budget(plan, splits, encoders, sum(len(cell.candidates) for cell in cells), memory, job_count(jobs))
    waves = budget.waves([(team.fusion, [classifier for _, classifier in team.cells]) for team in teams])

    import sklearn.svm  # noqa: F401  (before threads start, so that the limit on native threads covers its libraries)

    encoded = {block: _encode(plan, block, encoder, splits, budget, progress) for block, encoder in encoders.items()}
    with warnings.catch_warnings(), progress_bar("benching", len(parts) * len(splits), "fit", show=progress) as bar:
        for some, count in waves:
            tasks = _tasks(plan, splits, teams[some], encoded)
            with closing(run_tasks(run_task, tasks, count, ordered=False, remote=True)) as results:
                for outcome in chain.from_iterable(results):
                    parts[outcome.cell].append(outcome)
                    if len(parts[outcome.cell]) == len(splits):
                        _finish(archive, cells[outcome.cell], pairs[outcome.cell][1], parts.pop(outcome.cell))
                    bar.update()
    return cells


def _rows_digest(plan: Plan, block: Block, splits: Sequence[Split]) -> str:
    sides = (side for split in splits for side in plan.with_copies(split, block.copies))
    keys = ["".join(block.keys[row] for row in side.tolist()) for side in sides]
    return digest([block.on(split).version for split in splits], block.components, keys)


def _teams(todo: dict[int, tuple[Fusion, Classifier]]) -> list[_Team]:
    """One fusion after another, and its longest tasks first."""
    teams: dict[Fusion, dict[str, _Team]] = {}
    for number, (fusion, classifier) in todo.items():
        teams.setdefault(fusion, {}).setdefault(classifier.team, _Team(fusion, [])).cells.append((number, classifier))
    return [
        team
        for fusion in sorted(teams, key=len, reverse=True)
        for team in sorted(teams[fusion].values(), key=lambda team: -team.cells[0][1].cost)
    ]


def _encode(
    plan: Plan, block: Block, encoder: Encoder, splits: Sequence[Split], budget: Budget, progress: bool
) -> list[Values]:
    """For each split, every image's vector, from an encoder that saw only that split's training images."""
    descriptors = Shared(block.load())
    tasks = [
        (encoder, descriptors, split.train, plan.scheme.seed) for split in (splits if encoder.learns else splits[:1])
    ]
    matrices: list[Values] = []
    with progress_bar(f"encoding {block.name}", len(tasks), "fold", show=progress) as bar:
        for matrix in run_tasks(fit_and_encode, tasks, budget.encoding_jobs(block, descriptors.value), remote=True):
            matrices.append(matrix if isinstance(matrix, Exception) else Shared(matrix))
            bar.update()
    return matrices if encoder.learns else matrices * len(splits)


def _tasks(
    plan: Plan, splits: Sequence[Split], teams: Sequence[_Team], encoded: dict[Block, list[Values]]
) -> Iterator[Task]:
    """A fusion's features are loaded when its first task is asked for, and go with its last."""
    for fusion, together in groupby(teams, lambda team: team.fusion):
        load = cache(lambda block: Shared(block.load()))
        values = [encoded.get(block) or [load(block.on(split)) for split in splits] for block in fusion]
        copies, components = fusion[0].copies, [block.components for block in fusion]
        y = np.tile(plan.y, copies + 1)
        for team in together:
            for number, split in enumerate(splits):
                here = [each[number] for each in values]
                yield Task(number, plan.with_copies(split, copies), here, components, y, plan.scheme.seed, team.cells)


def _finish(archive: Archive, cell: Cell, classifier: Classifier, outcomes: list[Outcome]) -> None:
    outcomes.sort(key=lambda outcome: outcome.split)
    worst = max(outcomes, key=lambda outcome: [OK, NOT_CONVERGED, NOT_APPLICABLE, FAILED].index(outcome.status))
    cell.status, cell.note = worst.status, worst.note
    cell.seconds = sum(outcome.seconds for outcome in outcomes)
    if worst.scores is not None:
        cell.scores = np.concatenate([outcome.scores for outcome in outcomes], axis=1)
        cell.inputs = max(outcome.inputs for outcome in outcomes if outcome.inputs)
        cell.describe(classifier)
    if worst.stuck:
        setting = cell.setting(cell.candidates.index(worst.stuck))
        stopped = "stopped at the iteration limit" + f" with {setting}" * bool(setting)
        cell.note = "; ".join(filter(None, [stopped, worst.note]))
    if cell.status != FAILED:  # the cause may pass, as a lack of memory does
        archive.shelf(CELLS, cell.key).put(cell.to_record())
