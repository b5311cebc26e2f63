"""Clean a lung mask, and check that its shape is plausible."""

import cv2
import numpy as np

from featurekit.plugin import Array, Mask

_SPECK = 0.05
"""A second piece under this share of the first is not a lung."""


def _outlines(mask: Mask) -> list[Array]:
    """The outer edge of each piece, largest first."""
    outlines, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return sorted(outlines, key=cv2.contourArea, reverse=True)


def clean(mask: Mask) -> Mask:
    """Keep the two largest pieces, and fill their holes."""
    outlines = _outlines(mask)[:2]
    lungs = [edge for edge in outlines if cv2.contourArea(edge) >= _SPECK * cv2.contourArea(outlines[0])]
    filled = np.zeros(mask.shape, np.uint8)
    cv2.drawContours(filled, lungs, -1, 1, cv2.FILLED)
    return filled.view(np.bool_)


def doubt(mask: Mask) -> str | None:
    """Why a cleaned mask does not look like the lungs of an upright frontal radiograph, if it does not."""
    share = np.count_nonzero(mask) / mask.size
    if not 0.06 <= share <= 0.8:
        return f"it covers {share:.0%} of the image"
    outlines = _outlines(mask)
    if len(outlines) < 2:
        return "it is one piece, not two lungs"
    large, small = (cv2.moments(edge) for edge in outlines[:2])
    if small["m00"] <= large["m00"] / 3:
        return "one lung is under a third of the other's size"
    across, down = (abs(large[key] / large["m00"] - small[key] / small["m00"]) for key in ("m10", "m01"))
    if down > 0.7 * across:
        return "the lungs are not side by side"
    for edge in outlines[:2]:
        hull = cv2.convexHull(edge)
        hollow = cv2.contourArea(edge) < 0.6 * cv2.contourArea(hull)
        if hollow or cv2.arcLength(edge, closed=True) > 1.2 * cv2.arcLength(hull, closed=True):
            return "a lung's outline is ragged"
    return None
