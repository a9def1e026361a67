"""Wavelet denoising: the comparison that the scab paper argues shearlets from."""

from typing import Any

import numpy as np
import pywt
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
# An orthonormal transform, so white noise has the same deviation in every band.
_BASIS = {"wavelet": "db4", "mode": "periodization"}


def wavelet_levels(height: int, width: int) -> int:
    """How many times an image is halved."""
    return int(pywt.dwtn_max_level((height, width), _BASIS["wavelet"]))


def wavelet_denoise(image: Floats, threshold: float) -> Floats:
    """Zero the detail coefficients of an image [H, W] or [H, W, C] that are under `threshold`."""
    height, width = image.shape[:2]
    coarse, *details = pywt.wavedec2(
        image, level=wavelet_levels(height, width), axes=(0, 1), **_BASIS
    )
    kept = [tuple(band * (abs(band) >= threshold) for band in level) for level in details]
    return pywt.waverec2([coarse, *kept], axes=(0, 1), **_BASIS)[:height, :width]


def wavelet_detail(image: Floats) -> float:
    """The median magnitude of the finest diagonal coefficients."""
    _, (_, _, diagonal) = pywt.dwt2(image, axes=(0, 1), **_BASIS)
    return float(np.median(abs(diagonal)))


def wavelet_matrices(length: int) -> tuple[Floats, Floats]:
    """One level as matrices: `row @ analysis` is the coarse half, then the detail."""
    analysis = np.hstack(pywt.dwt(np.eye(length), **_BASIS))
    synthesis = pywt.idwt(*np.hsplit(np.eye(analysis.shape[1]), 2), **_BASIS)
    return analysis, synthesis[:, :length]
