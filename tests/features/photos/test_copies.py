import shutil
from itertools import combinations

import cv2
import numpy as np
import pytest
from PIL import Image, ImageEnhance, ImageOps

from benchmarks.audit import EDITS, manifest_groups, plant_copies
from features.photos import copies_of, copy_signatures, load_photos, split_photos
from features.photos.sample import draw_photos


def copy_sets(photos):
    return sorted(sorted(photos.paths[i] for i in each) for each in photos.duplicates)


def save(folder, pictures):
    for number, pixels in enumerate(pictures):
        (folder / "ab"[number % 2]).mkdir(exist_ok=True)
        Image.fromarray(pixels).save(folder / "ab"[number % 2] / f"{number}.png")
    return folder


@pytest.mark.parametrize("kind", ["almonds", "scab", "leaves"])
def test_edited_copies_are_found_and_look_alikes_left_apart(tmp_path, monkeypatch, kind):
    folder = tmp_path / "photos"
    draw_photos(folder, kind, per_class=15, seed=101)
    groups = plant_copies(folder, 3 * len(EDITS), seed=101)
    planted = [[a, b] for a, b in combinations(sorted(groups), 2) if groups[a] == groups[b]]
    photos = load_photos(folder, workers=1)
    assert copy_sets(photos) == planted
    test = set(split_photos(photos, 0).test)
    assert all((first in test) == (second in test) for first, second in photos.duplicates)
    monkeypatch.setenv("ORCHARD_CACHE", str(tmp_path / "cache"))
    assert load_photos(folder, workers=4).fingerprint == photos.fingerprint


def test_a_photo_augmented_many_times_is_one_set(folder):
    rng, photo = np.random.default_rng(0), Image.open(folder / "scab/scab_000.jpg")
    for number in range(40):
        copy = EDITS["recropped"](photo.rotate(rng.uniform(0, 360), Image.Resampling.BICUBIC), rng)
        copy = ImageEnhance.Brightness(copy).enhance(rng.uniform(0.8, 1.05))
        (ImageOps.mirror(copy) if number % 2 else copy).save(folder / f"scab/copy{number}.jpg")
    assert list(map(len, load_photos(folder).duplicates)) == [41]


@pytest.mark.parametrize(("side", "corner"), [(96, 80), (40, 108), (56, 10)])
def test_specimens_on_one_patterned_backdrop_are_not_copies(clean, tmp_path, side, corner):
    rng = np.random.default_rng(0)
    backdrop = cv2.resize(rng.integers(0, 255, (40, 40, 3), np.uint8), (256, 256))
    scenes = np.array([backdrop] * 30)
    for scene, file in zip(scenes, sorted(clean.glob("*/*")), strict=True):
        scene[corner:, corner:][:side, :side] = Image.open(file).resize((side, side))
    assert load_photos(save(tmp_path, scenes)).duplicates == []


def test_plain_shapes_and_colours_are_not_copies(tmp_path):
    rng, pictures = np.random.default_rng(0), []
    for number, colour in enumerate([(200, 60, 60), (40, 150, 40), (70, 90, 250)] * 4):
        pictures.append(np.full((64, 64, 3), np.add(colour, number // 3), np.uint8))
        pictures.append(np.clip(rng.normal(colour, 10, (64, 64, 3)), 0, 255).astype(np.uint8))
        pictures.append(
            cv2.circle(np.zeros((64, 64, 3), np.uint8), (32, 32), 6 + 2 * number, colour, -1)
        )
    pictures += [np.zeros(shape, np.uint8) for shape in [(1, 1, 3), (1, 900, 3), (900, 2, 3)]]
    assert copy_sets(load_photos(save(tmp_path, pictures))) == []


def test_a_recoloured_photo_is_a_copy(folder):
    photo = Image.open(folder / "scab/scab_000.jpg")
    photo.convert("L").save(folder / "scab/grey.jpg")
    ImageEnhance.Color(photo).enhance(1.5).save(folder / "scab/vivid.jpg")
    assert copy_sets(load_photos(folder)) == [
        ["scab/grey.jpg", "scab/scab_000.jpg", "scab/vivid.jpg"]
    ]


def test_signatures_recognise_copies_without_the_originals(clean, folder):
    known = load_photos(clean)
    signatures = copy_signatures(known, np.flatnonzero(known.labels == 1))
    for file in (folder / "scab").iterdir():
        ImageOps.mirror(Image.open(file)).resize((100, 90)).save(file, quality=70)
    shutil.copy(clean / "scab/scab_000.jpg", folder / "scab/same.jpg")
    photos = load_photos(folder)
    assert copies_of(photos, signatures).tolist() == (photos.labels == 1).tolist()
    assert not copies_of(photos, signatures[:0]).any()


def test_real_almonds(real_data):
    groups = manifest_groups(real_data / "almonds.csv")
    known = {(a, b) for a, b in combinations(sorted(groups), 2) if groups[a] == groups[b]}
    sets = copy_sets(load_photos(real_data / "almonds"))
    found = {pair for paths in sets for pair in combinations(paths, 2)}
    assert len(found & known) >= 0.9 * len(known)
    # The manifest misses these second shots: their pits lie in the same places.
    assert found - known <= {
        ("NURLU/nurlu (124).jpg", "NURLU/nurlu (180).jpg"),
        ("SIRA/212 (39).JPG", "SIRA/SAM_2680 kopyası 63.JPG"),
        ("SIRA/SAM_2678 kopyası 25.JPG", "SIRA/SAM_2679 kopyası 21.JPG"),
    }


@pytest.mark.slow
def test_real_leaves_of_different_classes_are_never_merged(real_data):
    photos = load_photos(real_data / "apple_leaves")
    assert len(photos.duplicates) >= 7
    assert all(len(set(photos.labels[each])) == 1 for each in photos.duplicates)
