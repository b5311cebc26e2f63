import os
import pickle
import shutil

import numpy as np
import pytest
from makers import noise, tree, write
from seeds import draw_phantom
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

import featurekit as fk
from featurekit.datasets import scanning
from featurekit.extractors.texture.lbp import Lbp
from featurekit.features import registry
from featurekit.features.extraction import worker
from featurekit.features.spec import format_spec, parse, parse_all, split_joined
from featurekit.images.decoding import read_image
from featurekit.support.errors import SpecError

LBP = "lbp:size=64,grid=2"


@pytest.fixture
def root(tmp_path):
    return tree(tmp_path / "in", "a/1.png", "a/2.png", "b/3.png")


@pytest.fixture
def empty(tmp_path):
    return fk.open(tmp_path / "store")


def counted(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *arguments: calls.append(1) or original(*arguments))
    return calls


def test_each_file_is_decoded_once_and_only_when_needed(root, empty, monkeypatch):
    shutil.copy(root / "a/1.png", root / "a/copy.png")
    decodes = counted(monkeypatch, scanning, "decode")
    monkeypatch.setattr(worker, "decode", None)
    first = fk.extract(root, ["lbp", "centrist", "brisk", "brisk:encoding=vlad"], store=empty)
    assert (len(decodes), [each.computed for each in first.sets]) == (3, [4] * 4)
    (root / "a/2.png").rename(root / "b/renamed.png")
    again = fk.extract(None, ["lbp", "brisk:words=8"], store=empty)
    assert (len(decodes), [each.cached for each in again.sets]) == (3, [4, 4])
    assert empty.load("lbp").y.tolist() == ["a", "a", "b", "b"]


def test_a_changed_file_is_never_served(root, empty):
    path = write(root / "a/1.bmp", noise(1))
    fk.extract(root, LBP, store=empty)
    before = path.stat()
    write(path, noise(2))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))  # the same size and date
    with pytest.raises(fk.FeaturekitError, match=r"1 of the 4 images .* changed .*a/1.bmp.*featurekit extract -e lbp"):
        empty.load(LBP)
    assert fk.extract(None, LBP, store=empty).sets[0].computed == 1
    np.testing.assert_array_equal(empty.load(LBP).X[0], fk.extractor(LBP)(noise(2)))


def test_a_changed_label_is_never_served(root, empty, tmp_path):
    table = tmp_path / "t.csv"
    table.write_text("file,label\n1,x\n2,x\n3,y\n")
    empty.add(root, labels=table)
    fk.extract(None, LBP, store=empty)
    table.write_text("file,label\n1,x\n2,y\n3,y\n")
    assert empty.load(LBP).y.tolist() == ["x", "y", "y"]
    fk.extract(None, LBP, store=empty)
    table.unlink()
    with pytest.warns(fk.FeaturekitWarning, match="cannot be reached"):
        assert empty.load(LBP).y.tolist() == ["x", "y", "y"]


def test_a_changed_parameter_is_never_served(root, empty):
    specs = ["lbp", "lbp:radius=1", "lbp:grid=2", "lbp:size=100", "lbp:contrast=clahe"]
    fk.extract(root, "lbp", store=empty)
    with pytest.raises(fk.FeaturekitError, match="not extracted"):
        empty.load("lbp:radius=1")
    assert len({each.version for each in fk.extract(None, specs, store=empty).sets}) == len(specs)
    assert empty.load("LBP: grid=7, radius=2").version == empty.load("lbp").version
    for spec in specs:
        np.testing.assert_array_equal(empty.load(spec).X[0], fk.extractor(spec)(root / "a/1.png"))


def test_an_interrupted_extraction_keeps_what_it_had_finished(phantoms, empty, monkeypatch):
    calls, original = [], Lbp.__call__

    def interrupted(self, image, mask):
        calls.append(1)
        if len(calls) == 30:
            raise KeyboardInterrupt
        return original(self, image, mask)

    monkeypatch.setattr(Lbp, "__call__", interrupted)
    with pytest.raises(KeyboardInterrupt):
        fk.extract(phantoms, LBP, store=empty, jobs=1)
    [resumed] = fk.extract(None, LBP, store=empty).sets
    assert (resumed.cached, resumed.computed) == (24, 36)


def test_a_corrupt_image_is_skipped_until_it_is_mended(root, empty, cli):
    (root / "a/bad.png").write_bytes((root / "a/1.png").read_bytes()[:100])
    (root / "a/gone.png").symlink_to("nowhere.png")
    result = cli("extract", root, "-e", "lbp", "--store", empty.path, code=3)
    assert "a/bad.png: it is a truncated, corrupt" in result.stderr
    assert "a/gone.png: it cannot be read" in result.stderr
    assert len(empty.load("lbp")) == 3
    write(root / "a/bad.png")
    (root / "a/gone.png").unlink()
    cli("extract", "-e", "lbp", "--store", empty.path)
    assert len(empty.load("lbp")) == 4


def test_a_faulty_plugin_fails_one_image_and_joins_stay_aligned(root, empty, monkeypatch):
    original, victim = Lbp.__call__, fk.extractor("pixels:size=64")(root / "a/2.png")

    def faulty(self, image, mask):
        return original(self, image, mask) * (
            np.nan if np.allclose(image.ravel() / image.max(), victim / victim.max()) else 1
        )

    monkeypatch.setattr(Lbp, "__call__", faulty)
    with pytest.warns(fk.FeaturekitWarning, match="a/2.png: lbp gave NaN"):
        assert not fk.extract(root, [LBP, "pixels"], store=empty).complete
    with pytest.warns(fk.FeaturekitWarning, match="failed on 1 image,"):
        joined = empty.load(f"pixels+{LBP}")
    pixels = empty.load("pixels").X
    assert joined.ids.tolist() == ["a/1.png", "b/3.png"]
    np.testing.assert_array_equal(joined.X[:, : pixels.shape[1]], pixels[[0, 2]])


def test_an_extractor_that_fails_on_everything_exits_1(root, empty, cli):
    assert "grey" in cli("extract", root, "-e", "qlrbp", "--store", empty.path, code=1).stderr


def test_a_mixture_of_library_versions_warns(root, empty, monkeypatch):
    fk.extract(root, LBP, store=empty)
    monkeypatch.setattr("cv2.__version__", "0.1")
    write(root / "b/4.png")
    fk.extract(None, LBP, store=empty)
    with pytest.warns(fk.FeaturekitWarning, match="mixes rows made with opencv 0.1 and"):
        empty.load(LBP)


@pytest.mark.filterwarnings("ignore:.*doubtful mask")
def test_provided_masks_are_part_of_the_key(tmp_path, empty):
    phantom = draw_phantom("clear", 0, size=64)
    for name in ("good", "empty", "none", "wide"):
        write(tmp_path / f"in/{name}.png", phantom.image)
    write(tmp_path / "masks/good_mask.png", phantom.lungs)
    write(tmp_path / "masks/empty.png", np.zeros((64, 64), np.uint8))
    write(tmp_path / "masks/wide.png", np.ones((64, 128), np.uint8))
    empty.add(tmp_path / "in")
    with pytest.raises(fk.FeaturekitError, match="--masks DIR"):
        fk.extract(None, LBP, mask="provided", store=empty)
    empty.add(tmp_path / "in", masks=tmp_path / "masks")
    for lungs in (phantom.lungs, ~phantom.lungs):
        write(tmp_path / "masks/good_mask.png", lungs)
        with pytest.warns(fk.FeaturekitWarning, match="Failed in lbp"):
            [masked] = fk.extract(None, LBP, mask="provided", store=empty).sets
        causes = {"empty.png": "covers 0.0%", "none.png": "has no mask", "wide.png": "aspect ratio"}
        assert all(cause in masked.failed[name] for name, cause in causes.items())
        with pytest.warns(fk.FeaturekitWarning, match="failed on 3 images"):
            np.testing.assert_array_equal(empty.load(masked.spec).X, [fk.extractor(LBP)(phantom.image, lungs)])


@pytest.mark.filterwarnings("ignore:.*doubtful mask")
def test_a_lung_mask_is_computed_once_for_all_extractors(tmp_path, empty, monkeypatch):
    for number in range(3):
        write(tmp_path / f"in/{number}.png", draw_phantom("clear", number).image)
    masks = counted(monkeypatch, type(registry.segmenter("lungs")), "__call__")
    fk.extract(tmp_path / "in", [LBP, "centrist"], mask="lungs", store=empty)
    outside = f"{LBP},mask=lungs,region=outside"
    fk.extract(None, outside, store=empty)
    assert len(masks) == 3
    for spec in (outside, f"{LBP},mask=lungs"):
        np.testing.assert_array_equal(empty.load(spec).X[0], fk.extractor(spec)(tmp_path / "in/0.png"))


def test_specs():
    assert format_spec(parse("lbp:grid=4, radius=2,mask=none")) == "lbp:grid=4"
    assert format_spec(parse("brisk:words=128")) == "brisk"
    assert split_joined("onnx:path=c++/a+b.onnx + lbp:grid=2+brisk") == [
        "onnx:path=c++/a+b.onnx",
        "lbp:grid=2",
        "brisk",
    ]
    specs = map(format_spec, parse_all(["keypoints:size=96", "lbp:mask=provided+sift:size=96"], mask="lungs"))
    assert list(specs) == ["brisk:size=96,mask=lungs", "sift:size=96,mask=lungs", "lbp:mask=provided"]


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("lpb", "unknown extractor 'lpb'; did you mean"),
        ("lbp:radios=1", "lbp: unknown key 'radios'; did you mean 'radius'"),
        ("lbp:grid=two", "grid=two is not allowed; give a whole number"),
        ("lbp:grid=2,grid=3", "each key once"),
        ("lbp:grid", "write name:key=value"),
        ("lbp:size=99999", "size=99999 is not allowed"),
        ("lbp:contrast=high", "choose from minmax"),
        ("lbp:region=outside", "needs a mask"),
        ("lbp:mask=lung", "unknown mask 'lung'"),
        ("sift:threshold=nan", "give a number"),
        ("bsif:filters=nowhere.npy", "is not a file"),
    ],
)
def test_bad_specs_name_the_cause(spec, message):
    with pytest.raises(SpecError, match=message):
        fk.extractor(spec)


@pytest.mark.parametrize("spec", [LBP, "brisk:size=128,words=8"])
def test_extractors_are_scikit_learn_transformers(phantoms, spec):
    paths = sorted(phantoms.glob("[cg][lr]*/*.png"))[::2]
    images, labels = np.array([read_image(path) for path in paths]), [path.parent.name for path in paths]
    pipeline = make_pipeline(fk.extractor(spec), LogisticRegression())
    assert len(cross_val_score(pipeline, images, labels, cv=2, error_score="raise")) == 2
    copy = pickle.loads(pickle.dumps(pipeline.fit(images, labels)))
    np.testing.assert_array_equal(copy.predict_proba(paths), pipeline.predict_proba(images))
