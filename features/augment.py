"""The apple papers' augmentations, class balancing, and the noise of the robustness study.

Every operation takes one uint8 photo [H, W, 3] and a generator, and gives a new one of that shape.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from features.errors import InputError

Pixels = NDArray[np.uint8]
Generator = np.random.Generator
NoiseKind = Literal["gaussian", "salt_and_pepper"]
ORIGINAL = "original"


def add_noise(photo: Pixels, kind: NoiseKind, level: float, rng: Generator) -> Pixels:
    """Gaussian noise of deviation `level` × 255, or a share `level` of pixels black or white."""
    if not 0 <= level <= 1:
        raise InputError(f"a noise level must be from 0 to 1, got {level}")
    if kind == "gaussian":
        return to_pixels(photo + 255 * level * rng.standard_normal(photo.shape, dtype=np.float32))
    if kind != "salt_and_pepper":
        raise InputError(f"noise must be 'gaussian' or 'salt_and_pepper', got {kind!r}")
    draws = rng.random(photo.shape[:-1], dtype=np.float32)
    noisy = photo.copy()
    noisy[draws < level] = 255
    noisy[draws < level / 2] = 0
    return noisy


def top_hat(photo: Pixels) -> Pixels:
    """Photo + top-hat − black-hat: spots narrower than a 15th of the photo gain contrast."""
    width = max(3, min(photo.shape[:2]) // 15 | 1)
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (width, width))
    light = cv2.morphologyEx(photo, cv2.MORPH_TOPHAT, disc)
    dark = cv2.morphologyEx(photo, cv2.MORPH_BLACKHAT, disc)
    return to_pixels(photo.astype(np.int16) + light - dark)


def to_pixels(values: NDArray[Any]) -> Pixels:
    """Round and clip to uint8."""
    return np.clip(np.rint(values), 0, 255).astype(np.uint8)


def _warp(photo: Pixels, angle: float = 0, zoom: float = 1, shift: ArrayLike = 0) -> Pixels:
    """Turn and zoom about the centre, then shift by shares of the width and height."""
    height, width = photo.shape[:2]
    matrix = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), angle, zoom)
    matrix[:, 2] += np.multiply(shift, (width, height))
    # Black corners would mark the copies, and so the rare classes, which get most of them.
    return np.asarray(cv2.warpAffine(photo, matrix, (width, height), borderMode=cv2.BORDER_REFLECT))


def _crop(photo: Pixels, rng: Generator) -> Pixels:
    zoom = 1 / rng.uniform(0.7, 0.9)
    return _warp(photo, zoom=zoom, shift=rng.uniform(-0.5, 0.5, 2) * (zoom - 1))


def _relight(photo: Pixels, rng: Generator) -> Pixels:
    return to_pixels(np.arange(256) * rng.uniform(0.8, 1.2) + rng.uniform(-30, 30))[photo]


# The scab paper gives one example of each operation; the ranges are chosen around those.
_SCAB: dict[str, Callable[[Pixels, Generator], Pixels]] = {
    "rotation": lambda photo, rng: _warp(photo, angle=90.0 * rng.integers(1, 4)),
    "flip": lambda photo, rng: np.flip(photo, int(rng.integers(2))).copy(),
    "zoom": lambda photo, rng: _warp(photo, zoom=rng.uniform(1.1, 1.5)),
    "shift": lambda photo, rng: _warp(photo, shift=rng.uniform(-0.1, 0.1, 2)),
    "brightness_contrast": _relight,
    "gaussian_noise": lambda photo, rng: add_noise(photo, "gaussian", rng.uniform(0.02, 0.08), rng),
    "salt_and_pepper": lambda photo, rng: add_noise(
        photo, "salt_and_pepper", rng.uniform(0.01, 0.05), rng
    ),
    "crop": _crop,
}
_LEAF: dict[str, Callable[[Pixels, Generator], Pixels]] = {
    "horizontal_flip": lambda photo, _: photo[:, ::-1].copy(),
    "vertical_flip": lambda photo, _: photo[::-1].copy(),
    "top_hat": lambda photo, _: top_hat(photo),
}
OPERATIONS = _SCAB | _LEAF
SCAB_OPERATIONS = tuple(_SCAB)
LEAF_OPERATIONS = tuple(_LEAF)


def augment(photo: Pixels, operation: str, seed: int) -> Pixels:
    """Apply one of `OPERATIONS`; the result follows from the arguments alone."""
    if operation == ORIGINAL:
        return photo
    _check_operations([operation])
    return OPERATIONS[operation](photo, np.random.default_rng(seed))


@dataclass(frozen=True, eq=False)
class Plan:
    """Rows of (source photo, operation, seed): an augmented set without its pixels.

    A row's label and group are its source's: `labels[plan.sources]`, `groups[plan.sources]`.
    """

    sources: NDArray[np.intp]
    operations: NDArray[np.str_]
    seeds: NDArray[np.int64]

    @classmethod
    def originals(cls, sources: ArrayLike) -> "Plan":
        """The given photos, unchanged."""
        indices = np.asarray(sources, dtype=np.intp)
        return cls(indices, np.full(len(indices), ORIGINAL), np.zeros(len(indices), np.int64))

    def __len__(self) -> int:
        return len(self.sources)

    def __getitem__(self, rows: slice | NDArray[Any]) -> "Plan":
        return Plan(self.sources[rows], self.operations[rows], self.seeds[rows])

    def __iter__(self) -> Iterator[tuple[int, str, int]]:
        columns = self.sources.tolist(), self.operations.tolist(), self.seeds.tolist()
        return zip(*columns, strict=True)

    @property
    def is_original(self) -> NDArray[np.bool_]:
        """Which rows are unchanged photos."""
        return self.operations == ORIGINAL

    def apply(self, pixels: Pixels) -> Pixels:
        """Make the rows' pixels [len(self), H, W, 3] from those of all photos [N, H, W, 3]."""
        made = np.empty((len(self), *pixels.shape[1:]), np.uint8)
        for row, (source, operation, seed) in enumerate(self):
            made[row] = augment(pixels[source], operation, seed)
        return made


def plan_augmentation(
    sources: ArrayLike,
    labels: ArrayLike,
    operations: Sequence[str] = SCAB_OPERATIONS,
    per_class: int | None = None,
    seed: int = 0,
) -> Plan:
    """Plan the photos `sources`, then copies of them until every class has `per_class` rows.

    `labels` are those of all photos. Without `per_class`, classes grow to the size of the largest.
    No photo is dropped, and none repeats an operation before it has had them all.
    """
    _check_operations(operations)
    plans = [Plan.originals(sources)]
    classes = np.asarray(labels)[plans[0].sources]
    names, counts = np.unique(classes, return_counts=True)
    target = counts.max(initial=0) if per_class is None else per_class
    rng = np.random.default_rng(seed)
    for name in names:
        members = rng.permutation(plans[0].sources[classes == name])
        lap, place = np.divmod(np.arange(max(0, target - len(members))), len(members))
        chosen = rng.permutation(operations)[(lap + place) % len(operations)]
        # Operations that draw nothing share a seed, so that a cache sees their repeats as one.
        seeds = rng.integers(2**31, size=len(place)) * np.isin(chosen, SCAB_OPERATIONS)
        plans.append(Plan(members[place], chosen, seeds))
    return Plan(
        np.concatenate([plan.sources for plan in plans]),
        np.concatenate([plan.operations for plan in plans]),
        np.concatenate([plan.seeds for plan in plans]),
    )


def _check_operations(operations: Sequence[str]) -> None:
    if not operations or not set(operations) <= set(OPERATIONS):
        raise InputError(
            f"augmentations must be some of {', '.join(OPERATIONS)}, got {list(operations)}"
        )
