"""`fk.train_cnn`: train a network, and score it on images that it never saw."""

import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..datasets import records
from ..evaluation.benching import Bench, Settings
from ..evaluation.fusions import named_fusions
from ..evaluation.plan import VALIDATION, Scheme
from ..evaluation.planning import make_plan
from ..features.opening import PathLike, open_archive, uses_store
from ..learning.estimators import NETWORK
from ..plugin import Device, require
from ..reporting.result import BenchResult
from ..support.display import printable, table
from ..support.runtime import require_device
from . import cnn
from .design import CnnDesign
from .sheet import write_sheet

_HOLDOUT = 0.2


@dataclass(frozen=True, repr=False)
class TrainedNetwork(cnn.Trained):
    result: BenchResult
    """Of its own softmax. It is not saved as the store's last bench."""
    sheet: Path | None
    """The Grad-CAM pictures."""
    command: str
    """The bench that has the same splits."""

    def to_dict(self) -> dict[str, Any]:
        plan = self.result.plan
        counts = {name: int((plan.table["part"] == name).sum()) for name in plan.tests} | {VALIDATION: len(plan.scored)}
        scores = [
            {"on": str(plan.scheme) if name == VALIDATION else name, "images": counts[name], **vars(found)}
            for name, found in self.result.scores.items()
        ]
        return {"spec": self.spec, "folder": self.folder, "sheet": self.sheet, "scores": scores, "bench": self.command}

    def __repr__(self) -> str:
        rows = [
            [row["on"], row["images"], f"{row['score']:.3f}", f"{row['low']:.3f}–{row['high']:.3f}"]
            for row in self.to_dict()["scores"]
        ]
        lines = [
            f"Chance is {self.result.plan.target.chance():.3f}. An 8×8 thumbnail scores {self.result.control}.",
            f"The network{', its Grad-CAM pictures' * bool(self.sheet)} and its learning curves are in {self.folder}.",
            f"Compare it with other features and classifiers: {self.command}",
        ]
        return "\n".join(
            [table(["held out", "images", "balanced acc.", "95% interval"], rows), "", *map(printable, lines)]
        )


@uses_store
def train_cnn(
    network: str = CnnDesign.network,
    output: PathLike = "cnn",
    *,
    store: PathLike | None = None,
    dataset: str | None = None,
    external: str | None = None,
    folds: int | None = None,
    holdout: float | None = None,
    seed: int = 0,
    resume: bool = False,
    device: Device = "auto",
    jobs: int | None = None,
    progress: bool = True,
    **design: Any,
) -> TrainedNetwork:
    """Train one network beside a `holdout` (0.2 by default), or one for each of `folds` and one on everything.

    `design` takes the fields of `featurekit.training.design.CnnDesign`, such as `frozen`, `size` and `epochs`.
    """
    require(folds is None or holdout is None, "folds and holdout are both given; drop one of them")
    share = _HOLDOUT if holdout is None else holdout
    scheme = Scheme(holdout=share, seed=seed) if folds is None else Scheme(folds, seed=seed)
    chosen = CnnDesign(network, **design)
    require_device(device)
    archive = open_archive(store)
    names = [dataset, external] if external else [dataset]
    datasets = [records.current(archive, name, jobs, save=True, progress=progress) for name in names]
    plan = make_plan(archive, datasets[0], scheme, *datasets[1:], jobs=jobs)
    trained = cnn.train_cnn(
        archive, datasets, plan, chosen, Path(output), resume=resume, device=device, jobs=jobs, progress=progress
    )
    [fusion] = named_fusions(archive, [trained.spec])
    result = Bench(archive, datasets, plan, [(fusion, NETWORK)], Settings(jobs=jobs)).run(BenchResult)
    options = {
        "-f": trained.spec,
        "--holdout": scheme.holdout,
        "--folds": folds,
        "--seed": seed,
        "--dataset": dataset,
        "--external": external,
        "--store": store and archive.root,
    }
    words = [str(word) for flag, value in options.items() if value for word in (flag, value)]
    sheet = write_sheet(archive, datasets, plan, trained)
    return TrainedNetwork(trained.spec, trained.folder, result, sheet, shlex.join(["featurekit", "bench", *words]))
