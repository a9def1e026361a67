"""Butterfly optimisation (Arora and Singh 2019): plain, chaotic and tuned."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from nas.search.optimizer import Waiting
from selection.folds import Indices
from selection.moves import TunedSwarm
from selection.swarm import Fitness, Positions, Swarm, fittest, keep_better

SWITCH = 0.8
"""The chance that a butterfly flies toward the best, not toward two others."""
LEAST_STIMULUS = 1e-3
"""Added to the error, since a butterfly with no fragrance would never move again."""

Senses = tuple[float, float, NDArray[np.float64]]
"""The sensory modality c, the power exponent a, and each butterfly's random number r."""


class Butterfly(Swarm):
    """Butterflies as published, over [−1, 1]: one batch of masks an iteration."""

    threshold = 0.0

    def evolve(self) -> Waiting[None]:
        swarm = self.found()
        fitness = yield from self.measure(swarm)
        for _, senses in zip(self.each_generation(), self.senses(), strict=False):
            tries = self.fly(swarm, fitness, senses)
            tried = yield from self.measure(tries)
            keep_better(swarm, fitness, tries, tried, ties=True)

    def found(self) -> Positions:
        """The first swarm."""
        return self.rng.uniform(-1, 1, (self.population, self.space.features))

    def senses(self) -> Iterator[Senses]:
        """For each iteration: c grows from 0.01, a is 0.1, and r is uniform."""
        modality, iterations = 0.01, self.generations
        while True:
            yield modality, 0.1, self.rng.random(self.population)
            modality += 0.025 / (modality * iterations)

    def fly(self, swarm: Positions, fitness: Fitness, senses: Senses) -> Positions:
        """x + f(r²g − x) toward the best g, or x + f(r²xⱼ − xₖ), with fragrance f = c·Iᵃ."""
        modality, power, randoms = senses
        fragrance = modality * (np.clip(1 - fitness, 0, 1) + LEAST_STIMULUS) ** power
        toward, away = choose_guides(fitness, self.rng)
        flight = randoms[:, None] ** 2 * swarm[toward] - swarm[away]
        return np.clip(swarm + fragrance[:, None] * flight, -1, 1)


class ChaoticButterfly(Butterfly):
    """The leaf paper's variant, in which c, a and r each follow the logistic map."""

    def senses(self) -> Iterator[Senses]:
        modality, power, randoms = (logistic_map(self.rng) for _ in range(3))
        while True:
            yield next(modality), next(power), np.array(list(islice(randoms, self.population)))


class TunedButterfly(TunedSwarm):
    """Butterflies on masks: a ranked start, flights that copy features, and survival by rank.

    A flight takes each feature from its guide with equal chance, and ends with a small step.
    """

    def evolve(self) -> Waiting[None]:
        swarm = self.found()
        fitness = yield from self.measure(swarm)
        for _ in self.each_generation():
            toward, _ = choose_guides(fitness, self.rng)
            tries = self.moves.blend(swarm, swarm[toward], self.rng)
            tried = yield from self.measure(tries)
            swarm, fitness = np.concatenate([swarm, tries]), np.concatenate([fitness, tried])
            survivors = fittest(swarm, fitness, self.population)
            swarm, fitness = swarm[survivors], fitness[survivors]


def choose_guides(fitness: Fitness, rng: Generator) -> tuple[Indices, Indices]:
    """Whom each butterfly flies toward and away from: the best and itself, or two others."""
    count = len(fitness)
    selves = np.arange(count)
    offsets = np.array([rng.choice(count - 1, 2, replace=False) + 1 for _ in selves])
    first, second = (selves + offsets.T) % count
    to_best = rng.random(count) < SWITCH
    return np.where(to_best, fitness.argmax(), first), np.where(to_best, selves, second)


def logistic_map(rng: Generator) -> Iterator[float]:
    """z ← 4z(1 − z), drawn afresh near a multiple of ¼, from where it would stick."""
    value = 0.0
    while True:
        value = 4 * value * (1 - value)
        while abs(value - round(4 * value) / 4) < 1e-6:
            value = rng.random()
        yield value
