"""`audit`: look for duplicates, leaks and shortcuts in a dataset."""

from collections.abc import Sequence

from ..auditing.all_checks import run_audit
from ..auditing.check_results import Audit
from ..evaluation.options import BenchOptions
from ..features.opening import PathLike, as_list, open_archive, uses_store


@uses_store
def audit(
    store: PathLike | None = None,
    *,
    dataset: str | None = None,
    external: str | Sequence[str] | None = None,
    target: str | None = None,
    positive: str | None = None,
    metric: str | None = None,
    balance: str | None = None,
    skip: str | Sequence[str] = (),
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
    external : str or list of str, default=None
        Other datasets of the store, to compare it with and to audit as external cohorts. By default, it is compared
        with every other dataset, and none of them is audited.
    target, positive, metric, balance : str, default=None
        What the shortcut baselines predict, and how they are scored, as in `bench`. To compare scores, give those of
        the bench.
    skip : str or list of str, default=()
        Columns not to score, such as one that is a consequence of the disease.
    folds : int, default=5
        The number of cross-validation folds for the shortcut baselines. To compare scores, use the splits of the bench.
    repeats : int, default=1
        How many times the splitting is repeated.
    holdout : float, default=None
        Hold out this proportion of the groups, instead of using folds.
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
        The check results, most serious first. If the data cannot be divided into folds, that is reported as a check
        result and not as an error.

    Raises
    ------
    SpecError
        If an argument is not allowed, a column is unknown, or `external` is the audited dataset.
    FeaturekitError
        If the store or a dataset does not exist.

    Examples
    --------
    >>> audit = fk.audit(store, folds=2)
    >>> [check.title for check in audit.findings if check.kind == "exact-copies"]
    ['No exact duplicates were found']
    """
    options = BenchOptions.from_arguments(locals())
    return run_audit(open_archive(store), dataset, as_list(external or None), as_list(skip), options)
