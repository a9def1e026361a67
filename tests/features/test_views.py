import numpy as np
import pytest

from features.augment import add_noise
from features.errors import InputError
from features.views import View, fit_view
from features.wavelet import wavelet_denoise, wavelet_matrices

TRANSFORMS = ["shearlet", "wavelet"]


def disc(size=96):
    y, x = np.mgrid[:size, :size] / size - 0.5
    return np.where((np.hypot(x, y) < 0.3)[..., None], [180, 70, 60], [60, 120, 90]).astype("u1")


def noisy(level):
    return add_noise(disc(), "gaussian", level, np.random.default_rng(0))


def error(photo):
    return np.sqrt(np.mean((photo - disc().astype(float)) ** 2))


@pytest.mark.parametrize("name", TRANSFORMS)
def test_sigma_comes_from_the_training_photos_alone(name):
    pixels = np.stack([noisy(0.05), noisy(0.2), noisy(0.2)])
    assert fit_view(name, pixels, [0]).sigma == pytest.approx(0.05, rel=0.1)
    assert fit_view(name, pixels, [0], sigma=0.01) == View(name, 0.01)


def test_both_transforms_remove_noise_and_shearlets_keep_a_curved_edge_better():
    photo = noisy(0.05)
    shearlet, wavelet = (error(View(name, 0.05)(photo)) for name in TRANSFORMS)
    assert shearlet < wavelet < 0.7 * error(photo)
    assert shearlet < 0.4 * error(photo)


@pytest.mark.parametrize("view", [View(), View("shearlet", 0), View("wavelet", 0)])
def test_without_a_threshold_the_photo_is_unchanged(view):
    assert np.array_equal(view(noisy(0.1)), noisy(0.1))


@pytest.mark.parametrize("name", TRANSFORMS)
@pytest.mark.parametrize("shape", [(31, 45, 3), (8, 8, 3)])
def test_a_batch_is_viewed_photo_by_photo_and_left_intact(name, shape):
    photos = np.random.default_rng(1).uniform(0, 255, (2, *shape)).astype(np.float32)
    before, view = photos.copy(), View(name, 0.1)
    viewed = view(photos)
    assert viewed.dtype == np.float32 and viewed.min() >= 0 and viewed.max() <= 255
    assert np.array_equal(viewed[1], view(photos[1]))
    assert np.array_equal(photos, before)


@pytest.mark.parametrize("length", [16, 31])
def test_the_wavelet_transform_is_undone(length):
    image = np.random.default_rng(2).random((length, 40))
    np.testing.assert_allclose(wavelet_denoise(image, 0), image, atol=1e-9)
    np.testing.assert_allclose(np.matmul(*wavelet_matrices(length)), np.eye(length), atol=1e-9)


@pytest.mark.parametrize("arguments", [("curvelet",), ("shearlet", -1), ("wavelet", np.nan)])
def test_bad_views_are_refused(arguments):
    with pytest.raises(InputError, match="must be"):
        View(*arguments)
