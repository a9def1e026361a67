"""From what the user gave as `--data` to a checked list of labelled photos."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

from features.errors import InputError
from features.photos.archives import download, is_url, unpack
from features.photos.entries import Listing
from features.photos.folders import read_folders
from features.photos.listing import few, plain_name
from features.photos.manifest import read_manifest

MAX_SKIPPED_SHARE = 0.05
MIN_CLASS_PHOTOS = 5
MAX_CLASSES = 1000

_MANIFEST_SUFFIXES = (".csv", ".tsv", ".txt")
_SPREADSHEET_SUFFIXES = (".xlsx", ".xls", ".ods", ".numbers")
_SOURCES = "Give a folder of class folders, a zip of one, the URL of a zip, or a CSV manifest."


def list_source(source: str | Path) -> Listing:
    """List a folder, a zip, the URL of a zip, or a manifest."""
    if is_url(source):
        return read_folders(download(str(source)))
    path = Path(source).expanduser()
    if not str(source).strip() or not path.exists():
        raise InputError(f"The data {str(source)!r} does not exist. {_SOURCES}")
    if path.is_dir():
        return read_folders(path)
    if path.suffix.lower() in _MANIFEST_SUFFIXES:
        return read_manifest(path)
    if path.suffix.lower() == ".zip":
        return read_folders(unpack(path))
    if path.suffix.lower() in _SPREADSHEET_SUFFIXES:
        raise InputError(f'{path} is a spreadsheet. Save it as "CSV UTF-8" and give that file.')
    raise InputError(f"{path} is not a folder, a .zip or a .csv file. {_SOURCES}")


def class_names(labels: Iterable[str]) -> tuple[str, ...]:
    """The classes in natural order (1, 2, 10). Two spellings of one class are refused."""
    spellings: dict[str, str] = {}
    for name in sorted(set(labels)):
        if name.splitlines() != [name] or not name.strip():
            raise InputError(f"The class {name!r} is blank or has a line break. Rename it.")
        plain = plain_name(name)
        if spellings.setdefault(plain, name) != name:
            raise InputError(
                f"The classes {spellings[plain]!r} and {name!r} differ only in case or spaces. "
                "Spell them alike if they are one class, or rename one."
            )
    if len(spellings) > MAX_CLASSES:
        raise InputError(
            f"The data has {len(spellings):,} classes, past the limit of {MAX_CLASSES:,}. "
            "Check that the folders, or the class column, name classes and not single photos."
        )
    return tuple(sorted(spellings.values(), key=_natural_key))


def check_skipped(skipped: Mapping[str, str], usable: int) -> None:
    """Refuse data of which more than a small share cannot be used."""
    total = usable + len(skipped)
    if len(skipped) > MAX_SKIPPED_SHARE * total:
        named = few([f"{path} ({reason})" for path, reason in sorted(skipped.items())])
        raise InputError(
            f"{len(skipped):,} of {total:,} photos are unreadable or have no class, more than "
            f"{MAX_SKIPPED_SHARE:.0%}: {named}. Repair or remove them. "
            "A manifest's paths start from the manifest's own folder."
        )


def check_trainable(classes: tuple[str, ...], labels: Iterable[str]) -> None:
    """Refuse one class, and classes too small to split."""
    if len(classes) < 2:
        raise InputError(
            f"The data has only one class, {classes[0]!r}, and a classifier needs at least two. "
            "Give the folder that holds one folder for each class."
        )
    counts = Counter(labels)
    if small := [
        f"{name!r} has {counts[name]}" for name in classes if counts[name] < MIN_CLASS_PHOTOS
    ]:
        raise InputError(
            f"A class needs at least {MIN_CLASS_PHOTOS} readable photos to be split, and "
            f"{few(small)}. Add photos (15 or more give a usable model) or remove the class."
        )


def _natural_key(name: str) -> tuple[list[int | str], str]:
    pieces = re.split(r"(\d+)", name.casefold())
    return [int(piece) if place % 2 else piece for place, piece in enumerate(pieces)], name
