"""Rounding a network's first convolution to int8 so that the errors cancel.

Its inputs, neighbouring pixels, are nearly equal. A filter for fine detail has large weights that
sum to almost nothing, so rounding each on its own lets the photo's brightness drown the detail.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

if TYPE_CHECKING:
    import keras

Floats = NDArray[np.floating]
_LEVELS = 127
_PHOTOS, _PATCHES_A_SIDE = 64, 16


@contextmanager
def first_kernel_rounded(model: "keras.Model", photos: NDArray[np.uint8]) -> Iterator[None]:
    """For the block, put a plain model's first kernel on the grid that the converter will use."""
    inputs = np.asarray(photos[:_PHOTOS], np.float32)
    for layer in model.layers:
        if layer.weights:
            break
        if type(layer).__name__ != "InputLayer":
            inputs = np.asarray(layer(inputs))
    original = layer.get_weights()
    if len(original) == 2 and original[0].ndim == 4:
        layer.set_weights(_rounded_layer(original[0], original[1], inputs))
    try:
        yield
    finally:
        layer.set_weights(original)


def _rounded_layer(kernel: Floats, bias: Floats, inputs: Floats) -> list[Floats]:
    """The bias, which has 32 bits, takes up the mean of the error."""
    stride = max(1, inputs.shape[1] // _PATCHES_A_SIDE)
    windows = sliding_window_view(inputs, kernel.shape[:3], axis=(1, 2, 3))[:, ::stride, ::stride]
    filters = kernel.reshape(-1, kernel.shape[3]).T
    patches = windows.reshape(-1, filters.shape[1]).astype(float)
    moments = np.cov(patches, rowvar=False)
    moments += (1e-4 * moments.diagonal().mean() + 1e-12) * np.eye(len(moments))
    rounded = np.array([_rounded_filter(weights, moments) for weights in filters])
    return [rounded.T.reshape(kernel.shape), bias + (filters - rounded) @ patches.mean(axis=0)]


def _rounded_filter(weights: Floats, moments: Floats) -> Floats:
    """Round the largest first, passing each error on to the weights that can best make it up."""
    order = np.argsort(-np.abs(weights), kind="stable")
    step = abs(float(weights[order[0]])) / _LEVELS or 1.0
    levels = weights[order].astype(float) / step
    shares = np.linalg.cholesky(np.linalg.inv(moments[np.ix_(order, order)])).T
    for place, share in enumerate(shares):
        error = levels[place] - np.clip(np.round(levels[place]), -_LEVELS, _LEVELS)
        levels -= error * share / share[place]
    return np.asarray(levels[np.argsort(order)] * step)
