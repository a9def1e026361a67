"""From settings and photos to the space of genomes and the size of the search."""

import math
from collections.abc import Sequence
from dataclasses import asdict, fields, replace

import numpy as np

from features.errors import InputError
from nas.genome import Genome
from nas.plan import REFIT_SHARE, SCREENING_SIZE, TRIAL_OVERHEAD, Plan, plan_search
from nas.search.errors import SearchError
from nas.space import NetworkSpace
from pipelines.almond.settings import AlmondSettings
from pipelines.run.progress import clock
from pipelines.run.session import Run

SHIPPING_SECONDS = 10.0
"""What a budget keeps back for converting, scoring, the report and MLflow."""
_STARTING_SECONDS = 14.0  # Ray, and TensorFlow on the workers for the search and for the refit.
_IMAGE_SIZES = (24, 32, 48, 64, 96, 128)
_NOMINAL_WORKERS = 2
_PIXEL_BYTES, _FEWEST_PHOTOS = 1_600_000_000, 5000
_EPOCHS, _FEWEST_FULL_STEPS = 200, 900
_DEAREST_STEP_SECONDS_PER_PIXEL = 6e-6  # Two and a half times the starter genome's.


def network_space(settings: AlmondSettings, classes: Sequence[str]) -> NetworkSpace:
    """The genomes that the settings allow, at the sizes given or else up to three that fit."""
    labels = sum(len(name.encode()) + 1 for name in classes)
    space = NetworkSpace(
        len(classes),
        settings.search.image_sizes or _IMAGE_SIZES[-1:],
        settings.genes,
        settings.network,
        (settings.max_bytes or math.inf) - labels,
        (settings.max_ram_kb or math.inf) * 1000,
    )
    if settings.search.map_seconds is not None:
        space = replace(space, map_seconds=settings.search.map_seconds)
    if settings.search.image_sizes is None:
        unlimited = replace(space, max_bytes=math.inf, max_ram_bytes=math.inf)
        plain = Genome.parse(settings.genome).genes() if settings.genome else unlimited.starter()
        roomy = replace(space, max_bytes=math.inf)
        sizes = [size for size in _IMAGE_SIZES if roomy.fits(plain, size)]
        space = replace(space, image_sizes=sizes[-3:] or _IMAGE_SIZES[:1])
    if settings.search.algorithm == "halving":
        dearest = _DEAREST_STEP_SECONDS_PER_PIXEL * max(64, min(space.image_sizes)) ** 2
        space = replace(space, max_step_seconds=dearest)
    return space


def renditions(
    settings: AlmondSettings, sizes: Sequence[int] | None = None
) -> list[tuple[int, str]]:
    """The sizes and methods to shrink the photos to; by default, all that the search may need."""
    if sizes is None:
        sizes = network_space(settings, ("a", "b")).image_sizes
    if settings.search.algorithm == "halving" and settings.genome is None:
        sizes = sorted({*sizes, min(SCREENING_SIZE, *sizes)})
    methods = ("area", "bilinear") if settings.augment.bilinear else ("area",)
    return [(size, method) for size in sizes for method in methods]


def plan_of(settings: AlmondSettings) -> Plan:
    """The plan in resolved settings."""
    return Plan(**{field.name: getattr(settings.search, field.name) for field in fields(Plan)})


def resolve(run: Run[AlmondSettings]) -> AlmondSettings:
    """Fill in each search setting that is None, and refuse limits that nothing can meet."""
    settings, folds = run.settings, len(run.split.folds)
    space = network_space(settings, run.photos.classes)
    _require_room(settings, space)
    epoch, epochs = (
        len(run.split.folds[0][0]) / settings.training.batch_size,
        settings.search.epochs,
    )
    steps = math.ceil(epochs * epoch if epochs else max(_EPOCHS * epoch, _FEWEST_FULL_STEPS))
    seconds, workers = settings.search.effort, _NOMINAL_WORKERS
    if settings.budget:
        seconds = max(5.0, run.seconds_left() - _STARTING_SECONDS - SHIPPING_SECONDS)
        workers = run.cluster.workers(gpu=True)
    if settings.search.algorithm == "halving":
        sizes = settings.search.image_sizes or _no_larger_than(run.photos.sizes, space.image_sizes)
        space = replace(space, image_sizes=sizes)
        plan = plan_search(space, seconds, workers, settings.search.final_steps or steps, folds)
    else:
        plan = plan_search(space, seconds, workers, steps, folds)
        plan = replace(plan, image_sizes=space.image_sizes, population=50, generations=50)
    unset = (key for key in asdict(plan) if getattr(settings.search, key) is None)
    settings = settings.changed({f"search.{key}": getattr(plan, key) for key in unset})
    settings = settings.changed(
        {
            "training.optimizer": _optimizer(settings),
            "search.max_photos": _most_photos(settings),
            "search.map_seconds": space.map_seconds,
        }
    )
    if settings.budget and settings.search.algorithm == "published" and not settings.genome:
        least = published_generation_seconds(settings, space, folds, workers)
        if least > seconds:
            raise InputError(
                f"one generation of the published search takes about {clock(least)} here, which "
                "is over the budget. Raise --budget, or lower search.population or search.epochs."
            )
    return settings


def published_generation_seconds(
    settings: AlmondSettings, space: NetworkSpace, folds: int, workers: int
) -> float:
    """Roughly what a generation of the published GA takes, with the refit."""
    plan, genes, rng = plan_of(settings), space.genes(), np.random.default_rng(0)
    step = np.mean([space.anatomy(genes.draw(rng)).step_seconds for _ in range(30)])
    trial = plan.final_steps * float(step) + TRIAL_OVERHEAD
    return trial * (folds * math.ceil(plan.population / workers) + REFIT_SHARE)


def _no_larger_than(photos: Sequence[tuple[int, int]], sizes: Sequence[int]) -> list[int]:
    """The sizes up to the first that holds all of a usual photo's detail."""
    side = np.median(np.max(photos, axis=1))
    return list(sizes[: np.searchsorted(sizes, side) + 1])


def _most_photos(settings: AlmondSettings) -> int:
    """The driver and each node hold a copy of the pixels."""
    each = sum(3 * size**2 for size, _ in renditions(settings, settings.search.image_sizes))
    return settings.search.max_photos or max(_FEWEST_PHOTOS, _PIXEL_BYTES // each)


def _optimizer(settings: AlmondSettings) -> str:
    """Muon relies on batch norm, and is slow on the large matrix of a flattened head."""
    suited = settings.network.batch_norm and settings.network.head == "pooled"
    return settings.training.optimizer or ("muon" if suited else "adamw")


def _require_room(settings: AlmondSettings, space: NetworkSpace) -> None:
    if settings.genome is None:
        try:
            space.starter()
        except SearchError as error:
            raise InputError(str(error)) from None
        return
    genes = Genome.parse(settings.genome).genes()
    if not space.fits(genes):
        network = space.anatomy(genes)
        raise InputError(
            f"the genome needs {network.needs}, which is over the limits. Raise them."
            if network.possible
            else f"the genome leaves no pixels of a {network.image_size} px photo. "
            "Raise search.image_sizes."
        )
