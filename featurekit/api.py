"""The functions of the top-level package. The command line is a thin layer over them."""

import math
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .cluster import cluster
from .data import library
from .data.augment import require_copies
from .data.chains import swollen_group
from .display import by_reason
from .errors import FeaturekitWarning
from .extraction import engine
from .plugin import Device, require
from .runtime import require_device
from .spec import parse, parse_all
from .using import uses_store
from .workspace import PathLike, Store, as_list, as_store

if TYPE_CHECKING:
    from .evaluation.result import BenchResult
    from .segmenting import Segmentation
    from .transformers import DescriptorEncoder, ImageExtractor


def open(path: PathLike | None = None) -> Store:
    """Open the store at `path`, or at `FEATUREKIT_STORE`, or at `./featurekit-store`."""
    return Store(path)


@uses_store
def extract(
    folder: PathLike | None = None,
    extractors: str | Sequence[str] = (),
    *,
    store: Store | PathLike | None = None,
    dataset: str | None = None,
    mask: str | None = None,
    augment: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    device: Device = "auto",
    progress: bool = True,
) -> engine.Extraction:
    """Compute the features that the store lacks, for `folder` (which is added first) or for its datasets.

    `extractors` are specs or the groups `textures`, `keypoints` and `all`. `mask` is short for `mask=` on each.
    `augment` stores that many augmented copies of each image too. `scheduler` is a Dask scheduler's address.
    An image that fails is recorded and skipped, with a warning.
    """
    chosen = parse_all(as_list(extractors), **({"mask": str(mask)} if mask else {}))
    require(bool(chosen), "no extractor is named; give one, such as lbp, or a group: textures, keypoints or all")
    require_copies(augment)
    if scheduler is None:
        require_device(device)
    store = as_store(store)
    if folder is not None:
        datasets = [store.add(folder, name=dataset, jobs=jobs, progress=progress)]
    else:
        names = [dataset] if dataset else library.require_names(store.archive)
        datasets = [library.current(store.archive, name, jobs, save=True, progress=progress) for name in names]
    with cluster(scheduler):
        result = engine.extract(
            store.archive, datasets, chosen, copies=augment, jobs=jobs, device=device, progress=progress
        )
    problems = {"Unreadable": result.unreadable, "With a doubtful mask": result.doubtful_masks}
    for what, reasons in (problems | {f"Failed in {found.spec}": found.failed for found in result.sets}).items():
        for line in by_reason(what, reasons):
            warnings.warn(line, FeaturekitWarning, stacklevel=3)
    return result


@uses_store
def bench(
    store: Store | PathLike | None = None,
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
    """Run classifiers over stored features, and save the run in the store.

    `grid` is `"all"` or a TOML file; `features` and `classifiers` replace its lists. A classifier is a name,
    `{name: {hyperparameter: values}}`, a scikit-learn estimator, or `(estimator, {parameter: values})`.
    `augment` trains on that many stored copies of each image too. `memory` is the budget in gigabytes, and
    `scheduler` a Dask scheduler's address.
    """
    from .evaluation import benching
    from .evaluation.classifiers import CLASSIFIERS, NETWORK, choose, read_grid
    from .evaluation.memory import DEFAULT
    from .evaluation.plan import Scheme

    scheme = Scheme(folds, repeats, holdout, by_source, seed)
    require(memory is None or 0 < memory < math.inf, f"memory={memory} is not allowed; give a number of gigabytes")
    budget = DEFAULT if memory is None else round(memory * 1e9)
    settings = benching.Settings(pca=pca, augment=augment, control=control, memory=budget, jobs=jobs, progress=progress)
    grid_features, grid_classifiers = ([], []) if grid in (None, "all") else read_grid(Path(str(grid)))
    chosen = choose(classifiers if isinstance(classifiers, list | tuple) else [classifiers])
    archive = as_store(store).archive
    names = [dataset, external] if external else [dataset]
    datasets = [library.current(archive, name, jobs, progress=progress) for name in names]
    for sentence in swollen_group(datasets[0]):
        warnings.warn(sentence, FeaturekitWarning, stacklevel=2)
    chosen = chosen or grid_classifiers or [*CLASSIFIERS.values(), NETWORK]
    with cluster(scheduler):
        return benching.bench(archive, datasets, as_list(features) or grid_features, chosen, scheme, settings)


def segment(
    folder: PathLike,
    output: PathLike,
    *,
    model: PathLike = "lungs",
    overwrite: bool = False,
    jobs: int | None = None,
    progress: bool = True,
) -> "Segmentation":
    """Write each image's mask as a PNG of its size and stem, and a contact sheet with doubtful masks first.

    `model` is `lungs`, `lung-fields` or a trained segmenter. `overwrite` replaces files that we did not write.
    """
    from . import segmenting

    return segmenting.segment(Path(folder), Path(output), str(model), overwrite=overwrite, jobs=jobs, progress=progress)


def extractor(spec: str, *, device: Device = "auto") -> "ImageExtractor":
    """An extractor to call on one array or file, or to use as a scikit-learn transformer."""
    from .transformers import ImageExtractor

    parse(spec)
    return ImageExtractor(spec, device)


def encoder(spec: str, *, seed: int = 0) -> "DescriptorEncoder":
    """The encoder of `sift` or `brisk`, as a scikit-learn transformer of `Store.descriptors`."""
    from .transformers import DescriptorEncoder, encoder_of

    encoder_of(spec)
    return DescriptorEncoder(spec, seed)
