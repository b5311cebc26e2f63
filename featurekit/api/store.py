"""`Store`: what `fk.open` gives."""

import copy
from collections.abc import Mapping, Sequence
from functools import partial
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..datasets import records
from ..datasets.dataset import Dataset
from ..datasets.labels.task_detection import task_options
from ..datasets.scanning import Companion
from ..features import exporting, maintenance, snapshots
from ..features.external_table import read_sheet
from ..features.feature_matrix import Descriptors, Features
from ..features.importing import Import, import_sheet
from ..features.loading import load_descriptors, load_features
from ..features.opening import PathLike, as_list, open_archive
from ..features.overview import contents, overview
from ..features.snapshot_records import at_snapshot
from ..images.mask_regions import values_text
from ..store import SNAPSHOTS
from ..support.arguments import checked
from ..support.runtime import Device
from .corrections import Corrections

if TYPE_CHECKING:
    import pandas as pd

    from .results import BenchResult
    from .similarity import SimilaritySearch


class Store:
    """A store of datasets, features and bench runs. Its folder is made when something is first added.

    Parameters
    ----------
    path : str or path, default=None
        The store's folder; by default `FEATUREKIT_STORE`, or `./featurekit-store`.

    Attributes
    ----------
    path : Path
        The store's folder.
    corrections : Corrections
        The log of labels that reviewers changed, with `relabel`, `exclude`, `undo` and `to_pandas`.

    Raises
    ------
    StoreError
        If the store is damaged, or needs a newer featurekit.

    Examples
    --------
    >>> fk.Store("new-store").datasets
    []
    """

    @checked
    def __init__(self, path: PathLike | None = None) -> None:
        self.archive = open_archive(path)
        self.path = self.archive.root
        self.corrections = Corrections(self.archive)
        self._companion: Companion | None = None
        self._search: SimilaritySearch | None = None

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
        label_column: str | Sequence[str] | None = None,
        group_column: str | None = None,
        source_column: str | None = None,
        split_column: str | None = None,
        label_pattern: str | None = None,
        group_pattern: str | None = None,
        encoding: str | None = None,
        vote: bool | None = None,
        where: str | Sequence[str] | None = None,
        map: str | Sequence[str] | Mapping[Any, Any] | None = None,
        missing: str | Sequence[str] | None = None,
        task: str | None = None,
        positive: str | int | None = None,
        as_is: bool | None = None,
        replace: bool = False,
        jobs: int | None = None,
        progress: bool = True,
    ) -> Dataset:
        """Add a folder of images as a dataset, or bring an existing dataset up to date.

        An existing dataset keeps its earlier options. Columns that you do not name are recognised by their headings.

        Parameters
        ----------
        folder : str or path
            The images. Without a table, its subfolders are the classes.
        name : str, default=None
            The dataset's name; by default `main`.
        labels : str, path or list of them, default=None
            A CSV, TSV, xlsx, JSON Lines or Parquet table, or several to join.
        masks : str or path, default=None
            A folder of masks, for `mask=provided`.
        mask_values : str or list, default=None
            The levels or RGB triples that mark the region in a mask file.
        file_column : str, default=None
            The table's column of file or folder names.
        label_column : str or list of str, default=None
            The table's column of labels, a column for each finding, or `folders`.
        group_column : str, default=None
            The table's column of patients.
        source_column : str, default=None
            The table's column of hospitals or collections.
        split_column : str, default=None
            The table's column of train, val and test.
        label_pattern : str, default=None
            A regular expression that takes the class from each file name.
        group_pattern : str, default=None
            A regular expression that takes the patient from each file name.
        encoding : str, default=None
            The tables' text encoding, such as `cp1251`; by default it is detected.
        vote : bool, default=None
            If an image has several rows with different labels, use the majority label, or the mean of numbers.
        where : str or list of str, default=None
            Keep only the rows that meet these `"COLUMN=A,B"` conditions.
        map : str, list of str or dict, default=None
            Rename or merge classes, by `"OLD=NEW"` rules or a dictionary, in which `""` and `None` mean a blank label.
        missing : str or list of str, default=None
            The numbers that stand for a missing value: `"age=999,-99"` for one column, or `"999"` for all.
            `"age=none"` says that every number in a column is real.
        task : {"binary", "multiclass", "multilabel", "regression"}, default=None
            The kind of prediction; by default it is detected from the labels.
        positive : str or int, default=None
            The class that counts as positive. All the others count as negative, so the task is binary.
        as_is : bool, default=None
            Turn the image check off, so that no image is rotated, inverted or left out for what it shows.
        replace : bool, default=False
            Forget the dataset's earlier folder and options, and use these instead.
        jobs : int, default=None
            Cores to use; by default, all.
        progress : bool, default=True
            Show progress bars.

        Returns
        -------
        Dataset
            Its `summary()` says what was read, and what was left out.

        Raises
        ------
        SpecError
            If an argument is wrong.
        FeaturekitError
            If the folder has no images, or a table cannot be read or matched to them.

        Examples
        --------
        >>> len(store.add("xrays", labels="table.csv"))
        30
        """
        if isinstance(map, Mapping):
            map = ["=".join("" if side is None else str(side) for side in rule) for rule in map.items()]
        tables = as_list(labels)
        columns = list(dict.fromkeys(as_list(label_column)))
        given: dict[str, Any] = {
            "labels": list(dict.fromkeys(str(Path(table).expanduser().resolve()) for table in tables if table)),
            "masks": masks and str(Path(masks).expanduser().resolve()),
            "mask_values": values_text(mask_values),
            "file_column": file_column,
            "label_column": columns[0] if len(columns) == 1 else columns,
            "group_column": group_column,
            "source_column": source_column,
            "split_column": split_column,
            "label_pattern": label_pattern,
            "group_pattern": group_pattern,
            "encoding": encoding,
            "vote": vote,
            "where": as_list(where),
            "map": as_list(map),
            "missing": as_list(missing),
            "as_is": as_is,
        }
        given = {option: value for option, value in given.items() if value or value is False}
        given |= task_options(task, None if positive is None else str(positive))
        return records.add(
            self.archive,
            Path(folder),
            name,
            given,
            jobs,
            replacing=replace,
            progress=progress,
            companion=self._companion,
        )

    @property
    def datasets(self) -> list[str]:
        """The names of the store's datasets."""
        return records.dataset_names(self.archive)

    @checked
    def dataset(self, name: str | None = None) -> Dataset:
        """Return a dataset, brought up to date with its folder.

        Parameters
        ----------
        name : str, default=None
            The dataset's name; by default `main`.

        Returns
        -------
        Dataset

        Raises
        ------
        FeaturekitError
            If the store has no such dataset.

        Examples
        --------
        >>> len(store.dataset("other"))
        6
        """
        return records.current(self.archive, name)

    @checked
    def load(
        self,
        spec: str,
        dataset: str | Sequence[str] | None = None,
        *,
        where: str | Sequence[str] | None = None,
        snapshot: str | None = None,
    ) -> Features:
        """Load stored features with their labels. Images that failed are left out, with a warning.

        Parameters
        ----------
        spec : str
            Such as `lbp`, `table:age,sex`, the join `resnet50+brisk`, or the pinned version `lbp@3f2a91c4`.
        dataset : str or list of str, default=None
            One or more datasets of the store; by default `main`.
        where : str or list of str, default=None
            Keep only the images that meet these `"COLUMN=A,B"` conditions.
        snapshot : str, default=None
            Take the images, labels, groups and feature versions that this snapshot fixed.

        Returns
        -------
        Features

        Raises
        ------
        SpecError
            If the spec, a dataset, a condition or the snapshot is unknown.
        FeaturekitError
            If any image is new, changed or not yet extracted.
        StoreError
            If the stored rows are damaged.

        Examples
        --------
        >>> store.load("lbp").X.shape
        (30, 2891)
        >>> len(store.load("lbp", ["main", "other"], where="label=normal"))
        12
        """
        return load_features(at_snapshot(self.archive, snapshot), spec, as_list(dataset), as_list(where))

    @checked
    def similar(
        self,
        image: Any,
        k: int = 10,
        *,
        features: str | None = None,
        dataset: str | Sequence[str] | None = None,
        where: str | Sequence[str] | None = None,
        snapshot: str | None = None,
        same_patient: bool = False,
        device: Device = "auto",
    ) -> "pd.DataFrame":
        """Find the stored images that are nearest to an image, by the Euclidean distance of standardised features.

        This `Store` keeps the searched features in memory, so later searches are much faster than the first.

        Parameters
        ----------
        image : str, path or array
            The id of a stored image, or a new image as a file or as pixels.
        k : int, default=10
            The number of images to return.
        features : str, default=None
            The spec to compare by. By default `chest`, or else another stored network, or else the first stored set.
        dataset : str or list of str, default=None
            One or more datasets of the store; by default `main`.
        where : str or list of str, default=None
            Return only the images that meet these `"COLUMN=A,B"` conditions.
        snapshot : str, default=None
            Take the images, labels, groups and feature versions that this snapshot fixed.
        same_patient : bool, default=False
            Also return duplicates of the image, and other images of its patient.
        device : {"auto", "cpu", "cuda"}, default="auto"
            Where a network runs on a new image.

        Returns
        -------
        pandas.DataFrame
            The `id`, `distance`, `label` and `group` of each, nearest first. `attrs["features"]` is the spec.

        Raises
        ------
        SpecError
            If the image is neither an id nor a file, or these features cannot be computed for a new image.
        FeaturekitError
            If `load` would fail, or the file cannot be read.

        Examples
        --------
        >>> store.similar("normal/0.png", k=3).columns.tolist()
        ['id', 'distance', 'label', 'group']
        >>> len(store.similar("new/a.png", k=3, features="lbp"))
        3
        """
        from .similarity import SimilaritySearch

        self._search = self._search or SimilaritySearch()
        archive = at_snapshot(self.archive, snapshot)
        return self._search.nearest(
            archive, image, k, features, as_list(dataset), as_list(where), same_patient=same_patient, device=device
        )

    @checked
    def snapshot(self, name: str, dataset: str | Sequence[str] | None = None) -> dict[str, Any]:
        """Record the images, labels, groups, table columns and feature versions under a name. No data is copied.

        Parameters
        ----------
        name : str
            The name to give to `snapshot=` later. Taking a snapshot again does nothing if nothing has changed.
        dataset : str or list of str, default=None
            The datasets to include; by default, all.

        Returns
        -------
        dict
            Its `name`, when it was `taken`, the `images` of each dataset, and the versions of its `features`.

        Raises
        ------
        FeaturekitError
            If a snapshot of this name holds other data.

        Examples
        --------
        >>> store.snapshot("paper-v1")["images"]
        {'main': 30, 'other': 6}
        >>> len(store.load("lbp", snapshot="paper-v1"))
        30
        """
        return snapshots.take(self.archive, name, as_list(dataset))

    @property
    def snapshots(self) -> list[str]:
        """The names of the store's snapshots. `info` describes them."""
        return self.archive.names(SNAPSHOTS)

    @checked
    def delete_snapshot(self, name: str) -> None:
        """Delete a snapshot. The next `gc` frees the rows that only it needed.

        Parameters
        ----------
        name : str
            The snapshot's name.

        Raises
        ------
        SpecError
            If the store has no such snapshot.

        Examples
        --------
        >>> store.delete_snapshot(store.snapshot("draft")["name"])
        """
        snapshots.delete(self.archive, name)

    @checked
    def import_features(
        self,
        source: Any,
        name: str,
        *,
        ids: Any = None,
        dataset: str | None = None,
        file_column: str | None = None,
        encoding: str | None = None,
        missing: str | Sequence[str] | None = None,
        include: str | Sequence[str] | None = None,
    ) -> Import:
        """Import features that other software computed, as `imported:NAME`. Rows are matched to images by file name.

        Parameters
        ----------
        source : str, path, DataFrame or array
            A CSV, xlsx, Parquet or NPZ file, a DataFrame, or an `(images, features)` array.
        name : str
            A name for the features. Importing other values under the same name makes a new version.
        ids : list of str, default=None
            The file name of each row, where the source has no column or index of them.
        dataset : str, default=None
            The dataset that has these images; by default `main`.
        file_column : str, default=None
            The column of file names; by default it is recognised.
        encoding : str, default=None
            A CSV file's text encoding; by default it is detected.
        missing : str or list of str, default=None
            The numbers that stand for a missing value, as in `add`.
        include : str or list of str, default=None
            Columns that are real measurements, although they look like identifiers or copies of the label.

        Returns
        -------
        Import
            Its `spec` and `version`, the `columns` that became features, and what could not be matched.

        Raises
        ------
        FeaturekitError
            If the source cannot be read, names none of the images, or has no column of numbers.

        Examples
        --------
        >>> store.import_features(np.eye(30, 4), name="mine", ids=store.dataset().ids).spec
        'imported:mine'
        >>> store.load("imported:mine").X.shape
        (30, 4)
        """
        sheet = read_sheet(source, ids, file_column, encoding)
        return import_sheet(self.archive, sheet, name, dataset, as_list(missing), as_list(include))

    @checked
    def descriptors(
        self,
        spec: str,
        dataset: str | Sequence[str] | None = None,
        *,
        where: str | Sequence[str] | None = None,
        snapshot: str | None = None,
    ) -> Descriptors:
        """Load raw keypoint descriptors, for `fk.encoder` in your own cross-validation.

        Parameters
        ----------
        spec : str
            `sift` or `brisk`, with any keys.
        dataset, where, snapshot : optional
            As in `load`.

        Returns
        -------
        Descriptors

        Raises
        ------
        SpecError
            If the spec is wrong, or its extractor gives vectors.
        FeaturekitError
            If any image is new, changed or not yet extracted.
        StoreError
            If the stored rows are damaged.

        Examples
        --------
        >>> len(store.descriptors("brisk"))
        30
        """
        return load_descriptors(at_snapshot(self.archive, snapshot), spec, as_list(dataset), as_list(where))

    @checked
    def export(
        self,
        spec: str,
        path: PathLike,
        dataset: str | Sequence[str] | None = None,
        *,
        where: str | Sequence[str] | None = None,
        snapshot: str | None = None,
        metadata: bool = False,
        overwrite: bool = False,
    ) -> Features:
        """Write features, with their ids, labels and groups, to one file.

        Parameters
        ----------
        spec : str
            As in `load`.
        path : str or path
            A `.csv`, `.parquet`, `.npz` or `.h5` file.
        dataset, where, snapshot : optional
            As in `load`.
        metadata : bool, default=False
            Also write the columns of `Features.metadata`.
        overwrite : bool, default=False
            Also replace files that featurekit did not write.

        Returns
        -------
        Features
            What was written.

        Raises
        ------
        SpecError
            If the format is unknown, or the file is one that featurekit did not write.
        FeaturekitError
            If `load` would fail.

        Examples
        --------
        >>> len(store.export("lbp", "lbp.npz"))
        30
        """
        load = partial(self.load, spec, dataset, where=where, snapshot=snapshot)
        return exporting.export(load, Path(path), metadata=metadata, overwrite=overwrite)

    def last_run(self) -> "BenchResult":
        """Return the result of the latest bench.

        Returns
        -------
        BenchResult

        Raises
        ------
        FeaturekitError
            If the store has no saved bench.

        Examples
        --------
        >>> store.last_run().complete
        True
        """
        return self.run()

    @checked
    def run(self, name: str | None = None) -> "BenchResult":
        """Return the result of a saved bench.

        Parameters
        ----------
        name : str, default=None
            Its name or id, as `fk.runs` lists them. By default, the latest.

        Returns
        -------
        BenchResult

        Raises
        ------
        FeaturekitError
            If the store has no such run.

        Examples
        --------
        >>> result = fk.bench(store, features="lbp", classifiers="softmax", name="first")
        >>> store.run("first").name
        'first'
        """
        from ..evaluation import saved_runs
        from .results import BenchResult

        return BenchResult(saved_runs.load(self.archive, name))

    @checked
    def verify(self, *, repair: bool = False) -> maintenance.Verification:
        """Check every byte of the store against its checksums.

        Parameters
        ----------
        repair : bool, default=False
            Set damaged segments aside, so that their contents are computed again.

        Returns
        -------
        Verification
            `segments` counts the files that were checked, and `damaged` lists the bad ones.

        Raises
        ------
        FeaturekitError
            If there is no store at this path.

        Examples
        --------
        >>> store.verify().damaged
        []
        """
        if not self.archive.exists():
            records.require_names(self.archive)
        return maintenance.verify(self.archive, repair=repair)

    @checked
    def gc(self, *, dry_run: bool = False, outdated: bool = False, old_runs: bool = False) -> maintenance.Collection:
        """Free disk space by deleting the features of images that no dataset, snapshot or saved run needs.

        Parameters
        ----------
        dry_run : bool, default=False
            Report what would be deleted, without deleting it.
        outdated : bool, default=False
            Also delete outdated versions of features, unless a snapshot or a saved run uses them.
        old_runs : bool, default=False
            Also delete old bench runs and their cached scores. The latest run and all named runs are kept.

        Returns
        -------
        Collection
            Counts of what was deleted, and `freed_bytes`. If `in_use` is true, another command was running and nothing
            was deleted.

        Raises
        ------
        FeaturekitError
            If the store has no dataset.

        Examples
        --------
        >>> store.gc(dry_run=True).rows
        0
        """
        return maintenance.collect(self.archive, dry_run=dry_run, outdated=outdated, old_runs=old_runs)

    @checked
    def info(self, spec: str | None = None) -> dict[str, Any]:
        """Describe what the store holds.

        Parameters
        ----------
        spec : str, default=None
            Describe only these features.

        Returns
        -------
        dict
            `store`, `format`, `datasets`, `features`, `snapshots` and `runs`, in a form that JSON can hold. Each
            snapshot lists the `changes` since it was taken.

        Raises
        ------
        FeaturekitError
            If the store has no dataset, or the spec is wrong.

        Examples
        --------
        >>> store.info("lbp")["features"][0]["rows"]
        {'main': 30, 'other': 6}
        """
        return contents(self.archive, spec)

    def __repr__(self) -> str:
        return f"Store({str(self.path)!r})"

    def _repr_html_(self) -> str:
        title, *tables = overview(self.info(), "html") if self.datasets else [f"{self.path} is empty."]
        return f"<p>{escape(title)}</p>" + "".join(tables)


def with_companion(store: Store, companion: Companion | None) -> Store:
    """Return a copy of `store` whose `add` hands each new image to `companion`, so that no file is decoded twice.

    The companion is internal, so it is not an argument of the public `add`.
    """
    accompanied = copy.copy(store)
    accompanied._companion = companion
    return accompanied
