"""Spreading work on photos over threads. Pillow, OpenCV and hashlib all release the GIL."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import cv2
from threadpoolctl import threadpool_limits

Item = TypeVar("Item")
Result = TypeVar("Result")

# Each thread may hold a decoded photo of hundreds of megabytes.
_MAX_THREADS = 8


def usual_threads() -> int:
    """One a core. OpenCV's count respects a container's CPU quota."""
    return cv2.getNumberOfCPUs()


def map_in_order(
    work: Callable[[Item], Result], items: Iterable[Item], workers: int | None
) -> Iterator[Result]:
    """Like `map`, running only a little ahead of the reader so that memory stays bounded."""
    threads = min(workers or usual_threads(), _MAX_THREADS)
    running: deque[Future[Result]] = deque()
    with _single_threaded_libraries(), ThreadPoolExecutor(threads) as pool:
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) > 4 * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


@contextmanager
def _single_threaded_libraries() -> Iterator[None]:
    """On arrays this small, OpenCV's and BLAS's own threads only spin against ours."""
    before = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with threadpool_limits(1):
            yield
    finally:
        cv2.setNumThreads(before)
