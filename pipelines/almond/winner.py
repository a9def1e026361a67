"""From the finalists to the model that ships: choosing, calibrating and refitting."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from nas.genome import Genome
from nas.pareto import smallest_within_noise
from nas.plan import REFIT_SHARE
from nas.search.errors import SearchError
from nas.search.journal import candidate_id
from nas.search.optimizer import Candidate, Optimizer
from pipelines.almond.search import (
    REFIT_START_SECONDS,
    SEARCH,
    fully_trained,
    fully_trained_front,
)
from pipelines.almond.settings import AlmondSettings
from pipelines.almond.sizing import SHIPPING_SECONDS
from pipelines.almond.trials import Folds, Rows, Workbench, refit, stored_weights
from pipelines.deploy.confidence import fit_temperature
from pipelines.deploy.front import Point
from pipelines.deploy.silence import silenced
from pipelines.run.session import Run
from pipelines.run.worker import Arrays

if TYPE_CHECKING:
    import keras

    from pipelines.deploy.number_type import NumberChoice


@dataclass(frozen=True)
class Finalist:
    """A fully trained candidate, with what its trial left in the run folder."""

    run: Run[AlmondSettings]
    folds: Folds
    candidate: Candidate

    @property
    def trial(self) -> str:
        return candidate_id(SEARCH, self.candidate)

    @property
    def genome(self) -> Genome:
        return Genome.from_genes(self.candidate.genes)

    @property
    def image_size(self) -> int:
        return dict(self.candidate.fidelity)["image_size"]

    @property
    def arrays(self) -> Arrays:
        return self.run.folder.arrays(self.trial)

    def network(self, arrays: Arrays, fold: int = 0) -> "keras.Model":
        """The network in its shipping form."""
        with silenced():
            from nas.network import folded_network

            layout, classes = self.run.settings.network, len(self.run.photos.classes)
            weights = stored_weights(arrays, fold)
            return folded_network(self.genome, layout, classes, self.image_size, weights)

    def point(self, arrays: Arrays | None = None) -> Point:
        """The network, or its refit, with the confidence scale from its validation photos."""
        own = self.arrays
        temperature = fit_temperature(own["logits"], self.run.photos.labels[_held(self.folds)])
        return Point(self.trial, self.network(arrays or own), temperature)


def choose_winner(run: Run[AlmondSettings], folds: Folds, optimizer: Optimizer) -> Finalist:
    """The smallest finalist within noise of the best; as published, simply the fittest."""
    finalists = fully_trained(optimizer)
    if not finalists:
        causes = [score.error for score in optimizer.scores.values() if score.error]
        raise SearchError(f"every full training failed: {causes[-1]}")
    if run.settings.search.algorithm == "published":
        return Finalist(run, folds, fully_trained_front(optimizer)[-1][0])
    losses = [Finalist(run, folds, candidate).arrays["losses"] for candidate, _ in finalists]
    sizes = [score.metrics["parameters"] for _, score in finalists]
    place = smallest_within_noise(losses, sizes, run.photos.groups[_held(folds)])
    return Finalist(run, folds, finalists[place][0])


def refit_winner(bench: Workbench, winner: Finalist) -> "tuple[Point, NumberChoice]":
    """Refit on a worker, while the number type is chosen here."""
    run, choices = winner.run, []
    steps = math.ceil(REFIT_SHARE * dict(winner.candidate.fidelity)["steps"])
    seconds = max(1.0, run.seconds_left() - SHIPPING_SECONDS - REFIT_START_SECONDS)
    name = f"refit {winner.trial}"
    run.jobs(
        "Refitting the winner, on its validation photos too",
        refit,
        {name: (winner.candidate, winner.arrays, steps, seconds)},
        bench,
        gpu=True,
        meanwhile=lambda: choices.append(_number_type(winner)),
    )
    return winner.point(run.job_arrays(name)), choices[0]


def _number_type(winner: Finalist) -> "NumberChoice":
    from pipelines.deploy.number_type import choose_number_type
    from pipelines.deploy.shipping import calibration_photos

    run, arrays = winner.run, winner.arrays
    photos, size = run.photos, winner.image_size
    held_out = [
        (winner.network(arrays, fold), photos.take(held, size), photos.labels[held])
        for fold, (_, held) in enumerate(winner.folds)
    ]
    calibration = calibration_photos(photos, run.split, size)
    return choose_number_type(held_out, calibration, "int8", run.settings.max_bytes)


def _held(folds: Folds) -> Rows:
    return np.concatenate([held for _, held in folds])
