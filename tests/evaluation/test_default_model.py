"""The default model's place in a plain bench."""

from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest
from seeds import generator

import featurekit as fk
from featurekit.features import registry
from featurekit.learning.estimators import ESTIMATORS
from featurekit.plugin import Extractor


def stand_in(title, **members):
    """An extractor that gives noise, which its image decides."""

    def noise(self, image, mask):
        return generator(int(image.sum()) + len(title)).normal(size=4)

    return dataclass(frozen=True)(type(title, (Extractor,), {"name": title, "version": 1, "__call__": noise} | members))


@pytest.fixture
def with_defaults(phantoms, tmp_path, monkeypatch):
    for plugin in (stand_in("chest"), stand_in("lesions", summary_columns=2)):
        entry = SimpleNamespace(load=lambda plugin=plugin: plugin)
        monkeypatch.setitem(registry._entries(registry.EXTRACTORS), plugin.name, entry)
    monkeypatch.setattr("featurekit.evaluation.benching.defaults", lambda _: [ESTIMATORS["svm-rbf"]])
    store = fk.open(tmp_path / "store")
    store.add(phantoms, labels=phantoms / "labels.csv")
    fk.extract(None, ["chest", "lesions"], store=store)
    return store


def test_the_default_comes_first_among_ties(with_defaults, monkeypatch):
    monkeypatch.setattr("featurekit.learning.targets.base.Target.difference", lambda *_: None)
    result = fk.bench(with_defaults, control=False)
    assert (result.headline.features, result.headline.classifier) == ("chest+lesions", "svm-rbf")
    assert result.headline.params["gamma"] == 1.15
    assert "The default model is listed first" in str(result)
    assert with_defaults.last_run().headline == result.headline


def test_an_entry_that_clearly_beats_the_default_comes_first(with_defaults):
    dataset = with_defaults.dataset()
    classes = np.unique(dataset.labels, return_inverse=True)[1]
    with_defaults.import_features(5 * np.eye(3)[classes] + generator(1).normal(size=(60, 3)), "good", ids=dataset.ids)
    result = fk.bench(with_defaults, control=False)
    assert result.headline.features == "imported:good"
    assert "chest+lesions" in str(result)
    assert "The default model is listed first" not in str(result)
