"""The leaf paper's Parallel Priority fusion, as a scikit-learn transformer."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from features.errors import InputError


class ParallelPriorityFusion(TransformerMixin, BaseEstimator):
    """Interleave blocks of features, larger mean first, and keep those of at least average mean.

    Give it features as the networks made them: standardising first makes every mean 0.

    Parameters
    ----------
    widths : sequence of int, optional
        The number of columns in each block, left to right. By default, two halves.

    Attributes
    ----------
    columns_ : ndarray of shape (n_features_out,)
        The input column that each output column is: `transform(X)` is `X[:, columns_]`.
    entropy_ : float
        The Rényi entropy (order 2) of the widest block's mean magnitudes. The paper pads narrower
        blocks with it; being constant, the padding is left out of the average and the output.

    Examples
    --------
    >>> ParallelPriorityFusion(widths=(3, 2)).fit_transform([[1, 1, 2, 3, 0.2]])
    array([[3., 2.]])
    """

    def __init__(self, widths: Sequence[int] | None = None) -> None:
        self.widths = widths

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Choose and order the columns of `X` (n_samples, n_features) by their means."""
        features = validate_data(self, X)
        blocks = self._blocks(features.shape[1])
        magnitudes = abs(features[:, max(blocks, key=len)]).mean(axis=0, dtype=np.float64)
        shares = magnitudes / magnitudes.sum() if magnitudes.any() else np.ones(1)
        self.entropy_ = float(-np.log(np.sum(shares**2)))

        means = features.mean(axis=0, dtype=np.float64)
        places = np.concatenate([np.arange(len(block)) for block in blocks])
        order = np.lexsort((-means, places))
        # Rounding can put the average of equal means above them all.
        self.columns_ = order[means[order] >= min(means.mean(), means.max())]
        return self

    def transform(self, X: ArrayLike) -> NDArray[Any]:
        """The fused features (n_samples, n_features_out)."""
        check_is_fitted(self)
        return validate_data(self, X, reset=False)[:, self.columns_]

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray[Any]:
        """The input names of the output columns."""
        return OneToOneFeatureMixin.get_feature_names_out(self, input_features)[self.columns_]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _blocks(self, count: int) -> list[NDArray[np.intp]]:
        if self.widths is None:
            return np.array_split(np.arange(count), 2)
        if sum(self.widths) != count or min(self.widths) < 1:
            raise InputError(
                f"widths must be positive and add up to the {count} features, got {self.widths}"
            )
        return np.split(np.arange(count), np.cumsum(self.widths)[:-1])
