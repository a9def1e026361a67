"""The photos that a model got most wrong, with maps of what its answer rested on."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipelines.deploy.inference import Classifier

_MOST_SHOWN = 8
_BUDGET_MS = 3000
_FINE_STEPS, _COARSE_STEPS = 7, 4


@dataclass(frozen=True)
class Mistake:
    """A test photo as the model saw it, and its `heat` map [H, W] from 0 to 1."""

    path: str
    truth: str
    answer: str
    confidence: float
    pixels: NDArray[np.uint8]
    heat: NDArray[np.float64]


def worst_mistakes(
    classifier: Classifier,
    paths: Sequence[str],
    pixels: NDArray[np.uint8],
    labels: NDArray[Any],
    probabilities: NDArray[Any],
    latency_ms: float,
) -> list[Mistake]:
    """The most confident wrong answers, then the least sure right ones.

    A slow model gets coarser maps and fewer photos, so that this takes a few seconds at most.
    """
    runs = _BUDGET_MS / latency_ms
    steps = _FINE_STEPS if runs >= _MOST_SHOWN * _FINE_STEPS**2 else _COARSE_STEPS
    shown = int(np.clip(runs // steps**2, 1, _MOST_SHOWN))
    answers, confidence = probabilities.argmax(axis=1), probabilities.max(axis=1)
    order = np.argsort(np.where(answers == labels, confidence, -confidence), kind="stable")
    return [
        Mistake(
            paths[row],
            classifier.classes[labels[row]],
            classifier.classes[answers[row]],
            float(confidence[row]),
            pixels[row],
            heat_map(classifier, pixels[row], steps),
        )
        for row in order[:shown]
    ]


def heat_map(classifier: Classifier, photo: NDArray[np.uint8], steps: int) -> NDArray[np.float64]:
    """How far the odds of the model's answer fall when each part of the photo is painted over."""
    side = len(photo)
    patch = -(-side // 4)
    starts = np.linspace(0, side - patch, steps).round().astype(int)
    windows = [np.s_[y : y + patch, x : x + patch] for y, x in product(starts, starts)]
    covered = np.repeat(photo[None], len(windows) + 1, axis=0)
    for copy, window in zip(covered[1:], windows, strict=True):
        copy[window] = photo.mean(axis=(0, 1))
    chances = classifier.probabilities(covered).astype(np.float64) + 1e-30
    answer = chances[0].argmax()
    odds = np.log(chances[:, answer] / np.delete(chances, answer, axis=1).sum(axis=1))
    heat, visits = np.zeros((2, side, side))
    for window, fall in zip(windows, odds[0] - odds[1:], strict=True):
        heat[window] += max(0.0, fall)
        visits[window] += 1
    heat /= np.maximum(visits, 1)
    return heat / (heat.max() or 1)
