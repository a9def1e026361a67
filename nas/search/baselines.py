"""Optimizers that learn nothing: random search, and a fixed list such as a grid."""

from collections.abc import Iterable, Mapping

from nas.search.genetic import GeneSpace
from nas.search.optimizer import Candidate, Optimizer, Waiting


class RandomSearch(Optimizer):
    """`population` random genomes a generation."""

    def __init__(
        self,
        space: GeneSpace,
        population: int = 50,
        generations: int = 50,
        fidelity: Mapping[str, int] | None = None,
        seed: int | None = None,
    ) -> None:
        super().__init__(generations, seed)
        self.space, self.population, self.fidelity = space, population, dict(fidelity or {})

    def evolve(self) -> Waiting[None]:
        earlier: list[Candidate] = []
        for _ in self.each_generation():
            draws = (self.space.draw(self.rng) for _ in range(self.population))
            drawn = [Candidate.of(genes, **self.fidelity) for genes in draws]
            self.submit(drawn)
            # Staying one generation ahead keeps workers busy, and still lets the clock stop it.
            yield from self.wait(earlier)
            earlier = drawn


class Listed(Optimizer):
    """Scores the given candidates and no others."""

    def __init__(self, candidates: Iterable[Candidate]) -> None:
        super().__init__(generations=1)
        self.candidates = list(candidates)

    def evolve(self) -> Waiting[None]:
        for _ in self.each_generation():
            yield from self.wait(self.candidates)
