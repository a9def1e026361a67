import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_matrix
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, StratifiedGroupKFold, cross_val_score
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from selection import ButterflySelector, GeneticSelector, RedDeerSelector, make_classifier

every_selector = pytest.mark.parametrize(
    "selector", [RedDeerSelector, ButterflySelector, GeneticSelector]
)
QUICK = {"population": 8, "generations": 2, "random_state": 0}


@every_selector
@pytest.mark.filterwarnings("ignore")
def test_estimator_checks(selector):
    results = check_estimator(selector(population=4, generations=1))
    assert sum(result["status"] == "passed" for result in results) > 40


@pytest.mark.slow
@every_selector
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("estimator", [None, "cubic_svm", GaussianNB(), LinearRegression()])
def test_estimator_checks_with_other_estimators(selector, estimator):
    results = check_estimator(selector(estimator, population=4, generations=1, variant="published"))
    assert sum(result["status"] == "passed" for result in results) > 40


@every_selector
def test_finds_an_interaction_that_no_single_column_shows(selector):
    x = np.random.default_rng(0).normal(size=(400, 24))
    fitted = selector(generations=5, random_state=0).fit(x, x[:, 7] * x[:, 19] > 0)
    assert fitted.get_support(indices=True).tolist() == [7, 19]
    assert len(fitted.history_) == fitted.n_evaluations_


@every_selector
def test_keeps_column_names_and_honours_max_features(selector, blobs):
    x, y, _, _ = blobs()
    frame = pd.DataFrame(x, columns=[f"é{column}" for column in range(20)])
    kept = selector(max_features=3, **QUICK).set_output(transform="pandas").fit_transform(frame, y)
    assert 1 <= kept.shape[1] <= 3 and set(kept.columns) <= set(frame.columns[:5])
    assert selector(max_features=0.1, **QUICK).fit(x, y).support_.sum() <= 2


@pytest.mark.parametrize(
    ("estimator", "scoring"), [(make_classifier("cubic_svm"), None), (GaussianNB(), "neg_log_loss")]
)
def test_best_score_is_the_grouped_cross_validation_score(blobs, estimator, scoring):
    x, y, groups, _ = blobs()
    fitted = RedDeerSelector(estimator, scoring=scoring, cv=3, **QUICK).fit(x, y, groups)
    scores = cross_val_score(
        estimator,
        fitted.transform(x),
        y,
        groups=groups,
        cv=StratifiedGroupKFold(3),
        scoring=scoring,
    )
    assert fitted.best_score_ == pytest.approx(scores.mean())


@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_a_splitter_that_would_leak_groups_is_refused(blobs):
    x, y, groups, _ = blobs()
    with pytest.raises(ValueError, match="one group on both sides"):
        RedDeerSelector(cv=KFold(shuffle=True, random_state=0)).fit(x, y, groups)


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_regression_in_any_unit(unit):
    x = np.random.default_rng(0).normal(size=(120, 12))
    y = unit * (x[:, 2] - x[:, 5] + 0.1 * np.random.default_rng(1).normal(size=120))
    selector = ButterflySelector(
        LinearRegression(), scoring="neg_mean_squared_error", cv=2, feature_penalty=0.1, **QUICK
    )
    assert selector.fit(x, y).get_support(indices=True).tolist() == [2, 5]


def test_sparse_counts_and_missing_values(blobs):
    x, y, _, _ = blobs(rows=120, gap=3)
    counts = csr_matrix(np.maximum(x, 0).round())
    assert GeneticSelector(MultinomialNB(), cv=2, **QUICK).fit(counts, y).best_score_ > 0.8
    x[::7, 1] = np.nan
    imputing = GeneticSelector(make_pipeline(SimpleImputer(), GaussianNB()), cv=2, **QUICK)
    assert imputing.fit(x, y).best_score_ > 0.8
    assert len(imputing.transform(x)) == 120


def test_masks_that_the_estimator_refuses_are_passed_over(blobs):
    x, y, _, _ = blobs(rows=60)
    needs_six = make_pipeline(PCA(6), GaussianNB())
    assert ButterflySelector(needs_six, cv=2, **QUICK).fit(x, y).support_.sum() >= 6
    with pytest.raises(ValueError, match="no mask could be scored: n_components=6"):
        ButterflySelector(needs_six, cv=2, max_features=5, **QUICK).fit(x, y)


def test_jobs_do_not_change_the_result(blobs):
    x, y, groups, _ = blobs(rows=1002)
    one, two = (RedDeerSelector(n_jobs=jobs, **QUICK).fit(x, y, groups) for jobs in (1, 2))
    np.testing.assert_array_equal(one.history_, two.history_)


def test_fitting_imports_neither_ray_nor_tensorflow():
    script = """
import sys, selection
assert "numpy" not in sys.modules
from sklearn.datasets import load_iris
selection.RedDeerSelector(generations=1).fit(*load_iris(return_X_y=True))
print(sorted({"ray", "tensorflow", "keras", "mlflow"} & set(sys.modules)))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.strip() == "[]", done.stderr
