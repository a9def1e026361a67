"""Cross-validation folds as index arrays, and thinning them when there are too many rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, is_classifier
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, check_cv
from sklearn.utils.multiclass import type_of_target

Indices = NDArray[np.intp]
Folds = Sequence[tuple[Indices, Indices]]
"""For each fold, the rows to fit on and the rows to validate on."""

MAX_ROWS = 4000
"""Above this many rows, masks are scored and features ranked on a subsample."""


def has_classes(estimator: BaseEstimator, y: NDArray[Any]) -> bool:
    """Whether the task is to give each row one class."""
    return is_classifier(estimator) and type_of_target(y) in ("binary", "multiclass")


def make_folds(cv: Any, x: Any, y: NDArray[Any], groups: Any, stratify: bool) -> Folds:
    """The folds of a scikit-learn `cv` argument: by default 5, or as many as there can be.

    No group is ever on both sides of a fold.
    """
    if cv is None:
        largest_class = np.unique(y, return_counts=True)[1].max() if stratify else len(y)
        cv = int(np.clip(min(largest_class, len(y if groups is None else np.unique(groups))), 2, 5))
    if groups is None:
        return list(check_cv(cv, y, classifier=stratify).split(x, y))
    if isinstance(cv, int | np.integer):
        cv = (StratifiedGroupKFold if stratify else GroupKFold)(cv)
    folds = list(check_cv(cv).split(x, y, groups))
    codes = np.unique(groups, return_inverse=True)[1]
    if any(np.intersect1d(codes[fit], codes[val]).size for fit, val in folds):
        raise ValueError(
            "cv puts rows of one group on both sides of a fold: "
            "give a number of folds, or a splitter that uses groups, such as GroupKFold"
        )
    return folds


def thin_rows(strata: NDArray[Any], limit: int, rng: np.random.Generator) -> Indices:
    """At most `limit` random rows in order: one of each stratum, then all in proportion."""
    strata = np.unique(strata, return_inverse=True)[1]
    sizes = np.bincount(strata)
    order = np.lexsort((rng.random(len(strata)), strata))
    place = np.arange(len(strata)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return np.sort(order[np.argsort(place / sizes[strata[order]], kind="stable")[:limit]])


def thin_folds(folds: Folds, classes: Indices, limit: int, seed: int) -> tuple[Indices, Folds]:
    """At most `limit` of the rows that the folds use, and the folds renumbered for those rows.

    Each row keeps its side of every fold, so groups stay apart however large they are.
    """
    used = np.unique(np.concatenate([np.concatenate(fold) for fold in folds]))
    validated_in = np.full(len(classes), len(folds))
    for number, (_, val) in enumerate(folds):
        validated_in[val] = number
    strata = classes * (len(folds) + 1) + validated_in
    rows = used[thin_rows(strata[used], limit, np.random.default_rng(seed))]
    renumbered = np.full(len(classes), -1)
    renumbered[rows] = np.arange(len(rows))
    pairs = ((renumbered[fit], renumbered[val]) for fit, val in folds)
    thinned = [(fit[fit >= 0], val[val >= 0]) for fit, val in pairs]
    return rows, [(fit, val) for fit, val in thinned if len(fit) and len(val)]
