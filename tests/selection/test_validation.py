import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.model_selection import LeaveOneGroupOut, StratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import RobustScaler, StandardScaler
from sklearn.svm import SVC

from selection import make_classifier
from selection.svm import SupportVectors
from selection.validation import FastValidator, make_validator

FAST = {
    "nearest": make_classifier("nearest"),
    "nearest_minmax": make_classifier("nearest", "minmax"),
    "nearest_bare": KNeighborsClassifier(1),
    "cubic": make_classifier("cubic_svm"),
    "cubic_minmax": make_classifier("cubic_svm", "minmax"),
    "linear": make_classifier("linear_svm"),
    "gaussian_bare": SVC(C=10),
}


@pytest.fixture(autouse=True)
def active_set_on_small_tables(monkeypatch):
    monkeypatch.setattr("selection.svm.LEAST_VALUES_A_CLASS", 0)


def assert_same_score(estimator, x, y, folds, masks, scoring=None):
    validate = make_validator(estimator, x, y, folds, scoring)
    assert isinstance(validate, FastValidator)
    for mask in masks:
        expected = cross_val_score(estimator, x[:, mask], y, cv=folds, scoring=scoring).mean()
        assert validate(mask).score == pytest.approx(expected, abs=1e-12)
        assert 0 <= validate(mask).smooth <= 1


def some_masks(columns, sizes):
    return [np.random.default_rng(size).permutation(columns) < size for size in sizes]


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("name", FAST)
def test_fast_score_equals_grouped_cross_validation(blobs, name, classes):
    x, y, _, folds = blobs(classes=classes, seed=classes)
    assert_same_score(FAST[name], x, y, folds, some_masks(20, [1, 6, 14, 20]))


@pytest.mark.parametrize("name", ["nearest", "nearest_bare", "cubic"])
@pytest.mark.parametrize("load", [load_digits, load_breast_cancer])
def test_ties_constant_columns_and_mixed_scales(name, load):
    x, y = (part[:500] for part in load(return_X_y=True))
    folds = list(StratifiedKFold(2).split(x, y))
    assert_same_score(FAST[name], x, y, folds, some_masks(x.shape[1], [2, 25]))


@pytest.mark.parametrize("name", ["nearest", "cubic"])
def test_copies_with_other_labels_text_labels_and_a_large_offset(blobs, name):
    x, y, _, folds = blobs()
    x[150:180] = x[3:33]
    labels = np.array(["rust", "scab", "blight"])[y]
    assert_same_score(FAST[name], x + 1e7, labels, folds, some_masks(20, [12]))


@pytest.mark.filterwarnings("ignore:y_pred contains classes")
def test_balanced_accuracy_with_a_class_missing_from_a_fold(blobs):
    x, y, groups, _ = blobs()
    y[groups == 0] = 3
    folds = list(LeaveOneGroupOut().split(x, y, groups % 4))
    assert_same_score(FAST["nearest"], x, y, folds, some_masks(20, [9]), "balanced_accuracy")


@pytest.mark.parametrize("classes", [2, 4])
def test_active_set_reaches_the_optimum_of_libsvm(blobs, classes):
    x, y, _, folds = blobs(classes=classes)
    x = StandardScaler().fit_transform(x).astype(np.float32)
    judge = SupportVectors(y, classes, make_classifier("cubic_svm")[-1])
    for fit, val in folds:
        _, margins, _ = judge.judge(x, fit, val)
        assert judge.settles
        exact = SupportVectors(y, classes, SVC(kernel="poly", coef0=1, gamma="auto", tol=1e-7))
        exact.settles = False
        np.testing.assert_allclose(margins, exact.judge(x, fit, val)[1], atol=1e-3)


@pytest.mark.parametrize(
    "estimator",
    [
        KNeighborsClassifier(3),
        KNeighborsClassifier(1, p=1),
        SVC(class_weight={0: 9}),
        make_pipeline(RobustScaler(), KNeighborsClassifier(1)),
        make_pipeline(StandardScaler(with_std=False), SVC()),
    ],
)
def test_other_estimators_are_fitted_as_they_are(blobs, estimator):
    x, y, _, folds = blobs(rows=90)
    validate = make_validator(estimator, x, y, folds)
    assert not isinstance(validate, FastValidator)
    assert validate(np.ones(20, bool)).score == cross_val_score(estimator, x, y, cv=folds).mean()


@pytest.mark.parametrize("name", ["nearest", "cubic"])
def test_smooth_score_tells_perfect_masks_apart(blobs, name):
    x, y, _, folds = blobs(classes=2, columns=5)
    signs = 2 * y[:, None] - 1
    table = np.c_[signs * (1 + 0.1 * np.abs(x[:, :2])), signs * (0.3 + np.abs(x[:, 2:4]))]
    validate = make_validator(FAST[name], table, y, folds)
    wide, narrow = validate(np.arange(4) < 2), validate(np.arange(4) >= 2)
    assert wide.score == narrow.score == 1
    assert wide.smooth > narrow.smooth


@pytest.mark.slow
@pytest.mark.parametrize("name", ["nearest", "cubic"])
def test_fast_score_equals_cross_validation_at_full_size(blobs, name):
    x, y, _, folds = blobs(rows=2400, columns=400, classes=4, gap=2)
    assert_same_score(FAST[name], x.astype(np.float32), y, folds, some_masks(400, [60, 200, 400]))
