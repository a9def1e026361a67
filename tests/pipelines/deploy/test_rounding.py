import keras
import numpy as np
import pytest

from pipelines.deploy.rounding import first_kernel_rounded


@pytest.mark.parametrize("seed", range(3))
def test_detail_filters_survive_rounding_far_better_than_by_the_nearest_level(seed):
    rng = np.random.default_rng(seed)
    photos = (rng.uniform(20, 235, (16, 1, 1, 3)) + rng.normal(0, 3, (16, 20, 20, 3))).astype("u1")
    layers = [keras.Input((20, 20, 3)), keras.layers.Rescaling(1 / 127.5, -1)]
    model = keras.Sequential([*layers, keras.layers.Conv2D(16, 5)])
    kernel = rng.normal(size=(5, 5, 3, 16)).astype("f")
    kernel -= kernel.mean(axis=(0, 1))
    step = np.abs(kernel).max(axis=(0, 1, 2)) / 127

    def output(weights):
        model.set_weights([weights, np.zeros(16)])
        return np.asarray(model(photos.astype("f")))

    nearest, exact = output(np.round(kernel / step) * step), output(kernel)
    with first_kernel_rounded(model, photos):
        rounded = model.get_weights()[0]
    assert (model.get_weights()[0] == kernel).all()
    np.testing.assert_allclose(rounded / step, np.round(rounded / step), atol=1e-3)
    np.testing.assert_allclose(np.abs(rounded / step).max(axis=(0, 1, 2)), 127, atol=1e-3)
    assert np.std(output(rounded) - exact) < np.std(nearest - exact) / 3
