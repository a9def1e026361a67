"""Cross-validating an estimator on a mask's columns: by a fast path where there is one."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.base import BaseEstimator, clone
from sklearn.metrics import check_scoring
from sklearn.model_selection import cross_validate
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC
from sklearn.utils import _safe_indexing

from selection.classifiers import steps_of
from selection.costs import Mask
from selection.folds import Folds, Indices, has_classes
from selection.nearest import NearestNeighbour
from selection.svm import SupportVectors

Judge = Callable[[Indices, int], NearestNeighbour | SupportVectors]

SOFTNESS = 0.15
"""An answer counts as fairly sure once its margin is this share of the median margin."""
MOST_SVM_CLASSES = 40
"""The fast SVM holds a decision for every row and pair of classes."""
FLOAT32_RANGE = 1e12
"""Unscaled values beyond this, or all below its inverse, do not survive squaring in float32."""


@dataclass(frozen=True)
class Validation:
    """Means over the folds."""

    score: float
    smooth: float
    """From a fast path, a score that also rises with the margin of each answer; else `score`."""
    recall: float
    """The mean over classes; NaN unless asked for or free."""


def make_validator(
    estimator: BaseEstimator,
    x: Any,
    y: NDArray[Any],
    folds: Folds,
    scoring: Any = None,
    recall: bool = False,
) -> Callable[[Mask], Validation]:
    """A picklable function whose `score` is the mean of scikit-learn's `cross_val_score`."""
    *scalers, model = steps_of(estimator)
    if (
        scoring in (None, "accuracy", "balanced_accuracy")
        and len(scalers) <= 1
        and all(is_plain_scaler(scaler) for scaler in scalers)
        and isinstance(x, np.ndarray)
        and has_classes(estimator, y)
        and np.isfinite(x).all()
        and (judge := fast_judge(model, bool(scalers), x, y, folds))
    ):
        balanced = scoring == "balanced_accuracy"
        return FastValidator(estimator, scalers, judge, x, y, folds, balanced)
    scorers = {"score": check_scoring(estimator, scoring)}
    if recall:
        scorers["recall"] = "balanced_accuracy"
    return partial(validate_plainly, estimator, x, y, folds, scorers)


def is_plain_scaler(step: Any) -> bool:
    """Whether a pipeline step is a standard or min-max scaler with its default settings."""
    kind = type(step)
    return kind in (StandardScaler, MinMaxScaler) and step.get_params() == kind().get_params()


def fast_judge(
    model: BaseEstimator, scaled: bool, x: NDArray[Any], y: NDArray[Any], folds: Folds
) -> Judge | None:
    """The fast form of `model`, if it has one that gives the same answers on this data."""
    classes, largest = len(np.unique(y)), max(float(x.max()), -float(x.min()))
    if classes < 2 or not (scaled or 1 / FLOAT32_RANGE < largest < FLOAT32_RANGE):
        return None
    if type(model) is KNeighborsClassifier:
        euclidean = model.metric == "euclidean" or (model.metric == "minkowski" and model.p == 2)
        plain = model.weights in ("uniform", "distance") and not model.metric_params
        return NearestNeighbour if model.n_neighbors == 1 and euclidean and plain else None
    if (
        type(model) is SVC
        and model.kernel in ("linear", "poly", "rbf")
        and model.degree >= 1
        and model.coef0 >= 0
        and (model.class_weight, model.max_iter, model.break_ties) == (None, -1, False)
        and classes <= MOST_SVM_CLASSES
        and all(len(np.unique(y[fit])) == classes for fit, _ in folds)
        and (scaled or looks_scaled(x))
    ):
        return partial(SupportVectors, model=model)
    return None


def looks_scaled(x: NDArray[Any]) -> bool:
    """Wide columns, or ones far from zero, make a kernel whose differences float32 cannot hold."""
    spread = x.std(axis=0)
    return bool((spread <= 3).all() and (np.abs(x.mean(axis=0)) <= 10 * spread).all())


def validate_plainly(
    estimator: BaseEstimator, x: Any, y: NDArray[Any], folds: Folds, scorers: Any, mask: Mask
) -> Validation:
    """Fit and score the estimator itself on every fold."""
    kept = _safe_indexing(x, np.flatnonzero(mask), axis=1)
    scores = cross_validate(estimator, kept, y, cv=folds, scoring=scorers, error_score="raise")
    score = float(scores["test_score"].mean())
    return Validation(score, score, float(np.mean(scores.get("test_recall", np.nan))))


class FastValidator:
    """Scales each fold as the pipeline would, and has a judge answer its validation rows.

    Rows too close for the judge's arithmetic go to the real estimator, so the score is the same.
    """

    def __init__(
        self,
        estimator: BaseEstimator,
        scalers: list[Any],
        judge: Judge,
        x: NDArray[Any],
        y: NDArray[Any],
        folds: Folds,
        balanced: bool,
    ) -> None:
        self.estimator, self.judge, self.folds, self.balanced = estimator, judge, folds, balanced
        # One feature a row, since every mask gathers whole features.
        self.columns = np.ascontiguousarray(x.T, dtype=np.result_type(x.dtype, np.float32))
        classes, self.labels = np.unique(y, return_inverse=True)
        self.classes = len(classes)
        self.by_class = [fit[np.argsort(self.labels[fit], kind="stable")] for fit, _ in folds]
        centred = judge is NearestNeighbour
        self.scalings = [scaling(scalers, self.columns.T[fit], centred) for fit, _ in folds]

    def __call__(self, mask: Mask) -> Validation:
        kept = np.ascontiguousarray(self.columns[mask].T)
        judge = self.judge(self.labels, self.classes)
        right, margins = [], []
        for (fit, val), by_class, (shift, scale) in zip(
            self.folds, self.by_class, self.scalings, strict=True
        ):
            scaled = kept - shift[mask]
            scaled *= scale[mask]
            answers, leads, doubt = judge.judge(scaled, by_class, val)
            if doubt.any():
                referee = clone(self.estimator).fit(kept[fit], self.labels[fit])
                answers[doubt] = referee.predict(kept[val])[doubt]
            right.append(answers == self.labels[val])
            margins.append(leads)
        # Margins shrink as features are added: against a fixed scale, fewer would always win.
        margin = np.concatenate(margins, dtype=np.float64)
        sureness = expit(margin / (SOFTNESS * np.median(np.abs(margin)) or 1))
        score, recall = (self._mean(right, balanced) for balanced in (self.balanced, True))
        ends = np.cumsum([len(val) for _, val in self.folds])
        return Validation(score, self._mean(np.split(sureness, ends[:-1]), self.balanced), recall)

    def _mean(self, marks: list[NDArray[Any]], balanced: bool) -> float:
        """The mean of each fold's mean mark; if `balanced`, with every class weighing the same."""
        truths = (self.labels[val] for _, val in self.folds)
        weights = (1 / np.bincount(truth)[truth] if balanced else None for truth in truths)
        return float(
            np.mean([np.average(m, weights=w) for m, w in zip(marks, weights, strict=True)])
        )


def scaling(
    scalers: list[Any], rows: NDArray[np.floating], centred: bool
) -> tuple[NDArray[np.floating], NDArray[np.floating]]:
    """Shift and scale such that `(rows - shift) * scale` is what the scaler, if any, would give.

    Distances ignore a shift, so for them `centred` picks the one that loses least to rounding.
    """
    shift, scale = np.zeros(rows.shape[1]), np.ones(rows.shape[1])
    for scaler in scalers:
        fitted = clone(scaler).fit(rows)
        if isinstance(fitted, MinMaxScaler):
            shift, scale = -fitted.min_ / fitted.scale_, fitted.scale_
        else:
            shift, scale = fitted.mean_, 1 / fitted.scale_
    if centred:
        shift = rows.mean(axis=0, dtype=np.float64)
    return shift.astype(rows.dtype), scale.astype(rows.dtype)
