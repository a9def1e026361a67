from itertools import islice

import numpy as np
import pytest

from selection import DeviceCost, make_optimizer
from selection.butterfly import choose_guides, logistic_map
from selection.moves import Moves
from selection.optimizers import OPTIMIZERS
from selection.red_deer import choose_mates, form_harems, victors
from selection.space import MaskSpace

TUNED = ["red_deer", "butterfly", "genetic"]
every_optimizer = pytest.mark.parametrize(("name", "variant"), OPTIMIZERS)
WANTED = np.arange(60) % 10 == 3
COSTS = DeviceCost.of(
    [(column // 30, column % 30 // 10) for column in range(60)],
    {0: [10, 20, 40], 1: [30, 30, 30]},
    per_feature=1,
)


def agreement(batch):
    return [float(np.mean(np.array(candidate.genes) == WANTED)) for candidate in batch]


def small(name, variant, features=60, **settings):
    sizes = {"population": 12, "generations": 4, "seed": 0}
    return make_optimizer(name, variant, features, **sizes | settings)


def masks_of(optimizer):
    return np.array([candidate.genes for candidate in optimizer.asked], dtype=bool)


@every_optimizer
def test_course_follows_the_seed_and_not_the_order_of_scores(name, variant):
    shuffled, pending, rng = small(name, variant), [], np.random.default_rng(0)
    while pending := pending + shuffled.ask():
        candidate = pending.pop(rng.integers(len(pending)))
        shuffled.tell(candidate, agreement([candidate])[0])
    assert shuffled.finished
    assert list(shuffled.asked) == list(small(name, variant).run(agreement).asked)
    assert list(shuffled.asked) != list(small(name, variant, seed=1).run(agreement).asked)


@every_optimizer
def test_every_mask_is_within_the_limits(name, variant):
    counted = masks_of(small(name, variant, min_features=4, max_features=7).run(agreement))
    assert set(counted.sum(axis=1)) <= {4, 5, 6, 7}
    capped = masks_of(small(name, variant, costs=COSTS, cap=(COSTS, 45)).run(agreement))
    assert all(mask.any() and COSTS(mask) <= 45 for mask in capped)


@every_optimizer
@pytest.mark.parametrize("features", [1, 2, 5])
@pytest.mark.parametrize("fitness", [0.0, -3.0, float("nan")])
def test_tiny_spaces_ties_and_failures_end_with_no_empty_mask(name, variant, features, fitness):
    optimizer = small(name, variant, features, population=4).run(lambda b: [fitness] * len(b))
    assert optimizer.finished and masks_of(optimizer).any(axis=1).all()


@pytest.mark.parametrize("name", TUNED)
def test_tuned_searches_find_a_planted_mask_with_no_ranking(name):
    best, _ = make_optimizer(name, "tuned", 60, generations=30, seed=0).run(agreement).best()
    assert np.array_equal(best.genes, WANTED)


def test_tuned_start_has_heads_of_the_ranking_and_cheap_masks():
    ranking = np.random.default_rng(0).permutation(60)
    start = Moves(MaskSpace(60), ranking, COSTS).start(30, np.random.default_rng(0)) > 0
    assert start[0].all()
    assert set(np.flatnonzero(start[9])) == set(ranking[: start[9].sum()])
    assert min(COSTS(mask) for mask in start if mask.sum() >= 10) < COSTS(start[0]) / 2


def test_tuned_steps_are_small_and_do_not_drift():
    masks = np.tile(np.arange(1000) < 100, (400, 1))
    stepped = Moves(MaskSpace(1000)).step(masks, np.random.default_rng(0)) > 0
    assert stepped.sum(axis=1).mean() == pytest.approx(100, abs=1)
    assert 4 < (stepped != masks).sum(axis=1).mean() < 12


def test_published_red_deer_has_three_batches_a_generation_and_drifts_to_full_masks():
    optimizer, batches = make_optimizer("red_deer", "published", 2000, generations=1, seed=0), []
    optimizer.run(lambda batch: batches.append(batch) or np.linspace(0.5, 1, len(batch)))
    assert [len(batch) for batch in batches[:3]] == [50, 12, 12] and len(batches) == 4
    assert np.mean([child.genes for child in batches[3]]) == pytest.approx(11 / 12, abs=0.02)


def test_harems_follow_each_commanders_lead():
    rng, hinds = np.random.default_rng(0), np.arange(10, 20)
    for fitness, sizes in [([4, 2, 1], [8, 2, 0]), ([1, 1, 1], [4, 3, 3])]:
        harems = form_harems(np.array(fitness, float), hinds, rng)
        assert [len(harem) for harem in harems] == sizes
        assert sorted(np.concatenate(harems)) == hinds.tolist()


def test_a_commander_mates_with_a_fifth_of_his_harem_and_four_fifths_of_another():
    harems = [np.arange(10, 20), np.arange(20, 30)]
    fathers, mothers = choose_mates(np.arange(2), harems, np.random.default_rng(0))
    assert fathers == [0] * 10 + [1] * 10
    assert [mother // 10 for mother in mothers[:10]] == [1] * 2 + [2] * 8


def test_the_best_of_each_fight_commands():
    positions, fitness = victors(np.arange(8.0)[:, None], np.array([5, 1, 2, 2, 0, 3, 5, 9.0]))
    assert (positions.ravel().tolist(), fitness.tolist()) == ([0, 7], [5, 9])


def test_butterflies_fly_by_the_published_rule():
    optimizer = make_optimizer("butterfly", "published", 3, population=6, seed=4)
    swarm, fitness = np.linspace(-0.9, 0.9, 18).reshape(6, 3), np.linspace(0.5, 0.9, 6)
    toward, away = choose_guides(fitness, np.random.default_rng(4))
    fragrance = 0.2 * (1.001 - fitness[:, None]) ** 0.1
    flown = optimizer.fly(swarm, fitness, (0.2, 0.1, np.full(6, 0.5)))
    np.testing.assert_allclose(flown, swarm + fragrance * (0.25 * swarm[toward] - swarm[away]))
    modalities = [senses[0] for senses in islice(optimizer.senses(), 2)]
    assert modalities == pytest.approx([0.01, 0.01 + 0.025 / (0.01 * 100)])


def test_four_in_five_butterflies_follow_the_best():
    toward, away = choose_guides(np.arange(1000.0), np.random.default_rng(0))
    follows = away == np.arange(1000)
    assert follows.mean() == pytest.approx(0.8, abs=0.04) and set(toward[follows]) == {999}


def test_logistic_map_never_sticks():
    values = np.array(list(islice(logistic_map(np.random.default_rng(0)), 20_000)))
    assert np.isclose(values[1:], 4 * values[:-1] * (1 - values[:-1])).mean() > 0.99
    assert np.abs(values - np.round(4 * values) / 4).min() >= 1e-6


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"variant": "chaotic"}, "got red_deer chaotic"),
        ({"population": 2}, "population must be at least 4, got 2"),
        ({"max_features": 0}, "max_features must be at least 1"),
        ({"ranking": [0, 1]}, "each of the 60 features"),
        ({"cap": (COSTS, 5)}, "the cheapest costs 11"),
    ],
)
def test_bad_settings_are_explained(settings, message):
    with pytest.raises(ValueError, match=message):
        make_optimizer(**{"name": "red_deer", "variant": "tuned", "features": 60} | settings)
