"""The training loop that every network shares: schedule, checkpoints, resume and curves."""

import pickle
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import torch
from torch import Tensor, nn

from ..errors import FeaturekitError
from ..hashing import digest
from ..parallel import progress_bar
from ..plugin import Device
from ..store import publishing
from .curves import History, save_curves

CHECKPOINT = "checkpoint.pt"
_WARM_UP = 0.02
_STEPS_BEFORE_GRAPH = 3

Losses = dict[str, Tensor]


def torch_device(device: Device) -> torch.device:
    if device == "cuda" and not torch.cuda.is_available():
        raise FeaturekitError("cannot use --device cuda: torch finds no GPU; check nvidia-smi, or use --device cpu")
    return torch.device("cuda" if device != "cpu" and torch.cuda.is_available() else "cpu")


def mixed_precision(device: torch.device) -> torch.autocast:
    """bfloat16 on the GPUs that have it."""
    enabled = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.autocast(device.type, torch.bfloat16, enabled, cache_enabled=False)


class Learner:
    """A network on its device, with its AdamW optimiser."""

    def __init__(
        self, network: nn.Module, device: torch.device, rate: float, betas: tuple[float, float], decay: float = 0
    ) -> None:
        self.network = network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._peak = rate
        # A CUDA graph sees a new rate only if it is written into the same tensor.
        self._rate = torch.tensor(rate, device=device)
        self._local: dict[str, Any] = {"lr": self._rate, "capturable": device.type == "cuda"}
        self._optimiser = torch.optim.AdamW(
            network.parameters(), betas=betas, weight_decay=decay, fused=True, **self._local
        )

    def pace(self, progress: float) -> None:
        """Warm up, hold the rate until half way, then lower it to nothing."""
        self._rate.fill_(self._peak * min(progress / _WARM_UP, 1, 2 * (1 - progress)))

    def descend(self, loss: Tensor) -> None:
        self._optimiser.zero_grad()
        torch.autograd.backward(loss, inputs=list(self.network.parameters()))
        self._optimiser.step()

    def state(self) -> dict[str, Any]:
        return {"network": self.network.state_dict(), "optimiser": self._optimiser.state_dict()}

    def restore(self, state: Mapping[str, Any]) -> None:
        self.network.load_state_dict(state["network"])
        self._optimiser.load_state_dict(state["optimiser"])
        self._optimiser.param_groups[0].update(self._local)


@dataclass(frozen=True)
class Run:
    """Where and for how long to train."""

    folder: Path
    steps: int
    checkpoint_every: int
    seed: int
    device: torch.device
    resume: bool = False
    progress: bool = False


class Task(Protocol):
    """What is particular to one kind of training."""

    learners: Mapping[str, Learner]
    settings: Mapping[str, object]
    """A run resumes only if these are the same."""

    def plan(self, progress: float) -> None:
        """Get ready for the steps up to the next checkpoint."""

    def step(self) -> Losses:
        """Learn from one batch. A GPU replays this, so keep shapes fixed and never wait for the device."""

    def validate(self) -> dict[str, float]:
        """Score the networks on data that they do not learn from."""


def fit(task: Task, run: Run) -> None:
    """Train to the end of the run. A resumed run goes on as if it had never stopped."""
    learners, settings = task.learners, {**task.settings, "steps": run.steps, "seed": run.seed}
    history = _resume(run, settings, learners)
    done = int(history[-1]["step"]) if history else 0
    step = _Replayed(task.step) if run.device.type == "cuda" else task.step
    with progress_bar("training", run.steps - done, "step", show=run.progress) as bar:
        for start in range(done, run.steps, run.checkpoint_every):
            stop = min(start + run.checkpoint_every, run.steps)
            with _evaluating(learners):
                task.plan(start / run.steps)
            torch.manual_seed(int(digest(run.seed, start)[:15], 16))
            total: Tensor | float = 0.0
            for at in range(start, stop):
                for learner in learners.values():
                    learner.pace((at + 0.5) / run.steps)
                losses = step()
                total = total + torch.stack(list(losses.values()))
                bar.update()
            means = torch.as_tensor(total) / (stop - start)
            if not means.isfinite().all():
                raise FeaturekitError(f"training diverged before step {stop}; start again with another --seed")
            with _evaluating(learners):
                scores = task.validate()
            history.append({"step": stop, **dict(zip(losses, means.tolist(), strict=True)), **scores})
            bar.set_postfix(scores, refresh=False)
            states = {name: learner.state() for name, learner in learners.items()}
            with publishing(run.folder / CHECKPOINT) as draft, draft.open("wb") as file:
                torch.save({"settings": settings, "history": history, "learners": states}, file)
            save_curves(history, run.folder)


def _resume(run: Run, settings: Mapping[str, object], learners: Mapping[str, Learner]) -> History:
    path = run.folder / CHECKPOINT
    if not run.resume:
        if path.exists():
            raise FeaturekitError(f"{run.folder} holds an earlier run; add --resume, or choose another --output")
        run.folder.mkdir(parents=True, exist_ok=True)
        return []
    try:
        saved = torch.load(path, map_location="cpu", weights_only=True)
    except (OSError, RuntimeError, EOFError, pickle.UnpicklingError) as error:
        raise FeaturekitError(f"cannot resume: {path} is missing or damaged; start again without it") from error
    if changed := [name for name, value in settings.items() if saved["settings"].get(name) != value]:
        raise FeaturekitError(
            f"cannot resume: {path} was made with other {' and '.join(changed)}; repeat the first command's options"
        )
    for name, learner in learners.items():
        learner.restore(saved["learners"][name])
    return list(saved["history"])


@contextmanager
def _evaluating(learners: Mapping[str, Learner]) -> Iterator[None]:
    networks = nn.ModuleList(learner.network for learner in learners.values()).eval()
    with torch.no_grad():
        yield
    networks.train()


class _Replayed:
    """Record a step as a CUDA graph. A small network otherwise leaves the GPU waiting for Python."""

    def __init__(self, step: Callable[[], Losses]) -> None:
        self._step = step
        self._calls = 0
        self._losses: Losses = {}
        self._graph = torch.cuda.CUDAGraph()
        self._stream = torch.cuda.Stream()  # type: ignore[no-untyped-call]

    def __call__(self) -> Losses:
        self._calls += 1
        if self._calls <= _STEPS_BEFORE_GRAPH:
            torch.cuda.synchronize()
            with torch.cuda.stream(self._stream):
                losses = self._step()
            torch.cuda.synchronize()
            return losses
        if not self._losses:
            with torch.cuda.graph(self._graph, stream=self._stream):
                self._losses = self._step()
        self._graph.replay()
        return self._losses
