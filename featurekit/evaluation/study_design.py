"""Choose the images of a bench, and keep its test data apart from its training data."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from ..datasets.dataset import Dataset
from ..datasets.grouping import near_copies
from ..datasets.labels.finding_lists import is_nothing
from ..datasets.patients import people, shared_patients
from ..datasets.tables import columns
from ..learning.targets import Target
from ..store import Archive
from ..support.arrays import Array
from ..support.errors import FeaturekitError, SpecError
from ..support.text import normalise, some
from .cohorts.label_matching import posed_datasets, require_matching_labels, require_matching_test_split
from .options import SplitOptions, TargetOptions, classes_of
from .plan import BALANCE, BALANCE_AMOUNTS, NO_LABEL, TEST_SPLIT, VALIDATION, Plan, as_column
from .splits import checked, make_splits, training_rows


def make_plan(
    archive: Archive,
    dataset: Dataset,
    scheme: SplitOptions,
    *cohorts: Dataset,
    question: TargetOptions | None = None,
    jobs: int | None = None,
) -> Plan:
    """Plan a bench of `dataset`, with any external cohorts. With no `question`, each distinct label is a class.

    The folds depend on the dataset and the scheme alone, never on the features, the target or the external cohorts.
    """
    _require_distinct(dataset, cohorts)
    asked = question or TargetOptions()
    members = posed_datasets(asked, [dataset, *cohorts])
    labels = [members[0].labels[row] for row in training_rows(members[0])]
    target = question.target_for(members[0], labels) if question else classes_of(dataset, labels)
    require_matching_test_split(members[0])
    for cohort in cohorts:
        require_matching_labels(asked, dataset, cohort)
    plan = Plan(scheme, target, [member.name for member in members], _table(members, target, asked), [], {}, asked)
    plan = _leave_out(plan, plan.table["label"] == "", NO_LABEL)
    plan = _leave_out(plan, ~target.known(plan.y), "a class that the training data lacks")
    plan = _balanceable(_without_shared(archive, plan, members, jobs))
    emptied = [name for name in plan.cohorts if name not in plan.tests]
    if emptied:
        reasons = some(f"{len(ids)} with {reason}" for reason, ids in plan.left_out.items())
        needs = f"the classes {some(plan.classes)} (see --map)" if plan.classes else "numbers as labels"
        raise FeaturekitError(
            f"no image of '{emptied[0]}' is left to score (left out: {reasons}); an external cohort needs patients "
            f"who are not in the training data, and {needs}"
        )
    return checked(replace(plan, splits=make_splits(plan, dataset)))


def _require_distinct(dataset: Dataset, cohorts: Sequence[Dataset]) -> None:
    """Refuse a cohort that is the training data, is given twice, or has a reserved name."""
    names = [cohort.name for cohort in cohorts]
    if dataset.name in names:
        raise SpecError(f"'{dataset.name}' cannot be its own external cohort; add another with --name")
    if VALIDATION in names:
        raise SpecError(
            f"the name '{VALIDATION}' is reserved for internal validation; add the external cohort under another --name"
        )
    repeated = [name for name in names if names.count(name) > 1]
    if repeated:
        raise SpecError(f"--external names '{repeated[0]}' twice; give each cohort once")


def _leave_out(plan: Plan, dropped: Array, reason: str) -> Plan:
    """Leave out the marked images. Where there are several cohorts, the reason says which one lost them."""
    for name in plan.cohorts if len(plan.cohorts) > 1 else ():
        own = dropped & (plan.table["dataset"] == name)
        plan = plan.without(own, f"{reason} (in '{name}')")
        dropped = dropped[~own]
    return plan.without(dropped, reason)


def _unrecorded(findings: Sequence[str], dataset: Dataset) -> list[bool]:
    """Mark the findings that a dataset never names. A dataset of normal images alone rules out every finding."""
    named = {normalise(name) for name in dataset.class_counts() if not is_nothing(name)}
    return [bool(named) and normalise(name) not in named for name in findings]


def _table(members: Sequence[Dataset], target: Target, question: TargetOptions) -> dict[str, Array]:
    """Build `Plan.table`, with each dataset's images in the order of their keys."""
    table: dict[str, list[Any]] = {}
    extra = _joint_columns(members)
    offset = 0
    for number, member in enumerate(members):
        own_split = [TEST_SPLIT if split == "test" else "" for split in member.splits]
        y = target.encode(member.labels)
        if y.ndim == 2:  # a cohort says nothing about a finding that it never names
            y[:, _unrecorded(target.classes, member)] = np.nan
        values: dict[str, Any] = {
            "dataset": [member.name] * len(member),
            "row": range(len(member)),
            "id": member.ids,
            "key": member.keys,
            "y": y,
            "label": member.labels,
            "group": [group + offset for group in member.groups],
            "part": own_split if member is members[0] else [member.name] * len(member),
            "patient": member.patients,
            "source": member.sources,
        }
        values |= {f"table:{name}" if name in values else name: cells[number] for name, cells in extra.items()}
        if question.balance:
            has_it = not number or columns.find_column(member, question.balance)
            values[BALANCE] = columns.column(member, question.balance) if has_it else [""] * len(member)
        order = sorted(range(len(member)), key=lambda row: (member.keys[row], member.labels[row]))
        for name, column in values.items():
            table.setdefault(name, []).extend(column[row] for row in order)
        offset += max(member.groups) + 1
    if question.balance:
        amounts = columns.numbers(table[BALANCE])
        if amounts is not None and columns.is_banded(amounts):
            table[BALANCE_AMOUNTS] = amounts.tolist()
        ends = list(accumulate(map(len, members), initial=0))  # no dataset's bands may depend on another's
        table[BALANCE] = [band for start, end in pairwise(ends) for band in columns.bands(table[BALANCE][start:end])]
    return {name: as_column(column) for name, column in table.items()}


def _joint_columns(members: Sequence[Dataset]) -> dict[str, list[list[str]]]:
    """Return each dataset's cells for every column of any of them. One's `Patient Age` matches another's `age`."""

    def cells(member: Dataset, name: str) -> list[str]:
        own = name if name in member.columns else columns.find_among(name, member.columns)
        return member.columns[own] if own else [""] * len(member)

    return {name: [cells(member, name) for member in members] for each in members for name in each.columns}


def _balanceable(plan: Plan) -> Plan:
    """Leave out the images that no weight can balance."""
    name = plan.question.balance
    if not name:
        return plan
    useless = np.zeros(len(plan.y), bool)
    for part in ["", *plan.tests]:
        rows = np.flatnonzero(plan.table["part"] == part)
        useless[rows] = ~plan.target.balance(plan.y[rows], plan.table[BALANCE][rows]).reshape(len(rows), -1).any(axis=1)
        if useless[rows].all():
            raise FeaturekitError(
                f"the column '{name}' cannot be balanced in '{part or plan.datasets[0]}': "
                "no value of it occurs with every "
                f"{'class' if plan.classes else 'range of the label'}; add images so that at least one value does"
            )
    return plan.without(useless, f"a value of '{name}' that is too rare in some class to be balanced")


def _without_shared(archive: Archive, plan: Plan, members: Sequence[Dataset], jobs: int | None) -> Plan:
    """Leave out each group of the test data that has a patient or a picture in the training data.

    An image that two cohorts share stays in both, so that no cohort's result depends on the other cohorts.
    """
    train, test = plan.final
    if not len(test):
        return plan
    dataset, *cohorts = members  # within one dataset, the groups already link patients and copies
    linked = [row for cohort in cohorts for row in _shared_rows(archive, plan, dataset, cohort, jobs)]
    shared = np.isin(plan.groups, plan.groups[[*train, *linked]]) & (plan.table["part"] != "")
    return _leave_out(plan, shared, "a patient or a copy in the training data")


def _shared_rows(archive: Archive, plan: Plan, dataset: Dataset, cohort: Dataset, jobs: int | None) -> list[int]:
    """Return the positions of a cohort's images whose picture, study or patient is in the training data."""
    table = plan.table
    train = plan.final.train
    rows = plan.part(cohort.name)
    pictures = set(table["key"][train])
    pictures |= {copy for _, copy, _ in near_copies(archive, pictures, jobs, others=table["key"][rows])}
    studies = {dataset.studies.get(key) for key in table["key"][train]} - {None}
    pictures |= {key for key, study in cohort.studies.items() if study in studies}
    # By group, since the id may be on an unlabelled image of the same study.
    trained = set(table["group"][train].tolist())
    ours = [patient for patient, group in zip(dataset.patients, dataset.groups, strict=True) if group in trained]
    patients = shared_patients(people(cohort), people(dataset, ours))
    return [row for row in rows.tolist() if table["key"][row] in pictures or table["patient"][row] in patients]
