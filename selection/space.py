"""The masks that a search may try: never empty, and within the limits on count and cost."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from selection.costs import DeviceCost, Mask


@dataclass(frozen=True)
class MaskSpace:
    """Masks over `features` columns. `cap` is a cost model and the most that a mask may cost."""

    features: int
    max_features: int | None = None
    cap: tuple[DeviceCost, float] | None = None
    min_features: int = 1

    def __post_init__(self) -> None:
        for name in ("features", "min_features", "max_features"):
            if (count := getattr(self, name)) is not None and count < 1:
                raise ValueError(f"{name} must be at least 1, got {count}")
        if self.cap is not None:
            cost, limit = self.cap
            cheapest = cost(np.arange(self.features) == cost.depth.argmin())
            if cheapest > limit:
                raise ValueError(
                    f"no mask fits the limit of {limit:,.0f}: the cheapest costs {cheapest:,.0f}"
                )

    @property
    def most(self) -> int:
        """The largest number of features that a mask may keep."""
        return min(self.max_features or self.features, self.features)

    @property
    def least(self) -> int:
        """The smallest number of features that a mask may keep, if the cap allows so many."""
        return min(self.min_features, self.most)

    def repair(self, wanted: Mask, priority: NDArray[Any]) -> Mask:
        """`wanted` if it is allowed; else trimmed or topped up, highest `priority` first."""
        count = int(np.clip(wanted.sum(), self.least, self.most))
        if count == wanted.sum() and (not self.cap or self.cap[0](wanted) <= self.cap[1]):
            return wanted
        return self._fill(np.lexsort((-priority, ~wanted)), count)

    def masks(self, positions: NDArray[Any], threshold: float) -> Mask:
        """For each row of `positions`, the allowed mask of its coordinates above `threshold`."""
        rows = [self.repair(position > threshold, position) for position in positions]
        return np.array(rows, dtype=bool).reshape(positions.shape)

    def _fill(self, queue: NDArray[np.intp], count: int) -> Mask:
        mask = np.zeros(self.features, dtype=bool)
        if self.cap is None:
            mask[queue[:count]] = True
            return mask
        cost, limit = self.cap
        for _ in range(count):
            queue = queue[cost(mask) + cost.extra(mask)[queue] + cost.per_feature <= limit]
            if not queue.size:
                break
            mask[queue[0]], queue = True, queue[1:]
        return mask
