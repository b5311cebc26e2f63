"""Score a run's selected model on the labels as they were before any review.

Reviewers look hardest where the model disagrees, so their corrections and exclusions tend to raise its score.
"""

from collections.abc import Sequence

from ..datasets.dataset import Dataset
from .benching import Contender, plan_bench, run_bench
from .entries import estimator_of
from .fusions import Member
from .options import BenchOptions
from .run import Run, unchanged_set
from .selecting import KEEP


def on_original_labels(run: Run, datasets: Sequence[Dataset], jobs: int | None) -> Run:
    """Bench the selected model again, with the original labels and those excluded images that have features."""
    entry = run.winner
    setup = run.setup
    members = tuple(Member(unchanged_set(run.archive, benched), benched.components) for benched in entry.cell.sets)
    originals = []
    for dataset in map(Dataset.before_review, datasets):
        missing = {row for member in members for row in member.stored.coverage(dataset).missing}
        originals.append(dataset.subset([row for row in range(len(dataset)) if row not in missing]))
    options = BenchOptions(
        target=run.plan.question,
        splits=run.plan.scheme,
        select=setup.select,
        keep=entry.params.get(KEEP) if setup.select else None,
        augment=setup.augment,
        control=False,
        memory=setup.memory / 1e9,
        jobs=jobs,
    )
    estimator = estimator_of(run, entry).only(entry.cell.estimator_params(entry.candidate))
    return run_bench(plan_bench(run.archive, originals, options), [Contender(members, estimator)])
