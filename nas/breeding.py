"""How the default search makes new genomes."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from nas.genome import GENE_NAMES, Genome
from nas.merit import LossForecast, merit
from nas.plan import Plan
from nas.search.genetic import Genes
from nas.space import NetworkSpace

_WIDTHS = [place for place, name in enumerate(GENE_NAMES) if name.startswith(("filters", "dense"))]
_SHAPES = [place for place, name in enumerate(GENE_NAMES) if name.startswith(("kernel", "pool"))]
_MOST_SIZE_WEIGHT = 0.15
_SMALL_SIZE_WEIGHT = 0.6  # The most, for the small end of the front, where it is steep.
_NARROWING = 0.6
_TRIES = 20


class Breeder:
    """Gives allowed genomes that it has not given before, for as long as it can find any."""

    def __init__(self, space: NetworkSpace, plan: Plan, rng: np.random.Generator) -> None:
        self.space, self.plan, self.rng = space, plan, rng
        self._genes, self._starter = space.genes(), space.starter()
        self._given: set[bytes] = set()
        self._shapes_tried: set[tuple[int, int]] = set()

    def founders(self, count: int) -> Iterator[Genes]:
        """The starter, narrower copies, distant cousins, and strangers that are cheap to train."""
        for place in range(count):
            narrow = place <= self.plan.small_share * count
            if narrow and (narrowed := self._narrowed(_NARROWING**place)) is not None:
                yield self._give(narrowed)
            elif self.rng.random() < 0.7:
                cousins = [self._novel(self._cousin) for _ in range(self.plan.founder_litter)]
                yield self._give(max(cousins, key=lambda g: len(_shapes(g) - self._shapes_tried)))
            else:
                strangers = [self._novel(lambda: self._genes.draw(self.rng)) for _ in range(3)]
                yield self._give(min(strangers, key=lambda g: self.space.anatomy(g).step_seconds))

    def offspring(self, losses: Mapping[tuple[int, ...], float], count: int) -> Iterator[Genes]:
        """Children of the best `count` genomes. Each puts a price of its own on size, which keeps
        the whole front of quality against size breeding."""
        elders = np.array(list(losses))
        forecast = LossForecast.fit([*map(Genome.from_genes, losses)], list(losses.values()))
        networks = [(loss, self.space.anatomy(genes)) for genes, loss in losses.items()]
        free, dear = (np.array([merit(*pair, weight) for pair in networks]) for weight in (0, 1))
        small = np.arange(count) >= count - int(self.plan.small_share * count)
        most = np.where(small, _SMALL_SIZE_WEIGHT, _MOST_SIZE_WEIGHT)
        for weight in self.rng.uniform(small * _MOST_SIZE_WEIGHT, most):
            ranking = np.argsort(-(free + weight * (dear - free)), kind="stable")
            yield self._give(self._pick_of_litter(elders[ranking[:count]], forecast, weight))

    def _pick_of_litter(self, ranked: Genes, forecast: LossForecast, size_weight: float) -> Genes:
        def breed() -> Genes:
            mother, father = ranked[self.rng.integers(len(ranked), size=(2, 2)).min(axis=1)]
            whole_blocks = np.repeat(self.rng.random(4) < 0.5, (5, 5, 5, 1))
            return self._mutant(np.where(whole_blocks, mother, father), self.rng.geometric(0.4))

        litter = [self._novel(breed) for _ in range(self.plan.litter)]
        networks = [self.space.anatomy(genes) for genes in litter]
        losses = forecast.guess([network.genome for network in networks], self.rng)
        merits = [merit(*pair, size_weight) for pair in zip(losses, networks, strict=True)]
        return litter[int(np.argmax(merits))]

    def _cousin(self) -> Genes:
        return self._mutant(self._starter, changes=5)

    def _narrowed(self, share: float) -> Genes | None:
        """The starter at a share of its widths, unless that is given already or not allowed."""
        scaled = self._starter.astype(float)
        scaled[_WIDTHS] *= share
        genes = self.space.nearest(scaled)
        return genes if genes.tobytes() not in self._given and self._genes.allowed(genes) else None

    def _mutant(self, genes: Genes, changes: int) -> Genes:
        """A copy in which each change scales a width, or draws any gene afresh."""
        for _ in range(changes):
            if self.rng.random() < 0.65:
                genes = self._genes.redraw_one(genes, self.rng)
                continue
            scaled, place = genes.tolist(), self.rng.choice(_WIDTHS)
            width = scaled[place] * self.rng.lognormal(0, 0.5)
            # A CPU takes as long over 9 channels as over 16.
            scaled[place] = 8 * round(width / 8) if width > 8 else width
            genes = self.space.nearest(scaled)
        return genes

    def _novel(self, breed: Callable[[], Genes]) -> Genes:
        for _ in range(_TRIES):
            genes = self._genes.first_allowed(breed, self.rng)
            if genes.tobytes() not in self._given:
                break
        return genes

    def _give(self, genes: Genes) -> Genes:
        self._given.add(genes.tobytes())
        self._shapes_tried |= _shapes(genes)
        return genes


def _shapes(genes: Genes) -> set[tuple[int, int]]:
    """A genome's kernels and pools, each with its place."""
    return set(zip(_SHAPES, genes[_SHAPES].tolist(), strict=True))
