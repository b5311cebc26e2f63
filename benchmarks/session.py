"""The options of a run, its inputs, and the measurements that several rows need."""

import os
import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from joblib import cpu_count

from . import inputs
from .measuring import command, task

EXTRACTORS = ("lbp", "pool252", "brisk", "resnet50")
MEDIUM, LARGE, HUGE = 10_000, 25_000, 100_000
_BRIEF_SHARE = 0.1
_FEWEST = 30


def repeated(flag, values):
    return [word for value in values for word in (flag, value)]


@dataclass
class Session:
    data: Path
    work: Path
    generated: Path
    brief: bool
    scale: float
    large_features: tuple[str, ...]
    networks: tuple[str, ...]
    random_weights: bool
    device: str

    jobs = cpu_count()

    def count(self, full):
        return max(_FEWEST, round(full * self.scale))

    def fresh(self, name):
        """A path in the work folder, with nothing at it."""
        shutil.rmtree(self.work / name, ignore_errors=True)
        return self.work / name

    def synthetic(self, full):
        """A folder of generated images."""
        count = self.count(full)
        return inputs.gather(inputs.generated(self.generated, count), self.work / f"generated-{count}", os.link)

    def sample(self, count):
        """A folder with part of `radiography3`."""
        return inputs.gather(inputs.spread(self.data / "radiography3", count), self.work / f"radiography3-{count}")

    @cached_property
    def real(self):
        whole = self.data / "radiography3"
        return whole if self.scale == 1 else self.sample(self.count(len(list(whole.glob("*/*.png")))))

    @property
    def share(self):
        """Of the images that a peer extracts."""
        return _BRIEF_SHARE if self.brief else 1

    def extract_real(self, store):
        return command("extract", self.real, *repeated("-e", EXTRACTORS), "--device", "cpu", "--store", store)

    def warm_up(self):
        """No time holds a download, the first build of a graph or the first compilation of a kernel."""
        return self.tiny_store

    @cached_property
    def tiny_store(self):
        """A few radiographs with the default extractors, benched."""
        store = self.fresh("tiny-store")
        command("extract", self.sample(_FEWEST), *repeated("-e", EXTRACTORS), "--store", store)
        command("bench", "-f", "brisk", "--folds", 2, "--store", store)
        return store

    @cached_property
    def real_store(self):
        """`radiography3` with the default extractors. One that an earlier run left is brought up to date."""
        self.extract_real(self.work / "real-store")
        return self.work / "real-store"

    def unbenched(self, name):
        """A copy of `real_store` with no cached cells."""
        leave = shutil.ignore_patterns("cells", "runs")
        return shutil.copytree(self.real_store, self.fresh(name), ignore=leave, copy_function=os.link)

    def bench_beside_peer(self, name, *options):
        """`featurekit bench`, and `GridSearchCV` over the same cells and folds."""
        self.warm_up()
        store = self.unbenched(name)
        ours = command("bench", *options, "--store", store)
        return ours, task("grid.search", store=store, folds=1 if self.brief else None, jobs=self.jobs)

    @cached_property
    def grids(self):
        return self.bench_beside_peer("grid-store", "--grid", "all")
