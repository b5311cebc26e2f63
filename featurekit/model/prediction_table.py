"""The table that `Model.predict` returns."""

from typing import Any, Self

import numpy as np
import pandas as pd

from ..datasets.labels.finding_lists import finding_matrix
from ..support.arrays import Array
from ..support.display import counted
from ..support.errors import ImageError
from ..support.text import some


class PredictionTable(pd.DataFrame):
    """A DataFrame of predictions that NumPy, and so scikit-learn's metrics, take for the predicted labels.

    Its rows, its columns and other tables that are made from it are plain DataFrames.
    """

    _metadata = ["findings"]  # noqa: RUF012  (pandas' list of a subclass's attributes)
    findings: list[str]

    @classmethod
    def of(cls, table: pd.DataFrame, findings: list[str]) -> Self:
        """Wrap a table of predictions. `findings` is empty unless the task is multi-label."""
        wrapped = cls(table)
        wrapped.attrs = table.attrs
        wrapped.findings = findings
        return wrapped

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:  # noqa: FBT001
        require_success(self)
        predicted = self["predicted"].tolist()
        labels = finding_matrix(predicted, self.findings) if self.findings else np.array(predicted)
        return np.asarray(labels, dtype)

    def astype(self, dtype: Any, *arguments: Any, **options: Any) -> Any:  # type: ignore[misc]
        """Cast as a DataFrame does, except where scikit-learn casts the whole table before it makes an array of it.

        As numbers, which its text could never be, the table is its labels. As objects, it stays a `PredictionTable`.
        """
        if pd.api.types.is_numeric_dtype(dtype):
            return np.asarray(self, dtype)
        cast = super().astype(dtype, *arguments, **options)
        return PredictionTable.of(cast, self.findings) if pd.api.types.is_object_dtype(dtype) else cast


def require_success(table: pd.DataFrame) -> None:
    """Refuse a table in which an image failed, since an array has no place for its note."""
    failed = table[table["predicted"].isna()]
    if len(failed):
        reasons = (f"{image}: {note}" for image, note in zip(failed["id"], failed["note"], strict=True))
        raise ImageError(
            f"there is no prediction for {counted(len(failed), 'image')} ({some(reasons, 3)}); leave them out"
        )
