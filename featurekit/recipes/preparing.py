"""Get a recipe's features: find what can be made, say how long it will take, then extract and train."""

import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote

from ..datasets.dataset import Dataset
from ..evaluation.fusions import split_pca
from ..evaluation.plan import Plan
from ..features.catalogue import feature_set
from ..features.extraction import engine
from ..features.extraction.direct import DirectExtractor
from ..features.spec import parse, split_joined
from ..plugin import Device, Extractor
from ..store import Archive
from ..support.errors import ImageError, MissingWeightsError
from ..support.hashing import digest
from ..support.parallel import job_count, single_threaded
from ..training.cnn import MODEL, estimate_seconds, train_cnn
from ..training.examples import look
from ..training.sheet import write_sheet
from .recipe import Recipe


@dataclass
class Ingredients:
    """Everything that a recipe's tables name, by that name."""

    recipe: Recipe
    archive: Archive
    datasets: list[Dataset]
    plan: Plan
    output: Path
    device: Device
    jobs: int | None
    progress: bool
    skipped: dict[str, str] = field(default_factory=dict)
    """Why each name cannot be made here."""

    def __post_init__(self) -> None:
        fusions = (features for table in self.recipe.tables for features in table.features)
        names = dict.fromkeys(name for features in fusions for name in split_joined(features))
        self.networks = {name: design for name, design in self.recipe.networks.items() if name in names}
        self.specs = {name: self.recipe.features.get(name, name) for name in names if name not in self.networks}
        self._extractors = {name: parse(split_pca(spec)[0]) for name, spec in self.specs.items()}

    def folder(self, name: str) -> Path:
        """Other settings or images get another folder, so nothing is resumed that should not be."""
        table = [self.plan.table[column].tolist() for column in ("key", "y", "group", "part")]
        version = digest(asdict(self.networks[name]), vars(self.plan.scheme), table)[:8]
        return self.output / "networks" / f"{quote(name, safe='')}-{version}"

    def estimate(self) -> dict[str, float]:
        """Seconds still to be spent, from timing a little of each step. Missing weights are found here."""
        seconds = {"extracting": 0.0, "training": 0.0}
        for name in [*self._extractors, *self.networks]:
            try:
                if name in self._extractors:
                    seconds["extracting"] += self._extraction_seconds(self._extractors[name])
                elif not (self.folder(name) / MODEL).exists():
                    seconds["training"] += estimate_seconds(self.networks[name], self.plan, self.device)
            except MissingWeightsError as error:
                self.skipped[name] = str(error)
        return seconds

    def _extraction_seconds(self, extractor: Extractor) -> float:
        found = feature_set(self.archive, extractor)
        stored = found.rows.index().keys
        copies = range(self.recipe.data.augment + 1)
        missing = sum(key not in stored for each in self.datasets for copy in copies for key in found.keys(each, copy))
        if not missing:
            return 0
        direct, dataset = DirectExtractor(extractor, self.device), self.datasets[0]
        with single_threaded():
            for _ in range(2):  # the first call compiles
                started = time.perf_counter()
                with suppress(ImageError):
                    direct.rows([look(direct, dataset, 0)[1]])
        return (time.perf_counter() - started) * missing / job_count(self.jobs)

    def make(self) -> None:
        """Afterwards `specs` has every name that is not skipped."""
        options: dict[str, Any] = {name: getattr(self, name) for name in ("device", "jobs", "progress")}
        options["copies"] = self.recipe.data.augment
        extractors = (extractor for name, extractor in self._extractors.items() if name not in self.skipped)
        engine.extract(self.archive, self.datasets, list(dict.fromkeys(extractors)), **options)
        inputs = self.archive, self.datasets, self.plan
        for name, design in self.networks.items():
            if name not in self.skipped:
                trained = train_cnn(*inputs, design, self.folder(name), resume=True, **options)
                self.specs[name] = trained.spec
                if name in self.recipe.grad_cam:
                    write_sheet(*inputs, trained)
