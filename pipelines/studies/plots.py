"""The studies' figures. Make and save them within `report.plots.styled`."""

import math
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.metrics import precision_recall_curve, roc_curve

from pipelines.report.plots import CLASS_COLOURS, GREEN, ORANGE, short_name
from pipelines.studies.scores import Row, grouped, numbers

Array = NDArray[Any]
Line = tuple[Sequence[float] | Array, Sequence[float] | Array]
_MOST_NAMED = 12


def _panels(
    title: str, names: Sequence[str], columns: int = 3, size: tuple[float, float] = (3.7, 3.2)
) -> tuple[Figure, list[Axes]]:
    columns = min(columns, len(names))
    rows = math.ceil(len(names) / columns)
    shape = max(7.0, size[0] * columns), size[1] * rows + 0.6
    figure = Figure(figsize=shape, layout="constrained")
    figure.suptitle(title, x=0.01, ha="left", weight="bold")
    axes = [figure.add_subplot(rows, columns, place + 1) for place in range(len(names))]
    for panel, name in zip(axes, names, strict=True):
        panel.set_title(name, size=9.5, weight="normal")
    return figure, axes


def confusion_matrices(title: str, counts: Mapping[str, Array], classes: Sequence[str]) -> Figure:
    """One matrix a panel, with a row for each true class."""
    figure, axes = _panels(f"{title}: true class by answer", list(counts))
    for panel, matrix in zip(axes, counts.values(), strict=True):
        shares = matrix / np.maximum(matrix.sum(axis=1, keepdims=True), 1)
        panel.imshow(shares, cmap="Greens", vmin=0, vmax=1)
        panel.grid(False)
        if len(classes) <= _MOST_NAMED:
            names = [short_name(name) for name in classes]
            panel.set_xticks(range(len(names)), names, rotation=30, ha="right", size=8)
            panel.set_yticks(range(len(names)), names, size=8)
            for row, column in np.argwhere(matrix):
                colour = "white" if shares[row, column] > 0.6 else "black"
                panel.text(column, row, matrix[row, column], ha="center", va="center", c=colour)
    return figure


def box_plots(title: str, rows: Sequence[Row], by: str, measures: Sequence[str]) -> Figure:
    """A panel for each measure, with a box for each value of `by`."""
    groups = grouped(rows, by)
    figure, axes = _panels(title, measures, size=(3.9, 0.8 + 0.3 * len(groups)))
    for place, (panel, name) in enumerate(zip(axes, measures, strict=True)):
        panel.boxplot(
            [numbers(group, name) for group in groups.values()],
            orientation="horizontal",
            widths=0.6,
            tick_labels=["" if place % 3 else label for (label,) in groups],
            medianprops={"color": ORANGE, "linewidth": 2},
        )
        panel.locator_params(axis="x", nbins=4)
        panel.sharex(axes[0])
        panel.invert_yaxis()
    return figure


def learning_curves(curves: Mapping[str, Sequence[Sequence[Row]]]) -> Figure:
    """Each model's accuracy and loss by step: the mean of its folds, within one deviation."""
    panels = list(product(curves, ("accuracy", "loss")))
    names = [f"{model}: {measure}" for model, measure in panels]
    figure, axes = _panels("Learning curves", names, columns=4, size=(3.1, 2.4))
    for panel, (model, measure) in zip(axes, panels, strict=True):
        points = list(zip(*curves[model], strict=False))
        steps = [np.mean(numbers(point, "step")) for point in points]
        for label, prefix, colour in (("training", "", GREEN), ("held out", "val_", ORANGE)):
            values = np.array([numbers(point, prefix + measure) for point in points])
            mean, spread = values.mean(axis=1), values.std(axis=1)
            panel.plot(steps, mean, color=colour, label=label)
            panel.fill_between(steps, mean - spread, mean + spread, color=colour, alpha=0.2, lw=0)
        panel.set_xlabel("Step")
    axes[0].legend()
    return figure


def lines(title: str, panels: Mapping[tuple[str, str], Mapping[str, Line]]) -> Figure:
    """A panel for each pair of axis labels, each with the same named lines."""
    figure, axes = _panels(title, [""] * len(panels), size=(5.2, 3.6))
    for panel, ((x_label, y_label), named) in zip(axes, panels.items(), strict=True):
        for turn, line in enumerate(named.values()):
            lap, place = divmod(turn, len(CLASS_COLOURS) - 1)
            panel.plot(*line, color=CLASS_COLOURS[place], ls=("-", "--", ":")[lap % 3])
        panel.set(xlabel=x_label, ylabel=y_label)
    figure.legend(axes[-1].lines, list(named), loc="outside right center", fontsize=8)
    return figure


def roc_and_precision(
    title: str, labels: Array, scores: Mapping[str, Array], classes: Sequence[str]
) -> Figure:
    """Curves for the rarer of two classes; with more, for all classes' decisions pooled."""
    rarer = int(2 * labels.sum() <= len(labels))
    drawn = [rarer] if len(classes) == 2 else list(range(len(classes)))
    positive = short_name(classes[rarer]) if len(classes) == 2 else "all classes pooled"
    roc, precision = {}, {}
    for name, each in scores.items():
        truth, chances = np.eye(each.shape[1])[labels], softmax(each.astype(float), axis=1)
        pooled = truth[:, drawn].ravel(), chances[:, drawn].ravel()
        roc[name] = roc_curve(*pooled)[:2]
        precision[name] = precision_recall_curve(*pooled)[1::-1]
    return lines(
        f"{title}: {positive}",
        {("False positive rate", "True positive rate"): roc, ("Recall", "Precision"): precision},
    )


def stacked_bars(title: str, parts: Mapping[str, Mapping[str, float]], x_label: str) -> Figure:
    """A bar for each name, made of its named parts."""
    figure, (panel,) = _panels(title, [""], size=(9, 0.8 + 0.35 * len(parts)))
    ends = np.zeros(len(parts))
    for place, part in enumerate(dict.fromkeys(key for each in parts.values() for key in each)):
        lap, colour = divmod(place, len(CLASS_COLOURS))
        widths = [each.get(part, 0) for each in parts.values()]
        style: Row = {"color": CLASS_COLOURS[colour], "alpha": 0.6**lap, "label": part}
        panel.barh(list(parts), widths, left=ends, **style)
        ends += widths
    panel.set_xlabel(x_label)
    panel.invert_yaxis()
    figure.legend(loc="outside right center", fontsize=8)
    return figure
