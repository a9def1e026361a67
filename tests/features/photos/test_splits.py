from dataclasses import replace

import numpy as np
import pytest

from features.errors import InputError
from features.photos import grouped_folds, grouped_subsample, load_photos, split_photos


@pytest.fixture(scope="module")
def make(clean):
    """A photo set with the given labels, groups and ready-made split."""
    photos = load_photos(clean)

    def make(labels, groups=None, given=None):
        return replace(
            photos,
            paths=("",) * len(labels),
            classes=tuple("abcdef"[: max(labels) + 1]),
            labels=np.array(labels),
            groups=np.arange(len(labels)) if groups is None else np.array(groups),
            given_split=tuple(given or [None] * len(labels)),
        )

    return make


def assert_sound(photos, split):
    everything = np.concatenate([split.train, split.val, split.test, split.left_out])
    assert sorted(everything) == list(range(len(photos)))
    for fit, held in split.folds:
        assert sorted([*fit, *held]) == split.development.tolist()
        parts = [fit, held, split.test]
        assert all(len(set(photos.labels[part])) == len(photos.classes) for part in parts)
        groups = [set(photos.groups[part]) for part in parts]
        assert sum(map(len, groups)) == len(set().union(*groups))


def test_shares_hold_in_every_class_and_follow_the_seed(make):
    photos = make([0] * 500 + [1] * 100)
    split = split_photos(photos, 1)
    counts = [
        np.bincount(photos.labels[part]).tolist() for part in (split.train, split.val, split.test)
    ]
    assert counts == [[320, 64], [80, 16], [100, 20]]
    assert len(split.folds) == 1
    assert split_photos(photos, 1).test.tolist() == split.test.tolist()
    assert split_photos(photos, 2).test.tolist() != split.test.tolist()


@pytest.mark.parametrize("counts", [(15, 15, 15), (300, 15), (5, 5)])
def test_small_and_lopsided_sets_are_cross_validated(make, counts):
    photos = make(np.repeat(range(len(counts)), counts))
    split = split_photos(photos, 0)
    assert_sound(photos, split)
    assert (len(split.folds), len(split.val), len(split.test)) == (3, 0, sum(counts) // 5)
    assert sorted(np.concatenate([held for _, held in split.folds])) == split.train.tolist()


@pytest.mark.parametrize("spanning", [False, True])
def test_groups_of_any_size_are_never_parted(make, spanning):
    for seed in range(40):
        rng = np.random.default_rng(seed)
        classes, count = rng.integers(2, 6), rng.integers(3, 12)
        cells = np.repeat(np.arange(classes * count), rng.geometric(0.08, classes * count))
        photos = make(cells // count, cells % count if spanning else cells)
        assert_sound(photos, split_photos(photos, seed))


def test_days_that_hold_only_some_classes(make):
    days = [(0, 1), (1, 2), (0, 2), (0,), (1,), (2,)]
    cells = [(label, day) for day, labels in enumerate(days) for label in labels] * 9
    photos = make(*zip(*cells, strict=True))
    for seed in range(20):
        assert_sound(photos, split_photos(photos, seed))


def test_impossible_groups_are_refused_with_the_cure(make):
    with pytest.raises(InputError, match=r"at least 3 separate groups .* 'a' has 2.*Add photos"):
        split_photos(make([0, 1] * 20, [0] * 20 + [1] * 20), 0)
    # Each class misses another of four days, so no two days can share a part.
    cells = [(label, day) for label in range(4) for day in range(4) if day != label] * 5
    with pytest.raises(InputError, match="groups overlap"):
        split_photos(make(*zip(*cells, strict=True)), 0)


@pytest.mark.parametrize("names", [("val",), ("test",), ("val", "test"), ()])
def test_ready_made_parts_are_kept_and_the_others_cut_from_train(make, names):
    given = [name for name in names for _ in range(20)] + ["train"] * 100
    photos = make([0, 1] * (len(given) // 2), given=given)
    split = split_photos(photos, 0)
    assert_sound(photos, split)
    for name in names:
        assert getattr(split, name).tolist() == [i for i, g in enumerate(given) if g == name]


def test_ready_made_parts_lose_what_would_leak(make):
    given = ["train"] * 10 + ["val"] * 6 + ["test"] * 6
    groups = np.arange(22)
    groups[[10, 16, 18]] = 0, 2, 12
    photos = make([0, 1] * 11, groups, given)
    split = split_photos(photos, 0)
    assert_sound(photos, split)
    assert split.left_out.tolist() == [10, 16, 18]
    groups[20] = 4
    with pytest.raises(InputError, match="Every ready-made test photo of 'a'"):
        split_photos(make([0, 1] * 11, groups, given), 0)
    with pytest.raises(InputError, match="train part has no photos of 'c'"):
        split_photos(make([0, 1] * 10 + [2, 2], given=given), 0)


def test_folds_are_even_and_never_empty():
    labels, groups = np.repeat([0, 1], [200, 40]), np.arange(240) // 4
    for fit, held in grouped_folds(labels, groups, 5, seed=0):
        assert np.bincount(labels[held]).tolist() == [40, 8]
        assert not set(groups[fit]) & set(groups[held])
    labels, groups = np.repeat([0, 0, 1, 1, 2], 3), np.repeat(range(5), 3)
    assert [len(held) for _, held in grouped_folds(labels, groups, 5, seed=0)] == [3] * 5
    with pytest.raises(InputError, match="5 groups, got 6"):
        grouped_folds(labels, groups, 6, seed=0)


def test_a_subsample_keeps_rare_classes_and_reaches_every_group():
    labels, groups = np.repeat([0, 1, 2], [2000, 1000, 12]), np.arange(3012) // 20
    chosen = grouped_subsample(labels, groups, 310, seed=0)
    assert np.bincount(labels[chosen]).tolist() == [200, 100, 10]
    assert set(groups[chosen]) == set(groups)
    assert grouped_subsample(labels, groups, 9999, seed=0).tolist() == list(range(3012))
