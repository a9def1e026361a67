"""The photos and the recipe that the almond pipeline hands its workers."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from features.jitter import Jitter
from pipelines.almond.settings import AlmondSettings
from pipelines.almond.sizing import plan_of, renditions
from pipelines.almond.trials import Folds, Rows, Workbench
from pipelines.run.session import Run
from pipelines.run.thinning import chosen_photos


def learning_folds(run: Run[AlmondSettings]) -> Folds:
    """The split's folds, within `search.max_photos`."""
    limit = run.settings.search.max_photos or len(run.photos)
    chosen = chosen_photos(run, limit, "search.max_photos")
    return [(np.intersect1d(a, chosen), np.intersect1d(b, chosen)) for a, b in run.split.folds]


def workbench(run: Run[AlmondSettings], folds: Folds) -> Workbench:
    """The photos of the folds alone, numbered from 0, at every size that the search needs."""
    rows = np.union1d(*folds[0])
    wanted = renditions(run.settings, plan_of(run.settings).image_sizes)
    renumbered = [(np.searchsorted(rows, fit), np.searchsorted(rows, held)) for fit, held in folds]
    return _bench(run, wanted, partial(run.photos.take, rows), run.photos.labels[rows], renumbered)


def whole_workbench(run: Run[AlmondSettings], sizes: Sequence[int]) -> Workbench:
    """Every photo under its own number, mapped from the cache at these sizes alone."""
    wanted = [each for each in renditions(run.settings, sizes) if each[0] in sizes]
    return _bench(run, wanted, run.photos.pixels, run.photos.labels, learning_folds(run))


def _bench(
    run: Run[AlmondSettings],
    wanted: Iterable[tuple[int, str]],
    read: Callable[[int, str], NDArray[np.uint8]],
    labels: Rows,
    folds: Folds,
) -> Workbench:
    settings, augment = run.settings, run.settings.augment
    pixels: dict[int, list[NDArray[np.uint8]]] = {}
    for size, method in wanted:
        pixels.setdefault(size, []).append(np.asarray(read(size, method)))
    return Workbench(
        pixels,
        labels,
        len(run.photos.classes),
        folds,
        settings.network,
        settings.training,
        Jitter(augment.flips, augment.turns, augment.light),
        settings.seed,
        by_f1=settings.search.algorithm == "published",
    )
