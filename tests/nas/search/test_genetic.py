import numpy as np
import pytest

from nas.search.baselines import RandomSearch
from nas.search.errors import SearchError
from nas.search.genetic import GeneSpace, Genetic, one_point_crossover, roulette


def closeness(batch):
    return [float(np.mean(np.array(each.genes) == 2)) ** 4 for each in batch]


def test_it_finds_a_planted_genome_better_than_chance_does():
    space = GeneSpace([range(4)] * 16)
    for seed in range(3):
        bred = Genetic(space, 30, 30, seed=seed).run(closeness).best()[1].fitness
        drawn = RandomSearch(space, 30, 30, seed=seed).run(closeness).best()[1].fitness
        assert bred > drawn


def test_forbidden_genomes_are_never_asked():
    space = GeneSpace([range(4)] * 8, allowed=lambda genes: genes.sum() <= 8)
    assert max(sum(c.genes) for c in Genetic(space, 10, 10, seed=0).run(closeness).asked) <= 8


def test_a_narrow_rule_is_met_from_the_known_genome():
    space = GeneSpace([range(100)] * 8, lambda genes: genes.sum() <= 60, known=[0] * 8)
    assert space.draw(np.random.default_rng(0)).sum() <= 60


def test_an_empty_space_is_an_error():
    with pytest.raises(SearchError, match="within the limits"):
        GeneSpace([range(2)], lambda genes: False).draw(np.random.default_rng(0))


def test_roulette_follows_fitness_and_skips_failures():
    picks = roulette(np.array([0.2, -np.inf, 0.6]), 8000, np.random.default_rng(0))
    assert np.bincount(picks) / 8000 == pytest.approx([0.25, 0, 0.75], abs=0.02)


def test_crossover_takes_a_head_and_a_tail():
    rng = np.random.default_rng(0)
    for _ in range(50):
        child = one_point_crossover(np.zeros(6, int), np.ones(6, int), rng)
        assert list(child) == sorted(child) and 0 < child.sum() < 6


def test_the_error_gives_the_rule_and_the_value():
    with pytest.raises(ValueError, match="population must be at least 4, got 2"):
        Genetic(GeneSpace([range(2)]), population=2)
