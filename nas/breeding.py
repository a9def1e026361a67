"""How the default search makes new genomes, and judges which deserve a training."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from nas.anatomy import Anatomy
from nas.genome import ACTIVATIONS, GENE_NAMES, Genome
from nas.search.genetic import Genes, GeneSpace

WIDTHS = [place for place, name in enumerate(GENE_NAMES) if name.startswith(("filters", "dense"))]
COST_WEIGHT = 0.15
"""Twice the training time must buy a tenth off the loss: more steps would buy at least that."""
_RIDGE = 1.0


def merit(loss: float, network: Anatomy, size_weight: float) -> float:
    """Quality less a price on size and on training time, all as logarithms. Higher is better."""
    price = size_weight * math.log(network.parameters) + COST_WEIGHT * math.log(
        network.step_seconds
    )
    return -math.log(max(loss, 1e-4)) - price


def cross_blocks(mother: Genes, father: Genes, rng: np.random.Generator) -> Genes:
    """Each block, and the dense width, whole from one parent."""
    return np.where(np.repeat(rng.random(4) < 0.5, (5, 5, 5, 1)), mother, father)


def mutate(
    genes: Genes,
    space: GeneSpace,
    nearest: Callable[[Sequence[float]], Genes],
    rng: np.random.Generator,
) -> Genes:
    """One or more changes: a width scaled up or down, or any gene drawn afresh."""
    for _ in range(rng.geometric(0.45)):
        if rng.random() < 0.5:
            genes = space.redraw_one(genes, rng)
            continue
        scaled, place = genes.tolist(), rng.choice(WIDTHS)
        width = scaled[place] * rng.lognormal(0, 0.5)
        # A CPU takes as long over 9 channels as over 16.
        scaled[place] = 8 * round(width / 8) if width > 8 else width
        genes = nearest(scaled)
    return genes


def loss_predictor(genomes: Sequence[Genome], losses: Sequence[float]) -> Callable[[Genome], float]:
    """A ridge regression of log loss on the genes, so that poor offspring are never trained."""
    traits, targets = np.array([_traits(genome) for genome in genomes]), np.log(losses)
    centre, level = traits.mean(axis=0), targets.mean()
    centred = traits - centre
    gram = centred.T @ centred + _RIDGE * np.eye(len(centre))
    slopes = np.linalg.solve(gram, centred.T @ (targets - level))
    return lambda genome: float(np.exp(level + (_traits(genome) - centre) @ slopes))


def _traits(genome: Genome) -> NDArray[np.float64]:
    traits = [
        math.log(genome.dense),
        *(sum(b.activation == a for b in genome.blocks) for a in ACTIVATIONS),
    ]
    for block in genome.blocks:
        traits += [math.log(block.filters), 4 / block.filters, math.log(block.kernel)]
        traits += [block.kernel == 1, block.pool == "max", block.pool_size]
        traits += [0.5 * (block.activation == name) for name in ACTIVATIONS]
    return np.array(traits, dtype=float)
