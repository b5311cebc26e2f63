"""Filtered images. Each has the size of the original, whose border is mirrored."""

from collections.abc import Iterator

import numpy as np

from featurekit.plugin import Array

BANDS = ("ll", "lh", "hl", "hh")
"""Low or high pass along each row, and then down each column."""


def wavelet_bands(image: Array, name: str) -> Iterator[Array]:
    """One level of the undecimated transform. Away from the border it is `pywt.swt2`, which needs even sides."""
    import cv2
    import pywt

    wavelet = pywt.Wavelet(name)
    taps, anchor = {"l": np.flip(wavelet.dec_lo), "h": np.flip(wavelet.dec_hi)}, (wavelet.dec_len // 2 - 1,) * 2
    for across, down in map(tuple, BANDS):
        yield cv2.sepFilter2D(image, cv2.CV_64F, taps[across], taps[down], anchor=anchor, borderType=cv2.BORDER_REFLECT)


def laplacian_of_gaussian(image: Array, sigma: float) -> Array:
    """`sigma` is in pixels, and the kernel is cut at four times that."""
    from scipy import ndimage

    return np.asarray(ndimage.gaussian_laplace(image, sigma))
