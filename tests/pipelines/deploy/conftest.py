"""A real run folder, shipped from small networks that are trained here without a search."""

import json
import time
from types import SimpleNamespace

import keras
import numpy as np
import pytest

from features.photos import audit_photos, load_photos, split_photos
from features.photos.sample import draw_photos
from nas.genome import Genome, Layout
from nas.network import build_network, folded_network
from nas.recipe import Recipe
from nas.training import Examples, predict_logits, train
from pipelines.deploy.confidence import fit_temperature
from pipelines.deploy.number_type import choose_number_type
from pipelines.deploy.shipping import Point, calibration_photos, ship

GENOME = Genome.parse("3 8 relu max 2, 3 16 elu max 2, 3 16 swish average 2, 24")


def _trained(trial, photos, split, size, steps):
    fit, val = split.folds[0]
    shape = GENOME, Layout(), len(photos.classes), size
    model = build_network(*shape)
    renditions = [photos.pixels(size), photos.pixels(size, "bilinear")]
    train(model, Examples(renditions, photos.labels, fit), Recipe(), steps)
    model = folded_network(*shape, model.get_weights())
    logits = predict_logits(model, photos.pixels(size)[val])
    return Point(trial, model, fit_temperature(logits, photos.labels[val]))


def _ship(data, run, size, steps, sample):
    photos = load_photos(data, renditions=[(size, "area"), (size, "bilinear")])
    split = split_photos(photos, seed=100)
    winner, small = _trained("7", photos, split, size, steps), _trained("3", photos, split, 24, 40)
    _, val = split.folds[0]
    held_out = [(winner.model, photos.pixels(size)[val], photos.labels[val])]
    number = choose_number_type(held_out, calibration_photos(photos, split, size))
    front = [
        {"trial": "3", "quality": 0.9, "size": 900},
        {"trial": "7", "quality": 0.2, "size": 4e3},
    ]
    search = {"optimizer": "genetic", "evaluated": 2, "winner": {"trial": "7"}, "front": front}
    search |= {"quality_label": "Validation loss", "size_label": "Parameters"}
    details = {"pipeline": "almond_nas", "sample": sample, "seed": 100, "search": search}
    details |= {"audit": audit_photos(photos, split)}
    parts = {row: name for name in ("train", "val", "test") for row in getattr(split, name)}
    record = [
        {"digest": photos.digests[row], "group": photos.group_names[row], "split": part}
        for row, part in parts.items()
    ]
    run.mkdir()
    (run / "photos.json").write_text(json.dumps({"photos": record}))
    result = ship(run, photos, split, winner, [small, winner], number, details, started=time.time())
    return SimpleNamespace(
        run=run, data=data, photos=photos, split=split, winner=winner, result=result
    )


@pytest.fixture(scope="session")
def shipped(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shipped")
    draw_photos(folder / "photos", "leaves", per_class=60)
    (folder / "photos" / "scab").rename(folder / "photos" / 'scab "黒星" ??')
    return _ship(folder / "photos", folder / "run", size=32, steps=250, sample=True)


@pytest.fixture
def shipped_almonds(real_data, tmp_path):
    return _ship(real_data / "almonds", tmp_path / "run", size=64, steps=1000, sample=False)


@pytest.fixture
def noise():
    return np.random.default_rng(0).integers(30, 220, (40, 16, 16, 3), dtype=np.uint8)


@pytest.fixture
def fragile():
    """Two classes by brightness, read from a channel that a far larger one drowns in int8."""
    layers = [
        keras.layers.Conv2D(2, 1, activation="relu"),
        keras.layers.GlobalAveragePooling2D(),
        keras.layers.Dense(2),
    ]
    x = pixels = keras.Input((8, 8, 3))
    for layer in layers:
        x = layer(x)
    model = keras.Model(pixels, x)
    kernel = np.array([[1e-2, 0], [0, 50], [0, 0]]).reshape(1, 1, 3, 2)
    model.set_weights([kernel, np.zeros(2), np.array([[-9, 9], [0, 0]]), np.array([9, -9])])
    labels = np.arange(60) % 2
    photos = np.zeros((60, 8, 8, 3), np.uint8)
    photos[..., 0] = (60 + 80 * labels)[:, None, None]
    return model, photos, labels
