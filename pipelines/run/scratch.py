"""Temporary folders that do not pile up, even after a command is killed."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

_PREFIX, _LOCK, _MARK = "orchard-", "lock", "scratch"
_LONGEST_PARENT = 20  # Ray puts sockets inside, and a socket's whole path must fit in 103 bytes.


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A private folder for the length of the block. Those of dead commands are removed first."""
    parent = Path(os.environ.get("RAY_TMPDIR") or tempfile.gettempdir()).absolute()
    if len(os.fsencode(parent)) > _LONGEST_PARENT and os.name == "posix":
        parent = Path("/tmp")
    parent.mkdir(parents=True, exist_ok=True)
    for other in parent.glob(f"{_PREFIX}????????"):
        # A lock that is held is a TimeoutError, and another user's folder a PermissionError.
        with suppress(OSError):
            if (other / _MARK).is_file():
                with filelock.FileLock(other / _LOCK, blocking=False):
                    shutil.rmtree(other)
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
    try:
        with filelock.FileLock(folder / _LOCK):
            (folder / _MARK).touch()
            yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
