"""DenseNet121, with timm's tensor names."""

from collections.abc import Iterator

import keras

from features.backbones.builder import Builder, Map, pool_stem


def densenet121(build: Builder, pixels: Map) -> Iterator[Map]:
    """Yield each dense block's output, normalised and rectified."""
    x = build.standardise(pixels)
    x = pool_stem(build.convolve(x, "features.conv0", "features.norm0", "relu", stride=2))
    for block, layers in enumerate((6, 12, 24), start=1):
        x = _block(build, x, block, layers)
        x = build.normalise(x, f"features.transition{block}.norm", "relu")
        yield x
        # Pooling commutes with a 1×1 convolution, and going first it saves three quarters of it.
        x = build.convolve(keras.layers.AveragePooling2D(2)(x), f"features.transition{block}.conv")
    yield build.normalise(_block(build, x, 4, 16), "features.norm5", "relu")


def _block(build: Builder, x: Map, block: int, layers: int) -> Map:
    for layer in range(1, layers + 1):
        name = f"features.denseblock{block}.denselayer{layer}"
        y = build.normalise(x, f"{name}.norm1", "relu")
        y = build.convolve(y, f"{name}.conv1", f"{name}.norm2", "relu")
        x = keras.layers.Concatenate()([x, build.convolve(y, f"{name}.conv2")])
    return x
