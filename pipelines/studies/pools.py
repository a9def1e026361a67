"""What the two apple studies share: their pool of features, and one search of it for a mask."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import numpy as np

from features.backbones import Backbone, load_backbone
from features.cache import hash_of
from pipelines.apple.budget import resolve
from pipelines.apple.extraction import Features
from pipelines.apple.fine_tuning import fine_tune
from pipelines.apple.head import likely_file_cost, mask_fitness
from pipelines.apple.pool import Pool, extract_pool
from pipelines.apple.rows import augment_photos
from pipelines.apple.search import new_optimizer
from pipelines.apple.settings import AppleSettings
from pipelines.apple.sources import open_sources
from pipelines.run.session import Run
from pipelines.studies.preflight import BUILDING_SECONDS, photo_seconds, require_weights
from pipelines.studies.record import Record, published_settings, recording, with_settings
from selection.costs import Mask
from selection.folds import MAX_ROWS

# Rough figures for one recent core.
_VIEW_SECONDS_PER_PIXEL = {"plain": 0, "wavelet": 6e-8, "shearlet": 3e-7}
_DISTANCE_MACS_A_SECOND = 20e9
_MASK_SECONDS = 2e-3


def study_run(run: Run[Any], views: tuple[str, ...]) -> Run[Any]:
    """The run as a study sees it: the study's networks and views, and no limit of size or time."""
    asked = run.settings
    files = asked.features.weights
    for setting, names in (
        ("features", asked.features.backbones),
        ("study", asked.study.backbones),
    ):
        require_weights(names or (), f"{setting}.backbones", files, "features.weights")
    changes = {
        "max_kb": None,
        "budget": None,
        "features.backbones": asked.study.backbones or asked.features.backbones,
        "features.views": views,
        # A fine-tuned network's own answers come from its last stage.
        "features.depth": None if asked.fine_tuning.epochs else asked.features.depth,
    }
    return with_settings(run, asked.changed(changes))


def study_pool(run: Run[Any]) -> tuple[Pool, list[Features]]:
    """The pipeline's own steps, so networks and features that the model had are not made again."""
    rows = augment_photos(run)
    return extract_pool(run, fine_tune(run, open_sources(run), rows), rows)


def pool_key(pool: Pool, *conditions: object) -> str:
    """Stands in a job's name for the pool and all else that a resumed run may change."""
    return hash_of([*(source.identity for source in pool.sources), *conditions])[:8]


def find_mask(settings: AppleSettings, pool: Pool) -> tuple[Mask, list[float]]:
    """One whole search in this process: its fittest mask, and the best fitness by generation."""
    optimizer = new_optimizer(settings, pool, likely_file_cost(settings, pool))
    optimizer.run(mask_fitness(settings, pool))
    best = np.full(optimizer.generations + 1, -np.inf)
    for candidate, score in optimizer.results():
        generation = optimizer.asked[candidate]
        best[generation] = max(best[generation], score.fitness)
    history = np.maximum.accumulate(best)
    return np.array(optimizer.best()[0].genes, bool), history[np.isfinite(history)].tolist()


def apple_recording(run: Run[Any]) -> AbstractContextManager[Record]:
    """The study's folder, with the networks set against the paper's."""
    published = published_settings(run, resolve)
    return recording(run, published, published.features.backbones, _pretrained(run))


def _pretrained(run: Run[Any]) -> list[Backbone]:
    asked = run.settings.features
    return [load_backbone(name, asked.weights.get(name)) for name in asked.backbones]


@dataclass(frozen=True)
class Workload:
    """A study's size, known before its pool is made. Times are rough, and of one core."""

    rows: int
    source_width: float
    network_seconds: float
    search_seconds: float


def workload(run: Run[Any], test_passes: int) -> Workload:
    """The work of making the pool, seeing the test photos `test_passes` times, and one search."""
    asked, tuning, search = run.settings.features, run.settings.fine_tuning, run.settings.search
    rows = augment_photos(with_settings(run, run.settings))
    seen, taught = len(rows.plan) + test_passes * len(run.split.test), len(rows.folds[0][0])
    seconds = sum(seen * asked.image_size**2 * _VIEW_SECONDS_PER_PIXEL[v] for v in asked.views)
    widths = []
    for backbone in _pretrained(run):
        look, learn = photo_seconds(backbone, asked.image_size)
        building = BUILDING_SECONDS * (3 if tuning.epochs else 1)
        seconds += len(asked.views) * (seen * look + tuning.epochs * taught * learn + building)
        stages = backbone.widths[: asked.depth] + ((tuning.hidden,) if tuning.hidden else ())
        widths.append(stages[-1] if asked.last_stage_only else sum(stages))
    kept = search.max_features or sum(widths) * len(asked.views) / 2
    scored, svm = min(len(rows.plan), MAX_ROWS), run.settings.classifier.name != "nearest"
    pairs = scored**2 / (2 if len(rows.folds) > 1 or svm else 8)
    mask = _MASK_SECONDS + pairs * (kept + 200 * svm) / _DISTANCE_MACS_A_SECOND
    masks = search.population * (search.generations + 1)
    return Workload(
        len(rows.plan), float(np.mean(widths)), seconds, masks * mask + BUILDING_SECONDS
    )
