"""Write the rows of one feature set as they arrive."""

from collections.abc import Mapping
from contextlib import ExitStack

from ...plugin import Array, Extractor
from ...store import RowWriter
from ..catalogue import FeatureSet


class Sink(ExitStack):
    """Fails any row of the wrong width, and writes rows from different devices or libraries to separate segments."""

    def __init__(self, target: FeatureSet, extractor: Extractor) -> None:
        super().__init__()
        self._rows = target.rows
        self._ragged = extractor.encoder() is not None
        columns = None if self._ragged else extractor.columns()
        self._about = {
            "spec": target.spec,
            "version": target.version,
            "provided": target.provided,
            "contrast": extractor.contrast,
            "ragged": self._ragged,
            "columns": columns,
        }
        self._writers: dict[str, RowWriter] = {}
        self.devices: set[str] = set()
        self.failures: dict[str, str] = {}
        index = target.rows.index()
        self._recorded = index.failures
        self._width = len(columns) if columns else None
        if self._width is None and index.keys:
            self._width = target.rows.take([min(index.keys)])[0].shape[-1]

    def receive(self, key: str, row: Array | str, provenance: Mapping[str, str]) -> None:
        if (writer := self._writers.get(repr(provenance))) is None:
            writer = RowWriter(self._rows, self._about, provenance, ragged=self._ragged)
            self._writers[repr(provenance)] = self.enter_context(writer)
            self.devices.add(provenance["device"])
        if not isinstance(row, str):
            self._width = self._width or row.shape[-1]
            if row.shape[-1] == self._width:
                writer.add(key, row)
                return
            row = f"it gave {row.shape[-1]} values where other images give {self._width}; set a size"
        self.failures[key] = row
        if self._recorded.get(key) != row:
            writer.fail(key, row)
