import math
from dataclasses import replace

import numpy as np
import pytest

from nas.genome import Genome, Ranges
from nas.halving import HalvingGenetic, Rung
from nas.plan import plan_search
from nas.search.errors import SearchError
from nas.search.optimizer import Score
from nas.space import NetworkSpace

SPACE = NetworkSpace(3, (64, 96, 128), max_step_seconds=0.025)


def search(space, loss, seed=0, seconds=280):
    def scores(batch):
        losses = [loss(Genome.from_genes(c.genes), dict(c.fidelity)["image_size"]) for c in batch]
        return [Score(-value, {"loss": value}) for value in losses]

    return HalvingGenetic(space, plan_search(space, seconds, 2, 4000), seed=seed).run(scores)


def parameters(optimizer):
    return np.mean([SPACE.anatomy(each.genes).parameters for each in optimizer.finalists])


@pytest.mark.parametrize(("seconds", "least"), [(280, 18), (570, 20)])
def test_it_finds_a_planted_trait(seconds, least):
    """Fifty genomes can miss one value of one gene altogether; a hundred should not."""

    def planted(genome):
        return genome.blocks[2].kernel == 5

    runs = (search(SPACE, lambda g, _: 0.1 if planted(g) else 0.4, n, seconds) for n in range(20))
    found = [all(planted(Genome.from_genes(c.genes)) for c in run.finalists) for run in runs]
    assert sum(found) >= least


def test_parameters_are_spent_only_where_they_buy_quality():
    easy = search(SPACE, lambda genome, size: 0.1)
    hard = search(SPACE, lambda g, size: 10 / math.sqrt(SPACE.anatomy(g.genes()).parameters))
    assert parameters(hard) > 4 * parameters(easy)


@pytest.mark.parametrize(("loss", "chosen"), [(lambda g, s: 10 / s, 128), (lambda g, s: 0.1, 64)])
def test_larger_photos_are_used_only_if_they_help(loss, chosen):
    assert {dict(c.fidelity)["image_size"] for c in search(SPACE, loss).finalists} == {chosen}


@pytest.mark.parametrize(("kilobytes", "ram"), [(6, 400), (12, 60), (40, 110)])
def test_nothing_over_the_limits_is_trained(kilobytes, ram):
    space = replace(SPACE, max_bytes=kilobytes * 1000, max_ram_bytes=ram * 1000)
    optimizer = search(space, lambda genome, size: 10 / size / genome.dense, seconds=150)
    assert {dict(c.fidelity)["rung"] for c in optimizer.asked} == set(Rung)
    for candidate in optimizer.asked:
        network = space.anatomy(candidate.genes, dict(candidate.fidelity)["image_size"])
        assert network.file_bytes <= kilobytes * 1000 and network.ram_bytes <= ram * 1000


@pytest.mark.parametrize("seed", range(5))
def test_a_taste_for_slow_genomes_and_large_photos_cannot_stretch_the_search(seed):
    found = search(SPACE, lambda g, size: 1e-4 / SPACE.anatomy(g.genes(), size).step_seconds, seed)
    assert sum(map(found.seconds, found.asked)) < 1.2 * 2 * 280


def test_genes_stay_within_their_ranges():
    ranges = Ranges(kernels=(5,), filters=(10, 13), activations=("elu", "tanh"), dense=(20, 21))
    for candidate in search(replace(SPACE, ranges=ranges), lambda g, s: 0.1, seconds=100).asked:
        assert all(g in values for g, values in zip(candidate.genes, ranges.values(), strict=True))


def test_a_limit_that_nothing_meets_names_the_least_that_would_do():
    with pytest.raises(SearchError, match=r"needs a file of 4\.\d KB"):
        replace(SPACE, max_bytes=2000).starter()


@pytest.mark.parametrize(("seconds", "workers"), [(30, 2), (280, 2), (1800, 8), (600, 64)])
def test_a_plan_fills_its_time(seconds, workers):
    optimizer = HalvingGenetic(SPACE, plan_search(SPACE, seconds, workers, 4000), seed=0)
    planned = optimizer.plan.generations * optimizer.plan.population
    assert planned * optimizer.plan.screening_steps >= 10 * seconds * workers
    assert optimizer.plan.finalists >= workers
    assert optimizer.plan.final_seconds < seconds / 2


@pytest.mark.parametrize(
    ("seconds", "sizes"), [(15, (64,)), (30, (96,)), (90, (128,)), (280, (64, 96, 128))]
)
def test_a_short_search_keeps_the_largest_photos_that_it_can_train_on(seconds, sizes):
    assert plan_search(SPACE, seconds, 2, 4000).image_sizes == sizes
