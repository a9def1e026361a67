"""Check photos for what would make a score too good: copies, leaks and shortcuts."""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from features.errors import InputError
from features.files import write_file
from pipelines.run.command import exit_status


def audit(source: str | Path, groups: str | None = None, seed: int = 0) -> dict[str, Any]:
    """The audit that a run with this seed would make. Data that a run would refuse says why."""
    from features.photos import audit_photos, load_photos, split_photos
    from features.photos.sources import check_trainable

    photos = load_photos(source, groups=groups, for_training=False)
    try:
        check_trainable(photos.classes, (photos.classes[label] for label in photos.labels))
        split = split_photos(photos, seed)
    except InputError as refusal:
        found = audit_photos(photos)
        found["findings"].insert(0, f"These photos cannot be trained on yet. {refusal}")
        return found | {"trainable": False}
    return audit_photos(photos, split) | {"trainable": True}


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="orchard audit", description=__doc__)
    parser.add_argument(
        "--data", required=True, metavar="SOURCE", help="folder, zip, URL of a zip, or CSV manifest"
    )
    parser.add_argument("--groups", metavar="RULE", help="subfolder, column:NAME or pattern:REGEX")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="the split's seed")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the full audit here")
    arguments = parser.parse_args(argv)
    if arguments.seed < 0:
        parser.error(f"--seed must be at least 0, got {arguments.seed}")
    return exit_status(lambda: _report(arguments))


def _report(arguments: argparse.Namespace) -> None:
    target = arguments.json and arguments.json.expanduser()
    if target and (
        target.is_dir() or target.resolve() == Path(arguments.data).expanduser().resolve()
    ):
        raise InputError(f"--json {target} is a folder or the data itself. Name a new file.")
    found = audit(arguments.data, arguments.groups, arguments.seed)
    if target:
        write_file(target, json.dumps(found, indent=2, ensure_ascii=False) + "\n")
    print(f"{found['photos']:,} photos")
    for name, count in found["classes"].items():
        print(f"{count:>8,}  {name}")
    print()
    for finding in found["findings"]:
        print(f"- {finding}")


if __name__ == "__main__":
    raise SystemExit(main())
