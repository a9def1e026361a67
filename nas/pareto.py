"""The front of quality against size, and the choice of one point on it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

MAX_TOLERATED_LOSS = 0.02
"""However noisy the validation photos, a smaller model may cost no more loss than this."""


def front(quality: ArrayLike, size: ArrayLike) -> list[int]:
    """Indices of the points that no other beats on both counts, smallest first."""
    qualities, best, kept = np.asarray(quality, dtype=float), -np.inf, []
    for index in np.lexsort((-qualities, np.asarray(size))):
        if qualities[index] > best:
            best = qualities[index]
            kept.append(int(index))
    return kept


def paired_standard_error(differences: NDArray[np.floating], groups: NDArray[np.integer]) -> float:
    """Standard error of the mean of per-photo differences; photos of a group count as one draw."""
    members = np.unique(groups, return_inverse=True)[1]
    totals = np.bincount(members, weights=differences - differences.mean())
    count = len(totals)
    return float(np.sqrt((totals**2).sum() * count / max(count - 1, 1)) / len(differences))


def smallest_within_noise(
    losses: Sequence[NDArray[np.floating]], sizes: Sequence[int], groups: NDArray[np.integer]
) -> int:
    """Index of the smallest model whose mean loss is within one paired standard error of the best.

    `losses` holds each model's loss on the same validation photos. With few photos the error is so
    wide that it would excuse a poor model, so it is capped.
    """
    best = min(losses, key=np.mean)

    def ties(index: int) -> bool:
        gap = losses[index] - best
        return bool(gap.mean() <= min(paired_standard_error(gap, groups), MAX_TOLERATED_LOSS))

    return min(filter(ties, range(len(losses))), key=lambda i: (sizes[i], losses[i].mean()))
