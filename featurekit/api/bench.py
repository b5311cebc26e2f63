"""`open`, and the calls that run a bench or read its saved runs."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..datasets import records
from ..features.opening import PathLike, as_list, uses_store
from ..features.snapshot_records import at_snapshot
from ..support.cluster import cluster
from .store import Store

if TYPE_CHECKING:
    import pandas as pd

    from .results import BenchResult


def open(path: PathLike | None = None) -> Store:
    """Open a store. Nothing is written until something is added to it.

    Parameters
    ----------
    path : str or path, default=None
        The store's folder; by default `FEATUREKIT_STORE`, or `./featurekit-store`.

    Returns
    -------
    Store

    Raises
    ------
    StoreError
        If the store is damaged, or needs a newer featurekit.

    Examples
    --------
    >>> fk.open("featurekit-store").datasets
    ['main', 'other']
    """
    return Store(path)


@uses_store
def bench(
    store: PathLike | None = None,
    *,
    grid: PathLike | None = None,
    features: str | Sequence[str] = (),
    classifiers: Any = (),
    dataset: str | None = None,
    snapshot: str | None = None,
    external: str | Sequence[str] | None = None,
    test_all: bool = False,
    target: str | None = None,
    positive: str | None = None,
    metric: str | None = None,
    sensitivity: float | None = None,
    specificity: float | None = None,
    balance: str | None = None,
    name: str | None = None,
    overwrite: bool = False,
    folds: int = 5,
    repeats: int = 1,
    holdout: float | None = None,
    by_source: bool = False,
    pca: int | None = None,
    select: str | None = None,
    keep: int | Sequence[int] | None = None,
    augment: int = 0,
    control: bool = True,
    memory: float | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: bool = True,
) -> "BenchResult":
    """Cross-validate classifiers on stored features, rank them, and save the run in the store.

    Parameters
    ----------
    store : Store, str or path, default=None
        The store; by default `FEATUREKIT_STORE`, or `./featurekit-store`.
    grid : str or path, default=None
        `"all"`, which is the default, or a TOML file that lists features and classifiers.
    features : str or list of str, default=()
        Specs, such as `resnet50+brisk`, to use instead of those in `grid`.
    classifiers : classifier or list of them, default=()
        The classifiers to use instead of those in `grid`. Each is a name, `{name: {hyperparameter: values}}`, a
        scikit-learn estimator, or `(estimator, {parameter: values})`.
    dataset : str, default=None
        A dataset of the store; by default `main`.
    snapshot : str, default=None
        Use the images, labels, groups and feature versions that this snapshot recorded.
    external : str or list of str, default=None
        Other datasets of the store, each of which is scored as an external cohort. The first gives the primary result.
    test_all : bool, default=False
        Score every entry on the test data, not only the selected model. Do not choose a model by those scores, because
        that would bias them.
    target : str, default=None
        Predict this class or finding against all the others, or predict this column. The folds stay the same.
    positive : str, default=None
        The positive class, in place of the dataset's.
    metric : str, default=None
        The primary metric, which ranks the entries. For classes, `balanced_accuracy`, `auc`, `average_precision` or
        `accuracy`. For findings, `auc`, `average_precision` or `balanced_accuracy`. For numbers, `mae`, `rmse`, `r2` or
        `correlation`. The first of each is the default.
    sensitivity, specificity : float, default=None
        Choose the threshold that gives this sensitivity or this specificity in cross-validation, such as 0.9. Give only
        one of them.
    balance : str, default=None
        Weight the images, in training and in scoring, so that this column cannot predict the label.
    name : str, default=None
        Keep the run under this name, for the `run` argument of `report`, `fit` and `compare`.
    overwrite : bool, default=False
        Replace another bench that has this name.
    folds : int, default=5
        The number of cross-validation folds.
    repeats : int, default=1
        Repeat the cross-validation this many times, with different folds.
    holdout : float, default=None
        Hold out this proportion of the images, such as 0.2, instead of using folds.
    by_source : bool, default=False
        Leave out one source at a time, in place of folds.
    pca : int, default=None
        Keep this many principal components of each feature set.
    select : {"anova", "mrmr", "lasso"}, default=None
        Select columns of each feature set by this method, within each training fold and before any PCA.
    keep : int or list of int, default=None
        The numbers of columns to select. They are tuned like any hyperparameter. By default, 5, 10, 20 and 50.
    augment : int, default=0
        Also train on this many stored augmentations of each image.
    control : bool, default=True
        Also score a shortcut baseline: an 8×8 thumbnail, which is too coarse to show fine signs of disease.
    memory : float, default=None
        The memory budget in gigabytes; by default 8.
    seed : int, default=0
        Seed of every random choice.
    jobs : int, default=None
        Cores to use; by default, all.
    scheduler : str, default=None
        The address of a Dask scheduler to run on, such as `tcp://HOST:8786`.
    progress : bool, default=True
        Show progress bars.

    Returns
    -------
    BenchResult
        The leaderboard, and the selected model's scores and predictions.

    Raises
    ------
    SpecError
        If an argument, a spec or a classifier is wrong.
    FeaturekitError
        If features are not extracted, there are too few labelled images for the folds, or the class names of an
        external cohort do not match the training classes.

    Examples
    --------
    >>> result = fk.bench(store, features="resnet50", classifiers="softmax")
    >>> 0 <= result.headline.score <= 1
    True
    """
    arguments = dict(locals())
    from ..evaluation import saved_runs
    from ..evaluation.benching import bench_grid
    from ..evaluation.options import BenchOptions
    from ..learning.estimators import choose, read_grid
    from .results import BenchResult

    options = BenchOptions.from_arguments(arguments)
    saved_runs.require_name(name)
    grid_features, grid_classifiers = ([], []) if grid in (None, "all") else read_grid(Path(str(grid)))
    estimators = choose(_as_classifier_list(classifiers)) or grid_classifiers
    archive = at_snapshot(Store(store).archive, snapshot)
    names = [dataset, *as_list(external or None)]
    datasets = [records.current(archive, each, jobs, progress=progress) for each in names]
    with cluster(scheduler):
        run = bench_grid(archive, datasets, as_list(features) or grid_features, estimators, options)
    saved_runs.save(run, name, overwrite=overwrite)
    return BenchResult(run)


def _as_classifier_list(classifiers: Any) -> Sequence[Any]:
    """Put a single classifier in a list. An `(estimator, grid)` pair is a single classifier."""
    if not isinstance(classifiers, list | tuple):
        return [classifiers]
    is_pair = isinstance(classifiers, tuple) and len(classifiers) == 2 and hasattr(classifiers[0], "fit")
    return [classifiers] if is_pair and isinstance(classifiers[1], Mapping) else classifiers


@uses_store
def runs(store: PathLike | None = None) -> "pd.DataFrame":
    """List the saved runs of a store, oldest first.

    Parameters
    ----------
    store : Store, str or path, default=None
        The store; by default `FEATUREKIT_STORE`, or `./featurekit-store`.

    Returns
    -------
    pandas.DataFrame
        For each, `run` is its name or id, which `Store.run` takes; the other columns give its task and its primary
        result.

    Raises
    ------
    FeaturekitError
        If there is no store at this path.

    Examples
    --------
    >>> len(fk.runs(store)) > 0
    True
    """
    import pandas as pd

    from ..evaluation import saved_runs

    archive = Store(store).archive
    records.require_names(archive)
    return pd.DataFrame(saved_runs.summaries(archive))


@uses_store
def compare(
    first: str | int,
    second: str | int,
    *,
    store: PathLike | None = None,
    run: str | None = None,
    metric: str | Sequence[str] = (),
    jobs: int | None = None,
) -> "pd.DataFrame":
    """Test the difference between two entries of a saved run, as `BenchResult.compare` does.

    Parameters
    ----------
    first, second : str or int
        Leaderboard entries, as `"FEATURES / CLASSIFIER"` or as their ranks (1 is the best).
    store : Store, str or path, default=None
        The store; by default `FEATUREKIT_STORE`, or `./featurekit-store`.
    run : str, default=None
        The name or id of a saved run; by default, the latest.
    metric : str or list of str, default=()
        By default, those that the leaderboard shows.
    jobs : int, default=None
        Cores to use; by default, all.

    Returns
    -------
    pandas.DataFrame
        For each `on` and `metric`: `first`, `second`, their `difference` from `low` to `high`, and `p`.

    Raises
    ------
    SpecError
        If there is no such run, entry or metric.

    Examples
    --------
    >>> result = fk.bench(store, features=["lbp", "resnet50"], classifiers="softmax", name="pair")
    >>> fk.compare("lbp", "resnet50", store=store, run="pair", metric="auc")["on"].tolist()
    ['validation']
    """
    from ..evaluation import saved_runs
    from .results import BenchResult

    return BenchResult(saved_runs.load(Store(store).archive, run)).compare(first, second, metric=metric, jobs=jobs)
