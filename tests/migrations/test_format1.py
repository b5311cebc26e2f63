"""A store of format 1, made from phantoms, must open whole in every version. Never make it again."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import featurekit as fk


@pytest.mark.filterwarnings("ignore:.* cannot be reached:featurekit.FeaturekitWarning")
def test_format_1_opens_whole(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("format1.zip"), tmp_path)
    expected = json.loads((tmp_path / "expected.json").read_text())
    store = fk.open(tmp_path / "store")
    kinds = {path.name for path in store.path.glob("*/")}
    assert kinds == {"cells", "codebooks", "datasets", "features", "masks", "runs", "specs", "surveys"}
    for _ in ("as written", "after gc"):
        assert store.verify().damaged == []
        assert [each["rows"] for each in store.info()["features"]] == [{"main": 12}] * 3
        for spec, sums in expected["sums"].items():
            features = store.load(spec)
            assert features.ids.tolist() == expected["ids"]
            assert (features.y.tolist(), features.groups.tolist()) == (expected["labels"], expected["groups"])
            np.testing.assert_allclose(features.X @ np.arange(features.X.shape[1]), sums, rtol=1e-9)
        for spec, counts in expected["keypoints"].items():
            assert list(map(len, store.descriptors(spec).X)) == counts
        # A run keeps every candidate's scores, and its statistics are worked out from them when it is read.
        headline = store.last_run().headline
        assert [headline.score, headline.low, headline.high] == pytest.approx([0.5, 0.156246, 0.843754], abs=1e-6)
        store.gc()
