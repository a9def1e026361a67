"""How good a model's answers are, and how sure that score is."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn import metrics

_Z_95 = 1.959964


def score_predictions(
    labels: ArrayLike,
    probabilities: ArrayLike,
    classes: Sequence[str],
    groups: ArrayLike | None = None,
) -> dict[str, Any]:
    """Scores as plain JSON. Macro averages cover the classes that have photos.

    `confusion` has a row for each true class. A score that the photos cannot give is None.
    """
    truth, chances = np.asarray(labels), np.asarray(probabilities, np.float64)
    answers = chances.argmax(axis=1)
    right = answers == truth
    indices = np.arange(len(classes))
    precision, recall, f1, counts = metrics.precision_recall_fscore_support(
        truth, answers, labels=indices, zero_division=np.nan
    )
    present = counts > 0
    per_class = {
        name: {
            "photos": int(counts[index]),
            "precision": _defined(precision[index]),
            "recall": _defined(recall[index]),
            "f1": _defined(f1[index]) if present[index] else None,
            "auc": float(metrics.roc_auc_score(truth == index, chances[:, index]))
            if 0 < counts[index] < len(truth)
            else None,
        }
        for index, name in enumerate(classes)
    }
    members = np.arange(len(truth)) if groups is None else np.asarray(groups)
    return {
        "photos": len(truth),
        "groups": len(np.unique(members)),
        "accuracy": float(right.mean()),
        "interval": accuracy_interval(right, members),
        "macro_f1": float(f1[present].mean()),
        "balanced_accuracy": float(recall[present].mean()),
        "majority_share": float(counts.max() / len(truth)),
        "mean_confidence": float(chances.max(axis=1).mean()),
        "per_class": per_class,
        "confusion": metrics.confusion_matrix(truth, answers, labels=indices).tolist(),
    }


def accuracy_interval(right: NDArray[np.bool_], groups: NDArray[Any]) -> list[float]:
    """Wilson's 95% interval, on the number of independent photos that the groups amount to.

    Photos of one leaf tend to be wrong together. A few errors cannot show how strongly, so the
    estimate starts from one imagined group that is wholly wrong. With no errors each group then
    counts once, and with one photo a group this is the plain interval.
    """
    _, members, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    accuracy = float(right.mean())
    typical_size = (sizes**2).sum() / len(right)
    between_groups = ((np.bincount(members, right) - accuracy * sizes) ** 2).sum()
    if_independent = len(right) * accuracy * (1 - accuracy)
    design_effect = (between_groups + typical_size**2) / (if_independent + typical_size)
    spread = _Z_95**2 * max(1.0, design_effect) / len(right)
    centre = (accuracy + spread / 2) / (1 + spread)
    half = np.sqrt(spread * accuracy * (1 - accuracy) + spread**2 / 4) / (1 + spread)
    return [float(np.clip(centre - half, 0, accuracy)), float(np.clip(centre + half, accuracy, 1))]


def _defined(score: float) -> float | None:
    return None if np.isnan(score) else float(score)
