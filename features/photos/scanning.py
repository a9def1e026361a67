"""Hashing and decoding a list of photos, once, into the cache."""

import errno
import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import PIL

from features.cache import growing_array, hash_of, load_array, save_array
from features.errors import InputError
from features.photos.decoding import UnreadablePhoto, decode_with_camera, shrink
from features.photos.entries import Entry
from features.photos.listing import few
from features.photos.parallel import map_in_order

# Raise this when decoding or any rendition changes.
_VERSION = 1


@dataclass(frozen=True)
class HashedEntry:
    entry: Entry
    file_hash: str
    """Empty if the file is missing or cannot be opened."""
    state: tuple[object, ...]
    """The file's size and times when it was hashed."""

    @property
    def digest(self) -> str:
        box = self.entry.box
        return self.file_hash if box is None else hash_of([self.file_hash, box])


@dataclass(frozen=True)
class Rendition:
    """A uint8 array of fixed shape made from each decoded photo."""

    name: str
    shape: tuple[int, ...]
    make: Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Scan:
    """What decoding gave. All but `unreadable` has one row for each readable photo."""

    unreadable: dict[int, str]
    sizes: list[tuple[int, int]]
    cameras: list[str]
    arrays: dict[str, np.ndarray]


def shrunk(size: int, method: str) -> Rendition:
    return Rendition(f"{size} {method}", (size, size, 3), lambda rgb: shrink(rgb, size, method))


def hash_entries(entries: Sequence[Entry], workers: int | None) -> list[HashedEntry]:
    """Hash each file. If none has been touched since the last time, none is read again."""
    states = [_state(entry.file) for entry in entries]
    key = f"hashes {hash_of(states)}"
    if (cached := load_array(key)) is not None:
        hashes = cached.astype(str).tolist()
    else:
        hashes = list(map_in_order(_hash_file, [entry.file for entry in entries], workers))
        # A failure may be passing, as on a network share.
        if all(hashes):
            save_array(key, np.array(hashes, dtype="S64"))
    return [HashedEntry(*each) for each in zip(entries, hashes, states, strict=True)]


def scan_photos(
    photos: Sequence[HashedEntry], renditions: Sequence[Rendition], workers: int | None
) -> Scan:
    """Fetch the renditions from the cache, making those it lacks in one pass over the photos."""
    key = f"scan {_VERSION} {PIL.__version__} {hash_of(photo.digest for photo in photos)}"
    if (saved := load_array(key)) is None:
        return _decode_all(photos, key, renditions, {}, workers)
    facts = json.loads(saved.tobytes())
    unreadable = {int(index): reason for index, reason in facts["unreadable"].items()}
    found = {each.name: load_array(f"{key} {each.name}") for each in renditions}
    count = len(photos) - len(unreadable)
    arrays = {name: rows for name, rows in found.items() if rows is not None and len(rows) == count}
    if len(arrays) < len(found):
        return _decode_all(photos, key, renditions, arrays, workers)
    return Scan(unreadable, list(map(tuple, facts["sizes"])), facts["cameras"], arrays)


def _decode_all(
    photos: Sequence[HashedEntry],
    key: str,
    renditions: Sequence[Rendition],
    ready: Mapping[str, np.ndarray],
    workers: int | None,
) -> Scan:
    missing = list({each.name: each for each in renditions if each.name not in ready}.values())

    def render(photo: HashedEntry) -> tuple[tuple[int, int], str, list[np.ndarray]] | str:
        try:
            pixels, camera = decode_with_camera(photo.entry.file, photo.entry.box)
        except UnreadablePhoto as error:
            if _may_pass(error.__cause__):
                raise
            return error.reason
        return (pixels.shape[1], pixels.shape[0]), camera, [each.make(pixels) for each in missing]

    unreadable, sizes, cameras = {}, [], []
    with ExitStack() as stack:
        writers = {
            each.name: stack.enter_context(
                growing_array(f"{key} {each.name}", each.shape, np.uint8)
            )
            for each in missing
        }
        for index, rendered in enumerate(map_in_order(render, photos, workers)):
            if isinstance(rendered, str):
                unreadable[index] = rendered
                continue
            size, camera, rows = rendered
            sizes.append(size)
            cameras.append(camera)
            for writer, row in zip(writers.values(), rows, strict=True):
                writer.append(row)
        _check_untouched(photos)
    facts = json.dumps({"unreadable": unreadable, "sizes": sizes, "cameras": cameras})
    save_array(key, np.frombuffer(facts.encode(), np.uint8))
    made = {name: writer.array for name, writer in writers.items()}
    return Scan(unreadable, sizes, cameras, {**ready, **made})


def _may_pass(cause: BaseException | None) -> bool:
    """Whether the machine failed and not the photo, so that the cache must not remember it."""
    # A damaged header can send a decoder to an invalid offset.
    is_system = isinstance(cause, OSError) and cause.errno not in (None, errno.EINVAL)
    return is_system or isinstance(cause, MemoryError)


def _check_untouched(photos: Sequence[HashedEntry]) -> None:
    """Keep the pixels of a file that changed after hashing from being saved under its old hash."""
    changed = [photo for photo in photos if _state(photo.entry.file) != photo.state]
    if stale := [photo for photo in changed if _hash_file(photo.entry.file) != photo.file_hash]:
        raise InputError(
            f"Photos changed while they were in use: {few([each.entry.path for each in stale])}. "
            "Run again once nothing is writing to them."
        )


def _state(file: Path) -> tuple[object, ...]:
    try:
        stat = file.stat()
    except (OSError, ValueError):
        return (str(file),)
    return str(file.absolute()), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino


def _hash_file(file: Path) -> str:
    with suppress(OSError):
        if file.is_file():
            with file.open("rb") as content:
                return hashlib.file_digest(content, "sha256").hexdigest()
    return ""
