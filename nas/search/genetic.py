"""One genetic algorithm over integer genes. A feature mask is genes with two values."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from nas.search.errors import SearchError
from nas.search.optimizer import Candidate, Optimizer, Waiting

Genes = NDArray[np.int64]
_DRAWS = 20_000
_BREEDING_TRIES = 50


def _anything(genes: Genes) -> bool:
    return True


@dataclass(frozen=True)
class GeneSpace:
    """The values that each gene may take, and a rule that says which combinations are allowed.

    `known` is an allowed genome to fall back on when the rule lets very few through.
    """

    values: Sequence[Sequence[int]]
    allowed: Callable[[Genes], bool] = _anything
    known: Sequence[int] | None = None

    def draw(self, rng: np.random.Generator) -> Genes:
        """An allowed genome at random."""
        counts = [len(values) for values in self.values]
        for _ in range(_DRAWS if self.known is None else _BREEDING_TRIES):
            picks = rng.integers(counts)
            genes = np.array([values[i] for values, i in zip(self.values, picks, strict=True)])
            if self.allowed(genes):
                return genes
        if self.known is None:
            raise SearchError(f"none of {_DRAWS:,} random genomes is within the limits")
        genes = np.array(self.known)
        for _ in range(4 * len(genes)):
            moved = self.redraw_one(genes, rng)
            genes = moved if self.allowed(moved) else genes
        return genes

    def redraw_one(self, genes: Genes, rng: np.random.Generator) -> Genes:
        """A copy with one gene drawn afresh."""
        child, place = genes.copy(), int(rng.integers(len(genes)))
        child[place] = self.values[place][int(rng.integers(len(self.values[place])))]
        return child

    def first_allowed(self, breed: Callable[[], Genes], rng: np.random.Generator) -> Genes:
        """Breed until a child is allowed; after a capped number of tries, draw a stranger."""
        for _ in range(_BREEDING_TRIES):
            if self.allowed(child := breed()):
                return child
        return self.draw(rng)


def roulette(fitness: NDArray[np.float64], count: int, rng: np.random.Generator) -> Genes:
    """Draw indices in proportion to fitness, shifted up if any is negative. Failures get none."""
    scored = np.isfinite(fitness)
    shares = np.where(scored, fitness - fitness[scored].min(initial=0.0), 0.0)
    if shares.sum() == 0:
        shares = scored.astype(float) if scored.any() else np.ones(len(fitness))
    return rng.choice(len(fitness), size=count, p=shares / shares.sum())


def one_point_crossover(mother: Genes, father: Genes, rng: np.random.Generator) -> Genes:
    """The mother's genes up to a random cut, and the father's after it."""
    cut = rng.integers(1, max(len(mother), 2))
    return np.concatenate([mother[:cut], father[cut:]])


class Genetic(Optimizer):
    """The generational GA as published: roulette wheel, one-point crossover, mutation, elites.

    `crossover` and `mutation` are chances for each child; a mutation redraws one gene.
    """

    def __init__(
        self,
        space: GeneSpace,
        population: int = 50,
        generations: int = 50,
        crossover: float = 0.95,
        mutation: float = 0.5,
        elites: int = 2,
        fidelity: Mapping[str, int] | None = None,
        seed: int | None = None,
    ) -> None:
        super().__init__(generations, seed)
        if population < 4:
            raise ValueError(f"population must be at least 4, got {population}")
        if not 0 <= elites < population:
            raise ValueError(f"elites must be from 0 to below the population, got {elites}")
        self.space, self.population, self.elites = space, population, elites
        self.crossover, self.mutation = crossover, mutation
        self.fidelity = dict(fidelity or {})

    def evolve(self) -> Waiting[None]:
        members, fitness = np.empty((0, 0), dtype=np.int64), np.empty(0)
        for generation in self.each_generation():
            members = self._founders() if generation == 1 else self._offspring(members, fitness)
            scores = yield from self.wait([Candidate.of(m, **self.fidelity) for m in members])
            fitness = np.array([score.fitness for score in scores])

    def _founders(self) -> Genes:
        return np.array([self.space.draw(self.rng) for _ in range(self.population)])

    def _offspring(self, members: Genes, fitness: NDArray[np.float64]) -> Genes:
        def breed() -> Genes:
            child, father = members[roulette(fitness, 2, self.rng)]
            if self.rng.random() < self.crossover:
                child = one_point_crossover(child, father, self.rng)
            if self.rng.random() < self.mutation:
                child = self.space.redraw_one(child, self.rng)
            return child

        elites: Iterable[Genes] = members[np.argsort(-fitness, kind="stable")[: self.elites]]
        births = range(self.population - self.elites)
        return np.array([*elites, *(self.space.first_allowed(breed, self.rng) for _ in births)])
