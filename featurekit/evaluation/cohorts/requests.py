"""Work out which external cohorts `run` was given, and which of its `--external-…` options belong to each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...datasets import records
from ...datasets.dataset import Dataset
from ...features.opening import as_list
from ...store import Archive
from ...support.errors import SpecError, require
from ...support.text import normalise, some


@dataclass
class CohortRequest:
    """One `--external`, with the options that apply to it."""

    given: str
    """The folder or the dataset's name, as the user wrote it."""
    folder: Path
    stored: Dataset | None = None
    """The dataset, if it was given by its name."""
    tables: list[str] = field(default_factory=list)
    rules: list[str] = field(default_factory=list)
    """The `--external-map` rules for this cohort alone."""
    shared_rules: list[str] = field(default_factory=list)
    """The rules for every cohort that has the class."""
    conditions: list[str] = field(default_factory=list)

    @property
    def label(self) -> str:
        """The short name by which an option refers to this cohort."""
        return self.stored.name if self.stored else Path(self.given).name or self.folder.name


def cohort_requests(external: Any, tables: Any, rules: Any, conditions: Any, archive: Archive) -> list[CohortRequest]:
    """Pair the values of `--external-labels`, `--external-map` and `--external-where` with the cohorts."""
    requests = [_request(archive, value) for value in _values(external)]
    options = {"labels": _values(tables), "map": map_rules(rules), "where": as_list(conditions)}
    for name, values in options.items():
        require(
            bool(requests or not values),
            f"--external-{name} applies to an external cohort; also give --external FOLDER",
        )
    places = [request.stored.name if request.stored else request.folder for request in requests]
    for request, place in zip(requests, places, strict=True):
        require(places.count(place) == 1, f"--external names '{request.given}' twice; give each cohort once")

    own, shared = _by_cohort(requests, list(map(str, options["labels"])))
    for request, table in [*own, *_paired_tables(requests, shared)]:
        require(Path(table).expanduser().is_file(), f"--external-labels: the table '{table}' does not exist")
        request.tables.append(table)

    own, shared = _by_cohort(requests, options["map"])
    _require_unambiguous("--external-map", shared, requests)
    for request in requests:
        request.rules = [rule for owner, rule in own if owner is request]
        request.shared_rules = shared

    own, shared = _by_cohort(requests, options["where"])
    _require_unambiguous("--external-where", shared, requests)
    for request in requests:
        request.conditions = [*shared, *(condition for owner, condition in own if owner is request)]
    return requests


def map_rules(rules: Any) -> list[str]:
    """Return the value of a `map` argument as a list of `OLD=NEW` rules."""
    if isinstance(rules, Mapping):
        return ["=".join("" if side is None else str(side) for side in rule) for rule in rules.items()]
    return as_list(rules)


def left_side(rule: str) -> str:
    """Return the class that a rule renames, or the column that a condition tests, in a form for comparing."""
    return normalise(rule.partition("=")[0])


def _values(value: Any) -> list[Any]:
    return list(filter(None, as_list(value)))


def _request(archive: Archive, value: Any) -> CohortRequest:
    """Tell a folder from the name of a dataset. A `Path` is always a folder."""
    names = records.dataset_names(archive)
    folder = Path(value).expanduser().resolve()
    stored = records.recorded(archive, value) if value in names else None
    if stored and not folder.is_dir():
        return CohortRequest(value, Path(stored.root), stored)
    if stored and Path(stored.root) != folder:
        raise SpecError(
            f"--external {value} is both a folder here and a dataset of the store; "
            f"write ./{value} for the folder, or {stored.root} for the dataset"
        )
    if not folder.is_dir():
        known = f" or one of the store's datasets ({some(names, 8)})" if names else ""
        raise SpecError(f"--external: '{value}' is not a folder or a dataset; give a folder of images{known}")
    return CohortRequest(str(value), folder)


def _by_cohort(
    requests: Sequence[CohortRequest], values: Sequence[str]
) -> tuple[list[tuple[CohortRequest, str]], list[str]]:
    """Split an option's values into those that start with `COHORT:`, each with its cohort, and the others."""
    own, shared = [], []
    for value in values:
        matches = [(each, each.given) for each in requests if value.startswith(f"{each.given}:")]
        matches = matches or [(each, each.label) for each in requests if value.startswith(f"{each.label}:")]
        if len(matches) > 1:
            paths = some(request.given for request, _ in matches)
            raise SpecError(f"'{value}' could refer to several cohorts; start it with one of their paths: {paths}")
        if matches:
            [(request, prefix)] = matches
            own.append((request, value.removeprefix(f"{prefix}:")))
        else:
            shared.append(value)
    return own, shared


def _paired_tables(requests: Sequence[CohortRequest], tables: Sequence[str]) -> list[tuple[CohortRequest, str]]:
    """Give each table to the folder that holds it or, with one table for each folder, pair them in order."""
    folders = [request for request in requests if not request.stored] or list(requests)
    if len(folders) == 1:
        return [(folders[0], table) for table in tables]
    holders = [_holder(folders, table) for table in tables]
    if all(holders):
        return [(holder, table) for holder, table in zip(holders, tables, strict=True) if holder]
    in_order = all(holder is None or holder is folder for holder, folder in zip(holders, folders, strict=False))
    if len(tables) == len(folders) and in_order:
        return list(zip(folders, tables, strict=True))
    table = tables[holders.index(None)]
    raise SpecError(
        f"it is not clear which cohort the table '{table}' belongs to ({some(each.label for each in folders)}); "
        f"name the cohort, as in --external-labels {folders[-1].label}:{table}"
    )


def _holder(requests: Sequence[CohortRequest], table: str) -> CohortRequest | None:
    """Return the one cohort whose folder holds a table."""
    path = Path(table).expanduser().resolve()
    holders = [request for request in requests if path.is_relative_to(request.folder)]
    return holders[0] if len(holders) == 1 else None


def _require_unambiguous(option: str, shared: Sequence[str], requests: Sequence[CohortRequest]) -> None:
    """Refuse two values about one class or column, which were probably meant for different cohorts."""
    first_about: dict[str, str] = {}
    for value in shared if len(requests) > 1 else ():
        first = first_about.setdefault(left_side(value), value)
        require(
            first == value,
            f"{option} '{first}' and '{value}' would both apply to every cohort; "
            f"name the cohort of each, as in {option} {requests[0].label}:{first}",
        )
