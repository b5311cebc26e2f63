"""`fk.train_cnn`: train a network, and score it on images that it never saw."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..datasets import records
from ..evaluation.benching import Contender, plan_bench, run_bench
from ..evaluation.fusions import named_fusions
from ..evaluation.options import BenchOptions, SplitOptions
from ..evaluation.plan import VALIDATION
from ..features.opening import PathLike, as_list, open_archive, uses_store
from ..learning.estimators import NETWORK
from ..support.display import printable, table
from ..support.errors import require
from ..support.runtime import Device, require_device
from ..training.cnn import CnnRun
from ..training.design import CnnDesign
from ..training.examples import Experiment, with_classes
from ..training.sheet import write_sheet
from .results import BenchResult, run_of

_HOLDOUT = 0.2


@dataclass(frozen=True, repr=False)
class TrainedNetwork:
    """A network that `fk.train_cnn` trained, with its scores. Print it for a summary.

    Attributes
    ----------
    spec : str
        The network as an extractor, for `features=` in `fk.bench`. Its rows are already in the store.
    folder : Path
        Holds `model.onnx`, `history.csv` and `curves.png`, and each `foldN.onnx` with a folder of its own.
    result : BenchResult
        The scores of the network's own softmax. It is not saved as the store's last bench.
    sheet : Path or None
        Grad-CAM pictures of held-out images, unless the network has no feature maps.
    command : str
        The `featurekit bench` command that has the same splits.
    """

    spec: str
    folder: Path
    result: BenchResult
    sheet: Path | None
    command: str

    def to_dict(self) -> dict[str, Any]:
        """Return the spec, the files, the scores and the command, as `train cnn --json` prints them."""
        plan = run_of(self.result).plan
        counts = {name: int((plan.table["part"] == name).sum()) for name in plan.tests} | {VALIDATION: len(plan.scored)}
        scores = [
            {"on": str(plan.scheme) if name == VALIDATION else name, "images": counts[name], **vars(score)}
            for name, score in self.result.scores.items()
        ]
        return {"spec": self.spec, "folder": self.folder, "sheet": self.sheet, "scores": scores, "bench": self.command}

    def __repr__(self) -> str:
        rows = [
            [row["on"], row["images"], f"{row['score']:.3f}", f"{row['low']:.3f}–{row['high']:.3f}"]
            for row in self.to_dict()["scores"]
        ]
        pictures = ", its Grad-CAM pictures" if self.sheet else ""
        lines = [
            f"Chance is {run_of(self.result).plan.chance():.3f}. A shortcut baseline, which sees only an 8×8 "
            f"thumbnail, scores {self.result.control}.",
            f"The network{pictures} and its learning curves are in {self.folder}.",
            f"To compare it with other features and classifiers, run: {self.command}",
        ]
        return "\n".join(
            [table(["scored on", "images", "balanced accuracy", "95% interval"], rows), "", *map(printable, lines)]
        )


@uses_store
def train_cnn(
    network: str = CnnDesign.network,
    output: PathLike = "cnn",
    *,
    store: PathLike | None = None,
    dataset: str | None = None,
    external: str | Sequence[str] | None = None,
    folds: int | None = None,
    holdout: float | None = None,
    seed: int = 0,
    resume: bool = False,
    device: Device = "auto",
    jobs: int | None = None,
    progress: bool = True,
    **design: Any,
) -> TrainedNetwork:
    """Train a classifying network, score it on held-out images, and make it an extractor.

    Parameters
    ----------
    network : str, default="resnet18"
        A pretrained backbone or `timm:model=NAME`; `scnn`, `small-cnn`, `shallow5`, `shallow4` or `shallow3`,
        which start from scratch; or `two-branch`.
    output : str or path, default="cnn"
        The folder for networks, learning curves and Grad-CAM pictures.
    store : Store, str or path, default=None
        The store. By default it is `FEATUREKIT_STORE`, or else `./featurekit-store`.
    dataset : str, default=None
        The dataset to learn from. By default it is `main`.
    external : str or list of str, default=None
        Other datasets of the store to score the network on.
    folds : int, default=None
        Train a network for each of this many folds, and one on all the training data.
    holdout : float, default=None
        Train one network, and score it on this proportion of the groups. Without `folds`, the default is 0.2.
    seed : int, default=0
        The seed of the splits, the first weights and the augmentations.
    resume : bool, default=False
        Continue from the networks and checkpoints in `output`.
    device : {"auto", "cpu", "cuda"}, default="auto"
        Where networks run.
    jobs : int, default=None
        Cores that read images and extract; all by default. Torch takes its threads from `OMP_NUM_THREADS`.
    progress : bool, default=True
        Show progress bars.
    **design : keyword arguments
        The other options of `featurekit train cnn`. Their defaults are
        `frozen=False`, `head="plain"`, `size=224`, `contrast="minmax"`, `mask=None`, `optimiser="adam"`,
        `rate=None`, `batch=16`, `epochs=20`, `patience=None`, `plateau=None`, `validation=0.1`, `rotate=10`,
        `shear=0`, `zoom=0.1`, `shift=0.05`, `flip=False` and `copies=0`.

    Returns
    -------
    TrainedNetwork
        Its `spec` for a bench, its `folder`, and its scores in `result`.

    Raises
    ------
    SpecError
        If an argument is not allowed, or both `folds` and `holdout` are given.
    FeaturekitError
        If torch or pretrained weights are missing, the labels are findings or numbers, `output` holds another run,
        the images are too few, or training diverges.

    Examples
    --------
    >>> trained = fk.train_cnn("small-cnn", "mine", size=32, epochs=1, progress=False)
    >>> store.load(trained.spec).X.shape
    (30, 128)
    """
    require(folds is None or holdout is None, "folds and holdout cannot be used together; give only one of them")
    share = _HOLDOUT if holdout is None else holdout
    scheme = SplitOptions(holdout=share, seed=seed) if folds is None else SplitOptions(folds, seed=seed)
    chosen = CnnDesign(network, **design)
    require_device(device)
    archive = open_archive(store)
    names = [dataset, *as_list(external or None)]
    datasets = [with_classes(records.current(archive, name, jobs, save=True, progress=progress)) for name in names]
    bench = plan_bench(archive, datasets, BenchOptions(splits=scheme, jobs=jobs))
    plan = bench.plan
    trained = CnnRun(Experiment(archive, datasets, plan, device, jobs, progress), chosen, Path(output))
    trained.train(resume=resume)
    [fusion] = named_fusions(archive, [trained.spec])
    result = BenchResult(run_bench(bench, [Contender(fusion, NETWORK)]))
    options = {
        "-f": trained.spec,
        "--holdout": scheme.holdout,
        "--folds": folds,
        "--seed": seed,
        "--dataset": dataset,
        "--store": store and archive.root,
    }
    words = [str(word) for flag, value in options.items() if value for word in (flag, value)]
    words += [word for name in plan.cohorts for word in ("--external", name)]
    sheet = write_sheet(trained)
    return TrainedNetwork(trained.spec, trained.folder, result, sheet, shlex.join(["featurekit", "bench", *words]))
