"""Train a network on the splits of a plan, and make it an extractor. Torch is imported only if there is work for it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any

from ..datasets.dataset import Dataset
from ..evaluation.leakage import patient_keys
from ..evaluation.plan import Plan
from ..features import registry
from ..features.catalogue import row_keys, version_of
from ..features.spec import PROVIDED, format_spec, parse
from ..plugin import TRAINING_NOTE, Array, Device
from ..store import Archive
from ..support.hashing import digest, file_key
from ..support.text import normalise
from .design import TWO_BRANCH, CnnDesign
from .examples import Inputs, inputs_of, read_examples
from .extra import require_extra
from .notes import load_onnx, save_onnx
from .resuming import CHECKPOINT, earlier_run, require_same
from .rows import store_rows

FORMAT = 1
"""Of the note in a network's file. The `cnn` extractor reads it."""
MODEL = "model.onnx"


@dataclass(frozen=True)
class Trained:
    spec: str
    """Of `model.onnx`."""
    folder: Path
    """Holds `model.onnx` with its `history.csv` and `curves.png`, and each `foldN.onnx` with a folder of its own."""


@dataclass(frozen=True)
class _Member:
    """One network of a run."""

    path: Path
    side: Array
    """Positions in the plan."""
    settings: Mapping[str, object]

    @property
    def folder(self) -> Path:
        return self.path.parent if self.path.name == MODEL else self.path.with_suffix("")


def train_cnn(
    archive: Archive,
    datasets: Sequence[Dataset],
    plan: Plan,
    design: CnnDesign,
    folder: Path,
    *,
    copies: int = 0,
    resume: bool = False,
    device: Device = "auto",
    jobs: int | None = None,
    progress: bool = False,
) -> Trained:
    """Train the plan's networks, and store their rows for `datasets` and for `copies` augmented copies of each image.

    `jobs` read images and extract. Torch takes its threads from `OMP_NUM_THREADS`, since their number changes
    its rounding. A folder that holds another run is refused. `sheet.write_sheet` draws Grad-CAM afterwards.
    """
    folder, inputs = Path(folder).expanduser().resolve(), inputs_of(design)
    members = [
        _Member(folder / name, side, _settings(datasets[0], plan, side, design, inputs))
        for name, side in _sides(plan).items()
    ]
    notes = {}
    for member in members:
        if not resume and (member.path.exists() or (member.folder / CHECKPOINT).exists()):
            raise earlier_run(folder)
        if member.path.exists():
            notes[member.path] = _note_of(member.path)
            require_same(member.path, notes[member.path].get("settings", {}), member.settings)

    @cache
    def trainer() -> Any:
        require_extra()
        from .loop import torch_device
        from .trainer import Trainer

        chosen, pretrained = torch_device(device), inputs.pretrained()
        examples = read_examples(archive, datasets[0], plan, design, jobs, device, progress)
        return Trainer(design, pretrained, examples, plan, chosen, progress)

    for member in members:
        folds = {other.path.name: file_key(other.path) for other in members[:-1]} if member is members[-1] else {}
        if member.path not in notes or notes[member.path]["folds"] != folds:
            if member.path in notes:  # a fold was trained again
                model = load_onnx(member.path)
            else:
                model = trainer().train(member.side, member.settings, member.folder, member.path.stem)
            note = _note(archive, plan, member, design, inputs) | {"folds": folds}
            save_onnx(model, member.path, {TRAINING_NOTE: json.dumps(note)})
        (member.folder / CHECKPOINT).unlink(missing_ok=True)

    networks = [parse("cnn", path=str(member.path)) for member in members]
    frozen = inputs.stored if design.frozen else None
    store_rows(archive, datasets, networks, frozen, copies, jobs=jobs, device=device, progress=progress)
    return Trained(format_spec(networks[-1]), folder)


def estimate_seconds(design: CnnDesign, plan: Plan, device: Device) -> float:
    """How long `train_cnn` takes with nothing stored and no early stop, from timing one step."""
    require_extra()
    from .estimate import estimate

    return estimate(design, plan, [len(side) for side in _sides(plan).values()], device)


def _sides(plan: Plan) -> dict[str, Array]:
    """Each file and what it is trained on. `model.onnx` comes last, since it holds the hashes of the others."""
    if len(plan.splits) == 1:
        return {MODEL: plan.splits[0].train}
    return {f"fold{number}.onnx": split.train for number, split in enumerate(plan.splits, 1)} | {
        MODEL: plan.final.train
    }


def _settings(dataset: Dataset, plan: Plan, side: Array, design: CnnDesign, inputs: Inputs) -> dict[str, object]:
    """All that shapes a network, or its record."""
    keys, groups = row_keys(dataset, provided=design.mask == PROVIDED), plan.groups[side].tolist()
    numbers = {group: number for number, group in enumerate(dict.fromkeys(groups))}
    return asdict(design) | {
        "mask": inputs.view.mask and version_of(inputs.view),
        "weights": inputs.backbone and inputs.backbone.fingerprint(),
        "images": digest([keys[row] for row in plan.table["row"][side]]),
        "labels": digest(plan.classes, plan.y[side].tolist()),
        "patients": digest([numbers[group] for group in groups], _patients(plan, side)),
        "seed": plan.scheme.seed,
    }


def _patients(plan: Plan, side: Array) -> list[str]:
    return sorted(set(map(normalise, plan.table["patient"][side])))


def _note(archive: Archive, plan: Plan, member: _Member, design: CnnDesign, inputs: Inputs) -> dict[str, object]:
    view = inputs.view
    own_segmenter = view.mask not in (None, PROVIDED, *registry.segmenter_names())
    return {
        "format": FORMAT,
        "input": {"size": view.size, "contrast": view.contrast, "mask": view.mask},
        "side": design.size,
        "segmenter": file_key(Path(str(view.mask))) if own_segmenter else None,
        "pool": inputs.stored.version if inputs.stored and design.network == TWO_BRANCH else None,
        "classes": plan.classes,
        "images": sorted(set(plan.table["key"][member.side])),
        "patients": sorted(
            patient_keys(archive, plan.table["key"][member.side], _patients(plan, member.side)).values()
        ),
        "settings": member.settings,
    }


def _note_of(path: Path) -> dict[str, Any]:
    notes = {note.key: note.value for note in load_onnx(path).metadata_props}
    return dict(json.loads(notes.get(TRAINING_NOTE, "{}")))
