"""Pooled features of many photos, fast."""

import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter
from joblib import cpu_count
from numpy.typing import NDArray

from features.backbones.catalogue import look_up
from features.backbones.network import build_network
from features.backbones.precision import Precision
from features.backbones.weights import Backbone

Photos = NDArray[np.uint8] | NDArray[np.float32]
Features = NDArray[np.float32]
Forward = Callable[[Photos, Features], None]
"""Fills in a row of features for each photo. Threads may call it at once."""


class Extractor:
    """Maps raw RGB photos [N,size,size,3] to the pooled features of a backbone's first stages.

    A photo's features do not depend on the photos that come with it. Each of `threads`, by default
    one a core, takes a share of the photos.
    """

    def __init__(
        self,
        backbone: Backbone,
        size: int = 224,
        depth: int | None = None,
        precision: Precision = "float32",
        threads: int | None = None,
    ) -> None:
        usual = keras.config.dtype_policy()
        keras.config.set_dtype_policy(precision)
        try:
            network = build_network(backbone, size, depth)
        finally:
            keras.config.set_dtype_policy(usual)
        # A traced function holds its variables only weakly.
        self._network = network
        self.width, self._threads = network.output.shape[-1], threads or cpu_count()
        if tf.config.get_visible_devices("GPU"):
            self._forward, self._threads = _in_tensorflow(network, batch=32), 1
        elif look_up(backbone.name).depthwise and precision == "float32":
            self._forward = _in_litert(network)
        else:
            # A few photos at a time keep a CPU's maps in its cache.
            self._forward = _in_tensorflow(network, batch=8)

    def __call__(self, pixels: Photos) -> Features:
        features = np.empty((len(pixels), self.width), np.float32)
        shares = (np.array_split(each, self._threads) for each in (pixels, features))
        with ThreadPoolExecutor(self._threads) as threads:
            list(threads.map(self._forward, *shares))
        return features


def _traced(network: keras.Model, batch: int) -> Any:
    forward = tf.function(lambda pixels: network(pixels, training=False), autograph=False)
    return forward.get_concrete_function(tf.TensorSpec((batch, *network.input_shape[1:])))


def _in_tensorflow(network: keras.Model, batch: int) -> Forward:
    traced = _traced(network, batch)

    def forward(pixels: Photos, features: Features) -> None:
        padded = np.zeros((batch, *pixels.shape[1:]), np.float32)
        for start in range(0, len(pixels), batch):
            count = len(pixels[start : start + batch])
            padded[:count] = pixels[start : start + batch]
            features[start : start + count] = traced(tf.constant(padded)).numpy()[:count]

    return forward


def _in_litert(network: keras.Model) -> Forward:
    """LiteRT's depthwise convolutions are quicker than TensorFlow's, and its full ones slower."""
    with warnings.catch_warnings(action="ignore"):
        content = tf.lite.TFLiteConverter.from_concrete_functions([_traced(network, 1)]).convert()

    def forward(pixels: Photos, features: Features) -> None:
        model = Interpreter(model_content=content, num_threads=1)
        model.allocate_tensors()
        (source,), (result,) = model.get_input_details(), model.get_output_details()
        for photo, row in zip(pixels, features, strict=True):
            model.tensor(source["index"])()[0] = photo
            model.invoke()
            row[:] = model.get_tensor(result["index"])[0]

    return forward
