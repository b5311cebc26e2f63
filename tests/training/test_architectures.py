import numpy as np
import pytest
from networks.references import assert_same_features, install, pictures, random_tensors, reference_features
from seeds import generator, seeded

pytest.importorskip("torch")

from torch import nn

from featurekit.plugin import Pretrained
from featurekit.support.errors import FeaturekitError, SpecError
from featurekit.support.runtime import open_session
from featurekit.training import augment
from featurekit.training.architectures import make_cnn
from featurekit.training.bodies import make_body
from featurekit.training.cnn_export import cnn_to_onnx
from featurekit.training.design import SCRATCH, CnnDesign


def layers(network, kind):
    return [layer for layer in network.modules() if isinstance(layer, kind)]


def widths(network):
    return [layer.out_features for layer in layers(network, nn.Linear)]


def assert_exports(torch, network, graph, size, pool=None):
    """Every weight and statistic is moved first, so that none can be left out unnoticed."""
    images = pictures(3, size)
    inputs = [torch.from_numpy(images)[:, None].float(), *([] if pool is None else [torch.from_numpy(pool)])]
    with torch.no_grad():
        for parameter in network.parameters():
            if parameter.ndim != 2:
                parameter.mul_(1 + 0.1 * torch.rand_like(parameter))
        network.train()(*inputs)
        seen = []
        network.output.register_forward_pre_hook(lambda _, given: seen.append(given[0].numpy()))
        logits = network.eval()(*inputs).numpy()
    model = cnn_to_onnx(network, graph and graph(), size).SerializeToString()
    outputs = open_session(model, "cpu").run(None, {"image": images} | ({} if pool is None else {"pool252": pool}))
    assert_same_features(outputs[0], seen[0])
    assert_same_features(outputs[1], logits)


@pytest.mark.parametrize("name", SCRATCH)
def test_a_network_from_scratch_matches_torch(torch, name):
    torch.manual_seed(seeded())
    assert_exports(torch, make_cnn(CnnDesign(name, size=37), None, 3, None), None, 37)


@pytest.mark.parametrize("name", ["vgg16", "xception", "dinov2"])
def test_a_backbone_starts_as_its_reference_and_matches_torch(torch, name, tmp_path, monkeypatch):
    torch.manual_seed(seeded())
    tensors, images = random_tensors(name), pictures(2, 42)
    pretrained = install(name, tensors, tmp_path, monkeypatch)(size=42).pretrained()
    network = make_cnn(CnnDesign(name, size=42), pretrained, 3, None).eval()
    with torch.no_grad():
        assert_same_features(
            network.body(torch.from_numpy(images)[:, None].float()), reference_features(name, tensors, images)
        )
    assert_exports(torch, network, network.body.graph, 42)


def test_any_timm_model_matches_torch(torch, tmp_path):
    import timm
    from safetensors.torch import save_file

    torch.manual_seed(seeded())
    name, weights = "test_resnet.r160_in1k", tmp_path / "weights.safetensors"
    save_file(timm.create_model(name, zero_init_last=False).state_dict(), weights)
    network = make_cnn(CnnDesign(f"timm:model={name}", size=64), Pretrained(name, weights, bytes), 3, None)
    assert_exports(torch, network, network.body.graph, 64)


def test_two_branch_has_its_papers_layers_and_matches_torch(torch, tmp_path, monkeypatch):
    from sklearn.decomposition import PCA
    from sklearn.preprocessing import scale

    torch.manual_seed(seeded())
    pool = generator(0).normal(np.arange(252), np.arange(1, 253), (90, 252)).astype(np.float32)
    pretrained = install("resnet50", random_tensors("resnet50"), tmp_path, monkeypatch)(size=42).pretrained()
    network = make_cnn(CnnDesign("two-branch", size=42), pretrained, 3, pool)
    shapes = [(layer.in_features, layer.out_features) for layer in layers(network, nn.Linear)]
    assert shapes == [(64, 32), (32, 16), (2064, 1000), (1000, 3)]
    assert [layer.p for layer in layers(network.branch, nn.Dropout)] == [0.5, 0.5]
    assert {"gain", "offset"} <= dict(network.body.named_parameters()).keys()
    ours, theirs = (
        network.branch[0](torch.from_numpy(pool)).numpy(),
        PCA(64, svd_solver="full").fit_transform(scale(pool.astype(float))),
    )
    np.testing.assert_allclose(np.abs(ours), np.abs(theirs) / theirs.std(), atol=1e-3)
    assert_exports(torch, network, network.body.graph, 42, pool[:3])


@pytest.mark.parametrize(
    ("name", "filters", "pools", "norms", "dense"),
    [
        ("shallow5", [64, 32, 16, 8, 4], 2, 5, [2]),
        ("shallow4", [64, 32, 16, 8], 1, 4, [2]),
        ("shallow3", [64, 32, 16], 2, 3, [2]),
        ("scnn", [16, 32, 64, 64, 64], 5, 0, [4096, 1024, 256, 2]),
        ("small-cnn", [16, 32, 64, 64], 4, 0, [128, 2]),
    ],
)
def test_the_papers_layer_sizes(torch, name, filters, pools, norms, dense):
    with torch.device("meta"):
        network = make_cnn(CnnDesign(name), None, 2, None)
    assert [(layer.out_channels, layer.kernel_size) for layer in layers(network, nn.Conv2d)] == [
        (count, (3, 3)) for count in filters
    ]
    assert (len(layers(network, nn.MaxPool2d)), len(layers(network, nn.BatchNorm2d))) == (pools, norms)
    assert widths(network) == dense


def test_weights_of_another_model_are_named(tmp_path, monkeypatch):
    pretrained = install("resnet18", {"a": np.zeros(1)}, tmp_path, monkeypatch)().pretrained()
    with pytest.raises(FeaturekitError, match=r"resnet18.a1_in1k.safetensors does not load"):
        make_body(pretrained, 32, learn_colours=False)


def test_shear_slides_rows_along_and_leaves_their_height(torch):
    images = torch.zeros(64, 1, 8, 8)
    x, y = augment.affine(images, degrees=0, zoom=1, stretch=1, shift=0, flip=0, shear=20)
    still_x, still_y = augment.coordinates(images)
    torch.testing.assert_close(y, still_y.expand_as(y))
    slopes = ((x - still_x) / still_y).flatten(1)
    assert slopes.std(1).max() < 1e-5
    assert 10 < slopes.abs().max().atan().rad2deg() <= 20


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"size": 112.0}, "size=112.0 is not allowed; give a whole number"),
        ({"epochs": True}, "epochs=True is not allowed"),
        ({"rate": float("nan")}, "rate=nan is not allowed"),
        ({"flip": "yes"}, "give true or false"),
        ({"head": "wide"}, "choose from plain, deep"),
        ({"network": None}, "give a name"),
        ({"network": "scnn", "frozen": True}, "no pretrained weights"),
        ({"network": "two-branch", "frozen": True}, "end to end"),
        ({"copies": 2}, "copies needs a frozen backbone"),
    ],
)
def test_a_bad_design_is_refused(fields, message):
    with pytest.raises(SpecError, match=message):
        CnnDesign(**fields)
