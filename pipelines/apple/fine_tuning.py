"""Fine-tuning each source's backbone on its view of the training photos, as jobs on Ray."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from features.augment import Pixels, to_pixels
from features.backbones.weights import Backbone, Tensors
from features.cache import hash_of
from features.errors import InputError
from pipelines.apple.budget import fine_tuning_seconds
from pipelines.apple.rows import Rows, training_photos
from pipelines.apple.settings import FineTuningSettings
from pipelines.apple.sources import Source
from pipelines.run.session import Run
from pipelines.run.worker import Outcome


@dataclass(frozen=True)
class _Lesson:
    pixels: Pixels
    labels: NDArray[np.integer]
    classes: int
    settings: FineTuningSettings
    seconds: float
    seed: int


def fine_tune(run: Run[Any], sources: Sequence[Source], rows: Rows) -> list[Source]:
    """The sources, trained on the fitting part of the rows' one fold; as they are with 0 epochs.

    The weights are kept in the run folder, so a resumed run goes on with the very same ones.
    """
    settings = run.settings
    if not settings.fine_tuning.epochs:
        return list(sources)
    ((fit, _),) = rows.folds
    plan, size = rows.plan[fit], settings.features.image_size
    lesson = _Lesson(
        np.fromiter(training_photos(run, plan), (np.uint8, (size, size, 3)), len(plan)),
        rows.labels[fit],
        len(run.photos.classes),
        settings.fine_tuning,
        fine_tuning_seconds(run, sources),
        settings.seed,
    )
    taught = [size, settings.fine_tuning, settings.seed, *plan]
    jobs = {
        f"fine-tune {source.name} {hash_of([source.view, source.backbone, *taught])[:8]}": source
        for source in sources
    }
    done = run.jobs("Fine-tuning", _train, jobs, lesson, gpu=True)
    if short := [jobs[name].name for name in jobs if done[name]["cut_short"]]:
        run.note(f"The budget cut short the fine-tuning of {'; '.join(short)}.")
    return [
        _with_weights(source, dict(run.job_arrays(name)), done[name]["digest"])
        for name, source in jobs.items()
    ]


def _with_weights(source: Source, tensors: Tensors, digest: str) -> Source:
    return replace(source, backbone=Backbone(source.backbone.name, tensors, digest))


def _train(lesson: _Lesson, source: Source) -> Outcome:
    from features.backbones import FineTuning
    from nas.training import Examples, train

    pixels, asked = lesson.pixels, lesson.settings
    if source.view.threshold:
        viewed = (to_pixels(source.view(photo)) for photo in pixels)
        pixels = np.fromiter(viewed, (np.uint8, pixels.shape[1:]), len(pixels))
    tuning = FineTuning(source.backbone, lesson.classes, source.size, asked.hidden, lesson.seed)
    examples = Examples([pixels], lesson.labels, np.arange(len(pixels)))
    steps = math.ceil(asked.epochs * len(pixels) / asked.recipe.batch_size)
    try:
        history = train(
            tuning.model, examples, asked.recipe, steps, lesson.seed, seconds=lesson.seconds
        )
    except FloatingPointError as error:
        raise InputError(
            f"Fine-tuning {source.name} failed: {error}. Lower fine_tuning.recipe.learning_rate."
        ) from error
    tuned = tuning.tuned()
    facts = {"digest": tuned.digest, "cut_short": history.steps < steps, "curve": history.curve}
    return Outcome(facts, tuned.tensors)
