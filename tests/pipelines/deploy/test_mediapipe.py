"""Set ORCHARD_MEDIAPIPE_PYTHON to an interpreter that has mediapipe, which needs its own cv2."""

import json
import os
import subprocess

import numpy as np
import pytest

from pipelines.export import export

pytestmark = pytest.mark.slow

# MediaPipe reports metrics to its makers, so it only ever runs where there is no route out.
OFFLINE = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]
PROGRAM = """
import json, sys
import mediapipe as mp
from mediapipe.tasks.python import vision
with vision.ImageClassifier.create_from_model_path(sys.argv[1]) as classifier:
    answers = [classifier.classify(mp.Image.create_from_file(path)) for path in sys.argv[2:]]
print(json.dumps([each.classifications[0].categories[0].category_name for each in answers]))
"""


@pytest.fixture
def mediapipe():
    if not (python := os.environ.get("ORCHARD_MEDIAPIPE_PYTHON")):
        pytest.skip("ORCHARD_MEDIAPIPE_PYTHON is not set")
    if subprocess.run([*OFFLINE, "true"], capture_output=True).returncode:
        pytest.skip("no network namespace can be made here")

    def accuracy(shipped, model):
        photos, test = shipped.photos, shipped.split.test
        files = [shipped.data / photos.paths[row] for row in test]
        answers = json.loads(
            subprocess.check_output([*OFFLINE, python, "-c", PROGRAM, model, *files])
        )
        assert set(answers) == set(photos.classes)
        return np.mean(np.array(photos.classes)[photos.labels[test]] == answers)

    return accuracy


def test_real_photos_score_within_a_point(mediapipe, shipped_almonds):
    ours = shipped_almonds.result["test"]["accuracy"]
    theirs = mediapipe(shipped_almonds, shipped_almonds.run / "model.tflite")
    assert theirs == pytest.approx(ours, abs=0.01)


@pytest.mark.parametrize("number_type", ["int8", "float16", "float32"])
def test_every_number_type_gives_the_names(mediapipe, shipped, tmp_path, number_type):
    model = export(shipped.run, "winner", number_type, out=tmp_path / "model.tflite")
    assert mediapipe(shipped, model) > 0.6
