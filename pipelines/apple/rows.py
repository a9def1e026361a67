"""The rows that a run learns from: its non-test photos and their augmented copies, in folds."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from features.augment import Pixels, Plan, augment, plan_augmentation
from features.photos import grouped_folds
from pipelines.run.session import Run
from pipelines.run.thinning import chosen_photos

Indices = NDArray[np.intp]
Fold = tuple[Indices, Indices]


@dataclass(frozen=True, eq=False)
class Rows:
    """Each row is a photo or a copy of one. Folds index the rows, and never validate on a copy."""

    plan: Plan
    labels: NDArray[np.integer]
    groups: NDArray[np.integer]
    folds: list[Fold]


def augment_photos(run: Run[Any]) -> Rows:
    """The rows of a run. Fine-tuning has one fold, and the networks see only its fitting part."""
    photos, settings = run.photos, run.settings
    chosen = chosen_photos(run, settings.features.max_photos, "features.max_photos")
    labels, groups = photos.labels[chosen], photos.groups[chosen]
    if settings.fine_tuning.epochs:
        held_out = [run.split.folds[0][1]]
        copied = np.setdiff1d(chosen, held_out[0])
    else:
        count = min(settings.search.folds, len(np.unique(groups)))
        held_out = [chosen[val] for _, val in grouped_folds(labels, groups, count, settings.seed)]
        copied = chosen
    plan = _with_copies(run, chosen, copied)
    insides = (np.isin(plan.sources, held) for held in held_out if len(held))
    folds = [(np.flatnonzero(~at), np.flatnonzero(at & plan.is_original)) for at in insides]
    return Rows(plan, photos.labels[plan.sources], photos.groups[plan.sources], folds)


def training_photos(run: Run[Any], plan: Plan) -> Iterator[Pixels]:
    """Each row's pixels. Half the photos are shrunk by area, and half bilinearly as phones do.

    Early stages see the difference. Learning from both keeps a mask from relying on it.
    """
    photos, size = run.photos, run.settings.features.image_size
    for photo, operation, seed in plan:
        method = "bilinear" if int(photos.digests[photo][-1], 16) % 2 else "area"
        yield augment(photos.take([photo], size, method)[0], operation, seed)


def held_back_photos(run: Run[Any]) -> Iterator[Pixels]:
    """The test photos, as the exported file is given them."""
    size = run.settings.features.image_size
    return (run.photos.take([photo], size)[0] for photo in run.split.test)


def _with_copies(run: Run[Any], chosen: Indices, copied: Indices) -> Plan:
    asked, seed = run.settings.augment, run.settings.seed
    grown = plan_augmentation(copied, run.photos.labels, asked.operations, asked.per_class, seed)
    plans = Plan.originals(chosen), grown[~grown.is_original]
    return Plan(
        np.concatenate([plan.sources for plan in plans]),
        np.concatenate([plan.operations for plan in plans]),
        np.concatenate([plan.seeds for plan in plans]),
    )
