"""Prepare what a recipe scores: a seeded sample of the paper's size, and its features and networks."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from urllib.parse import quote

import numpy as np

from ..datasets.dataset import Dataset
from ..evaluation.cohorts.label_matching import require_matching_labels
from ..evaluation.fusions import split_pca
from ..evaluation.options import TargetOptions
from ..features.catalogue import feature_set
from ..features.spec import parse, split_joined
from ..learning.targets import MulticlassTarget
from ..plugin import Extractor
from ..support.errors import MissingWeightsError, SpecError, require
from ..support.hashing import digest
from ..support.text import normalise, some, squash
from ..training.cnn import CnnRun
from ..training.examples import Experiment
from ..training.sheet import write_sheet
from .recipe import Data, Recipe


def match_classes(dataset: Dataset, wanted: Sequence[str]) -> list[str]:
    """Find the dataset's own names for some classes. `covid` finds `COVID-19`, if nothing else starts like it."""
    known = list(dataset.class_counts())
    if len(wanted) in (0, len(known)):
        return known
    names = []
    for name in wanted:
        matches = [label for label in known if squash(label) == squash(name)] or [
            label for label in known if squash(label).startswith(squash(name))
        ]
        if len(matches) != 1:
            raise SpecError(
                f"cannot tell which class of '{dataset.name}' is '{name}'; "
                f"choose {len(wanted)} of {some(known, 10)}, each with --class"
            )
        names += matches
    return names


def of_classes(dataset: Dataset, classes: Sequence[str]) -> Dataset:
    """Return the images of some classes."""
    names = set(map(normalise, classes))
    return dataset.subset([row for row, label in enumerate(dataset.labels) if normalise(label) in names])


def external_cohort(cohort: Dataset, whole: Dataset, sampled: Dataset) -> Dataset:
    """Return a cohort's images of the classes that were `sampled` from the `whole` training dataset.

    A class that the recipe chose not to use is no sign that the names differ, so it is dropped before they are checked.
    """
    classes = list(sampled.class_counts())
    unused = set(map(normalise, whole.class_counts())) - set(map(normalise, classes))
    candidates = [name for name in cohort.class_counts() if normalise(name) not in unused]
    require(bool(candidates), f"'{cohort.name}' has no image of {some(classes)}; choose other classes with --class")
    require_matching_labels(TargetOptions(), sampled, of_classes(cohort, candidates))
    return of_classes(cohort, classes)


def sample(dataset: Dataset, data: Data, seed: int) -> Dataset:
    """Draw the recipe's classes and numbers of images, and make its test split if it needs one.

    Groups are taken in a seeded order, so a smaller sample is part of a larger one, and shares its features.
    """
    require(data.per_class is None or data.per_class > 0, f"per_class={data.per_class} is not allowed; use 1 or more")
    require(data.test is None or 0 < data.test < 1, f"test={data.test} is not allowed; give a proportion such as 0.2")
    rank = np.random.default_rng(seed).permutation(max(dataset.groups) + 1)
    dataset = of_classes(dataset, match_classes(dataset, data.classes))
    taken: Counter[str] = Counter()
    rows = []
    for row in sorted(range(len(dataset)), key=lambda row: (rank[dataset.groups[row]], dataset.keys[row])):
        taken[dataset.labels[row]] += 1
        if taken[dataset.labels[row]] <= (data.per_class or len(dataset)):
            rows.append(row)
    dataset = dataset.subset(sorted(rows))
    if data.test and rows and "test" not in dataset.splits:
        target = MulticlassTarget.of(dataset.labels)
        y = target.encode(dataset.labels)
        parts = target.assign_folds(y, np.array(dataset.groups), [data.test, 1 - data.test], seed)
        dataset = replace(dataset, splits=["train" if part else "test" for part in parts])
    return dataset


class RecipeFeatures:
    """The extractors and networks that a recipe's tables use, by the names that they have there."""

    def __init__(self, recipe: Recipe, experiment: Experiment, output: Path) -> None:
        self.recipe = recipe
        self.experiment = experiment
        self.output = output
        fusions = (features for table in recipe.tables for features in table.features)
        names = dict.fromkeys(name for features in fusions for name in split_joined(features))
        self.specs = {name: recipe.features.get(name, name) for name in names if name not in recipe.networks}
        self._extractors = {name: parse(split_pca(spec)[0]) for name, spec in self.specs.items()}
        self._networks = [name for name in recipe.networks if name in names]
        self.skipped: dict[str, str] = {}
        """Why each name cannot be made here."""

    def _run(self, name: str) -> CnnRun:
        """Return the training run of one network.

        Its folder's name depends on the settings and the images, so that no other run is resumed by mistake.
        """
        design = self.recipe.networks[name]
        plan = self.experiment.plan
        table = [plan.table[column].tolist() for column in ("key", "y", "group", "part")]
        version = digest(asdict(design), vars(plan.scheme), table)[:8]
        return CnnRun(self.experiment, design, self.output / "networks" / f"{quote(name, safe='')}-{version}")

    def estimate(self) -> dict[str, float]:
        """Estimate the seconds of extraction and training that remain. Names that lack weights go into `skipped`."""
        seconds = {"extracting": 0.0, "training": 0.0}
        for name in [*self._extractors, *self._networks]:
            try:
                if name in self._extractors:
                    seconds["extracting"] += self._extraction_seconds(self._extractors[name])
                elif not (run := self._run(name)).model.exists():
                    seconds["training"] += run.estimate()
            except MissingWeightsError as error:
                self.skipped[name] = str(error)
        return seconds

    def _extraction_seconds(self, extractor: Extractor) -> float:
        features = feature_set(self.experiment.archive, extractor)
        missing = len(self.experiment.keys(features) - features.rows.index().keys)
        return missing * self.experiment.time_extractor(extractor)[1] if missing else 0

    def make(self) -> None:
        """Extract and train. Afterwards `specs` has every name that is not skipped."""
        extractors = (extractor for name, extractor in self._extractors.items() if name not in self.skipped)
        self.experiment.extract(list(dict.fromkeys(extractors)))
        for name in self._networks:
            if name not in self.skipped:
                run = self._run(name)
                run.train(resume=True)
                self.specs[name] = run.spec
                if name in self.recipe.grad_cam:
                    write_sheet(run)
