import numpy as np
import pytest
from scipy.special import softmax

from pipelines.deploy.confidence import fit_temperature


@pytest.mark.parametrize("temperature", [1e-4, 0.3, 1, 7, 1e4])
def test_a_planted_temperature_is_found(temperature):
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 3, (4000, 4))
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    assert fit_temperature(logits * temperature, labels) == pytest.approx(temperature, rel=0.08)


@pytest.mark.parametrize("count", [3, 30, 300])
def test_no_errors_earn_only_the_confidence_that_their_number_supports(count):
    labels = np.arange(count) % 2
    logits = 40.0 * np.eye(2)[labels]
    confidence = softmax(logits / fit_temperature(logits, labels), axis=1).max(axis=1)
    assert confidence == pytest.approx((count + 1) / (count + 2), abs=1e-3)


@pytest.mark.parametrize("logits", [np.zeros((2, 2)), 1 - np.eye(2), np.full((2, 2), np.nan)])
def test_useless_scores_still_give_a_positive_temperature(logits):
    assert 0 < fit_temperature(logits, [0, 1]) < np.inf
