import numpy as np
import pytest
from scipy.special import softmax
from sklearn import metrics

from pipelines.studies.scores import confusions, measure, summarised, where


@pytest.mark.parametrize("seed", range(6))
def test_measures_are_scikit_learns(seed):
    rng, count = np.random.default_rng(seed), 2 + seed % 3
    labels = rng.permutation(np.arange(70) ** 2 % 11 % count)
    labels[:count] = range(count)
    scores = rng.normal(size=(70, count)) + np.eye(count)[labels]
    answers, chances = scores.argmax(axis=1), softmax(scores, axis=1)
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        labels, answers, average="macro"
    )
    negatives = metrics.multilabel_confusion_matrix(labels, answers)[:, 0]
    specificity = np.mean(negatives[:, 0] / negatives.sum(axis=1))
    expected = {
        "accuracy": metrics.accuracy_score(labels, answers),
        "precision": precision,
        "recall": recall,
        "f1": f1,
        "specificity": specificity,
        "false_positive_rate": 1 - specificity,
        "kappa": metrics.cohen_kappa_score(labels, answers),
        "auc": metrics.roc_auc_score(np.eye(count)[labels], chances),
        "accuracy of a": np.mean(answers[labels == 0] == 0),
    }
    measured = measure(labels, scores, "abcd"[:count])
    assert {key: measured[key] for key in expected} == pytest.approx(expected)


def test_what_a_fold_of_one_class_cannot_tell_is_left_empty():
    measured = measure(np.zeros(4, int), np.array([[1.0, 0]] * 4), ["a", "b"])
    assert measured["accuracy"] == 1
    assert {measured[key] for key in ("kappa", "auc", "specificity", "accuracy of b")} == {None}


def test_folds_are_summarised_as_mean_and_deviation():
    rows = [
        {"model": "b", "fold": 1, "f1": 0.8, "auc": None, "confusion": [[1]]},
        {"model": "a", "fold": 1, "f1": 0.5, "auc": 0.5, "confusion": [[5]]},
        {"model": "b", "fold": 2, "f1": 1.0, "auc": 0.7, "confusion": [[2]]},
    ]
    first, second = summarised(rows, ["model"], "fold")
    assert first == pytest.approx(
        {"model": "b", "folds": 2, "f1": 0.9, "f1 sd": 0.02**0.5, "auc": 0.7, "auc sd": None}
    )
    assert (second["folds"], second["f1 sd"]) == (1, None)
    assert where(rows, model="b", fold=2) == rows[2:]
    assert confusions(rows, "model")["b"].tolist() == [[3]]
