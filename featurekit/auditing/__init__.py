"""The audit: copies, leaks, and how well the label is told by what cannot be disease."""

from collections.abc import Iterator

from ..datasets import records
from ..datasets.dataset import Dataset
from ..evaluation.plan import Scheme
from ..evaluation.planning import make_plan
from ..features.opening import PathLike, open_archive, uses_store
from ..plugin import require
from ..store import Archive
from ..support.errors import FeaturekitError
from ..support.parallel import job_count
from . import copies, metadata
from .findings import SEVERITIES, Audit, Finding, Pair
from .pictures import pictures
from .scoring import Scorer, training_sample

__all__ = ["Audit", "Finding", "Pair", "audit"]


@uses_store
def audit(
    store: PathLike | None = None,
    *,
    dataset: str | None = None,
    external: str | None = None,
    folds: int = 5,
    repeats: int = 1,
    holdout: float | None = None,
    by_source: bool = False,
    seed: int = 0,
    jobs: int | None = None,
    progress: bool = True,
) -> Audit:
    """Look for copies and shortcuts in a dataset.

    It is compared with `external` or, by default, with every other dataset of the store.
    """
    scheme = Scheme(folds, repeats, holdout, by_source, seed)
    jobs = job_count(jobs)
    archive = open_archive(store)
    audited = records.current(archive, dataset, jobs, progress=progress)
    require(external != audited.name, f"'{external}' cannot be compared with itself; name another dataset")
    names = [external] if external else [name for name in records.dataset_names(archive) if name != audited.name]
    others = [records.current(archive, name, jobs, progress=progress) for name in names]
    findings = [
        *metadata.sources(audited),
        *_controls(archive, audited, scheme, jobs, progress=progress),
        *copies.within(audited),
        *(finding for other in others for finding in copies.between(archive, audited, other, jobs)),
    ]
    findings.sort(key=lambda finding: SEVERITIES.index(finding.severity))
    return Audit(audited.name, len(audited), findings, scheme)


def _controls(archive: Archive, dataset: Dataset, scheme: Scheme, jobs: int, *, progress: bool) -> Iterator[Finding]:
    try:
        plan = training_sample(make_plan(archive, dataset, scheme, jobs=jobs))
    except FeaturekitError as error:
        yield Finding(
            "not-checked", "caution", "No control was scored", f"Folds cannot be made: {error}.", subject="folds"
        )
        return
    scorer = Scorer(archive, plan, jobs, progress)
    yield from pictures(scorer, dataset)
    yield from metadata.metadata(scorer, dataset)
