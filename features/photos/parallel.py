"""Spreading work on photos over threads. Pillow, OpenCV and hashlib all release the GIL."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import cv2

Item = TypeVar("Item")
Result = TypeVar("Result")

# Each thread may hold a decoded photo of hundreds of megabytes.
_MAX_THREADS = 8


def map_in_order(
    work: Callable[[Item], Result], items: Iterable[Item], workers: int | None
) -> Iterator[Result]:
    """Like `map`, running only a little ahead of the reader so that memory stays bounded."""
    # OpenCV's count respects a container's CPU quota.
    threads = min(workers or cv2.getNumberOfCPUs(), _MAX_THREADS)
    pool = ThreadPoolExecutor(threads)
    running: deque[Future[Result]] = deque()
    try:
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) > 4 * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
