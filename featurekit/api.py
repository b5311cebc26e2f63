"""`open` and `bench`. The command line is a thin layer over them."""

import math
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .datasets import records
from .datasets.dataset import swollen_group
from .features.opening import PathLike, as_list, uses_store
from .plugin import require
from .support.cluster import cluster
from .support.errors import FeaturekitWarning
from .workspace import Store

if TYPE_CHECKING:
    from .reporting.result import BenchResult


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
    external: str | None = None,
    folds: int = 5,
    repeats: int = 1,
    holdout: float | None = None,
    by_source: bool = False,
    pca: int | None = None,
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
        Specs, such as `resnet50+brisk`, in place of the grid's.
    classifiers : classifier or list of them, default=()
        In place of the grid's. Each is a name, `{name: {hyperparameter: values}}`, a scikit-learn estimator,
        or `(estimator, {parameter: values})`.
    dataset : str, default=None
        A dataset of the store; by default `main`.
    external : str, default=None
        Another dataset of the store, on which the winner is scored.
    folds : int, default=5
        The number of cross-validation folds.
    repeats : int, default=1
        Draw the folds this many times.
    holdout : float, default=None
        Score on one held-out share of the images, such as 0.2, in place of folds.
    by_source : bool, default=False
        Leave out one source at a time, in place of folds.
    pca : int, default=None
        Keep this many principal components of each feature set.
    augment : int, default=0
        Also train on this many stored augmentations of each image.
    control : bool, default=True
        Also score an 8×8 thumbnail, which is too coarse to show fine signs of disease.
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
        The leaderboard, and the winner's scores and predictions.

    Raises
    ------
    SpecError
        If an argument, a spec or a classifier is wrong.
    FeaturekitError
        If features are not extracted, or there are too few labelled images for the folds.

    Examples
    --------
    >>> result = fk.bench(store, features="resnet50", classifiers="softmax")
    >>> 0 <= result.headline.score <= 1
    True
    """
    from .evaluation import benching
    from .evaluation.budget import DEFAULT_MEMORY
    from .evaluation.plan import Scheme
    from .learning.estimators import ESTIMATORS, NETWORK, choose, read_grid
    from .reporting.result import BenchResult

    scheme = Scheme(folds, repeats, holdout, by_source, seed)
    require(memory is None or 0 < memory < math.inf, f"memory={memory} is not allowed; give a number of gigabytes")
    budget = DEFAULT_MEMORY if memory is None else round(memory * 1e9)
    settings = benching.Settings(pca=pca, augment=augment, control=control, memory=budget, jobs=jobs, progress=progress)
    grid_features, grid_classifiers = ([], []) if grid in (None, "all") else read_grid(Path(str(grid)))
    is_pair = isinstance(classifiers, tuple) and len(classifiers) == 2 and hasattr(classifiers[0], "fit")
    alone = not isinstance(classifiers, list | tuple) or (is_pair and isinstance(classifiers[1], Mapping))
    chosen, specs = choose([classifiers] if alone else classifiers), as_list(features)
    archive = Store(store).archive
    names = [dataset, external] if external else [dataset]
    datasets = [records.current(archive, name, jobs, progress=progress) for name in names]
    if sentence := swollen_group(datasets[0]):
        warnings.warn(sentence, FeaturekitWarning, stacklevel=3)
    chosen = chosen or grid_classifiers or [*ESTIMATORS.values(), NETWORK]
    with cluster(scheduler):
        return benching.bench(archive, datasets, specs or grid_features, chosen, scheme, settings, BenchResult)
