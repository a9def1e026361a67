import json

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.metrics import f1_score

from pipelines.report.metrics import accuracy_interval, score_predictions


def test_scores_match_scikit_learn():
    rng = np.random.default_rng(0)
    labels, chances = rng.integers(3, size=200), rng.dirichlet(np.ones(3), 200)
    scores = score_predictions(labels, chances, "abc")
    assert scores["macro_f1"] == pytest.approx(f1_score(labels, chances.argmax(1), average="macro"))
    assert np.sum(scores["confusion"], axis=1).tolist() == np.bincount(labels).tolist()
    assert np.trace(scores["confusion"]) / 200 == scores["accuracy"]


def test_absent_classes_give_valid_json_and_leave_the_means_alone():
    scores = score_predictions([0, 0], [[0.8, 0.1, 0.1], [0.1, 0.8, 0.1]], "abc")
    assert json.loads(json.dumps(scores, allow_nan=False)) == scores
    assert scores["per_class"]["c"]["recall"] is None
    assert scores["macro_f1"] == pytest.approx(2 / 3)


@pytest.mark.parametrize("right", [0, 1, 25, 49, 50])
def test_independent_photos_get_wilson_s_interval(right):
    expected = binomtest(right, 50).proportion_ci(method="wilson")
    found = accuracy_interval(np.arange(50) < right, np.arange(50))
    assert found == pytest.approx(list(expected), abs=1e-6)


@pytest.mark.parametrize("right", [30, 39, 40])
def test_groups_of_identical_answers_count_once(right):
    groups = np.repeat(np.arange(40), 8)
    expected = binomtest(right, 40).proportion_ci(method="wilson")
    assert accuracy_interval(groups < right, groups) == pytest.approx(list(expected), abs=1e-6)


@pytest.mark.parametrize("accuracy", [0.8, 0.97])
def test_the_interval_covers_the_truth_when_groups_err_together(accuracy):
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(40), 8)
    draws = rng.random((2000, 320)) < rng.beta(accuracy, 1 - accuracy, (2000, 40))[:, groups]
    low, high = np.array([accuracy_interval(draw, groups) for draw in draws]).T
    assert np.mean((low <= accuracy) & (accuracy <= high)) > 0.93
