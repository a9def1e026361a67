"""The run's figures: PNG files for MLflow, and SVG for the report."""

import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter
from numpy.typing import NDArray
from sklearn.metrics import precision_recall_curve, roc_curve

from features.files import atomic_path

GREEN, ORANGE, GREY = "#2f6b4a", "#c8611b", "#a9b2ab"
# Okabe and Ito's colours, which colour-blind readers can tell apart.
CLASS_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#000000")
_MOST_NAMED = 15
_STYLE: dict[Any, Any] = {
    "axes.edgecolor": GREY,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 11,
    "axes.titleweight": "bold",
    "axes.formatter.useoffset": False,
    "font.size": 9.5,
    "grid.color": "#e9ede9",
    "legend.edgecolor": "#dfe5df",
    "legend.framealpha": 0.9,
    "svg.fonttype": "none",  # The browser has fonts for scripts that matplotlib lacks.
    "svg.hashsalt": "orchard",
    "text.parse_math": False,
    "text.usetex": False,
}


@contextmanager
def styled() -> Iterator[None]:
    """Orchard's look for the figures made and saved in the block. Names stay plain text."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def draw_plots(
    folder: Path, result: Mapping[str, Any], labels: NDArray[Any], probabilities: NDArray[Any]
) -> dict[str, bytes]:
    """Write each figure into `folder` as NAME.png, and return them by name as SVG."""
    drawings = {}
    with styled():
        for name, figure in _figures(result, labels, probabilities):
            if result.get("sample"):
                figure.text(0.99, 0.01, "drawn sample", ha="right", color=ORANGE, size=8)
            with atomic_path(folder / f"{name}.png") as draft:
                figure.savefig(draft, dpi=110)
            if name != "confusion":  # The report has it as a table.
                figure.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None})
                drawings[name] = svg.getvalue()
    return drawings


def _figures(
    result: Mapping[str, Any], labels: NDArray[Any], probabilities: NDArray[Any]
) -> Iterator[tuple[str, Figure]]:
    names = [short_name(name) for name in result["classes"]]
    yield "confusion", _confusion(np.array(result["test"]["confusion"]), names)
    strong = all((score["f1"] or 0) > 0.9 for score in result["test"]["per_class"].values())
    yield from _curves(labels, probabilities, names, zoomed=strong)
    search = result.get("search", {})
    if search.get("history"):
        yield "progress", _progress(search)
    if search.get("front"):
        yield "front", _front(search)


def short_name(name: str) -> str:
    """A name that fits a legend, without the control characters that SVG forbids."""
    name = "".join(letter if letter.isprintable() else " " for letter in name)
    return name if len(name) <= 24 else f"{name[:10]}…{name[-13:]}"


def canvas(title: str, x_label: str, y_label: str) -> tuple[Figure, Axes]:
    """One set of axes with fixed margins: an automatic layout draws every figure twice."""
    figure = Figure(figsize=(4.9, 3.5))
    axes = figure.add_axes((0.195, 0.15, 0.76, 0.75), title=title, xlabel=x_label, ylabel=y_label)
    return figure, axes


def _confusion(counts: NDArray[Any], names: Sequence[str]) -> Figure:
    figure = Figure(figsize=(6, 5.5))
    axes = figure.add_axes((0.33, 0.3, 0.62, 0.62), title="Test photos: true class by answer")
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    axes.imshow(shares, cmap="Greens", vmin=0, vmax=1)
    axes.grid(False)
    if len(names) <= _MOST_NAMED:
        axes.set_xticks(range(len(names)), names, rotation=45, ha="right")
        axes.set_yticks(range(len(names)), names)
        for row, column in np.argwhere(counts):
            colour = "white" if shares[row, column] > 0.6 else "black"
            axes.text(column, row, counts[row, column], ha="center", va="center", color=colour)
    return figure


def _curves(
    labels: NDArray[Any], probabilities: NDArray[Any], names: Sequence[str], zoomed: bool
) -> Iterator[tuple[str, Figure]]:
    # A good model's curves differ only near the corner.
    span, zoom = (0.25, ", best corner") if zoomed else (1, "")
    roc_figure, roc = canvas(f"ROC{zoom}", "False positive rate", "True positive rate")
    pr_figure, pr = canvas(f"Precision and recall{zoom}", "Recall", "Precision")
    drawn = [index for index in np.unique(labels) if (labels != index).any()]
    for turn, index in enumerate(drawn):
        lap, place = divmod(turn, len(CLASS_COLOURS))
        style: dict[str, Any] = {"color": CLASS_COLOURS[place], "ls": ("-", "--", ":")[lap % 3]}
        truth, scores = labels == index, probabilities[:, index]
        roc.plot(*roc_curve(truth, scores)[:2], **style)
        precision, recall, _ = precision_recall_curve(truth, scores, drop_intermediate=True)
        pr.plot(recall, precision, drawstyle="steps-post", **style)
    corners: dict[Axes, Any] = {roc: "lower right", pr: "lower left"}
    for axes, corner in corners.items():
        across = (1 - span, 1) if axes is pr else (0, span)
        margin = np.array([-0.02, 0.02]) * span
        axes.set(xlim=margin + across, ylim=margin + np.array([1 - span, 1]))
        if 0 < len(drawn) <= _MOST_NAMED:
            shown = [names[index] for index in drawn]
            axes.legend(axes.lines, shown, loc=corner, fontsize=9 if len(drawn) < 9 else 7)
    yield from (("roc", roc_figure), ("precision_recall", pr_figure))


def _progress(search: Mapping[str, Any]) -> Figure:
    label = search.get("history_label") or search["quality_label"]
    figure, axes = canvas("Best so far", "Candidates scored", label)
    steps = _columns(search["history"], "evaluated", "best")
    axes.plot(*steps, drawstyle="steps-post", color=GREEN, lw=2, marker="o", markevery=[-1])
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, nbins=6))
    return figure


def _front(search: Mapping[str, Any]) -> Figure:
    figure, axes = canvas("Quality against size", search["size_label"], search["quality_label"])
    front = sorted(search["front"], key=lambda point: point["size"])
    if search.get("points"):
        sizes, qualities = _columns(search["points"], "size", "quality")
        axes.scatter(sizes, qualities, s=12, color=GREY, linewidths=0, label="other trials")
    axes.plot(*_columns(front, "size", "quality"), "o-", color=GREEN, ms=5, label="exportable")
    if chosen := [point for point in front if point["trial"] == search["winner"].get("trial")]:
        winner = _columns(chosen, "size", "quality")
        axes.plot(*winner, "*", color=ORANGE, ms=15, label="shipped")
    if axes.dataLim.x1 > 10 * axes.dataLim.x0 > 0:
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(
            LogLocator(subs=(1, 3) if axes.dataLim.x1 < 300 * axes.dataLim.x0 else (1,))
        )
        axes.xaxis.set_minor_formatter(NullFormatter())
    else:
        axes.xaxis.set_major_locator(MaxNLocator(nbins=5))
    axes.xaxis.set_major_formatter("{x:,.10g}")
    axes.legend(loc="lower right" if search.get("higher_is_better") else "upper right", fontsize=9)
    return figure


def _columns(rows: Sequence[Mapping[str, Any]], *keys: str) -> list[NDArray[np.float64]]:
    return [np.array([row[key] for row in rows], float) for key in keys]
