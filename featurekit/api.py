"""The functions of the top-level package. The command line is a thin layer over them."""

import math
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .datasets import records
from .datasets.chains import swollen_group
from .features.extraction import engine
from .features.opening import PathLike, as_list, uses_store
from .features.spec import parse, parse_all
from .images.augment import require_augmentations
from .plugin import Device, require
from .support.arguments import checked
from .support.cluster import cluster
from .support.display import by_reason
from .support.errors import FeaturekitWarning
from .support.runtime import require_device
from .workspace import Store

if TYPE_CHECKING:
    from .features.segmenting import Segmentation
    from .features.transformers import DescriptorEncoder, ImageExtractor
    from .reporting.result import BenchResult


@checked
def open(path: PathLike | None = None) -> Store:
    """Open the store at `path`, or at `FEATUREKIT_STORE`, or at `./featurekit-store`."""
    return Store(path)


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
    """Compute the features that the store lacks, for `folder` (which is added first) or for its datasets.

    `extractors` are specs or the groups `textures`, `keypoints` and `all`. `mask` is short for `mask=` on each.
    `augment` stores that many augmented copies of each image too. `scheduler` is a Dask scheduler's address.
    An image that fails is recorded and skipped, with a warning.
    """
    chosen = parse_all(as_list(extractors), **({"mask": str(mask)} if mask else {}))
    require(bool(chosen), "no extractor is named; give one, such as lbp, or a group: textures, keypoints or all")
    require_augmentations(augment)
    if scheduler is None:
        require_device(device)
    store = Store(store)
    if folder is not None:
        datasets = [store.add(folder, name=dataset, jobs=jobs, progress=progress)]
    else:
        names = [dataset] if dataset else records.require_names(store.archive)
        datasets = [records.current(store.archive, name, jobs, save=True, progress=progress) for name in names]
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
    """Run classifiers over stored features, and save the run in the store.

    `grid` is `"all"` or a TOML file; `features` and `classifiers` replace its lists. A classifier is a name,
    `{name: {hyperparameter: values}}`, a scikit-learn estimator, or `(estimator, {parameter: values})`.
    `augment` trains on that many stored copies of each image too. `memory` is the budget in gigabytes, and
    `scheduler` a Dask scheduler's address.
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
    for sentence in swollen_group(datasets[0]):
        warnings.warn(sentence, FeaturekitWarning, stacklevel=2)
    chosen = chosen or grid_classifiers or [*ESTIMATORS.values(), NETWORK]
    with cluster(scheduler):
        return benching.bench(archive, datasets, specs or grid_features, chosen, scheme, settings, BenchResult)


@checked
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
    from .features import segmenting

    return segmenting.segment(Path(folder), Path(output), str(model), overwrite=overwrite, jobs=jobs, progress=progress)


@checked
def extractor(spec: str, *, device: Device = "auto") -> "ImageExtractor":
    """An extractor to call on one array or file, or to use as a scikit-learn transformer."""
    from .features.transformers import ImageExtractor

    parse(spec)
    return ImageExtractor(spec, device)


@checked
def encoder(spec: str, *, seed: int = 0) -> "DescriptorEncoder":
    """The encoder of `sift` or `brisk`, as a scikit-learn transformer of `Store.descriptors`."""
    from .features.transformers import DescriptorEncoder, encoder_of

    encoder_of(spec)
    return DescriptorEncoder(spec, seed)
