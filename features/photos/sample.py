"""The built-in samples: class folders of photos drawn by code."""

from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
from PIL import Image

from features.cache import cached_folder
from features.photos.drawing import ALMONDS, APPLES, LEAVES, draw_almond, draw_apple, draw_leaf

Kind = Literal["almonds", "scab", "leaves"]

# Raise this when a drawing changes.
_VERSION = 1
_SAMPLES = {
    "almonds": (draw_almond, tuple(ALMONDS), 110),
    "scab": (draw_apple, APPLES, 160),
    "leaves": (draw_leaf, LEAVES, 80),
}


def draw_sample(kind: Kind) -> Path:
    """A folder of class folders in the cache, the same every time."""
    return cached_folder(f"sample {_VERSION} {kind}", partial(draw_photos, kind=kind))


def draw_photos(folder: Path, kind: Kind, per_class: int | None = None, seed: int = 0) -> None:
    """Draw a sample of any size into `folder`."""
    draw, classes, usual = _SAMPLES[kind]
    for label, name in enumerate(classes):
        (folder / name).mkdir(parents=True, exist_ok=True)
        for number in range(per_class or usual):
            pixels = draw(name, np.random.default_rng([seed, label, number]))
            Image.fromarray(pixels).save(folder / name / f"{name}_{number:03}.jpg", quality=92)
