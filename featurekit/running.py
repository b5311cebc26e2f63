"""Calls that take several steps: from a folder to a report, and from a bench to an audited model."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import api
from .auditing import Audit, audit
from .datasets.dataset import Dataset
from .evaluation.plan import Scheme
from .evaluation.planning import make_plan
from .features.extraction.engine import Extraction
from .features.opening import PathLike, as_list, uses_store
from .learning.estimators import choose
from .model import Model
from .model.fitting import choose_row, fit_row
from .plugin import Device
from .reporting import report, report_path
from .reporting.result import BenchResult
from .reporting.study import load_study
from .reporting.verdict import in_brief
from .workspace import Store

EXTRACTORS = ("lbp", "pool252", "brisk", "resnet50")


@dataclass(frozen=True)
class Run:
    dataset: Dataset
    extraction: Extraction
    bench: BenchResult
    audit: Audit
    report: Path

    @property
    def complete(self) -> bool:
        return self.extraction.complete and self.bench.complete

    def to_dict(self) -> dict[str, Any]:
        steps = {name: getattr(self, name).to_dict() for name in ("extraction", "bench", "audit")}
        return {"dataset": self.dataset.summary(), **steps, "report": str(self.report)}


@uses_store
def run(
    folder: PathLike,
    *,
    store: PathLike | None = None,
    extractors: str | Sequence[str] = (),
    classifiers: str | Sequence[Any] = (),
    mask: PathLike | None = None,
    output: PathLike = "report.html",
    note: str = "",
    images: bool = False,
    names: bool = False,
    overwrite: bool = False,
    folds: int = 5,
    seed: int = 0,
    device: Device = "auto",
    jobs: int | None = None,
    progress: bool = True,
    **reading: Any,
) -> Run:
    """Take a folder of images to a report. `reading` holds options of `Store.add`, such as `labels`.

    The default extractors are `lbp`, `pool252`, `brisk` and `resnet50`. The bench takes all that is stored.
    """
    store = Store(store)
    shared: dict[str, Any] = {"jobs": jobs, "progress": progress}
    # Whatever would stop a later step is found before the long extraction.
    chosen, scheme = choose(as_list(classifiers)), Scheme(folds, seed=seed)
    output = report_path(output, overwrite=overwrite)
    dataset = store.add(folder, **reading, **shared)
    make_plan(store.archive, dataset, scheme, jobs=jobs)

    specs = as_list(extractors) or EXTRACTORS
    extraction = api.extract(None, specs, store=store, dataset=dataset.name, mask=mask, device=device, **shared)
    result = api.bench(store, dataset=dataset.name, classifiers=chosen, folds=folds, seed=seed, **shared)
    findings = audit(store, dataset=dataset.name, folds=folds, seed=seed, **shared)
    report(store, output, audit=findings, note=note, images=images, names=names, overwrite=overwrite, **shared)
    return Run(dataset, extraction, result, findings, output)


@uses_store
def fit(
    store: PathLike | None = None,
    *,
    features: str | None = None,
    classifier: str | None = None,
    audit: Audit | bool = True,
    jobs: int | None = None,
    progress: bool = True,
) -> Model:
    """Fit the last bench's winner, with its best hyperparameters, on all the labelled images of its dataset.

    `features` and `classifier` choose the best leaderboard row that has them. An external cohort is never used.
    The model carries the report's verdict; `audit` is as in `report`.
    """
    store = Store(store)
    result = store.last_run()
    standing = choose_row(store.archive, result, features, classifier)
    model = fit_row(store.archive, result, standing, jobs)
    model.about["verdict"] = in_brief(
        load_study(store.archive, audit, jobs, progress=progress, result=result), standing
    )
    return model
