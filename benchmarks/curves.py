"""Drawing quality against time, for races between tools."""

from collections.abc import Mapping, Sequence

from matplotlib.figure import Figure

from benchmarks.record import RESULTS
from pipelines.report.plots import CLASS_COLOURS, styled

Race = Mapping[str, Sequence[tuple[float, float]]]
"""Each tool's points of seconds and quality."""


def draw_races(name: str, races: Mapping[tuple[str, int], Race], label: str, floor: float) -> None:
    """Write `results/NAME.png`. Races are by title and seed; a title's seeds share a panel."""
    titles = list(dict.fromkeys(title for title, _ in races))
    with styled():
        figure = Figure(figsize=(4.6 * len(titles), 3.4), layout="constrained")
        panels = dict(zip(titles, figure.subplots(1, len(titles), squeeze=False)[0], strict=True))
        for (title, _), race in races.items():
            axes = panels[title]
            for colour, points in zip(CLASS_COLOURS, race.values(), strict=False):
                axes.step(*zip(*points, strict=True), ".-", where="post", color=colour)
            axes.set(title=title, xlabel="Seconds", ylabel=label, xscale="log")
            axes.set_ylim(floor, 100 + (100 - floor) / 30)
            axes.xaxis.set_major_formatter("{x:g}")
            axes.legend(race, loc="lower right")
        figure.savefig(RESULTS / f"{name}.png", dpi=110)
