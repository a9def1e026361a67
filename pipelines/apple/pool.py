"""The pool of features that masks choose from, with where each comes from and what it costs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from features.errors import InputError
from pipelines.apple.extraction import Features, extract
from pipelines.apple.rows import Indices, Rows, held_back_photos, training_photos
from pipelines.apple.sources import Source
from pipelines.run.session import Run
from selection import DeviceCost

_LEAST_SPREAD = 0.01


@dataclass(frozen=True, eq=False)
class Pool:
    """`features` [rows, columns]. For each column: its source, its stage, and its place there."""

    features: Features
    rows: Rows
    sources: Sequence[Source]
    source: Indices
    stage: Indices
    place: Indices
    """Among all the features that its source gives."""

    def __len__(self) -> int:
        return self.features.shape[1]

    def narrowed(self, columns: NDArray[Any]) -> "Pool":
        """The pool with only these columns, given as a mask or as rising indices."""
        names = ("source", "stage", "place")
        kept = {name: getattr(self, name)[columns] for name in names}
        return replace(self, features=np.ascontiguousarray(self.features[:, columns]), **kept)

    def gather(self, extracted: Sequence[Features]) -> Features:
        """The pool's columns for other photos, from what `extract` gave for its sources."""
        return np.hstack(
            [each[:, self.place[self.source == n]] for n, each in enumerate(extracted)]
        )

    def depths(self) -> dict[int, int]:
        """For each source that is used, how many of its stages must run."""
        used = np.unique(self.source).tolist()
        return {number: int(self.stage[self.source == number].max()) + 1 for number in used}

    def cost(self, unit: str, per_feature: float = 0, fixed: float = 0) -> DeviceCost:
        """What a mask over the pool costs on the device, in `macs` or `bytes`."""
        needs = list(zip(self.source.tolist(), self.stage.tolist(), strict=True))
        stages = {n: [getattr(s, unit) for s in each.stages] for n, each in enumerate(self.sources)}
        return DeviceCost.of(needs, stages, per_feature, fixed)


def extract_pool(
    run: Run[Any], sources: Sequence[Source], rows: Rows
) -> tuple[Pool, list[Features]]:
    """The pool; and apart from it, for the closing comparison, the test photos' features."""
    photos = chain(training_photos(run, rows.plan), held_back_photos(run))
    count = len(rows.plan)
    extracted = extract(run, sources, photos, count + len(run.split.test))
    learnt, test = [each[:count] for each in extracted], [each[count:] for each in extracted]
    return make_pool(learnt, rows, sources, run.settings.features.last_stage_only), test


def make_pool(
    extracted: Sequence[Features], rows: Rows, sources: Sequence[Source], last_stage_only: bool
) -> Pool:
    """The pool of the features that vary from photo to photo."""
    widths = [[stage.width for stage in source.stages] for source in sources]
    stages = [np.repeat(np.arange(len(each)), each) for each in widths]
    pool = Pool(
        np.hstack(extracted),
        rows,
        sources,
        np.repeat(np.arange(len(sources)), [len(each) for each in stages]),
        np.concatenate(stages),
        np.concatenate([np.arange(len(each)) for each in stages]),
    )
    kept = np.concatenate([_varying(*pair) for pair in zip(extracted, stages, strict=True)])
    if last_stage_only:
        kept &= np.concatenate([each == each[-1] for each in stages])
    if not kept.any():
        raise InputError(
            "The backbones give the same features for every photo. Check that the photos are not "
            "blank, and if fine-tuning, lower fine_tuning.recipe.learning_rate."
        )
    return pool.narrowed(kept)


def _varying(features: Features, stages: Indices) -> NDArray[np.bool_]:
    """Scaling would blow up a nearly constant channel, and with it the file's rounding errors."""
    spread, level = features.std(axis=0), np.abs(features.mean(axis=0))
    usual = np.array([spread[stages == stage].mean() for stage in range(stages[-1] + 1)])
    return spread > _LEAST_SPREAD * np.maximum(level, usual[stages])
