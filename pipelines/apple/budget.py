"""Sharing `--budget` among the steps, and settling the settings that were left open."""

import math
from collections.abc import Sequence
from typing import Any, TypeVar

from features.errors import InputError
from pipelines.apple.settings import AppleSettings
from pipelines.apple.sources import Source, plan_sources
from pipelines.run.session import Run
from selection.optimizers import OPTIMIZERS

S = TypeVar("S", bound=AppleSettings)

MAX_PHOTOS = 5000
"""The search and the stored neighbours are bounded near here, so more photos would buy little."""
_FEWEST_PER_CLASS = 40
# Cautious figures for one core.
_MACS_A_SECOND = 30e9
_LOAD_SECONDS, _READ_SECONDS_A_PHOTO = 12, 0.005
_WORKER_SECONDS = 12
_EXPORT_SECONDS, _EXPORT_SECONDS_A_SOURCE = 8, 6
_CHECKED_PHOTOS = 400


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


def export_seconds(run: Run[Any], sources: Sequence[Source]) -> float:
    """The time to keep back for building the file, checking it and scoring the test photos."""
    building = _EXPORT_SECONDS + _EXPORT_SECONDS_A_SOURCE * len(sources)
    return building + (len(run.split.test) + _CHECKED_PHOTOS) * _photo_seconds(sources)


def fine_tuning_seconds(run: Run[Any], sources: Sequence[Source]) -> float:
    """The time that each source's network may train for."""
    if run.settings.budget is None:
        return math.inf
    rounds = math.ceil(len(sources) / run.cluster.workers(gpu=True))
    return max(1.0, 0.4 * _spare_seconds(run, sources) / rounds)


def _photo_seconds(sources: Sequence[Source]) -> float:
    return sum(source.macs for source in sources) / _MACS_A_SECOND


def _spare_seconds(run: Run[Any], sources: Sequence[Source]) -> float:
    return run.seconds_left() - _WORKER_SECONDS - export_seconds(run, sources)


def _affordable_photos(run: Run[Any]) -> int:
    fewest, test = _FEWEST_PER_CLASS * len(run.photos.classes), len(run.split.test)
    if run.settings.budget is None:
        return max(MAX_PHOTOS, fewest)
    sources = plan_sources(run)
    each = _photo_seconds(sources) / run.cluster.workers(gpu=True)
    starting = _LOAD_SECONDS + _READ_SECONDS_A_PHOTO * len(run.photos) + _WORKER_SECONDS
    least = starting + (fewest + test) * each + export_seconds(run, sources)
    if least > run.settings.budget_seconds:
        raise InputError(
            f"These photos and backbones need about {math.ceil(least)}s before any search. "
            "Raise --budget, or use fewer backbones or smaller photos, as --preset quick does."
        )
    share = 0.25 if run.settings.fine_tuning.epochs else 0.7
    photos = int(share * _spare_seconds(run, sources) / each) - test
    return max(min(photos, MAX_PHOTOS), fewest)
