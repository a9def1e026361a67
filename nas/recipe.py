"""How a network is trained. Light enough for checking settings."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from numpy.typing import NDArray

OptimizerName = Literal["adamw", "muon", "sgd"]
_WARM_UP = 0.1


@dataclass(frozen=True)
class Recipe:
    """The optimizer and its schedule. `adamw` with no weight decay is Adam.

    `muon` suits small networks with batch norm that are trained from nothing.
    `cosine` warms up to `learning_rate` over a tenth of the steps and then decays to nothing.
    `balance` draws rare classes more often: 0 as they come, 1 all classes equally.
    """

    optimizer: OptimizerName = "adamw"
    learning_rate: float = 0.01
    schedule: Literal["cosine", "constant"] = "cosine"
    first_moment: float = 0.9
    weight_decay: float = 0.05
    batch_size: int = 32
    label_smoothing: float = 0.05
    balance: float = 0.5

    def __post_init__(self) -> None:
        if not 0 < self.learning_rate < math.inf:
            raise ValueError(f"learning_rate must be above 0, got {self.learning_rate}")
        if self.batch_size < 2:
            raise ValueError(f"batch_size must be at least 2, got {self.batch_size}")
        for name in ("first_moment", "weight_decay", "label_smoothing", "balance"):
            if not 0 <= getattr(self, name) <= 1:
                raise ValueError(f"{name} must be from 0 to 1, got {getattr(self, name)}")

    def rate_at(self, progress: float) -> float:
        """The learning rate when `progress`, from 0 to 1, of the training is done."""
        if self.schedule == "constant":
            return self.learning_rate
        if progress < _WARM_UP:
            return self.learning_rate * progress / _WARM_UP
        decayed = min(1.0, (progress - _WARM_UP) / (1 - _WARM_UP))
        return self.learning_rate * (1 + math.cos(math.pi * decayed)) / 2


def photo_weights(labels: "NDArray[Any]", balance: float) -> "NDArray[Any]":
    """Weights of mean 1 that go from all alike at `balance` 0 to equal class totals at 1."""
    import numpy as np

    weights = np.bincount(labels)[labels] ** -float(balance)
    return weights / weights.mean()
