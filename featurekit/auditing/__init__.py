"""The audit: copies, leaks, and how well the label is predicted from what cannot be disease."""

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
    """Look for duplicates, leaks between splits and datasets, and shortcuts to the label.

    Parameters
    ----------
    store : Store, str or Path, default=None
        The store. By default, `$FEATUREKIT_STORE` or `featurekit-store`.
    dataset : str, default=None
        The dataset to audit. By default, the store's main one.
    external : str, default=None
        The dataset to compare it with. By default, every other dataset of the store.
    folds : int, default=5
        Folds of cross-validation for the controls. To compare scores, use the splits of the bench.
    repeats : int, default=1
        How many times the splitting is repeated.
    holdout : float, default=None
        Score on this share of the groups, instead of on folds.
    by_source : bool, default=False
        Leave out one source at a time, instead of using folds.
    seed : int, default=0
        Seed of the splits, and of the sample that is taken of a large dataset.
    jobs : int, default=None
        Cores to use. By default, all.
    progress : bool, default=True
        Show progress bars.

    Returns
    -------
    Audit
        The findings, gravest first. Data that allows no folds gives a finding, and no error.

    Raises
    ------
    SpecError
        If an argument is not allowed, or `external` is the audited dataset.
    FeaturekitError
        If the store or a dataset does not exist.

    Examples
    --------
    >>> audit = fk.audit(store, folds=2)
    >>> [finding.title for finding in audit.findings if finding.kind == "exact-copies"]
    ['No exact copies']
    """
    scheme = Scheme(folds, repeats, holdout, by_source, seed)
    jobs = job_count(jobs)
    archive = open_archive(store)
    audited = records.current(archive, dataset, jobs, progress=progress)
    require(external != audited.name, f"'{external}' cannot be compared with itself; name another dataset")
    names = [external] if external else [name for name in records.dataset_names(archive) if name != audited.name]
    others = [records.current(archive, name, jobs, progress=progress) for name in names]
    findings = [
        metadata.sources(audited),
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
    scorer = Scorer(archive, dataset, plan, jobs, progress)
    yield from pictures(scorer)
    yield from metadata.metadata(scorer)
