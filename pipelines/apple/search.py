"""The search for a mask, on Ray Tune."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from features.errors import InputError
from nas.search.journal import candidate_id
from nas.search.optimizer import Candidate, Optimizer, Score
from pipelines.apple.budget import export_seconds
from pipelines.apple.head import (
    file_cost,
    fit_classifier,
    likely_file_cost,
    mask_fitness,
    new_classifier,
)
from pipelines.apple.pool import Pool
from pipelines.apple.settings import AppleSettings
from pipelines.report.wording import file_size, percent
from pipelines.run.session import Run
from selection import DeviceCost, MaskFitness, make_optimizer, rank_features
from selection.costs import Mask
from selection.optimizers import is_guided

_NAME = "masks"
_BATCH = 32


@dataclass(frozen=True, eq=False)
class Trial:
    """A mask over the pool that was searched, and how it scored."""

    id: str
    mask: Mask
    fitness: float
    accuracy: float


@dataclass(frozen=True)
class Search:
    """Every mask that was scored, in the order asked, and the one to ship."""

    pool: Pool
    trials: Sequence[Trial]
    failed: int
    winner: Trial
    bytes: DeviceCost


def search_masks(run: Run[Any], pool: Pool) -> Search:
    """Search the pool with the optimizer of the settings."""
    fitness, size = mask_fitness(run.settings, pool), likely_file_cost(run.settings, pool)
    optimizer = new_optimizer(run.settings, pool, size)
    run.search(
        "Searching for a mask",
        {_NAME: optimizer},
        MaskFitness.__call__,
        fitness,
        batch_size=_BATCH,
        deadline=run.deadline - export_seconds(run, pool.sources),
        best=_best,
    )
    trials = [_trial(candidate, score) for candidate, score in optimizer.results()]
    failed = len(optimizer.scores) - len(trials)
    return Search(pool, trials, failed, _fittest_that_fits(run.settings, pool, trials), size)


def new_optimizer(settings: AppleSettings, pool: Pool, size: DeviceCost) -> Optimizer:
    """The optimizer of the settings, over the masks whose `size` is within the limit."""
    asked, rows = settings.search, pool.rows
    if settings.max_bytes and (least := _smallest(size)) > settings.max_bytes:
        raise InputError(
            f"The smallest model for these photos takes about {file_size(least)}. Raise --max-kb, "
            "or use `orchard almond-nas`, whose models start at a few KB."
        )
    ranking = None
    if is_guided(asked.optimizer, asked.variant):
        # Rare classes have the most copies, so whatever marks a copy would seem to mark a class.
        real = rows.plan.is_original
        known = pool.features[real], rows.labels[real], rows.groups[real]
        ranking = rank_features(*known, new_classifier(settings), settings.seed)
    return make_optimizer(
        asked.optimizer,
        asked.variant,
        len(pool),
        ranking=ranking,
        costs=pool.cost("macs"),
        cap=(size, settings.max_bytes) if settings.max_bytes else None,
        min_features=asked.min_features,
        max_features=asked.max_features,
        population=asked.population,
        generations=asked.generations,
        seed=settings.seed,
    )


def fits(settings: AppleSettings, pool: Pool, mask: Mask) -> bool:
    """Whether the mask's file is within the limit, given the rows that its classifier stores."""
    if settings.max_bytes is None:
        return True
    fitted = fit_classifier(settings, pool.narrowed(mask))
    return bool(file_cost(pool, fitted)(mask) <= settings.max_bytes)


def _smallest(size: DeviceCost) -> int:
    return round(size.fixed + size.per_feature + size.depth.min())


def _best(optimizer: Optimizer) -> str:
    metrics: Mapping[str, Any] = optimizer.best()[1].metrics
    return f"best {percent(metrics['accuracy'])} with {metrics['kept']} features"


def _trial(candidate: Candidate, score: Score) -> Trial:
    mask = np.array(candidate.genes, bool)
    return Trial(candidate_id(_NAME, candidate), mask, score.fitness, score.metrics["accuracy"])


def _fittest_that_fits(settings: AppleSettings, pool: Pool, trials: Sequence[Trial]) -> Trial:
    for trial in sorted(trials, key=lambda trial: -trial.fitness):
        if fits(settings, pool, trial.mask):
            return trial
    raise InputError("Every mask needs more support vectors than fit in the file. Raise --max-kb.")
