"""Quick random changes to a batch of photos, made afresh at every training step."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

_MID_GREY = 118


@dataclass(frozen=True)
class Jitter:
    """Flips, quarter turns, and brightness and contrast within a share `light` of the photo's own.

    Nothing here resamples, so the grain that a phone's shrinking leaves is still there to learn.
    """

    flips: bool = True
    turns: bool = True
    light: float = 0.2

    def __call__(self, batch: NDArray[np.uint8], rng: np.random.Generator) -> NDArray[np.uint8]:
        """A changed copy of square photos `[N, side, side, 3]`."""
        changed = np.empty_like(batch)
        flips = rng.integers(4, size=len(batch)) * self.flips
        turns = rng.integers(4, size=len(batch)) * self.turns
        brightness, contrast = 1 + self.light * rng.uniform(-1, 1, (2, len(batch), 1))
        levels = brightness * ((np.arange(256) - _MID_GREY) * contrast + _MID_GREY)
        tables = levels.round().clip(0, 255).astype(np.uint8)
        for photo, out, flip, turn, table in zip(batch, changed, flips, turns, tables, strict=True):
            photo = cv2.rotate(photo, int(turn) - 1) if turn else photo
            photo = cv2.flip(photo, int(flip) - 2) if flip else photo
            cv2.LUT(photo, table, dst=out)
        return changed
