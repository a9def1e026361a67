import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest

from features.errors import InputError
from features.photos.decoding import decode
from pipelines.deploy.inference import Classifier
from pipelines.deploy.pyfunc import save_pyfunc


def test_mlflow_opens_the_model_and_predicts_from_paths_or_pixels(shipped, tmp_path):
    save_pyfunc(shipped.run / "model.tflite", tmp_path / "model")
    assert not list(tmp_path.rglob("*.pkl"))
    model = mlflow.pyfunc.load_model(str(tmp_path / "model"))
    rows = shipped.split.test[::9]
    paths = [str(shipped.data / shipped.photos.paths[row]) for row in rows]
    shrunk = shipped.photos.pixels(32)[rows]
    expected = Classifier(shipped.run).probabilities(shrunk)
    originals = [decode(shipped.data / shipped.photos.paths[row]) for row in rows]
    for given in (paths, pd.DataFrame({"path": paths}), shrunk, shrunk.astype(float), originals):
        table = model.predict(given)
        assert table.iloc[:, 2:].to_numpy() == pytest.approx(expected)
        assert list(table["class"]) == [shipped.photos.classes[i] for i in expected.argmax(axis=1)]
    assert len(model.predict(paths[0])) == len(model.predict(shrunk[0])) == 1
    for wrong in (shrunk / 255, shrunk - 300.0, np.zeros((2, 8, 8, 4))):
        with pytest.raises(InputError):
            model.predict(wrong)
