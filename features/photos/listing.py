"""Finding the photos among the other files in a folder."""

import os
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePath

from features.errors import InputError
from features.photos.decoding import is_photo

MAX_PHOTOS = 200_000

_PHOTO_SUFFIXES = frozenset(
    ".jpg .jpeg .jpe .jfif .png .webp .bmp .tif .tiff .gif .heic .heif .avif".split()  # noqa: SIM905
)
# Raw files open as TIFF, but give only their small preview.
_RAW_SUFFIXES = frozenset({".arw", ".cr2", ".dng", ".nef", ".orf", ".pef", ".rw2", ".srw", ".thm"})
_JUNK = frozenset({"__macosx", "thumbs.db", "@eadir", "$recycle.bin", "lost+found", "__pycache__"})


def find_photo_files(paths: Sequence[Path]) -> list[Path]:
    """The files named, and the photos anywhere below the folders named, in order of name."""
    files: list[Path] = []
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist. Check the path.")
        files += photos_below(path) if path.is_dir() else [path]
    if not files:
        raise InputError(f"No photos in {few(list(map(str, paths)))}. Name photos or their folder.")
    return files


def photos_below(folder: Path) -> list[Path]:
    """Photos at any depth, through symbolic links. Damaged ones are listed if named like photos."""
    files = []
    for file in _walk(folder, frozenset({folder.resolve()})):
        files.append(file)
        check_photo_count(len(files), folder)
    return files


def check_photo_count(count: int, source: object) -> None:
    if count > MAX_PHOTOS:
        raise InputError(f"{source} is past the limit of {MAX_PHOTOS:,} photos. Use a part of it.")


def is_junk(name: str) -> bool:
    """Whether a file or folder is hidden, or left by an operating system or a tool."""
    return name.startswith(".") or name.casefold() in _JUNK


def as_text(path: PurePath | str) -> str:
    """A path or name as it is shown and stored: forward slashes, composed, valid UTF-8."""
    name = path.as_posix() if isinstance(path, PurePath) else path
    return unicodedata.normalize("NFC", os.fsencode(name).decode(errors="backslashreplace"))


def plain_name(name: str) -> str:
    """A name without its case and spaces, to tell whether two spellings mean the same."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().split())


def few(names: Sequence[str], limit: int = 5) -> str:
    """The first few of a list, for a message."""
    rest = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + rest


def _is_output(folder: Path) -> bool:
    """A run made among its own photos leaves plots, which must not become a class next time."""
    return folder.name in ("mlruns", "mlartifacts") or (folder / "journal.jsonl").exists()


def _walk(folder: Path, ancestors: frozenset[Path]) -> Iterator[Path]:
    try:
        paths = sorted(folder.iterdir())
    except OSError as error:
        raise InputError(
            f"The folder {folder} cannot be read ({error.strerror}). Allow access or move it away."
        ) from error
    for path in paths:
        if is_junk(path.name):
            continue
        suffix = path.suffix.lower()
        if path.is_dir():
            if _is_output(path):
                continue
            real = path.resolve()
            # A link back up the tree would list photos again, under the wrong class.
            if not any(ancestor.is_relative_to(real) for ancestor in ancestors):
                yield from _walk(path, ancestors | {real})
        elif suffix in _PHOTO_SUFFIXES:
            if path.is_file() or not path.exists():
                yield path
        elif suffix not in _RAW_SUFFIXES and path.is_file() and is_photo(path):
            yield path
