"""Rankings of features, best first, from which the tuned searches start.

A feature's own F statistic ranks a hundred copies of one good feature first. Elimination judges
each feature beside those that remain, so the head of its ranking works well together.
"""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, is_classifier
from sklearn.feature_selection import f_classif, f_regression
from sklearn.linear_model import ridge_regression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from selection.classifiers import as_estimator, steps_of
from selection.folds import MAX_ROWS, Indices, has_classes, thin_rows

Table = NDArray[np.float32]

WIDE = 1000
"""A round drops a tenth of the remaining features, or three tenths of more than this many."""
RIDGE = 0.1
QUERIES = 768
"""The rows whose neighbours are weighed in one round."""
WIDTH = 0.15
"""A neighbour weighs e times less for this much more squared distance per feature."""


def anova_ranking(features: Any, targets: NDArray[Any], classes: bool = True) -> Indices:
    """By each feature's own F statistic, against classes or against a number."""
    # Constant features have no F: they go last.
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        statistic, _ = (f_classif if classes else f_regression)(features, targets)
    return np.argsort(-np.nan_to_num(statistic, nan=-1), kind="stable")


def rank_features(
    features: Any,
    labels: NDArray[Any],
    groups: NDArray[Any] | None = None,
    classifier: str | BaseEstimator = "nearest",
    seed: int = 0,
) -> Indices:
    """Feature indices, best first for `classifier`. It learns from every row that it is given."""
    estimator, rng = as_estimator(classifier), np.random.default_rng(seed)
    labels = np.asarray(labels)
    classes = has_classes(estimator, labels)
    if issparse(features):
        return anova_ranking(features, labels.reshape(len(labels), -1)[:, 0], classes)
    rows = thin_rows(labels if classes else np.zeros(len(labels)), MAX_ROWS, rng)
    table, labels = standardised(np.asarray(features)[rows]), labels[rows]
    targets = labels.reshape(len(rows), -1)
    if is_classifier(estimator):
        targets = OneHotEncoder(sparse_output=False).fit_transform(targets)
    by_ridge = partial(ridge_worth, standardised(targets))
    if not classes:
        return eliminate(table, by_ridge, memory=0)

    groups = rows if groups is None else np.asarray(groups)[rows]
    by_neighbours = partial(neighbour_worth, numbered(labels), numbered(groups), rng)
    near = eliminate(table, by_neighbours, memory=0.5)
    if isinstance(steps_of(estimator)[-1], KNeighborsClassifier):
        return near
    # Taking from both in turn serves linear models and those that need interactions.
    places = np.minimum(eliminate(table, by_ridge, memory=0).argsort(), near.argsort() + 0.5)
    return np.argsort(places)


def numbered(names: NDArray[Any]) -> NDArray[np.int16]:
    """A small integer for each distinct name, which is quick to compare."""
    return np.unique(names, return_inverse=True)[1].astype(np.int16)


def standardised(values: NDArray[Any]) -> Table:
    """Columns of mean 0 and deviation 1, with missing values at the mean."""
    with np.errstate(all="ignore"):
        return np.nan_to_num(StandardScaler().fit_transform(values)).astype(np.float32)


def eliminate(table: Table, worth: Callable[[Table], Table], memory: float) -> Indices:
    """Drop the features of least worth, round by round. `memory` carries over earlier rounds."""
    varies = np.ptp(table, axis=0) > 0
    alive, dropped = np.flatnonzero(varies), [np.flatnonzero(~varies)]
    standing = np.zeros(table.shape[1])
    while len(alive) > 1:
        latest = worth(table.take(alive, axis=1))
        standing[alive] = memory * standing[alive] + latest / (latest.std() or 1)
        order = alive[np.argsort(-standing[alive], kind="stable")]
        alive, last = np.split(order, [int(len(order) * (0.7 if len(order) > WIDE else 0.9))])
        dropped.append(last)
    return np.concatenate([alive, *reversed(dropped)])


def ridge_worth(targets: Table, table: Table) -> Table:
    """Each feature's squared weights in a ridge regression."""
    weights = ridge_regression(table, targets, RIDGE * len(table), solver="cholesky")
    return np.square(np.atleast_2d(weights)).sum(axis=0)


def neighbour_worth(
    labels: NDArray[np.int16], groups: NDArray[np.int16], rng: np.random.Generator, table: Table
) -> Table:
    """How fast stretching each feature raises the chance that a near row has the right class.

    This is the gradient of neighbourhood components analysis. No row is near its own group.
    """
    queries, squares = rng.permutation(len(table))[:QUERIES], np.square(table)
    nearness = 2 * table[queries] @ table.T - squares.sum(axis=1)
    nearness /= WIDTH * table.shape[1]
    nearness[groups[queries, None] == groups] = -1e9
    nearness -= nearness.max(axis=1, keepdims=True)
    # The floor keeps out subnormal numbers, which are very slow to multiply.
    chances = np.exp(np.maximum(nearness, -25))
    chances /= chances.sum(axis=1, keepdims=True)
    same = labels[queries, None] == labels
    right = (chances * same).sum(axis=1, keepdims=True)
    # The 0.05 keeps a mislabelled row from outweighing the rest.
    pull = chances * (right - same) / (right + 0.05)
    return pull.sum(axis=0) @ squares - 2 * (table[queries] * (pull @ table)).sum(axis=0)
