"""MobileNetV2 and EfficientNetB0: inverted residual blocks, with timm's tensor names."""

from collections.abc import Iterator

import keras

from features.backbones.builder import Builder, Map

_STRIDES = (1, 2, 2, 2, 1, 2, 1)


def mobilenet_v2(build: Builder, pixels: Map) -> Iterator[Map]:
    """Yield the last wide map at each resolution."""
    return _stages(build, pixels, (1, 2, 3, 4, 3, 3, 1), "relu6")


def efficientnet_b0(build: Builder, pixels: Map) -> Iterator[Map]:
    """Yield the last wide map at each resolution."""
    return _stages(build, pixels, (1, 2, 2, 3, 3, 4, 1), "silu")


def _stages(build: Builder, pixels: Map, repeats: tuple[int, ...], act: str) -> Iterator[Map]:
    x = build.convolve(build.standardise(pixels), "conv_stem", "bn1", act, stride=2)
    x = _filter(build, x, "blocks.0.0", "bn1", act, stride=1)
    x = build.convolve(x, "blocks.0.0.conv_pw", "blocks.0.0.bn2")
    for group in range(1, len(repeats)):
        for index in range(repeats[group]):
            name, stride = f"blocks.{group}.{index}", _STRIDES[group] if index == 0 else 1
            y = build.convolve(x, f"{name}.conv_pw", f"{name}.bn1", act)
            # The narrow maps between blocks are linear, and their means say little.
            if stride > 1:
                yield y
            y = _filter(build, y, name, "bn2", act, stride)
            y = build.convolve(y, f"{name}.conv_pwl", f"{name}.bn3")
            x = keras.layers.Add()([y, x]) if index > 0 else y
    yield build.convolve(x, "conv_head", "bn2", act)


def _filter(build: Builder, x: Map, name: str, norm: str, act: str, stride: int) -> Map:
    """The depthwise convolution, then EfficientNet's squeeze and excitation."""
    x = build.convolve(x, f"{name}.conv_dw", f"{name}.{norm}", act, stride)
    if not build.has(f"{name}.se.conv_reduce"):
        return x
    gate = keras.layers.GlobalAveragePooling2D(keepdims=True)(x)
    gate = build.convolve(gate, f"{name}.se.conv_reduce", activation=act)
    gate = build.convolve(gate, f"{name}.se.conv_expand", activation="sigmoid")
    return keras.layers.Multiply()([x, gate])
