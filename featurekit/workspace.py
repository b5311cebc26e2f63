"""`Store`: what `fk.open` gives."""

import os
from collections.abc import Mapping, Sequence
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .datasets import records
from .datasets.dataset import Dataset
from .features import exporting, upkeep
from .features.loading import Descriptors, Features, load_descriptors, load_features
from .features.opening import PathLike, as_list, open_archive
from .features.overview import contents, overview
from .images.regions import values_text
from .support.arguments import checked

if TYPE_CHECKING:
    from .reporting.result import BenchResult


class Store:
    """A store of datasets, features and bench runs. Its directory is made when something is first added."""

    @checked
    def __init__(self, path: PathLike | None = None) -> None:
        self.archive = open_archive(path)
        self.path = self.archive.root

    def __fspath__(self) -> str:
        return str(self.path)

    @checked
    def add(
        self,
        folder: PathLike,
        *,
        name: str | None = None,
        labels: PathLike | Sequence[PathLike] | None = None,
        masks: PathLike | None = None,
        mask_values: Any = None,
        file_column: str | None = None,
        label_column: str | None = None,
        group_column: str | None = None,
        source_column: str | None = None,
        split_column: str | None = None,
        label_pattern: str | None = None,
        group_pattern: str | None = None,
        encoding: str | None = None,
        vote: bool | None = None,
        where: str | Sequence[str] | None = None,
        map: str | Sequence[str] | Mapping[Any, Any] | None = None,
        replace: bool = False,
        jobs: int | None = None,
        progress: bool = True,
    ) -> Dataset:
        """Add a folder of images as a dataset, or bring it up to date with the options that it had.

        `labels` takes one table or several. `where` takes `"COLUMN=A,B"` conditions, and `map` takes `"OLD=NEW"`
        rules or a dictionary, in which `""` and `None` are the blank. `mask_values` are the levels or RGB triples
        that count in a mask.
        """
        rules = [f"{_text(old)}={_text(new)}" for old, new in map.items()] if isinstance(map, Mapping) else map
        tables = [labels] if isinstance(labels, os.PathLike) else as_list(labels)
        given = {
            "labels": list(dict.fromkeys(str(Path(table).expanduser().resolve()) for table in tables if table)),
            "masks": masks and str(Path(masks).expanduser().resolve()),
            "mask_values": values_text(mask_values),
            "file_column": file_column,
            "label_column": label_column,
            "group_column": group_column,
            "source_column": source_column,
            "split_column": split_column,
            "label_pattern": label_pattern,
            "group_pattern": group_pattern,
            "encoding": encoding,
            "vote": vote,
            "where": as_list(where),
            "map": as_list(rules),
        }
        given = {option: value for option, value in given.items() if value or value is False}
        return records.add(self.archive, Path(folder), name, given, jobs, replacing=replace, progress=progress)

    @property
    def datasets(self) -> list[str]:
        return records.dataset_names(self.archive)

    @checked
    def dataset(self, name: str | None = None) -> Dataset:
        """A dataset (by default `main`), as its folder is now."""
        return records.current(self.archive, name)

    @checked
    def load(self, spec: str, dataset: str | None = None) -> Features:
        """The features that a spec names, such as `lbp`, `resnet50+brisk` or `lbp@3f2a91c4`."""
        return load_features(self.archive, spec, dataset)

    @checked
    def descriptors(self, spec: str, dataset: str | None = None) -> Descriptors:
        """The raw descriptors of `sift` or `brisk`, for `fk.encoder` in your own cross-validation."""
        return load_descriptors(self.archive, spec, dataset)

    @checked
    def export(self, spec: str, path: PathLike, dataset: str | None = None, *, overwrite: bool = False) -> Features:
        """Write features to a `.csv`, `.parquet`, `.npz` or `.h5` file."""
        return exporting.export(lambda: self.load(spec, dataset), Path(path), overwrite=overwrite)

    def last_run(self) -> "BenchResult":
        """The result of the latest bench."""
        from .reporting.result import BenchResult

        return BenchResult.latest(self.archive)

    @checked
    def verify(self, *, repair: bool = False) -> upkeep.Verification:
        """Check every byte. `repair` drops what is damaged, so that it is computed again."""
        if not self.archive.exists():
            records.require_names(self.archive)
        return upkeep.verify(self.archive, repair=repair)

    @checked
    def gc(self, *, dry_run: bool = False, outdated: bool = False, old_runs: bool = False) -> upkeep.Collection:
        """Merge segments, and drop the rows of images that no dataset or saved run has.

        `outdated` also drops feature versions that today's code would not make and no saved run used.
        `old_runs` also drops every bench run but the latest, and their cached cells.
        """
        return upkeep.collect(self.archive, dry_run=dry_run, outdated=outdated, old_runs=old_runs)

    @checked
    def info(self, spec: str | None = None) -> dict[str, Any]:
        """What the store holds, or holds of one spec, in a form that JSON can hold."""
        return contents(self.archive, spec)

    def __repr__(self) -> str:
        return f"Store({str(self.path)!r})"

    def _repr_html_(self) -> str:
        title, *tables = overview(self.info(), "html") if self.datasets else [f"{self.path} is empty."]
        return f"<p>{escape(title)}</p>" + "".join(tables)


def _text(value: object) -> str:
    return "" if value is None else str(value)
