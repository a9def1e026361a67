import numpy as np
import pytest
from sklearn.model_selection import StratifiedGroupKFold


@pytest.fixture
def blobs():
    """Makes (features, labels, groups, folds): overlapping classes in the first five columns."""

    def make(rows=300, columns=20, classes=3, seed=0, gap=1.2):
        rng = np.random.default_rng(seed)
        groups = np.arange(rows) // 3
        labels = groups % classes
        features = rng.normal(size=(rows, columns)) + 0.3 * rng.normal(size=(rows, columns))[groups]
        features[:, :5] += gap * rng.normal(size=(classes, 5))[labels]
        splitter = StratifiedGroupKFold(3, shuffle=True, random_state=seed)
        return features, labels, groups, list(splitter.split(features, labels, groups))

    return make
