"""A whole bench: choose the feature sets, plan the splits, run the grid, and test the winner."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import distributions

import numpy as np

from ..catalogue import FeatureSet, resolve, stored_sets
from ..data.dataset import Dataset
from ..errors import FeaturekitError, FeaturekitWarning, SpecError
from ..spec import split_joined
from ..store import Archive
from .blocks import cheapest_control, stored_block
from .classifiers import CLASSIFIERS, Classifier
from .grid import run_grid
from .plan import Plan, Scheme
from .planning import checked, make_plan
from .result import BenchResult
from .saving import save_result

_PARTNERS = ("sift", "brisk", "pool252")
_LIBRARIES = ("featurekit", "numpy", "scikit-learn", "xgboost", "xgboost-cpu")


def every_fusion(archive: Archive, datasets: Sequence[Dataset]) -> list[tuple[FeatureSet, ...]]:
    """Every current set but the controls, and each network joined with `sift`, `brisk` and `pool252`."""
    sets: list[FeatureSet] = []
    unusable: list[FeatureSet] = []
    for found in stored_sets(archive)[0]:
        if found.extractor and found.extractor.region == "inside":
            coverages = [found.coverage(dataset) for dataset in datasets]
            whole = all(coverage.present and not coverage.missing for coverage in coverages)
            (sets if whole else unusable).append(found)
    if not sets:
        for dataset in datasets if unusable else ():
            unusable[0].usable_rows(dataset)  # raises, and says why
        raise FeaturekitError("the store has no current features; run `featurekit extract -e lbp`, or another")
    if unusable:
        names = " ".join(f"-e {found.spec}" for found in unusable)
        warnings.warn(
            f"features that lack rows are left out; run `featurekit extract {names}`",
            FeaturekitWarning,
            stacklevel=2,
        )
    networks = [found for found in sets if found.extractor and found.extractor.family == "network"]
    partners = [found for found in sets if found.name in _PARTNERS]
    return [(found,) for found in sets] + [(network, partner) for network in networks for partner in partners]


def named_fusions(archive: Archive, specs: Sequence[str]) -> list[tuple[FeatureSet, ...]]:
    fusions = [tuple(dict.fromkeys(resolve(archive, part) for part in split_joined(spec))) for spec in specs]
    return list(dict.fromkeys(fusions))


def on_common_rows(plan: Plan, sets: Sequence[FeatureSet], datasets: Sequence[Dataset]) -> Plan:
    """All rows of a leaderboard are scored on the same images."""
    for found in sets:
        present = [np.isin(plan.rows(dataset.name), found.usable_rows(dataset)) for dataset in datasets]
        plan = plan.without(~np.concatenate(present), f"no {found.spec} features")
    return checked(plan)


def bench(
    archive: Archive,
    datasets: Sequence[Dataset],
    specs: Sequence[str],
    classifiers: Sequence[Classifier],
    scheme: Scheme,
    *,
    pca: int | None,
    control: bool,
    jobs: int | None,
    progress: bool,
) -> BenchResult:
    """`datasets` is the one to bench and, if there is one, the external cohort."""
    if pca is not None and pca < 1:
        raise SpecError(f"pca={pca} is not allowed; give a number of components")
    plan = make_plan(archive, datasets[0], scheme, *datasets[1:], jobs=jobs)
    fusions = named_fusions(archive, specs) if specs else every_fusion(archive, datasets)
    sets = list(dict.fromkeys(found for fusion in fusions for found in fusion))
    plan = on_common_rows(plan, sets, datasets)
    blocks = {found: stored_block(found, plan, datasets, pca) for found in sets}
    pairs = [(tuple(blocks[found] for found in fusion), classifier) for fusion in fusions for classifier in classifiers]
    controls = [((cheapest_control(archive, plan),), CLASSIFIERS["svm-rbf"])] if control else []
    cells = run_grid(archive, plan, plan.splits, [*pairs, *controls], jobs=jobs, progress=progress)

    about = {
        "pca": pca,
        "sets": {found.spec: found.version for found in sets},
        "fusions": {"+".join(specs): specs for specs in ([found.spec for found in fusion] for fusion in fusions)},
        "libraries": {name: found.version for name in _LIBRARIES for found in distributions(name=name)},
    }
    result = BenchResult(plan, cells[: len(pairs)], cells[-1] if control else None, None, about)
    if plan.tests:
        winner = result.winner
        fusion, classifier = next(pair for pair, cell in zip(pairs, cells, strict=False) if cell is winner.cell)
        chosen = replace(classifier, grid={key: [value] for key, value in winner.params.items()})
        [result.test_cell] = run_grid(archive, plan, [plan.final], [(fusion, chosen)], jobs=jobs, progress=progress)
        if result.test_cell.scores is None:
            raise FeaturekitError(f"the winner, {chosen.name}, cannot score the test data: {result.test_cell.note}")
    _ = result.winner  # a grid with no score at all is an error, and no run to save
    save_result(archive, result, (key for block in blocks.values() for key in block.keys))
    return result
