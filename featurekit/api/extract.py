"""`extract`: add a folder, and compute the features that the store lacks."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from ..datasets import records
from ..datasets.checking import looks_like_chests
from ..datasets.dataset import Dataset
from ..datasets.scanning import Companion
from ..features.extraction import engine
from ..features.opening import PathLike, as_list, uses_store
from ..features.spec import parse_all
from ..images.augment import require_augmentations
from ..support.cluster import cluster
from ..support.display import agreeing, by_reason, counted, keys_by_value, printable
from ..support.errors import FeaturekitError, FeaturekitWarning, require
from ..support.runtime import Device, require_device
from ..support.text import some
from .store import Store, with_companion

_MOST_REASONS = 10
GENERAL_EXTRACTOR = "dinov2:pool=whole,layers=6"
"""What `run` extracts from a general dataset. docs/image-check.md has the experiment that chose it."""


@uses_store
def extract(
    folder: PathLike | None = None,
    extractors: str | Sequence[str] = (),
    *,
    store: PathLike | None = None,
    dataset: str | None = None,
    mask: PathLike | None = None,
    augment: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    device: Device = "auto",
    progress: bool = True,
) -> engine.Extraction:
    """Compute the features that the store lacks.

    An image that fails is recorded and skipped, with a `FeaturekitWarning`.

    Parameters
    ----------
    folder : str or path, default=None
        A folder of images, which is added first. By default, the store's datasets are used.
    extractors : str or list of str
        Specs, such as `lbp:radius=1`, or the groups `textures`, `keypoints` and `all`.
    store : Store, str or path, default=None
        The store; by default `FEATUREKIT_STORE`, or `./featurekit-store`.
    dataset : str, default=None
        The name to give `folder`. Without a folder, it is the only dataset to extract.
    mask : str or path, default=None
        Short for `mask=` on each extractor: `lungs`, `lung-fields`, `provided` or a trained segmenter.
    augment : int, default=0
        Also store this many augmentations of each image.
    jobs : int, default=None
        Cores to use; by default, all.
    scheduler : str, default=None
        The address of a Dask scheduler to run on, such as `tcp://HOST:8786`.
    device : {"auto", "cpu", "cuda"}, default="auto"
        Where networks run. `cuda` fails if there is no working GPU.
    progress : bool, default=True
        Show progress bars.

    Returns
    -------
    Extraction
        `sets` has the `spec`, `version` and the `computed`, `cached` and `failed` images of each feature set.
        `complete` is false if any image was unreadable or failed.

    Raises
    ------
    SpecError
        If an argument or a spec is wrong.
    FeaturekitError
        If there is no dataset, its folder is gone, or a network's weights cannot be downloaded.

    Examples
    --------
    >>> [features] = fk.extract("xrays", "lbp", store=store).sets
    >>> features.computed, features.cached
    (0, 30)
    """
    store = Store(store)

    def adding(companion: Companion | None) -> list[Dataset]:
        if folder is not None:
            return [with_companion(store, companion).add(folder, name=dataset, jobs=jobs, progress=progress)]
        names = [dataset] if dataset else records.require_names(store.archive)
        return [
            records.current(store.archive, name, jobs, save=True, progress=progress, companion=companion)
            for name in names
        ]

    how: dict[str, Any] = {"jobs": jobs, "device": device, "progress": progress}
    return add_and_extract(store, adding, extractors, mask=mask, augment=augment, scheduler=scheduler, **how)[1]


def add_and_extract(
    store: Store,
    adding: engine.Adding,
    extractors: str | Sequence[str],
    *,
    jobs: int | None,
    device: Device,
    progress: bool,
    mask: PathLike | None = None,
    augment: int = 0,
    scheduler: str | None = None,
    check: engine.Check | None = None,
    by_default: bool = False,
) -> tuple[Sequence[Dataset], engine.Extraction]:
    """Extract from the datasets that `adding` adds or brings up to date. A new file is read once for both.

    `check` raises if the first dataset is of no use. Whatever names and tables show is found before the extraction.
    With `by_default`, the user did not choose the extractors, and a general dataset gets `GENERAL_EXTRACTOR` instead.
    """
    keys = {"mask": str(mask)} if mask else {}
    chosen = parse_all(as_list(extractors), **keys)
    require(
        bool(chosen), "no extractor was given; name one, such as chest or lbp, or a group: textures, keypoints or all"
    )
    require_augmentations(augment)
    if scheduler is None:
        require_device(device)
    how: dict[str, Any] = {"augment": augment, "jobs": jobs, "device": device, "progress": progress}
    with engine.Engine(store.archive, chosen, **how) as work:
        datasets = adding(None) if scheduler else work.add(adding, check, looks_like_chests if by_default else None)
        if check:
            _require_usable(datasets[0], check)
        with cluster(scheduler):
            if by_default and datasets[0].is_general:
                result = engine.extract(store.archive, datasets, parse_all([GENERAL_EXTRACTOR], **keys), **how)
            else:
                result = work.finish(datasets)
    lines = by_reason("Unreadable", result.unreadable)
    lines += _doubtful_masks(result.doubtful_masks, sum(map(len, datasets)))
    for extracted in result.sets:
        lines += by_reason(f"Failed in {extracted.spec}", extracted.failed)
    for line in lines:
        warnings.warn(line, FeaturekitWarning, stacklevel=4)
    return datasets, result


def _doubtful_masks(reasons: Mapping[str, str], total: int) -> list[str]:
    """Return a sentence for each of the commonest reasons to doubt a mask, with a count and a few files."""
    files = keys_by_value(reasons.items())
    commonest = sorted(files, key=lambda reason: -len(files[reason]))[:_MOST_REASONS]
    lines = []
    for reason in commonest:
        count = len(files[reason])
        images = f"{count} of {counted(total, 'image')} {agreeing(count, 'has', 'have')}"
        lines.append(printable(f"{images} a doubtful mask ({some(files[reason], 3)}): {reason}."))
    if len(commonest) < len(files):
        lines.append(f"In total, {len(reasons)} images have a doubtful mask. Use --json to list them all.")
    return lines


def _require_usable(dataset: Dataset, check: engine.Check) -> None:
    """Call `check`. Its error also tells of any pictures that the image check left out, which may be the cause."""
    try:
        check(dataset)
    except FeaturekitError as error:
        if dataset.excluded:
            pictures = counted(len(dataset.excluded), "image")
            left_out = f"the image check left out {pictures} in which it found no frontal chest"
            error.args = (f"{str(error).removesuffix('.')}; {left_out} (--as-is keeps every image)",)
        raise
