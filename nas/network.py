"""A genome as a Keras model: one form that trains quickly, and one that ships."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers
from numpy.typing import NDArray

from nas.genome import Genome, Layout

Weights = list[NDArray[np.float32]]
_EPSILON = 1e-3
_DAMPING = 0.9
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
            x if len(x.shape) == 4 else x[:, None, None],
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
        return y if len(x.shape) == 4 else y[:, 0, 0]


def _damped(kernel: Any) -> Any:
    return kernel - _DAMPING * tf.reduce_mean(kernel, axis=(0, 1), keepdims=True)


class _DetailConv(layers.Conv2D):
    """A first convolution whose kernel has most of its spatial mean taken off.

    Overall colour and light vary far more than fine detail does, and would drown it for hundreds of
    steps. Damping them changes how fast each is learnt, not what the layer can express.
    """

    def convolution_op(self, inputs: Any, kernel: Any) -> Any:
        return super().convolution_op(inputs, _damped(tf.convert_to_tensor(kernel)))


def _assemble(
    genome: Genome, layout: Layout, classes: int, image_size: int, norm: bool, seed: int
) -> keras.Model:
    rng = np.random.default_rng(seed)

    def weighted(kind: type, *arguments: Any, bias: bool = not norm, **options: Any) -> Any:
        start = keras.initializers.GlorotUniform(int(rng.integers(2**31)))
        return kind(*arguments, use_bias=bias, kernel_initializer=start, **options)

    def shaping(activation: str) -> list[layers.Layer]:
        return [*([_FusedNorm()] if norm else []), layers.Activation(activation)]

    stack = [layers.Rescaling(1 / 127.5, -1.0)]
    for place, block in enumerate(genome.blocks):
        kind = _DetailConv if norm and place == 0 else layers.Conv2D
        stack.append(weighted(kind, block.filters, block.kernel, padding=layout.padding))
        pool = block.pool_size, layout.pool_stride or block.pool_size
        if block.pool == "max":
            # Pooling first leaves the norm and the activation a quarter of the work, or a ninth.
            stack += [layers.MaxPooling2D(*pool), *shaping(block.activation)]
        else:
            stack += [*shaping(block.activation), layers.AveragePooling2D(*pool)]
    stack += [
        layers.GlobalAveragePooling2D() if layout.head == "pooled" else layers.Flatten(),
        weighted(layers.Dense, genome.dense),
        *shaping("relu"),
        weighted(layers.Dense, classes, bias=True),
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
    """A trained network in stock Keras layers, with batch norm folded away."""
    model = _assemble(genome, layout, classes, image_size, norm=False, seed=0)
    if layout.batch_norm:
        folded = []
        for start in range(0, len(weights) - 2, 5):
            kernel, gamma, beta, mean, variance = weights[start : start + 5]
            kernel = kernel if start else np.asarray(_damped(kernel))
            scale = np.abs(gamma) / np.sqrt(variance + _EPSILON)
            folded += [kernel * scale, beta - mean * scale]
        weights = [*folded, *weights[-2:]]
    model.set_weights(weights)
    return model
