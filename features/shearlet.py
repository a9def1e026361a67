"""Häuser and Steidl's fast finite shearlet transform, its inverse, and denoising with it.

A band is a real, symmetric filter, and the bands' squares sum to 1. Each band is zero outside a
narrow strip of the spectrum, so only that strip is stored, multiplied and transformed.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import repeat
from typing import Any, cast

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import fft

from features.errors import InputError

Floats = NDArray[np.floating[Any]]
MAX_SIDE = 1024
"""At this size a photo has 125 bands, which take 1 GB a channel in float64."""


def meyer(x: ArrayLike) -> Floats:
    """Meyer's smooth step, from 0 at x ≤ 0 to 1 at x ≥ 1."""
    inside = np.clip(x, 0.0, 1.0)
    # The polynomial cancels badly near 1, so the upper half comes from v(x) + v(1 − x) = 1.
    low = np.minimum(inside, 1 - inside)
    step = low**4 * (35 + low * (-84 + low * (70 - 20 * low)))
    return np.where(inside <= 0.5, step, 1 - step)


def _rise(x: Floats) -> Floats:
    return np.sin(np.pi / 2 * meyer(x))


def _frequencies(length: int, scales: int) -> Floats:
    indices = fft.ifftshift(np.arange(length) - length // 2)
    return 2.0 ** (2 * scales - 1) * indices / max(1, length // 2)


def _wedges(height: int, width: int) -> Iterator[tuple[int, Floats]]:
    scales = max(1, (max(height, width).bit_length() - 1) // 2)
    wy, wx = np.meshgrid(_frequencies(height, scales), _frequencies(width, scales), indexing="ij")
    radius = np.maximum(abs(wx), abs(wy))
    horizontal = abs(wx) >= abs(wy)
    along = np.where(horizontal, wx, wy)
    slope = np.where(horizontal, wy, wx) / np.where(along == 0, 1, along)
    yield -1, _rise(2 - 2 * radius)
    for scale in range(scales):
        ring = _rise(2 * radius / 4**scale - 1) * _rise(2 - radius / 4**scale / 2)
        for shear in range(-(2**scale), 2**scale + 1):
            wedge = ring * np.sqrt(meyer(1 - abs(2**scale * slope + shear)))
            if abs(shear) == 2**scale:
                yield scale, wedge
            else:
                yield scale, wedge * horizontal
                yield scale, wedge * ~horizontal


def shearlet_filters(height: int, width: int) -> Iterator[tuple[int, Floats]]:
    """Each band's scale (−1 for the low-pass band, which is first) and its filter in FFT order."""
    if not 1 <= min(height, width) <= max(height, width) <= MAX_SIDE:
        raise InputError(
            f"the shearlet transform takes sides of 1 to {MAX_SIDE} pixels, "
            f"got {height} × {width}; resize the photo"
        )
    for scale, wedge in _wedges(height, width):
        # An even side's highest frequency has no negative twin: this keeps coefficients real.
        opposite = np.roll(wedge[::-1, ::-1], 1, axis=(0, 1))
        yield scale, np.sqrt((wedge**2 + opposite**2) / 2)


def support(band: Floats) -> slice:
    """The non-negative frequencies of the last axis at which a filter is not zero."""
    used = np.flatnonzero(band[:, : band.shape[1] // 2 + 1].any(axis=0))
    return slice(int(used[0]), int(used[-1]) + 1) if len(used) else slice(0, 1)


def is_wide(band: Floats) -> bool:
    """Whether a filter's strip is narrower once it is transposed."""
    across, down = support(band), support(band.T)
    return across.stop - across.start > down.stop - down.start


def noise_gain(band: Floats) -> float:
    """The deviation of a band's coefficients under white noise of deviation 1."""
    return float(np.sqrt(np.mean(band**2)))


@dataclass(frozen=True)
class _Strip:
    """The part of a band's half spectrum that is not zero; of the transposed image if `turned`."""

    scale: int
    noise_gain: float
    turned: bool
    columns: slice
    gain: NDArray[Any]
    """[columns, rows], since OpenCV transforms along rows."""


@lru_cache(maxsize=4)
def _strips(height: int, width: int, dtype: np.dtype[Any]) -> tuple[_Strip, ...]:
    strips = []
    for scale, band in shearlet_filters(height, width):
        turned = is_wide(band)
        upright = band.T if turned else band
        columns = support(upright)
        # Complex, or NumPy would convert it at every multiplication.
        gain = np.ascontiguousarray(upright[:, columns].T, np.result_type(dtype, np.complex64))
        strips.append(_Strip(scale, noise_gain(band), turned, columns, gain))
    return tuple(strips)


def _turn(plane: Floats, turned: bool, out: Floats | None = None) -> Floats:
    return cast(Floats, cv2.transpose(plane, out)) if turned else plane


def _half_spectra(plane: Floats) -> list[NDArray[Any]]:
    """Zeroed half spectra for a channel and for its transpose."""
    dtype = np.result_type(plane, np.complex64)
    return [np.zeros((len(each), len(each.T) // 2 + 1), dtype) for each in (plane, plane.T)]


def _transform_rows(strip: NDArray[Any], inverse: bool = False) -> NDArray[Any]:
    """A complex FFT of each row, in place. SciPy is the faster in float32, OpenCV in float64."""
    if strip.dtype == np.complex64:
        return cast(NDArray[Any], (fft.ifft if inverse else fft.fft)(strip, overwrite_x=True))
    parts = strip.view(np.float64).reshape(*strip.shape, 2)
    cv2.dft(parts, parts, cv2.DFT_ROWS | (cv2.DFT_INVERSE | cv2.DFT_SCALE if inverse else 0))
    return strip


# At real FFTs OpenCV is three times as fast as SciPy. It packs a row as Re0, Re1, Im1, Re2 …: a
# complex row seen from its second number on, with Re0 put for Im0.
def _rows_to_spectra(rows: Floats, half: NDArray[Any]) -> None:
    parts = half.view(rows.dtype)
    cv2.dft(np.ascontiguousarray(rows), parts[:, 1 : rows.shape[1] + 1], cv2.DFT_ROWS)
    half[:, 0] = parts[:, 1]


def _spectra_to_rows(half: NDArray[Any], rows: Floats) -> None:
    parts = half.view(rows.dtype)
    parts[:, 1] = parts[:, 0]
    flags = cv2.DFT_ROWS | cv2.DFT_REAL_OUTPUT | cv2.DFT_SCALE
    cv2.idft(parts[:, 1 : rows.shape[1] + 1], rows, flags)


def _analyse(
    plane: Floats, strips: Iterable[_Strip], out: Floats | None = None
) -> Iterator[Floats]:
    """Each band's coefficients for one channel, in turn, so that they stay in the CPU's cache.

    They are written to `out` [bands, H, W], or else each over the one before.
    """
    spectra = [fft.rfft2(each).T.copy() for each in (plane, plane.T)]
    halves = _half_spectra(plane)
    upright, turned = (np.empty(each.shape, plane.dtype) for each in (plane, plane.T))
    for strip, band in zip(strips, repeat(upright) if out is None else out, strict=False):
        half, filtered = halves[strip.turned], spectra[strip.turned][strip.columns] * strip.gain
        half[:, strip.columns] = _transform_rows(filtered, inverse=True).T
        rows = turned if strip.turned else band
        _spectra_to_rows(half, rows)
        half[:, strip.columns] = 0
        yield _turn(rows, strip.turned, band)


def _synthesise(bands: Iterable[Floats], strips: Iterable[_Strip], plane: Floats) -> None:
    """Write into `plane` the channel that has these coefficients."""
    halves = _half_spectra(plane)
    spectra = [half.T.copy() for half in halves]
    for band, strip in zip(bands, strips, strict=True):
        half = halves[strip.turned]
        _rows_to_spectra(_turn(band, strip.turned), half)
        filtered = _transform_rows(half[:, strip.columns].T.copy())
        spectra[strip.turned][strip.columns] += np.multiply(filtered, strip.gain, out=filtered)
    plane[:] = fft.irfft2(spectra[0].T, plane.shape) + fft.irfft2(spectra[1].T, plane.T.shape).T


def _as_floats(values: ArrayLike, layout: str) -> Floats:
    array = np.asarray(values)
    if array.ndim - layout.count(",") not in (1, 2) or array.dtype.kind not in "buif":
        raise InputError(
            f"expected real numbers of shape [{layout}] or [{layout}, channels], "
            f"got {array.dtype} of shape {list(array.shape)}"
        )
    return array if array.dtype == np.float32 else array.astype(np.float64, copy=False)


def _channels(image: Floats) -> Floats:
    return np.moveaxis(np.atleast_3d(image), -1, 0)


def shearlet_transform(image: ArrayLike) -> Floats:
    """Real coefficients [bands, H, W] of an image [H, W], or [bands, H, W, C] of [H, W, C].

    The bands are in the order of `shearlet_filters`. float32 stays so; all else becomes float64.
    """
    image = _as_floats(image, "H, W")
    strips = _strips(*image.shape[:2], image.dtype)
    planes = _channels(image)
    coefficients = np.empty((len(strips), *planes.shape), image.dtype)
    for channel, plane in enumerate(planes):
        list(_analyse(plane, strips, coefficients[:, channel]))
    return coefficients[:, 0] if image.ndim == 2 else np.moveaxis(coefficients, 1, -1)


def inverse_shearlet_transform(coefficients: ArrayLike) -> Floats:
    """The image [H, W] or [H, W, C] that `shearlet_transform` gave these coefficients for."""
    coefficients = _as_floats(coefficients, "bands, H, W")
    count, height, width = coefficients.shape[:3]
    strips = _strips(height, width, coefficients.dtype)
    if count != len(strips):
        raise InputError(f"a {height} × {width} image has {len(strips)} bands, got {count}")
    image = np.empty(coefficients.shape[1:], coefficients.dtype)
    for channel, plane in enumerate(_channels(image)):
        _synthesise((_channels(band)[channel] for band in coefficients), strips, plane)
    return image


def shearlet_denoise(image: ArrayLike, threshold: float) -> Floats:
    """Zero the coefficients under `threshold` × their band's `noise_gain`, except the low-pass."""
    image = _as_floats(image, "H, W")
    strips = _strips(*image.shape[:2], image.dtype)[1:]
    # Subtracting the small coefficients gives the same image, and needs no low-pass band.
    noise = np.empty_like(image)
    for plane, plane_noise in zip(_channels(image), _channels(noise), strict=True):
        small = (
            np.multiply(band, abs(band) < threshold * strip.noise_gain, out=band)
            for band, strip in zip(_analyse(plane, strips), strips, strict=True)
        )
        _synthesise(small, strips, plane_noise)
    return image - noise


def shearlet_detail(image: ArrayLike) -> float:
    """The median magnitude of the finest scale's coefficients, each over its `noise_gain`."""
    image = _as_floats(image, "H, W")
    strips = _strips(*image.shape[:2], image.dtype)
    finest = [strip for strip in strips if strip.scale == strips[-1].scale and strip.noise_gain]
    # Neighbouring coefficients are nearly alike, so a ninth of them give the same median.
    magnitudes = [
        abs(band[::3, ::3]) / strip.noise_gain
        for plane in _channels(image)
        for band, strip in zip(_analyse(plane, finest), finest, strict=True)
    ]
    return float(np.median(magnitudes)) if magnitudes else 0.0
