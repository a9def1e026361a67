"""Photo files as a model's input, decoded in parallel and in bounded memory."""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from features.errors import InputError
from features.photos.decoding import decode, shrink

# Each thread may hold a 50-megapixel photo.
_MOST_THREADS = 8
_READ_AHEAD = 64


def read_photos(files: Iterable[Path], size: int) -> Iterator[NDArray[np.uint8] | InputError]:
    """Each file in order, shrunk as in training, or else the reason why it could not be read."""

    def read(file: Path) -> NDArray[np.uint8] | InputError:
        try:
            return shrink(decode(file), size)
        except InputError as error:
            return error

    pending: deque[Future[NDArray[np.uint8] | InputError]] = deque()
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS))
    try:
        for file in files:
            pending.append(pool.submit(read, file))
            if len(pending) > _READ_AHEAD:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
