"""`pool=`, `layers=` and `chest`."""

import numpy as np
import onnx
import pytest
from networks.references import assert_same_features, install, pictures, random_tensors, reference_maps
from networks.tiny import Tiny, onnx_model, save_tiny
from seeds import draw_phantom, generator

import featurekit as fk
from featurekit.extractors.networks.pooling import POOLINGS
from featurekit.extractors.networks.user_onnx import UserOnnx
from featurekit.features.spec import format_spec, parse
from featurekit.features.versions import version_of
from featurekit.plugin import FeaturekitError, SpecError


def lungs(size):
    """Two unequal boxes, whose edges cut through patches. The middle of their own box is the image's."""
    mask = np.zeros((size, size), np.bool_)
    mask[5:-9, 3 : size // 2 - 5] = mask[11:-2, size // 2 + 2 : -3] = True
    return mask


def by_pixels(pool, layers, mask):
    """The definition: every pixel takes the values of its patch."""
    parts, before = [], [0, 0]
    for maps in layers:
        pixels = np.asarray(maps, float).repeat(len(mask) // len(maps), 0).repeat(len(mask) // len(maps), 1)
        if pool == "lungs":
            parts += [pixels[mask].mean(axis=0), pixels[mask].std(axis=0)]
            continue
        halves = zip(np.split(pixels, 2, axis=1), np.split(mask, 2, axis=1), strict=True)
        sides = np.array([half[inside].mean(axis=0) - 0.75 * half[~inside].mean(axis=0) for half, inside in halves])
        added, before = [side - earlier for side, earlier in zip(sides, before, strict=True)], sides
        parts += [part / np.linalg.norm(part) for part in (*added, pixels[mask].std(axis=0))]
    return np.concatenate(parts)


@pytest.fixture
def tiny(folder):
    save_tiny(folder)
    return Tiny


@pytest.mark.parametrize(
    ("name", "size", "pool", "layers"),
    [
        ("resnet18", 64, "lungs", (1, 2, 3, 4)),
        ("vgg16", 32, "lungs", (1, 3, 4)),
        ("densenet169", 32, "lungs", (1, 2)),
        ("xception", 64, "lungs", (1, 2, 3)),
        ("dinov2-base", 56, "lungs", (1, 12)),
        ("chest", 56, "relative", (5, 7, 8)),
    ],
)
def test_pooled_layers_match_the_reference(name, size, pool, layers, folder, monkeypatch):
    tensors, images, mask = random_tensors(name), pictures(2, size), lungs(size)
    network = install(name, tensors, folder, monkeypatch)(size=size, pool=pool, layers=",".join(map(str, layers)))
    stages = reference_maps(name, tensors, images)
    expected = [by_pixels(pool, [stages[layer - 1][at] for layer in layers], mask) for at in range(2)]
    assert_same_features(network.start("cpu").run(images, [mask] * 2), expected)
    assert len(set(network.columns())) == len(expected[0])
    assert network.widths == tuple(maps.shape[-1] for maps in stages)


def test_a_network_stops_at_the_last_layer_that_is_used(tiny):
    def convolutions(**keys):
        return sum(node.op_type == "Conv" for node in onnx.load_from_string(tiny(**keys).build()).graph.node)

    assert [convolutions(pool="lungs", layers="1"), convolutions(pool="lungs"), convolutions()] == [1, 2, 2]


@pytest.mark.parametrize("pool", POOLINGS)
def test_the_patches_sum_to_the_vector_whatever_the_region(pool):
    random = generator(0)
    for share in (0.01, 0.05, 0.5, 1):
        maps, region = random.normal(3, 2, (4, 4, 5)).astype(np.float32), random.random((30, 30)) < share
        maps[..., 0], region[random.integers(30), random.integers(30)] = 7, True
        layers = [maps, maps**2, maps[:2, :2, :3]]
        summed = np.concatenate([part.vector for part in POOLINGS[pool].patches(layers, region)])
        np.testing.assert_allclose(summed, POOLINGS[pool].vector(layers, region), atol=1e-3, equal_nan=False)


def test_one_pass_gives_the_row_and_its_patches(tiny):
    network, image, mask = tiny(pool="relative", layers="1,2"), pictures(1, 32)[0], lungs(32)
    parts, row = network.patches(image, mask), network(image, mask)
    np.testing.assert_allclose(np.concatenate([part.vector for part in parts]), row, atol=1e-4 * abs(row).max())
    np.testing.assert_allclose([part.weights.sum() for part in parts], 1, rtol=1e-5)
    assert tiny().patches(image, mask) is None
    assert network.feature_map(image, mask) is None


def test_pooling_blanks_nothing_unless_a_mask_is_named(tiny):
    image, mask = pictures(1, 32)[0], lungs(32)
    plain, masked = tiny(pool="lungs"), tiny(pool="lungs", mask="provided")
    assert (plain.mask_name(), masked.mask_name()) == ("lungs", "provided")
    assert np.array_equal(masked(image, mask), plain(image * mask, mask))
    assert not np.allclose(masked(image, mask), plain(image, mask))


def test_pixels_beyond_the_last_whole_patch_do_not_shift_the_mask(folder, monkeypatch):
    chest = install("chest", random_tensors("chest"), folder, monkeypatch)
    image, mask = pictures(1, 69)[0], np.pad(lungs(56), (0, 13))
    np.testing.assert_allclose(chest(size=69)(image, mask), chest(size=56)(image[:56, :56], mask[:56, :56]), atol=1e-4)


def test_chest_is_a_spec_of_dinov2_and_gives_a_row_where_no_lung_is_found(folder, monkeypatch):
    tensors = random_tensors("chest")
    for name in ("chest", "dinov2"):
        install(name, tensors, folder, monkeypatch)
    chest, spelled = map(fk.extractor, ("chest:size=56", "dinov2:size=56,crop=lungs,pool=relative,layers=5,7,8"))
    for image in (draw_phantom("consolidation", 0, size=96).image, pictures(1, 96)[0]):
        assert np.array_equal(chest(image), spelled(image))
    assert "patch tokens after blocks 5, 7 and 8 of DINOv2" in parse("chest").description()


def test_layers_have_one_spelling_and_are_part_of_the_version():
    assert format_spec(parse("resnet50:layers=4, 3,3,pool=lungs")) == "resnet50:pool=lungs,layers=3,4"
    keys = ["", "pool=lungs", "pool=relative", "pool=lungs,layers=9", "pool=lungs,mask=lungs", "precision=int8"]
    assert len({version_of(parse(f"dinov2:{each}")) for each in keys}) == len(keys)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("resnet50:pool=lungs,layers=5", "choose from 1 to 4"),
        ("dinov2:pool=lungs,layers=0,6", "give numbers from 1"),
        ("dinov2:pool=lungs,layers=6-9", "with commas between"),
        ("dinov2:layers=6", "add pool=lungs"),
        ("rad-dino:precision=int8", "has not been checked"),
        ("resnet50:precision=int8", "unknown key 'precision'"),
    ],
)
def test_wrong_keys_are_refused(spec, message):
    with pytest.raises(SpecError, match=message):
        parse(spec)


@pytest.mark.parametrize("spec", ["resnet18:pool=lungs", "resnet18:crop=lungs", "dinov2:precision=int8"])
def test_training_refuses_keys_that_it_would_ignore(spec):
    with pytest.raises(SpecError, match="cannot be trained with"):
        parse(spec).pretrained()


def test_weights_of_another_size_are_named(folder, monkeypatch):
    network = install("rad-dino", random_tensors("rad-dino"), folder, monkeypatch)
    monkeypatch.setattr(network, "widths", (768,) * 12)
    with pytest.raises(FeaturekitError, match=r"12 blocks of width 64 .* microsoft/rad-dino"):
        network().build()


_CELLS = "cells = AveragePool<kernel_shape=[8,8], strides=[8,8]>(x)"
_TOKENS = "flat = Reshape(cells, shape) patches = Transpose<perm=[0,2,1]>(flat) y = Pad(patches, pads)"


@pytest.mark.parametrize(("output", "body"), [("3,4,4", "y = Identity(cells)"), ("17,3", _TOKENS)])
def test_a_users_maps_or_tokens_are_pooled(output, body, tmp_path):
    constants = {"shape": np.array([0, 3, 16]), "pads": np.array([0, 1, 0, 0, 0, 0])}
    model = onnx_model(f"(float[n,3,32,32] x) => (float[n,{output}] y)", f"{_CELLS} {body}", **constants)
    onnx.save(model, tmp_path / "model.onnx")
    network, image = UserOnnx(size=32, path=tmp_path / "model.onnx", scale="bytes", pool="lungs"), pictures(1, 32)[0]
    cells = np.dstack([image.reshape(4, 8, 4, 8).mean(axis=(1, 3))] * 3)
    np.testing.assert_allclose(network(image, lungs(32)), by_pixels("lungs", [cells], lungs(32)), rtol=1e-4)


def test_a_users_vector_cannot_be_pooled(tmp_path):
    onnx.save(onnx_model("(float[n,1,32,32] x) => (float[n,1024] y)", "y = Flatten(x)"), tmp_path / "model.onnx")
    with pytest.raises(SpecError, match=r"\[1024\].*not a grid"):
        UserOnnx(size=32, path=tmp_path / "model.onnx", pool="lungs")(pictures(1, 32)[0], lungs(32))
