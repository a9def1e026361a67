from collections import Counter

import numpy as np
import pytest

from features.augment import (
    LEAF_OPERATIONS,
    OPERATIONS,
    SCAB_OPERATIONS,
    add_noise,
    augment,
    plan_augmentation,
    top_hat,
)
from features.errors import InputError

PIXELS = np.random.default_rng(0).integers(60, 200, (12, 30, 30, 3), dtype=np.uint8)
PIXELS.flags.writeable = False
LABELS = np.array([0] * 9 + [1] * 3)


@pytest.mark.parametrize("operation", OPERATIONS)
def test_an_operation_changes_the_photo_and_follows_its_seed(operation):
    made = augment(PIXELS[0], operation, 5)
    assert made.shape == PIXELS[0].shape and made.dtype == np.uint8
    assert not np.array_equal(made, PIXELS[0])
    assert np.array_equal(made, augment(PIXELS[0], operation, 5))
    variants = {augment(PIXELS[0], operation, seed).tobytes() for seed in range(8)}
    assert (len(variants) > 1) == (operation in SCAB_OPERATIONS)


@pytest.mark.parametrize("operation", ["rotation", "zoom", "shift", "crop"])
def test_moving_a_photo_leaves_no_black_border(operation):
    assert all(augment(PIXELS[0, :20], operation, seed).min() >= 60 for seed in range(10))


def test_top_hat_sharpens_small_spots_only():
    photo = np.full((90, 90, 3), 120, np.uint8)
    photo[10:12, 10:12], photo[70:72, 70:72] = 150, 100
    enhanced = top_hat(photo)
    assert (enhanced[10, 10, 0], enhanced[70, 70, 0], enhanced[40, 40, 0]) == (180, 80, 120)


def test_noise_has_the_level_asked():
    grey, rng = np.full((200, 200, 3), 128, np.uint8), np.random.default_rng(1)
    assert add_noise(grey, "gaussian", 0.05, rng).std() == pytest.approx(0.05 * 255, rel=0.02)
    speckled = add_noise(grey, "salt_and_pepper", 0.1, rng)
    for value in (0, 255):
        assert (speckled == value).all(axis=-1).mean() == pytest.approx(0.05, abs=0.005)


@pytest.mark.parametrize("seed", range(10))
def test_a_plan_balances_the_classes_from_the_given_photos_alone(seed):
    rng = np.random.default_rng(seed)
    labels = rng.choice(3, 60, p=[0.6, 0.3, 0.1])
    train, per_class = rng.permutation(60)[:40], int(rng.integers(1, 90))
    plan = plan_augmentation(train, labels, per_class=per_class, seed=seed)
    assert set(plan.sources) == set(train)
    assert plan.sources[plan.is_original].tolist() == train.tolist()
    for label, count in Counter(labels[train]).items():
        uses = Counter(plan.sources[labels[plan.sources] == label])
        assert uses.total() == max(count, per_class)
        assert max(uses.values()) - min(uses.values()) <= 1


def test_by_default_classes_grow_to_the_largest():
    assert np.bincount(LABELS[plan_augmentation(range(12), LABELS).sources]).tolist() == [9, 9]


def test_no_variant_repeats_before_all_are_used():
    rows = list(plan_augmentation(range(9, 12), LABELS, LEAF_OPERATIONS, per_class=12))
    assert len(set(rows)) == 12


def test_workers_can_apply_parts_of_a_plan():
    plan = plan_augmentation(range(12), LABELS, per_class=20, seed=3)
    whole = plan.apply(PIXELS)
    assert np.array_equal(whole[:12], PIXELS)
    assert np.array_equal(whole[25:], plan[25:].apply(PIXELS))
    assert list(plan) == list(plan_augmentation(range(12), LABELS, per_class=20, seed=3))
    assert list(plan) != list(plan_augmentation(range(12), LABELS, per_class=20, seed=4))


@pytest.mark.parametrize("operations", [[], ["blur"]])
def test_unknown_operations_are_refused(operations):
    with pytest.raises(InputError, match="some of rotation"):
        plan_augmentation(range(12), LABELS, operations)
