"""Feature extraction against Keras's `predict` on the same backbone, photos and cores.

    python -m benchmarks.extraction --data FOLDER [--photos 1000] [--backbones resnet18]

The peer is the network as Keras users have it: float32, batch norm as layers, batches of 32.
Accuracy is a cubic SVM's over five grouped folds of each side's own features.
"""

import argparse
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pipelines  # noqa: F401  # Turns telemetry off before any library is imported.
from benchmarks.record import record

SIZE = 224


def keras_predict(backbone: Any) -> Callable[[Any], Any]:
    import keras

    from features.backbones.builder import Builder
    from features.backbones.network import stage_maps

    pixels = keras.Input((SIZE, SIZE, 3))
    maps = stage_maps(Builder(backbone, trainable=True), pixels)
    pooled = [keras.layers.GlobalAveragePooling2D()(each) for each in maps]
    model = keras.Model(pixels, keras.layers.Concatenate()(pooled))
    return lambda photos: model.predict(photos, verbose=0)


def measure(data: Path, names: Sequence[str], count: int, seeds: Sequence[int]) -> Iterator[dict]:
    import numpy as np
    from sklearn.model_selection import cross_val_score

    from features.backbones import Extractor, fastest_precision, load_backbone
    from features.photos import grouped_folds, grouped_subsample, load_photos
    from selection import make_classifier

    photos = load_photos(data / "apple_leaves.csv", renditions=[(SIZE, "area")])
    for name in names:
        backbone, precision = load_backbone(name), fastest_precision(name)
        sides = {
            "keras": keras_predict(backbone),
            "orchard": Extractor(backbone, SIZE, precision=precision),
        }
        speeds: dict[str, list[float]] = {side: [] for side in sides}
        scores: dict[str, list[float]] = {side: [] for side in sides}
        for seed in seeds:
            rows = grouped_subsample(photos.labels, photos.groups, count, seed)
            pixels, labels = photos.pixels(SIZE)[rows], photos.labels[rows]
            folds = grouped_folds(labels, photos.groups[rows], 5, seed)
            for side, extract in sides.items():
                # Both sides trace and warm up off the clock, the short last batch included.
                extract(pixels[: 32 + len(pixels) % 32])
                started = time.perf_counter()
                features = extract(pixels)
                speeds[side].append(len(rows) / (time.perf_counter() - started))
                svm = make_classifier("cubic_svm")
                scores[side].append(cross_val_score(svm, features, labels, cv=folds).mean())
        yield {
            "backbone": name,
            "precision": precision,
            **{f"{side} photos/s": round(float(np.mean(speeds[side])), 1) for side in sides},
            "speed-up": round(float(np.mean(speeds["orchard"]) / np.mean(speeds["keras"])), 2),
            **{f"{side} accuracy": round(float(np.mean(scores[side])), 4) for side in sides},
        }


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description="Feature extraction against Keras's predict.")
    parser.add_argument("--data", type=Path, required=True, help="folder with apple_leaves.csv")
    parser.add_argument(
        "--backbones", nargs="+", default=["resnet18", "mobilenet_v2", "efficientnet_b0"]
    )
    parser.add_argument("--photos", type=int, default=1000, help="photos for each seed")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    given = parser.parse_args(argv)
    record("extraction", list(measure(given.data, given.backbones, given.photos, given.seeds)))
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
