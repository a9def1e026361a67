"""What a folder or a manifest says about each photo, before any is opened."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from features.photos.decoding import Box

SPLIT_NAMES = {
    "train": "train",
    "training": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "dev": "val",
    "test": "test",
    "testing": "test",
}


@dataclass(frozen=True)
class Entry:
    file: Path
    path: str
    """Relative to the data folder or the manifest."""
    label: str
    split: str | None = None
    subfolder: str = ""
    """The first folder below the class's own."""
    box: Box | None = None
    cells: Mapping[str, str] = field(default_factory=dict)
    """The manifest's row, by normalised column name."""


@dataclass(frozen=True)
class Listing:
    entries: list[Entry]
    skipped: dict[str, str]
    """The reason for each photo that has no class."""
