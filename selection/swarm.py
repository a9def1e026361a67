"""What the population optimizers share: positions that stand for masks."""

import numpy as np
from numpy.typing import NDArray

from nas.search.optimizer import Optimizer, Waiting
from selection.space import MaskSpace

Positions = NDArray[np.floating]
"""[members, features]"""
Fitness = NDArray[np.float64]


class Swarm(Optimizer):
    """A population of positions. A feature is kept where its coordinate exceeds `threshold`."""

    threshold = 0.5

    def __init__(
        self, space: MaskSpace, population: int, generations: int, seed: int | None = None
    ) -> None:
        super().__init__(generations, seed)
        if population < 4:
            raise ValueError(f"population must be at least 4, got {population}")
        self.space, self.population = space, population

    def measure(self, positions: Positions) -> Waiting[Fitness]:
        """Wait for the fitness of each position's mask."""
        return (yield from self.score(self.space.masks(positions, self.threshold)))


def keep_better(
    positions: Positions, fitness: Fitness, tries: Positions, tried: Fitness, ties: bool = False
) -> None:
    """Move each member, in place, to its try if that is fitter (with `ties`, if no worse)."""
    better = tried >= fitness if ties else tried > fitness
    positions[better], fitness[better] = tries[better], tried[better]


def fittest(positions: Positions, fitness: Fitness, count: int) -> NDArray[np.intp]:
    """The indices of the `count` fittest members, best first, repeats of a position last."""
    first_seen: dict[bytes, int] = {}
    repeat = [first_seen.setdefault(row.tobytes(), at) != at for at, row in enumerate(positions)]
    return np.lexsort((-fitness, np.array(repeat)))[:count]
