"""The functions of the top-level package. The command line is a thin layer over them."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .data import library
from .display import by_reason
from .errors import FeaturekitWarning
from .extraction import engine
from .plugin import Device, require
from .runtime import require_device
from .spec import parse, parse_all
from .workspace import PathLike, Store, as_list, as_store

if TYPE_CHECKING:
    from .evaluation.result import BenchResult
    from .segmenting import Segmentation
    from .transformers import DescriptorEncoder, ImageExtractor


def open(path: PathLike | None = None) -> Store:
    """Open the store at `path`, or at `FEATUREKIT_STORE`, or at `./featurekit-store`."""
    return Store(path)


def extract(
    folder: PathLike | None = None,
    extractors: str | Sequence[str] = (),
    *,
    store: Store | PathLike | None = None,
    dataset: str | None = None,
    mask: str | None = None,
    jobs: int | None = None,
    device: Device = "auto",
    progress: bool = True,
) -> engine.Extraction:
    """Compute the features that the store lacks, for `folder` (which is added first) or for its datasets.

    `extractors` are specs or the groups `textures`, `keypoints` and `all`. `mask` is short for `mask=` on each.
    An image that fails is recorded and skipped, with a warning.
    """
    chosen = parse_all(as_list(extractors), **({"mask": str(mask)} if mask else {}))
    require(bool(chosen), "no extractor is named; give one, such as lbp, or a group: textures, keypoints or all")
    require_device(device)
    store = as_store(store)
    if folder is not None:
        datasets = [store.add(folder, name=dataset, jobs=jobs, progress=progress)]
    else:
        names = [dataset] if dataset else library.require_names(store.archive)
        datasets = [library.current(store.archive, name, jobs, save=True, progress=progress) for name in names]
    result = engine.extract(store.archive, datasets, chosen, jobs=jobs, device=device, progress=progress)
    problems = {"Unreadable": result.unreadable, "With a doubtful mask": result.doubtful_masks}
    for what, reasons in (problems | {f"Failed in {found.spec}": found.failed for found in result.sets}).items():
        for line in by_reason(what, reasons):
            warnings.warn(line, FeaturekitWarning, stacklevel=2)
    return result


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
    control: bool = True,
    seed: int = 0,
    jobs: int | None = None,
    progress: bool = True,
) -> "BenchResult":
    """Run classifiers over stored features, and save the run in the store.

    `grid` is `"all"` or a TOML file; `features` and `classifiers` replace its lists. A classifier is a name,
    `{name: {hyperparameter: values}}`, a scikit-learn estimator, or `(estimator, {parameter: values})`.
    """
    from .evaluation import benching
    from .evaluation.classifiers import CLASSIFIERS, choose, read_grid
    from .evaluation.plan import Scheme

    scheme = Scheme(folds, repeats, holdout, by_source, seed)
    grid_features, grid_classifiers = ([], []) if grid in (None, "all") else read_grid(Path(str(grid)))
    chosen = choose(classifiers if isinstance(classifiers, list | tuple) else [classifiers])
    archive = as_store(store).archive
    names = [dataset, external] if external else [dataset]
    return benching.bench(
        archive,
        [library.current(archive, name, jobs, progress=progress) for name in names],
        as_list(features) or grid_features,
        chosen or grid_classifiers or list(CLASSIFIERS.values()),
        scheme,
        pca=pca,
        control=control,
        jobs=jobs,
        progress=progress,
    )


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

    `model` is `lungs`, `lung-fields` or a trained segmenter. A different file is replaced only with `overwrite`.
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
