import numpy as np

from features.jitter import Jitter

PHOTO = np.random.default_rng(0).integers(60, 180, (8, 8, 3), dtype=np.uint8)
BATCH = np.repeat(PHOTO[None], 200, axis=0)


def test_all_eight_orientations_come_up_and_nothing_else():
    turned = [np.rot90(side, turns) for side in (PHOTO, PHOTO[::-1]) for turns in range(4)]
    found = Jitter(light=0)(BATCH, np.random.default_rng(0))
    assert {each.tobytes() for each in found} == {each.tobytes() for each in turned}


def test_with_everything_off_photos_are_unchanged():
    assert (Jitter(False, False, 0)(BATCH, np.random.default_rng(0)) == BATCH).all()


def test_light_stays_within_its_share():
    means = Jitter(light=0.2)(BATCH, np.random.default_rng(0)).mean(axis=(1, 2, 3)) / PHOTO.mean()
    assert 0.78 < means.min() < 0.85 and 1.15 < means.max() < 1.22
