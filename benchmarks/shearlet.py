"""Time the views on one core, and the shearlet transform and inverse against pyshearlab-mind.

python -m benchmarks.shearlet --data PHOTOS [--seeds 0 1 2] [--photos 8]
"""

import argparse
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from benchmarks.record import record
from features.photos.decoding import decode, shrink
from features.photos.listing import find_photo_files
from features.shearlet import inverse_shearlet_transform, shearlet_transform
from features.views import View, fit_view

SIZE = 224
Array = NDArray[Any]


def milliseconds(work: Callable[[Array], object], photos: Array) -> float:
    """The median time a photo, after one call that may prepare filters."""
    work(photos[0])
    times = []
    for photo in photos:
        started = time.perf_counter()
        work(photo)
        times.append(time.perf_counter() - started)
    return round(1000 * float(np.median(times)), 1)


def round_trips() -> dict[str, Callable[[Array], Array]]:
    """Transform then inverse of an RGB photo. The peer has 25 or 33 bands, never 29."""
    import pyshearlab_mind as peer

    def theirs(system: dict[str, Any], photo: Array) -> Array:
        planes = (peer.SLsheardec2D(plane, system) for plane in np.moveaxis(photo, -1, 0))
        with redirect_stdout(None):  # It prints a warning about rounding for most planes.
            return np.dstack([peer.SLshearrec2D(coefficients, system) for coefficients in planes])

    trips = {
        "Orchard, 29 bands": lambda photo: inverse_shearlet_transform(shearlet_transform(photo))
    }
    for shear_levels in ([1, 1, 1], [1, 1, 2]):
        system = peer.SLgetShearletSystem2D(0, SIZE, SIZE, 3, np.array(shear_levels))
        trips[f"pyshearlab-mind, {system['nShearlets']} bands"] = partial(theirs, system)
    return trips


def in_litert(view: View, photos: Array) -> tuple[Callable[[Array], object], int]:
    """The view as a float16 TFLite file, pooled so that it has logits, and the file's bytes."""
    import keras
    from ai_edge_litert.interpreter import Interpreter

    from pipelines.deploy.conversion import convert
    from pipelines.deploy.views import view_model

    model = keras.Sequential([view_model(view, SIZE), keras.layers.GlobalAveragePooling2D()])
    content = convert(model, "float16", photos)
    interpreter = Interpreter(model_content=content, num_threads=1)
    interpreter.allocate_tensors()
    source = interpreter.get_input_details()[0]["index"]

    def run(photo: Array) -> None:
        interpreter.set_tensor(source, photo[None])
        interpreter.invoke()

    return run, len(content)


def measure(photos: Array) -> Iterator[dict[str, Any]]:
    for number_type in ("float64", "float32"):
        values, ours = (photos / 255).astype(number_type), None
        for name, round_trip in round_trips().items():
            ms = milliseconds(round_trip, values)
            ours = ours or ms
            error = abs(round_trip(values[0]) - values[0]).max()
            note = f"{ms / ours:.1f}× Orchard's time; largest error {error:.0e}"
            yield {
                "work": f"transform and inverse, {number_type}",
                "by": name,
                "ms": ms,
                "note": note,
            }
    for view in (fit_view(name, photos, range(len(photos))) for name in ("shearlet", "wavelet")):
        work, (run, size) = f"{view.name} view", in_litert(view, photos)
        yield {"work": work, "by": "Orchard", "ms": milliseconds(view, photos), "note": "NumPy"}
        note = f"LiteRT, float16, {size / 1e6:.1f} MB"
        yield {"work": work, "by": "Orchard", "ms": milliseconds(run, photos), "note": note}


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True, help="a folder of photos")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--photos", type=int, default=8, help="photos drawn for each seed")
    arguments = parser.parse_args(argv)
    files = find_photo_files([arguments.data])
    drawn = [
        files[index]
        for seed in arguments.seeds
        for index in np.random.default_rng(seed).integers(len(files), size=arguments.photos)
    ]
    cv2.setNumThreads(1)
    with threadpool_limits(1):
        rows = list(measure(np.stack([shrink(decode(file), SIZE) for file in drawn])))
    record("shearlet", rows)
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
