import json
import shlex
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import onnx
import pytest
from makers import write
from networks.references import assert_same_features, install, random_tensors, reference_features
from networks.tiny import Tiny, save_tiny
from seeds import draw_phantom, seeded

pytest.importorskip("torch")

import featurekit as fk
from featurekit.datasets import records
from featurekit.evaluation.network_leakage import patient_keys
from featurekit.evaluation.options import SplitOptions
from featurekit.evaluation.study_design import make_plan
from featurekit.features import registry
from featurekit.features.catalogue import feature_set, stored_sets
from featurekit.features.extraction.direct import DirectExtractor, pixels_of
from featurekit.features.spec import format_spec, parse
from featurekit.support.errors import FeaturekitError, FeaturekitWarning, MissingWeightsError, SpecError
from featurekit.support.hashing import file_key
from featurekit.support.runtime import TRAINING_NOTE
from featurekit.training import supervised
from featurekit.training.cnn import CnnRun
from featurekit.training.design import CnnDesign
from featurekit.training.examples import Experiment


@pytest.fixture
def dataset(store):
    return records.current(store.archive, None, 1)


@pytest.fixture
def tiny(tmp_path, monkeypatch):
    """The two-layer backbone under the name `resnet18`, and the number of images in each of its runs."""
    calls, find, start = [], registry.extractor_class, Tiny.start

    def counting(self, device):
        runner = start(self, device)
        return replace(runner, run=lambda images, masks: calls.append(len(images)) or runner.run(images, masks))

    save_tiny(tmp_path)
    monkeypatch.setattr(Tiny, "name", "resnet18")
    monkeypatch.setattr(Tiny, "start", counting)
    monkeypatch.setattr(registry, "extractor_class", lambda name: Tiny if name == "resnet18" else find(name))
    return calls


def assert_rows_are_the_files(store, dataset, network):
    direct = DirectExtractor(network, "cpu")
    rows = direct.rows([direct.view(pixels_of(dataset.path(row))) for row in range(4)])
    assert_same_features(feature_set(store.archive, network).take(dataset, list(range(len(dataset))))[:4], rows)


def test_the_command_learns_the_phantoms_and_its_bench_follows(cli, tmp_path):
    for patient in range(80):
        label = ("normal", "ground-glass")[patient % 2]
        write(tmp_path / f"in/{label}/{patient}.png", draw_phantom(label, patient, size=48, severity=3).image)
    (store := fk.open(tmp_path / "store")).add(tmp_path / "in")
    options = ["--size", 32, "--epochs", 12, "--batch", 8, "--holdout", 0.3, "--device", "cpu", "--store", store.path]
    options += ["--seed", seeded()]
    result = json.loads(cli("train", "cnn", "small-cnn", "-o", tmp_path / "a run", *options, "--json").stdout)
    [score] = result["scores"]
    assert score["score"] > 0.8
    files = {path.name for path in (tmp_path / "a run").glob("[!.]*")}
    assert files == {"model.onnx", "history.csv", "curves.png", "grad-cam.png"}
    header, *epochs = (tmp_path / "a run/history.csv").read_text().splitlines()
    assert header == "step,training loss,training accuracy,epoch,validation loss,validation accuracy"
    assert len(epochs) == 12
    benched = json.loads(cli(*shlex.split(result["bench"])[1:], "-c", "network", "--no-control", "--json").stdout)
    assert benched["headline"]["score"] == score["score"]


def test_a_trained_network_is_refused_on_its_own_training_images(train, store):
    trained, _ = train()
    for scheme in ({"folds": 3}, {"holdout": 0.3, "seed": seeded(1)}):
        with pytest.raises(FeaturekitError, match=r"trained on \d+ of the images"):
            fk.bench(store, features=trained.spec, classifiers="network", **scheme)
    with pytest.raises(SpecError, match="was trained on your images; write cnn:path="):
        fk.extract(None, f"onnx:size=32,path={trained.folder / 'model.onnx'}", store=store)


def test_each_network_records_what_it_saw_and_sees_nothing_else(train, store, dataset, monkeypatch):
    shown, start = [], supervised.Supervised.__init__

    def spy(task, *arguments):
        start(task, *arguments)
        shown.append([task.examples.positions[rows] for rows in (task.train_rows, task.validation_rows)])

    monkeypatch.setattr(supervised.Supervised, "__init__", spy)
    trained, plan = train(folds=2, augment=1)
    model = parse(trained.spec)
    networks, sides = [*model.training().folds, model], [*(split.train for split in plan.splits), plan.final.train]
    for network, side, (seen, unseen) in zip(networks, sides, shown, strict=True):
        training = network.training()
        assert training.images == set(plan.table["key"][side])
        hashes = patient_keys(store.archive, training.images, plan.table["patient"])
        assert training.patients == {hashes[patient] for patient in ("", *plan.table["patient"][side])}
        assert training.classes == tuple(plan.classes)
        assert sorted([*seen, *unseen]) == sorted(side)
        assert not set(plan.groups[seen]) & set(plan.groups[unseen])
        assert_rows_are_the_files(store, dataset, network)
        assert len(feature_set(store.archive, network).rows.index().keys) == 2 * len(dataset)
    assert [each.spec for each in stored_sets(store.archive)[0] if each.name == "cnn"] == [trained.spec]


def test_finished_networks_are_kept_and_a_lost_fold_is_trained_again(train, store, dataset, undrawn):
    trained, _ = train(folds=2)
    before = file_key(trained.folder / "model.onnx")
    assert train(folds=2, resume=True)[0].spec == trained.spec
    assert len(undrawn) == 3
    with pytest.raises(FeaturekitError, match="contains an earlier training run"):
        train(folds=2)
    with pytest.raises(FeaturekitError, match=r"fold1\.onnx was made with other epochs"):
        train(folds=2, resume=True, epochs=2)
    names = sorted(set(dataset.labels))
    relabelled = replace(dataset, labels=[f"z{label}" if label == names[-1] else label for label in dataset.labels])
    with pytest.raises(FeaturekitError, match="made with other labels"):
        train(folds=2, resume=True, dataset=relabelled)

    shutil.copy(trained.folder / "fold1.onnx", trained.folder / "fold2.onnx")
    training = parse(trained.spec).training()
    with pytest.raises(FeaturekitError, match=r"fold2\.onnx.*model\.onnx.*missing"):
        list(training.folds)
    (trained.folder / "fold2.onnx").unlink()
    train(folds=2, resume=True)
    assert len(undrawn) == 4
    assert len(list(training.folds)) == 2
    assert file_key(trained.folder / "model.onnx") == before


def test_a_finished_run_needs_no_torch(train, monkeypatch):
    trained, _ = train()
    monkeypatch.setitem(sys.modules, "torch", None)
    assert train(resume=True)[0].spec == trained.spec
    with pytest.raises(FeaturekitError, match="training needs torch; run pip install"):
        train("another")
    code = "import sys, featurekit.api.train_cnn; assert 'torch' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_frozen_backbone_runs_once_on_each_image_and_copy(train, store, dataset, tiny, monkeypatch):
    monkeypatch.setattr(registry.extractor_class("cnn"), "start", None)
    trained, _ = train(network="resnet18", frozen=True, copies=1, augment=1, folds=2, epochs=2)
    assert sum(tiny) == 2 * len(dataset)
    monkeypatch.delattr(registry.extractor_class("cnn"), "start")
    assert_rows_are_the_files(store, dataset, parse(trained.spec).training().folds[1])
    assert fk.bench(
        store, features=trained.spec, classifiers="softmax", folds=2, augment=1, control=False, seed=seeded()
    ).complete


def test_the_deep_head_gives_256_values_and_fits_into_a_model(train, store, dataset, tiny, tmp_path):
    trained, _ = train(network="resnet18", frozen=True, head="deep", contrast="clahe", mask="lungs")
    assert store.load(f"cnn:path={trained.folder / 'model.onnx'}").X.shape == (60, 256)
    assert_rows_are_the_files(store, dataset, parse(trained.spec))
    fk.bench(store, features=trained.spec, classifiers="softmax", holdout=0.3, control=False, seed=seeded())
    fk.fit(store, audit=False).save(tmp_path / "model.fkm")
    shutil.rmtree(trained.folder)
    assert fk.load_model(tmp_path / "model.fkm").explain(dataset.path(0)).method == "Grad-CAM"


def test_two_branch_extracts_and_explains(train, store, dataset, tmp_path, monkeypatch):
    resnet = install("resnet18", random_tensors("resnet18"), tmp_path, monkeypatch)
    monkeypatch.setattr(registry.extractor_class("resnet50"), "pretrained", lambda self: resnet(size=32).pretrained())
    trained, _ = train(network="two-branch", batch=64)
    network = parse(trained.spec)
    view = DirectExtractor(network, "cpu").view(pixels_of(dataset.path(0)))
    assert view.image.shape == (512, 512)
    vector = network(view.image, None)
    np.testing.assert_array_equal(feature_set(store.archive, network).take(dataset, [0])[0], vector)
    assert network.feature_map(view.image, None).shape == (1000, 1, 1)


def test_a_densenet_is_fine_tuned_and_extracts_with_its_new_weights(train, store, dataset, tmp_path, monkeypatch):
    networks, make, before = [], supervised.make_cnn, random_tensors("densenet169")
    install("densenet169", before, tmp_path, monkeypatch)
    monkeypatch.setattr(supervised, "make_cnn", lambda *given: networks.append(make(*given)) or networks[-1])
    extractor = parse(train(network="densenet169", batch=64)[0].spec)
    after = {key: tensor.numpy() for key, tensor in networks[0].body.model.state_dict().items()}
    assert all((tensor != before[key]).any() for key, tensor in after.items() if tensor.ndim)
    direct = DirectExtractor(extractor, "cpu")
    images = np.array([direct.view(pixels_of(dataset.path(row))).image for row in range(4)])
    rows = feature_set(store.archive, extractor).take(dataset, [0, 1, 2, 3])
    assert_same_features(rows, reference_features("densenet169", after, images))


def test_the_maps_are_torchs_gradient_times_its_activations(train, torch, dataset, monkeypatch):
    networks, make = [], supervised.make_cnn
    monkeypatch.setattr(supervised, "make_cnn", lambda *given: networks.append(make(*given)) or networks[-1])
    extractor = parse(train(size=64)[0].spec)
    network, direct = networks[0].eval(), DirectExtractor(extractor, "cpu")
    images = np.array([direct.view(pixels_of(dataset.path(row))).image for row in range(8)])
    lasts = network.body(torch.from_numpy(images)[:, None].float())
    smoothest = network.head[:-1](lasts).abs().amin(1).argmax()  # a ReLU has no slope at zero
    image, last = images[smoothest], lasts[smoothest, None]
    logits = network.output(network.head(last))[0]
    expected = (torch.autograd.grad(logits[1], last)[0] * last)[0].sum(0).detach().numpy()
    training, maps = extractor.training(), extractor.feature_map(image, None)
    np.testing.assert_allclose(maps.mean((1, 2)) @ training.weights + training.biases, logits.detach(), atol=1e-4)
    result = np.tensordot(training.weights[:, 1], maps, 1) / expected.size
    np.testing.assert_allclose(result - result.mean(), expected - expected.mean(), atol=0.01 * expected.std())


def test_the_training_input_applies_and_another_is_refused(train, tmp_path):
    segmenter = shutil.copy(registry.segmenter("lungs").path, tmp_path / "mine.onnx")
    path = train(contrast="equalize", mask=str(segmenter))[0].folder / "model.onnx"
    assert format_spec(parse(f"cnn:path={path}")) == f"cnn:size=32,contrast=equalize,mask={segmenter},path={path}"
    for key in ("size=64", "contrast=clahe", "mask=lungs"):
        with pytest.raises(SpecError, match="was trained with"):
            parse(f"cnn:path={path},{key}")
    moved = segmenter.rename(tmp_path / "moved.onnx")
    with pytest.raises(SpecError, match="give it as mask=FILE"):
        parse(f"cnn:path={path}")
    assert parse(f"cnn:path={path},mask={moved}").mask == str(moved)

    with pytest.raises(SpecError, match="did not make"):
        parse(f"cnn:path={moved}")
    model = onnx.load(path)
    onnx.helper.set_model_props(model, {TRAINING_NOTE: '{"format": 2}'})
    for content, message in ((model.SerializeToString(), "network format 2; upgrade"), (b"text", "does not load")):
        path.write_bytes(content)
        with pytest.raises(SpecError, match=message):
            parse(f"cnn:path={path}")


def test_an_image_that_fails_is_left_out_by_name(train, dataset):
    broken = replace(
        dataset, ids=[f"gone-{image}" if row % 10 == 0 else image for row, image in enumerate(dataset.ids)]
    )
    with pytest.warns(FeaturekitWarning, match=r"Left out of training.*gone-"):
        train(dataset=broken)


def test_missing_weights_stop_everything_early(train, store, dataset, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    experiment = Experiment(store.archive, [dataset], make_plan(store.archive, dataset, SplitOptions()), "cpu")
    for frozen in (False, True):
        with pytest.raises(MissingWeightsError, match="cannot download the weights"):
            train(network="resnet18", frozen=frozen)
        with pytest.raises(MissingWeightsError, match="cannot download the weights"):
            CnnRun(experiment, CnnDesign(frozen=frozen), tmp_path / "run").estimate()
    assert not (tmp_path / "run").exists()


def test_the_estimate_counts_every_step(store, dataset, tiny, tmp_path, monkeypatch):
    timed = supervised.Supervised.seconds_per_step
    monkeypatch.setattr(supervised.Supervised, "seconds_per_step", lambda task: timed(task) and 1e6)
    experiment = Experiment(store.archive, [dataset], make_plan(store.archive, dataset, SplitOptions(2)), "cpu")
    for design in (CnnDesign("small-cnn", size=32, epochs=50), CnnDesign(frozen=True, size=32, epochs=50)):
        steps = 50 * (2 + 2 + 4)
        assert steps < CnnRun(experiment, design, tmp_path).estimate() / 1e6 < 1.15 * steps


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["resnet19"], "did you mean 'resnet18'"),
        (["lbp"], "unknown network 'lbp'"),
        (["resnet18:size=64"], "as options of their own"),
        (["scnn", "--folds", 3, "--holdout", 0.2], "folds and holdout cannot be used together"),
        (["scnn", "--mask", "heart"], "Error: unknown mask 'heart'"),
        (["scnn", "--epochs", 0], "epochs=0 is not allowed"),
    ],
)
def test_usage_errors(cli, store, tmp_path, arguments, message):
    assert message in cli("train", "cnn", *arguments, "--store", store.path, "-o", tmp_path, code=2).stderr
