"""What a genome is worth: measured from its loss, or foretold from genomes like it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from nas.anatomy import Anatomy
from nas.genome import ACTIVATIONS, Genome

# Twice the training time must take an eighth off the loss: more steps would buy at least that.
_COST_WEIGHT = 0.2
_LEAST_LOSS = 1e-4
_RIDGE = 1.0
_NOISE = 0.2  # Of the logarithm of a short training's loss.


def merit(
    loss: float, network: Anatomy, size_weight: float, cost_weight: float = _COST_WEIGHT
) -> float:
    """Quality less a price on size and on training time, all as logarithms. Higher is better."""
    size, cost = math.log(network.parameters), math.log(network.step_seconds)
    return -math.log(max(loss, _LEAST_LOSS)) - size_weight * size - cost_weight * cost


@dataclass(frozen=True)
class LossForecast:
    """A Bayesian ridge regression of log loss on the genes, which screens offspring for free."""

    centre: NDArray[np.float64]
    slopes: NDArray[np.float64]
    spread: NDArray[np.float64]

    @classmethod
    def fit(cls, genomes: Sequence[Genome], losses: Sequence[float]) -> "LossForecast":
        """Learn from genomes that were trained alike."""
        traits = np.array([_traits(genome) for genome in genomes])
        centre, targets = traits.mean(axis=0), np.log(np.maximum(losses, _LEAST_LOSS))
        centred = traits - centre
        inverse = np.linalg.inv(centred.T @ centred + _RIDGE * np.eye(len(centre)))
        return cls(centre, inverse @ centred.T @ targets, _NOISE * np.linalg.cholesky(inverse))

    def guess(self, genomes: Sequence[Genome], rng: np.random.Generator) -> NDArray[np.float64]:
        """Relative losses under one plausible draw of the slopes, so untried genes get a turn."""
        slopes = self.slopes + self.spread @ rng.standard_normal(len(self.slopes))
        return np.exp((np.array([_traits(genome) for genome in genomes]) - self.centre) @ slopes)


def _traits(genome: Genome) -> list[float]:
    activations = [block.activation for block in genome.blocks]
    traits = [math.log(genome.dense), *map(activations.count, ACTIVATIONS)]
    for block in genome.blocks:
        traits += [math.log(block.filters), 4 / block.filters, block.kernel == 1, block.kernel > 3]
        traits += [block.pool == "max", block.pool_size]
        traits += [0.5 * (block.activation == name) for name in ACTIVATIONS]
    return traits
