"""Divide the training data, so that no group is ever on both sides of a split."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from ..datasets.dataset import Dataset
from ..learning.targets import MultilabelTarget, RegressionTarget
from ..learning.targets.base import FEWEST_GROUPS
from ..support.arrays import Array
from ..support.display import agreeing
from ..support.errors import FeaturekitError
from .options import TargetOptions
from .plan import Plan, Split

_REMEDY = "run `featurekit add` to leave the class out (--where) or to merge it with another (--map)"


def training_rows(dataset: Dataset) -> list[int]:
    """Return the rows that have a label and are not in the dataset's test split."""
    return [row for row in range(len(dataset)) if dataset.labels[row] and dataset.splits[row] != "test"]


def make_splits(plan: Plan, dataset: Dataset) -> list[Split]:
    """Make the splits of internal validation.

    They are stratified by the labels of `dataset` itself, and not by the plan's target, so that every target gets the
    same folds.
    """
    scheme = plan.scheme
    rows = plan.final.train
    y = plan.y[rows]
    groups = plan.groups[rows]
    if scheme.by_source:
        sources = plan.table["source"][rows]
        if "" in sources or len(set(sources)) < 2:
            raise FeaturekitError(
                "leave-one-source-out validation needs two or more sources, and a source for every image; add them "
                "with --source-column"
            )
        sides = [sources == source for source in sorted(set(sources))]
        return [Split(rows[~np.isin(groups, groups[side])], rows[side]) for side in sides]

    needed = 2 if scheme.holdout else scheme.folds
    for name, members in _required(plan, y):
        count = len(set(groups[members]))
        if count < needed:
            remedy = _REMEDY if plan.classes else "add more images"
            if count > 1:
                remedy = f"use fewer --folds, or {remedy}"
            cases = agreeing(count, "image or patient", "images or patients")
            raise FeaturekitError(f"{name} has {count} independent {cases}, too few for {scheme}; {remedy}")
    shares = [scheme.holdout, 1 - scheme.holdout] if scheme.holdout else [1 / scheme.folds] * scheme.folds
    splits = []
    for repeat in range(scheme.repeats):
        usual = _usual_parts(dataset, shares, (scheme.seed, repeat))
        parts = np.array([usual.get(group, -1) for group in groups.tolist()])
        rest = parts < 0
        if rest.any():
            parts[rest] = plan.target.assign_folds(y[rest], groups[rest], shares, (scheme.seed, repeat))
        splits += [
            Split(rows[parts != part], rows[parts == part]) for part in range(1 if scheme.holdout else scheme.folds)
        ]
    return [split for split in splits if len(split.test)]


def _usual_parts(dataset: Dataset, shares: list[float], seed: tuple[int, int]) -> dict[int, int]:
    """Assign each group to a fold by the dataset's own labels. Groups without such a label are left out."""
    rows = training_rows(dataset)
    labels = [dataset.labels[row] for row in rows]
    groups = [dataset.groups[row] for row in rows]
    with suppress(FeaturekitError):  # it has one class or none, and the target is another column
        target = TargetOptions().target_for(dataset, labels)
        return dict(
            zip(groups, target.assign_folds(target.encode(labels), np.array(groups), shares, seed), strict=True)
        )
    return {}


def _required(plan: Plan, y: Array) -> list[tuple[str, Array]]:
    """Return the name and the rows of each class that every split needs.

    For findings and numbers only the dataset as a whole is needed: a rare finding is left unscored instead.
    """
    if isinstance(plan.target, MultilabelTarget | RegressionTarget):
        return [("the dataset", np.ones(len(y), bool))]
    return [(f"the class '{name}'", y == number) for number, name in enumerate(plan.classes)]


def checked(plan: Plan) -> Plan:
    """Refuse a plan unless every split can learn every class, and every class is scored on two groups or more."""
    for split in plan.splits:
        for name, members in _required(plan, plan.y[split.train]):
            if not members.any() and plan.scheme.by_source:
                raise FeaturekitError(
                    f"{name} comes only from '{plan.table['source'][split.test[0]]}', so it cannot be learned when "
                    "that source is left out; add images of it from another source"
                )
            if not members.any():
                raise FeaturekitError(f"a fold has no image of {name} to train on; {_REMEDY}")
    scored = plan.scored
    for name, members in _required(plan, plan.y[scored]):
        if len(set(plan.groups[scored[members]])) < 2:
            raise FeaturekitError(f"{name} has too few images for {plan.scheme}; {_REMEDY}")
    return _without_rare(plan, plan.target) if isinstance(plan.target, MultilabelTarget) else plan


def _without_rare(plan: Plan, target: MultilabelTarget) -> Plan:
    """Remove the findings that are too rare, or too common, for every split to learn and score them."""

    def fewest(rows: Array) -> Array:
        return target.cases(plan.y[rows], plan.groups[rows]).fewest_groups

    kept = (fewest(plan.final.train) >= FEWEST_GROUPS) & (fewest(plan.scored) >= 2)
    for split in plan.splits:
        kept &= fewest(split.train) > 0
    if not kept.any():
        raise FeaturekitError(
            f"no finding is both present and absent in {FEWEST_GROUPS} patients, and in every training fold; "
            "if a blank cell means absent, give --map =0 in `featurekit add`"
        )
    counts = target.counts(plan.y[plan.final.train])
    rare = {name: counts[name] for name, keep in zip(target.classes, kept, strict=True) if not keep}
    target = replace(target, classes=[name for name in counts if name not in rare], unscored=target.unscored | rare)
    plan = replace(plan, target=target, table=plan.table | {"y": plan.y[:, kept]})
    return plan.without(~target.known(plan.y), "no label for any finding that is scored")
