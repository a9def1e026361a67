import numpy as np
import pytest

from selection import rank_features
from selection.ranking import anova_ranking


@pytest.mark.parametrize("classifier", ["nearest", "cubic_svm"])
def test_copies_of_one_feature_do_not_crowd_out_another(classifier):
    rng = np.random.default_rng(0)
    labels = np.arange(400) % 4
    x = rng.normal(size=(400, 60))
    x[:, :20] = 6 * (labels // 2)[:, None] + x[:, [0]] + 0.05 * x[:, :20]
    x[:, 40] += 3 * (labels % 2)
    x[:, 50] = 7
    ranking = rank_features(x, labels, classifier=classifier)
    assert sorted(ranking) == list(range(60))
    assert 40 in ranking[:3] and ranking[-1] == 50
    assert 40 not in anova_ranking(x, labels)[:20]


def test_a_feature_that_only_names_the_group_is_not_rewarded():
    rng = np.random.default_rng(0)
    groups = np.arange(400) // 10
    labels = groups % 2
    x = np.c_[rng.normal(size=(40, 6))[groups], rng.normal(size=400) + 1.5 * labels]
    assert rank_features(x, labels, groups)[0] == 6
    assert rank_features(x, labels)[0] != 6
