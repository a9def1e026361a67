import numpy as np
import pytest

from features.errors import InputError
from features.shearlet import (
    inverse_shearlet_transform,
    meyer,
    noise_gain,
    shearlet_denoise,
    shearlet_filters,
    shearlet_transform,
)

SIZES = [(224, 224), (33, 33), (32, 47), (65, 16), (1, 1), (1, 8), (2, 3)]
SIZES += [tuple(size) for size in np.random.default_rng(0).integers(2, 80, (12, 2)).tolist()]


def bank(height, width):
    return np.array([band for _, band in shearlet_filters(height, width)])


def test_meyer_step():
    assert meyer([-1, 0, 0.25, 0.5, 1, 2]).tolist() == [0, 0, 0.070556640625, 0.5, 1, 1]


def test_224_pixels_have_29_bands():
    scales = [scale for scale, _ in shearlet_filters(224, 224)]
    assert scales == [-1] + [0] * 4 + [1] * 8 + [2] * 16


@pytest.mark.parametrize("size", SIZES)
def test_the_bands_are_a_tight_frame(size):
    image = np.random.default_rng(1).random(size)
    coefficients = shearlet_transform(image)
    assert abs((bank(*size) ** 2).sum(axis=0) - 1).max() < 1e-13
    assert abs(inverse_shearlet_transform(coefficients) - image).max() < 1e-13
    assert np.sum(coefficients**2) == pytest.approx(np.sum(image**2), rel=1e-13)


@pytest.mark.parametrize("size", SIZES[1:])
def test_the_strips_give_the_definition(size):
    rng, bands = np.random.default_rng(2), bank(*size)
    image, coefficients = rng.random(size), rng.random(bands.shape)
    forward = np.fft.ifft2(bands * np.fft.fft2(image))
    backward = np.fft.ifft2((bands * np.fft.fft2(coefficients)).sum(axis=0))
    assert abs(shearlet_transform(image) - forward).max() < 1e-13
    assert abs(inverse_shearlet_transform(coefficients) - backward).max() < 1e-13


def test_channels_are_transformed_apart_and_float32_stays():
    photo = np.random.default_rng(3).random((20, 24, 3), dtype=np.float32)
    coefficients = shearlet_transform(photo)
    assert coefficients.shape == (13, 20, 24, 3) and coefficients.dtype == np.float32
    np.testing.assert_allclose(coefficients[..., 1], shearlet_transform(photo[..., 1]), atol=1e-6)
    np.testing.assert_allclose(inverse_shearlet_transform(coefficients), photo, atol=1e-5)


def test_stripes_of_each_direction_fill_a_band_of_their_own():
    y, x = np.mgrid[:64, :64] * 2 * np.pi / 64
    strongest = set()
    for down, across in [(0, 24), (24, 0), (24, 24), (24, -24), (12, 24)]:
        energy = np.sum(shearlet_transform(np.cos(down * y + across * x)) ** 2, axis=(1, 2))
        assert energy.max() > 0.99 * energy.sum()
        strongest.add(energy.argmax())
    assert len(strongest) == 5


def test_denoising_is_thresholding_between_transform_and_inverse():
    image = np.random.default_rng(4).random((40, 37))
    limits = 0.4 * np.array([0] + [noise_gain(band) for band in bank(40, 37)[1:]])
    coefficients = shearlet_transform(image)
    expected = inverse_shearlet_transform(coefficients * (abs(coefficients.T) >= limits).T)
    assert abs(shearlet_denoise(image, 0.4) - expected).max() < 1e-13


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (np.zeros(5), "shape"),
        (np.zeros((4, 4), complex), "real numbers"),
        (np.zeros((0, 4)), "sides of 1 to"),
        (np.zeros((3000, 4)), "resize"),
    ],
)
def test_bad_images_are_refused(image, message):
    with pytest.raises(InputError, match=message):
        shearlet_transform(image)


def test_the_inverse_needs_every_band():
    with pytest.raises(InputError, match="13 bands, got 12"):
        inverse_shearlet_transform(np.zeros((12, 16, 16)))
