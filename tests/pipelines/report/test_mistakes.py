import keras
import numpy as np
import pytest

from pipelines.deploy.conversion import convert
from pipelines.deploy.inference import Classifier
from pipelines.report.mistakes import heat_map, worst_mistakes


@pytest.fixture(scope="module")
def corner_watcher():
    """Says class 1 when the top right corner is bright."""
    pixels = keras.Input((16, 16, 3))
    glow = keras.ops.mean(pixels[:, :4, 12:], axis=(1, 2))[:, :1] / 20 - 5
    model = keras.Model(pixels, keras.ops.concatenate([-glow, glow], axis=1))
    return Classifier(convert(model, "float32", np.zeros((1, 16, 16, 3), np.uint8)))


def test_the_heat_is_where_the_model_looks(corner_watcher):
    photo = np.zeros((16, 16, 3), np.uint8)
    photo[:4, 12:] = photo[12:, :4] = 255
    heat = heat_map(corner_watcher, photo, steps=7)
    assert heat[0, 15] == 1
    assert heat[8:].max() == heat[:, :8].max() == 0


def test_confident_errors_come_first_and_a_slow_model_shows_fewer(corner_watcher):
    pixels = np.broadcast_to(np.uint8([110, 130, 105, 140])[:, None, None, None], (4, 16, 16, 3))
    arguments = "abcd", pixels, np.array([0, 0, 1, 1]), corner_watcher.probabilities(pixels)
    assert [each.path for each in worst_mistakes(corner_watcher, *arguments, 1)] == list("bacd")
    assert [each.path for each in worst_mistakes(corner_watcher, *arguments, 500)] == ["b"]
