import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import check_estimator

from features.errors import InputError
from features.fusion import ParallelPriorityFusion


def test_the_worked_example():
    fusion = ParallelPriorityFusion(widths=(3, 2))
    assert fusion.fit_transform([[1, 1, 2, 3, 0.2]]).tolist() == [[3, 2]]
    assert fusion.columns_.tolist() == [3, 2]
    assert fusion.entropy_ == pytest.approx(0.9808, abs=1e-4)


def test_pairs_are_listed_larger_mean_first_and_keep_their_names():
    table = pd.DataFrame([[5, 9, 0, 6, 8, 0]], columns=["a0", "a1", "a2", "b0", "b1", "b2"])
    fusion = ParallelPriorityFusion().fit(table)
    assert fusion.get_feature_names_out().tolist() == ["b0", "a0", "a1", "b1"]


@pytest.mark.parametrize("seed", range(5))
def test_new_rows_get_the_columns_chosen_in_fitting(seed):
    rng = np.random.default_rng(seed)
    widths = rng.integers(1, 20, rng.integers(1, 4)).tolist()
    fitted, new = rng.exponential(size=(2, 6, sum(widths)))
    fusion = ParallelPriorityFusion(widths).fit(fitted)
    assert set(fusion.columns_) == set(np.flatnonzero(fitted.mean(axis=0) >= fitted.mean()))
    assert np.array_equal(fusion.transform(new), new[:, fusion.columns_])


@pytest.mark.parametrize("value", [0.0, 0.1])
def test_equal_columns_are_all_kept(value):
    assert ParallelPriorityFusion().fit_transform(np.full((2, 3), value)).shape == (2, 3)


def test_widths_must_cover_the_features():
    with pytest.raises(InputError, match="add up to the 4 features"):
        ParallelPriorityFusion(widths=(3, 2)).fit(np.ones((2, 4)))


def test_it_is_a_scikit_learn_estimator():
    results = check_estimator(ParallelPriorityFusion(), on_skip=None)
    assert {result["status"] for result in results} <= {"passed", "skipped"}
