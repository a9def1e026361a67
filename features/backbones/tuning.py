"""A backbone under a classifier, ready for any trainer, and its weights afterwards."""

import hashlib

import keras
import numpy as np

from features.backbones.builder import Builder, Map
from features.backbones.network import head_input, stage_maps
from features.backbones.weights import HEAD, OUTPUT, Backbone


class FineTuning:
    """Train `model`, from raw pixels to logits; `tuned()` is then the backbone that it has become.

    With `hidden` units the head is the scab paper's: dense, ReLU, dropout of a half, dense.
    With none it is one dense layer on the pooled last stage.
    """

    def __init__(
        self, backbone: Backbone, classes: int, size: int = 224, hidden: int = 0, seed: int = 0
    ) -> None:
        self._build = Builder(backbone, trainable=True)
        pixels = keras.Input((size, size, 3))
        *_, last = stage_maps(self._build, pixels)
        if hidden:
            x = self._dense(head_input(backbone.name, last), HEAD, hidden, seed, "relu")
            x = keras.layers.Dropout(0.5, seed=seed)(x)
        else:
            x = keras.layers.GlobalAveragePooling2D()(last)
        self.model = keras.Model(pixels, self._dense(x, OUTPUT, classes, seed + 1))

    def tuned(self) -> Backbone:
        """The backbone with the model's present weights, and its hidden layer as a last stage."""
        before = self._build.backbone
        tensors, digest = {}, hashlib.sha256()
        for name, variable in self._build.variables.items():
            shape = before.tensors[name].shape if name in before.tensors else variable.shape
            tensors[name] = np.ascontiguousarray(variable.numpy(), np.float32).reshape(shape)
            digest.update(tensors[name].data)
        return Backbone(before.name, tensors, digest.hexdigest())

    def _dense(self, x: Map, name: str, units: int, seed: int, act: str | None = None) -> Map:
        initializer = keras.initializers.GlorotUniform(seed)
        layer = keras.layers.Dense(units, act, kernel_initializer=initializer)
        x = layer(x)
        self._build.variables |= {f"{name}.weight": layer.kernel, f"{name}.bias": layer.bias}
        return x
