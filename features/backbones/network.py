"""A backbone as a Keras model from raw pixels to pooled features, and what each stage costs."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import import_module
from itertools import islice

import keras

from features.backbones.builder import Builder, Map
from features.backbones.catalogue import look_up
from features.backbones.weights import HEAD, Backbone

_OPERATION_BYTES = 400


@dataclass(frozen=True)
class Stage:
    """What one stage gives, and what it adds to the stages before it."""

    width: int
    macs: int
    bytes: int
    """At most this much of a float16 TFLite file."""


def build_network(backbone: Backbone, size: int = 224, depth: int | None = None) -> keras.Model:
    """Raw RGB [N,size,size,3] to the mean of each channel of each stage, side by side.

    Nothing after the first `depth` stages is built.
    """
    pixels = keras.Input((size, size, 3))
    pooled = list(islice(_pooled_stages(Builder(backbone), pixels), depth))
    joined = keras.layers.Concatenate(dtype="float32")(pooled) if len(pooled) > 1 else pooled[0]
    return keras.Model(pixels, joined)


def measure_stages(backbone: Backbone, size: int = 224) -> Iterator[Stage]:
    """Yield each stage's width and cost, building a stage only when it is asked for."""
    pixels = keras.Input((size, size, 3))
    macs = stored = 0
    for pooled in _pooled_stages(Builder(backbone), pixels):
        model = keras.Model(pixels, pooled)
        total = sum(map(_count_macs, model.layers))
        yield Stage(pooled.shape[-1], total - macs, file_bytes(model) - stored)
        macs, stored = total, file_bytes(model)


def file_bytes(model: keras.Model) -> int:
    """A bound on what a model adds to a TFLite file with float16 matrices and float32 vectors."""
    weights = sum(math.prod(w.shape) * (2 if len(w.shape) > 1 else 4) for w in model.weights)
    return weights + _OPERATION_BYTES * len(model.operations)


def stage_maps(build: Builder, pixels: Map) -> Iterator[Map]:
    """Yield each stage's feature map."""
    module, function = look_up(build.backbone.name).family.split(".")
    return getattr(import_module(f"features.backbones.{module}"), function)(build, pixels)


def head_input(name: str, last: Map) -> Map:
    """The last map as the vector that a fine-tuning head takes."""
    flattened = look_up(name).flattened
    return (keras.layers.Flatten() if flattened else keras.layers.GlobalAveragePooling2D())(last)


def _pooled_stages(build: Builder, pixels: Map) -> Iterator[Map]:
    for x in stage_maps(build, pixels):
        # Always in float32: a feature's spread over photos can be finer than bfloat16's steps.
        yield keras.layers.GlobalAveragePooling2D(dtype="float32")(x)
    if build.has(HEAD):
        layer = keras.layers.Dense(build.backbone.widths[-1], "relu", dtype="float32")
        hidden = layer(head_input(build.backbone.name, x))
        build.fill(layer.weights, [f"{HEAD}.weight", f"{HEAD}.bias"])
        yield hidden


def _count_macs(layer: keras.Layer) -> int:
    """Each weight of a kernel is multiplied once at each place of the output."""
    kernels = [weight for weight in layer.weights if len(weight.shape) > 1]
    if not kernels:
        return 0
    places = math.prod(layer.output.shape[1:-1])
    return places * sum(math.prod(kernel.shape) for kernel in kernels)
