"""The Red Deer algorithm (Fathollahi-Fard, Hajiaghaei-Keshteli and Tavakkoli-Moghaddam 2020)."""

import numpy as np
from numpy.random import Generator
from scipy.spatial.distance import cdist

from nas.search.genetic import roulette
from nas.search.optimizer import Waiting
from selection.folds import Indices
from selection.moves import TunedSwarm
from selection.swarm import Fitness, Positions, Swarm, fittest, keep_better

ALPHA = 0.2
"""The share of his own harem that a commander mates with."""
BETA = 0.8
"""The share of another harem that he mates with."""
GAMMA = 0.5
"""The share of the males that are commanders."""


class RedDeer(Swarm):
    """Red Deer as published, over [0, 1]: three batches of masks a generation."""

    def evolve(self) -> Waiting[None]:
        male_count = max(2, self.population // 4)
        commander_count = round(GAMMA * male_count)
        herd = self.found()
        fitness = yield from self.measure(herd)
        for _ in self.each_generation():
            order = np.argsort(-fitness, kind="stable")
            herd, fitness = herd[order], fitness[order]
            males, hinds = np.split(np.arange(self.population), [male_count])

            roars = self.roar(herd[males])
            roared = yield from self.measure(roars)
            keep_better(herd[:male_count], fitness[:male_count], roars, roared)
            ranked = np.argsort(-fitness[males], kind="stable")
            commanders, stags = np.split(ranked, [commander_count])

            rivals = self.rng.choice(stags, commander_count)
            blows = self.fight(herd[commanders], herd[rivals])
            fought = yield from self.measure(blows)
            herd[commanders], fitness[commanders] = victors(
                np.concatenate([herd[commanders], herd[rivals], blows]),
                np.concatenate([fitness[commanders], fitness[rivals], fought]),
            )

            harems = form_harems(fitness[commanders], hinds, self.rng)
            fathers, mothers = choose_mates(commanders, harems, self.rng)
            nearest = hinds[cdist(herd[stags], herd[hinds]).argmin(axis=1)]
            children = self.mate(herd[[*fathers, *stags]], herd[[*mothers, *nearest]])
            born = yield from self.measure(children)

            herd, fitness = np.concatenate([herd, children]), np.concatenate([fitness, born])
            survivors = self.survive(herd, fitness, male_count)
            herd, fitness = herd[survivors], fitness[survivors]

    def found(self) -> Positions:
        """The first herd."""
        return self.rng.random((self.population, self.space.features))

    def roar(self, males: Positions) -> Positions:
        """Each male plus or minus a step."""
        signs = self.rng.choice([-1, 1], (len(males), 1))
        return np.clip(males + signs * self._steps(males), 0, 1)

    def fight(self, commanders: Positions, stags: Positions) -> Positions:
        """Two positions a pair, all the first and then all the second: midpoint ± one step."""
        middle, steps = (commanders + stags) / 2, self._steps(commanders)
        return np.clip(np.concatenate([middle + steps, middle - steps]), 0, 1)

    def mate(self, fathers: Positions, mothers: Positions) -> Positions:
        """The parents' midpoint plus a uniform draw in each coordinate."""
        return np.clip((fathers + mothers) / 2 + self.rng.random(fathers.shape), 0, 1)

    def survive(self, herd: Positions, fitness: Fitness, males: int) -> Indices:
        """All the males, and draws by roulette from the hinds and children."""
        drawn = roulette(fitness[males:], self.population - males, self.rng)
        return np.concatenate([np.arange(males), males + drawn])

    def _steps(self, like: Positions) -> Positions:
        return self.rng.random(like.shape) * self.rng.random(like.shape)


class TunedRedDeer(TunedSwarm, RedDeer):
    """The same rites with a ranked start, small steps, uniform mating and survival by rank."""

    def roar(self, males: Positions) -> Positions:
        return self.moves.step(males, self.rng)

    def fight(self, commanders: Positions, stags: Positions) -> Positions:
        return self.mate(np.tile(commanders, (2, 1)), np.tile(stags, (2, 1)))

    def mate(self, fathers: Positions, mothers: Positions) -> Positions:
        return self.moves.blend(fathers, mothers, self.rng)

    def survive(self, herd: Positions, fitness: Fitness, males: int) -> Indices:
        return fittest(herd, fitness, self.population)


def victors(fighters: Positions, fitness: Fitness) -> tuple[Positions, Fitness]:
    """The best of each fight, given as four blocks: commanders, stags and the two new positions."""
    fights = len(fitness) // 4
    best = fitness.reshape(4, fights).argmax(axis=0) * fights + np.arange(fights)
    return fighters[best], fitness[best]


def form_harems(fitness: Fitness, hinds: Indices, rng: Generator) -> list[Indices]:
    """Deal hinds in proportion to each commander's lead over the worst, by largest remainder."""
    scored = np.isfinite(fitness)
    leads = np.zeros(len(fitness))
    leads[scored] = fitness[scored] - fitness[scored].min(initial=np.inf)
    shares = len(hinds) * (leads / leads.sum() if leads.any() else leads + 1 / len(leads))
    sizes = shares.astype(int)
    sizes[np.argsort(sizes - shares, kind="stable")[: len(hinds) - sizes.sum()]] += 1
    return np.split(rng.permutation(hinds), np.cumsum(sizes)[:-1])


def choose_mates(
    commanders: Indices, harems: list[Indices], rng: Generator
) -> tuple[list[int], list[int]]:
    """Fathers and mothers: each commander with some of his harem and most of one other."""
    fathers: list[int] = []
    mothers: list[int] = []
    for own, commander in enumerate(commanders):
        other = (own + rng.integers(1, max(len(harems), 2))) % len(harems)
        for share, harem in ((ALPHA, harems[own]), (BETA, harems[other])):
            mates = rng.permutation(harem)[: round(share * len(harem))]
            fathers += [commander] * len(mates)
            mothers += mates.tolist()
    return fathers, mothers
