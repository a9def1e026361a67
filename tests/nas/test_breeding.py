from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from nas.breeding import Breeder
from nas.genome import Genome
from nas.plan import plan_search
from nas.space import NetworkSpace

SPACE = NetworkSpace(3, (64,), max_step_seconds=0.025)


def breeder(seed, **changes):
    plan = replace(plan_search(SPACE, 280, 2, 4000), **changes)
    return Breeder(SPACE, plan, np.random.default_rng(seed))


def parameters(genes):
    return SPACE.anatomy(genes).parameters


def test_founders_begin_with_the_starter_and_ever_narrower_copies():
    first = list(breeder(0).founders(10))[:4]
    assert first[0].tolist() == SPACE.starter().tolist()
    assert all(parameters(b) < 0.6 * parameters(a) for a, b in pairwise(first))


@pytest.mark.parametrize("seed", range(3))
def test_some_offspring_are_bred_small_though_size_buys_quality(seed):
    def sizes(share):
        parent, losses = breeder(seed, small_share=share), {}
        for generation in range(4):
            born = parent.offspring(dict(losses), 10) if generation else parent.founders(10)
            latest = [tuple(genes) for genes in born]
            losses |= {genes: parameters(genes) ** -0.2 for genes in latest}
        return [parameters(genes) for genes in latest]

    assert min(sizes(0.3)) < min(sizes(0)) / 2
    assert max(sizes(0.3)) > parameters(SPACE.starter())


def test_founders_try_more_kernels_and_pools_when_picked_from_a_litter():
    def tried(seed, litter):
        born = map(Genome.from_genes, breeder(seed, founder_litter=litter).founders(10))
        named = (gene for genome in born for gene in genome.named().items())
        return len({gene for gene in named if gene[0].startswith(("kernel", "pool"))})

    assert sum(tried(seed, 8) - tried(seed, 1) for seed in range(10)) >= 10


def test_no_genome_is_given_twice():
    parent = breeder(0)
    born = [tuple(genes) for _ in range(3) for genes in parent.founders(10)]
    assert len(set(born)) == len(born)
