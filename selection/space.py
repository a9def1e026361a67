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

    def __post_init__(self) -> None:
        if self.features < 1:
            raise ValueError(f"features must be at least 1, got {self.features}")
        if self.max_features is not None and self.max_features < 1:
            raise ValueError(f"max_features must be at least 1, got {self.max_features}")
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

    def repair(self, wanted: Mask, priority: NDArray[Any]) -> Mask:
        """`wanted` if it is allowed; else its features that fit, highest `priority` first."""
        if 0 < wanted.sum() <= self.most and (not self.cap or self.cap[0](wanted) <= self.cap[1]):
            return wanted
        order = np.argsort(-priority, kind="stable")
        mask = self._fill(order[wanted[order]], self.most)
        return mask if mask.any() else self._fill(order, 1)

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
