"""What a run says about its photos at the start, and about its model at the end."""

import shlex
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from pipelines.report.wording import file_size, milliseconds, percent, verdict
from pipelines.run.progress import clock, say
from pipelines.run.settings import Settings
from pipelines.run.tracker import tracking_uri

if TYPE_CHECKING:
    from features.photos import PhotoSet, Split


def announce_photos(photos: "PhotoSet", split: "Split") -> None:
    """Say what was read, what was skipped, and how it is split."""
    for path, reason in photos.skipped.items():
        say(f"Skipped {path}: {reason}")
    parts = f"{len(split.train):,} to train on, {len(split.val):,} to validate"
    if len(split.folds) > 1:
        parts = f"{len(split.development):,} in {len(split.folds)} cross-validation folds"
    classes, test = len(photos.classes), len(split.test)
    say(f"{len(photos):,} photos of {classes} classes: {parts}, {test:,} to test.")


def summarise(result: Mapping[str, Any], settings: Settings, page: str | None) -> None:
    """The closing lines: the score, the file, and what to do next. `page` is MLflow's."""
    test, model, folder = result["test"], result["model"], settings.folder
    low, high = map(percent, test["interval"])
    photos = "test photos of the drawn sample" if result["sample"] else "test photos"
    trials = f"in MLflow at {tracking_uri()}, with the model {settings.registered_name}"
    if not page:
        trials = "MLflow is behind. The same command catches it up once it can be reached."
    elif not tracking_uri().startswith("http"):
        trials += "\n            make ui, or: MLFLOW_DISABLE_TELEMETRY=true mlflow ui"
        trials += f"\n            then http://127.0.0.1:5000{page}"
    else:
        trials += f"\n            {tracking_uri().rstrip('/')}{page}"
    lines = [
        f"\nDone in {clock(result['seconds'])}.",
        f"  Accuracy  {percent(test['accuracy'])} on {test['photos']:,} {photos} "
        f"(95% interval {low} to {high})",
        f"  Model     {folder / 'model.tflite'}: {file_size(model['bytes'])}, "
        f"{model['number_type']}, {model['parameters']:,} parameters, {model['image_size']} px, "
        f"{milliseconds(model['latency_ms'])} a photo on this machine",
        *(f"  Note      {note}" for note in [*verdict(result), *result["notes"]]),
        "Next:",
        f"  Read      {folder / 'report.html'}",
        f"  Predict   orchard predict {shlex.quote(str(folder))} PHOTOS",
        f"  Trials    {trials}",
    ]
    if result["sample"]:
        lines.append("  Your own  add --data FOLDER, with one subfolder of photos for each class")
    say("\n".join(lines))
