"""`recipe`: run a published pipeline on a dataset."""

import sys
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from ..datasets import records
from ..evaluation.benching import Contender, plan_bench, run_bench
from ..evaluation.fusions import named_fusions
from ..evaluation.options import BenchOptions, SplitOptions
from ..evaluation.plan import Plan
from ..features.opening import PathLike, as_list, open_archive, uses_store
from ..features.spec import split_joined
from ..learning.estimators import NETWORK, named
from ..learning.metrics.metric_tables import METRICS
from ..recipes.cross_selection import entry_runs
from ..recipes.preparing import RecipeFeatures, external_cohort, sample
from ..recipes.recipe import Recipe, read_recipe
from ..support.display import counted, counts_text
from ..support.errors import FeaturekitError, FeaturekitWarning, SpecError, require, unknown
from ..support.parallel import single_threaded
from ..support.runtime import Device, require_device
from ..support.writing import Writer
from ..training.examples import Experiment, with_classes
from .recipe_result import RecipeResult, Row
from .results import BenchResult

_FIT_SECONDS, _SECONDS_PER_ROW = 0.05, 3e-4
"""A rough time for one classifier of cost 1 on one split."""


@uses_store
def recipe(
    source: PathLike,
    *,
    store: PathLike | None = None,
    dataset: str | None = None,
    external: str | Sequence[str] | None = None,
    classes: str | Sequence[str] = (),
    quick: bool = False,
    settings: Mapping[str, Any] | None = None,
    output: PathLike | None = None,
    overwrite: bool = False,
    seed: int = 0,
    device: Device = "auto",
    jobs: int | None = None,
    progress: bool = True,
) -> RecipeResult:
    """Run a published pipeline, or one of your own, and write its tables, figures and networks to a folder.

    If it was interrupted, calling it again continues where it stopped.

    Parameters
    ----------
    source : str or path
        The name of a built-in recipe (see `featurekit recipe --list`), or a TOML file.
    store : Store, str or path, default=None
        The store. By default it is `FEATUREKIT_STORE`, or else `./featurekit-store`.
    dataset : str, default=None
        The dataset to run on. By default it is `main`.
    external : str or list of str, default=None
        Other datasets of the store, on which every entry is scored as an external cohort.
    classes : str or list of str, default=()
        Use only these classes. By default the recipe chooses them.
    quick : bool, default=False
        Apply the recipe's `[quick]` table: few images, small inputs and few epochs.
    settings : dict, default=None
        Changes to the recipe, such as `{"training.epochs": 5}`. A value of `None` removes its key.
    output : str or path, default=None
        The folder for the results. By default it is `recipe-NAME`, or `recipe-NAME-quick`.
    overwrite : bool, default=False
        Also replace files that featurekit did not write.
    seed : int, default=0
        The seed of the sample, the splits and the training.
    device : {"auto", "cpu", "cuda"}, default="auto"
        Where networks run.
    jobs : int, default=None
        Cores to use; all by default.
    progress : bool, default=True
        Print an estimate of the time, and show progress bars.

    Returns
    -------
    RecipeResult
        Print it to see your results in the layout of the paper's tables. Its `tables` is a DataFrame of them.

    Raises
    ------
    SpecError
        If an argument or a value in the recipe is not allowed, or a class cannot be matched.
    FeaturekitError
        If the file cannot be read, the labels are findings or numbers, torch is needed and missing, or no entry has its
        pretrained weights.

    Examples
    --------
    >>> table = {"title": "Textures", "features": ["lbp"], "classifiers": ["softmax"]}
    >>> result = fk.recipe("cnn-svm", settings={"tables": [table], "data": {"folds": 2}}, progress=False)
    >>> result.tables["metric"].tolist()
    ['accuracy', 'precision', 'sensitivity', 'F1']
    """
    changed = dict(settings or {})
    if as_list(classes):
        changed["data.classes"] = as_list(classes)
    chosen = read_recipe(str(source), quick=quick, settings=changed)
    rows = _rows(chosen)
    scheme = SplitOptions(chosen.data.folds, holdout=chosen.data.holdout, seed=seed)
    options = BenchOptions(splits=scheme, augment=chosen.data.augment, test_all=True, jobs=jobs, progress=progress)
    require_device(device)
    archive = open_archive(store)
    whole = with_classes(records.current(archive, dataset, jobs, progress=progress))
    datasets = [sample(whole, chosen.data, seed)]
    for name in as_list(external or None):
        datasets.append(external_cohort(with_classes(records.current(archive, name, jobs)), whole, datasets[0]))
    bench = plan_bench(archive, datasets, options)
    plan = bench.plan
    suffix = "-quick" if quick else ""
    folder = Path(output or f"recipe-{quote(chosen.name, safe='')}{suffix}")
    folder.mkdir(parents=True, exist_ok=True)
    for extension in ("txt", "json", "csv"):
        Writer("report", overwrite=overwrite).check(folder / f"results.{extension}")

    experiment = Experiment(archive, datasets, plan, device, jobs, progress, chosen.data.augment)
    features = RecipeFeatures(chosen, experiment, folder)
    seconds = features.estimate()
    runnable = _without_skipped(rows, features.skipped)
    seconds["benching"] = _bench_seconds(plan, runnable, chosen.data.augment)
    if progress:
        steps = ", ".join(f"{step} {_duration(spent)}" for step, spent in seconds.items() if spent)
        print(f"This should take about {_duration(sum(seconds.values()))} ({steps}).", file=sys.stderr)
    features.make()

    specs = ("+".join(features.specs[name] for name in split_joined(row.features)) for row in runnable)
    contenders = [
        Contender(named_fusions(archive, [spec])[0], named(row.classifier))
        for spec, row in zip(specs, runnable, strict=True)
    ]
    result = run_bench(bench, contenders)
    departures = _departures(chosen, result.plan, datasets[0].class_counts(), features.skipped)
    outcome = RecipeResult(chosen, BenchResult(result), rows, departures, features.skipped, folder)
    with single_threaded():  # BLAS threads make the many small calibrations several times slower
        for row, cell, alone in zip(runnable, result.cells, entry_runs(result), strict=True):
            row.result = BenchResult(alone) if alone else None
            row.note = cell.note
            row.wins = cell is result.winner.cell
        outcome.write(overwrite=overwrite)
    return outcome


def _rows(chosen: Recipe) -> list[Row]:
    """List the rows of all the recipe's tables. Mistakes in them are reported here, before any long step."""
    rows = []
    for table in chosen.tables:
        cells = {f"{features} / {name}": (features, name) for features in table.features for name in table.classifiers}
        rows += [Row(table.title, *cell, table.paper.get(key, {})) for key, cell in cells.items()]
    require(bool(rows and chosen.metrics), f"{chosen.name} has nothing to score; give it tables and metrics")
    for row in rows:
        if named(row.classifier) is NETWORK and row.features not in chosen.networks:
            raise SpecError(f"'{NETWORK.name}' needs a trained network; add [networks.{row.features}]")
    wrong = [name for name in chosen.grad_cam if name not in chosen.networks]
    if wrong:
        raise unknown("network", wrong[0], list(chosen.networks))
    wrong = [metric for metric in chosen.metrics if metric not in METRICS]
    if wrong:
        raise unknown("metric", wrong[0], list(METRICS))
    return rows


def _without_skipped(rows: list[Row], skipped: Mapping[str, str]) -> list[Row]:
    """Return the rows that can run, and note on the others which weights they lack."""
    for row in rows:
        lacking = [name for name in split_joined(row.features) if name in skipped]
        if lacking:
            row.note = f"skipped: no weights for {lacking[0]}"
    if all(row.note for row in rows):
        raise FeaturekitError(f"no entry of the recipe can run: {next(iter(skipped.values()))}")
    for name, reason in skipped.items():
        warnings.warn(f"the entries that use {name} are skipped: {reason}", FeaturekitWarning, stacklevel=4)
    return [row for row in rows if not row.note]


def _bench_seconds(plan: Plan, rows: list[Row], augmentations: int) -> float:
    """Estimate roughly how long the bench will take."""
    fit = _FIT_SECONDS + _SECONDS_PER_ROW * len(plan.splits[0].train) * (augmentations + 1)
    return fit * (len(plan.splits) + bool(plan.tests)) * sum(named(row.classifier).cost for row in rows)


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 2 * 3600 else f"{seconds / 3600:.0f} h"


def _departures(chosen: Recipe, plan: Plan, counts: dict[str, int], skipped: Mapping[str, str]) -> list[str]:
    """List the ways in which this run differs from the paper."""
    theirs = f" The paper's images were: {chosen.paper_data}." if chosen.paper_data else ""
    missing = []
    if skipped:
        missing.append(f"The entries that use {', '.join(skipped)} are skipped, because their weights are missing.")
    return [
        f"The images are from '{plan.datasets[0]}': {counts_text(counts)}.{theirs}",
        *(f"Left out: {counted(len(ids), 'image')} with {reason}." for reason, ids in plan.left_out.items()),
        *missing,
        *([f"In this run, {'; '.join(chosen.changes)}."] if chosen.changes else []),
        *chosen.departures,
        "A patient's images, and any duplicates, are never divided between training and testing. Classes are "
        "weighted equally, and each classifier's hyperparameters are chosen from a small search, without the images "
        "that score them.",
    ]
