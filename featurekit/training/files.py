"""The files of a training run: networks with their notes, the checkpoint and the learning curves."""

import csv
from collections.abc import Mapping
from pathlib import Path

import onnx

from ..support.errors import FeaturekitError
from ..support.runtime import loading
from ..support.writing import Writer

CHECKPOINT = "checkpoint.pt"
CURVE_FILES = ("history.csv", "curves.png")

History = list[dict[str, float]]
"""One row for each checkpoint, starting with its `step`."""


def save_onnx(model: onnx.ModelProto, path: Path, notes: Mapping[str, str]) -> None:
    """Write a network with notes in its metadata."""
    onnx.helper.set_model_props(model, dict(notes))
    Writer("training").write(path, model.SerializeToString())


def load_onnx(path: Path) -> onnx.ModelProto:
    with loading(path, "delete it, and train it again"):
        return onnx.load(path, "protobuf", load_external_data=False)


def read_notes(path: Path) -> dict[str, str]:
    return {note.key: note.value for note in load_onnx(path).metadata_props}


def earlier_run(folder: Path) -> FeaturekitError:
    """Make the error for a folder that already holds a run."""
    return FeaturekitError(f"{folder} contains an earlier training run; add --resume, or choose another --output")


def require_same(path: Path, saved: Mapping[str, object], settings: Mapping[str, object]) -> None:
    """Refuse to resume a run with other settings than it began with."""
    changed = [name for name, value in settings.items() if saved.get(name) != value]
    if changed:
        raise FeaturekitError(
            f"cannot resume: {path} was made with other {' and '.join(changed)}; "
            "repeat the first command's options, or choose another --output"
        )


def save_curves(history: History, folder: Path) -> None:
    """Replace the run's earlier curves. `loop.fit` has checked that no other file has their names."""
    from matplotlib.figure import Figure

    output = Writer("training", overwrite=True)
    table, picture = (folder / name for name in CURVE_FILES)
    with output.replacing(table) as draft, draft.open("w", newline="") as file:
        writer = csv.DictWriter(file, history[0])
        writer.writeheader()
        writer.writerows(history)
    unit = "epoch" if "epoch" in history[0] else "step"
    panels: dict[str, list[str]] = {}
    for name in history[0]:
        if name not in ("step", "epoch"):
            panels.setdefault(name.removeprefix("training ").removeprefix("validation "), []).append(name)
    figure = Figure(figsize=(3.6 * len(panels), 3))
    figure.subplots_adjust(left=0.18 / len(panels), right=0.98, bottom=0.17, top=0.88, wspace=0.3)
    for axes, (title, names) in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True):
        for name in names:
            axes.plot([row[unit] for row in history], [row[name] for row in history], marker=".", label=name.split()[0])
        axes.set(title=title if names[1:] else names[0], xlabel=unit)
        if names[1:]:
            axes.legend()
        axes.locator_params("x", nbins=4, integer=True)
        axes.grid(alpha=0.3)
    with output.replacing(picture) as draft:
        figure.savefig(draft, format="png", dpi=100)
