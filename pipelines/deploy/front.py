"""What a run folder keeps so that any point of its front can be exported without the photos."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from features.files import atomic_path, write_file

if TYPE_CHECKING:
    import keras

_FOLDER = "front"
_INDEX = "index.json"
_CALIBRATION = "calibration.npz"


@dataclass(frozen=True)
class Point:
    """A trial's model of logits, and the temperature that calibrates them."""

    trial: str
    model: "keras.Model"
    temperature: float

    @property
    def image_size(self) -> int:
        """The side of the model's input."""
        return int(self.model.input_shape[1])


def save_front(
    run: Path, points: Sequence[Point], calibration: Mapping[int, NDArray[np.uint8]]
) -> None:
    """Keep each point, and the non-test photos at each image size that converting them needs."""
    folder = run / _FOLDER
    index: dict[str, dict[str, Any]] = {}
    # A run that is being extended must not leave its old index pointing at new models.
    (folder / _INDEX).unlink(missing_ok=True)
    for stale in folder.glob("*.keras"):
        stale.unlink()
    for number, point in enumerate(points):
        index[str(point.trial)] = {"file": f"{number}.keras", "temperature": point.temperature}
        with atomic_path(folder / f"{number}.keras") as draft:
            point.model.save(draft)
    with atomic_path(folder / _CALIBRATION) as draft:
        arrays: dict[str, Any] = {str(size): pixels for size, pixels in calibration.items()}
        np.savez(draft, **arrays)
    write_file(folder / _INDEX, json.dumps(index, indent=1, default=float))


def saved_trials(run: Path) -> dict[str, dict[str, Any]]:
    """The exportable trials of a run, by their ids; none if the run has not kept them."""
    index = run / _FOLDER / _INDEX
    return dict(json.loads(index.read_bytes())) if index.is_file() else {}


def load_point(run: Path, trial: str) -> tuple[Point, NDArray[np.uint8]]:
    """A saved point and its calibration photos."""
    from pipelines.deploy.conversion import keras

    entry = saved_trials(run)[trial]
    model = keras.models.load_model(run / _FOLDER / entry["file"], compile=False)
    point = Point(trial, model, entry["temperature"])
    with np.load(run / _FOLDER / _CALIBRATION) as calibration:
        return point, calibration[str(point.image_size)]
