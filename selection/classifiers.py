"""The leaf paper's table of classifiers (MATLAB's presets), each behind a scaler."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, clone
from sklearn.ensemble import BaggingClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC

from selection.folds import Folds

SCALERS = {"standard": StandardScaler, "minmax": MinMaxScaler}


def inverse_square(distances: NDArray[np.float64]) -> NDArray[np.float64]:
    """Neighbour weights of 1/d², finite even for an exact copy."""
    return 1 / np.maximum(distances, 1e-12) ** 2


CLASSIFIERS: dict[str, BaseEstimator] = {
    "linear_svm": SVC(kernel="linear"),
    "quadratic_svm": SVC(kernel="poly", degree=2, coef0=1, gamma="auto"),
    "cubic_svm": SVC(kernel="poly", degree=3, coef0=1, gamma="auto"),
    "gaussian_svm": SVC(kernel="rbf", gamma="auto"),
    "nearest": KNeighborsClassifier(1),
    "medium_knn": KNeighborsClassifier(10),
    "cosine_knn": KNeighborsClassifier(10, metric="cosine"),
    "weighted_knn": KNeighborsClassifier(10, weights=inverse_square),
    "bagged_trees": BaggingClassifier(n_estimators=30),
}
"""Unfitted classifiers by name. `nearest` is the paper's fine KNN."""


def make_classifier(
    name: str, scaling: Literal["standard", "minmax"] = "standard", seed: int = 0
) -> Pipeline:
    """A fresh pipeline of the steps `scale` and `classify`."""
    if name not in CLASSIFIERS:
        raise ValueError(f"classifier must be one of {', '.join(CLASSIFIERS)}, got {name!r}")
    if scaling not in SCALERS:
        raise ValueError(f"scaling must be one of {', '.join(SCALERS)}, got {scaling!r}")
    classifier = clone(CLASSIFIERS[name])
    if "random_state" in classifier.get_params():
        classifier.set_params(random_state=seed)
    return Pipeline([("scale", SCALERS[scaling]()), ("classify", classifier)])


def as_estimator(classifier: str | BaseEstimator) -> BaseEstimator:
    """The estimator itself, or the table's entry of that name."""
    return make_classifier(classifier) if isinstance(classifier, str) else classifier


def steps_of(estimator: BaseEstimator) -> list[Any]:
    """A pipeline's steps, or the estimator alone."""
    return [step for _, step in estimator.steps] if type(estimator) is Pipeline else [estimator]


def out_of_fold_scores(
    features: NDArray[Any],
    labels: NDArray[Any],
    folds: Folds,
    classifier: str | BaseEstimator,
    score: Callable[[Any, NDArray[Any]], NDArray[Any]],
) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """The validation rows, and their class scores [rows, classes] from fits that never saw them.

    `score(fitted, features)` gives one column per class of `fitted`. A fold whose fitting part
    lacks a class cannot score that class, and is left out.
    """
    classes = len(np.unique(labels))
    whole = [(fit, val) for fit, val in folds if len(np.unique(labels[fit])) == classes]
    if not whole:
        raise ValueError("no fold has every class in its fitting part")
    scores = [
        score(clone(as_estimator(classifier)).fit(features[fit], labels[fit]), features[val])
        for fit, val in whole
    ]
    return np.concatenate([val for _, val in whole]), np.concatenate(scores, dtype=np.float64)
