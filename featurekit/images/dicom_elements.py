"""Read the numbers of a DICOM element, which real files leave empty, repeat or misspell."""

from typing import Any

import numpy as np


def numbers(item: Any, keyword: str) -> list[float]:
    """Every value, or none if the element is absent, empty or not numeric."""
    try:
        values = np.array(item.get(keyword), float).ravel()
    except (TypeError, ValueError):
        return []
    return values.tolist() if np.isfinite(values).all() else []


def number(item: Any, keyword: str, default: float) -> float:
    return (numbers(item, keyword) or [default])[0]
