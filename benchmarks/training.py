"""Training one genome, beside `keras.Model.fit` on the textbook layer order. One core each."""

import argparse
import time
from collections.abc import Sequence
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from benchmarks.plain_keras import Parts, accuracy, load_parts, plain_network
from benchmarks.record import record
from nas.genome import Genome, Layout
from nas.network import build_network
from nas.recipe import Recipe
from nas.training import Examples, train

GENOME = Genome.parse("3 8 relu max 2, 3 16 relu max 2, 3 32 relu max 3, 32")
RECIPE = Recipe(balance=0, label_smoothing=0)


def with_orchard(parts: Parts, steps: int, seed: int) -> keras.Model:
    pixels, labels = parts.train
    model = build_network(GENOME, Layout(), parts.classes, pixels.shape[1], seed)
    train(model, Examples([pixels], labels, np.arange(len(labels))), RECIPE, steps, seed)
    return model


def with_keras(parts: Parts, steps: int, seed: int) -> keras.Model:
    keras.utils.set_random_seed(seed)
    model = plain_network(GENOME, Layout(), parts.classes, parts.train[0].shape[1])
    warm = steps // 10
    rate = keras.optimizers.schedules.CosineDecay(
        0.0, steps - warm, warmup_target=RECIPE.learning_rate, warmup_steps=warm
    )
    optimizer = keras.optimizers.AdamW(rate, RECIPE.weight_decay, beta_2=0.99)
    model.compile(optimizer, keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    photos = tf.data.Dataset.from_tensor_slices(parts.train).shuffle(len(parts.train[1])).repeat()
    model.fit(
        photos.batch(RECIPE.batch_size, True), steps_per_epoch=steps, shuffle=False, verbose=0
    )
    return model


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="folder with almonds.csv")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--steps", type=int, default=800)
    options = parser.parse_args(argv)
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    splits = {seed: load_parts(options.data / "almonds.csv", seed, 64) for seed in options.seeds}
    rows = []
    for tool, fit in {"Orchard": with_orchard, "keras.Model.fit": with_keras}.items():
        started = time.perf_counter()
        models = {seed: fit(parts, options.steps, seed) for seed, parts in splits.items()}
        seconds = (time.perf_counter() - started) / len(splits)
        scores = [accuracy(models[seed], parts.test) for seed, parts in splits.items()]
        rows.append({"trainer": tool, "seconds": seconds, "accuracy %": 100 * np.mean(scores)})
    record("training", rows)


if __name__ == "__main__":
    main()
