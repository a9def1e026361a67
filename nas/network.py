"""A genome as a Keras model: one form that trains quickly, and one that ships."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers
from numpy.typing import NDArray

from nas.genome import Block, Genome, Layout

Weights = list[NDArray[np.float32]]
_EPSILON = 1e-3
_MOMENTUM = 0.9  # Keras's 0.99 leaves useless statistics after a few hundred steps.


class _FusedNorm(layers.Layer):
    """Batch norm as one fused op, which is far quicker on a CPU than Keras's chain of small ones.

    It scales by the magnitude of gamma. A positive scale commutes with max pooling, so the layer
    can follow the pool in training and still fold into the convolution before it.
    """

    def build(self, shape: Sequence[int]) -> None:
        self.gamma = self.add_weight(shape[-1:], "ones")
        self.beta = self.add_weight(shape[-1:], "zeros")
        self.mean = self.add_weight(shape[-1:], "zeros", trainable=False)
        self.variance = self.add_weight(shape[-1:], "ones", trainable=False)

    def compute_output_shape(self, shape: Sequence[int]) -> Sequence[int]:
        return shape

    def call(self, x: Any, training: bool = False) -> Any:
        y, mean, variance = tf.compat.v1.nn.fused_batch_norm(
            x,
            tf.abs(self.gamma.value),
            self.beta.value,
            self.mean.value,
            self.variance.value,
            epsilon=_EPSILON,
            is_training=training,
            exponential_avg_factor=1 - _MOMENTUM,
        )
        if training:
            self.mean.value.assign(mean)
            self.variance.value.assign(variance)
        return y


def _block(block: Block, layout: Layout, norm: bool, seeds: Any) -> list[layers.Layer]:
    convolution = layers.Conv2D(
        block.filters,
        block.kernel,
        padding=layout.padding,
        use_bias=not norm,
        kernel_initializer=keras.initializers.GlorotUniform(next(seeds)),
    )
    shaping = [*([_FusedNorm()] if norm else []), layers.Activation(block.activation)]
    stride = layout.pool_stride or block.pool_size
    if block.pool == "average":
        return [convolution, *shaping, layers.AveragePooling2D(block.pool_size, stride)]
    # Pooling first leaves the norm and the activation a quarter of the work, or a ninth.
    return [convolution, layers.MaxPooling2D(block.pool_size, stride), *shaping]


def _assemble(
    genome: Genome, layout: Layout, classes: int, image_size: int, norm: bool, seed: int
) -> keras.Model:
    seeds = iter(np.random.default_rng(seed).integers(2**31, size=5).tolist())

    def dense(units: int, activation: str | None) -> layers.Dense:
        return layers.Dense(
            units, activation, kernel_initializer=keras.initializers.GlorotUniform(next(seeds))
        )

    stack = [
        layers.Rescaling(1 / 127.5, -1.0),
        *(layer for block in genome.blocks for layer in _block(block, layout, norm, seeds)),
        layers.GlobalAveragePooling2D() if layout.head == "pooled" else layers.Flatten(),
        dense(genome.dense, "relu"),
        dense(classes, None),
    ]
    x = pixels = keras.Input((image_size, image_size, 3), name="pixels")
    for layer in stack:
        x = layer(x)
    return keras.Model(pixels, x)


def build_network(
    genome: Genome, layout: Layout, classes: int, image_size: int, seed: int = 0
) -> keras.Model:
    """The network to train: raw RGB from 0 to 255 in, logits out."""
    return _assemble(genome, layout, classes, image_size, layout.batch_norm, seed)


def folded_network(
    genome: Genome, layout: Layout, classes: int, image_size: int, weights: Weights
) -> keras.Model:
    """A trained network in stock Keras layers, with batch norm folded into the convolutions."""
    model = _assemble(genome, layout, classes, image_size, norm=False, seed=0)
    if layout.batch_norm:
        folded = []
        for start in range(0, 5 * len(genome.blocks), 5):
            kernel, gamma, beta, mean, variance = weights[start : start + 5]
            scale = np.abs(gamma) / np.sqrt(variance + _EPSILON)
            folded += [kernel * scale, beta - mean * scale]
        weights = [*folded, *weights[-4:]]
    model.set_weights(weights)
    return model
