"""Add the external cohorts of `run` to the store."""

import re
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ...datasets import records
from ...datasets.dataset import MAIN, Dataset
from ...datasets.labels.selection import OTHERS, AbsentValueError
from ...features.catalogue import CELLS
from ...learning.tasks import BINARY
from ...store import Archive, Shelf, StoreError
from ...support.errors import FeaturekitError, require
from ...support.hashing import digest
from ...support.text import normalise
from ..plan import VALIDATION
from .requests import CohortRequest, left_side, map_rules

_DEFAULT_NAME = "external"
_NOT_INHERITED = ("labels", "masks", "where", "name", "map", "positive")
_FOR_ONE_RUN = ("map", "where")
_LONGEST_STEM = 50


def add_cohorts(
    archive: Archive,
    add: Callable[..., Dataset],
    requests: Sequence[CohortRequest],
    folder: Path,
    reading: dict[str, Any],
) -> list[Dataset]:
    """Return the dataset of each request. `add` is `Store.add`, and `reading` has the training `folder`'s options."""
    folder = folder.expanduser().resolve()
    training_name = reading.get("name") or MAIN
    for request in requests:
        if request.stored:
            own_name = reading.get("name") or records.name_for(archive, folder, MAIN)
            is_training_data = request.stored.name == own_name
        else:
            is_training_data = request.folder == folder
        require(not is_training_data, f"--external needs another folder: '{request.given}' is the training data")
    cohorts = []
    for request in requests:
        try:
            if request.stored:
                cohorts.append(_stored_cohort(archive, add, request, request.stored))
            else:
                name = _folder_name(archive, request, training_name, several=len(requests) > 1)
                cohorts.append(_folder_cohort(archive, add, request, name, reading))
        except StoreError:
            raise
        except FeaturekitError as error:
            raise type(error)(_about_cohort(error, request, several=len(requests) > 1)) from error
    applied = {left_side(rule) for cohort in cohorts for rule in cohort.options.map}
    for rule in requests[0].shared_rules if requests else ():
        if left_side(rule) not in applied:
            classes = sorted({name for cohort in cohorts for name in cohort.class_counts()})
            raise FeaturekitError(
                f"--external-map {rule}: no external cohort has the class '{rule.partition('=')[0]}'; "
                f"choose from {', '.join(classes)}"
            )
    return cohorts


def _about_cohort(error: FeaturekitError, request: CohortRequest, *, several: bool) -> str:
    """Reword an error of `add`, so that it names the cohort and the options of `run`."""
    text = re.sub(r"--(labels|map|where)\b", r"--external-\1", str(error))
    if several and "--external-where" in text:
        text += ". To select from one cohort alone, write --external-where COHORT:COLUMN=A,B"
    return f"in the external cohort '{request.label}': {text}"


def _folder_name(archive: Archive, request: CohortRequest, training_name: str, *, several: bool) -> str:
    """Choose a dataset's name for a folder. A name that the user has already given it is kept."""
    same_name = request.given in records.dataset_names(archive)  # `cohort_requests` has checked its folder
    if same_name:
        return request.given
    stem = re.sub(r"[^\w.-]+", "-", request.label).strip(".-")[:_LONGEST_STEM]
    wanted = stem if several and stem else _DEFAULT_NAME
    if wanted in (MAIN, VALIDATION, training_name):
        wanted = f"{wanted}-cohort"
    name = records.name_for(archive, request.folder, wanted)
    if several and re.fullmatch(rf"{_DEFAULT_NAME}(-\d+)?", name):  # an earlier run named it, as its only cohort
        holder = records.recorded(archive, wanted)
        return wanted if holder is None or Path(holder.root) == request.folder else name
    return name


def _folder_cohort(
    archive: Archive, add: Callable[..., Dataset], request: CohortRequest, name: str, reading: dict[str, Any]
) -> Dataset:
    """Add a folder with the training folder's options, as far as they apply to it."""
    options = {key: value for key, value in reading.items() if key not in _NOT_INHERITED}
    if options.get("task") == BINARY:  # a cohort may have more classes than the two that are scored
        del options["task"]
    if not request.tables:
        of_tables = [key for key in options if key.endswith("_column") or key in ("encoding", "vote")]
        options = {key: value for key, value in options.items() if key not in of_tables}
    options |= {"name": name, "labels": request.tables, "where": request.conditions}
    # `*` would merge the classes that only the cohort has.
    inherited = [rule for rule in map_rules(reading.get("map")) if left_side(rule) != OTHERS]
    optional = [*inherited, *request.shared_rules]
    previous = records.recorded(archive, name)
    kept: dict[str, Any] = {}
    if previous and Path(previous.root) == request.folder and not options.get("replace"):
        kept = _users_options(archive, previous)
        given = {key: value for key, value in options.items() if value or value is False}
        if "task" in given:  # `add` refuses a positive class beside most tasks
            kept["positive"] = None
        options = kept | given | {"replace": True}
    own_rules = options.pop("map", [])
    cohort = _with_rules(lambda rules: add(request.folder, map=rules or own_rules, **options), optional, request.rules)
    for option in _FOR_ONE_RUN:
        values = getattr(cohort.options, option)
        if values and values != kept.get(option):
            _mark(archive, cohort, option).put({"option": option})
    return cohort


def _users_options(archive: Archive, dataset: Dataset) -> dict[str, Any]:
    """Return a dataset's options, without the rules and conditions that an earlier `run` gave it.

    Otherwise a forgotten `--external-where` would select from the cohort in every later run.
    """
    return asdict(dataset.options) | {option: [] for option in _FOR_ONE_RUN if _mark(archive, dataset, option).get()}


def _mark(archive: Archive, dataset: Dataset, option: str) -> Shelf:
    """Return the record that exists if `run`, and not `add`, gave an option its present value."""
    return archive.shelf(CELLS, digest("set by run", dataset.name, option, getattr(dataset.options, option))[:32])


def _stored_cohort(archive: Archive, add: Callable[..., Dataset], request: CohortRequest, stored: Dataset) -> Dataset:
    """Return a dataset of the store. If options change it, they go into a copy, whose name has a short hash."""
    own = asdict(stored.options)
    selection = {"labels": request.tables or own["labels"], "where": [*own["where"], *request.conditions]}

    def with_rules(rules: list[str]) -> Dataset:
        options = own | selection | {"map": [*own["map"], *rules]}
        if options == own:
            return records.current(archive, stored.name, save=True)
        name = f"{stored.name[:_LONGEST_STEM]}-{digest(options)[:4]}"
        return add(request.folder, name=name, replace=True, **options)

    return _with_rules(with_rules, request.shared_rules, request.rules)


def _with_rules(add: Callable[[list[str]], Dataset], optional: list[str], required: list[str]) -> Dataset:
    """Add a cohort with `--map` rules, without the optional ones whose class it lacks.

    `add` refuses such a rule before it reads any image, so trying again costs little.
    """
    while True:
        try:
            return add([*optional, *required])
        except AbsentValueError as error:
            kept = [rule for rule in optional if left_side(rule) != normalise(error.value)]
            if error.flag != "--map" or kept == optional:
                raise
            optional = kept
