"""What a mask costs on the device, in any one unit: bytes, milliseconds or operations."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class DeviceCost:
    """A mask pays for each source up to the deepest stage it uses, and a little per feature."""

    source: NDArray[np.intp]
    """For each feature, the number of its source."""
    depth: NDArray[np.float64]
    """For each feature, the cost of running its source as far as that feature."""
    per_feature: float = 0.0
    fixed: float = 0.0

    @classmethod
    def of(
        cls,
        needs: Sequence[tuple[Hashable, int]],
        stages: Mapping[Any, Sequence[float]],
        per_feature: float = 0.0,
        fixed: float = 0.0,
    ) -> "DeviceCost":
        """From each feature's (source, stage index), and the cost of each stage of each source."""
        numbers = {source: number for number, source in enumerate(stages)}
        depths = {source: np.cumsum(costs, dtype=np.float64) for source, costs in stages.items()}
        for source, stage in set(needs):
            if not 0 <= stage < len(depths.get(source, ())):
                raise ValueError(f"no cost was given for stage {stage} of {source!r}")
        return cls(
            np.array([numbers[source] for source, _ in needs]),
            np.array([depths[source][stage] for source, stage in needs]),
            per_feature,
            fixed,
        )

    def __call__(self, mask: Mask) -> float:
        return float(self.fixed + self._paid(mask).sum() + self.per_feature * mask.sum())

    def extra(self, mask: Mask) -> NDArray[np.float64]:
        """For each feature, the cost of the stages that it needs and the mask does not."""
        return np.maximum(self.depth - self._paid(mask)[self.source], 0)

    def _paid(self, mask: Mask) -> NDArray[np.float64]:
        paid = np.zeros(self.source.max() + 1)
        np.maximum.at(paid, self.source[mask], self.depth[mask])
        return paid
