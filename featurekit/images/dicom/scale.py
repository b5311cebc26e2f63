"""Decide what a DICOM header says about the shape and the size of its pixels."""

from typing import Any

from pydicom import uid

from ..radiograph import Scale
from ..spacing import checked_scale
from .header import numbers, spacing


def read_scale(file: Any, age: str) -> Scale:
    """Return the pixels' aspect ratio, and their spacing if it is plausible. `age` is in years, or blank."""
    return checked_scale(
        (int(file.Rows), int(file.Columns)),
        spacing(file),
        numbers(file, "PixelAspectRatio"),
        is_export=file.get("SOPClassUID") == uid.SecondaryCaptureImageStorage,
        years=_known_age(file, age) if _is_chest(file) else None,
    )


def _is_chest(file: Any) -> bool:
    part = str(file.get("BodyPartExamined") or "CHEST").upper()
    return any(word in part for word in ("CHEST", "THORA", "TORAX", "LUNG"))


def _known_age(file: Any, age: str) -> float | None:
    """Return the age in years. Anonymisers write `000Y`, so zero counts only in days, weeks or months."""
    if not age or (float(age) == 0 and not str(file.PatientAge).upper().endswith(("D", "W", "M"))):
        return None
    return float(age)
