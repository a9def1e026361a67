"""How the tuned optimizers start and step.

The published steps move every coordinate at once, which among a thousand features is close to
drawing a new mask. These start from a ranking, change a few features at a time, and add as many as
they drop on average, so that only the fitness decides how many are kept.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from selection.costs import DeviceCost, Mask
from selection.space import MaskSpace
from selection.swarm import Positions, Swarm

STEP_SHARE = 0.06
"""The mean number of features that a step changes, as a share of those kept."""
DEEPEN_CHANCE = 0.1
"""How often a step may add features from stages that its mask does not pay for yet."""


class Moves:
    """Random allowed masks, and changes to them, as positions of zeros and ones."""

    def __init__(
        self,
        space: MaskSpace,
        ranking: Sequence[int] | NDArray[np.intp] | None = None,
        costs: DeviceCost | None = None,
    ) -> None:
        self.space = space
        self.costs = costs or (space.cap[0] if space.cap else None)
        self.place = np.zeros(space.features)
        if ranking is not None:
            if not np.array_equal(np.sort(ranking), np.arange(space.features)):
                raise ValueError(f"ranking must list each of the {space.features} features once")
            self.place[np.asarray(ranking)] = np.arange(space.features)

    def start(self, count: int, rng: np.random.Generator) -> Positions:
        """Heads of the ranking, of many lengths, and with costs also from shortened sources."""
        most, least = self.space.most, self.space.least
        lengths = np.geomspace(most, max(min(most / 32, 16), least), count).round().astype(int)
        masks = np.zeros((count, self.space.features), dtype=bool)
        for number, (mask, length) in enumerate(zip(masks, lengths, strict=True)):
            # Short rankings repeat their lengths; jitter keeps those masks apart.
            jitter = length if length in lengths[:number] else 1
            priority = -self.place - jitter * rng.random(len(mask))
            order = np.argsort(-priority)
            if self.costs is not None and number % 3:
                order = order[shortened(self.costs, rng)[order]]
                priority[order] += 2 * len(mask)
            mask[order[:length]] = True
            mask[:] = self.space.repair(mask, priority)
        return masks.astype(np.float32)

    def step(self, masks: Positions, rng: np.random.Generator) -> Positions:
        """Each mask with a few features added or dropped; the ranking tilts which."""
        stepped = masks.astype(bool)
        for mask in stepped:
            kept = max(int(mask.sum()), 1)
            changes = rng.geometric(1 / (1.5 + STEP_SHARE * kept))
            adds = rng.binomial(changes, rng.random())
            size = np.clip(kept + 2 * adds - changes, self.space.least, self.space.most)
            outside = ~mask
            if self.costs is not None and rng.random() > DEEPEN_CHANCE:
                outside &= self.costs.extra(mask) == 0
            # Gumbel noise on log weights draws without replacement, in proportion to the weights.
            merit, noise = -2 * np.log(self.place + kept), rng.gumbel(size=len(mask))
            staying = np.clip(size - adds, 0, kept)
            mask[highest(noise - merit, mask, kept - staying)] = False
            mask[highest(noise + merit, outside, size - staying)] = True
            mask[:] = self.space.repair(mask, merit + noise)
        return stepped.astype(np.float32)

    def blend(self, first: Positions, second: Positions, rng: np.random.Generator) -> Positions:
        """Each feature from either parent with equal chance, then a step."""
        return self.step(np.where(rng.random(first.shape) < 0.5, first, second), rng)


class TunedSwarm(Swarm):
    """A swarm of masks that starts and steps by `moves`."""

    def __init__(
        self, moves: Moves, population: int, generations: int, seed: int | None = None
    ) -> None:
        super().__init__(moves.space, population, generations, seed)
        self.moves = moves

    def found(self) -> Positions:
        return self.moves.start(self.population, self.rng)


def highest(values: NDArray[np.float64], among: Mask, count: int) -> NDArray[np.intp]:
    """The indices of the `count` highest values where `among` is set."""
    indices = np.flatnonzero(among)
    return indices[np.argsort(-values[indices])[:count]]


def shortened(costs: DeviceCost, rng: np.random.Generator) -> Mask:
    """The features left when each source is cut after a random stage, or dropped."""
    sources = rng.permutation(np.unique(costs.source))
    left = np.zeros(len(costs.source), dtype=bool)
    for source in sources[: rng.integers(len(sources)) + 1]:
        own = costs.source == source
        depths = np.unique(costs.depth[own])
        # The deeper of two draws: a first stage alone is seldom enough.
        left |= own & (costs.depth <= rng.choice(depths, 2).max())
    return left
