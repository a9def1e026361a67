"""AlexNet and VGG-16: plain stacks of convolutions, with torchvision's tensor names."""

from collections.abc import Iterator

import keras

from features.backbones.builder import Builder, Map


def alexnet(build: Builder, pixels: Map) -> Iterator[Map]:
    """Yield the output of each of the three max pools."""
    x = build.standardise(pixels)
    x = build.convolve(x, "features.0", activation="relu", stride=4, padding=2)
    yield from _stages(build, x, [(), (3,), (6, 8, 10)], pool=3)


def vgg16(build: Builder, pixels: Map) -> Iterator[Map]:
    """Yield the output of each of the five max pools."""
    stages = [(0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28)]
    yield from _stages(build, build.standardise(pixels), stages, pool=2)


def _stages(build: Builder, x: Map, stages: list[tuple[int, ...]], pool: int) -> Iterator[Map]:
    for layers in stages:
        for layer in layers:
            x = build.convolve(x, f"features.{layer}", activation="relu")
        x = keras.layers.MaxPooling2D(pool, 2)(x)
        yield x
