"""Keeping TensorFlow's and LiteRT's chatter off the console."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_STDERR = 2
# Two threads swapping the descriptor at once could leave it pointing nowhere for good.
_SWAP = threading.RLock()


@contextmanager
def silenced() -> Iterator[None]:
    """Discard what is written to standard error in the block, by C++ code as well as by Python."""
    with _SWAP:
        sys.stderr.flush()
        console, nowhere = os.dup(_STDERR), os.open(os.devnull, os.O_WRONLY)
        try:
            os.dup2(nowhere, _STDERR)
            yield
        finally:
            sys.stderr.flush()
            os.dup2(console, _STDERR)
            os.close(console)
            os.close(nowhere)
