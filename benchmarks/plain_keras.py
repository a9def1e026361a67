"""The 16-gene CNN as one would write it without Orchard, on the split that Orchard uses."""

from dataclasses import dataclass
from pathlib import Path

import keras
import numpy as np
from keras import layers

from features.photos import load_photos, split_photos
from nas.genome import Genome, Layout

Part = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Parts:
    """Pixels and labels to train, validate and test on."""

    train: Part
    val: Part
    test: Part
    classes: int


def load_parts(source: Path, seed: int, image_size: int) -> Parts:
    """The photos, split as a run with this seed splits them."""
    photos = load_photos(source, renditions=[(image_size, "area")])
    split, pixels = split_photos(photos, seed), photos.pixels(image_size)
    parts = ((pixels[rows], photos.labels[rows]) for rows in (split.train, split.val, split.test))
    return Parts(*parts, len(photos.classes))


def plain_network(genome: Genome, layout: Layout, classes: int, image_size: int) -> keras.Model:
    """Convolution, norm, activation and pool in the textbook order."""
    stack = [keras.Input((image_size, image_size, 3)), layers.Rescaling(1 / 127.5, -1)]
    for block in genome.blocks:
        pool = layers.MaxPooling2D if block.pool == "max" else layers.AveragePooling2D
        stack += [
            layers.Conv2D(block.filters, block.kernel, padding=layout.padding),
            *([layers.BatchNormalization(momentum=0.9)] if layout.batch_norm else []),
            layers.Activation(block.activation),
            pool(block.pool_size),
        ]
    head = layers.GlobalAveragePooling2D() if layout.head == "pooled" else layers.Flatten()
    return keras.Sequential(
        [*stack, head, layers.Dense(genome.dense, "relu"), layers.Dense(classes)]
    )


def accuracy(model: keras.Model, part: Part) -> float:
    """The share of a part's photos that a model gets right."""
    return float(np.mean(model.predict(part[0], verbose=0).argmax(axis=1) == part[1]))
