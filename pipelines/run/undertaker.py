"""A small process that outlives the driver just long enough to end what its private Ray left.

When a driver is killed, Ray's main processes die with it, but its agents linger while they try to
report that death to the dead.
"""

import os
import subprocess
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

_MARK = "ORCHARD_PRIVATE_RAY"


@contextmanager
def undertaker() -> Iterator[dict[str, str]]:
    """Give variables to start processes with. None of those outlives the block, or this process."""
    mark = uuid.uuid4().hex
    with subprocess.Popen(
        [sys.executable, "-P", __file__, mark],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        process_group=0 if os.name == "posix" else None,  # Out of reach of Ctrl-C.
    ) as process:
        try:
            # Without the second, Ray's processes write their titles over the first.
            yield {_MARK: mark, "SPT_NOENV": "1"}
        finally:
            process.communicate(b"\n")


def _end_marked(mark: str) -> None:
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if process.environ().get(_MARK) == mark:
                process.kill()


if __name__ == "__main__":
    sys.stdin.readline()  # The pipe also ends when the driver does, however it dies.
    _end_marked(sys.argv[1])
