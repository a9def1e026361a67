"""The copy finder: pairs found, pairs merged beyond the known ones, time and memory."""

import argparse
import csv
import os
import resource
import tempfile
import time
from collections.abc import Callable, Sequence
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from benchmarks.record import record
from features.photos.sample import draw_photos
from pipelines.audit import audit


def _recrop(photo: Image.Image, rng: np.random.Generator) -> Image.Image:
    left, top, right, bottom = rng.uniform(0, 0.15, 4) * np.tile(photo.size, 2)
    return photo.crop((left, top, photo.width - right, photo.height - bottom))


EDITS: dict[str, Callable[[Image.Image, np.random.Generator], Image.Image]] = {
    "resized": lambda photo, rng: ImageOps.scale(photo, rng.uniform(0.5, 0.9)),
    "recompressed": lambda photo, rng: photo,
    "flipped": lambda photo, rng: ImageOps.mirror(photo),
    "turned": lambda photo, rng: photo.rotate(90 * int(rng.integers(1, 4)), expand=True),
    "recropped": _recrop,
    "flipped_and_recropped": lambda photo, rng: _recrop(ImageOps.flip(photo), rng),
}


def plant_copies(folder: Path, count: int, seed: int) -> dict[str, str]:
    """Add edited copies of `count` photos. Gives each photo's group, by path."""
    rng = np.random.default_rng(seed)
    files = sorted(folder.glob("*/*"))
    groups = {file.relative_to(folder).as_posix(): str(file) for file in files}
    for number, index in enumerate(rng.permutation(len(files))[:count]):
        file, edit = files[index], list(EDITS)[number % len(EDITS)]
        copy = file.with_name(f"{edit}-{number}.jpg")
        with Image.open(file) as photo:
            EDITS[edit](photo.convert("RGB"), rng).save(copy, quality=int(rng.integers(60, 90)))
        groups[copy.relative_to(folder).as_posix()] = str(file)
    return groups


def manifest_groups(manifest: Path) -> dict[str, str]:
    """Each photo's group, by its path below the manifest's one folder of photos."""
    with manifest.open(encoding="utf-8", newline="") as file:
        return {row["path"].partition("/")[2]: row["group"] for row in csv.DictReader(file)}


def measure(
    name: str, folder: Path, groups: dict[str, str], exhaustive: bool = True
) -> dict[str, Any]:
    """Audit `folder` with a cold cache, then a warm one.

    Pairs beyond `groups` are false merges only where `groups` is `exhaustive`.
    """
    members: dict[str, list[str]] = {}
    for path in sorted(groups):
        members.setdefault(groups[path], []).append(path)
    known = {pair for paths in members.values() for pair in combinations(paths, 2)}
    with tempfile.TemporaryDirectory() as cache:
        os.environ["ORCHARD_CACHE"] = cache
        started = time.perf_counter()
        result = audit(folder)
        cold = time.perf_counter()
        audit(folder)
        warm = time.perf_counter()
    found = {pair for paths in result["duplicates"] for pair in combinations(paths, 2)}
    return {
        "data": name,
        "photos": result["photos"],
        "known_pairs": len(known),
        "found": len(found & known),
        "false_merges" if exhaustive else "beyond_known": len(found - known),
        "seconds": round(cold - started, 1),
        "seconds_cached": round(warm - cold, 1),
        "peak_gb": round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6, 2),
    }


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="folder with almonds and apple_leaves")
    parser.add_argument("--drawn", type=int, default=30_000, help="drawn photos; 0 for none")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args(argv)
    rows = []
    for name in ("almonds", "apple_leaves") if arguments.data else ():
        groups = manifest_groups(arguments.data / f"{name}.csv")
        rows.append(measure(name, arguments.data / name, groups, exhaustive=False))
    if arguments.drawn:
        with tempfile.TemporaryDirectory() as scratch:
            folder, copies = Path(scratch), arguments.drawn // 20
            draw_photos(folder, "almonds", (arguments.drawn - copies) // 4, arguments.seed)
            groups = plant_copies(folder, copies, arguments.seed)
            rows.append(measure("drawn, with planted copies", folder, groups))
    record("audit", rows)


if __name__ == "__main__":
    main()
