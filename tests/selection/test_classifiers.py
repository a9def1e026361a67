import numpy as np
import pytest
from sklearn.model_selection import cross_val_predict

from selection import CLASSIFIERS, make_classifier, out_of_fold_scores


def decisions(fitted, features):
    return fitted.decision_function(features)


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_every_classifier_learns_whatever_the_scale(blobs, name):
    x, y, _, [(fit, val), *_] = blobs(gap=4, columns=8)
    x[:, -1] *= 1e4
    assert make_classifier(name).fit(x[fit], y[fit]).score(x[val], y[val]) > 0.9


def test_out_of_fold_scores_come_from_fits_that_never_saw_the_row(blobs):
    x, y, _, folds = blobs()
    rows, scores = out_of_fold_scores(x, y, folds, "cubic_svm", decisions)
    svm = make_classifier("cubic_svm")
    expected = cross_val_predict(svm, x, y, cv=folds, method="decision_function")
    np.testing.assert_allclose(scores, expected[rows])


def test_a_fold_that_lacks_a_class_is_left_out(blobs):
    x, y, _, folds = blobs()
    y[folds[0][1][:3]] = 3
    rows, scores = out_of_fold_scores(x, y, folds, "cubic_svm", decisions)
    assert scores.shape == (len(folds[0][0]), 4) and set(rows) == set(folds[0][0])
