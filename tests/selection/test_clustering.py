import numpy as np
import pytest
from sklearn.utils.estimator_checks import check_estimator

from selection import ClusterRefinement


@pytest.mark.filterwarnings("ignore")
def test_estimator_checks():
    assert sum(check["status"] == "passed" for check in check_estimator(ClusterRefinement())) > 40


def test_keeps_the_core_of_both_clusters_and_the_smaller_share_on_a_tie():
    rng, labels = np.random.default_rng(0), np.arange(200) % 4
    noise = np.tile(np.repeat([0.05, 0.3], 5), 2)
    x = np.repeat(np.c_[labels // 2, labels % 2], 10, axis=1) + noise * rng.normal(size=(200, 20))
    refined = ClusterRefinement().fit(x, labels, groups=np.arange(200) // 8)
    assert refined.accuracies_[0.5] == refined.accuracies_[1.0] == 1
    assert refined.share_ == 0.5
    np.testing.assert_array_equal(refined.support_, noise == 0.05)
