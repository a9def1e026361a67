"""Arrays and folders that can be made again, kept between runs and shared by processes.

An entry appears whole or not at all, and a damaged one counts as missing. Past the size limit the
entries used longest ago go first.
"""

import hashlib
import mmap
import os
import shutil
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import numpy as np
import psutil
from filelock import FileLock, Timeout
from numpy.typing import DTypeLike
from platformdirs import user_cache_path

from features.errors import InputError
from features.files import DRAFT_PREFIX, atomic_path, write_file

DEFAULT_LIMIT_GB = 20.0
_CHECKSUM_BYTES = 4
_BLOCK_BYTES = 1 << 20
_ABANDONED_SECONDS = 3600


def cache_folder() -> Path:
    """`ORCHARD_CACHE`, or else the platform's cache folder."""
    folder = os.environ.get("ORCHARD_CACHE") or user_cache_path("orchard")
    return Path(folder).expanduser().absolute()


def hash_of(parts: Iterable[object]) -> str:
    """A SHA-256 of plain values, for keys and fingerprints."""
    digest = hashlib.sha256()
    for part in parts:
        digest.update(f"{part!a}\n".encode())
    return digest.hexdigest()


def load_array(key: str) -> np.ndarray | None:
    """The array saved under `key`, mapped read-only, or None if it is missing or damaged."""
    path = _array_path(key)
    try:
        with path.open("rb") as file:
            length = os.fstat(file.fileno()).st_size - _CHECKSUM_BYTES
            if _checksum(file, length) != file.read():
                return None
        array = np.load(path, mmap_mode="r")
    except (OSError, ValueError, EOFError):
        return None
    with suppress(OSError):
        os.utime(path)
    return array


def release(array: np.ndarray) -> None:
    """Stop the pages read so far from counting as this process's memory. The array stays valid."""
    if isinstance(array.base, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
        array.base.madvise(mmap.MADV_DONTNEED)


def save_array(key: str, array: np.ndarray) -> None:
    """Keep an array of numbers or fixed-width text under `key`."""
    with _new_entry(key) as file:
        np.save(file, array, allow_pickle=False)


class GrowingArray:
    """An array written to disk row by row, so that it is never whole in memory."""

    array: np.ndarray
    """The finished array, mapped read-only. It stays valid even if the cache drops the entry."""

    def __init__(self, file: BinaryIO, row_shape: tuple[int, ...], dtype: DTypeLike) -> None:
        self._file, self._row_shape, self._dtype, self._rows = file, row_shape, np.dtype(dtype), 0
        self._write_header()

    def append(self, row: np.ndarray) -> None:
        self._file.write(np.asarray(row, self._dtype).reshape(self._row_shape).tobytes())
        self._rows += 1

    def finish(self) -> None:
        self._write_header()
        self._file.flush()
        self.array = np.load(self._file.name, mmap_mode="r")

    def _write_header(self) -> None:
        # NumPy pads its header so that the row count can be rewritten in place.
        self._file.seek(0)
        shape = (self._rows, *self._row_shape)
        descr = np.lib.format.dtype_to_descr(self._dtype)
        header = {"descr": descr, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(self._file, header)


@contextmanager
def growing_array(key: str, row_shape: tuple[int, ...], dtype: DTypeLike) -> Iterator[GrowingArray]:
    """Append rows inside the block; after it they are saved under `key` and mapped as `.array`."""
    with _new_entry(key) as file:
        rows = GrowingArray(file, row_shape, dtype)
        yield rows
        rows.finish()


def cached_folder(key: str, fill: Callable[[Path], None]) -> Path:
    """A folder that `fill` writes once. It is not dropped while this process lives."""
    entry = _entries() / hash_of([key])
    content, seal = entry / "content", entry / "seal"
    with _lock(entry):
        entry.mkdir(exist_ok=True)
        (entry / f"{os.getpid()}.user").touch()
        if not (seal.is_file() and seal.read_bytes() == _state_of(content)):
            shutil.rmtree(content, ignore_errors=True)
            content.mkdir()
            try:
                fill(content)
            except BaseException:
                shutil.rmtree(entry, ignore_errors=True)
                raise
            write_file(seal, _state_of(content))
        os.utime(entry)
    _make_room(keep=entry)
    return content


def _entries() -> Path:
    # A folder of our own: ORCHARD_CACHE may name one that holds the user's files.
    folder = cache_folder() / "orchard-entries"
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"The cache folder {folder} cannot be made ({error.strerror}). "
            "Set ORCHARD_CACHE to a folder that you can write to."
        ) from error
    return folder


def _array_path(key: str) -> Path:
    return _entries() / f"{hash_of([key])}.npy"


def _lock(entry: Path) -> FileLock:
    return FileLock(entry.with_suffix(".lock"))


def _checksum(file: BinaryIO, length: int) -> bytes:
    checksum = 0
    for start in range(0, length, _BLOCK_BYTES):
        checksum = zlib.crc32(file.read(min(_BLOCK_BYTES, length - start)), checksum)
    return checksum.to_bytes(_CHECKSUM_BYTES)


@contextmanager
def _new_entry(key: str) -> Iterator[BinaryIO]:
    """A draft for a .npy file. A checksum is added after the data, where NumPy ignores it."""
    path = _array_path(key)
    try:
        with atomic_path(path) as draft, draft.open("w+b") as file:
            yield file
            length = file.seek(0, os.SEEK_END)
            file.seek(0)
            file.write(_checksum(file, length))
    except OSError as error:
        advice = f"If the cache in {cache_folder()} cannot be written, set ORCHARD_CACHE elsewhere."
        if advice not in getattr(error, "__notes__", ()):
            error.add_note(advice)
        raise
    _make_room(keep=path)


def _files_in(folder: Path) -> list[tuple[Path, os.stat_result]]:
    return [(path, path.stat()) for path in sorted(folder.rglob("*")) if path.is_file()]


def _state_of(folder: Path) -> bytes:
    files = _files_in(folder)
    return hash_of((str(path), stat.st_size, stat.st_mtime_ns) for path, stat in files).encode()


def _limit_bytes() -> float:
    text = os.environ.get("ORCHARD_CACHE_GB") or DEFAULT_LIMIT_GB
    with suppress(ValueError):
        if float(text) >= 0:
            return float(text) * 1e9
    raise InputError(f"ORCHARD_CACHE_GB must be a number of gigabytes, such as 20, got {text!r}.")


def _make_room(keep: Path) -> None:
    """Drop abandoned drafts, then the entries used longest ago until the rest fit the limit."""
    entries = []
    for path in _entries().iterdir():
        # Another process may remove any entry at any moment.
        with suppress(OSError):
            stat = path.stat()
            if path.name.startswith(DRAFT_PREFIX):
                if time.time() - stat.st_mtime > _ABANDONED_SECONDS:
                    path.unlink()
            elif path.is_dir():
                size = sum(file.st_size for _, file in _files_in(path))
                entries.append((stat.st_mtime_ns, size, path))
            elif path.suffix == ".npy":
                entries.append((stat.st_mtime_ns, stat.st_size, path))
    excess = sum(size for _, size, _ in entries) - _limit_bytes()
    for _, size, path in sorted(entries):
        if excess > 0 and path != keep and _drop(path):
            excess -= size


def _drop(entry: Path) -> bool:
    with suppress(OSError, Timeout):
        if not entry.is_dir():
            entry.unlink(missing_ok=True)
            return True
        with _lock(entry).acquire(blocking=False):
            if not any(psutil.pid_exists(int(user.stem)) for user in entry.glob("*.user")):
                shutil.rmtree(entry)
                return True
    return False
