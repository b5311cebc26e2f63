"""Choose the feature sets of a bench. A fusion is one feature set, or several that are joined."""

import re
import warnings
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from ..datasets.dataset import Dataset
from ..features import registry
from ..features.catalogue import IMPORTED, TABLE, FeatureSet, GivenSet, resolve, stored_sets
from ..features.spec import field_types, split_joined, split_pin
from ..store import Archive
from ..support.errors import FeaturekitError, FeaturekitWarning, SpecError, require
from ..support.text import some
from .default_model import EXTRACTORS
from .network_leakage import LeakageError, without_leakage
from .plan import Plan

_PARTNERS = ("sift", "brisk", "pool252")
_PCA = re.compile(r"(?<=[:,])\s*pca\s*=([^,]*),?", re.IGNORECASE)


class Member(NamedTuple):
    """One feature set of a fusion."""

    stored: FeatureSet
    components: int | None = None
    """What its own `pca` key asks for."""

    @property
    def name(self) -> str:
        """The spec as the leaderboard shows it, with any `pca` key."""
        if not self.components:
            return self.stored.spec
        plain, pin = split_pin(self.stored.spec)
        return f"{plain}{',' if ':' in plain else ':'}pca={self.components}" + (f"@{pin}" if pin else "")


Members: TypeAlias = tuple[Member, ...]


def split_pca(spec: str) -> tuple[str, int | None]:
    """Take the key `pca` out of a spec, and return the rest and the key's value.

    That key belongs to the bench, unless the extractor has a key of that name itself.
    """
    plain, pin = split_pin(spec)
    name = plain.partition(":")[0].strip().lower()
    given = _PCA.search(plain)
    if not given or (name not in (TABLE, IMPORTED) and "pca" in field_types(registry.extractor_class(name))):
        return spec, None
    number = given[1].strip()
    require(number.isdecimal() and int(number) > 0, f"{name}: pca={number} is not allowed; give a number of components")
    return _PCA.sub("", plain, 1).rstrip(":, ") + (f"@{pin}" if pin else ""), int(number)


def named_fusions(archive: Archive, specs: Sequence[str]) -> list[Members]:
    """Return the distinct fusions that some specs name, such as `resnet50+brisk`."""

    def member(part: str) -> Member:
        plain, components = split_pca(part)
        return Member(resolve(archive, plain), components)

    return list(dict.fromkeys(tuple(dict.fromkeys(map(member, split_joined(spec)))) for spec in specs))


def _usable_sets(archive: Archive, datasets: Sequence[Dataset], plan: Plan) -> list[FeatureSet]:
    """Return the current sets that cover every dataset and leak nothing, and warn of those that are left out."""
    usable: list[FeatureSet] = []
    incomplete: list[FeatureSet] = []
    seen_by_network: list[LeakageError] = []
    leaking_columns: list[str] = []
    for stored in filter(_is_benched_by_default, stored_sets(archive)[0]):
        try:
            without_leakage(archive, plan, stored, [*plan.splits, plan.final])
        except LeakageError as error:
            seen_by_network.append(error)
            continue
        coverages = [stored.coverage(dataset) for dataset in datasets]
        if not all(coverage.present and not coverage.missing for coverage in coverages):
            incomplete.append(stored)
        elif isinstance(stored, GivenSet) and (leak := stored.leak(datasets[0], coverages[0].present)):
            leaking_columns.append(leak)
        else:
            usable.append(stored)

    if not usable:
        for dataset in datasets if incomplete else ():
            incomplete[0].usable_rows(dataset)  # this raises, and says which rows are missing
        nothing = FeaturekitError(
            "the store has no current features; extract some, for example with `featurekit extract -e chest`"
        )
        raise next(iter([*map(SpecError, leaking_columns), *seen_by_network]), nothing)
    notes = [f"a network is left out: {error}" for error in seen_by_network]
    notes += [f"imported features are left out: {leak}" for leak in leaking_columns]
    for note in [*notes, *_incomplete_notes(incomplete)]:
        warnings.warn(note, FeaturekitWarning, stacklevel=3)
    return usable


def _is_benched_by_default(stored: FeatureSet) -> bool:
    """Return False for features from outside the lungs, which serve only to show shortcuts."""
    if stored.extractor is None:  # it is imported, or an outdated version that a snapshot fixes
        return "region=outside" not in stored.spec
    return stored.extractor.region == "inside"


def _incomplete_notes(incomplete: Sequence[FeatureSet]) -> list[str]:
    """Say how to complete the feature sets that lack rows."""
    notes = []
    imports = [stored.spec for stored in incomplete if stored.name == IMPORTED]
    if imports:
        notes.append(
            f"features that are missing for some images are left out; import {some(imports)} for every dataset"
        )
    options = " ".join(f"-e {stored.spec}" for stored in incomplete if stored.extractor)
    if options:
        notes.append(f"features that are missing for some images are left out; run `featurekit extract {options}`")
    return notes


def every_fusion(archive: Archive, datasets: Sequence[Dataset], plan: Plan) -> list[Members]:
    """Return every usable stored set alone, the default fusion, and each network with `sift`, `brisk` and `pool252`."""
    sets = _usable_sets(archive, datasets, plan)
    networks = [Member(stored) for stored in sets if stored.extractor and stored.extractor.family == "network"]
    partners = [Member(stored) for stored in sets if stored.name in _PARTNERS]
    default = tuple(Member(stored) for spec in EXTRACTORS for stored in sets if stored.spec == spec)
    fusions: list[Members] = [default] if len(default) == len(EXTRACTORS) else []
    fusions += [(Member(stored),) for stored in sets]
    return fusions + [(network, partner) for network in networks for partner in partners]
