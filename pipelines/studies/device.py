"""What a model costs on a device: its file, and the memory and time that LiteRT takes to run it."""

import json
import os
import subprocess
import sys
from typing import TYPE_CHECKING, Literal

import numpy as np
import psutil

from pipelines.deploy.inference import Classifier

if TYPE_CHECKING:
    import keras


def device_cost(
    model: "keras.Model", number_type: Literal["float16", "float32"]
) -> dict[str, float]:
    """`file_mb`, `memory_mb` and `latency_ms` of a model as a TFLite file, on one core."""
    from pipelines.deploy.conversion import convert

    content = convert(model, number_type, np.zeros((1, *model.input_shape[1:]), np.uint8))
    # Memory can be told only in a new process: this one would reuse what it has freed.
    measured = subprocess.run(
        [sys.executable, "-m", __name__],
        input=content,
        capture_output=True,
        check=True,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
    )
    return {"file_mb": len(content) / 1e6, **json.loads(measured.stdout)}


def _measure_standard_input() -> dict[str, float]:
    before = psutil.Process().memory_info().rss
    classifier = Classifier(sys.stdin.buffer.read())
    latency = classifier.latency_ms(np.zeros((classifier.image_size,) * 2 + (3,), np.uint8))
    return {"memory_mb": (psutil.Process().memory_info().rss - before) / 1e6, "latency_ms": latency}


if __name__ == "__main__":
    print(json.dumps(_measure_standard_input()))
