"""The fitness of a mask: how well it validates first, and what it costs second."""

import math
from collections.abc import Sequence
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import _safe_indexing

from nas.search.optimizer import Candidate, Score
from selection.classifiers import as_estimator
from selection.costs import DeviceCost, Mask
from selection.folds import MAX_ROWS, Folds, has_classes, thin_folds
from selection.validation import make_validator

Objective = Literal["tuned", "accuracy", "recall_per_feature"]

FEATURE_PENALTY = 0.0005
"""The share of its score that a mask may lose for keeping half as many features."""
COST_PENALTY = 0.001
"""The share of its score that a mask may lose for costing half as much on the device."""


class MaskFitness:
    """Scores batches of masks over `features` [rows, columns] by cross-validation on `folds`.

    Each score has the metrics `accuracy` (or whatever `scoring` measures), `kept` and `cost`.
    The objective `accuracy` is the leaf paper's, and `recall_per_feature` the scab paper's.
    With more than `max_rows` rows, a subsample drawn from `seed` stands in for them.
    """

    def __init__(
        self,
        features: Any,
        labels: NDArray[Any],
        folds: Folds,
        classifier: str | BaseEstimator = "nearest",
        *,
        costs: DeviceCost | None = None,
        objective: Objective = "tuned",
        scoring: Any = None,
        feature_penalty: float = FEATURE_PENALTY,
        cost_penalty: float = COST_PENALTY,
        max_rows: int | None = MAX_ROWS,
        seed: int = 0,
    ) -> None:
        if objective not in get_args(Objective):
            raise ValueError(f"objective must be one of {get_args(Objective)}, got {objective!r}")
        if features.shape[0] != len(labels):
            raise ValueError(f"got {features.shape[0]} rows of features and {len(labels)} labels")
        for name, penalty in (("feature_penalty", feature_penalty), ("cost_penalty", cost_penalty)):
            if not 0 <= penalty < math.inf:
                raise ValueError(f"{name} must be 0 or more, got {penalty}")
        if max_rows is not None and max_rows < 2:
            raise ValueError(f"max_rows must be at least 2, got {max_rows}")
        if not folds or not all(len(fit) and len(val) for fit, val in folds):
            raise ValueError("every fold needs rows to fit on and rows to validate on")
        estimator, labels = as_estimator(classifier), np.asarray(labels)
        numbers = np.arange(len(labels))
        folds = [(numbers[fit], numbers[val]) for fit, val in folds]
        classes = np.zeros_like(numbers)
        if has_classes(estimator, labels):
            classes = np.unique(labels, return_inverse=True)[1]
        # Rows outside every fold, such as test photos, are dropped here and never seen again.
        rows, folds = thin_folds(folds, classes, max_rows or len(labels), seed)
        if not folds:
            raise ValueError(f"max_rows={max_rows} leaves no fold with rows on both sides")
        if len(rows) < len(labels):
            features, labels = _safe_indexing(features, rows), labels[rows]
        self.rows = rows
        self.costs, self.objective = costs, objective
        self.feature_penalty, self.cost_penalty = feature_penalty, cost_penalty
        recall = objective == "recall_per_feature"
        self.validate = make_validator(estimator, features, labels, folds, scoring, recall)

    def __call__(self, candidates: Sequence[Candidate]) -> list[Score]:
        return [self.score(candidate.genes) for candidate in candidates]

    def accuracy(self, mask: Mask) -> float:
        """The mean of scikit-learn's `cross_val_score` on the mask's columns."""
        return self.validate(np.asarray(mask, dtype=bool)).score

    def score(self, genes: Mask | Sequence[int]) -> Score:
        """The fitness and metrics of one mask, or a failure if the estimator refuses it."""
        mask = np.asarray(genes, dtype=bool)
        kept = int(mask.sum())
        if not kept:
            return Score.failure("the mask keeps no feature")
        try:
            validation = self.validate(mask)
        except ValueError as error:
            return Score.failure(str(error))
        cost = self.costs(mask) if self.costs else 0.0
        if self.objective == "accuracy":
            fitness = validation.score
        elif self.objective == "recall_per_feature":
            fitness = validation.recall / kept
        else:
            penalty = self.feature_penalty * math.log2(kept)
            if self.costs and cost:
                penalty += self.cost_penalty * math.log2(cost / self.costs(np.ones_like(mask)))
            # In proportion to the score, since a scorer may be in any unit.
            fitness = validation.smooth - abs(validation.smooth) * penalty
        return Score(fitness, {"accuracy": validation.score, "kept": kept, "cost": cost})
