"""Running a model file. This needs only LiteRT and NumPy."""

import time
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from features.errors import InputError
from pipelines.deploy.card import Card, read_card
from pipelines.deploy.silence import silenced

with silenced():
    from ai_edge_litert.interpreter import Interpreter

MODEL_FILE = "model.tflite"
_NOT_A_MODEL = (
    "{} is not a complete Orchard model. Give a run folder, or a .tflite file that a run or "
    "`export` wrote."
)


def find_model(path: Path) -> Path:
    """The model file that a user means by a run folder or a file."""
    path = path.expanduser()
    if path.is_dir():
        if not (path / MODEL_FILE).is_file():
            raise InputError(
                f"{path} has no {MODEL_FILE}. Give a run folder; if that run was stopped, "
                "repeat its command to finish it."
            )
        return path / MODEL_FILE
    if not path.is_file():
        raise InputError(f"{path} does not exist. Give a run folder or a .tflite file.")
    return path


class Classifier:
    """A .tflite file, or a run folder's, ready to classify. One thread may use it at a time.

    Bytes fresh from the converter have no labels yet; their classes are numbered.
    """

    def __init__(self, model: Path | bytes, threads: int = 1) -> None:
        self.content = model if isinstance(model, bytes) else find_model(model).read_bytes()
        card = read_card(self.content)
        if card is None and not isinstance(model, bytes):
            raise InputError(_NOT_A_MODEL.format(model))
        try:
            with silenced():
                self._interpreter = Interpreter(model_content=self.content, num_threads=threads)
                self._interpreter.allocate_tensors()
        except ValueError as error:
            name = "This" if isinstance(model, bytes) else model
            raise InputError(_NOT_A_MODEL.format(name)) from error
        image = self._interpreter.get_input_details()[0]
        output = self._interpreter.get_output_details()[0]
        self._input, self._output = image["index"], output["index"]
        self.image_size = int(image["shape"][1])
        self.card = card or Card(tuple(map(str, range(output["shape"][1]))))
        self.classes = self.card.classes

    def probabilities(self, pixels: NDArray[np.uint8]) -> NDArray[np.float32]:
        """Class probabilities [N, classes] of RGB photos [N, image_size, image_size, 3]."""
        answers = np.empty((len(pixels), len(self.classes)), np.float32)
        for row, photo in enumerate(pixels):
            self._interpreter.set_tensor(self._input, np.ascontiguousarray(photo[None]))
            self._interpreter.invoke()
            answers[row] = self._interpreter.get_tensor(self._output)[0]
        return answers

    def latency_ms(self, photo: NDArray[np.uint8]) -> float:
        """This machine's median time for one photo that is already shrunk."""
        self.probabilities(photo[None])
        times: list[float] = []
        while len(times) < 7 or (len(times) < 200 and sum(times) < 0.3):
            start = time.perf_counter()
            self.probabilities(photo[None])
            times.append(time.perf_counter() - start)
        return 1000 * float(np.median(times))
