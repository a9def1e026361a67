"""Pooled features of many photos, fast."""

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from features.backbones.network import build_network
from features.backbones.precision import Precision
from features.backbones.weights import Backbone


class Extractor:
    """Maps raw RGB photos [N,size,size,3] to the pooled features of a backbone's first stages.

    A photo's features do not depend on the photos that come with it.
    """

    def __init__(
        self,
        backbone: Backbone,
        size: int = 224,
        depth: int | None = None,
        precision: Precision = "float32",
    ) -> None:
        usual = keras.config.dtype_policy()
        keras.config.set_dtype_policy(precision)
        try:
            network = build_network(backbone, size, depth)
        finally:
            keras.config.set_dtype_policy(usual)
        # The traced function holds its variables only weakly.
        self._network = network
        self.width = network.output.shape[-1]
        # A few photos at a time keep a CPU's maps in its cache; a GPU wants many.
        self._shape = (32 if tf.config.get_visible_devices("GPU") else 4, size, size, 3)
        traced = tf.function(lambda pixels: network(pixels, training=False), autograph=False)
        self._forward = traced.get_concrete_function(tf.TensorSpec(self._shape, tf.float32))

    def __call__(self, pixels: NDArray[np.uint8] | NDArray[np.float32]) -> NDArray[np.float32]:
        features = np.empty((len(pixels), self.width), np.float32)
        batch = np.zeros(self._shape, np.float32)
        for start in range(0, len(pixels), len(batch)):
            photos = pixels[start : start + len(batch)]
            batch[: len(photos)] = photos
            result = self._forward(tf.constant(batch))
            features[start : start + len(photos)] = result.numpy()[: len(photos)]
        return features
