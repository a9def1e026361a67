"""MobileNet and NASNetMobile, from keras.applications and its HDF5 weight files."""

from collections.abc import Iterator
from pathlib import Path

import keras

from features.backbones.builder import NORM_MOMENTUM, Builder, Map
from features.backbones.weights import Tensors

_APPLICATIONS = {
    "mobilenet": keras.applications.MobileNet,
    "nasnet_mobile": keras.applications.NASNetMobile,
}


def mobilenet(build: Builder, pixels: Map) -> Iterator[Map]:
    """Yield the last map at each resolution."""
    return _stages(build, pixels, [f"conv_pw_{block}_relu" for block in (1, 3, 5, 11)])


def nasnet_mobile(build: Builder, pixels: Map) -> Iterator[Map]:
    """Yield the first reduction cell's output, then the last normal cell's at each resolution."""
    return _stages(build, pixels, ["reduction_concat_stem_1", "normal_concat_3", "normal_concat_8"])


def read_application(name: str, file: Path) -> Tensors:
    """The weights in a file without the ImageNet classifier, named by their place in the model."""
    model = _APPLICATIONS[name](input_shape=(224, 224, 3), include_top=False, weights=None)
    model.load_weights(file)
    return {str(place): tensor for place, tensor in enumerate(model.get_weights())}


def _stages(build: Builder, pixels: Map, inner: list[str]) -> Iterator[Map]:
    x = keras.layers.Rescaling(1 / 127.5, -1, dtype="float32")(pixels)
    model = _APPLICATIONS[build.backbone.name](input_tensor=x, include_top=False, weights=None)
    build.fill(model.weights, [str(place) for place in range(len(model.weights))])
    for layer in model.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = NORM_MOMENTUM
    for name in inner:
        yield model.get_layer(name).output
    yield model.output
