"""The calls that take several steps: `run`, `fit` and `calibrate`."""

import shlex
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from ..auditing.all_checks import run_audit
from ..auditing.check_results import Audit
from ..datasets.dataset import Dataset
from ..datasets.scanning import thumbnail_rows
from ..evaluation import saved_runs
from ..evaluation.benching import bench_grid
from ..evaluation.cohorts.adding import add_cohorts
from ..evaluation.cohorts.label_matching import require_matching_labels
from ..evaluation.cohorts.requests import cohort_requests
from ..evaluation.default_model import EXTRACTORS, default_estimator
from ..evaluation.entries import best_row
from ..evaluation.options import BenchOptions, TargetOptions
from ..evaluation.study_design import make_plan
from ..features.extraction.engine import Extraction
from ..features.opening import PathLike, as_list, uses_store
from ..learning.estimators import choose
from ..model import Model, load_model
from ..model.calibrating import calibrated
from ..model.fitting import fit_row
from ..model.model import record_of
from ..reporting.study import Study, load_study
from ..reporting.text.results_text import summary
from ..reporting.text.verdict import in_brief
from ..support.arguments import checked
from ..support.runtime import Device
from . import extract
from .report import report_path, write_page
from .results import BenchResult
from .store import Store, with_companion


@dataclass(frozen=True)
class RunResult:
    """What `run` did at each step. `complete` is false if any image or entry failed.

    Attributes
    ----------
    dataset : Dataset
        As from `Store.add`.
    extraction : Extraction
        As from `extract`.
    bench : BenchResult
        As from `bench`.
    audit : Audit
        As from `audit`.
    report : Path
        The HTML report.
    external : Dataset or None
        The first external cohort.
    cohorts : list of Dataset
        Every external cohort, in the order given. `bench.cohorts()` has their results.
    conclusion : str
        The report's summary in counts, and its opening statement on whether to trust the result.
    """

    dataset: Dataset
    extraction: Extraction
    bench: BenchResult
    audit: Audit
    report: Path
    cohorts: list[Dataset] = field(default_factory=list)
    conclusion: str = ""

    @property
    def external(self) -> Dataset | None:
        """The first external cohort, or `None`."""
        return self.cohorts[0] if self.cohorts else None

    @property
    def complete(self) -> bool:
        """True if no image and no entry failed."""
        return self.extraction.complete and self.bench.complete

    def to_dict(self) -> dict[str, Any]:
        """Return everything as dictionaries and lists, as `featurekit run --json` prints it."""
        steps = {name: getattr(self, name).to_dict() for name in ("extraction", "bench", "audit")}
        return {
            "dataset": self.dataset.summary(),
            "external": self.external and self.external.summary(),
            "cohorts": [cohort.summary() for cohort in self.cohorts],
            **steps,
            "report": str(self.report),
            "conclusion": self.conclusion,
        }


@uses_store
def run(
    folder: PathLike,
    *,
    store: PathLike | None = None,
    external: PathLike | Sequence[PathLike] | None = None,
    external_labels: PathLike | Sequence[PathLike] | None = None,
    external_map: str | Sequence[str] | Mapping[Any, Any] | None = None,
    external_where: str | Sequence[str] | None = None,
    extractors: str | Sequence[str] = (),
    classifiers: str | Sequence[Any] = (),
    mask: PathLike | None = None,
    target: str | None = None,
    metric: str | None = None,
    sensitivity: float | None = None,
    specificity: float | None = None,
    balance: str | None = None,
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
) -> RunResult:
    """Train and validate a model on a folder of images, and write a report.

    The steps are `Store.add`, `extract`, `bench`, `audit` and `report`. The default model has an RBF kernel on the
    `chest` features and a linear term on the `lesions` features, which did best in external validation. If you give
    `extractors`, every classifier is compared on all the features in the store.

    Parameters
    ----------
    folder : str or path
        The images.
    store : Store, str or path, default=None
        The store; by default `FEATUREKIT_STORE`, or `./featurekit-store`.
    external : str, path or list of them, default=None
        External cohorts, each a folder or the name of a dataset in the store. The first gives the primary result.
        A folder is read with the options of `folder`, apart from `labels`, `masks` and `where`. A single folder
        becomes the dataset `external`, and several take their folders' names.
    external_labels : str, path or list of them, default=None
        The cohorts' tables, unless they are in class folders. With several folders, a table belongs to the folder
        that holds it, or else give one table for each folder, in the same order.
    external_map : str, list of str or dict, default=None
        `"OLD=NEW"` rules that rename classes in every cohort that has `OLD`.
    external_where : str or list of str, default=None
        `"COLUMN=A,B"` conditions that select the rows of every cohort. To apply a table, a rule or a condition to one
        cohort alone, start it with that cohort's name, as in `"ohio:view=PA"`.
    extractors : str or list of str, default=()
        Specs or groups; by default `chest` and `lesions` or, with `mask`, `chest` alone.
    classifiers : str or list, default=()
        As in `bench`.
    mask : str or path, default=None
        Short for `mask=` on each extractor: `lungs`, `lung-fields`, `provided` or a trained segmenter.
    target, metric, sensitivity, specificity, balance : optional
        As in `bench`.
    output : str or path, default="report.html"
        The report.
    note : str, default=""
        Text to show at the top of the report.
    images : bool, default=False
        Show heat maps and the radiographs of mistakes in the report. They may identify a patient.
    names : bool, default=False
        Name files in the report. A name may identify a patient.
    overwrite : bool, default=False
        Also replace files that featurekit did not write.
    folds : int, default=5
        The number of cross-validation folds.
    seed : int, default=0
        Seed of every random choice.
    device : {"auto", "cpu", "cuda"}, default="auto"
        Where networks run. `cuda` fails if there is no working GPU.
    jobs : int, default=None
        Cores to use; by default, all.
    progress : bool, default=True
        Show progress bars.
    **reading : dict
        Options of `Store.add`, such as `labels`.

    Returns
    -------
    RunResult

    Raises
    ------
    SpecError
        If an argument is wrong. Classifiers, folds and the output are checked before the extraction.
    FeaturekitError
        If a step cannot be done, such as folds on too few labelled images, or the class names of an external cohort
        do not match the training classes. Both are found before the extraction.

    Examples
    --------
    >>> result = fk.run("other-hospital", store="new-store", extractors="pixels", classifiers="softmax", folds=2)
    >>> result.report.name
    'report.html'
    """
    options = BenchOptions.from_arguments(locals())
    store = Store(store)
    shared: dict[str, Any] = {"jobs": jobs, "progress": progress}
    # Whatever would stop a later step is found before the long extraction.
    estimators = choose(as_list(classifiers))
    output = report_path(output, overwrite=overwrite)
    question = options.target or TargetOptions()
    requests = cohort_requests(external, external_labels, external_map, external_where, store.archive)
    # The cohorts are read first, so that their class names are checked before any image is extracted.
    cohorts = add_cohorts(store.archive, partial(store.add, **shared), requests, Path(folder), reading)

    def check(dataset: Dataset) -> None:
        make_plan(store.archive, dataset, options.splits, question=question, jobs=jobs)
        for request, cohort in zip(requests, cohorts, strict=True):
            prefix = f"{shlex.quote(request.label)}:" if len(cohorts) > 1 else ""
            require_matching_labels(question, dataset, cohort, f"--external-map {prefix}")

    (dataset, *_), extraction = extract.add_and_extract(
        store,
        lambda companion: [with_companion(store, companion).add(folder, **reading, **shared), *cohorts],
        as_list(extractors) or (EXTRACTORS[0] if mask else EXTRACTORS),  # the detector cannot take a mask
        mask=mask,
        device=device,
        check=check,
        by_default=not as_list(extractors),
        **shared,
    )
    specs = []
    if not as_list(extractors):
        specs = ["+".join(each.spec for each in extraction.sets)]
        estimators = estimators or [default_estimator(question.posed(dataset).task, specs[0])]
    result = bench_grid(store.archive, [dataset, *cohorts], specs, estimators, options)
    saved_runs.save(result, None, overwrite=False)
    findings = run_audit(store.archive, dataset.name, [cohort.name for cohort in cohorts], [], options)
    study = load_study(store.archive, audit=findings, result=result, **shared)
    conclusion = _write_report(study, output, overwrite=overwrite, note=note, names=names, images=images)
    return RunResult(dataset, extraction, BenchResult(result), findings, output, cohorts, conclusion)


def _write_report(study: Study, path: Path, *, overwrite: bool, **options: Any) -> str:
    """Write the report with some options of `Page`. Return its summary and the opening of its conclusion."""
    from ..reporting.page import Page  # This loads the plotting libraries, which is slow.

    page = Page(study, **options)
    write_page(page, path, overwrite=overwrite)
    return " ".join([*summary(study), page.conclusion.statement])


@uses_store
def fit(
    store: PathLike | None = None,
    *,
    run: str | None = None,
    snapshot: str | None = None,
    features: str | None = None,
    classifier: str | None = None,
    audit: Audit | bool = True,
    skip: str | Sequence[str] = (),
    jobs: int | None = None,
    progress: bool = True,
) -> Model:
    """Fit the model that a bench selected on all the labelled images of its dataset.

    The selected hyperparameters are kept, and external cohorts are never used for fitting. The model includes a short
    verdict from the report.

    Parameters
    ----------
    store : Store, str or path, default=None
        The store; by default `FEATUREKIT_STORE`, or `./featurekit-store`.
    run : str, default=None
        The name or id of a saved run; by default, the latest.
    snapshot : str, default=None
        Fit on the data of this snapshot, and by default take the latest run on it.
    features : str, default=None
        Fit the best leaderboard entry that has these features.
    classifier : str, default=None
        Fit the best leaderboard entry that has this classifier.
    audit : bool or Audit, default=True
        `True` to run an audit for the verdict, `False` to skip it, or the result of `fk.audit`.
    skip : str or list of str, default=()
        Columns for the audit not to score.
    jobs : int, default=None
        Cores to use; by default, all.
    progress : bool, default=True
        Show progress bars.

    Returns
    -------
    Model
        Ready to `predict`, and to `save` as one file.

    Raises
    ------
    FeaturekitError
        If there is no bench, no entry matches, or the data has changed since the bench.

    Examples
    --------
    >>> model = fk.fit(store, audit=False)
    >>> model.features
    'resnet50'
    """
    store = Store(store)
    result = saved_runs.load(store.archive, run, snapshot)
    entry = best_row(result, features, classifier)
    model = fit_row(result, entry, jobs)
    model.about["verdict"] = in_brief(
        load_study(store.archive, audit=audit, jobs=jobs, progress=progress, result=result, skip=skip), entry
    )
    return model


@checked
def calibrate(
    model: Model | PathLike,
    folder: PathLike,
    *,
    table: Any = None,
    seed: int = 0,
    device: Device = "auto",
    jobs: int | None = None,
    progress: bool = True,
    **reading: Any,
) -> Model:
    """Refit a model's probabilities and thresholds on labelled images from a new site.

    The features and the classifier stay as they are. The new probabilities reflect the prevalence in these images, so
    use consecutive or randomly chosen patients.

    Parameters
    ----------
    model : Model, str or path
        A model, or its file. It is not changed.
    folder : str or path
        Images of at least 20 patients, and preferably 50 or more, with at least 5 of each class. Training images, and
        other images of training patients, are left out.
    table : path, DataFrame, dict or a list of them, default=None
        For a model with `table:` or `imported:` features, their values. By default, the tables of `labels`.
    seed : int, default=0
        Seed of the folds that measure the gain.
    device : {"auto", "cpu", "cuda"}, default="auto"
        Where networks run.
    jobs : int, default=None
        Cores to use; by default, all.
    progress : bool, default=True
        Show progress bars.
    **reading : dict
        Options of `Store.add`, such as `labels` and `map`.

    Returns
    -------
    Model
        Printing it shows what calibrating gained, by cross-validation. `about["local"]` has the figures.

    Raises
    ------
    FeaturekitError
        If there are too few labelled images, or the model does not rank them better than chance.

    Examples
    --------
    >>> fk.calibrate(fk.fit(store, audit=False), "local-xrays").about["local"]["images"]
    21
    """
    model = model if isinstance(model, Model) else load_model(model)
    if reading.get("as_is") is None:  # the folder is read as the training images were
        reading["as_is"] = not record_of(model).is_for_chests
    with tempfile.TemporaryDirectory(prefix="featurekit-") as scratch:
        store = Store(scratch)
        dataset = store.add(folder, **reading, jobs=jobs, progress=progress)
        thumbnails = thumbnail_rows(store.archive).take(dataset.keys)
    return calibrated(model, dataset, thumbnails, table, seed, device, jobs=jobs, progress=progress)
