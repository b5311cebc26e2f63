"""Get a recipe's features: find what can be made, say how long it will take, then extract and train."""

from dataclasses import asdict
from pathlib import Path
from urllib.parse import quote

from ..evaluation.fusions import split_pca
from ..features.catalogue import feature_set
from ..features.spec import parse, split_joined
from ..plugin import Extractor
from ..support.errors import MissingWeightsError
from ..support.hashing import digest
from ..training.cnn import CnnRun
from ..training.examples import Experiment
from ..training.sheet import write_sheet
from .recipe import Recipe


class RecipeFeatures:
    """The extractors and networks that a recipe's tables use, by the names that they have there."""

    def __init__(self, recipe: Recipe, experiment: Experiment, output: Path) -> None:
        self.recipe, self.experiment, self.output = recipe, experiment, output
        fusions = (features for table in recipe.tables for features in table.features)
        names = dict.fromkeys(name for features in fusions for name in split_joined(features))
        self.specs = {name: recipe.features.get(name, name) for name in names if name not in recipe.networks}
        self._extractors = {name: parse(split_pca(spec)[0]) for name, spec in self.specs.items()}
        self._networks = [name for name in recipe.networks if name in names]
        self.skipped: dict[str, str] = {}
        """Why each name cannot be made here."""

    def _run(self, name: str) -> CnnRun:
        """Other settings or images get another folder, so nothing is resumed that should not be."""
        design, plan = self.recipe.networks[name], self.experiment.plan
        table = [plan.table[column].tolist() for column in ("key", "y", "group", "part")]
        version = digest(asdict(design), vars(plan.scheme), table)[:8]
        return CnnRun(self.experiment, design, self.output / "networks" / f"{quote(name, safe='')}-{version}")

    def estimate(self) -> dict[str, float]:
        """Seconds still to be spent, from timing a little of each step. Names that lack weights go into `skipped`."""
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
