"""Find an entry on the leaderboard of a finished run, and score it on the test data."""

from collections.abc import Sequence

from ..datasets import records
from ..learning.estimators import is_built_in, named
from ..learning.estimators.base import Estimator
from ..support.errors import FeaturekitError, SpecError
from ..support.text import some
from .benching import Contender, PlannedBench, final_cells, needed_rows, with_blocks
from .cohorts.label_matching import posed_datasets
from .data_changes import compare_with_plan
from .fusions import Member, named_fusions
from .grid import BENCH_VERSION, Fusion
from .options import BenchOptions
from .ranking import LeaderboardEntry
from .run import Run, unchanged_set


def best_row(run: Run, features: str | None, classifier: str | None) -> LeaderboardEntry:
    """Return the best entry that has these features and this classifier. Either may be left open."""
    rows = run.entries
    if features:
        rows = [row for row in rows if row.cell.features == features.strip()] or _with_sets(run, features)
    if classifier:
        wanted = classifier.strip().lower()
        wanted = named(wanted).for_task(run.plan.target.task).name if is_built_in(wanted) else wanted
        rows = [row for row in rows if row.cell.classifier.lower() == wanted]
    if not rows:
        fusions = dict.fromkeys(cell.features for cell in run.cells)
        scored = dict.fromkeys(row.cell.classifier for row in run.entries)
        raise SpecError(
            f"the bench has no score for {' on '.join(filter(None, [classifier, features]))}; "
            f"bench it first, or choose from {some(fusions, 8)} and {some(scored, 12)}"
        )
    return rows[0]


def _with_sets(run: Run, features: str) -> list[LeaderboardEntry]:
    """Return the entries that use the same feature sets as a spec, in any order and spelling."""
    names = {member.name for member in named_fusions(run.archive, [features])[0]}
    return [row for row in run.entries if {benched.name for benched in row.cell.sets} == names]


def find_row(run: Run, row: str | int | None) -> LeaderboardEntry:
    """Find an entry by its place from 1, or as `FEATURES / CLASSIFIER`.

    One of the two names is enough. With no `row`, this is the selected model.
    """
    text = str(1 if row is None else row).strip()
    if text.isdecimal():
        if not 1 <= int(text) <= len(run.entries):
            raise SpecError(f"there is no entry {text}; the leaderboard is ranked from 1 to {len(run.entries)}")
        return run.entries[int(text) - 1]
    features, _, classifier = text.rpartition(" / " if " / " in text else "/")
    known = {each.cell.classifier.lower() for each in run.entries}
    if " / " in text or classifier.strip().lower() in known or is_built_in(classifier.strip().lower()):
        return best_row(run, features, classifier)
    return best_row(run, text, None)


def score_on_test_data(run: Run, entries: Sequence[LeaderboardEntry], jobs: int | None = None) -> None:
    """Fit entries on all the training data, as the selected model was, and add them to `run.tested`."""
    missing = [row for row in entries if row.cell.key not in run.tested and run.plan.tests]
    if not missing:
        return
    remedy = "run the bench again with --test-all"
    own = [row.name for row in missing if not is_built_in(row.cell.classifier)]
    if own:
        raise FeaturekitError(f"{own[0]} is your own estimator, and was not scored on the test data; {remedy}")
    bench, pairs = rebuilt(run, missing, jobs, f", which scored only its selected model on the test data; {remedy}")
    run.tested |= final_cells(bench, missing, pairs)


def rebuilt(
    run: Run, entries: Sequence[LeaderboardEntry], jobs: int | None, remedy: str, *, progress: bool = False
) -> tuple[PlannedBench, list[tuple[Fusion, Estimator]]]:
    """Return the bench of a finished run, and the blocks and the estimator of some entries, to fit them again.

    If the data or the code has changed since, `remedy` ends the error's message.
    """
    plan = run.plan
    archive = run.archive
    setup = run.setup
    datasets = posed_datasets(plan.question, [records.current(archive, name, jobs) for name in plan.datasets])
    changed = FeaturekitError(f"the data or the code has changed since this bench{remedy}")
    has_moved = any(compare_with_plan(plan, dataset).rows != plan.rows(dataset.name) for dataset in datasets)
    if has_moved or setup.bench_version != BENCH_VERSION:
        raise changed
    contenders = [
        Contender(
            tuple(Member(unchanged_set(archive, benched), benched.components) for benched in entry.cell.sets),
            estimator_of(run, entry),
        )
        for entry in entries
    ]
    options = BenchOptions(
        select=setup.select,
        keep=setup.keep,
        augment=setup.augment,
        memory=setup.memory / 1e9,
        jobs=jobs,
        progress=progress,
    )
    bench = PlannedBench(archive, datasets, plan, options)
    pairs = with_blocks(bench, contenders)
    if not needed_rows(plan, pairs) <= set(run.needed_rows):  # a mask or a table's cell is not what it was
        raise changed
    return bench, pairs


def estimator_of(run: Run, entry: LeaderboardEntry) -> Estimator:
    """Return an entry's estimator. A user's own is known only to the Python session that benched it."""
    name = entry.cell.classifier
    if name in run.estimators:
        return run.estimators[name]
    if not is_built_in(name):
        raise FeaturekitError(
            f"{entry.name} is your own estimator, which cannot be stored in a saved run; use the result that fk.bench "
            "returns"
        )
    return named(name).for_task(run.plan.target.task)
