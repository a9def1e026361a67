"""Stock Keras layers, shaped and filled from a backbone's tensors."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from features.backbones.weights import Backbone
from features.errors import InputError

Map: TypeAlias = keras.KerasTensor
Activation = str | Callable[[], keras.Layer] | None

_MEAN = np.array([0.485, 0.456, 0.406])
_DEVIATION = np.array([0.229, 0.224, 0.225])
_EPSILON = 1e-5
_NORM_PARTS = ("weight", "bias", "running_mean", "running_var")
# Keras's usual 0.99 leaves stale statistics after a short fine-tuning.
NORM_MOMENTUM = 0.9


class _TrainingNorm(keras.layers.BatchNormalization):
    """Trains as one fused op, which is far quicker on a CPU than Keras's chain of small ones."""

    def call(self, inputs: Any, training: bool | None = None, mask: Any = None) -> Any:
        if not (training and self.trainable):
            return super().call(inputs, training, mask)
        outputs, mean, variance = tf.compat.v1.nn.fused_batch_norm(
            inputs,
            *(weight.value for weight in self.weights),
            epsilon=self.epsilon,
            exponential_avg_factor=1 - self.momentum,
        )
        self.moving_mean.assign(mean)
        self.moving_variance.assign(variance)
        return outputs


class Builder:
    """Applies layers as PyTorch would. Unless `trainable`, batch norm is folded into kernels."""

    def __init__(self, backbone: Backbone, trainable: bool = False) -> None:
        self.backbone = backbone
        self.trainable = trainable
        self.variables: dict[str, keras.Variable] = {}
        """The variable made from each tensor, for reading fine-tuned weights back."""

    def has(self, layer: str) -> bool:
        """Whether the weights include this layer."""
        return f"{layer}.weight" in self.backbone.tensors

    def standardise(self, pixels: Map) -> Map:
        """Raw RGB to ImageNet's zero mean and unit deviation."""
        scale, offset = 1 / (255 * _DEVIATION), -_MEAN / _DEVIATION
        return keras.layers.Rescaling(scale.tolist(), offset.tolist(), dtype="float32")(pixels)

    def convolve(
        self,
        x: Map,
        name: str,
        norm: str | None = None,
        activation: Activation = None,
        stride: int = 1,
        padding: int | None = None,
    ) -> Map:
        """A convolution, depthwise if its kernel is, then its batch norm and activation."""
        kernel = self._tensor(f"{name}.weight")
        bias = self.backbone.tensors.get(f"{name}.bias")
        if norm is not None and not self.trainable:
            gain, shift, mean, variance = (self._tensor(f"{norm}.{part}") for part in _NORM_PARTS)
            scale = gain / np.sqrt(variance + _EPSILON)
            kernel, bias, norm = kernel * scale, shift - mean * scale, None
        side, _, inputs, filters = kernel.shape
        # TensorFlow's "same" pads unevenly when it strides; PyTorch never does.
        if stride > 1 and side > 1:
            x = keras.layers.ZeroPadding2D(side // 2 if padding is None else padding)(x)
        options: dict[str, Any] = {
            "kernel_size": side,
            "strides": stride,
            "padding": "same" if stride == 1 else "valid",
            "use_bias": bias is not None,
        }
        if inputs == 1:
            layer = keras.layers.DepthwiseConv2D(depthwise_initializer="zeros", **options)
        else:
            layer = keras.layers.Conv2D(filters, kernel_initializer="zeros", **options)
        x = layer(x)
        self.fill(layer.weights, [f"{name}.weight", f"{name}.bias"], [kernel, bias])
        return _activate(x, activation) if norm is None else self.normalise(x, norm, activation)

    def normalise(self, x: Map, name: str, activation: Activation = None) -> Map:
        """A batch norm that follows no convolution, or that is to be trained."""
        kind = _TrainingNorm if self.trainable else keras.layers.BatchNormalization
        layer = kind(epsilon=_EPSILON, momentum=NORM_MOMENTUM)
        x = layer(x)
        self.fill(layer.weights, [f"{name}.{part}" for part in _NORM_PARTS])
        return _activate(x, activation)

    def fill(
        self,
        variables: Sequence[keras.Variable],
        names: Sequence[str],
        values: Sequence[Any] | None = None,
    ) -> None:
        """Set variables from the tensors with these names, or from `values` made of them."""
        arrays = map(self._tensor, names) if values is None else values
        for variable, name, array in zip(variables, names, arrays, strict=False):
            variable.assign(array.reshape(variable.shape))
            self.variables[name] = variable

    def _tensor(self, name: str) -> NDArray[np.float32]:
        if name not in self.backbone.tensors:
            raise InputError(
                f"the weights given for {self.backbone.name} have no tensor called {name}. "
                "Give a file with the names of the published one, or none to have that fetched"
            )
        return self.backbone.tensors[name]


def pool_stem(x: Map) -> Map:
    """The padded 3×3 max pool of ResNet and DenseNet. Zeros never win after a ReLU."""
    return keras.layers.MaxPooling2D(3, 2)(keras.layers.ZeroPadding2D(1)(x))


def _activate(x: Map, activation: Activation) -> Map:
    if activation is None:
        return x
    return (keras.layers.Activation(activation) if isinstance(activation, str) else activation())(x)
