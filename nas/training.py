"""The one trainer, for any Keras model that takes raw RGB and gives logits."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from nas.recipe import Recipe, photo_weights
from nas.updates import updates

Pixels = NDArray[np.uint8]
Augment = Callable[[Pixels, np.random.Generator], Pixels]
_PREDICTION_PIXELS = 64 * 96 * 96


@dataclass(frozen=True)
class Examples:
    """The photos to learn from: `rows` of `labels`, and of each of `renditions`.

    A rendition is uint8 `[photos, H, W, 3]`. Each draw of a photo takes one of them at random.
    """

    renditions: Sequence[Pixels]
    labels: NDArray[np.integer]
    rows: NDArray[np.integer]


@dataclass
class History:
    """Steps done, and at intervals the mean training loss and accuracy, with `watch`'s numbers."""

    steps: int = 0
    curve: list[dict[str, float]] = field(default_factory=list)


def train(
    model: keras.Model,
    examples: Examples,
    recipe: Recipe,
    steps: int,
    seed: int = 0,
    augment: Augment | None = None,
    seconds: float = math.inf,
    watch: Callable[[], dict[str, float]] | None = None,
    points: int = 10,
) -> History:
    """Train `model` in place for `steps` batches, noting the curve at `points` even intervals.

    If `seconds` would run out first, the schedule follows the clock and ends in time.
    Raises FloatingPointError when the loss stops being a number.
    """
    rng = np.random.default_rng(seed)
    step = _training_step(model, recipe)
    history, sums, started = History(), np.zeros(3), time.monotonic()
    progress = 0.0
    for pixels, labels in _batches(examples, recipe, rng):
        history.steps += 1
        rate = recipe.rate_at(progress + 0.5 / steps)
        batch = augment(pixels, rng) if augment else pixels
        measures = step(batch, labels, np.float32(rate), np.float32(history.steps)).numpy()
        if not np.isfinite(measures).all():
            raise FloatingPointError(f"the loss was {measures[0]} at step {history.steps}")
        sums += [*measures, 1]
        # The clock must lead by a margin, or a slow first step would bend a schedule that fits.
        by_clock = (time.monotonic() - started) / seconds
        progress = max(history.steps / steps, by_clock * 1.25 - 0.25)
        if progress * points >= len(history.curve) + 1:
            loss, accuracy = (sums[:2] / sums[2]).tolist()
            noted = {"step": history.steps, "loss": loss, "accuracy": accuracy}
            history.curve.append(noted | (watch() if watch else {}))
            sums[:] = 0
        if progress >= 1:
            break
    return history


def predict_logits(
    model: keras.Model, pixels: Pixels, rows: NDArray[np.integer] | None = None
) -> NDArray[np.float32]:
    """The model's output for `rows` of `pixels`, a bounded number of pixels at a time."""
    rows = np.arange(len(pixels)) if rows is None else rows
    batch = max(1, _PREDICTION_PIXELS // (pixels.shape[1] * pixels.shape[2]))
    parts = (pixels[rows[start : start + batch]] for start in range(0, len(rows), batch))
    return np.concatenate([model(tf.cast(part, tf.float32), training=False) for part in parts])


def _batches(
    examples: Examples, recipe: Recipe, rng: np.random.Generator
) -> Iterator[tuple[Pixels, NDArray[np.int32]]]:
    """Endless shuffled epochs, in which a photo comes up about as often as its weight."""
    weights = photo_weights(examples.labels[examples.rows], recipe.balance)
    queue = np.empty(0, dtype=np.int64)
    while True:
        while len(queue) < recipe.batch_size:
            repeats = np.floor(weights + rng.random(len(weights))).astype(int)
            queue = np.concatenate([queue, rng.permutation(np.repeat(examples.rows, repeats))])
        rows, queue = queue[: recipe.batch_size], queue[recipe.batch_size :]
        picks = rng.integers(len(examples.renditions), size=len(rows))
        photos = [examples.renditions[pick][row] for pick, row in zip(picks, rows, strict=True)]
        yield np.stack(photos), examples.labels[rows].astype(np.int32)


def _training_step(model: keras.Model, recipe: Recipe) -> Callable[..., Any]:
    """One traced step, which gives the batch's loss and accuracy."""
    variables = [variable.value for variable in model.trainable_variables]
    changes = updates(variables, recipe)

    def step(pixels: Any, labels: Any, rate: Any, count: Any) -> Any:
        with tf.GradientTape() as tape:
            logits = model(tf.cast(pixels, tf.float32), training=True)
            classes, smoothing = logits.shape[-1], recipe.label_smoothing
            targets = tf.one_hot(labels, classes) * (1 - smoothing) + smoothing / classes
            loss = -tf.reduce_sum(targets * tf.nn.log_softmax(logits)) / recipe.batch_size
        gradients = tape.gradient(loss, variables, unconnected_gradients="zero")
        for update, gradient in zip(changes, gradients, strict=True):
            update(gradient, rate, count)
        right = tf.cast(tf.argmax(logits, -1, tf.int32) == labels, tf.float32)
        return tf.stack([loss, tf.reduce_mean(right)])

    scalar = tf.TensorSpec((), tf.float32)
    return tf.function(step, autograph=False).get_concrete_function(
        tf.TensorSpec((recipe.batch_size, *model.input_shape[1:]), tf.uint8),
        tf.TensorSpec((recipe.batch_size,), tf.int32),
        scalar,
        scalar,
    )
