"""Name the class of each photo, using only a model file."""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from features.errors import InputError
from pipelines.report.tables import write_csv
from pipelines.run.command import exit_status


def predict(model: Path, sources: Sequence[Path], table: Path | None = None) -> None:
    """Print each photo's class and confidence, or write them to `table`.

    A bad file stops nothing: InputError is raised once all the others are done.
    """
    from features.photos.listing import find_photo_files
    from pipelines.deploy.card import SAMPLE_NOTICE
    from pipelines.deploy.inference import Classifier
    from pipelines.deploy.streaming import classify_files

    if table is not None and (table.is_dir() or table.suffix.lower() not in (".csv", ".txt", "")):
        raise InputError(f"--csv takes the name of a .csv file to write, got {table}")
    classifier = Classifier(model)
    if classifier.card.sample:
        print(SAMPLE_NOTICE, file=sys.stderr)
    sources = [source.expanduser() for source in sources]
    missing = [source for source in sources if not source.exists()]
    # One wrong path among several is a bad file like any other.
    present = [source for source in sources if source not in missing] or missing
    files = [*find_photo_files(present), *missing]
    rows = []
    for file, chances in zip(files, classify_files(classifier, files), strict=True):
        if isinstance(chances, InputError):
            print(f"skipped {chances}", file=sys.stderr)
            continue
        name, confidence = classifier.classes[chances.argmax()], round(float(chances.max()), 4)
        # Composing the name would give a path that some file systems do not find.
        path = os.fsencode(file).decode(errors="backslashreplace")
        rows.append((path, name, confidence))
        if table is None:
            print(f"{path}\t{name}\t{confidence:.4f}")
    if table is not None and rows:
        write_csv(table, ("path", "class", "confidence"), rows)
        print(f"Wrote the answers for {len(rows):,} of {len(files):,} photos to {table}")
    if len(rows) < len(files):
        raise InputError(
            f"{len(files) - len(rows):,} of {len(files):,} files could not be read, and are named "
            "above. Replace or remove them."
        )


def main(argv: Sequence[str] | None = None) -> int:
    """The `predict` command."""
    parser = argparse.ArgumentParser(prog="orchard predict", description=__doc__)
    parser.add_argument("model", type=Path, metavar="MODEL", help="a run folder or a .tflite file")
    parser.add_argument("photos", type=Path, nargs="+", metavar="PHOTOS", help="files and folders")
    parser.add_argument("--csv", type=Path, metavar="FILE", help="write path,class,confidence here")
    args = parser.parse_args(argv)
    table = args.csv and args.csv.expanduser()
    return exit_status(lambda: predict(args.model, args.photos, table))


if __name__ == "__main__":
    raise SystemExit(main())
