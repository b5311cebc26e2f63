"""`fk.review`: rank the images that a person should look at."""

import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ..datasets import records
from ..datasets.dataset import Dataset
from ..evaluation.default_model import EXTRACTORS
from ..features.catalogue import stored_sets
from ..features.opening import PathLike, uses_store
from ..features.spec import split_joined
from ..reviewing.features import ReviewFeatures, review_sets
from ..reviewing.opinions import Opinions, opinions_of
from ..reviewing.review import Appearance, Review
from ..support.errors import FeaturekitError, FeaturekitWarning, require
from ..support.runtime import Device
from .extract import add_and_extract
from .store import Store, with_companion

if TYPE_CHECKING:
    import pandas as pd


@uses_store
def review(
    store: PathLike | None = None,
    *,
    folder: PathLike | None = None,
    dataset: str | None = None,
    features: str | None = None,
    seed: int = 0,
    device: Device = "auto",
    jobs: int | None = None,
    progress: bool = True,
    **reading: Any,
) -> "pd.DataFrame":
    """Rank a dataset's images by what may be wrong with them or with their labels.

    Parameters
    ----------
    store : Store, str or path, default=None
        The store; by default `FEATUREKIT_STORE`, or `./featurekit-store`.
    folder : str or path, default=None
        A folder of images, with or without labels. It is added first, and its features are extracted.
    dataset : str, default=None
        A dataset of the store, or the name to give `folder`; by default `main`.
    features : str, default=None
        The features that are used to find suspect labels and outliers. By default `chest+lesions`, or else a stored
        network, or else the first stored set. If the store has none, the default ones are extracted.
    seed : int, default=0
        Seed of the folds.
    device : {"auto", "cpu", "cuda"}, default="auto"
        Where networks run.
    jobs : int, default=None
        Cores to use; by default, all.
    progress : bool, default=True
        Show progress bars.
    **reading : dict
        Options of `Store.add` for `folder`, such as `labels`.

    Returns
    -------
    pandas.DataFrame
        A row for each image, with those that have a `problem` first: its `id` and `label`, a `suggested` label, a
        `label_score` and an `outlier_score`. A higher score is more suspect. If some images have no label, `label_next`
        ranks those that are most useful to label, starting at 1. `attrs["features"]` is the spec that was used.

    Raises
    ------
    SpecError
        If the dataset or the spec is unknown.
    FeaturekitError
        If some images have not been extracted.

    Examples
    --------
    >>> fk.review(store).columns.tolist()
    ['id', 'label', 'suggested', 'label_score', 'outlier_score', 'problem']
    """
    import pandas as pd

    store = Store(store)
    archive = store.archive
    how: dict[str, Any] = {"jobs": jobs, "progress": progress}
    if folder is None and not any(reading.values()) and stored_sets(archive)[0]:
        reviewed = records.current(archive, dataset, **how)
    else:
        reviewed = with_features(store, folder, dataset, features, device, reading, **how)
    sets = review_sets(archive, [reviewed], features)
    for stored in sets:
        stored.check(reviewed, stored.coverage(reviewed))
    loaded = ReviewFeatures.load(archive, sets, [reviewed])
    try:
        opinions = opinions_of(reviewed, loaded, 0, seed=seed, **how)
    except FeaturekitError as error:
        opinions = Opinions.none(len(reviewed))
        if any(reviewed.labels):
            warnings.warn(str(error), FeaturekitWarning, stacklevel=4)
    frame = pd.DataFrame(Review(reviewed, Appearance.of(loaded, len(reviewed), jobs), opinions, seed).records())
    frame.attrs["features"] = "+".join(stored.spec for stored in sets)
    return frame.astype({"label_next": "Int64"}) if "label_next" in frame else frame


def with_features(
    store: Store,
    folder: PathLike | None,
    name: str | None,
    features: str | None,
    device: Device,
    reading: dict[str, Any],
    **how: Any,
) -> Dataset:
    """Add a folder, or take a dataset of the store, and extract `features` or else the default ones."""
    require(
        folder or not any(reading.values()),
        "options such as --labels apply only to a FOLDER; give the folder too, or leave them out",
    )

    def adding(companion: Any) -> Sequence[Dataset]:
        if folder is None:
            return [records.current(store.archive, name, save=True, companion=companion, **how)]
        return [with_companion(store, companion).add(folder, name=name, **reading, **how)]

    specs = split_joined(features) if features else EXTRACTORS
    [dataset], _ = add_and_extract(store, adding, specs, device=device, by_default=not features, **how)
    return dataset
