"""What a search must beat: all features, an ANOVA ranking and random masks of the same size."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator

from selection.costs import Mask
from selection.fitness import MaskFitness
from selection.folds import Folds
from selection.ranking import anova_ranking


def baseline_masks(
    features: NDArray[Any], labels: NDArray[Any], kept: int, seed: int = 0, random: int = 5
) -> dict[str, list[Mask]]:
    """The masks `all`, `anova` and `random`, the last two with `kept` features."""
    rng, pool = np.random.default_rng(seed), features.shape[1]
    return {
        "all": [np.ones(pool, dtype=bool)],
        "anova": [anova_ranking(features, labels).argsort() < kept],
        "random": [rng.permutation(pool) < kept for _ in range(random)],
    }


def compare_masks(
    mask: Mask,
    features: NDArray[Any],
    labels: NDArray[Any],
    folds: Folds,
    test_features: NDArray[Any],
    test_labels: NDArray[Any],
    classifier: str | BaseEstimator = "nearest",
    seed: int = 0,
) -> list[dict[str, Any]]:
    """The `name`, `kept`, `validation` and `test` accuracy of the chosen mask and the baselines.

    For the test, each is fitted on all of `features`. Only `test` is a fair comparison, since the
    chosen mask was chosen for its validation score.
    """
    mask = np.asarray(mask, dtype=bool)
    validation = MaskFitness(features, labels, folds, classifier, seed=seed)
    fit, held_out = np.split(np.arange(len(labels) + len(test_labels)), [len(labels)])
    together = np.concatenate([features, test_features]), np.concatenate([labels, test_labels])
    test = MaskFitness(*together, [(fit, held_out)], classifier, max_rows=None)
    rivals = {"chosen": [mask], **baseline_masks(features, labels, int(mask.sum()), seed)}
    return [
        {
            "name": name,
            "kept": int(masks[0].sum()),
            "validation": float(np.mean([validation.accuracy(each) for each in masks])),
            "test": float(np.mean([test.accuracy(each) for each in masks])),
        }
        for name, masks in rivals.items()
    ]
