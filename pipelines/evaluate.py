"""Score a model on labelled photos, leaving out all that it has already seen."""

import argparse
import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from features.errors import InputError
from features.files import write_file
from pipelines.report.wording import percent, score_cautions
from pipelines.run.command import exit_status

_REASONS = {
    "trained_on": "were used in training",
    "related": "are copies of training photos, or share a group with one",
    "unknown_class": "are of classes that the model does not know",
    "unreadable": "could not be read",
}


def evaluate(model: Path, source: str | Path, groups: str | None = None) -> dict[str, Any]:
    """The scores of `model` under `test`, and the count of photos `left_out` for each reason."""
    import numpy as np

    from features.photos import load_photos
    from pipelines.deploy.inference import Classifier, find_model
    from pipelines.deploy.seen import already_seen, training_record
    from pipelines.deploy.streaming import classify_rows
    from pipelines.report.metrics import score_predictions

    classifier = Classifier(model)
    size = classifier.image_size
    photos = load_photos(source, renditions=[(size, "area")], groups=groups, for_training=False)
    record = training_record(find_model(model), classifier.card)
    trained_on, related = already_seen(photos, classifier.card, record)
    labels = np.array([_class_index(name, classifier.classes) for name in photos.classes])
    unknown = [name for name, label in zip(photos.classes, labels, strict=True) if label < 0]
    labels = labels[photos.labels]
    unseen = ~trained_on & ~related
    rows = np.flatnonzero(unseen & (labels >= 0))
    outcome: dict[str, Any] = {
        "sample": classifier.card.sample,
        "checked_against_training": record is not None,
        "left_out": {
            "trained_on": int(trained_on.sum()),
            "related": int(related.sum()),
            "unknown_class": int(unseen.sum()) - len(rows),
            "unreadable": len(photos.skipped),
        },
        "unknown_classes": unknown,
        "skipped": photos.skipped,
    }
    if not len(rows):
        cure = f"Give new photos of its classes: {', '.join(classifier.classes)}."
        raise InputError("\n".join(["No photo is left to score.", *_left_out(outcome), cure]))
    chances = classify_rows(classifier, photos.pixels(size), rows.tolist())
    test = score_predictions(labels[rows], chances, classifier.classes, photos.groups[rows])
    return {"test": test, **outcome}


def _class_index(name: str, classes: Sequence[str]) -> int:
    """A run refuses classes that differ only in case or spaces, so such names mean one class."""
    keys = ["".join(each.split()).casefold() for each in (*classes, name)]
    return keys.index(keys[-1]) if keys[-1] in keys[:-1] else -1


def _left_out(outcome: Mapping[str, Any]) -> Iterator[str]:
    from features.photos.listing import few

    names = {"unknown_class": outcome["unknown_classes"], "unreadable": list(outcome["skipped"])}
    for reason, count in outcome["left_out"].items():
        if count:
            which = f": {few(names[reason])}" if reason in names else ""
            yield f"Left out {count:,} that {_REASONS[reason]}{which}."


def _summary(outcome: Mapping[str, Any]) -> Iterator[str]:
    from pipelines.deploy.card import SAMPLE_NOTICE

    test = outcome["test"]
    low, high = map(percent, test["interval"])
    if outcome["sample"]:
        yield SAMPLE_NOTICE
    yield (
        f"Accuracy {percent(test['accuracy'])} (95% interval {low} to {high}) on "
        f"{test['photos']:,} photos; macro F1 {percent(test['macro_f1'])}."
    )
    yield from _left_out(outcome)
    if not outcome["checked_against_training"]:
        yield (
            "This file is apart from its run folder, so only a spot check for training photos was "
            "possible. If any are among these, the score is too high: give the run folder."
        )
    yield f"\n{'Photos':>7} {'Recall':>7} {'Precision':>9}  Class"
    for name, score in test["per_class"].items():
        recall, precision = percent(score["recall"]), percent(score["precision"])
        yield f"{score['photos']:>7,} {recall:>7} {precision:>9}  {name}"
    yield from score_cautions(test)


def main(argv: Sequence[str] | None = None) -> int:
    """The `evaluate` command."""
    parser = argparse.ArgumentParser(prog="orchard evaluate", description=__doc__)
    parser.add_argument("model", type=Path, metavar="MODEL", help="a run folder or a .tflite file")
    parser.add_argument(
        "--data", required=True, metavar="SOURCE", help="class folders, a zip, its URL or a CSV"
    )
    parser.add_argument("--groups", metavar="RULE", help="subfolder, column:NAME or pattern:REGEX")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the scores here")
    args = parser.parse_args(argv)

    def job() -> None:
        outcome = evaluate(args.model, args.data, args.groups)
        print(*_summary(outcome), sep="\n")
        if args.json:
            text = json.dumps(outcome, indent=1, ensure_ascii=False)
            write_file(args.json.expanduser(), text + "\n")

    return exit_status(job)


if __name__ == "__main__":
    raise SystemExit(main())
