import csv
from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage
from seeds import seeded

pytest.importorskip("torch")

import torch

from featurekit.support.errors import FeaturekitError
from featurekit.training import augment, loop
from featurekit.training.acquisition_noise import clutter, vary
from featurekit.training.design import SegmenterSize
from featurekit.training.pairs import TRAIN, VALIDATION, MaskedFolder, read_pairs
from featurekit.training.pix2pix import PaperUNet, PatchGan
from featurekit.training.segmenter import Pix2Pix

TINY = SegmenterSize((8, 8, 8, 8, 8), steps=4, side=64, batch=4, rate=0.02, discriminator=2)
ROLES = np.array([TRAIN] * 16 + [VALIDATION] * 4)


@pytest.fixture(autouse=True)
def _one_seeded_thread():
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.manual_seed(seeded())
    yield
    torch.set_num_threads(before)


@pytest.fixture(scope="module")
def pairs(drawn):
    return read_pairs([MaskedFolder(drawn / "images", drawn / "masks")])


@pytest.fixture
def run(tmp_path):
    return loop.Schedule(tmp_path / "run", steps=4, checkpoint_every=2, seed=seeded(), device=torch.device("cpu"))


def fit(pairs, run):
    task = Pix2Pix(pairs, ROLES, TINY, run)
    loop.fit(task, run)
    return task


def test_the_papers_networks_have_its_parameter_counts_and_shapes():
    with torch.device("meta"):
        generator, discriminator = PaperUNet(), PatchGan(64)
        assert generator(torch.empty(1, 1, 256, 256)).shape == (1, 1, 256, 256)
        assert discriminator(torch.empty(1, 2, 256, 256)).shape == (1, 1, 30, 30)
    assert sum(map(torch.numel, generator.parameters())) == 54_407_809
    assert sum(map(torch.numel, discriminator.parameters())) == 2_764_609
    assert [up[-1].p for up in generator.up[:-1]] == [0.5, 0.5, 0.5, 0, 0, 0, 0]


def test_blur_agrees_with_scipy_away_from_the_edge():
    images = torch.rand(2, 1, 64, 64)
    blurred = augment.blur(images, torch.tensor([1 / 64, 3 / 64]).view(2, 1, 1, 1))
    for image, ours, sigma in zip(images[:, 0], blurred[:, 0], (1, 3), strict=True):
        theirs = ndimage.gaussian_filter(image.numpy(), sigma)
        np.testing.assert_allclose(ours[14:-14, 14:-14], theirs[14:-14, 14:-14], atol=1e-4)


@pytest.mark.parametrize("flip", [0, 1])
def test_a_still_affine_changes_nothing_but_the_flip(flip):
    images = torch.rand(3, 2, 16, 16)
    where = augment.affine(images, degrees=0, zoom=1, stretch=1, shift=0, flip=flip)
    torch.testing.assert_close(augment.sample(images, *where), images.flip(-1) if flip else images)


def test_masks_move_with_their_images():
    lungs = torch.zeros(48, 1, 128, 128)
    lungs[..., 30:90, 25:55] = lungs[..., 30:70, 75:105] = 1
    sheets = torch.from_numpy(clutter(48, seed=seeded()))[..., ::2, ::2] / 255
    images, masks = vary(torch.cat((1 - lungs, lungs), 1), sheets, 64)
    assert images.shape == masks.shape == (48, 1, 64, 64)
    assert (images.amin((1, 2, 3)) == 0).all()
    assert (images.amax((1, 2, 3)) == 1).all()

    def contrast(moved):
        rim = augment.blur(moved, 0.03) - moved
        return (rim * images).sum().item()

    shifted = [masks.roll(step, axis) for step in (-1, 1) for axis in (2, 3)]
    assert contrast(masks) > 1.1 * max(map(contrast, shifted)) > 0


def test_a_flat_image_stays_finite():
    images, masks = vary(torch.zeros(32, 2, 32, 32), torch.zeros(32, 2, 32, 32), 32)
    assert images.isfinite().all()
    assert not masks.any()


def test_training_learns_and_distrust_finds_the_odd_masks(pairs, run):
    wary = replace(pairs[0].source, distrust=2 / 16)
    noisy = [
        replace(pair, source=wary, mask=pair.mask.T if at in (3, 8) else pair.mask) for at, pair in enumerate(pairs)
    ]
    task = fit(noisy, replace(run, steps=60, checkpoint_every=45))
    with (run.folder / "history.csv").open() as file:
        history = list(csv.DictReader(file))
    assert [row["step"] for row in history] == ["45", "60"]
    assert float(history[-1]["validation Dice"]) > 0.8
    assert (task.odds == 0).nonzero().ravel().tolist() == [3, 8]


def test_a_source_is_drawn_by_its_weight_and_not_its_size(pairs, run):
    heavy = replace(pairs[0].source, weight=3)
    task = Pix2Pix([replace(pair, source=heavy) for pair in pairs[:2]] + pairs[2:], ROLES, TINY, run)
    task.prepare(0)
    assert task.odds[:2].sum() / task.odds.sum() == pytest.approx(0.75)


def test_a_resumed_run_ends_where_an_unbroken_one_does(pairs, run, monkeypatch):
    def interrupt(*_):
        raise RuntimeError("power cut")

    monkeypatch.setattr(loop, "save_curves", interrupt)
    with pytest.raises(RuntimeError, match="power cut"):
        fit(pairs, run)
    monkeypatch.setattr(loop, "save_curves", lambda *_: None)
    with pytest.raises(FeaturekitError, match="contains an earlier training run; add --resume"):
        fit(pairs, run)
    with pytest.raises(FeaturekitError, match="made with other data and seed"):
        fit(pairs[::-1], replace(run, resume=True, seed=seeded(1)))
    resumed, unbroken = fit(pairs, replace(run, resume=True)), fit(pairs, replace(run, folder=run.folder / "whole"))
    for name, learner in resumed.learners.items():
        torch.testing.assert_close(
            learner.network.state_dict(), unbroken.learners[name].network.state_dict(), rtol=0, atol=0
        )


@pytest.mark.parametrize("content", [None, b"", b"PK\3\4 cut short"])
def test_a_missing_or_damaged_checkpoint_is_named(pairs, run, content):
    if content is not None:
        run.folder.mkdir()
        (run.folder / loop.CHECKPOINT).write_bytes(content)
    with pytest.raises(FeaturekitError, match=r"checkpoint\.pt is missing or damaged"):
        fit(pairs, replace(run, resume=True))


def test_cuda_does_not_fall_back(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert loop.torch_device("auto").type == "cpu"
    with pytest.raises(FeaturekitError, match="cannot use --device cuda"):
        loop.torch_device("cuda")
