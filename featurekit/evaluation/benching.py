"""Plan a bench and run it. `fk.bench`, `fk.run`, recipes and `fk.train_cnn` all go this way.

A fusion is one or more feature sets side by side, and each set is one of its members. A block is a member's values for
the plan's images. A cell holds the scores of one estimator on one fusion.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from ..datasets.dataset import Dataset, oversized_group
from ..learning.estimators import ESTIMATORS, defaults, for_task
from ..learning.estimators.base import Estimator
from ..learning.estimators.softmax import NETWORK
from ..learning.steps import default_steps
from ..store import Archive
from ..support.errors import FeaturekitWarning, require
from .cells import Cell
from .cohorts.label_matching import posed_datasets
from .default_model import default_estimator, is_default
from .fusions import Member, Members, every_fusion, named_fusions
from .grid import BENCH_VERSION, Fusion, libraries, run_grid
from .grid_inputs import Block, cheapest_control, own_softmax, stored_block
from .options import BenchOptions, TargetOptions
from .plan import Plan, Split
from .ranking import LeaderboardEntry
from .run import Run, Setup
from .selecting import with_keeps
from .splits import checked
from .study_design import make_plan


class Contender(NamedTuple):
    """One estimator on one fusion of feature sets. Once it is scored, it is an entry of the leaderboard."""

    members: Members
    estimator: Estimator


@dataclass(frozen=True)
class PlannedBench:
    """The images and the splits of a bench. They are fixed before any features are chosen, or any network trained."""

    archive: Archive
    datasets: Sequence[Dataset]
    """The dataset to bench and then any external cohorts, each with the labels that are to be predicted."""
    plan: Plan
    options: BenchOptions
    corrected: int = 0
    """The number of images that reviewers had relabelled, labelled or excluded."""

    def score(self, splits: Sequence[Split], pairs: Sequence[tuple[Fusion, Estimator]]) -> list[Cell]:
        """Return a cell for each estimator and its blocks of features."""
        options = self.options
        return run_grid(
            self.archive,
            self.plan,
            splits,
            pairs,
            memory=options.memory_bytes,
            jobs=options.jobs,
            progress=options.progress,
        )


def plan_bench(archive: Archive, datasets: Sequence[Dataset], options: BenchOptions) -> PlannedBench:
    """Choose the images and the splits for the first dataset, with any others as external cohorts."""
    dataset, *cohorts = datasets
    sentence = oversized_group(dataset)
    if sentence:
        warnings.warn(sentence, FeaturekitWarning, stacklevel=2)
    plan = make_plan(archive, dataset, options.splits, *cohorts, question=options.target, jobs=options.jobs)
    counts = [each.review_counts() for each in datasets]
    corrected = sum(own[kind] for own in counts for kind in ("relabelled", "labelled", "excluded"))
    return PlannedBench(archive, posed_datasets(options.target or TargetOptions(), datasets), plan, options, corrected)


def run_bench(bench: PlannedBench, contenders: Sequence[Contender]) -> Run:
    """Score every contender on the same images, and then score the best one, or all, on any test data."""
    bench = _on_common_images(bench, contenders)
    plan, options = bench.plan, bench.options
    pairs = with_blocks(bench, contenders)
    baselines = []
    if options.control:
        baselines.append(((cheapest_control(bench.archive, plan),), ESTIMATORS["svm-rbf"].for_task(plan.target.task)))
    cells = bench.score(plan.splits, [*pairs, *baselines])
    baseline = cells.pop() if baselines else None

    setup = Setup(
        options.pca,
        options.augment,
        options.memory_bytes,
        BENCH_VERSION,
        libraries(),
        select=options.selector.name if options.selector else None,
        keep=options.keeps,
        snapshot=bench.archive.snapshot,
        corrected=bench.corrected,
    )
    rows = sorted(needed_rows(plan, pairs))
    run = Run(plan, cells, baseline, tested={}, setup=setup, archive=bench.archive, needed_rows=rows)
    run.estimators = {estimator.name: estimator for _, estimator in contenders}
    entries = run.entries if options.test_all else [run.winner]  # this raises if no cell has a score
    if plan.tests:
        pair_of = {id(cell): pair for cell, pair in zip(cells, pairs, strict=True)}
        run.tested = final_cells(bench, entries, [pair_of[id(entry.cell)] for entry in entries])
        run.predicted()  # this raises if the selected model failed on the test data
    return run


def with_blocks(bench: PlannedBench, contenders: Sequence[Contender]) -> list[tuple[Fusion, Estimator]]:
    """Pair each contender's estimator with its blocks of features. Contenders share the blocks that they can."""
    options = bench.options

    @cache
    def block_of(member: Member, *, logits: bool) -> Block:
        make = partial(stored_block, bench.archive, member.stored, bench.plan, bench.datasets, name=member.name)
        if logits:  # the network's last layer is already trained, so it takes neither steps nor augmentations
            return make(logits=True)
        steps = default_steps(member.components or options.pca, options.selector, member.stored.summary_columns)
        return make(steps=steps, augmentations=options.augment)

    pairs = []
    for members, estimator in contenders:
        fusion = tuple(block_of(member, logits=estimator is NETWORK) for member in members)
        is_selected = options.select and estimator is not NETWORK
        pairs.append((fusion, with_keeps(estimator, options.keeps) if is_selected else estimator))
    return pairs


def final_cells(
    bench: PlannedBench, entries: Sequence[LeaderboardEntry], pairs: Sequence[tuple[Fusion, Estimator]]
) -> dict[str, Cell]:
    """Fit each entry's best candidate on all the training data, and score the test data, for `Run.tested`."""
    chosen = [(fusion, estimator.only(entry.params)) for (fusion, estimator), entry in zip(pairs, entries, strict=True)]
    cells = bench.score([bench.plan.final], chosen)
    return {entry.cell.key: cell for entry, cell in zip(entries, cells, strict=True)}


def needed_rows(plan: Plan, pairs: Sequence[tuple[Fusion, Estimator]]) -> set[str]:
    """Return the keys of all the stored rows that a bench reads."""
    return {*plan.table["key"], *(key for fusion, _ in pairs for block in fusion for key in block.keys)}


def _on_common_images(bench: PlannedBench, contenders: Sequence[Contender]) -> PlannedBench:
    """Leave out each image that lacks a row of some feature set, so that all contenders are scored alike."""
    plan = bench.plan
    for stored in dict.fromkeys(member.stored for members, _ in contenders for member in members):
        present = [np.isin(plan.rows(dataset.name), stored.usable_rows(dataset)) for dataset in bench.datasets]
        plan = plan.without(~np.concatenate(present), f"no {stored.spec} features")
    return replace(bench, plan=checked(plan))


def every_contender(
    bench: PlannedBench, fusions: Sequence[Members], estimators: Sequence[Estimator]
) -> list[Contender]:
    """Pair each estimator with each fusion. A network's own softmax goes with that network alone."""
    plan = bench.plan
    contenders = []
    for members in fusions:
        is_alone = len(members) == 1 and not members[0].components and plan.target.has_classes
        has_softmax = is_alone and own_softmax(bench.archive, members[0].stored, plan.classes)
        contenders += [Contender(members, each) for each in estimators if has_softmax or each is not NETWORK]
    require(
        bool(contenders),
        f"'{NETWORK.name}' needs a network trained on these classes; add -f cnn:path=FILE, or choose another",
    )
    return contenders


def bench_grid(
    archive: Archive,
    datasets: Sequence[Dataset],
    specs: Sequence[str],
    estimators: Sequence[Estimator],
    options: BenchOptions,
) -> Run:
    """Bench estimators on feature sets. With no specs it takes every stored set, and with no estimators every one."""
    bench = plan_bench(archive, datasets, options)
    task = bench.plan.target.task
    fusions = named_fusions(archive, specs) if specs else every_fusion(archive, bench.datasets, bench.plan)
    if estimators:
        return run_bench(bench, every_contender(bench, fusions, for_task(estimators, task)))
    contenders = every_contender(bench, fusions, [*defaults(task), NETWORK])
    return run_bench(bench, [_with_default_grid(contender, task) for contender in contenders])


def _with_default_grid(contender: Contender, task: str) -> Contender:
    """Give the default model the grid that it has in `run`, and leave any other contender as it is."""
    features = "+".join(member.name for member in contender.members)
    if is_default(features, contender.estimator.name, task):
        return contender._replace(estimator=default_estimator(task))
    return contender
