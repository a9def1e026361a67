import numpy as np
import pytest
from scipy.stats import sem

from nas.pareto import front, paired_standard_error, smallest_within_noise


def test_the_front_is_exactly_the_unbeaten_points():
    for seed in range(30):
        quality, size = np.random.default_rng(seed).random((2, 20))
        unbeaten = [i for i in range(20) if not ((quality > quality[i]) & (size < size[i])).any()]
        assert front(quality, size) == sorted(unbeaten, key=size.__getitem__)


def test_photos_of_one_group_count_once():
    gaps = np.random.default_rng(0).normal(size=40)
    assert paired_standard_error(gaps, np.arange(40)) == pytest.approx(sem(gaps))
    assert paired_standard_error(gaps.repeat(5), np.arange(40).repeat(5)) == pytest.approx(
        sem(gaps)
    )


def test_the_smallest_wins_a_tie_but_not_a_clear_loss():
    best, wobble = np.full(200, 0.2), np.tile([0.1, -0.1], 100)
    losses = [best, best + wobble + 0.003, best + wobble + 0.015]
    assert smallest_within_noise(losses, [30, 20, 10], np.arange(200)) == 1


def test_scarce_photos_do_not_excuse_a_poor_model():
    good, poor = np.full(6, 0.1), np.array([3, 0.05, 0.05, 0.05, 0.05, 0.05])
    assert (poor - good).mean() < sem(poor - good)
    assert smallest_within_noise([good, poor], [100, 10], np.arange(6)) == 0
