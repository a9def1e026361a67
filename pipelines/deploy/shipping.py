"""The shared end of every pipeline: from the winner to a checked file, its score and a report."""

import json
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from features.files import atomic_path, write_file
from features.photos import PhotoSet, Split
from pipelines.deploy.card import LABELS_FILE, Card, labels_text, sketch_of
from pipelines.deploy.checking import CheckedFile, checked_file
from pipelines.deploy.conversion import keras
from pipelines.deploy.front import Point, save_front
from pipelines.deploy.inference import MODEL_FILE, Classifier
from pipelines.deploy.micro import arena_bytes, runs_on_micro
from pipelines.deploy.number_type import NumberChoice, Pixels
from pipelines.deploy.seen import save_signatures
from pipelines.deploy.streaming import classify_rows
from pipelines.report.metrics import score_predictions
from pipelines.report.mistakes import worst_mistakes
from pipelines.report.page import write_report
from pipelines.report.tables import write_csv

__all__ = ["Point", "calibration_photos", "ship"]

_CALIBRATION_PHOTOS = 256
_CALIBRATION_BYTES = 16_000_000


def ship(
    folder: Path,
    photos: PhotoSet,
    split: Split,
    winner: Point,
    front: Sequence[Point],
    number: NumberChoice,
    details: dict[str, Any],
    *,
    max_bytes: int | None = None,
    started: float,
) -> dict[str, Any]:
    """Write a run's outputs, and return `details` merged with what was measured here.

    `result.json` is removed first and written last: a folder that has it is complete.
    """
    (folder / "result.json").unlink(missing_ok=True)
    # The converter can abort the process, so the float models reach the disk before it starts.
    _save_float_model(winner, folder / "model.keras")
    points = [winner, *(point for point in front if point.trial != winner.trial)]
    sizes = {point.image_size for point in points}
    calibration = {size: calibration_photos(photos, split, size) for size in sizes}
    save_front(folder, points, calibration)
    save_signatures(folder, photos, split.development)

    learnt = sketch_of(photos.digests[index] for index in split.development)
    card = Card(photos.classes, bool(details.get("sample")), learnt)
    choices = number.with_fallbacks(winner.model)
    file = checked_file(winner, choices, calibration[winner.image_size], card, max_bytes)
    write_file(folder / MODEL_FILE, file.content)
    write_file(folder / LABELS_FILE, labels_text(photos.classes))

    classifier = Classifier(folder / MODEL_FILE)
    pixels, labels = photos.take(split.test, winner.image_size), photos.labels[split.test]
    paths = [photos.paths[index] for index in split.test]
    probabilities = classify_rows(classifier, pixels, range(len(pixels)))
    _write_predictions(folder / "predictions.csv", paths, labels, probabilities, photos.classes)

    result = {
        "format": 1,
        **details,
        "classes": list(photos.classes),
        "test": score_predictions(labels, probabilities, photos.classes, photos.groups[split.test]),
        "model": {
            "parameters": winner.model.count_params(),
            **details.get("model", {}),
            **_describe(file, classifier, pixels[0]),
            "temperature": winner.temperature,
        },
        "seconds": time.time() - started,
    }
    latency = result["model"]["latency_ms"]
    mistakes = worst_mistakes(classifier, paths, pixels, labels, probabilities, latency)
    write_report(folder, result, labels, probabilities, mistakes)
    result["seconds"] = time.time() - started
    text = json.dumps(result, indent=1, ensure_ascii=False, default=lambda value: value.tolist())
    write_file(folder / "result.json", text + "\n")
    return dict(json.loads(text))


def calibration_photos(photos: PhotoSet, split: Split, size: int) -> Pixels:
    """A fixed sample of the non-test photos that takes from each class in turn."""
    rows = np.random.default_rng(0).permutation(split.development)
    labels = photos.labels[rows]
    turns = np.empty(len(rows), int)
    for label in np.unique(labels):
        turns[labels == label] = np.arange((labels == label).sum())
    count = min(_CALIBRATION_PHOTOS, _CALIBRATION_BYTES // (3 * size * size))
    return photos.take(rows[np.argsort(turns, kind="stable")[:count]], size)


def _save_float_model(point: Point, path: Path) -> None:
    """Save the model with the same calibrated probabilities as the .tflite file gives."""
    scale = keras.layers.Rescaling(1 / float(point.temperature), name="temperature")
    output = keras.layers.Softmax(name="probabilities")(scale(point.model.outputs[0]))
    with atomic_path(path) as draft:
        keras.Model(point.model.inputs[0], output).save(draft)


def _write_predictions(
    path: Path, names: Sequence[str], labels: Any, probabilities: Any, classes: Sequence[str]
) -> None:
    rows = (
        [name, classes[label], classes[row.argmax()], *row.astype(float).round(6).tolist()]
        for name, label, row in zip(names, labels, probabilities, strict=True)
    )
    write_csv(path, ["path", "class", "predicted", *(f"p({name})" for name in classes)], rows)


def _describe(file: CheckedFile, classifier: Classifier, photo: Pixels) -> dict[str, Any]:
    return {
        "bytes": len(file.content),
        "number_type": file.number.number_type,
        "number_type_reason": file.number.reason,
        "image_size": classifier.image_size,
        "latency_ms": classifier.latency_ms(photo),
        "agreement": file.agreement,
        "faithful": file.faithful,
        "arena_bytes": arena_bytes(file.content) if runs_on_micro(file.content) else None,
    }
