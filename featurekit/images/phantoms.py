"""Synthetic chest radiographs, for the demo and for tests. They show nothing about any real disease."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import cv2
import numpy as np

from ..support.arguments import checked
from ..support.arrays import Array, Image, Mask
from ..support.errors import require
from ..support.writing import Writer

CLASSES = ("clear", "consolidation", "ground-glass")
PATIENT_PREFIX = "phantom-"
"""Every phantom's patient id begins with this, so that a report can tell that its images are synthetic."""
NOTICE = "These images are synthetic phantoms. Their scores say nothing about any real disease."
_TASKS = ("multiclass", "binary", "multilabel", "regression")
_Drawn = Iterator[tuple[dict[str, object], "Phantom"]]


@dataclass(frozen=True)
class Phantom:
    image: Image
    lungs: Mask
    opacity: Mask
    """Where the class's own sign was planted."""


def _noise(random: np.random.Generator, size: int, grain: float) -> Array:
    """Return smooth noise of standard deviation 1, with a grain given as a proportion of the image's side."""
    field = cv2.GaussianBlur(random.standard_normal((size, size), np.float32), (0, 0), grain * size)
    return np.asarray(field / field.std())


def draw_phantom(
    label: str,
    patient: int | Sequence[int],
    visit: int = 0,
    size: int = 256,
    severity: float = 1,
    heart_size: float = 1,
) -> Phantom:
    """Draw one chest, whose `label` may join signs by `|`. The patient's seed fixes the anatomy.

    Each visit has its own pose, exposure and noise.
    """
    body = np.random.default_rng(patient)
    random = np.random.default_rng([*np.atleast_1d(patient), visit + 1])
    down, across = np.mgrid[-1 : 1 : size * 1j, -1 : 1 : size * 1j].astype(np.float32) * random.uniform(0.92, 1.08)
    tilt = random.normal(0, 0.04)
    x = across + tilt * down + random.normal(0, 0.03)
    y = down - tilt * across + random.normal(0, 0.04)

    def blob(cx: float, cy: float, width: float, height: float, edge: float = 0.08, power: float = 2) -> Array:
        radius = (np.abs((x - cx) / width) ** power + np.abs((y - cy) / height) ** power) ** (1 / power)
        return np.asarray(np.clip((1 - radius) / edge + 0.5, 0, 1))

    build, depth = body.uniform(0.9, 1.08), body.uniform(0.5, 0.66)
    trunk = np.maximum(blob(0, 0.3, 0.86 * build, 1.15, power=4), blob(0, -0.62, 1.3, 0.22, 0.5))
    trunk = np.maximum(trunk, blob(0, -0.9, 0.24, 0.4, 0.3))
    lungs = sum(
        blob(side * (0.36 + 0.07 * y) * build, 0.04, 0.3 * build, 0.72, 0.15, 2.4)
        * (1 - blob(side * 0.3 * build, depth + 0.42 + 0.03 * side, 0.55, 0.52))
        for side in (-1, 1)
    )
    heart = blob(body.uniform(0.08, 0.16), 0.3, body.uniform(0.26, 0.36) * heart_size, 0.3, 0.15)
    air = lungs * (1 - 0.85 * heart)
    arcs = (y - 0.55 * (np.abs(x) - 0.22) ** 2 * body.uniform(0.8, 1.4)) * body.uniform(32, 42) + body.uniform(0, 7)
    off_midline = np.clip(np.abs(x) * 8, 0, 1)
    ribs = np.clip(np.sin(arcs) * 2, 0, 1) * blob(0, -0.02, 0.76 * build, 0.8, 0.1, 3) * off_midline
    spine = blob(0, 0, 0.08, 2, 0.5) * (0.85 + 0.15 * np.sin(y * 55))
    clavicles = np.exp(-(((y + 0.5 + 0.25 * np.abs(x)) / 0.028) ** 2)) * blob(0, 0, 0.75, 2) * off_midline
    vessels = np.exp(-(_noise(random, size, 0.018) ** 2) * 14) * np.exp(-((np.abs(x) - 0.15) ** 2 + y**2) * 3.5)

    sign = np.zeros((size, size))
    strength = severity * random.uniform(0.25, 1)
    if "consolidation" in label:
        centre = random.choice([-0.42, 0.45]) * build, random.uniform(-0.35, 0.25)
        width, height = random.uniform(0.14, 0.24), random.uniform(0.14, 0.24)
        patch = blob(*centre, width, height, 0.9)
        sign = 0.36 * patch * (1 + 0.12 * _noise(random, size, 0.012))
    if "ground-glass" in label:
        rim = np.clip((np.abs(x) / build - 0.28) * 4, 0, 1) * np.clip(y + 0.65, 0, 1)
        sign = sign + rim * np.clip(0.17 + 0.05 * _noise(random, size, 0.04) + 0.05 * _noise(random, size, 0.005), 0, 1)
    sign = sign * air

    density = 0.58 * trunk - 0.4 * air + 0.1 * heart + 0.16 * spine + 0.09 * ribs + 0.13 * clavicles
    markings = air * (0.12 * vessels + 0.015 * _noise(random, size, 0.06))
    density += markings + strength * sign + 0.1 * trunk * np.clip(y, 0, 1)
    tissue = 0.008 * trunk * _noise(random, size, 0.008)
    density += 0.06 + tissue + random.uniform(0.006, 0.016) * random.standard_normal((size, size))
    image = np.clip(density, 0, 1) ** random.uniform(0.8, 1.25)
    return Phantom(np.round(image * 255).astype(np.uint8), np.asarray(lungs) > 0.5, sign > 0.5 * max(sign.max(), 1e-9))


@checked
def write_phantoms(
    folder: str | os.PathLike[str],
    per_class: int = 60,
    *,
    task: Literal["multiclass", "binary", "multilabel", "regression"] = "multiclass",
    size: int = 256,
    seed: int = 0,
) -> Path:
    """Write a small dataset of synthetic chest radiographs, to try featurekit without real data.

    There are two images of each patient. By default they are named `CLASS/patientN_VISIT.png`, and the classes are
    `clear`, `consolidation` and `ground-glass`. The images show nothing about any real disease.

    Parameters
    ----------
    folder : str or path
        Where to write. It is made if it does not exist.
    per_class : int, default=60
        The number of images of each class. The other tasks have twice this many in all.
    task : {"multiclass", "binary", "multilabel", "regression"}, default="multiclass"
        The others are labelled `normal` or `opacity`, with a list of findings, or with a score from 0 to 18. Their
        table also has `age`, `sex` and `view`. As in a hospital, the sick are older, and more often have an AP view.
    size : int, default=256
        The side of each image, in pixels.
    seed : int, default=0
        Another seed gives other patients.

    Returns
    -------
    Path
        The label table, `folder/labels.csv`, with the columns `file`, `label` and `patient_id`.

    Raises
    ------
    SpecError
        If an argument has the wrong type, or a number is too small.
    FeaturekitError
        If it would replace a file that featurekit did not write.

    Examples
    --------
    >>> table = fk.write_phantoms("few-phantoms", per_class=2, size=64)
    >>> table.read_text().splitlines()[:2]
    ['file,label,patient_id', 'clear/patient0000_0.png,clear,phantom-0-0']
    """
    for name, value, least in (("per_class", per_class, 1), ("size", size, 2), ("seed", seed, 0)):
        require(value >= least, f"{name}={value} is not allowed; use {least} or more")
    require(task in _TASKS, f"task={task} is not allowed; use one of {', '.join(_TASKS)}")
    drawn = _classes(per_class, size, seed) if task == "multiclass" else _clinic(task, per_class, size, seed)
    return _write(Path(folder), drawn)


def write_hospital(folder: Path, per_class: int, *, seed: int, is_external: bool = False) -> Path:
    """Write the phantoms of one of the demo's two hospitals, and return the path of their label table."""
    return _write(folder, _screening(per_class, seed, is_external=is_external))


def _write(root: Path, drawn: _Drawn) -> Path:
    """Write phantoms and their label table, and return the table's path."""
    writer = Writer("phantom", home=root)
    writer.check(root / "labels.csv")
    lines: list[str] = []
    for row, phantom in drawn:
        writer.write(root / str(row["file"]), cv2.imencode(".png", phantom.image)[1].tobytes())
        if not lines:
            lines.append(",".join(row))  # the headings
        lines.append(",".join(map(str, row.values())))
    writer.write(root / "labels.csv", "".join(f"{line}\n" for line in lines).encode())
    return root / "labels.csv"


def _classes(per_class: int, size: int, seed: int) -> _Drawn:
    """Draw the phantoms of the three classes, each with its row of the table. A patient has two visits."""
    for number, label in enumerate(CLASSES):
        for index in range(per_class):
            patient = index // 2 * len(CLASSES) + number
            visit = index % 2
            row: dict[str, object] = {"file": f"{label}/patient{patient:04d}_{visit}.png", "label": label}
            yield (
                row | {"patient_id": f"{PATIENT_PREFIX}{seed}-{patient}"},
                draw_phantom(label, (seed, patient), visit, size),
            )


def _clinic(task: str, patients: int, size: int, seed: int) -> _Drawn:
    """Draw the phantoms of a simulated clinic, each with its row of the table. The heart looks larger in an AP view."""
    random = np.random.default_rng(seed)
    findings = (*CLASSES[1:], "cardiomegaly")
    for patient in range(patients):
        label: object
        if task == "binary":
            burden = patient % 2
            label = ("normal", "opacity")[burden]
            signs = CLASSES[burden]
            severity = 1.5
        elif task == "multilabel":
            signs = "|".join(name for bit, name in enumerate(findings) if patient >> bit & 1)
            label = signs or "No Finding"
            burden = bool(signs)
            severity = 1.5
        else:
            label = score = 7 * patient % 19
            signs = "|".join(CLASSES[1:])
            burden = score > 9
            severity = score / 8
        person = {"age": int(random.integers(20, 70)) + 15 * burden, "sex": random.choice(["F", "M"])}
        for visit in range(2):
            is_ap = random.random() < 0.25 + 0.5 * burden
            heart = (1 + 0.2 * is_ap) * (1 + 0.5 * ("cardiomegaly" in signs))
            row = {
                "file": f"patient{patient:04d}_{visit}.png",
                "label": label,
                "patient_id": f"{PATIENT_PREFIX}{seed}-{patient}",
            }
            phantom = draw_phantom(signs, (seed, patient), visit, size, severity, heart)
            yield row | person | {"view": "AP" if is_ap else "PA"}, phantom


def _screening(per_class: int, seed: int, *, is_external: bool) -> _Drawn:
    """Draw one phantom for each patient of a screening programme. Some opacities are faint enough to be missed."""
    hospital = 2 if is_external else 1
    random = np.random.default_rng([seed, hospital])
    for patient in range(2 * per_class):
        has_opacity = patient % 2 == 1
        is_ap = random.random() < 0.35
        signs = "clear"
        if has_opacity:
            signs = str(random.choice(CLASSES[1:]))
        phantom = draw_phantom(signs, (seed, patient, hospital), heart_size=1.2 if is_ap else 1)
        if is_external:
            phantom = replace(phantom, image=_on_other_equipment(phantom.image))
        row: dict[str, object] = {
            "file": f"image{patient:04d}.png",
            "label": "opacity" if has_opacity else "normal",
            "patient_id": f"{PATIENT_PREFIX}{seed}-{hospital}-{patient}",
            "hospital": "second hospital" if is_external else "first hospital",
            "age": int(random.integers(20, 85)),
            "sex": random.choice(["F", "M"]),
            "view": "AP" if is_ap else "PA",
        }
        yield row, phantom


def _on_other_equipment(image: Image) -> Image:
    """Return an image as another X-ray machine might show it: a little brighter, and a little less sharp."""
    softer = cv2.GaussianBlur(image / 255, (0, 0), 0.4)
    return np.round(255 * softer**0.9).astype(np.uint8)
