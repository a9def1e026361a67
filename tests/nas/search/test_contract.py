"""What every optimizer promises, whatever its algorithm."""

import math

import numpy as np
import pytest

from nas.halving import HalvingGenetic
from nas.plan import Plan
from nas.search.baselines import RandomSearch
from nas.search.genetic import GeneSpace, Genetic
from nas.search.optimizer import Candidate, Score
from nas.space import NetworkSpace
from selection import make_optimizer

SPACE = GeneSpace([range(8)] * 10, allowed=lambda genes: genes[0] != 3)
PLAN = Plan((48, 64), 6, 6, 3, 20, 40, 3, 80, 10.0)


def masks(name, variant):
    ranking = np.arange(40)
    return lambda seed: make_optimizer(
        name, variant, 40, ranking=ranking, population=12, generations=6, seed=seed
    )


OPTIMIZERS = {
    "genetic": lambda seed: Genetic(SPACE, 10, 6, seed=seed),
    "random": lambda seed: RandomSearch(SPACE, 10, 6, seed=seed),
    "halving": lambda seed: HalvingGenetic(NetworkSpace(3, (48, 64)), PLAN, seed=seed),
    "chaotic butterfly": masks("butterfly", "chaotic"),
    **{
        f"{variant} {name} masks": masks(name, variant)
        for name in ("red_deer", "butterfly", "genetic")
        for variant in ("tuned", "published")
    },
}
pytestmark = pytest.mark.parametrize("make", OPTIMIZERS.values(), ids=OPTIMIZERS)


def score(candidate):
    fitness = 0.5 + 0.4 * math.sin(np.dot(candidate.genes, np.arange(len(candidate.genes)) + 1.0))
    return Score(fitness, {"loss": 1 - fitness})


def in_order(optimizer):
    return optimizer.run(lambda batch: map(score, batch))


def at_random(optimizer, workers, rng, judge=score):
    queue, live, handed = [], [], []
    while True:
        fresh = optimizer.ask()
        queue += fresh
        handed += fresh
        while queue and len(live) < workers:
            live.append(queue.pop(0))
        if not live:
            return handed
        candidate = live.pop(rng.integers(len(live)))
        optimizer.tell(candidate, judge(candidate))


@pytest.mark.parametrize("workers", [1, 3, 50])
def test_neither_workers_nor_arrival_order_change_the_course(make, workers):
    expected, optimizer = in_order(make(1)), make(1)
    handed = at_random(optimizer, workers, np.random.default_rng(workers))
    assert optimizer.finished
    assert handed == list(expected.asked)
    assert len(set(handed)) == len(handed)
    assert optimizer.best() == expected.best()


def test_the_seed_matters(make):
    assert list(in_order(make(1)).asked) != list(in_order(make(2)).asked)


def test_waiting_is_not_finishing(make):
    optimizer = make(0)
    assert optimizer.ask()
    assert optimizer.ask() == []
    assert not optimizer.finished


@pytest.mark.parametrize("failing", [0.4, 1.0])
def test_failures_score_worst_and_the_search_goes_on(make, failing):
    optimizer, rng = make(0), np.random.default_rng(0)
    at_random(optimizer, 2, rng, lambda c: math.nan if rng.random() < failing else score(c))
    assert optimizer.finished
    assert optimizer.generation == optimizer.generations
    assert all(math.isfinite(s.fitness) for _, s in optimizer.results())
    assert bool(optimizer.results()) == (failing < 1)


def test_a_stop_ends_in_order(make):
    whole, stopped = in_order(make(3)), make(3)
    stopped.last_generation = 3
    assert in_order(stopped).finished
    early = [candidate for candidate, generation in whole.asked.items() if generation <= 3]
    assert list(stopped.asked)[: len(early)] == early
    assert stopped.generation == 3


def test_a_score_for_a_stranger_is_refused(make):
    with pytest.raises(ValueError, match="never asked"):
        make(0).tell(Candidate((99,)), 1.0)
