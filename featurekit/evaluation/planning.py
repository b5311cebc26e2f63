"""Make a plan in which no group is ever on both sides of a split."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..datasets.dataset import Dataset
from ..datasets.groups import near_copies
from ..datasets.patients import people, shared_patients
from ..learning.targets import Target
from ..plugin import Array
from ..store import Archive
from ..support.errors import FeaturekitError, SpecError
from ..support.text import some
from .plan import TEST_SPLIT, VALIDATION, Plan, Scheme, Split, as_column

_REMEDY = "leave it out with --where, or merge it with --map, in `featurekit add`"


def make_plan(
    archive: Archive,
    dataset: Dataset,
    scheme: Scheme,
    external: Dataset | None = None,
    *,
    jobs: int | None = None,
) -> Plan:
    """The folds depend on the dataset and the scheme alone, never on the features or the external cohort."""
    training = [row for row in range(len(dataset)) if dataset.labels[row] and dataset.splits[row] != "test"]
    target = Target.of(dataset.labels[row] for row in training)
    if len(classes := target.classes) < 2:
        state = f"only the class '{classes[0]}'" if classes else "no labelled training images"
        raise FeaturekitError(
            f"'{dataset.name}' has {state}; put the images in a folder for each class, "
            "or add a table with --labels (and --label-column)"
        )
    if external and external.name == dataset.name:
        raise SpecError(f"'{dataset.name}' cannot be its own external cohort; add another with --name")
    if external and external.name == VALIDATION:
        raise SpecError(f"results use '{VALIDATION}' for the folds; add the external cohort under another --name")
    members = [dataset, external] if external else [dataset]
    plan = Plan(scheme, target, [member.name for member in members], _table(members, target), [])
    plan = plan.without(plan.table.pop("unlabelled"), "no label")
    plan = plan.without(plan.y < 0, "a class that the training data lacks")
    plan = _without_shared(archive, plan, members, jobs)
    if external and external.name not in plan.tests:
        reasons = some(f"{len(ids)} with {reason}" for reason, ids in plan.left_out.items())
        raise FeaturekitError(
            f"no image of '{external.name}' is left to score (left out: {reasons}); it needs its own patients "
            f"and the classes {some(classes)} (see --map)"
        )
    return checked(replace(plan, splits=_splits(plan)))


def _table(members: Sequence[Dataset], target: Target) -> dict[str, Array]:
    columns: dict[str, list[Any]] = {}
    extra = list(dict.fromkeys(name for member in members for name in member.columns))
    offset = 0
    for member in members:
        blank = [""] * len(member)
        own_split = [TEST_SPLIT if split == "test" else "" for split in member.splits]
        values: dict[str, Sequence[Any]] = {
            "dataset": [member.name] * len(member),
            "row": range(len(member)),
            "id": member.ids,
            "key": member.keys,
            "y": target.encode(member.labels),
            "unlabelled": [not label for label in member.labels],
            "group": [group + offset for group in member.groups],
            "part": own_split if member is members[0] else [member.name] * len(member),
            "patient": member.patients,
            "source": member.sources,
        }
        values |= {f"table:{name}" if name in values else name: member.columns.get(name, blank) for name in extra}
        order = sorted(range(len(member)), key=lambda row: (member.keys[row], member.labels[row]))
        for name, column in values.items():
            columns.setdefault(name, []).extend(column[row] for row in order)
        offset += max(member.groups) + 1
    return {name: as_column(column) for name, column in columns.items()}


def _without_shared(archive: Archive, plan: Plan, members: Sequence[Dataset], jobs: int | None) -> Plan:
    """Leave out each group of the test data that has a patient or a picture in the training data."""
    table, (train, test) = plan.table, plan.final
    if not len(test):
        return plan
    pictures = set(table["key"][train])
    linked = []
    if len(members) > 1:  # within one dataset, the groups already hold all this
        dataset, external = members
        cohort = plan.table["dataset"] == external.name
        pictures |= {copy for _, copy, _ in near_copies(archive, pictures, jobs, others=table["key"][cohort])}
        studies = {dataset.studies.get(key) for key in table["key"][train]} - {None}
        pictures |= {key for key, study in external.studies.items() if study in studies}
        # By group, since the id may be on an unlabelled image of the same study.
        trained = set(table["group"][train].tolist())
        ours = [patient for patient, group in zip(dataset.patients, dataset.groups, strict=True) if group in trained]
        patients = shared_patients(people(external), people(dataset, ours))
        linked = [
            row for row in np.flatnonzero(cohort) if table["key"][row] in pictures or table["patient"][row] in patients
        ]
    shared = np.isin(plan.groups, plan.groups[[*train, *linked]]) & (table["part"] != "")
    return plan.without(shared, "a patient or a copy in the training data")


def _splits(plan: Plan) -> list[Split]:
    scheme, rows = plan.scheme, plan.final.train
    y, groups = plan.y[rows], plan.groups[rows]
    if scheme.by_source:
        sources = plan.table["source"][rows]
        if "" in sources or len(set(sources)) < 2:
            raise FeaturekitError(
                "leaving out sources needs two or more, and one for every image; add them with --source-column"
            )
        sides = [sources == source for source in sorted(set(sources))]
        return [Split(rows[~np.isin(groups, groups[side])], rows[side]) for side in sides]

    needed = 2 if scheme.holdout else scheme.folds
    for number, name in enumerate(plan.classes):
        if (count := len(set(groups[y == number]))) < needed:
            raise FeaturekitError(
                f"the class '{name}' has {count} independent images or patients, too few for {scheme}; "
                f"{'use fewer --folds, ' * (count > 1)}{_REMEDY}"
            )
    shares = [scheme.holdout, 1 - scheme.holdout] if scheme.holdout else [1 / scheme.folds] * scheme.folds
    splits = []
    for repeat in range(scheme.repeats):
        parts = plan.target.assign_folds(y, groups, shares, (scheme.seed, repeat))
        splits += [
            Split(rows[parts != part], rows[parts == part]) for part in range(1 if scheme.holdout else scheme.folds)
        ]
    return [split for split in splits if len(split.test)]


def checked(plan: Plan) -> Plan:
    """Make sure that every split can learn every class, and that every class is scored on two groups or more."""
    for split in plan.splits:
        for number in sorted(set(range(len(plan.classes))) - set(plan.y[split.train])):
            if plan.scheme.by_source:
                raise FeaturekitError(
                    f"the class '{plan.classes[number]}' comes only from '{plan.table['source'][split.test[0]]}', "
                    "so leaving that source out leaves nothing to learn it from; add another source of it"
                )
            raise FeaturekitError(f"a fold has no '{plan.classes[number]}' image to train on; {_REMEDY}")
    scored = plan.scored
    for number, name in enumerate(plan.classes):
        if len(set(plan.groups[scored[plan.y[scored] == number]])) < 2:
            raise FeaturekitError(f"the class '{name}' has too few images for {plan.scheme}; {_REMEDY}")
    return plan
