"""What users would do without searching: fine-tune MobileNetV2 at 224 px, and convert it."""

import argparse
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.plain_keras import load_parts
from benchmarks.record import record
from features.backbones import FineTuning, load_backbone
from features.jitter import Jitter
from nas.recipe import Recipe
from nas.training import Examples, train
from pipelines.deploy.card import Card
from pipelines.deploy.conversion import convert
from pipelines.deploy.inference import Classifier
from pipelines.deploy.metadata import add_metadata

IMAGE_SIZE = 224


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="folder with almonds.csv")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--steps", type=int, default=200)
    options, rows = parser.parse_args(argv), []
    for seed in options.seeds:
        parts = load_parts(options.data / "almonds.csv", seed, IMAGE_SIZE)
        pixels, labels = map(np.concatenate, zip(parts.train, parts.val, strict=True))
        started = time.perf_counter()
        model = FineTuning(load_backbone("mobilenet_v2"), parts.classes, IMAGE_SIZE, 0, seed).model
        examples = Examples([pixels], labels, np.arange(len(labels)))
        train(model, examples, Recipe(learning_rate=5e-4), options.steps, seed, Jitter())
        seconds, card = time.perf_counter() - started, Card(tuple(map(str, range(parts.classes))))
        for number_type in ("float32", "int8"):
            file = add_metadata(convert(model, number_type, pixels[:: len(pixels) // 100]), card)
            classifier = Classifier(file)
            right = classifier.probabilities(parts.test[0]).argmax(axis=1) == parts.test[1]
            row = {"seed": seed, "type": number_type, "accuracy %": 100 * right.mean()}
            row |= {"KB": len(file) / 1000, "ms a photo": classifier.latency_ms(pixels[0])}
            rows.append(row | {"training seconds": seconds})
    record("mobilenet", rows)


if __name__ == "__main__":
    main()
