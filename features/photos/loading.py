"""From a data source to a `PhotoSet`: listed, decoded, and grouped with its copies."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from features.cache import hash_of, release
from features.photos.archives import public_name
from features.photos.copies import RENDITIONS, find_copies
from features.photos.grouping import given_groups, link, members_of, pairs_sharing
from features.photos.listing import plain_name
from features.photos.scanning import HashedEntry, Rendition, Scan, hash_entries, scan_photos, shrunk
from features.photos.sources import check_skipped, check_trainable, class_names, list_source

_BLOCK = 256


@dataclass(frozen=True, eq=False)
class PhotoSet:
    """The readable photos, ordered by class and content, so that names and places do not matter."""

    source: str
    """Where the photos came from, without any secret that a URL held."""
    paths: tuple[str, ...]
    classes: tuple[str, ...]
    labels: np.ndarray
    groups: np.ndarray
    """The user's groups, joined wherever they share a copy or a file."""
    group_names: tuple[str, ...]
    digests: tuple[str, ...]
    given_split: tuple[str | None, ...]
    grouped: bool
    """Whether the user gave groups."""
    skipped: dict[str, str]
    duplicates: list[list[int]]
    sizes: tuple[tuple[int, int], ...]
    """Width and height, upright and cropped."""
    cameras: tuple[str, ...]
    _given_groups: np.ndarray = field(repr=False)
    _arrays: dict[str, np.ndarray] = field(repr=False)
    _scan: Callable[[Sequence[Rendition]], Scan] = field(repr=False)

    def __len__(self) -> int:
        return len(self.paths)

    @property
    def fingerprint(self) -> str:
        """A hash of contents, classes, groups and the given split, wherever the photos lie."""
        columns = self.digests, self.labels.tolist(), self.groups.tolist(), self.given_split
        return hash_of([self.classes, *zip(*columns, strict=True)])

    @property
    def given_fingerprint(self) -> str:
        """The same without the copies that were found, on which processors can disagree."""
        return replace(self, groups=self._given_groups).fingerprint

    def regrouped(self, names: Sequence[str]) -> "PhotoSet":
        """The same photos in the groups that an earlier reading named, and in the user's own."""
        own = pairs_sharing(map(str, self._given_groups))
        groups = link(len(self), pairs_sharing(names), own)
        return replace(self, groups=groups, group_names=tuple(names))

    def pixels(self, size: int, method: str = "area") -> np.ndarray:
        """All photos as read-only uint8 `[photos, size, size, 3]`, mapped from the cache."""
        rendition = shrunk(size, method)
        if rendition.name not in self._arrays:
            self._arrays.update(self._scan([rendition]).arrays)
        return self._arrays[rendition.name]

    def take(self, rows: Sequence[int] | np.ndarray, size: int, method: str = "area") -> np.ndarray:
        """A copy of some photos' pixels, which leaves none of the others in memory."""
        pixels, taken = self.pixels(size, method), np.empty((len(rows), size, size, 3), np.uint8)
        for start in range(0, len(rows), _BLOCK):
            taken[start : start + _BLOCK] = pixels[rows[start : start + _BLOCK]]
            release(pixels)
        return taken


def load_photos(
    source: str | Path,
    *,
    renditions: Sequence[tuple[int, str]] = (),
    groups: str | None = None,
    workers: int | None = None,
    for_training: bool = True,
) -> PhotoSet:
    """Read a folder of class folders, a zip, the URL of a zip, or a CSV manifest.

    Args:
        renditions: the `(size, method)` pairs that `pixels` will be asked for, which are then made
            while each photo is decoded anyway.
        groups: "subfolder", "column:NAME" or "pattern:REGEX". A manifest's group column is always
            kept to as well.
        for_training: whether to refuse data with one class, or with a class too small to split.
    """
    listing = list_source(source)
    skipped = dict(listing.skipped)
    classes = class_names(entry.label for entry in listing.entries)

    def check(labels: list[str]) -> None:
        check_skipped(skipped, len(labels))
        if for_training:
            check_trainable(classes, labels)

    # Whatever names alone can show is refused before any photo is read.
    check([entry.label for entry in listing.entries])
    given_groups(listing.entries, groups)

    hashed = hash_entries(listing.entries, workers)
    skipped |= {p.entry.path: "missing, or cannot be opened" for p in hashed if not p.file_hash}
    hashed = sorted((photo for photo in hashed if photo.file_hash), key=_place)
    check([photo.entry.label for photo in hashed])

    scan_for = partial(scan_photos, hashed, workers=workers)
    scan = scan_for([*RENDITIONS, *(shrunk(*each) for each in renditions)])
    skipped |= {hashed[index].entry.path: reason for index, reason in scan.unreadable.items()}
    photos = [photo for index, photo in enumerate(hashed) if index not in scan.unreadable]
    entries = [photo.entry for photo in photos]
    check([entry.label for entry in entries])

    digests = tuple(photo.digest for photo in photos)
    copies = find_copies(digests, scan.arrays, workers)
    for array in scan.arrays.values():
        release(array)
    names = given_groups(entries, groups)
    given = (
        pairs_sharing(photo.file_hash for photo in photos),
        pairs_sharing(map(plain_name, names)),
        pairs_sharing(map(plain_name, given_groups(entries, None))),
    )
    merged = link(len(photos), copies, *given)
    numbers = {name: number for number, name in enumerate(classes)}
    return PhotoSet(
        source=public_name(source),
        paths=tuple(entry.path for entry in entries),
        classes=classes,
        labels=np.array([numbers[entry.label] for entry in entries], dtype=np.int64),
        groups=merged,
        group_names=_name_groups(merged, names, digests),
        digests=digests,
        given_split=tuple(entry.split for entry in entries),
        grouped=any(names),
        skipped=dict(sorted(skipped.items())),
        duplicates=[each for each in members_of(link(len(photos), copies)) if len(each) > 1],
        sizes=tuple(scan.sizes),
        cameras=tuple(scan.cameras),
        _given_groups=link(len(photos), *given),
        _arrays=scan.arrays,
        _scan=scan_for,
    )


def _place(photo: HashedEntry) -> tuple[str, ...]:
    return photo.entry.label, photo.digest, photo.entry.split or "", photo.entry.path


def _name_groups(
    groups: np.ndarray, given: Sequence[str], digests: Sequence[str]
) -> tuple[str, ...]:
    """Name each group by the first of the user's names in it, or else after its first photo."""
    names = [
        min(filter(None, (given[i] for i in members)), default=f"photo-{digests[members[0]][:12]}")
        for members in members_of(groups)
    ]
    return tuple(names[group] for group in groups)
