import keras
import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

from features.augment import add_noise
from features.views import View
from pipelines.deploy.conversion import convert
from pipelines.deploy.views import view_model


def speckled(size):
    ramp = np.broadcast_to(np.linspace(0, 255, size).astype("u1")[:, None], (2, size, size, 3))
    return add_noise(ramp, "gaussian", 0.08, np.random.default_rng(size))


@pytest.mark.parametrize("name", ["plain", "shearlet", "wavelet"])
@pytest.mark.parametrize("size", [9, 32, 35])
def test_keras_equals_numpy(name, size):
    view, photos = View(name, 0.04), speckled(size)
    viewed = view_model(view, size)(photos.astype(np.float32))
    # A coefficient on the threshold may fall either way, so a few pixels may differ.
    assert np.percentile(abs(viewed - view(photos)), 90) < 0.02


@pytest.mark.parametrize(
    ("name", "size"),
    [("shearlet", 32), ("wavelet", 35), pytest.param("shearlet", 224, marks=pytest.mark.slow)],
)
def test_a_saved_view_survives_float16(name, size, tmp_path):
    view, photos = View(name, 0.04), speckled(size)
    view_model(view, size).save(tmp_path / "view.keras")
    model = keras.models.load_model(tmp_path / "view.keras")
    as_logits = keras.Sequential([model, keras.layers.Flatten()])
    interpreter = Interpreter(model_content=convert(as_logits, "float16", photos, temperature=256))
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], photos[:1])
    interpreter.invoke()
    probabilities = interpreter.get_tensor(interpreter.get_output_details()[0]["index"])
    difference = 256 * np.log(probabilities[0]) - view(photos[0]).ravel()
    assert abs(view(photos[0]) - photos[0]).mean() > 3
    assert abs(difference - np.median(difference)).mean() < 0.1
