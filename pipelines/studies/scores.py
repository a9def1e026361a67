"""The papers' measures for one set of answers, and their spread over folds or repeats."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from pipelines.report.metrics import score_predictions

Row = dict[str, Any]
TEST = "test photos (never seen)"


def measure(labels: NDArray[Any], scores: NDArray[Any], classes: Sequence[str]) -> Row:
    """Measures of class scores [photos, classes], as means over the classes that have photos."""
    scored = score_predictions(labels, softmax(scores.astype(np.float64), axis=1), classes)
    present = [each for each in scored["per_class"].values() if each["photos"]]
    areas = [each["auc"] for each in present if each["auc"] is not None]
    shares = np.array(scored["confusion"]) / len(labels)
    true, answered = shares.sum(axis=1), shares.sum(axis=0)
    mixed, chance = (true > 0) & (len(present) > 1), float(true @ answered)
    false_positives = (answered - shares.diagonal())[mixed] / (1 - true[mixed])
    return {
        "accuracy": scored["accuracy"],
        "precision": float(np.mean([each["precision"] or 0 for each in present])),
        "recall": scored["balanced_accuracy"],
        "f1": scored["macro_f1"],
        "specificity": float(1 - false_positives.mean()) if mixed.any() else None,
        "false_positive_rate": float(false_positives.mean()) if mixed.any() else None,
        "kappa": (scored["accuracy"] - chance) / (1 - chance) if mixed.any() else None,
        "auc": float(np.mean(areas)) if areas else None,
        **{f"accuracy of {name}": each["recall"] for name, each in scored["per_class"].items()},
        "confusion": scored["confusion"],
    }


def grouped(rows: Sequence[Row], *keys: str) -> dict[tuple[Any, ...], list[Row]]:
    """The rows by their values of `keys`, in order of first appearance."""
    groups: dict[tuple[Any, ...], list[Row]] = {}
    for row in rows:
        groups.setdefault(tuple(row[key] for key in keys), []).append(row)
    return groups


def where(rows: Sequence[Row], **wanted: Any) -> list[Row]:
    """The rows that have these values."""
    return grouped(rows, *wanted).get(tuple(wanted.values()), [])


def numbers(rows: Sequence[Mapping[str, Any]], column: str) -> list[float]:
    """A column, less the rows in which it is undefined."""
    return [row[column] for row in rows if row.get(column) is not None]


def summarised(rows: Sequence[Row], by: Sequence[str], over: str) -> list[Row]:
    """For each value of `by`: how many folds or repeats (`over`), and each mean and deviation."""
    table = []
    for names, group in grouped(rows, *by).items():
        line: Row = {**dict(zip(by, names, strict=True)), f"{over}s": len(group)}
        for column, first in group[0].items():
            if column not in (*by, over) and not isinstance(first, str | list | dict):
                values = numbers(group, column)
                line[column] = float(np.mean(values)) if values else None
                line[f"{column} sd"] = float(np.std(values, ddof=1)) if len(values) > 1 else None
        table.append(line)
    return table


def confusions(rows: Sequence[Row], by: str) -> dict[str, NDArray[Any]]:
    """Each model's confusion matrix, summed over its rows."""
    groups = grouped(rows, by).items()
    return {name: np.sum([row["confusion"] for row in group], axis=0) for (name,), group in groups}
