"""A model's answers to many photos, on every core and in bounded memory."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from queue import SimpleQueue

import numpy as np
from numpy.typing import NDArray

from features.errors import InputError
from features.photos.decoding import decode, shrink
from features.photos.parallel import map_in_order, usual_threads
from pipelines.deploy.inference import Classifier

Pixels = NDArray[np.uint8]
Chances = NDArray[np.float32]

_MOST_COPIES = 4  # Each holds the model's weights as float32.
_PHOTOS_A_COPY = 16  # Fewer do not repay its loading.


def classify_files(classifier: Classifier, files: Sequence[Path]) -> Iterator[Chances | InputError]:
    """Each file's probabilities in order, or else the reason why it could not be read."""
    classify = _for_threads(classifier, len(files))

    def answer(file: Path) -> Chances | InputError:
        try:
            return classify(shrink(decode(file), classifier.image_size))
        except InputError as error:
            return error

    return map_in_order(answer, files, None)


def classify_rows(classifier: Classifier, pixels: Pixels, rows: Sequence[int]) -> Chances:
    """The probabilities [rows, classes] of some photos that are already shrunk."""
    photos = (pixels[row] for row in rows)
    return np.stack(list(map_in_order(_for_threads(classifier, len(rows)), photos, None)))


def _for_threads(classifier: Classifier, photos: int) -> Callable[[Pixels], Chances]:
    """A function of one photo that threads may call at once: each borrows a copy of the model."""
    idle: SimpleQueue[Classifier] = SimpleQueue()
    idle.put(classifier)
    for _ in range(1, min(usual_threads(), _MOST_COPIES, photos // _PHOTOS_A_COPY)):
        idle.put(Classifier(classifier.content))

    def classify(photo: Pixels) -> Chances:
        borrowed = idle.get()
        try:
            return borrowed.probabilities(photo[None])[0]
        finally:
            idle.put(borrowed)

    return classify
