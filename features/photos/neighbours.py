"""Approximate nearest neighbours, the same on every run."""

import cv2
import numpy as np


class Neighbours:
    """Randomised k-d trees over float32 rows. Several threads may search at once."""

    def __init__(self, vectors: np.ndarray) -> None:
        self._rows = len(vectors)
        cv2.setRNGSeed(0)
        self._index = cv2.flann.Index(vectors, {"algorithm": 1, "trees": 2})

    def nearest(
        self, queries: np.ndarray, count: int, effort: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Row numbers and squared distances, `[queries, count]`, after looking at `effort` rows."""
        return self._index.knnSearch(queries, min(count, self._rows), params={"checks": effort})
