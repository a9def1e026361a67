"""The leaf paper's last step: keep the columns that lie nearest the centres of two clusters."""

import math
import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from selection.costs import Mask
from selection.fitness import MaskFitness
from selection.folds import make_folds
from selection.ranking import standardised

TENTHS = range(5, 11)


class ClusterRefinement(SelectorMixin, BaseEstimator):
    """Clusters the standardised columns in two, and keeps the nearest share of each cluster.

    Of the shares 0.5, 0.6 … 1, the one with the least 1-NN error under `cv` is kept, the smaller on
    a tie. After `fit`: `support_`, `share_`, and `accuracies_` by share.
    """

    def __init__(self, cv: Any = None, random_state: int | None = 0) -> None:
        self.cv = cv
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Refine the columns of X (n_samples, n_features), keeping each group within one fold."""
        X, y = validate_data(self, X, y, ensure_min_samples=2)
        check_classification_targets(y)
        fitness = MaskFitness(X, y, make_folds(self.cv, X, y, groups, stratify=True), "nearest")
        columns = standardised(X[fitness.rows]).T
        means = KMeans(min(2, len(columns)), n_init=3, random_state=self.random_state)
        # Identical columns make one cluster, which does no harm.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            order = np.argsort(means.fit_transform(columns).min(axis=1), kind="stable")
        clusters = [order[means.labels_[order] == cluster] for cluster in range(2)]

        masks = {tenths / 10: np.zeros(len(columns), dtype=bool) for tenths in TENTHS}
        for tenths in TENTHS:
            for cluster in clusters:
                masks[tenths / 10][cluster[: math.ceil(tenths * len(cluster) / 10)]] = True
        self.accuracies_ = {share: fitness.accuracy(mask) for share, mask in masks.items()}
        self.share_ = max(masks, key=lambda share: round(self.accuracies_[share], 12))
        self.support_ = masks[self.share_]
        return self

    def _get_support_mask(self) -> Mask:
        check_is_fitted(self, "support_")
        return self.support_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
