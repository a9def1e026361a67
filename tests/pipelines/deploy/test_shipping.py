import csv
import json
import subprocess
import sys

import keras
import numpy as np
import pytest

from pipelines.deploy.inference import Classifier
from pipelines.deploy.shipping import calibration_photos


def test_the_reported_score_is_the_file_s(shipped):
    test = shipped.split.test
    chances = Classifier(shipped.run).probabilities(shipped.photos.pixels(32)[test])
    result = json.loads((shipped.run / "result.json").read_bytes())
    assert result == shipped.result
    assert result["test"]["photos"] == len(test)
    assert result["test"]["accuracy"] == (chances.argmax(1) == shipped.photos.labels[test]).mean()
    assert result["test"]["accuracy"] > 0.6
    assert result["model"]["bytes"] == (shipped.run / "model.tflite").stat().st_size
    assert result["model"]["parameters"] == shipped.winner.model.count_params()
    with (shipped.run / "predictions.csv").open(encoding="utf-8") as table:
        _, *rows = csv.reader(table)
    assert [row[0] for row in rows] == [shipped.photos.paths[index] for index in test]
    assert np.array([row[3:] for row in rows], float) == pytest.approx(chances, abs=1e-6)


def test_the_float_model_gives_the_same_probabilities(shipped):
    pixels = shipped.photos.pixels(32)[shipped.split.test]
    floats = keras.models.load_model(shipped.run / "model.keras")(pixels.astype(np.float32))
    assert np.abs(floats - Classifier(shipped.run).probabilities(pixels)).mean() < 0.02


def test_labels_and_the_sample_notice_travel_with_the_file(shipped):
    labels = (shipped.run / "labels.txt").read_text(encoding="utf-8").splitlines()
    assert tuple(labels) == Classifier(shipped.run).classes == shipped.photos.classes
    assert b"drawn sample" in (shipped.run / "model.tflite").read_bytes()
    assert b"Drawn sample" in (shipped.run / "report.html").read_bytes()


def test_calibration_never_sees_a_test_photo(shipped):
    chosen = {photo.tobytes() for photo in calibration_photos(shipped.photos, shipped.split, 32)}
    pixels = shipped.photos.pixels(32)
    assert chosen == {photo.tobytes() for photo in pixels[shipped.split.development]}


def test_silence_covers_native_code_and_ends_with_the_block():
    program = """
import os
from pipelines.deploy.silence import silenced
try:
    with silenced(), silenced():
        os.write(2, b"chatter")
        raise KeyError
except KeyError:
    os.write(2, b"heard")
"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True).stderr == b"heard"
