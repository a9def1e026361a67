"""Darknet-53, with timm's tensor names."""

from collections.abc import Iterator

import keras

from features.backbones.builder import Builder, Map


def darknet53(build: Builder, pixels: Map) -> Iterator[Map]:
    """Yield the output of each of the five residual stages."""
    x = _unit(build, build.standardise(pixels), "stem.conv1")
    for stage, blocks in enumerate((1, 2, 8, 8, 4)):
        x = _unit(build, x, f"stages.{stage}.conv_down", stride=2)
        for block in range(blocks):
            name = f"stages.{stage}.blocks.{block}"
            y = _unit(build, _unit(build, x, f"{name}.conv1"), f"{name}.conv2")
            x = keras.layers.Add()([y, x])
        yield x


def _unit(build: Builder, x: Map, name: str, stride: int = 1) -> Map:
    return build.convolve(
        x, f"{name}.conv", f"{name}.bn", lambda: keras.layers.LeakyReLU(0.01), stride
    )
