"""`Features` and `Descriptors`: stored values, kept together with their images' labels, groups and metadata."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Protocol, Self

import numpy as np

from ..datasets.dataset import Dataset
from ..datasets.labels.finding_lists import finding_matrix
from ..support.arguments import checked
from ..support.arrays import Array
from .indexing import positions_of

if TYPE_CHECKING:
    import pandas as pd

_PER_IMAGE = ("ids", "y", "labels", "groups", "splits", "datasets")


@dataclass(frozen=True)
class LazyFrame:
    """A DataFrame that is made when it is first needed, since that takes longer than loading the features."""

    make: Callable[[], "pd.DataFrame"]

    @cached_property
    def frame(self) -> "pd.DataFrame":
        return self.make()

    def take(self, positions: Array) -> "pd.DataFrame":
        return self.frame.take(positions)


@dataclass(frozen=True, repr=False)
class _Rows:
    """The labels, ids and metadata that `Features` and `Descriptors` both have."""

    spec: str
    version: str
    ids: Array
    task: str
    y: Array
    labels: Array
    findings: list[str]
    groups: Array
    splits: Array
    datasets: Array
    doubtful_masks: dict[str, str]
    _metadata: LazyFrame

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def metadata(self) -> "pd.DataFrame":
        """The columns of the table and of the files' headers, indexed by `id`, without those that identify people."""
        import pandas as pd

        frame = self._metadata.frame
        frame.index = pd.Index(self.ids, name="id")
        return frame

    def _images(self, positions: Array, **others: Any) -> Self:
        """Return the images at some positions. `others` gives the fields that a subclass adds."""
        arrays = {name: getattr(self, name)[positions] for name in _PER_IMAGE}
        kept = set(arrays["ids"].tolist()) if self.doubtful_masks else set()
        doubts = {image: why for image, why in self.doubtful_masks.items() if image in kept}
        metadata = LazyFrame(partial(self._metadata.take, positions))
        return replace(self, **arrays, doubtful_masks=doubts, _metadata=metadata, **others)


@dataclass(frozen=True, repr=False)
class Features(_Rows):
    """A feature matrix with its labels and metadata, as `Store.load` gives it.

    `features[rows]` and `features[rows, columns]` give a new `Features`. Each index is a boolean mask, a slice,
    positions, or ids and column names.

    Attributes
    ----------
    X : ndarray of shape (images, columns)
        The features, as float32.
    y : ndarray
        The labels as scikit-learn takes them. Classes are text, which is empty where there is none. A regression has
        floats, and a multi-label task a column of 1 and 0 for each of `findings`; NaN is unknown.
    labels : ndarray of str
        The labels as text, as in `Dataset.labels`.
    task : str
        `binary`, `multiclass`, `multilabel` or `regression`.
    findings : list of str
        The findings of a multi-label task, or else empty.
    ids : ndarray of str
        Paths relative to the dataset's folder. If several datasets were loaded, each id starts with its dataset's
        name and a slash.
    datasets : ndarray of str
        The name of each image's dataset.
    groups : ndarray of int
        Give these to a splitter: images of one patient, and duplicates, are in the same group.
    splits : ndarray of str
        `train`, `val`, `test` or an empty string.
    metadata : DataFrame
        The columns of the table and of the files' headers, as numbers or categories.
    doubtful_masks : dict of str to str
        The ids of the images whose lung mask looks wrong, each with the reason. They have rows like any other.
    columns : list of str
        The name of each column of `X`.
    spec : str
        The spec, in its shortest form.
    version : str
        Pin it with `spec@version`. Joined sets have a version for each part, joined with `+`.

    Examples
    --------
    >>> features = store.load("lbp")
    >>> features.X.shape, features.y.shape
    ((30, 2891), (30,))
    >>> len(features[features.metadata.view == "PA"])
    16
    """

    X: Array
    columns: list[str]

    def __repr__(self) -> str:
        return f"Features({self.spec!r}, {len(self)} × {len(self.columns)}, version {self.version})"

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of images and of columns."""
        return len(self), len(self.columns)

    def __getitem__(self, index: Any) -> "Features":
        rows, columns = index if isinstance(index, tuple) and len(index) == 2 else (index, ...)
        positions = positions_of(rows, self.ids, "image")
        if columns is ...:
            return self._images(positions, X=self.X[positions])
        kept = positions_of(columns, np.array(self.columns), "column")
        return self._images(positions, X=self.X[np.ix_(positions, kept)], columns=[self.columns[at] for at in kept])

    @checked
    def to_pandas(self, *, metadata: bool = False) -> "pd.DataFrame":
        """Return the features as a table.

        Parameters
        ----------
        metadata : bool, default=False
            Put the columns of `metadata` before the features.

        Returns
        -------
        DataFrame
            Indexed by `id`, with `label`, `group` and `split` before the features. A multi-label task also has
            `label_FINDING`, a column of `y`, for each finding.

        Examples
        --------
        >>> list(store.load("lbp").to_pandas(metadata=True).columns[:5])
        ['label', 'group', 'split', 'source', 'view']
        """
        import pandas as pd

        index = pd.Index(self.ids, name="id")
        findings = {f"label_{name}": self.y[:, at] for at, name in enumerate(self.findings)}
        labels = {"label": self.labels if findings else self.y} | findings
        frames = [pd.DataFrame(labels | {"group": self.groups, "split": self.splits}, index=index)]
        if metadata:
            frames.append(self.metadata)
        return pd.concat([*frames, pd.DataFrame(self.X, index=index, columns=self.columns)], axis=1)


@dataclass(frozen=True, repr=False)
class Descriptors(_Rows):
    """Keypoint descriptors with their labels, as `Store.descriptors` gives them. They slice by image, as `Features` do.

    Attributes
    ----------
    X : list of ndarray
        One `(keypoints, width)` array for each image.
    y, labels, task, findings, ids, datasets, groups, splits, metadata, doubtful_masks, spec, version
        As in `Features`.

    Examples
    --------
    >>> len(store.descriptors("brisk")[:10].X)
    10
    """

    X: list[Array]

    def __repr__(self) -> str:
        return f"Descriptors({self.spec!r}, {len(self)} images, version {self.version})"

    def __getitem__(self, index: Any) -> "Descriptors":
        positions = positions_of(index, self.ids, "image")
        return self._images(positions, X=[self.X[at] for at in positions])


def row_arrays(dataset: Dataset, rows: list[int]) -> dict[str, Any]:
    """Return the fields of `_Rows` that come straight from a dataset, for some of its rows."""
    lists = {"ids": dataset.ids, "labels": dataset.labels, "groups": dataset.groups, "splits": dataset.splits}
    chosen = slice(None) if len(rows) == len(dataset) else np.array(rows, int)
    arrays = {name: np.array(values)[chosen] for name, values in lists.items()}
    y = arrays["labels"]
    if dataset.task == "regression":
        y = np.array([float(label or "nan") for label in y])
    elif dataset.findings:
        y = finding_matrix(y.tolist(), dataset.findings)
    names = np.full(len(rows), dataset.name)
    return arrays | {"y": y, "task": dataset.task, "findings": dataset.findings, "datasets": names}


class _NamedSet(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def spec(self) -> str: ...


def column_names(own: _NamedSet, joined: Sequence[_NamedSet], columns: Iterable[object]) -> list[str]:
    """Name one set's columns after its extractor or, if another of the `joined` sets shares that, after its spec."""
    has_namesakes = sum(other.name == own.name for other in joined) > 1
    prefix = own.spec if has_namesakes else own.name
    return [f"{prefix}_{column}" for column in columns]
