from dataclasses import replace

import numpy as np
import pytest

pytest.importorskip("torch")

from featurekit.support.errors import FeaturekitError
from featurekit.support.hashing import file_key
from featurekit.training import loop, trainer
from featurekit.training.design import CnnDesign
from featurekit.training.examples import Examples
from featurekit.training.supervised import Supervised


class Scripted:
    """One weight that rises by the rate in every step, and validation losses that are given."""

    settings, replayable = {"task": "scripted"}, False

    def __init__(self, torch, losses, accuracies=()):
        self.network = torch.nn.Linear(1, 1, bias=False)
        torch.nn.init.zeros_(self.network.weight)
        self.learners = {"only": loop.Learner(self.network, torch.device("cpu"), 1.0, (0.9, 0.999))}
        self.losses, self.accuracies = iter(losses), iter(accuracies)

    def prepare(self, progress):
        pass

    def step(self):
        loss = -self.network.weight.sum()
        self.learners["only"].descend(loss)
        return {"training loss": loss.detach()}

    def validate(self):
        loss = next(self.losses)
        return {"loss": loss, "accuracy": next(self.accuracies, 1 / loss), "weight": self.network.weight.item()}


@pytest.fixture
def run(torch, tmp_path):
    return loop.Schedule(
        tmp_path,
        20,
        1,
        0,
        torch.device("cpu"),
        stopping=loop.EarlyStopping("loss", "accuracy", 100, patience=5, plateau=2),
    )


LOSSES = [5, 6, 4, 4, 7, 7, 7, 7, 1]


def test_a_plateau_lowers_the_rate_and_patience_ends_the_run_at_its_best(torch, run, undrawn):
    loop.fit(task := Scripted(torch, LOSSES), run)
    weights = [row["weight"] for row in undrawn[-1]]
    np.testing.assert_allclose(np.diff([0, *weights]), [1, 1, 1, 1, 1, 0.3, 0.3, 0.09], rtol=1e-4)
    assert task.network.weight.item() == weights[3]


@pytest.mark.parametrize(
    ("accuracies", "kept"),
    [
        ([0.5, 0.6, 0.7, 0.8], 3),
        ([0.5, 0.8, 0.7, 0.77], 3),
        ([0.5, 0.8, 0.77, 0.75], 2),
        ([0.5, 1 + 1e-7, 1, 0.99], 2),
    ],
)
def test_the_last_epoch_within_a_standard_error_is_kept_though_the_loss_rises(torch, run, undrawn, accuracies, kept):
    loop.fit(task := Scripted(torch, [0.69, 0.7, 0.8, 0.9], accuracies), replace(run, steps=4))
    assert task.network.weight.item() == undrawn[-1][kept]["weight"]


def test_by_default_a_noisy_validation_loss_leaves_the_rate_alone(run):
    rows = np.arange(12)
    examples = Examples(rows, rows >= 0, (rows % 4 == 0).astype(int), None, np.eye(12, dtype=np.float32))
    stopping = Supervised(CnnDesign(frozen=True), object(), examples, (rows, rows), {}, 0, run.device).stopping
    assert stopping.rate_share([{stopping.loss: loss} for loss in [0.6] + [0.7] * 20]) == 1
    assert stopping.images == pytest.approx(4 / (1 / 3 + 1 / 9))  # as for the mean of two classes' recalls


@pytest.mark.parametrize("done", [4, 8])
def test_the_best_weights_and_the_patience_outlast_a_resume(torch, run, undrawn, done):
    if done == 4:
        with pytest.raises(StopIteration, match=r"^$"):
            loop.fit(Scripted(torch, LOSSES[:done]), run)
    else:
        loop.fit(Scripted(torch, LOSSES), run)
    loop.fit(task := Scripted(torch, LOSSES[done:]), replace(run, resume=True))
    assert len(undrawn[-1]) == 8
    assert task.network.weight.item() == pytest.approx(4)


def test_a_checkpoint_without_best_weights_resumes(torch, run, undrawn):
    """The first release wrote them so."""
    run = replace(run, stopping=None)
    with pytest.raises(StopIteration, match=r"^$"):
        loop.fit(Scripted(torch, [1, 1]), run)
    saved = torch.load(path := run.folder / loop.CHECKPOINT)
    del saved["best"]
    torch.save(saved, path)
    loop.fit(Scripted(torch, [1] * 18), replace(run, resume=True))
    assert [row["step"] for row in undrawn[-1]] == list(range(1, 21))


@pytest.mark.parametrize("native", [False, True])
def test_only_a_processor_with_bfloat16_steps_in_it_and_weights_stay_float32(torch, run, monkeypatch, native):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: native)
    rows, kinds = np.arange(4), []
    examples = Examples(rows, rows >= 0, rows % 2, None, np.eye(4, dtype=np.float32))
    task = Supervised(CnnDesign(frozen=True), object(), examples, (rows, rows), {}, 0, run.device)
    task.network.register_forward_hook(lambda *given: kinds.append(given[-1].dtype))
    task.prepare(0)
    task.step()
    with torch.no_grad():
        task.validate()
    assert kinds == [torch.bfloat16 if native else torch.float32, torch.float32]
    assert task.network.output.weight.dtype == torch.float32


def test_divergence_is_an_error(torch, run, undrawn):
    with pytest.raises(FeaturekitError, match="diverged before step 2"):
        loop.fit(Scripted(torch, [1, float("nan")]), run)


def test_a_rare_class_counts_as_much_as_a_common_one(torch, run, undrawn):
    """With nothing to go by, the weighted loss is lowest at even odds, and the plain one at nine to one."""
    rows = np.arange(40)
    examples = Examples(rows, rows >= 0, (rows < 4).astype(int), None, np.zeros((40, 2), np.float32))
    design = CnnDesign(frozen=True, batch=40, rate=0.1, epochs=60)
    task = Supervised(design, object(), examples, (rows, rows), {}, 0, run.device)
    loop.fit(task, replace(run, steps=60, stopping=None, save_after=1e9))
    np.testing.assert_allclose(task.network(torch.zeros(1, 2)).softmax(1).detach(), 0.5, atol=0.03)


@pytest.mark.parametrize("design", [{}, {"network": "shallow3", "optimiser": "sgd"}])
def test_a_resumed_run_writes_the_file_of_an_unbroken_one(train, monkeypatch, tmp_path, design):
    def interrupt(history, _):
        raise RuntimeError("power cut")

    design = design | {"epochs": 2, "flip": True, "shear": 5}
    whole, _ = train("whole", jobs=2, **design)
    monkeypatch.setattr(trainer, "_SAVE_AFTER", 0)
    with monkeypatch.context() as patch:
        patch.setattr(loop, "save_curves", interrupt)
        with pytest.raises(RuntimeError, match="power cut"):
            train(**design)
    with pytest.raises(FeaturekitError, match="contains an earlier training run; add --resume"):
        train(**design)
    with pytest.raises(FeaturekitError, match=r"checkpoint\.pt was made with other zoom"):
        train(resume=True, zoom=0.3, **design)
    planned, plan = [], Supervised.prepare
    monkeypatch.setattr(Supervised, "prepare", lambda task, progress: planned.append(progress) or plan(task, progress))
    resumed, _ = train(resume=True, **design)
    assert planned == [0.5]
    assert file_key(resumed.folder / "model.onnx") == file_key(whole.folder / "model.onnx")
    assert not list(resumed.folder.glob("*.pt"))
