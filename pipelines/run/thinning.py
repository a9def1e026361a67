"""The photos that a run learns from, when there are more than it has use or memory for."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from features.photos import grouped_subsample
from pipelines.run.session import Run


def chosen_photos(run: Run[Any], limit: int, setting: str) -> NDArray[np.intp]:
    """All non-test photos, or a subsample that takes its share of each side of the split."""
    photos, everything = run.photos, run.split.development
    if len(everything) <= limit:
        return everything
    parts = []
    for side in run.split.folds[0]:
        labels, share = photos.labels[side], limit * len(side) // len(everything)
        count = max(share, 2 * len(photos.classes))
        parts.append(side[grouped_subsample(labels, photos.groups[side], count, run.settings.seed)])
    chosen = np.union1d(*parts)
    run.note(
        f"The model learnt from {len(chosen):,} of the {len(everything):,} non-test photos "
        f"({setting})."
    )
    return chosen
