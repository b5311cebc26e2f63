"""What a snapshot's record says about its feature sets, and finding a snapshot by its name."""

from typing import NamedTuple

from ..store import SNAPSHOTS, Archive
from ..support.errors import SpecError
from ..support.text import some
from .spec import split_pin


class FixedSet(NamedTuple):
    """One feature set, as a snapshot fixes it."""

    name: str
    spec: str
    version: str
    folder: list[str]
    """The kind and the name of its rows in the store."""
    codebook: str | None
    """The codebook with which `Store.load` encodes it, if it needs one."""
    failures: dict[str, str]
    """Why each row key that had been tried had no row."""
    direct: dict[str, dict[str, str]]
    """The datasets for which loading only needs the rows at the images' keys, each with its doubtful masks."""

    def is_named(self, spec: str) -> bool:
        """Return whether a spec in its shortest form, with or without a pin, names this set."""
        plain, pin = split_pin(spec)
        return plain == self.spec and self.version.startswith(pin or "")


def at_snapshot(archive: Archive, name: str | None) -> Archive:
    """Return the store as the named snapshot fixes it or, with no name, as it is now."""
    if name is None:
        return archive
    known = archive.names(SNAPSHOTS)
    if name.casefold() not in known:
        remedy = f"choose from {some(known, 8)}" if known else "take one with `featurekit snapshot NAME`"
        raise SpecError(f"the store has no snapshot '{name}'; {remedy}")
    return archive.at(name.casefold())


def fixed_sets(archive: Archive) -> list[FixedSet]:
    """Return the feature sets of the snapshot through which a store is seen."""
    record = archive.shelf(SNAPSHOTS, str(archive.snapshot)).get("about")
    if not record:
        raise SpecError(f"the snapshot '{archive.snapshot}' has been deleted; take it again")
    return [FixedSet(**fields) for fields in record["about"]["sets"]]
