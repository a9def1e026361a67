"""A model file as an MLflow model, which `mlflow.pyfunc.load_model` opens through this module."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from features.errors import InputError
from features.photos.decoding import decode, shrink
from pipelines.deploy.inference import Classifier

_REQUIREMENTS = (
    "mlflow",
    "ai-edge-litert",
    "numpy",
    "opencv-python-headless",
    "pandas",
    "pillow",
    "pillow-heif",
)


def save_pyfunc(model_tflite: Path, destination: Path) -> None:
    """Write an MLflow model folder that holds the file and no pickle."""
    import mlflow.pyfunc

    mlflow.pyfunc.save_model(
        destination,
        loader_module=__name__,
        data_path=str(model_tflite),
        pip_requirements=[f"{name}=={version(name)}" for name in _REQUIREMENTS],
        metadata={"drawn_sample": Classifier(model_tflite).card.sample},
    )


class PhotoModel:
    """What `mlflow.pyfunc.load_model` wraps."""

    def __init__(self, file: Path) -> None:
        self._classifier = Classifier(file)

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> pd.DataFrame:
        """A row for each photo: `class`, `confidence`, and `p(NAME)` for each class.

        Takes one photo or several, each a path or RGB pixels from 0 to 255 of any size; or a
        DataFrame of paths in its `path` column, or else its first.
        """
        classes, size = self._classifier.classes, self._classifier.image_size
        pixels = np.array([shrink(_pixels(photo), size) for photo in _each_photo(model_input)])
        chances = self._classifier.probabilities(pixels)
        table = pd.DataFrame(chances, columns=[f"p({name})" for name in classes])
        table.insert(0, "class", [classes[index] for index in chances.argmax(axis=1)])
        table.insert(1, "confidence", chances.max(axis=1))
        return table


def _each_photo(given: Any) -> Any:
    if isinstance(given, pd.DataFrame):
        return given["path"] if "path" in given else given.iloc[:, 0]
    single = isinstance(given, str | Path) or (isinstance(given, np.ndarray) and given.ndim == 3)
    return [given] if single else given


def _pixels(photo: Any) -> NDArray[np.uint8]:
    if isinstance(photo, str | Path):
        return decode(Path(photo).expanduser())
    values = np.asarray(photo)
    if values.ndim != 3 or values.shape[2] != 3 or not values.size:
        raise InputError(f"a photo is a path or RGB pixels [H, W, 3], got shape {values.shape}")
    least, most = values.min(), values.max()
    if not 0 <= least <= most <= 255 or (values.dtype.kind == "f" and 0 < most <= 1):
        raise InputError(f"pixels must be on a scale of 0 to 255, got {least:g} to {most:g}")
    return values if values.dtype == np.uint8 else values.round().astype(np.uint8)


def _load_pyfunc(path: str) -> PhotoModel:
    """MLflow's entry point."""
    return PhotoModel(Path(path))
