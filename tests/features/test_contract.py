"""What every registered extractor must do."""

import numpy as np
import onnx
import pytest
from makers import noise, write
from networks.references import install, random_tensors
from networks.tiny import Tiny, save_tiny, save_trained
from seeds import draw_phantom

import featurekit as fk
from featurekit.features import registry
from featurekit.features.spec import format_spec, parse
from featurekit.support.errors import ImageError

PHANTOMS = [draw_phantom("consolidation", number, size=96) for number in range(3)]


@pytest.fixture(params=registry.extractor_names())
def spec(request, tmp_path, monkeypatch):
    """Each extractor with its defaults; networks with a small input and weights that need no download."""
    name = request.param
    if name == "lesions":  # its detector needs the real width of the tokens
        request.getfixturevalue("dinov2")
    if registry.extractor_class(name).family != "network":
        return name
    monkeypatch.setenv("FEATUREKIT_CACHE", str(tmp_path))
    monkeypatch.setenv("FEATUREKIT_WEIGHTS", str(tmp_path))
    if name == "onnx":
        model = '<ir_version: 9, opset_import: ["": 17]> m (float[n,1,42,42] x) => (float[n,w] y) {y = Flatten(x)}'
        onnx.save(onnx.parser.parse_model(model), tmp_path / "m.onnx")
        return f"onnx:size=42,path={tmp_path / 'm.onnx'}"
    if name == "cnn":
        return f"cnn:path={save_trained(tmp_path)}"
    if name == "timm":  # its export has a test of its own
        save_tiny(tmp_path)
        monkeypatch.setattr(registry.extractor_class(name), "build", lambda _: Tiny().build())
        return "timm:size=32,model=tiny.test"
    install(name, random_tensors(name), tmp_path, monkeypatch)
    return f"{name}:size=42"


def picture(spec, grey):
    """Colour for the extractors that need it."""
    return np.dstack([grey, grey[::-1], 255 - grey]) if parse(spec).colour else grey


def test_contract(spec, tmp_path):
    plugin = parse(spec)
    assert parse(format_spec(plugin)) == plugin
    assert type(plugin).__doc__.strip()
    images = [picture(spec, phantom.image) for phantom in PHANTOMS]
    alone = fk.extractor(spec, device="cpu").fit(images)
    rows = np.array([alone(image) for image in images])
    columns = alone.get_feature_names_out().tolist()
    assert rows.dtype == np.float32
    assert rows.shape == (3, len(set(columns))) == (3, len(columns))
    assert np.isfinite(rows).all()
    assert not np.array_equal(rows[0], rows[1])

    # Deterministic, and the same from a file, in a batch, among other neighbours and on two jobs.
    for number, image in enumerate(images):
        write(tmp_path / f"in/{2 - number}.png", image)
    store = fk.open(tmp_path / "store")
    if plugin.colour:  # the image check would turn these pictures
        store.add(tmp_path / "in", as_is=True)
    fk.extract(tmp_path / "in", spec, store=store, jobs=2, device="cpu")
    assert store.load(spec).columns == columns
    if plugin.encoder():
        for stored, image in zip(store.descriptors(spec).X[::-1], images, strict=True):
            np.testing.assert_array_equal(stored, alone.descriptors(image))
    else:
        np.testing.assert_array_equal(store.load(spec).X[::-1], rows)

    masked = alone(images[0], PHANTOMS[0].lungs)
    assert np.isfinite(masked).all()
    assert not np.array_equal(masked, rows[0])

    for odd in (np.zeros((40, 50), np.uint8), np.full((40, 50), 255, np.uint8), noise(0, (1, 1)), noise(0, (2, 3))):
        if plugin.colour:
            with pytest.raises(ImageError, match="grey"):
                alone(odd)
        else:
            assert np.isfinite(row := alone(odd)).all()
            assert row.shape == rows[0].shape


def test_groups():
    textures = registry.group_members("textures")
    assert len(textures) == 15
    assert not {"qlrbp", "pixels"} & set(textures)
    assert registry.group_members("keypoints") == ["brisk", "sift"]
    assert set(registry.group_members("all")) == {*textures, "brisk", "sift", "resnet50"}
