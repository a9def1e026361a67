"""The `study` folder of a run: tables, plots, and what they were made with."""

import copy
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from features.backbones import Backbone
from features.files import atomic_path, write_file
from pipelines.report.tables import write_csv
from pipelines.run.configuration import flattened
from pipelines.run.flow import versions
from pipelines.run.progress import say
from pipelines.run.session import Run, S
from pipelines.run.settings import FORMAT, Settings
from pipelines.studies.scores import Row

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_OF_THE_MACHINE = ("data", "out", "cluster", "tracking", "features.weights", "study.weights")
_NO_DEPARTURE = ("preset", "seed", "split.seed", "photos", "study.enabled")


def with_settings(run: Run[Any], settings: Settings) -> Run[Any]:
    """The same photos, journal and cluster under other settings, and with notes of its own."""
    twin = copy.copy(run)
    twin.settings, twin.notes = settings, []
    return twin


def published_settings(run: Run[S], resolve: Callable[[Run[S]], S]) -> S:
    """The paper preset, as it would be worked out for the run's photos."""
    return resolve(with_settings(run, type(run.settings).load(preset="paper")))


def departures(settings: Settings, published: Settings) -> dict[str, Row]:
    """Each setting that bears on a study and is not the paper's."""
    ours, theirs = (_without(each, *_NO_DEPARTURE) for each in (settings, published))
    return {
        key: {"paper": theirs.get(key), "here": value}
        for key, value in ours.items()
        if value != theirs.get(key)
    }


def _without(settings: Settings, *sections: str) -> Row:
    starts = tuple(f"{section}." for section in (*_OF_THE_MACHINE, *sections))
    values = flattened(settings.model_dump(mode="json"))
    return {key: value for key, value in values.items() if not f"{key}.".startswith(starts)}


@dataclass
class Record:
    """Writes tables and plots, each with the `mark` that says whether it is the paper's size."""

    folder: Path
    mark: str
    files: list[str] = field(default_factory=list)

    def table(self, name: str, rows: Sequence[Row]) -> None:
        """Write the rows' text and numbers as `name`.csv."""
        cells = (cell for row in rows for cell in row.items())
        columns = list(dict.fromkeys(k for k, cell in cells if not isinstance(cell, list | dict)))
        lines = ([*(_rounded(row.get(column)) for column in columns), self.mark] for row in rows)
        write_csv(self.folder / f"{name}.csv", [*columns, "run"], lines)
        self.files.append(f"{name}.csv")

    def plot(self, name: str, figure: "Figure") -> None:
        """Write a figure as `name`.png."""
        figure.supxlabel(self.mark, x=0.99, ha="right", color="grey", size=8)
        with atomic_path(self.folder / f"{name}.png") as draft:
            figure.savefig(draft, dpi=110)
        self.files.append(f"{name}.png")

    def headline(self, title: str, rows: Iterable[Row], key: str) -> None:
        """Print the accuracy of each of some summarised rows."""
        say(f"{title} ({self.mark}):")
        for row in rows:
            spread = "" if row["accuracy sd"] is None else f" ± {100 * row['accuracy sd']:.2f}"
            say(f"  {row[key]:<34} {row['accuracy']:7.2%}{spread}")


def _rounded(cell: Any) -> Any:
    return round(cell, 6) if isinstance(cell, float) else cell


@contextmanager
def recording(
    run: Run[Any], published: Settings, wanted: Sequence[str], backbones: Iterable[Backbone]
) -> Iterator[Record]:
    """Fill the run's `study` folder; `study.json` comes last, and so marks it as complete.

    `wanted` names the paper's networks, and `backbones` are those that were used, as pretrained.
    """
    from pipelines.report.plots import styled

    changed: Mapping[str, Row] = departures(run.settings, published)
    mark = "reduced: not the paper's settings" if changed else "the paper's settings"
    sample = run.settings.data is None
    record = Record(run.folder.path / "study", mark + "; drawn sample" * sample)
    (record.folder / "study.json").unlink(missing_ok=True)
    with styled():
        yield record
    weights = {backbone.name: backbone.digest for backbone in backbones}
    facts = {
        "format": FORMAT,
        "reduced": bool(changed),
        "sample": sample,
        "departures": changed,
        "networks_left_out": [name for name in wanted if name not in weights],
        "networks_standing_in": [name for name in weights if name not in wanted],
        "weights_sha256": weights,
        "fingerprint": run.photos.fingerprint,
        "settings": _without(run.settings),
        "versions": versions(),
        "notes": run.notes,
        "files": record.files,
    }
    write_file(record.folder / "study.json", json.dumps(facts, indent=1))
    say(f"The study's tables and plots are in {record.folder}.")
