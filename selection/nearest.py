"""One nearest neighbour on a mask's columns, as float32 matrix products in small blocks."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from selection.folds import Indices

BLOCK = 256
"""Stored rows per product, so that a block of distances stays in the processor's cache."""
ROUNDING = 2e-6
"""A bound on the float32 error of a squared distance, as a share of the squared lengths."""


class NearestNeighbour:
    """Answers for the validation rows of one mask."""

    def __init__(self, labels: Indices, classes: int) -> None:
        self.labels, self.classes = labels, classes

    def judge(
        self, scaled: NDArray[np.floating], fit: Indices, val: Indices
    ) -> tuple[Indices, NDArray[np.floating], NDArray[np.bool_]]:
        """For each validation row: its answer, its true class's margin, and whether in doubt.

        `scaled` is [rows, kept], and `fit` is in order of class.
        """
        # With |s|² as one more column, a single product gives |s|² − 2 s·q.
        stored = np.empty((len(fit), scaled.shape[1] + 1), dtype=np.float32)
        stored[:, :-1] = scaled[fit]
        stored[:, -1] = np.einsum("ij,ij->i", stored[:, :-1], stored[:, :-1])
        queries = np.ones((stored.shape[1], len(val)), dtype=np.float32)
        queries[:-1] = -2 * scaled[val].T
        lengths = np.einsum("ij,ij->j", queries[:-1], queries[:-1]) / 4

        squares = np.full((self.classes, len(val)), np.inf, dtype=np.float32)
        for label, block in class_blocks(self.labels[fit]):
            np.minimum(squares[label], (stored[block] @ queries).min(axis=0), out=squares[label])
        squares = np.maximum(squares + lengths, 0)

        answers = squares.argmin(axis=0)
        first, second = np.partition(squares, 1, axis=0)[:2]
        doubt = second - first <= ROUNDING * (4 * lengths + second)
        truth = self.labels[val], np.arange(len(val))
        own = np.sqrt(squares[truth])
        squares[truth] = np.inf
        other = np.sqrt(squares.min(axis=0))
        # This is (other − own) / (other + own), but defined for zero and infinite distances.
        return answers, np.tan(np.arctan2(other, own) - np.pi / 4), doubt


def class_blocks(labels: Indices) -> Iterator[tuple[int, slice]]:
    """Slices of sorted `labels` that hold one class and at most `BLOCK` rows."""
    ends = np.cumsum(np.bincount(labels)).tolist()
    for label, (start, end) in enumerate(zip([0, *ends], ends, strict=False)):
        for at in range(start, end, BLOCK):
            yield label, slice(at, min(at + BLOCK, end))
