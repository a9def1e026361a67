"""The genetic algorithm over masks: as the scab paper sets it, and tuned."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.random import Generator

from nas.search.genetic import Genes, GeneSpace, Genetic, roulette
from nas.search.optimizer import Waiting
from selection.moves import TunedSwarm
from selection.space import MaskSpace
from selection.swarm import fittest


@dataclass(frozen=True)
class MaskGenes(GeneSpace):
    """Masks as genes. Few random masks meet a tight limit, so they are repaired, not redrawn."""

    masks: MaskSpace = field(kw_only=True)

    @classmethod
    def of(cls, masks: MaskSpace) -> "MaskGenes":
        """One gene of two values for each feature."""
        return cls([(0, 1)] * masks.features, masks=masks)

    def draw(self, rng: Generator) -> Genes:
        return self.first_allowed(lambda: rng.integers(2, size=self.masks.features), rng)

    def first_allowed(self, breed: Callable[[], Genes], rng: Generator) -> Genes:
        return self.masks.repair(breed() > 0, rng.random(self.masks.features)).astype(np.int64)


def published_genetic(
    space: MaskSpace, population: int, generations: int, seed: int | None = None
) -> Genetic:
    """The binary GA with the scab paper's chances of crossover and mutation."""
    genes = MaskGenes.of(space)
    return Genetic(genes, population, generations, crossover=0.8, mutation=0.1, seed=seed)


class TunedGenetic(TunedSwarm):
    """A ranked start, a roulette wheel on ranks, uniform crossover, and survival by rank."""

    def evolve(self) -> Waiting[None]:
        # Accuracies differ too little to steer a roulette wheel; ranks do not.
        shares = np.linspace(1, 0, self.population) ** 2
        members = self.found()
        fitness = yield from self.measure(members)
        for _ in self.each_generation():
            survivors = fittest(members, fitness, self.population)
            members, fitness = members[survivors], fitness[survivors]
            mothers, fathers = np.split(members[roulette(shares, 2 * len(shares), self.rng)], 2)
            children = self.moves.blend(mothers, fathers, self.rng)
            born = yield from self.measure(children)
            members, fitness = np.concatenate([members, children]), np.concatenate([fitness, born])
