"""ResNet-18, with timm's and torchvision's tensor names."""

from collections.abc import Iterator

import keras

from features.backbones.builder import Builder, Map, pool_stem


def resnet18(build: Builder, pixels: Map) -> Iterator[Map]:
    """Yield the output of each of the four residual stages."""
    x = pool_stem(build.convolve(build.standardise(pixels), "conv1", "bn1", "relu", stride=2))
    for stage in (1, 2, 3, 4):
        x = _block(build, x, f"layer{stage}.0", stride=1 if stage == 1 else 2)
        x = _block(build, x, f"layer{stage}.1", stride=1)
        yield x


def _block(build: Builder, x: Map, name: str, stride: int) -> Map:
    y = build.convolve(x, f"{name}.conv1", f"{name}.bn1", "relu", stride)
    y = build.convolve(y, f"{name}.conv2", f"{name}.bn2")
    if stride > 1:
        x = build.convolve(x, f"{name}.downsample.0", f"{name}.downsample.1", stride=stride)
    return keras.layers.ReLU()(keras.layers.Add()([y, x]))
