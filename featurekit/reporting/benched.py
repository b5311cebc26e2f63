"""A saved run's feature sets, as the store has them now."""

from ..catalogue import FeatureSet, resolve
from ..errors import FeaturekitError
from ..evaluation.fusions import split_pca
from ..evaluation.result import BenchResult
from ..store import Archive


def benched_set(archive: Archive, result: BenchResult, spec: str) -> FeatureSet:
    """One of the run's feature sets, if its spec still means what it did."""
    found = resolve(archive, spec)
    if found.version != result.about["sets"][spec]:
        raise FeaturekitError(f"{spec} has changed since the bench; extract it and run `featurekit bench` again")
    return found


def winning_blocks(result: BenchResult) -> list[tuple[str, int | None]]:
    """The spec of each of the winner's feature sets, and the number of its principal components, if any."""
    blocks = map(split_pca, result.about["fusions"][result.winner.cell.features])
    return [(spec, components or result.about["pca"]) for spec, components in blocks]
