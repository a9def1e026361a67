"""The views as Keras models that convert to built-in TFLite ops: a transform is a matrix product.

Both subtract the small coefficients from the photo instead of rebuilding it from the large ones,
so float16 weights round only the noise. int8 destroys them.
"""

from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from features.shearlet import is_wide, noise_gain, shearlet_filters, support
from features.views import View
from features.wavelet import wavelet_levels, wavelet_matrices
from pipelines.deploy.silence import silenced

with silenced():
    import keras
    from keras import KerasTensor, ops

Array = NDArray[Any]
_SHARPNESS = 2.0**15


def view_model(view: View, size: int, name: str | None = None) -> keras.Model:
    """The twin of `view`: float32 [N, size, size, 3] from 0 to 255, in and out."""
    photos = keras.Input((size, size, 3))
    viewed = keras.layers.Identity()(photos)
    if view.threshold:
        planes = ops.transpose(photos, (0, 3, 1, 2)) - 128.0
        if view.name == "shearlet":
            noise = _shearlet_noise(planes, view.threshold)
        else:
            noise = _wavelet_noise(planes, view.threshold, wavelet_levels(size, size))
        viewed = ops.clip(photos - ops.transpose(noise, (0, 2, 3, 1)), 0.0, 255.0)
    return keras.Model(photos, viewed, name=name or f"{view.name}_view")


def times(rows: KerasTensor, matrix: Array) -> KerasTensor:
    """`rows @ matrix` as a frozen Dense layer, which is saved and converted as weights."""
    layer = keras.layers.Dense(
        matrix.shape[1], use_bias=False, trainable=False, kernel_initializer="zeros"
    )
    product = layer(rows)
    layer.set_weights([matrix])
    return product


def _turn(planes: KerasTensor) -> KerasTensor:
    return ops.transpose(planes, (0, 1, 3, 2))


def _both_axes(planes: KerasTensor, first: Array, second: Array) -> KerasTensor:
    """Multiply the last axis by `first` and the other by `second`, which swaps the two."""
    return times(_turn(times(planes, first)), second)


def _six_times_small(coefficients: KerasTensor, threshold: float | Array) -> KerasTensor:
    """6 × the coefficients under the threshold; LiteRT has no fast kernels for comparisons."""
    return coefficients * ops.relu6((threshold - ops.abs(coefficients)) * _SHARPNESS)


def _pad(planes: KerasTensor, rows: slice, columns: slice, size: int) -> KerasTensor:
    margins = [(part.start, size - part.stop) for part in (rows, columns)]
    return ops.pad(planes, [(0, 0), (0, 0), *margins])


def _wavelet_noise(planes: KerasTensor, threshold: float, levels: int) -> KerasTensor:
    if not levels:
        return planes * 0.0
    analysis, synthesis = wavelet_matrices(planes.shape[-1])
    size = len(synthesis)
    coarse = slice(0, size // 2)
    coefficients = _both_axes(planes, analysis, analysis)
    details = np.full((size, size), 1 / 6, np.float32)
    details[coarse, coarse] = 0
    noise = _six_times_small(coefficients, threshold) * details
    if levels > 1:
        deeper = _wavelet_noise(coefficients[:, :, coarse, coarse], threshold, levels - 1)
        noise += _pad(deeper, coarse, coarse, size)
    return _both_axes(noise, synthesis, synthesis)


def _fourier_basis(size: int) -> Array:
    """Orthonormal columns: the cosine, then the sine, of each frequency from 0 to size // 2."""
    frequencies = np.arange(size // 2 + 1)
    angles = 2 * np.pi * np.outer(np.arange(size), frequencies) / size
    norms = np.sqrt(np.where(2 * frequencies % size == 0, 1, 2) / size)
    return np.stack([np.cos(angles) * norms, np.sin(angles) * norms], axis=-1).reshape(size, -1)


def _partners(spectrum: KerasTensor) -> KerasTensor:
    """Swap cosines and sines along both axes."""
    swapped = np.arange(spectrum.shape[-1], dtype=np.int32) ^ 1
    return ops.take(_turn(ops.take(_turn(spectrum), swapped, axis=2)), swapped, axis=2)


def _real_filter(band: Array) -> tuple[Array, Array]:
    """(even, odd), such that the filtered spectrum is even × spectrum + odd × its partners."""
    half = np.arange(len(band) // 2 + 1)
    ahead, mirrored = band[np.ix_(half, half)], band[np.ix_(-half, half)]
    even = np.kron((ahead + mirrored) / 2, [[1, 1], [1, 1]])
    odd = np.kron((ahead - mirrored) / 2, [[-1, 1], [1, -1]])
    return even.astype(np.float32), odd.astype(np.float32)


def _boxes(size: int, turned: bool) -> dict[tuple[range, range], list[Array]]:
    """The bands that are narrowest this way up, by the box of the spectrum that they fill."""
    boxes = defaultdict(list)
    for scale, band in shearlet_filters(size, size):
        if scale >= 0 and is_wide(band) == turned:
            band = band.T if turned else band
            rows, columns = (range(2 * s.start, 2 * s.stop) for s in map(support, (band.T, band)))
            boxes[columns, rows].append(band.T)
    return boxes


def _shearlet_noise(planes: KerasTensor, threshold: float) -> KerasTensor:
    size = planes.shape[-1]
    basis = _fourier_basis(size)
    spectrum = _both_axes(planes, basis, basis)
    inputs = [spectrum, _partners(spectrum)]
    outputs: tuple[list[KerasTensor], list[KerasTensor]] = [], []
    for turned in (False, True):
        sources = [_turn(part) if turned else part for part in inputs]
        noises = [
            _box_noise(sources, basis, box, bands, threshold)
            for box, bands in _boxes(size, turned).items()
        ]
        for output, parts in zip(outputs, zip(*noises, strict=True), strict=False):
            total = sum(parts[1:], parts[0])
            output.append(_turn(total) if turned else total)
    even, odd = (sum(parts[1:], parts[0]) for parts in outputs)
    return _both_axes(even + _partners(odd), basis.T / 6, basis.T)


def _box_noise(
    sources: list[KerasTensor],
    basis: Array,
    box: tuple[range, range],
    bands: list[Array],
    threshold: float,
) -> tuple[KerasTensor, KerasTensor]:
    """The spectrum of these bands' small coefficients, filtered by their even and odd parts."""
    narrow, wide = (slice(side.start, side.stop) for side in box)
    spectrum, partners = (source[:, :, narrow, wide] for source in sources)
    evens, odds = [], []
    for band in bands:
        even, odd = (part[narrow, wide] for part in _real_filter(band))
        filtered = spectrum * even + partners * odd
        coefficients = _both_axes(filtered, basis[:, wide].T, basis[:, narrow].T)
        small = _six_times_small(coefficients, threshold * noise_gain(band))
        noise = _both_axes(small, basis[:, narrow], basis[:, wide])
        evens.append(noise * even)
        odds.append(noise * odd)
    size = basis.shape[1]
    return (
        _pad(sum(evens[1:], evens[0]), narrow, wide, size),
        _pad(sum(odds[1:], odds[0]), narrow, wide, size),
    )
