"""Comparing two photos pixel by pixel, once one has been laid on the other."""

from contextlib import suppress
from dataclasses import dataclass

import cv2
import numpy as np

# Detail weaker than this, in squared grey levels, may be nothing but JPEG noise.
_NOISE = 3.0
_WINDOW = (9, 9)
_MIN_OVERLAP = 0.4
_MAX_TONE_SHIFT = 12
_REFINEMENT = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 1e-3)


@dataclass(frozen=True)
class Overlay:
    """Two photos' fine detail in one frame, at equal strength, and zero outside the overlap."""

    one: np.ndarray
    other: np.ndarray

    def mismatch(self) -> float:
        """How far the detail differs where it differs most: 0 for not at all, 1 for unrelated.

        The worst place counts, so a shared backdrop cannot hide two different specimens.
        """
        window = (len(self.one) // 16 + 1,) * 2
        energy = cv2.blur(self.one**2 + self.other**2, window)
        if energy.max() < _NOISE:
            return 1
        return float(np.max(cv2.blur((self.one - self.other) ** 2, window) / (energy + _NOISE)))

    def agreement(self) -> float:
        """The correlation of the surface markings, from 0 to 1, the middle counting most.

        Look-alikes share outlines, ridges and veins. So slopes are compared only along the
        prevailing edge at each place, where those contribute nothing and specks and scars do.
        """
        ax, ay, bx, by = (
            cv2.Sobel(detail, -1, *order, scale=0.25)
            for detail in (self.one, self.other)
            for order in ((1, 0), (0, 1))
        )
        xx, yy, xy = _local(ax * ax + bx * bx), _local(ay * ay + by * by), _local(ax * ay + bx * by)
        across = np.arctan2(2 * xy, xx - yy) / 2
        x, y = -np.sin(across), np.cos(across)
        energy = x * x * xx + y * y * yy + 2 * x * y * xy
        shared = (
            x * x * _local(ax * bx) + y * y * _local(ay * by) + x * y * _local(ax * by + ay * bx)
        )
        bell = cv2.getGaussianKernel(len(ax), len(ax) / 6, cv2.CV_32F)
        # A curved outline leaks a little across its own direction; a speck has no direction at all.
        speckle = np.maximum(energy / (xx + yy + 1e-3) - 0.1, 0)
        weights = bell * bell.T * speckle / (energy + _NOISE / 2)
        # The constant keeps smooth shapes, which have no markings to go by, from agreeing.
        return float(2 * np.sum(weights * shared) / (np.sum(weights * energy) + 0.003))


def overlay(first: np.ndarray, second: np.ndarray, warp: np.ndarray | None = None) -> Overlay:
    """Lay one grey square on another. `warp` is 3×3 and gives the first's place for each pixel."""
    inside: np.ndarray = np.ones(first.shape, np.float32)
    if warp is not None:
        # Shrinking a closer view leaves less of the frame to cover.
        reach = min(1, 1 / abs(np.linalg.det(warp[:2, :2])))
        flags = cv2.WARP_INVERSE_MAP
        inside = cv2.warpPerspective(inside, warp, first.shape, flags=flags | cv2.INTER_NEAREST)
        inside = cv2.erode(inside, np.ones(_WINDOW)) * (inside.mean() >= _MIN_OVERLAP * reach)
        first = cv2.warpPerspective(
            first, warp, first.shape, flags=flags | cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
        )
    one, other = _detail(first) * inside, _detail(second) * inside
    gain = float((np.sum(other**2) + 1) / (np.sum(one**2) + 1)) ** 0.25
    return Overlay(one * gain, other / gain)


def refine(first: np.ndarray, second: np.ndarray, warp: np.ndarray) -> np.ndarray:
    """`warp` with the change of perspective between two shots, where that can be found."""
    # Evening out the contrast lets faint markings steer as much as the outline does.
    one, other = (d / np.sqrt(_local(d * d) + _NOISE / 2) for d in map(_detail, (first, second)))
    with suppress(cv2.error):
        start, everywhere = warp.astype(np.float32), np.ones(one.shape, np.uint8)
        _, warp = cv2.findTransformECC(
            other, one, start, cv2.MOTION_HOMOGRAPHY, _REFINEMENT, everywhere, 3
        )
    return warp


def tones_match(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two RGB squares are as light and of the same hue in every place, exposure apart."""
    one, other = (cv2.cvtColor(rgb, cv2.COLOR_RGB2YCrCb) - 128.0 for rgb in (first, second))
    fit = np.column_stack([one[..., 0].ravel(), np.ones(one[..., 0].size)])
    slope, offset = np.linalg.lstsq(fit, other[..., 0].ravel())[0]
    light = cv2.blur(slope * one[..., 0] + offset - other[..., 0], (3, 3))
    hue = cv2.blur(one[..., 1:] - other[..., 1:], (5, 5))
    return bool(max(np.abs(light).max(), np.abs(hue).max()) < _MAX_TONE_SHIFT)


def _local(values: np.ndarray) -> np.ndarray:
    return cv2.blur(values, _WINDOW)


def _detail(grey: np.ndarray) -> np.ndarray:
    values = grey.astype(np.float32)
    return cv2.GaussianBlur(values, (0, 0), 0.9) - cv2.GaussianBlur(values, (0, 0), 2.2)
