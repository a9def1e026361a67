"""Sharing `--budget` among the steps, and settling the settings that were left open."""

import math
from typing import Any, TypeVar

from pipelines.apple.settings import AppleSettings
from pipelines.apple.sources import open_sources
from pipelines.run.session import Run
from selection.optimizers import OPTIMIZERS

S = TypeVar("S", bound=AppleSettings)

MAX_PHOTOS = 5000
"""The search and the stored neighbours are bounded near here, so more photos would buy little."""
_FEWEST_PER_CLASS = 40
# Cautious figures for one core.
_MACS_A_SECOND = 30e9
_START_SECONDS = 12
_EXPORT_SECONDS = 22


def resolve(run: Run[S]) -> S:
    """The settings with the optimizer's usual size, and as many photos as there is time for."""
    search = run.settings.search
    _, population, generations = OPTIMIZERS[search.optimizer, search.variant]
    return run.settings.changed(
        {
            "search.population": search.population or population,
            "search.generations": search.generations or generations,
            "features.max_photos": run.settings.features.max_photos or _affordable_photos(run),
        }
    )


def export_seconds(run: Run[Any], macs: float) -> float:
    """The time to keep back for exporting a model of `macs` and scoring it on the test photos."""
    return _EXPORT_SECONDS + (len(run.split.test) + 400) * macs / _MACS_A_SECOND


def fine_tuning_seconds(run: Run[Any], networks: int) -> float:
    """The time that each network may train for."""
    if run.settings.budget is None:
        return math.inf
    rounds = math.ceil(networks / run.cluster.workers(gpu=True))
    return max(1.0, 0.4 * (run.seconds_left() - _START_SECONDS - _EXPORT_SECONDS) / rounds)


def _affordable_photos(run: Run[Any]) -> int:
    fewest = _FEWEST_PER_CLASS * len(run.photos.classes)
    if run.settings.budget is None:
        return max(MAX_PHOTOS, fewest)
    macs = sum(stage.macs for source in open_sources(run) for stage in source.stages)
    spare = run.seconds_left() - _START_SECONDS - export_seconds(run, macs)
    share = 0.25 if run.settings.fine_tuning.epochs else 0.7
    photos = share * spare * run.cluster.workers(gpu=True) * _MACS_A_SECOND / macs
    return max(min(int(photos) - len(run.split.test), MAX_PHOTOS), fewest)
