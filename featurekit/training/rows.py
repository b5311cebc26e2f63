"""Put the rows of a run's networks in the store."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any

import onnx.utils

from ..datasets.dataset import Dataset
from ..features.catalogue import SPECS, FeatureSet, feature_set, register
from ..features.extraction import engine
from ..features.extraction.sink import Sink
from ..plugin import Extractor, open_session
from ..store import Archive
from ..support.parallel import batched
from .notes import load_onnx

_BATCH = 256


def store_rows(
    archive: Archive,
    datasets: Sequence[Dataset],
    networks: Sequence[Extractor],
    frozen: Extractor | None,
    copies: int,
    **options: Any,
) -> None:
    """Only the last network is registered; the bench reaches its folds through it. `options` are the engine's."""
    sets = [feature_set(archive, network) for network in networks]
    if frozen:
        engine.extract(archive, datasets, [frozen], copies=copies, **options)
        backbone = feature_set(archive, frozen)
        keys = {key for dataset, copy in product(datasets, range(copies + 1)) for key in backbone.keys(dataset, copy)}
        for found in sets:
            _from_backbone(found, backbone, keys)
    else:
        engine.extract(archive, datasets, networks, copies=copies, **options)
    for found in sets[:-1]:
        archive.shelf(SPECS, f"{found.name}-{found.identity}").clear()
    register(archive, sets[-1])


def _from_backbone(found: FeatureSet, backbone: FeatureSet, keys: set[str]) -> None:
    """Run only the layers that follow a frozen backbone, on its stored rows."""
    own, source = found.rows.index(), backbone.rows.index(keys)
    if not (lacking := keys - own.keys - (own.failures.keys() & source.failures.keys())):
        return
    network: Any = found.extractor
    head = onnx.utils.Extractor(load_onnx(Path(network.path))).extract_model(["pooled"], ["features"])
    session = open_session(head.SerializeToString(), "cpu")
    with Sink(found, network) as sink:
        for key in lacking - source.keys:
            sink.receive(key, source.failures[key], source.provenance[0])
        present = sorted(lacking & source.keys)
        for some, pooled in zip(batched(present, _BATCH), batched(backbone.rows.take(present), _BATCH), strict=True):
            for key, row in zip(some, session.run(None, {"pooled": pooled})[0], strict=True):
                sink.receive(key, row, source.provenance[0])
