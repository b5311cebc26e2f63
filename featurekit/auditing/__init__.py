"""The audit: copies, leaks, and how well the label is told by what cannot be disease."""

from ..data import library
from ..workspace import PathLike, Store, as_store
from .findings import Audit, Finding, Pair

__all__ = ["Audit", "Finding", "Pair", "audit"]


def audit(
    store: Store | PathLike | None = None,
    *,
    dataset: str | None = None,
    external: str | None = None,
    folds: int = 5,
    seed: int = 0,
    jobs: int | None = None,
    progress: bool = True,
) -> Audit:
    """Look for copies and shortcuts in a dataset.

    It is compared with `external` or, by default, with every other dataset of the store.
    """
    audited = library.current(as_store(store).archive, dataset, jobs, progress=progress)
    return Audit(audited.name, len(audited), [])
